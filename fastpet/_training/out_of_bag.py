"""Predictions for training rows from the trees that never drew them, and never saw their labels."""

import numpy as np

from .._engine.nodes import leaf_spans, nearest_marked
from .._engine.shares import add_left_out
from .._model.estimates import CALIBRATED, Estimate, add_prior
from .._model.tree import Labels, Tallies, Tree, count_leaves
from .._types import Array, Floats
from .growth import Grown, Plan

# Counts; the rows that read them; and for each row the span of those rows to take out, or None to
# take out itself alone.
Removal = tuple[Tallies, Array, Array | None]


class _Places:
    """Ordered by group, and then by leaf from left to right, the rows that one group has under any
    node lie side by side."""

    def __init__(self, tree: Tree, leaves: Array, groups: Array | None) -> None:
        self.first, self.stop = leaf_spans(tree.nodes)
        self.of_row = self.first[leaves]
        groups = np.arange(len(leaves)) if groups is None else groups
        self.origins = groups.astype(np.int64) * len(tree.nodes)

    def keys(self, rows: Array) -> Array:
        return self.origins[rows] + self.of_row[rows]

    def bounds(self, rows: Array, nodes: Array) -> Array:
        """The range of keys that each row's group can have under its node."""
        return self.origins[rows, np.newaxis] + np.c_[self.first[nodes], self.stop[nodes]]

    def spans(self, rows: Array, nodes: Array) -> tuple[Array, Array]:
        """The rows in order, and for each the span of them that its group has under its node."""
        keys = self.keys(rows)
        order = np.argsort(keys, kind="stable")
        spans = np.searchsorted(keys[order], self.bounds(rows, nodes)[order])
        return rows[order], spans.astype(np.int64)

    def mixed_nodes(self, rows: Array) -> Array:
        """Which nodes have rows of more than one group."""
        rows = rows[np.argsort(self.of_row[rows], kind="stable")]
        changes = np.cumsum(np.r_[0, np.diff(self.origins[rows]) != 0, 0])
        start, end = np.searchsorted(self.of_row[rows], [self.first, self.stop])
        return (end > start) & (changes[end - 1] > changes[start])


class OutOfBagSums:
    """Takes trees one at a time, in order, so that the sums do not depend on scheduling."""

    def __init__(self, plan: Plan, estimate: Estimate, groups: Array | None) -> None:
        self.plan, self.estimate, self.groups = plan, estimate, groups
        n_rows = len(plan.weights)
        self.sums = np.zeros((n_rows, plan.y.n_classes if isinstance(plan.y, Labels) else 1))
        self.pooled = np.zeros_like(self.sums) if estimate == CALIBRATED else None
        self.tree_weight = np.zeros(n_rows)  # of the trees that left each row out

    def add(self, grown: Grown, tree_weight: float = 1.0) -> None:
        tree, leaves, left_out = grown
        assert leaves is not None
        assert left_out is not None
        plan, labels = self.plan, self.plan.y
        if self.groups is not None:
            # A row of weight zero is never drawn, but the rest of its group may have been.
            left_out = np.bincount(self.groups, ~left_out)[self.groups] == 0
        rows = np.flatnonzero(left_out).astype(np.int64, copy=False)
        self.tree_weight += left_out * tree_weight
        if not isinstance(labels, Labels):
            self.sums[rows, 0] += tree.tallies.amounts[tree.tallies.of_node[leaves[rows]]]
            return

        counted = None if plan.estimation_set == "in_bag" else plan.weights
        removals: list[Removal] = [(tree.tallies, rows, None)]
        if plan.estimation_set == "out_of_bag":
            removals = self._removals_that_empty(tree, leaves, rows, labels)
        elif counted is not None and self.groups is not None:
            places = _Places(tree, leaves, self.groups)
            removals = [(tree.tallies, *places.spans(rows, leaves[rows]))]
        mass = None if self.estimate.name == "vote" else self.estimate.mass
        for tallies, rows, spans in removals:
            add_left_out(
                tallies,
                rows,
                leaves,
                spans,
                labels.of_row,
                counted,
                mass,
                tree_weight,
                self.sums,
                self.pooled,
            )

    def _removals_that_empty(
        self, tree: Tree, leaves: Array, rows: Array, labels: Labels
    ) -> list[Removal]:
        """Where only out-of-bag rows are counted, taking a group out empties any node that has no
        other, so that a higher one must stand in."""
        places = _Places(tree, leaves, self.groups)
        weights = np.zeros(len(leaves))
        weights[rows] = self.plan.weights[rows]
        counted = rows[weights[rows] > 0]
        # A row of weight zero may have none of its group in the counts that it reads.
        sources = np.maximum(nearest_marked(tree.nodes, tree.covers() > 0)[leaves[rows]], 0)
        start, stop = np.searchsorted(np.sort(places.keys(counted)), places.bounds(rows, sources)).T
        apart, rows = rows[start == stop], rows[start < stop]

        stand_ins = nearest_marked(tree.nodes, places.mixed_nodes(counted))
        tallies = count_leaves(tree.nodes, leaves, labels, weights, stand_ins)
        sources = np.maximum(stand_ins[leaves[rows]], 0)
        return [(tree.tallies, apart, None), (tallies, *places.spans(rows, sources))]

    @property
    def covered(self) -> Array:
        return self.tree_weight > 0

    def means(self) -> Floats:
        """The trees' mean for each row, NaN where there is none. For calibration, frequencies."""
        with np.errstate(invalid="ignore"):
            means = self.sums / self.tree_weight[:, np.newaxis]
        labels = self.plan.y
        if isinstance(labels, Labels) and (
            self.estimate.mass or self.plan.estimation_set == "out_of_bag"
        ):
            totals = np.bincount(labels.of_row, self.plan.weights, labels.n_classes)
            add_prior(means, self.estimate.prior(totals))
        return means


def replay(plan: Plan, tree: Tree) -> Grown:
    """Work out again what growing a tree reported."""
    leaves = tree.leaves_of(plan.table.rows, plan.table.kinds)
    return Grown(tree, leaves, plan.bagging.draws(tree.seed) == 0)
