"""Predictions for training rows from the trees that never drew them, and never saw their labels."""

import numpy as np

from .._engine.nodes import leaf_spans, nearest_marked
from .._engine.shares import add_left_out
from .._model.estimates import CALIBRATED, Estimate, add_prior
from .._model.tree import Labels, Tallies, Tree, count_leaves
from .._types import Array, Floats
from .growth import Grown, Plan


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
        assert leaves is not None and left_out is not None
        plan, labels = self.plan, self.plan.y
        if self.groups is not None:
            # A row of weight zero is never drawn, but the rest of its group may have been.
            left_out = np.bincount(self.groups, ~left_out)[self.groups] == 0
        rows = np.flatnonzero(left_out).astype(np.int64, copy=False)
        self.tree_weight[rows] += tree_weight
        tallies, spans = tree.tallies, None
        if not isinstance(labels, Labels):
            self.sums[rows, 0] += tallies.amounts[tallies.of_node[leaves[rows]]]
            return

        is_counted = plan.estimation_set != "in_bag"
        if is_counted and (self.groups is not None or plan.estimation_set == "out_of_bag"):
            tallies, rows, spans = self._find_removals(tree, leaves, rows, labels)
        add_left_out(
            tallies,
            rows,
            leaves,
            spans,
            labels.of_row,
            plan.weights if is_counted else None,
            None if self.estimate.name == "vote" else self.estimate.mass,
            tree_weight,
            self.sums,
            self.pooled,
        )

    def _find_removals(
        self, tree: Tree, leaves: Array, rows: Array, labels: Labels
    ) -> tuple[Tallies, Array, Array]:
        """The counts to use, the rows reordered, and for each the span of them to take out.

        Ordered by group and then by leaf from left to right, the rows that one group has under
        any node lie side by side.
        """
        first, stop = leaf_spans(tree.nodes)
        groups = rows if self.groups is None else self.groups[rows].astype(np.int64)
        tallies, sources = tree.tallies, leaves[rows]
        if self.plan.estimation_set == "out_of_bag":
            # Taking a group out empties any node that has no other, so a higher one stands in.
            weights = np.zeros(len(leaves))
            weights[rows] = self.plan.weights[rows]
            counted = weights[rows] > 0
            is_mixed = _holds_several(first, stop, first[sources[counted]], groups[counted])
            stand_ins = nearest_marked(tree.nodes, is_mixed)
            tallies = count_leaves(tree.nodes, leaves, labels, weights, stand_ins)
            sources = np.maximum(stand_ins[sources], 0)

        origins = groups * len(tree.nodes)
        keys = origins + first[leaves[rows]]
        order = np.argsort(keys, kind="stable")
        bounds = np.column_stack([origins + first[sources], origins + stop[sources]])[order]
        return tallies, rows[order], np.searchsorted(keys[order], bounds).astype(np.int64)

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


def _holds_several(first: Array, stop: Array, places: Array, groups: Array) -> Array:
    """Which nodes have rows of more than one group, given the place of each row's leaf."""
    order = np.argsort(places, kind="stable")
    changes = np.cumsum(np.r_[0, np.diff(groups[order]) != 0, 0])
    start, end = np.searchsorted(places[order], first), np.searchsorted(places[order], stop)
    return (end > start) & (changes[end - 1] > changes[start])


def replay(plan: Plan, tree: Tree) -> Grown:
    """Work out again what growing a tree reported."""
    leaves = tree.leaves_of(plan.table.rows, plan.table.kinds)
    return Grown(tree, leaves, plan.bagging.draws(tree.seed) == 0)
