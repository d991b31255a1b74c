"""A model's held-out predictions, worked out again from its training rows."""

from collections.abc import Iterator

import numpy as np

from .._estimators.access import Learner, model_of
from .._model.metrics import Metric
from .._model.model import Model
from .._training.examples import Examples
from .._training.fit import follows
from .._training.forward import THRICE, forward
from .._training.growth import Plan, replay
from .._training.out_of_bag import OutOfBagSums
from .._types import Array, Floats

N_PARTS = 10  # of the rows, whose scores' spread gives a standard error


def fitted_on(learner: Learner, examples: Examples) -> Model | None:
    """The estimator's own model, if it has one. Other rows than its own are refused."""
    if not learner.is_fitted:
        return None
    model = model_of(learner.estimator, learner.purpose)
    if model.changed_by:
        raise ValueError(f"{model.changed_by} leaves no out-of-bag results.")
    if not model.grew_on(examples.table.rows, examples.target.y):
        raise _other_rows(learner)
    return model


def _other_rows(learner: Learner) -> ValueError:
    return ValueError(
        f"{learner.purpose} needs the training rows, labels, weights and groups, in their order."
    )


class Replay:
    """With no model, one is fitted on the examples."""

    def __init__(self, learner: Learner, examples: Examples, model: Model | None = None) -> None:
        learner.require_out_of_bag_rows()
        self.model, self.examples = model or learner.fit(examples), examples
        self.model.require_one_output(learner.purpose)
        self.plan = Plan.of(learner.recipe(examples), examples)
        if not follows(self.model, self.plan, examples.table.schema):
            raise _other_rows(learner)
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
    learner: Learner, examples: Examples, validated: Examples
) -> tuple[Array, Floats]:
    """Some rows, and their predictions by models that saw neither them, their copies nor any later
    rows. `examples` are as the estimator itself reads them."""
    model, validation = fitted_on(learner, examples), validated.validation

    def predict(known: Array, following: Array) -> Floats:
        trial = learner.fit(validated.take(known, keeps_time=True))
        return trial.predict(validated.table.rows.take(following))

    if validation.timeline:
        trials = forward(validation, THRICE, predict)
        return trials.rows, np.vstack(trials.results)
    if validation.n_copies > examples.validation.n_copies:  # its own bags part them
        model = None
    model = model or learner.fit(validated)
    if model.is_plain or model.own_held_out is None:
        predictions = Replay(learner, validated, model).finish().predictions()
    else:
        predictions = model.own_held_out.predictions
    (rows,) = np.nonzero(~np.isnan(predictions[:, 0]) & (validation.weights > 0))
    return rows, predictions[rows]
