"""Boosters that each hold out other rows, and stop together."""

import math
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..._engine import BY_LEVEL
from ..._model.forest import Forest
from ..._tasks.objectives import Objective
from ..._threads import side_by_side
from ..._training.boosting.bins import (
    MAX_BINS,
    Binned,
    BinnedTable,
    bin_columns,
    bin_ordered_levels,
)
from ..._training.boosting.booster import Booster, BoostingRules, forest_of_steps
from ..._training.boosting.together import Look, Trial, grow_together
from ..._training.boosting.trees import records_of
from ..._training.examples import Examples
from ..._training.level_orders import useful_columns
from ..._types import Array, Floats
from ..time.timeline import Timeline
from .deadline import Deadline

STRIDE = 4  # rounds between two looks at the held-out loss
LEAST_PROGRESS = 1e-3  # as a share of the best loss
PATIENCE = 1.5  # in rounds times the rate
WRITING_SHARE = 0.25  # of the time, kept for turning records into trees


class Settings(NamedTuple):
    """Of a boosted member."""

    name: str
    rate: float
    max_leaves: int
    min_leaf_rows: int
    feature_share: float = 1.0
    l2: float = 1.0
    random_thresholds: bool = False
    max_rounds: int = 1000
    shares_trees: bool = False

    def rules(self, n_features: int, curvature: float) -> BoostingRules:
        """At least the square root of the features are drawn."""
        return BoostingRules(
            self.rate,
            self.max_leaves,
            self.min_leaf_rows,
            max(round(self.feature_share * n_features), math.isqrt(n_features), 1),
            random_thresholds=self.random_thresholds,
            l2=self.l2 * curvature,
            shares_trees=self.shares_trees,
        )


class Fold(NamedTuple):
    is_trained: Array
    tested: Array  # the numbers of the rows that it holds out
    barred: Array = np.empty(0, np.intp)  # features that it may not use

    @classmethod
    def of(cls, trained: Array, tested: Array, n_rows: int) -> "Fold":
        return cls(np.bincount(trained, minlength=n_rows) > 0, tested)


@dataclass(frozen=True, eq=False)
class Problem:
    """What all boosters of one fit share. The examples have every feature as a column."""

    examples: Examples
    loss: Objective
    directions: Array | None
    seed: int
    n_threads: int
    timeline: Timeline | None = None

    @cached_property
    def weights(self) -> Floats:
        """A usual row weighs about 1, since the members' rules count in rows."""
        return self.examples.target.weights / self.evidence[self.evidence > 0].mean()

    @property
    def constraints(self) -> Array:
        """The directions, with zeros where there are none."""
        n_features = self.examples.table.schema.n_features
        return np.zeros(n_features, np.int8) if self.directions is None else self.directions

    @cached_property
    def evidence(self) -> Floats:
        return self.examples.validation.evidence()

    @cached_property
    def _crowded(self) -> Array:
        useful = useful_columns(self.examples, self.weights, self.n_threads)
        return useful[self.examples.table.schema.kinds[useful] == BY_LEVEL]

    @cached_property
    def _binned(self) -> list[Binned]:
        table = self.examples.table
        columns = np.flatnonzero(table.schema.kinds != BY_LEVEL)
        return bin_columns(table, columns, self.weights, MAX_BINS, 1, self.n_threads)

    def take(self, rows: Array) -> "Problem":
        timeline = self.timeline and self.timeline.take(rows)
        return replace(self, examples=self.examples.take(rows), timeline=timeline)

    def tables_for(self, folds: list[Fold]) -> list[BinnedTable]:
        """Levels are put in order by each fold's own rows."""
        binned, crowded = self._binned, self._crowded
        no_groups = np.zeros((0, self.examples.table.schema.n_features), bool)

        def table_for(fold: Fold, n_threads: int) -> BinnedTable:
            barred, weights = set(fold.barred.tolist()), self.weights * fold.is_trained
            features = [x for x in binned if x.column not in barred]
            columns = np.setdiff1d(crowded, fold.barred)
            features += bin_ordered_levels(self.examples, columns, weights, self.seed, n_threads)
            return BinnedTable.of(features, len(weights), self.constraints, no_groups, n_threads)

        return side_by_side(table_for, folds, self.n_threads)


