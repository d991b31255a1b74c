"""Trees that predict together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._engine import router_class
from .._engine.members import MemberReader
from .._engine.paths import Paths
from .._engine.router.baseline import Router
from .._threads import Cancel, current_cancel, local_threads, map_in_threads, ranges
from .._types import Array, Floats, Rows
from .._warnings import warn
from .blocks import BLOCK_ROWS
from .monotonic import clipped
from .readouts import MEAN, LeafValues, Readout, add_prior
from .tallies import Tallies
from .tree import Tree

MIN_MEAN_WEIGHT = 0.25
CACHED_READOUTS = 8


@dataclass(frozen=True, eq=False)
class Forest:
    """Never changed once made, so any number of threads may predict with it.

    It predicts the weighted sum over the trees of what the readout makes of a row's leaves, divided
    by `divisor`. That is rows by columns, with each output's columns in turn.
    """

    trees: tuple[Tree, ...]
    kinds: Array  # how each column of the table splits
    totals: tuple[Floats, ...]  # for each output, the counted rows' weight in each of its columns
    n_counted: int  # rows
    tree_weights: Floats
    divisor: float
    readout: Readout
    directions: Array | None = None  # of the columns' monotonic constraints
    is_clipped: bool = False  # whether the leaves' plain values already obey them

    @classmethod
    def of_steps(
        cls, trees: Sequence[Tree], kinds: Array, width: int, total: float, n_counted: int
    ) -> "Forest":
        """Of trees whose leaves add up, and were filled by rows of this `total` weight."""
        totals = (np.full(width, float(total)),)
        return cls(
            tuple(trees), kinds, totals, n_counted, np.ones(len(trees)), 1.0, MEAN, None, True
        )

    @cached_property
    def width(self) -> int:
        return sum(map(len, self.totals))

    @cached_property
    def n_sums(self) -> int:
        return self.readout.n_sums(self.width)

    @property
    def n_trees_a_round(self) -> int:
        """Of a booster, whose trees each add to one score or else to all."""
        return self.width // max(int(np.diff(self.trees[0].tallies.starts).max()), 1)

    @cached_property
    def is_oblique(self) -> bool:
        return any(len(tree.splits.terms) for tree in self.trees)

    @property
    def is_mean(self) -> bool:
        """Whether each tree predicts the whole, and is not a step that adds to the others."""
        return bool(self.divisor == np.cumsum(self.tree_weights)[-1])

    @property
    def plain_readout(self) -> Readout:
        return self.trees[0].leaves.readout

    @cached_property
    def clipping(self) -> Array | None:
        """The constraints, if the leaves' values have yet to be made to obey them."""
        return None if self.is_clipped and self.readout == self.plain_readout else self.directions

    @cached_property
    def needs_prior(self) -> bool:
        """Where the counts are smoothed, or a tree has counted no rows at all."""
        has_bare_tree = any(not len(tree.tallies.amounts) for tree in self.trees)
        return self.clipping is None and (self.readout.mass != 0 or has_bare_tree)

    @cached_property
    def _readings(self) -> dict[Readout, "Forest"]:
        return {}

    def reading(self, readout: Readout) -> "Forest":
        """Kept, as each lays out its own router."""
        if readout == self.readout:
            return self
        if (found := self._readings.get(readout)) is None:
            if len(self._readings) >= CACHED_READOUTS:
                self._readings.clear()
            found = self._readings[readout] = replace(self, readout=readout)
        return found

    def warn_if_flattened(self, readout: Readout) -> None:
        if readout.mass != 0 and (mean := self.totals[0].sum() / self.n_counted) < MIN_MEAN_WEIGHT:
            warn(
                f"Weights count as rows, and these average {mean:.2g}, so "
                f"estimate={readout.name!r} is mostly its prior. Rescale the weights to average 1."
            )

    def only(self, index: int) -> "Forest":
        """One of the trees, as a forest of its own."""
        return replace(self, trees=(self.trees[index],), tree_weights=np.ones(1), divisor=1.0)

    def leaf_values(self, tree: Tree, weight: float = 1) -> LeafValues:
        """What a tree adds to a row's sums. Several outputs become one vector for each leaf, so
        that a row goes down the tree only once."""
        splits, readout = tree.splits, self.readout
        if self.clipping is not None:
            return clipped(splits, tree.tallies, readout, self.totals[0], self.clipping, weight)
        if len(self.totals) == 1:
            return readout.values(tree.tallies, self.width, weight)
        is_leaf, parts = splits.is_leaf, []
        if not readout.gives_shares:
            numbers = np.column_stack([x.numbers_at(is_leaf) for x in tree.leaves.tallies])
            joint = Tallies.of_rows(splits, numbers * weight, tree.covers()[is_leaf])
            return LeafValues(joint, joint.amounts)
        for tallies, totals in zip(tree.leaves.tallies, self.totals, strict=True):
            values = readout.values(tallies, len(totals), weight)
            parts.append(values.as_sparse(len(totals), readout.pools)[tallies.of_node[is_leaf]])
        joint = Tallies.of_sparse(
            splits.leaf_numbers, sp.hstack(parts, "csr"), tree.covers()[is_leaf]
        )
        return LeafValues(joint, joint.amounts)

    @cached_property
    def router(self) -> Router:
        values = list(map(self.leaf_values, self.trees, self.tree_weights.tolist()))
        splits = [tree.splits for tree in self.trees]
        if len(self.totals) == 1:
            return router_class()(splits, self.kinds, values, self.width, self.readout.pools)
        return router_class()(splits, self.kinds, values, self.n_sums)

    def finish(self, sums: Floats, divisor: float) -> Floats:
        """From sums over trees, which it overwrites, to predictions."""
        if divisor != 1:
            sums /= divisor
        if self.needs_prior:
            start = 0
            for totals in self.totals:
                add_prior(sums[:, start : start + len(totals)], self.readout.prior(totals))
                start += self.readout.n_sums(len(totals))
        return sums

    def predict(self, rows: Rows) -> Floats:
        """Of one block, in this thread."""
        sums = np.zeros((rows.size, self.n_sums))
        self.router.add_leaves(*rows, sums, 0, len(sums), current_cancel())
        return self.finish(sums, self.divisor)

    def staged(self, rows: Rows, step: int = 1) -> Iterator[Floats]:
        """The predictions of the first `step` trees, of twice as many, and so on."""
        sums, passed = np.zeros((rows.size, self.n_sums)), np.cumsum(self.tree_weights)
        is_mean = self.is_mean and self.readout.gives_shares
        for start in range(0, len(self.trees), step):
            some = slice(start, start + step)
            stage = replace(self, trees=self.trees[some], tree_weights=self.tree_weights[some])
            stage.router.add_leaves(*rows, sums, 0, rows.size)
            yield self.finish(sums.copy(), passed[some][-1] if is_mean else self.divisor)

    @cached_property
    def _leaf_finder(self) -> Router:
        values = [LeafValues(tree.tallies, tree.tallies.amounts) for tree in self.trees]
        return router_class()([tree.splits for tree in self.trees], self.kinds, values)

    def leaves(self, rows: Rows) -> Array:
        """Each row's leaf in each tree, likewise."""
        leaves = np.empty((rows.size, len(self.trees)), np.intp)
        self._leaf_finder.find_leaves(*rows, leaves, 0, rows.size, current_cancel())
        return leaves

    @cached_property
    def members(self) -> MemberReader:
        """The kernel that reads leaves that keep their members."""
        leaves: list[Any] = [tree.leaves for tree in self.trees]
        return MemberReader([x.ranks for x in leaves], leaves[0].n_ranks)

    @cached_property
    def _paths(self) -> Paths:
        return Paths([tree.splits.nodes for tree in self.trees])

    def paths(self, leaves: Array, n_jobs: int | None) -> tuple[sp.csr_matrix, Array]:
        """Rows by all trees' nodes, with a one where a row passes; and each tree's first node."""
        n_threads = local_threads(n_jobs)
        starts = np.append(0, np.cumsum(self._paths.lengths(leaves)))
        firsts = np.cumsum([0] + [tree.splits.n_nodes for tree in self.trees], dtype=np.int64)
        index_type = np.int32 if max(starts[-1], firsts[-1]) < 2**31 else np.int64
        visited = np.empty(starts[-1], index_type)
        ones = np.empty(starts[-1], np.intp)

        def write(part: tuple[int, int], _: Cancel | None) -> None:
            span = slice(starts[part[0]], starts[part[1]])
            self._paths.write(leaves[slice(*part)], visited[span])
            ones[span] = 1

        map_in_threads(write, ranges(len(leaves), n_threads, BLOCK_ROWS), n_threads)
        shape = len(leaves), firsts[-1]
        return sp.csr_matrix((ones, visited, starts.astype(index_type)), shape), firsts

    def importances(self) -> Floats:
        """Each column's share of the decrease in impurity, averaged over the trees."""
        total = np.zeros(len(self.kinds))
        for tree, weight in zip(self.trees, self.tree_weights, strict=True):
            if len(tree.features):
                total[tree.features] += weight * (tree.decreases / tree.decreases.sum())
        return total / (total.sum() or 1)
