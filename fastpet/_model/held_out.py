"""Predictions for training rows that played no part in them, and how the rows were held out."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._types import Array, Floats, State
from .state.arrays import require
from .task import Target


class HeldOut(NamedTuple):
    predictions: Floats  # rows by the model's columns; NaN for a row that has none
    score: float
    scores: dict[str, float]  # by the task's named metrics
    confusion: Array | None  # of one output of a few classes: true by predicted

    @classmethod
    def of(
        cls,
        target: Target,
        predictions: Floats,
        decide: Callable[[Floats], Floats] = np.asarray,
        metric: Any = None,
    ) -> "HeldOut":
        """Rows that weigh nothing, or that have no prediction, are not scored."""
        task = target.task
        rows = ~np.isnan(predictions[:, 0]) & (target.sample_weights > 0)
        if not rows.any():
            return cls(predictions, math.nan, {}, None)
        y, known = target.y[:, rows], predictions[rows]
        decided = decide(known)
        names = [x for x in task.metrics if x != "roc_auc" or x == metric or max(task.widths) == 2]
        scores = {x: task.named_score(x, y, decided if x == "error_rate" else known) for x in names}
        if isinstance(metric, str):
            score = scores[metric]
        else:
            score = task.score(y, decided, metric if callable(metric) else None)
        return cls(predictions, score, scores, task.confusion(y, decided))

    @classmethod
    def from_state(cls, state: State, width: int) -> "HeldOut":
        predictions = state["predictions"].astype(np.float64)
        confusion = state["confusion"]
        require(predictions.shape[1:] == (width,), "held-out results")
        require(confusion is None or confusion.shape == (width, width), "held-out results")
        scores = {str(name): float(score) for name, score in state["scores"].items()}
        return cls(predictions, float(state["score"]), scores, confusion)
