"""Shapley values of a forest, from those of its trees."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.special import roots_legendre, softmax
from sklearn.base import is_classifier

from .._data.schema import Schema
from .._engine.shapley import ROWS_AT_ONCE, Explainer
from .._estimators.auto import AutoForestClassifier
from .._estimators.tree_model import fitted_trees, refuse_oblique
from .._extras import import_extra
from .._model.calibration import SMOOTHING
from .._model.forest import Forest
from .._model.readouts import FREQUENCY, Readout, add_prior
from .._printing import as_frame
from .._threads import Cancel, local_threads, map_in_threads
from .._training.auto import Pool
from .._training.fitted import Fitted
from .._types import Data, Floats, Rows

FEW_ROWS = 3  # take less time one by one than a block does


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
        What is explained; "mean" in regression.
    """

    values: Floats
    base_values: Floats
    feature_names: list[str]
    estimate: str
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
            data = X.toarray() if sp.issparse(X) else X
            shown = np.column_stack([schema.column(i).decode(x) for i, x in enumerate(data.T)])
        explanation = import_extra("shap", "shap").Explanation
        return explanation(
            self.values, self.base_values, data, shown, feature_names=self.feature_names
        )


@lru_cache
def _gauss_rule(n_points: int) -> tuple[Floats, Floats]:
    points, weights = roots_legendre(n_points)
    return (points + 1) / 2, weights / 2


def _prepare(forest: Forest, readout: Readout) -> tuple[list[Explainer], Floats]:
    """Each tree's explainer, and the mean of the trees' sum over the counted rows."""
    explainers, base = [], np.zeros((1, forest.width))
    for tree, weight in zip(forest.trees, forest.tree_weights / forest.divisor, strict=True):
        added, covers = forest.leaf_values(tree, readout), tree.covers()
        tallies, amounts = added.tallies, weight * added.shares
        weights = np.bincount(tallies.of_node, covers * tree.splits.is_leaf, len(tallies.totals))
        reach = tallies.for_entries(weights) / (covers[0] or 1)
        base += np.bincount(tallies.classes, reach * amounts, forest.width)
        most_features = min(tree.splits.depth, len(forest.kinds))  # on any path
        rule = _gauss_rule(max((most_features + 1) // 2, 1))
        explainers.append(
            Explainer(tree.splits, tallies, amounts, covers, forest.kinds, forest.width, *rule)
        )
    return explainers, base


def _of_trees(
    fitted: Fitted, rows: Rows, readout: Readout, n_jobs: int | None
) -> tuple[Floats, Floats]:
    forest = fitted.forest
    if ("explainers", readout) not in fitted.cache:
        fitted.cache["explainers", readout] = _prepare(forest, readout)
    explainers, base = fitted.cache["explainers", readout]
    values = np.empty((rows.size, len(forest.kinds), forest.width))
    prior = readout.prior(forest.outputs[0])

    def explain_block(block: tuple[int, int], cancel: Cancel | None) -> None:
        start, size = block
        sums = np.zeros((*values.shape[1:], size))
        for explainer in explainers:
            explainer.add_values(rows.X, start, sums, cancel)
        if readout.mass:  # the prior has whatever the counts leave
            sums -= sums.cumsum(axis=1)[:, -1:] * prior[:, np.newaxis]
        values[start : start + size] = sums.transpose(2, 0, 1)[: rows.size - start]

    n_alone = rows.size % ROWS_AT_ONCE * (rows.size % ROWS_AT_ONCE <= FEW_ROWS)
    blocks = [(start, ROWS_AT_ONCE) for start in range(0, rows.size - n_alone, ROWS_AT_ONCE)]
    blocks += [(row, 1) for row in range(rows.size - n_alone, rows.size)]
    map_in_threads(explain_block, blocks, local_threads(n_jobs))
    return values, add_prior(base.copy(), prior) if fitted.task.has_counts else base


def _of_pool(pool: Pool, rows: Rows, n_jobs: int | None) -> tuple[Floats, Floats]:
    """The members' exact values, carried through the logarithm and the softmax by those functions'
    mean slopes on the way from the base to the row. They still add up."""
    width, start = len(pool.offsets), pool.offsets[np.newaxis]
    parts = np.zeros((rows.size, pool.schema.n_features, width))
    for member, weight in zip(pool.members, pool.weights, strict=True):
        values, base = _of_trees(member.fitted, rows, member.readout, n_jobs)
        if member.fitted.task.has_counts:
            rise = values.sum(axis=1, keepdims=True) / (base + SMOOTHING)
            values *= np.divide(np.log1p(rise), rise, np.ones_like(rise), where=rise != 0) / (
                base + SMOOTHING
            )
        parts[:, :, width - values.shape[2] :] += weight * values
        start = start + weight * member.scores(base, width)
    found, change = np.zeros_like(parts), parts.sum(axis=1)
    for point, weight in zip(*_gauss_rule(64), strict=True):
        shares = softmax(start + point * change, axis=1)[:, np.newaxis]
        found += weight * shares * (parts - (shares * parts).sum(axis=2, keepdims=True))
    return found, softmax(start, axis=1)


def shap_values(
    model: Any, X: Data, estimate: str | None = None, m: float | str | None = None
) -> ShapValues:
    """Exact path-dependent tree SHAP. An absent feature follows the counted rows down both sides.

    Calibration is not a sum over trees, so for a calibrated model this explains the relative
    frequency that the calibration sharpens. An auto classifier's values add up to its
    probabilities, but are exact only within each member. The model's `n_jobs` sets the threads.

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
    if isinstance(model, AutoForestClassifier):
        if estimate is not None or m is not None:
            raise ValueError("An auto forest has one estimate: leave out estimate and m.")
        schema, rows, name = model._schema, model._encode(X), "pooled"
        values, base = _of_pool(model._fitted, rows, model.n_jobs)
    else:
        fitted = fitted_trees(model, "shap_values")
        refuse_oblique(fitted, "tree SHAP needs each split to be on one")
        schema = fitted.schema
        rows = model._encode(X)
        readout = model._readout(estimate, m)
        readout = FREQUENCY if readout.pools else readout
        values, base = _of_trees(fitted, rows, readout, model._n_jobs)
        name = readout.name
    if not is_classifier(model):
        values, base = values[:, :, 0], base[:, 0]
    return ShapValues(
        values, base.repeat(rows.size, axis=0), schema.feature_names(), name, (schema, rows)
    )
