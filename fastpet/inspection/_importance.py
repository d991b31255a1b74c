"""Breiman's permutation importance, on each tree's out-of-bag rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._data import vectors
from .._data.schema import Table
from .._data.validation import Validation
from .._engine.draws import uniforms
from .._engine.leaf_estimates import votes
from .._engine.permutation import detours
from .._estimators.access import fitted_of, forest_trainer_of
from .._model.bags import Origin, draw_seed
from .._model.links import IDENTITY, SMOOTHING
from .._model.metrics import Metric
from .._model.readouts import FREQUENCY
from .._model.record import FitRecord, Fitted
from .._model.tallies import Tallies
from .._model.tree import Tree
from .._printing import as_frame, format_table
from .._threads import Cancel, local_threads, map_in_threads
from .._training.examples import Examples
from .._types import Array, Data, Floats

DENSE_CLASSES = 64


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
        """Of those means, from the trees' spread: they shrink with more trees, not more rows.

        So they are no test of whether a feature matters. For that, see `importance_test`.
        """
        n_trees = self.importances.shape[1]
        return self.importances.std(axis=1) / (np.sqrt(n_trees - 1) or np.nan)

    def to_frame(self) -> Any:
        """A pandas frame with a row for each feature."""
        return as_frame(
            {"importance": self.importances_mean, "standard_error": self.standard_errors},
            self.feature_names,
        )

    def __repr__(self) -> str:
        means, errors = self.importances_mean, self.standard_errors
        order = np.argsort(-means, kind="stable")
        rows = [[self.feature_names[i], f"{means[i]:.4f}", f"{errors[i]:.4f}"] for i in order]
        return format_table([["feature", f"growth in {self.metric}", "error from trees"], *rows])


def _origin_of(record: FitRecord) -> Origin:
    if record.origin is None or not record.origin.bagging.leaves_rows_out:
        why = f"after {record.changed_by}" if record.changed_by else "of its own for each tree"
        raise ValueError(
            f"This model has no out-of-bag rows {why}. oob_permutation_importance needs "
            "independent trees, and bootstrap=True or the like. See importance_test."
        )
    return record.origin


def _training_rows(fitted: Fitted, X: Data, y: Data, sample_weight: Data, groups: Data) -> Examples:
    """With the groups that the forest remembers."""
    model, record = fitted
    bagging, rows = _origin_of(record).bagging, model.encode(X)
    truth = model.task.read(y, rows.size)
    if rows.size != bagging.n_rows or not fitted.grew_on(rows, truth):
        raise ValueError(
            "These are not the training rows and labels, in their order, so the trees' out-of-bag "
            "rows are not among them. For other rows, use scikit-learn's permutation_importance."
        )
    given = vectors.read_groups(groups, rows.size)
    if given is not None and not bagging.keeps_together(given):
        raise ValueError("These are not the groups that the forest was fitted with.")
    units = bagging.unit_of_rows().astype(np.intp)
    weights = vectors.read_weights(sample_weight, rows.size) * (units < bagging.n_units)
    validation = Validation(weights, None if bagging.units is None else units)
    return Examples(Table(model.schema, rows), model.task.target(truth, weights), validation)


def _row_losses(
    tallies: Tallies, metric: str, y: Array, width: int
) -> Callable[[Array, Array], Floats]:
    """A function from leaves and rows to losses. For classes, a loss is its tally's base less
    that tally's amount for the row's class, which keeps many classes sparse."""
    if metric in ("squared_error", "absolute_error"):
        power = 2 if metric == "squared_error" else 1
        return lambda leaves, rows: np.abs(tallies.numbers_at(leaves) - y[rows]) ** power
    shares = FREQUENCY.values(tallies, width).shares
    bases = np.ones(len(tallies.totals))
    if metric == "error_rate":
        amounts = votes(tallies)
    elif metric == "log_loss":  # smoothed, as a pure leaf's would be infinite
        amounts, bases = np.log1p(shares / SMOOTHING), -np.log(SMOOTHING) * bases
    else:  # sum of (p - truth)^2 = 1 + sum of p^2 - 2 p[class]
        amounts = 2 * shares
        bases = 1 + tallies.as_sparse(width, shares**2).sum(axis=1)
    table = tallies.as_sparse(width, amounts)
    table = table.toarray() if width <= DENSE_CLASSES else table
    return lambda leaves, rows: bases[held := tallies.of_node[leaves]] - table[held, y[rows]]


def _growth_in_ranking(
    metric: Metric,
    predictions: Floats,
    y: Array,
    weights: Floats,
    leaves: Array,
    rows: Array,
    moves: Array,
    n_columns: int,
) -> Floats:
    """For a metric that compares rows with one another, score all of them again for each column."""
    y, weights, growth = y[..., rows], weights[rows], np.zeros(n_columns)
    before = metric.loss(y, predictions[leaves[rows]], weights)
    moves = moves[:, np.argsort(moves[1], kind="stable")]
    for moved, columns, ends in np.split(moves, np.flatnonzero(np.diff(moves[1])) + 1, axis=1):
        reached = leaves[rows]
        reached[np.searchsorted(rows, moved)] = ends
        growth[columns[:1]] = metric.loss(y, predictions[reached], weights) - before
    return np.nan_to_num(growth)  # where the rows have no pair to compare


def oob_permutation_importance(
    forest: Any,
    X: Data,
    y: Data,
    metric: str | None = None,
    *,
    sample_weight: Data = None,
    groups: Data = None,
    random_state: Any = 0,
) -> Importances:
    """Shuffle each feature among each tree's out-of-bag rows, and see how that tree's loss grows.

    Each tree predicts from the rows that it grew on, whatever `estimation_set` is, so that no row
    is judged by its own label. Where its bags part rows from their copies, a clone that keeps them
    together stands in. The forest's `n_jobs` sets the threads.

    Parameters
    ----------
    forest : fitted fastpet ensemble of independent trees that leave rows out
    X, y
        The training rows, in their order. Other rows are refused.
    metric : str, optional
        For classes "error_rate", "brier_score", "log_loss" or "roc_auc"; for numbers
        "squared_error" or "absolute_error"; for survival "concordance". The first is the default,
        except that "brier_score" is where one class has over 85% of the rows.
    sample_weight, groups : array-like of shape (n_rows,), optional
        As given to `fit`. The forest remembers its groups, so they are only checked.
    random_state : int, RandomState or None, default=0
        For the shuffles.

    Returns
    -------
    Importances
    """
    purpose = "oob_permutation_importance"
    model, record = fitted = fitted_of(forest, purpose)
    model.require_one_output(purpose)
    if not model.task.metrics:
        raise ValueError(
            f"{purpose} has no metric by which to score a model for {model.task.name}."
        )
    model.task.metric_named(metric)
    examples = _training_rows(fitted, X, y, sample_weight, groups).with_copies()
    if model.link != IDENTITY:
        raise ValueError(f"{purpose} scores single trees, so it cannot take a model with a link.")
    (_, rows), target, validation = examples
    copies = validation.copies
    if copies is not None and not _origin_of(record).bagging.keeps_together(copies):
        trainer = forest_trainer_of(forest, purpose)
        model, record = replace(trainer, oob_score=False, time_column=None).fit(examples)
    bagging, kinds, weights = _origin_of(record).bagging, model.schema.kinds, validation.evidence()
    name, measure_of = target.task.metric_for(metric, target)
    (outcomes,), (width,) = target.task.truths(target.y), target.task.widths
    readout, seed = model.forest.plain_readout, draw_seed(random_state)

    def measure(tree: Tree, cancel: Cancel | None) -> Floats | None:
        draws = bagging.draws(tree.seed)
        (left_out,) = np.nonzero((draws == 0) & (weights > 0))
        if not len(left_out):
            return None
        leaves = tree.splits.leaves_of(rows, kinds, cancel)
        tallies = tree.tallies
        if readout.gives_shares:  # counts may hold any rows
            (tallies,) = target.task.fill(
                tree.splits, leaves, target, draws * target.weights
            ).tallies
        donors = left_out[np.argsort(uniforms(seed ^ tree.seed, len(left_out)))]
        moved, columns, ends = moves = detours(tree.splits, kinds, rows.X, left_out, donors, cancel)
        if measure_of.is_gain:
            values = readout.values(tallies, width).as_sparse(width).toarray()[tallies.of_node]
            return _growth_in_ranking(
                measure_of, values, outcomes, weights, leaves, left_out, moves, len(kinds)
            )
        losses = _row_losses(tallies, name, outcomes, width)
        changes = (
            weights[moved] * (losses(ends, moved) - losses(leaves[moved], moved))
            if len(moved)
            else None
        )
        return np.bincount(columns, changes, len(kinds)) / weights[left_out].sum()

    measured = [
        x
        for x in map_in_threads(measure, model.forest.trees, local_threads(model.n_jobs))
        if x is not None
    ]
    if not measured:
        raise ValueError("No tree left any row out.")
    return Importances(np.column_stack(measured), model.schema.feature_names(), name)
