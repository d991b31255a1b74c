"""The booster beside LightGBM and XGBoost, at equal trees, leaves and bins. Use a quiet machine."""

from functools import partial

import datasets
import numpy as np
from common import N_JOBS, race, run, with_means
from resources import fit_apart
from sklearn.metrics import log_loss, mean_squared_error

import fastpet

ROUNDS, LEAVES, BINS, RATE, LEAF_ROWS, L2 = 100, 31, 255, 0.1, 20, 1.0
REGRESSION = ["california", "diamonds", "elevators"]


def ours(kind):
    return getattr(fastpet, "HistGradientBoosting" + kind)(
        max_iter=ROUNDS, l2_regularization=L2, early_stopping=False, n_jobs=N_JOBS
    )


def lightgbm(kind):
    import lightgbm

    return getattr(lightgbm, "LGBM" + kind)(
        n_estimators=ROUNDS,
        num_leaves=LEAVES,
        max_bin=BINS,
        reg_lambda=L2,
        n_jobs=N_JOBS,
        verbose=-1,
    )


def xgboost(kind):
    import xgboost

    shape = {"grow_policy": "lossguide", "max_leaves": LEAVES, "max_depth": 0, "max_bin": BINS + 1}
    return getattr(xgboost, "XGB" + kind)(
        n_estimators=ROUNDS, learning_rate=RATE, reg_lambda=L2, n_jobs=N_JOBS, **shape
    )


MAKERS = {"fastpet": ours, "LightGBM": lightgbm, "XGBoost": xgboost}


def tables(options):
    for name, table in datasets.each(options):
        yield name, "Classifier", table
    for name in REGRESSION:
        frame, y = datasets.read_table(options.data, "practice", name)
        yield name, "Regressor", datasets.split(datasets.as_codes(frame), y)


def measure(kind, table, repeats):
    X, y, X_test, y_test = table
    models = {name: make(kind) for name, make in MAKERS.items()}
    fits = race({name: partial(x.fit, X, y) for name, x in models.items()}, repeats)
    method = "predict_proba" if kind == "Classifier" else "predict"
    calls = {name: partial(getattr(x, method), X_test) for name, x in models.items()}
    loss = partial(log_loss, labels=np.unique(y)) if kind == "Classifier" else mean_squared_error
    losses = {name: loss(y_test, call()) for name, call in calls.items()}
    predictions, (_, *peers) = race(calls, 3), MAKERS
    return {
        "fit, s": fits["fastpet"],
        "fit, times the faster": min(fits[x] for x in peers) / fits["fastpet"],
        "predict, times the faster": min(predictions[x] for x in peers) / predictions["fastpet"],
        **{f"loss over {x}'s": losses["fastpet"] / losses[x] for x in peers},
    }


def speed(options):
    found = {name: measure(*rest, options.repeats or 2) for name, *rest in tables(options)}
    return {"Beside the faster of LightGBM and XGBoost": with_means(found)}


def memory(options):
    X, y, *_ = datasets.synthetic(1_000_000)
    found = {name: fit_apart(make("Classifier"), X, y) for name, make in MAKERS.items()}
    table = {name: {"s": seconds, "peak MB": peak / 1e6} for name, (seconds, peak) in found.items()}
    return {"A million rows, with memory above the input's": table}


if __name__ == "__main__":
    run(__doc__, {"speed": speed, "memory": memory})
