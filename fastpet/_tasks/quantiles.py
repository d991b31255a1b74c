"""Quantiles: regression whose leaves also keep their members (Meinshausen, 2006)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._data.vectors import finite_numbers, read_columns
from .._model.leaves import Leaves, Members
from .._model.splits import Splits
from .._model.state.arrays import read_ascending
from .._model.tallies import Labels, count_leaves
from .._model.task import Target, Task
from .._types import Array, Data, Floats, State
from .regression import Regression


@dataclass(frozen=True, eq=False)
class QuantileRegression(Regression):
    values: Floats  # the distinct targets, ascending

    name = "quantile regression"
    leaves_class = Members

    @classmethod
    def learn(
        cls, y: Data, weights: Floats, n_outputs: int | None = 1, criterion: str = ""
    ) -> tuple[Self, Array]:
        numbers = finite_numbers(read_columns(y, len(weights), 1)[0], "y")
        return cls(1, np.unique(numbers[weights > 0])), numbers[np.newaxis]

    def target(self, y: Array, sample_weights: Floats) -> Target:
        ranks = Labels.of(np.searchsorted(self.values[:-1], y[0]), len(self.values))
        return replace(super().target(y, sample_weights), classes=(ranks,))

    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Members:
        ranks = count_leaves(splits, leaves, target.classes[0], weights)
        return Members.beside(
            super().fill(splits, leaves, target, weights), ranks, len(self.values)
        )

    def fits(self, leaves: Leaves) -> bool:
        return isinstance(leaves, Members) and leaves.n_ranks == len(self.values)

    def for_part(self, y: Array) -> Task:
        return QuantileRegression(1, np.unique(y))

    def joined(self, others: Sequence[Any]) -> Task:
        return self.for_part(np.concatenate([task.values for task in (self, *others)]))

    def adopter(self, source: Any) -> Callable[[Members], Leaves]:
        new_ranks = np.searchsorted(self.values, source.values)
        return lambda leaves: leaves.reranked(new_ranks, len(self.values))

    def to_state(self) -> State:
        return {"values": self.values}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(1, read_ascending(state, "values"))
