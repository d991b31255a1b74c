"""Read text as numbers, times of day or dates, given how its column spells them. Nothing here
guesses: inference.py finds the spelling, and a cell then means the same in any batch."""

import math
import re
import warnings
from typing import NamedTuple

import numpy as np

from .._types import Array, Floats
from .cells import seconds

GAPS = {"", "?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none"}
GAPS |= {"missing", "unknown", "\\n", "#value!", "#div/0!"}
FLAGS = {"true": 1.0, "false": 0.0}
UNIT = re.compile(r"[%$¢-¥֏฿₠-₿]")
UNSURE_YEARS = range(40, 69)  # in two digits, which could be of either century
MAX_GUESSES = 4  # of a format for many cells at once, before the rest are parsed one by one


def _amount(point: str, mark: str) -> re.Pattern[str]:
    """Digits may be in groups of three, or in India's of two and three."""
    groups = rf"[1-9]\d{{0,2}}(?:[{mark}'\s]\d{{3}})+|[1-9]\d?(?:[{mark}]\d\d)+[{mark}]\d{{3}}"
    return re.compile(
        rf"[-+]?((({groups}|\d+)([{point}]\d*)?|[{point}]\d+)([eE][-+]?\d+)?|(?i:inf))"
    )


_AMOUNTS = {".": _amount(".", ","), ",": _amount(",", ".")}
_GROUP_MARKS = {".": re.compile(r"[,'\s]"), ",": re.compile(r"[.'\s]")}
_PLAIN = re.compile(r"-?\d+(\.\d+)?")
_CLOCK = re.compile(
    r"(?:(\d+) days?,? )?([01]?\d|2[0-4]):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?"
)
DAY_AND_MONTH = re.compile(r"(?:[^\W\d]+\W+)?(\d\d?)[-/. ](\d\d?)[-/. ](\d+)")  # in some order
SHORT_YEAR = re.compile(
    r"(\d\d?/\d\d?/|\d\d[-.]\d\d[-.]|\d\d?\W?[a-z]{3,9}\W?|[a-z]{3,9} \d\d?,? )(\d\d)(?=$|[ T])",
    re.I,
)
_YEAR = re.compile(r"(?<![\d:.+])\d{4}(?![\d:])|(?<=\.\d\d\.)\d{4}|(?<=\.\d\.)\d{4}|^\d{8}T")
_OFFSET = re.compile(r":\d\d(?:[.,]\d+)? ?(?:[AP]M )?(?:Z|UTC|GMT|([-+])(\d\d?):?(\d\d)?)$", re.I)


class Spelling(NamedTuple):
    point: str = "."
    unit: str = ""  # a sign of currency or percent, which a cell may have
    is_day_first: bool | None = None  # None where training did not show which comes first
    format_3: str | None = None  # of a model that reads as that format did, in place of the others


def is_gap(text: str) -> bool:
    return text.strip().lower() in GAPS


def read_number(text: str, spelling: Spelling) -> float:
    """NaN if it is none."""
    if spelling.point == "." and _PLAIN.fullmatch(text):
        return float(text)
    bare = text.strip().replace("\N{MINUS SIGN}", "-")
    if bare[:1] + bare[-1:] == "()":  # as accountants write a loss
        bare = "-" + bare[1:-1]
    if spelling.unit:
        unit = re.escape(spelling.unit)
        bare = re.sub(rf"^([-+]?){unit}\s?|\s?{unit}$", r"\1", bare)
    if not _AMOUNTS[spelling.point].fullmatch(bare):
        return math.nan
    return float(_GROUP_MARKS[spelling.point].sub("", bare).replace(",", "."))


def read_clock(text: str) -> float:
    """The seconds of a time of day or a duration, or NaN."""
    if not (found := _CLOCK.fullmatch(text.strip().lower())):
        return math.nan
    days, hours, minutes, rest = (float(x or 0) for x in found.groups()[:4])
    hours = hours % 12 + 12 * (found[5] == "pm") if found[5] else hours
    return ((24 * days + hours) * 60 + minutes) * 60 + rest


def offset_of(text: str) -> int | None:
    """In seconds east of UTC, or None if it names no zone."""
    if not (found := _OFFSET.search(_tidied(text))):
        return None
    sign, hours, minutes = found.groups()
    return (3600 * int(hours or 0) + 60 * int(minutes or 0)) * (-1 if sign == "-" else 1)


def _tidied(text: str) -> str:
    """pandas would take the century from today's date, and read GMT+2 as two hours west."""
    text = re.sub(r"(GMT|UTC)(?=[-+])", "", text.strip())
    if (short := SHORT_YEAR.match(text)) and int(short[2]) not in UNSURE_YEARS:
        century = "20" if int(short[2]) < UNSURE_YEARS.start else "19"
        return short[1] + century + text[short.start(2) :]
    return text


def _is_day_first(text: str, spelling: Spelling) -> bool | None:
    """How pandas must read it; None if it cannot be read with certainty."""
    if not _YEAR.search(text) or text.isdigit():
        return None
    if not (found := DAY_AND_MONTH.match(text)):
        return False
    first, second = int(found[1]), int(found[2])
    if spelling.is_day_first is None:
        return False if first == second else None
    # pandas would swap the two if the month were out of range.
    return spelling.is_day_first if (second if spelling.is_day_first else first) <= 12 else None


def read_dates(texts: list[str], spelling: Spelling) -> tuple[Floats, Array]:
    """Seconds from 1970, or NaN; and a mask of those that name their zone.

    pandas reads the cells that are spelled like the first all at once. Its formats go by the
    machine's locale, so a cell that fails there is given to its parser of English, which does not.
    """
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    cells = np.array(texts, object)
    values, have_zones = np.full(len(cells), np.nan), np.zeros(len(cells), bool)

    def parse(places: Array, **how: object) -> Array:
        found = pd.to_datetime(cells[places], utc=True, errors="coerce", cache=False, **how)
        values[places] = seconds(found.tz_localize(None).to_numpy())
        return places[np.isnan(values[places])]

    def parse_by_formats(places: Array) -> Array:
        for example in places[:: len(places) // MAX_GUESSES + 1]:
            is_day_first = _is_day_first(text := cells[example], spelling)
            if is_day_first is None or not np.isnan(values[example]):
                continue
            form = guess_datetime_format(text, is_day_first) or ""
            is_safe = spelling.is_day_first is not None or not DAY_AND_MONTH.match(text)
            if (
                is_safe
                and "%Y" in form
                and re.search("%[mbB]", form)
                and ("%p" not in form or "%I" in form)
            ):
                have_zones[places] = "%z" in form.lower()
                places = parse(places, format=form)
        return places

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rest = parse_by_formats(np.arange(len(cells)))
        cells[rest] = list(map(_tidied, cells[rest]))
        rest = parse_by_formats(rest)
        orders = np.array([_is_day_first(text, spelling) for text in cells[rest]], object)
        for is_day_first in {False, True} & set(orders):
            parse(rest[orders == is_day_first], format="mixed", dayfirst=is_day_first)
    have_zones[rest] = [offset_of(text) is not None for text in cells[rest]]
    return values, have_zones
