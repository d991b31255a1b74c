"""What boosting lowers. Scores are what the trees add up to, as scores by rows."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from .._engine.booster.baseline import Kernel, find_losses, find_slopes
from .._model.bags import draw_about
from .._model.links import IDENTITY, Ascending, Exp, Link, Sigmoid, Softmax
from .._model.task import Target, Task
from .._types import Array, Floats

Slopes = tuple[Array, Array | None]  # gradients, and curvatures unless all are 1
Head = tuple["Objective", Floats, slice]  # with its y, and which of the scores are its own
TINY = 1e-15
# Under a logarithmic link, a row that the model thinks all but impossible has a large gradient and
# next to no curvature, so Newton's step for its leaf overshoots without bound.
MAX_LOG_STEP, MAX_ODDS_STEP = 2.0, 4.0
# A leaf of rows that the model is sure of has next to no curvature either, and would make it surer
# in every round. So it gets the curvature of one more row, whose class is a toss-up.
ODDS_L2 = 0.25
HUBER_SHARE, HUBER_ROWS = 0.9, 10_000
NEWTON_STEPS = 12


class Objective(ABC):
    """A subclass gives `start`; and a `formula` that a kernel has, or `slopes` and `of_rows`."""

    name: ClassVar[str]
    link: ClassVar[Link] = IDENTITY
    refits_leaves: ClassVar[bool] = False  # by `steps`, where it has no curvature to size them by
    max_step: ClassVar[float] = np.inf  # of a leaf, before the learning rate
    l2: ClassVar[float] = 0.0  # added to a leaf's curvature, unless the user says
    has_value: ClassVar[bool] = True  # by which fits can be stopped
    is_thread_safe: ClassVar[bool] = True
    is_by_group: ClassVar[bool] = False  # whether a row's loss depends on the rest of its group

    def bound_to(self, target: Target, groups: Array | None) -> tuple["Objective", Floats]:
        """For these rows; and their y as it takes it."""
        self.check(target.y[0], target.weights)
        return self, self.targets_of(target)

    def targets_of(self, target: Target) -> Floats:
        return np.ascontiguousarray(target.y[0], np.float64)

    def check(self, y: Array, weights: Floats, is_whole: bool = True) -> None:  # noqa: B027
        """Refuse a target outside its range."""

    def heads(self, y: Floats) -> list[Head]:
        """The objectives that it is made of: one for all scores, or one for each."""
        return [(self, y, slice(None))]

    @abstractmethod
    def start(self, y: Array, weights: Floats) -> Floats:
        """The best constant scores."""

    def start_beside(self, y: Array, weights: Floats, offsets: Floats) -> Floats:
        """The same, where they are added to these offsets."""
        if self.link == IDENTITY:
            return self.start(y - offsets[0], weights)
        start = self.start(y, weights) - np.average(offsets, axis=1, weights=weights)
        for _ in range(NEWTON_STEPS):
            gradients, curvatures = self.slopes(y, offsets + start[:, np.newaxis])
            sizes = np.ones_like(gradients) if curvatures is None else curvatures
            steps = (gradients * weights).sum(axis=1) / ((sizes * weights).sum(axis=1) + TINY)
            start = start - np.clip(steps, -1, 1) / min(len(start), 2)
        return start

    def usual_curvature(self, y: Array, weights: Floats) -> float:
        """What limits on a leaf's curvature are measured in, so that y's unit changes nothing."""
        return 1.0

    def for_round(self, y: Array, scores: Floats, trained: Array) -> "Objective":
        """With any parameter that follows the errors of the `trained` rows."""
        return self

    @property
    def formula(self) -> tuple[str, float] | None:
        """Its name and parameter in slopes.pxi and losses.pxi, of _engine/booster."""
        return None

    def slopes(self, y: Array, scores: Floats) -> Slopes:
        assert self.formula is not None
        return find_slopes(*self.formula, y, scores)

    def of_rows(self, y: Array, scores: Floats) -> Floats:
        assert self.formula is not None
        y, scores = (np.ascontiguousarray(x, np.float64) for x in (y, scores))
        return find_losses(*self.formula, y, scores, np.arange(len(y)))

    def total(
        self, kernel: Kernel, y: Floats, scores: Floats, rows: Array, weights: Floats
    ) -> float:
        """The weighted sum of some rows' losses."""
        if self.formula:
            return kernel.total_loss(*self.formula, y, scores, rows, weights)
        losses = self.of_rows(y[..., rows], scores.take(rows, axis=1))
        return float(np.einsum("i,i", losses, weights))

    def steps(
        self, kernel: Kernel, tree: int, y: Floats, scores: Floats, weights: Floats
    ) -> Floats:
        """The best value for each node of one of the kernel's last trees, if it refits them."""
        raise NotImplementedError


