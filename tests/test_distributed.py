"""A real cluster of worker processes, on loopback."""

import os
import pickle
from contextlib import suppress
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.datasets import make_classification
from twins import fit_small, outputs, same_trees, small, trees_of

import fastpet
from fastpet import RandomForestClassifier, distributed

dask = pytest.importorskip("dask")
da, dd = pytest.importorskip("dask.array"), pytest.importorskip("dask.dataframe")
Client = pytest.importorskip("distributed").Client
pytestmark = pytest.mark.xdist_group("cluster")


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "memory_limit": "2GB"}
    with Client(host="127.0.0.1", dashboard_address="127.0.0.1:0", **options) as client:
        yield client


def as_dask(X, y, n_parts=5):
    if isinstance(X, np.ndarray):
        return da.from_array(X, (len(y) // n_parts, 3)), da.from_array(y, 77)
    table = dd.from_pandas(X.assign(y=y).reset_index(drop=True), n_parts)
    return table.drop(columns="y"), table.y


def count_arrivals():
    """Make this worker count the plans that it unpickles."""
    from fastpet._training.growth import Plan

    def arrive(plan, state):
        Plan.arrivals += 1
        vars(plan).update(state)

    Plan.arrivals, Plan.__setstate__ = 0, arrive


def test_joblibs_dask_backend_sends_the_data_once_and_gives_the_same_model(client):
    X, y = make_classification(3001, 7, random_state=0)
    client.amm.stop()  # or Dask may drop a worker's copy between two tasks, and fetch it again
    client.run(count_arrivals)
    forest = RandomForestClassifier(60, oob_score=True, n_jobs=-1, random_state=0)
    with joblib.parallel_config(backend="dask"):
        spread = forest.fit(X, y).predict_proba(X), forest.oob_decision_function_
    arrivals = client.run(lambda: fastpet._training.growth.Plan.arrivals)
    assert list(arrivals.values()) == [1, 1]
    np.testing.assert_array_equal(
        spread, (forest.fit(X, y).predict_proba(X), forest.oob_decision_function_)
    )


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_counts_are_those_of_recount_on_the_whole_table(client, mixed, class_weight):
    order = np.lexsort(
        (mixed[0].plan.fillna(""), mixed[1])
    )  # no partition has all classes or levels
    X, y = mixed[0].iloc[order], mixed[1][order]
    forest = small(RandomForestClassifier, oob_score=True, class_weight=class_weight)
    assert distributed.fit(forest, *as_dask(X, y, 12), sample_rows=150) is forest
    assert forest.classes_.tolist() == ["low", "mid", "top"]
    assert forest.categories_[2].tolist() == ["basic", "plus", "pro", "trial"]
    with pytest.raises(AttributeError, match=r"distributed\.fit"):
        _ = forest.oob_score_
    found = forest.predict_proba(X, "m")
    np.testing.assert_allclose(found, forest.recount(X, y).predict_proba(X, "m"), rtol=1e-13)


def test_sorted_classes_cost_under_a_point(client):
    X, y = make_classification(30_000, n_informative=8, n_classes=3, random_state=0)
    order = np.argsort(y[:20_000])
    alone = RandomForestClassifier(max_samples=2000, random_state=0).fit(X[order], y[order])
    forest = RandomForestClassifier(max_samples=0.1, random_state=0)
    distributed.fit(forest, *as_dask(X[order], y[order]), sample_rows=6000)
    assert forest.score(X[20_000:], y[20_000:]) > alone.score(X[20_000:], y[20_000:]) - 0.01


def test_regressors_empty_partitions_and_the_sampling_options(client, mixed):
    X, y = as_dask(mixed[0], np.arange(400.0))
    X, y = X[y >= 100], y[y >= 100]
    forest = distributed.fit(small(fastpet.ExtraTreesRegressor), X, y, sample_rows=50, n_samples=4)
    assert [tree.covers()[0] for tree in trees_of(forest)] == [50] * 8
    assert len(set(forest._fitted.record.digests)) == 4
    assert distributed.predict(forest, X).compute().index.tolist() == list(range(100, 400))


def test_rows_keep_their_labels_through_a_shuffle(client):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=3000), "key": random.integers(50, size=3000)})
    table["y"] = table.x > 0
    with dask.config.set(scheduler="sync"):
        shuffled = dd.from_pandas(table, 8).shuffle("key", shuffle_method="disk")
        forest = distributed.fit(small(RandomForestClassifier), shuffled[["x"]], shuffled.y)
    assert forest.score(table[["x"]], table.y) == 1


def test_a_sparse_sample_is_sized_by_its_stored_values(client):
    X, y = sp.eye_array(400, 2**18, format="csr"), np.arange(400) % 2
    blocks = da.from_array(sp.csr_matrix(X), (100, -1), asarray=False)
    forest = distributed.fit(small(fastpet.ExtraTreesClassifier), blocks, da.from_array(y, 100))
    assert forest.score(X, y) == 1


