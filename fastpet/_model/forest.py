"""Trees that predict together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from .._engine import router_class
from .._engine.paths import Paths
from .._engine.router.baseline import Router
from .._threads import Cancel, local_threads, map_in_threads, ranges
from .._types import Array, Floats, Rows
from .monotonic import clipped
from .readouts import MEAN, LeafValues, Output, Readout, add_prior
from .tallies import Tallies
from .tree import Tree

BLOCK_ROWS = 1 << 14
BLOCK_CELLS = 1 << 20
MIN_THREAD_WORK = 1 << 14  # rows times trees that repay starting a thread
CACHED_READOUTS = 8


@dataclass(frozen=True, eq=False)
class Forest:
    """Never changed once made, so any number of threads may predict with it.

    Its predictions are rows by columns: each output's classes in turn, or each output's number.
    """

    trees: tuple[Tree, ...]
    kinds: Array  # how each column of the table splits
    outputs: tuple[Output, ...]
    n_counted: int  # rows
    tree_weights: Floats
    divisor: float  # of the trees' weighted sum
    directions: Array | None = None  # of the columns' monotonic constraints
    _routers: dict[Readout, Router] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def width(self) -> int:
        return sum(output.width for output in self.outputs)

    @cached_property
    def is_oblique(self) -> bool:
        return any(len(tree.splits.terms) for tree in self.trees)

    @cached_property
    def is_calibrated(self) -> bool:
        return self.outputs[0].calibration is not None

    @cached_property
    def _has_bare_tree(self) -> bool:
        """Whether a tree has counted no rows at all, and so predicts the prior."""
        return any(not len(tree.tallies.amounts) for tree in self.trees)

    def needs_prior(self, readout: Readout) -> bool:
        return self.directions is None and (readout.mass != 0 or self._has_bare_tree)

    def only(self, index: int) -> "Forest":
        """One of the trees, as a forest of its own."""
        return replace(self, trees=(self.trees[index],), tree_weights=np.ones(1), divisor=1.0)

    def leaf_values(self, tree: Tree, readout: Readout, weight: float = 1) -> LeafValues:
        """What a tree adds to a row's sums. Several outputs become one vector for each leaf, so
        that a row goes down the tree only once."""
        if self.directions is not None:
            return clipped(
                tree.splits, tree.tallies, readout, self.outputs[0], self.directions, weight
            )
        if len(self.outputs) == 1:
            return readout.values(tree.tallies, self.width, weight)
        is_leaf, parts = tree.splits.is_leaf, []
        if readout == MEAN:
            numbers = np.column_stack([x.numbers_at(is_leaf) for x in tree.leaves.tallies])
            joint = Tallies.of_rows(tree.splits, numbers * weight, tree.covers()[is_leaf])
            return LeafValues(joint, joint.amounts)
        for tallies, output in zip(tree.leaves.tallies, self.outputs, strict=True):
            values = readout.values(tallies, output.width, weight)
            parts.append(values.as_sparse(output.width, readout.pools)[tallies.of_node[is_leaf]])
        joint = Tallies.of_sparse(
            tree.splits.leaf_numbers, sp.hstack(parts, "csr"), tree.covers()[is_leaf]
        )
        return LeafValues(joint, joint.amounts)

    def router(self, readout: Readout) -> Router:
        router = self._routers.get(readout)
        if router is None:
            if len(self._routers) >= CACHED_READOUTS:
                self._routers.clear()
            router = self._routers[readout] = self._new_router(readout)
        return router

    def _new_router(self, readout: Readout) -> Router:
        weighted = zip(self.trees, self.tree_weights.tolist(), strict=True)
        values = [self.leaf_values(tree, readout, weight) for tree, weight in weighted]
        splits = [tree.splits for tree in self.trees]
        if len(self.outputs) == 1:
            return router_class()(splits, self.kinds, values, self.width, readout.pools)
        return router_class()(splits, self.kinds, values, self.width * (1 + readout.pools))

    def means(
        self, sums: Floats, readout: Readout, divisor: float
    ) -> Iterator[tuple[Floats, Floats | None, Output]]:
        """From sums over trees, whose memory it reuses, each output's means and pooled counts."""
        start = 0
        for output in self.outputs:
            middle = start + output.width
            means = sums[:, start:middle]
            start = middle + output.width * readout.pools
            means /= divisor
            if self.needs_prior(readout):
                add_prior(means, readout.prior(output))
            yield means, sums[:, middle:start] if readout.pools else None, output

    def finish(self, sums: Floats, readout: Readout, divisor: float) -> Floats:
        answers = [readout.answer(*part) for part in self.means(sums, readout, divisor)]
        return answers[0] if len(answers) == 1 else np.hstack(answers)

    def sums(
        self, rows: Rows, readout: Readout, n_jobs: int | None, then: Callable[[Floats], Array]
    ) -> Array:
        """Add up the trees block by block. `then` takes each, so the whole need never exist."""
        router, width = self.router(readout), self.width * (1 + readout.pools)

        def add_block(start: int, end: int, cancel: Cancel | None) -> Array:
            sums = np.zeros((end - start, width))
            router.add_leaves(*rows, sums, start, end, cancel)
            return then(sums)

        return self.in_blocks(add_block, rows.size, width, n_jobs)

    def predict(
        self,
        rows: Rows,
        readout: Readout,
        n_jobs: int | None,
        then: Callable[[Floats], Array] = np.asarray,
    ) -> Array:
        return self.sums(
            rows, readout, n_jobs, lambda sums: then(self.finish(sums, readout, self.divisor))
        )

    def staged(self, rows: Rows, readout: Readout) -> Iterator[Floats]:
        """The predictions of the first tree, the first two, and so on."""
        sums = np.zeros((rows.size, self.width * (1 + readout.pools)))
        for index, divisor in enumerate(np.cumsum(self.tree_weights)):
            weighted = replace(self.only(index), tree_weights=self.tree_weights[index : index + 1])
            weighted.router(readout).add_leaves(*rows, sums, 0, rows.size)
            yield self.finish(sums.copy(), readout, divisor)

    @cached_property
    def _leaf_finder(self) -> Router:
        values = [LeafValues(tree.tallies, tree.tallies.amounts) for tree in self.trees]
        return router_class()([tree.splits for tree in self.trees], self.kinds, values)

    def leaves(
        self, rows: Rows, n_jobs: int | None, then: Callable[[Array], Array] = np.asarray
    ) -> Array:
        """Each row's leaf in each tree. `then` takes them block by block."""
        router = self._leaf_finder

        def find_block(start: int, end: int, cancel: Cancel | None) -> Array:
            leaves = np.empty((end - start, len(self.trees)), np.intp)
            router.find_leaves(*rows, leaves, start, end, cancel)
            return then(leaves)

        return self.in_blocks(find_block, rows.size, len(self.trees), n_jobs)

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
        return sp.csr_matrix((ones, visited, starts.astype(index_type)), shape), firsts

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
