"""Out-of-bag error against the number of trees, and of features."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier

from .._data.sources import open_source
from .._estimators.ensemble import leaves_rows_out, require_independent_trees
from .._estimators.tree_model import fitted_trees
from .._printing import format_table
from .._training.bags import draw_seed
from .._training.fit import make_plan, repeats
from .._training.growth import replay
from .._training.out_of_bag import OutOfBagSums
from .._types import Array, Data, Floats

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
        The error rate at each, or in regression the mean squared error.
    """

    parameter: str
    values: Array
    errors: Floats

    @property
    def best(self) -> int:
        """The least value with the lowest error."""
        return int(self.values[np.nanargmin(self.errors)])

    def __repr__(self) -> str:
        step = -(-len(self.values) // MAX_PRINTED)
        shown = range((len(self.values) - 1) % step, len(self.values), step)
        rows = [[self.values[i], f"{self.errors[i]:.4g}"] for i in shown]
        return format_table([[self.parameter, "out-of-bag error"], *rows])


def _check_forest(forest: Any, purpose: str) -> None:
    require_independent_trees(forest, purpose)
    if not leaves_rows_out(forest):
        raise ValueError(f"{purpose} needs out-of-bag rows, and so bootstrap=True or the like.")


def oob_curve(
    forest: Any, X: Data, y: Data, *, sample_weight: Data = None, groups: Data = None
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

    Returns
    -------
    ErrorCurve
    """
    _check_forest(forest, "oob_curve")
    if not forest.__sklearn_is_fitted__():
        forest = clone(forest).fit(X, y, sample_weight, groups)
    fitted, readout = fitted_trees(forest, "oob_curve"), forest._usable_readout()
    if fitted.changed_by:
        raise ValueError(f"{fitted.changed_by} leaves no out-of-bag results.")
    table, target = forest._read(X, y, sample_weight, groups)
    plan = make_plan(forest._recipe(table, target), table, target)
    if not repeats(fitted, table, plan):
        raise ValueError(
            "oob_curve needs the training rows, labels, weights and groups, in their order."
        )

    sums, errors = OutOfBagSums(plan, readout), []
    for tree in fitted.forest.trees:
        sums.add(replay(plan, tree))
        predictions, rows = sums.predictions(fitted.forest.outputs), sums.scored
        error = _error_metric(forest)
        errors.append(
            fitted.task.score(target.y[:, rows], predictions[rows], error)
            if rows.any()
            else math.nan
        )
    return ErrorCurve("n_estimators", np.arange(1, len(errors) + 1), np.array(errors))


def tune_max_features(
    forest: Any, X: Data, y: Data, *, sample_weight: Data = None, groups: Data = None
) -> ErrorCurve:
    """Breiman's search: from the square root, halve and double while out-of-bag error falls.

    Parameters
    ----------
    forest : fastpet forest with `max_features`, that leaves rows out
        It is cloned, not changed. Every trial has the same bags.
    X, y, sample_weight, groups
        As for `fit`.

    Returns
    -------
    ErrorCurve
        Of every value tried. Its `best` is the one to use.
    """
    _check_forest(forest, "tune_max_features")
    if "max_features" not in forest.get_params():
        raise TypeError(f"{type(forest).__name__} has no max_features to tune.")
    template = clone(forest).set_params(warm_start=False, oob_score=_error_metric(forest))
    if not isinstance(forest.random_state, int | np.integer):
        template.set_params(random_state=draw_seed(forest.random_state) % 2**32)

    def error_at(count: int) -> float:
        trial = template.set_params(max_features=count).fit(X, y, sample_weight, groups)
        return float(trial.oob_score_)

    n_features = open_source(X).shape[1]
    start = math.isqrt(n_features)
    errors = {start: error_at(start)}
    for factor in (0.5, 2):
        count = start
        while (following := min(max(int(count * factor), 1), n_features)) != count:
            errors[following] = error_at(following)
            if errors[following] >= errors[count]:
                break
            count = following
    values = sorted(errors)
    return ErrorCurve("max_features", np.array(values), np.array([errors[x] for x in values]))


def _error_metric(forest: Any) -> Any:
    if not is_classifier(forest):
        return lambda truth, predicted: np.mean((truth - predicted) ** 2)
    return lambda truth, predicted: np.mean(truth != predicted)
