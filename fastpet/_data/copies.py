"""Tell copies of a row from rows that coincide by chance.

A copy gives its twin's label away, so the two must be held out together. But where a table has few,
coarse columns, new rows will coincide with training rows too, and the coincidences are honest
evidence. Rows count as copies only where chance cannot explain them in either of two ways:

- Their values are so common that independent columns would coincide.
- Other rows match them in all columns but one, which shows that they lie in a crowded place.
"""

from typing import Any

import numpy as np

from .._types import Array, Floats
from .fingerprints import hash_rows

MAX_BLOCKS = 32  # a wider table's columns are taken in so many blocks
SURPRISE = 20  # copies are this many times more than chance would give
FEW_REPEATS = 0.002  # as a share of the rows; so few do no harm if they are wrongly held together
MIN_DISTINCT = 50  # with fewer different rows, a table lists all the cases that there are
MAX_SHARING = 20  # rows with different targets for each different row of X, on average
MIN_MULTIPLES = 10  # different rows that must share a factor before it is believed


def count_repeats(hashes: Array) -> int:
    ascending = np.sort(hashes)
    return int(np.count_nonzero(ascending[1:] == ascending[:-1]))


def _count_among(keys: Array, chosen: Array) -> Array:
    """How many of the keys equal each chosen one."""
    ascending, asked = np.sort(keys), keys[chosen]
    return np.searchsorted(ascending, asked, "right") - np.searchsorted(ascending, asked)


def _are_copies(terms: list[Array], firsts: Array, counts: Array) -> Array:
    """For each different row. A row's hash is the sum of its `terms`, one for each column."""
    n_rows, whole = len(terms[0]), np.sum(terms, axis=0)
    (open_cases,) = np.nonzero(counts > 1)
    product, rarest = np.ones(len(counts)), np.ones(len(counts))
    for term in terms:
        rows, own = firsts[open_cases], counts[open_cases]
        share: Floats = (_count_among(term, rows) - own) / np.maximum(n_rows - own, 1)
        # The rarest value is left out of the product, as it may be a level that explains the rest.
        product[open_cases] *= np.maximum(share, rarest[open_cases])
        rarest[open_cases] = np.minimum(share, rarest[open_cases])
        # Of the rows that match in the other columns, this share would match in this one too.
        neighbours = _count_among(whole - term, rows) - own
        expected = neighbours * share / np.maximum(1 - share, 1e-9)
        is_explained = expected >= np.minimum((own - 1) / SURPRISE, 1)
        open_cases = open_cases[~is_explained]
        if not len(open_cases):
            break
    are_copies = np.zeros(len(counts), bool)
    are_copies[open_cases] = SURPRISE * n_rows * product[open_cases] < counts[open_cases] - 1
    return are_copies


def _terms(X: Any) -> list[Array]:
    n_blocks = min(X.shape[1], MAX_BLOCKS)
    factors = hash_rows(np.arange(1.0, n_blocks + 1)[:, np.newaxis]) | np.uint64(1)
    return [factor * hash_rows(X[:, first::n_blocks]) for first, factor in enumerate(factors)]


def _in_runs(places: Array, length: int) -> Array:
    """For each row, the first row of its run, where equal rows are dealt into runs of `length`."""
    order = np.argsort(places, kind="stable")
    leaders = np.empty_like(order)
    leaders[order] = order[::length].repeat(length)
    return leaders


def find_copies(X: Any, y: Array) -> Array | None:
    """For each row, the first row that it is a copy of, or itself. None if there are no copies."""
    of_table, of_targets = hash_rows(X), hash_rows(y.T)
    n_repeats = count_repeats(of_table)
    if not n_repeats:
        return None
    _, firsts, places, counts = np.unique(of_table + 3 * of_targets, True, True, True)
    if n_repeats <= FEW_REPEATS * len(places):
        return firsts[places] if counts.max() > 1 else None

    # A table that was repeated as a whole has copies even where rows also coincide.
    factor = int(np.gcd.reduce(counts)) if len(counts) >= MIN_MULTIPLES else 1
    leaders = _in_runs(places, factor)
    if len(counts) >= MIN_DISTINCT:
        terms = _terms(X)
        are_copies = _are_copies([*terms, of_targets], firsts, counts)
        leaders = np.where(are_copies[places], firsts[places], leaders)
        # A join repeats a row with other targets, which share whatever the columns leave out.
        n_distinct = len(places) - n_repeats
        if max(MIN_DISTINCT, len(places) / MAX_SHARING) <= n_distinct < len(counts):
            _, firsts, places, counts = np.unique(of_table, True, True, True)
            leaders = np.where(_are_copies(terms, firsts, counts)[places], firsts[places], leaders)
    return leaders if (leaders != np.arange(len(leaders))).any() else None
