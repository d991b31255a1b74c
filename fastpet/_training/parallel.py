"""Grow independent trees in threads, or on the workers of a joblib backend."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import fields, is_dataclass, replace
from typing import Any

import joblib
import numpy as np
import scipy.sparse as sp
from joblib.parallel import ThreadingBackend, get_active_backend

from .._model.forest import Forest
from .._threads import Cancel, local_threads, stream_in_threads
from .._types import Floats
from .growth import Grown, Plan, TreeBuilder
from .out_of_bag import OutOfBagSums

MAX_TASK_TREES = 16
# Rows x candidates x trees, each some tens of nanoseconds. Below it, threads wait for the GIL.
MIN_THREAD_WORK = 1 << 18


def grow_trees(plan: Plan, seeds: list[int]) -> Generator[Grown, None, None]:
    """Yield the seeds' trees in order, as they are finished. Closing it stops the workers."""
    backend, _ = get_active_backend(prefer="threads")
    n_jobs = plan.recipe.n_jobs
    if type(backend) is ThreadingBackend or joblib.effective_n_jobs(n_jobs) == 1:
        # joblib's own threads would add 10 ms to every fit, as it polls for their results.
        yield from _in_threads(plan, seeds, local_threads(n_jobs))
    else:
        for batch in _on_workers(plan, seeds, joblib.effective_n_jobs(n_jobs), backend):
            yield from batch


def grow_scored(
    plan: Plan, seeds: list[int], is_enough: Callable[[int], bool] = lambda n_trees: False
) -> tuple[Forest, Floats]:
    """A forest, and its out-of-bag predictions."""
    plan, trees = replace(plan, reports_leaves=True), []
    sums = OutOfBagSums(plan, plan.target.task.leaves_class.readout)
    with closing(grow_trees(plan, seeds)) as growing:
        for grown in growing:
            sums.add(grown)
            trees.append(grown.tree)
            if is_enough(len(trees)):
                break
    return plan.forest_of(trees), sums.means()


def _tasks(seeds: list[int], n_workers: int) -> Iterator[list[int]]:
    """Tasks shrink towards the end, so that the workers finish together."""
    while seeds:
        size = min(max(len(seeds) // (2 * n_workers), 1), MAX_TASK_TREES)
        yield seeds[:size]
        seeds = seeds[size:]


def _in_threads(plan: Plan, seeds: list[int], n_threads: int) -> Iterator[Grown]:
    idle: list[TreeBuilder] = []  # passed on, as fresh scratch memory costs page faults

    def grow(seed: int, cancel: Cancel | None) -> Grown:
        try:
            builder = idle.pop()
        except IndexError:
            builder = TreeBuilder(plan)
        grown = builder.grow(seed, None, cancel)
        idle.append(builder)
        return grown

    if plan.bagging.n_rows * plan.recipe.rules.max_features * len(seeds) < MIN_THREAD_WORK:
        n_threads = 1
    # Between two waves, the threads are free for the out-of-bag sums.
    size = plan.wave_size if plan.reports_leaves else len(seeds) + 1
    for start in range(0, len(seeds), size):
        yield from stream_in_threads(grow, seeds[start : start + size], n_threads)


def _on_workers(
    plan: Plan, seeds: list[int], n_workers: int, backend: Any
) -> Iterator[list[Grown]]:
    # A user's scoring function is of no use to a worker, and may not pickle.
    plan = replace(plan, recipe=replace(plan.recipe, oob_score=False, random_state=None))
    return_as = "generator" if backend.supports_return_generator else "list"
    parallel = joblib.Parallel(n_workers, batch_size=1, return_as=return_as)
    calls = (joblib.delayed(_grow_remotely)(plan, task) for task in _tasks(seeds, n_workers))
    return ([_aligned(grown) for grown in batch] for batch in parallel(calls))


def _grow_remotely(plan: Plan, seeds: list[int]) -> list[Grown]:
    return list(map(TreeBuilder(_aligned(plan)).grow, seeds))


def _aligned(value: Any) -> Any:
    """Dask delivers arrays at any address, and the kernels need them aligned."""
    if isinstance(value, np.ndarray):
        return value.copy() if value.ctypes.data % 8 else value
    if sp.issparse(value):
        return type(value)(_aligned((value.data, value.indices, value.indptr)), value.shape)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{x.name: _aligned(getattr(value, x.name)) for x in fields(value)})
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_aligned, value))
    return value
