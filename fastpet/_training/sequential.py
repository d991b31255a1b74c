"""Ensembles in which each tree's rows depend on the trees before it.

Equation numbers are those of Gatnar and Rozmus (2006).
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace

import numpy as np

from .._engine.draws import uniforms
from .._model.estimates import MEAN
from .._model.tree import Labels, Tree
from .._types import Array, Floats
from .bags import resample
from .growth import Grown, Plan, Planter, grow_trees
from .out_of_bag import OutOfBagSums

LEAST_ERROR = 1e-10  # stands in for none, whose tree weight would be infinite
LEAST_LOG_WEIGHT = -400.0  # relative to the heaviest row, so that no weight underflows


class _Rounds:
    """Grows one tree a round, and tells which rows it gets wrong."""

    def __init__(self, plan: Plan) -> None:
        assert isinstance(plan.y, Labels)
        self.labels, self.weights = plan.y, plan.weights
        self.eligible = plan.weights > 0
        self.planter = Planter(replace(plan, reports_leaves=True))

    def grow(self, seed: int, factors: Floats) -> tuple[Grown, Array]:
        grown = self.planter.grow(seed, factors)
        tallies = grown.tree.tallies
        winners = tallies.winners()[tallies.of_node[grown.leaves]]
        return grown, (winners != self.labels.of_row) & self.eligible

    def reweigh(self, seed: int, factors: Floats) -> tuple[Grown, Array]:
        # Back to the rows' original total, or Laplace and m would swamp the counts.
        return self.grow(seed, factors * (self.weights.sum() / (factors * self.weights).sum()))

    def resample(self, seed: int, factors: Floats) -> tuple[Grown, Array]:
        return self.reweigh(seed, resample(seed, factors * self.eligible, self.eligible.sum()))


def boost(plan: Plan, seeds: list[int], by_sampling: bool) -> Iterator[tuple[Grown, float, float]]:
    """AdaBoost.M1. Yield each tree with its weight and its error."""
    rounds = _Rounds(plan)
    log_factors = np.zeros(len(plan.weights))
    for seed in seeds:
        factors = np.exp(np.maximum(log_factors - log_factors.max(), LEAST_LOG_WEIGHT))
        grown, wrong = (rounds.resample if by_sampling else rounds.reweigh)(seed, factors)
        weights = factors * plan.weights
        error = float(weights[wrong].sum() / weights.sum())  # eq. 14

        if error < 0.5 - 1e-12:
            tree_weight = math.log((1 - error) / max(error, LEAST_ERROR))  # eq. 13
            yield grown, tree_weight, error
            log_factors[wrong] += tree_weight  # eq. 12
            if error == 0:
                return
        elif seed == seeds[0]:
            warnings.warn(
                f"The first tree's error is {error:.1%}, and AdaBoost.M1 needs it under one half. "
                "The model is that tree alone; allow larger trees to boost them.",
                stacklevel=2,
            )
            yield grown, 1.0, error
            return
        elif by_sampling:
            log_factors[:] = 0  # start afresh: another sample gives another tree
        else:
            return


def arc(plan: Plan, seeds: list[int]) -> Iterator[Grown]:
    """Arc-x4."""
    rounds = _Rounds(plan)
    misses = np.zeros(len(plan.weights))
    for seed in seeds:
        grown, wrong = rounds.resample(seed, 1 + misses**4)  # eq. 16
        misses += wrong
        yield grown


def grow_window(
    plan: Plan, seed: int, initial_size: int | None, increment: int | None
) -> tuple[Grown, list[Array]]:
    """C4.5's windowing. Return the last tree, and the rows that each round added."""
    rounds = _Rounds(plan)
    n_rows = int(rounds.eligible.sum())
    initial_size = initial_size or max(n_rows // 5, int(2 * math.sqrt(n_rows)))
    increment = increment or max(initial_size // 5, 1)

    # The classes take turns, so that the first window is as balanced as they allow.
    shuffled = np.argsort(uniforms(seed, len(plan.weights)))
    shuffled = shuffled[rounds.eligible[shuffled]]
    by_class = np.argsort(rounds.labels.of_row[shuffled], kind="stable")
    labels = rounds.labels.of_row[shuffled[by_class]]
    turns = np.empty(n_rows, np.intp)
    turns[by_class] = np.arange(n_rows) - np.searchsorted(labels, labels)
    additions = [shuffled[np.argsort(turns, kind="stable")[:initial_size]]]

    window = np.zeros(len(plan.weights))
    while True:
        window[additions[-1]] = 1
        grown, wrong = rounds.grow(seed, window)
        exceptions = shuffled[(wrong & (window == 0))[shuffled]]
        if not len(exceptions):
            return grown, additions
        additions.append(exceptions[: max(increment, (len(exceptions) + 1) // 2)])


def bag_adaptively(
    plan: Plan, stage_seeds: list[list[int]], n_jobs: int | None
) -> Iterator[tuple[list[Tree], float]]:
    """Yield each stage's trees and the mean square of the residuals that it leaves, until that
    passes 1.1 times its lowest."""
    residuals, lowest = np.asarray(plan.y), math.inf
    for seeds in stage_seeds:
        stage = replace(plan, y=residuals, reports_leaves=True)
        out_of_bag = OutOfBagSums(stage, MEAN, None)
        everywhere, trees = np.zeros(len(residuals)), []
        with closing(grow_trees(stage, seeds, n_jobs)) as growing:
            for grown in growing:
                out_of_bag.add(grown)
                tallies = grown.tree.tallies
                everywhere += tallies.amounts[tallies.of_node[grown.leaves]] / len(seeds)
                trees.append(grown.tree)
        # A row that every tree drew has only the in-bag prediction to offer.
        predictions = np.where(out_of_bag.covered, out_of_bag.means()[:, 0], everywhere)
        residuals = residuals - predictions  # eq. 11
        error = float(np.average(residuals**2, weights=plan.weights))
        yield trees, error
        lowest = min(lowest, error)
        if error > 1.1 * lowest or error == 0:
            return
