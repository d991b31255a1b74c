"""What one cell means: missing, a number, a point in time, a duration or text."""

import datetime as dt
import math
import sys
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

import numpy as np

from .._types import Array, Floats

# The kinds of cell, and so of column.
EMPTY = "empty"
NUMBER = "number"
DATE = "date"  # with or without a time of day, but with no time zone
INSTANT = "instant"  # with a time zone
DURATION = "duration"
CATEGORY = "category"

DESCRIPTIONS = {
    EMPTY: "no values",
    NUMBER: "numbers",
    DATE: "dates without a time zone",
    INSTANT: "dates with a time zone",
    DURATION: "durations",
    CATEGORY: "categories",
}

Level = str | int | float

_EPOCH = dt.datetime(1970, 1, 1)
_WORDS = {"": None, "true": True, "false": False}
_MICROSECOND = dt.timedelta(microseconds=1)


def seconds(times: Array) -> Floats:
    """NumPy dates, from 1970 and to the microsecond, or durations in seconds, whatever the unit."""
    whole = times.astype(f"{times.dtype.kind}8[us]")
    found = whole.view(np.int64) / 1e6
    if times.dtype == "m8[ns]":
        found += (times - whole).view(np.int64) / 1e9
    return np.where(np.isnat(times), np.nan, found)


def is_missing(cell: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return cell is None or (pandas is not None and cell is pandas.NA) or bool(cell != cell)


def read_cell(cell: Any) -> tuple[str, Any]:
    """A cell's kind, and its value as a number or, for a category, as text."""
    if type(cell) is str:
        return CATEGORY, cell
    if isinstance(cell, list | dict | set | np.ndarray | complex):
        raise TypeError(f"a cell holds a {type(cell).__name__}, not text, a number or a date")
    if is_missing(cell):
        return EMPTY, math.nan
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return DATE if isinstance(cell, np.datetime64) else DURATION, seconds(np.array(cell)).item()
    if isinstance(cell, Enum):
        return read_cell(cell.value)
    if isinstance(cell, float | int | Decimal | np.bool_ | Real):
        return NUMBER, cell
    if isinstance(cell, dt.timedelta):
        return DURATION, cell // _MICROSECOND / 1e6 + getattr(cell, "nanoseconds", 0) / 1e9
    if isinstance(cell, dt.time):
        return DURATION, read_cell(dt.datetime.combine(_EPOCH, cell, None))[1]
    if isinstance(cell, dt.datetime):
        kind, zone = (DATE, None) if cell.tzinfo is None else (INSTANT, dt.UTC)
        # Not the subtraction of pandas' subclass, which overflows for far dates.
        return kind, dt.datetime.__sub__(cell, _EPOCH.replace(tzinfo=zone)) // _MICROSECOND / 1e6
    if isinstance(cell, dt.date):
        return DATE, (cell - _EPOCH.date()) // _MICROSECOND / 1e6
    # Intervals from pandas.cut, periods, UUIDs and the like are known by how they print.
    return CATEGORY, cell.decode(errors="backslashreplace") if type(cell) is bytes else str(cell)


def as_level(kind: str, value: Any) -> Level:
    """The plain value by which a cell from `read_cell` is matched as a category."""
    if kind in (DATE, INSTANT):
        moment = min(dt.timedelta(seconds=value), dt.datetime.max - _EPOCH)  # 9999's end rounds up
        text = (_EPOCH + moment).isoformat()
        return text + "+00:00" if kind == INSTANT else text.removesuffix("T00:00:00")
    if kind == CATEGORY:
        return str(value)
    if isinstance(value, bool | np.bool_):
        return bool(value)
    return int(value) if math.isfinite(value) and value == int(value) else float(value)


def parse_text(text: str) -> tuple[str, Any]:
    """Read text as a number, a boolean or an ISO date or time where it is one, as `read_cell`
    would. A blank is missing."""
    bare = text.strip()
    if bare.lower() in _WORDS:
        return read_cell(_WORDS[bare.lower()])
    for parse in (int, float, dt.datetime.fromisoformat, *[dt.time.fromisoformat] * (":" in bare)):
        try:
            return read_cell(parse(bare))
        except ValueError:
            continue
    return CATEGORY, text
