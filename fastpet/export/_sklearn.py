"""scikit-learn's own estimators, for the libraries that take nothing else."""

from typing import Any

import numpy as np
from sklearn import ensemble, tree

from .._engine.nodes import sum_upwards
from .._estimators.access import fitted_of, model_of
from .._estimators.trees import SingleTree
from .._interop.to_sklearn_tree import sklearn_tree
from .._model.links import IDENTITY
from .._model.model import Model
from .._model.tree import Tree
from .._training.forest import TREE_PARAMETERS, count_features

CRITERIA = ("gini", "entropy", "log_loss", "squared_error", "absolute_error", "poisson")


def _check_expressible(model: Model) -> None:
    model.require_axis_splits("to_sklearn")
    forest = model.forest
    is_weighted_vote = forest.readout.gives_shares and np.ptp(forest.tree_weights)
    if (
        model.calibration
        or model.has_versions
        or model.serving.threshold is not None
        or is_weighted_vote
    ):
        raise ValueError(
            "scikit-learn's forest averages its trees and picks the likeliest class, so to_sklearn "
            "cannot keep a calibration, a threshold or a weighted vote. Use to_onnx."
        )
    for link in (model.link, *(part.link for part in model.parts)):
        if link != IDENTITY:
            raise ValueError(f"to_sklearn cannot express the link {link.name!r}.")


def _describe(model: Model, other: Any, has_names: bool) -> Any:
    """Give one of scikit-learn's estimators the attributes that a fit would."""
    task = model.task
    other.is_categorical_ = None  # scikit-learn 1.10 reads it to predict
    other.n_features_in_, other.n_outputs_ = model.schema.n_features, task.n_outputs
    if has_names and model.schema.names:
        other.feature_names_in_ = np.array(model.schema.names, object)
    if len(task.labels) == 1:
        other.classes_, other.n_classes_ = task.labels[0].copy(), task.widths[0]
    elif task.labels:
        # scikit-learn gives every output the type of the first.
        are_alike = len({labels.dtype for labels in task.labels}) == 1
        other.classes_ = [x.copy() if are_alike else x.astype(object) for x in task.labels]
        other.n_classes_ = np.array(task.widths)
    return other


def _match_importances(arrays: Any, source: Tree) -> None:
    """scikit-learn works importances out from the nodes' impurities, which describe the counted
    rows. Scale each column's decreases, in place, to those of the rows that the tree grew on."""
    splits, covers = source.splits, arrays.weighted_n_node_samples
    (inner,) = np.nonzero(~splits.is_leaf)
    losses, left = np.nan_to_num(arrays.impurity) * covers, splits.left_children[inner]
    decreases = np.maximum(
        losses[inner] - losses[left] - losses[left + 1], 1e-12 * (losses[0] or 1)
    )
    wanted, features = np.zeros(arrays.n_features), splits.features[inner]
    wanted[source.features] = source.decreases / source.decreases.sum() * decreases.sum()
    losses[inner] = decreases * wanted[features] / np.bincount(features, decreases)[features]
    arrays.impurity[:] = sum_upwards(splits.nodes, losses, True) / np.where(covers > 0, covers, 1)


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
    found = model_of(model, "to_sklearn", estimate, m, several_outputs=True)
    _check_expressible(found)
    given, record = model.get_params(), fitted_of(model, "to_sklearn").record
    kind = "Classifier" if found.task.labels else "Regressor"
    settings = {name: x for name, x in (given | record.settings).items() if name in TREE_PARAMETERS}
    if settings.get("criterion") not in CRITERIA:
        settings["criterion"] = "gini" if found.task.labels else "squared_error"
    n_trees, trees = len(found.all_trees.trees), []
    shift = 0 if found.start is None else found.start[:, np.newaxis]
    for forest, weight, *_ in found.parts:
        # scikit-learn takes the plain mean of its trees.
        for index, factor in enumerate(weight * forest.tree_weights * n_trees / forest.divisor):
            one = _describe(found, getattr(tree, "DecisionTree" + kind)(**settings), False)
            one.tree_ = sklearn_tree(found, forest, index, settings["criterion"], factor, shift)
            if found.is_plain:
                _match_importances(one.tree_, forest.trees[index])
            one.max_features_ = count_features(one.max_features, found.schema.n_features)
            trees.append(one)
    if isinstance(model, SingleTree):
        return _describe(found, trees[0], True)

    name = "ExtraTrees" if settings.pop("splitter", None) == "random" else "RandomForest"
    is_bagged = bool(record.origin and record.origin.bagging.method == "bootstrap")
    whole = getattr(ensemble, name + kind)(
        n_trees, bootstrap=given.get("bootstrap", is_bagged), n_jobs=given.get("n_jobs"), **settings
    )
    whole.estimator_, whole.estimators_ = whole.estimator, trees
    return _describe(found, whole, True)
