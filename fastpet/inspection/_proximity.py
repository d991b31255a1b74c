"""How often rows share a leaf."""

from numbers import Integral
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._estimators.access import fitted_of
from .._model.model import Model
from .._types import Data

BLOCK_PAIRS = 1 << 21


def _memberships(model: Model, X: Data) -> sp.csr_array:
    """Rows by all trees' nodes, with a one at each of a row's leaves."""
    forest = model.all_trees
    starts = np.cumsum([0] + [tree.splits.n_nodes for tree in forest.trees])
    leaves = model.leaves(X)
    leaves += starts[:-1]
    row_starts = np.arange(0, leaves.size + 1, len(forest.trees))
    ones = np.ones(leaves.size, np.int32)
    return sp.csr_array((ones, leaves.ravel(), row_starts), (len(leaves), starts[-1]))


def _keep_nearest(meetings: sp.csr_array, count: int, first_self: int | None) -> None:
    """Ties go to the row itself, and then to earlier rows."""
    for row in np.flatnonzero(np.diff(meetings.indptr) > count):
        span = slice(meetings.indptr[row], meetings.indptr[row + 1])
        values, others = meetings.data[span], meetings.indices[span]
        if first_self is not None:
            others = np.where(others == first_self + row, -1, others)
        ranks = others - values.astype(np.int64) * (meetings.shape[1] + 1)
        values[np.argpartition(ranks, count)[count:]] = 0
    meetings.eliminate_zeros()


def proximity(forest: Any, X: Data, Y: Data = None, n_neighbors: int | None = None) -> sp.csr_array:
    """The share of the trees in which two rows reach the same leaf.

    Its time follows the pairs that share a leaf. A booster's leaves are few and large, so there it
    grows with the square of the rows.

    Parameters
    ----------
    forest : fitted fastpet tree or ensemble of trees
    X : table of shape (n_rows, n_features)
    Y : table of shape (n_others, n_features), optional
        By default X, so that each row is its own nearest neighbour.
    n_neighbors : int, optional
        Keep only so many of each row's largest shares. Memory then follows the answer's size.

    Returns
    -------
    scipy.sparse.csr_array of shape (n_rows, n_others)
    """
    model = fitted_of(forest, "proximity").model
    if n_neighbors is not None and not (isinstance(n_neighbors, Integral) and n_neighbors >= 1):
        raise ValueError(f"n_neighbors must be an int >= 1 or None, not {n_neighbors!r}.")
    rows = _memberships(model, X)
    others = (rows if Y is None else _memberships(model, Y)).T.tocsr()

    most_pairs = np.minimum(rows @ np.diff(others.indptr).astype(np.int64), others.shape[1])
    _, starts = np.unique(np.cumsum(most_pairs) // BLOCK_PAIRS, return_index=True)
    blocks = []
    for start, end in zip(starts, [*starts[1:], rows.shape[0]], strict=True):
        meetings = rows[start:end] @ others
        if n_neighbors is not None:
            _keep_nearest(meetings, n_neighbors, start if Y is None else None)
        blocks.append(meetings.sorted_indices().astype(np.float64))
    shares = sp.csr_array(sp.vstack(blocks, format="csr"))
    shares.data /= len(model.all_trees.trees)
    return shares
