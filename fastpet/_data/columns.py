"""Learn what a column holds, and encode later values of it in the same way."""

import datetime as dt
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from .._types import Array
from .cells import (
    CATEGORY,
    DESCRIPTIONS,
    DURATION,
    EMPTY,
    INSTANT,
    NUMBER,
    Level,
    as_level,
    is_missing,
    read_cell,
)
from .levels import UNSEEN, LevelFinder
from .sources import Cells, Numbers
from .spelling import PLAIN, YEARS, find_spelling, read_text

MAX_LEVELS = 2**24  # float32 holds every level's number exactly
EXACT_INTEGERS = 2**53  # in float64


@dataclass(frozen=True)
class Column:
    """What a column held in training. Two are equal if they encode every value alike."""

    kind: str = NUMBER
    # Of the input that an exported model takes for it, unless that is text.
    dtype: str = field(default="float64", compare=False)
    levels: tuple[Level, ...] = ()  # of a category: sorted, unless their order was declared
    is_ordered: bool = False
    is_identifier: bool = field(default=False, compare=False)  # most rows had a level of their own
    largest: float = field(default=0.0, compare=False)  # in seconds, of dates and durations
    spelling: str = PLAIN  # of its numbers or dates, where they come as text
    marks_new: bool = False  # whether new levels get a number, after the others, and not NaN

    @cached_property
    def _finder(self) -> LevelFinder:
        return LevelFinder(self.levels)

    @property
    def n_levels(self) -> int:
        return len(self.levels) + self.marks_new

    @property
    def has_text(self) -> bool:
        return self._finder.has_text

    def encode(self, raw: Numbers | Cells, is_bare: bool = False) -> Array:
        """Numbers, with NaN for a missing cell and UNSEEN for a new level.

        A column `is_bare` if it is of an array of numbers, which cannot hold text or dates.
        """
        if self.kind == CATEGORY:
            return self._encode_levels(_as_cells(raw), is_bare)
        if isinstance(raw, Cells):
            return raw.spread([self._encode_cell(cell) for cell in raw.distinct])
        if raw.kind == self.kind:
            return raw.values
        if self.kind == EMPTY or np.isnan(raw.values).all():
            return np.full(len(raw.values), np.nan)
        if is_bare and self._could_be_seconds(raw.values):
            return raw.values
        advice = " that are not of the size of its seconds. Pass the frame" if is_bare else ""
        raise ValueError(
            f"it should hold {DESCRIPTIONS[self.kind]}, but has {DESCRIPTIONS[raw.kind]}{advice}"
        )

    def decode(self, numbers: Array) -> Array:
        """What encoded values stand for, as objects."""
        if self.kind == CATEGORY:
            return np.array([*self.levels, None], object)[
                np.nan_to_num(numbers, nan=-1).astype(np.intp)
            ]
        if self.kind in (NUMBER, EMPTY):
            return numbers.astype(object)
        times = (
            np.round(numbers.astype(np.float64) * 1e6)
            .astype("m8[us]" if self.kind == DURATION else "M8[us]")
            .astype(object)
        )
        return (
            np.array([x and x.replace(tzinfo=dt.UTC) for x in times], object)
            if self.kind == INSTANT
            else times
        )

    def _encode_levels(self, raw: Cells, is_bare: bool) -> Array:
        finder = self._finder
        known = finder.numbers
        numbers = [
            known[x] if type(x) is str and x in known else finder.find(x) for x in raw.distinct
        ]
        is_doubtful = is_bare and finder.has_text and not np.isnan(numbers).all()
        if is_doubtful and (UNSEEN in numbers or not finder.all_read_as_numbers):
            raise ValueError("its categories are text, but it has numbers. Pass levels, not codes")
        return raw.spread(numbers)

    def _encode_cell(self, cell: Any) -> float:
        kind, value = read_cell(cell)
        if kind == CATEGORY:
            kind, value = read_text(value, self.spelling)
        if EMPTY in (kind, self.kind):
            return math.nan
        if kind != self.kind and not (
            kind == NUMBER and self._could_be_seconds(np.array(float(value)))
        ):
            raise ValueError(f"it should hold {DESCRIPTIONS[self.kind]}, but has {cell!r}")
        return float(value)

    def _could_be_seconds(self, values: Array) -> bool:
        """A frame that becomes an array gives days, or thousandths of seconds or less. A date may
        also be written as its digits, such as 20240301."""
        sizes = np.abs(values.astype(np.float64))
        if self.kind == DURATION or self.largest <= 1e8:
            return not (sizes > 100 * self.largest).any()
        years, months, days = sizes // 10_000, sizes // 100 % 100, sizes % 100
        are_digits = (years >= YEARS.start) & (years < YEARS.stop)
        are_digits &= (months >= 1) & (months <= 12) & (days >= 1) & (days <= 31)
        return not (are_digits | (sizes < self.largest / 100) | (sizes > 100 * self.largest)).any()


def _as_cells(raw: Numbers | Cells) -> Cells:
    if isinstance(raw, Cells):
        return raw
    distinct, places = np.unique(raw.values, return_inverse=True)
    if raw.kind == NUMBER:  # narrow floats keep their type, which says how they were rounded
        return Cells(list(distinct) if distinct.dtype.char in "ef" else distinct.tolist(), places)
    unit = "m8[us]" if raw.kind == DURATION else "M8[us]"
    return Cells(list(np.round(distinct * 1e6).astype(unit)), places)


