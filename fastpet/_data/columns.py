"""What a column holds, and the encoding of its values. inference.py decides the former."""

import datetime as dt
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._types import Array, Floats, State
from .cells import (
    CATEGORY,
    DATE,
    DESCRIPTIONS,
    DURATION,
    EMPTY,
    INSTANT,
    NUMBER,
    Level,
    read_cell,
)
from .format_3_text import read_as_format_3
from .levels import UNSEEN, LevelFinder
from .sources import Cells, Numbers
from .spelling import FLAGS, UNIT, Spelling, is_gap, read_clock, read_dates, read_number

MAX_LEVELS = 2**24  # float32 holds every level's number exactly
EXACT_INTEGERS = 2**53  # in float64
YEARS = range(1800, 2200)  # of a date that is written as its digits


@dataclass(frozen=True)
class Column:
    """What a column held in training. Two are equal if they encode every value alike."""

    kind: str = NUMBER
    # Of the input that an exported model takes for it, unless that is text.
    dtype: str = field(default="float64", compare=False)
    levels: Sequence[Level] = ()  # of a category: sorted, unless their order was declared
    is_ordered: bool = False
    is_identifier: bool = field(default=False, compare=False)  # its rows had levels of their own
    largest: float = field(
        default=0.0, compare=False
    )  # roughly, in seconds, of dates and durations
    spelling: Spelling = Spelling()  # noqa: RUF009 - of its numbers or dates, where they come as text
    zone: str = ""  # in which its hours and days are taken; UTC if empty
    is_text: bool = field(default=False, compare=False)  # and was not declared a category
    is_unread: bool = field(default=False, compare=False)  # by any tree, and so encoded as missing
    marks_new: bool = False  # whether new levels get a number, after the others, and not NaN

    @cached_property
    def _finder(self) -> LevelFinder:
        return LevelFinder(tuple(self.levels), self.spelling.format_3 is not None)

    @property
    def n_levels(self) -> int:
        return len(self.levels) + self.marks_new

    @property
    def has_text(self) -> bool:
        return self.dtype == "object" or self._finder.has_text

    @cached_property
    def is_blank(self) -> bool:
        """Whether all its cells are read as missing."""
        return self.is_unread or self.kind == EMPTY or (self.kind == CATEGORY and not self.levels)

    def encode(self, raw: Numbers | Cells, is_bare: bool = False) -> Array:
        """Numbers, with NaN for a missing cell and UNSEEN for a new level.

        A column `is_bare` if it is of an array of numbers, which cannot hold text or dates.
        """
        if self.is_blank:
            return np.full(raw.size, np.nan)
        if self.kind == CATEGORY:
            return self._encode_levels(as_cells(raw), is_bare)
        if isinstance(raw, Cells):
            return raw.spread(self._encode_cells(raw.distinct))
        if raw.kind == self.kind:
            return raw.values
        if np.isnan(raw.values).all():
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

    def to_state(self) -> State:
        state = {x.name: getattr(self, x.name) for x in fields(self)}
        state |= {"levels": list(self.levels), "spelling": self.spelling._asdict()}
        if self.is_unread:
            dtype = "object" if self.has_text else self.dtype
            state |= {"dtype": dtype, "levels": [], "is_ordered": False, "marks_new": False}
        return state

    @classmethod
    def from_state(cls, state: State) -> "Column":
        given: State = {x.name: state[x.name] for x in fields(cls)}
        spelling, levels = Spelling(**state["spelling"]), tuple(state["levels"])
        column = replace(cls(**given), levels=levels, spelling=spelling)
        is_valid = (
            all(type(given[x]) is bool for x in given if x.startswith(("is_", "marks_")))
            and column.kind in DESCRIPTIONS
            and np.dtype(column.dtype).kind in "biufO"
            and isinstance(column.largest, int | float)
            and spelling.point in (".", ",")
            and all(
                isinstance(x, str) for x in (spelling.unit, spelling.format_3 or "", column.zone)
            )
            and all(isinstance(level, str | int | float) for level in levels)
            and len(in_order := sorted_levels(levels)) == len(levels)
            and (bool(levels) if column.is_ordered else in_order == levels)
        )
        if not is_valid:
            raise ValueError("its description of the columns is not valid")
        return column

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

    def _encode_cells(self, cells: list[Any]) -> Floats:
        values = np.full(len(cells), np.nan)
        if self.spelling.format_3 is None:
            (places,) = np.nonzero([type(cell) is str for cell in cells])
            values[places] = self._read_texts([cells[place] for place in places.tolist()])
        for place in np.flatnonzero(np.isnan(values)).tolist():
            values[place] = self._encode_cell(cells[place])
        return values

    def _read_texts(self, texts: list[str]) -> Floats:
        """NaN for those that are not of this column's kind."""
        if self.kind in (DATE, INSTANT) and texts:
            values, have_zones = read_dates(texts, self.spelling)
            return np.where(have_zones == (self.kind == INSTANT), values, np.nan)
        if self.kind == NUMBER:
            return np.array([read_number(text, self.spelling) for text in texts])
        return np.array(list(map(read_clock, texts)))

    def _read_other_text(self, text: str) -> tuple[str, Any]:
        """Of one that `_read_texts` left: a gap, a boolean, or a number that has a new currency."""
        if self.spelling.format_3 is not None:
            return read_as_format_3(text, self.spelling.format_3)
        if is_gap(text):
            return read_cell(None)
        unit = self.spelling.unit or "".join(UNIT.findall(text)[:1]).replace("%", "")
        value = FLAGS.get(
            text.strip().lower(), read_number(text, self.spelling._replace(unit=unit))
        )
        return CATEGORY if math.isnan(value) else NUMBER, value

    def _encode_cell(self, cell: Any) -> float:
        kind, value = read_cell(cell)
        if kind == CATEGORY and type(cell) is not str and self.spelling.format_3 is None:
            return float(self._encode_cells([value])[0])
        if kind == CATEGORY:
            kind, value = self._read_other_text(value)
        if kind == EMPTY:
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


