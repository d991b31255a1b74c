"""Intervals for the auto regressor: a prediction, give or take a multiple of its likely error."""

from dataclasses import replace

import numpy as np

from ..._model.bags import draw_about
from ..._model.intervals import Intervals
from ..._model.model import Model
from ..._tasks.losses import Gamma
from ..._types import Data, Floats, Rows
from .deadline import Deadline
from .folds import FoldBoosters, Problem, Settings, folds_of

MAX_ROWS, MIN_UNITS, N_FOLDS = 20_000, 100, 3
SIZES = Settings("spread", 0.3, 8, 20, feature_share=0.7, l2=10, max_rounds=60)
FLOOR = 0.01  # of the mean error, added to each so that no interval closes up


def intervals_for(problem: Problem, predictions: Floats, deadline: Deadline) -> Intervals:
    """From held-out predictions. A second, small booster learns how large their errors are."""
    _, target, validation = problem.examples
    counted = target.y[0, target.weights > 0]
    (rows,) = np.nonzero((target.weights > 0) & ~np.isnan(predictions))
    rows = draw_about(MAX_ROWS, rows)
    errors, spread = np.abs(target.y[0, rows] - predictions[rows]), None
    if errors.any() and (examples := problem.examples.take(rows)).validation.n_units >= MIN_UNITS:
        sizes = target.task.target(
            errors[np.newaxis] / errors.mean() + FLOOR, problem.evidence[rows]
        )
        some = replace(
            problem, examples=examples._replace(target=sizes), loss=Gamma(), directions=None
        )
        folds = folds_of(examples.validation.folds(N_FOLDS, problem.seed))
        boosters = FoldBoosters(some, SIZES, folds, list(map(some.table_for, folds))).grow(deadline)
        errors, spread = errors / np.exp(boosters.scores[0] - boosters.start), boosters.forest()
    share_distinct = 1 - validation.n_copies / len(counted)
    intervals = Intervals.of(-errors, problem.evidence[rows], share_distinct, counted)
    return intervals._replace(spread=spread)


def interval(model: Model, X: Data, coverage: float) -> Floats:
    if (intervals := model.intervals) is None:
        raise ValueError("This model was saved without intervals. Fit it again to have them.")
    sides = intervals.depth_for(coverage) * np.array([1.0, -1.0])

    def of_block(rows: Rows, _: slice) -> Floats:
        scales = intervals.scales(rows)
        ends = model.predict_block(rows) + np.outer(scales, sides)
        return model.finish_intervals(ends, scales, rows, coverage)

    return model.in_blocks(X, of_block, 2)