def folds_of(numbers: Array) -> list[Fold]:
    return [Fold(numbers != x, np.flatnonzero(numbers == x)) for x in range(numbers.max() + 1)]


class FoldBoosters:
    """Boosters of one settings. `scores` has each row's, from the fold that held it out, or NaN."""

    def __init__(
        self,
        problem: Problem,
        settings: Settings,
        folds: list[Fold],
        tables: list[BinnedTable] | None = None,
    ) -> None:
        began = Deadline.after(0)
        self.tables = tables = tables or problem.tables_for(folds)
        self.setup_seconds = -began.left
        self.n_features = problem.examples.table.schema.n_features
        self.problem, self.settings, self.folds = problem, settings, folds
        target = problem.examples.target
        y = target.y[0].astype(np.float64)
        curvature = problem.loss.usual_curvature(y, problem.evidence)

        def trial_for(number: int, n_threads: int) -> Trial:
            fold, table, seed = folds[number], tables[number], problem.seed + 1_000_003 * number
            rules = settings.rules(len(table.features), curvature)
            weights = problem.weights * fold.is_trained
            booster = Booster(
                table, rules, problem.loss, y, weights, seed, n_threads, target.offsets
            )
            return Trial(booster, fold.tested, problem.evidence[fold.tested])

        self.trials = side_by_side(trial_for, range(len(folds)), problem.n_threads)
        self.boosters = [trial.booster for trial in self.trials]
        self.start: Floats = np.mean([booster.start for booster in self.boosters], axis=0)
        self.scores = np.full((len(self.start), len(y)), np.nan)
        self.n_rounds = 0

    def _looks(self, deadline: Deadline) -> Generator[Look, None, None]:
        """The first comes after one round, which shows how long a round takes."""
        most, n_threads = self.settings.max_rounds, self.problem.n_threads
        if deadline.left == np.inf:
            yield from grow_together(
                self.trials, [*range(1, most, STRIDE), max(most, 1)], n_threads
            )
            return
        n_rounds, stride = 0, 1
        while stride > 0:
            before, n_rounds = deadline.left, n_rounds + stride
            yield from grow_together(self.trials, [n_rounds], n_threads)
            n_affordable = int(deadline.left * stride / (before - deadline.left + 1e-9))
            stride = min(STRIDE, most - n_rounds, n_affordable)

    def grow(self, deadline: Deadline, stops_early: bool = True) -> "FoldBoosters":
        """Keep the rounds up to the least loss, or else all."""
        with closing(self._looks(deadline.share(1 - WRITING_SHARE))) as looks:
            kept = next(looks)
            first, last_gain = kept.losses.sum(), kept.n_rounds
            for look in looks:
                best, loss = kept.losses.sum(), look.losses.sum()
                if loss < best - LEAST_PROGRESS * min(abs(best), first - best):
                    last_gain = look.n_rounds
                if loss < best or not stops_early:
                    kept = look
                if stops_early and (look.n_rounds - last_gain) * self.settings.rate >= PATIENCE:
                    break
        self.n_rounds = kept.n_rounds
        for fold, scores in zip(self.folds, kept.scores, strict=True):
            self.scores[:, fold.tested] = scores
        return self

    def gains(self) -> Floats:
        """What each feature's splits have gained, as folds by features."""
        totals = np.zeros((len(self.folds), self.n_features))
        for booster, total in zip(self.boosters, totals, strict=True):
            records = records_of([x for some in booster.rounds[: self.n_rounds] for x in some])
            is_split = records["feature"] >= 0
            columns = booster.table.features["column"][records["feature"][is_split]]
            total += np.bincount(columns, records["gain"][is_split], len(total))
        return totals

    def forest(self) -> Forest:
        """The folds' mean, less `start`."""
        problem, kept = self.problem, slice(self.n_rounds)
        schema = problem.examples.table.schema
        trees = [x for booster in self.boosters for x in booster.trees(schema, kept)]
        steps = forest_of_steps(trees, schema, problem.weights, len(self.start), problem.directions)
        return replace(steps, divisor=float(len(self.boosters)))
