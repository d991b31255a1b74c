"""The default search beside exact=True, on tables where a sample or a bin could lose something."""

from functools import partial
from typing import NamedTuple

import datasets
import numpy as np
import peers
from common import run, timed
from sklearn.metrics import accuracy_score, r2_score, roc_auc_score

N_ROWS = 100_000


class Case(NamedTuple):
    table: datasets.Workload
    score: str
    weights: np.ndarray | None = None


SCORES = {
    "accuracy": lambda model, X, y: accuracy_score(y, model.predict(X)),
    "AUC": lambda model, X, y: roc_auc_score(y, model.predict_proba(X)[:, 1]),
    "mean probability": lambda model, X, y: model.predict_proba(X)[:, 1].mean(),
    "R squared": lambda model, X, y: r2_score(y, model.predict(X)),
}


def halves(X, y):
    return datasets.Workload(X[:N_ROWS], y[:N_ROWS], X[N_ROWS:], y[N_ROWS:])


def rare_flags(random, strong=0.0):
    """Eight flags, each in 0.05% of the rows, raise the probability from 0.3 to 0.95. The test rows
    all have one. A `strong` signal beside them lets samples prove splits."""
    X = np.c_[random.normal(size=(N_ROWS, 8)), random.random((N_ROWS, 8)) < 0.0005]
    chances = np.where(X[:, 8:].any(axis=1), 0.95, 0.3 + strong * np.sign(X[:, 0]))
    flagged = np.c_[random.normal(size=(4000, 8)), np.eye(8).repeat(500, axis=0)]
    table = datasets.Workload(X, random.random(N_ROWS) < chances, flagged, None)
    return Case(table, "mean probability")


def logistic(random, slope=2.0, offset=0.0):
    X = random.normal(size=(2 * N_ROWS, 12))
    signal = X[:, 0] + X[:, 1] * X[:, 2] + (X[:, 3] > 1)
    return X, random.logistic(size=len(X)) < slope * signal + offset


def long_tailed_columns(random):
    X, y = logistic(random)
    return Case(halves(np.exp(3 * X), y), "accuracy")


def long_tailed_target(random):
    """It is scored against the true means, as the test rows' own tails would swamp a difference."""
    X = random.normal(size=(2 * N_ROWS, 8))
    means = np.exp(X[:, 0] + (X[:, 1] > 1))
    table = halves(X, means * random.lognormal(-0.125, 0.5, len(X)))
    return Case(table._replace(y_test=means[N_ROWS:]), "R squared")


def sorted_by_label(random):
    X, y, *test = halves(*logistic(random))
    return Case(datasets.Workload(X[np.argsort(y)], np.sort(y), *test), "accuracy")


def sorted_by_time(random):
    """The rows are hours, and the signal has a daily cycle and a drift."""
    X, _ = logistic(random)
    X[:, 4] = np.tile(np.arange(N_ROWS), 2)
    X[:, 5] = X[:, 4] % 24
    signal = X[:, 0] * np.cos(X[:, 4] * 6 / N_ROWS) + (X[:, 5] < 6)
    return Case(halves(X, random.logistic(size=len(X)) < 2 * signal), "accuracy")


CASES = {
    "Rare flags": rare_flags,
    "Rare flags beside a strong signal": partial(rare_flags, strong=0.25),
    "A class of 1%": lambda random: Case(halves(*logistic(random, 1.5, -7.5)), "AUC"),
    "A weak signal": lambda random: Case(halves(*logistic(random, 0.2)), "AUC"),
    "Long-tailed columns": long_tailed_columns,
    "A long-tailed target": long_tailed_target,
    "Uneven weights": lambda random: Case(
        halves(*logistic(random)), "accuracy", random.lognormal(0, 2, N_ROWS)
    ),
    "Rows sorted by label": sorted_by_label,
    "Rows sorted by time": sorted_by_time,
}


def compare(cases):
    """Mean scores in points, and the median ratio of the times, over a case for each seed."""
    scores, times = np.empty((2, len(cases), 2))
    for seed, ((X, y, X_test, y_test), score, weights) in enumerate(cases):
        make = peers.our_regressor if score == "R squared" else peers.ours
        for search, exact in enumerate((False, True)):
            times[seed, search], model = timed(make(seed, exact=exact).fit, X, y, weights)
            scores[seed, search] = 100 * SCORES[score](model, X_test, y_test)
    default, exact = scores.mean(axis=0)
    return {
        "score": score,
        "default": default,
        "exact": exact,
        "difference": default - exact,
        "times as fast": np.median(times[:, 1] / times[:, 0]),
    }


def hard(options):
    seeds = range(options.repeats or 3)
    table = {
        x: compare([make(np.random.default_rng(i)) for i in seeds]) for x, make in CASES.items()
    }
    return {"Hard cases": table}


def practice(options):
    """No constant of the search was chosen on these tables."""
    tables = {}
    for task, score in [("classification", "accuracy"), ("regression", "R squared")]:
        table = tables[f"Practice tables, {task}"] = {
            name: compare([Case(datasets.split(X, y), score)] * (options.repeats or 5))
            for name, X, y in datasets.practice(options, task)
        }
        table["mean"] = {"difference": np.mean([row["difference"] for row in table.values()])}
    return tables


if __name__ == "__main__":
    run(__doc__, {"hard": hard, "practice": practice})
