"""Tables that are read in batches, or kept column by column."""

import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from twins import CLASSES, outputs, same_trees, small, target_for, treatment_for

import fastpet
from fastpet import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from fastpet._data.columnar import Chunks
from fastpet._data.learning import learn_table

pl, duckdb = pytest.importorskip("polars"), pytest.importorskip("duckdb")
dataset = pytest.importorskip("pyarrow.dataset").dataset
SOURCES = {
    "polars": lambda folder: pl.scan_parquet(folder / "*.parquet"),
    "duckdb": lambda folder: duckdb.connect().read_parquet(str(folder / "*.parquet")),
    "arrow": dataset,
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("fastpet._data.batches.BATCH_CELLS", 1)


def sales(n_rows, seed=0):
    random = np.random.default_rng(seed)
    shops = random.integers(400, size=n_rows)
    X = pd.DataFrame(
        {
            "price": np.where(random.random(n_rows) < 0.1, np.nan, random.normal(size=n_rows)),
            "plan": random.choice(["basic", "plus", "pro", None], n_rows),
            "shop": [f"shop {x}" for x in shops],
            "member": random.random(n_rows) < 0.3,
            "day": pd.Timestamp("2024") + pd.to_timedelta(random.integers(300, size=n_rows), "D"),
        }
    )
    y = X.price.fillna(2) + 2 * (X.plan == "pro") + np.sin(shops) + X.member
    return X, y + random.normal(size=n_rows) / 3


def in_files(folder, table, n_files=3):
    for number, rows in enumerate(np.array_split(np.arange(len(table)), n_files)):
        table.iloc[rows].to_parquet(folder / f"{number}.parquet", index=False)
    return folder


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("cls", [HistGradientBoostingRegressor, fastpet.RandomForestRegressor])
def test_files_with_different_levels_give_the_model_of_the_table_in_memory(source, cls, tmp_path):
    X, y = sales(5000)
    table = X.assign(y=y, w=1.0 + X.member).sort_values(["plan", "shop"], na_position="first")
    lazy = SOURCES[source](in_files(tmp_path, table))
    found = cls(random_state=0).fit(lazy, "y", sample_weight="w")
    expected = cls(random_state=0).fit(table[X.columns], table.y, sample_weight=table.w)
    new = sales(500, 1)[0]
    np.testing.assert_allclose(found.predict(new), expected.predict(new), atol=1e-9)
    fastpet.save(found, file := io.BytesIO())
    np.testing.assert_array_equal(
        fastpet.load(io.BytesIO(file.getvalue())).predict(new), found.predict(new)
    )


def test_several_trees_at_once_can_read_all_rows_of_a_lazy_table():
    X, y = sales(5000)
    frame, labels = pl.from_pandas(X), np.digitize(y, np.quantile(y, [0.3, 0.6]))
    models = [small(HistGradientBoostingClassifier, subsample=1.0, n_jobs=x) for x in (1, 3)]
    models[0].fit(frame, labels)
    models[1].fit(frame.with_columns(label=labels).lazy(), "label")
    assert same_trees(*models)


def test_bins_from_a_sample_keep_a_rare_flag_and_a_late_class(monkeypatch, tmp_path):
    monkeypatch.setattr("fastpet._training.boosting.streaming.SAMPLE_ROWS", 200)
    X, y = sales(20_000)
    X["flag"] = (X.index >= len(X) - 30) * 1.0
    labels = np.where(X.flag, "flagged", np.where(y > 1, "high", "low"))
    lazy = pl.scan_parquet(in_files(tmp_path, X.assign(y=labels)))
    model = HistGradientBoostingClassifier(random_state=0).fit(lazy, "y")
    assert model.predict(X[-30:]).tolist() == ["flagged"] * 30
    assert model.score(X, labels) > 0.9


def test_a_forest_past_its_memory_grows_on_a_sample_and_counts_all_rows(monkeypatch, tmp_path):
    monkeypatch.setattr("fastpet._training.streaming.DEFAULT_MEMORY", 2_000_000)
    X, y = sales(5000)
    labels = np.where(y > 1, "high", "low")
    lazy = pl.scan_parquet(in_files(tmp_path, X.assign(y=labels, amount=y)))
    forest = small(fastpet.RandomForestClassifier).fit(lazy.drop("amount"), "y")
    assert max(tree.get_n_leaves() for tree in forest.estimators_) < 400
    fastpet.save(forest, file := io.BytesIO())
    found = fastpet.load(io.BytesIO(file.getvalue())).predict_proba(X, "m")
    np.testing.assert_allclose(found, forest.recount(X, labels).predict_proba(X, "m"), rtol=1e-12)
    quantiles = fastpet.QuantileForestRegressor(random_state=0).fit(lazy.drop("y"), "amount")
    X, y = sales(2000, 1)
    low, high = quantiles.predict_interval(X).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.9, abs=0.04)


