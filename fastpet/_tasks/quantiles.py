"""Quantiles: regression whose leaves also keep their members (Meinshausen, 2006)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._data.vectors import finite_numbers, read_columns
from .._model.splits import Splits
from .._model.state.arrays import read_reals, require
from .._model.tallies import Labels, count_leaves
from .._model.tree import Leaves
from .._types import Array, Data, Floats, State
from .regression import Regression
from .task import Target, Task


@dataclass(frozen=True, eq=False)
class QuantileRegression(Regression):
    values: Floats  # the distinct targets, ascending

    name = "quantile regression"

    @classmethod
    def learn(cls, y: Data, weights: Floats) -> tuple[Self, Array]:
        numbers = finite_numbers(read_columns(y, len(weights), 1)[0], "y")
        return cls(1, np.unique(numbers[weights > 0])), numbers[np.newaxis]

    @property
    def n_ranks(self) -> int:
        return len(self.values)

    def target(self, y: Array, sample_weights: Floats, groups: Array | None) -> Target:
        ranks = np.searchsorted(self.values[:-1], y[0])
        return replace(
            super().target(y, sample_weights, groups), classes=(Labels.of(ranks, self.n_ranks),)
        )

    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Leaves:
        members = count_leaves(splits, leaves, target.classes[0], weights)
        return super().fill(splits, leaves, target, weights)._replace(members=members)

    def mismatch(self, other: Task) -> str:
        assert isinstance(other, QuantileRegression)
        return "" if np.array_equal(self.values, other.values) else "different training targets"

    def to_state(self) -> State:
        return {"values": self.values}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(1, read_ascending(state, "values"))


def read_ascending(state: State, name: str) -> Floats:
    values = read_reals(state, name, (len(state[name]),))
    require(len(values) and (np.diff(values) > 0).all(), name)
    return values
