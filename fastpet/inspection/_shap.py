"""Shapley values of a forest, from those of its trees."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.special import roots_legendre

from .._engine.shapley import ROWS_AT_ONCE, Explainer
from .._estimators.tree_model import fitted_trees, refuse_oblique
from .._model.forest import Forest
from .._model.readouts import FREQUENCY, Readout, add_prior
from .._threads import Cancel, local_threads, map_in_threads
from .._types import Data, Floats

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
        reach = np.bincount(tallies.of_node, covers * tree.splits.is_leaf, len(tallies.totals))
        reach = tallies.for_entries(reach) / (covers[0] or 1)
        base += np.bincount(tallies.classes, reach * amounts, forest.width)
        most_features = min(tree.splits.depth, len(forest.kinds))  # on any path
        rule = _gauss_rule(max((most_features + 1) // 2, 1))
        explainers.append(
            Explainer(tree.splits, tallies, amounts, covers, forest.kinds, forest.width, *rule)
        )
    return explainers, base


def shap_values(
    model: Any, X: Data, estimate: str | None = None, m: float | str | None = None
) -> ShapValues:
    """Exact path-dependent tree SHAP. An absent feature follows the counted rows down both sides.

    Calibration is not a sum over trees, so for a calibrated model this explains the relative
    frequency that the calibration sharpens. The model's `n_jobs` sets the threads.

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
    fitted = fitted_trees(model, "shap_values")
    refuse_oblique(fitted, "tree SHAP needs each split to be on one")
    forest, rows, chosen = fitted.forest, model._encode(X), model._readout(estimate, m)
    chosen = FREQUENCY if chosen.pools else chosen
    if ("explainers", chosen) not in fitted.cache:
        fitted.cache["explainers", chosen] = _prepare(forest, chosen)
    explainers, base = fitted.cache["explainers", chosen]
    values = np.empty((rows.size, len(forest.kinds), forest.width))
    base, prior = base.copy(), chosen.prior(forest.outputs[0])

    def explain_block(block: tuple[int, int], cancel: Cancel | None) -> None:
        start, size = block
        sums = np.zeros((*values.shape[1:], size))
        for explainer in explainers:
            explainer.add_values(rows.X, start, sums, cancel)
        if chosen.mass:  # the prior has whatever the counts leave
            sums -= sums.cumsum(axis=1)[:, -1:] * prior[:, np.newaxis]
        values[start : start + size] = sums.transpose(2, 0, 1)[: rows.size - start]

    n_alone = rows.size % ROWS_AT_ONCE * (rows.size % ROWS_AT_ONCE <= FEW_ROWS)
    blocks = [(start, ROWS_AT_ONCE) for start in range(0, rows.size - n_alone, ROWS_AT_ONCE)]
    blocks += [(row, 1) for row in range(rows.size - n_alone, rows.size)]
    map_in_threads(explain_block, blocks, local_threads(model.n_jobs))
    if fitted.task.has_counts:
        add_prior(base, prior)
    else:
        values, base = values[:, :, 0], base[:, 0]
    base_values = base.repeat(rows.size, axis=0)
    return ShapValues(values, base_values, fitted.schema.feature_names(), chosen.name)
