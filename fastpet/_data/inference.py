"""Decide what each column of a training table holds. All inference about columns is in this file.

Each part of a table is surveyed, the surveys are joined, and each column is decided once:

1. Texts that differ stay apart. A column in which two would merge is levels, or is refused.
2. A column that is mostly numbers or dates is read as such, or refused.
3. Text that can be read in two ways is refused, but for whole numbers, on which the target decides.
"""

import datetime as dt
import re
import zoneinfo
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial
from numbers import Integral
from typing import Any, NoReturn

import numpy as np
from scipy.special import fdtrc

from .._types import Array, Floats
from .cells import (
    CATEGORY,
    DATE,
    DESCRIPTIONS,
    DURATION,
    EMPTY,
    INSTANT,
    NUMBER,
    as_level,
    read_cell,
)
from .columns import EXACT_INTEGERS, Column, as_cells, category_of, check_precision, join_columns
from .sources import Cells, Numbers, factorize
from .spelling import (
    DAY_AND_MONTH,
    SHORT_YEAR,
    UNIT,
    Spelling,
    is_gap,
    offset_of,
    read_clock,
    read_dates,
    read_number,
)

FEW_TEXTS = 10  # up to here, levels can say all that numbers could
SMALL_COLUMN = 32  # distinct texts, up to which none is an identifier and merging ones are levels
OWN_SHARE = 0.95  # of an identifier's rows have a text of their own
N_SAMPLED = 300  # rows that say what a column mostly holds
FEW_STRAYS, RARE = 5, 0.02  # more texts, in more of the rows, are a part of a scheme of codes
CHANCE = 0.002  # below which a difference in the target is believed
MAX_DIGITS = 15  # that float64 holds
YEAR = r"(?<!\d)(1[89]|2[01])\d\d(?!\d)"
# Text with a year is a date if pandas reads it. Text like a date is one even if pandas does not.
HAS_A_YEAR = re.compile(rf"{YEAR}|^\d{{8}}T|^{SHORT_YEAR.pattern}", re.I)
LIKE_A_DATE = re.compile(
    rf"(\d\d?\W\W?(\d\d?|[^\W\d]{{3,9}})\W\W?{YEAR}|{YEAR}\W\d\d?\W\d\d?|\d\d?/\d\d?/\d\d"
    r"|(\d\d?\W?)?(jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)\W?(\d\d?, )?\d\d)([ T].*)?",
    re.I,
)


@dataclass(frozen=True)
class Survey:
    """What some rows of one column hold."""

    typed: Column | None = None  # of the rows whose type says it
    cells: Sequence[Any] = ()  # of the others, each once
    sums: Floats = None  # type: ignore[assignment]  # for each: its rows, their signal, its square
    is_declared: bool = False  # as a category, by its type or by the user
    may_be_levels: bool = True


def _quantity(kind: str, values: Array, **fields: Any) -> Column:
    """Of numbers, dates or durations. One digit of the size is enough, and gives no value away."""
    sizes = np.abs(values[~np.isnan(values)]) if kind in (DATE, INSTANT, DURATION) else [0]
    size = np.max(sizes) if kind == DURATION else np.median(sizes)
    return Column(kind, largest=float(f"{size:.0e}"), **fields)


