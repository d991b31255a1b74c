"""What only a fit can know, and prediction does not need."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .._data.fingerprints import fingerprint
from .._data.schema import Schema
from .._data.validation import Repeats
from .._types import Array, Floats, Rows, State
from .bags import Origin
from .model import Model
from .readouts import Readout
from .state.arrays import require
from .task import Target


class HeldOut(NamedTuple):
    """Predictions for training rows that played no part in them."""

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


class Trace(NamedTuple):
    """What a fit in rounds passed through."""

    errors: Floats | None = None  # after each round
    held_out_errors: Floats | None = None
    sizes: Array | None = None  # the rows that each round grew on
    rows: Array | None = None  # those that the trees could draw, if not all


@dataclass(frozen=True, eq=False)
class FitRecord:
    held_out: dict[Readout, HeldOut] = field(default_factory=dict)  # by the first part's readout
    origin: Origin | None = None  # None where seeds do not give the bags
    changed_by: str | None = None  # what made the leaves other than a plain fit's
    trace: Trace = field(default_factory=Trace)
    settings: dict[str, Any] = field(default_factory=dict)  # the parameters that its trees grew by
    # For each set of watched rows, each metric's values before the first round and after each.
    watched: dict[str, dict[str, Floats]] = field(default_factory=dict)
    has_offsets: bool = False

    # By these a model knows its training rows; see _data/fingerprints.py.
    digests: tuple[int, ...] = ()  # one for all trees or, after a merge, one for each
    sketch: Array | None = None
    repeats: Repeats | None = None


class Fitted(NamedTuple):
    """An estimator takes a new one in a single assignment, so a failed call changes nothing."""

    model: Model
    record: FitRecord = FitRecord()

    @property
    def schema(self) -> Schema:
        return self.model.schema

    @property
    def held_out(self) -> HeldOut | None:
        """For the estimate in use."""
        return self.record.held_out.get(self.model.forest.readout)

    def noting(self, **changes: Any) -> "Fitted":
        return Fitted(self.model, replace(self.record, **changes))

    def grew_on(self, rows: Rows, y: Array) -> bool:
        """Whether these are the training rows and targets, in their order."""
        digest = fingerprint(self.schema.as_read(rows), y, 1).digest
        return self.record.digests[:1] == (digest,)
