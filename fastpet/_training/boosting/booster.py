"""One booster, round by round."""

import math
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._data.schema import Schema
from ..._data.validation import Validation
from ..._engine import booster_class
from ..._engine.booster.baseline import Kernel
from ..._engine.draws import uniforms
from ..._engine.nodes import clip_in_order, pack, sum_upwards
from ..._model.bags import draw_about
from ..._model.forest import Forest
from ..._model.monotonic import means_below
from ..._model.splits import Splits
from ..._model.tree import Tree
from ..._tasks.objectives import Head, Objective, Slopes
from ..._tasks.own_loss import SlopesError
from ..._threads import Helpers, check, current_cancel
from ..._types import Array, Floats
from ..recipe import NO_LIMIT
from .bins import BinnedTable
from .trees import Step, TreeWriter

MIN_THREAD_CELLS = 20_000
# An automatic sample grows while all rows confirm less than TRUST of what it claims a tree gains,
# and otherwise shrinks. Past WORTHWHILE of the rows, reading them all is quicker.
LEAST_DRAWN, MOST_SHARE, WORTHWHILE = 6_000, 0.4, 0.6
FIRST_DRAWN = 30  # times the square root of the rows
TRUST, GROWTH, SHRINKAGE = 0.8, 1.2, 0.95
SKETCH_ROWS = 2_000


class BoostingRules(NamedTuple):
    """How a booster's tree grows; _engine/booster/state.pxi explains each field."""

    rate: float
    max_leaves: int
    min_leaf_rows: int
    max_features: int = NO_LIMIT
    max_depth: int = NO_LIMIT
    max_columns: int = NO_LIMIT
    random_thresholds: bool = False
    l2: float | None = 0.0  # None for the objective's own
    l1: float = 0.0
    level_l2: float = 10.0
    min_curvature: float | None = None  # None for a thousandth of a usual row's
    min_gain: float = 0.0
    max_step: float | None = None  # None for the objective's own
    subsample: float | str = "auto"
    shares_trees: bool = False  # whether one tree adds to all scores


def team_size(n_trees: int, n_cells: int, n_threads: int) -> int:
    """Threads share a round's trees, and each tree too unless its table is tiny."""
    return n_threads if n_cells >= MIN_THREAD_CELLS else min(n_threads, n_trees)


@contextmanager
def helped(kernel: Kernel, n_threads: int) -> Iterator[None]:
    """With the threads that share its steps. They end with the block."""
    helpers = Helpers(kernel.help, n_threads - 1, lambda: True)
    kernel.dismiss(False)
    try:
        helpers.start()
        yield
    finally:
        kernel.dismiss(True)
        helpers.join()


def slopes_of(heads: list[Head], kernel: Kernel, scores: Floats) -> list[Slopes]:
    return [
        kernel.find_slopes(*x.formula, y, scores[own]) if x.formula else x.slopes(y, scores[own])
        for x, y, own in heads
    ]


def by_score(of_heads: list[Slopes]) -> list[Slopes]:
    return [
        (gradient, None if curvatures is None else curvatures[place])
        for gradients, curvatures in of_heads
        for place, gradient in enumerate(gradients)
    ]


