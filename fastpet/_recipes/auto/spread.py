"""Intervals for the auto regressor: a prediction, give or take a multiple of its likely error."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..._model.bags import draw_about
from ..._model.intervals import Intervals
from ..._model.model import Model
from ..._tasks.objectives import Gamma
from ..._types import Data, Floats, Rows
from .deadline import Deadline
from .folds import FoldBoosters, Problem, Settings, folds_of

MAX_ROWS, MIN_UNITS, N_FOLDS = 20_000, 100, 3
SIZES = Settings("spread", 0.3, 8, 20, feature_share=0.7, l2=10, max_rounds=60)
N_RESIDUALS = 501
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
        boosters = FoldBoosters(some, SIZES, folds).grow(deadline)
        errors, spread = errors / np.exp(boosters.scores[0] - boosters.start), boosters.forest()
    share_distinct = 1 - validation.n_copies / len(counted)
    intervals = Intervals.of(-errors, problem.evidence[rows], share_distinct, counted)
    signed = errors * np.sign(target.y[0, rows] - predictions[rows])
    order, weights = np.argsort(signed), problem.evidence[rows]
    shares = (np.cumsum(weights[order]) - weights[order] / 2) / (weights.sum() or 1)
    residuals = (
        np.interp(np.linspace(0, 1, N_RESIDUALS), shares, signed[order]) if len(rows) else None
    )
    return intervals._replace(spread=spread, residuals=residuals)


def _around(
    model: Model,
    X: Data,
    read_offsets: Callable[[int], Floats | None],
    pairs: list[tuple[Floats, float]],
) -> Floats:
    """For each pair of multiples of a row's scale, and its coverage, the ends of that interval."""
    intervals, table = model.intervals, model.open(X)
    offsets = read_offsets(table.size)
    assert intervals is not None

    def of_block(rows: Rows, place: slice) -> Floats:
        scales = intervals.scales(rows)
        if offsets is None:
            centres = model.predict_block(rows)
        else:
            centres = model.finish(model.of_parts(rows), offsets[place])
        return np.hstack(
            [
                model.finish_intervals(centres + np.outer(scales, x), scales, rows, y)
                for x, y in pairs
            ]
        )

    return model.in_blocks(table, of_block, 2 * len(pairs))


def interval(
    model: Model, X: Data, coverage: float, read_offsets: Callable[[int], Floats | None]
) -> Floats:
    if model.intervals is None:
        raise ValueError("This model was saved without intervals. Fit it again to have them.")
    sides = model.intervals.depth_for(coverage) * np.array([1.0, -1.0])
    return _around(model, X, read_offsets, [(sides, coverage)])


def error_quantiles(
    model: Model, X: Data, levels: Floats, read_offsets: Callable[[int], Floats | None]
) -> Floats:
    """Each is one end of the interval between it and its mirror, so that later rows widen both."""
    if model.intervals is None or (residuals := model.intervals.residuals) is None:
        raise ValueError(
            "This model was saved without its errors' signs. Fit it again to have them."
        )
    ascending, places = np.unique(levels, return_inverse=True)
    grid, lows = np.linspace(0, 1, len(residuals)), np.minimum(ascending, 1 - ascending)
    pairs = [
        (np.interp([x, 1 - x], grid, residuals), float(np.clip(1 - 2 * x, 1e-9, 1 - 1e-9)))
        for x in lows
    ]
    ends = _around(model, X, read_offsets, pairs)
    is_middle = ascending == 0.5
    found = np.where(ascending > 0.5, ends[:, 1::2], ends[:, 0::2])
    found[:, is_middle] = (ends[:, 0::2][:, is_middle] + ends[:, 1::2][:, is_middle]) / 2
    return np.sort(found, axis=1)[:, places]
