"""Quantiles: regression whose leaves also keep their members (Meinshausen, 2006).

A row's depth says how far inside its predicted distribution its target lies: the lesser of the
shares of the members that are at most and at least the target. Outside all members, it is minus
the distance to them, in units of their range (Chernozhukov and others, 2021).
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._data.fingerprints import digest_table, hash_rows
from .._data.vectors import finite_numbers, read_columns
from .._engine.members import Members as MemberReader
from .._model.leaves import Leaves, Members
from .._model.model import Model
from .._model.splits import Splits
from .._model.state.arrays import read_ascending
from .._model.tallies import Labels, count_leaves
from .._model.task import Target, Task
from .._threads import current_cancel
from .._types import Array, Data, Floats, Rows, State
from .regression import Regression

ENDS = np.array([0.0, 1.0])
SCALE_LEVELS = np.array([0.1, 0.9])  # the distance between these quantiles is a row's scale


@dataclass(frozen=True, eq=False)
class QuantileRegression(Regression):
    values: Floats  # the distinct targets, ascending

    name = "quantile regression"
    leaves_class = Members

    @classmethod
    def learn(cls, y: Data, weights: Floats, n_outputs: int | None = 1) -> tuple[Self, Array]:
        numbers = finite_numbers(read_columns(y, len(weights), 1)[0], "y")
        return cls(1, np.unique(numbers[weights > 0])), numbers[np.newaxis]

    def target(self, y: Array, sample_weights: Floats) -> Target:
        ranks = Labels.of(np.searchsorted(self.values[:-1], y[0]), len(self.values))
        return replace(super().target(y, sample_weights), classes=(ranks,))

    def fill(self, splits: Splits, leaves: Array, target: Target, weights: Floats) -> Members:
        ranks = count_leaves(splits, leaves, target.classes[0], weights)
        return Members.beside(
            super().fill(splits, leaves, target, weights), ranks, len(self.values)
        )

    def fits(self, leaves: Leaves) -> bool:
        return isinstance(leaves, Members) and leaves.n_ranks == len(self.values)

    def for_part(self, y: Array) -> Task:
        return QuantileRegression(1, np.unique(y))

    def joined(self, others: Sequence[Any]) -> Task:
        return self.for_part(np.concatenate([task.values for task in (self, *others)]))

    def adopter(self, source: Any) -> Callable[[Members], Leaves]:
        new_ranks = np.searchsorted(self.values, source.values)
        return lambda leaves: leaves.reranked(new_ranks, len(self.values))

    def to_state(self) -> State:
        return {"values": self.values}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(1, read_ascending(state, "values"))


def _values(model: Model) -> Floats:
    assert isinstance(model.task, QuantileRegression)
    return model.task.values


def _left_out_leaves(model: Model, rows: Rows, chosen: Array | slice) -> Array:
    """Some training rows' leaves, with -1 in the trees that drew them."""
    assert model.origin is not None
    leaves = model.forest.leaves(rows.take(chosen), model.n_jobs)
    drawn = [model.origin.bagging.draws(tree.seed)[chosen] > 0 for tree in model.forest.trees]
    leaves[np.transpose(drawn)] = -1
    return leaves


def _ranks_at(members: MemberReader, levels: Floats, leaves: Array) -> Array:
    """Rows that share all their leaves are worked out once, as such leaves tend to be large."""
    _, firsts, places = np.unique(hash_rows(leaves), return_index=True, return_inverse=True)
    return members.quantiles(leaves[firsts], levels, current_cancel())[places]


def quantiles(model: Model, rows: Rows, levels: Floats, out_of_bag: bool = False) -> Floats:
    ascending, places = np.unique(levels, return_inverse=True)
    members, checked = model.forest.members, model.intervals
    if not out_of_bag:
        read = partial(_ranks_at, members, ascending)
        ranks = model.forest.leaves(rows, model.n_jobs, read)
    elif model.origin and checked and digest_table(rows.X) == checked.table:
        ranks = _ranks_at(members, ascending, _left_out_leaves(model, rows, slice(None)))
    else:
        raise ValueError(
            "Out-of-bag quantiles need the training rows, in their order, and no merge."
        )
    return np.where(ranks >= 0, _values(model)[ranks], np.nan)[:, places]


def _range_of(ends: Floats, values: Floats) -> Floats:
    """With a floor, so that members that all agree can be widened too."""
    return ends[:, 1] - ends[:, 0] + (values[-1] - values[0] or 1) / 100


def depths_of(model: Model, rows: Rows, target: Target, chosen: Array) -> Floats:
    """Of some training rows, by the trees that never drew them; NaN where there are none."""
    values, members = _values(model), model.forest.members
    leaves = _left_out_leaves(model, rows, chosen)
    depths = members.tails(leaves, target.classes[0].of_row[chosen], current_cancel())
    (outside,) = np.nonzero(depths == 0)
    ends, y = values[members.quantiles(leaves[outside], ENDS)], target.y[0, chosen[outside]]
    depths[outside] = np.minimum(y - ends[:, 0], ends[:, 1] - y) / _range_of(ends, values)
    return depths


def interval(model: Model, rows: Rows, coverage: float) -> Floats:
    if model.intervals is None:
        raise ValueError(
            "predict_interval needs out-of-bag rows, and this model has kept none. Fit it again, "
            "or use predict_quantiles."
        )
    depth = model.intervals.depth_for(coverage)
    level, beyond = min(max(depth, 0), 0.5), max(-depth, 0)
    levels = np.r_[level, min(1 - level + 1e-9, 1), SCALE_LEVELS]
    ends, of_scales = np.hsplit(quantiles(model, rows, levels), 2)
    ends += np.outer(_range_of(ends, _values(model)), [-beyond, beyond])
    return model.finish_intervals(ends, np.ptp(of_scales, axis=1), rows, coverage)
