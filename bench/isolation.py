"""The isolation forest beside scikit-learn, isotree and coniferest: 100 trees of 256 rows."""

from functools import partial

import datasets
import numpy as np
from common import N_JOBS, race, run
from sklearn import ensemble
from sklearn.metrics import roc_auc_score

import fastpet

TABLES = {
    "large": ["shuttle"],
    "uci": ["sick-euthyroid", "yeast", "satimage-train"],
    "practice": ["ozone", "caravan", "email", "churn", "white-wine"],
}


def of_module(module, X, seed):
    return -module.IsolationForest(n_jobs=N_JOBS, random_state=seed).fit(X).score_samples(X)


def isotree(X, seed):
    from isotree import IsolationForest

    options = {"ndim": 1, "missing_action": "fail", "nthreads": N_JOBS, "random_seed": seed}
    return IsolationForest(256, 100, **options).fit(X).predict(X)


def coniferest(X, seed):
    from coniferest.isoforest import IsolationForest

    return -IsolationForest(100, n_jobs=N_JOBS, random_seed=seed).fit(X).score_samples(X)


SCORERS = {
    "fastpet": partial(of_module, fastpet),
    "scikit-learn": partial(of_module, ensemble),
    "isotree": isotree,
    "coniferest": coniferest,
}


def speed(options):
    table = {}
    for n_columns in (8, 28):
        X = np.ascontiguousarray(datasets.synthetic(1_000_000)[0][:, :n_columns])
        times = race({name: partial(x, X, 0) for name, x in SCORERS.items()}, options.repeats or 3)
        table[f"{n_columns} columns"] = {name: x / times["fastpet"] for name, x in times.items()}
    return {"Fitting and scoring 1,000,000 rows, over fastpet's time": table}


def ranking(options):
    """The anomalies are the rows of the classes with under a sixth of the rows."""
    table = {}
    for part, names in TABLES.items():
        for name in names:
            frame, labels = datasets.read_table(options.data, part, name)
            X = datasets.as_codes(frame.fillna(frame.median(numeric_only=True)))
            _, classes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
            is_rare = sizes[classes] < len(X) / 6
            table[name] = {
                library: np.mean([roc_auc_score(is_rare, score(X, seed)) for seed in range(10)])
                for library, score in SCORERS.items()
            }
    table["mean"] = {x: np.mean([row[x] for row in table.values()]) for x in SCORERS}
    return {"AUC for the rare classes, over ten seeds": table}


if __name__ == "__main__":
    run(__doc__, {"speed": speed, "ranking": ranking})
