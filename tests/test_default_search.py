"""The default search, which bins and samples: what it still guarantees, and what it may not lose.

bench/searches.py makes the second comparison at full size.
"""

from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from twins import CLASSES, impurity, same_trees, trees_of

import fastpet
from fastpet._engine import kernel_paths

CRITERIA = ["gini", "entropy", "squared_error", "poisson", "absolute_error"]
LIMITS = [{}, {"min_samples_leaf": 40}, {"min_weight_fraction_leaf": 0.02}]


def forest_for(criterion, kind="RandomForest", **parameters):
    task = "Classifier" if criterion in ("gini", "entropy") else "Regressor"
    return getattr(fastpet, kind + task)(criterion=criterion, random_state=0, **parameters)


@st.composite
def large_problems(draw):
    """Large enough for samples, with signals of every strength."""
    random, n_rows = np.random.default_rng(draw(st.integers(0, 2**32))), 6000
    n_features = draw(st.sampled_from([2, 6, 30]))
    X = (
        random.normal(size=(n_rows, n_features)) * random.choice([0.4, 9, 999], n_features)
    ).round()
    levels = random.integers(draw(st.sampled_from([5, 30])), size=n_rows)
    signal = X[:, 0] / X[:, 0].std() + (X[:, 1] > 0) + (levels % 2)
    noisy = signal + random.normal(size=n_rows) * draw(st.sampled_from([0, 0.5, 4]))
    shares = draw(st.sampled_from([[0.5], [0.99], [0.1, 0.5, 0.995], np.arange(1, 14) / 14]))
    y = np.digitize(noisy, np.quantile(noisy, shares))
    X[random.random(X.shape) < draw(st.sampled_from([0, 0.001, 0.2]))] = np.nan
    weights = [np.ones(n_rows), random.poisson(1, n_rows), random.lognormal(0, 2, n_rows)]
    return np.c_[X, levels], y, draw(st.sampled_from(weights))


