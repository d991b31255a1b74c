"""The state of any fitted model of trees: the core's, with what the recipes add to it."""

from typing import Any

from .._model.record import Fitted
from .._model.state.model import (
    model_from_state,
    model_to_state,
    record_from_state,
    record_to_state,
)
from .._tasks.classification import Classification
from .._tasks.isolation import Isolation
from .._tasks.quantiles import QuantileRegression
from .._tasks.regression import MedianRegression, PoissonRegression, Regression, SeveralQuantiles
from .._tasks.survival import Survival
from .._types import State
from .causal.effects import Effects
from .time.model import timing_to_state, with_timing_from

TASKS = (  # that saved models may have
    Classification,
    Regression,
    PoissonRegression,
    MedianRegression,
    SeveralQuantiles,
    QuantileRegression,
    Survival,
    Isolation,
    Effects,
)


def fitted_to_state(fitted: Fitted) -> State:
    model, record = fitted
    return model_to_state(model) | timing_to_state(model) | record_to_state(record)


def fitted_from_state(state: State, task_class: type) -> Fitted:
    """Its task must be of this class."""
    tasks: list[Any] = [x for x in (*TASKS, task_class) if issubclass(x, task_class)]
    model = model_from_state(state, tasks)
    return Fitted(with_timing_from(state, model), record_from_state(state, model))
