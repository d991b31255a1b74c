"""What training and the tools need of a task."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from .._data.vectors import finite_numbers, read_columns
from .._engine.draws import uniforms
from .._types import Array, Data, Floats, State
from .leaves import Filling, Leaves, Vectors
from .links import IDENTITY, Link
from .metrics import OF_NUMBERS, Metric
from .splits import Splits
from .tallies import Labels
from .tree import Tree


@dataclass(frozen=True, eq=False)
class Target:
    """What trees are to predict for some rows, and how much each row matters."""

    task: "Task"
    y: Array  # as the task reads it, with the rows along the last axis
    sample_weights: Floats
    weights: Floats  # those, times the factors of the rows' classes
    offsets: Floats | None = None  # that are added to the trees' sum, as scores by rows

    # What a criterion reads. _engine/grower/state.pxi explains them.
    values: Floats | None = None
    labels: Array | None = None
    order: Array | None = None

    classes: tuple[Labels, ...] = ()  # what leaves count, or the ranks of what they average

    def growing_on(self, values: Floats) -> "Target":
        """With other numbers than y for trees to split by and average, as outputs by rows."""
        if len(rows := np.flatnonzero(~np.isfinite(values).all(axis=0))):
            raise ValueError(f"Row {rows[0]}'s target is outside the range of {self.task.name!r}.")
        return replace(self, values=np.ascontiguousarray(values, np.float64))

    @cached_property
    def is_unweighted(self) -> bool:
        return bool((self.weights == 1).all())


class Task(ABC):
    """A kind of target, with all that was learned of it before any tree grew.

    The defaults are those of a task that predicts one number for each output.
    """

    name: ClassVar[str]  # in saved models
    number: ClassVar[str] = "mean"  # what a leaf's number is
    score_name: ClassVar[str] = "R squared"
    metrics: ClassVar[Mapping[str, Metric]] = OF_NUMBERS  # the first is the default
    is_supervised: ClassVar[bool] = True
    leaves_class: ClassVar[type[Leaves]] = Vectors

    # Reading the target.

    @classmethod
    def learn(cls, y: Data, weights: Floats) -> tuple["Task", Array]:
        """The task, and y as `read` would give it. A subclass may take options too."""
        raise NotImplementedError

    @property
    @abstractmethod
    def widths(self) -> tuple[int, ...]:
        """How many columns each output has in a model's predictions."""

    @abstractmethod
    def read(self, y: Data, n_rows: int) -> Array:
        """Check a user's y, and turn it into numbers."""

    @abstractmethod
    def target(self, y: Array, sample_weights: Floats) -> Target:
        """Prepare what `read` gave for growing trees."""

    @abstractmethod
    def to_state(self) -> State: ...

    @classmethod
    @abstractmethod
    def from_state(cls, state: State) -> Self: ...

    @property
    def n_outputs(self) -> int:
        return len(self.widths)

    # Growing trees.

    @abstractmethod
    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Leaves:
        """What the leaves keep of the rows of positive weight."""

    def filling(self, target: Target, max_nodes: int, is_weighted: bool) -> Filling | None:
        """The same, as a kernel that the grower runs itself; None if it takes more than one."""
        return None

    def totals(self, target: Target) -> tuple[Floats, ...]:
        """For each output of the leaves, the rows' weight in each of its columns."""
        return (target.weights.sum(keepdims=True),) * self.n_outputs

    def responses(self, target: Target, weights: Floats, most: int, seed: int) -> list[Floats]:
        """Numbers for each row, by whose means a category's levels can be put in order."""
        chosen = np.argsort(uniforms(seed, len(target.y)))[:most]
        return [target.y[output] for output in np.sort(chosen)]

    def constrained(self, directions: Array) -> Array | None:
        """The monotonic constraints to grow under, given those that were asked for."""
        if self.n_outputs > 1:
            raise ValueError(f"monotonic_cst needs one output, and y has {self.n_outputs}.")
        return directions if directions.any() else None

    def check_threshold(self, threshold: float | None) -> None:
        if threshold is not None and (self.classes is None or self.widths != (2,)):
            raise ValueError(f"threshold needs one output of two classes, and y has {self.widths}.")

    def node_losses(self, tree: Tree, criterion: str) -> Floats:
        """Each node's weight times its impurity, averaged over the outputs; NaN if unknown."""
        return np.full(tree.splits.n_nodes, np.nan)

    def fits(self, leaves: Leaves) -> bool:
        """Whether a plain forest of this task could have such leaves."""
        return type(leaves) is self.leaves_class

    # Answering.

    @property
    def link(self) -> Link:
        """From the mean of the leaves to predictions. All arithmetic on that mean belongs here,
        where every tool will find it."""
        return IDENTITY

    @property
    def labels(self) -> tuple[Array, ...]:
        """Of each output's classes, if there are any."""
        return ()

    @property
    def classes(self) -> Array | None:
        """The first output's labels, if it has any."""
        return self.labels[0] if self.labels else None

    @property
    def stakes(self) -> Floats | None:
        """How much each column counts in a decision, unless all count the same."""
        return None

    @property
    def column_names(self) -> Any:
        """Of the first output's columns, for showing leaves."""
        return [self.number]

    def by_output(self, predictions: Floats) -> list[Floats]:
        if len(self.widths) == 1:
            return [predictions]
        return np.hsplit(predictions, np.cumsum(self.widths[:-1], dtype=int))

    def shaped(self, values: Floats) -> Floats:
        """As users get anything whose last axis has the model's columns."""
        return values[..., 0] if self.n_outputs == 1 else values

    def answer(self, predictions: Floats) -> Array:
        """What `predict` returns: the same numbers, or labels for them."""
        return self.shaped(predictions)

    # Scoring.

    @abstractmethod
    def score(
        self, y: Array, predictions: Floats, metric: Callable[[Any, Any], float] | None
    ) -> float:
        """Higher is better, unless a user's `metric` has it otherwise."""

    def truths(self, y: Array) -> list[Array]:
        """Each output's part of y, as metrics take it."""
        return list(y)

    def metric_named(self, name: str | None) -> tuple[str, Metric]:
        if not self.metrics:
            raise ValueError(f"A model for {self.name} has no metric to be scored by.")
        name = name or next(iter(self.metrics))
        if not isinstance(name, str) or name not in self.metrics:
            raise ValueError(
                f"For this model, metric must be one of {list(self.metrics)}, not {name!r}."
            )
        return name, self.metrics[name]

    def metric_for(self, name: str | None, target: Target) -> tuple[str, Metric]:
        """The same, where the default may depend on the rows."""
        return self.metric_named(name)

    def named_score(self, name: str, y: Array, predictions: Floats) -> float:
        """Unweighted, and averaged over the outputs."""
        score, weights = self.metric_named(name)[1].score, np.ones(len(predictions))
        pairs = zip(self.truths(y), self.by_output(predictions), strict=True)
        return float(np.mean([score(truth, part, weights) for truth, part in pairs]))

    def confusion(self, y: Array, decided: Floats) -> Array | None:
        return None

    # Joining forests that grew apart.

    @classmethod
    def condense(cls, y: Data, weights: Floats) -> tuple[Array, Floats]:
        """A few values of y, with weights, from which the parts of a table can agree on a task."""
        numbers = finite_numbers(read_columns(y, len(weights), 1)[0], "y")
        return np.max(numbers, keepdims=True), weights.sum(keepdims=True)

    def for_part(self, y: Array) -> "Task":
        """The task for one part of the table, given what `read` made of its y."""
        return self

    def mismatch(self, other: "Task") -> str:
        """Why trees of the two cannot predict together; empty if they can."""
        if self.widths != other.widths:
            return f"different numbers of outputs: {self.n_outputs} and {other.n_outputs}"
        return "" if self.link == other.link else f"different links: {self.link} and {other.link}"

    def joined(self, others: Sequence["Task"]) -> "Task":
        return self

    def adopter(self, source: "Task") -> Callable[[Any], Leaves]:
        """How the leaves of one of the tasks that were joined become this one's."""
        return lambda leaves: leaves