class Booster:
    """Rows of weight zero take no part, but get scores too: they are the held-out ones."""

    def __init__(
        self,
        table: BinnedTable,
        rules: BoostingRules,
        objective: Objective,
        y: Floats,
        weights: Floats,
        seed: int,
        n_threads: int = 1,
        offsets: Floats | None = None,
    ) -> None:
        """The objective has been bound to y."""
        self.table, self.objective, self.y, self.seed = table, objective, y, seed
        self.weights, is_trained = weights, weights > 0
        self.trained = np.flatnonzero(is_trained)
        self.n_rows, self.known = len(self.trained), y
        if len(self.trained) < len(weights):  # the other rows' targets must not even set a scale
            self.known = np.where(is_trained, y, y[..., self.trained[:1]])
        usual = Validation(weights).evidence()  # one heavy row must not set the start for all
        unit = objective.usual_curvature(y, usual)
        least = 1e-3 * unit * min(weights.max(), 1)
        self.rules = rules._replace(
            l2=objective.l2 * min(usual.sum() / self.n_rows, 1) if rules.l2 is None else rules.l2,
            level_l2=rules.level_l2 * unit,
            min_curvature=least
            if rules.min_curvature is None
            else max(rules.min_curvature, least * 1e-9),
            max_step=objective.max_step if rules.max_step is None else rules.max_step or np.inf,
        )
        if offsets is None:
            self.start = objective.start(self.known, usual)
            self.scores = np.repeat(self.start[:, np.newaxis], len(weights), axis=1)
        else:
            self.start = objective.start_beside(self.known, usual, offsets)
            self.scores = np.ascontiguousarray(offsets + self.start[:, np.newaxis])
        self.rounds: list[list[Step]] = []
        self.n_earlier = 0  # rounds that an earlier fit grew
        self.shares_trees = rules.shares_trees and len(self.start) > 1
        n_trees = 1 if self.shares_trees else len(self.start)
        self.n_drawn = [self._first_sample()] * n_trees
        self.n_threads = team_size(n_trees, len(weights) * len(table.features), n_threads)
        uneven = None if (weights[is_trained] == 1).all() else weights
        self.kernel = booster_class()(
            table, self.rules, is_trained, uneven, self.n_threads, n_trees
        )

    def _first_sample(self) -> float:
        """The rows on which a tree's splits are chosen, or 0 for all."""
        share, n_rows = self.rules.subsample, self.n_rows
        if not isinstance(share, str):
            return share * n_rows if share < 1 else 0
        return self._bounded(math.sqrt(n_rows) * FIRST_DRAWN)

    def _bounded(self, n_drawn: float) -> float:
        n_rows = self.n_rows
        # A sample must have room for many more leaves than a tree may have.
        least = max(LEAST_DRAWN, 4 * self.rules.max_leaves * self.rules.min_leaf_rows)
        n_drawn = max(min(n_drawn, MOST_SHARE * n_rows), least)
        return n_drawn if n_drawn < WORTHWHILE * n_rows else 0

    def helped(self) -> AbstractContextManager[None]:
        return helped(self.kernel, self.n_threads)

    def _heads(self) -> list[Head]:
        """As they are in this round."""
        return [
            (head.for_round(y, self.scores[own], self.trained), y, own)
            for head, y, own in self.objective.heads(self.known)
        ]

    def grow_round(self) -> None:
        check(current_cancel())
        number = self.n_earlier + len(self.rounds)
        try:
            self.rounds.append(self._round(self._heads(), self.seed + number * len(self.start)))
        except SlopesError as error:
            raise ValueError(f"In round {number + 1}, the loss {error}.") from None
        except FloatingPointError:
            raise ValueError(
                f"Boosting under loss={self.objective.name!r} has overflowed in round "
                f"{number + 1}. Lower learning_rate."
            ) from None

    def _round(self, heads: list[Head], first_seed: int) -> list[Step]:
        of_heads = slopes_of(heads, self.kernel, self.scores)
        if self.shares_trees:
            return [self._grow_shared(of_heads, first_seed)]
        refits_leaves = heads[0][0].refits_leaves
        added_to = None if refits_leaves else self.scores
        grown = self.kernel.grow(
            by_score(of_heads), first_seed, self.n_drawn, added_to, current_cancel()
        )
        for score, (records, trust) in enumerate(grown):
            self._resize_sample(score, trust)
            if refits_leaves:
                (objective, y, _), scores = heads[score], self.scores[score]
                self._refit(records, objective.steps(self.kernel, score, y, scores, self.weights))
                self.kernel.add_values(score, records["value"].copy(), scores)
        return [Step(records, score) for score, (records, _) in enumerate(grown)]

    def _resize_sample(self, place: int, trust: float) -> None:
        if self.n_drawn[place] and self.rules.subsample == "auto":
            factor = GROWTH if trust < TRUST else SHRINKAGE
            self.n_drawn[place] = self._bounded(self.n_drawn[place] * factor)

    def _grow_shared(self, slopes: list[Slopes], seed: int) -> Step:
        """Its splits are chosen on one mix of the scores' gradients, as in SketchBoost (Iosipoi and
        Vakhrushev, 2022): a random one, turned once towards where they vary most."""
        gradients, curvatures = slopes[0]
        if len(slopes) > 1:
            gradients = np.vstack([x for x, _ in slopes])
            curvatures = (
                None if curvatures is None else np.vstack([np.asarray(x) for _, x in slopes])
            )
        rows = draw_about(SKETCH_ROWS, self.trained, seed)
        some = gradients.take(rows, axis=1).astype(np.float64)
        # Classes share a unit, and several targets need not.
        units = np.sqrt((some**2).mean(axis=1)) if len(slopes) > 1 else np.ones(len(some))
        units[units == 0] = np.inf
        some /= units[:, np.newaxis]
        along = np.einsum("k,ki->i", uniforms(seed, len(some)) - 0.5, some)
        mix = np.einsum("ki,i->k", some, along) / units
        mix = (mix / (np.sqrt((mix**2).sum()) or 1)).astype(gradients.dtype)
        mixed = np.einsum("k,ki->i", mix, gradients)
        bends = None if curvatures is None else np.einsum("k,ki->i", mix**2, curvatures)
        ((records, trust),) = self.kernel.grow(
            [(mixed, bends)], seed, self.n_drawn, None, current_cancel()
        )
        self._resize_sample(0, trust)
        return Step(records, 0, self.kernel.fill_scores(gradients, curvatures, self.scores))

    def _refit(self, records: Array, steps: Floats) -> None:
        """Monotonic constraints bound steps of another size, so they are imposed afresh."""
        is_leaf = records["feature"] < 0
        values = self.rules.rate * np.clip(
            steps, -np.float64(self.rules.max_step), self.rules.max_step
        )
        directions = np.append(self.table.features["direction"], np.int8(0))[records["feature"]]
        if directions.any():
            n_splits = len(records) // 2
            shape = Splits(pack(~is_leaf, np.zeros(n_splits, np.uint32), np.zeros(n_splits)))
            covers = sum_upwards(shape.nodes, records["weight"] * is_leaf)
            values = clip_in_order(shape.nodes, directions, means_below(shape, covers, values))
        records["value"] = values

    def total_loss(self, rows: Array, weights: Floats) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            return self.objective.total(self.kernel, self.y, self.scores, rows, weights)

    def trees(self, schema: Schema, rounds: slice = slice(None)) -> list[Tree]:
        steps = [step for of_round in self.rounds[rounds] for step in of_round]
        return TreeWriter(self.table, schema).write(steps, self.seed)


def forest_of_steps(
    trees: list[Tree], schema: Schema, weights: Floats, n_scores: int, directions: Array | None
) -> Forest:
    n_counted = int(np.count_nonzero(weights))
    forest = Forest.of_steps(trees, schema.kinds, n_scores, weights.sum(), n_counted)
    return replace(forest, directions=directions)