def survey_column(
    raw: Numbers | Cells, categorical: bool | None, signal: Callable[[], Floats]
) -> Survey:
    """`categorical` is what the user said of it. `signal` gives a number for each row's target."""
    if isinstance(raw, Numbers) and not categorical:
        check_precision(raw.values)
        kind = EMPTY if np.isnan(raw.values).all() else raw.kind
        return Survey(_quantity(kind, raw.values, dtype=raw.values.dtype.name, zone=raw.zone))
    raw = as_cells(raw)
    ordered = [read_cell(cell) for cell in raw.order()] if raw.order and not categorical else []
    # Ordered numbers that the user does not call categorical are plain numbers.
    if ordered and (categorical is None or any(kind == CATEGORY for kind, _ in ordered)):
        return Survey(category_of((as_level(*cell) for cell in ordered), is_ordered=True))
    cells, places = (
        (raw.distinct, raw.places) if raw.places is not None else factorize(raw.distinct)
    )
    is_declared = bool(categorical or (categorical is None and raw.declared))
    places, sums = np.add(places, 1, dtype=np.intp), np.zeros((3, len(cells)))
    sums[0] = np.bincount(places, None, len(cells) + 1)[1:]
    if not is_declared and len(cells) > FEW_TEXTS:
        sums[1:] = [np.bincount(places, x, len(cells) + 1)[1:] for x in (signal(), signal() ** 2)]
    return Survey(None, cells, sums, is_declared, categorical is None)


def join_surveys(parts: Sequence[Survey]) -> Survey:
    typed = [part.typed for part in parts if part.typed]
    joined = Survey(join_columns(typed) if typed else None)
    if not (parts := [part for part in parts if not part.typed]):
        return joined
    keys, places = factorize([(cell, type(cell)) for part in parts for cell in part.cells])
    sums = [np.bincount(places, x, len(keys)) for x in np.hstack([part.sums for part in parts])]
    cells, is_declared = [cell for cell, _ in keys], any(part.is_declared for part in parts)
    return Survey(joined.typed, cells, np.array(sums), is_declared, parts[0].may_be_levels)


def infer_column(survey: Survey, keeps_texts: bool = False) -> Column:
    """An identifier has no levels, unless a model that reads words `keeps_texts`."""
    if survey.sums is None:
        assert survey.typed is not None
        return survey.typed
    is_text = np.fromiter((type(cell) is str for cell in survey.cells), bool, len(survey.cells))
    others = {i: read_cell(survey.cells[i]) for i in np.flatnonzero(~is_text).tolist()}
    is_text[list(others)] = [kind == CATEGORY for kind, _ in others.values()]
    texts = [
        others[i][1] if i in others else survey.cells[i] for i in np.flatnonzero(is_text).tolist()
    ]
    values = {i: cell for i, cell in others.items() if cell[0] not in (EMPTY, CATEGORY)}
    counts, column = survey.sums[0], None
    if not survey.is_declared:
        is_mixed = len({kind for kind, _ in values.values()}) > 1 and texts and survey.may_be_levels
        column = (
            None
            if is_mixed
            else _of_values([survey.cells[i] for i in values], list(values.values()))
        )
        if column and texts:
            column = _of_texts(
                texts, survey.sums[:, is_text], column, counts[list(values)], survey.may_be_levels
            )
    if column is None:
        counts = np.r_[counts[is_text], counts[list(values)]]
        is_identifier = (
            len(counts) > SMALL_COLUMN and np.sum(counts == 1) > OWN_SHARE * counts.sum()
        )
        if is_identifier and not (keeps_texts and texts and not survey.is_declared):
            column = Column(CATEGORY, "object" if texts else "float64", is_identifier=True)
        else:
            texts = texts if survey.is_declared else [text.strip() for text in texts]
            column = category_of([*texts, *(as_level(*cell) for cell in values.values())], False)
            column = replace(
                column, is_identifier=bool(is_identifier), is_text=not survey.is_declared
            )
    return join_columns([column, survey.typed]) if survey.typed else column


def _of_values(cells: list[Any], values: list[tuple[str, Any]]) -> Column:
    """Of cells that are numbers, dates or durations by their own types."""
    if len(kinds := sorted({kind for kind, _ in values})) > 1:
        raise ValueError("it mixes " + " with ".join(DESCRIPTIONS[kind] for kind in kinds))
    numbers = np.array([value for _, value in values], np.float64)
    if np.abs(numbers).max(initial=0) >= EXACT_INTEGERS:
        check_precision(
            np.array([x for _, x in values if isinstance(x, Integral | Decimal)], object)
        )
    if kinds != [INSTANT]:
        return _quantity(kinds[0] if kinds else EMPTY, numbers)
    names = {getattr(cell.tzinfo, "key", None) for cell in cells}
    offsets = [cell.utcoffset().total_seconds() for cell in cells]
    zone = (len(names) == 1 and names.pop()) or zone_with(numbers, offsets)
    return _quantity(INSTANT, numbers, zone=zone)


