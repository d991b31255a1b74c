"""Ensembles in which each tree's rows depend on the trees before it.

Equation numbers are those of Gatnar and Rozmus (2006).
"""

import math
from dataclasses import replace

import numpy as np

from .._engine.draws import uniforms
from .._types import Array, Floats
from .._warnings import warn
from .bags import resample
from .fit import Growing, History
from .growth import Grown, Plan, Planter

LEAST_ERROR = 1e-10  # stands in for none, whose tree weight would be infinite
LEAST_LOG_WEIGHT = -400.0  # relative to the heaviest row, so that no weight underflows


class _Rounds:
    """Grows one tree a round, and tells which rows it gets wrong in any output."""

    def __init__(self, plan: Plan) -> None:
        self.y, self.weights = plan.target.y, plan.target.weights
        self.eligible = self.weights > 0
        self.planter = Planter(replace(plan, reports_leaves=True))

    def grow(self, seed: int, factors: Floats) -> tuple[Grown, Array]:
        grown = self.planter.grow(seed, factors)
        winners = [x.winners()[x.of_node[grown.leaves]] for x in grown.tree.leaves.tallies]
        return grown, (self.y != winners).any(axis=0) & self.eligible

    def reweigh(self, seed: int, factors: Floats) -> tuple[Grown, Array]:
        # Back to the rows' original total, or Laplace and m would swamp the counts.
        return self.grow(seed, factors * (self.weights.sum() / (factors * self.weights).sum()))

    def resample(self, seed: int, factors: Floats) -> tuple[Grown, Array]:
        return self.reweigh(seed, resample(seed, factors * self.eligible, self.eligible.sum()))


def boost(plan: Plan, seeds: list[int], history: History) -> Growing:
    """AdaBoost.M1, by weighting or, if the plan's bags are drawn, by sampling."""
    rounds, by_sampling = _Rounds(plan), plan.bagging.leaves_rows_out
    history["errors"] = np.empty(0)
    log_factors = np.zeros(len(rounds.weights))
    for seed in seeds:
        factors = np.exp(np.maximum(log_factors - log_factors.max(), LEAST_LOG_WEIGHT))
        grown, wrong = (rounds.resample if by_sampling else rounds.reweigh)(seed, factors)
        weights = factors * rounds.weights
        error = float(weights[wrong].sum() / weights.sum())  # eq. 14

        if error < 0.5 - 1e-12:
            tree_weight = math.log((1 - error) / max(error, LEAST_ERROR))  # eq. 13
            history["errors"] = np.append(history["errors"], error)
            yield grown, tree_weight
            log_factors[wrong] += tree_weight  # eq. 12
            if error == 0:
                return
        elif seed == seeds[0]:
            warn(
                f"The first tree's error is {error:.1%}, and AdaBoost.M1 needs it under one half. "
                "The model is that tree alone; allow larger trees to boost them."
            )
            history["errors"] = np.array([error])
            yield grown, 1.0
            return
        elif by_sampling:
            log_factors[:] = 0  # start afresh: another sample gives another tree
        else:
            return


def arc(plan: Plan, seeds: list[int], history: History) -> Growing:
    """Arc-x4."""
    rounds = _Rounds(plan)
    misses = np.zeros(len(rounds.weights))
    for seed in seeds:
        grown, wrong = rounds.resample(seed, 1 + misses**4)  # eq. 16
        misses += wrong
        yield grown, 1.0


def grow_window(
    initial_size: int | None, increment: int | None, plan: Plan, seeds: list[int], history: History
) -> Growing:
    """C4.5's windowing. Only the last tree is kept."""
    rounds, (seed,) = _Rounds(plan), seeds
    n_rows = int(rounds.eligible.sum())
    initial_size = initial_size or max(n_rows // 5, int(2 * math.sqrt(n_rows)))
    increment = increment or max(initial_size // 5, 1)

    # The classes take turns, so that the first window is as balanced as they allow.
    shuffled = np.argsort(uniforms(seed, len(rounds.weights)))
    shuffled = shuffled[rounds.eligible[shuffled]]
    by_class = np.argsort(rounds.y[0, shuffled], kind="stable")
    labels = rounds.y[0, shuffled[by_class]]
    turns = np.empty(n_rows, np.intp)
    turns[by_class] = np.arange(n_rows) - np.searchsorted(labels, labels)
    additions = [shuffled[np.argsort(turns, kind="stable")[:initial_size]]]

    window = np.zeros(len(rounds.weights))
    while True:
        window[additions[-1]] = 1
        grown, wrong = rounds.grow(seed, window)
        exceptions = shuffled[(wrong & (window == 0))[shuffled]]
        if not len(exceptions):
            break
        additions.append(exceptions[: max(increment, (len(exceptions) + 1) // 2)])
    history["window"] = np.sort(np.concatenate(additions))
    history["sizes"] = np.cumsum([len(rows) for rows in additions])
    yield grown, 1.0
