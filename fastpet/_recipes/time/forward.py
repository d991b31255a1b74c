"""Trials forward in time: stop the clock, learn from the rows until then, and test on the next."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np

from ..._data.validation import Validation
from ..._model.bags import resample
from ..._model.model import Model
from ..._training.examples import Examples
from ..._training.trainer import Trainer
from ..._types import Array, Floats
from .model import Drift, TimedModel
from .timeline import Timeline, without_strays

Result = TypeVar("Result")
# The shares of the rows after which time is stopped. A drift shows itself just once from each
# point in time, so its size takes the most.
ONCE, THRICE, OFTEN = (0.75,), (0.55, 0.7, 0.85), (0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
LOOK_AHEAD = 0.35  # the share of the rows that are tested from each point
MAX_ERRORS = 5_000  # that a model keeps


@dataclass(frozen=True)
class Trials(Generic[Result]):
    results: list[Result]  # one for each point in time
    # Of all their tested rows, one trial after another.
    rows: Array
    horizons: Floats
    weights: Floats  # a row that was tested from several points is still one observation


def forward(
    timeline: Timeline,
    validation: Validation,
    shares: Sequence[float],
    attempt: Callable[[Array, Array], Result],
) -> Trials[Result]:
    """`attempt` takes the numbers of the known rows, and of those to test."""
    times, units = timeline.times, validation.unit_of_rows
    last_but_one = np.unique(times[~np.isnan(times)])[-2]
    results, tested, horizons = [], [], []
    for share in shares:
        now, stop = np.nanquantile(times, [share, min(share + LOOK_AHEAD, 1)], method="lower")
        now = min(now, last_but_one)
        is_known = ~(times > now) & (validation.weights > 0)
        is_next = (times > now) & (times <= max(stop, times[times > now].min()))
        # Where the same subjects go on through time, there are no new ones to test on.
        is_new = is_next & (np.bincount(units, is_known)[units] == 0)
        (following,) = np.nonzero(is_new if 2 * is_new.sum() > is_next.sum() else is_next)
        results.append(attempt(np.flatnonzero(is_known), following))
        tested.append(following)
        horizons.append(times[following] - now)
    rows = np.concatenate(tested)
    weights = validation.evidence()[rows] / np.bincount(rows)[rows]
    return Trials(results, rows, np.concatenate(horizons), weights)


def allows_later_answers(timeline: Timeline, directions: Array | None) -> bool:
    """Not if the model is monotonic in time, which two answers could not be."""
    return directions is None or not directions[timeline.column]


def predicted_forward(
    trainer: Trainer, examples: Examples, timeline: Timeline
) -> tuple[Array, Floats]:
    """Some rows, and their predictions by whole fits that saw no later rows."""

    def predict(known: Array, following: Array) -> Floats:
        own, some = timeline.take(known), examples.take(known)
        has_time = own and Timeline.of(own.column, without_strays(own.times))
        trial = replace(trainer, time_column=timeline.column if has_time else None).fit(some)
        return trial.model.predict(examples.table.rows.take(following))

    trials = forward(timeline, examples.validation, THRICE, predict)
    return trials.rows, np.vstack(trials.results)


def with_drift(
    model: Model,
    examples: Examples,
    timeline: Timeline,
    predict: Callable[[Array, Array], tuple[Floats, Floats]],
) -> TimedModel:
    """Let intervals widen for later rows. `predict` gives a trial's centres, and their scales."""
    _, target, validation = examples
    trials = forward(timeline, validation, OFTEN, predict)
    centres, scales = np.hstack(trials.results)
    errors, weights = np.abs(target.y[0, trials.rows] - centres), validation.evidence()[trials.rows]
    kept = np.argsort(trials.horizons, kind="stable")
    if len(kept) > MAX_ERRORS or np.ptp(weights):
        kept = kept.repeat(resample(0, weights[kept], MAX_ERRORS).astype(np.intp))
    drift = Drift.of(trials.horizons[kept], errors[kept], np.c_[scales, np.abs(centres)][kept])
    return TimedModel.of(model, timeline.clock, drift=drift)
