"""Times to an event, some of them censored (Ishwaran and others, 2008).

y is two rows: the times, and 1 for an event or 0 for being censored. A leaf keeps its members, and
as its number a risk: its cumulative hazard, summed over the distinct times of training's events.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np

from .._data.vectors import finite_numbers, read_vector
from .._engine.members import Members
from .._model.splits import Splits
from .._model.state.arrays import read_indices
from .._model.tallies import Labels, Tallies, count_leaves
from .._model.tree import Leaves
from .._types import Array, Data, Floats, State
from .metrics import OF_TIMES
from .quantiles import read_ascending
from .task import Target, Task


def _find_columns(y: Data) -> tuple[Any, Any]:
    frame = nw.from_native(y, pass_through=True, eager_only=True)
    if isinstance(frame, nw.DataFrame) and {"time", "event"} <= set(frame.columns):
        return frame["time"].to_native(), frame["event"].to_native()
    names = list(getattr(getattr(y, "dtype", None), "names", None) or ())
    if {"time", "event"} <= set(names):
        return y["time"], y["event"]
    if len(names) == 2:  # scikit-survival's order, whatever the names
        return y[names[1]], y[names[0]]
    raise ValueError(
        "This estimator requires y to be passed as a frame with the columns 'time' and 'event', or "
        "as a structured array of an event and a time."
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


@dataclass(frozen=True, eq=False)
class Survival(Task):
    times: Floats  # the distinct ones, ascending
    has_event: Array  # at each

    name = "survival"
    number = "risk"
    metrics = OF_TIMES

    @classmethod
    def learn(cls, y: Data, weights: Floats) -> tuple[Self, Array]:
        outcomes = read_outcomes(y, len(weights))
        times, events = outcomes[:, weights > 0]
        if not events.any():
            raise ValueError(
                "y has no events: every row is censored, so there is nothing to learn."
            )
        distinct, ranks = np.unique(times, return_inverse=True)
        return cls(distinct, np.bincount(ranks, events) > 0), outcomes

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

    def target(self, y: Array, sample_weights: Floats, groups: Array | None) -> Target:
        ranks, events = np.searchsorted(self.times[:-1], y[0]), y[1].astype(np.intp)
        members = Labels.of(2 * ranks + 1 - events, self.n_ranks)  # see _engine/members.pyx
        labels = (2 * ranks + events).astype(np.int32)[np.newaxis]
        return Target(
            self, y, sample_weights, sample_weights, groups, None, labels, members.order, (members,)
        )

    @cached_property
    def _events_from(self) -> Floats:
        return np.cumsum(self.has_event[::-1], dtype=float)[::-1].copy()

    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Leaves:
        members = count_leaves(splits, leaves, target.classes[0], weights)
        risks = Members([members], self.n_ranks).risks(self._events_from)
        return Leaves((Tallies.of_numbers(members.of_node, risks, members.totals),), members)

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
        outcomes = np.rec.fromarrays([y[1] > 0, y[0]], [("event", bool), ("time", float)])
        return float(metric(outcomes, predictions[:, 0]))

    def mismatch(self, other: Task) -> str:
        assert isinstance(other, Survival)
        are_equal = np.array_equal([self.times, self.has_event], [other.times, other.has_event])
        return "" if are_equal else "different training times"

    def to_state(self) -> State:
        return {"times": self.times, "has_event": self.has_event.astype(np.uint8)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        times = read_ascending(state, "times")
        return cls(times, read_indices(state, "has_event", len(times), 2) > 0)
