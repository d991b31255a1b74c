"""Take left-out rows' own labels, and those of their groups, out of the counts that they read."""

from typing import NamedTuple

import numpy as np

from .._engine.nodes import leaf_spans, nearest_marked
from .._types import Array, Floats
from .splits import Splits
from .tallies import Labels, Tallies, count_leaves


class LeftOut(NamedTuple):
    """The training rows that one tree never drew."""

    rows: Array  # by group, if there are groups
    counted: str  # whose targets the tree's leaves hold, as `estimation_set` names them

    # Of every training row.
    leaves: Array
    classes: tuple[Labels, ...]
    weights: Floats
    groups: Array | None
    is_alone: Array | None  # in its group


# Counts; the rows that read them; and for each row the span of those rows to take out, or None to
# take out itself alone.
Removal = tuple[Tallies, Array, Array | None]


class _Places:
    """Ordered by group, and then by leaf from left to right, the rows that one group has under any
    node lie side by side."""

    def __init__(self, splits: Splits, leaves: Array, groups: Array | None) -> None:
        self.first, self.stop = leaf_spans(splits.nodes)
        self.leaves, self.n_nodes = leaves, splits.n_nodes
        self.groups = np.arange(len(leaves)) if groups is None else groups

    def origins(self, rows: Array) -> Array:
        return self.groups[rows].astype(np.int64) * self.n_nodes

    def keys(self, rows: Array) -> Array:
        return self.origins(rows) + self.first[self.leaves[rows]]

    def bounds(self, rows: Array, nodes: Array) -> Array:
        """The range of keys that each row's group can have under its node."""
        return self.origins(rows)[:, np.newaxis] + np.c_[self.first[nodes], self.stop[nodes]]

    def spans(self, rows: Array, nodes: Array) -> tuple[Array, Array]:
        """The rows in order, and for each the span of them that its group has under its node."""
        keys = self.keys(rows)
        order = np.argsort(keys, kind="stable")
        spans = np.searchsorted(keys[order], self.bounds(rows, nodes)[order])
        return rows[order], spans.astype(np.int64)

    def mixed_nodes(self, rows: Array) -> Array:
        """Which nodes have rows of more than one group."""
        of_row = self.first[self.leaves]
        rows = rows[np.argsort(of_row[rows], kind="stable")]
        changes = np.cumsum(np.r_[0, np.diff(self.groups[rows]) != 0, 0])
        start, end = np.searchsorted(of_row[rows], [self.first, self.stop])
        return (end > start) & (changes[end - 1] > changes[start])


def removals(splits: Splits, tallies: Tallies, labels: Labels, left_out: LeftOut) -> list[Removal]:
    rows, leaves, counted = left_out.rows, left_out.leaves, left_out.counted
    if counted == "in_bag" or (counted == "all" and left_out.is_alone is None):
        return [(tallies, rows, None)]
    places = _Places(splits, leaves, left_out.groups)
    if counted == "all" and left_out.is_alone is not None:
        alone, rows = rows[left_out.is_alone[rows]], rows[~left_out.is_alone[rows]]
        return [(tallies, alone, None), (tallies, *places.spans(rows, leaves[rows]))]

    # Where only out-of-bag rows are counted, taking a group out empties any node that has no
    # other, so that a higher one must stand in.
    weights = np.zeros(len(leaves))
    weights[rows] = left_out.weights[rows]
    weighed = rows[weights[rows] > 0]
    # A row of weight zero may have none of its group in the counts that it reads.
    sources = np.maximum(nearest_marked(splits.nodes, tallies.covers(splits) > 0)[leaves[rows]], 0)
    start, stop = np.searchsorted(np.sort(places.keys(weighed)), places.bounds(rows, sources)).T
    apart, rows = rows[start == stop], rows[start < stop]

    stand_ins = nearest_marked(splits.nodes, places.mixed_nodes(weighed))
    higher = count_leaves(splits, leaves, labels, weights, stand_ins)
    sources = np.maximum(stand_ins[leaves[rows]], 0)
    return [(tallies, apart, None), (higher, *places.spans(rows, sources))]
