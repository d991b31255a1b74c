"""The tokens of a text, in any script."""

import re
import sys
import unicodedata
from functools import cache
from typing import Any

# From Thai to Burmese, Khmer, and Chinese, Japanese and Korean: words are not parted by spaces, or
# have their particles joined on.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u2e80-\ud7ff\U00020000-\U0003ffff]+")
_FORMAT_3_WORD = re.compile(r"\w+")


@cache
def _word() -> re.Pattern[str]:
    """Python's \\w leaves out the marks with which many scripts write their vowels."""
    characters = map(chr, range(min(sys.maxunicode, 0x1FFFF)))
    marks = "".join(x for x in characters if unicodedata.category(x)[0] == "M")
    return re.compile(rf"\w+(?:[{marks}\u200c\u200d]+\w*)*")


def _runs(word: str, length: int) -> set[str]:
    return {word[start : start + length] for start in range(len(word) - length + 1)}


def tokens_of(text: Any, has_runs: bool, is_of_any_script: bool = True) -> set[str]:
    """Its words, with a space on each side, and perhaps their runs of three characters. In a script
    without spaces, every run of up to four characters may be a word."""
    text, tokens = str(text), set()
    if text.isascii() or not is_of_any_script:
        words = _FORMAT_3_WORD.findall(text.lower())
    else:
        text = unicodedata.normalize("NFKC", text).casefold()
        tokens = {
            x for part in _UNSPACED.findall(text) for n in range(1, 5) for x in _runs(part, n)
        }
        words = _word().findall(_UNSPACED.sub(" ", text))
    tokens |= {f" {word} " for word in words}
    return tokens.union(*(_runs(f" {word} ", 3) for word in words if has_runs))
