"""Ranking the rows within each query, by LambdaMART (Burges, 2010)."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._engine.booster.baseline import Kernel
from .._engine.ranking import add_slopes, discounted_gains
from .._model.task import Target
from .._threads import Cancel, map_in_threads, ranges
from .._types import Array, Floats
from .objectives import MAX_ODDS_STEP, Objective, Slopes

MAX_GRADE, N_TOP = 30, 10
MIN_THREAD_ROWS = 50_000


class Queries(NamedTuple):
    gains: Floats
    order: Array  # the rows, query by query
    starts: Array

    @classmethod
    def of(cls, grades: Floats, groups: Array | None) -> "Queries":
        if groups is None:
            raise ValueError("A ranker needs each row's query, as `groups`.")
        if len(rows := np.flatnonzero((grades < 0) | (grades > MAX_GRADE))):
            raise ValueError(
                f"A ranker needs grades from 0 to {MAX_GRADE}, but row {rows[0]} has "
                f"{grades[rows[0]]:g}. A grade g has the gain 2^g - 1."
            )
        sizes, order = np.bincount(groups), np.argsort(groups, kind="stable").astype(np.int64)
        return cls(2.0**grades - 1, order, np.r_[0, np.cumsum(sizes[sizes > 0])].astype(np.int64))

    def found(self, scores: Floats, n_top: int) -> Floats:
        return discounted_gains(
            self.gains, np.ascontiguousarray(scores), self.order, self.starts, n_top
        )

    def ndcg(self, scores: Floats, weights: Floats, n_top: int) -> float:
        """The mean over the queries that have a relevant row, each by its rows' mean weight."""
        ideals = self.found(self.gains, n_top)
        shares = (
            np.add.reduceat(weights[self.order], self.starts[:-1])
            / np.diff(self.starts)
            * (ideals > 0)
        )
        if not shares.any():
            return 1.0
        return float(
            np.average(self.found(scores, n_top) / np.maximum(ideals, 1e-300), weights=shares)
        )


@dataclass(frozen=True, eq=False)
class LambdaRank(Objective):
    """Its value is 1 less the NDCG of the top ten."""

    n_threads: int = 1
    groups: Array | None = None
    grades: Floats = field(default_factory=lambda: np.empty(0))

    name = "lambdarank"
    max_step = MAX_ODDS_STEP
    is_by_group = True

    @cached_property
    def _queries(self) -> Queries:
        return Queries.of(self.grades, self.groups)

    @cached_property
    def _ideals(self) -> Floats:
        return self._queries.found(self._queries.gains, 30)

    def bound_to(self, target: Target, groups: Array | None) -> tuple[Objective, Floats]:
        """A row of weight zero is a query of its own, and so no other row's rival."""
        grades = np.ascontiguousarray(target.y[0], np.float64)
        if groups is not None:
            groups = np.where(target.weights > 0, groups, groups.max() + 1 + np.arange(len(groups)))
        bound = replace(self, groups=groups, grades=grades)
        if bound._queries.starts[-1] == len(bound._queries.starts) - 1:
            raise ValueError("Every query has just one sample, so there is nothing to rank.")
        return bound, grades

    def start(self, y: Array, weights: Floats) -> Floats:
        return np.zeros(1)

    def usual_curvature(self, y: Array, weights: Floats) -> float:
        return 0.1

    def slopes(self, y: Array, scores: Floats) -> Slopes:
        (gains, order, starts), (gradients, curvatures) = (
            self._queries,
            np.zeros((2, *scores.shape)),
        )

        def add(span: tuple[int, int], _: Cancel | None) -> None:
            some = starts[span[0] : span[1] + 1], self._ideals[slice(*span)]
            add_slopes(gains, scores[0], order, *some, gradients[0], curvatures[0])

        n_threads = self.n_threads if len(y) > MIN_THREAD_ROWS else 1
        map_in_threads(add, ranges(len(self._ideals), n_threads, len(y)), n_threads)
        return gradients, curvatures

    def of_rows(self, y: Array, scores: Floats) -> Floats:
        raise TypeError("A ranking's loss is that of whole queries.")

    def total(
        self, kernel: Kernel, y: Floats, scores: Floats, rows: Array, weights: Floats
    ) -> float:
        assert self.groups is not None
        queries = Queries.of(self.grades[rows], self.groups[rows])
        return (1 - queries.ndcg(scores[0, rows], weights, N_TOP)) * float(weights.sum())
