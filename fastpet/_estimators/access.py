"""All that tools know of estimators: the model that one holds, and its trainer."""

from typing import Any

from sklearn.base import clone

from .._model.model import Model
from .._model.record import Fitted
from .._training.forest import ForestTrainer
from .._training.trainer import Trainer
from .tree_model import TreeModel


def _checked(estimator: object, purpose: str) -> TreeModel:
    if not isinstance(estimator, TreeModel):
        raise TypeError(
            f"{purpose} needs one of fastpet's trees or ensembles of trees, not "
            f"{type(estimator).__name__}. Of a stack, pass a member, and of a pipeline its last "
            "step."
        )
    return estimator


def model_of(
    estimator: object,
    purpose: str,
    estimate: str | None = None,
    m: float | str | None = None,
    *,
    several_outputs: bool = False,
) -> Model:
    """A fitted estimator's model as its `predict` would use it, for the tool named `purpose`."""
    model = _checked(estimator, purpose)._model(estimate, m)
    if not several_outputs:
        model.require_one_output(purpose)
    return model


def fitted_of(estimator: object, purpose: str) -> Fitted:
    """With its record, for a tool that needs no predictions, and so no calibration."""
    checked = _checked(estimator, purpose)
    return Fitted(checked._served(checked._readout()), checked._fitted.record)


def trainer_of(estimator: object, purpose: str) -> Trainer:
    """It fits afresh, and never changes the estimator or its random state."""
    twin: TreeModel = clone(_checked(estimator, purpose))
    twin._check_parameters()
    return twin._trainer()


def forest_trainer_of(
    estimator: object, purpose: str, leaves_rows_out: bool = False
) -> ForestTrainer:
    trainer = trainer_of(estimator, purpose)
    return require_forest(trainer, purpose, leaves_rows_out)


def require_forest(trainer: Trainer, purpose: str, leaves_rows_out: bool) -> ForestTrainer:
    if not (isinstance(trainer, ForestTrainer) and trainer.has_independent_trees):
        raise TypeError(
            f"{purpose} needs one of fastpet's ensembles of independent trees, such as "
            f"RandomForestClassifier, not {trainer.name}."
        )
    if leaves_rows_out and not trainer.leaves_rows_out:
        raise ValueError(f"{purpose} needs out-of-bag rows, and so bootstrap=True or the like.")
    return trainer


def leaves_rows_out(estimator: Any) -> bool:
    """Whether any library's estimator, as it is set, has out-of-bag rows."""
    if not isinstance(estimator, TreeModel):
        return bool(getattr(estimator, "bootstrap", False))
    return isinstance(trainer := estimator._trainer(), ForestTrainer) and trainer.leaves_rows_out
