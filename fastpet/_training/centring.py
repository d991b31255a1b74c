"""Take out of the outcome and the treatment what the columns predict of them."""

import numpy as np

from .._model.task import Task
from .._tasks.classification import Classification
from .._tasks.inference import Study
from .._tasks.losses import Loss, Poisson, SquaredError, log_loss_for
from .._tasks.regression import Regression
from .._types import Array, Floats
from .auto.deadline import Deadline
from .auto.fit import Wishes, fit_auto
from .examples import Examples
from .recipe import Recipe, Rules

MIN_UNITS, MIN_ARM_UNITS = 20, 5
# The share of the treatment's variance that the columns may predict.
MOST_OF_A_CHOICE, MOST_OF_A_DOSE = 0.8, 0.95
LEAST_VARIANCE = 0.01  # of a row's treatment, as a share of all rows'


def _held_out(recipe: Recipe, examples: Examples, task: Task, y: Array, loss: Loss) -> Floats:
    """An auto forest's predictions of the last column, each made without the row's unit."""
    weights = examples.target.weights
    examples = examples._replace(target=task.target(y[np.newaxis], weights))
    rules = Rules("squared_error" if task.classes is None else "gini", 1)
    plain = Recipe(rules, random_state=recipe.random_state, n_jobs=recipe.n_jobs)
    (held_out,) = fit_auto(plain, examples, Wishes(loss, Deadline())).held_out.values()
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


def study_of(recipe: Recipe, examples: Examples, propensity: Floats | None) -> Study:
    """The examples' two outputs are the outcome and the treatment."""
    _check_arms(examples)
    (outcomes, treatments), weights = examples.target.y, examples.target.weights
    doses = np.unique(treatments[weights > 0])
    spread, is_choice = np.cov(treatments, aweights=weights, bias=True), len(doses) == 2

    def predict(y: Floats, loss: Loss) -> Floats:
        return _held_out(recipe, examples, Regression(1), y, loss)

    if is_choice:
        task, labels = (
            Classification((doses,), (np.ones(2),)),
            (treatments == doses[1]).astype(np.int32),
        )
        expected = doses[0] + np.ptp(doses) * _held_out(
            recipe, examples, task, labels, log_loss_for(2)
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
