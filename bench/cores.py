"""What a second thread gives each main call, and what that projects for more. Use a quiet machine.

By Amdahl's law, a serial share s makes n threads 1 / (s + (1 - s) / n) times as fast as one. The
share is worked back from two threads, so it includes what they lose by sharing a cache.
"""

import math
from functools import partial

import datasets
import numpy as np
from common import geometric_mean, run, timed
from resources import share_holding_gil
from sklearn.datasets import make_friedman1

import fastpet

FOREST, BOOSTER = fastpet.RandomForestClassifier, fastpet.HistGradientBoostingClassifier
REGRESSOR = fastpet.HistGradientBoostingRegressor
BATCH_ROWS, LEAST_SECONDS = 400_000, 3


def repeat(call, n_times):
    for _ in range(n_times):
        call()


def measure(call_for, repeats):
    calls = call_for(1), call_for(2)
    n_quick = math.ceil(LEAST_SECONDS / timed(calls[0])[0])  # a quick call is measured more often
    times = np.array([[timed(call)[0] for call in calls] for _ in range(max(repeats, n_quick))])
    gain = np.median(times[:, 0] / times[:, 1])
    serial = max(2 / gain - 1, 0)
    return {
        "one thread, s": np.median(times[:, 0]),
        "two over one": gain,
        "GIL, %": 100 * share_holding_gil(partial(repeat, calls[0], n_quick)),
        "serial, %": 100 * serial,
        **{f"projected for {n}": 1 / (serial + (1 - serial) / n) for n in (16, 64)},
    }


def with_mean(table):
    gain = geometric_mean(row["two over one"] for row in table.values())
    return table | {"geometric mean": {"two over one": gain}}


def tables(options):
    """Arrays, and a frame with categories."""
    for name in ("satimage", "covertype", "synthetic", "adult"):
        yield name, *datasets.load(options.data, name, as_frame=name == "adult")[:2]
    yield "friedman", *make_friedman1(200_000, 20, noise=1, random_state=0)
    yield "a million rows", *datasets.synthetic(1_000_000)[:2]


MODELS = {
    "forest": (FOREST, ["satimage", "covertype", "synthetic", "adult"]),
    "calibrated forest": (partial(FOREST, estimate="calibrated"), ["covertype"]),
    "booster": (BOOSTER, ["covertype", "synthetic", "adult", "a million rows"]),
    "quantile booster": (partial(REGRESSOR, "quantile", quantile=0.9), ["friedman"]),
    "Auto": (fastpet.AutoForestClassifier, ["satimage", "synthetic", "adult"]),
}


def fits(options):
    table = {}
    for name, X, y in tables(options):
        for label, (make, names) in MODELS.items():
            if name in names:
                table[f"{label}, {name}"] = measure(
                    lambda n, make=make, rows=(X, y): partial(
                        make(n_jobs=n, random_state=0).fit, *rows
                    ),
                    options.repeats or 5,
                )
    return {"Fits": with_mean(dict(sorted(table.items())))}


def batches(options):
    table = {}
    for name in ("synthetic", "adult"):
        X, y, *_ = datasets.load(options.data, name, as_frame=name == "adult")
        batch = X.take(np.arange(BATCH_ROWS) % len(y), axis=0)
        for label in ("forest", "booster", "Auto"):
            model = MODELS[label][0](random_state=0).fit(X, y)

            def predict(n_jobs, model=model, batch=batch):
                model.set_params(n_jobs=n_jobs).predict_proba(batch)

            table[f"{label}, {name}"] = measure(
                lambda n, call=predict: partial(call, n), options.repeats or 5
            )
    return {f"Batches of {BATCH_ROWS:,} rows": with_mean(table)}


if __name__ == "__main__":
    run(__doc__, {"fits": fits, "batches": batches})
