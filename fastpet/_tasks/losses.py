"""The losses that boosting lowers. Scores are what the trees add up to, as scores by rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import xlogy

from .._model.bags import draw_about
from .._model.links import IDENTITY, Exp, Link, Sigmoid, Softmax
from .._types import Array, Floats

Slopes = tuple[Array, Array | None]  # gradients, and curvatures unless all are 1
TINY = 1e-15
# Under a logarithmic link, a row that the model thinks all but impossible has a large gradient and
# next to no curvature, so Newton's step for its leaf overshoots without bound.
MAX_LOG_STEP, MAX_ODDS_STEP = 2.0, 4.0
HUBER_SHARE, HUBER_ROWS = 0.9, 10_000


def weighted_quantiles(values: Floats, weights: Floats, groups: Array, level: float) -> Floats:
    """For each group from 0 up, of which none is empty. Of two values, it takes the middle."""
    order = np.argsort(values)
    order = order[np.argsort(groups[order].astype(np.min_scalar_type(groups.max())), kind="stable")]
    passed, sizes = np.cumsum(weights[order]), np.bincount(groups)
    lasts = np.cumsum(sizes) - 1
    totals = np.diff(passed[lasts], prepend=0)
    wanted, slack = passed[lasts] - (1 - level) * totals, 1e-9 * totals
    places = np.searchsorted(passed, [wanted - slack, wanted + slack])
    middles: Floats = values[order[np.clip(places, lasts - sizes + 1, lasts)]].mean(axis=0)
    return middles


class Loss(ABC):
    name: ClassVar[str]
    link: ClassVar[Link] = IDENTITY
    refits_leaves: ClassVar[bool] = False  # where it has no curvature to size a step by
    max_step: ClassVar[float] = np.inf  # of a leaf, before the learning rate

    def check(self, y: Array, weights: Floats) -> None:  # noqa: B027
        """Refuse a target that is outside its range."""

    @abstractmethod
    def start(self, y: Array, weights: Floats) -> Floats:
        """The best constant scores."""

    def usual_curvature(self, y: Array, weights: Floats) -> float:
        """What limits on a leaf's curvature are measured in, so that y's unit changes nothing."""
        return 1.0

    def for_round(self, y: Array, scores: Floats, trained: Array) -> "Loss":
        """With any parameter that follows the errors of the `trained` rows."""
        return self

    @abstractmethod
    def slopes(self, y: Array, scores: Floats) -> Slopes: ...

    @abstractmethod
    def of_rows(self, y: Array, scores: Floats) -> Floats: ...

    def steps(self, residuals: Floats, weights: Floats, leaves: Array) -> Floats:
        """The best value for each leaf, if it refits them."""
        raise NotImplementedError


class SquaredError(Loss):
    name = "squared_error"

    def start(self, y: Array, weights: Floats) -> Floats:
        return np.array([np.average(y, weights=weights)])

    def slopes(self, y: Array, scores: Floats) -> Slopes:
        return scores - y, None

    def of_rows(self, y: Array, scores: Floats) -> Floats:
        return (scores[0] - y) ** 2 / 2


@dataclass(frozen=True)
class Quantile(Loss):
    level: float

    name = "quantile"
    refits_leaves = True

    def start(self, y: Array, weights: Floats) -> Floats:
        return self.steps(
            y[weights > 0], weights[weights > 0], np.zeros(np.count_nonzero(weights), int)
        )

    def slopes(self, y: Array, scores: Floats) -> Slopes:
        # Zero at a tie, or rows that sit on the prediction would look like those above it.
        return (y < scores) * (1 - self.level) - (y > scores) * self.level, None

    def of_rows(self, y: Array, scores: Floats) -> Floats:
        return np.maximum(self.level * (y - scores[0]), (1 - self.level) * (scores[0] - y))

    def steps(self, residuals: Floats, weights: Floats, leaves: Array) -> Floats:
        return weighted_quantiles(residuals, weights, leaves, self.level)


@dataclass(frozen=True)
class AbsoluteError(Quantile):
    level: float = 0.5

    name = "absolute_error"

    def of_rows(self, y: Array, scores: Floats) -> Floats:
        return np.abs(scores[0] - y)


@dataclass(frozen=True)
class Huber(AbsoluteError):
    """Squared up to `delta`, and absolute beyond. With no delta, each round takes the one that
    holds most of its errors, and rounds are compared by their absolute error."""

    delta: float | None = None

    name = "huber"

    def start(self, y: Array, weights: Floats) -> Floats:
        return AbsoluteError().start(y, weights)

    def for_round(self, y: Array, scores: Floats, trained: Array) -> Loss:
        some = draw_about(HUBER_ROWS, trained)
        sizes = np.abs(scores[0, some] - y[some])
        return Huber(delta=self.delta or np.quantile(sizes, HUBER_SHARE) or sizes.mean() or 1.0)

    def slopes(self, y: Array, scores: Floats) -> Slopes:
        assert self.delta is not None
        return np.clip(scores - y, -self.delta, self.delta), None

    def steps(self, residuals: Floats, weights: Floats, leaves: Array) -> Floats:
        """One step towards the least loss (Friedman, 2001), from a leaf's median if that is far."""
        assert self.delta is not None
        medians = super().steps(residuals, weights, leaves)
        starts = medians * (np.abs(medians) > self.delta)
        rests = residuals - starts[leaves]
        shares = weights * self.delta / np.maximum(np.abs(rests), self.delta)  # far rows weigh less
        return starts + np.bincount(leaves, shares * rests) / np.bincount(leaves, shares)


