"""Learn what a column holds, and encode later values of it in the same way."""

import datetime as dt
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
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
    parse_text,
    read_cell,
)
from .levels import UNSEEN, LevelFinder
from .sources import Cells, Numbers

MAX_LEVELS = 2**24  # float32 holds every level's number exactly

# Numbers and dates as people type them: 12.5, 1,234, $5, 7%, 3/12/2024, 2024-03-12 10:30.
_NUMBER_OR_DATE = re.compile(
    r"\s*[-+$€£]*\.?\d[\d.,' ]*(e[-+]?\d+)?\s*[%€]?\s*|\d+[-/]\d+[-/]\d+.*"
)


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

    @cached_property
    def _finder(self) -> LevelFinder:
        return LevelFinder(self.levels)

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
        raise ValueError(
            f"it should hold {DESCRIPTIONS[self.kind]}, but has {DESCRIPTIONS[raw.kind]}"
            + " that are not of the size of its seconds. Pass the frame" * is_bare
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
            kind, value = parse_text(value)
        if EMPTY in (kind, self.kind):
            return math.nan
        if kind != self.kind and not (
            kind == NUMBER and self._could_be_seconds(np.array(float(value)))
        ):
            raise ValueError(f"it should hold {DESCRIPTIONS[self.kind]}, but has {cell!r}")
        return float(value)

    def _could_be_seconds(self, values: Array) -> bool:
        """A frame that becomes an array gives days, or thousandths of seconds or less."""
        sizes = np.abs(values.astype(np.float64))
        least = self.largest / 100 if self.kind != DURATION and self.largest > 1e8 else 0
        return not ((sizes < least) | (sizes > 100 * self.largest)).any()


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


def _quantity(kind: str, dtype: str, values: Array) -> Column:
    largest = np.fmax.reduce(np.abs(values), initial=0) if kind not in (NUMBER, EMPTY) else 0
    return Column(kind, dtype, largest=float(largest))


def learn_column(raw: Numbers | Cells, categorical: bool | None) -> Column:
    """`categorical` is what the user said of this column; None leaves it to the column's type."""
    if isinstance(raw, Numbers) and not categorical:
        kind = EMPTY if np.isnan(raw.values).all() else raw.kind
        return _quantity(kind, raw.values.dtype.name, raw.values)

    raw = _as_cells(raw)
    declared = [read_cell(cell) for cell in raw.order()] if raw.order and not categorical else []
    # Ordered numbers that the user does not call categorical are plain numbers.
    if declared and (categorical is None or any(kind == CATEGORY for kind, _ in declared)):
        return _category((as_level(*cell) for cell in declared), True, False)
    cells = [cell for cell in map(read_cell, raw.distinct) if cell[0] != EMPTY]
    kinds = {kind for kind, _ in cells}
    if categorical or (categorical is None and (raw.declared or CATEGORY in kinds)):
        levels = {as_level(*cell) for cell in cells}
        n_present = np.count_nonzero(raw.spread([not is_missing(x) for x in raw.distinct]) > 0)
        return _category(levels, False, bool(2 * len(levels) > n_present))

    parsed = [parse_text(value) if kind == CATEGORY else (kind, value) for kind, value in cells]
    readings = dict(parsed)
    if CATEGORY in readings:
        raise ValueError(
            f"it has text such as {readings[CATEGORY]!r}, but categorical_features leaves it out"
        )
    kinds = set(readings) - {EMPTY}
    if len(kinds) > 1:
        raise ValueError("it mixes " + " with ".join(DESCRIPTIONS[kind] for kind in sorted(kinds)))
    values = np.array([value for _, value in parsed], np.float64)
    return _quantity(kinds.pop() if kinds else EMPTY, "float64", values)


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
    return Column(kinds[0], dtype, largest=max(part.largest for part in parts))


def reads_as_numbers(raw: Numbers | Cells) -> bool:
    """Whether most cells of a text column look like numbers or dates."""
    if isinstance(raw, Numbers) or raw.declared:
        return False
    kinds = list(map(read_cell, raw.distinct))
    present = [kind != EMPTY for kind, _ in kinds]
    numeric = [
        kind != EMPTY and (kind != CATEGORY or bool(_NUMBER_OR_DATE.fullmatch(value)))
        for kind, value in kinds
    ]
    return bool(2 * np.nansum(raw.spread(numeric)) > np.nansum(raw.spread(present)))
