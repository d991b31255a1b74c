"""Weights for rows that are later than all of training's.

Held out at random, a row has neighbours in time on both sides, so trees gain by learning each day's
luck. To a later row that is noise, unless the target drifts. A trial forward in time tells which:
it weighs the model as it is, against a member that never sees the time, and against a constant.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from ..._model.bags import draw_about
from ..._model.model import Model, Part
from ..._model.record import HeldOut
from ..._types import Array, Floats, dense
from ..time.forward import ONCE, allows_later_answers, forward, with_drift
from ..time.model import Later, TimedModel
from .deadline import Deadline
from .folds import Fold, FoldBoosters, Problem, Settings, folds_of
from .members import boosted_member, link_of

STRETCHES_A_FOLD = 3
N_STEPS, MAX_WEIGHED_ROWS = 8, 10_000
MAX_TRIAL_ROWS, MAX_TRIAL_ROUNDS = 20_000, 30
N_CLOCK_ROWS = 200
NAME = "boosted trees without the time"


def _clocks(problem: Problem) -> Array:
    """The time column, and the features that nearly always run on with it. A year does, and so does
    a day of the month that has come round too seldom to be told from each day's luck."""
    schema, rows = problem.examples.table
    assert problem.timeline is not None
    column, times = problem.timeline
    _, timed = np.unique(times, return_index=True)
    timed = timed[~np.isnan(times[timed])]
    cells = rows.take(timed[:: len(timed) // N_CLOCK_ROWS + 1]).X
    steps = np.sign(np.nan_to_num(np.diff(dense(cells), axis=0)))
    runs_on = np.abs(steps.sum(axis=0)) > np.maximum(0.9 * np.abs(steps).sum(axis=0), 1)
    return np.append(np.flatnonzero(runs_on & (schema.kinds == 0)), column)


def _best_shares(
    problem: Problem, rows: Array, constant: Floats, *both: Floats
) -> tuple[float, float]:
    """Of the two trials' scores. The constant has the rest."""
    rows = draw_about(MAX_WEIGHED_ROWS, rows)
    y, weights = problem.examples.target.y[0, rows], problem.evidence[rows]
    start = constant[:, np.newaxis]
    first, second = (scores[:, rows] - start for scores in both)

    def loss(shares: tuple[float, float]) -> float:
        scores = start + shares[0] * first + shares[1] * second
        return float((problem.loss.of_rows(y, scores) * weights).sum())

    steps = product(range(N_STEPS, -1, -1), range(N_STEPS + 1))
    return min(((a / N_STEPS, b / N_STEPS) for a, b in steps if 0 < a + b <= N_STEPS), key=loss)


def with_later(
    model: Model,
    parts: tuple[Part, ...],
    start: Floats,
    problem: Problem,
    like: FoldBoosters,
    barred: Array,
    deadline: Deadline,
) -> Model:
    """`parts` and `start` are the blend that may serve later rows, and `like` its first boosted
    member. `barred` lists the features that have seen labels."""
    _, target, validation = problem.examples
    timeline = problem.timeline
    if not (timeline and allows_later_answers(timeline, problem.directions)):
        return model
    timeless = np.append(barred, _clocks(problem))

    def grow(
        settings: Settings, folds: list[Fold], share: float, stops_early: bool
    ) -> FoldBoosters:
        return FoldBoosters(problem, settings, folds).grow(deadline.share(share), stops_early)

    def attempt(known: Array, following: Array) -> tuple[FoldBoosters, FoldBoosters]:
        fold = Fold.of(known, following, len(target.weights))
        as_long = like.settings._replace(max_rounds=like.n_rounds)
        return (
            grow(as_long, [fold._replace(barred=barred)], 0.25, False),
            grow(like.settings, [fold._replace(barred=timeless)], 0.3, True),
        )

    trials = forward(timeline, validation, ONCE, attempt)
    ((with_time, without),) = trials.results
    own, other = _best_shares(problem, trials.rows, without.start, with_time.scores, without.scores)
    link = link_of(like)
    constant = link(like.start[np.newaxis])[0]
    names, shares = [x.name for x in model.parts], {x.name: own * x.weight for x in parts}
    unused = (x._replace(weight=0.0) for x in parts if x.name not in names)
    model = replace(model, parts=(*model.parts, *unused))
    weights = [shares.get(part.name, 0.0) for part in model.parts]
    start = own * start + (1 - own) * constant
    if other:
        n_folds = len(like.folds)
        in_stretches = timeline.in_stretches(validation, STRETCHES_A_FOLD * n_folds)
        numbers = in_stretches.folds(n_folds, problem.seed)
        folds = [x for x in folds_of(numbers) if problem.weights[x.is_trained].any()]
        folds = [x._replace(barred=timeless) for x in folds or without.folds]
        settings = like.settings._replace(name=NAME, max_rounds=2 * without.n_rounds)
        member = boosted_member(grow(settings, folds, 1, True))
        model = replace(model, parts=(*model.parts, member.part._replace(weight=0.0)))
        weights.append(other)
    scores = (
        own * with_time.scores
        + other * without.scores
        + (1 - own - other) * without.start[:, np.newaxis]
    )
    found = HeldOut.of(target, model.link(link(scores.T)))
    later = Later(np.array(weights), start, None, found.scores)
    return TimedModel.of(model, timeline.clock, later=later)


def with_errors_ahead(
    model: Model, problem: Problem, like: FoldBoosters, barred: Array, deadline: Deadline
) -> Model:
    """For intervals, from quick boosters that lean on the time as the model does for later rows."""
    whole, intervals = problem.timeline, model.intervals
    if whole is None or intervals is None:
        return model
    some = problem.take(draw_about(MAX_TRIAL_ROWS, np.flatnonzero(problem.weights)))
    problem = some if some.timeline else problem
    later = model.later if isinstance(model, TimedModel) else None
    if later and model.parts[-1].name == NAME and later.weights[-1] > 0.5:
        barred = np.append(barred, _clocks(problem))
    settings = like.settings._replace(
        rate=2 * like.settings.rate, max_rounds=min(like.n_rounds // 2 + 1, MAX_TRIAL_ROUNDS)
    )

    def predict(known: Array, following: Array) -> tuple[Floats, Floats]:
        fold = Fold.of(known, following, len(problem.weights))._replace(barred=barred)
        boosters = FoldBoosters(problem, settings, [fold])
        scores = boosters.grow(deadline.share(0.2), False).scores[0, following]
        return model.link(scores), intervals.scales(problem.examples.table.rows.take(following))

    timed = with_drift(model, problem.examples, some.timeline or whole, predict)
    return replace(timed, clock=whole.clock)
