"""What training and the tools need of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import scipy.sparse as sp

from .._data.vectors import finite_numbers
from .._engine.draws import uniforms
from .._model.readouts import MEAN, Readout
from .._model.splits import Splits
from .._model.tallies import Labels
from .._model.tree import Leaves, Tree
from .._types import Array, Data, Floats, State
from .._warnings import warn
from .metrics import OF_NUMBERS, Metric

BLIND_SHARE = 0.85


@dataclass(frozen=True, eq=False)
class Target:
    """What trees are to predict for some rows, and how much each row matters."""

    task: "Task"
    y: Array  # as the task reads it, with the rows along the last axis
    sample_weights: Floats
    weights: Floats  # those, times the factors of the rows' classes
    groups: Array | None

    # What a criterion reads. _engine/grower/state.pxi explains them.
    values: Floats | None = None
    labels: Array | None = None
    order: Array | None = None

    classes: tuple[Labels, ...] = ()  # what leaves count, or the ranks of what they average

    @cached_property
    def is_unweighted(self) -> bool:
        return bool((self.weights == 1).all())


class LeftOut(NamedTuple):
    """The training rows that one tree never drew."""

    rows: Array
    leaves: Array  # of every training row
    counted: str  # whose targets the tree's leaves hold, as `estimation_set` names them


class Task(ABC):
    """A kind of target, with all that was learned of it before any tree grew.

    The defaults are those of a task whose leaves hold one number for each output.
    """

    name: ClassVar[str]  # in saved models
    number: ClassVar[str] = "mean"  # what a leaf's number is
    metrics: ClassVar[Mapping[str, Metric]] = OF_NUMBERS  # the first is the default
    has_counts: ClassVar[bool] = False  # whether leaves count rows by class

    @property
    @abstractmethod
    def widths(self) -> tuple[int, ...]:
        """How many columns each output has in a forest's predictions."""

    @abstractmethod
    def read(self, y: Data, n_rows: int) -> Array:
        """Check a user's y, and turn it into numbers."""

    @abstractmethod
    def target(self, y: Array, sample_weights: Floats, groups: Array | None) -> Target:
        """Prepare what `read` gave for growing trees."""

    @abstractmethod
    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Leaves:
        """What the leaves keep of the rows of positive weight."""

    @abstractmethod
    def score(
        self, y: Array, predictions: Floats, metric: Callable[[Any, Any], float] | None
    ) -> float:
        """Higher is better, unless a user's `metric` has it otherwise."""

    @abstractmethod
    def to_state(self) -> State: ...

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> Self: ...

    @classmethod
    def condense(cls, column: Array) -> tuple[Array, Floats]:
        """A few values of y, with weights, from which the same task would be learned."""
        return np.max(finite_numbers(column, "y"), keepdims=True), np.array([len(column)], float)

    @property
    def n_outputs(self) -> int:
        return len(self.widths)

    @property
    def n_ranks(self) -> int:
        """How many different members leaves can have, if they keep them."""
        return 0

    def truths(self, y: Array) -> list[Array]:
        """Each output's part of y, as metrics take it."""
        return list(y)

    def metric_named(self, name: str | None) -> tuple[str, Metric]:
        name = name or next(iter(self.metrics))
        if not isinstance(name, str) or name not in self.metrics:
            raise ValueError(
                f"For this model, metric must be one of {list(self.metrics)}, not {name!r}."
            )
        return name, self.metrics[name]

    def warn_if_blind(self, metric: str, y: Array, weights: Floats) -> None:
        """Where a metric can hardly tell one model from another on these rows."""
        if metric == "error_rate" and len(totals := np.bincount(y[0], weights)) > 1:
            share = totals.max() / totals.sum()
            if share > BLIND_SHARE:
                warn(
                    f"One class has {share:.0%} of the rows, so the error rate can hardly tell "
                    "models apart. Pass metric='roc_auc' or 'brier_score'."
                )

    def named_score(self, name: str, y: Array, predictions: Floats) -> float:
        """Unweighted, and averaged over the outputs."""
        score, weights = self.metric_named(name)[1].score, np.ones(len(predictions))
        pairs = zip(self.truths(y), self.by_output(predictions), strict=True)
        return float(np.mean([score(truth, part, weights) for truth, part in pairs]))

    def node_losses(self, tree: Tree, criterion: str) -> Floats:
        """Each node's weight times its impurity, averaged over the outputs; NaN if unknown."""
        return np.full(tree.splits.n_nodes, np.nan)

    def mismatch(self, other: "Task") -> str:
        """Why trees of the two cannot predict together; empty if they can."""
        if self.widths == other.widths:
            return ""
        return f"different numbers of outputs: {self.n_outputs} and {other.n_outputs}"

    def readout(self, estimate: str | None = None, m: float | str | None = None) -> Readout:
        return MEAN

    def totals(self, target: Target) -> list[Floats]:
        """For each output, the rows' weight in each of its columns."""
        return [target.weights.sum(keepdims=True)] * self.n_outputs

    def responses(self, target: Target, weights: Floats, most: int, seed: int) -> list[Floats]:
        """Numbers for each row, by whose means a category's levels can be put in order."""
        chosen = np.argsort(uniforms(seed, len(target.y)))[:most]
        return [target.y[output] for output in np.sort(chosen)]

    def balanced(self, target: Target, weights: Floats) -> Floats:
        """The weights, with every class brought to the same total."""
        return weights

    def answer(self, predictions: Floats) -> Array:
        """What `predict` returns."""
        return predictions[:, 0] if self.n_outputs == 1 else predictions

    def describe(self, tallies: sp.csr_array, totals: Floats, digits: int) -> str:
        """Some leaves' tallies together, in words."""
        mean = np.average(tallies.toarray()[:, 0], weights=totals)
        return f"{self.number} {mean:.{max(digits, len(str(int(mean))))}g}, weight {totals.sum():g}"

    def decided(self, probabilities: Floats, threshold: float | None) -> Floats:
        return probabilities

    def by_output(self, predictions: Floats) -> list[Floats]:
        if len(self.widths) == 1:
            return [predictions]
        return np.hsplit(predictions, np.cumsum(self.widths[:-1], dtype=int))

    def add_left_out(
        self,
        sums: list[tuple[Floats, Floats | None]],
        tree: Tree,
        left_out: LeftOut,
        target: Target,
        readout: Readout,
        weight: float,
    ) -> None:
        """Add a tree's predictions of rows that it never drew to each output's sums, and its
        counts to the pooled ones. No row's own target may have a part in them."""
        leaves = left_out.leaves[left_out.rows]
        for (numbers, _), tallies in zip(sums, tree.leaves.tallies, strict=True):
            numbers[left_out.rows, 0] += weight * tallies.numbers_at(leaves)