def sorted_levels(levels: Iterable[Level]) -> tuple[Level, ...]:
    """Numbers, and then text."""
    ordered = tuple(sorted(set(levels), key=lambda level: (isinstance(level, str), level)))
    if len(ordered) > MAX_LEVELS:
        raise ValueError(f"it has {len(ordered):,} levels; the limit is {MAX_LEVELS:,}")
    if math.inf in ordered or -math.inf in ordered:
        raise ValueError("it contains infinity")
    return ordered


def _category(levels: Iterable[Level], is_ordered: bool, is_identifier: bool) -> Column:
    listed = tuple(dict.fromkeys(levels))
    in_order = sorted_levels(listed)
    is_huge = any(isinstance(level, int) and abs(level) > 2**53 for level in listed)
    dtype = "int64" if is_huge else "float64"
    return Column(CATEGORY, dtype, listed if is_ordered else in_order, is_ordered, is_identifier)


def _quantity(kind: str, dtype: str, values: Array, spelling: str = PLAIN) -> Column:
    largest = np.fmax.reduce(np.abs(values), initial=0) if kind not in (NUMBER, EMPTY) else 0
    return Column(kind, dtype, largest=float(largest), spelling=spelling)


def learn_column(raw: Numbers | Cells, categorical: bool | None) -> Column:
    """`categorical` is what the user said of this column; None leaves it to the column's type."""
    if isinstance(raw, Numbers) and not categorical:
        check_precision(raw.values)
        kind = EMPTY if np.isnan(raw.values).all() else raw.kind
        return _quantity(kind, raw.values.dtype.name, raw.values)

    raw = _as_cells(raw)
    declared = [read_cell(cell) for cell in raw.order()] if raw.order and not categorical else []
    # Ordered numbers that the user does not call categorical are plain numbers.
    if declared and (categorical is None or any(kind == CATEGORY for kind, _ in declared)):
        return _category((as_level(*cell) for cell in declared), True, False)
    cells = [cell for cell in map(read_cell, raw.distinct) if cell[0] != EMPTY]
    spelling: str | None = PLAIN
    if not categorical and not raw.declared and any(kind == CATEGORY for kind, _ in cells):
        spelling = _spelling_of(raw, may_be_levels=categorical is None)
    if categorical or (categorical is None and (raw.declared or spelling is None)):
        levels = {as_level(*cell) for cell in cells}
        n_present = np.count_nonzero(raw.spread([not is_missing(x) for x in raw.distinct]) > 0)
        return _category(levels, False, bool(2 * len(levels) > n_present))

    spelling = spelling or PLAIN
    parsed = [read_text(x, spelling) if kind == CATEGORY else (kind, x) for kind, x in cells]
    readings = dict(parsed)
    if CATEGORY in readings:
        raise ValueError(
            f"it has text such as {readings[CATEGORY]!r}, but categorical_features leaves it out"
        )
    kinds = set(readings) - {EMPTY}
    if len(kinds) > 1:
        raise ValueError("it mixes " + " with ".join(DESCRIPTIONS[kind] for kind in sorted(kinds)))
    values = np.array([value for _, value in parsed], np.float64)
    if np.fmax.reduce(np.abs(values), initial=0) >= EXACT_INTEGERS:
        check_precision(
            np.array([x for _, x in parsed if isinstance(x, Integral | Decimal)], object)
        )
    return _quantity(kinds.pop() if kinds else EMPTY, "float64", values, spelling)


def _spelling_of(raw: Cells, may_be_levels: bool) -> str | None:
    places = np.arange(len(raw.distinct)) if raw.places is None else raw.places
    counts = np.bincount(places[places >= 0], minlength=len(raw.distinct)).tolist()
    texts: Counter[str] = Counter()
    n_numbers = 0
    for cell, count in zip(raw.distinct, counts, strict=True):
        if isinstance(cell, str):
            texts[cell] += count
        elif (kind := read_cell(cell)[0]) == NUMBER:
            n_numbers += count
        elif kind != EMPTY:
            return None
    return find_spelling(texts, n_numbers, may_be_levels)


def check_precision(integers: Array) -> None:
    """Trees split float64, in which huge integers that lie close together become one."""
    if integers.dtype.kind not in "iuO" or not integers.size:
        return
    if max(int(integers.max()), -int(integers.min())) >= EXACT_INTEGERS:
        distinct = np.unique(integers)
        (merged,) = np.nonzero(np.diff(distinct.astype(np.float64)) == 0)
        if len(merged):
            low, high = distinct[merged[0] : merged[0] + 2]
            raise ValueError(
                f"it has {low} and {high}, which are too large to tell apart. Subtract a constant "
                "from it, convert it to floats or, for codes, list it in categorical_features"
            )


def join_columns(parts: list[Column]) -> Column:
    """The column that the parts of a table would have given together."""
    filled = [part for part in parts if part.kind != EMPTY] or parts
    kinds = sorted({part.kind for part in filled})
    if len(kinds) > 1:
        raise ValueError("its parts mix " + " with ".join(DESCRIPTIONS[kind] for kind in kinds))
    if kinds == [CATEGORY]:
        is_ordered = any(part.is_ordered for part in filled)
        if is_ordered and len(set(filled)) > 1:
            raise ValueError("its parts declare different orders of categories")
        levels = (level for part in filled for level in part.levels)
        return _category(levels, is_ordered, all(part.is_identifier for part in filled))
    dtype = np.result_type(*(part.dtype for part in parts)).name
    spellings = {part.spelling for part in filled} - {PLAIN} or {PLAIN}
    if len(spellings) > 1:
        raise ValueError("its parts spell their numbers or dates in different ways")
    largest = max(part.largest for part in parts)
    return Column(kinds[0], dtype, largest=largest, spelling=spellings.pop())
