"""Every estimator against every tool. A cell agrees with the estimator's own answers, or refuses
by name, as the manual's table says."""

import io
import pickle
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from sklearn.base import is_classifier, is_regressor
from test_export import run_onnx, run_treelite
from twins import CLASSES, fit_small, outputs, target_for

import fastpet
from fastpet import evaluation, inspection
from fastpet._estimators.ensemble import Ensemble
from fastpet._estimators.regressor import Regressor
from fastpet._model.links import Link
from fastpet._tasks.regression import Regression
from fastpet._training.forest import ForestTrainer
from fastpet.export import to_sklearn

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(360, 4)).astype(np.float32)
Y = (X[:, 0] + X[:, 1] * X[:, 2] + RANDOM.normal(size=360) / 2 > 0).astype(int)
TRAIN, NEW = slice(240), slice(240, None)


class Square(Link):
    name = "square"

    def __call__(self, scores):
        return scores**2


@dataclass(frozen=True, eq=False)
class Rooted(Regression):
    name = "rooted regression"
    link = Square()

    def target(self, y, sample_weights):
        return super().target(y, sample_weights).growing_on(np.sqrt(y))


@dataclass(eq=False, repr=False, kw_only=True)
class RootedForest(Regressor, Ensemble):
    n_estimators: int = 8

    _task_class = Rooted

    def _trainer(self):
        return self._configure(ForestTrainer, bootstrap=True)


def agrees(found, model, tolerance=1e-9):
    np.testing.assert_allclose(found, outputs(model, X[NEW]), atol=tolerance, rtol=tolerance)


def training_rows(model):
    return X[TRAIN], target_for(type(model), Y[TRAIN])


def saving(model):
    agrees(outputs(pickle.loads(pickle.dumps(model)), X[NEW]), model, 0)
    fastpet.save(model, file := io.BytesIO())
    agrees(outputs(fastpet.load(io.BytesIO(file.getvalue())), X[NEW]), model, 0)


def onnx(model):
    pytest.importorskip("onnx")
    fastpet.export.to_onnx(model)
    agrees(run_onnx(model, X[NEW]), model)


def treelite(model):
    agrees(run_treelite(model, X[NEW]), model, 1e-6)  # its softmax rounds to float32


def scikit_learn(model):
    agrees(outputs(to_sklearn(model), X[NEW]), model)


def shap(model):
    found = inspection.shap_values(model, X[NEW], scale="prediction")
    assert found.scale == "prediction"
    agrees(found.base_values + found.values.sum(axis=1), model)
    pairs = inspection.shap_interaction_values(model, X[NEW][:5], scale="prediction")
    np.testing.assert_allclose(pairs.sum(axis=1), found.values[:5], atol=1e-3)


def dependence(model):
    found = inspection.partial_dependence(model, X[NEW], 0, grid_size=200)
    own_value = np.searchsorted(found.grids[0], X[NEW, 0])
    agrees(found.individual[np.arange(len(own_value)), own_value], model)


def summary(model):
    sizes = dict(inspection.summary(model).tables["Model"])
    n_trees = model.apply(X[:1]).size
    assert sizes["trees"] == f"{n_trees:,}"
    assert "->" in inspection.tree_text(model, n_trees - 1)
    leaves = model.apply(X[:2]).reshape(2, -1)
    assert inspection.proximity(model, X[:2])[0, 1] == np.mean(leaves[0] == leaves[1])


def merging(model):
    fastpet.merge([model])
    other = fit_small(type(model), X[NEW], Y[NEW], random_state=1)
    merged = fastpet.merge([model, other])
    assert np.array_equal(merged.apply(X), np.hstack([model.apply(X), other.apply(X)]))
    if not isinstance(model, fastpet.SurvivalForest):  # whose risks add over all the times
        both = np.array([outputs(x, X) for x in (model, other)])
        assert (outputs(merged, X) >= both.min(axis=0) - 1e-9).all()
        assert (outputs(merged, X) <= both.max(axis=0) + 1e-9).all()


def out_of_bag_importance(model):
    found = inspection.oob_permutation_importance(model, *training_rows(model))
    assert found.importances_mean.argmax() == 0


