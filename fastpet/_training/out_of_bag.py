"""Predictions for training rows from the trees that never drew them, and never saw their labels."""

import numpy as np

from .._model.monotonic import node_values
from .._model.readouts import Output, Readout, add_prior
from .._model.tree import Tree
from .._tasks.task import LeftOut
from .._types import Array, Floats
from .growth import Grown, Plan


class OutOfBagSums:
    """Takes trees one at a time, in order, so that the sums do not depend on scheduling."""

    def __init__(self, plan: Plan, readout: Readout) -> None:
        self.target = plan.target
        self.counted = plan.estimation_set
        self.readout = readout
        self.plan, n_rows = plan, plan.bagging.n_rows
        self.sums = [
            (np.zeros((n_rows, width)), np.zeros((n_rows, width)) if readout.pools else None)
            for width in plan.target.task.widths
        ]
        self.tree_weight = np.zeros(n_rows)  # of the trees that left each row out

    def add(self, grown: Grown, tree_weight: float = 1.0) -> None:
        tree, leaves, left_out = grown
        assert leaves is not None
        assert left_out is not None
        target = self.target
        if target.groups is not None:
            # A row of weight zero is never drawn, but the rest of its group may have been.
            left_out = np.bincount(target.groups, ~left_out)[target.groups] == 0
        self.tree_weight += left_out * tree_weight
        rows = LeftOut(np.flatnonzero(left_out).astype(np.int64, copy=False), leaves, self.counted)
        if self.plan.table.directions is None:
            target.task.add_left_out(self.sums, tree, rows, target, self.readout, tree_weight)
        else:
            self._add_clipped(tree, rows, self.plan.table.directions, tree_weight)

    def _add_clipped(self, tree: Tree, left_out: LeftOut, directions: Array, weight: float) -> None:
        """The bounds depend on every label that is counted, so only the bag is counted here."""
        target, (rows, leaves, _) = self.target, left_out
        in_bag = self.plan.bagging.weigh_in_place(self.plan.bagging.draws(tree.seed), target)
        (tallies,) = target.task.fill(tree.splits, leaves, target, in_bag).tallies
        output = Output(target.task.totals(target)[0])
        values = node_values(tree.splits, tallies, self.readout, output, directions)[leaves[rows]]
        for sums in self.sums[0]:
            if sums is not None:
                sums[rows] += weight * values

    @property
    def covered(self) -> Array:
        return self.tree_weight > 0

    @property
    def scored(self) -> Array:
        """A row of weight zero is as good as absent."""
        return self.covered & (self.target.sample_weights > 0)

    def means(self) -> list[tuple[Floats, Floats | None]]:
        """Each output's mean over the trees, NaN where there is none, and its pooled counts."""
        found, all_totals = [], self.target.task.totals(self.target)
        for (sums, pooled), totals in zip(self.sums, all_totals, strict=True):
            with np.errstate(invalid="ignore"):
                means = sums / self.tree_weight[:, np.newaxis]
            if self.readout.mass != 0 or self.counted == "out_of_bag":
                add_prior(means, self.readout.prior(Output(totals)))
            found.append((means, pooled))
        return found

    def predictions(self, outputs: tuple[Output, ...], readout: Readout | None = None) -> Floats:
        """Another `readout` must have the same means."""
        pairs = zip(self.means(), outputs, strict=True)
        return np.hstack([(readout or self.readout).answer(*x, output) for x, output in pairs])
