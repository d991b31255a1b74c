"""Which columns matter beyond chance."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy import stats

from .._estimators.access import trainer_of
from .._estimators.ranker import HistGradientBoostingRanker
from .._model.bags import draw_seed
from .._model.metrics import ROW_LOSSES
from .._model.model import Model
from .._printing import as_frame, format_table
from .._recipes.time.timeline import find_timeline
from .._types import Array, Data, Floats, Rows

N_SHUFFLES = 4
MIN_UNITS = 20
N_STRETCHES = 20  # of time


@dataclass(frozen=True, eq=False, repr=False)
class ImportanceTest:
    """Each column's importance on held-out rows, and its p-value. It prints as a table.

    Attributes
    ----------
    p_values, importances : ndarray of shape (n_features,)
        A small p-value says that shuffling the column hurts more than chance would.
    feature_names : list of str
    metric : str
    """

    p_values: Floats
    importances: Floats
    feature_names: list[str]
    metric: str

    def to_frame(self) -> Any:
        """A pandas frame with a row for each feature."""
        return as_frame(
            {"importance": self.importances, "p_value": self.p_values}, self.feature_names
        )

    def __repr__(self) -> str:
        order = np.argsort(self.p_values, kind="stable")
        rows = [
            [self.feature_names[i], f"{self.importances[i]:.4g}", f"{self.p_values[i]:.2g}"]
            for i in order
        ]
        return format_table([["feature", f"growth in {self.metric}", "p-value"], *rows])


def _on_held_out(
    model: Model,
    rows: Rows,
    y: Array,
    weights: Floats,
    units: Array,
    metric: str,
    random: np.random.Generator,
) -> Floats:
    """Each column's mean growth in loss, and that as a standard normal score."""
    X = rows.X.toarray() if sp.issparse(rows.X) else rows.X.copy()

    def losses() -> Floats:
        return ROW_LOSSES[metric](y, model.predict(Rows(X, rows.has_missing)))

    before, found = losses(), np.zeros((2, X.shape[1]))
    units = np.unique(units, return_inverse=True)[1]
    shares = np.bincount(units, weights) / weights.sum()
    for column in np.flatnonzero(model.importances()):
        original, growth = X[:, column].copy(), np.zeros(len(X))
        for _ in range(N_SHUFFLES):
            X[:, column] = random.permutation(original)
            growth += (losses() - before) / N_SHUFFLES
        X[:, column] = original
        parts = np.bincount(units, weights * growth) / weights.sum()
        error = np.sqrt(((parts - shares * parts.sum()) ** 2).sum())
        t = parts.sum() / error if error else 0
        found[:, column] = (
            parts.sum(),
            np.clip(stats.norm.isf(stats.t.sf(t, len(parts) - 1)), -37, 37),
        )
    return found


def importance_test(
    forest: Any,
    X: Data,
    y: Data,
    metric: str | None = None,
    *,
    sample_weight: Data = None,
    groups: Data = None,
    time_column: Any = "auto",
    random_state: Any = 0,
) -> ImportanceTest:
    """Test each column against being noise: unrelated to y and to the other columns.

    A clone is fitted on each half of the rows, and each column is shuffled among the other half.
    Those rows had no part in the trees, so the test holds its level however many values a column
    has. The two halves' scores are averaged, which errs on the safe side. A column that merely
    goes with an important one can be found important too.

    Parameters
    ----------
    forest : fastpet classifier or regressor made of trees
        It is cloned, not changed, and need not be fitted.
    X, y, sample_weight, groups
        As for `fit`. A group stays in one half and counts as one observation, as do a row's copies.
    time_column : "auto", str, int or None, default="auto"
        By default the estimator's own. Given one, each stretch of time is treated as a group.
    metric : str, optional
        "brier_score", "log_loss" or "error_rate"; in regression, "squared_error" or
        "absolute_error". The first is the default.
    random_state : int, RandomState or None, default=0
        For the halves and the shuffles, and the forest if it has no seed.

    Returns
    -------
    ImportanceTest
    """
    trainer = trainer_of(forest, "importance_test")
    if isinstance(forest, HistGradientBoostingRanker):
        raise TypeError("importance_test needs a loss for each row, which a ranker does not have.")
    random = np.random.default_rng(draw_seed(random_state))
    if trainer.random_state is None:
        trainer = replace(trainer, random_state=int(random.integers(2**32)))
    examples = trainer.read(X, y, sample_weight, groups).with_copies()
    timeline = find_timeline(
        examples, trainer.time_column if time_column == "auto" else time_column
    )
    trainer = replace(trainer, time_column=None)
    table, target, validation = examples
    allowed = [name for name in ROW_LOSSES if name in target.task.metrics]
    if target.task.n_outputs > 1 or not allowed:
        raise ValueError("importance_test needs classes or numbers, and not several outputs.")
    if (metric := metric or allowed[0]) not in allowed:
        raise ValueError(f"For this model, metric must be one of {allowed}, not {metric!r}.")
    if validation.n_units < MIN_UNITS:
        raise ValueError(f"importance_test needs at least {MIN_UNITS} rows, or groups.")

    validation = timeline.in_stretches(validation, N_STRETCHES) if timeline else validation
    folds, evidence, halves = (
        validation.folds(2, int(random.integers(2**63))),
        validation.evidence(),
        [],
    )
    for fold in range(2):
        model = trainer.fit(examples.take(np.flatnonzero((folds != fold) & (evidence > 0)))).model
        (rows,) = np.nonzero((folds == fold) & (evidence > 0))
        held_out = table.rows.take(rows), target.y[0, rows], evidence[rows]
        halves.append(_on_held_out(model, *held_out, validation.unit_of_rows[rows], metric, random))
    importances, scores = np.mean(halves, axis=0)
    return ImportanceTest(stats.norm.sf(scores), importances, table.schema.feature_names(), metric)
