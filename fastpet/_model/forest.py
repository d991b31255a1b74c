"""Trees that predict together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._engine import router_class
from .._engine.members import Members as MemberReader
from .._engine.paths import Paths
from .._engine.router.baseline import Router
from .._sklearn import as_configured
from .._threads import Cancel, local_threads, map_in_threads, ranges
from .._types import Array, Floats, Rows
from .monotonic import clipped
from .readouts import LeafValues, Readout, add_prior
from .tallies import Tallies
from .tree import Tree

BLOCK_ROWS = 1 << 14
BLOCK_CELLS = 1 << 20
MIN_THREAD_WORK = 1 << 14  # rows times trees that repay starting a thread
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
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)  # made on demand

    @cached_property
    def width(self) -> int:
        return sum(map(len, self.totals))

    @cached_property
    def n_sums(self) -> int:
        return self.readout.n_sums(self.width)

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

    def reading(self, readout: Readout) -> "Forest":
        if readout == self.readout:
            return self
        readings: dict[Readout, Forest] = self.cache.setdefault("readings", {})
        found = readings.get(readout)
        if found is None:
            if len(readings) >= CACHED_READOUTS:
                readings.clear()
            found = readings[readout] = replace(self, readout=readout)
        return found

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
        sums /= divisor
        if self.needs_prior:
            start = 0
            for totals in self.totals:
                add_prior(sums[:, start : start + len(totals)], self.readout.prior(totals))
                start += self.readout.n_sums(len(totals))
        return sums

    def predict(
        self, rows: Rows, n_jobs: int | None, then: Callable[[Floats], Array] = np.asarray
    ) -> Array:
        """`then` takes the predictions block by block."""
        router, n_sums = self.router, self.n_sums

        def add_block(start: int, end: int, cancel: Cancel | None) -> Array:
            sums = np.zeros((end - start, n_sums))
            router.add_leaves(*rows, sums, start, end, cancel)
            return then(self.finish(sums, self.divisor))

        return self.in_blocks(add_block, rows.size, n_sums, n_jobs)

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

    def leaves(
        self,
        rows: Rows,
        n_jobs: int | None,
        then: Callable[[Array], Array] = np.asarray,
        width: int = 0,
    ) -> Array:
        """Each row's leaf in each tree. `then` takes them block by block."""
        router = self._leaf_finder

        def find_block(start: int, end: int, cancel: Cancel | None) -> Array:
            leaves = np.empty((end - start, len(self.trees)), np.intp)
            router.find_leaves(*rows, leaves, start, end, cancel)
            return then(leaves)

        return self.in_blocks(find_block, rows.size, len(self.trees), n_jobs)

    @cached_property
    def members(self) -> MemberReader:
        """The kernel that reads leaves that keep their members."""
        leaves: list[Any] = [tree.leaves for tree in self.trees]
        return MemberReader([x.ranks for x in leaves], leaves[0].n_ranks)

    @cached_property
    def _paths(self) -> Paths:
        return Paths([tree.splits.nodes for tree in self.trees])

    def paths(self, rows: Rows, n_jobs: int | None) -> tuple[sp.csr_matrix, Array]:
        """Rows by all trees' nodes, with a one where a row passes; and each tree's first node."""
        leaves, n_threads = self.leaves(rows, n_jobs), local_threads(n_jobs)
        starts = np.append(0, np.cumsum(self._paths.lengths(leaves)))
        firsts = np.cumsum([0] + [tree.splits.n_nodes for tree in self.trees], dtype=np.int64)
        index_type = np.int32 if max(starts[-1], firsts[-1]) < 2**31 else np.int64
        visited = np.empty(starts[-1], index_type)
        ones = np.empty(starts[-1], np.intp)

        def write(part: tuple[int, int], _: Cancel | None) -> None:
            span = slice(starts[part[0]], starts[part[1]])
            self._paths.write(leaves[slice(*part)], visited[span])
            ones[span] = 1

        map_in_threads(write, ranges(rows.size, n_threads, BLOCK_ROWS), n_threads)
        shape = rows.size, firsts[-1]
        return as_configured(
            sp.csr_matrix((ones, visited, starts.astype(index_type)), shape)
        ), firsts

    def in_blocks(
        self,
        compute: Callable[[int, int, Cancel | None], Array],
        n_rows: int,
        width: int,
        n_jobs: int | None,
    ) -> Array:
        limit = min(BLOCK_ROWS, BLOCK_CELLS // width)
        worthwhile = n_rows * len(self.trees) // MIN_THREAD_WORK
        n_threads = min(local_threads(n_jobs), worthwhile) if worthwhile > 1 else 1
        if n_threads == 1 and n_rows <= limit:
            return compute(0, n_rows, None)

        nothing = compute(0, 0, None)
        result = np.empty((n_rows, *nothing.shape[1:]), nothing.dtype)

        def fill(block: tuple[int, int], cancel: Cancel | None) -> None:
            result[block[0] : block[1]] = compute(*block, cancel)

        map_in_threads(fill, ranges(n_rows, n_threads, limit), n_threads)
        return result

    def importances(self) -> Floats:
        """Each column's share of the decrease in impurity, averaged over the trees."""
        total = np.zeros(len(self.kinds))
        for tree, weight in zip(self.trees, self.tree_weights, strict=True):
            if len(tree.features):
                total[tree.features] += weight * (tree.decreases / tree.decreases.sum())
        return total / (total.sum() or 1)
