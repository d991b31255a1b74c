"""What leaves keep: a sparse vector each, of class counts or of one number such as a mean."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .._engine.counting import Counter
from .._engine.leaf_estimates import votes
from .._engine.nodes import sum_upwards
from .._types import Array, Floats
from .splits import Splits


class Tallies(NamedTuple):
    """The distinct vectors in a tree's leaves; see _engine/tallies.pxd."""

    of_node: Array
    starts: Array
    classes: Array
    amounts: Floats
    totals: Floats  # the weight of the rows in each tally
    is_own: Array  # False where an empty leaf shows an ancestor's counts

    @classmethod
    def of_numbers(cls, of_node: Array, numbers: Floats, totals: Floats) -> "Tallies":
        size = len(numbers)
        starts = np.arange(size + 1, dtype=np.int32)
        classes = np.zeros(size, np.int32)
        return cls(of_node, starts, classes, numbers, totals, np.ones(size, bool))

    @classmethod
    def of_rows(cls, splits: Splits, vectors: Floats, totals: Floats) -> "Tallies":
        """From a dense vector for each leaf."""
        size, width = vectors.shape
        starts = np.arange(0, vectors.size + 1, width, dtype=np.int32)
        classes = np.tile(np.arange(width, dtype=np.int32), size)
        return cls(
            splits.leaf_numbers, starts, classes, vectors.ravel(), totals, np.ones(size, bool)
        )

    @classmethod
    def of_sparse(cls, of_node: Array, vectors: sp.csr_array, totals: Floats) -> "Tallies":
        starts = vectors.indptr.astype(np.int32)
        classes = vectors.indices.astype(np.int32)
        return cls(of_node, starts, classes, vectors.data, totals, np.ones(len(totals), bool))

    def as_sparse(self, n_classes: int, amounts: Floats | None = None) -> sp.csr_array:
        amounts = self.amounts if amounts is None else amounts
        return sp.csr_array((amounts, self.classes, self.starts), (len(self.totals), n_classes))

    def for_entries(self, of_tally: Array) -> Array:
        return of_tally.repeat(np.diff(self.starts))

    def numbers_at(self, leaves: Array) -> Floats:
        """Where each tally is one number."""
        return self.amounts[self.of_node[leaves]]

    def winners(self) -> Array:
        """Each tally's first class with the highest count."""
        if not len(self.amounts):
            return np.zeros(len(self.totals), np.int32)
        candidates = np.where(votes(self) > 0, self.classes, np.iinfo(np.int32).max)
        return np.minimum.reduceat(candidates, self.starts[:-1])

    def covers(self, splits: Splits) -> Floats:
        """The weight of the counted rows that reach each node."""
        return sum_upwards(splits.nodes, (self.totals * self.is_own)[self.of_node])

    def own_counts(self, splits: Splits, n_classes: int) -> sp.coo_array:
        """Nodes by classes, without the counts that empty leaves borrow."""
        (filled,) = np.nonzero(splits.is_leaf & self.is_own[self.of_node])
        counts = self.as_sparse(n_classes)[self.of_node[filled]].tocoo()
        shape = splits.n_nodes, n_classes
        return sp.coo_array((counts.data, (filled[counts.row], counts.col)), shape)


class Labels(NamedTuple):
    """Rows' classes, ready for counting."""

    of_row: Array
    order: Array  # the rows, by class
    n_classes: int

    @classmethod
    def of(cls, of_row: Array, n_classes: int) -> "Labels":
        # NumPy radix-sorts narrow integers.
        order = np.argsort(of_row.astype(np.min_scalar_type(n_classes)), kind="stable")
        return cls(of_row.astype(np.int32, copy=False), order.astype(np.int32), n_classes)


def count_leaves(
    splits: Splits,
    leaves: Array,
    labels: Labels,
    weights: Floats | None,
    sources: Array | None = None,
) -> Tallies:
    counter = Counter(*labels, splits.n_nodes).run(splits.nodes, leaves, weights)
    return Tallies(*counter.tallies(splits.nodes, sources))


def tally_counts(splits: Splits, counts: sp.sparray) -> Tallies:
    """From counts that are nodes by classes."""
    entries = counts.tocoo()
    labels = Labels.of(entries.col, counts.shape[1])
    return count_leaves(splits, entries.row.astype(np.int32), labels, entries.data)
