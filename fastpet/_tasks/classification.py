"""Classes: leaves count rows by class, and an estimate turns the counts into probabilities."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from scipy.special import xlogy

from .._data import labels as reading
from .._data.vectors import read_columns
from .._engine.draws import uniforms
from .._engine.nodes import sum_upwards
from .._model.leaves import Counts, Filling
from .._model.metrics import OF_CLASSES, Metric
from .._model.readouts import ESTIMATES, Readout
from .._model.splits import Splits
from .._model.state.arrays import read_reals, require
from .._model.tallies import Labels
from .._model.task import Target, Task
from .._model.tree import Tree
from .._types import Array, Data, Floats, State

MAX_CONFUSED = 100  # classes
BLIND_SHARE = 0.85  # with so many rows in one class, the error rate can hardly tell models apart


@dataclass(frozen=True, eq=False)
class Classification(Task):
    sorted_labels: tuple[Array, ...]  # of each output
    factors: tuple[Floats, ...]  # what `class_weight` multiplies each by

    name = "classification"
    number = "score"
    score_name = "accuracy"
    metrics = OF_CLASSES
    leaves_class = Counts

    def __post_init__(self) -> None:
        for classes in self.labels:  # users get them as `classes_`
            classes.flags.writeable = False

    @classmethod
    def learn(
        cls,
        y: Data,
        weights: Floats,
        class_weight: Any = None,
        n_outputs: int | None = None,
        balances_by_rows: bool = False,
    ) -> tuple[Self, Array]:
        """scikit-learn's trees and boosters balance classes by rows, and its forests by weight."""
        columns = read_columns(y, len(weights), n_outputs)
        classes, labels = zip(*map(reading.learn_classes, columns), strict=True)
        if isinstance(class_weight, str | None):
            class_weight = [class_weight] * len(columns)
        elif isinstance(class_weight, Mapping):
            class_weight = [class_weight]
        if len(class_weight) != len(columns):
            raise ValueError(
                f"y has {len(columns)} outputs, so class_weight needs a list of as many dicts, and "
                f"not {len(class_weight)}."
            )
        is_by_rows = balances_by_rows and "balanced" in class_weight
        totals = [np.bincount(x, np.ones(len(x)) if is_by_rows else weights) for x in labels]
        factors = tuple(map(reading.class_factors, class_weight, classes, totals))
        return cls(classes, factors), np.array(labels)

    @classmethod
    def condense(cls, y: Data, weights: Floats) -> tuple[Array, Floats]:
        classes, labels = reading.read_labels(y, len(weights))
        return classes, np.bincount(labels, weights)

    @cached_property
    def widths(self) -> tuple[int, ...]:
        return tuple(map(len, self.labels))

    @property
    def labels(self) -> tuple[Array, ...]:
        return self.sorted_labels

    @property
    def classes(self) -> Array:
        return self.labels[0]

    @property
    def column_names(self) -> Array:
        return self.classes

    @property
    def stakes(self) -> Floats | None:
        return np.concatenate(self.factors) if any(map(np.ptp, self.factors)) else None

    def rebalanced(self, y: Array, weights: Floats) -> Self:
        """With the factors that bring these rows' classes to the same total."""
        totals = (np.bincount(x, weights, width) for x, width in zip(y, self.widths, strict=True))
        return replace(self, factors=tuple(map(reading.balancing_factors, totals)))

    def read(self, y: Data, n_rows: int) -> Array:
        columns = read_columns(y, n_rows, self.n_outputs)
        return np.array(list(map(reading.known_labels, columns, self.labels)))

    def target(self, y: Array, sample_weights: Floats) -> Target:
        weights = sample_weights
        for labels, factors in zip(y, self.factors, strict=True):
            weights = weights * factors[labels] if (factors != 1).any() else weights
        if not weights.any():
            raise ValueError("class_weight leaves every row with a weight of zero.")
        y = np.ascontiguousarray(y)
        classes = tuple(map(Labels.of, y, self.widths))
        return Target(
            self, y, sample_weights, weights, labels=y, order=classes[0].order, classes=classes
        )

    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Counts:
        are_ones = weights is target.weights and target.is_unweighted
        return Counts.of(splits, leaves, target.classes, None if are_ones else weights)

    def filling(self, target: Target, max_nodes: int, is_weighted: bool) -> Filling | None:
        if self.n_outputs > 1:
            return None
        return Counts.filling(target.classes[0], max_nodes, is_weighted)

    def constrained(self, directions: Array) -> Array | None:
        found = super().constrained(directions)
        if len(self.classes) > 2:
            raise ValueError(f"monotonic_cst needs two classes, and y has {len(self.classes)}.")
        return found if len(self.classes) == 2 else None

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
        for ours, theirs in zip(self.labels, other.labels, strict=False):
            if not np.array_equal(ours, theirs):
                return f"different classes: {ours} and {theirs}"
        return super().mismatch(other)

    def readout(self, estimate: str, m: float | str) -> Readout:
        return _estimate(estimate, m if estimate == "m" else None, self.widths)

    def totals(self, target: Target) -> tuple[Floats, ...]:
        return tuple(np.bincount(x.of_row, target.weights, x.n_classes) for x in target.classes)

    def responses(self, target: Target, weights: Floats, most: int, seed: int) -> list[Floats]:
        """Each class against the rest or, if they are too many, random scores for the classes."""
        # Of two classes, the first says nothing that the second does not.
        telling = [[1] if width == 2 else range(width) for width in self.widths]
        if sum(map(len, telling)) <= most:
            pairs = zip(target.y, telling, strict=True)
            return [(y == k).astype(float) for y, classes in pairs for k in classes]
        outputs = np.resize(np.argsort(uniforms(seed, self.n_outputs)), most).tolist()
        return [uniforms(seed + 1 + i, self.widths[x])[target.y[x]] for i, x in enumerate(outputs)]

    def winners(self, predictions: Floats) -> Array:
        """Each output's first class with the highest probability, as outputs by rows."""
        return np.array([part.argmax(axis=1) for part in self.by_output(predictions)])

    def labels_of(self, y: Array) -> Array:
        """The user's labels for class numbers."""
        if len(y) == 1:
            return self.labels[0][y[0]]
        columns = [classes[numbers] for classes, numbers in zip(self.labels, y, strict=True)]
        are_alike = len({classes.dtype.kind for classes in self.labels}) == 1
        return np.stack(columns, axis=1, dtype=None if are_alike else object)

    def answer(self, predictions: Floats) -> Array:
        if len(self.labels) == 1:
            return self.labels[0][predictions.argmax(axis=1)]
        return self.labels_of(self.winners(predictions))

    def shaped(self, values: Floats) -> Floats:
        return values

    def metric_for(self, name: str | None, target: Target) -> tuple[str, Metric]:
        totals = np.bincount(target.y[0], target.sample_weights)
        if name is None and BLIND_SHARE < totals.max() / totals.sum() < 1:
            name = "brier_score"
        return self.metric_named(name)

    def confusion(self, y: Array, decided: Floats) -> Array | None:
        width = decided.shape[1]
        if self.n_outputs > 1 or width > MAX_CONFUSED:
            return None
        pairs = y[0] * width + decided.argmax(axis=1)
        return np.bincount(pairs, minlength=width**2).reshape(width, width)

    def score(
        self, y: Array, predictions: Floats, metric: Callable[[Any, Any], float] | None
    ) -> float:
        if metric:
            return float(metric(self.labels_of(y), self.answer(predictions)))
        return float((self.winners(predictions) == y).all(axis=0).mean())

    def to_state(self) -> State:
        pairs = zip(self.labels, self.factors, strict=True)
        return {"outputs": [{"classes": classes_to_state(x), "factors": y} for x, y in pairs]}

    @classmethod
    def from_state(cls, state: State) -> Self:
        classes = tuple(classes_from_state(output["classes"]) for output in state["outputs"])
        require(classes, "classes")
        pairs = zip(state["outputs"], classes, strict=True)
        return cls(classes, tuple(read_reals(x, "factors", y.shape, low=0) for x, y in pairs))


def balanced(y: Array, weights: Floats) -> Floats:
    """The weights, with every class brought to the same total."""
    factors = [reading.balancing_factors(np.bincount(labels, weights))[labels] for labels in y]
    return weights * np.prod(factors, axis=0)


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
