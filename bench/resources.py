"""What a fit takes besides time. These read Linux's /proc."""

import multiprocessing
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from common import timed


def _status(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return 1024 * int(next(line for line in lines if line.startswith(field)).split()[1])


def _measure(model, X, y):
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = _status("VmRSS")
    seconds, _ = timed(model.fit, X, y)
    return seconds, _status("VmHWM") - before


def fit_apart(model, X, y):
    """The seconds of a fit in a fresh process, and its peak bytes above those held before it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_measure, model, X, y).result()


def gil_share(call):
    """The share of a call's time for which a second thread, spinning in Python, is kept waiting.

    That includes every hand-over of the GIL, so it is an upper bound.
    """
    waits, done, interval = [], threading.Event(), sys.getswitchinterval()

    def spin():
        last = time.perf_counter()
        while not done.is_set():
            now = time.perf_counter()
            if now - last > 5e-6:
                waits.append(now - last)
            last = now

    sys.setswitchinterval(2e-5)
    watcher = threading.Thread(target=spin)
    watcher.start()
    seconds, _ = timed(call)
    done.set()
    watcher.join()
    sys.setswitchinterval(interval)
    return sum(waits) / seconds
