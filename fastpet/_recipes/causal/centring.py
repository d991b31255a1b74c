"""Train a causal forest on what the columns leave unpredicted of the outcome and the treatment."""

import math
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from ..._model.record import Fitted
from ..._model.task import Task
from ..._tasks.classification import Classification
from ..._tasks.objectives import Objective, Poisson, SquaredError, log_loss_for
from ..._tasks.regression import Regression
from ..._training.examples import Examples
from ..._training.forest import ForestTrainer
from ..._training.recipe import Recipe
from ..._training.trainer import Trainer
from ..._types import Array, Floats
from ..auto.fit import AutoTrainer
from .effects import NO_TREATMENT, Effects
from .study import Study

MAX_DEFAULT_DRAWS = 100_000  # past this, more rows should steady the trees and not deepen them
MIN_UNITS, MIN_ARM_UNITS = 20, 5
# The share of the treatment's variance that the columns may predict.
MOST_OF_A_CHOICE, MOST_OF_A_DOSE = 0.8, 0.95
LEAST_VARIANCE = 0.01  # of a row's treatment, as a share of all rows'


def _held_out(
    trainer: Trainer, examples: Examples, task: Task, y: Array, loss: Objective
) -> Floats:
    """An auto forest's predictions of the last column, each made without the row's unit."""
    weights = examples.target.weights
    examples = examples._replace(target=task.target(y[np.newaxis], weights))
    auto = AutoTrainer(
        task_class=type(task),
        objective=loss,
        time_column=None,
        n_jobs=trainer.n_jobs,
        random_state=trainer.random_state,
    )
    (held_out,) = auto.train(examples).record.held_out.values()
    return np.nan_to_num(held_out.predictions[:, -1], nan=np.average(y, weights=weights))


def _check_arms(examples: Examples) -> None:
    (_, treatments), validation = examples.target.y, examples.validation
    if validation.n_units < MIN_UNITS:
        raise ValueError(
            f"A CausalForest needs at least {MIN_UNITS} independent rows or groups, and X has "
            f"{validation.n_units} samples or groups."
        )
    is_counted = validation.weights > 0
    doses, counts = np.unique(treatments[is_counted], return_counts=True)
    usual = doses[counts.argmax()]
    n_others = len(np.unique(validation.unit_of_rows[is_counted & (treatments != usual)]))
    if n_others < MIN_ARM_UNITS:
        raise ValueError(
            f"The treatment does not vary enough to show an effect: it is {usual:g} in all "
            + (f"but {n_others} rows or groups." if n_others else "rows.")
        )


def study_of(trainer: Trainer, examples: Examples, propensity: Floats | None) -> Study:
    """The examples' two outputs are the outcome and the treatment."""
    _check_arms(examples)
    (outcomes, treatments), weights = examples.target.y, examples.target.weights
    doses = np.unique(treatments[weights > 0])
    spread, is_choice = np.cov(treatments, aweights=weights, bias=True), len(doses) == 2

    def predict(y: Floats, loss: Objective) -> Floats:
        return _held_out(trainer, examples, Regression(1), y, loss)

    if is_choice:
        task, labels = (
            Classification((doses,), (np.ones(2),)),
            (treatments == doses[1]).astype(np.int32),
        )
        expected = doses[0] + np.ptp(doses) * _held_out(
            trainer, examples, task, labels, log_loss_for(2)
        )
    else:
        expected = predict(treatments, SquaredError())

    # Even where the design is known, a column may give the treatment away.
    predicted = 1 - np.average((treatments - expected) ** 2, weights=weights) / spread
    if predicted > (MOST_OF_A_CHOICE if is_choice else MOST_OF_A_DOSE):
        raise ValueError(
            f"The columns predict the treatment almost perfectly ({predicted:.0%} of its "
            "variance), so there is no overlap: like rows never get unlike treatments. Leave out "
            "any column that repeats the treatment or follows from it."
        )
    centres = expected
    if propensity is not None:
        if is_choice and not ((propensity > 0) & (propensity < 1))[weights > 0].all():
            raise ValueError("propensity must lie between 0 and 1, or some rows have no overlap.")
        expected = doses[0] + np.ptp(doses) * propensity if is_choice else propensity.copy()
    if is_choice:
        variances = (expected - doses[0]) * (doses[1] - expected)
    else:
        variances = spread * predict((treatments - expected) ** 2 / spread, Poisson())
    return Study(
        examples.table.rows.X.copy(),
        weights.copy(),
        examples.validation.unit_of_rows,
        outcomes - predict(outcomes, SquaredError()),
        treatments,
        centres,
        expected,
        np.maximum(variances, LEAST_VARIANCE * spread),
    )


class CausalTrainer(ForestTrainer):
    def centred(
        self, examples: Examples, treatments: Floats, propensity: Floats | None
    ) -> Examples:
        """From examples of the outcome, to those that `fit` takes."""
        weights, both = examples.target.weights, np.vstack([examples.target.y, treatments])
        examples = examples._replace(target=Regression(2).target(both, weights)).with_copies()
        study = study_of(self, examples, propensity)
        return examples._replace(target=Effects(study).target(study.centred, weights))

    @property
    def has_independent_trees(self) -> bool:
        return False  # they grow in pairs

    def recipe(self, examples: Examples) -> Recipe:
        if not isinstance(examples.target.task, Effects):
            raise ValueError(NO_TREATMENT)
        size: Any = self.max_samples or MAX_DEFAULT_DRAWS
        n_units, n_features = examples.validation.n_units, examples.table.schema.n_features
        n_draws = int(size if isinstance(size, Integral) else size * n_units)
        n_drawn = math.isqrt(n_features) + 20 if self.max_features == "auto" else self.max_features
        recipe = ForestTrainer.recipe(
            replace(self, max_samples=None, max_features=n_drawn), examples
        )
        return replace(recipe, method="halves", max_samples=max(min(n_draws, n_units // 2), 2))

    def finish(self, fitted: Fitted, examples: Examples) -> Fitted:
        """The study's table forgets the unread columns too."""
        model, record = super().finish(fitted, examples)
        assert isinstance(model.task, Effects)
        X = model.task.study.X.copy()
        if isinstance(X, np.ndarray):
            X[:, ~model.is_read] = np.nan
        else:
            X.data[~model.is_read[X.indices]] = 0
            X.eliminate_zeros()
        return Fitted(replace(model, task=Effects(model.task.study._replace(X=X))), record)
