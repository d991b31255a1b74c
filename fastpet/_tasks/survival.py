"""Times to an event (Ishwaran and others, 2008), which may have several causes (2014).

_data/outcomes.py describes y. A leaf keeps its members, and as its number a risk: its cumulative
hazard of any event, summed over the distinct times of training's events. Where rows enter late, a
leaf has that hazard for only part of the time, so its risk is its events over those expected.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._data.outcomes import MAX_CAUSES, as_records, read_outcomes, refuse_status_codes
from .._engine.members import MemberReader
from .._model.forest import Forest
from .._model.leaves import Leaves, Members
from .._model.metrics import OF_TIMES
from .._model.splits import Splits
from .._model.state.arrays import read_ascending, read_indices, require
from .._model.tallies import Labels, Tallies, count_leaves
from .._model.task import Target, Task
from .._threads import current_cancel
from .._types import Array, Data, Floats, State


@dataclass(frozen=True, eq=False)
class Lives(Target):
    """Its members are each row's leaving, and then the entries of the rows that are `late`."""

    late: Array = field(kw_only=True)

    def expected(self, weights: Floats, is_event: Array) -> Floats:
        """The events that the Nelson-Aalen hazard of all rows expects of each."""
        assert self.labels is not None
        times, _, entries = self.labels
        size = max(times.max(), entries.max()) + 2
        at_risk = np.cumsum(
            np.bincount(entries, weights, size) - np.bincount(times + 1, weights, size)
        )
        events = np.bincount(times, weights * is_event, size)
        hazard = np.cumsum(np.r_[0, events / np.maximum(at_risk, events + (events == 0))])
        return hazard[times + 1] - hazard[entries]

    @cached_property
    def expected_of_all(self) -> Floats:
        return self.expected(self.weights, self.y[1] > 0)


