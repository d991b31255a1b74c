"""scikit-learn's own estimators, for the libraries that take nothing else."""

import copy
from typing import Any

import numpy as np
from sklearn import ensemble, tree
from sklearn.base import is_classifier

from .._estimators.sklearn_trees import sklearn_tree
from .._estimators.tree_model import TREE_PARAMETERS, count_features, fitted_trees
from .._estimators.trees import SingleTree


def to_sklearn(model: Any, estimate: str | None = None, m: float | str | None = None) -> Any:
    """Convert a model to scikit-learn's, for skl2onnx, m2cgen and the like.

    scikit-learn rounds rows to float32. So the two differ for a row with a value that is within
    6e-8 of a threshold, relative to its size, and for no other.

    Parameters
    ----------
    model : fitted fastpet tree or ensemble of trees, that splits only numbers
    estimate, m : optional
        As for `predict_proba`, but that scikit-learn cannot express calibration.

    Returns
    -------
    A fitted scikit-learn decision tree, extra trees or random forest.
    """
    fitted = fitted_trees(model, "to_sklearn", several_outputs=True)
    forest, readout = fitted.forest, model._usable_readout(estimate, m)
    factors = forest.tree_weights * len(forest.trees) / forest.divisor
    if (
        readout.pools
        or getattr(model, "threshold", None) is not None
        or (is_classifier(model) and np.ptp(factors))
    ):
        raise ValueError(
            "scikit-learn's forest averages its trees and picks the likeliest class, so it cannot "
            "hold a calibration, a threshold or a weighted vote. Use to_onnx."
        )
    kind = "Classifier" if is_classifier(model) else "Regressor"
    settings = {name: fitted.settings.get(name, getattr(model, name)) for name in TREE_PARAMETERS}
    if settings["criterion"] in ("log_rank", "friedman_mse"):
        settings["criterion"] = "squared_error"
    shared = ["n_features_in_", "n_outputs_", "classes_", "n_classes_"]
    trees = []
    for index, factor in enumerate(factors):
        trees.append(_like(model, getattr(tree, "DecisionTree" + kind)(**settings), shared))
        trees[-1].tree_ = sklearn_tree(fitted, index, readout, settings["criterion"], factor)
        trees[-1].max_features_ = count_features(settings["max_features"], model.n_features_in_)
    if isinstance(model, SingleTree):
        return _like(model, trees[0], ["feature_names_in_"])

    name = "ExtraTrees" if settings.pop("splitter") == "random" else "RandomForest"
    whole = getattr(ensemble, name + kind)(
        len(trees), bootstrap=model.bootstrap, n_jobs=model.n_jobs, **settings
    )
    whole.estimator_, whole.estimators_ = whole.estimator, trees
    return _like(model, whole, [*shared, "feature_names_in_"])


def _like(model: Any, other: Any, attributes: list[str]) -> Any:
    other.is_categorical_ = None  # scikit-learn 1.10 reads it to predict
    for name in attributes:
        if hasattr(model, name):
            setattr(other, name, copy.deepcopy(getattr(model, name)))
    if model.n_outputs_ > 1 and "n_classes_" in attributes and is_classifier(model):
        other.n_classes_ = np.array(other.n_classes_)
    return other
