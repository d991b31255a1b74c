"""Trees that predict together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from .._engine import router_class
from .._engine.route_baseline import Router
from .._threads import Stop, local_threads, map_in_threads, ranges
from .._types import Array, Floats, Rows
from .calibration import Calibration
from .estimates import CALIBRATED, Estimate, add_prior
from .tree import Labels, Tree, count_leaves

BLOCK_ROWS = 1 << 14
BLOCK_CELLS = 1 << 20
MIN_THREAD_WORK = 1 << 14  # rows times trees that repay starting a thread
CACHED_ESTIMATES = 8


@dataclass(frozen=True, eq=False)
class Forest:
    """Never changed once made, so any number of threads may predict with it."""

    trees: tuple[Tree, ...]
    kinds: Array  # how each feature splits
    class_totals: Floats  # the weight of the counted rows; in regression, as one class
    n_counted: int  # rows
    tree_weights: Floats
    divisor: float  # of the trees' weighted sum
    calibration: Calibration | None = None
    _routers: dict[Estimate, Router] = field(default_factory=dict, init=False, repr=False)

    @property
    def n_classes(self) -> int:
        return len(self.class_totals)

    @cached_property
    def is_oblique(self) -> bool:
        return any(len(tree.terms) for tree in self.trees)

    @cached_property
    def _has_bare_tree(self) -> bool:
        """Whether a tree has counted no rows at all, and so predicts the prior."""
        return any(not len(tree.tallies.amounts) for tree in self.trees)

    def needs_prior(self, estimate: Estimate) -> bool:
        return estimate.mass > 0 or self._has_bare_tree

    def only(self, index: int) -> "Forest":
        """One of the trees, as a forest of its own."""
        trees = self.trees[index : index + 1]
        return Forest(trees, self.kinds, self.class_totals, self.n_counted, np.ones(1), 1.0)

    def width(self, estimate: Estimate) -> int:
        """Calibration needs two sums for each class: of frequencies, and of plain counts."""
        return self.n_classes * (2 if estimate == CALIBRATED else 1)

    def router(self, estimate: Estimate) -> Router:
        router = self._routers.get(estimate)
        if router is None:
            if len(self._routers) >= CACHED_ESTIMATES:
                self._routers.clear()
            router = self._routers[estimate] = self._new_router(estimate)
        return router

    def _new_router(self, estimate: Estimate) -> Router:
        nodes, terms, tallies, *_ = zip(*self.trees, strict=True)
        amounts, divisors = zip(*map(estimate.fractions, tallies, self.tree_weights), strict=True)
        pools = estimate == CALIBRATED
        return router_class()(
            nodes, terms, self.kinds, tallies, amounts, divisors, self.n_classes, pools
        )

    def finish(self, sums: Floats, estimate: Estimate, divisor: float) -> Floats:
        """Turn sums over trees into predictions, reusing their memory."""
        shares = sums[:, : self.n_classes] if estimate == CALIBRATED else sums
        shares /= divisor
        if self.needs_prior(estimate):
            add_prior(shares, estimate.prior(self.class_totals))
        if estimate == CALIBRATED and self.calibration:
            return self.calibration.apply(shares, sums[:, self.n_classes :])
        return sums

    def predict(
        self,
        rows: Rows,
        estimate: Estimate,
        n_jobs: int | None,
        reduce: Callable[[Floats], Array] | None = None,
    ) -> Array:
        """Predict block by block. `reduce` is applied to each, so the whole need never exist."""
        router, width = self.router(estimate), self.width(estimate)

        def predict_block(start: int, end: int, stop: Stop | None) -> Array:
            sums = np.zeros((end - start, width))
            router.add_leaves(*rows, sums, start, end, stop)
            block = self.finish(sums, estimate, self.divisor)
            return block if reduce is None else reduce(block)

        return self._in_blocks(predict_block, rows.size, width, n_jobs)

    def staged(self, rows: Rows, estimate: Estimate) -> Iterator[Floats]:
        """The predictions of the first tree, the first two, and so on."""
        sums = np.zeros((rows.size, self.width(estimate)))
        for index, divisor in enumerate(np.cumsum(self.tree_weights)):
            weighted = replace(self.only(index), tree_weights=self.tree_weights[index : index + 1])
            weighted.router(estimate).add_leaves(*rows, sums, 0, rows.size)
            yield self.finish(sums.copy(), estimate, divisor)

    def leaves(self, rows: Rows, n_jobs: int | None) -> Array:
        """Each row's leaf in each tree."""
        nodes, terms, *_ = zip(*self.trees, strict=True)
        router = router_class()(nodes, terms, self.kinds)

        def find_block(start: int, end: int, stop: Stop | None) -> Array:
            leaves = np.empty((end - start, len(self.trees)), np.intp)
            router.find_leaves(*rows, leaves, start, end, stop)
            return leaves

        return self._in_blocks(find_block, rows.size, len(self.trees), n_jobs)

    def _in_blocks(
        self,
        compute: Callable[[int, int, Stop | None], Array],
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

        def fill(block: tuple[int, int], stop: Stop | None) -> None:
            result[block[0] : block[1]] = compute(*block, stop)

        map_in_threads(fill, ranges(n_rows, n_threads, limit), n_threads)
        return result

    def recounted(
        self, rows: Rows, labels: Labels, weights: Floats, add: bool, n_jobs: int | None
    ) -> "Forest":
        """The same trees with these rows' counts in place of their own, or added to them."""

        def recount(tree: Tree, stop: Stop | None) -> Tree:
            leaves = tree.leaves_of(rows, self.kinds, stop)
            new = tree._replace(tallies=count_leaves(tree.nodes, leaves, labels, weights))
            if not add:
                return new
            return tree.with_counts(
                tree.own_counts(self.n_classes) + new.own_counts(self.n_classes)
            )

        totals = np.bincount(labels.of_row, weights, self.n_classes)
        return replace(
            self,
            trees=tuple(map_in_threads(recount, self.trees, local_threads(n_jobs))),
            class_totals=totals + self.class_totals * add,
            n_counted=int(np.count_nonzero(weights)) + self.n_counted * add,
            calibration=None,
        )

    def importances(self) -> Floats:
        """Each feature's share of the decrease in impurity, averaged over the trees."""
        total = np.zeros(len(self.kinds))
        for tree, weight in zip(self.trees, self.tree_weights, strict=True):
            if len(tree.features):
                total[tree.features] += weight * (tree.decreases / tree.decreases.sum())
        return total / (total.sum() or 1)