def die_once(block, marker):
    """Kill the worker at the eighth reading of a partition: in the second of three passes."""
    with Path(marker).open("ab") as file:
        file.write(b".")
    if Path(marker).stat().st_size >= 8 and not Path(f"{marker}.died").exists():
        Path(f"{marker}.died").touch()
        os._exit(1)
    return block


def test_a_killed_worker_changes_nothing(client, data, tmp_path):
    X, y = as_dask(*data)
    X, options = X.rechunk({1: -1}), {"sample_rows": 200, "n_samples": 2}
    calm = distributed.fit(small(RandomForestClassifier), X, y, **options)
    deadly = X.map_blocks(die_once, str(tmp_path / "reads"), meta=data[0][:0])
    troubled = distributed.fit(small(RandomForestClassifier), deadly, y, **options)
    assert (tmp_path / "reads.died").exists()
    assert same_trees(calm, troubled)
    np.testing.assert_array_equal(calm.predict_proba(data[0]), troubled.predict_proba(data[0]))
    client.wait_for_workers(2)


@pytest.mark.parametrize("table", ["data", "mixed"])
def test_prediction_is_lazy_and_equal(client, table, request):
    X, y = request.getfixturevalue(table)
    forest, lazy = fit_small(RandomForestClassifier, X, y), as_dask(X, y)[0]
    probabilities = distributed.predict_proba(forest, lazy)
    labels = distributed.predict(forest, lazy)
    assert dask.is_dask_collection(probabilities)
    np.testing.assert_array_equal(probabilities.compute(), outputs(forest, X))
    np.testing.assert_array_equal(labels.compute(), forest.predict(X))


def test_what_cannot_be_distributed_is_refused(client, data, mixed):
    with pytest.raises(TypeError, match="Dask"):
        distributed.fit(RandomForestClassifier(), *data)
    with pytest.raises(TypeError, match="independent"):
        distributed.fit(fastpet.AdaBoostM1Classifier(), *as_dask(*data))
    with pytest.raises(ValueError, match="partitions"):
        distributed.fit(RandomForestClassifier(), as_dask(*mixed, 2)[0], as_dask(*mixed, 3)[1])


def test_leaves_that_keep_their_members_train_on_a_cluster(client):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.random(3000), "event": random.random(3000) < 0.8})
    table["time"] = np.exp(3 * table.x + random.normal(size=3000) / 2)
    parts, (X, y) = dd.from_pandas(table[:2000], 4), (table[2000:][x] for x in (["x"], "time"))
    forest = fastpet.QuantileForestRegressor(60, random_state=0)
    distributed.fit(forest, parts[["x"]], parts["time"], sample_rows=800)
    low, high = forest.predict_interval(X).T
    assert 0.86 < np.mean((low <= y) & (y <= high)) < 0.98  # the parts' intervals err wide
    forest = distributed.fit(small(fastpet.SurvivalForest), parts[["x"]], parts[["time", "event"]])
    assert forest.score(X, table[2000:]) > 0.75
    table["event"], table["entry"] = 1 + table.index % 2, (table.index > 1500) * table.time / 2
    parts, forest = dd.from_pandas(table, 4), small(fastpet.SurvivalForest, n_causes=2)
    distributed.fit(forest, parts[["x"]], parts[["time", "event", "entry"]])
    np.testing.assert_allclose(forest.predict_incidence(X, 1e9).mean(axis=0), 0.5, atol=0.05)


def test_columns_are_decided_once_for_the_whole_table():
    frames, random = pytest.importorskip("dask.dataframe"), np.random.default_rng(0)
    ids = random.integers(1, 60, 900)
    X = pd.DataFrame({"amount": ["?", *map(str, range(899))], "id": ids.astype(str)})
    X["day"] = ["13/01/2020", *(f"{x % 12 + 1}/02/2020" for x in range(899))]
    y = pd.Series(random.normal(size=60)[ids])
    parts = (frames.from_pandas(x, npartitions=3) for x in (X, y))
    fitted = fastpet.distributed.fit(fastpet.RandomForestRegressor(4), *parts)
    assert fitted.is_categorical_.tolist() == [False, True, False]
    assert fitted._schema.special == fastpet.RandomForestRegressor(4).fit(X, y)._schema.special


def test_a_forests_weights_are_counted_and_a_partition_may_weigh_nothing(client, data):
    X, y = data
    weights = np.arange(len(y)) // 100 * 1.5
    forest = small(RandomForestClassifier)
    distributed.fit(forest, *as_dask(X, y), sample_weight=da.from_array(weights), sample_rows=80)
    found = forest.predict_proba(X, "m")
    np.testing.assert_allclose(found, forest.recount(X, y, weights).predict_proba(X, "m"))


