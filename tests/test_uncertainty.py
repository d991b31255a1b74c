"""Quantiles, intervals, standard errors and survival curves."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GridSearchCV
from twins import small, trees_of

import fastpet
from fastpet import QuantileForestRegressor, SurvivalForest
from fastpet._engine.concordance import concordance
from fastpet.inspection import oob_permutation_importance, standard_errors


def spreading(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(size=(n_rows, 3))
    return X, 10 * X[:, 0] + (0.1 + 3 * X[:, 0]) * random.normal(size=n_rows)


def in_bag(forest, weights):
    """Trees by rows."""
    return (
        np.array([np.bincount(x, minlength=len(weights)) for x in forest.estimators_samples_])
        * weights
    )


@given(seed=st.integers(0, 2**31), out_of_bag=st.booleans(), decimals=st.sampled_from([0, 9]))
def test_quantiles_match_a_plain_twin(seed, out_of_bag, decimals):
    (X, y), weights = spreading(90, seed), np.arange(90) % 4 / 3
    y, levels = y.round(decimals), [0.9, 0, 0.5, 0.123, 1]
    forest = QuantileForestRegressor(6, random_state=seed).fit(X, y, weights)
    found = forest.predict_quantiles(X, levels, out_of_bag=out_of_bag)
    leaves = forest.apply(X).T
    bags = in_bag(forest, weights)
    for row in range(20):
        members = (bags * (leaves == leaves[:, [row]]))[(bags[:, row] == 0) | (not out_of_bag)]
        if not len(members):
            assert np.isnan(found[row]).all()
            continue
        shares = (members / members.sum(axis=1, keepdims=True)).mean(axis=0)
        values = np.unique(y[shares > 0])
        reached = np.array([shares[y <= value].sum() for value in values])
        assert found[row].tolist() == [values[np.argmax(reached >= x - 1e-11)] for x in levels]


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("leaf", [1, 10])
def test_intervals_reach_their_coverage_and_follow_the_row(coverage, leaf):
    (X, y), (new, truth) = spreading(3000), spreading(4000, 1)
    forest = QuantileForestRegressor(min_samples_leaf=leaf, random_state=0).fit(X, y)
    low, high = forest.predict_interval(new, coverage).T
    missed = 1 - ((low <= truth) & (truth <= high)).mean()
    # Out-of-bag rows have fewer trees, and so fewer members: the far tails err on the safe side.
    assert 0 < missed < 0.018 if coverage == 0.99 else abs(missed - (1 - coverage)) < 0.03
    assert (high - low)[new[:, 0] > 0.8].mean() > 1.5 * (high - low)[new[:, 0] < 0.2].mean()
    assert y.min() <= low.min() <= high.max() <= y.max()


def test_a_quantile_forest_saves_and_refuses_what_it_cannot_do(mixed, tmp_path):
    X, y = mixed[0], mixed[0].visits * 1.5
    forest = small(QuantileForestRegressor, n_jobs=2).fit(X, y, groups=np.arange(400) // 4)
    fastpet.save(forest, tmp_path / "model")
    np.testing.assert_array_equal(
        fastpet.load(tmp_path / "model").predict_interval(X), forest.predict_interval(X)
    )
    assert forest.predict_quantiles(X[:0], 0.5).shape == (0, 1)
    assert np.unique(small(QuantileForestRegressor).fit(X, 0 * y + 7).predict_interval(X)) == 7
    for message, call in {
        "from 0 to 1": lambda: forest.predict_quantiles(X, [50]),
        "between 0 and 1": lambda: forest.predict_interval(X, 90),
        "training rows": lambda: forest.predict_quantiles(X[::-1], 0.5, out_of_bag=True),
        "at least 999 held-out rows": lambda: forest.predict_interval(X, 0.999),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def outcomes(events, times):
    return np.rec.fromarrays(
        [np.asarray(events, bool), np.asarray(times, float)], names="died,days"
    )


def lifetimes(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    death = random.exponential(10 * np.exp(-1.5 * X[:, 0])).round()
    loss = random.exponential(20, n_rows).round()
    return X, outcomes(death <= loss, np.minimum(death, loss))


def hazard_jumps(y, weights):
    times = np.unique(y.days[weights > 0])
    return times, np.array(
        [weights[y.died & (y.days == t)].sum() / weights[y.days >= t].sum() for t in times]
    )


@given(seed=st.integers(0, 2**31), leaf=st.sampled_from([3, 200]))
def test_curves_average_the_leaves_kaplan_meier_and_nelson_aalen(seed, leaf):
    (X, y) = lifetimes(80, seed)
    weights = np.arange(80) % 3 / 2
    asked = np.array([5, 0, 2.5, 1e9, 5, -1])
    forest = SurvivalForest(3, min_samples_leaf=leaf, random_state=seed).fit(X, y, weights)
    leaves, curves = forest.apply(X).T, []
    event_times = np.unique(y.days[y.died & (weights > 0)])
    for members in in_bag(forest, weights) * (leaves == leaves[:, :1]):
        times, jumps = hazard_jumps(y, members)
        risk = sum(jumps[times <= t].sum() for t in event_times)
        curves.append(
            [[np.prod(1 - jumps[times <= t]), jumps[times <= t].sum(), risk] for t in asked]
        )
    survival, hazard, risk = np.mean(curves, axis=0).T
    np.testing.assert_allclose(forest.predict_survival(X, asked)[0], survival, atol=1e-12)
    np.testing.assert_allclose(forest.predict_cumulative_hazard(X, asked)[0], hazard, atol=1e-12)
    assert forest.predict(X)[0] == pytest.approx(risk[0])


@pytest.mark.parametrize("n_rows", [40, 500])
@pytest.mark.parametrize("seed", range(3))
def test_a_split_has_the_best_log_rank_score(kernel_path, seed, n_rows):
    (X, y), weights = lifetimes(n_rows, seed), np.random.default_rng(seed).uniform(1, 2, n_rows)
    stump = SurvivalForest(
        1, bootstrap=False, max_features=None, max_depth=1, min_samples_leaf=1
    ).fit(X, y, weights)
    times, jumps = hazard_jumps(y, weights)
    expected = weights * np.cumsum(jumps)[np.searchsorted(times, y.days)]

    def score(left):
        sides = expected[left].sum(), expected[~left].sum()
        return (
            (weights * y.died - expected)[left].sum() ** 2 * sum(1 / x for x in sides)
            if all(sides)
            else 0
        )

    best = max(score(column <= value) for column in X.T for value in column)
    assert score(stump.apply(X)[:, 0] == 1) == pytest.approx(best)


@given(seed=st.integers(0, 2**31))
def test_concordance_matches_counting_pairs(seed):
    times, events, risks, weights = np.random.default_rng(seed).integers(
        [[6], [2], [5], [3]], size=(4, 40)
    )
    pairs = (events[:, None] == 1) & (
        (times[:, None] < times) | ((times[:, None] == times) & (events == 0))
    )
    expected = np.average(
        (np.sign(risks[:, None] - risks) + 1) / 2, weights=pairs * np.outer(weights, weights)
    )
    assert concordance(times, events == 1, risks, weights) == pytest.approx(expected)


def test_a_survival_forest_is_a_whole_estimator(tmp_path):
    X, y = lifetimes(600)
    frame = pd.DataFrame(
        {"x": X[:, 0], "noise": X[:, 1], "ward": (X[:, 0] * 4).round().astype(int)}
    ).astype({"ward": "category"})
    frame.loc[::11, "x"] = np.nan
    table, groups = pd.DataFrame({"event": y.died * 1, "time": y.days}), np.arange(600) // 2
    forest = SurvivalForest(40, oob_score=True, n_jobs=2, random_state=0).fit(
        frame, table, groups=groups
    )
    assert 0.75 < forest.oob_score_ < forest.score(frame, y)
    importances = oob_permutation_importance(forest, frame, y).importances_mean
    assert min(importances[[0, 2]]) > 0.03 > abs(importances[1])
    assert any(len(tree.splits.recodings) for tree in trees_of(forest))
    fastpet.save(forest, tmp_path / "model")
    again = SurvivalForest(40, random_state=0).fit(frame, pl.from_pandas(table), groups=groups)
    for twin in (fastpet.load(tmp_path / "model"), pickle.loads(pickle.dumps(forest)), again):
        np.testing.assert_array_equal(
            twin.predict_survival(frame, [1, 9]), forest.predict_survival(frame, [1, 9])
        )
    search = GridSearchCV(SurvivalForest(10, random_state=0), {"min_samples_leaf": [10, 900]}, cv=2)
    assert search.fit(frame, table).best_params_ == {"min_samples_leaf": 10}


@pytest.mark.parametrize(
    "change",
    [
        {"max_depth": 1},
        {"min_samples_split": 99},
        {"min_samples_leaf": 30},
        {"min_weight_fraction_leaf": 0.2},
        {"max_features": 3},
        {"max_leaf_nodes": 3},
        {"categorical_features": [1]},
        {"bootstrap": False},
        {"max_samples": 0.5},
        {"n_estimators": 2},
        {"random_state": 1},
    ],
    ids=str,
)
def test_a_parameter_changes_a_survival_forest(change):
    X, y = lifetimes(200)
    assert not np.array_equal(
        *(small(SurvivalForest, **x).fit(X, y).predict(X) for x in ({}, change))
    )


def test_scikit_survivals_metrics_take_it():
    metrics, (X, y) = pytest.importorskip("sksurv.metrics"), lifetimes(400)
    y, forest = np.asarray(y), small(SurvivalForest).fit(X, y)
    assert metrics.concordance_index_censored(y["died"], y["days"], forest.predict(X))[
        0
    ] == pytest.approx(forest.score(X, y))
    scorer = metrics.as_integrated_brier_score_scorer(small(SurvivalForest), times=[1, 5, 9]).fit(
        X, y
    )
    assert scorer.score(X, y) == -metrics.integrated_brier_score(
        y, y, forest.predict_survival(X, [1, 5, 9]), [1, 5, 9]
    )


@pytest.mark.parametrize(
    ("events", "times", "message"),
    [
        ([0, 0, 0], [1, 2, 3], "no events"),
        ([1, 0, 1], [1, -2, 3], "negative"),
        ([1, 0, 1], [1, np.nan, 3], "NaN"),
        ([0, 1, 2], [1, 2, 3], "event must be"),
        ([1, None, 0], [1, 2, 3], "event must be"),
        (["dead", "alive", "dead"], [1, 2, 3], "event must be"),
        ([1, 0, 1], pd.to_timedelta([1, 2, 3], "D"), "plain numbers"),
    ],
)
def test_unusable_outcomes_are_refused(events, times, message):
    with pytest.raises(ValueError, match=message):
        SurvivalForest().fit(np.eye(3), pd.DataFrame({"event": events, "time": times}))
    with pytest.raises(ValueError, match="'time' and 'event'"):
        SurvivalForest().fit(np.eye(3), [1, 2, 3])


def test_standard_errors_match_the_jackknife_where_trees_are_many():
    X, y = spreading(30)
    forest = fastpet.RandomForestRegressor(1500, random_state=0).fit(X, y)
    draws, trees = in_bag(forest, np.ones(30)), np.array([tree.predict(X[:6]) for tree in forest])
    deviations, left_out = trees - trees.mean(axis=0), (draws == 0) / (29 / 30) ** 30
    moves = left_out.T @ deviations / 1500  # of the forest, were it to keep the trees without a row
    expected = (moves**2).sum(axis=0) - left_out.var(axis=0).sum() * trees.var(axis=0) / 1500
    np.testing.assert_allclose(standard_errors(forest, X[:6]) ** 2, expected, rtol=0.05)


@pytest.mark.parametrize("n_columns", [1, 8])
def test_standard_errors_of_a_default_forest_match_its_spread_over_samples(n_columns):
    random, predictions = np.random.default_rng(0), []
    asked = random.random((40, n_columns))
    for seed in range(12):
        X = random.random((500, n_columns))
        forest = fastpet.RandomForestRegressor(random_state=seed)
        predictions.append(forest.fit(X, 5 * X[:, 0] + random.normal(size=500)).predict(asked))
    spread = np.var(predictions, axis=0, ddof=1).mean()
    assert 1 / 1.5 < np.sqrt(np.mean(standard_errors(forest, asked) ** 2) / spread) < 1.5


@pytest.mark.parametrize("counted", ["all", "in_bag"])
def test_the_standard_error_of_one_leaf_is_the_binomial_one(counted):
    X, y = np.zeros((100, 1)), np.arange(100) < 30
    forest = fastpet.RandomForestClassifier(2000, estimation_set=counted, random_state=0).fit(X, y)
    np.testing.assert_allclose(standard_errors(forest, X[:1]), (0.3 * 0.7 / 100) ** 0.5, rtol=0.1)


@pytest.mark.parametrize("estimate", ["frequency", "laplace", "calibrated"])
def test_standard_errors_are_sound_in_any_batch(mixed, estimate):
    X = mixed[0][:50]
    forest = fastpet.RandomForestClassifier(20, estimate=estimate, random_state=0).fit(*mixed)
    found, alone = standard_errors(forest, X), standard_errors(forest, X[7:8])
    assert found.shape == (50, 3)
    assert 0 <= found.min() < found.max() < 2
    np.testing.assert_array_equal(found[7:8], alone)
    with pytest.raises(ValueError, match="bootstraps"):
        standard_errors(small(fastpet.ExtraTreesClassifier).fit(*mixed), X)
