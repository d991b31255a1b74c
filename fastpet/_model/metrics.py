"""The named measures of predictions, which out-of-bag scores, curves and importances share."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._engine.concordance import concordance
from .._types import Array, Floats


class Metric(NamedTuple):
    score: Callable[[Array, Floats, Floats], float]  # of one output's y, predictions and weights
    is_gain: bool = False  # whether higher is better, with 1 the best

    def loss(self, y: Array, predictions: Floats, weights: Floats) -> float:
        score = self.score(y, predictions, weights)
        return 1 - score if self.is_gain else score


def brier_losses(y: Array, probabilities: Floats) -> Floats:
    errors = probabilities.copy()
    errors[np.arange(len(y)), y] -= 1
    return (errors**2).sum(axis=1)


def _total_auc(y: Array, probabilities: Floats, weights: Floats) -> float:
    """Each class against the rest, weighted by prevalence. NaN if there is just one."""
    prevalence = np.bincount(y, weights)
    (present,) = prevalence.nonzero()
    present = present[-1:] if probabilities.shape[1] == 2 else present
    areas = [concordance(np.zeros(len(y)), y == k, probabilities[:, k], weights) for k in present]
    return float(np.average(areas, weights=prevalence[present]))


def _concordance(y: Floats, risks: Floats, weights: Floats) -> float:
    """Of any event. A row is no rival until it enters: till then, a negative twin cancels it."""
    late = np.flatnonzero(y[2:])
    times, events = np.r_[y[0], y[-1, late]], np.r_[y[1] > 0, np.zeros(len(late), bool)]
    return concordance(
        times, events, np.r_[risks[:, 0], risks[late, 0]], np.r_[weights, -weights[late]]
    )


ROW_LOSSES: dict[str, Callable[[Array, Floats], Floats]] = {
    "brier_score": brier_losses,
    "log_loss": lambda y, x: -np.log(np.maximum(x[np.arange(len(y)), y], np.finfo(float).eps)),
    "error_rate": lambda y, probabilities: 1.0 * (probabilities.argmax(axis=1) != y),
    "squared_error": lambda y, predictions: (predictions[:, 0] - y) ** 2,
    "absolute_error": lambda y, predictions: np.abs(predictions[:, 0] - y),
}


def _mean_of(name: str) -> Metric:
    return Metric(lambda y, x, weights: float(np.average(ROW_LOSSES[name](y, x), weights=weights)))


OF_CLASSES = {name: _mean_of(name) for name in ("error_rate", "brier_score", "log_loss")}
OF_CLASSES["roc_auc"] = Metric(_total_auc, is_gain=True)
OF_NUMBERS = {name: _mean_of(name) for name in ("squared_error", "absolute_error")}
OF_TIMES = {"concordance": Metric(_concordance, is_gain=True)}