class SquaredError(Objective):
    name = "squared_error"

    def start(self, y: Array, weights: Floats) -> Floats:
        return np.array([np.average(y, weights=weights)])

    @property
    def formula(self) -> tuple[str, float]:
        return "squared_error", 0.0


@dataclass(frozen=True)
class Quantile(Objective):
    level: float

    name = "quantile"
    refits_leaves = True

    def start(self, y: Array, weights: Floats) -> Floats:
        """Where the level falls between two values, it takes their middle."""
        y, weights = y[weights > 0], weights[weights > 0]
        order = np.argsort(y) if np.ptp(weights) else None
        passed = np.cumsum(weights if order is None else weights[order])
        places = np.searchsorted(passed[:-1], passed[-1] * (self.level + np.array([-1e-9, 1e-9])))
        return np.array([(np.partition(y, places) if order is None else y[order])[places].mean()])

    @property
    def formula(self) -> tuple[str, float]:
        return "quantile", self.level

    def steps(
        self, kernel: Kernel, tree: int, y: Floats, scores: Floats, weights: Floats
    ) -> Floats:
        return kernel.quantiles(tree, y, scores, self.level)


@dataclass(frozen=True)
class AbsoluteError(Quantile):
    level: float = 0.5

    name = "absolute_error"

    @property
    def formula(self) -> tuple[str, float]:
        return "absolute_error", 0.5


@dataclass(frozen=True)
class Huber(AbsoluteError):
    """Squared up to `delta`, and absolute beyond. With no delta, each round takes the one that
    holds most of its errors, and rounds are compared by their absolute error."""

    delta: float | None = None

    name = "huber"

    def start(self, y: Array, weights: Floats) -> Floats:
        return AbsoluteError().start(y, weights)

    def for_round(self, y: Array, scores: Floats, trained: Array) -> Objective:
        some = draw_about(HUBER_ROWS, trained)
        sizes = np.abs(scores[0, some] - y[some])
        return Huber(delta=self.delta or np.quantile(sizes, HUBER_SHARE) or sizes.mean() or 1.0)

    @property
    def formula(self) -> tuple[str, float]:
        return "huber", float(self.delta or 1)

    def steps(
        self, kernel: Kernel, tree: int, y: Floats, scores: Floats, weights: Floats
    ) -> Floats:
        """One step towards the least loss (Friedman, 2001), from a leaf's median if that is far."""
        assert self.delta is not None
        medians, leaves = super().steps(kernel, tree, y, scores, weights), kernel.leaves(tree)
        starts = medians * (np.abs(medians) > self.delta)
        rests = y - scores - starts[leaves]
        shares = weights * self.delta / np.maximum(np.abs(rests), self.delta)  # far rows weigh less
        totals = np.maximum(np.bincount(leaves, shares, len(starts)), 1e-300)
        return starts + np.bincount(leaves, shares * rests, len(starts)) / totals


@dataclass(frozen=True)
class Tweedie(Objective):
    """Half the deviance of a target whose variance is its mean to this power."""

    power: float

    name = "tweedie"
    link = Exp()
    max_step = MAX_LOG_STEP

    def check(self, y: Array, weights: Floats, is_whole: bool = True) -> None:
        is_outside = (y <= 0 if self.power == 2 else y < 0) & (weights > 0)
        if is_outside.any():
            row, needed = int(is_outside.argmax()), "above" if self.power == 2 else "of at least"
            raise ValueError(
                f"loss={self.name!r} needs targets {needed} zero, but row {row} has {y[row]:g}."
            )
        if is_whole and not y[weights > 0].any():
            raise ValueError(f"loss={self.name!r} needs a target above zero, and y has only zeros.")

    def start(self, y: Array, weights: Floats) -> Floats:
        return np.log([np.average(y, weights=weights) or TINY])

    def usual_curvature(self, y: Array, weights: Floats) -> float:
        """That of a row whose mean is a small target, since large ones may dwarf a whole series."""
        positive = y[(y > 0) & (weights > 0)]
        return float(np.quantile(positive, 0.25) ** (2 - self.power)) if len(positive) else 1.0

    @property
    def formula(self) -> tuple[str, float]:
        return "tweedie", self.power


@dataclass(frozen=True)
class Poisson(Tweedie):
    power: float = 1.0

    name = "poisson"


@dataclass(frozen=True)
class Gamma(Tweedie):
    power: float = 2.0

    name = "gamma"


class BinaryLogLoss(Objective):
    """One score: the log odds of the second class."""

    name = "log_loss"
    link = Sigmoid()
    max_step = MAX_ODDS_STEP
    l2 = ODDS_L2

    def start(self, y: Array, weights: Floats) -> Floats:
        return np.diff(ClassLogLoss(2).start(y, weights))

    @property
    def formula(self) -> tuple[str, float]:
        return "logistic", 0.0


