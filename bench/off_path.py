"""Twenty calls off the headline path, beside scikit-learn's. One thread; use a quiet machine."""

import os
from functools import cache, partial
from typing import NamedTuple

import datasets
import numpy as np
import pandas as pd
import scipy.sparse as sp
from common import race, run, skip, with_means
from sklearn import ensemble, tree
from sklearn.base import is_classifier
from sklearn.datasets import make_classification

import fastpet

FOREST, REGRESSOR = "RandomForestClassifier", "RandomForestRegressor"


class Call(NamedTuple):
    table: str
    estimator: str = FOREST
    n_trees: int = 20
    parameters: tuple = ()
    method: str = "fit"


CALLS = {
    "Extra trees, synthetic": Call("synthetic", "ExtraTreesClassifier"),
    "Extra trees, letter": Call("letter", "ExtraTreesClassifier"),
    "Extra trees, regression": Call("regression", "ExtraTreesRegressor", 8),
    "basehock, sparse": Call("basehock", n_trees=100),
    "adult one-hot, sparse": Call("sparse one-hot", n_trees=10),
    "adult one-hot, dense": Call("one-hot"),
    "2,000 x 5,000 of 0, 1, 2": Call("genotypes", n_trees=100),
    "200 x 20,000 normal": Call("wide", n_trees=100),
    "Regression, synthetic": Call("regression", REGRESSOR, 8),
    "Regression, adult's age": Call("adult-age", REGRESSOR, 10),
    "One tree, synthetic": Call("synthetic", "DecisionTreeClassifier", 0),
    "Entropy, letter": Call("letter", parameters=(("criterion", "entropy"),)),
    "Depth 6, adult": Call("adult", n_trees=50, parameters=(("max_depth", 6),)),
    "Leaves of 20, adult": Call("adult", n_trees=30, parameters=(("min_samples_leaf", 20),)),
    "300 classes": Call("300 classes", n_trees=8),
    "decision_path, letter": Call("letter", n_trees=50, method="decision_path"),
    "Predict sparse rows, basehock": Call("basehock", n_trees=100, method="predict_proba"),
    "Predict with a float64 model and rows": Call("float64", n_trees=50, method="predict_proba"),
    "apply, adult": Call("adult", n_trees=50, method="apply"),
    "Predict regression, synthetic": Call("regression", REGRESSOR, 20, method="predict"),
}


def made_up(name):
    random = np.random.default_rng(0)
    if name == "genotypes":
        X = random.binomial(2, random.uniform(0.05, 0.5, 5000), (2500, 5000)).astype(np.float32)
        return X, X[:, :10].sum(axis=1) + random.normal(size=2500) > X[:, :10].sum() / 2500
    if name == "wide":
        X = random.normal(size=(250, 20_000)).astype(np.float32)
        return X, X[:, :10].sum(axis=1) > 0
    options = {"n_informative": 14, "n_redundant": 6, "flip_y": 0.05, "random_state": 0}
    if name == "300 classes":
        X, y = make_classification(25_000, 28, n_classes=300, n_clusters_per_class=1, **options)
    else:
        X, y = make_classification(25_000, 28, n_clusters_per_class=4, **options)
    if name == "regression":
        y = X[:, :6] @ random.normal(size=6) + X[:, 6] * X[:, 7] + random.normal(size=len(y))
    return X.astype(np.float64 if name == "float64" else np.float32), y


@cache
def load(folder, name):
    if name in datasets.SUITE[:-1]:
        return datasets.load(folder, name)
    if name == "adult-age":
        return datasets.load_regression(folder, name)
    if name == "basehock" or name.endswith("one-hot"):
        frame, y = datasets.read_table(
            folder, "large", "basehock" if name == "basehock" else "adult"
        )
        X = np.ascontiguousarray(pd.get_dummies(frame), np.float32)
        return datasets.split(
            X if name == "one-hot" else sp.csr_array(X), np.unique(y, return_inverse=True)[1]
        )
    return datasets.split(*made_up(name))


def measure(call, table, repeats):
    X, y, X_test, y_test = table
    models, size = [], {"n_estimators": call.n_trees} if call.n_trees else {}
    for library in (fastpet, ensemble if call.n_trees else tree):
        models.append(
            getattr(library, call.estimator)(random_state=0, **size, **dict(call.parameters))
        )
    if call.method == "fit":
        calls = [partial(model.fit, X, y) for model in models]
    else:
        calls = [partial(getattr(model.fit(X, y), call.method), X_test) for model in models]
    ours, theirs = race(
        dict(enumerate(calls)), repeats * (1 if call.method == "fit" else 3)
    ).values()
    score = "accuracy" if is_classifier(models[0]) else "R squared"
    scores = " / ".join(f"{model.score(X_test, y_test):.3f}" for model in models)
    return {"speed": theirs / ours}, {"fastpet s": ours, f"{score}, fastpet / scikit-learn": scores}


def calls(options):
    speeds, details = {}, {}
    for name, call in CALLS.items():
        if os.environ.get("FASTPET_CALLS", "") in name:
            try:
                table = load(options.data, call.table)
            except FileNotFoundError as error:
                skip(name, error)
                continue
            speeds[name], details[name] = measure(call, table, options.repeats or 3)
    return {
        "Times scikit-learn's speed": {
            name: row | details.get(name, {}) for name, row in with_means(speeds).items()
        }
    }


if __name__ == "__main__":
    run(__doc__, {"calls": calls})
