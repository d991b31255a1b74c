"""Which rows are held out together, and in what order. All held-out results go by this file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from .._engine.draws import uniforms
from .._types import Array, Floats, Rows
from .cells import DATE, INSTANT
from .copies import find_copies
from .schema import Schema, Table

MIN_TIMED_ROWS, MIN_TIMES = 40, 5
MIN_ORDER = 0.3  # by how much more of the steps from row to row go one way in time than the other
LOOK_AHEAD = 0.35  # the share of the rows that are predicted from each point in time
MAX_WEIGHT_SHARE = 0.01  # of one unit, among those that shape an answer
FREE_WEIGHT = 5  # times the median, up to which a weight is never cut


class Repeats(NamedTuple):
    n_rows: int  # that equal an earlier row, target and all
    n_copies: int = 0  # that were held out with an earlier row


class Clock(NamedTuple):
    column: int  # that orders the rows in time
    end: float  # of training

    def horizons(self, rows: Rows) -> Floats:
        """How far each row lies past the end."""
        return rows.column(self.column) - self.end


@dataclass(frozen=True, eq=False)
class Validation:
    weights: Floats  # the rows'; one of weight zero is as good as absent
    groups: Array | None = None  # the user's
    copies: Array | None = None  # for each row, the first that it is a copy of
    clock: Clock | None = None
    times: Floats | None = None

    @classmethod
    def of(
        cls, table: Table, y: Array, weights: Floats, groups: Array | None, time_column: Any
    ) -> "Validation":
        """Look for copies and for time."""
        (counted,) = np.nonzero(weights > 0)
        rows = table.rows if len(counted) == len(weights) else table.rows.take(counted)
        copies = find_copies(rows.X, y[:, counted])
        if copies is not None:
            of_counted, copies = counted[copies], np.arange(len(weights))
            copies[counted] = of_counted
        column = _find_time_column(table.schema, rows, time_column)
        if column is None:
            return cls(weights, groups, copies)
        times = np.where(weights > 0, table.rows.column(column), np.nan)
        return cls(weights, groups, copies, Clock(column, float(np.nanmax(times))), times)

    @cached_property
    def units(self) -> Array | None:
        """A number that rows share if they are held out together. None if each is alone."""
        if self.copies is None:
            return self.groups
        if self.groups is None:
            return np.unique(self.copies, return_inverse=True)[1]
        twins = self.groups, self.groups[self.copies]
        graph = sp.coo_array((np.ones(len(self.groups)), twins), (self.groups.max() + 1,) * 2)
        joined: Array = connected_components(graph, directed=False)[1]
        return joined[self.groups]

    @cached_property
    def unit_of_rows(self) -> Array:
        return np.arange(len(self.weights)) if self.units is None else self.units

    @property
    def n_units(self) -> int:
        return int(np.count_nonzero(np.bincount(self.unit_of_rows, self.weights)))

    @property
    def n_copies(self) -> int:
        if self.copies is None:
            return 0
        return int(np.count_nonzero(self.copies != np.arange(len(self.copies))))

    def take(self, rows: Array, keeps_clock: bool) -> "Validation":
        units = None if self.units is None else np.unique(self.units[rows], return_inverse=True)[1]
        if keeps_clock and self.clock and self.times is not None and _has_enough(self.times[rows]):
            clock = self.clock._replace(end=float(np.nanmax(self.times[rows])))
            return Validation(self.weights[rows], units, None, clock, self.times[rows])
        return Validation(self.weights[rows], units)

    def in_stretches(self, n_stretches: int) -> "Validation":
        """With neighbours in time held out together, unless the user has given groups."""
        if self.times is None or self.groups is not None:
            return self
        ends = np.nanquantile(self.times, np.arange(1, n_stretches) / n_stretches)
        return replace(self, groups=np.searchsorted(ends, self.times))

    def evidence(self) -> Floats:
        """The weights by which held-out rows shape an answer. However heavy a row is, it is one
        observation, so its weight is cut to a share that leaves the others their say."""
        copies = np.arange(len(self.weights)) if self.copies is None else self.copies
        totals = np.bincount(copies, self.weights, len(copies))
        present = totals[totals > 0]
        least, cap = FREE_WEIGHT * np.median(present), present.max()
        while (lower := max(MAX_WEIGHT_SHARE * np.minimum(present, cap).sum(), least)) < 0.99 * cap:
            cap = lower
        return self.weights * (cap / np.maximum(totals, cap))[copies]

    def _turns(self, seed: int, labels: Array | None) -> Array:
        """For each row, its unit's place in a random order, class by class if there are labels."""
        units, is_counted = self.unit_of_rows, self.weights > 0
        has_weight = np.bincount(units, is_counted) > 0
        order = np.flatnonzero(has_weight)
        order = order[np.argsort(uniforms(seed, len(order)))]
        if labels is not None:
            labels = labels[is_counted]
            strata = rarest_classes(units[is_counted], len(has_weight), labels, np.bincount(labels))
            order = order[np.argsort(strata[order], kind="stable")]
        turns = np.zeros(len(has_weight), np.intp)
        turns[order] = np.arange(len(order))
        return turns[units]

    def folds(self, n_folds: int, seed: int, labels: Array | None = None) -> Array:
        """Each row's fold, at random. Given `labels`, every class is spread evenly."""
        return self._turns(seed, labels) % n_folds

    def hold_out(self, share: float, seed: int, labels: Array | None = None) -> Array:
        """A mask of this share of the units, chosen likewise."""
        turns = self._turns(seed, labels)
        return np.floor((turns + 1) * share + 0.5) > np.floor(turns * share + 0.5)

    def forward(self, shares: Sequence[float]) -> Iterator[tuple[Array, Array, Floats]]:
        """Stop time after each share of the rows. Yield the rows until then, some that follow, and
        how far ahead those lie."""
        times = self.times
        assert times is not None
        last_but_one = np.unique(times[~np.isnan(times)])[-2]
        for share in shares:
            now, stop = np.nanquantile(times, [share, min(share + LOOK_AHEAD, 1)], method="lower")
            now = min(now, last_but_one)
            is_known = ~(times > now) & (self.weights > 0)
            is_next = (times > now) & (times <= max(stop, times[times > now].min()))
            # Where the same subjects go on through time, there are no new ones to test on.
            is_new = is_next & ~np.isin(self.unit_of_rows, self.unit_of_rows[is_known])
            (tested,) = np.nonzero(is_new if 2 * is_new.sum() > is_next.sum() else is_next)
            yield np.flatnonzero(is_known), tested, times[tested] - now


