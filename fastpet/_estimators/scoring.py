"""A booster's `scoring`, as scorers of the rows that it watches."""

import math
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from .._model.metrics import OF_CLASSES
from .._model.model import at_threshold
from .._sklearn import Predicted
from .._training.boosting.watching import Watched
from .._types import Array, Data, Floats


def _area(y: Array, scores: Floats, weights: Floats) -> float:
    """The chance that a row of the second class outscores one of the first."""
    is_second = y == 1
    if np.ptp(weights) or is_second.all() or not is_second.any():
        return OF_CLASSES["roc_auc"].score(y, np.c_[-scores, scores], weights)
    first, second = np.sort(scores[~is_second]), np.sort(scores[is_second])
    below = np.searchsorted(first, second).sum() + np.searchsorted(first, second, "right").sum()
    return float(below / (2 * len(first) * len(second)))


def _truth(watched: Watched) -> Any:
    task = watched.target.task
    y = watched.target.y[:, watched.rows]
    columns = [labels[x] for labels, x in zip(task.labels, y, strict=True)] if task.labels else y
    return columns[0] if len(columns) == 1 else np.column_stack(list(columns))


def rate(scorer: Any, estimator: Any, X: Data, watched: Watched) -> float:
    extra = {} if watched.target.is_unweighted else {"sample_weight": watched.weights}
    return float(scorer(estimator, X, _truth(watched), **extra))


def of_predictions(scoring: Any, threshold: float | None, watched: Watched) -> float:
    """The commonest are worked out here, as scikit-learn's checks take longer than a round does."""
    task, weights = watched.target.task, watched.weights
    y = watched.target.y[0, watched.rows]
    if scoring == "roc_auc" and task.widths == (2,):
        return _area(y, watched.scores[:, 0], weights)
    means = watched.link(watched.scores)
    decided = means if threshold is None else at_threshold(means, threshold)
    if task.n_outputs == 1 and isinstance(scoring, str) and scoring in OWN_METRICS:
        name, convert = OWN_METRICS[scoring]
        if name in task.metrics:
            return float(
                convert(
                    task.metrics[name].score(y, decided if name == "error_rate" else means, weights)
                )
            )
    scorer = get_scorer(scoring or ("accuracy" if task.labels else "r2"))
    return rate(
        scorer, Predicted(task.classes, watched.scores, means, task.answer(decided)), means, watched
    )


OWN_METRICS: dict[str, tuple[str, Callable[[float], float]]] = {
    "accuracy": ("error_rate", lambda x: 1 - x),
    "neg_log_loss": ("log_loss", operator.neg),
    "neg_mean_squared_error": ("squared_error", operator.neg),
    "neg_root_mean_squared_error": ("squared_error", lambda x: -math.sqrt(x)),
    "neg_mean_absolute_error": ("absolute_error", operator.neg),
}


def by_name(scoring: Any) -> dict[str, Any]:
    if isinstance(scoring, Mapping):
        return {str(name): x for name, x in scoring.items()}
    listed = list(scoring) if isinstance(scoring, list | tuple) else [scoring]
    named = {x if isinstance(x, str) else getattr(x, "__name__", "score"): x for x in listed}
    if len(named) < len(listed):
        raise ValueError("Two items of scoring have one name. Pass a dict of them by name.")
    return named
