"""Weights for rows that are later than all of training's.

Held out at random, a row has neighbours in time on both sides, so trees gain by learning each day's
luck. To a later row that is noise, unless the target drifts. A trial forward in time tells which:
it weighs the model as it is, against a member that never sees the time, and against a constant.
"""

from dataclasses import replace
from itertools import product

import numpy as np

from ..._model.bags import draw_about
from ..._model.held_out import HeldOut
from ..._model.model import Later, Model
from ..._types import Array, Floats, dense
from ..forward import ONCE, clock_for_later_answers, forward, with_drift
from .bags import Bag, Bagged, Ground, Kind, bags_of
from .deadline import Deadline
from .members import boosted_member, link_of

STRETCHES_A_BAG = 3
N_STEPS, MAX_WEIGHED_ROWS = 8, 10_000
MAX_TRIAL_ROWS, MAX_TRIAL_ROUNDS = 20_000, 30
N_CLOCK_ROWS = 200
NAME = "boosted trees without the time"


def _clocks(ground: Ground) -> Array:
    """The time column, and the features that nearly always run on with it. A year does, and so does
    a day of the month that has come round too seldom to be told from each day's luck."""
    (schema, rows), _, validation = ground.examples
    assert validation.timeline is not None
    column, times = validation.timeline
    _, timed = np.unique(times, return_index=True)
    timed = timed[~np.isnan(times[timed])]
    cells = rows.take(timed[:: len(timed) // N_CLOCK_ROWS + 1]).X
    steps = np.sign(np.nan_to_num(np.diff(dense(cells), axis=0)))
    runs_on = np.abs(steps.sum(axis=0)) > np.maximum(0.9 * np.abs(steps).sum(axis=0), 1)
    return np.append(np.flatnonzero(runs_on & (schema.kinds == 0)), column)


def _best_shares(
    ground: Ground, rows: Array, constant: Floats, *both: Floats
) -> tuple[float, float]:
    """Of the two trials' scores. The constant has the rest."""
    rows = draw_about(MAX_WEIGHED_ROWS, rows)
    y, weights = ground.examples.target.y[0, rows], ground.evidence[rows]
    start = constant[:, np.newaxis]
    first, second = (scores[:, rows] - start for scores in both)

    def loss(shares: tuple[float, float]) -> float:
        scores = start + shares[0] * first + shares[1] * second
        return float((ground.loss.of_rows(y, scores) * weights).sum())

    steps = product(range(N_STEPS, -1, -1), range(N_STEPS + 1))
    return min(((a / N_STEPS, b / N_STEPS) for a, b in steps if 0 < a + b <= N_STEPS), key=loss)


def with_later(
    model: Model, ground: Ground, like: Bagged, barred: Array, deadline: Deadline
) -> Model:
    """`like` is the first boosted member. `barred` lists the features that have seen labels."""
    _, target, validation = ground.examples
    clock = clock_for_later_answers(validation, ground.directions)
    if clock is None:
        return model
    assert model.offset is not None
    timeless = np.append(barred, _clocks(ground))

    def grow(kind: Kind, bags: list[Bag], share: float, stops_early: bool) -> Bagged:
        bagged = Bagged(ground, kind, bags, list(map(ground.table_for, bags)))
        return bagged.grow(deadline.share(share), stops_early)

    def attempt(known: Array, following: Array) -> tuple[Bagged, Bagged]:
        bag = Bag.of(known, following, len(target.weights))
        as_long = like.kind._replace(max_rounds=like.n_rounds)
        return (
            grow(as_long, [bag._replace(barred=barred)], 0.25, False),
            grow(like.kind, [bag._replace(barred=timeless)], 0.3, True),
        )

    trials = forward(validation, ONCE, attempt)
    ((with_time, without),) = trials.results
    own, other = _best_shares(ground, trials.rows, without.start, with_time.scores, without.scores)
    link = link_of(like)
    constant = link(like.start[np.newaxis])[0]
    weights = [own * part.weight for part in model.parts]
    offset = own * model.offset + (1 - own) * constant
    if other:
        n_bags = len(like.bags)
        folds = validation.in_stretches(STRETCHES_A_BAG * n_bags).folds(n_bags, ground.seed)
        bags = [x for x in bags_of(folds) if ground.weights[x.is_trained].any()]
        bags = [x._replace(barred=timeless) for x in bags or without.bags]
        kind = like.kind._replace(name=NAME, max_rounds=2 * without.n_rounds)
        member = boosted_member(grow(kind, bags, 1, True), model.forest.trees[0].rows_digest)
        model = replace(model, parts=(*model.parts, member.part._replace(weight=0.0)))
        weights.append(other)
    scores = (
        own * with_time.scores
        + other * without.scores
        + (1 - own - other) * without.start[:, np.newaxis]
    )
    found = HeldOut.of(target, model.link(link(scores.T)))
    return replace(model, clock=clock, later=Later(np.array(weights), offset, None, found.scores))


def with_errors_ahead(
    model: Model, ground: Ground, like: Bagged, barred: Array, deadline: Deadline
) -> Model:
    """For intervals, from quick boosters that lean on the time as the model does for later rows."""
    (counted,) = np.nonzero(ground.weights)
    sample = draw_about(MAX_TRIAL_ROWS, counted)
    timeline, some = ground.examples.validation.timeline, ground.examples.take(sample, True)
    ground = replace(ground, examples=some) if some.validation.timeline else ground
    assert timeline is not None
    if model.later and model.parts[-1].name == NAME and model.later.weights[-1] > 0.5:
        barred = np.append(barred, _clocks(ground))
    kind = like.kind._replace(
        rate=2 * like.kind.rate, max_rounds=min(like.n_rounds // 2 + 1, MAX_TRIAL_ROUNDS)
    )

    def predict(known: Array, following: Array) -> tuple[Floats, Floats]:
        bag = Bag.of(known, following, len(ground.weights))._replace(barred=barred)
        bagged = Bagged(ground, kind, [bag], [ground.table_for(bag)])
        scores = bagged.grow(deadline.share(0.2), False).scores[0, following]
        return model.link(scores), model.scales(ground.examples.table.rows.take(following))

    return replace(with_drift(model, ground.examples, predict), clock=timeline.clock)
