"""Boost on rows that lie in several processes, with two exchanges a round.

Each shard sends a sample, the trees grow on those together, and each shard sums their leaves. These
are the steps of the kernel's `grow`. The booster's own rows are one more shard, and an even sample
of the whole, so they also set the bins, the stop, and the leaves of a quantile.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ..._engine import booster_class
from ..._engine.booster.baseline import LEAST_SAMPLED_ROWS, fill_tree
from ..._tasks.objectives import Head, Objective, Slopes
from ..._threads import current_cancel, side_by_side
from ..._types import Array, Floats
from .bins import Binned, BinnedTable, bins_of
from .booster import Booster, BoostingRules, by_score, helped, slopes_of, team_size
from .trees import Step

Trees = list[Array]  # the records of a round's trees


class Layout(NamedTuple):
    """A binned table without its rows."""

    sources: list[Binned]
    directions: Array
    interaction_groups: Array

    @classmethod
    def of(cls, table: BinnedTable) -> "Layout":
        directions = np.zeros(table.interaction_groups.shape[1], np.int8)
        directions[table.features["column"]] = table.features["direction"]
        sources = [x._replace(bins=np.empty(0, np.uint8)) for x in table.sources]
        return cls(sources, directions, table.interaction_groups)

    def bins_of(self, X: Array) -> Array:
        """Features by rows."""
        columns = np.array([x.column for x in self.sources])
        bins = bins_of(X, columns, [x.edges for x in self.sources], 1)
        for row, x in zip(bins, self.sources, strict=True):
            if x.recoding is not None:  # whose last item is for a missing level
                row[:] = x.recoding[np.nan_to_num(X[:, x.column], nan=-1).astype(np.intp)]
        return bins

    def reaching(self, greatest: Array) -> "Layout":
        """With room for these bins, which may be those of missing values."""
        sources = [
            x._replace(has_missing=x.has_missing or bool(bin > len(x.edges)))
            for x, bin in zip(self.sources, greatest, strict=True)
        ]
        return self._replace(sources=sources)

    def table(self, bins: Any, n_threads: int, is_lean: bool) -> BinnedTable:
        features = [x._replace(bins=row) for x, row in zip(self.sources, bins, strict=True)]
        shape = len(bins[0]), self.directions, self.interaction_groups
        return BinnedTable.of(features, *shape, n_threads, is_lean, shares_bytes=False)


class Piece(NamedTuple):
    """Some rows, along the last axis of each."""

    bins: Array
    y: Floats
    weights: Floats


class Drawn(NamedTuple):
    """Likewise. The slopes are weighted, to estimate all rows'."""

    bins: Array
    gradients: Floats
    curvatures: Floats
    counts: Array


def _joined(parts: Any) -> list[Array]:
    return [np.concatenate(field, axis=-1) for field in zip(*parts, strict=True)]


class Shard:
    """Some rows' bins, targets and scores."""

    def __init__(
        self,
        pieces: list[Piece],
        layout: Layout,
        rules: BoostingRules,
        objective: Objective,
        start: Floats,
        number: int,
        n_threads: int,
    ) -> None:
        n_lacking = max(LEAST_SAMPLED_ROWS - sum(len(x.weights) for x in pieces), 0)
        filler = Piece(*(x[..., :1].repeat(n_lacking, axis=-1) for x in pieces[0]))
        filler.weights[:] = 0
        self.bins, self.y, self.weights = _joined([*pieces, filler])
        self.objective, self.number = objective, number
        self.scores = np.repeat(start[:, np.newaxis], len(self.weights), axis=1)
        is_trained = self.weights > 0
        self.n_rows, self.n_rounds, self.slopes = int(is_trained.sum()), 0, list[Slopes]()
        self.n_threads = team_size(1, self.n_rows * len(self.bins), n_threads)
        uneven = None if (self.weights[is_trained] == 1).all() else self.weights
        table = layout.table(self.bins, 1, is_lean=True)
        self.kernel = booster_class()(table, rules, is_trained, uneven, self.n_threads)

    def draw(
        self, first: int, rounds: list[Trees], heads: list[Objective], seed: int, shares: Floats
    ) -> list[Drawn]:
        """Add the rounds from number `first`. Then draw a share of the rows for each score."""
        if first != self.n_rounds:
            raise ConnectionError("A shard was started again, and has lost its scores.")
        with helped(self.kernel, self.n_threads):
            for trees in rounds:
                for records, scores in zip(trees, self.scores, strict=True):
                    self.kernel.add_tree(records.copy(), scores)  # a copy is aligned
            self.n_rounds += len(rounds)
            pairs = zip(heads, self.objective.heads(self.y), strict=True)
            own_heads = [(objective, y, own) for objective, (_, y, own) in pairs]
            self.slopes = by_score(slopes_of(own_heads, self.kernel, self.scores))
            seed += self.number << 32
            return [
                self._draw(*slopes, seed + score, shares[score] * self.n_rows)
                for score, slopes in enumerate(self.slopes)
            ]

    def _draw(self, gradients: Array, curvatures: Array | None, seed: int, size: float) -> Drawn:
        if found := self.kernel.draw(gradients, curvatures, seed, size):
            return Drawn(self.bins.take(found[0], axis=1), *found[1:])
        # The slopes are all zero, or too uneven to set chances by.
        step = max(int(self.n_rows / size), 1)
        rows = np.flatnonzero(self.weights)[seed % step :: step]
        weights = step * self.weights[rows]
        bends = weights if curvatures is None else curvatures[rows] * weights
        counts = np.ones(len(rows), np.int32)
        return Drawn(self.bins.take(rows, axis=1), gradients[rows] * weights, bends, counts)

    def sum_leaves(self, trees: Trees) -> list[Floats]:
        with helped(self.kernel, self.n_threads):
            pairs = zip(trees, self.slopes, strict=True)
            return [self.kernel.sum_leaves(records.copy(), *slopes) for records, slopes in pairs]


