"""Trees, for a table that has more levels than they saw. To them, a new level is a missing one."""

from collections.abc import Sequence

import numpy as np

from .._data.schema import Schema
from .._types import Array
from .splits import Splits
from .tree import Tree


def with_more_levels(trees: Sequence[Tree], old: Schema, new: Schema) -> list[Tree]:
    old_numbers = {}
    for index, column in old.categories.items():
        if not column.is_blank and column.levels != (levels := new.column(index).levels):
            known = {level: number for number, level in enumerate(column.levels)}
            old_numbers[index] = np.array([known.get(level, -1) for level in levels] + [-1])
    if not old_numbers:
        return list(trees)
    return [x._replace(splits=_translated(x.splits, old, old_numbers)) for x in trees]


def _translated(splits: Splits, old: Schema, old_numbers: dict[int, Array]) -> Splits:
    """Each changed column is read through a recoding, to which a new level is a missing one."""
    recodings, terms = splits.list_recodings(), splits.terms.copy()
    first_combination = old.n_features + len(recodings)
    numbers = np.arange(first_combination + len(terms))
    for column in old_numbers:
        numbers[column] = old.n_features + len(recodings)
        recodings.append(splits.recoding_of(column, old.kinds, old.n_levels[column]))
    numbers[first_combination:] += len(old_numbers)
    terms["feature"] = numbers[terms["feature"]]
    recodings = [
        x._replace(table=x.table[old_numbers.get(x.column, slice(None))]) for x in recodings
    ]
    return splits.renumbered(numbers)._replace(terms=terms).with_recodings(recodings)
