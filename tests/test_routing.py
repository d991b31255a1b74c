"""Batches go through tiles and trunks. They must end where a plain walk down each tree does."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from twins import encoded, path, trees_of

import fastpet
from fastpet import ObliqueForestClassifier, RandomForestClassifier, RandomForestRegressor
from fastpet._engine import router_class

pytestmark = pytest.mark.usefixtures("kernel_path")


def walked_leaves(forest, X):
    kinds, rows = forest._fitted.model.forest.kinds, encoded(forest, X)
    return np.array([[path(tree, kinds, row)[-1] for tree in trees_of(forest)] for row in rows])


def walked(forest, X):
    """The mean over trees of each row's leaf, added up in the kernel's order."""
    model = forest._fitted.model.forest
    total = np.zeros((len(X), model.width))
    for tree, leaves in zip(trees_of(forest), walked_leaves(forest, X).T, strict=True):
        tallies = tree.tallies.of_node[leaves]
        values = tree.tallies.as_sparse(model.width).toarray()[tallies]
        total += values / tree.tallies.totals[tallies, None] if model.width > 1 else values
    return total / len(model.trees)


def node_bytes(forest):
    return max(tree.splits.nodes.itemsize for tree in trees_of(forest))


@given(
    seed=st.integers(0, 2**31),
    n_rows=st.sampled_from([31, 32, 33, 63, 64, 65, 255, 256, 257, 530]),
    n_classes=st.sampled_from([2, 3, 5, 9, 16, 17, 40]),
    is_wide=st.booleans(),
    dtype=st.sampled_from([np.float32, np.float64]),
    missing=st.tuples(*[st.sampled_from([0, 0.2])] * 2),
)
def test_numeric_batches(seed, n_rows, n_classes, is_wide, dtype, missing):
    random = np.random.default_rng(seed)
    X, queries = random.normal(size=(400, 4)).round(1), random.normal(size=(n_rows, 4))
    if is_wide:  # too close together for a float32 threshold
        X[:, 0], queries[:, 0] = 1 + 1e-12 * X[:, 0], 1 + 1e-12 * queries[:, 0]
    for table, share in zip((X, queries), missing, strict=True):
        table[random.random(table.shape) < share] = np.nan
    forest = RandomForestClassifier(3, min_samples_leaf=2, random_state=seed)
    forest.fit(X, np.arange(400) % n_classes)
    queries = queries.astype(dtype)
    assert node_bytes(forest) == 16 or not is_wide
    probabilities, leaves = walked(forest, queries), walked_leaves(forest, queries)
    for rows in (queries, sp.csr_array(queries)):
        np.testing.assert_array_equal(forest.predict_proba(rows), probabilities)
        np.testing.assert_array_equal(forest.apply(rows), leaves)


@pytest.mark.parametrize("step", [1, 3, 8, 9, 40])
def test_only_the_rows_without_a_leaf_are_routed(data, step):
    """From a step of 9, they lie too far apart for a vector's cursors."""
    forest = RandomForestClassifier(1, random_state=0).fit(*data)
    X, (tree,) = np.tile(data[0], (7, 1)), trees_of(forest)
    is_left_out = np.arange(len(X)) % step == step - 1
    leaves = np.where(is_left_out, -1, 0).astype(np.int32)
    router = router_class()([tree.splits], forest._fitted.model.forest.kinds)
    router.complete_leaves(X, False, leaves)
    np.testing.assert_array_equal(leaves, walked_leaves(forest, X)[:, 0] * is_left_out)


@pytest.mark.parametrize("scale", [1e-42, 1, 1e37])
def test_float64_rows_beside_float32_thresholds(scale):
    X = (scale * np.arange(-20, 21)).astype(np.float32)[:, None]
    forest = RandomForestClassifier(2, random_state=0).fit(X, np.arange(41) % 2)
    cuts = np.concatenate(
        [x.splits.nodes["threshold"][~x.splits.is_leaf] for x in trees_of(forest)]
    )
    beside = [np.nextafter(cuts.astype(float), side) for side in (-np.inf, np.inf)]
    queries = np.r_[cuts, *beside, -1e300, -1e-300, -0.0, 0.0, 1e-300, 1e300][:, None]
    assert node_bytes(forest) == 8
    assert len(queries) >= 64
    np.testing.assert_array_equal(forest.predict_proba(queries), walked(forest, queries))
    np.testing.assert_array_equal(forest.apply(queries), walked_leaves(forest, queries))


@pytest.mark.parametrize("is_wide", [False, True])
@pytest.mark.parametrize("has_missing", [False, True])
def test_batches_with_categories(mixed, is_wide, has_missing):
    X, y = mixed
    X = X.assign(age=1 + 1e-12 * X.age) if is_wide else X
    forest = RandomForestClassifier(6, random_state=0).fit(X, y)
    queries = X.apply(lambda x: x.sample(frac=1, random_state=len(x.name)).array)
    queries = queries if has_missing else queries.dropna()
    np.testing.assert_array_equal(forest.predict_proba(queries), walked(forest, queries))
    np.testing.assert_array_equal(forest.apply(queries), walked_leaves(forest, queries))


