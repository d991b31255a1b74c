"""A model's held-out predictions, worked out again from its training rows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from .._estimators.access import fitted_of, model_of, require_forest
from .._model.metrics import Metric
from .._model.record import Fitted
from .._recipes.time.forward import predicted_forward
from .._recipes.time.timeline import find_timeline
from .._training.examples import Examples
from .._training.forest import follows
from .._training.growth import Plan, replay
from .._training.out_of_bag import OutOfBagSums
from .._training.trainer import Trainer
from .._types import Array, Floats

N_PARTS = 10  # of the rows, whose scores' spread gives a standard error


def fitted_on(estimator: Any, examples: Examples, purpose: str) -> Fitted | None:
    """The estimator's own model, if it has one. Other rows than its own are refused."""
    if not estimator.__sklearn_is_fitted__():
        return None
    fitted = Fitted(model_of(estimator, purpose), fitted_of(estimator, purpose).record)
    if fitted.record.changed_by:
        raise ValueError(f"{fitted.record.changed_by} leaves no out-of-bag results.")
    if not fitted.grew_on(examples.table.rows, examples.target.y):
        raise _other_rows(purpose)
    return fitted


def _other_rows(purpose: str) -> ValueError:
    return ValueError(
        f"{purpose} needs the training rows, labels, weights and groups, in their order."
    )


class Replay:
    """With no model, one is fitted on the examples."""

    def __init__(
        self, trainer: Trainer, examples: Examples, purpose: str, fitted: Fitted | None = None
    ) -> None:
        trainer = require_forest(trainer, purpose, leaves_rows_out=True)
        fitted = fitted or trainer.fit(examples)
        self.model, self.examples = fitted.model, examples
        self.model.require_one_output(purpose)
        self.plan = Plan.of(trainer.recipe(examples), examples)
        if not follows(fitted, self.plan, examples.table.schema):
            raise _other_rows(purpose)
        self.sums = OutOfBagSums(self.plan, self.model.forest.readout)

    def steps(self) -> Iterator[None]:
        """Add the trees one by one."""
        for tree in self.model.forest.trees:
            self.sums.add(replay(self.plan, tree))
            yield

    def finish(self) -> "Replay":
        for _ in self.steps():
            pass
        return self

    def predictions(self) -> Floats:
        return self.model.finish([self.sums.means()])

    def loss(self, name: str, metric: Metric) -> tuple[float, float]:
        """Unweighted, as `oob_score_` is; and its standard error over samples of rows or groups."""
        _, target, validation = self.examples
        (rows,) = np.nonzero(self.sums.covered & (target.sample_weights > 0))
        if not len(rows):
            return np.nan, np.nan
        y, predictions = target.task.truths(target.y)[0][..., rows], self.predictions()[rows]
        if name == "error_rate":
            predictions = self.model.decide(predictions)
        ones, parts = np.ones(len(rows)), validation.unit_of_rows[rows] % N_PARTS
        of_parts = [
            metric.loss(y[..., x], predictions[x], ones[x])
            for x in (parts == part for part in np.unique(parts))
        ]
        known = np.array(of_parts)[~np.isnan(of_parts)]
        error = known.std(ddof=1) / np.sqrt(len(known)) if len(known) > 1 else np.nan
        return metric.loss(y, predictions, ones), float(error)


def held_out_predictions(
    trainer: Trainer, examples: Examples, fitted: Fitted | None, purpose: str
) -> tuple[Array, Floats]:
    """Some rows, and their predictions by models that saw neither them, their copies nor any later
    rows. The examples' copies have been found."""
    if timeline := find_timeline(examples, trainer.time_column):
        return predicted_forward(trainer, examples, timeline)
    repeats = fitted and fitted.record.repeats
    if fitted is None or examples.validation.n_copies > (repeats.n_copies if repeats else 0):
        fitted = trainer.fit(examples)  # as its own bags part the copies
    if fitted.model.is_plain or fitted.held_out is None:
        predictions = Replay(trainer, examples, purpose, fitted).finish().predictions()
    else:
        predictions = fitted.held_out.predictions
    (rows,) = np.nonzero(~np.isnan(predictions[:, 0]) & (examples.validation.weights > 0))
    return rows, predictions[rows]