def rarest_classes(units: Array, n_units: int, labels: Array, sizes: Array) -> Array:
    """For each unit, the rarest class among its rows, as a rank in the classes' `sizes`."""
    rarity = np.argsort(np.argsort(sizes)).astype(np.min_scalar_type(len(sizes)))
    rarest = np.full(n_units, len(sizes), rarity.dtype)
    np.minimum.at(rarest, units, rarity[labels])
    return rarest


def _order_of(times: Floats) -> float:
    """How far the rows run one way in time: from 0 if they are shuffled, to 1.

    Near rows tell if the table is sorted by subject first, and far ones if it is roughly sorted.
    """
    times, found, lag = times[~np.isnan(times)], 0.0, 1
    while 4 * lag <= len(times):
        steps = np.sign(times[lag:] - times[:-lag])
        n_steps = np.count_nonzero(steps)
        if abs(steps.sum()) > 3 * np.sqrt(n_steps):  # five standard deviations of a shuffle
            found = max(found, abs(steps.sum()) / n_steps)
        lag *= 8
    return found


def _has_enough(times: Floats) -> bool:
    known = times[~np.isnan(times)]
    return len(known) >= MIN_TIMED_ROWS and len(np.unique(known)) >= MIN_TIMES


def _find_time_column(schema: Schema, rows: Rows, time_column: Any) -> int | None:
    if time_column is None:
        return None
    if time_column == "auto":
        dates = [index for index, x in schema.special.items() if x.kind in (DATE, INSTANT)]
        times = {index: rows.column(index) for index in dates}
        orders = {index: _order_of(x) for index, x in times.items() if _has_enough(x)}
        best = max(orders, key=orders.__getitem__, default=None)
        return best if best is not None and orders[best] >= MIN_ORDER else None
    column = schema.index_of(time_column, "time_column")
    if schema.kinds[column]:
        raise ValueError(f"time_column is {time_column!r}, whose categories have no order.")
    if not _has_enough(rows.column(column)):
        raise ValueError(
            f"time_column is {time_column!r}, but validating forward in time needs at least "
            f"{MIN_TIMED_ROWS} rows at {MIN_TIMES} different times. Pass time_column=None."
        )
    return column