def importance_test(model):
    assert inspection.importance_test(model, *training_rows(model)).p_values.argmin() == 0


def threshold(model):
    rows, labels = training_rows(model)
    best = evaluation.tune_threshold(model, rows, labels).best
    assert np.mean((model.predict_proba(X[NEW])[:, 1] >= best) == Y[NEW]) > 0.6
    with pytest.raises(ValueError, match="training rows"):
        evaluation.tune_threshold(model, rows[::-1], labels[::-1])


def calibration(model):
    twin = pickle.loads(pickle.dumps(model)).calibrate(X[NEW], Y[NEW])
    before, after = (evaluation.brier_score(Y[NEW], x.predict_proba(X[NEW])) for x in (model, twin))
    assert after < before + 0.005
    saving(twin)


def errors(model):
    found = inspection.standard_errors(model, X[NEW])
    assert found.shape == outputs(model, X[NEW]).shape
    assert 0 < found.mean() < 3 * outputs(model, X[NEW]).std()


TOOLS = {
    "`save`": saving,
    "`to_onnx`": onnx,
    "`to_treelite`": treelite,
    "`to_sklearn`": scikit_learn,
    "`shap_values`": shap,
    "`partial_dependence`": dependence,
    "`summary`": summary,
    "`merge`": merging,
    "`oob_permutation_importance`": out_of_bag_importance,
    "`importance_test`": importance_test,
    "`tune_threshold`": threshold,
    "`calibrate`": calibration,
    "`standard_errors`": errors,
}


@cache
def fitted(cls):
    return fit_small(cls, X[TRAIN], Y[TRAIN])


def works(cls, tool):
    """A refusal must name the tool or the class, which no stray error does."""
    if tool == "`calibrate`" and not hasattr(cls, "calibrate"):
        return False
    try:
        TOOLS[tool](fitted(cls))
    except (TypeError, ValueError) as error:
        if tool.strip("`") not in str(error) and cls.__name__ not in str(error):
            raise
        return False
    return True


def documented():
    page = (Path(__file__).parents[1] / "docs/models.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.*`) \| (.*) \|$", page.partition("## What works with")[2], re.M)
    found = {}
    for names, words in rows:
        refused = set(re.findall(r"`\w+`", words))
        if words.startswith("The out-of-bag tools"):
            refused |= {"`oob_permutation_importance`", "`tune_threshold`", "`standard_errors`"}
        if words.startswith("All"):
            refused = set(TOOLS) - refused - {"`save`"}
        found |= dict.fromkeys(re.findall(r"\w+", names), refused)
    return found


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("cls", CLASSES)
def test_a_tool_agrees_or_refuses_as_the_manual_says(cls, tool):
    assert works(cls, tool) == (tool not in documented()[cls.__name__])


def test_a_new_task_with_a_new_link_is_never_wrong_in_silence():
    model = fitted(RootedForest)
    assert np.abs(model.predict(X[NEW]) - target_for(RootedForest, Y[NEW])).mean() < 0.6
    working = {tool for tool in TOOLS if tool != "`save`" and works(RootedForest, tool)}
    assert working >= {"`shap_values`", "`partial_dependence`", "`merge`", "`standard_errors`"}
    assert not working & {"`to_onnx`", "`to_treelite`", "`to_sklearn`"}
    agrees(pickle.loads(pickle.dumps(model)).predict(X[NEW]), model, 0)
    assert not hasattr(model.estimators_[0], "tree_")
    with np.errstate(invalid="ignore"), pytest.raises(ValueError, match="Row 1's target"):
        RootedForest().fit(X[:3], [1, -1, 1])


@pytest.mark.parametrize("cls", [x for x in CLASSES if is_classifier(x()) or is_regressor(x())])
def test_estimators_are_absent_or_are_trees_whose_mean_is_the_model(cls):
    model = fitted(cls)
    if isinstance(model, Ensemble) and hasattr(model, "estimators_"):
        weights = getattr(model, "estimator_weights_", None)
        trees = [outputs(tree, X[NEW]) for tree in model.estimators_]
        agrees(np.average(trees, axis=0, weights=weights), model)
    else:
        assert not hasattr(model, "estimators_") or cls is fastpet.StackingClassifier
