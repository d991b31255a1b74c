"""The paper's formulas and the out-of-bag rules, worked in plain NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, r2_score
from twins import (
    LEAF_ESTIMATES,
    TREE_CLASSIFIERS,
    TREE_MODELS,
    counts_for,
    encoded,
    fit_small,
    leaf_estimate,
    path,
    reaches,
    small,
    trees_of,
)

import fastpet
from fastpet import RandomForestClassifier

SETS = ["all", "in_bag", "out_of_bag"]


def draws_of(forest, n_rows):
    return [np.bincount(rows, minlength=n_rows) for rows in forest.estimators_samples_]


def counted(estimation_set, weights, draws):
    return weights * {"all": 1, "in_bag": draws, "out_of_bag": draws == 0}[estimation_set]


@pytest.mark.parametrize(("estimate", "m"), [*LEAF_ESTIMATES, ("m", "n_classes"), ("m", 0)])
def test_estimates_follow_from_apply(data, estimate, m):
    X, y = data
    forest = small(RandomForestClassifier).fit(X[:200], y[:200])
    prior, mass = np.bincount(y[:200]) / 200, 3 if m == "n_classes" else m
    trained = forest.apply(X[:200])
    expected = [
        [
            leaf_estimate(np.bincount(y[:200][same], minlength=3), estimate, mass, prior)
            for same in (trained == row).T
        ]
        for row in forest.apply(X[200:])
    ]
    found = forest.predict_proba(X[200:], estimate=estimate, m=m)
    np.testing.assert_allclose(found, np.mean(expected, axis=1), atol=1e-14)
    forest.set_params(estimate=estimate, m=2.0 if m is None else m)
    np.testing.assert_array_equal(forest.predict_proba(X[200:]), found)
    np.testing.assert_array_equal(forest.predict(X[200:]), found.argmax(axis=1))


@pytest.mark.filterwarnings("ignore:Every tree drew")
@pytest.mark.parametrize("estimation_set", SETS)
@pytest.mark.parametrize("is_grouped", [False, True])
@given(seed=st.integers(0, 2**31), chosen=st.sampled_from(LEAF_ESTIMATES))
def test_predictions_and_out_of_bag_results(estimation_set, is_grouped, seed, chosen):
    random, n_rows = np.random.default_rng(seed), 30
    X, y = random.normal(size=(n_rows, 3)).round(1), np.r_[0:3, random.integers(3, size=n_rows - 3)]
    given_weights = random.choice([0, 0.7, 1, 2.5], n_rows)
    weights = given_weights * np.array([1, 2, 1])[y]
    groups = random.integers(12, size=n_rows) if is_grouped else np.arange(n_rows)
    forest = RandomForestClassifier(
        5,
        estimation_set=estimation_set,
        estimate=chosen[0],
        m=3.0,
        oob_score=True,
        class_weight={1: 2},
        random_state=seed,
    ).fit(X, y, given_weights, groups if is_grouped else None)

    prior = np.bincount(y, weights) / weights.sum()
    fallback = np.full(3, 1 / 3) if chosen[0] == "laplace" else prior
    plain, left_out = np.full((2, 5, n_rows, 3), np.nan)
    for index, (tree, draws) in enumerate(
        zip(trees_of(forest), draws_of(forest, n_rows), strict=True)
    ):
        mask, in_counts = reaches(tree, [0] * 3, X), counted(estimation_set, weights, draws)
        assert not draws[weights == 0].any()
        for row in range(n_rows):
            own = groups == groups[row]
            for result, kept in [(plain, 1)] + [(left_out, ~own)] * (not draws[own].any()):
                counts = counts_for(path(tree, [0] * 3, X[row]), mask, y, in_counts * kept, 3)
                result[index, row] = (
                    fallback if counts is None else leaf_estimate(counts, *chosen, prior)
                )

    np.testing.assert_allclose(forest.predict_proba(X), plain.mean(axis=0), atol=1e-12)
    expected = np.ma.masked_invalid(left_out).mean(axis=0).filled(np.nan)
    np.testing.assert_allclose(forest.oob_decision_function_, expected, atol=1e-12)


@pytest.mark.parametrize("cls", TREE_MODELS)
def test_apply_and_decision_path_match_a_plain_walk(cls, mixed):
    model = fit_small(cls, *mixed)
    X, kinds = encoded(model, mixed[0][:40]), model._fitted.schema.kinds
    leaves = [[path(tree, kinds, row)[-1] for tree in trees_of(model)] for row in X]
    np.testing.assert_array_equal(model.apply(mixed[0][:40]).reshape(40, -1), leaves)
    paths = model.decision_path(mixed[0][:40])
    indicator = paths[0] if isinstance(paths, tuple) else paths
    expected = np.hstack([reaches(tree, kinds, X) for tree in trees_of(model)])
    np.testing.assert_array_equal(indicator.toarray(), expected)


@pytest.mark.parametrize("cls", TREE_CLASSIFIERS)
@pytest.mark.parametrize(("estimate", "m"), LEAF_ESTIMATES)
def test_every_classifier_offers_every_estimate(cls, mixed, estimate, m):
    X, model = mixed[0], fit_small(cls, *mixed, min_samples_leaf=5)
    probabilities = model.predict_proba(X, estimate, m)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-12)
    np.testing.assert_array_equal(
        list(model.staged_predict_proba(X, estimate, m))[-1], probabilities
    )
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X, estimate, m)), probabilities)
    assert (estimate == model.estimate) == np.array_equal(probabilities, model.predict_proba(X))


def test_stages_and_views_are_those_of_the_trees(data):
    X, forest = data[0], fit_small(RandomForestClassifier, *data, estimate="laplace")
    each = np.array([tree.predict_proba(X) for tree in forest.estimators_])
    means = each.cumsum(axis=0) / np.arange(1, 9)[:, np.newaxis, np.newaxis]
    np.testing.assert_allclose(list(forest.staged_predict_proba(X)), means, atol=1e-14)
    with pytest.raises(ValueError, match="Seed"):  # so nobody rebuilds a wrong bootstrap from it
        np.random.RandomState(forest[0].random_state)
    with pytest.raises(TypeError, match="view"):
        forest[0].fit(*data)


def test_a_tie_shares_its_vote_and_laplace_covers_every_class():
    tree = fastpet.DecisionTreeClassifier().fit([[0], [0], [1], [1]], ["b", "a", "c", "c"])
    assert tree.predict_proba([[0]], "vote").tolist() == [[0.5, 0.5, 0]]
    assert tree.predict([[0]], "vote") == "a"
    np.testing.assert_allclose(tree.predict_proba([[1]], "laplace"), [[0.2, 0.2, 0.6]])


@pytest.mark.parametrize("add", [False, True])
def test_recount_counts_other_rows_and_fills_empty_leaves_from_above(data, add):
    X, y = data
    forest = small(RandomForestClassifier, n_estimators=30, oob_score=True).fit(X[:280], y[:280])
    forest.recount(X[280:], y[280:], np.full(20, 2.0), add=add)
    weights = np.r_[np.full(280, float(add)), np.full(20, 2.0)]
    prior, expected = np.bincount(y, weights) / weights.sum(), np.zeros((10, 3))
    for tree in trees_of(forest):
        mask = reaches(tree, [0] * 8, X)
        for row in range(10):
            counts = counts_for(path(tree, [0] * 8, X[row]), mask, y, weights, 3)
            expected[row] += leaf_estimate(counts, "m", 2, prior) / 30
    np.testing.assert_allclose(forest.predict_proba(X[:10], "m"), expected)
    with pytest.raises(AttributeError, match="recount"):
        _ = forest.oob_score_


def test_recount_refuses_new_classes_and_changes_nothing(data):
    forest = fit_small(RandomForestClassifier, *data)
    before = forest.predict_proba(data[0])
    with pytest.raises(ValueError, match=r"does not know: \[3\]"):
        forest.recount(data[0], data[1] + 1)
    np.testing.assert_array_equal(forest.predict_proba(data[0]), before)


@pytest.mark.parametrize("estimation_set", SETS)
def test_coin_flips_score_one_half_out_of_bag(estimation_set):
    random = np.random.default_rng(0)
    forest = RandomForestClassifier(
        60, oob_score=True, estimation_set=estimation_set, random_state=0
    )
    forest.fit(random.normal(size=(2000, 5)), random.integers(2, size=2000))
    assert forest.oob_score_ == pytest.approx(0.5, abs=0.04)


def test_rows_with_no_out_of_bag_tree_are_nan_and_unscored(data):
    with pytest.warns(UserWarning, match="Every tree drew"):
        forest = RandomForestClassifier(3, oob_score=True, random_state=0).fit(*data)
    covered = (np.array(draws_of(forest, 300)) == 0).any(axis=0)
    np.testing.assert_array_equal(np.isnan(forest.oob_decision_function_).all(axis=1), ~covered)
    hits = forest.oob_decision_function_[covered].argmax(axis=1) == data[1][covered]
    assert forest.oob_score_ == hits.mean()


def test_out_of_bag_results_belong_to_the_estimate_in_use(data):
    def macro(truth, predicted):
        return f1_score(truth, predicted, average="macro")

    forest = RandomForestClassifier(40, oob_score=macro, random_state=0).fit(*data)
    assert forest.oob_score_ == macro(data[1], forest.oob_decision_function_.argmax(axis=1))
    with pytest.raises(AttributeError, match="another estimate"):
        _ = forest.set_params(estimate="vote").oob_score_
    assert forest.set_params(estimate="frequency").oob_score_ > 0.5


def test_a_balanced_minority_keeps_its_out_of_bag_rows():
    X, y = np.random.default_rng(0).normal(size=(500, 4)), np.arange(500) < 10
    forest = RandomForestClassifier(50, class_weight="balanced", oob_score=True, random_state=0)
    assert np.isfinite(forest.fit(X, y).oob_decision_function_).all()


def test_a_class_of_one_row_and_a_single_class_keep_their_columns(data):
    X, y = data[0], np.r_[-1, data[1][1:]]
    forest = fit_small(RandomForestClassifier, X, y, estimation_set="in_bag", max_samples=20)
    assert forest.classes_.tolist() == [-1, 0, 1, 2]
    assert all(tree.predict_proba(X).shape == (300, 4) for tree in forest)
    assert fit_small(RandomForestClassifier, X, ["only"] * 300).predict_proba(X[:1]).tolist() == [
        [1]
    ]


def test_light_weights_draw_a_warning_where_they_flatten_the_estimate(data):
    forest = small(RandomForestClassifier).fit(*data, np.full(300, 1 / 300))
    with pytest.warns(UserWarning, match="Rescale the weights"):
        forest.predict_proba(data[0], "laplace")


def test_regression_leaves_average_their_in_bag_rows(regression_data):
    X, y = regression_data
    weights = np.random.default_rng(0).uniform(0.5, 2, 300)
    forest = fastpet.RandomForestRegressor(30, min_samples_leaf=4, oob_score=True, random_state=0)
    leaves, draws = forest.fit(X, y, weights).apply(X).T, np.array(draws_of(forest, 300))
    each = np.array(
        [
            np.bincount(x, d * weights * y)[x] / np.bincount(x, d * weights)[x]
            for x, d in zip(leaves, draws, strict=True)
        ]
    )
    np.testing.assert_allclose(forest.predict(X), each.mean(axis=0))
    np.testing.assert_allclose(forest.oob_prediction_, np.average(each, axis=0, weights=draws == 0))
    assert forest.oob_score_ == r2_score(y, forest.oob_prediction_)
