"""Quantiles, survival curves and standard errors, beside quantile-forest and scikit-survival."""

from functools import partial

import datasets
import numpy as np
import resources
from common import N_JOBS, race, run, with_means
from sklearn.datasets import make_friedman1
from sklearn.metrics import mean_pinball_loss

import fastpet
from fastpet.inspection import standard_errors

MAX_ROWS = 12_000
LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
SETTINGS = {"n_jobs": N_JOBS, "random_state": 0}


def thirds(X, y):
    cut = len(y) * 2 // 3
    return X[:cut], y[:cut], X[cut:], y[cut:]


def timed_results(calls, repeats):
    """Each call's time and its result."""
    results = {}

    def keep(name):
        results[name] = calls[name]()

    return race({name: partial(keep, name) for name in calls}, repeats), results


def quantiles_of(frame, y, repeats):
    from quantile_forest import RandomForestQuantileRegressor

    X, y_train, X_test, y_test = thirds(frame, y)
    codes, _, test_codes, _ = thirds(np.nan_to_num(datasets.as_codes(frame), nan=-1), y)
    ours = fastpet.QuantileForestRegressor(**SETTINGS)
    theirs = RandomForestQuantileRegressor(**SETTINGS)
    calls = {
        "ours": lambda: ours.fit(X, y_train).predict_quantiles(X_test, LEVELS),
        "theirs": lambda: theirs.fit(codes, y_train).predict(test_codes, LEVELS),
    }
    times, found = timed_results(calls, repeats)
    losses = {
        name: sum(
            mean_pinball_loss(y_test, x, alpha=q) for x, q in zip(table.T, LEVELS, strict=True)
        )
        for name, table in found.items()
    }
    (low, high), means = ours.predict_interval(X_test).T, ours.predict(X_test)
    is_inside = (low <= y_test) & (y_test <= high)
    return {
        "speed": times["theirs"] / times["ours"],
        "pinball loss": losses["ours"] / losses["theirs"],
        "coverage, %": 100 * is_inside.mean(),
        "of the top fifth": 100 * is_inside[means >= np.quantile(means, 0.8)].mean(),
        "quantile-forest's coverage": 100
        * np.mean((found["theirs"][:, 0] <= y_test) & (y_test <= found["theirs"][:, -1])),
    }


def quantiles(options):
    tables = datasets.practice(options, "regression", MAX_ROWS)
    found = {name: quantiles_of(frame, y, options.repeats or 2) for name, frame, y in tables}
    return {"Against quantile-forest, and 90% intervals": with_means(found)}


def survival_of(frame, y, repeats):
    from sksurv import ensemble, metrics

    X, y_train, X_test, y_test = thirds(frame, y)
    codes, _, test_codes, _ = thirds(datasets.as_codes(frame), y)
    ours, theirs = fastpet.SurvivalForest(**SETTINGS), ensemble.RandomSurvivalForest(**SETTINGS)
    calls = {
        "fastpet": lambda: ours.fit(X, y_train).predict(X_test),
        "scikit-survival": lambda: theirs.fit(codes, y_train).predict(test_codes),
    }
    times, risks = timed_results(calls, repeats)
    moments = np.linspace(*np.quantile(y_test["time"], [0.1, 0.8]), 30)
    places = np.searchsorted(theirs.unique_times_, moments, "right") - 1
    curves = {
        "fastpet": ours.predict_survival(X_test, moments),
        "scikit-survival": theirs.predict_survival_function(test_codes, True)[:, places],
    }
    row = {"speed": times["scikit-survival"] / times["fastpet"]}
    for name in calls:
        row[f"concordance, {name}"] = metrics.concordance_index_censored(
            y_test["event"], y_test["time"], risks[name]
        )[0]
        row[f"Brier, {name}"] = metrics.integrated_brier_score(y, y_test, curves[name], moments)
    return row


def survival(options):
    tables = datasets.practice(options, "survival")
    found = {name: survival_of(frame, y, options.repeats or 2) for name, frame, y in tables}
    return {"Against scikit-survival": with_means(found)}


def large_survival(options):
    random = np.random.default_rng(0)
    X = random.normal(size=(500_000, 20))
    death, loss = random.exponential(np.exp(-X[:, :3].sum(axis=1))), random.exponential(2, len(X))
    y = np.rec.fromarrays([death <= loss, np.minimum(death, loss)], names="event,time")
    seconds, peak = resources.fit_apart(fastpet.SurvivalForest(**SETTINGS), X, y)
    return {
        "500,000 rows of 20 features": {"fit": {"s": seconds, "GB above the input": peak / 1e9}}
    }


def coverage_of(forest, n_rows, n_samples):
    """Of the mean prediction over all samples, by each sample's 95% interval."""
    points, found = make_friedman1(50, 6, random_state=10**6)[0], []
    for seed in range(n_samples):
        X, y = make_friedman1(n_rows, 6, noise=2, random_state=seed)
        has_classes = hasattr(forest, "predict_proba")
        forest.set_params(random_state=seed).fit(X, y > 14 if has_classes else y)
        values = forest.predict_proba(points) if has_classes else forest.predict(points)
        found.append(
            [x[:, 1] if has_classes else x for x in (values, standard_errors(forest, points))]
        )
    values, errors = np.moveaxis(found, 1, 0)
    return {
        "coverage, %": 100 * np.mean(np.abs(values - values.mean(axis=0)) <= 1.96 * errors),
        "mean error / true": errors.mean() / values.std(axis=0, ddof=1).mean(),
    }


def errors(options):
    forests = {
        "regression": fastpet.RandomForestRegressor(),
        "regression, leaves of 10": fastpet.RandomForestRegressor(min_samples_leaf=10),
        "classes": fastpet.RandomForestClassifier(),
        "classes, leaves of 20": fastpet.RandomForestClassifier(min_samples_leaf=20),
        "classes, calibrated": fastpet.RandomForestClassifier(estimate="calibrated"),
    }
    table = {
        f"{name}: {n_rows:,} rows, {n_trees:,} trees": coverage_of(
            forest.set_params(n_estimators=n_trees, n_jobs=N_JOBS), n_rows, options.repeats or 20
        )
        for name, forest in forests.items()
        for n_rows, n_trees in [(300, 100), (300, 600), (3000, 100)]
    }
    return {"95% intervals from standard_errors": table}


if __name__ == "__main__":
    run(__doc__, {x.__name__: x for x in (quantiles, survival, large_survival, errors)})
