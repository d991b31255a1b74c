"""Competing risks beside comprisk, both at their defaults, on cohorts from R's packages."""

import pickle
from functools import partial

import numpy as np
import pandas as pd
from common import N_JOBS, race, run, with_means
from datasets import as_codes, from_r

from fastpet import SurvivalForest
from fastpet.evaluation import integrated_brier_score

N_FOLDS = 5


def cohorts():
    """Each one's name, columns, times and causes."""
    x = from_r("survival", "mgus2")
    time = x.ptime.where(x.pstat == 1, x.futime)
    yield (
        "mgus2",
        x[["age", "sex", "hgb", "creat", "mspike"]],
        time,
        x.pstat.where(x.pstat == 1, 2 * x.death),
    )
    x = from_r("survival", "pbc")
    yield "pbc", x.drop(columns=["id", "time", "status"]), x.time, x.status
    x = from_r("survival", "rotterdam")
    time, cause = x.rtime.where(x.recur == 1, x.dtime), x.recur.where(x.recur == 1, 2 * x.death)
    yield "rotterdam", x.loc[:, "age":"chemo"], time, cause
    x = from_r("survival", "flchain")
    yield (
        "flchain",
        x.loc[:, "age":"mgus"],
        x.futime + 1,
        x.death * (1 + (x.chapter != "Circulatory")),
    )
    random = np.random.default_rng(0)
    X = random.normal(size=(100_000, 20))
    waits = random.exponential(np.c_[np.full(len(X), 2), np.exp(X[:, :2] - X[:, 2:4] ** 2 / 2)])
    yield "simulated, 100,000 rows", pd.DataFrame(X), waits.min(axis=1), waits.argmin(axis=1)


def measure(X, y, is_test):
    from comprisk import CompetingRiskForest

    ours, theirs = (x(n_jobs=N_JOBS, random_state=0) for x in (SurvivalForest, CompetingRiskForest))
    train, times = y[~is_test], np.linspace(*np.quantile(y.time, [0.05, 0.8]), 30)
    fits = {
        "ours": partial(ours.fit, X[~is_test], train),
        "theirs": partial(theirs.fit, X[~is_test], train.time.to_numpy(), train.event.to_numpy()),
    }
    seconds = race(fits, 2)  # the second turn is without comprisk's compilation
    sizes = [len(pickle.dumps(model)) for model in (ours, theirs)]
    scores = [
        sum(integrated_brier_score(y[is_test], found, times, cause) for cause in (1, 2))
        for found in (
            ours.predict_incidence(X[is_test], times),
            theirs.predict_cif(X[is_test], times),
        )
    ]
    return [seconds["theirs"], seconds["ours"], *sizes, *scores]


def compare(options):
    table = {}
    for name, frame, time, cause in cohorts():
        X = as_codes(frame.fillna(frame.median(numeric_only=True)))  # comprisk takes no gaps
        y = pd.DataFrame({"time": time, "event": cause}).astype({"time": float, "event": int})
        folds = np.random.default_rng(0).permutation(len(y)) % N_FOLDS
        found = [measure(X, y, folds == fold) for fold in range(N_FOLDS if len(y) < 10_000 else 1)]
        ratios = np.divide(*np.sum(found, axis=0).reshape(3, 2).T)
        columns = (
            "fit, times as fast",
            "pickle, share of its size",
            "integrated Brier score, over its",
        )
        table[name] = dict(zip(columns, ratios, strict=True))
    return {"Beside comprisk": with_means(table)}


if __name__ == "__main__":
    run(__doc__, {"compare": compare})