def visits(n_rows, seed):
    random = np.random.default_rng(seed)
    towns = random.integers(300, size=n_rows)
    X = pd.DataFrame(random.normal(size=(n_rows, 3)), columns=["a", "b", "c"])
    X["plan"], X["town"] = random.choice(["p", "q", "r"], n_rows), [f"t{x}" for x in towns]
    signal = np.sin(2 * X.a) + X.b * (X.plan == "q") + np.cos(towns) / 2
    return X, (signal + random.normal(size=n_rows) / 2).to_numpy()


def squared(y, raw):
    return raw - y, np.ones(len(y))


@pytest.mark.parametrize(
    ("parameters", "change"),
    [
        ({}, np.asarray),
        ({"loss": "poisson"}, lambda y: np.floor(np.exp(y / 2))),
        ({"loss": "huber"}, np.asarray),
        ({"loss": "quantile", "quantile": [0.2, 0.8]}, np.asarray),
        ({"loss": squared, "monotonic_cst": {"b": 1}}, np.asarray),
        ({"class_weight": "balanced"}, lambda y: y > 1),
        ({"class_weight": None}, lambda y: np.digitize(y, [-1, 1])),
    ],
)
def test_a_booster_on_sorted_partitions_is_as_good_as_a_local_one(client, parameters, change):
    (X, y), (new, truth) = visits(40_000, 0), visits(20_000, 1)
    X, y = X.iloc[np.argsort(y)], change(np.sort(y))
    kind = "Classifier" if "class_weight" in parameters else "Regressor"
    model = getattr(fastpet, "HistGradientBoosting" + kind)(
        max_iter=40, random_state=0, **parameters
    )
    expected = model.fit(X, y).score(new, change(truth))
    distributed.fit(model, *as_dask(X, y), sample_rows=20_000)
    assert model.score(new, change(truth)) > expected - 0.015


def test_a_boosters_leaves_take_every_row_by_its_weight(client):
    (X, y), weights = visits(6000, 0), np.random.default_rng(0).integers(4, size=6000) * 1.0
    X.loc[X.index[weights > 0][-1], "a"] = np.nan  # which the sample lacks
    model = fastpet.HistGradientBoostingRegressor(max_iter=1, learning_rate=1, random_state=0)
    table = dd.from_pandas(X.drop(columns="town").assign(y=y, w=weights), 30)
    distributed.fit(
        model, table.drop(columns=["y", "w"]), table.y, sample_weight=table.w, sample_rows=1000
    )
    leaves = np.unique(model.apply(X)[:, 0], return_inverse=True)[1]
    means = np.bincount(leaves, weights * y) / np.bincount(leaves, weights)
    assert len(means) == 31
    np.testing.assert_allclose(model.predict(X), means[leaves], atol=1e-6)


def test_a_booster_stops_early_and_needs_no_client():
    X, y = visits(12_000, 0)
    model = fastpet.HistGradientBoostingRegressor(max_iter=500, learning_rate=0.5, random_state=0)
    with dask.config.set(scheduler="sync"):
        distributed.fit(model, *as_dask(X, y), sample_rows=4000)
    assert model.n_iter_ == model.validation_score_.argmax() < 100
    assert pickle.loads(pickle.dumps(model)).score(*visits(2000, 1)) > 0.65


def test_a_booster_gets_over_a_killed_worker(client, tmp_path):
    marker, first = tmp_path / "died", os.getpid()

    def deadly(y, raw):
        if os.getpid() != first and raw.std() > 0.3:
            with suppress(FileExistsError):
                marker.touch(exist_ok=False)
                os._exit(1)
        return raw - y, np.ones(len(y))

    parts, found = as_dask(*visits(8000, 0)), []
    for _ in range(2):
        model = fastpet.HistGradientBoostingRegressor(deadly, max_iter=15, random_state=0)
        found.append(distributed.fit(model, *parts, sample_rows=2000, n_samples=2))
        assert marker.exists()
        client.wait_for_workers(2)
    assert same_trees(*found)


def test_what_a_shared_booster_cannot_do_is_refused(client):
    X, y = visits(5000, 0)
    for parameters in {"subsample": 1.0}, {"max_leaf_nodes": None}, {"time_column": "a"}:
        with pytest.raises(ValueError, match="cannot take"):
            distributed.fit(fastpet.HistGradientBoostingRegressor(**parameters), *as_dask(X, y))
    y = np.where(np.arange(5000) == 77, -1, y**2)
    with pytest.raises(ValueError, match="needs targets of at least zero"):
        distributed.fit(
            fastpet.HistGradientBoostingRegressor("poisson"), *as_dask(X, y), sample_rows=1000
        )
