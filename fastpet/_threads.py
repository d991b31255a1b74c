"""Threads for short jobs. joblib polls for results every 10 ms, longer than most predictions take.

No thread outlives its call, so a process may fork at any other time.
"""

import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import joblib

Item = TypeVar("Item")
Result = TypeVar("Result")


class Stop(threading.Event):
    """Tells kernels in other threads that their caller has failed or was interrupted."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Worker processes get one of their own; joblib stops those itself.
        return Stop, ()


def local_threads(n_jobs: int | None) -> int:
    """How many threads `n_jobs` allows here, where joblib may be counting a whole cluster."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    n_workers = int(joblib.effective_n_jobs(n_jobs))
    return n_workers if n_workers == 1 else min(n_workers, joblib.cpu_count())


def ranges(size: int, n_parts: int, limit: int) -> list[tuple[int, int]]:
    """Cut range(size) evenly into a multiple of `n_parts` ranges, none longer than `limit`."""
    n_parts = min(n_parts * -(-size // (n_parts * max(limit, 1))), size)
    return [(size * i // n_parts, size * (i + 1) // n_parts) for i in range(n_parts)]


def map_in_threads(
    function: Callable[[Item, Stop | None], Result], items: Sequence[Item], n_threads: int
) -> list[Result]:
    """Call `function(item, stop)` for each item. The calling thread takes its share."""
    if n_threads == 1 or len(items) <= 1:
        return [function(item, None) for item in items]

    results: list[Any] = [None] * len(items)
    errors: list[BaseException] = []
    places = iter(range(len(items)))
    stop = Stop()

    def work() -> None:
        try:
            for place in places:
                if not stop.is_set():
                    results[place] = function(items[place], stop)
        except BaseException as error:
            errors.append(error)
            stop.set()

    helpers = [threading.Thread(target=work) for _ in range(min(n_threads, len(items)) - 1)]
    try:
        for helper in helpers:
            helper.start()
        work()
        for helper in helpers:
            helper.join()
    finally:
        stop.set()
    if errors:
        raise errors[0]
    return results
