"""Anomalies (Liu, Ting and Zhou, 2008): random splits isolate an odd row in few steps.

There is no target. Trees grow on noise, which leaves every choice to chance. A leaf keeps the
length of its path, plus the steps that its rows would still have needed.
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np

from .._engine.draws import uniforms
from .._model.leaves import Vectors
from .._model.links import Halving, Link
from .._model.splits import Splits
from .._model.state.arrays import require
from .._model.task import Target, Task
from .._types import Array, Data, Floats, State

GRAIN = 2.0**20  # depths in such steps add up exactly, so equal rows score just -0.5


def exact_expected_depth(n_rows: Any) -> Floats:
    """Of a row among so many, in a tree of random splits that isolates them all."""
    n = np.maximum(n_rows, 1.0)
    harmonic = np.log(np.maximum(n - 1, 1)) + np.euler_gamma
    return np.where(n > 2, 2 * harmonic - 2 * (n - 1) / n, n - 1)


def expected_depth(n_rows: Any) -> Floats:
    return np.round(exact_expected_depth(n_rows) * GRAIN) / GRAIN


@dataclass(frozen=True, eq=False)
class Isolation(Task):
    n_drawn: int = 1  # rows for each tree
    cut: float = -0.5  # a row with a lower score is an anomaly

    name = "isolation"
    number = "path length"
    is_supervised = False
    metrics = {}  # noqa: RUF012

    @classmethod
    def learn(cls, y: Data, weights: Floats) -> tuple[Task, Array]:
        task = cls(int(np.count_nonzero(weights)))
        return task, task.read(None, len(weights))

    @property
    def widths(self) -> tuple[int, ...]:
        return (1,)

    @property
    def link(self) -> Link:
        return Halving(float(expected_depth(self.n_drawn)) or 1.0)

    def read(self, y: Data, n_rows: int) -> Array:
        return uniforms(0, n_rows)[np.newaxis]

    def target(self, y: Array, sample_weights: Floats) -> Target:
        return Target(self, y, sample_weights, sample_weights, values=y)

    def responses(self, target: Target, weights: Floats, most: int, seed: int) -> list[Floats]:
        """None, so that a split of many levels parts one from the rest."""
        return []

    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Vectors:
        filled = Vectors.of_means(splits, leaves, target.y, weights)
        lengths = splits.depths[splits.is_leaf] + expected_depth(filled.sizes)
        if self.n_drawn == 1:  # nothing tells rows apart, so all get the middle score
            lengths += 1
        return Vectors(filled.with_numbers([lengths]).tallies, filled.sizes)

    def answer(self, predictions: Floats) -> Array:
        return np.where(predictions[:, 0] < self.cut, -1, 1)

    def score(
        self, y: Array, predictions: Floats, metric: Callable[[Any, Any], float] | None
    ) -> float:
        return np.nan

    def mismatch(self, other: Task) -> str:
        assert isinstance(other, Isolation)
        if self.n_drawn != other.n_drawn:
            return f"trees of different sizes: {self.n_drawn} and {other.n_drawn} rows"
        return ""

    def to_state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        require(type(state["n_drawn"]) is int and state["n_drawn"] > 0, "sizes")
        return cls(state["n_drawn"], float(state["cut"]))
