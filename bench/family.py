"""Gatnar and Rozmus's two figures on Satimage, and the whole family's error and time."""

import datasets
import joblib
import numpy as np
from common import N_JOBS, run, timed
from matplotlib.figure import Figure
from sklearn import ensemble
from sklearn.datasets import make_friedman1
from sklearn.model_selection import StratifiedKFold
from tqdm import tqdm

import fastpet
from fastpet.evaluation import oob_curve

TREES = np.arange(50, 501, 50)
FEATURES = range(1, 31)
ERRORS = ["out of bag", "test", "ten-fold"]


def staged_errors(forest, X, y):
    return np.array([np.mean(x.argmax(axis=1) != y) for x in forest.staged_predict_proba(X)])


def one_repeat(table, n_trees, n_features, repeat):
    """The three errors after each tree. A repeat tests one fold, so ten make a cross-validation."""
    X, y, X_test, y_test = table
    folds = StratifiedKFold(10, shuffle=True, random_state=repeat // 10)
    train, test = list(folds.split(X, y))[repeat % 10]
    forest = fastpet.RandomForestClassifier(n_trees, max_features=n_features, random_state=repeat)
    forest.fit(X, y)
    errors = [oob_curve(forest, X, y).errors, staged_errors(forest, X_test, y_test)]
    return 100 * np.array(
        [*errors, staged_errors(forest.fit(X[train], y[train]), X[test], y[test])]
    )


def mean_errors(table, settings, repeats):
    calls = [
        joblib.delayed(one_repeat)(table, *x, repeat) for x in settings for repeat in range(repeats)
    ]
    results = list(tqdm(joblib.Parallel(N_JOBS, return_as="generator")(calls), total=len(calls)))
    return np.reshape(results, (len(settings), repeats, len(ERRORS), -1)).mean(axis=1)


def figures(options):
    table, repeats = datasets.load(options.data, "satimage"), options.repeats or 100
    by_trees = mean_errors(table, [(TREES[-1], 6)], repeats)[0].T[TREES - 1]
    by_features = mean_errors(table, [(100, count) for count in FEATURES], repeats)[:, :, -1]
    panels = {
        "Trees, with 6 features at each node": (TREES, by_trees),
        "Features at each node, with 100 trees": (FEATURES, by_features),
    }
    figure, tables = Figure((10, 3.8), layout="constrained"), {}
    for ax, (title, (values, errors)) in zip(figure.subplots(1, 2), panels.items(), strict=True):
        ax.plot(values, errors, marker="o", markersize=3, label=ERRORS)
        ax.set(xlabel=title, ylabel="Error on Satimage, %")
        ax.legend()
        tables[title] = {
            int(x): dict(zip(ERRORS, row, strict=True))
            for x, row in zip(values, errors, strict=True)
        }
    figure.savefig(options.out / "satimage.png", dpi=90)
    return tables


def members():
    for name in fastpet.__all__:
        if name.endswith("Classifier"):
            yield name, getattr(fastpet, name)()
    yield "AdaBoostM1Classifier, sampling", fastpet.AdaBoostM1Classifier(mode="sampling")
    yield (
        "WaggedTreesClassifier, exponential",
        fastpet.WaggedTreesClassifier(distribution="exponential"),
    )
    yield "scikit-learn's RandomForestClassifier", ensemble.RandomForestClassifier()
    yield "scikit-learn's ExtraTreesClassifier", ensemble.ExtraTreesClassifier()


def table(options):
    X, y, X_test, y_test = datasets.load(options.data, "satimage")
    runs = {name: [] for name, _ in members()}
    for seed in tqdm(range(options.repeats or 10)):
        for name, model in members():
            model.set_params(random_state=seed)
            if "n_jobs" in model.get_params():
                model.set_params(n_jobs=N_JOBS)
            runs[name].append((timed(model.fit, X, y)[0], 100 * (1 - model.score(X_test, y_test))))
    results = {name: np.transpose(x) for name, x in runs.items()}
    peer = results["scikit-learn's RandomForestClassifier"][0]
    rows = {
        name: {
            "error %": errors.mean(),
            "worst %": errors.max(),
            "fit s": np.median(times),
            "times scikit-learn's forest's speed": np.median(peer / times),
        }
        for name, (times, errors) in results.items()
    }
    return {"Satimage test error": dict(sorted(rows.items(), key=lambda row: row[1]["error %"]))}


def adaptive(options):
    errors = {}
    for seed in range(options.repeats or 20):
        X, y = make_friedman1(2200, noise=1.0, random_state=seed)
        for cls in (fastpet.RandomForestRegressor, fastpet.AdaptiveBaggingRegressor):
            predictions = cls(random_state=seed).fit(X[:200], y[:200]).predict(X[200:])
            errors.setdefault(cls.__name__, []).append(np.mean((predictions - y[200:]) ** 2))
    return {
        "Friedman's first problem, 200 rows": {
            name: {"test MSE": np.mean(x)} for name, x in errors.items()
        }
    }


if __name__ == "__main__":
    run(__doc__, {"table": table, "adaptive": adaptive, "figures": figures})
