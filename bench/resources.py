"""What a fit takes besides time. These read Linux's /proc."""

import multiprocessing
import random
import resource
import sys
import threading
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from common import timed

PERIOD = 1e-3  # seconds between samples, on average
THREADED = {"grow_trees", "stream_in_threads"}  # what these call is shared among `n_jobs` threads


def _status(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])


def _measure(model, X, y, given):
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = _status("VmRSS")
    seconds, _ = timed(lambda: model.fit(X, y, **given))
    return seconds, _status("VmHWM") - before


def fit_apart(model, X, y, **given):
    """The seconds of a fit in a fresh process, and its peak bytes above those held before it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, model, X, y, given).result()


def _sleeps():
    return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw


def serial_shares(call):
    """The shares of a call's time in which it holds the GIL, and in which it does that or is
    outside the parts that threads share.

    A second thread wakes at random moments. If the GIL is held, it has to sleep a second time;
    that sample then also stands for those that it missed while it waited.
    """
    samples, done, caller = [], threading.Event(), threading.get_ident()

    def sample():
        while not done.is_set():
            pause, before = random.uniform(0.2, 1.8) * PERIOD, _sleeps()
            seconds, _ = timed(time.sleep, pause)
            is_held = _sleeps() - before > 1
            weight = 1 + is_held * (seconds - pause) / PERIOD
            stack = traceback.walk_stack(sys._current_frames()[caller])
            is_shared = any(frame.f_code.co_name in THREADED for frame, _ in stack)
            samples.append((weight, is_held, is_held or not is_shared))

    (watcher := threading.Thread(target=sample)).start()
    try:
        call()
    finally:
        done.set()
    watcher.join()
    weights, *flags = np.transpose(samples)
    return np.average(flags, axis=1, weights=weights)
