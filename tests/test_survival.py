"""Survival curves, competing risks and late entry."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import trapezoid
from sklearn.model_selection import GridSearchCV
from twins import in_bag, small, trees_of

import fastpet
from fastpet import SurvivalForest, evaluation, plots
from fastpet._engine.concordance import concordance
from fastpet.inspection import oob_permutation_importance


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
    again = SurvivalForest(40, random_state=0).fit(frame, table.to_records(), groups=groups)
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
        ([0, 1, 2.5], [1, 2, 3], "event must be"),
        ([0, 1, 99], [1, 2, 3], "event must be"),
        ([1, 2, 2], [1, 2, 3], "ambiguous.*n_causes=2"),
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


def cohort(n_rows, seed=0, is_late=False):
    """The first column drives cause 1, and the second cause 2. Times tie."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3))
    waits = random.exponential(np.c_[np.full(n_rows, 30), 15 * np.exp(-X[:, :2])]).round() + 1
    entry = random.integers(8, size=n_rows) * is_late
    return X, pd.DataFrame(
        {"time": entry + waits.min(axis=1), "event": waits.argmin(axis=1), "entry": entry}
    )


def at_risk(y, time):
    return ((y.entry < time) & (y.time >= time)).to_numpy()


def aalen_johansen(y, weights, until):
    alive, incidence = 1, np.zeros(2)
    for time in np.unique(y.time[(y.time <= until) & (weights > 0)]):
        events = [weights[(y.time == time) & (y.event == cause)].sum() for cause in (1, 2)]
        hazards = np.array(events) / weights[at_risk(y, time)].sum()
        incidence, alive = incidence + alive * hazards, alive * (1 - hazards.sum())
    return incidence


@settings(max_examples=12)
@given(seed=st.integers(0, 2**31), leaf=st.sampled_from([5, 200]), is_late=st.booleans())
def test_incidences_are_aalen_johansen_estimates(seed, leaf, is_late):
    (X, y), weights, times = cohort(60, seed, is_late), np.arange(60) % 3 / 2, [9, 0, 4, 1e9]
    forest = SurvivalForest(2, n_causes=2, min_samples_leaf=leaf, random_state=seed).fit(
        X, y, weights
    )
    leaves = forest.apply(X).T
    members = in_bag(forest, weights) * (leaves == leaves[:, :1])
    if is_late:  # the leaves are pooled, and an entry counts as a member
        members = [(members / (members @ (1 + (y.entry > 0)).to_numpy())[:, None]).sum(axis=0)]
    expected = np.mean([[aalen_johansen(y, x, time) for time in times] for x in members], axis=0)
    found = forest.predict_incidence(X, times)
    np.testing.assert_allclose(found[0], expected.T, atol=1e-9)
    np.testing.assert_allclose(found.sum(axis=1) + forest.predict_survival(X, times), 1)


@pytest.mark.parametrize("is_late", [False, True])
@pytest.mark.parametrize("n_rows", [40, 500])
def test_a_split_has_the_best_sum_of_the_causes_scores(kernel_path, n_rows, is_late):
    (X, y), weights = cohort(n_rows, 1, is_late), np.random.default_rng(0).uniform(1, 2, n_rows)
    options = {"bootstrap": False, "max_features": None, "max_depth": 1, "min_samples_leaf": 1}
    stump = SurvivalForest(1, exact=True, **options).fit(X, y, weights)
    observed, expected = weights * (y.event.to_numpy() == [[1], [2]]), 0
    for time in np.unique(y.time):
        shares = weights * at_risk(y, time) / weights[at_risk(y, time)].sum()
        expected += np.outer(observed[:, y.time == time].sum(axis=1), shares)

    def score(left):
        sides = expected[:, left].sum(axis=1) * expected[:, ~left].sum(axis=1)
        excess = (observed - expected)[:, left].sum(axis=1)
        return (excess**2 * expected.sum(axis=1) / np.where(sides > 0, sides, np.inf)).sum()

    best = max(score(column <= value) for column in X.T for value in column)
    assert score(stump.apply(X)[:, 0] == 1) == pytest.approx(best)


def test_late_entry_removes_the_bias_of_seeing_only_survivors():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(12_000, 1))
    time, entry = random.exponential(1 + X[:, 0]), random.exponential(0.7, 12_000)
    is_seen = entry < time
    y = pd.DataFrame({"time": time, "event": 1, "entry": entry})[is_seen]
    forest = SurvivalForest(20, random_state=0).fit(X[is_seen], y)
    truth = np.exp([[-1], [-0.5]])
    np.testing.assert_allclose(forest.predict_survival([[0], [1]], 1), truth, atol=0.04)
    assert np.divide(*forest.predict([[0], [1]])) == pytest.approx(2, rel=0.15)
    assert (
        forest.fit(X[is_seen], y[["time", "event"]]).predict_survival([[0], [1]], 1) > truth + 0.1
    ).all()


