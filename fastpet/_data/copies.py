"""Tell copies of a row from rows that recur as fresh draws.

A copy gives its twin's label away, so the two must be held out together. But new visits to a known
shop equal its earlier ones, and those are honest evidence. The rule: rows that are equal in every
column are copies if the sets of their size agree in their targets, unless the table is crowded.
"""

import numpy as np

from .._types import Array
from .fingerprints import hash_rows

MOST_DISAGREEMENT = 0.1  # within sets of copies, as a share of that between any two rows
CROWDED = 5  # rows for each different row, past which a new row will mostly be a known one


def count_repeats(hashes: Array) -> int:
    ascending = np.sort(hashes)
    return int(np.count_nonzero(ascending[1:] == ascending[:-1]))


def _is_crowded(sizes: Array) -> bool:
    """Fresh draws come in uneven numbers, so a table that was repeated whole counts once."""
    n_times = np.gcd.reduce(sizes)
    return bool(sizes.mean() > CROWDED * (n_times if n_times < len(sizes) else 1))


def find_copies(hashes: Array, y: Array) -> Array | None:
    """For each row, the first row that it is a copy of, or itself. None if there are no copies."""
    if not count_repeats(hashes):
        return None
    _, sets, sizes = np.unique(hashes, return_inverse=True, return_counts=True)
    if _is_crowded(sizes):
        return None
    rows, firsts = np.arange(len(sets)), np.full(len(sizes), len(sets))
    np.minimum.at(firsts, sets, rows)
    firsts, size_of_row, targets = firsts[sets], sizes[sets], hash_rows(y.T)
    shares = np.unique(targets, return_counts=True)[1] / len(rows)
    allowed = MOST_DISAGREEMENT * (1 - shares @ shares) * np.bincount(size_of_row, firsts != rows)
    # By size, and not set by set: to pick the sets that agree would leak their labels.
    are_copies = np.bincount(size_of_row, targets != targets[firsts]) <= allowed
    copies = np.where(are_copies[size_of_row], firsts, rows)
    return copies if (copies != rows).any() else None
