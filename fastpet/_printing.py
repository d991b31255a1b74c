"""Results as printed tables, and as frames."""

from collections.abc import Mapping, Sequence
from typing import Any


def printable(name: object) -> str:
    """A user's name or label, unable to break a line or drive a terminal."""
    return text if (text := str(name)).isprintable() else repr(text)


def format_table(rows: Sequence[Sequence[object]]) -> str:
    """Align the first column left, and the others right."""
    cells = [list(map(printable, row)) for row in rows]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join(
        "  ".join([name.ljust(first), *map(str.rjust, rest, widths)]).rstrip()
        for name, *rest in cells
    )


def as_frame(columns: Mapping[Any, Any], index: Sequence[Any] | None = None) -> Any:
    import pandas as pd

    return pd.DataFrame(columns, index)
