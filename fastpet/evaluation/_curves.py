"""Out-of-bag error against the number of trees, and of features."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._estimators.access import forest_trainer_of
from .._model.bags import draw_seed
from .._printing import as_frame, format_table
from .._types import Array, Data, Floats
from ._out_of_bag import Replay, fitted_on

MAX_PRINTED = 20


@dataclass(frozen=True, eq=False, repr=False)
class ErrorCurve:
    """Out-of-bag error against a parameter. It prints as a table.

    Attributes
    ----------
    parameter : str
        "n_estimators" or "max_features".
    values : ndarray
        The parameter's values, ascending.
    errors : ndarray
        The metric at each or, for "roc_auc" and "concordance", one less that.
    standard_errors : ndarray
        Of each error, over samples of rows. Differences within them may be noise.
    metric : str
    """

    parameter: str
    values: Array
    errors: Floats
    standard_errors: Floats | None = None
    metric: str = "error"

    def to_frame(self) -> Any:
        """A pandas frame with a row for each value."""
        return as_frame(
            {
                self.parameter: self.values,
                "error": self.errors,
                "standard_error": self.standard_errors,
            }
        )

    @property
    def best(self) -> int:
        """The least value with the lowest error."""
        return int(self.values[np.nanargmin(self.errors)])

    def __repr__(self) -> str:
        step = -(-len(self.values) // MAX_PRINTED)
        shown = range((len(self.values) - 1) % step, len(self.values), step)
        rows = [[self.values[i], f"{self.errors[i]:.4g}"] for i in shown]
        return format_table([[self.parameter, "out-of-bag error"], *rows])


def oob_curve(
    forest: Any,
    X: Data,
    y: Data,
    metric: str | None = None,
    *,
    sample_weight: Data = None,
    groups: Data = None,
) -> ErrorCurve:
    """The out-of-bag error of the first tree, the first two, and so on, from one fit.

    Each point is over the rows that those trees left out at least once; the last is what
    `oob_score_` measures.

    Parameters
    ----------
    forest : fastpet ensemble of independent trees that leave rows out
        If it is not fitted, a clone is fitted on the data.
    X, y, sample_weight, groups
        As given to `fit`. Other rows are refused.
    metric : str, optional
        As for `fastpet.inspection.oob_permutation_importance`.

    Returns
    -------
    ErrorCurve
    """
    trainer = forest_trainer_of(forest, "oob_curve", leaves_rows_out=True)
    examples = trainer.read(X, y, sample_weight, groups)
    named = examples.target.task.metric_for(metric, examples.target)
    replay = Replay(trainer, examples, "oob_curve", fitted_on(forest, examples, "oob_curve"))
    errors, noise = np.transpose([replay.loss(*named) for _ in replay.steps()])
    return ErrorCurve("n_estimators", np.arange(1, len(errors) + 1), errors, noise, named[0])


def tune_max_features(
    forest: Any,
    X: Data,
    y: Data,
    metric: str | None = None,
    *,
    sample_weight: Data = None,
    groups: Data = None,
) -> ErrorCurve:
    """Breiman's search: from the square root, halve and double while out-of-bag error falls.

    Parameters
    ----------
    forest : fastpet forest with `max_features`, that leaves rows out
        It is cloned, not changed. Every trial has the same bags.
    X, y, sample_weight, groups
        As for `fit`.
    metric : str, optional
        As for `fastpet.inspection.oob_permutation_importance`.

    Returns
    -------
    ErrorCurve
        Of every value tried. Its `best` is the one to use.
    """
    trainer = forest_trainer_of(forest, "tune_max_features", leaves_rows_out=True)
    if "max_features" not in forest.get_params():
        raise TypeError(f"{trainer.name} has no max_features to tune.")
    seed = trainer.random_state
    seed = seed if isinstance(seed, int | np.integer) else draw_seed(seed) % 2**32
    trainer = replace(trainer, oob_score=False, random_state=seed, time_column=None)
    examples = trainer.read(X, y, sample_weight, groups).with_copies()
    named = examples.target.task.metric_for(metric, examples.target)

    def loss_at(count: int) -> tuple[float, float]:
        trial = replace(trainer, max_features=count)
        return Replay(trial, examples, "tune_max_features").finish().loss(*named)

    n_features = examples.table.schema.n_features
    start = math.isqrt(n_features)
    found = {start: loss_at(start)}
    for factor in (0.5, 2):
        count = start
        while (following := min(max(int(count * factor), 1), n_features)) != count:
            found[following] = loss_at(following)
            if found[following][0] >= found[count][0]:
                break
            count = following
    errors, noise = np.transpose([found[count] for count in sorted(found)])
    return ErrorCurve("max_features", np.array(sorted(found)), errors, noise, named[0])
