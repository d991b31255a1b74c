"""What a fit takes besides time. These read Linux's /proc."""

import multiprocessing
import random
import resource
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from common import timed

PERIOD = 1e-3  # seconds between samples, on average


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


def share_holding_gil(call):
    """Of the call's time.

    A second thread wakes at random moments. If the GIL is held, it has to sleep a second time;
    that sample then also stands for those that it missed while it waited.
    """
    samples, done = [], threading.Event()

    def sample():
        while not done.is_set():
            pause, before = random.uniform(0.2, 1.8) * PERIOD, _sleeps()
            seconds, _ = timed(time.sleep, pause)
            is_held = _sleeps() - before > 1
            weight = 1 + is_held * (seconds - pause) / PERIOD
            samples.append((weight, is_held))

    (watcher := threading.Thread(target=sample)).start()
    try:
        call()
    finally:
        done.set()
    watcher.join()
    weights, is_held = np.transpose(samples)
    return np.average(is_held, weights=weights)
