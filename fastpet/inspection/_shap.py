"""Shapley values of a forest, from those of its trees."""

import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from scipy.special import roots_legendre

from .._data.cells import CATEGORY, EMPTY, NUMBER
from .._data.features import Features
from .._data.schema import Schema
from .._engine.shapley import ROWS_AT_ONCE, Explainer
from .._estimators.access import model_of
from .._extras import import_extra
from .._model.forest import Forest
from .._model.links import IDENTITY, Link
from .._model.model import Model
from .._model.readouts import add_prior
from .._printing import as_frame
from .._threads import Cancel, local_threads, map_in_threads
from .._types import Data, Floats, Rows, dense

N_POINTS, STEP = 32, 1e-6  # of the integral of a link's slopes, and of their differences
MAX_PAIR_CELLS = 1 << 30
FEW_ROWS = 3  # take less time one by one than a block does
_PREPARED: WeakKeyDictionary[Forest, tuple[list[Explainer], Floats]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class ShapValues:
    """Each feature's part in each prediction: `base_values + values.sum(axis=1)` predicts.

    Attributes
    ----------
    values : ndarray of shape (n_rows, n_features, n_classes)
    base_values : ndarray of shape (n_rows, n_classes)
        The mean prediction for the counted rows. In regression neither has an axis of classes.
    feature_names : list of str
    estimate : str
        How the leaves were read; "mean" in regression.
    scale : str
        What the values add up to: "prediction" for the result of `predict_proba`, `score_samples`
        or else `predict`, and "uncalibrated probability" for what a calibration starts from.
    """

    values: Floats
    base_values: Floats
    feature_names: list[str]
    estimate: str
    scale: str = "prediction"
    _table: tuple[Schema, Rows] | None = field(default=None, repr=False)

    def to_frame(self) -> Any:
        """A pandas frame of rows by features or, for a classifier, by feature and class number."""
        if self.values.ndim == 2:
            return as_frame(dict(zip(self.feature_names, self.values.T, strict=True)))
        classes = range(self.values.shape[2])
        return as_frame(
            {
                (name, k): self.values[:, i, k]
                for i, name in enumerate(self.feature_names)
                for k in classes
            }
        )

    def to_explanation(self) -> Any:
        """A `shap.Explanation`, for that package's plots. They show categories by name."""
        data = shown = None
        if self._table:
            schema, (X, _) = self._table
            data = np.array(dense(X)[:, : schema.n_features], np.float64)
            shown = data.astype(object)
            for index, column in schema.special.items():
                if column.kind not in (NUMBER, EMPTY):
                    cells = column.decode(data[:, index])
                    if column.kind == CATEGORY and not column.has_text:
                        shown[:, index] = data[:, index] = cells.astype(np.float64)
                    else:  # shap's plots take text and numbers, and nothing else
                        shown[:, index] = ["missing" if x is None else str(x) for x in cells]
        explanation = import_extra("shap", "shap").Explanation
        return explanation(
            self.values, self.base_values, data, shown, feature_names=self.feature_names
        )


def _gauss_rule(n_points: int) -> tuple[Floats, Floats]:
    points, weights = roots_legendre(n_points)
    return (points + 1) / 2, weights / 2


def _prepare(forest: Forest) -> tuple[list[Explainer], Floats]:
    """Each tree's explainer, and the mean of the trees' sum over the counted rows."""
    explainers, base = [], np.zeros((1, forest.width))
    for tree, weight in zip(forest.trees, forest.tree_weights / forest.divisor, strict=True):
        added, covers = forest.leaf_values(tree), tree.covers()
        tallies, amounts = added.tallies, weight * added.shares
        weights = np.bincount(tallies.of_node, covers * tree.splits.is_leaf, len(tallies.totals))
        reach = tallies.for_entries(weights) / (covers[0] or 1)
        base += np.bincount(tallies.classes, reach * amounts, forest.width)
        most_features = min(tree.splits.depth, len(forest.kinds))  # on any path
        rule = _gauss_rule(max((most_features + 1) // 2, 1))
        explainers.append(
            Explainer(tree.splits, tallies, amounts, covers, forest.kinds, forest.width, *rule)
        )
    if forest.readout.gives_shares:
        add_prior(base, forest.readout.prior(forest.totals[0]))
    return explainers, base


def _of_forest(
    forest: Forest, rows: Rows, n_jobs: int | None, in_pairs: bool
) -> tuple[Floats, Floats]:
    """Rows by features, once or twice, by the forest's columns; and the base."""
    if forest not in _PREPARED:
        _PREPARED[forest] = _prepare(forest)
    explainers, base = _PREPARED[forest]
    n_features, diagonal = len(forest.kinds), np.diag_indices(len(forest.kinds))
    axes = (n_features, n_features) if in_pairs else (n_features,)
    values = np.empty((rows.size, *axes, forest.width))
    prior = forest.readout.prior(forest.totals[0])

    def explain_block(block: tuple[int, int], cancel: Cancel | None) -> None:
        start, size = block
        sums: Floats = np.zeros((n_features, forest.width, size))
        pairs = np.zeros((n_features, *sums.shape)) if in_pairs else None
        for explainer in explainers:
            explainer.add_values(rows.X, start, sums, cancel, pairs)
        if pairs is not None:  # a feature keeps for itself what its pairs leave
            pairs += pairs.swapaxes(0, 1)
            pairs[diagonal] = sums - pairs.cumsum(axis=1)[:, -1]
            sums = pairs
        if forest.readout.mass:  # the prior has whatever the counts leave
            sums -= sums.cumsum(axis=-2)[..., -1:, :] * prior[:, np.newaxis]
        values[start : start + size] = np.moveaxis(sums, -1, 0)[: rows.size - start]

    n_alone = rows.size % ROWS_AT_ONCE * (rows.size % ROWS_AT_ONCE <= FEW_ROWS)
    blocks = [(start, ROWS_AT_ONCE) for start in range(0, rows.size - n_alone, ROWS_AT_ONCE)]
    blocks += [(row, 1) for row in range(rows.size - n_alone, rows.size)]
    map_in_threads(explain_block, blocks, local_threads(n_jobs))
    return values, base


def _through(link: Link, values: Floats, base: Floats) -> tuple[Floats, Floats]:
    """Carry values through a link, by its mean slopes on the way from the base to each row."""
    if link == IDENTITY:
        return values, base
    change, start = values.sum(axis=1), link(base)
    slopes = np.zeros((*change.shape, start.shape[1]))
    steps = STEP * (np.abs(base[0]) + 1e-3)
    for point, weight in zip(*_gauss_rule(N_POINTS), strict=True):
        scores = base + point * change
        for column, step in enumerate(np.diag(steps)):
            rise = link(scores + step) - link(scores - step)
            slopes[:, column] += weight * rise / (2 * steps[column])
    carried = np.einsum("nfi,nio->nfo", values, slopes)
    # The integral's own small error is shared out, so that the values add up.
    rest, sizes = link(base + change) - start - carried.sum(axis=1), np.abs(carried)
    shares = sizes / np.maximum(sizes.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    return carried + shares * rest[:, np.newaxis], start


def _by_column(features: Features, values: Floats, rows: Rows) -> Floats:
    """Along each axis of features. Pairs then lie along one axis."""
    for _ in range(values.ndim - 2):
        flat = values.reshape(*values.shape[:2], math.prod(values.shape[2:]))
        gathered = features.gather_rows(flat, rows)
        values = gathered.reshape(*gathered.shape[:2], *values.shape[2:]).swapaxes(1, -2)
    return values.reshape(len(values), math.prod(values.shape[1:-1]), values.shape[-1])


def _of_model(model: Model, rows: Rows, in_pairs: bool = False) -> Floats:
    """Rows by features or their pairs by columns, with each row's base as one more feature."""
    total: Any = 0.0
    start: Any = 0.0 if model.start is None else model.start
    rows = model.features.extend(rows)
    for forest, weight, link, _ in (part for part in model.parts if part.weight):
        values, base = _of_forest(forest, rows, model.n_jobs, in_pairs)
        values, base = _through(link, _by_column(model.features, values, rows), base)
        total, start = total + weight * values, start + weight * base
    values, base = _through(model.link, total, start)
    return np.hstack([values, base[np.newaxis].repeat(rows.size, axis=0)])


def shap_values(
    model: Any, X: Data, estimate: str | None = None, m: float | str | None = None
) -> ShapValues:
    """Exact path-dependent tree SHAP. An absent feature follows the counted rows down both sides.

    Where a model applies a link to its trees' sum, as auto classifiers, boosters and isolation
    forests do, the exact values are carried through it, so that they add up to the prediction. A
    calibration is left out, and the result's `scale` says so. `n_jobs` is the model's.

    Parameters
    ----------
    model : fitted fastpet tree or ensemble of trees, without oblique splits
    X : table of shape (n_rows, n_features)
    estimate, m : optional
        As for `predict_proba`.

    Returns
    -------
    ShapValues
    """
    found = model_of(model, "shap_values", estimate, m)
    found.require_axis_splits("shap_values")
    scale = "uncalibrated probability" if found.calibration else "prediction"
    found, rows = found.uncalibrated(), found.encode(X)
    values = found.task.shaped(found.by_version(rows, _of_model))
    estimate = found.forest.readout.name if found.is_plain else "pooled"
    names, table = found.schema.feature_names(), (found.schema, rows)
    return ShapValues(values[:, :-1], values[:, -1], names, estimate, scale, table)


def shap_interaction_values(
    model: Any, X: Data, estimate: str | None = None, m: float | str | None = None
) -> Floats:
    """Split each SHAP value into the column's own part and its interactions with the others.

    Parameters
    ----------
    model, X, estimate, m
        As for `shap_values`, whose scale these share.

    Returns
    -------
    ndarray of shape (n_rows, n_features, n_features, n_classes)
        As in the shap package, each of a pair's two orders has half of its interaction, and the sum
        over one axis of features gives the SHAP values. In regression there is no axis of classes.
    """
    found = model_of(model, "shap_interaction_values", estimate, m)
    found.require_axis_splits("shap_interaction_values")
    found, rows, n_columns = found.uncalibrated(), found.encode(X), found.schema.n_features
    n_cells = (rows.size + 1) * found.features.wide.n_features**2 * found.task.widths[0]
    if n_cells > MAX_PAIR_CELLS:
        raise ValueError(
            f"shap_interaction_values would hold {n_cells:,} numbers, and the limit is "
            f"{MAX_PAIR_CELLS:,}. Pass fewer rows at a time."
        )
    values = found.by_version(rows, partial(_of_model, in_pairs=True))[:, :-1]
    return found.task.shaped(values.reshape(rows.size, n_columns, n_columns, values.shape[-1]))
