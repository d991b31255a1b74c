"""Threads for short jobs. joblib polls for results every 10 ms, longer than most predictions take.

Threads end with their call, so a process may fork at any other time. After a failure, one that runs
code which cannot be cancelled, such as another library's fit, is waited for only a moment.
"""

import os
import threading
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from operator import length_hint
from typing import TypeVar

import joblib
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

ALLOWED = 0  # as `n_jobs`: as many threads as the process is allowed at the time of the call
GRACE_SECONDS = 0.5

Item = TypeVar("Item")
Result = TypeVar("Result")


class _OfThread(threading.local):
    cancel: "Cancel | None" = None


_of_thread = _OfThread()


class Cancel(threading.Event):
    """Tells kernels in other threads that their caller has failed or was interrupted.

    Work that such a thread starts in turn, such as a stack's fit of a fold, is cancelled with it.
    """

    def __init__(self) -> None:
        super().__init__()
        self.outer = current_cancel()

    def is_set(self) -> bool:
        return super().is_set() or (self.outer is not None and self.outer.is_set())


def current_cancel() -> Cancel | None:
    """Of the call that this thread helps with."""
    return _of_thread.cancel


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


class _OneBlasThread:
    """BLAS's own threads would ignore `n_jobs`, and then spin on the cores that ours need. The
    limit is the whole process's, so the first call to enter sets it, and the last lifts it."""

    def __init__(self) -> None:
        self.lock, self.n_inside, self.limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self.lock:
            if not self.n_inside:
                self.limit.enter_context(_blas().limit(limits=1))
            self.n_inside += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.n_inside -= 1
            if not self.n_inside:
                self.limit.close()


ONE_BLAS_THREAD = _OneBlasThread()


def _allowed_threads() -> int:
    """Every CPU, within OpenMP's limit. joblib sets it in its processes, but not its threads."""
    backend, configured = get_active_backend()
    if configured not in (None, 1):
        return local_threads(configured)
    setting = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    most = (
        int(setting) if setting.isdecimal() else 1 if backend.nesting_level else joblib.cpu_count()
    )
    return max(
        min([most, joblib.cpu_count(), *(x.num_threads for x in _openmp().lib_controllers)]), 1
    )


def local_threads(n_jobs: int | None) -> int:
    """How many threads `n_jobs` allows here, where joblib may be counting a whole cluster."""
    if n_jobs == ALLOWED:
        return _allowed_threads()
    # Not effective_n_jobs, which counts processes, and so allows one in a Dask worker.
    count: int = n_jobs or get_active_backend()[1] or 1
    return count if count > 0 else max(joblib.cpu_count() + 1 + count, 1)


def threads_for(work: int, of_each: int, most: int) -> int:
    """No more than can each have `of_each` of the work, which is what repays starting one."""
    return max(min(work // of_each, most), 1)


def ranges(size: int, n_parts: int, limit: int) -> list[tuple[int, int]]:
    """Cut range(size) evenly into a multiple of `n_parts` ranges, none longer than `limit`."""
    n_parts = min(n_parts * -(-size // (n_parts * max(limit, 1))), size)
    return [(size * i // n_parts, size * (i + 1) // n_parts) for i in range(n_parts)]


def check(cancel: Cancel | None) -> None:
    if cancel and cancel.is_set():
        raise InterruptedError("The call that started this work has ended.")


class Helpers:
    """Threads that each run `work` with their own number, from 1. Starting one can take a quarter
    of a millisecond, so the caller starts only the first, and each starts two more."""

    def __init__(
        self, work: Callable[[int], None], count: int, are_wanted: Callable[[], bool]
    ) -> None:
        self.work, self.count, self.are_wanted = work, count, are_wanted
        self.threads: list[threading.Thread] = []

    def start(self, number: int = 1) -> None:
        if number <= self.count and self.are_wanted():
            # With no room for another thread, go on with those there are.
            with suppress(RuntimeError, MemoryError):
                (thread := threading.Thread(target=self._run, args=(number,))).start()
                self.threads.append(thread)

    def _run(self, number: int) -> None:
        self.start(2 * number)
        self.start(2 * number + 1)
        self.work(number)

    def join(self, seconds: float | None = None) -> None:
        """A thread lists those that it starts before it ends, so this meets them all."""
        end = time.monotonic() + (seconds or 0)
        for thread in self.threads:
            thread.join(None if seconds is None else max(end - time.monotonic(), 0))


def _foremost(errors: dict[int, BaseException]) -> BaseException:
    """Ctrl-C, or else the failure that one thread would have met first."""
    in_order = [errors[place] for place in sorted(errors)]
    return min(in_order, key=lambda x: isinstance(x, Exception) + isinstance(x, InterruptedError))


def stream_in_threads(
    function: Callable[[Item, Cancel | None], Result], items: Sequence[Item], n_threads: int
) -> Generator[Result, None, None]:
    """Yield `function(item, cancel)` for each item in order. The calling thread takes its share."""
    if n_threads == 1 or len(items) <= 1:
        outer = current_cancel()
        for item in items:
            check(outer)
            yield function(item, outer)
        return

    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}
    places, cancel = iter(range(len(items))), Cancel()

    def work_once() -> bool:
        place = None if cancel.is_set() else next(places, None)
        if place is not None:
            try:
                results[place] = function(items[place], cancel)
            except BaseException as error:
                errors[place] = error
                cancel.set()
        return place is not None

    def work(_: int) -> None:
        _of_thread.cancel = cancel
        while work_once():
            pass

    helpers = Helpers(work, min(n_threads, len(items)) - 1, lambda: length_hint(places) > 0)
    n_yielded = 0
    try:
        helpers.start()
        while work_once():
            while n_yielded in results:
                yield results.pop(n_yielded)
                n_yielded += 1
        helpers.join()
    finally:
        cancel.set()
        helpers.join(GRACE_SECONDS)
    if errors:
        raise _foremost(errors.copy())
    check(cancel.outer)
    yield from map(results.pop, range(n_yielded, len(items)))


def map_in_threads(
    function: Callable[[Item, Cancel | None], Result], items: Sequence[Item], n_threads: int
) -> list[Result]:
    return list(stream_in_threads(function, items, n_threads))


def side_by_side(
    function: Callable[[Item, int], Result], items: Sequence[Item], n_threads: int
) -> list[Result]:
    """For a few large jobs, each of which is told how many of the threads are its own."""
    n_each = max(n_threads // max(len(items), 1), 1)
    return map_in_threads(lambda item, _: function(item, n_each), items, n_threads)
