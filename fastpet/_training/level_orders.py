"""Each tree puts the levels of a many-level column in order, by the rows that it drew.

One level against the rest cannot use a signal that is spread over many levels; a split of the
levels in the order of their mean target can. A column whose levels make no difference, such as an
identifier, is left out. _engine/levels.pyx has the arithmetic.
"""

from collections.abc import Callable
from functools import partial
from itertools import chain, compress, repeat
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from .._data.validation import Validation
from .._engine import NUMERIC, levels
from .._engine.draws import uniforms
from .._engine.nodes import mark_columns, pack
from .._model.bags import draw_about
from .._model.splits import Recoding, Splits
from .._model.task import Target
from .._threads import Cancel, map_in_threads, threads_for
from .._types import Array, Floats
from .examples import Examples
from .table import RankedTable

MAX_ORDERS = 32  # of one column; the grower has room for no more
MAX_CODES = 255  # in an ensemble, whose other trees part the levels that share a code
MAX_LONE_CODES = 2**16 - 1
FEW_LEVELS = 32  # so many cost little, whether or not they matter
MAX_PARTNERS, PARTNER_ROWS = 64, 200_000  # columns whose slopes may differ by level, and rows
CHANCE = 0.002  # that a meaningless column is kept
THREAD_ROWS = 10_000  # that repay starting a thread
LONE_LEAF = Splits(pack(np.zeros(1, bool), np.empty(0, np.uint32), np.empty(0)))


class Sign(NamedTuple):
    places: Array | slice  # among the counted rows
    numbers: Callable[[], Floats]  # for those, worked out only if they are needed


def _with_rare_pooled(of_row: Array, size: int) -> Array:
    """A number for each level, which only the commonest have to themselves."""
    ranks = np.argsort(np.argsort(-np.bincount(of_row, minlength=size), kind="stable"))
    return np.minimum(ranks, FEW_LEVELS // 2).astype(np.int32)


def _signs_of_meaning(examples: Examples, rows: Array, weights: Floats) -> list[Sign]:
    """Numbers whose means would differ between levels that matter: the responses, their distance
    from their mean, and their products with other columns."""
    (schema, table), target, _ = examples
    responses = [x[rows] for x in target.task.responses(target, weights, MAX_ORDERS, 0)]
    some = draw_about(PARTNER_ROWS, np.arange(len(rows)))
    first, partner_rows = responses[0][some] - responses[0].mean(), rows[some]

    def product_with(column: int) -> Floats:
        values = table.column(column, partner_rows)
        return first * (2.0 * (values > np.median(np.nan_to_num(values[:1000]))) - 1)

    partners = np.flatnonzero(schema.n_levels <= FEW_LEVELS)[:MAX_PARTNERS].tolist()
    return [
        *(Sign(slice(None), partial(np.asarray, x)) for x in responses),
        Sign(some, partial(np.abs, first)),
        *(Sign(some, partial(product_with, column)) for column in partners),
    ]


def useful_columns(examples: Examples, weights: Floats, n_threads: int) -> Array:
    """All but those of many levels in which an analysis of variance finds nothing."""
    (schema, _), target, _ = examples
    is_useful = (schema.n_levels <= FEW_LEVELS) | (schema.kinds == 0)
    if is_useful.all() or not target.task.is_supervised:
        return np.arange(schema.n_features, dtype=np.int32)
    rows = np.flatnonzero(weights > 0)
    weights = Validation(weights).evidence()
    n_threads = threads_for(len(rows), THREAD_ROWS, n_threads)
    shares = weights[rows] / weights.max()

    def groupings_of(column: int, _: Cancel | None) -> list[tuple[int, Array, int]]:
        of_row, size = examples.table.levels_of(column)
        of_row = of_row[rows]
        pooled = _with_rare_pooled(of_row, size)[of_row]
        return [(column, of_row, size), (column, pooled, FEW_LEVELS)]

    def try_sign(number: int, _: Cancel | None) -> None:
        """The nth has a bar of its own, so that all their chances add up to about CHANCE."""
        if is_useful.all():
            return
        some, numbers = signs[number].places, signs[number].numbers()
        residuals = numbers - np.average(numbers, weights=(own := shares[some]))
        for column, of_row, size in (x for x in groupings if not is_useful[x[0]]):
            ratio, n_present = levels.variance_ratio(of_row[some], size, residuals, own)
            chance = fdtrc(max(n_present - 1, 1), max(len(numbers) - n_present, 1), ratio)
            if chance < CHANCE / (number + 1):
                is_useful[column] = True

    doubted, signs = np.flatnonzero(~is_useful).tolist(), _signs_of_meaning(examples, rows, weights)
    groupings = list(chain(*map_in_threads(groupings_of, doubted, n_threads)))
    map_in_threads(try_sign, range(len(signs)), n_threads)
    return np.flatnonzero(is_useful).astype(np.int32)


class Orders(NamedTuple):
    """The grower reads the first three."""

    columns: Array
    codes: Array  # orders by rows
    greatest: Array
    recoder: Splits  # a lone leaf, with all of them as its recodings

    def attach(self, splits: Splits, n_columns: int) -> Splits:
        """Give a tree that grew with these orders the ones that it uses."""
        mark_columns(splits, is_read := np.zeros(n_columns + len(self.columns), bool))
        if (is_used := is_read[n_columns:]).all():
            return splits._replace(recodings=self.recoder.recodings, recoded=self.recoder.recoded)
        numbers = np.cumsum(np.r_[np.ones(n_columns), is_used, np.ones(len(splits.terms))]) - 1
        splits = splits.renumbered(numbers)
        splits.terms["feature"] = numbers[splits.terms["feature"]]
        return splits.with_recodings(list(compress(self.recoder.list_recodings(), is_used)))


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
    weights = Validation(weights).evidence()  # or one heavy row would drown all others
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
        own = [pair for x in residuals if (pair := levels.order(drawn, size, x, *how))]
        if not own and size > MAX_CODES:  # the rare levels' noise may hide a common one's effect
            pooled = _with_rare_pooled(drawn, size)
            pairs = (levels.order(pooled[drawn], FEW_LEVELS, x, *how) for x in residuals)
            own = [(codes[pooled], of_rows) for codes, of_rows in filter(None, pairs)]
        found += [(column, *pair) for pair in own]
    if not found:
        return None
    columns, tables, of_rows = zip(*found, strict=True)
    greatest = np.array([codes.max() for codes in tables])
    codes = np.ones((len(found), len(weights)), np.uint16)
    for of_all, of_drawn in zip(codes, of_rows, strict=True):
        of_all[rows] = of_drawn
    recoder = LONE_LEAF.with_recodings(list(map(Recoding, columns, repeat(NUMERIC), tables)))
    return Orders(np.array(columns, np.int32), codes, greatest, recoder)
