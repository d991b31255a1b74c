"""Ordinary tables on which a default could give a confident wrong answer."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import expit
from sklearn import ensemble
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss, mean_tweedie_deviance, roc_auc_score
from test_export import run_onnx
from twins import trees_of

import fastpet
from fastpet import (
    AutoForestClassifier,
    AutoForestRegressor,
    QuantileForestRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from fastpet import HistGradientBoostingClassifier as BoostedClassifier
from fastpet import HistGradientBoostingRegressor as BoostedRegressor
from fastpet.inspection import shap_values, summary, tree_text

boosted = pytest.mark.parametrize("cls", [BoostedRegressor, AutoForestRegressor])
with_intervals = pytest.mark.parametrize("cls", [QuantileForestRegressor, AutoForestRegressor])


@pytest.fixture
def random():
    return np.random.default_rng(0)


def holds(model, X, y, coverage):
    low, high = model.predict_interval(X, coverage).T
    return (low <= y) & (y <= high)


# Rows that repeat.


@pytest.mark.parametrize("noise", [0, 0.1])
def test_visits_to_known_shops_are_evidence(random, noise):
    shops, visits = random.normal(size=(1000, 4)), random.integers(1000, size=16_000)
    X, level = shops[visits], random.normal(size=1000)[visits]
    labels = (level > 0) ^ (random.random(16_000) < noise)
    for model in (RandomForestClassifier(30, estimate="calibrated"), AutoForestClassifier()):
        model.set_params(random_state=0).fit(X[:12_000], labels[:12_000])
        assert model.score(X[12_000:], labels[12_000:]) > 0.98 - noise
    y = level + 3 * noise * random.normal(size=16_000)
    for cls, least in [(BoostedRegressor, 0.65), (AutoForestRegressor, 0.88)]:
        assert cls(random_state=0).fit(X[:12_000], y[:12_000]).score(X[12_000:], y[12_000:]) > least


@pytest.mark.parametrize("table", ["join", "mixture", "tenfold"])
def test_no_guess_about_copies_is_worse_than_the_plain_forest(random, table):
    X = random.normal(size=(4000, 4))
    chances = expit(X[:, 0] + random.normal(size=4000))
    y, known = random.random(4000) < chances, np.arange(600)
    rows, n_fresh = {
        "join": (known.repeat(4), 2400),
        "mixture": (np.r_[random.integers(100, size=1200), known[100:].repeat(3)], 1200),
        "tenfold": (known.repeat(10), 0),
    }[table]
    labels = y[rows]
    labels[:n_fresh] = random.random(n_fresh) < chances[rows[:n_fresh]]

    def loss(model):
        found = model.set_params(random_state=0).fit(X[rows], labels).predict_proba(X[600:])
        return log_loss(y[600:], found.clip(1e-3, 1 - 1e-3)[:, 1])

    plain = loss(RandomForestClassifier())
    assert loss(RandomForestClassifier(estimate="calibrated")) < 1.05 * plain
    assert loss(AutoForestClassifier()) < 1.05 * plain


# Boosting.


def test_three_rare_labels_leave_the_common_ones_alone(random):
    X = random.normal(size=(4000, 1))
    y = (X[:, 0] + random.normal(size=4000) > 0) * 1
    y[:3] = 2, 3, 4
    assert BoostedClassifier(early_stopping=False).fit(X, y).score(X, y) > 0.74


def test_a_rare_event_is_ranked_and_beats_a_constant(random):
    X = random.normal(size=(120_000, 8))
    y = random.random(120_000) < expit(1.5 * X[:, 0] + X[:, 1] - 7.9)
    model = BoostedClassifier(random_state=0).fit(X[:80_000], y[:80_000])
    found, truth = model.predict_proba(X[80_000:])[:, 1], y[80_000:]
    assert roc_auc_score(truth, found) > 0.8
    assert log_loss(truth, found) < log_loss(truth, np.full(40_000, y.mean()))


@pytest.mark.parametrize("n_classes", [60, 100])
def test_many_classes_need_no_regularisation(n_classes):
    X, y = make_classification(
        4000, 12, n_informative=10, n_classes=n_classes, n_clusters_per_class=1, random_state=0
    )
    plain, regularised = (
        BoostedClassifier(max_iter=40, l2_regularization=x, early_stopping=False)
        .fit(X[:3000], y[:3000])
        .score(X[3000:], y[3000:])
        for x in (0, 1)
    )
    assert plain > 0.9 * regularised


def test_a_small_noisy_table_gets_only_the_rounds_that_it_bears(random):
    X = random.normal(size=(5000, 20))
    y = random.random(5000) < expit(X[:, 0] / 1.5)
    checked, unchecked = (
        log_loss(y[1000:], model.fit(X[:1000], y[:1000]).predict_proba(X[1000:]))
        for model in (BoostedClassifier(random_state=0), BoostedClassifier(early_stopping=False))
    )
    assert checked < np.log(2) < unchecked


@boosted
@pytest.mark.parametrize("level", [0.1, 0.5, 0.9])
def test_quantiles_move_off_a_mass_of_ties(cls, level):
    X = np.repeat([[0], [1]], [60, 40], axis=0)
    model = cls(loss="quantile", quantile=level, random_state=0).fit(X, 100.0 * X[:, 0])
    np.testing.assert_allclose(model.predict([[0], [1]]), [0, 100], atol=1)


@boosted
@pytest.mark.parametrize("n_rows", [2000, 4000])
def test_a_few_rows_with_huge_counts_are_learned(cls, random, n_rows):
    X = np.c_[np.arange(n_rows) % 100 == 0, random.normal(size=n_rows)]
    y = random.poisson(1 + 999 * X[:, 0])
    found = cls(loss="poisson", random_state=0).fit(X, y).predict(X)
    assert found[X[:, 0] == 1].mean() == pytest.approx(1000, rel=0.05)
    assert found[X[:, 0] == 0].mean() == pytest.approx(1, rel=0.15)


@boosted
@pytest.mark.parametrize("power", [1.7, 1.9, 1.99])
def test_tweedie_beats_a_constant_on_mostly_zeros(cls, random, power):
    X = random.normal(size=(12_000, 5))
    y = (random.random(12_000) < expit(X[:, 0] - 2.5)) * random.gamma(2, 1, 12_000)
    found = (
        cls(loss="tweedie", power=power, random_state=0).fit(X[:6000], y[:6000]).predict(X[6000:])
    )
    losses = [
        mean_tweedie_deviance(y[6000:], x, power=power) for x in (found, 0 * found + y.mean())
    ]
    assert losses[0] < losses[1]


@boosted
def test_poisson_fits_stores_of_very_different_sizes(cls, random):
    stores, sizes = random.integers(80, size=16_000), random.lognormal(3, 1.5, 80)
    X = pd.DataFrame({"store": pd.Categorical(stores), "x": random.normal(size=16_000)})
    means = sizes[stores] * np.exp(X.x.to_numpy() / 10)
    found = cls(loss="poisson", random_state=0).fit(X, random.poisson(means)).predict(X)
    assert np.sqrt(np.mean((found - means) ** 2)) < 0.6 * np.sqrt(means.mean())


@boosted
def test_huber_learns_targets_that_dwarf_its_delta(cls, regression_data):
    X, y = make_friedman1(2000, noise=1, random_state=0)
    model = cls(loss="huber", delta=1, random_state=0).fit(X[:1500], 1e7 * y[:1500])
    assert model.score(X[1500:], 1e7 * y[1500:]) > 0.85


@pytest.mark.parametrize("scoring", ["loss", "accuracy"])
def test_early_stopping_keeps_the_best_round(scoring):
    X, y = make_classification(3000, flip_y=0.3, random_state=0)
    model = BoostedClassifier(learning_rate=0.2, n_iter_no_change=100, scoring=scoring)
    model.fit(X[:2000], y[:2000], X_val=X[2000:], y_val=y[2000:])
    assert model.n_iter_ == np.argmax(model.validation_score_) < 60
    loss = log_loss(y[2000:], model.predict_proba(X[2000:]))
    score = -loss if scoring == "loss" else model.score(X[2000:], y[2000:])
    assert score == pytest.approx(model.validation_score_.max(), rel=1e-5)


@boosted
@pytest.mark.parametrize("loss", ["squared_error", "huber", "poisson", "tweedie", "gamma"])
def test_the_targets_unit_changes_nothing(cls, loss):
    X, y = make_friedman1(12_000 if cls is BoostedRegressor else 1000, random_state=0)
    plain, tiny, huge = (
        cls(loss=loss, random_state=0).fit(X, y * unit).predict(X) / unit
        for unit in (1, 2.0**-20, 2.0**20)
    )
    assert max(np.abs(x - plain).mean() for x in (tiny, huge)) < 0.02 * y.std()


def test_two_slips_in_the_target_leave_the_other_rows_alone(random):
    X = random.normal(size=(2000, 3))
    y = 25 + 3 * X[:, 0] + random.normal(size=2000) / 2
    slipped = np.r_[9999, 9999, y[2:1000]]
    found = AutoForestRegressor(random_state=0).fit(X[:1000], slipped).predict(X[1000:])
    assert np.median(np.abs(found - y[1000:])) < 0.45


def test_rare_large_targets_that_a_column_explains_are_no_slips(random):
    X = np.c_[np.arange(3000) % 200 == 0, random.normal(size=3000)]
    y = 1000 * X[:, 0] + X[:, 1] + random.normal(size=3000)
    assert AutoForestRegressor(random_state=0).fit(X, y).predict([[1, 0]]) > 950


@boosted
def test_one_heavy_weight_rules_neither_a_stop_nor_a_blend(cls, random):
    X = random.normal(size=(4000, 3))
    y, options = 3 * X[:, 0] + random.normal(size=4000) / 5, {"random_state": 0}
    options |= (
        {"early_stopping": True, "validation_fraction": 0.5} if cls is BoostedRegressor else {}
    )
    for heavy in range(3):
        weights = np.where(np.arange(3000) == heavy, 1e9, 1)
        assert cls(**options).fit(X[:3000], y[:3000], weights).score(X[3000:], y[3000:]) > 0.98


@pytest.mark.parametrize("cls", [BoostedRegressor, AutoForestRegressor])
def test_a_constraint_on_the_date_holds_past_training(cls, random):
    X, options = pd.DataFrame({"day": pd.date_range("2020", periods=620)}), {"random_state": 0}
    y = np.minimum(np.arange(620), 450) / 50 - (np.arange(620) > 450) * 5 + random.normal(size=620)
    options |= {"early_stopping": True} if cls is BoostedRegressor else {}
    found = cls(monotonic_cst={"day": 1}, **options).fit(X[:600], y[:600]).predict(X)
    assert np.diff(found).min() >= -1e-12


def test_class_weights_combine_with_the_others_as_in_scikit_learn(random):
    X = random.normal(size=(1500, 3)).round(1)
    y, weights = (X[:, 0] + random.normal(size=1500) > 0.5) * 1, random.uniform(0.5, 1.5, 1500)
    options = {"class_weight": "balanced", "max_iter": 5, "max_depth": 2, "early_stopping": True}
    ours = BoostedClassifier(l2_regularization=0, **options)
    ours.fit(X[:1000], y[:1000], (weights + y)[:1000], X_val=X[1000:], y_val=y[1000:])
    theirs = ensemble.HistGradientBoostingClassifier(**options | {"early_stopping": False})
    expected = theirs.fit(X[:1000], y[:1000], (weights + y)[:1000]).predict_proba(X)
    np.testing.assert_allclose(ours.predict_proba(X), expected, atol=1e-4)
    assert ours.validation_score_[-1] == pytest.approx(-log_loss(y[1000:], expected[1000:]), 1e-4)


@pytest.mark.parametrize("cls", [BoostedRegressor, RandomForestRegressor, AutoForestRegressor])
def test_one_heavy_weight_does_not_hide_a_column_of_many_levels(cls, random):
    shops, weights = random.integers(400, size=6000), np.r_[1e6, np.ones(4999)]
    X = pd.DataFrame({"shop": pd.Categorical(shops), "noise": random.random(6000)})
    y = random.normal(size=400)[shops] + random.normal(size=6000) / 3
    assert cls(random_state=0).fit(X[:5000], y[:5000], weights).score(X[5000:], y[5000:]) > 0.8


# Time.


def panel(means, n_days, random):
    days = pd.date_range("2020", periods=n_days).repeat(len(means))
    stores = pd.Categorical(np.tile(np.arange(len(means)), n_days))
    return pd.DataFrame({"store": stores, "day": days}), random.poisson(np.tile(means, n_days))


@with_intervals
def test_each_store_gets_an_interval_of_its_own_size(cls, random):
    X, y = panel([2, 20, 200, 2000], 401, random)
    model = cls(random_state=0).fit(X[:-4], y[:-4])
    assert model.predict(X[-4:])[0] == pytest.approx(2, abs=1.2)
    small, larger, *_ = model.predict_interval(X[-4:], 0.8)
    np.testing.assert_allclose(small, [0, 4], atol=1.5)
    np.testing.assert_allclose(larger, [14, 26], atol=5)


@with_intervals
def test_intervals_hold_in_each_quarter_of_the_series_by_size(cls, random):
    sizes = np.sort(random.lognormal(4, 1.5, 40))
    X, _ = panel(sizes, 300, random)
    y = random.poisson(sizes * np.exp(np.cumsum(random.normal(0, 0.01, (300, 40)), axis=0))).ravel()
    model = cls(random_state=0).fit(X[:10_000], y[:10_000])
    by_quarter = holds(model, X[10_000:], y[10_000:], 0.8).reshape(-1, 4, 10).mean(axis=(0, 2))
    np.testing.assert_allclose(by_quarter, 0.84, atol=0.11)


@with_intervals
@pytest.mark.parametrize(
    "change", ["2202-01-01", "9999-12-31", "1900-01-01", "shuffle", "birthday"]
)
def test_a_stray_date_or_a_shuffle_changes_no_promise(cls, random, change):
    X = pd.DataFrame({"day": pd.date_range("2020", periods=900, unit="s")})
    X["x"] = random.normal(size=900)
    y, rows = np.arange(900) / 100 + X.x.to_numpy() + random.normal(size=900) / 2, np.arange(800)
    if change == "shuffle":
        rows = random.permutation(rows)
    elif change == "birthday":
        X["born"] = pd.to_datetime(random.integers(10**9, size=900), unit="s")
        y += X.born.dt.year.to_numpy() / 10
    else:
        X.loc[400, "day"] = np.datetime64(change, "s")
    model = cls(random_state=0).fit(X.iloc[rows], y[rows])
    assert "rows up to 2022-03-10 00:00:00" in dict(summary(model).tables["Validation"])
    assert holds(model, X[800:], y[800:], 0.9).mean() > 0.85


@pytest.mark.parametrize("cls", [BoostedClassifier, RandomForestClassifier])
def test_a_time_column_must_exist_even_where_it_is_not_needed(cls, data):
    with pytest.raises(ValueError, match="time_column has 'nope'"):
        cls(time_column="nope").fit(*data)


# Forests.


@pytest.mark.parametrize("n_levels", [100, 2000, 20_000])
@pytest.mark.parametrize(
    "cls", [RandomForestRegressor, fastpet.DecisionTreeRegressor, BoostedRegressor]
)
def test_a_meaningless_column_of_many_levels_is_never_split(cls, random, n_levels):
    X = pd.DataFrame(random.integers(4, size=(20_000, 2)), columns=["a", "b"])
    y = X.a + random.normal(size=20_000)
    X["postcode"] = pd.Categorical(random.permutation(20_000) % n_levels)
    assert cls(random_state=0).fit(X, y).feature_importances_[2] == 0
    assert not np.ptp(cls(random_state=0).fit(X[["postcode"]], y).predict(X[["postcode"]]))


@pytest.mark.parametrize("effect", ["slope", "one common level"])
def test_levels_that_matter_in_other_ways_are_kept(random, effect):
    x, levels = (
        random.normal(size=8000),
        random.integers(50 if effect == "slope" else 4000, size=8000),
    )
    levels[::2] *= effect == "slope"
    y = x * (-1) ** levels if effect == "slope" else (levels == 0) / 4 + random.normal(size=8000)
    X = pd.DataFrame({"x": x, "level": pd.Categorical(levels)})
    assert RandomForestRegressor(10, max_depth=3).fit(X, y).feature_importances_[1] > 0.2


@pytest.mark.parametrize("period", [2, 4])
def test_rows_in_a_cycle_do_not_fool_the_sample(random, period):
    X = np.c_[np.arange(2048) % period == 0, random.normal(size=2048)]
    y = 6 * X[:, 0] + X[:, 1]
    for seed in range(5):
        model = RandomForestRegressor(3, max_depth=1, bootstrap=False, random_state=seed)
        assert model.fit(X, y).score(X, y) > 0.85


def test_rare_large_targets_do_not_fool_the_sample(random):
    X = np.c_[random.normal(size=(120_000, 5)), random.random((120_000, 4)) < 0.0005]
    truth = X[:, 0] + 40 * X[:, 5:].sum(axis=1)
    y = truth[:60_000] + random.normal(size=60_000)
    errors = [
        np.mean((model.fit(X[:60_000], y).predict(X[60_000:]) - truth[60_000:]) ** 2)
        for exact in (False, True)
        for model in [RandomForestRegressor(40, max_features="sqrt", exact=exact, random_state=0)]
    ]
    assert errors[0] < 1.1 * errors[1]


@pytest.mark.parametrize("n_levels", [3, 30])
@pytest.mark.parametrize("had_gaps", [False, True])
def test_an_isolation_forest_finds_what_it_never_saw(random, n_levels, had_gaps):
    levels = ["rare"] * 10 + [f"level {x}" for x in random.integers(n_levels, size=2990)]
    X = pd.DataFrame({"x": random.normal(size=3000), "kind": levels})
    X.loc[2000:, "kind"] = None if had_gaps else "level 0"
    model = fastpet.IsolationForest(random_state=0).fit(X)
    new = pd.DataFrame(
        {"x": [0, 0, 0, np.nan, 0], "kind": ["level 0", "rare", "new", "level 0", None]}
    )
    common, rare, *unseen, gap = scores = model.score_samples(new)
    assert max(unseen) < min(common, rare, model.offset_)
    assert (gap > model.offset_ - 0.1) == had_gaps
    np.testing.assert_allclose(run_onnx(model, new), scores)
    explained = shap_values(model, new)
    assert explained.values[2:4].argmin(axis=1).tolist() == [1, 0]
    assert "a new level" in tree_text(model, index=-1)


def test_contamination_is_a_share_of_the_rows(random):
    X = random.normal(size=(2000, 2))
    model = fastpet.IsolationForest(contamination=0.1, random_state=0)
    assert np.mean(model.fit(X, None, np.exp(-(X[:, 0] ** 2))).predict(X) < 0) == pytest.approx(0.1)


@pytest.mark.parametrize("enters_late", [False, True])
def test_survival_is_predicted_among_those_who_reached_a_time(random, enters_late):
    X, entries = random.integers(2, size=(4000, 1)), random.uniform(1, 5, 4000) * enters_late
    y = pd.DataFrame({"entry": entries, "time": entries + random.exponential(2 + 2 * X[:, 0])})
    y.loc[:9, ["entry", "time"]] = 0, 0.5  # where others enter late, these leave nobody alive
    model = fastpet.SurvivalForest(20, random_state=0).fit(X, y.assign(event=True))
    found = model.predict_survival([[0], [1]], [2, 5], given=[3, 4])
    np.testing.assert_allclose(found, [[1, np.exp(-1)], [1, np.exp(-1 / 4)]], atol=0.05)
    incidence = model.predict_incidence([[0]], [2, 5], given=3)
    np.testing.assert_allclose(incidence[:, 0], 1 - found[:1])


def test_a_summary_of_millions_of_columns_lists_only_some():
    X = sp.csr_array((np.ones(50), (np.arange(50), np.full(50, 2**22 - 1))), (100, 2**22))
    model = RandomForestClassifier(2).fit(X, np.arange(100) < 50)
    assert trees_of(model)[0].splits.depth == 1
    assert len(summary(model).tables["Columns"]) < 20_000
    assert "4,194,264 more" in repr(summary(model))
    assert "x4194303" in repr(summary(model))


@pytest.mark.parametrize("cls", [fastpet.AutoForestRegressor, fastpet.QuantileForestRegressor])
def test_later_intervals_hold_the_largest_series_of_a_panel_too(cls):
    held = []
    for seed in range(6):
        random = np.random.default_rng(seed)
        sizes = np.tile(random.lognormal(3, 1.5, 20), 100)
        X = pd.DataFrame({"store": pd.Categorical(np.tile(np.arange(20), 100))})
        X["day"], y = pd.date_range("2020", periods=100).repeat(20), random.poisson(sizes)
        low, high = cls(random_state=0).fit(X[:1600], y[:1600]).predict_interval(X[1600:], 0.8).T
        is_large = sizes[1600:] > np.quantile(sizes, 0.75)
        held.append(((low <= y[1600:]) & (y[1600:] <= high))[is_large].mean())
    assert 0.77 < np.mean(held) < 0.93