@pytest.mark.parametrize("criterion", CRITERIA[:4])
@settings(max_examples=settings().max_examples // 4)
@given(
    problem=large_problems(),
    dtype=st.sampled_from([np.float32, np.float64]),
    offset=st.sampled_from([0, 0.1, 1.7e9]),
)
def test_extra_trees_are_the_same_by_codes_as_by_values(
    kernel_path, criterion, problem, dtype, offset
):
    X, y, weights = problem
    X[:, :-1] += offset
    X = np.c_[np.full(len(X), np.nan), X].astype(dtype)
    forest = forest_for(
        criterion, "ExtraTrees", n_estimators=2, categorical_features=[X.shape[1] - 1]
    )
    by_values = clone(forest).fit(X, y, weights)
    with mock.patch("fastpet._training.table._is_better_decoded", return_value=True) as choice:
        assert same_trees(by_values, forest.fit(X, y, weights))
    choice.assert_called()


@pytest.mark.parametrize("kind", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("criterion", CRITERIA[:4])
@settings(max_examples=settings().max_examples // 4)
@given(problem=large_problems(), limit=st.sampled_from(LIMITS))
def test_every_split_is_scored_and_limited_on_all_of_its_rows(criterion, kind, problem, limit):
    X, y, weights = problem
    forest = forest_for(criterion, kind, n_estimators=1, bootstrap=False, max_depth=5, **limit)
    (tree,) = trees_of(forest.set_params(max_features=2).fit(X, y, weights))
    X, y, weights = X[weights > 0], y[weights > 0], weights[weights > 0]
    mask = forest.decision_path(X)[0].toarray().T == 1
    np.testing.assert_allclose(tree.covers(), mask @ weights)
    assert mask.sum(axis=1).min() >= limit.get("min_samples_leaf", 1)
    assert (mask @ weights).min() >= limit.get(
        "min_weight_fraction_leaf", 0
    ) * weights.sum() * 0.999

    losses = [impurity(y[rows], weights[rows], criterion) for rows in mask]
    decreases = np.zeros(X.shape[1])
    for node, (left, feature, threshold, _) in enumerate(tree.splits.as_tuples()):
        if left == node:
            continue
        decreases[feature] += losses[node] - losses[left] - losses[left + 1]
        low, high = (X[mask[child], feature] for child in (left, left + 1))
        if kind == "RandomForest" and np.isfinite(threshold):
            assert threshold == (np.nanmax(low) + np.nanmin(high)) / 2
    np.testing.assert_allclose(
        tree.decreases * weights.sum(), decreases[tree.features], atol=1e-4 * losses[0]
    )


@pytest.mark.parametrize("kind", ["RandomForest", "ExtraTrees"])
@pytest.mark.parametrize("criterion", CRITERIA)
@settings(max_examples=settings().max_examples // 8 + 1)
@given(problem=large_problems(), limit=st.sampled_from(LIMITS))
def test_one_seed_gives_one_forest_and_its_rows_reach_their_leaves(
    monkeypatch, criterion, kind, problem, limit
):
    X, y, weights = problem
    forest = forest_for(criterion, kind, n_estimators=2, bootstrap=True, max_features=3, **limit)
    forest.set_params(categorical_features=[X.shape[1] - 1])
    forests = []
    for n_jobs, path in enumerate(kernel_paths(), 1):
        monkeypatch.setenv("FASTPET_KERNEL", path)
        forests.append(clone(forest).set_params(n_jobs=n_jobs).fit(X, y, weights))
    assert same_trees(forests[0], forests[-1])
    if len(np.unique(X[:, -1])) < 10:  # more levels are cross-fitted, so rows may go elsewhere
        fitted = forests[0]
        for tree, leaves, bag in zip(
            trees_of(fitted), fitted.apply(X).T, fitted.estimators_samples_, strict=True
        ):
            counted = np.arange(len(X)) if criterion in ("gini", "entropy") else bag
            covers = np.bincount(leaves[counted], weights[counted], tree.splits.n_nodes)
            np.testing.assert_allclose(covers, tree.covers() * tree.splits.is_leaf)


@pytest.mark.parametrize("cls", [x for x in CLASSES if "exact" in x().get_params()])
def test_exact_changes_the_search(cls):
    random = np.random.default_rng(0)
    X = random.normal(size=(4000, 4))
    y = (X[:, 0] + random.normal(size=len(X)) / 2 > 0).astype(int)
    if cls is fastpet.SurvivalForest:
        y = pd.DataFrame({"time": random.exponential(1 + 5 * y), "event": X[:, 1] < 1})
    size, given = (
        (50, {"treatment": X[:, 1] * 1e4 % 2 > 1}) if cls is fastpet.CausalForest else (2, {})
    )
    models = [cls(size, exact=exact, random_state=0).fit(X, y, **given) for exact in (False, True)]
    assert not same_trees(*models)


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("n_rows", [400, 20_000])
def test_a_clean_boundary_is_found_to_the_row(criterion, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    forest = forest_for(criterion, n_estimators=5, max_features=None).fit(X, 1 + (X[:, 1] > 0.7))
    assert [tree.splits.n_leaves for tree in trees_of(forest)] == [2] * 5


@pytest.mark.parametrize("exact", [False, True])
def test_rows_of_weight_zero_change_no_tree(exact):
    random = np.random.default_rng(0)
    X = random.integers(random.choice([3, 200, 9000], 30), size=(5000, 30)).astype(float)
    y, is_kept = (X[:, :5] / X[:, :5].max(axis=0)).sum(axis=1) > 2.5, random.random(5000) < 0.7
    X[~is_kept] += random.random((np.count_nonzero(~is_kept), 30))
    forest = fastpet.RandomForestClassifier(2, bootstrap=False, exact=exact, random_state=0)
    assert same_trees(clone(forest).fit(X, y, is_kept), forest.fit(X[is_kept], y[is_kept]))


def test_in_an_exact_search_whole_weights_equal_repeated_rows():
    random = np.random.default_rng(0)
    X = random.integers(random.choice([2, 3, 500], 30), size=(2000, 30))
    y, weights = (X[:, :4].sum(axis=1) + random.integers(2, size=2000)) % 3, random.poisson(2, 2000)
    forest = fastpet.RandomForestClassifier(2, bootstrap=False, exact=True, random_state=0)
    repeated = clone(forest).fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert same_trees(forest.fit(X, y, weights), repeated)


def both_searches(forest, X, y, X_test, weights=None):
    for exact in (False, True):
        forest.set_params(n_estimators=20, exact=exact, random_state=0).fit(X, y, weights)
        predict = getattr(forest, "predict_proba", forest.predict)
        yield predict(X_test).reshape(len(X_test), -1)[:, -1]


@pytest.mark.parametrize("strong", [0, 0.25])
def test_rare_flags_are_not_lost(strong):
    random, n_rows = np.random.default_rng(0), 40_000
    X = np.c_[random.normal(size=(n_rows, 8)), random.random((n_rows, 8)) < 0.001]
    y = random.random(n_rows) < np.where(
        X[:, 8:].any(axis=1), 0.95, 0.3 + strong * np.sign(X[:, 0])
    )
    flagged = np.c_[random.normal(size=(800, 8)), np.eye(8).repeat(100, axis=0)]
    default, exact = both_searches(fastpet.RandomForestClassifier(), X, y, flagged)
    assert exact.mean() > 0.75
    assert default.mean() > exact.mean() - 0.04


def hard_problem(name, random, n_rows=30_000):
    X = random.normal(size=(2 * n_rows, 8))
    signal = X[:, 0] + X[:, 1] * X[:, 2]
    logits = {"rare class": 1.5 * signal - 7, "weak signal": signal / 4}.get(name, 2 * signal)
    y = random.logistic(size=len(X)) < logits
    X = np.exp(3 * X) if name == "long-tailed columns" else X
    by = {"sorted by label": y, "sorted by time": X[:, 0]}.get(name, np.arange(len(X)))
    rows = np.argsort(by[:n_rows], kind="stable")
    weights = random.lognormal(0, 2, n_rows) if name == "uneven weights" else None
    return X[rows], y[rows], X[n_rows:], weights, y[n_rows:]


@pytest.mark.parametrize(
    "name",
    [
        "rare class",
        "weak signal",
        "long-tailed columns",
        "uneven weights",
        "sorted by label",
        "sorted by time",
    ],
)
def test_the_default_ranks_rows_as_well_as_an_exact_search(name):
    *problem, y_test = hard_problem(name, np.random.default_rng(0))
    forest = fastpet.RandomForestClassifier(min_samples_leaf=10)
    default, exact = (roc_auc_score(y_test, x) for x in both_searches(forest, *problem))
    assert exact > 0.55
    assert default > exact - 0.01


def test_a_long_tailed_target_costs_the_default_nothing():
    random = np.random.default_rng(0)
    X = random.normal(size=(40_000, 6))
    means = np.exp(X[:, 0] + (X[:, 1] > 1))
    y = means * random.lognormal(-0.5, 1, len(X))
    forest = fastpet.RandomForestRegressor(min_samples_leaf=20)
    found = both_searches(forest, X[:30_000], y[:30_000], X[30_000:])
    default, exact = (np.abs(x - means[30_000:]).mean() for x in found)
    assert default < 1.05 * exact
