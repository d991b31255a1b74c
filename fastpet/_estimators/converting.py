"""From other libraries' fitted models to fastpet's estimators."""

import importlib
import json
import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import sklearn.ensemble
import sklearn.tree
from sklearn.utils.validation import check_is_fitted

from .._interop.common import Imported, reading
from .._interop.lightgbm import read_lightgbm
from .._interop.sklearn_boosters import (
    read_gradient_boosting,
    read_histogram_boosting,
    read_isolation_forest,
)
from .._interop.sklearn_forests import read_forest
from .._interop.xgboost import read_xgboost
from .._model.record import FitRecord, Fitted, Trace
from .._types import Data
from .extra_trees import ExtraTreesClassifier, ExtraTreesRegressor
from .gradient_boosting import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from .random_forests import RandomForestClassifier, RandomForestRegressor
from .tree_model import TreeModel
from .trees import (
    DecisionTreeClassifier,
    DecisionTreeRegressor,
    ExtraTreeClassifier,
    ExtraTreeRegressor,
)
from .unsupervised import IsolationForest

COUNTERPARTS: dict[type, type[TreeModel]] = {
    sklearn.ensemble.RandomForestClassifier: RandomForestClassifier,
    sklearn.ensemble.RandomForestRegressor: RandomForestRegressor,
    sklearn.ensemble.ExtraTreesClassifier: ExtraTreesClassifier,
    sklearn.ensemble.ExtraTreesRegressor: ExtraTreesRegressor,
    sklearn.tree.DecisionTreeClassifier: DecisionTreeClassifier,
    sklearn.tree.DecisionTreeRegressor: DecisionTreeRegressor,
    sklearn.tree.ExtraTreeClassifier: ExtraTreeClassifier,
    sklearn.tree.ExtraTreeRegressor: ExtraTreeRegressor,
}


BOOSTERS = {
    sklearn.ensemble.GradientBoostingClassifier: read_gradient_boosting,
    sklearn.ensemble.GradientBoostingRegressor: read_gradient_boosting,
    sklearn.ensemble.HistGradientBoostingClassifier: read_histogram_boosting,
    sklearn.ensemble.HistGradientBoostingRegressor: read_histogram_boosting,
}


def _configured(cls: type[TreeModel], parameters: Mapping[str, Any]) -> Any:
    """With those of the parameters that it takes."""
    known = cls().get_params()
    estimator = cls(**{name: x for name, x in parameters.items() if name in known})
    estimator._check_parameters()
    return estimator


def _booster_of(imported: Imported, tool: str) -> Any:
    model, parameters = imported
    cls = HistGradientBoostingClassifier if model.task.labels else HistGradientBoostingRegressor
    n_rounds = max(len(model.forest.trees) // model.forest.n_trees_a_round, 1)
    record = FitRecord(changed_by=tool, trace=Trace(np.empty(0), np.empty(0)))
    return _configured(cls, parameters | {"max_iter": n_rounds})._with(Fitted(model, record))


def from_sklearn(fitted: Any) -> Any:
    """Turn a model that scikit-learn fitted into fastpet's, with the same predictions.

    The result rounds its input to float32 if the original does. It has no out-of-bag results.

    Parameters
    ----------
    fitted : scikit-learn forest, tree, gradient booster of either kind, or isolation forest
        It is not changed.

    Returns
    -------
    The fitted fastpet estimator of the same name, or for `GradientBoosting` a histogram booster.
    """
    is_isolation = type(fitted) is sklearn.ensemble.IsolationForest
    if type(fitted) not in COUNTERPARTS | BOOSTERS and not is_isolation:
        raise TypeError(
            "from_sklearn takes scikit-learn's random forests, extra trees, decision trees, "
            "gradient boosters and isolation forest, not "
            f"{type(fitted).__module__}.{type(fitted).__name__}. Pass a pipeline's last step."
        )
    check_is_fitted(fitted)
    if type(fitted) in BOOSTERS:
        with reading("from_sklearn"):
            imported = BOOSTERS[type(fitted)](fitted)
        return _booster_of(imported, "from_sklearn")
    given = fitted.get_params() | {"estimation_set": "in_bag", "categorical_features": "from_dtype"}
    estimator = _configured(IsolationForest if is_isolation else COUNTERPARTS[type(fitted)], given)
    found = Fitted(read_isolation_forest(fitted)) if is_isolation else read_forest(fitted)
    settings = estimator._trainer().tree_settings
    return estimator._with(found.noting(changed_by="from_sklearn", settings=settings))


def from_lightgbm(model: Any, like: Data = None, classes: Data = None) -> Any:
    """Turn a LightGBM model into fastpet's, with the same predictions on the same tables.

    Parameters
    ----------
    model : fitted LightGBM estimator, `lightgbm.Booster`, or path of a model's text file
        Its best iteration is taken, if it stopped early. A file needs no LightGBM to be installed.
    like : pandas frame, optional
        Any rows with the columns and types of training. It is needed only if some category columns
        were ordered, or some categorical features were plain codes beside category columns.
    classes : array-like of shape (n_classes,), optional
        The labels, in the order of the model's probabilities. A `Booster` or a file has none, and
        its classes are otherwise numbered from zero.

    Returns
    -------
    HistGradientBoostingClassifier or HistGradientBoostingRegressor

    Raises
    ------
    ValueError
        If the model is damaged, or has what fastpet cannot match, such as linear leaves.
    """
    if isinstance(model, str | os.PathLike):
        text = Path(model).read_text(encoding="utf-8", errors="replace")
    elif hasattr(
        booster := model.booster_ if hasattr(type(model), "booster_") else model, "model_to_string"
    ):
        text = booster.model_to_string()
    else:
        raise TypeError(
            f"from_lightgbm needs a LightGBM model or a path, not {type(model).__name__}."
        )
    classes = getattr(model, "classes_", None) if classes is None else np.asarray(classes)
    with reading("from_lightgbm"):
        imported = read_lightgbm(text, classes, like)
    return _booster_of(imported, "from_lightgbm")


def from_xgboost(model: Any) -> Any:
    """Turn an XGBoost model into fastpet's, with the same predictions to float32's rounding.

    Parameters
    ----------
    model : fitted XGBoost estimator, `xgboost.Booster`, or path of a model's file
        As in XGBoost's own `predict`, an estimator that stopped early gives its best iteration, and
        a `Booster` all of its trees. A file gives the best too. A JSON file needs no XGBoost.

    Returns
    -------
    HistGradientBoostingClassifier or HistGradientBoostingRegressor

    Raises
    ------
    ValueError
        If the model is damaged, or has what fastpet cannot match, such as several targets.
    """
    is_path, is_estimator = isinstance(model, str | os.PathLike), hasattr(model, "get_booster")
    if not (is_path or is_estimator or hasattr(model, "save_raw")):
        raise TypeError(
            f"from_xgboost needs an XGBoost model or a path, not {type(model).__name__}."
        )
    booster = model.get_booster() if is_estimator else model
    raw = Path(model).read_bytes() if is_path else booster.save_raw("json")
    with reading("from_xgboost"):
        if is_path and Path(model).suffix != ".json":
            raw = importlib.import_module("xgboost").Booster(model_file=model).save_raw("json")
        dump = json.loads(raw)
        best = (
            dump["learner"]["attributes"].get("best_iteration") if is_path or is_estimator else None
        )
        missing = getattr(model, "missing", None)
        imported = read_xgboost(
            dump,
            getattr(model, "classes_", None),
            None if best is None else int(best) + 1,
            math.nan if missing is None else missing,
        )
    return _booster_of(imported, "from_xgboost")