def zone_with(instants: Floats, offsets: Sequence[Any]) -> str:
    """A zone that has these offsets from UTC at these instants, or else the commonest offset."""
    order = np.argsort(instants)[:: len(instants) // N_SAMPLED + 1]
    moments = [
        dt.datetime(1970, 1, 1, tzinfo=dt.UTC) + dt.timedelta(seconds=instants[i]) for i in order
    ]
    wanted = [dt.timedelta(seconds=offsets[i]) for i in order]
    for name in sorted(zoneinfo.available_timezones()) if len(set(wanted)) == 2 else ():
        zone = zoneinfo.ZoneInfo(name)
        if all(x.astimezone(zone).utcoffset() == y for x, y in zip(moments, wanted, strict=True)):
            return name
    return str(dt.timezone(Counter(wanted).most_common(1)[0][0]))


def _refuse(problem: str) -> NoReturn:
    raise ValueError(f"{problem}. Convert the column or, for codes, give it a category type")


def _of_texts(
    texts: list[str], sums: Floats, typed: Column, n_typed: Floats, may_be_levels: bool
) -> Column | None:
    """None for levels. `typed` is what the column's other cells hold, in `n_typed` rows each."""
    ends = np.cumsum(sums[0])
    places = np.searchsorted(ends, np.linspace(0, ends[-1], N_SAMPLED, endpoint=False), "right")
    sample = [texts[place].strip() for place in places if not is_gap(texts[place])]
    if len(sample) < N_SAMPLED / 10:  # mostly gaps
        sample = [text.strip() for text in texts[: 10 * N_SAMPLED] if not is_gap(text)]
    if not sample:
        return typed if typed.kind != EMPTY or not may_be_levels else None
    kind, share = _commonest_kind(sample, typed.kind)
    n_texts = ends[-1] * min(len(sample) / N_SAMPLED, 1)
    if may_be_levels and share * n_texts + n_typed.sum() <= (n_texts + n_typed.sum()) / 2:
        return None
    if kind == DATE:
        return _of_dates(texts, sample, typed, may_be_levels)
    is_filled = np.array([not is_gap(text) for text in texts])
    filled, sums = (
        [text.strip() for text, x in zip(texts, is_filled, strict=True) if x],
        sums[:, is_filled],
    )
    spelling = _spelling_of_numbers(filled) if kind == NUMBER else Spelling()
    read = partial(read_number, spelling=spelling) if kind == NUMBER else read_clock
    values = np.array(list(map(read, filled)))
    is_stray = np.isnan(values)
    n_read = len({text for text, x in zip(filled, is_stray, strict=True) if not x}) + len(n_typed)
    n_merged = n_read - len(n_typed) - len(np.unique(values[~is_stray]))
    are_whole = kind == NUMBER and all(
        x.isdecimal() for x, y in zip(filled, is_stray, strict=True) if not y
    )
    has_merges = n_merged > RARE * n_read and (are_whole or 2 * n_read < sums[0].sum())
    if may_be_levels:
        is_scheme = is_stray.sum() > FEW_STRAYS and sums[0, is_stray].sum() > RARE * sums[0].sum()
        if is_stray.any() and (n_read <= FEW_TEXTS or (are_whole and is_scheme)):
            return None
        if n_merged and (n_read <= SMALL_COLUMN or (are_whole and has_merges)):
            return None
        is_bare = are_whole and not is_stray.any() and not len(n_typed)
        if is_bare and _are_codes(filled, values, sums, has_gaps=not is_filled.all()):
            return None
    if is_stray.any():
        stray = filled[is_stray.argmax()]
        if not may_be_levels and not n_read:
            raise ValueError(
                f"it has text such as {stray!r}, but categorical_features leaves it out"
            )
        _refuse(f"it mostly holds {DESCRIPTIONS[kind]}, but also {stray!r}")
    if may_be_levels and has_merges:
        twins = [filled[i] for i in np.flatnonzero(values == Counter(values).most_common(1)[0][0])]
        _refuse(f"it has {twins[0]!r} and {twins[-1]!r}, which would become one number")
    if are_whole and max(map(len, filled)) > MAX_DIGITS:
        check_precision(np.array(list(map(int, filled)), object))
    return join_columns([_quantity(kind, values, spelling=spelling), typed])


def _commonest_kind(sample: list[str], typed: str) -> tuple[str, float]:
    """Of number, duration and date, the one that most of the texts look like; and their share."""
    distinct, counts = np.unique(np.array(sample, object), return_counts=True)
    bare = [UNIT.sub("", text).strip() for text in distinct]
    looks: dict[str, Any] = {
        NUMBER: [not all(np.isnan(read_number(x, Spelling(p))) for p in ".,") for x in bare],
        DURATION: [not np.isnan(read_clock(text)) for text in distinct],
        DATE: [bool(LIKE_A_DATE.fullmatch(text)) for text in distinct],
    }
    have_years = np.array([bool(HAS_A_YEAR.search(text)) for text in distinct])
    if len(places := np.flatnonzero(have_years & ~np.any(list(looks.values()), axis=0))):
        dates = [
            read_dates(distinct[places].tolist(), Spelling(is_day_first=x))[0]
            for x in (False, True)
        ]
        looks[DATE] = np.array(looks[DATE])
        looks[DATE][places] = ~np.isnan(dates).all(axis=0)
    shares = {kind: float(np.average(x, weights=counts)) for kind, x in looks.items()}
    kind = {INSTANT: DATE, EMPTY: max(shares, key=shares.__getitem__)}.get(typed, typed)
    return kind, shares[kind]


def _spelling_of_numbers(texts: list[str]) -> Spelling:
    """The unit that most have, and the decimal point under which more can be read."""
    units = Counter(UNIT.findall("".join(texts)))
    unit = units.most_common(1)[0][0] if units else ""
    if unit == "%" and (bare := [x for x in texts if unit not in x and x.strip("0.,")]):
        _refuse(f"it has percentages, but also {bare[0]!r}")
    marked = [text for text in texts if "," in text or "." in text]
    by_point, by_comma = spellings = [Spelling(point, unit) for point in ".,"]
    some = marked[:: len(marked) // N_SAMPLED + 1]
    for tried in (some, marked):
        found = [np.array([read_number(x, y) for x in tried]) for y in spellings]
        if len(counts := {np.isnan(x).sum() for x in found}) > 1 or not marked:
            return by_comma if np.isnan(found[0]).sum() > min(counts) else by_point
    # Every mark is followed by three digits, so it may be a point or may part the thousands.
    plain = [read_number(x, by_point) for x in texts if "," not in x and "." not in x]
    greatest = np.fmax.reduce(np.abs(plain), initial=0)
    if all("," in x for x in marked):
        is_clear = not greatest or 100 <= greatest < 1000
    else:
        is_clear = not greatest and unit in ("", "%")
    if not is_clear and not np.isnan(found[0]).all():
        _refuse(f"it has {marked[0]!r}, whose mark could be a decimal point or part the thousands")
    return by_point


def _are_codes(texts: list[str], values: Floats, sums: Floats, has_gaps: bool) -> bool:
    """Of whole numbers. They are codes if the target jumps about from each to the next, and
    amounts if it runs with them. Where it does neither, their look decides."""
    widths = set(map(len, texts))
    look_like_codes = any(len(x) > 1 and x[0] == "0" for x in texts)
    if max(widths) > MAX_DIGITS or len(values) <= FEW_TEXTS:
        return look_like_codes or not has_gaps or max(widths) > MAX_DIGITS
    counts, totals, squares = sums[:, np.argsort(values)]
    n_rows, tenths = (
        counts.sum(),
        (10 * (np.cumsum(counts) - counts / 2) / counts.sum()).astype(int),
    )
    sizes = np.bincount(tenths, counts)
    # An analysis of variance: between the tenths, between values within them, and between rows.
    of_tenths = np.sum(np.bincount(tenths, totals) ** 2 / np.maximum(sizes, 1))
    of_values, n_tenths = np.sum(totals**2 / counts), np.count_nonzero(sizes)
    degrees = np.maximum([n_tenths - 1, len(counts) - n_tenths, n_rows - len(counts)], 1)
    parts = of_tenths - totals.sum() ** 2 / n_rows, of_values - of_tenths, squares.sum() - of_values
    trend, jumps, noise = np.maximum(parts, 1e-12 * squares.sum() + 1e-300) / degrees
    if 2 * len(counts) < n_rows and fdtrc(*degrees[1:], jumps / noise) < CHANCE:
        # What a model can gain by each. It learns a value's own mean only in part.
        return bool((jumps - noise) ** 2 / jumps * degrees[1] > 2 * (trend - jumps) * degrees[0])
    is_fixed = len(widths) == 1 and max(widths) >= 5
    has_trend = (
        fdtrc(degrees[0], n_rows, trend * degrees[1:].sum() / (degrees[1:] @ [jumps, noise]))
        < CHANCE
    )
    return (look_like_codes or is_fixed) and not has_trend


def _order_of_day_and_month(texts: list[str]) -> bool | None:
    """Whether the day comes first, as most of the dates that can tell have it."""
    parts = np.array([x.groups() for x in map(DAY_AND_MONTH.match, texts) if x], float).reshape(
        -1, 3
    )
    n_day_first, n_month_first = (parts[:, :2] > 12).sum(axis=0)
    if not n_day_first and not n_month_first:
        return None
    if n_day_first and parts.max() <= 31 and len(set(parts[:, 0])) < len(set(parts[:, 2])):
        _refuse(f"it has dates such as {texts[0]!r}, in which the year could come first or last")
    return bool(n_day_first > n_month_first)


def _of_dates(
    texts: list[str], sample: list[str], typed: Column, may_be_levels: bool
) -> Column | None:
    order = _order_of_day_and_month(sample)
    if order is None and any(map(DAY_AND_MONTH.match, sample)):
        order = _order_of_day_and_month([text.strip() for text in texts])
    spelling = Spelling(is_day_first=order)
    # The encoder reads them all, and names any other cell that stands in the way.
    tried = texts if len(texts) <= N_SAMPLED else sample
    values, have_zones = read_dates(tried, spelling)
    is_read = ~np.isnan(values)
    if strays := [x for x, y in zip(tried, is_read, strict=True) if not y and not is_gap(x)]:
        if order is None and not np.isnan(read_dates(strays[:1], Spelling(is_day_first=True))[0]):
            _refuse(f"in {strays[0]!r}, the day could come first or the month")
        if may_be_levels and len(texts) <= FEW_TEXTS:
            return None
        _refuse(f"it mostly holds dates, but {strays[0]!r} cannot be read as one with certainty")
    kind = INSTANT if have_zones[is_read].mean() > 0.5 else DATE
    (zoned,), zone = np.nonzero(is_read & have_zones), ""
    if kind == INSTANT:
        zone = zone_with(values[zoned], [offset_of(tried[place]) or 0 for place in zoned])
    return join_columns([_quantity(kind, values, spelling=spelling, zone=zone), typed])
