"""Numbers: a leaf keeps the mean of its rows' targets, or under absolute error their median."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import kl_div
from sklearn.metrics import r2_score

from .._data.vectors import finite_numbers, read_columns
from .._engine.averaging import node_medians
from .._engine.nodes import parents, sum_upwards
from .._model.leaves import Filling, Vectors
from .._model.monotonic import means_below
from .._model.splits import Splits
from .._model.state.arrays import require
from .._model.tallies import Labels
from .._model.task import Target, Task
from .._model.tree import Tree
from .._types import Array, Data, Floats, State


@dataclass(frozen=True, eq=False)
class Regression(Task):
    n_targets: int

    name = "regression"

    @classmethod
    def learn(
        cls,
        y: Data,
        weights: Floats,
        n_outputs: int | None = None,
        criterion: str = "squared_error",
    ) -> tuple["Regression", Array]:
        columns = read_columns(y, len(weights), n_outputs)
        task = (BY_CRITERION[criterion] if cls is Regression else cls)(len(columns))
        return task, task._numbers(columns)

    @property
    def widths(self) -> tuple[int, ...]:
        return (1,) * self.n_targets

    def _numbers(self, columns: list[Array]) -> Floats:
        return np.array([finite_numbers(column, "y") for column in columns])

    def read(self, y: Data, n_rows: int) -> Array:
        return self._numbers(read_columns(y, n_rows, self.n_targets))

    def target(self, y: Array, sample_weights: Floats) -> Target:
        return Target(self, y, sample_weights, sample_weights, values=np.ascontiguousarray(y))

    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Vectors:
        assert target.values is not None
        return Vectors.of_means(splits, leaves, target.values, weights)

    def filling(self, target: Target, max_nodes: int, is_weighted: bool) -> Filling | None:
        if self.n_targets > 1 or type(self) is not Regression:  # whose leaves keep more than means
            return None
        assert target.values is not None
        return Vectors.filling(target.values[0], max_nodes)

    def divergences(self, means: Floats, centres: Floats) -> Floats:
        """What rows lose by being predicted `centres`, and not their own `means`."""
        return (means - centres) ** 2

    def node_losses(self, tree: Tree, criterion: str) -> Floats:
        assert isinstance(tree.leaves, Vectors)
        splits, covers, is_leaf = tree.splits, tree.covers(), tree.splits.is_leaf
        losses = np.zeros(splits.n_nodes)
        losses[is_leaf] = np.nan if tree.leaves.losses is None else tree.leaves.losses
        if tree.leaves.of_splits is not None:
            losses[~is_leaf] = tree.leaves.of_splits[:, -1]
            return losses
        # A split has its children's losses, and what they lose by sharing one mean.
        parent, added = parents(splits.nodes)[1:], np.zeros(splits.n_nodes)
        for tallies in tree.leaves.tallies:
            means = means_below(splits, covers, tallies.amounts[tallies.of_node])
            gaps = covers[1:] * self.divergences(means[1:], means[parent]) / self.n_targets
            added += np.bincount(parent, gaps, splits.n_nodes)
        return sum_upwards(splits.nodes, losses + added, True)

    def score(
        self, y: Array, predictions: Floats, metric: Callable[[Any, Any], float] | None
    ) -> float:
        if not metric and len(predictions) < 2:
            return np.nan
        return float((metric or r2_score)(self.answer(y.T), self.answer(predictions)))

    def to_state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        require(type(state["n_targets"]) is int and 0 < state["n_targets"] < 2**20, "outputs")
        return cls(state["n_targets"])


class PoissonRegression(Regression):
    """Counts and rates."""

    name = "poisson regression"

    def target(self, y: Array, sample_weights: Floats) -> Target:
        counted = y[:, sample_weights > 0]
        if (counted < 0).any():
            raise ValueError(
                f"criterion='poisson' is for counts and rates, but y has {counted.min():g}."
            )
        if not counted.any():
            raise ValueError("criterion='poisson' needs a target above zero, and y has only zeros.")
        return super().target(y, sample_weights)

    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Vectors:
        filled = super().fill(splits, leaves, target, weights)
        (rows,) = np.nonzero(weights > 0)
        numbers = filled.tallies[0].of_node[leaves[rows]]
        pairs = zip(target.y, filled.tallies, strict=True)
        of_rows = (
            sum(self.divergences(y[rows], x.amounts[numbers]) for y, x in pairs) / self.n_targets
        )
        return replace(
            filled, losses=np.bincount(numbers, weights[rows] * of_rows, splits.n_leaves)
        )

    def divergences(self, means: Floats, centres: Floats) -> Floats:
        losses: Floats = kl_div(means, centres)
        return losses


class MedianRegression(Regression):
    name = "median regression"
    number = "median"

    def target(self, y: Array, sample_weights: Floats) -> Target:
        ranked = tuple(map(rank_values, y))
        ranks = np.array([labels.of_row for labels in ranked])
        return replace(super().target(y, sample_weights), labels=ranks, classes=ranked)

    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Vectors:
        filled = super().fill(splits, leaves, target, weights)
        is_leaf = splits.is_leaf
        found = []
        for values, ranks in zip(target.y, target.classes, strict=True):
            rows = ranks.order[weights[ranks.order] > 0]
            found.append(node_medians(splits.nodes, leaves[rows], values[rows], weights[rows]))
        medians, losses = np.transpose(found, (1, 0, 2))
        return replace(
            filled.with_numbers(x[is_leaf] for x in medians),
            losses=losses.mean(axis=0)[is_leaf],
            of_splits=np.vstack([medians, losses.mean(axis=0)]).T[~is_leaf],
        )


def rank_values(values: Floats) -> Labels:
    distinct, ranks = np.unique(values, return_inverse=True)
    return Labels.of(ranks, len(distinct))


BY_CRITERION = {
    "squared_error": Regression,
    "friedman_mse": Regression,
    "poisson": PoissonRegression,
    "absolute_error": MedianRegression,
}


class SeveralQuantiles(Regression):
    """Each output is another quantile of one target."""

    name = "several quantiles"

    @classmethod
    def learn(
        cls, y: Data, weights: Floats, n_outputs: int | None = 1, criterion: str = ""
    ) -> tuple[Regression, Array]:
        task = cls(n_outputs or 1)
        return task, task.read(y, len(weights))

    def read(self, y: Data, n_rows: int) -> Array:
        return self._numbers(read_columns(y, n_rows, 1)).repeat(self.n_targets, axis=0)

    def shaped(self, values: Floats) -> Floats:
        return values