@dataclass(frozen=True, eq=False)
class Survival(Task):
    times: Floats  # the distinct ones, of leaving or of entering late, ascending
    has_event: Array  # at each
    n_causes: int = 1
    has_entries: bool = False

    name = "survival"
    number = "risk"
    score_name = "concordance"
    metrics = OF_TIMES
    leaves_class = Members

    @classmethod
    def learn(cls, y: Data, weights: Floats, n_causes: int | None = None) -> tuple[Self, Array]:
        outcomes = read_outcomes(y, len(weights), n_causes)
        counted = outcomes[:, weights > 0]
        if not counted[1].any():
            raise ValueError(
                "y has no events: every row is censored, so there is nothing to learn."
            )
        if n_causes is None:
            refuse_status_codes(outcomes[1], "pass n_causes=2")
        return cls.of(counted, n_causes or int(outcomes[1].max())), outcomes

    @classmethod
    def of(cls, y: Floats, n_causes: int) -> Self:
        times = np.unique(np.r_[y[0], y[2:][y[2:] > 0]])
        return cls(times, np.isin(times, y[0, y[1] > 0]), n_causes, len(y) > 2)

    @classmethod
    def condense(cls, y: Data, weights: Floats) -> tuple[Array, Floats]:
        outcomes = read_outcomes(y, len(weights))
        events, places = np.unique(outcomes[1], return_inverse=True)
        time, entry = (np.full(len(events), x.max(initial=0)) for x in (outcomes[0], outcomes[2:]))
        return as_records(np.array([time, events, entry])), np.bincount(places, weights)

    @property
    def widths(self) -> tuple[int, ...]:
        return (1,)

    @property
    def n_kinds(self) -> int:
        """Of member at each time; see _engine/members.pyx."""
        return self.n_causes + 1 + self.has_entries

    @property
    def n_ranks(self) -> int:
        return self.n_kinds * len(self.times)

    def read(self, y: Data, n_rows: int) -> Array:
        outcomes = read_outcomes(y, n_rows, self.n_causes)
        return np.pad(outcomes, [(0, int(self.has_entries and len(outcomes) == 2)), (0, 0)])

    def truths(self, y: Array) -> list[Array]:
        return [y]

    def target(self, y: Array, sample_weights: Floats) -> Lives:
        ranks, causes = np.searchsorted(self.times[:-1], y[0]), y[1].astype(np.intp)
        late, entries = np.flatnonzero(y[2:] * self.has_entries), np.zeros_like(ranks)
        entries[late] = np.searchsorted(self.times[:-1], y[-1, late]) + 1
        leaving = self.n_kinds * ranks + (causes - 1) % (self.n_causes + 1)
        members = Labels.of(np.r_[leaving, self.n_kinds * entries[late] - 1], self.n_ranks)
        return Lives(
            self,
            y,
            sample_weights,
            sample_weights,
            labels=np.array([ranks, causes, entries], np.int32),
            order=members.order[members.order < len(ranks)],
            classes=(members,),
            late=late,
        )

    @cached_property
    def _events_from(self) -> Floats:
        return np.cumsum(self.has_event[::-1], dtype=float)[::-1].copy()

    def _leaves_of(self, ranks: Tallies) -> Members:
        risks = MemberReader([ranks], self.n_ranks).risks(self._events_from, self.n_causes)
        numbers = Tallies.of_numbers(ranks.of_node, risks, ranks.totals)
        return Members((numbers,), ranks=ranks, n_ranks=self.n_ranks)

    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Members:
        assert isinstance(target, Lives)
        if not self.has_entries:
            return self._leaves_of(count_leaves(splits, leaves, target.classes[0], weights))
        members = np.r_[leaves, leaves[target.late]], np.r_[weights, weights[target.late]]
        ranks = count_leaves(splits, members[0], target.classes[0], members[1])
        (rows,) = np.nonzero(weights)
        totals, events, expected = (
            np.bincount(splits.leaf_numbers[leaves[rows]], weights[rows] * x, splits.n_leaves)
            for x in (1, target.y[1, rows] > 0, target.expected_of_all[rows])
        )
        prior = weights[rows].mean()  # one event, of one expected
        risks = Tallies.of_numbers(
            splits.leaf_numbers, (events + prior) / (expected + prior), totals
        )
        return Members((risks,), ranks=ranks, n_ranks=self.n_ranks)

    def fits(self, leaves: Leaves) -> bool:
        return isinstance(leaves, Members) and leaves.n_ranks == self.n_ranks

    def curves(
        self, forest: Forest, of_incidence: bool, times: Floats, leaves: Array, given: Floats
    ) -> Floats:
        """Aalen-Johansen incidences or Nelson-Aalen hazards, as rows by causes by times, among
        those who had no event up to and at each row's `given` time."""
        ascending, places = np.unique(times, return_inverse=True)
        bins = np.searchsorted(ascending, self.times).astype(np.int32)
        firsts = np.searchsorted(self.times, given, "right").astype(np.int64)
        how = self.n_causes, self.has_entries, of_incidence, firsts, current_cancel()
        steps = forest.members.steps(leaves, bins, len(ascending) + 1, *how)
        curves = np.cumsum(steps, axis=1, out=steps)[:, places].transpose(0, 2, 1)
        return np.minimum(curves, 1) if of_incidence else curves

    def responses(self, target: Target, weights: Floats, most: int, seed: int) -> list[Floats]:
        """Each row's events less those expected of it, for the commonest causes."""
        assert isinstance(target, Lives)
        totals = np.bincount(target.y[1].astype(np.intp), weights, self.n_causes + 1)[1:]
        are_events = (target.y[1] == x + 1 for x in np.argsort(-totals, kind="stable")[:most])
        return [x - target.expected(weights, x) for x in are_events]

    def score(
        self, y: Array, predictions: Floats, metric: Callable[[Any, Any], float] | None
    ) -> float:
        if metric is None:
            return self.named_score("concordance", y, predictions)
        return float(metric(as_records(y), predictions[:, 0]))

    def for_part(self, y: Array) -> Task:
        return self.of(y, self.n_causes)

    def mismatch(self, other: Task) -> str:
        assert isinstance(other, Survival)
        if self.n_causes != other.n_causes:
            return f"different n_causes: {self.n_causes} and {other.n_causes}"
        return "" if self.has_entries == other.has_entries else "late entries in only one"

    def joined(self, others: Sequence[Any]) -> Task:
        times, has_event = np.hstack([[task.times, task.has_event] for task in (self, *others)])
        distinct = np.unique(times)
        has_event = np.isin(distinct, times[has_event > 0])
        return Survival(distinct, has_event, self.n_causes, self.has_entries)

    def adopter(self, source: Any) -> Callable[[Members], Leaves]:
        places = np.searchsorted(self.times, source.times)
        new_ranks = np.add.outer(self.n_kinds * places, np.arange(self.n_kinds)).ravel()

        def adopt(leaves: Members) -> Leaves:
            leaves = leaves.reranked(new_ranks, self.n_ranks)
            return leaves if self.has_entries else self._leaves_of(leaves.ranks)

        return adopt

    def to_state(self) -> State:
        return {
            "times": self.times,
            "has_event": self.has_event.astype(np.uint8),
            "n_causes": self.n_causes,
            "has_entries": self.has_entries,
        }

    @classmethod
    def from_state(cls, state: State) -> Self:
        times, n_causes = read_ascending(state, "times"), state["n_causes"]
        require(type(n_causes) is int and 0 < n_causes <= MAX_CAUSES, "causes")
        has_event = read_indices(state, "has_event", len(times), 2) > 0
        return cls(times, has_event, n_causes, bool(state["has_entries"]))
