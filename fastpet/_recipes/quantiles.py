"""A quantile forest's answers, and the intervals that held-out rows set for it.

A row's depth says how far inside its predicted distribution its target lies: the lesser of the
shares of the members that are at most and at least the target. Outside all members, it is minus
the distance to them, in units of their range (Chernozhukov and others, 2021).
"""

from dataclasses import replace
from functools import partial

import numpy as np

from .._data.fingerprints import digest_table, hash_rows
from .._model.bags import draw_about
from .._model.intervals import Intervals
from .._model.model import Model
from .._model.record import Fitted
from .._model.task import Target
from .._tasks.quantiles import QuantileRegression
from .._threads import current_cancel
from .._training.examples import Examples
from .._training.forest import ForestTrainer
from .._types import Array, Data, Floats, Reader, Rows
from .time.forward import OFTEN, with_drift
from .time.timeline import find_timeline
from .time.trainers import trial_of

ENDS = np.array([0.0, 1.0])
SCALE_LEVELS = np.array([0.1, 0.9])  # the distance between these quantiles is a row's scale
MAX_CHECKED_ROWS = 20_000  # these fix a coverage of 90% to within half a point


class QuantileTrainer(ForestTrainer):
    @property
    def learns_from_held_out(self) -> bool:
        return True

    def train(self, examples: Examples) -> Fitted:
        table, target, validation = examples
        timeline, fitted = find_timeline(examples, self.time_column), super().train(examples)
        (chosen,) = np.nonzero(target.weights)
        y, share_distinct = target.y[0, chosen], 1 - validation.n_copies / len(chosen)
        chosen = draw_about(MAX_CHECKED_ROWS, chosen)
        depths = _depths_of(fitted, table.rows, target, chosen)
        intervals = Intervals.of(depths, validation.evidence()[chosen], share_distinct, y)
        model, trial = (
            replace(fitted.model, intervals=intervals),
            trial_of(self, fitted, len(OFTEN)),
        )

        def predict(known: Array, following: Array) -> tuple[Floats, Floats]:
            smaller = ForestTrainer.train(trial, examples.take(known)).model
            rows = table.rows.take(following)
            return smaller.predict(rows)[:, 0], np.ptp(
                quantiles(smaller, rows, SCALE_LEVELS), axis=1
            )

        return Fitted(
            with_drift(model, examples, timeline, predict) if timeline else model, fitted.record
        )


def _values(model: Model) -> Floats:
    assert isinstance(model.task, QuantileRegression)
    return model.task.values


def _left_out_leaves(fitted: Fitted, rows: Rows, chosen: Array | slice) -> Array:
    """Some training rows' leaves, with -1 in the trees that drew them."""
    model, origin = fitted.model, fitted.record.origin
    assert origin is not None
    leaves = model.leaves(rows.take(chosen))
    drawn = [origin.bagging.draws(tree.seed)[chosen] > 0 for tree in model.forest.trees]
    leaves[np.transpose(drawn)] = -1
    return leaves


def _quantiles_at(model: Model, levels: Floats, leaves: Array) -> Floats:
    """Rows that share all their leaves are worked out once, as such leaves tend to be large."""
    ascending, columns = np.unique(levels, return_inverse=True)
    _, firsts, places = np.unique(hash_rows(leaves), return_index=True, return_inverse=True)
    ranks = model.forest.members.quantiles(leaves[firsts], ascending, current_cancel())[places]
    return np.where(ranks >= 0, _values(model)[ranks], np.nan)[:, columns]


def quantiles(model: Model, X: Data, levels: Floats) -> Floats:
    return model.leaves(X, partial(_quantiles_at, model, levels))


def out_of_bag_quantiles(fitted: Fitted, X: Data, levels: Floats) -> Floats:
    rows, checked = fitted.model.encode(X), fitted.model.intervals
    if not (fitted.record.origin and checked and digest_table(Reader.of(rows)) == checked.table):
        raise ValueError(
            "Out-of-bag quantiles need the training rows, in their order, and no merge."
        )
    return _quantiles_at(fitted.model, levels, _left_out_leaves(fitted, rows, slice(None)))


def _range_of(ends: Floats, values: Floats) -> Floats:
    """With a floor, so that members that all agree can be widened too."""
    return ends[:, 1] - ends[:, 0] + (values[-1] - values[0] or 1) / 100


def _depths_of(fitted: Fitted, rows: Rows, target: Target, chosen: Array) -> Floats:
    """Of some training rows, by the trees that never drew them; NaN where there are none."""
    values, members = _values(fitted.model), fitted.model.forest.members
    leaves = _left_out_leaves(fitted, rows, chosen)
    depths = members.tails(leaves, target.classes[0].of_row[chosen], current_cancel())
    (outside,) = np.nonzero(depths == 0)
    ends, y = values[members.quantiles(leaves[outside], ENDS)], target.y[0, chosen[outside]]
    depths[outside] = np.minimum(y - ends[:, 0], ends[:, 1] - y) / _range_of(ends, values)
    return depths


def interval(model: Model, X: Data, coverage: float) -> Floats:
    if model.intervals is None:
        raise ValueError(
            "predict_interval needs out-of-bag rows, and this model has kept none. Fit it again, "
            "or use predict_quantiles."
        )
    depth = model.intervals.depth_for(coverage)
    level, beyond = min(max(depth, 0), 0.5), max(-depth, 0)
    levels = np.r_[level, min(1 - level + 1e-9, 1), SCALE_LEVELS]

    def of_block(rows: Rows, _: slice) -> Floats:
        ends, of_scales = np.hsplit(_quantiles_at(model, levels, model.forest.leaves(rows)), 2)
        ends += np.outer(_range_of(ends, _values(model)), [-beyond, beyond])
        return model.finish_intervals(ends, np.ptp(of_scales, axis=1), rows, coverage)

    return model.in_blocks(X, of_block, len(model.forest.trees))
