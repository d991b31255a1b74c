"""Classes: leaves count rows by class, and an estimate turns the counts into probabilities."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import xlogy

from .._data import labels as reading
from .._data.vectors import read_columns
from .._engine.averaging import leaf_means
from .._engine.draws import uniforms
from .._engine.leaf_estimates import add_left_out
from .._engine.nodes import sum_upwards
from .._model.readouts import ESTIMATES, Readout, Vote
from .._model.splits import Splits
from .._model.state.arrays import read_reals, require
from .._model.tallies import Labels, count_leaves
from .._model.tree import Leaves, Tree
from .._printing import printable
from .._types import Array, Data, Floats, State
from .metrics import OF_CLASSES
from .own_labels import removals
from .task import LeftOut, Target, Task


@dataclass(frozen=True, eq=False)
class Classification(Task):
    classes: tuple[Array, ...]  # each output's labels, sorted
    factors: tuple[Floats, ...]  # what `class_weight` multiplies each by

    name = "classification"
    metrics = OF_CLASSES
    has_counts = True

    def __post_init__(self) -> None:
        for classes in self.classes:  # users get them as `classes_`
            classes.flags.writeable = False

    @classmethod
    def learn(cls, y: Data, weights: Floats, class_weight: Any) -> tuple[Self, Array]:
        """The task, and y as `read` would give it."""
        columns = read_columns(y, len(weights))
        classes, labels = zip(*map(reading.learn_classes, columns), strict=True)
        if isinstance(class_weight, str | None):
            class_weight = [class_weight] * len(columns)
        elif isinstance(class_weight, Mapping):
            if len(columns) > 1:
                raise ValueError(
                    "For multi-output, class_weight should be a list of dicts, or a string."
                )
            class_weight = [class_weight]
        if len(class_weight) != len(columns):
            raise ValueError(
                "For multi-output, number of elements in class_weight should match number of "
                f"outputs, but there are {len(class_weight)} for {len(columns)}."
            )
        totals = [np.bincount(column, weights) for column in labels]
        return cls(
            classes, tuple(map(reading.class_factors, class_weight, classes, totals))
        ), np.array(labels)

    @classmethod
    def condense(cls, column: Array) -> tuple[Array, Floats]:
        classes, labels = reading.learn_classes(column)
        return classes, np.bincount(labels).astype(float)

    @cached_property
    def widths(self) -> tuple[int, ...]:
        return tuple(map(len, self.classes))

    def read(self, y: Data, n_rows: int) -> Array:
        columns = read_columns(y, n_rows, self.n_outputs)
        return np.array(list(map(reading.known_labels, columns, self.classes)))

    def target(self, y: Array, sample_weights: Floats, groups: Array | None) -> Target:
        weights = sample_weights
        for labels, factors in zip(y, self.factors, strict=True):
            weights = weights * factors[labels] if (factors != 1).any() else weights
        if not weights.any():
            raise ValueError("class_weight leaves every row with a weight of zero.")
        classes = tuple(map(Labels.of, y, self.widths))
        return Target(self, y, sample_weights, weights, groups, None, y, classes[0].order, classes)

    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Leaves:
        if weights is target.weights and target.is_unweighted:
            return Leaves(tuple(count_leaves(splits, leaves, x, None) for x in target.classes))
        tallies = tuple(count_leaves(splits, leaves, x, weights) for x in target.classes)
        _, _, _, sizes, _ = leaf_means(splits.nodes, leaves, weights, weights)
        return Leaves(tallies, sizes=sizes.astype(np.min_scalar_type(sizes.max())))

    def node_losses(self, tree: Tree, criterion: str) -> Floats:
        covers, losses = tree.covers(), np.zeros(tree.splits.n_nodes)
        for tallies, width in zip(tree.leaves.tallies, self.widths, strict=True):
            by_class = tallies.own_counts(tree.splits, width).tocsc()
            for k in range(width):
                counts = sum_upwards(tree.splits.nodes, by_class[:, [k]].toarray().ravel())
                shares = counts / np.where(covers > 0, covers, 1)
                losses += (
                    counts * (1 - shares)
                    if criterion == "gini"
                    else -xlogy(counts, shares) / np.log(2)
                )
        return np.maximum(losses, 0) / self.n_outputs

    def mismatch(self, other: Task) -> str:
        assert isinstance(other, Classification)
        for ours, theirs in zip(self.classes, other.classes, strict=False):
            if not np.array_equal(ours, theirs):
                return f"different classes: {ours} and {theirs}"
        return super().mismatch(other)

    def readout(self, estimate: str | None = None, m: float | str | None = None) -> Readout:
        return _estimate(estimate, m if estimate == "m" else None, self.widths)

    def totals(self, target: Target) -> list[Floats]:
        return [np.bincount(x.of_row, target.weights, x.n_classes) for x in target.classes]

    def responses(self, target: Target, weights: Floats, most: int, seed: int) -> list[Floats]:
        """Each class against the rest or, if they are too many, random scores for the classes."""
        parts = [range(width == 2, width) for width in self.widths]
        if sum(map(len, parts)) <= most:
            return [
                (y == k).astype(float)
                for y, part in zip(target.y, parts, strict=True)
                for k in part
            ]
        outputs = np.resize(np.argsort(uniforms(seed, self.n_outputs)), most).tolist()
        return [uniforms(seed + 1 + i, self.widths[x])[target.y[x]] for i, x in enumerate(outputs)]

    def balanced(self, target: Target, weights: Floats) -> Floats:
        factors = [reading.balancing_factors(np.bincount(x, weights))[x] for x in target.y]
        return weights * np.prod(factors, axis=0)

    def winners(self, predictions: Floats) -> Array:
        """Each output's first class with the highest probability, as outputs by rows."""
        return np.array([part.argmax(axis=1) for part in self.by_output(predictions)])

    def decided(self, probabilities: Floats, threshold: float | None) -> Floats:
        """Probabilities whose most likely class is the one that a threshold picks."""
        if threshold is None:
            return probabilities
        if self.widths != (2,):
            raise ValueError(f"threshold needs one output of two classes, and y has {self.widths}.")
        is_second = probabilities[:, 1] >= threshold
        return np.column_stack([~is_second, is_second])

    def labels_of(self, y: Array) -> Array:
        """The user's labels for class numbers."""
        if len(y) == 1:
            return self.classes[0][y[0]]
        columns = [classes[numbers] for classes, numbers in zip(self.classes, y, strict=True)]
        are_alike = len({classes.dtype.kind for classes in self.classes}) == 1
        return np.stack(columns, axis=1, dtype=None if are_alike else object)

    def answer(self, predictions: Floats) -> Array:
        if len(self.classes) == 1:
            return self.classes[0][predictions.argmax(axis=1)]
        return self.labels_of(self.winners(predictions))

    def describe(self, tallies: sp.csr_array, totals: Floats, digits: int) -> str:
        counts, (classes,) = tallies.sum(axis=0), self.classes
        return ", ".join(
            f"{printable(classes[k])}: {counts[k]:.{max(digits, 7)}g}"
            for k in np.flatnonzero(counts)
        )

    def score(
        self, y: Array, predictions: Floats, metric: Callable[[Any, Any], float] | None
    ) -> float:
        if metric:
            return float(metric(self.labels_of(y), self.answer(predictions)))
        return float((self.winners(predictions) == y).all(axis=0).mean())

    def add_left_out(
        self,
        sums: list[tuple[Floats, Floats | None]],
        tree: Tree,
        left_out: LeftOut,
        target: Target,
        readout: Readout,
        weight: float,
    ) -> None:
        own = None if left_out.counted == "in_bag" else target.weights
        for outs, tallies, labels in zip(sums, tree.leaves.tallies, target.classes, strict=True):
            mass = None if isinstance(readout, Vote) else readout.mass_for(labels.n_classes)
            for counts, rows, spans in removals(tree.splits, tallies, labels, left_out, target):
                add_left_out(
                    counts, rows, left_out.leaves, spans, labels.of_row, own, mass, weight, *outs
                )

    def to_state(self) -> State:
        pairs = zip(self.classes, self.factors, strict=True)
        return {"outputs": [{"classes": classes_to_state(x), "factors": y} for x, y in pairs]}

    @classmethod
    def from_state(cls, state: State) -> Self:
        classes = tuple(classes_from_state(output["classes"]) for output in state["outputs"])
        require(classes, "classes")
        pairs = zip(state["outputs"], classes, strict=True)
        return cls(classes, tuple(read_reals(x, "factors", y.shape, low=0) for x, y in pairs))


@lru_cache
def _estimate(name: str, m: float | str | None, widths: tuple[int, ...]) -> Readout:
    if name == "laplace" or m == "n_classes":
        return ESTIMATES[name](float(widths[0]) if len(widths) == 1 else None)
    return ESTIMATES[name](float(m or 0))


def classes_to_state(classes: Array) -> Array | list[object]:
    return classes.tolist() if classes.dtype.kind in "OT" else classes


def classes_from_state(stored: Array | list[object]) -> Array:
    classes = np.array(stored, object) if isinstance(stored, list) else stored.copy()
    require(classes.ndim == 1 and 0 < len(classes) <= reading.MAX_CLASSES, "classes")
    require((classes[:-1] < classes[1:]).all(), "classes")
    return classes
