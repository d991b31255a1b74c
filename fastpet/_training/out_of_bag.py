"""Predictions for training rows from the trees that never drew them, and never saw their labels."""

import numpy as np

from .._model.leaves import Sums
from .._model.monotonic import node_values
from .._model.own_labels import LeftOut
from .._model.readouts import Readout, add_prior
from .._model.tree import Tree
from .._types import Array, Floats
from .growth import Grown, Plan


class OutOfBagSums:
    """Takes trees one at a time, in order, so that the sums do not depend on scheduling."""

    def __init__(self, plan: Plan, readout: Readout) -> None:
        self.plan, self.readout = plan, readout
        self.totals = plan.target.task.totals(plan.target)
        shapes = [(plan.bagging.n_rows, len(totals)) for totals in self.totals]
        self.sums: Sums = [(np.zeros(x), np.zeros(x) if readout.pools else None) for x in shapes]
        self.tree_weight = np.zeros(plan.bagging.n_rows)  # of the trees that left each row out
        self.is_alone = None if plan.groups is None else np.bincount(plan.groups)[plan.groups] == 1
        self.has_absent_rows = not plan.target.weights.all()

    def add(self, grown: Grown) -> None:
        tree, leaves, is_left_out, weight = grown
        assert leaves is not None
        assert is_left_out is not None
        plan, groups = self.plan, self.plan.groups
        if groups is not None and self.has_absent_rows:
            # A row of weight zero is never drawn, but the rest of its group may have been.
            is_left_out = np.bincount(groups, ~is_left_out)[groups] == 0
        self.tree_weight += is_left_out * weight
        left_out = LeftOut(
            rows=np.flatnonzero(is_left_out).astype(np.int64, copy=False),
            counted=plan.recipe.estimation_set,
            leaves=leaves,
            classes=plan.target.classes,
            weights=plan.target.weights,
            groups=groups,
            is_alone=self.is_alone,
        )
        if plan.table.directions is None:
            tree.leaves.add_left_out(self.sums, tree.splits, left_out, self.readout, weight)
        else:
            self._add_clipped(tree, left_out, plan.table.directions, weight)

    def _add_clipped(self, tree: Tree, left_out: LeftOut, directions: Array, weight: float) -> None:
        """The bounds depend on every label that is counted, so only the bag is counted here."""
        target, bagging, rows = self.plan.target, self.plan.bagging, left_out.rows
        in_bag = bagging.weigh_in_place(bagging.draws(tree.seed), target)
        (tallies,) = target.task.fill(tree.splits, left_out.leaves, target, in_bag).tallies
        values = node_values(tree.splits, tallies, self.readout, self.totals[0], directions)
        for sums in self.sums[0]:
            if sums is not None:
                sums[rows] += weight * values[left_out.leaves[rows]]

    @property
    def covered(self) -> Array:
        return self.tree_weight > 0

    def means(self, pools: bool = True) -> Floats:
        """As the forest would predict, with NaN for a row that no tree left out."""
        columns = []
        for (sums, pooled), totals in zip(self.sums, self.totals, strict=True):
            with np.errstate(invalid="ignore"):
                columns.append(sums / self.tree_weight[:, np.newaxis])
            if self.readout.mass != 0 or self.plan.recipe.estimation_set == "out_of_bag":
                add_prior(columns[-1], self.readout.prior(totals))
            if pools and pooled is not None:
                columns.append(pooled)
        return np.hstack(columns)
