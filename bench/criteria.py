"""Several outputs, the other criteria and constraints, beside scikit-learn. Use a quiet machine."""

import datasets
import numpy as np
import peers
from common import run, timed, with_means
from scipy.stats import rankdata, spearmanr
from sklearn import metrics

MAX_ROWS = 12_000
N_TREES = 30
# Each case's parameters, and the test loss that goes with it.
CASES = {
    "three outputs": ({}, metrics.mean_squared_error),
    "poisson": ({"criterion": "poisson"}, metrics.mean_poisson_deviance),
    "absolute_error": ({"criterion": "absolute_error"}, metrics.mean_absolute_error),
    "monotonic": ({}, metrics.mean_squared_error),
}


def problem(case, X, y):
    """Further outputs are the two columns with the most distinct values, all standardised."""
    if case != "three outputs":
        return datasets.split(X, y - min(y.min(), 0) if case == "poisson" else y)
    whole = np.flatnonzero(~np.isnan(X).any(axis=0))
    moved = sorted(whole, key=lambda column: len(np.unique(X[:, column])))[-2:]
    Y = np.c_[y, X[:, moved]]
    return datasets.split(np.delete(X, moved, axis=1), (Y - Y.mean(axis=0)) / Y.std(axis=0))


def directions(X, y):
    """The three columns that go most with y are constrained, in that direction."""
    correlations = np.nan_to_num([spearmanr(column, y).statistic for column in X.T])
    return (np.sign(correlations) * (rankdata(-abs(correlations), "ordinal") <= 3)).astype(int)


def criteria(options):
    tables = {case: {} for case in CASES}
    for name, frame, y in datasets.practice(options, "regression", MAX_ROWS):
        for case, (parameters, loss) in CASES.items():
            X, y_train, X_test, y_test = problem(case, datasets.as_codes(frame), y)
            found = []
            if case == "monotonic":
                parameters = {"monotonic_cst": directions(X, y_train)}
            for seed in range(options.repeats or 3):
                for make in (peers.our_regressor, peers.sklearn_regressor):
                    seconds, forest = timed(
                        make(seed, n_estimators=N_TREES, **parameters).fit, X, y_train
                    )
                    found.append((seconds, loss(y_test, forest.predict(X_test))))
            ours, theirs = np.median(np.reshape(found, (-1, 2, 2)), axis=0)
            tables[case][name] = {"speed": theirs[0] / ours[0], "test loss": ours[1] / theirs[1]}
    return {f"{case}: times scikit-learn's": with_means(table) for case, table in tables.items()}


if __name__ == "__main__":
    run(__doc__, {"criteria": criteria})
