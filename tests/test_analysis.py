"""Summaries, partial dependence, tests of importance, metrics and thresholds."""

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from twins import fit_small, small

import fastpet
from fastpet import RandomForestClassifier, RandomForestRegressor
from fastpet.evaluation import compare_estimates, oob_curve, tune_max_features, tune_threshold
from fastpet.inspection import (
    importance_test,
    oob_permutation_importance,
    partial_dependence,
    shap_values,
    summary,
)


@pytest.fixture
def rare():
    """Only the first column matters, and it never makes the rare class the likelier."""
    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 6))
    return X, np.where(random.random(3000) < 0.01 + 0.2 * (X[:, 0] > 0.7), "yes", "no")


def forest_for(X, y, **parameters):
    return RandomForestClassifier(60, min_samples_leaf=20, random_state=0, **parameters).fit(X, y)


def test_a_summary_gives_the_fit_and_keeps_text_as_text(mixed):
    X, y = mixed[0].rename(columns={"age": "<b>age\n"}), np.char.add("<i>", mixed[1])
    forest = forest_for(X, y, oob_score=True)
    found = summary(forest)
    confusion = metrics.confusion_matrix(
        y, forest.classes_[forest.oob_decision_function_.argmax(1)]
    )
    assert [row[1:-1] for row in found.tables["Out-of-bag confusion"][1:]] == confusion.tolist()
    assert found.to_frame()["read as"][3].startswith("14 ")
    assert found.tables["Leading features"][1][0] == "<b>age\n"
    assert f"{forest.oob_score_:.4g}" in repr(found)
    assert "age\n" not in repr(found)
    assert "&lt;b&gt;age" in found._repr_html_()
    assert "<i>" not in found._repr_html_()
    assert "need oob_score=True" in repr(summary(fit_small(RandomForestRegressor, X, y)))


@pytest.mark.parametrize(
    "cls", [RandomForestClassifier, RandomForestRegressor, fastpet.AutoForestClassifier]
)
@pytest.mark.parametrize(
    "feature", ["age", "visits", "plan", "town", "member", "day", "wait", ("plan", "day")], ids=str
)
def test_partial_dependence_is_the_prediction_with_the_column_set(mixed, cls, feature):
    wait = pd.to_timedelta(mixed[0].age.round(), "D")
    X = mixed[0].assign(wait=wait, day=pd.Timestamp("2020-01-01", tz="UTC") + wait)
    model = fit_small(cls, X, mixed[1])
    found = partial_dependence(model, X[:50], feature, grid_size=4)
    for point in np.ndindex(*map(len, found.grids)):
        changed = X[:50].assign(
            **{x: y[i] for x, y, i in zip(found.features, found.grids, point, strict=True)}
        )
        expected = getattr(model, "predict_proba", model.predict)(changed)
        np.testing.assert_array_equal(found.individual[:, *point], expected)
    np.testing.assert_array_equal(
        found.to_frame().iloc[:, len(point) :].to_numpy().ravel(), found.average.ravel()
    )


def test_partial_dependence_limits_its_rows_and_names_a_wrong_feature(data):
    forest = fit_small(RandomForestClassifier, *data)
    assert partial_dependence(forest, data[0], -1, max_rows=100).individual.shape == (100, 30, 3)
    for feature in ("height", 8, [0, 0], [0, 1, 2]):
        with pytest.raises(ValueError, match="feature"):
            partial_dependence(forest, data[0], feature)


@pytest.mark.parametrize("cls", [RandomForestClassifier, RandomForestRegressor])
def test_p_values_hold_their_level_for_any_number_of_values_and_find_an_effect(cls):
    found = []
    for seed in range(25):
        random = np.random.default_rng(seed)
        X = pd.DataFrame({f"of {n}": random.integers(n, size=300) for n in (2, 10, 10_000)})
        X["name"], X["real"] = (
            pd.Categorical(random.integers(80, size=300)),
            random.normal(size=300),
        )
        y = X.real + random.normal(size=300) > 0
        found.append(importance_test(cls(30), X, y, random_state=seed).p_values)
    assert (np.array(found)[:, :4] < 0.05).mean() <= 0.06
    assert np.median(found, axis=0)[4] < 1e-3


