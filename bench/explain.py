"""Explanations beside shap's and scikit-learn's. Use a quiet machine."""

from functools import partial

import datasets
import numpy as np
import peers
from common import race, run, with_ratios
from sklearn.inspection import permutation_importance

from fastpet.inspection import oob_permutation_importance, shap_values

NAMES = ["satimage", "letter", "magic", "adult", "shuttle"]
SHAP_ROWS = 32


def shapley(options):
    import shap

    times, alone, gaps = {}, {}, {}
    for name, (X, y, X_test, _) in datasets.each(options, NAMES):
        forest, rows = peers.ours(0).fit(X, y).set_params(n_jobs=1), X_test[:SHAP_ROWS]
        theirs = partial(shap.TreeExplainer(forest).shap_values, check_additivity=False)
        calls = {"fastpet": partial(shap_values, forest, rows), "shap": partial(theirs, rows)}
        times[name] = race(calls, options.repeats or 2)
        calls = {
            "fastpet": partial(shap_values, forest, rows[:1]),
            "shap": partial(theirs, rows[:1]),
        }
        alone[name] = race(calls, options.repeats or 5)
        gaps[name] = {
            "largest": np.abs(shap_values(forest, rows[:2]).values - theirs(rows[:2])).max()
        }
    return {
        f"SHAP values of {SHAP_ROWS} rows, one thread": with_ratios(times),
        "SHAP values of one row": with_ratios(alone),
        "Difference": gaps,
    }


def importance(options):
    times = {}
    for name, (X, y, *_) in datasets.each(options, NAMES):
        ours, theirs = peers.ours(0).fit(X, y), peers.sklearn(0).fit(X, y)
        calls = {
            "fastpet": partial(oob_permutation_importance, ours, X, y),
            "scikit-learn": partial(permutation_importance, theirs, X, y, n_repeats=1),
        }
        times[name] = race(calls, options.repeats or 2, 0.5)
    return {"Permutation importance on the training rows": with_ratios(times)}


if __name__ == "__main__":
    run(__doc__, {"shap": shapley, "importance": importance})
