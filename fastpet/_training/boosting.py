"""Gradient boosting (Friedman, 2001) of small trees, in bags that each hold out a fold of the rows.

The bags grow in step, and stop together when their held-out rows stop improving.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from .._engine.draws import uniforms
from .._model.bags import tree_seeds
from .._model.leaves import Vectors
from .._model.task import Target
from .._model.tree import Tree
from .._tasks.regression import Regression
from .._threads import Cancel, map_in_threads
from .._types import Array, Floats
from .growth import Grower, Plan

N_BAGS = 5
ROUNDS_AT_ONCE = 5
MAX_ROUNDS = 600
ROW_SHARE = 0.5  # of a bag's rows, for each tree
PRIOR_ROWS = 2.0  # added to each leaf's curvature
LEAST_GAIN = 0.002  # as a share of the loss, over the last quarter of the rounds


class Loss(NamedTuple):
    """Squared error, or the log loss of scores: one for two classes, and otherwise one each."""

    truths: Floats  # scores by rows: the targets, or 1 for a row's class
    is_logistic: bool

    @classmethod
    def of(cls, target: Target) -> "Loss":
        if target.task.classes is None:
            return cls(target.y, False)
        (width,) = target.task.widths
        return cls((target.y == np.arange(width == 2, width)[:, np.newaxis]).astype(float), True)

    def start(self, weights: Floats) -> Floats:
        means: Floats = np.average(self.truths, axis=1, weights=weights)
        if not self.is_logistic:
            return means
        means = np.clip(means, 1e-6, 1 - 1e-6)
        return np.log(means / (1 - means) if len(means) == 1 else means)

    def expected(self, scores: Floats) -> Floats:
        if not self.is_logistic:
            return scores
        probabilities: Floats = expit(scores) if len(scores) == 1 else softmax(scores, axis=0)
        return probabilities

    def value(self, scores: Floats, weights: Floats) -> float:
        expected = self.expected(scores)
        if not self.is_logistic:
            return float(np.average((self.truths[0] - expected[0]) ** 2, weights=weights))
        of_truth = (self.truths * expected).sum(axis=0)
        if len(scores) == 1:
            of_truth += (1 - self.truths[0]) * (1 - expected[0])
        return float(np.average(-np.log(of_truth + 1e-15), weights=weights))


class _Bag:
    def __init__(self, plan: Plan, loss: Loss, is_held_out: Array, rate: float, seed: int) -> None:
        self.loss, self.is_held_out, self.rate = loss, is_held_out, rate
        self.weights = plan.target.weights / plan.target.weights[plan.target.weights > 0].mean()
        self.start = loss.start(self.weights * ~is_held_out)
        self.scores = np.repeat(self.start[:, np.newaxis], len(is_held_out), axis=1)
        self.residuals = np.empty_like(self.scores)  # the grower reads each round's from here
        target = Regression(len(self.start)).target(self.residuals, self.weights)
        self.plan = replace(plan, target=target, reports_leaves=True)
        self.seeds, self.trees = iter(tree_seeds(seed, MAX_ROUNDS)), list[Tree]()
        self.grower: Grower | None = None

    def advance(self, cancel: Cancel | None) -> None:
        self.grower = self.grower or Grower(self.plan)
        for _ in range(ROUNDS_AT_ONCE):
            if cancel and cancel.is_set():
                return
            self.trees.append(self._grow(self.grower, next(self.seeds)))

    def _grow(self, grower: Grower, seed: int) -> Tree:
        expected = self.loss.expected(self.scores)
        np.subtract(self.loss.truths, expected, out=self.residuals)
        drawn = ~self.is_held_out & (uniforms(seed, len(self.weights)) < ROW_SHARE)
        weights = self.weights * drawn
        if not weights.any():
            drawn, weights = ~self.is_held_out, self.weights * ~self.is_held_out
        tree, leaves, *_ = grower.grow(seed, drawn)
        numbers, steps = tree.tallies.of_node[leaves], []
        for scores, means, tallies in zip(self.scores, expected, tree.leaves.tallies, strict=True):
            curvatures = tallies.totals
            if self.loss.is_logistic:
                curvatures = np.bincount(numbers, weights * means * (1 - means), len(curvatures))
            step = (
                self.rate * tallies.amounts * tallies.totals / (curvatures + PRIOR_ROWS)
            )  # Newton's
            scores += step[numbers]
            steps.append(tallies._replace(amounts=step))
        return tree._replace(leaves=Vectors(tuple(steps)))


def shifted(tree: Tree, shifts: Floats) -> Tree:
    """The tree, with a constant added to each output."""
    pairs = zip(tree.leaves.tallies, shifts, strict=True)
    return tree._replace(leaves=Vectors(tuple(x._replace(amounts=x.amounts + y) for x, y in pairs)))


def boost(
    plan: Plan, folds: Array, rate: float, seed: int, n_threads: int
) -> tuple[list[Tree], Floats]:
    """Trees whose sum is N_BAGS times the score; and each row's held-out scores, as scores by rows.

    The plan must have N_BAGS units to draw.
    """
    weights, loss = plan.target.weights, Loss.of(plan.target)
    bags = [_Bag(plan, loss, folds == fold, rate, seed + 1 + fold) for fold in range(N_BAGS)]
    values: list[float] = []
    while len(values) * ROUNDS_AT_ONCE < MAX_ROUNDS:
        map_in_threads(_Bag.advance, bags, n_threads)
        scores = sum(bag.scores * bag.is_held_out for bag in bags)
        values.append(loss.value(np.asarray(scores), weights))
        if values[-1] == min(values):
            n_rounds, held_out = len(values) * ROUNDS_AT_ONCE, np.asarray(scores)
        earlier = values[: min(len(values) * 3 // 4, len(values) - 3)]
        if len(values) > 3 and min(values) >= min(earlier) * (1 - LEAST_GAIN) - 1e-4 * values[0]:
            break
    trees = [[shifted(bag.trees[0], bag.start), *bag.trees[1:n_rounds]] for bag in bags]
    return [tree for of_bag in trees for tree in of_bag], held_out