def test_a_test_keeps_groups_whole_and_follows_its_arguments():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(60, 2)).repeat(8, axis=0), random.normal(size=60).repeat(8)
    forest = small(RandomForestRegressor)
    assert importance_test(forest, X, y).p_values.min() > 0.05
    X = X + random.normal(size=X.shape) / 1000  # near twins, which only groups can tell
    assert importance_test(forest, X, y).p_values.max() < 1e-6
    assert importance_test(forest, X, y, groups=np.arange(480) // 8).p_values.min() > 0.05
    changes = [
        {},
        {"metric": "absolute_error"},
        {"random_state": 1},
        {"sample_weight": 1 + (y > 0)},
    ]
    assert len({importance_test(forest, X, y, **x).importances[0] for x in changes}) == 4


@pytest.mark.parametrize("metric", ["brier_score", "log_loss", "roc_auc"])
def test_a_probability_metric_sees_a_rare_class(rare, metric):
    X, y = rare
    forest = forest_for(X, y, oob_score=metric)
    score = {
        "brier_score": metrics.brier_score_loss,
        "log_loss": metrics.log_loss,
        "roc_auc": metrics.roc_auc_score,
    }[metric](y == "yes", forest.oob_decision_function_[:, 1])
    assert forest.oob_score_ == pytest.approx(score * (2 if metric == "brier_score" else 1))
    curve = oob_curve(forest, X, y, metric)
    assert curve.errors[-1] == pytest.approx(
        1 - score if metric == "roc_auc" else forest.oob_score_
    )
    assert 0 < curve.standard_errors[-1] < 0.2 * curve.errors[-1]
    assert oob_permutation_importance(forest, X, y, metric).importances_mean.argmax() == 0
    tried = tune_max_features(forest, X, y, metric).errors
    assert len(set(tried)) == len(tried)


@pytest.mark.parametrize("tool", [oob_curve, tune_max_features, oob_permutation_importance])
def test_a_rare_class_gets_the_brier_score_and_groups_are_taken(rare, tool):
    X, y, groups = *rare, np.arange(3000) // 3
    assert tool(forest_for(X, y), X, y).metric == "brier_score"
    grouped = small(RandomForestClassifier).fit(X, y, groups=groups)
    assert len(tool(grouped, X, y, "brier_score", groups=groups).to_frame()) > 1
    if tool is not tune_max_features:
        with pytest.raises(ValueError, match="groups"):
            tool(grouped, X, y, "brier_score", groups=groups // 2)
    with pytest.raises(ValueError, match="metric"):
        tool(grouped, X, y, "squared_error", groups=groups)


@pytest.mark.parametrize("cls", [RandomForestClassifier, fastpet.AutoForestClassifier])
def test_predict_follows_the_threshold_which_files_and_exports_keep(rare, cls, tmp_path):
    X, y = rare
    model = fit_small(cls, X, y).set_params(threshold=0.1)
    expected = np.where(model.predict_proba(X)[:, 1] >= 0.1, "yes", "no")
    assert (model.predict(X) == expected).all()
    fastpet.save(model, tmp_path / "model")
    assert (fastpet.load(tmp_path / "model").predict(X) == expected).all()
    with pytest.raises(ValueError, match="two classes"):
        model.fit(X, np.arange(3000) % 3)
    runtime = pytest.importorskip("onnxruntime")
    session = runtime.InferenceSession(fastpet.export.to_onnx(model).SerializeToString())
    assert (session.run(["label"], {"X": X})[0].ravel() == expected).all()


@pytest.mark.parametrize("metric", ["balanced_accuracy", "accuracy", "f1", "matthews_corrcoef"])
def test_each_threshold_has_its_out_of_bag_score(rare, metric):
    X, y, weights = rare[0], rare[1] == "yes", 1 + np.arange(3000) % 3
    forest = RandomForestClassifier(40, oob_score=True, random_state=0).fit(X, y, weights)
    score = getattr(metrics, metric + "_score", metrics.matthews_corrcoef)
    for chosen in (metric, score):
        curve = tune_threshold(forest, X, y, chosen, sample_weight=weights)
        best = curve.to_frame().set_index("threshold").iloc[:, 0][curve.best]
        decided = forest.oob_decision_function_[:, 1] >= curve.best
        assert best == pytest.approx(score(y, decided, sample_weight=weights))
        assert best == np.nanmax(curve.scores)


def test_costs_move_the_threshold(rare):
    def best(model, missed):
        return tune_threshold(
            model, *rare, costs={"false_positive": 1, "false_negative": missed}
        ).best

    for model in (forest_for(*rare), fit_small(fastpet.AutoForestClassifier, *rare)):
        assert best(model, 200) < best(model, 10) < 0.2 < best(model, 1)
    with pytest.raises(ValueError, match="costs"):
        best(model, -1)


def test_results_convert(mixed):
    X, y = mixed
    forest = fit_small(RandomForestClassifier, X, y)
    importances, values = oob_permutation_importance(forest, X, y), shap_values(forest, X[:7])
    assert importances.to_frame().importance["age"] == importances.importances_mean[0]
    assert values.to_frame().to_numpy().sum() == pytest.approx(values.values.sum(), abs=1e-9)
    assert len(compare_estimates(forest, X, y).to_frame()) > 3
    shap = pytest.importorskip("shap")
    explanation = values.to_explanation()
    assert explanation.feature_names == list(X)
    np.testing.assert_array_equal(explanation[:, :, 2].values, values.values[:, :, 2])
    shap.plots.waterfall(explanation[0, :, 2], show=False)