@dataclass(frozen=True)
class ClassLogLoss(Objective):
    """A score for each class."""

    n_classes: int

    name = "log_loss"
    link = Softmax()
    max_step = MAX_ODDS_STEP
    l2 = ODDS_L2

    def start(self, y: Array, weights: Floats) -> Floats:
        logs = np.log(
            np.maximum(
                np.bincount(y.astype(np.intp), weights, self.n_classes) / weights.sum(), TINY
            )
        )
        return logs - logs.mean()

    @property
    def formula(self) -> tuple[str, float]:
        return "softmax", 0.0


@dataclass(frozen=True)
class EachOutput(Objective):
    """An objective of one score for each of several targets, labels or quantiles."""

    objectives: tuple[Objective, ...]
    own_link: Link
    # Each one's loss counts as a share of a constant's, so that no target's unit rules a stop.
    units: Floats | float = 1.0

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.objectives[0].name

    @property
    def link(self) -> Link:  # type: ignore[override]
        return self.own_link

    @property
    def max_step(self) -> float:  # type: ignore[override]
        return self.objectives[0].max_step

    @property
    def l2(self) -> float:  # type: ignore[override]
        return self.objectives[0].l2

    def targets_of(self, target: Target) -> Floats:
        return np.ascontiguousarray(target.y, np.float64)

    def bound_to(self, target: Target, groups: Array | None) -> tuple[Objective, Floats]:
        targets, weights = self.targets_of(target), target.weights
        for objective, y, _ in self.heads(targets):
            objective.check(y, weights)
        known, weights = targets[:, weights > 0], weights[weights > 0]
        constants = np.repeat(self.start(known, weights)[:, np.newaxis], len(weights), axis=1)
        units = np.average(self._of_heads(known, constants), axis=1, weights=weights)
        is_varied = (np.ptp(known, axis=1) > 0) & (units > 0)
        return replace(self, units=np.where(is_varied, units, 1)[:, np.newaxis]), targets

    def heads(self, y: Floats) -> list[Head]:
        return [(x, y[i], slice(i, i + 1)) for i, x in enumerate(self.objectives)]

    def start(self, y: Array, weights: Floats) -> Floats:
        return np.concatenate([x.start(own, weights) for x, own, _ in self.heads(y)])

    def start_beside(self, y: Array, weights: Floats, offsets: Floats) -> Floats:
        return np.concatenate(
            [x.start_beside(own, weights, offsets[i]) for x, own, i in self.heads(y)]
        )

    def usual_curvature(self, y: Array, weights: Floats) -> float:
        return min(x.usual_curvature(own, weights) for x, own, _ in self.heads(y))

    def _of_heads(self, y: Array, scores: Floats) -> Floats:
        return np.array([x.of_rows(own, scores[i]) for x, own, i in self.heads(y)])

    def of_rows(self, y: Array, scores: Floats) -> Floats:
        losses: Floats = np.mean(self._of_heads(y, scores) / self.units, axis=0)
        return losses


def log_loss_for(n_classes: int) -> Objective:
    return BinaryLogLoss() if n_classes == 2 else ClassLogLoss(n_classes)


def objective_for(task: Task, chosen: Objective | None) -> Objective:
    """`chosen` is for one output. None takes the log loss of the classes."""
    if task.n_outputs == 1 or isinstance(chosen, EachOutput):
        return chosen or log_loss_for(task.widths[0])
    if task.labels and set(task.widths) != {2}:
        raise ValueError(
            "A booster takes several columns of labels only if each has two classes, and these "
            f"have {task.widths}. Fit a model for each column, or a forest."
        )
    chosen = chosen or BinaryLogLoss()
    if chosen.formula is None:
        raise ValueError(f"The loss {chosen.name!r} takes one column of targets.")
    return EachOutput((chosen,) * task.n_outputs, chosen.link)


PLAIN_LOSSES: dict[str, Objective] = {
    x.name: x for x in (SquaredError(), AbsoluteError(), Poisson(), Gamma())
}


def objective_named(name: str, quantile: Any, power: float, delta: float | None) -> Objective:
    """From a regressor's parameters."""
    if name != "quantile":
        return (PLAIN_LOSSES | {"tweedie": Tweedie(power), "huber": Huber(delta=delta)})[name]
    if quantile is None:
        raise ValueError("loss='quantile' needs the parameter quantile, between 0 and 1.")
    if np.ndim(quantile):
        return EachOutput(tuple(Quantile(float(x)) for x in quantile), Ascending())
    return Quantile(quantile)
