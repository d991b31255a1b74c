"""importance_test by simulation, and ForestImputer beside scikit-learn's IterativeImputer."""

import datasets
import numpy as np
import pandas as pd
from common import N_JOBS, run, timed, with_means
from sklearn import ensemble, impute
from sklearn.experimental import enable_iterative_imputer  # noqa: F401

import fastpet
from fastpet.inspection import importance_test

IMPUTED = ["credit", "white-wine", "eye-state", "concrete", "california", "abalone", "diamonds"]
MAX_ROWS, GAP_SHARE = 1500, 0.15


def simulated(seed, strength, n_rows=500):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "noise, 2 values": random.integers(2, size=n_rows),
            "noise, 10 values": random.integers(10, size=n_rows),
            "noise, continuous": random.normal(size=n_rows),
            "noise, 100 levels": pd.Categorical(random.integers(100, size=n_rows)),
            "strong": random.normal(size=n_rows),
            "weak": random.normal(size=n_rows),
        }
    )
    return X, strength * (X.strong + 0.4 * X.weak) + random.normal(size=n_rows)


def significance(options):
    table = {}
    for task in ("Regressor", "Classifier"):
        forest = getattr(fastpet, "RandomForest" + task)(n_jobs=N_JOBS)
        for case, strength in {"no effects": 0, "two effects": 1}.items():
            found = []
            for seed in range(options.repeats or 200):
                X, y = simulated(seed, strength)
                y = y > 0 if task == "Classifier" else y
                found.append(importance_test(forest, X, y, random_state=seed).p_values < 0.05)
            table[f"{task}, {case}"] = dict(zip(X, 100 * np.mean(found, axis=0), strict=True))
    return {"Per cent of p-values under 0.05": table}


def imputation(options):
    """The error is each column's squared error as a share of its variance, averaged."""
    table = {}
    for name in IMPUTED:
        frame, _ = datasets.shuffled(*datasets.read_table(options.data, "practice", name), MAX_ROWS)
        truth = frame.select_dtypes("number").dropna().to_numpy(float)
        gaps = np.random.default_rng(0).random(truth.shape) < GAP_SHARE
        forest = ensemble.RandomForestRegressor(n_jobs=N_JOBS, random_state=0)
        imputers = [
            fastpet.ForestImputer(n_jobs=N_JOBS, random_state=0),
            impute.IterativeImputer(forest, random_state=0),
        ]
        times, tables = zip(
            *(timed(x.fit_transform, np.where(gaps, np.nan, truth)) for x in imputers), strict=True
        )
        ours, theirs = ((((x - truth) / truth.std(axis=0))[gaps] ** 2).mean() for x in tables)
        table[name] = {"speed": times[1] / times[0], "error": ours / theirs}
    return {"Against IterativeImputer with scikit-learn's forest": with_means(table)}


if __name__ == "__main__":
    run(__doc__, {"significance": significance, "imputation": imputation})
