"""Read scikit-learn's forests and single trees, through their documented arrays."""

import zlib
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.base import is_classifier

from .._data.labels import class_factors
from .._data.schema import Schema
from .._engine.nodes import pack
from .._model.forest import Forest
from .._model.leaves import Counts, Leaves, Vectors
from .._model.model import Model, Part
from .._model.plain import breadth_first
from .._model.record import FitRecord, Fitted
from .._model.splits import Splits
from .._model.tallies import Tallies, tally_counts
from .._model.task import Task
from .._model.tree import Tree
from .._tasks.classification import Classification
from .._tasks.regression import BY_CRITERION
from .._training.trainer import read_directions
from .._types import Array, Floats


def thresholds_of(source: Any) -> Floats:
    """Rows are rounded to float32, so a threshold may be too, downwards."""
    with np.errstate(over="ignore"):
        singles = source.threshold.astype(np.float32)
    np.nextafter(singles, -np.inf, out=singles, where=singles > source.threshold)
    return np.asarray(singles, np.float64)


def schema_of(fitted: Any) -> Schema:
    names = tuple(map(str, getattr(fitted, "feature_names_in_", ()))) or None
    return Schema(fitted.n_features_in_, names, "float64", {}, rounds_to_float32=True)


def _read_splits(source: Any) -> tuple[Splits, Array]:
    """The splits, and the source's number for each node."""
    order = breadth_first(source.children_left, source.children_right)
    is_split = source.children_left[order] >= 0
    inner = order[is_split]
    tests = 2 * source.feature[inner] + (source.missing_go_to_left[inner] == 0)
    return Splits(pack(is_split, tests.astype(np.uint32), thresholds_of(source)[inner])), order


def _read_tree(estimator: Any, task: Task) -> Tree:
    source = estimator.tree_
    splits, order = _read_splits(source)
    is_leaf = splits.is_leaf
    weights = source.weighted_n_node_samples[order]
    values = source.value[order]
    sizes = source.n_node_samples[order][is_leaf]
    losses = source.impurity[order] * weights
    if (weights <= 0).any() or (is_classifier(estimator) and (values < 0).any()):
        raise ValueError(
            "from_sklearn cannot read a model whose nodes or classes weigh less than nothing, or "
            "whose leaves are empty. That comes of negative sample weights."
        )
    leaves: Leaves
    if is_classifier(estimator):
        counts = values * (weights * is_leaf)[:, np.newaxis, np.newaxis]
        counts = np.where(np.isclose(counts, counts.round(), 1e-13, 0), counts.round(), counts)
        parts = (sp.coo_array(counts[:, place, :width]) for place, width in enumerate(task.widths))
        leaves = Counts(tuple(tally_counts(splits, part) for part in parts), sizes=sizes)
    else:
        numbers = values[is_leaf, :, 0].T.copy()
        tallies = tuple(
            Tallies.of_numbers(splits.leaf_numbers, x, weights[is_leaf]) for x in numbers
        )
        has_means = task.number == "mean" and estimator.monotonic_cst is None
        of_splits = None if has_means else np.c_[values[:, :, 0], losses][~is_leaf]
        leaves = Vectors(tallies, sizes, losses[is_leaf] * (sizes > 1), of_splits)
    decreases = source.compute_feature_importances(normalize=False)
    (used,) = np.nonzero(decreases > 0)
    seed = estimator.random_state if isinstance(estimator.random_state, int) else 0
    return Tree(splits, leaves, used, decreases[used], seed)


def _read_task(fitted: Any) -> Task:
    if not is_classifier(fitted):
        return BY_CRITERION[fitted.criterion](fitted.n_outputs_)
    classes = [fitted.classes_] if fitted.n_outputs_ == 1 else fitted.classes_
    given = fitted.class_weight
    given = given if isinstance(given, list) else [given] * len(classes)
    # The factors of "balanced" came from the training labels, which the model has not kept.
    factors = tuple(
        class_factors(x, y, np.ones(len(y))) for x, y in zip(given, classes, strict=True)
    )
    return Classification(tuple(x.copy() for x in classes), factors)


def read_forest(fitted: Any) -> Fitted:
    if np.any(getattr(fitted, "is_categorical_", None)):
        raise ValueError("from_sklearn cannot read a forest's categorical splits.")
    task, schema, members = (
        _read_task(fitted),
        schema_of(fitted),
        getattr(fitted, "estimators_", [fitted]),
    )
    trees, roots = tuple(_read_tree(x, task) for x in members), [x.tree_ for x in members]
    shares = [x.value[0] if is_classifier(fitted) else np.ones_like(x.value[0]) for x in roots]
    totals = np.mean(
        [x.weighted_n_node_samples[0] * y for x, y in zip(roots, shares, strict=True)], axis=0
    )
    forest = Forest(
        trees=trees,
        kinds=schema.kinds,
        totals=tuple(row[:width] for row, width in zip(totals, task.widths, strict=True)),
        n_counted=max(int(root.n_node_samples[0]) for root in roots),
        tree_weights=np.ones(len(trees)),
        divisor=float(len(trees)),
        readout=task.leaves_class.readout,
        directions=read_directions(fitted.monotonic_cst, schema, task),
        is_clipped=True,
    )
    digests = tuple(zlib.crc32(tree.splits.nodes.tobytes()) for tree in trees)
    return Fitted(Model(schema, task, (Part(forest),)), FitRecord(digests=digests))
