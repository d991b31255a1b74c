"""A tree's splits, which partition the space. Python code decodes nodes through this file alone."""

from typing import NamedTuple

import numpy as np

from .._engine import BY_SUBSET, MAX_SUBSET_LEVELS, NUMERIC, nodes, router_class
from .._threads import Cancel
from .._types import Array, Floats, Rows


class Splits(NamedTuple):
    """Nodes lie in breadth-first order; _engine/nodes.pxd has their layout and meaning."""

    nodes: Array
    terms: Array  # of each oblique split's combination

    @property
    def n_nodes(self) -> int:
        return len(self.nodes)

    @property
    def n_leaves(self) -> int:
        return len(self.nodes) // 2 + 1

    @property
    def is_leaf(self) -> Array:
        return self.nodes["offset"] == 0

    @property
    def left_children(self) -> Array:
        """The right child comes next. A leaf names itself."""
        return np.arange(len(self.nodes)) + self.nodes["offset"]

    @property
    def features(self) -> Array:
        """What each node tests. Those past the table's columns are the tree's combinations."""
        return (self.nodes["test"] >> 1).astype(np.intp)

    @property
    def missing_goes_right(self) -> Array:
        return self.nodes["test"] % 2 == 1

    @property
    def thresholds(self) -> Floats:
        return self.nodes["threshold"].astype(np.float64)

    @property
    def depths(self) -> Array:
        return nodes.depths(self.nodes)

    @property
    def depth(self) -> int:
        return int(self.depths[-1])

    def as_tuples(self) -> list[tuple[int, int, float, bool]]:
        """Each node's left child, feature and threshold, and whether missing values go right."""
        columns = self.left_children, self.features, self.thresholds, self.missing_goes_right
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def feature_kinds(self, kinds: Array) -> Array:
        """How each of the tree's features splits, given how the table's columns do."""
        return np.append(kinds, np.full(len(self.terms), NUMERIC, np.uint8))

    def leaves_of(
        self, rows: Rows, kinds: Array, cancel: Cancel | None = None, known: Array | None = None
    ) -> Array:
        """Each row's leaf. Given `known`, fill in just its items that are -1."""
        leaves = np.full(rows.size, -1, np.int32) if known is None else known
        router_class()([self], kinds).complete_leaves(*rows, leaves, cancel)
        return leaves


def left_levels(kind: int, threshold: float) -> list[int]:
    """The levels that a categorical split sends left. Some may be past the column's last."""
    if kind == BY_SUBSET:
        return [level for level in range(MAX_SUBSET_LEVELS) if int(threshold) >> level & 1]
    return [int(threshold)] if threshold >= 0 else []
