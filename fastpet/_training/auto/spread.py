"""Intervals for the auto regressor: a prediction, give or take a multiple of its likely error."""

from dataclasses import replace

import numpy as np

from ..._model.bags import draw_about
from ..._model.intervals import Intervals
from ..._model.model import Model
from ..._tasks.losses import Gamma
from ..._types import Floats
from .bags import Bagged, Ground, Kind, bags_of
from .deadline import Deadline

MAX_ROWS, MIN_UNITS, N_BAGS = 20_000, 100, 3
SIZES = Kind("spread", 0.3, 8, 20, feature_share=0.7, l2=10, max_rounds=60)
FLOOR = 0.01  # of the mean error, added to each so that no interval closes up


def with_intervals(model: Model, ground: Ground, predictions: Floats, deadline: Deadline) -> Model:
    """From held-out predictions. A second, small booster learns how large their errors are."""
    _, target, validation = ground.examples
    counted = target.y[0, target.weights > 0]
    (rows,) = np.nonzero((target.weights > 0) & ~np.isnan(predictions))
    rows = draw_about(MAX_ROWS, rows)
    errors, spread = np.abs(target.y[0, rows] - predictions[rows]), None
    if errors.any() and (examples := ground.examples.take(rows)).validation.n_units >= MIN_UNITS:
        sizes = target.task.target(
            errors[np.newaxis] / errors.mean() + FLOOR, ground.evidence[rows]
        )
        some = replace(
            ground, examples=examples._replace(target=sizes), loss=Gamma(), directions=None
        )
        bags = bags_of(examples.validation.folds(N_BAGS, ground.seed))
        bagged = Bagged(some, SIZES, bags, list(map(some.table_for, bags))).grow(deadline)
        errors, spread = errors / np.exp(bagged.scores[0] - bagged.start), bagged.forest(0)
    share_distinct = 1 - validation.n_copies / len(counted)
    intervals = Intervals.of(-errors, ground.evidence[rows], share_distinct, counted)
    return replace(model, intervals=intervals, spread=spread)
