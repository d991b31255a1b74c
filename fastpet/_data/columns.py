"""Learn what a column holds, and encode later values of it in the same way."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._types import Array
from .cells import (
    CATEGORY,
    DATE,
    DESCRIPTIONS,
    EMPTY,
    INSTANT,
    NUMBER,
    Level,
    as_level,
    parse_text,
    read_cell,
)
from .sources import Cells, Numbers

MAX_LEVELS = 2**24  # float32 holds every level's number exactly

# Numbers and dates as people type them: 12.5, 1,234, $5, 7%, 3/12/2024, 2024-03-12 10:30.
_NUMBER_OR_DATE = re.compile(
    r"\s*[-+$€£]*\.?\d[\d.,' ]*(e[-+]?\d+)?\s*[%€]?\s*|\d+[-/]\d+[-/]\d+.*"
)


@dataclass(frozen=True)
class Column:
    """What a column held in training."""

    kind: str = NUMBER
    dtype: str = "float64"  # of the input that an exported model takes for it, unless that is text
    levels: tuple[Level, ...] = ()  # of a category, sorted

    @property
    def has_text(self) -> bool:
        return bool(self.levels) and isinstance(self.levels[-1], str)  # text sorts last

    @cached_property
    def _numbers(self) -> dict[Level, int]:
        return {level: number for number, level in enumerate(self.levels)}

    @cached_property
    def _numbers_by_reading(self) -> dict[Level, list[int]]:
        """The levels that read as each number, so that 7 finds "7", "07" or "7.0"."""
        found: dict[Level, list[int]] = {}
        for number, level in enumerate(self.levels):
            kind, value = parse_text(level) if isinstance(level, str) else (NUMBER, level)
            if kind == NUMBER:
                found.setdefault(value, []).append(number)
        return found

    @cached_property
    def _has_dates(self) -> bool:
        """Whether any level is spelled as a date is when it becomes one."""
        readings = ((x, parse_text(x)) for x in self.levels if isinstance(x, str))
        return any(kind == DATE and as_level(kind, value) == x for x, (kind, value) in readings)

    def encode_cell(self, cell: Any, strict: bool) -> float:
        """Unless `strict`, any column takes numbers: bare arrays have no other way to say."""
        kind, value = read_cell(cell)
        if EMPTY in (kind, self.kind):
            return math.nan
        if self.kind == CATEGORY:
            if kind in (DATE, INSTANT) and self.levels and not self._has_dates:
                raise ValueError(f"its categories should be text or numbers, but it has {cell!r}")
            return self._find_level(as_level(kind, value), strict)
        if kind == CATEGORY:
            kind, value = parse_text(value)
        if kind not in (self.kind, EMPTY) and (strict or kind != NUMBER):
            raise ValueError(f"it should hold {DESCRIPTIONS[self.kind]}, but has {cell!r}")
        return float(value)

    def _find_level(self, level: Level, strict: bool) -> float:
        if level in self._numbers or not self.levels:
            return self._numbers.get(level, math.nan)
        if isinstance(level, str):
            if isinstance(self.levels[0], str):
                return math.nan
            # Training had numbers or booleans, so this may be one that arrived as text.
            value = {"true": 1, "false": 0}.get(level.lower(), parse_text(level)[1])
            if isinstance(value, str) and strict and not self.has_text:
                raise ValueError(f"its categories should be numbers, but it has {level!r}")
            return self._numbers.get(value, math.nan)
        matches = self._numbers_by_reading.get(level, [])
        if len(matches) > 1 or (strict and not self._numbers_by_reading):
            raise ValueError(f"its categories should be text, but it has the number {level!r}")
        return matches[0] if matches else math.nan

    def encode(self, raw: Numbers | Cells, strict: bool) -> Array:
        if isinstance(raw, Numbers):
            if raw.kind == self.kind:
                return raw.values
            if self.kind == CATEGORY and (raw.kind not in (DATE, INSTANT) or self._has_dates):
                raw = _as_cells(raw)
            elif self.kind == EMPTY or np.isnan(raw.values).all():
                return np.full(len(raw.values), np.nan)
            elif raw.kind == NUMBER and not strict:
                return raw.values
            else:
                raise ValueError(
                    f"it should hold {DESCRIPTIONS[self.kind]}, but has {DESCRIPTIONS[raw.kind]}"
                )
        numbers = [self.encode_cell(cell, strict) for cell in raw.distinct]
        return np.array([*numbers, math.nan])[raw.places]


def _as_cells(raw: Numbers) -> Cells:
    distinct, places = np.unique(raw.values, return_inverse=True)
    if np.isinf(distinct).any():
        raise ValueError("it contains infinity")
    return Cells([x if x != x else as_level(raw.kind, x) for x in distinct.tolist()], places)


def sorted_levels(levels: Iterable[Level]) -> tuple[Level, ...]:
    """Numbers, and then text."""
    ordered = tuple(sorted(set(levels), key=lambda level: (isinstance(level, str), level)))
    if len(ordered) > MAX_LEVELS:
        raise ValueError(f"it has {len(ordered):,} levels; the limit is {MAX_LEVELS:,}")
    if math.inf in ordered or -math.inf in ordered:
        raise ValueError("it contains infinity")
    return ordered


def _category(levels: Iterable[Level]) -> Column:
    ordered = sorted_levels(levels)
    is_huge = any(isinstance(level, int) and abs(level) > 2**53 for level in ordered)
    return Column(CATEGORY, "int64" if is_huge else "float64", ordered)


def learn_column(raw: Numbers | Cells, categorical: bool | None) -> Column:
    """`categorical` is what the user said of this column; None leaves it to the column's type."""
    if isinstance(raw, Numbers):
        if not categorical:
            kind = EMPTY if np.isnan(raw.values).all() else raw.kind
            return Column(kind, raw.values.dtype.name)
        raw = _as_cells(raw)

    cells = [cell for cell in map(read_cell, raw.distinct) if cell[0] != EMPTY]
    kinds = {kind for kind, _ in cells}
    if categorical or (categorical is None and (raw.declared or CATEGORY in kinds)):
        return _category(as_level(*cell) for cell in cells)

    readings = dict(
        parse_text(value) if kind == CATEGORY else (kind, value) for kind, value in cells
    )
    if CATEGORY in readings:
        raise ValueError(
            f"it has text such as {readings[CATEGORY]!r}, but categorical_features leaves it out"
        )
    kinds = set(readings) - {EMPTY}
    if len(kinds) > 1:
        raise ValueError("it mixes " + " with ".join(DESCRIPTIONS[kind] for kind in sorted(kinds)))
    return Column(kinds.pop() if kinds else EMPTY)


def join_columns(parts: list[Column]) -> Column:
    """The column that the parts of a table would have given together."""
    filled = [part for part in parts if part.kind != EMPTY] or parts
    kinds = sorted({part.kind for part in filled})
    if len(kinds) > 1:
        raise ValueError("its parts mix " + " with ".join(DESCRIPTIONS[kind] for kind in kinds))
    if kinds == [CATEGORY]:
        return _category(level for part in filled for level in part.levels)
    return Column(kinds[0], np.result_type(*(part.dtype for part in parts)).name)


def reads_as_numbers(raw: Numbers | Cells) -> bool:
    """Whether most cells of a text column look like numbers or dates."""
    if isinstance(raw, Numbers) or raw.declared:
        return False
    kinds = list(map(read_cell, raw.distinct))
    present = np.array([kind != EMPTY for kind, _ in kinds] + [False])
    numeric = [kind != CATEGORY or bool(_NUMBER_OR_DATE.fullmatch(value)) for kind, value in kinds]
    if not any(numeric):
        return False
    numeric_rows = (np.array([*numeric, False]) & present)[raw.places]
    return bool(2 * numeric_rows.sum() > present[raw.places].sum())
