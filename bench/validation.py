"""Intervals, probabilities and tests on rows that repeat or follow in time."""

import warnings

import datasets
import numpy as np
import pandas as pd
from common import run
from sklearn.metrics import log_loss

import fastpet
from fastpet.inspection import importance_test

REGRESSORS = {
    "quantile forest": fastpet.QuantileForestRegressor,
    "Auto": fastpet.AutoForestRegressor,
}
N_PAST, N_AHEAD = 700, 180
DRIFTS = {
    "none": lambda t, random: 0 * t,
    "trend": lambda t, random: t * random.normal() / 100,
    "season": lambda t, random: 2 * np.sin(t / 58 + random.uniform(0, 7)),
    "random walk": lambda t, random: np.cumsum(random.normal(size=len(t))) / 5,
    "slow waves": lambda t, random: 2 * np.sin(t / random.uniform(100, 400) + random.uniform(0, 7)),
}


def coverage(model, X, y):
    low, high = model.predict_interval(X).T
    return np.mean((low <= y) & (y <= high))


def with_copies(n_copies, seed):
    random = np.random.default_rng(seed)
    X = random.normal(size=(2600, 5))
    y, rows = 2 * X[:, 0] + random.logistic(size=2600), random.permutation(600 * n_copies) % 600
    found = {
        f"90% coverage, {name}": coverage(
            cls(random_state=seed).fit(X[rows], y[rows]), X[600:], y[600:]
        )
        for name, cls in REGRESSORS.items()
    }
    calibrated = fastpet.RandomForestClassifier(estimate="calibrated", random_state=seed)
    for name, model in {
        "calibrated": calibrated,
        "Auto": fastpet.AutoForestClassifier(random_state=seed),
    }.items():
        probabilities = model.fit(X[rows], y[rows] > 0).predict_proba(X[600:])
        found[f"log loss, {name}"] = log_loss(y[600:] > 0, probabilities)
    tested = importance_test(fastpet.RandomForestRegressor(50), X[rows], y[rows], random_state=seed)
    return found | {"noise found at 5%": np.mean(tested.p_values[1:] < 0.05)}


def copies(options):
    seeds = range(options.repeats or 20)
    found = {x: pd.DataFrame([with_copies(x, seed) for seed in seeds]).mean() for x in (1, 2, 3, 5)}
    return {"600 rows, each present so many times": {x: y.to_dict() for x, y in found.items()}}


def drifting(drift, seed):
    random, t = np.random.default_rng(seed), np.arange(N_PAST + N_AHEAD)
    X = pd.DataFrame(
        {"day": pd.date_range("2020", periods=len(t)), "x": random.normal(size=len(t))}
    )
    y = drift(t, random) + X.x.to_numpy() + random.normal(size=len(t)) / 2
    return {
        f"{name}, time_column={column}": coverage(
            cls(time_column=column, random_state=0).fit(X[:N_PAST], y[:N_PAST]),
            X[N_PAST:],
            y[N_PAST:],
        )
        for name, cls in REGRESSORS.items()
        for column in ("auto", None)
    }


def series(options):
    seeds = range(options.repeats or 20)
    found = {
        x: pd.DataFrame([drifting(y, seed) for seed in seeds]).mean() for x, y in DRIFTS.items()
    }
    title = f"90% coverage of the {N_AHEAD} days that follow {N_PAST}"
    return {title: {x: y.to_dict() for x, y in found.items()}}


def real(options):
    warnings.filterwarnings("ignore", "Column .* has a level")  # new users rate films
    table = {}
    for make in (datasets.births, datasets.temperatures, datasets.film_ratings):
        (X, y, is_test), row = make(), {}
        for name, cls in REGRESSORS.items():
            timed, blind = (
                cls(time_column=x, n_jobs=-1, random_state=0).fit(X[~is_test], y[~is_test])
                for x in ("auto", None)
            )
            errors = [np.mean((x.predict(X[is_test]) - y[is_test]) ** 2) for x in (timed, blind)]
            row[f"{name}: squared error, over that without"] = errors[0] / errors[1]
            row[f"{name}: 90% coverage"] = coverage(timed, X[is_test], y[is_test])
            row[f"{name}: without"] = coverage(blind, X[is_test], y[is_test])
        table[make.__name__] = row
    return {"The last quarter of real tables, with and without validation in time": table}


if __name__ == "__main__":
    run(__doc__, {"copies": copies, "series": series, "real": real})