@dataclass(frozen=True)
class Tweedie(Loss):
    """Half the deviance of a target whose variance is its mean to this power."""

    power: float

    name = "tweedie"
    link = Exp()
    max_step = MAX_LOG_STEP

    def check(self, y: Array, weights: Floats) -> None:
        is_outside = (y <= 0 if self.power == 2 else y < 0) & (weights > 0)
        if is_outside.any():
            row, needed = int(is_outside.argmax()), "above" if self.power == 2 else "of at least"
            raise ValueError(
                f"loss={self.name!r} needs targets {needed} zero, but row {row} has {y[row]:g}."
            )
        if not y[weights > 0].any():
            raise ValueError(f"loss={self.name!r} needs a target above zero, and y has only zeros.")

    def start(self, y: Array, weights: Floats) -> Floats:
        return np.log([np.average(y, weights=weights) or TINY])

    def usual_curvature(self, y: Array, weights: Floats) -> float:
        """That of a row whose mean is a small target, since large ones may dwarf a whole series."""
        positive = y[(y > 0) & (weights > 0)]
        return float(np.quantile(positive, 0.25) ** (2 - self.power)) if len(positive) else 1.0

    def _terms(self, y: Array, scores: Floats) -> tuple[Floats, Floats]:
        """mean^(2 - power) and y mean^(1 - power)."""
        expected = np.exp((2 - self.power) * scores) if self.power < 2 else np.ones_like(scores)
        return expected, y * np.exp((1 - self.power) * scores) if self.power > 1 else y

    def slopes(self, y: Array, scores: Floats) -> Slopes:
        expected, observed = self._terms(y, scores)
        return expected - observed, (2 - self.power) * expected + (self.power - 1) * observed

    def of_rows(self, y: Array, scores: Floats) -> Floats:
        expected, observed = self._terms(y, scores[0])
        if self.power == 1:
            return expected - y - y * scores[0] + xlogy(y, y)
        if self.power == 2:
            return observed - 1 - np.log(np.maximum(observed, 1e-300))
        least = np.abs(y) ** (2 - self.power) / ((2 - self.power) * (self.power - 1))
        return expected / (2 - self.power) + observed / (self.power - 1) - least


@dataclass(frozen=True)
class Poisson(Tweedie):
    power: float = 1.0

    name = "poisson"


@dataclass(frozen=True)
class Gamma(Tweedie):
    power: float = 2.0

    name = "gamma"


def _curvatures_at(chances: Array) -> Array:
    """With a floor, so that a step stays finite where the model is certain and wrong."""
    curvatures = 1 - chances
    curvatures *= chances
    curvatures += TINY
    return curvatures


class BinaryLogLoss(Loss):
    """One score: the log odds of the second class. Slopes are float32, which NumPy is quick in."""

    name = "log_loss"
    link = Sigmoid()
    max_step = MAX_ODDS_STEP

    def start(self, y: Array, weights: Floats) -> Floats:
        return np.diff(ClassLogLoss(2).start(y, weights))

    def slopes(self, y: Array, scores: Floats) -> Slopes:
        signs = np.subtract(1, 2 * y, dtype=np.float32)
        margins = scores.astype(np.float32)
        margins *= signs
        # The chance of the wrong class keeps its digits however small it is.
        wrong = np.exp(np.negative(margins, out=margins), out=margins)
        wrong += 1
        np.reciprocal(wrong, out=wrong)
        return wrong * signs, _curvatures_at(wrong)

    def of_rows(self, y: Array, scores: Floats) -> Floats:
        margins = (scores[0] * (1 - 2 * y)).astype(np.float32)
        losses: Floats = np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins)))
        return losses


@dataclass(frozen=True)
class ClassLogLoss(Loss):
    """A score for each class."""

    n_classes: int

    name = "log_loss"
    link = Softmax()
    max_step = MAX_ODDS_STEP

    def start(self, y: Array, weights: Floats) -> Floats:
        logs = np.log(np.maximum(np.bincount(y, weights, self.n_classes) / weights.sum(), TINY))
        return logs - logs.mean()

    def _below_the_top(self, scores: Floats) -> Array:
        singles = scores.astype(np.float32)
        singles -= singles.max(axis=0)
        return singles

    def slopes(self, y: Array, scores: Floats) -> Slopes:
        shares = self._below_the_top(scores)
        np.exp(shares, out=shares)
        shares /= shares.sum(axis=0)
        curvatures = _curvatures_at(shares)
        shares -= y == np.arange(self.n_classes, dtype=y.dtype)[:, np.newaxis]
        return shares, curvatures

    def of_rows(self, y: Array, scores: Floats) -> Floats:
        below = self._below_the_top(scores)
        losses: Floats = np.log(np.exp(below).sum(axis=0)) - below[y, np.arange(len(y))]
        return losses


def log_loss_for(n_classes: int) -> Loss:
    return BinaryLogLoss() if n_classes == 2 else ClassLogLoss(n_classes)


PLAIN_LOSSES: dict[str, Loss] = {
    loss.name: loss for loss in (SquaredError(), AbsoluteError(), Huber(), Poisson(), Gamma())
}


def loss_named(name: str, quantile: float | None, power: float, delta: float | None) -> Loss:
    """From a regressor's parameters."""
    if name == "quantile":
        if quantile is None:
            raise ValueError("loss='quantile' needs the parameter quantile, between 0 and 1.")
        return Quantile(quantile)
    return (PLAIN_LOSSES | {"tweedie": Tweedie(power), "huber": Huber(delta=delta)})[name]
