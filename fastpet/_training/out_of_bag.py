"""Predictions for training rows from the trees that never drew them, and never saw their labels."""

from itertools import chain

import numpy as np

from .._engine.leaf_estimates import Addition, add_left_out
from .._model.monotonic import node_values
from .._model.own_labels import LeftOut
from .._model.readouts import Readout, add_prior
from .._model.tallies import Tallies
from .._model.tree import Tree
from .._threads import Cancel, local_threads, map_in_threads, ranges, threads_for
from .._types import Array, Floats
from .growth import Grown, Plan

BLOCK_CELLS = 1 << 15  # of the sums, which stay in the cache
MIN_THREAD_WORK = 1 << 14  # rows times trees that repay starting a thread


class OutOfBagSums:
    """Each row takes the trees in order, so that its sums do not depend on scheduling. Threads
    share the rows, for a wave of trees at a time."""

    def __init__(self, plan: Plan, readout: Readout) -> None:
        self.plan, self.readout, self.waiting = plan, readout, list[Grown]()
        self.totals = plan.target.task.totals(plan.target)
        shapes = [(plan.bagging.n_rows, len(totals)) for totals in self.totals]
        # For each output: the sums over trees, and the pooled counts if they are wanted.
        self.sums = [(np.zeros(x), np.zeros(x) if readout.pools else None) for x in shapes]
        self.tree_weight = np.zeros(plan.bagging.n_rows)  # of the trees that left each row out
        self.has_absent_rows = not plan.target.weights.all()
        self.groups = self.by_group = self.is_alone = None
        if plan.groups is not None:
            self.groups = plan.groups.astype(np.int64)
            self.by_group = np.argsort(self.groups, kind="stable")
            self.is_alone = np.bincount(self.groups)[self.groups] == 1

    def add(self, grown: Grown) -> None:
        self.waiting.append(grown)
        if len(self.waiting) >= self.plan.wave_size:
            self._catch_up()

    def _catch_up(self) -> None:
        if not self.waiting:
            return
        waiting, self.waiting, n_rows = self.waiting, [], len(self.tree_weight)
        most = local_threads(self.plan.recipe.n_jobs)
        n_threads = threads_for(n_rows * len(waiting), MIN_THREAD_WORK, most)
        of_trees = map_in_threads(lambda grown, _: self._additions(grown), waiting, n_threads)
        by_output = [list(chain(*x)) for x in zip(*of_trees, strict=True)]

        def add_block(units: tuple[int, int], _: Cancel | None) -> None:
            for output, (additions, sums) in enumerate(zip(by_output, self.sums, strict=True)):
                add_left_out(additions, *units, *sums, None if output else self.tree_weight)

        n_units = n_rows if self.groups is None else int(self.groups.max()) + 1
        limit = max(BLOCK_CELLS // max(map(len, self.totals)), 256) * n_units // n_rows
        map_in_threads(add_block, ranges(n_units, n_threads, limit), n_threads)

    def _additions(self, grown: Grown) -> list[list[Addition]]:
        tree, leaves, is_left_out, weight = grown
        assert leaves is not None
        assert is_left_out is not None
        plan, groups, order = self.plan, self.groups, self.by_group
        if groups is not None and self.has_absent_rows:
            # A row of weight zero is never drawn, but the rest of its group may have been.
            is_left_out = np.bincount(groups, ~is_left_out)[groups] == 0
        left_out = LeftOut(
            rows=np.flatnonzero(is_left_out) if order is None else order[is_left_out[order]],
            counted=plan.recipe.estimation_set,
            leaves=leaves,
            classes=plan.target.classes,
            weights=plan.target.weights,
            groups=groups,
            is_alone=self.is_alone,
        )
        if plan.table.directions is None:
            return tree.leaves.additions(tree.splits, left_out, self.readout, weight)
        clipped = self._clipped(tree, leaves, plan.table.directions)
        return [[Addition(clipped, left_out.rows, leaves, groups, weight)]]

    def _clipped(self, tree: Tree, leaves: Array, directions: Array) -> Tallies:
        """The bounds depend on every label that is counted, so only the bag is counted here."""
        target, bagging, splits = self.plan.target, self.plan.bagging, tree.splits
        in_bag = bagging.weigh_in_place(bagging.draws(tree.seed), target)
        (tallies,) = target.task.fill(splits, leaves, target, in_bag).tallies
        values = node_values(splits, tallies, self.readout, self.totals[0], directions)
        return Tallies.of_rows(splits, values[splits.is_leaf], np.ones(splits.n_leaves))

    @property
    def covered(self) -> Array:
        self._catch_up()
        return self.tree_weight > 0

    def means(self, pools: bool = True) -> Floats:
        """As the forest would predict, with NaN for a row that no tree left out."""
        self._catch_up()
        columns = []
        for (sums, pooled), totals in zip(self.sums, self.totals, strict=True):
            with np.errstate(invalid="ignore"):
                columns.append(sums / self.tree_weight[:, np.newaxis])
            if self.readout.mass != 0 or self.plan.recipe.estimation_set == "out_of_bag":
                add_prior(columns[-1], self.readout.prior(totals))
            if pools and pooled is not None:
                columns.append(pooled)
        return np.hstack(columns)
