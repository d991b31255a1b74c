"""The auto forests are whole estimators, and beat the plain forest."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss, mean_squared_error
from test_export import run_onnx
from twins import fit_small, outputs

import fastpet
from fastpet import AutoForestClassifier, AutoForestRegressor
from fastpet._recipes.auto.blending import blend_factors
from fastpet.inspection import importance_test, shap_interaction_values, shap_values, summary

both = pytest.mark.parametrize("cls", [AutoForestClassifier, AutoForestRegressor])


def test_numbers_are_predicted_better_than_by_a_forest_and_scored_honestly():
    X, y = make_friedman1(4000, noise=1.0, random_state=0)
    auto, plain = (
        cls(random_state=0).fit(X[:1500], y[:1500])
        for cls in (AutoForestRegressor, fastpet.RandomForestRegressor)
    )
    ours, theirs = (mean_squared_error(y[1500:], x.predict(X[1500:])) for x in (auto, plain))
    assert ours < 0.6 * theirs
    assert auto.oob_score_ == pytest.approx(auto.score(X[1500:], y[1500:]), abs=0.03)
    assert set(np.argsort(auto.feature_importances_)[-5:]) == set(range(5))


@pytest.mark.parametrize("n_classes", [2, 4])
def test_classes_are_predicted_better_than_by_a_forest_and_scored_honestly(n_classes):
    X, y = make_classification(4000, 15, n_informative=6, n_classes=n_classes, random_state=0)
    auto, plain = (
        cls(random_state=0).fit(X[:1500], y[:1500])
        for cls in (AutoForestClassifier, fastpet.RandomForestClassifier)
    )
    ours, theirs = (log_loss(y[1500:], x.predict_proba(X[1500:])) for x in (auto, plain))
    assert ours < 0.9 * theirs
    assert auto.oob_score_ == pytest.approx(auto.score(X[1500:], y[1500:]), abs=0.04)


@both
def test_noise_scores_nothing_out_of_bag_even_with_twin_rows_in_groups(cls):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(400, 5)).repeat(3, axis=0), random.integers(2, size=400).repeat(3)
    chance = 0.5 if cls is AutoForestClassifier else 0
    model = cls(random_state=0)
    assert model.fit(X, y, groups=np.arange(1200) // 3).oob_score_ < chance + 0.1
    assert model.fit(X, y).oob_score_ < chance + 0.1
    assert model.fit(X + random.normal(size=X.shape) / 1e4, y).oob_score_ > chance + 0.3


@both
def test_one_seed_gives_one_model_that_saves(cls, mixed, tmp_path, capsys):
    X, y = mixed
    model, threaded = fit_small(cls, X, y), fit_small(cls, X, y, n_jobs=2, verbose=1)
    assert cls.__name__ in capsys.readouterr().err
    fastpet.save(model, tmp_path / "model")
    loaded = fastpet.load(tmp_path / "model")
    for other in (threaded, loaded):
        np.testing.assert_array_equal(outputs(other, X), outputs(model, X))
        assert (other.members_, other.oob_score_) == (model.members_, model.oob_score_)
    np.testing.assert_array_equal(outputs(model, X[5:6]), outputs(model, X)[5:6])
    assert not np.array_equal(outputs(fit_small(cls, X, y, random_state=1), X), outputs(model, X))
    assert all(name in repr(summary(model)) for name in model.members_)


@both
def test_weights_count_and_categories_can_be_declared(cls, data):
    X, y = data[0].round(), data[1]
    model = cls(random_state=0).fit(X, np.r_[y[:200], 0 * y[200:]], np.arange(300) < 200)
    np.testing.assert_allclose(
        outputs(cls(random_state=0).fit(X, y, np.arange(300) < 200), X), outputs(model, X)
    )
    declared = fit_small(cls, X, y, categorical_features=[0, 1, 2])
    assert not np.array_equal(outputs(declared, X), outputs(fit_small(cls, X, y), X))


def test_a_member_that_adds_nothing_is_dropped():
    random = np.random.default_rng(0)
    X = random.random((4000, 10))
    y = X[:, 0] * 40 % 2 > 1  # too rough for drawn thresholds among so many idle columns
    assert "boosted extra trees" not in AutoForestRegressor(random_state=0).fit(X, y).members_


def test_two_columns_among_thirty_of_noise_cost_little_more_than_alone():
    random = np.random.default_rng(0)
    X = random.random((4000, 32))
    y = 3 * np.sin(6 * X[:, 0]) * np.cos(5 * X[:, 1]) + random.normal(size=4000) / 4
    among, alone = (
        mean_squared_error(
            y[2500:], AutoForestRegressor(random_state=0).fit(x[:2500], y[:2500]).predict(x[2500:])
        )
        for x in (X, X[:, :2])
    )
    assert among < 1.2 * alone


def test_choosing_among_many_columns_of_noise_flatters_no_held_out_score():
    random = np.random.default_rng(0)
    model = AutoForestRegressor(random_state=0)
    assert model.fit(random.normal(size=(120, 600)), random.normal(size=120)).oob_score_ < 0.08


def test_an_exact_rule_on_fine_columns_takes_a_forest():
    X = np.random.default_rng(0).random((9000, 4))
    y = (X[:, 0] > 0.6133) & (X[:, 1] < 0.4207)
    model = AutoForestClassifier(random_state=0).fit(X[:5000], y[:5000])
    assert max(model.members_, key=model.members_.get) == "random forest"
    assert model.score(X[5000:], y[5000:]) > 0.998


def test_many_classes_are_boosted_too():
    random = np.random.default_rng(0)
    y = random.integers(40, size=4000)
    X = 1.3 * random.normal(size=(40, 8))[y] + random.normal(size=(4000, 8))
    auto, plain = (
        x.fit(X[:2500], y[:2500])
        for x in (
            AutoForestClassifier(random_state=0),
            fastpet.RandomForestClassifier(estimate="calibrated", random_state=0),
        )
    )
    assert any("boosted" in name for name in auto.members_)
    ours, theirs = (log_loss(y[2500:], x.predict_proba(X[2500:])) for x in (auto, plain))
    assert ours < 0.95 * theirs


def test_three_categories_are_crossed_with_their_gaps_and_exported(tmp_path):
    random = np.random.default_rng(0)
    codes = random.integers(7, size=(6000, 3))
    y = random.normal(size=(7, 7, 7))[*codes.T] + random.normal(size=6000) / 3
    X = pd.DataFrame(np.array([*"abcdef", None], object)[codes], columns=[*"xyz"])
    model = AutoForestRegressor(random_state=0).fit(X[:5000], y[:5000])
    assert (0, 1, 2) in [tuple(sorted(x.columns)) for x in model._fitted.model.made]
    assert model.score(X[5000:], y[5000:]) > 0.86
    np.testing.assert_allclose(run_onnx(model, X[5000:]), model.predict(X[5000:]), atol=1e-9)
    fastpet.save(model, tmp_path / "model")
    np.testing.assert_array_equal(fastpet.load(tmp_path / "model").predict(X), model.predict(X))


@pytest.mark.parametrize("cls", [AutoForestClassifier, fastpet.HistGradientBoostingClassifier])
def test_a_level_that_was_seen_once_counts_for_a_new_row_as_two_did_in_training(cls):
    """Positive rows come in pairs that share a level, so a level that is known marks one."""
    random = np.random.default_rng(0)
    levels = np.r_[np.arange(3000).repeat(2), np.arange(3000, 9000), 9000 + np.arange(6000) % 5]
    levels = random.permutation(levels)
    X = pd.DataFrame({"level": pd.Categorical(levels), "noise": random.random(18_000)})
    y = (levels < 3000) ^ (random.random(18_000) < 0.03)
    model = cls(random_state=0).fit(X[:15_000], y[:15_000])
    is_known = np.isin(levels, levels[:15_000]) & (np.arange(18_000) >= 15_000)
    assert model.score(X[is_known], y[is_known]) > 0.9


@pytest.mark.parametrize("loss", ["squared_error", "huber"])
def test_a_lone_huge_target_spoils_no_other_row(regression_data, loss):
    X, y = regression_data
    spoiled = np.where(np.arange(300) == 7, 9999, y)
    model = AutoForestRegressor(loss=loss, random_state=0).fit(X, spoiled)
    assert np.median(np.abs(model.predict(X) - y)) < 1.5


@pytest.mark.parametrize("n_rows", [1, 2, 5, 40])
def test_tiny_tables_one_class_and_a_constant_target(n_rows):
    X = np.arange(n_rows * 2.0).reshape(-1, 2)
    assert AutoForestClassifier().fit(X, ["a"] * n_rows).predict_proba(X).tolist() == [[1]] * n_rows
    np.testing.assert_allclose(AutoForestRegressor().fit(X, [7] * n_rows).predict(X), 7)
    y = np.arange(n_rows) >= n_rows / 2
    for cls in (AutoForestClassifier, AutoForestRegressor):
        assert np.isfinite(outputs(cls(random_state=0).fit(X, y), X)).all()


@both
@pytest.mark.parametrize("n_classes", [2, 3])
def test_shap_values_add_up_and_onnx_agrees(cls, mixed, n_classes):
    X, y = mixed[0], np.unique(mixed[1], return_inverse=True)[1] % n_classes
    model = fit_small(cls, X, y)
    found, expected = shap_values(model, X[:20]), outputs(model, X)
    np.testing.assert_allclose(
        found.base_values + found.values.sum(axis=1), expected[:20], atol=1e-9
    )
    np.testing.assert_allclose(run_onnx(model, X), expected, atol=1e-6)


@both
def test_columns_can_be_tested(cls, mixed):
    y = pd.factorize(mixed[1], sort=True)[0]
    assert importance_test(cls(), mixed[0], y).p_values[0] < 1e-3


def shop(n_rows, seed=0):
    """Only a weekday, a word and a ratio tell of the target."""
    random = np.random.default_rng(seed)
    words = random.choice([f"word{number}" for number in range(60)], (n_rows, 6))
    frame = pd.DataFrame(
        {
            "day": pd.Timestamp("2020-01-01")
            + pd.to_timedelta(random.integers(2000, size=n_rows), "D"),
            "note": [" ".join(row) for row in words],
            "size": random.lognormal(size=n_rows),
        }
    )
    frame["price"] = (ratio := random.uniform(0.9, 1.1, n_rows)) * frame["size"]
    y = (frame.day.dt.day_of_week == 2) + 1.0 * (words == "word7").any(axis=1) + (ratio > 1)
    return frame, 3 * y.to_numpy() + random.normal(size=n_rows) / 3


def test_dates_words_and_ratios_are_used_and_users_see_columns(tmp_path):
    (X, y), (X_new, y_new) = shop(3000), shop(300, 1)
    model = AutoForestRegressor(random_state=0).fit(X, y)
    assert model.score(X_new, y_new) > 0.93
    assert len(model.feature_importances_) == 4
    found, expected = shap_values(model, X_new), model.predict(X_new)
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), expected, atol=1e-9)
    assert np.corrcoef(found.values[:, 0], X_new.day.dt.day_of_week == 2)[0, 1] > 0.95
    pairs = shap_interaction_values(model, X_new[:3])
    np.testing.assert_allclose(pairs.sum(axis=2), found.values[:3], atol=1e-9)
    fastpet.save(model, tmp_path / "model")
    np.testing.assert_array_equal(
        fastpet.load(tmp_path / "model").predict(X_new[7:8]), expected[7:8]
    )
    pytest.importorskip("onnx")
    with pytest.raises(ValueError, match="'note'"):
        fastpet.export.to_onnx(model)
    model.fit(X.drop(columns="note"), y)
    X_new = X_new.drop(columns="note")
    feed = X_new.assign(day=(X_new.day - pd.Timestamp(0)).dt.total_seconds())
    np.testing.assert_allclose(run_onnx(model, X_new, feed=feed), model.predict(X_new), atol=1e-9)


def test_crosses_and_lines_are_made_where_they_help_and_are_exported():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.normal(size=(3000, 12))).add_prefix("x")
    y, (a, b) = X.sum(axis=1).to_numpy(), random.integers(14, size=(2, 3000))
    X = X.assign(a=[f"a{x}" for x in a], b=[f"b{x}" for x in b])
    y = y + 3 * random.normal(size=(14, 14))[a, b]
    model = AutoForestRegressor(random_state=0).fit(X[:2500], y[:2500])
    assert {feature.name for feature in model._fitted.model.made} >= {"cross", "line"}
    assert model.score(X[2500:], y[2500:]) > 0.85
    np.testing.assert_allclose(run_onnx(model, X[2500:]), model.predict(X[2500:]), atol=1e-9)
    on_noise = [
        AutoForestRegressor(random_state=x).fit(X, random.normal(size=3000)) for x in range(5)
    ]
    assert sum(bool(model._fitted.model.made) for model in on_noise) <= 2


@both
def test_monotonic_constraints_hold(cls, regression_data):
    X, y = regression_data[0], regression_data[1] > 14
    grid = X[:30].repeat(50, axis=0)
    grid[:, 2] = np.tile(np.linspace(0, 1, 50), 30)
    for constraint in ({2: 1}, None):
        found = outputs(cls(monotonic_cst=constraint, random_state=0).fit(X, y), grid)
        steps = np.diff(found.reshape(30, 50, -1)[:, :, -1])
        assert (steps.min() >= -1e-12) == bool(constraint)


def test_losses_intervals_and_a_target_that_is_never_negative():
    random = np.random.default_rng(0)
    X = random.normal(size=(5000, 3))
    y = random.poisson(np.exp(X[:, 0] + X[:, 1]) * (X[:, 2] > 0))
    for loss in ("squared_error", "poisson", "tweedie", "huber", "absolute_error"):
        model = AutoForestRegressor(loss=loss, random_state=0).fit(X[:2000], y[:2000])
        low, high = model.predict_interval(X[2000:]).T
        assert min(model.predict(X).min(), low.min()) >= 0
        assert 0.87 < np.mean((low <= y[2000:]) & (y[2000:] <= high)) < 0.97
        assert np.corrcoef(high - low, y[2000:])[0, 1] > 0.4
    y = X[:, 0] + random.normal(size=5000)
    upper = AutoForestRegressor(loss="quantile", quantile=0.8).fit(X[:2000], y[:2000]).predict(X)
    assert 0.74 < np.mean((y < upper)[2000:]) < 0.85


@both
def test_a_time_limit_cuts_the_rounds_short(cls, monkeypatch):
    X, y = make_friedman1(1000, random_state=0)
    whole = cls(random_state=0).fit(X, y > 14)
    monkeypatch.setattr("fastpet._recipes.auto.deadline.perf_counter", itertools.count().__next__)
    hurried = cls(time_limit=50, random_state=0).fit(X, y > 14)
    assert hurried.apply(X[:1]).size < whole.apply(X[:1]).size / 2
    assert hurried.score(X, y > 14) > 0.3


def test_a_short_time_limit_takes_a_sample_whose_held_out_rows_keep_their_places():
    X, y = make_friedman1(40_000, random_state=0)
    model = AutoForestClassifier(time_limit=1e-9, random_state=0).fit(X, y > 14)
    chances = model.oob_decision_function_[:, 1]
    is_taken = ~np.isnan(chances)
    assert is_taken.mean() == pytest.approx(0.2, abs=0.01)
    assert np.mean((chances > 0.5)[is_taken] == (y > 14)[is_taken]) == model.oob_score_ > 0.65
    assert 0.3 < fastpet.evaluation.tune_threshold(model, X, y > 14).best < 0.7


def test_the_blend_of_factors_finds_its_weights_in_any_unit():
    random = np.random.default_rng(0)
    scores = random.normal(size=(2, 20_000, 1)) / 2
    y = random.poisson(np.exp(1 + 0.8 * scores[0, :, 0] + 0.3 * scores[1, :, 0]))
    for unit in (1, 1e6):
        weights, start = blend_factors(scores + np.log(unit), y * unit, np.ones(len(y)))
        np.testing.assert_allclose(weights, [0.8, 0.3], atol=0.02)
        assert start + (weights.sum() - 1) * np.log(unit) == pytest.approx(1, abs=0.02)


def test_series_that_are_numbered_do_as_well_as_named_ones_and_a_count_of_days_is_none(tmp_path):
    random = np.random.default_rng(0)
    shops, days = np.tile(np.arange(150), 120), np.arange(120).repeat(150)
    means = random.lognormal(3, 2, 150)[shops]
    y, is_past = random.poisson(means), days < 100
    X = pd.DataFrame({"shop": shops + 100, "date": pd.to_datetime(days, unit="D"), "day": days})
    model, new = AutoForestRegressor(random_state=0).fit(X[is_past], y[is_past]), X[~is_past]
    assert [x.columns for x in model._fitted.model.made if x.name == "numbered"] == [(0,)]
    assert np.median(np.abs(model.predict(new) / means[~is_past] - 1)) < 0.05
    new = new.assign(shop=np.r_[np.nan, -3, 100.5, 1e30, new.shop[4:]])
    feed = new.assign(date=new.day * 86_400.0)
    found = run_onnx(model.fit(X[is_past].astype({"shop": float}), y[is_past]), new, feed=feed)
    np.testing.assert_allclose(found, model.predict(new), rtol=1e-6)
    fastpet.save(model, tmp_path / "model")
    np.testing.assert_array_equal(fastpet.load(tmp_path / "model").predict(new), model.predict(new))


@pytest.mark.parametrize("seed", [4, 8, 19])
def test_small_numbered_series_are_boosted_by_factors_as_named_ones_are(seed):
    random = np.random.default_rng(seed)
    means, dates = np.tile(random.lognormal(3, 2, 100), 130), pd.date_range("2020", periods=130)
    X = pd.DataFrame({"date": dates.repeat(100), "shop": np.tile(np.arange(100), 130) + 7})
    model = AutoForestRegressor(random_state=0).fit(X[:10_000], random.poisson(means)[:10_000])
    errors = np.abs(model.predict(X[10_000:]) / means[10_000:] - 1)
    assert np.median(errors[means[10_000:] < np.quantile(means, 0.25)]) < 0.12
