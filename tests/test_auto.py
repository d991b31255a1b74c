"""The auto forests are whole estimators, and beat the plain forest."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification, make_friedman1
from sklearn.metrics import log_loss, mean_squared_error
from test_export import run_onnx
from twins import fit_small, outputs

import fastpet
from fastpet import AutoForestClassifier, AutoForestRegressor
from fastpet.inspection import importance_test, shap_values, summary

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
    X = np.random.default_rng(0).integers(200, size=(2000, 1))
    model = AutoForestRegressor(random_state=0).fit(X, X[:, 0] > 77)
    assert model.members_ == {"boosted trees": pytest.approx(1, abs=0.02)}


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
