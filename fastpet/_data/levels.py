"""Find the level of a categorical column that a cell stands for.

A value may come back in another type than it had in training: readers of text files guess types,
and numbers get rounded to float32. It is matched where that is certain, and refused where not.
"""

import math
import re
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np

from .cells import CATEGORY, DATE, DURATION, EMPTY, INSTANT, NUMBER, Level, parse_text, read_cell

UNSEEN = -1

# What else text may read as, besides the kinds of cell.
_FLAG, _INTERVAL = "flag", "interval"
_FLAGS = {"t": True, "y": True, "yes": True, "f": False, "n": False, "no": False}
_INTERVAL_TEXT = re.compile(r"([(\[])([^,]+), ?([^,]+)([)\]])")
_HEXADECIMAL = re.compile(r"0[xX][0-9a-fA-F]+")

_LIKE_A_DATE = re.compile(
    r"\s*(\d+[-/.]\w+[-/.]\d+([ T].*)?|\d{4}-\d\d|\d+ \w+ \d{4}.*|\w+ \d+, \d{4}.*)\s*"
)
Reading = tuple[str, Any]


def _reading(kind: str, value: Any, minds_zones: bool) -> Reading:
    """What a cell means, however it is spelled."""
    if kind == CATEGORY:
        if bounds := _INTERVAL_TEXT.fullmatch(value):  # pandas respells these beside a NaN
            return _INTERVAL, tuple(parse_text(part)[1] for part in bounds.groups())
        if _HEXADECIMAL.fullmatch(value):
            return NUMBER, int(value, 16)
        if value.lower() in _FLAGS:
            return _FLAG, _FLAGS[value.lower()]
        kind, value = parse_text(value)
    if isinstance(value, bool | np.bool_):
        return _FLAG, bool(value)
    if kind == NUMBER and not isinstance(value, float | np.floating):
        return NUMBER, int(value) if math.isfinite(value) and value == int(value) else float(value)
    return DATE if kind == INSTANT and not minds_zones else kind, value


def _shape(date: Any) -> str:
    """What two dates share if they are spelled in the same way."""
    return re.sub(r"[^\W\d]+", "a", re.sub(r"(?<!\d)\d\d?(?!\d)|\d", "0", date))


class LevelFinder:
    def __init__(self, levels: tuple[Level, ...], is_of_format_3: bool) -> None:
        # Up to format 3, levels kept no zone, and outer spaces made a difference.
        self.levels, self.minds_zones, self.strips = levels, not is_of_format_3, not is_of_format_3
        self.numbers: dict[Any, int] = {level: number for number, level in enumerate(levels)}
        self.has_text = any(isinstance(level, str) for level in levels)
        self._by_rounding: dict[type, dict[float, list[Any]]] = {}

    @cached_property
    def _by_reading(self) -> dict[str, dict[Any, list[int]]]:
        """For each kind of reading, the levels that have each value: 7 is "7", "07" and "7.0"."""
        found: dict[str, dict[Any, list[int]]] = {}
        for number, level in enumerate(self.levels):
            kind, value = _reading(*read_cell(level), self.minds_zones)
            if kind != CATEGORY:
                kind = NUMBER if isinstance(level, bool) else kind
                found.setdefault(kind, {}).setdefault(value, []).append(number)
        return found

    @property
    def all_read_as_numbers(self) -> bool:
        return sum(map(len, self._by_reading.get(NUMBER, {}).values())) == len(self.levels)

    def find(self, cell: Any) -> float:
        """The level's number; NaN for a missing cell, or UNSEEN."""
        kind, value = read_cell(cell)
        if kind == EMPTY or not self.levels:
            return math.nan
        if kind == CATEGORY:
            return self.numbers[value] if value in self.numbers else self._find_text(value)
        kind, value = _reading(kind, value, self.minds_zones)
        if kind in (_FLAG, DURATION) and kind not in self._by_reading:
            kind, value = NUMBER, int(value) if kind == _FLAG else value
        if kind not in self._by_reading:
            raise ValueError(f"its categories are such as {self.levels[0]!r}, but it has {cell!r}")
        if kind == NUMBER and isinstance(value, float | np.floating):
            value = self._before_rounding(value)
        if kind == NUMBER and value in self.numbers:
            return self.numbers[value]
        if value in (math.inf, -math.inf) and value not in self._by_reading[kind]:
            raise ValueError("it contains infinity")
        return self._only(self._by_reading[kind].get(value, []), cell)

    @cached_property
    def _are_dates(self) -> bool:
        return all(
            isinstance(level, str) and _LIKE_A_DATE.fullmatch(level) for level in self.levels
        )

    def _find_text(self, text: str) -> float:
        if self.strips and text.strip() in self.numbers:
            return self.numbers[text.strip()]
        kind, value = (
            (CATEGORY, text)
            if text.lower() in _FLAGS
            else _reading(CATEGORY, text, self.minds_zones)
        )
        if kind in (DATE, INSTANT, _INTERVAL) and kind in self._by_reading:
            return self._only(self._by_reading[kind].get(value, []), text)
        if (
            self._are_dates
            and _LIKE_A_DATE.fullmatch(text)
            and _shape(text) != _shape(self.levels[0])
        ):
            raise ValueError(f"its dates are such as {self.levels[0]!r}, but it has {text!r}")
        if self.has_text:  # to text, "1" and "01" are different levels
            return self.numbers.get(value, UNSEEN) if kind in (NUMBER, _FLAG) else UNSEEN
        if kind not in (NUMBER, _FLAG, DURATION, EMPTY):
            raise ValueError(f"its categories should be numbers, but it has {text!r}")
        return self.find(value)

    def _only(self, matches: list[int], cell: Any) -> int:
        if len(matches) > 1:
            first, second = (self.levels[number] for number in matches[:2])
            raise ValueError(f"it has {cell!r}, which could be level {first!r} or {second!r}")
        return matches[0] if matches else UNSEEN

    def _before_rounding(self, value: Any) -> Any:
        """The number that a float stands for, if either it or a level has been rounded."""
        known, plain = self._by_reading[NUMBER], float(value)
        precision = type(value) if isinstance(value, np.float32 | np.float16) else np.float64
        is_whole = plain.is_integer()
        if is_whole and abs(plain) < 2 ** (np.finfo(precision).nmant + 1):
            return plain
        if precision is np.float64 and not is_whole:
            if plain in known or not abs(plain) < math.inf:
                return plain
            if float(single := np.float32(plain)) != plain:
                return float(single) if float(single) in known and single % 1 else plain
            precision = np.float32  # it has been one on its way here
        sources = self._rounded_to(precision).get(plain, [plain])
        if len(sources) > 1 or (is_whole and sources[0] != plain):
            raise ValueError(
                f"it has {plain!r}, which is too rounded to tell whether it is level "
                f"{sources[-1]!r}. Pass it as an integer, as text, or in float64"
            )
        return sources[0]

    def _rounded_to(self, precision: type) -> dict[float, list[Any]]:
        if precision not in self._by_rounding:
            found = defaultdict(list)
            with np.errstate(over="ignore"):
                for number in self._by_reading[NUMBER]:
                    found[float(precision(max(min(number, 1e308), -1e308)))].append(number)
            self._by_rounding[precision] = dict(found)
        return self._by_rounding[precision]
