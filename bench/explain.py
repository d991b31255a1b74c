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


def as_shap_model(forest):
    """The same trees in the form that shap takes from any library."""
    trees = []
    for tree in forest._fitted.forest.trees:
        tallies, is_leaf = tree.tallies, tree.splits.is_leaf
        left = np.arange(len(is_leaf)) + tree.splits.nodes["offset"]
        shares = tallies.as_sparse(forest.n_classes_).toarray() / tallies.totals[:, np.newaxis]
        trees.append(
            {
                "children_left": np.where(is_leaf, -1, left),
                "children_right": np.where(is_leaf, -1, left + 1),
                "children_default": np.where(is_leaf, -1, left + tree.splits.nodes["test"] % 2),
                "features": np.where(is_leaf, -2, tree.splits.nodes["test"].astype(int) // 2),
                "thresholds": tree.splits.nodes["threshold"].astype(float),
                "values": shares[tallies.of_node] / len(forest),
                "node_sample_weight": tree.covers(),
            }
        )
    return {"trees": trees}


def shapley(options):
    import shap

    times, gaps = {}, {}
    for name, (X, y, X_test, _) in datasets.each(options, NAMES):
        forest, rows = peers.ours(0).fit(X, y).set_params(n_jobs=1), X_test[:SHAP_ROWS]
        theirs = partial(
            shap.TreeExplainer(as_shap_model(forest)).shap_values, check_additivity=False
        )
        calls = {"fastpet": partial(shap_values, forest, rows), "shap": partial(theirs, rows)}
        times[name] = race(calls, options.repeats or 2)
        gaps[name] = {
            "largest": np.abs(shap_values(forest, rows[:2]).values - theirs(rows[:2])).max()
        }
    return {f"SHAP values of {SHAP_ROWS} rows, one thread": with_ratios(times), "Difference": gaps}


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
