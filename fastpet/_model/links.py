"""Links: the functions that turn sums over trees, rows by columns, into predictions."""

from dataclasses import asdict, dataclass
from typing import ClassVar, Self

import numpy as np
from scipy.special import expit

from .._types import Floats, State
from .state.arrays import require

SMOOTHING = 0.01  # added to a frequency before its logarithm is taken


@dataclass(frozen=True)
class Link:
    """A subclass has a name, and any positive numbers that it needs as fields."""

    name: ClassVar[str]
    takes: ClassVar[str] = "sum of the leaves"  # the unit of its input

    def __call__(self, scores: Floats) -> Floats:
        """It must leave `scores` as they are, and treat each row by itself."""
        raise NotImplementedError

    def to_state(self) -> State:
        return {"name": self.name, **asdict(self)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        numbers = {key: float(value) for key, value in state.items() if key != "name"}
        require(all(0 < number < np.inf for number in numbers.values()), "links")
        return cls(**numbers)


class Identity(Link):
    name = "identity"

    def __call__(self, scores: Floats) -> Floats:
        return scores


class Logarithm(Link):
    """Frequencies as scores that can be added to others."""

    name = "logarithm"

    def __call__(self, scores: Floats) -> Floats:
        return np.log(scores + SMOOTHING)


class SecondClass(Link):
    """The log odds of the second of two classes, as a score for each."""

    name = "second class"

    def __call__(self, scores: Floats) -> Floats:
        return np.hstack([np.zeros_like(scores), scores])


class Sigmoid(Link):
    """For each output, the log odds of the second of two classes, as a probability for each."""

    name = "sigmoid"
    takes = "log odds"

    def __call__(self, scores: Floats) -> Floats:
        both = np.empty((len(scores), 2 * scores.shape[1]))
        both[:, 0::2], both[:, 1::2] = -scores, scores
        probabilities: Floats = expit(both, out=both)
        return probabilities


class Exp(Link):
    name = "exp"
    takes = "log of the prediction"

    def __call__(self, scores: Floats) -> Floats:
        return np.exp(scores)


class Floor(Link):
    """For a target that is never negative."""

    name = "floor"
    takes = "prediction before its floor at zero"

    def __call__(self, scores: Floats) -> Floats:
        return np.maximum(scores, 0)


class Ascending(Link):
    """Quantiles, put in order where they cross (Chernozhukov and others, 2010)."""

    name = "ascending"

    def __call__(self, scores: Floats) -> Floats:
        return np.sort(scores, axis=1)


class Ratio(Link):
    """The first column over the second, or zero where that is."""

    name = "ratio"

    def __call__(self, scores: Floats) -> Floats:
        return scores[:, :1] / np.where(scores[:, 1:] == 0, np.inf, scores[:, 1:])


class Softmax(Link):
    name = "softmax"
    takes = "log odds"

    def __call__(self, scores: Floats) -> Floats:
        return softmax(scores.T.copy())


@dataclass(frozen=True)
class Halving(Link):
    """-2^(-x / unit): from -1 for a path of no length, half as far from 0 with each unit."""

    unit: float

    name = "halving"
    takes = "path length"

    def __call__(self, scores: Floats) -> Floats:
        return -np.exp2(-np.maximum(scores, 0) / self.unit)


IDENTITY = Identity()


LINKS = {  # as saved models name them
    x.name: x
    for x in (
        Identity,
        Logarithm,
        SecondClass,
        Sigmoid,
        Exp,
        Floor,
        Ascending,
        Ratio,
        Softmax,
        Halving,
    )
}


def link_from_state(state: State) -> Link:
    return LINKS[state["name"]].from_state(state)


def over_classes(values: Floats) -> Floats:
    """Each column's sum, always added from the top: `sum` takes another order for one column."""
    totals: Floats = values.sum(axis=0) if values.shape[1] != 1 else values.cumsum(axis=0)[-1]
    return totals


def softmax(scores: Floats) -> Floats:
    """From scores, classes by rows, which it overwrites, to probabilities, rows by classes."""
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores /= over_classes(scores)
    return scores.T.copy()