@pytest.mark.parametrize("cls", [x for x in CLASSES if x.__name__ != "ImportedTree"])
def test_every_estimator_takes_a_lazy_table(cls, data):
    X, y = pd.DataFrame(data[0]).add_prefix("x"), target_for(cls, data[1])
    targets = pd.DataFrame(y) if np.asarray(y).dtype.names else pd.DataFrame({"y": y})
    vectors = {}
    if cls is fastpet.CausalForest:
        vectors = {"treatment": treatment_for(X)}
    elif cls is fastpet.HistGradientBoostingRanker:
        vectors = {"groups": np.arange(len(X)) // 10}
    names = list(targets) if targets.shape[1] > 1 else "y"
    if not small(cls).__sklearn_tags__().target_tags.required:
        targets, names, y = None, None, None
    lazy = pl.from_pandas(pd.concat([X, targets], axis=1).assign(**vectors)).lazy()
    found = small(cls).fit(lazy, names, **{x: x for x in vectors})
    np.testing.assert_allclose(outputs(found, X), outputs(small(cls).fit(X, y, **vectors), X))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: x[:-1], "fewer rows"),
        (lambda x: pd.concat([x, x]), "more rows"),
        (lambda x: x.assign(price=x.price + 1), "other values in column 'price'"),
        (lambda x: x.assign(plan="pro"), "other values in column 'plan'"),
        (lambda x: x.assign(y=-x.y), "other values in column 'y'"),
    ],
)
def test_other_rows_on_the_second_reading_are_refused(change, message):
    X, y = sales(3000)
    readings = iter([X.assign(y=y), change(X.assign(y=y))])
    lazy = pl.from_pandas(X.assign(y=y)).lazy()
    changing = pl.defer(lambda: pl.from_pandas(next(readings)), schema=lazy.collect_schema())
    model = HistGradientBoostingRegressor()
    with pytest.raises(ValueError, match=message):
        model.fit(changing, "y")
    assert not hasattr(model, "n_iter_")


def test_vectors_must_name_columns_and_rows_must_exist():
    X, y = sales(100)
    lazy, model = pl.from_pandas(X.assign(y=y)).lazy(), HistGradientBoostingRegressor()
    for target, words in (y, "name its columns"), ("Y", "no column 'Y'"):
        with pytest.raises(ValueError, match=words):
            model.fit(lazy, target)
    with pytest.raises(ValueError, match="no rows"):
        model.fit(lazy.head(0), "y")


@pytest.mark.parametrize("hold", [pd.DataFrame, pl.from_pandas, lambda X: X[["price"]]])
def test_a_frame_that_stays_in_columns_gives_the_same_trees(hold, monkeypatch):
    (X, y), (new, answers) = sales(12_000), sales(500, 1)
    models = []
    for limit in np.inf, 0:
        monkeypatch.setattr("fastpet._data.learning.COLUMNAR_CELLS", limit)
        models.append(small(HistGradientBoostingRegressor).fit(hold(X), y))
        models.append(
            small(HistGradientBoostingRegressor).fit(hold(X), y, X_val=hold(new), y_val=answers)
        )
    assert same_trees(models[0], models[2])
    assert same_trees(models[1], models[3])
    assert models[0]._fitted.record.digests == models[2]._fitted.record.digests


@pytest.mark.parametrize("hold", [lambda x: x, lambda x: x.to_arrow()], ids=["polars", "Arrow"])
def test_a_frame_in_chunks_gives_the_model_of_a_whole_one(hold, monkeypatch):
    monkeypatch.setattr("fastpet._data.learning.COLUMNAR_CELLS", 0)
    X, y = sales(12_000)
    whole = pl.from_pandas(X).with_columns(counts=pl.int_range(len(X)) % 7)
    cut = pl.concat([whole[:5], whole[5:7000], whole[7000:]], rechunk=False)
    table = learn_table(hold(cut), "from_dtype", y, may_stay_columnar=True)
    assert isinstance(table.rows.X.columns[-1].values, Chunks)
    models = [small(HistGradientBoostingRegressor).fit(hold(x), y) for x in (whole, cut)]
    assert same_trees(*models)


@given(st.lists(st.integers(0, 4), min_size=1, max_size=5), st.slices(20))
def test_chunks_are_cut_as_one_array_is(sizes, rows):
    values = np.arange(sum(sizes))
    chunks = Chunks(np.split(values, np.cumsum(sizes)[:-1]))
    for cut in rows, slice(rows.start, rows.stop), values % 2 == 0:
        np.testing.assert_array_equal(chunks[cut], values[cut])


@pytest.mark.parametrize("source", SOURCES)
def test_a_lazy_table_is_predicted_in_its_order(source, tmp_path):
    X, y = sales(3000)
    X.assign(y=y).to_parquet(tmp_path / "all.parquet", row_group_size=700)
    lazy, labels = SOURCES[source](tmp_path), np.where(y > np.median(y), "high", "low")
    for cls, target in (HistGradientBoostingRegressor, y), (HistGradientBoostingClassifier, labels):
        model = small(cls).fit(X, target)
        np.testing.assert_array_equal(outputs(model, lazy), outputs(model, X))
        np.testing.assert_array_equal(model.predict(lazy), model.predict(X))
    with pytest.raises(ValueError, match="Pass the column itself"):
        model.fit(X, "y")
