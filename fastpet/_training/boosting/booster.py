"""One booster, round by round."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..._data.schema import Schema
from ..._data.validation import Validation
from ..._engine.booster.kernel import Kernel
from ..._engine.nodes import clip_in_order, pack, sum_upwards
from ..._model.forest import Forest
from ..._model.monotonic import means_below
from ..._model.splits import Splits
from ..._model.tree import Tree
from ..._tasks.losses import Loss
from ..._threads import Cancel, map_in_threads
from ..._types import Array, Floats
from ..recipe import NO_LIMIT
from .bins import BinnedTable
from .trees import TreeWriter

TEAM_ROWS = 20_000  # from here, threads can share a tree about as well as they share the classes
MIN_THREAD_CELLS = 20_000


class BoostingRules(NamedTuple):
    """How a booster's tree grows; _engine/booster/state.pxi explains each field."""

    rate: float
    max_leaves: int
    min_leaf_rows: int
    max_features: int = NO_LIMIT
    max_depth: int = NO_LIMIT
    max_columns: int = NO_LIMIT
    random_thresholds: bool = False
    row_share: float = 1.0
    l2: float = 0.0
    level_l2: float = 10.0
    min_curvature: float = 1e-3
    max_step: float = np.inf


def team_size(n_scores: int, n_rows: int, n_columns: int, n_threads: int) -> int:
    """How many threads grow each tree. The others grow other classes' trees at the same time."""
    if n_rows * n_columns < MIN_THREAD_CELLS:
        return 1
    busy_share = n_scores / (-(-n_scores // n_threads) * n_threads)
    return 1 if busy_share > (0.8 if n_rows >= TEAM_ROWS else 0.5) else n_threads


class Booster:
    """Rows of weight zero take no part, but get scores too: they are the held-out ones."""

    def __init__(
        self,
        table: BinnedTable,
        rules: BoostingRules,
        loss: Loss,
        y: Array,
        weights: Floats,
        seed: int,
        n_threads: int = 1,
    ) -> None:
        usual = Validation(weights).evidence()  # one heavy row must not set the start for all
        unit = loss.usual_curvature(y, usual)
        rules = rules._replace(
            level_l2=rules.level_l2 * unit,
            min_curvature=rules.min_curvature * unit * min(weights.max(), 1),
            max_step=min(rules.max_step, loss.max_step),
        )
        self.table, self.rules, self.loss, self.y, self.seed = table, rules, loss, y, seed
        self.weights, self.is_trained = weights, weights > 0
        self.trained = np.flatnonzero(self.is_trained).astype(np.int32)
        self.known = y
        if len(self.trained) < len(y):  # the other rows' targets must not even set a scale
            self.known = np.where(self.is_trained, y, y[self.trained[0]])
        self.start = loss.start(self.known, usual)
        self.scores = np.repeat(self.start[:, np.newaxis], len(y), axis=1)
        self.rounds: list[list[Array]] = []  # each has a tree's records for each score
        self.n_earlier = 0  # rounds that an earlier fit grew
        self.n_teamed = team_size(len(self.start), len(y), len(table.columns), n_threads)
        self.n_teams = min(n_threads // self.n_teamed, len(self.start))
        uneven = None if (weights[self.is_trained] == 1).all() else weights
        self.idle = [
            Kernel(table, rules, self.is_trained, uneven, self.n_teamed)
            for _ in range(self.n_teams)
        ]

    @contextmanager
    def helped(self) -> Iterator[None]:
        """With the threads that share each tree. They end with the block."""
        kernel, helpers = self.idle[0], []
        kernel.dismiss(False)
        try:
            with suppress(RuntimeError):  # no room for another thread: go on with those there are
                for number in range(1, self.n_teamed):
                    (helper := threading.Thread(target=kernel.help, args=(number,))).start()
                    helpers.append(helper)
            yield
        finally:
            kernel.dismiss(True)
            for helper in helpers:
                helper.join()

    def grow_round(self) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            loss = self.loss.for_round(self.known, self.scores, self.trained)
            gradients, curvatures = loss.slopes(self.known, self.scores)
        first_seed = self.seed + (self.n_earlier + len(self.rounds)) * len(self.start)

        def grow(score: int, cancel: Cancel | None) -> Array:
            kernel = self.idle.pop()
            slopes = gradients[score], None if curvatures is None else curvatures[score]
            if self.loss.refits_leaves:
                leaves = np.empty(len(self.y), np.int32)
                records = self._refitted(
                    loss, kernel.grow(*slopes, first_seed, leaves, cancel), leaves
                )
            else:
                records = kernel.grow(*slopes, first_seed + score, self.scores[score], cancel)
            self.idle.append(kernel)
            return records

        try:
            self.rounds.append(map_in_threads(grow, range(len(self.start)), self.n_teams))
        except FloatingPointError:
            raise ValueError(
                f"Boosting under loss={self.loss.name!r} has overflowed. Lower learning_rate."
            ) from None

    def _refitted(self, loss: Loss, records: Array, leaves: Array) -> Array:
        """Monotonic constraints bound steps of another size, so they are imposed afresh."""
        is_leaf, rows = records["feature"] < 0, self.is_trained
        numbers = np.cumsum(is_leaf) - 1
        residuals = (self.y - self.scores[0])[rows]
        steps = loss.steps(residuals, self.weights[rows], numbers[leaves[rows]])
        values = self.rules.rate * steps[numbers]
        directions = np.append(self.table.features["direction"], np.int8(0))[records["feature"]]
        if directions.any():
            n_splits = len(records) // 2
            shape = Splits(pack(~is_leaf, np.zeros(n_splits, np.uint32), np.zeros(n_splits)))
            covers = sum_upwards(shape.nodes, records["weight"] * is_leaf)
            values = clip_in_order(shape.nodes, directions, means_below(shape, covers, values))
        records["value"] = values
        self.scores[0] += values[leaves]
        return records

    def total_loss(self, rows: Array, weights: Floats) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            losses = self.loss.of_rows(self.y[rows], self.scores[:, rows])
        return float(np.einsum("i,i", losses, weights))

    def trees(self, schema: Schema, rounds: slice = slice(None)) -> list[Tree]:
        return TreeWriter(self.table, schema).write_all(self.rounds[rounds], self.seed)


def forest_of_steps(
    trees: list[Tree], schema: Schema, weights: Floats, n_scores: int, directions: Array | None
) -> Forest:
    n_counted = int(np.count_nonzero(weights))
    forest = Forest.of_steps(trees, schema.kinds, n_scores, weights.sum(), n_counted)
    return replace(forest, directions=directions)
