"""The causal forest, against its definition and against known effects."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from twins import trees_of

import fastpet
from fastpet import CausalForest
from fastpet.evaluation import uplift_curve


def study(n_rows, seed=0):
    """The first column drives both the treatment and the outcome, and the second the effect."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    treatment = random.random(n_rows) < 1 / (1 + np.exp(-X[:, 0]))
    return X, 2 * X[:, 0] + (1 + X[:, 1]) * treatment + random.normal(size=n_rows), treatment


def fitted(X, y, treatment, n_estimators=100, weights=None, groups=None, propensity=None, **more):
    forest = CausalForest(n_estimators, **{"random_state": 0, **more})
    return forest.fit(X, y, weights, groups, treatment=treatment, propensity=propensity)


@cache
def confounded():
    return fitted(*study(4000), 400)


def is_near(found, truth):
    return abs(found.estimate - truth) < 3 * found.standard_error < 0.4


def halves(forest):
    """For each tree, masks of the rows that chose its splits, and of those that fill its leaves."""
    bagging = forest._fitted.record.origin.bagging
    for tree in trees_of(forest):
        is_drawn = bagging.draws(tree.seed) > 0
        chooses = bagging.halve(is_drawn, tree.seed)
        yield chooses, is_drawn & ~chooses


@pytest.mark.filterwarnings("ignore:Every tree drew")
@pytest.mark.parametrize("n_rows", [200, 1200])
def test_a_split_parts_the_influences_best_and_keeps_both_arms(kernel_path, n_rows):
    X, y, treatment = study(n_rows)
    forest = fitted(X, y, treatment, 4, max_depth=1, exact=True)
    known = forest._fitted.model.task.study
    for (rows, _), leaves in zip(halves(forest), forest.apply(X).T, strict=True):
        y, w = (x[rows] - x[rows].mean() for x in (known.outcomes, known.surprises))
        influences = w * (y - w * (w @ y) / (w @ w))

        def score(left, w=w, influences=influences):
            arms = np.bincount(2 * left + (w > 0), minlength=4)
            if arms.min() < 5 or min(left.mean(), 1 - left.mean()) < 0.05:
                return 0
            return sum(influences[side].sum() ** 2 / side.sum() for side in (left, ~left))

        best = max(score(column <= value) for column in X[rows].T for value in column)
        assert score(leaves[rows] == 1) == pytest.approx(best)


@settings(max_examples=5)
@given(seed=st.integers(0, 2**31))
def test_an_effect_is_the_slope_among_honest_neighbours(seed):
    (X, y, treatment), weights = study(400, seed), 1 + np.arange(400) % 3
    forest = fitted(
        X, y, treatment, 40, weights, max_depth=1, min_samples_leaf=12, random_state=seed
    )
    known, near, near_out_of_bag = forest._fitted.model.task.study, 0, 0
    for (chooses, fills), leaves in zip(halves(forest), forest.apply(X).T, strict=True):
        assert (chooses.sum(), fills.sum()) == (100, 100)
        shares = weights * fills * (leaves == leaves[0])
        near += shares / shares.sum()
        near_out_of_bag += shares / shares.sum() * (not chooses[0] and not fills[0])
    for found, shares in [(forest.predict(X), near), (forest.oob_prediction_, near_out_of_bag)]:
        slope = shares @ (known.surprises * known.outcomes) / (shares @ known.surprises**2)
        assert found[0] == pytest.approx(slope)


def test_effects_and_their_averages_are_right_under_confounding():
    (X, y, treatment), forest = study(4000), confounded()
    assert y[treatment].mean() - y[~treatment].mean() > 2.4
    assert np.mean((forest.oob_prediction_ - 1 - X[:, 1]) ** 2) < 0.15
    for target in ("all", "treated", "control", "overlap"):
        assert is_near(forest.average_effect(target), 1)
    high = forest.average_effect(subset=X[:, 1] > 0)
    assert is_near(high, 1 + X[X[:, 1] > 0, 1].mean())
    assert high == forest.average_effect(subset=np.flatnonzero(X[:, 1] > 0))
    assert np.diff(high.interval(0.95)) == pytest.approx(3.92 * high.standard_error, rel=0.01)
    assert forest.test_heterogeneity().p_value < 1e-6
    assert forest.feature_importances_[1] > 0.6


def test_the_targets_differ_where_the_effect_follows_the_treatment():
    X, y, treatment = study(4000)
    forest, effects = fitted(X, y + 2 * X[:, 0] * treatment, treatment), 1 + X[:, 1] + 2 * X[:, 0]
    assert is_near(forest.average_effect("treated"), effects[treatment].mean())
    assert is_near(forest.average_effect("control"), effects[~treatment].mean())