def as_cells(raw: Numbers | Cells) -> Cells:
    if isinstance(raw, Cells):
        return raw
    distinct, places = np.unique(raw.values, return_inverse=True)
    if raw.kind == NUMBER:  # narrow floats keep their type, which says how they were rounded
        return Cells(list(distinct) if distinct.dtype.char in "ef" else distinct.tolist(), places)
    unit = "m8[us]" if raw.kind == DURATION else "M8[us]"
    cells = list(np.round(distinct * 1e6).astype(unit))
    if raw.kind == INSTANT:
        cells = [(moment := x.item()) and moment.replace(tzinfo=dt.UTC) for x in cells]
    return Cells(cells, places)


def sorted_levels(levels: Iterable[Level]) -> tuple[Level, ...]:
    """Numbers, and then text."""
    distinct = set(levels)
    if len(distinct) > MAX_LEVELS:
        raise ValueError(f"it has {len(distinct):,} levels; the limit is {MAX_LEVELS:,}")
    if math.inf in distinct or -math.inf in distinct:
        raise ValueError("it contains infinity")
    numbers = {level for level in distinct if not isinstance(level, str)}
    return (*sorted(numbers), *sorted(distinct - numbers))


def category_of(levels: Iterable[Level], is_ordered: bool) -> Column:
    listed = tuple(dict.fromkeys(levels) if is_ordered else levels)
    in_order = sorted_levels(listed)
    is_huge = any(isinstance(level, int) and abs(level) > 2**53 for level in listed)
    return Column(
        CATEGORY, "int64" if is_huge else "float64", listed if is_ordered else in_order, is_ordered
    )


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
        if is_ordered and len({part.levels for part in filled if part.levels}) > 1:
            raise ValueError("its parts declare different orders of categories")
        levels = (level for part in filled for level in part.levels)
        column = category_of(levels, is_ordered)
        return replace(
            column,
            dtype=column.dtype if column.levels else filled[0].dtype,
            spelling=filled[0].spelling,
            is_identifier=all(part.is_identifier for part in filled),
            is_unread=all(part.is_unread for part in filled),
        )
    dtype = np.result_type(*(part.dtype for part in parts)).name
    spellings = {part.spelling for part in filled} - {Spelling(), Spelling(format_3="")}
    if len(spellings) > 1:
        raise ValueError("its parts spell their numbers or dates in different ways")
    spelling = spellings.pop() if spellings else filled[0].spelling
    return replace(filled[0], dtype=dtype, largest=max(x.largest for x in parts), spelling=spelling)