# It calls the named method of every other shard, and gives a function that waits for the results.
Ask = Callable[..., Callable[[], list[Any]]]


class SharedBooster(Booster):
    """It is made as a booster of its own rows, and then joins the other shards."""

    def join(self, layout: Layout, start: Floats, n_others: int, ask: Ask) -> None:
        self.layout, self.ask, self.start = layout, ask, start
        self.n_rows += n_others
        self.n_drawn = [self._first_sample()] * len(start)
        piece = Piece(np.array(self.table.bins), self.known, self.weights)
        self.own = Shard([piece], layout, self.rules, self.objective, start, 0, 1)
        self.table, self.scores = layout.table(self.own.bins, 1, is_lean=True), self.own.scores
        self.n_told = 0  # of the rounds, that the other shards have added

    def helped(self) -> Any:
        return helped(self.kernel, 1)  # helpers would spin while the other shards work

    def _bounded(self, n_drawn: float) -> float:
        return super()._bounded(n_drawn) or self.n_rows

    def _round(self, heads: list[Head], first_seed: int) -> list[Step]:
        how = [x for x, _, _ in heads], first_seed, np.divide(self.n_drawn, self.n_rows)
        untold = [[step.records for step in steps] for steps in self.rounds[self.n_told :]]
        waiting = self.ask("draw", self.n_told, untold, *how)
        samples = list(zip(self.own.draw(0, [], *how), *waiting(), strict=True))
        self.n_told = len(self.rounds)

        def grow(score: int, n_threads: int) -> Array:
            return self._grow_on(Drawn(*_joined(samples[score])), first_seed + score, n_threads)

        steps = []
        filled = self._filled(side_by_side(grow, range(len(samples)), self.n_threads))
        for score, (records, trust) in enumerate(filled):
            (objective, y, _), scores = heads[score % len(heads)], self.scores[score]
            self._resize_sample(score, trust)
            if objective.refits_leaves:
                self.own.kernel.add_tree(records, None)
                self._refit(records, objective.steps(self.own.kernel, 0, y, scores, self.weights))
            self.own.kernel.add_tree(records, scores)
            steps.append(Step(records, score))
        return steps

    def _grow_on(self, sample: Drawn, seed: int, n_threads: int) -> Array:
        bins, gradients, curvatures, counts = sample
        table, is_trained = self.layout.table(bins, 1, is_lean=False), np.ones(len(counts), bool)
        kernel = booster_class()(table, self.rules, is_trained, None, n_threads)
        with helped(kernel, n_threads):
            ((records, _),) = kernel.grow(
                [(gradients, curvatures)], seed, [0], None, current_cancel(), counts
            )
        return records

    def _filled(self, trees: Trees) -> list[tuple[Array, float]]:
        """With their trust. A tree that loses a split for want of rows is summed again."""
        while True:
            waiting = self.ask("sum_leaves", trees)
            sums = zip(self.own.sum_leaves(trees), *waiting(), strict=True)
            pairs = zip(trees, sums, strict=True)
            filled = [fill_tree(self.rules, records, np.sum(x, axis=0)) for records, x in pairs]
            if all(trust is not None for _, trust in filled):
                return [(records, trust or 0.0) for records, trust in filled]
            trees = [records for records, _ in filled]