@pytest.mark.parametrize("is_late", [False, True])
def test_causes_are_told_apart_and_the_forest_saves_and_merges(is_late, tmp_path):
    (X, y), (X_new, y_new) = cohort(700, 0, is_late), cohort(700, 1, is_late)
    forest = SurvivalForest(30, oob_score=True, random_state=0).fit(X, y)
    found = forest.predict_incidence(X_new, [8, 15])
    for cause in (1, 2):
        assert evaluation.concordance(y_new, found[:, cause - 1, 1], cause) > 0.66
    assert forest.oob_score_ == pytest.approx(forest.score(X_new, y_new), abs=0.04)
    assert oob_permutation_importance(forest, X, y).importances_mean.argmin() == 2
    fastpet.save(forest, tmp_path / "model")
    assert np.array_equal(fastpet.load(tmp_path / "model").predict_incidence(X_new, [8, 15]), found)
    other = SurvivalForest(30, random_state=1).fit(X_new, y_new.assign(time=y_new.time + 0.5))
    both = (found + other.predict_incidence(X_new, [8, 15])) / 2
    merged = fastpet.merge([forest, other]).predict_incidence(X_new, [8, 15])
    assert np.abs(merged - both).mean() < (0.02 if is_late else 1e-12)
    with pytest.raises(ValueError, match="n_causes"):
        fastpet.merge([forest, other.fit(X, y.assign(event=y.event > 0))])


def test_n_causes_says_that_one_and_two_are_causes():
    X, y = cohort(100)
    y["event"] = np.maximum(y.event, 1)
    forest = small(SurvivalForest, n_causes=2).fit(X, y)
    np.testing.assert_allclose(forest.predict_incidence(X, 1e9).sum(axis=1), 1)
    assert forest.n_causes_ == 2
    with pytest.raises(ValueError, match="row 0 has the entry"):
        forest.fit(X, y.assign(entry=y.time))


@given(seed=st.integers(0, 2**31), is_late=st.booleans())
def test_a_causes_concordance_matches_counting_pairs(seed, is_late):
    X, y = cohort(40, seed, is_late)
    time, event, entry = y.to_numpy().T
    has_not_had_it = (
        (time[:, None] < time) | ((time[:, None] == time) & (event == 0)) | (event == 1)
    )
    pairs = (event[:, None] == 2) & has_not_had_it & (entry < time[:, None])
    risks = X[:, 1].round()
    expected = np.average((np.sign(risks[:, None] - risks) + 1) / 2, weights=pairs)
    assert evaluation.concordance(y, risks, cause=2) == pytest.approx(expected)


def test_the_brier_score_under_censoring_is_that_without():
    random, times = np.random.default_rng(0), np.array([0.2, 0.6, 1.5])
    waits = random.exponential([2, 1, 1.5], (40_000, 3))
    whole = pd.DataFrame(
        {"time": waits[:, 1:].min(axis=1), "event": waits[:, 1:].argmin(axis=1) + 1}
    )
    censored = pd.DataFrame({"time": waits.min(axis=1), "event": waits.argmin(axis=1)})
    incidence = np.broadcast_to([[0.1, 0.3, 0.5], [0.1, 0.2, 0.2]], (40_000, 2, 3))
    happened = (whole.time.to_numpy()[:, None] <= times) & (whole.event.to_numpy()[:, None] == 2)
    expected = trapezoid(((happened - incidence[:, 1]) ** 2).mean(axis=0), times) / 1.3
    assert evaluation.integrated_brier_score(whole, incidence, times, 2) == pytest.approx(expected)
    found = evaluation.integrated_brier_score(censored, incidence[:, 1], times, 2)
    assert found == pytest.approx(expected, rel=0.02)
    with pytest.raises(ValueError, match="late entry"):
        evaluation.integrated_brier_score(
            censored.assign(entry=censored.time / 2), incidence, times
        )


def test_incidences_are_plotted():
    pytest.importorskip("matplotlib")
    X, y = cohort(100)
    forest = small(SurvivalForest).fit(X, y)
    ends = [line.get_ydata()[-1] for line in plots.plot_incidence(forest, X).get_lines()]
    np.testing.assert_allclose(ends, forest.predict_incidence(X, 1e9).mean(axis=0)[:, 0])