def test_intervals_hold_most_true_effects_and_do_not_depend_on_the_batch():
    X = study(500, 1)[0].clip(-1, 1)
    low, high = confounded().predict_interval(X).T
    assert np.mean((low < 1 + X[:, 1]) & (high > 1 + X[:, 1])) > 0.85
    assert np.median(high - low) < 1.5
    np.testing.assert_allclose((low + high) / 2, confounded().predict(X))
    assert confounded().predict_interval(X[3:4]).tolist() == [[low[3], high[3]]]


def test_a_projection_takes_names_or_values_with_categories_and_gaps():
    X, y, treatment = study(3000)
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": np.where(X[:, 2] > 0, "up", "down")})
    frame["d"] = np.where(X[:, 3] > 1, np.nan, X[:, 3])
    forest = fitted(frame, y + treatment * (X[:, 2] > 0), treatment)
    line = forest.best_linear_projection(["b", "c", "d"])
    assert list(line.to_frame().index) == ["intercept", "b", "c = up", "d", "d is missing"]
    assert all(
        abs(x.estimate - y) < 3 * x.standard_error < 0.6
        for x, y in zip(line.values(), [1, 1, 1, 0, 0], strict=True)
    )
    assert forest.best_linear_projection(frame[["b", "c", "d"]]) == line
    assert forest.best_linear_projection(frame.b) == forest.best_linear_projection("b")
    mean = forest.best_linear_projection([])["intercept"]
    assert mean.standard_error == pytest.approx(forest.average_effect().standard_error)
    with pytest.raises(ValueError, match="follows from the others"):
        forest.best_linear_projection(np.c_[X[:, 0], 2 * X[:, 0]])


def test_a_dose_has_its_effect_for_each_unit():
    (X, _, _), random = study(3000), np.random.default_rng(1)
    dose = 10 * (X[:, 0] + random.normal(size=3000))
    forest = fitted(X, 2 * X[:, 0] + (1 + X[:, 1]) * dose / 10 + random.normal(size=3000), dose)
    assert forest.average_effect().estimate == pytest.approx(0.1, abs=0.01)
    assert np.corrcoef(forest.predict(X), X[:, 1])[0, 1] > 0.9


def test_clusters_and_copies_widen_the_errors_and_a_constant_effect_is_not_called_varied():
    X, _, treatment = study(600)
    y = treatment + np.random.default_rng(1).normal(size=600)
    plain, rows = fitted(X, y, treatment), np.arange(600).repeat(4)
    assert plain.test_heterogeneity().p_value > 0.05
    blurred = y[rows] + np.arange(2400) / 1e6
    for forest in [
        fitted(X[rows], y[rows], treatment[rows]),
        fitted(X[rows], blurred, treatment[rows], groups=rows),
    ]:
        assert (
            0.8
            < forest.average_effect().standard_error / plain.average_effect().standard_error
            < 1.3
        )


def test_rows_of_weight_zero_have_no_say_and_a_known_propensity_is_used():
    (X, y, treatment), weights = study(500), np.arange(500) < 400
    first, second = (
        fitted(X, np.where(weights, y, x), treatment, 60, weights, propensity=0.5) for x in (0, 99)
    )
    assert first.average_effect() == second.average_effect()
    assert set(first.propensity_) == {0.5}


def test_the_uplift_curve_has_the_area_of_its_definition_and_is_plotted():
    X, forest = study(4000)[0], confounded()
    curve = uplift_curve(forest, X[:, 1])
    assert abs(curve.area - 0.5 / np.sqrt(np.pi)) < 3 * curve.standard_error < 0.1
    assert curve.area == pytest.approx(
        np.mean(curve.gains - curve.shares * curve.gains[-1]), rel=0.02
    )
    assert curve.to_frame().gain.iloc[-1] == pytest.approx(forest.average_effect().estimate)
    assert uplift_curve(forest, np.zeros(4000)).area == pytest.approx(0)
    noise = [uplift_curve(forest, x) for x in np.random.default_rng(0).random((60, 4000))]
    assert np.std([x.area for x in noise]) == pytest.approx(noise[0].standard_error, rel=0.25)
    pytest.importorskip("matplotlib")
    drawn = fastpet.plots.plot_uplift(own := uplift_curve(forest)).get_lines()[0]
    np.testing.assert_array_equal(drawn.get_ydata(), own.gains)


