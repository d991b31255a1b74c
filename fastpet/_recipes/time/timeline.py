"""Which column is a table's time, and where training ends. The order of the rows plays no part."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._data.cells import DATE, INSTANT
from ..._data.validation import Validation
from ..._training.examples import Examples
from ..._types import Array, Floats, Rows

MIN_ROWS, MIN_TIMES = 40, 5
STRAY_GAP = 3  # times the longest gap among the other dates
N_STRETCHES, CLEAR_F = 10, 4  # by which a date is seen to bear on the target


class Clock(NamedTuple):
    column: int
    end: float  # of training

    def horizons(self, rows: Rows) -> Floats:
        """How far each row lies past the end."""
        return rows.column(self.column) - self.end


class Timeline(NamedTuple):
    column: int
    times: Floats  # NaN for a row that has none, has a stray one, or weighs nothing

    @classmethod
    def of(cls, column: int, times: Floats) -> "Timeline | None":
        """None if they are too few to test forward."""
        known = times[~np.isnan(times)]
        is_enough = len(known) >= MIN_ROWS and len(np.unique(known)) >= MIN_TIMES
        return cls(column, times) if is_enough else None

    @property
    def clock(self) -> Clock:
        return Clock(self.column, float(np.nanmax(self.times)))

    def take(self, rows: Array) -> "Timeline | None":
        return self.of(self.column, self.times[rows])

    def in_stretches(self, validation: Validation, count: int) -> Validation:
        """With neighbours in time held out together, unless the user has given groups."""
        if validation.groups is not None:
            return validation
        return replace(validation, groups=self.stretches(count))

    def stretches(self, count: int) -> Array:
        """Each row's stretch of time, of so many with about equally many rows."""
        return np.searchsorted(np.nanquantile(self.times, np.arange(1, count) / count), self.times)


def without_strays(times: Floats) -> Floats:
    """A date is a stray if it is among the outer hundredth, beyond a gap like none between."""
    distinct = np.unique(times[~np.isnan(times)])
    if len(distinct) <= MIN_TIMES:
        return times
    n_outer, gaps = len(distinct) // 100 + 1, np.diff(distinct)
    (breaks,) = np.nonzero(gaps > STRAY_GAP * gaps[n_outer:-n_outer].max())
    first = distinct[breaks[breaks < n_outer].max(initial=-1) + 1]
    last = distinct[breaks[breaks >= n_outer].min(initial=len(gaps))]
    return np.where((times >= first) & (times <= last), times, np.nan)


def _bears_on(timeline: Timeline, y: Array) -> bool:
    """Whether the target's mean differs between stretches of time, by an analysis of variance."""
    stretches, centred = timeline.stretches(N_STRETCHES), y - y.mean()
    between = np.bincount(stretches, centred) ** 2 / np.maximum(np.bincount(stretches), 1)
    return bool(between.sum() > CLEAR_F * (N_STRETCHES - 1) * centred.var())


def find_timeline(examples: Examples, time_column: Any) -> Timeline | None:
    """Of several dates, "auto" takes the one that ends last, among any that bear on the target."""
    (schema, rows), y, weights = examples.table, examples.target.y, examples.target.sample_weights

    def timeline_of(column: int) -> Timeline | None:
        return Timeline.of(
            column, without_strays(np.where(weights > 0, rows.column(column), np.nan))
        )

    if time_column is None:
        return None
    if time_column == "auto":
        dates = [index for index, x in schema.special.items() if x.kind in (DATE, INSTANT)]
        found = list(filter(None, map(timeline_of, dates)))
        return max(found, key=lambda x: (_bears_on(x, y[0]), x.clock.end), default=None)
    column = schema.index_of(time_column, "time_column")
    if schema.kinds[column]:
        raise ValueError(f"time_column is {time_column!r}, whose categories have no order.")
    if (timeline := timeline_of(column)) is None:
        raise ValueError(
            f"time_column is {time_column!r}, but validating forward in time needs at least "
            f"{MIN_ROWS} rows at {MIN_TIMES} different times. Pass time_column=None."
        )
    return timeline