@pytest.mark.parametrize("cls", [RandomForestClassifier, ObliqueForestClassifier])
@pytest.mark.parametrize("n_rows", [1, 7, 40, 300])
def test_trees_with_orders_or_combinations_take_turns(cls, n_rows):
    random = np.random.default_rng(0)
    X = np.c_[random.integers(30, size=300), random.normal(size=(300, 2))]
    y = X[:, 0] % 3 + (X[:, 1] > X[:, 2])
    X[random.random(X.shape) < 0.1] = np.nan
    forest = cls(150 if n_rows == 1 else 20, categorical_features=[0], random_state=0).fit(X, y)
    assert any(len(tree.splits.recodings) for tree in trees_of(forest))
    np.testing.assert_array_equal(forest.apply(X[:n_rows]), walked_leaves(forest, X[:n_rows]))


def test_a_split_on_being_missing():
    X = np.r_[np.linspace(-1, 1, 50), np.full(50, np.nan)][:, None]
    forest = RandomForestClassifier(2, random_state=0).fit(X, np.isnan(X[:, 0]))
    present = np.tile([-1e300, 0, 1e300], 30)[:, None]
    assert not forest.predict(present).any()
    np.testing.assert_array_equal(forest.predict(np.r_[present, X]), np.arange(190) >= 140)


def test_regression_batches(regression_data):
    X, y = regression_data
    forest = RandomForestRegressor(4, random_state=0).fit(X[:150], y[:150])
    np.testing.assert_array_equal(forest.predict(X), walked(forest, X)[:, 0])


def test_leaves_with_many_classes(data):
    X, y = data[0], np.arange(300) % 100
    forest = RandomForestClassifier(3, max_depth=2, random_state=0).fit(X, y)
    np.testing.assert_array_equal(forest.predict_proba(X), walked(forest, X))


@pytest.mark.parametrize("estimate", ["vote", "laplace", "m", "calibrated"])
def test_a_row_does_not_depend_on_its_batch(data, estimate):
    X, y = data[0], np.arange(300) % 11
    forest = RandomForestClassifier(20, estimate=estimate, random_state=0).fit(X, y)
    alone = [forest.predict_proba(row[None])[0] for row in X]
    np.testing.assert_array_equal(forest.predict_proba(X), alone)


def test_a_batch_of_several_blocks():
    X = np.random.default_rng(0).normal(size=(300, 400))
    forest = RandomForestClassifier(25, random_state=0).fit(X, X[:, 0] > 0)
    found = forest.predict_proba(np.tile(X, (40, 1)))
    np.testing.assert_array_equal(found, np.tile(walked(forest, X), (40, 1)))


def test_threads_may_share_a_first_batch(data):
    X, y = data
    forest = RandomForestClassifier(10, random_state=0).fit(X, y)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(forest.predict_proba, [X] * 8))
    np.testing.assert_array_equal(found, [walked(forest, X)] * 8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("offset", [0, 1e9])
@pytest.mark.parametrize(
    "model",
    [
        fastpet.HistGradientBoostingClassifier(max_iter=9, max_leaf_nodes=40, min_samples_leaf=3),
        fastpet.ExtraTreesClassifier(40, max_leaf_nodes=256, random_state=0),
        fastpet.RandomForestRegressor(13, max_depth=6, random_state=0),
        fastpet.IsolationForest(n_estimators=30, random_state=0),
    ],
    ids=lambda x: type(x).__name__,
)
def test_small_trees_on_bytes_match_one_row_at_a_time(kernel_path, model, offset, dtype):
    """With gaps, over 254 thresholds a column, wide nodes, and few, some and many levels."""
    random = np.random.default_rng(0)
    X = np.c_[random.normal(size=(4000, 2)) + offset, random.integers([5, 60, 400], size=(4000, 3))]
    y = (np.digitize(X[:, 0] - X[:, 1], [-1, 1]) + (X[:, 2:] % 3 == 0).sum(axis=1)) % 3
    y = np.where(random.random(4000) < 0.5, y, X[:, 3] % 3 + X[:, 4] % 2)
    X = np.where(random.random(X.shape) < 0.1, np.nan, X).astype(dtype)
    model = clone(model).set_params(categorical_features=[2, 3, 4]).fit(X, y)
    served = model._served()
    rows = served.encode(X[:601])
    alone = [rows.take(slice(i, i + 1)) for i in range(rows.size)]
    assert np.array_equal(served.predict(rows), np.vstack(list(map(served.predict, alone))))
    assert np.array_equal(served.leaves(rows), np.vstack(list(map(served.leaves, alone))))
