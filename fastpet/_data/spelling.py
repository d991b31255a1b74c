"""Numbers and dates that arrive as text, and how to tell them from codes."""

import datetime as dt
import re
from collections import Counter
from typing import Any

from .cells import CATEGORY, DATE, DURATION, EMPTY, INSTANT, NUMBER, parse_text, read_cell

# A column's spelling is one of these two, or else a format for `strptime`.
PLAIN, DECIMAL_COMMA = "", ","
BLANKS = {"?", "-", "--", ".", "na", "n/a", "#n/a", "<na>", "nat", "null", "none", "missing"}
BLANKS |= {"unknown", "\\n", "#value!", "#div/0!"}

FEW_LEVELS = 10  # up to here, trees find whatever order whole numbers have even among levels
FEW_STRAYS = 5
YEARS = range(1800, 2200)

_UNITS = re.compile(r"[$€£¥%\s]")
_AMOUNTS = {
    PLAIN: re.compile(r"[-+]?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?"),
    DECIMAL_COMMA: re.compile(r"[-+]?(\d{1,3}(\.\d{3})+|\d+)(,\d+)?"),
}
_LIKE_A_DATE = re.compile(
    r"\d+[-/.]\w+[-/.]\d+([ T].*)?|\d{4}-\d\d|\d+ \w+ \d{4}.*|\w+ \d+, \d{4}.*"
)
_DAYS = [f"%{a}{x}%{b}{x}%{year}" for x in "/.-" for a, b in ("dm", "md") for year in "Yy"]
_DAYS += ["%Y/%m/%d", "%Y.%m.%d", "%Y-%m-%d", "%Y-%m", "%d-%b-%Y", "%d-%b-%y"]
_DAYS += ["%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"]
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]


def looks_like_a_date(text: str) -> bool:
    return bool(_LIKE_A_DATE.fullmatch(text.strip()))


def read_text(text: str, spelling: str = PLAIN) -> tuple[str, Any]:
    """As `read_cell`, for text in a column of numbers or dates. Other text stays a category."""
    bare = text.strip()
    if bare.lower() in BLANKS:
        return read_cell(None)
    if spelling not in _AMOUNTS:
        return _as_date(bare, spelling) or parse_text(text)
    if spelling == PLAIN and (found := parse_text(text))[0] != CATEGORY:
        return found
    if _AMOUNTS[spelling].fullmatch(digits := _UNITS.sub("", bare)):
        if spelling == PLAIN:
            return NUMBER, float(digits.replace(",", ""))
        return NUMBER, float(digits.replace(".", "").replace(",", "."))
    return parse_text(text)


def _as_date(text: str, spelling: str) -> tuple[str, Any] | None:
    # Writers leave the time of day out at midnight.
    for form in (spelling, re.sub(r" %[HI].*", "", spelling)):
        try:
            return read_cell(dt.datetime.strptime(text, form))
        except ValueError:
            continue
    return None


def _date_spelling(dates: list[str]) -> str | None:
    """The one format that reads them all."""
    longest = max(dates, key=len)
    readings = {}
    for day in _DAYS:
        form = next((day + x for x in _CLOCKS if _as_date(longest, day + x)), None)
        if form and all(read := tuple(_as_date(text, form) for text in dates)):
            readings[read] = form
    if len(readings) > 1:
        raise ValueError(
            f"it has dates such as {longest!r}, in which the day could come first or the month. "
            "Convert them to dates"
        )
    return next(iter(readings.values()), None)


def _are_codes(texts: list[str], has_blanks: bool) -> bool:
    """Of whole numbers. A word for a gap explains why a reader left a column as text."""
    widths = set(map(len, texts))
    if any(len(x) > 1 and x[0] == "0" for x in texts) or max(widths) > 15:
        return True
    if widths == {4} and all(int(x) in YEARS for x in texts) and len(texts) > FEW_LEVELS:
        return False
    is_fixed = len(widths) == 1 and max(widths) >= 4
    if has_blanks and not is_fixed:
        return False
    if len(texts) <= FEW_LEVELS or (is_fixed and not has_blanks):
        return True
    raise ValueError(
        f"it has whole numbers as text, such as {texts[0]!r}, which could be amounts or codes. "
        "Convert it to numbers or, for codes, give it a category type or list it in "
        "categorical_features"
    )


def find_spelling(texts: dict[str, int], n_numbers: int, may_be_levels: bool) -> str | None:
    """How a column spells its numbers or dates, or None if it holds levels.

    `texts` counts the rows that have each text, and `n_numbers` those that hold real numbers.
    """
    counts: Counter[str] = Counter()
    for text, count in texts.items():
        counts[text.strip()] += count
    filled = [text for text in counts if text and text.lower() not in BLANKS | {"nan"}]
    n_filled = n_numbers + sum(counts[text] for text in filled)
    with_digits = [text for text in filled if re.search(r"\d", text)]
    if 2 * (n_numbers + sum(counts[text] for text in with_digits)) <= n_filled:
        return None
    if not n_numbers and all(text.isascii() and text.isdigit() for text in filled):
        return None if may_be_levels and _are_codes(filled, len(filled) < len(counts)) else PLAIN

    def strays_under(spelling: str) -> list[str]:
        return [text for text in filled if read_text(text, spelling)[0] == CATEGORY]

    spelling, strays = PLAIN, strays_under(PLAIN)
    dates = [text for text in strays if looks_like_a_date(text)]
    if len(dates) > len(with_digits) / 2 and (form := _date_spelling(dates)):
        spelling, strays = form, strays_under(form)
    elif any("," in text for text in strays) and not strays_under(DECIMAL_COMMA):
        return DECIMAL_COMMA
    kinds = {read_text(text, spelling)[0] for text in filled} - {CATEGORY, EMPTY}
    if not strays:
        return spelling if len(kinds | ({NUMBER} if n_numbers else set())) == 1 else None

    n_strays, n_read = sum(counts[text] for text in strays), len(filled) - len(strays)
    is_rare = n_strays < n_filled / 20 or (len(strays) <= FEW_STRAYS and 2 * n_strays < n_filled)
    if may_be_levels and is_rare and n_read + n_numbers > FEW_LEVELS:
        what = "dates" if kinds & {DATE, INSTANT, DURATION} else "numbers"
        raise ValueError(
            f"it mostly holds {what}, but also {strays[:3]}. Replace those, with a gap if they "
            "stand for one, or give the column a category type"
        )
    return None
