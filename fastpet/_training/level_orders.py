"""Each tree puts the levels of a many-level column in order, by the rows that it drew.

One level against the rest cannot use a signal that is spread over many levels; a split of the
levels in the order of their mean target can. A column whose levels make no clear difference, such
as an identifier, gets no order. _engine/levels.pyx has the arithmetic.
"""

from typing import NamedTuple

import numpy as np

from .._engine import NUMERIC, levels
from .._engine.draws import uniforms
from .._model.splits import Recoding, Splits
from .._model.task import Target
from .._types import Array, Floats
from .table import RankedTable

MAX_ORDERS = 32  # of one column; the grower has room for no more
MAX_CODES = 255  # in an ensemble, whose other trees part the levels that share a code
MAX_LONE_CODES = 2**16 - 1


class Orders(NamedTuple):
    """The grower reads the first three."""

    columns: Array
    codes: Array  # orders by rows
    greatest: Array
    tables: list[Array]

    def attach(self, splits: Splits, n_columns: int) -> Splits:
        """Give a tree that grew with these orders the ones that it uses."""
        features = np.append(splits.features, splits.terms["feature"])
        is_kept = np.bincount(features, minlength=n_columns + len(self.tables)) > 0
        is_kept[:n_columns] = True
        (used,) = np.nonzero(is_kept[n_columns:][: len(self.tables)])
        if len(used) < len(self.tables):
            numbers = np.cumsum(is_kept) - 1
            splits = splits.renumbered(numbers)
            splits.terms["feature"] = numbers[splits.terms["feature"]]
        return splits.with_recodings(
            [Recoding(self.columns[i], NUMERIC, self.tables[i]) for i in used]
        )


def order_levels(
    table: RankedTable,
    target: Target,
    groups: Array | None,
    weights: Floats,
    seed: int,
    is_alone: bool,
) -> Orders | None:
    """Rows of weight zero play no part, so a tree's out-of-bag rows stay unseen.

    In an ensemble, a row of a rare level is placed by the level's rows in other folds, or the
    trees would learn to read its own target from its place. A tree that `is_alone` fits its rows.
    """
    if not table.levels:
        return None
    rows, folds = np.flatnonzero(weights > 0), None
    if not is_alone:
        units = np.arange(len(rows)) if groups is None else groups[rows]
        folds = (uniforms(seed + 2, int(units.max()) + 1) * levels.N_FOLDS).astype(np.uint8)[units]
    shares = weights[rows] / weights.max()  # so that their squares neither overflow nor vanish
    how = shares, folds, groups is not None, MAX_LONE_CODES if is_alone else MAX_CODES
    responses = [x[rows] for x in target.task.responses(target, weights, MAX_ORDERS, seed + 3)]
    residuals = [x - np.einsum("i,i", x, shares) / shares.sum() for x in responses]
    found = []
    for column, of_row, size in table.levels:
        drawn = of_row[rows]
        found += [
            (column, *pair) for x in residuals if (pair := levels.order(drawn, size, x, *how))
        ]
    if not found:
        return None
    columns, tables, of_rows = zip(*found, strict=True)
    greatest = np.array([codes.max() for codes in tables])
    codes = np.ones((len(found), len(weights)), np.uint16)
    for of_all, of_drawn in zip(codes, of_rows, strict=True):
        of_all[rows] = of_drawn
    return Orders(np.array(columns, np.int32), codes, greatest, list(tables))
