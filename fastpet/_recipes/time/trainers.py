"""The core's trainers, with what they learn from held-out rows learned again forward in time."""

from dataclasses import replace

import numpy as np

from ..._model.record import Fitted, HeldOut
from ..._tasks.objectives import objective_for
from ..._training.boosting.trainer import BoosterTrainer
from ..._training.boosting.watching import VALIDATION, Watching
from ..._training.calibrating import calibration_for
from ..._training.examples import Examples
from ..._training.forest import ForestTrainer
from ..._types import Array, Floats
from .forward import ONCE, THRICE, allows_later_answers, forward
from .model import Later, TimedModel
from .timeline import find_timeline

MIN_TRIAL_TREES = 10


def trial_of(trainer: ForestTrainer, fitted: Fitted, n_trials: int) -> ForestTrainer:
    """For fits that only test a trainer, and together take about as long as it does."""
    assert fitted.record.origin is not None
    n_trees = len(fitted.model.forest.trees)
    return replace(
        trainer,
        n_estimators=max(n_trees // n_trials, min(n_trees, MIN_TRIAL_TREES)),
        random_state=fitted.record.origin.seed % 2**32,
        estimate=trainer.estimate and "frequency",
        oob_score=False,
        earlier=None,
        verbose=0,
    )


class TimedForestTrainer(ForestTrainer):
    """Later rows get a second calibration."""

    def train(self, examples: Examples) -> Fitted:
        timeline = find_timeline(examples, self.time_column) if self.learns_from_held_out else None
        model, record = fitted = super().train(examples)
        if not (timeline and allows_later_answers(timeline, model.forest.directions)):
            return fitted
        trial = trial_of(self, fitted, len(THRICE))

        def predict(known: Array, following: Array) -> Floats:
            smaller = trial.train(examples.take(known)).model.reading(model.forest.readout)
            return smaller.predict(examples.table.rows.take(following))

        trials = forward(timeline, examples.validation, THRICE, predict)
        raw, target = np.vstack(trials.results), examples.take(trials.rows).target
        calibration = calibration_for(model, raw, target, trials.weights)
        later = Later(np.ones(1), None, calibration, HeldOut.of(target, calibration(raw)).scores)
        return Fitted(TimedModel.of(model, timeline.clock, later=later), record)


class TimedBoosterTrainer(BoosterTrainer):
    """Later rows get only as many rounds as served the latest rows best, in a fit without those."""

    def boost(self, examples: Examples, seed: int, watching: Watching) -> Fitted:
        holds_out = watching.is_held_out is not None and not self.kept_back
        has_loss = self.objective is None or (
            self.objective.has_value and not self.objective.is_by_group
        )
        timeline = find_timeline(examples, self.time_column) if holds_out and has_loss else None
        model, record = fitted = super().boost(examples, seed, watching)
        # Rounds that go on from a model start from what it knew, which no trial can leave out.
        if self.earlier or not (
            timeline and allows_later_answers(timeline, model.forest.directions)
        ):
            return fitted
        n_a_round = model.forest.n_trees_a_round
        n_rounds = len(model.forest.trees) // n_a_round
        trial = replace(self, max_iter=n_rounds, verbose=0, time_column=None)

        def errors_by_round(known: Array, following: Array) -> Floats:
            rows = np.r_[known, following]
            is_held_out, weights = np.arange(len(rows)) >= len(known), watching.weights[rows]
            own = replace(
                watching,
                scorers={"loss": None},
                is_held_out=is_held_out,
                weights=weights,
                callbacks=(),
            )
            return trial.boost(examples.take(rows), seed, own).record.watched[VALIDATION]["loss"]

        (errors,) = forward(timeline, examples.validation, ONCE, errors_by_round).results
        best, later = int(np.argmin(errors[1:])) + 1, None
        if best < n_rounds:
            scores = {objective_for(model.task, self.objective).name: float(errors[best])}
            later = Later(np.array([1.0, 0.0]), model.start, None, scores)
            model = replace(model, parts=model.parts[0].cut_after(best * n_a_round))
        return Fitted(TimedModel.of(model, timeline.clock, later=later), record)
