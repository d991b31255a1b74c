"""The causal forest beside EconML and grf. The errors need `Rscript`, with grf, on the path."""

import io
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from common import N_JOBS, geometric_mean, run, timed
from resources import fit_apart
from scipy.special import expit
from scipy.stats import beta

from fastpet import CausalForest

N_ROWS, N_COLUMNS, N_TESTED = 2000, 10, 1000


def steps(x):
    return (1 + expit(20 * (x[0] - 1 / 3))) * (1 + expit(20 * (x[1] - 1 / 3)))


def humped(x):
    return (1 + beta.pdf(x[2], 2, 4)) / 4


def waved(x):
    return np.sin(np.pi * x[0] * x[1])


def hinge(x):
    return np.maximum(x, 0)


def softplus(x):
    return np.logaddexp(0, x)


# From the columns, to the mean outcome, the chance of treatment and the effect. The first three are
# from Athey, Tibshirani and Wager (2019), and the others from Nie and Wager (2021).
DESIGNS = {
    "confounding": ("random", lambda x: (2 * x[2] - 1, humped(x), 0 * x[0])),
    "heterogeneity": ("random", lambda x: (0, 0.5, steps(x))),
    "both": ("random", lambda x: (2 * x[2] - 1, humped(x), steps(x))),
    "A": (
        "random",
        lambda x: (
            waved(x) + 2 * (x[2] - 0.5) ** 2 + x[3] + x[4] / 2,
            waved(x).clip(0.1, 0.9),
            (x[0] + x[1]) / 2,
        ),
    ),
    "B": (
        "standard_normal",
        lambda x: (
            hinge(np.maximum(x[0] + x[1], x[2])) + hinge(x[3] + x[4]),
            0.5,
            x[0] + softplus(x[1]),
        ),
    ),
    "C": (
        "standard_normal",
        lambda x: (2 * softplus(x[:3].sum(axis=0)), expit(-x[1] - x[2]), 1 + 0 * x[0]),
    ),
    "D": (
        "standard_normal",
        lambda x: (
            (hinge(x[:3].sum(axis=0)) + hinge(x[3] + x[4])) / 2,
            1 / (1 + np.exp(-x[0]) + np.exp(-x[1])),
            hinge(x[:3].sum(axis=0)) - hinge(x[3] + x[4]),
        ),
    ),
}


def draw(design, n_rows, seed, n_columns=N_COLUMNS):
    """X, the outcome, the treatment and the true effects."""
    random, (law, parts) = np.random.default_rng(seed), DESIGNS[design]
    X = getattr(random, law)((n_rows, n_columns))
    mean, chance, effects = parts(X.T)
    treatment = 1 * (random.random(n_rows) < chance)
    return X, mean + (treatment - 0.5) * effects + random.normal(size=n_rows), treatment, effects


def ours(X, y, treatment, n_trees=1000, **given):
    forest = CausalForest(n_trees, n_jobs=N_JOBS, random_state=0)
    return forest.fit(X, y, treatment=treatment, **given)


def econml(X, y, treatment, n_trees=1000, **options):
    from econml.dml import CausalForestDML

    options |= {"n_estimators": n_trees, "n_jobs": N_JOBS, "random_state": 0}
    return CausalForestDML(discrete_treatment=True, **options).fit(y, treatment, X=X)


def grf_intervals(X, y, treatment, X_test):
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "train.csv"), Path(folder, "test.csv")
        for path, table in zip(paths, (np.c_[X, y, treatment], X_test), strict=True):
            np.savetxt(path, table, delimiter=",")
        command = ["Rscript", Path(__file__).with_name("grf.R"), *paths]
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    effects, variances = np.loadtxt(io.StringIO(printed)).T
    return effects[:, np.newaxis] + np.outer(np.sqrt(variances), [-1.96, 1.96])


INTERVALS = {
    "fastpet": lambda *x: ours(*x[:3]).predict_interval(x[3]),
    "grf": grf_intervals,
    "EconML": lambda *x: np.transpose(econml(*x[:3]).effect_interval(x[3])),
}


