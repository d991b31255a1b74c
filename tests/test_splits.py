"""Every search strategy, on every kernel path, against trying all splits."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier as SklearnTree
from twins import (
    TREE_MODELS,
    candidate_splits,
    decrease,
    encoded,
    fit_small,
    impurity,
    outputs,
    reaches,
    same_trees,
    trees_of,
)

import fastpet
from fastpet._engine import kernel_paths
from fastpet._training.forest import ForestTrainer

CRITERIA = ["gini", "entropy", "squared_error", "poisson", "absolute_error"]
pytestmark = [
    pytest.mark.filterwarnings("ignore:.*looks like regression"),
    pytest.mark.usefixtures("stays_sparse"),
]

STRATEGIES = {"automatic": 0, "sorting": 1, "coarse bins": 2}
LEAF_LIMITS = [{}, {"min_samples_leaf": 5}, {"min_weight_fraction_leaf": 0.03}]
PLAIN_RULES = ForestTrainer.rules


def force(monkeypatch, strategy):
    def rules(self, table):
        return PLAIN_RULES(self, table)._replace(strategy=STRATEGIES[strategy])

    monkeypatch.setattr(ForestTrainer, "rules", rules)


def tree_for(criterion, **parameters):
    is_regression = criterion not in ("gini", "entropy")
    cls = fastpet.DecisionTreeRegressor if is_regression else fastpet.DecisionTreeClassifier
    return cls(criterion=criterion, random_state=0, **parameters)


@st.composite
def problems(draw, max_rows=120):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    n_rows, n_features = draw(st.integers(2, max_rows)), draw(st.integers(1, 10))
    X = random.normal(size=(n_rows, n_features)) * random.choice([0.3, 1, 5, 1000], n_features)
    X = X.round().astype(draw(st.sampled_from([np.float32, np.float64])))
    n_classes = draw(st.sampled_from([2, 2, 3, 6, 20]))
    y = (
        random.integers(n_classes, size=n_rows) * (random.random(n_rows) < 0.7) + (X[:, 0] > 0)
    ) % n_classes
    y[0] = 1  # Poisson's criterion needs a positive target
    if draw(st.sampled_from([False, False, True])):
        y = np.c_[y, random.integers(3, size=n_rows), X[:, -1] > 0]
    X[random.random(X.shape) < draw(st.sampled_from([0, 0, 0.3]))] = np.nan
    weights = draw(
        st.sampled_from(
            [np.ones(n_rows), random.poisson(1.5, n_rows), random.exponential(size=n_rows)]
        )
    )
    return X, y, np.r_[1.0, weights[1:]]


def assert_best_splits(model, X, y, weights, min_leaf=1, max_depth=np.inf):
    X, y, weights = encoded(model, X)[weights > 0], y[weights > 0], weights[weights > 0]
    (tree,), kinds, criterion = trees_of(model), model._fitted.schema.kinds, model.criterion
    mask, depths = reaches(tree, kinds, X), {0: 0}
    for node, offset in enumerate(tree.splits.nodes["offset"].tolist()):
        rows = mask[:, node]
        here = y[rows], weights[rows], criterion
        decreases = [
            decrease(left, *here)
            for column, kind in zip(X[rows].T, kinds, strict=True)
            for left in candidate_splits(column, kind, y[rows], criterion)
            if min(left.sum(), (~left).sum()) >= min_leaf
        ]
        if offset:
            depths[node + offset + 1] = depths[node + offset] = depths[node] + 1
            left = mask[rows, node + offset]
            assert min(left.sum(), (~left).sum()) >= min_leaf
            assert decrease(left, *here) >= max(decreases, default=0) - 1e-9 * impurity(*here)
        elif depths[node] < max_depth:
            assert not decreases or (y[rows] == y[rows][0]).all()


def test_the_oracle_refuses_a_tree_that_stops_early(data):
    stump = tree_for("gini", min_samples_split=301).fit(*data)
    with pytest.raises(AssertionError):
        assert_best_splits(stump, *data, np.ones(300), max_depth=3)


@pytest.mark.parametrize("criterion", CRITERIA)
@given(problem=problems(60), min_leaf=st.sampled_from([1, 1, 4]))
def test_each_node_takes_the_best_threshold(criterion, problem, min_leaf):
    X, y, weights = problem
    for table in (X, sp.csr_array(X), sp.csr_array(np.maximum(X, 0)), np.abs(X) % 3, X > 0):
        model = tree_for(criterion, min_samples_leaf=min_leaf).fit(table, y, weights)
        assert_best_splits(model, table, y, weights, min_leaf)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_classes", [2, 5])
def test_each_strategy_finds_the_best_split(
    kernel_path, monkeypatch, strategy, criterion, n_classes
):
    force(monkeypatch, strategy)
    X, y = make_classification(
        200, 5, n_informative=4, n_redundant=0, n_classes=n_classes, random_state=1
    )
    random = np.random.default_rng(0)
    X[:, 1], X[random.random(200) < 0.2, 2] = X[:, 1].round(), np.nan
    weights = random.exponential(size=200)
    model = tree_for(criterion, max_depth=3).fit(X, y, weights)
    assert_best_splits(model, X, y, weights, max_depth=3)


@pytest.mark.parametrize("criterion", CRITERIA)
@given(problem=problems(1500), limit=st.sampled_from(LEAF_LIMITS))
def test_strategies_and_paths_grow_the_same_tree(monkeypatch, criterion, problem, limit):
    models = []
    for path in kernel_paths():
        monkeypatch.setenv("FASTPET_KERNEL", path)
        for strategy in STRATEGIES:
            force(monkeypatch, strategy)
            models.append(tree_for(criterion, **limit).fit(*problem))
    assert all(same_trees(model, models[0]) for model in models)


@pytest.mark.parametrize("limit", LEAF_LIMITS)
@pytest.mark.parametrize(("n_features", "n_classes"), [(3, 2), (9, 3), (25, 2)])
def test_bounds_lose_no_split_in_a_large_table(
    kernel_path, monkeypatch, limit, n_features, n_classes
):
    """Its codes need 17 bits, and its upper nodes all the bins that there are."""
    random = np.random.default_rng(n_features)
    X = random.normal(size=(70_000, n_features))
    y = (X[:, -1] + X[:, 0] * X[:, 1] + random.normal(size=len(X)) / 4).round() % n_classes
    bounded = tree_for("gini", max_features=3, max_depth=9, **limit).fit(X, y)
    force(monkeypatch, "sorting")
    monkeypatch.setenv("FASTPET_KERNEL", "baseline")
    assert same_trees(bounded, clone(bounded).fit(X, y))


@pytest.mark.parametrize("criterion", CRITERIA)
@given(problem=problems(40), min_leaf=st.sampled_from([1, 4]))
def test_each_node_takes_the_best_split_of_categories(monkeypatch, criterion, problem, min_leaf):
    monkeypatch.setattr("fastpet._training.growth.order_levels", lambda *_: None)
    X, y, weights = problem
    X = np.abs(X[:, :3]) % np.array([7, 15, 15])[: X.shape[1]]
    X[:, -1] %= 15 if len(np.unique(X[:, -1])) > 11 else 6  # ten levels have too many subsets
    chosen = range(0, X.shape[1], 2)
    model = tree_for(criterion, categorical_features=chosen, min_samples_leaf=min_leaf)
    assert_best_splits(model.fit(X, y, weights), X, y, weights, min_leaf)


@pytest.mark.parametrize("cls", TREE_MODELS)
def test_kernel_paths_agree_bit_for_bit(cls, mixed, monkeypatch):
    results = []
    for path in kernel_paths():
        monkeypatch.setenv("FASTPET_KERNEL", path)
        results.append(outputs(fit_small(cls, *mixed), mixed[0]))
    for result in results[1:]:
        np.testing.assert_array_equal(result, results[0])


def test_an_unknown_kernel_path_is_refused(data, monkeypatch):
    monkeypatch.setenv("FASTPET_KERNEL", "quantum")
    with pytest.raises(ValueError, match="baseline"):
        fastpet.DecisionTreeClassifier().fit(*data)


@pytest.mark.parametrize("n_features", [3, 20, 40, 70, 300])
def test_rows_of_any_width_are_searched_whole(kernel_path, n_features):
    random = np.random.default_rng(n_features)
    X = random.integers(random.choice([1, 2, 5, 300], n_features), size=(40, n_features))
    y, weights = random.integers(3, size=40), np.ones(40)
    assert_best_splits(tree_for("gini").fit(X, y), X, y, weights)


@pytest.mark.parametrize(
    "limit",
    [
        {"max_depth": 3},
        {"max_leaf_nodes": 9},
        {"ccp_alpha": 0.01},
        {"min_impurity_decrease": 0.01},
        {"min_weight_fraction_leaf": 0.05},
        {"min_samples_leaf": 0.05},
        {"min_samples_split": 80},
    ],
    ids=str,
)
@pytest.mark.parametrize("criterion", ["gini", "entropy"])
def test_limits_mean_what_they_do_in_scikit_learn(data, limit, criterion):
    X, y = data[0].astype(np.float32), data[1]
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y))
    ours = tree_for(criterion, **limit).fit(X, y, weights)
    theirs = SklearnTree(criterion=criterion, **limit).fit(X, y, weights)
    # Rounding can make scikit-learn split a pure node.
    assert (
        ours.get_n_leaves() <= theirs.get_n_leaves() < tree_for(criterion).fit(X, y).get_n_leaves()
    )
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-12)


def test_importances_are_shares_of_the_decrease(data):
    X, y = data[0].astype(np.float32), data[1]
    ours, theirs = tree_for("gini", max_depth=3).fit(X, y), SklearnTree(max_depth=3).fit(X, y)
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("splitter", ["best", "random"])
def test_neighbouring_values_are_parted_by_a_finite_threshold(dtype, splitter):
    top, tiny = np.finfo(dtype).max, np.finfo(dtype).smallest_subnormal
    pairs = [(low, np.nextafter(low, top)) for low in map(dtype, [1, -top, 0, -tiny, 1e-7, 0.1])]
    for low, high in [*pairs, (np.nextafter(top, dtype(0)), top), (-top, top), (0, 1e-7)]:
        X = np.array([[low], [high]], dtype)
        model = tree_for("gini", splitter=splitter).fit(X, [0, 1])
        assert (
            X[0, 0].item()
            <= trees_of(model)[0].splits.nodes["threshold"][0].item()
            < X[1, 0].item()
        )
        assert model.predict(X).tolist() == model.predict(X.astype(float)).tolist() == [0, 1]


def test_consecutive_unix_seconds_are_split_and_the_two_zeros_are_not():
    X, y = 1_700_000_000 + np.arange(40)[:, np.newaxis], np.arange(40) % 2
    assert tree_for("gini").fit(X, y).score(X, y) == 1
    assert tree_for("gini").fit([[-0.0], [0.0]], [0, 1]).get_n_leaves() == 1


@pytest.mark.parametrize("fitted_as", [np.float32, np.float64])
def test_a_query_on_the_threshold_goes_left(fitted_as):
    model = tree_for("gini").fit(np.array([[1], [2]], fitted_as), [0, 1])
    for dtype in (np.float32, np.float64):
        X = np.nextafter(dtype(1.5), np.array([[0], [1.5], [9]], dtype))
        assert model.predict(X).tolist() == [0, 0, 1]
        assert model.apply(X).tolist() == [1, 1, 2]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
def test_constant_features_use_up_no_draws(form):
    X, y = np.ones((40, 100)), np.arange(40) % 2
    X[:, 57] = y
    forest = fastpet.RandomForestClassifier(20, max_features=1, random_state=0).fit(form(X), y)
    assert all(tree.score(X, y) == 1 for tree in forest.estimators_)


@pytest.mark.parametrize("cls", TREE_MODELS)
def test_missing_against_present_is_a_split(cls):
    y = np.arange(60) % 2
    X = np.where(y, np.nan, 5.0)[:, np.newaxis]
    model = fit_small(cls, X, y)
    np.testing.assert_allclose(model.predict(X) > 0.5, y)


@pytest.mark.parametrize("heavy", [0, 1])
def test_missing_values_first_seen_at_prediction_follow_the_weight(heavy):
    weights = [1, 1, 9] if heavy else [9, 1, 1]
    model = tree_for("gini").fit([[0, np.nan], [1, np.nan], [5, np.nan]], [0, 0, 1], weights)
    assert model.predict([[np.nan, 3]]) == heavy
    assert model.feature_importances_.tolist() == [1, 0]


def test_a_large_offset_does_not_change_regression_splits(regression_data):
    X, y = regression_data[0], np.round(regression_data[1] * 1024) / 1024
    centred, offset = (tree_for("squared_error").fit(X, y + shift) for shift in (0, 1e9))
    assert same_trees(centred, offset)
    np.testing.assert_array_equal(offset.predict(X), y + 1e9)


@pytest.mark.parametrize("criterion", CRITERIA)
@given(problem=problems(), min_leaf=st.sampled_from([1, 4]))
def test_a_drawn_threshold_is_scored_and_applied_as_it_is_stored(
    kernel_path, criterion, problem, min_leaf
):
    X, y, weights = problem
    X = X + np.where(np.arange(X.shape[1]) % 3 == 2, 1.7e9, 0)  # too close together for float32
    model = tree_for(criterion, splitter="random", min_samples_leaf=min_leaf).fit(X, y, weights)
    (tree,), rows = trees_of(model), weights > 0
    mask, decreases = reaches(tree, np.zeros(X.shape[1]), X[rows]), np.zeros(X.shape[1])
    np.testing.assert_allclose(tree.covers(), weights[rows] @ mask)
    for node, (left, feature, *_) in enumerate(tree.splits.as_tuples()):
        if left != node:
            here = mask[:, node]
            assert mask[:, left : left + 2].sum(axis=0).min() >= min_leaf
            decreases[feature] += decrease(
                mask[here, left], y[rows][here], weights[rows][here], criterion
            )
    np.testing.assert_allclose(tree.decreases, decreases[tree.features] / weights.sum(), atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_drawn_thresholds_are_uniform_in_the_values(dtype):
    X = np.array([[2], [2.1], [2.2], [12]], dtype)
    forest = fastpet.ExtraTreesRegressor(400, max_depth=1, random_state=0).fit(X, np.arange(4))
    roots = [tree.splits.thresholds[0] for tree in trees_of(forest)]
    assert kstest(roots, "uniform", (2, 10)).pvalue > 0.01
