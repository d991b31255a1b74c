"""Columns as the terms of a line."""

import numpy as np

from ..._data.schema import Table
from ..._types import Floats

MAX_LEVELS = 100


def terms_of(table: Table, columns: list[int]) -> dict[str, Floats]:
    """By name. A category has a term for each level but its first, and a gap has one of its own."""
    (schema, rows), terms = table, {"intercept": np.ones(table.rows.size)}
    names = schema.feature_names()
    for index in columns:
        values = rows.column(index)
        name, is_missing = names[index] + " (column)" * (names[index] in terms), np.isnan(values)
        if index in schema.categories:
            present, levels = np.unique(values[~is_missing]), schema.column(index).levels
            if len(present) > MAX_LEVELS:
                raise ValueError(
                    f"Column {name!r} has {len(present):,} levels; a line can take {MAX_LEVELS}."
                )
            terms |= {f"{name} = {levels[int(x)]}": 1.0 * (values == x) for x in present[1:]}
        else:
            terms[name] = np.where(is_missing, 0, values)
        if is_missing.any():
            terms[f"{name} is missing"] = 1.0 * is_missing
    return terms
