"""Grow trees and fill their leaves: one at a time, or many in parallel with joblib."""

from collections.abc import Generator, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import joblib
import numpy as np
import scipy.sparse as sp
from joblib.parallel import ThreadingBackend, get_active_backend

from .._data.vectors import balancing_factors
from .._engine import counting, grower_class, nodes, router_class
from .._model.tree import Labels, Tallies, Tree, count_leaves
from .._threads import Stop, local_threads, stream_in_threads
from .._types import Array, Floats
from .bags import Bagging, draw_subspace
from .table import RankedTable

CRITERIA = {"gini": 0, "entropy": 1, "log_loss": 1, "squared_error": 2}
NO_LIMIT = 2**31 - 1
MAX_TASK_TREES = 16
# Work is rows x candidates x trees, and a unit takes some tens of nanoseconds.
MIN_THREAD_WORK = 1 << 18  # below this, threads would mostly wait for the GIL
MIN_JOBLIB_WORK = 1 << 24  # below this, joblib's 10 ms between looks at its results would show


class Rules(NamedTuple):
    """How a tree grows; _engine/grower/state.pxi explains each field."""

    criterion: int
    max_features: int
    random_thresholds: bool = False
    n_terms: int = 0
    n_best: int = 1
    max_depth: int = NO_LIMIT
    max_leaves: int = 0
    min_split_rows: int = 2
    min_leaf_rows: int = 1
    min_leaf_share: float = 0.0
    min_decrease: float = 0.0
    ccp_alpha: float = 0.0
    strategy: int = 0  # 0 chooses for each node; the tests force the others


@dataclass(frozen=True, eq=False)
class Plan:
    """All that a worker needs to grow any of an ensemble's trees."""

    table: RankedTable
    y: Labels | Floats
    rules: Rules
    weights: Floats  # sample weight times class weight
    bagging: Bagging
    rows_digest: int = 0
    estimation_set: str = "in_bag"
    subspace_size: int | None = None
    balance_each_tree: bool = False
    reports_leaves: bool = False

    def __sizeof__(self) -> int:
        # joblib's Dask backend sends an argument just once if it reports a large size.
        return self.table.nbytes + 2 * self.weights.nbytes + 1024


class Grown(NamedTuple):
    tree: Tree
    leaves: Array | None = None  # of every training row, if the plan asks
    left_out: Array | None = None  # a mask of the rows that the tree never drew


class Planter:
    """Grows a plan's trees in one thread, and keeps the scratch memory from tree to tree."""

    def __init__(self, plan: Plan, stop: Stop | None = None) -> None:
        self.plan, self.stop = plan, stop
        self.grower = grower_class()(plan.table, plan.y, plan.rules, stop)

    def grow(self, seed: int, draws: Floats | None = None) -> Grown:
        """Grow a tree on the plan's weights times `draws`, by default those of its bagging."""
        plan, kinds = self.plan, self.plan.table.kinds
        draws = plan.bagging.draws(seed) if draws is None else draws.astype(np.float64)
        left_out = draws == 0
        in_bag = self._weigh_in_place(draws)
        features = (
            draw_subspace(seed, len(kinds), plan.subspace_size) if plan.subspace_size else None
        )
        *shape, terms, decreases, leaves = self.grower.grow(self._balanced(in_bag), seed, features)
        packed, terms = nodes.pack(*shape), terms.copy()

        if plan.estimation_set != "in_bag" or plan.reports_leaves:
            router_class()([packed], [terms], kinds).complete_leaves(
                *plan.table.rows, leaves, self.stop
            )
        if not isinstance(plan.y, Labels):
            tallies = Tallies(*counting.average_leaves(packed, leaves, plan.y, in_bag))
        elif plan.estimation_set == "out_of_bag":
            tallies = count_leaves(packed, leaves, plan.y, plan.weights * left_out)
        else:
            counted = plan.weights if plan.estimation_set == "all" else in_bag
            tallies = count_leaves(packed, leaves, plan.y, counted)

        (used,) = decreases.nonzero()
        tree = Tree(packed, terms, tallies, used, decreases[used], seed, plan.rows_digest)
        return Grown(tree, leaves, left_out) if plan.reports_leaves else Grown(tree)

    def _weigh_in_place(self, draws: Floats) -> Floats:
        weights: Floats = np.multiply(draws, self.plan.weights, out=draws)
        if self.plan.bagging.method in ("gaussian", "exponential"):
            weights *= self.plan.weights.sum() / weights.sum()  # so that they count as rows
        return weights

    def _balanced(self, weights: Floats) -> Floats:
        labels = self.plan.y
        if not (self.plan.balance_each_tree and isinstance(labels, Labels)):
            return weights
        totals = np.bincount(labels.of_row, weights, labels.n_classes)
        return weights * balancing_factors(totals)[labels.of_row]


