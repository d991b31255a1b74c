"""How models of formats 1 to 3 read text in a column of numbers or dates. They go on doing so."""

import datetime as dt
import re
from contextlib import suppress
from typing import Any

from .cells import CATEGORY, NUMBER, parse_text, read_cell
from .spelling import GAPS

_UNITS = re.compile(r"[$€£¥%\s]")
_AMOUNTS = {
    "": re.compile(r"[-+]?(\d{1,3}(,\d{3})+|\d+)(\.\d+)?"),
    ",": re.compile(r"[-+]?(\d{1,3}(\.\d{3})+|\d+)(,\d+)?"),
}


def read_as_format_3(text: str, spelling: str) -> tuple[str, Any]:
    """As `read_cell`. The spelling is empty, a decimal comma, or a format for `strptime`."""
    bare = text.strip()
    if bare.lower() in GAPS:
        return read_cell(None)
    if spelling not in _AMOUNTS:
        for form in (spelling, re.sub(r" %[HI].*", "", spelling)):
            with suppress(ValueError):
                return read_cell(dt.datetime.strptime(bare, form))
    elif not spelling and (found := parse_text(text))[0] != CATEGORY:
        return found
    elif _AMOUNTS[spelling].fullmatch(digits := _UNITS.sub("", bare)):
        digits = digits.replace(".", "").replace(",", ".") if spelling else digits.replace(",", "")
        return NUMBER, float(digits)
    return parse_text(text)
