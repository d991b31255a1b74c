"""One tree: nodes that partition the space, and apart from them, what its leaves hold."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from .._engine import BY_SUBSET, MAX_SUBSET_LEVELS, counting, router_class
from .._engine.nodes import sum_upwards
from .._engine.shares import votes
from .._threads import Stop
from .._types import Array, Floats, Rows


class Tallies(NamedTuple):
    """The distinct sparse vectors of counts in a tree's leaves; see _engine/tallies.pxd."""

    of_node: Array
    starts: Array
    classes: Array
    amounts: Floats
    totals: Floats  # the weight of the rows in each tally
    is_own: Array  # False where an empty leaf shows an ancestor's counts

    def as_sparse(self, n_classes: int, amounts: Floats | None = None) -> sp.csr_array:
        amounts = self.amounts if amounts is None else amounts
        return sp.csr_array((amounts, self.classes, self.starts), (len(self.totals), n_classes))

    def winners(self) -> Array:
        """Each tally's first class with the highest count."""
        if not len(self.amounts):
            return np.zeros(len(self.totals), np.int32)
        candidates = np.where(votes(self) > 0, self.classes, np.iinfo(np.int32).max)
        return np.minimum.reduceat(candidates, self.starts[:-1])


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
    nodes: Array, leaves: Array, labels: Labels, weights: Floats, sources: Array | None = None
) -> Tallies:
    return Tallies(
        *counting.count_leaves(
            nodes, leaves, labels.of_row, weights, labels.order, labels.n_classes, sources
        )
    )


def left_levels(kind: int, threshold: float) -> list[int]:
    """The levels that a categorical split sends left. Some may be past the column's last."""
    if kind == BY_SUBSET:
        return [level for level in range(MAX_SUBSET_LEVELS) if int(threshold) >> level & 1]
    return [int(threshold)] if threshold >= 0 else []


class Tree(NamedTuple):
    nodes: Array  # see _engine/common.pxd
    terms: Array  # of each oblique split's combination
    tallies: Tallies
    features: Array  # that it splits on
    decreases: Floats  # in impurity, due to each of those features
    seed: int
    rows_digest: int  # a checksum of the table and the labels that it grew on

    @property
    def is_leaf(self) -> Array:
        return self.nodes["offset"] == 0

    def leaves_of(self, rows: Rows, kinds: Array, stop: Stop | None = None) -> Array:
        leaves = np.full(rows.size, -1, np.int32)
        router_class()([self.nodes], [self.terms], kinds).complete_leaves(*rows, leaves, stop)
        return leaves

    def covers(self) -> Floats:
        """The weight of the counted rows that reach each node."""
        tallies = self.tallies
        return sum_upwards(self.nodes, (tallies.totals * tallies.is_own)[tallies.of_node])

    def own_counts(self, n_classes: int) -> sp.coo_array:
        """Nodes by classes, without the counts that empty leaves borrow."""
        tallies = self.tallies
        (filled,) = np.nonzero(self.is_leaf & tallies.is_own[tallies.of_node])
        counts = tallies.as_sparse(n_classes)[tallies.of_node[filled]].tocoo()
        shape = len(self.nodes), n_classes
        return sp.coo_array((counts.data, (filled[counts.row], counts.col)), shape)

    def with_counts(self, counts: sp.sparray) -> "Tree":
        """The same tree with other counts, nodes by classes."""
        entries = counts.tocoo()
        labels = Labels.of(entries.col, counts.shape[1])
        tallies = count_leaves(self.nodes, entries.row.astype(np.int32), labels, entries.data)
        return self._replace(tallies=tallies)
