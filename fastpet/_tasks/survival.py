"""Times to an event, some of them censored (Ishwaran and others, 2008).

y is two rows: the times, and 1 for an event or 0 for being censored. A leaf keeps its members, and
as its number a risk: its cumulative hazard, summed over the distinct times of training's events.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from .._data.sources import as_arrow_table
from .._data.vectors import finite_numbers, read_vector, require_target
from .._engine.members import Members as MemberReader
from .._model.forest import Forest
from .._model.leaves import Leaves, Members
from .._model.metrics import OF_TIMES
from .._model.splits import Splits
from .._model.state.arrays import read_ascending, read_indices
from .._model.tallies import Labels, Tallies, count_leaves
from .._model.task import Target, Task
from .._types import Array, Data, Floats, State


def _find_columns(y: Data) -> tuple[Any, Any]:
    require_target(y)
    frame = nw.from_native(as_arrow_table(y), pass_through=True, eager_only=True)
    if isinstance(frame, nw.DataFrame) and {"time", "event"} <= set(frame.columns):
        return frame["time"].to_native(), frame["event"].to_native()
    names = list(getattr(getattr(y, "dtype", None), "names", None) or ())
    if {"time", "event"} <= set(names):
        return y["time"], y["event"]
    if len(names) == 2:  # scikit-survival's order, whatever the names
        return y[names[1]], y[names[0]]
    raise ValueError(
        "y must be a frame with the columns 'time' and 'event', or a structured array of an event "
        "and a time."
    )


def read_times(values: Array, name: str) -> Floats:
    if values.dtype.kind in "mM":
        raise ValueError(
            f"{name} must hold plain numbers. Divide durations by a unit, such as a day."
        )
    return finite_numbers(values, name)


def read_outcomes(y: Data, n_rows: int) -> Floats:
    times, events = _find_columns(y)
    times = read_times(read_vector(times, n_rows, "y's time"), "y's time")
    events = read_vector(events, n_rows, "y's event")
    if times.min(initial=0) < 0:
        raise ValueError(f"y's time must not be negative, but has {times.min():g}.")
    if odd := [x for x in set(events.tolist()) if x not in {0, 1}]:
        raise ValueError(
            f"y's event must be true or 1 for an event, and false or 0 for being censored, but has "
            f"{odd[0]!r}."
        )
    return np.array([times, events], np.float64)


def as_records(y: Floats) -> Array:
    return np.rec.fromarrays([y[1] > 0, y[0]], [("event", bool), ("time", float)])


@dataclass(frozen=True, eq=False)
class Survival(Task):
    times: Floats  # the distinct ones, ascending
    has_event: Array  # at each

    name = "survival"
    number = "risk"
    score_name = "concordance"
    metrics = OF_TIMES
    leaves_class = Members

    @classmethod
    def learn(cls, y: Data, weights: Floats) -> tuple[Self, Array]:
        outcomes = read_outcomes(y, len(weights))
        times, events = outcomes[:, weights > 0]
        if not events.any():
            raise ValueError(
                "y has no events: every row is censored, so there is nothing to learn."
            )
        return cls.of(times, events), outcomes

    @classmethod
    def of(cls, times: Floats, events: Array) -> Self:
        distinct, ranks = np.unique(times, return_inverse=True)
        return cls(distinct, np.bincount(ranks, events) > 0)

    @classmethod
    def condense(cls, y: Data, n_rows: int) -> tuple[Array, Floats]:
        times, events = read_outcomes(y, n_rows)
        return as_records(np.array([[times.max()], [events.max()]])), np.array([n_rows], float)

    @property
    def widths(self) -> tuple[int, ...]:
        return (1,)

    @property
    def n_ranks(self) -> int:
        return 2 * len(self.times)

    def read(self, y: Data, n_rows: int) -> Array:
        return read_outcomes(y, n_rows)

    def truths(self, y: Array) -> list[Array]:
        return [y]

    def target(self, y: Array, sample_weights: Floats) -> Target:
        ranks, events = np.searchsorted(self.times[:-1], y[0]), y[1].astype(np.intp)
        members = Labels.of(2 * ranks + 1 - events, self.n_ranks)  # see _engine/members.pyx
        labels = (2 * ranks + events).astype(np.int32)[np.newaxis]
        weights = sample_weights
        return Target(
            self, y, weights, weights, labels=labels, order=members.order, classes=(members,)
        )

    @cached_property
    def _events_from(self) -> Floats:
        return np.cumsum(self.has_event[::-1], dtype=float)[::-1].copy()

    def _leaves_of(self, ranks: Tallies) -> Members:
        risks = MemberReader([ranks], self.n_ranks).risks(self._events_from)
        numbers = Tallies.of_numbers(ranks.of_node, risks, ranks.totals)
        return Members((numbers,), ranks=ranks, n_ranks=self.n_ranks)

    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Members:
        return self._leaves_of(count_leaves(splits, leaves, target.classes[0], weights))

    def fits(self, leaves: Leaves) -> bool:
        return isinstance(leaves, Members) and leaves.n_ranks == self.n_ranks

    def curves(self, forest: Forest, of_survival: bool, times: Data, leaves: Array) -> Floats:
        """The mean of the leaves' Kaplan-Meier or Nelson-Aalen curves, as rows by times."""
        asked = read_times(np.ravel(times), "times")
        ascending, places = np.unique(asked, return_inverse=True)
        bins = np.searchsorted(ascending, self.times).astype(np.int32)
        steps = forest.members.steps(leaves, bins, len(ascending) + 1, of_survival)
        totals = np.cumsum(steps, axis=1)[:, places] / leaves.shape[1]
        return np.maximum(1 - totals, 0) if of_survival else totals

    def responses(self, target: Target, weights: Floats, most: int, seed: int) -> list[Floats]:
        """Each row's events less those expected of it."""
        ranks, events = target.classes[0].of_row // 2, target.y[1]
        at_risk = np.cumsum(np.bincount(ranks, weights)[::-1])[::-1]
        hazard = np.cumsum(np.bincount(ranks, weights * events) / np.where(at_risk > 0, at_risk, 1))
        return [events - hazard[ranks]]

    def score(
        self, y: Array, predictions: Floats, metric: Callable[[Any, Any], float] | None
    ) -> float:
        if metric is None:
            return self.named_score("concordance", y, predictions)
        return float(metric(as_records(y), predictions[:, 0]))

    def for_part(self, y: Array) -> Task:
        return self.of(*y)

    def joined(self, others: Sequence[Any]) -> Task:
        return self.of(*np.hstack([[task.times, task.has_event] for task in (self, *others)]))

    def adopter(self, source: Any) -> Callable[[Members], Leaves]:
        places = np.searchsorted(self.times, source.times)
        new_ranks = np.column_stack([2 * places, 2 * places + 1]).ravel()
        return lambda leaves: self._leaves_of(leaves.reranked(new_ranks, self.n_ranks).ranks)

    def to_state(self) -> State:
        return {"times": self.times, "has_event": self.has_event.astype(np.uint8)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        times = read_ascending(state, "times")
        return cls(times, read_indices(state, "has_event", len(times), 2) > 0)