def errors(options):
    table = {}
    for design in DESIGNS:
        found = {name: [] for name in INTERVALS}
        for seed in range(options.repeats or 3):
            (*train, _), (X, *_, effects) = draw(design, N_ROWS, seed), draw(design, N_TESTED, 99)
            for name, intervals in INTERVALS.items():
                low, high = intervals(*train, X).T
                is_held = (low <= effects) & (effects <= high)
                found[name].append([np.mean(((low + high) / 2 - effects) ** 2), is_held.mean()])
        means = {name: np.mean(x, axis=0) for name, x in found.items()}
        table[design] = {
            f"RMSE over {x}'s": (means["fastpet"][0] / means[x][0]) ** 0.5
            for x in ("grf", "EconML")
        }
        table[design] |= {f"coverage, {name}": x[1] for name, x in means.items()}
    rows = list(table.values())
    table["mean"] = {
        x: (geometric_mean if "RMSE" in x else np.mean)([row[x] for row in rows]) for x in rows[0]
    }
    return {"Effects on single rows, and their 95% intervals": table}


def clustered(seed, n_rows):
    """The rows of a cluster share its treatment, one column, and part of their noise and effect."""
    random, groups = np.random.default_rng(seed), np.arange(n_rows) // 10
    shared, X = random.normal(size=(3, n_rows // 10)), random.normal(size=(n_rows, 5))
    X[:, 0], is_treated = shared[0, groups], random.random(n_rows // 10) < expit(shared[0] / 2)
    y = X[:, 0] + X[:, 1] + shared[1, groups] + is_treated[groups] * (1 + shared[2, groups] / 2)
    return (X, y + random.normal(size=n_rows), is_treated[groups]), {"groups": groups}, 1


def averages(options):
    def independent(design, seed, n_rows):
        return draw(design, n_rows, seed, 5)[:3], {}, draw(design, 100_000, 0, 5)[3].mean()

    studies = {x: partial(independent, x) for x in ("confounding", "both", "C")}
    table = {}
    for name, make in (studies | {"clusters": clustered}).items():
        found = []
        for seed in range(options.repeats or 200):
            train, given, truth = make(seed, 1000)
            forest = ours(*train, 100, **given)
            low, high = (average := forest.average_effect()).interval()
            is_varied = forest.test_heterogeneity().p_value < 0.05
            found.append([low < truth < high, average.estimate - truth, is_varied])
        columns = "coverage of 95%", "bias", "heterogeneity found at 5%"
        table[name] = dict(zip(columns, np.mean(found, axis=0), strict=True))
    return {"The average effect, on 1,000 rows. Only in 'both' does it vary with X": table}


def speed(options):
    """EconML's default centring searches among models, for far longer, so it gets quick ones."""
    from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

    *train, effects = draw("both", 100_000, 0, 20)
    quick = {
        "model_y": HistGradientBoostingRegressor(),
        "model_t": HistGradientBoostingClassifier(),
    }
    makers = {"fastpet": ours, "EconML": partial(econml, **quick)}
    table = {}
    for name, make in makers.items():
        seconds, model = timed(make, *train, 400)
        found = model.predict(train[0]) if make is ours else model.effect(train[0])
        table[name] = {"s": seconds, "RMSE": np.sqrt(np.mean((found - effects) ** 2))}
        table[name]["over fastpet's time"] = seconds / table["fastpet"]["s"]
    return {"400 trees on 100,000 rows of 20 columns": table}


def growth(options):
    table = {}
    for n_rows in (100_000, 1_000_000):
        X, y, treatment, _ = draw("both", n_rows, 0, 20)
        seconds, peak = fit_apart(CausalForest(n_jobs=N_JOBS), X, y, treatment=treatment)
        table[f"{n_rows:,} rows"] = {"s": seconds, "peak GB": peak / 1e9}
    return {"A default forest on 20 columns": table}


if __name__ == "__main__":
    run(__doc__, {"errors": errors, "averages": averages, "speed": speed, "growth": growth})
