"""A tree's splits, which partition the space. Python code decodes nodes through this file alone."""

from typing import NamedTuple

import numpy as np

from .._engine import BY_SUBSET, NUMERIC, router_class
from .._engine.nodes import RECODING, TERM, depths, pack
from .._threads import Cancel
from .._types import Array, Floats, Rows


class Recoding(NamedTuple):
    """A feature that looks up a categorical column's level."""

    column: int
    kind: int  # how it splits
    table: Array  # a value for each level, and last for a missing one


class Splits(NamedTuple):
    """Nodes lie in breadth-first order; _engine/nodes.pxd has their layout and meaning."""

    nodes: Array
    terms: Array = np.empty((0, 0), TERM)  # of each oblique split's combination
    recodings: Array = np.empty(0, RECODING)
    recoded: Array = np.empty(0, np.float32)  # their tables, end to end

    def with_recodings(self, recodings: list["Recoding"]) -> "Splits":
        sizes = [len(recoding.table) for recoding in recodings]
        starts = np.cumsum([0, *sizes]).tolist()
        fields = [(*x[:2], *span) for x, *span in zip(recodings, starts, sizes, strict=False)]
        tables = np.concatenate([[], *(recoding.table for recoding in recodings)])
        return self._replace(
            recodings=np.array(fields, RECODING), recoded=tables.astype(np.float32)
        )

    def list_recodings(self) -> list["Recoding"]:
        return [self.recoding_of(number, np.empty(0)) for number in range(len(self.recodings))]

    def renumbered(self, numbers: Array) -> "Splits":
        """The same splits, where feature f is now known as `numbers[f]`."""
        is_split = ~self.is_leaf
        tests = 2 * numbers[self.features[is_split]] + self.missing_goes_right[is_split]
        return self._replace(
            nodes=pack(is_split, tests.astype(np.uint32), self.thresholds[is_split])
        )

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
    def leaf_numbers(self) -> Array:
        """Each leaf's place among the leaves; 0 for a split."""
        is_leaf = self.is_leaf
        return (np.cumsum(is_leaf, dtype=np.int32) - 1) * is_leaf

    @property
    def left_children(self) -> Array:
        """The right child comes next. A leaf names itself."""
        return np.arange(len(self.nodes)) + self.nodes["offset"]

    @property
    def features(self) -> Array:
        """What each node tests: the table's columns come first, then the tree's recodings, and
        then its combinations."""
        return (self.nodes["test"] >> 1).astype(np.intp)

    @property
    def missing_goes_right(self) -> Array:
        return self.nodes["test"] % 2 == 1

    @property
    def thresholds(self) -> Floats:
        return self.nodes["threshold"].astype(np.float64)

    @property
    def depths(self) -> Array:
        return depths(self.nodes)

    @property
    def depth(self) -> int:
        return int(self.depths[-1])

    def as_tuples(self) -> list[tuple[int, int, float, bool]]:
        """Each node's left child, feature and threshold, and whether missing values go right."""
        columns = self.left_children, self.features, self.thresholds, self.missing_goes_right
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def feature_kinds(self, kinds: Array) -> Array:
        """How the table's columns and the tree's recodings split, given how the columns do."""
        return (
            np.append(kinds, self.recodings["kind"].astype(np.uint8))
            if len(self.recodings)
            else kinds
        )

    def recoding_of(self, feature: int, kinds: Array, n_levels: int = 0) -> Recoding:
        """Any feature but a combination, as one. A categorical column recodes to itself."""
        if feature < len(kinds):
            return Recoding(feature, kinds[feature], np.append(np.arange(n_levels), np.nan))
        column, kind, start, size = self.recodings[feature - len(kinds)].tolist()
        return Recoding(column, kind, self.recoded[start : start + size])

    def leaves_of(
        self, rows: Rows, kinds: Array, cancel: Cancel | None = None, known: Array | None = None
    ) -> Array:
        """Each row's leaf. Given `known`, fill in just its items that are -1."""
        leaves = np.full(rows.size, -1, np.int32) if known is None else known
        router_class()([self], kinds).complete_leaves(*rows, leaves, cancel)
        return leaves


def go_right(values: Array, kind: int, threshold: float, missing_goes_right: bool) -> Array:
    """`goes_right` of _engine/nodes.pxd, for many values."""
    if kind == BY_SUBSET:
        right = int(threshold) >> np.nan_to_num(values).astype(np.intp) & 1 == 0
    else:
        right = values > threshold if kind == NUMERIC else values != threshold
    return np.where(np.isnan(values), missing_goes_right, right)
