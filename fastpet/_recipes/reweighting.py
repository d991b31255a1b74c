"""Ensembles in which each tree's rows depend on the trees before it.

Equation numbers are those of Gatnar and Rozmus (2006).
"""

import math
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace

import numpy as np

from .._data.validation import Validation
from .._engine.draws import uniforms
from .._model.bags import draw_seed, resample, tree_seeds
from .._model.record import Fitted, Trace
from .._training.examples import Examples
from .._training.forest import ForestTrainer, count_rows, gather, plan_for
from .._training.growth import Grown, Plan, TreeBuilder
from .._types import Array, Floats
from .._warnings import warn

LEAST_ERROR = 1e-10  # stands in for none, whose tree weight would be infinite
LEAST_LOG_WEIGHT = -400.0  # relative to the heaviest row, so that no weight underflows


class Rounds:
    """Grows one tree a round, and tells which rows it gets wrong in any output."""

    def __init__(self, plan: Plan) -> None:
        self.y, self.weights = plan.target.y, plan.target.weights
        self.eligible = self.weights > 0
        self.draws_rows = plan.bagging.leaves_rows_out
        self.builder = TreeBuilder(replace(plan, reports_leaves=True))
        self.trace = Trace()

    def grow(self, seed: int, factors: Floats) -> tuple[Grown, Array]:
        grown = self.builder.grow(seed, factors)
        winners = [x.winners()[x.of_node[grown.leaves]] for x in grown.tree.leaves.tallies]
        return grown, (self.y != winners).any(axis=0) & self.eligible

    def reweigh(self, seed: int, factors: Floats) -> tuple[Grown, Array]:
        # Back to the rows' original total, or Laplace and m would swamp the counts.
        return self.grow(seed, factors * (self.weights.sum() / (factors * self.weights).sum()))

    def resample(self, seed: int, factors: Floats) -> tuple[Grown, Array]:
        return self.reweigh(seed, resample(seed, factors * self.eligible, self.eligible.sum()))


@dataclass(frozen=True, kw_only=True)
class RoundsTrainer(ForestTrainer):
    method: Callable[[Rounds, list[int]], Generator[Grown, None, None]]  # one of those below

    @property
    def has_independent_trees(self) -> bool:
        return False

    @property
    def leaves_rows_out(self) -> bool:
        return False  # every row's label has shaped the draws

    def train(self, examples: Examples) -> Fitted:
        if self.class_weight == "balanced_bootstrap":
            raise ValueError("class_weight='balanced_bootstrap' needs a forest. Use 'balanced'.")
        recipe = self.recipe(examples)
        if recipe.readout.pools:
            raise ValueError(
                "Each of these trees depends on every row's label, so out-of-bag rows cannot "
                "calibrate them. Fit with another estimate, then call calibrate(X, y) on held-out "
                "rows."
            )
        if self.oob_score and self.bootstrap and examples.validation.groups is not None:
            raise ValueError("Draws by weight take single rows, so oob_score cannot honour groups.")
        examples = examples._replace(validation=Validation(examples.target.sample_weights))
        plan = plan_for(recipe, examples)
        rounds, seeds = Rounds(plan), tree_seeds(draw_seed(recipe.random_state), recipe.n_trees)
        fitted = gather(self.method(rounds, seeds), plan, examples)
        return fitted.noting(trace=rounds.trace)


def ada_boost(rounds: Rounds, seeds: list[int]) -> Generator[Grown, None, None]:
    """AdaBoost.M1, by weighting or, if the plan's bags are drawn, by sampling."""
    by_sampling, errors = rounds.draws_rows, []
    log_factors = np.zeros(len(rounds.weights))
    for seed in seeds:
        factors = np.exp(np.maximum(log_factors - log_factors.max(), LEAST_LOG_WEIGHT))
        grown, wrong = (rounds.resample if by_sampling else rounds.reweigh)(seed, factors)
        weights = factors * rounds.weights
        error = float(weights[wrong].sum() / weights.sum())  # eq. 14

        if error < 0.5 - 1e-12:
            tree_weight = math.log((1 - error) / max(error, LEAST_ERROR))  # eq. 13
            errors.append(error)
            rounds.trace = Trace(errors=np.array(errors))
            yield grown._replace(weight=tree_weight)
            log_factors[wrong] += tree_weight  # eq. 12
            if error == 0:
                return
        elif seed == seeds[0]:
            warn(
                f"The first tree's error is {error:.1%}, and AdaBoost.M1 needs it under one half. "
                "The model is that tree alone; allow larger trees to boost them."
            )
            rounds.trace = Trace(errors=np.array([error]))
            yield grown
            return
        elif by_sampling:
            log_factors[:] = 0  # start afresh: another sample gives another tree
        else:
            return


def arc(rounds: Rounds, seeds: list[int]) -> Generator[Grown, None, None]:
    """Arc-x4."""
    misses = np.zeros(len(rounds.weights))
    for seed in seeds:
        grown, wrong = rounds.resample(seed, 1 + misses**4)  # eq. 16
        misses += wrong
        yield grown


def grow_window(
    first_size: float | None, increment: int | None, rounds: Rounds, seeds: list[int]
) -> Generator[Grown, None, None]:
    """C4.5's windowing. Only the last tree is kept."""
    (seed,) = seeds
    n_rows = int(rounds.eligible.sum())
    initial_size = count_rows(first_size or max(n_rows // 5, int(2 * math.sqrt(n_rows))), n_rows)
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
    sizes = np.cumsum([len(rows) for rows in additions])
    rounds.trace = Trace(sizes=sizes, rows=np.sort(np.concatenate(additions)))
    yield grown