@pytest.mark.parametrize("hold", [np.asarray, sp.csr_array])
def test_one_seed_gives_one_forest_that_saves_whole(hold, tmp_path):
    X, y, treatment = study(600)
    forest = fitted(hold(X), y, treatment)
    fastpet.save(forest, tmp_path / "model")
    again = fitted(hold(X), y, treatment, n_jobs=2)
    for twin in (fastpet.load(tmp_path / "model"), pickle.loads(pickle.dumps(forest)), again):
        assert twin.best_linear_projection() == forest.best_linear_projection()
        np.testing.assert_array_equal(twin.predict_interval(X), forest.predict_interval(X))


@pytest.mark.parametrize(
    "change",
    [
        {"n_estimators": 70},
        {"max_samples": 0.2},
        {"min_samples_leaf": 20},
        {"max_features": 1},
        {"max_depth": 1},
        {"categorical_features": [3]},
        {"random_state": 1},
    ],
    ids=str,
)
def test_a_parameter_changes_the_effects(change):
    X, y, treatment = study(400)
    X[:, 3] = X[:, 3].round()
    assert not np.array_equal(*(fitted(X, y, treatment, **x).predict(X) for x in ({}, change)))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda X: None, "needs each row's treatment"),
        (lambda X: np.ones(len(X)), "does not vary"),
        (lambda X: np.arange(len(X)) < 2, "does not vary"),
        (lambda X: X[:, 0] > 0, "almost perfectly"),
        (lambda X: X[:, 0] + X[:, 1] > 0, "almost perfectly"),
        (lambda X: 3 * X[:, 0], "almost perfectly"),
        (lambda X: np.where(X[:, 0] > 0, "new", "old"), "not text"),
        (lambda X: np.where(X[:, 0] > 0, 1, np.nan), "treatment contains NaN"),
    ],
)
def test_a_treatment_that_can_show_no_effect_is_refused(make, message):
    X, y, _ = study(1000)
    for propensity in (None, 0.5):
        with pytest.raises(ValueError, match=message):
            fitted(X, y, make(X), propensity=propensity)


def test_an_average_over_rows_that_are_never_treated_is_refused():
    X, y, _ = study(3000)
    treatment = (X[:, 0] > -0.5) & (np.arange(3000) % 2 == 0)
    forest = fitted(X, X[:, 0] + treatment + y / 10, treatment)
    with pytest.raises(ValueError, match="lack overlap"):
        forest.average_effect()
    assert is_near(forest.average_effect("treated"), 1)
    assert is_near(forest.average_effect(subset=X[:, 0] > 0), 1)


def small_study(seed, n_rows=400):
    random = np.random.default_rng(seed)
    X, treatment = random.normal(size=(n_rows, 3)), random.random(n_rows) < 0.5
    return X, X[:, 0] + treatment + random.normal(size=n_rows), treatment


def test_a_term_that_rests_on_one_row_and_a_flat_uplift_hold_their_level():
    rejections = []
    for seed in range(30):
        X, y, treatment = small_study(seed)
        X[0, 1] = np.nan
        forest = CausalForest(100, random_state=seed).fit(X, y, treatment=treatment)
        curve, term = uplift_curve(forest), forest.best_linear_projection()["x1 is missing"]
        rejections.append([term.p_value < 0.05, abs(curve.area) > 1.96 * curve.standard_error])
    assert np.sum(rejections, axis=0).max() <= 4


def test_few_treated_clusters_hold_the_level():
    rejections, clusters = 0, np.arange(400) // 10
    for seed in range(60):
        random = np.random.default_rng(seed)
        X, y = (
            random.normal(size=(400, 2)),
            random.normal(size=40)[clusters] + random.normal(size=400),
        )
        forest = CausalForest(60, random_state=seed).fit(
            X, y, None, clusters, treatment=clusters < 5
        )
        rejections += forest.average_effect().p_value < 0.05
    assert rejections <= 5


def test_a_wrong_propensity_is_made_good_by_the_model_of_the_outcome():
    random = np.random.default_rng(0)
    X = random.integers(2, size=(4000, 2))
    treatment = random.random(4000) < 0.15 + 0.7 * X[:, 0]
    y = 3 * X[:, 0] + treatment + random.normal(size=4000) / 5
    forest = CausalForest(100, random_state=0).fit(X, y, treatment=treatment, propensity=0.5)
    assert forest.average_effect().estimate == pytest.approx(1, abs=0.03)


def test_a_long_tailed_dose_that_owes_nothing_to_the_columns_has_overlap():
    for seed in range(10):
        random = np.random.default_rng(seed)
        X, dose = random.normal(size=(1000, 3)), random.lognormal(0, 1.5, 1000)
        y = X[:, 0] + dose + random.normal(size=1000)
        found = CausalForest(40, random_state=seed).fit(X, y, treatment=dose).average_effect()
        assert found.estimate == pytest.approx(1, abs=0.1)
