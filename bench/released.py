"""This checkout beside another build of fastpet, such as the last release. Use a quiet machine.

FASTPET_OTHER names a checkout whose kernels are built in place.
"""

import hashlib
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import datasets
import numpy as np
from common import N_JOBS, run, timed, with_means

_held = {}


def _start(checkout):
    sys.path.insert(0, checkout)


def _hold(table):
    _held["table"] = table


def _fit_and_predict():
    import fastpet

    X, y, X_test, _ = _held["table"]
    forest = fastpet.RandomForestClassifier(n_jobs=N_JOBS, random_state=0)
    fit = timed(forest.fit, X, y)[0]
    predict, probabilities = min(
        (timed(forest.predict_proba, X_test) for _ in range(5)), key=lambda x: x[0]
    )
    return fit, predict, hashlib.sha256(probabilities).hexdigest()


def suite(options):
    if "FASTPET_OTHER" not in os.environ:
        raise FileNotFoundError("FASTPET_OTHER names no other checkout")
    context, table, same = multiprocessing.get_context("spawn"), {}, {}
    checkouts = str(Path(__file__).parents[1]), os.environ["FASTPET_OTHER"]
    pools = [ProcessPoolExecutor(1, context, _start, (checkout,)) for checkout in checkouts]
    for name, workload in datasets.each(options):
        for pool in pools:
            pool.submit(_hold, workload).result()
        turns = [
            [x.submit(_fit_and_predict).result() for x in pools]
            for _ in range(options.repeats or 7)
        ]
        ours, theirs = np.median([[result[:2] for result in turn] for turn in turns], axis=0)
        table[name] = dict(zip(("fit", "predict"), theirs / ours, strict=True))
        same[name] = {"the same bits": turns[0][0][2] == turns[0][1][2]}
    return {"Times the other build's speed": with_means(table), "Probabilities": same}


if __name__ == "__main__":
    run(__doc__, {"suite": suite})
