"""A treatment's effect on each row (Athey, Tibshirani and Wager, 2019).

y is two rows: the outcome and the treatment w, each less what the columns predict of it. A leaf
keeps the means of w y and of w w. The forest averages both, and their ratio is the effect.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.special import erfcx

from ..._engine.nodes import parents, sum_upwards
from ..._model.leaves import Vectors
from ..._model.links import Ratio
from ..._model.model import Model
from ..._model.splits import Splits
from ..._model.tallies import Tallies
from ..._model.task import Target, Task
from ..._tasks.regression import Regression
from ..._types import Array, Data, Floats, State
from .study import Study

EMPTY_WEIGHT = 1e-9  # of a leaf that no counted row reaches, as a share of a row's
NO_TREATMENT = "This tool has no place for the treatment that a CausalForest needs."


def common_effect(y: Floats, weights: Floats) -> float:
    return float(np.sum(weights * y[1] * y[0]) / (np.sum(weights * y[1] ** 2) or 1))


@dataclass(frozen=True, eq=False)
class Effects(Task):
    study: Study

    name = "effects"
    number = "effect"
    score_name = "R score"
    metrics = {}  # noqa: RUF012
    link = Ratio()

    @classmethod
    def learn(cls, y: Data, weights: Floats) -> tuple[Task, Array]:
        """Only the outcome, since effects are known once it and the treatment are centred."""
        return Regression.learn(y, weights, 1)

    @property
    def widths(self) -> tuple[int, ...]:
        return (1,)

    @property
    def column_names(self) -> list[str]:
        return ["treatment * outcome", "treatment squared"]

    def read(self, y: Data, n_rows: int) -> Array:
        raise ValueError(NO_TREATMENT)

    def target(self, y: Array, sample_weights: Floats) -> Target:
        deviations = y[:, sample_weights > 0].std(axis=1, keepdims=True)
        target = Target(self, y, sample_weights, sample_weights)
        return target.growing_on(y / np.where(deviations > 0, deviations, 1))

    def totals(self, target: Target) -> tuple[Floats, ...]:
        return super().totals(target) * 2

    def responses(self, target: Target, weights: Floats, most: int, seed: int) -> list[Floats]:
        """Each row's influence on the common effect."""
        assert target.values is not None
        y, w = target.values
        return [w * (y - common_effect(target.values, weights) * w)]

    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Vectors:
        """A leaf that no counted row reaches shows its nearest ancestor that some do."""
        (rows,) = np.nonzero(weights)
        (y, w), weights, leaves = target.y[:, rows], weights[rows], leaves[rows]
        totals, *sums = (
            sum_upwards(splits.nodes, np.bincount(leaves, x, splits.n_nodes))
            for x in (weights, weights * w * y, weights * w * w)
        )
        shown, parent = np.flatnonzero(splits.is_leaf), parents(splits.nodes)
        own = np.maximum(totals[shown], EMPTY_WEIGHT * weights.min())
        while (is_empty := totals[shown] == 0).any():
            shown = np.where(is_empty, parent[shown], shown)
        means = [x[shown] / totals[shown] for x in sums]
        return Vectors((Tallies.of_numbers(splits.leaf_numbers, means[0], own),)).with_numbers(
            means
        )

    def score(
        self, y: Array, predictions: Floats, metric: Callable[[Any, Any], float] | None
    ) -> float:
        """The share of the squared error under a common effect that the rows' own remove."""
        effects = predictions[:, 0], common_effect(y, np.ones(y.shape[1]))
        own, common = (np.sum((y[0] - x * y[1]) ** 2) for x in effects)
        return float(1 - own / common) if common else 0.0

    def to_state(self) -> State:
        return self.study.to_state()

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(Study.from_state(state))


def effects_and_errors(model: Model, X: Data) -> Floats:
    """Rows by the effect and its standard error, by the bootstrap of little bags.

    The effect t makes the trees' mean of u = w y - t w w zero. Each pair shares a half of the rows,
    so the covariance of u within pairs is the variance over halves, which is that over samples.
    Being noisy, it is replaced by its posterior mean under a flat prior on positive variances.
    """
    forest = model.forest
    n_paired = len(forest.trees) // 2 * 2

    def of_leaves(leaves: Array) -> Floats:
        products, squares = np.empty((2, *leaves.T.shape))
        for number, (tree, nodes) in enumerate(zip(forest.trees, leaves.T, strict=True)):
            products[number], squares[number] = (x.numbers_at(nodes) for x in tree.leaves.tallies)
        # Added in one order, whatever the number of rows.
        totals = [x.cumsum(axis=0)[-1] for x in (products, squares)]
        effects = Ratio()(np.column_stack(totals))[:, 0]
        pulls = (products - effects * squares) * len(squares) / np.maximum(totals[1], 1e-300)
        first, second = pulls[0:n_paired:2].T.copy(), pulls[1:n_paired:2].T.copy()
        between, within = ((first + x * second) ** 2 for x in (1, -1))
        between, within = between.mean(axis=1) / 4, within.mean(axis=1) / 4
        noise = np.maximum(between, within) * np.sqrt(4 / n_paired)
        ratio = (between - within) / np.maximum(noise, 1e-300)
        variances = noise * (ratio + np.sqrt(2 / np.pi) / erfcx(-ratio / np.sqrt(2)))
        # The trees' own noise adds to the error too.
        return np.column_stack([effects, np.sqrt(variances + 2 * between / n_paired)])

    return model.leaves(X, of_leaves)
