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
from ..forward import with_forward_errors
from .bags import Bag, Bagged, Ground, Kind, bags_of
from .deadline import Deadline
from .members import boosted_member, link_of

FORWARD_SHARE = 0.7  # of the rows, after which time is stopped
STRETCHES_A_BAG = 3
N_STEPS, MAX_WEIGHED_ROWS = 8, 10_000
MAX_TRIAL_ROWS, MAX_TRIAL_ROUNDS = 20_000, 30
N_CLOCK_ROWS = 200
NAME = "boosted trees without the time"


def _clocks(ground: Ground) -> Array:
    """The time column, and the features that nearly always run on with it. A year does, and so does
    a day of the month that has come round too seldom to be told from each day's luck."""
    (schema, rows), _, validation = ground.examples
    assert validation.clock is not None
    assert validation.times is not None
    (timed,) = np.nonzero(~np.isnan(validation.times))
    timed = timed[np.argsort(validation.times[timed], kind="stable")]
    cells = rows.take(timed[:: len(timed) // N_CLOCK_ROWS + 1]).X
    steps = np.sign(np.nan_to_num(np.diff(dense(cells), axis=0)))
    runs_on = np.abs(steps.sum(axis=0)) > np.maximum(0.9 * np.abs(steps).sum(axis=0), 1)
    return np.append(np.flatnonzero(runs_on & (schema.kinds == 0)), validation.clock.column)


def _best_shares(
    ground: Ground, rows: Array, constant: Floats, *both: Floats
) -> tuple[float, float]:
    """Of the two trials' scores. The constant has the rest."""
    rows = rows[:: len(rows) // MAX_WEIGHED_ROWS + 1]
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
    assert validation.clock is not None
    assert model.offset is not None
    ((known, following, _),) = validation.forward([FORWARD_SHARE])
    is_known = np.isin(np.arange(len(target.weights)), known)
    timeless = np.append(barred, _clocks(ground))

    def grow(kind: Kind, bags: list[Bag], share: float, stops_early: bool) -> Bagged:
        bagged = Bagged(ground, kind, bags, list(map(ground.table_for, bags)))
        return bagged.grow(deadline.share(share), stops_early)

    as_long = like.kind._replace(max_rounds=like.n_rounds)
    with_time = grow(as_long, [Bag(is_known, following, barred)], 0.25, False)
    without = grow(like.kind, [Bag(is_known, following, timeless)], 0.3, True)
    own, other = _best_shares(ground, following, without.start, with_time.scores, without.scores)

    link = link_of(like)
    constant = link(like.start[np.newaxis])[0]
    weights = [own * part.weight for part in model.parts]
    offset = own * model.offset + (1 - own) * constant
    if other:
        n_bags = len(like.bags)
        folds = validation.in_stretches(STRETCHES_A_BAG * n_bags).folds(n_bags, ground.seed)
        bags = [x for x in bags_of(folds) if ground.weights[x.is_trained].any()]
        bags = [x._replace(barred=timeless) for x in bags or [Bag(is_known, following)]]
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
    return replace(
        model, clock=validation.clock, later=Later(np.array(weights), offset, None, found.scores)
    )


def with_errors_ahead(
    model: Model, ground: Ground, like: Bagged, barred: Array, deadline: Deadline
) -> Model:
    """For intervals, from quick boosters that lean on the time as the model does for later rows."""
    (counted,) = np.nonzero(ground.weights)
    sample = draw_about(MAX_TRIAL_ROWS, counted)
    clock, some = ground.examples.validation.clock, ground.examples.take(sample, keeps_clock=True)
    ground = replace(ground, examples=some) if some.validation.clock else ground
    assert clock is not None
    if model.later and model.parts[-1].name == NAME and model.later.weights[-1] > 0.5:
        barred = np.append(barred, _clocks(ground))
    kind = like.kind._replace(
        rate=2 * like.kind.rate, max_rounds=min(like.n_rounds // 2 + 1, MAX_TRIAL_ROUNDS)
    )

    def predict(known: Array, following: Array) -> Floats:
        bag = Bag(np.isin(np.arange(len(ground.weights)), known), following, barred)
        bagged = Bagged(ground, kind, [bag], [ground.table_for(bag)]).grow(
            deadline.share(0.2), False
        )
        return model.link(bagged.scores[0, following])

    return replace(with_forward_errors(model, ground.examples, predict), clock=clock)
