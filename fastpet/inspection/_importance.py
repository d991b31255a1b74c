"""Breiman's permutation importance, on each tree's out-of-bag rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data import vectors
from .._engine.draws import uniforms
from .._engine.leaf_estimates import votes
from .._engine.permutation import detours
from .._estimators.tree_model import fitted_trees
from .._model.readouts import FREQUENCY
from .._model.tallies import Tallies
from .._model.tree import Tree
from .._printing import format_table
from .._threads import Cancel, local_threads, map_in_threads
from .._training.bags import Bagging, draw_seed
from .._training.fingerprints import fingerprint
from .._training.fitted import Fitted
from .._types import Data, Floats


@dataclass(frozen=True, eq=False, repr=False)
class Importances:
    """How much a tree's loss grows when a feature is shuffled. It prints as a table.

    Attributes
    ----------
    importances : ndarray of shape (n_features, n_trees)
        Of the trees that left any row out.
    feature_names : list of str
    metric : str
    """

    importances: Floats
    feature_names: list[str]
    metric: str

    @property
    def importances_mean(self) -> Floats:
        """Each feature's mean over the trees."""
        return self.importances.mean(axis=1)

    @property
    def standard_errors(self) -> Floats:
        """Of those means, from the trees' spread: they shrink with more trees, not more rows."""
        n_trees = self.importances.shape[1]
        return self.importances.std(axis=1) / (np.sqrt(n_trees - 1) or np.nan)

    def __repr__(self) -> str:
        means, errors = self.importances_mean, self.standard_errors
        order = np.argsort(-means, kind="stable")
        rows = [[self.feature_names[i], f"{means[i]:.4f}", f"{errors[i]:.4f}"] for i in order]
        return format_table([["feature", f"growth in {self.metric}", "standard error"], *rows])


def _bagging_of(fitted: Fitted) -> Bagging:
    if fitted.origin is None or not fitted.origin.bagging.leaves_rows_out:
        why = f"after {fitted.changed_by}" if fitted.changed_by else "of its own for each tree"
        raise ValueError(
            f"This model has no out-of-bag rows {why}: that takes independent trees and "
            "bootstrap=True or the like. See scikit-learn's permutation_importance."
        )
    return fitted.origin.bagging


def _loss_terms(tallies: Tallies, metric: str, n_classes: int) -> tuple[Floats, Floats]:
    """A row's loss is its tally's base, less that tally's amount for the row's class."""
    if metric == "error_rate":
        return votes(tallies), np.ones(len(tallies.totals))
    shares = FREQUENCY.values(tallies, n_classes).shares
    # sum of (p - truth)^2 = 1 + sum of p^2 - 2 p[class]
    return 2 * shares, 1 + tallies.as_sparse(n_classes, shares**2).sum(axis=1)


def oob_permutation_importance(
    forest: Any,
    X: Data,
    y: Data,
    metric: str | None = None,
    *,
    sample_weight: Data = None,
    random_state: Any = 0,
) -> Importances:
    """Shuffle each feature among each tree's out-of-bag rows, and see how that tree's loss grows.

    Each tree predicts from the rows that it grew on, whatever `estimation_set` is, so that no row
    is judged by its own label. The forest's `n_jobs` sets the threads.

    Parameters
    ----------
    forest : fitted fastpet ensemble of independent trees that leave rows out
    X, y
        The training rows, in their order. Other rows are refused.
    metric : {"error_rate", "brier_score", "squared_error"}, optional
        By default the error rate or, in regression, the squared error.
    sample_weight : array-like of shape (n_rows,), optional
        As given to `fit`.
    random_state : int, RandomState or None, default=0
        For the shuffles.

    Returns
    -------
    Importances
    """
    fitted = fitted_trees(forest, "oob_permutation_importance")
    bagging, task, kinds = _bagging_of(fitted), fitted.task, fitted.forest.kinds
    metrics = ["error_rate", "brier_score"] if task.has_counts else ["squared_error"]
    if (metric := metric or metrics[0]) not in metrics:
        raise ValueError(f"For this model, metric must be one of {metrics}, not {metric!r}.")
    rows, n_threads = forest._encode(X), local_threads(forest.n_jobs)
    truth = task.read(y, rows.size)
    digest = fingerprint(rows.X, truth, n_threads).digest
    if rows.size != bagging.n_rows or digest != fitted.forest.trees[0].rows_digest:
        raise ValueError(
            "These are not the training rows and labels, in their order, so the trees' out-of-bag "
            "rows are not among them. For other rows, use scikit-learn's permutation_importance."
        )
    weights = vectors.read_weights(sample_weight, rows.size)
    if bagging.units is not None:
        weights = weights * (bagging.units < bagging.n_units)
    target = task.target(truth, weights, None)
    seed = draw_seed(random_state)

    def measure(tree: Tree, cancel: Cancel | None) -> Floats | None:
        draws = bagging.draws(tree.seed)
        (left_out,) = np.nonzero((draws == 0) & (weights > 0))
        if not len(left_out):
            return None
        leaves = tree.splits.leaves_of(rows, kinds, cancel)
        tallies, amounts, bases = tree.tallies, tree.tallies.amounts, None
        if task.has_counts:
            (tallies,) = task.fill(tree.splits, leaves, target, draws * target.weights).tallies
            amounts, bases = _loss_terms(tallies, metric, *task.widths)
        donors = left_out[np.argsort(uniforms(seed ^ tree.seed, len(left_out)))]
        moved, columns, ends = detours(tree.splits, kinds, rows.X, left_out, donors, cancel)

        def losses(nodes: Any) -> Any:
            held = tallies.of_node[nodes]
            if bases is None:
                return (amounts[held] - truth[0, moved]) ** 2
            return bases[held] - tallies.as_sparse(task.widths[0], amounts)[held, truth[0, moved]]

        changes = weights[moved] * (losses(ends) - losses(leaves[moved])) if len(moved) else None
        growth = np.bincount(columns, changes, len(kinds))
        return growth / weights[left_out].sum()

    measured = [x for x in map_in_threads(measure, fitted.forest.trees, n_threads) if x is not None]
    if not measured:
        raise ValueError("No tree left any row out.")
    return Importances(np.column_stack(measured), fitted.schema.feature_names(), metric)