def _aligned(value: Any) -> Any:
    """Dask delivers arrays at any address, and the kernels need them aligned."""
    if isinstance(value, np.ndarray):
        return value.copy() if value.ctypes.data % 8 else value
    if sp.issparse(value):
        return type(value)(_aligned((value.data, value.indices, value.indptr)), value.shape)
    if isinstance(value, Plan | RankedTable):
        return type(value)(*map(_aligned, vars(value).values()))
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_aligned, value))
    return value


def _grow_remotely(plan: Plan, seeds: list[int], stop: Stop | None) -> list[Grown]:
    return _grow_task(_aligned(plan), [], seeds, stop)


def _grow_task(plan: Plan, idle: list[Planter], seeds: list[int], stop: Stop | None) -> list[Grown]:
    """Threads pass planters on through `idle`, as fresh scratch memory costs page faults."""
    try:
        planter = idle.pop()
    except IndexError:
        planter = Planter(plan, stop)
    grown = [planter.grow(seed) for seed in seeds]
    idle.append(planter)
    return grown


def _tasks(seeds: list[int], n_workers: int) -> Iterator[list[int]]:
    """Tasks shrink towards the end, so that the workers finish together."""
    while seeds:
        size = min(max(len(seeds) // (2 * n_workers), 1), MAX_TASK_TREES)
        yield seeds[:size]
        seeds = seeds[size:]


def grow_trees(plan: Plan, seeds: list[int], n_jobs: int | None) -> Generator[Grown, None, None]:
    """Yield the seeds' trees in order, as they are finished. Closing it stops the workers."""
    backend, _ = get_active_backend(prefer="threads")
    has_threads = type(backend) is ThreadingBackend
    work = len(plan.weights) * plan.rules.max_features * len(seeds)
    # Resolved here, because with prefer="threads" joblib ignores a parallel_config's n_jobs.
    n_workers = min((local_threads if has_threads else joblib.effective_n_jobs)(n_jobs), len(seeds))
    if n_workers <= 1 or (has_threads and work < MIN_THREAD_WORK):
        yield from map(Planter(plan).grow, seeds)
        return
    tasks = list(_tasks(seeds, n_workers))
    if has_threads and work < MIN_JOBLIB_WORK:
        for grown in stream_in_threads(partial(_grow_task, plan, []), tasks, n_workers):
            yield from grown
        return

    return_as = "generator" if backend.supports_return_generator else "list"
    parallel = joblib.Parallel(n_workers, prefer="threads", batch_size=1, return_as=return_as)
    stop = Stop()
    try:
        grow = joblib.delayed(_grow_task if has_threads else _grow_remotely)
        shared: tuple[Any, ...] = (plan, []) if has_threads else (plan,)
        for grown in parallel(grow(*shared, task, stop) for task in tasks):
            yield from grown if has_threads else map(_aligned, grown)
    except RuntimeError as error:
        if "start new thread" in str(error):
            raise MemoryError("There is no room for more threads. Lower n_jobs.") from error
        raise
    finally:
        stop.set()
