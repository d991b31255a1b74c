"""A loss that the user writes."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._model.links import Link
from .._model.task import Target
from .._types import Array, Floats
from .objectives import Objective, Poisson, Slopes, SquaredError, log_loss_for


class Loss(ABC):
    """Subclass this, and pass an instance as a booster's `loss`.

    `raw` is the trees' sum, with any offset: a number for each row or, among more than two classes,
    rows by classes. A classifier's y is each row's place in `classes_`, and its `raw` is the log
    odds. Weights are applied for you.

    Attributes
    ----------
    link : {'identity', 'log'}
        A regressor predicts `raw` itself, or under 'log' its exponential.
    """

    link: str = "identity"

    @abstractmethod
    def slopes(self, y: Array, raw: Floats) -> tuple[Floats, Floats]:
        """The gradient and the curvature of each row's loss, in the shape of `raw`."""

    def start(self, y: Array, weights: Floats) -> Any:
        """The `raw` that every row starts from. None takes the one that predicts y's mean."""
        return None

    def value(self, y: Array, raw: Floats) -> Floats | None:
        """Each row's loss. With None, early stopping needs a `scoring`."""
        return None


@dataclass(frozen=True)
class _OfFunction(Loss):
    function: Callable[[Array, Floats], tuple[Floats, Floats]]

    def slopes(self, y: Array, raw: Floats) -> tuple[Floats, Floats]:
        return self.function(y, raw)


class SlopesError(ValueError):
    """The booster adds the round to its message."""


@dataclass(frozen=True)
class OwnLoss(Objective):
    loss: Loss
    usual: Objective = field(default_factory=SquaredError)  # with the same link
    has_classes: bool = False

    name = "own loss"
    is_thread_safe = False

    @classmethod
    def of(cls, given: Any) -> "OwnLoss":
        if isinstance(given, str):
            raise ValueError(
                "This model was fitted with a loss of your own, which its file does not hold. Set "
                "loss again before you fit it."
            )
        if type(given).__module__.startswith("sklearn."):  # callable, but it returns the value
            raise TypeError(
                "loss cannot be one of scikit-learn's loss objects. Give its name, a function that "
                "returns the gradient and the curvature, or a fastpet.Loss."
            )
        return cls(given if isinstance(given, Loss) else _OfFunction(given))

    @property
    def link(self) -> Link:  # type: ignore[override]
        return self.usual.link

    @property
    def max_step(self) -> float:  # type: ignore[override]
        return self.usual.max_step

    @property
    def has_value(self) -> bool:  # type: ignore[override]
        return type(self.loss).value is not Loss.value

    def bound_to(self, target: Target, groups: Array | None) -> tuple[Objective, Floats]:
        if self.loss.link not in ("identity", "log"):
            raise ValueError(f"A loss's link must be 'identity' or 'log', not {self.loss.link!r}.")
        usual: Objective = Poisson() if self.loss.link == "log" else SquaredError()
        usual = log_loss_for(target.task.widths[0]) if target.task.labels else usual
        return OwnLoss(self.loss, usual, bool(target.task.labels)), self.targets_of(target)

    def _arguments(self, y: Floats, scores: Floats) -> tuple[Array, Floats]:
        """Copies, which the user's code is free to overwrite."""
        raw = scores[0] if len(scores) == 1 else scores.T
        return y.astype(np.intp if self.has_classes else np.float64), raw.copy()

    def start(self, y: Array, weights: Floats) -> Floats:
        usual = self.usual.start(y, weights)
        own = self.loss.start(self._arguments(y, np.zeros((1, 1)))[0], weights.copy())
        start = usual if own is None else np.ravel(own).astype(np.float64)
        if start.shape != usual.shape or not np.isfinite(start).all():
            raise ValueError(
                f"The loss's start must be {len(usual)} finite number(s), not {own!r}."
            )
        return start

    def slopes(self, y: Array, scores: Floats) -> Slopes:
        y, raw = self._arguments(y, scores)
        found = self.loss.slopes(y, raw)
        if not isinstance(found, tuple | list) or len(found) != 2:
            raise SlopesError("did not return a gradient and a curvature")
        both = []
        for name, given in zip(("gradient", "curvature"), found, strict=True):
            values = np.asarray(given, np.float64)
            if values.shape != raw.shape and (values.ndim or name == "gradient"):
                raise SlopesError(f"gave a {name} of shape {values.shape}, and not {raw.shape}")
            if not np.isfinite(values).all():
                raise SlopesError(f"gave a {name} that is NaN or infinite")
            both.append(
                np.ascontiguousarray(np.broadcast_to(values, raw.shape).T).reshape(scores.shape)
            )
        if not (both[1] > 0).any():
            raise SlopesError("gave no positive curvature. If it has none, return 1")
        return both[0], both[1]

    def of_rows(self, y: Array, scores: Floats) -> Floats:
        values = np.asarray(self.loss.value(*self._arguments(y, scores)), np.float64)
        if values.shape != y.shape:
            raise ValueError(f"The loss's value has the shape {values.shape}, and not {y.shape}.")
        return values
