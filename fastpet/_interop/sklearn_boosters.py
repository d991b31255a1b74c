"""Read scikit-learn's boosters and its isolation forest, whose leaves hold one number each."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor

from .._model.links import Halving, Link
from .._model.model import Model
from .._model.plain import PlainTree, model_of_trees
from .._model.task import Task
from .._sklearn import histogram_trees
from .._tasks.isolation import Isolation, exact_expected_depth
from .._types import Array, Floats
from .common import Imported, Levels, UnmatchedError, task_and_link
from .sklearn_forests import schema_of, thresholds_of

LOG_LOSSES = ("poisson", "gamma")


def _plain(source: Any, values: Floats, score: int = 0) -> PlainTree:
    left, right, weights = (
        source.children_left,
        source.children_right,
        source.weighted_n_node_samples,
    )
    losses = source.impurity * weights
    gains = losses - losses[left] - losses[right]
    how = source.feature, thresholds_of(source), source.missing_go_to_left
    return PlainTree(left, right, *how, values, weights, gains, {}, score)


def _task_and_link(fitted: Any, n_scores: int) -> tuple[Task, Link]:
    if is_classifier(fitted):
        return task_and_link("classes", n_scores, fitted.classes_)
    return task_and_link("log" if fitted.loss in LOG_LOSSES else "identity", n_scores, None)


def read_gradient_boosting(fitted: Any) -> Imported:
    is_constant = isinstance(fitted.init_, str | DummyRegressor) or (
        isinstance(fitted.init_, DummyClassifier) and fitted.init_.strategy == "prior"
    )
    if not is_constant:
        raise UnmatchedError("a start that comes from another estimator, `init`")
    factor = 2 if fitted.loss == "exponential" else 1  # whose sum is half the log odds
    trees = [
        _plain(x.tree_, factor * fitted.learning_rate * x.tree_.value[:, 0, 0], score)
        for some in fitted.estimators_
        for score, x in enumerate(some)
    ]
    # The start is what the first round leaves of any row's sum.
    row = np.zeros((1, fitted.n_features_in_), np.float32)
    staged = fitted.staged_decision_function if is_classifier(fitted) else fitted.staged_predict
    with warnings.catch_warnings(action="ignore"):  # of the row's having no names
        first = next(staged(row)).ravel()
    start = factor * (
        first - [fitted.learning_rate * x.predict(row)[0] for x in fitted.estimators_[0]]
    )
    task, link = _task_and_link(fitted, len(start))
    parameters = {"learning_rate": fitted.learning_rate or 0.1}
    if not is_classifier(fitted):
        parameters |= {
            "loss": fitted.loss,
            "quantile": fitted.alpha if fitted.loss == "quantile" else None,
        }
    return Imported(model_of_trees(trees, schema_of(fitted), task, start, link), parameters)


def read_histogram_boosting(fitted: Any) -> Imported:
    if not isinstance(fitted.loss, str):
        raise UnmatchedError("a loss that is given as an object")
    rounds, start, columns, listed = histogram_trees(fitted)
    categories = {index: Levels.of(dict(enumerate(levels))) for index, levels in listed.items()}

    def plain(nodes: Array, sets: Array, score: int) -> PlainTree:
        is_leaf, features = nodes["is_leaf"] > 0, columns[nodes["feature_idx"]]
        bits = np.unpackbits(sets.astype("<u4").view(np.uint8), axis=1, bitorder="little") > 0
        levels_left = {
            node: bits[nodes["bitset_idx"][node], categories[features[node]].codes]
            for node in np.flatnonzero((nodes["is_categorical"] > 0) & ~is_leaf).tolist()
        }
        left, right = (
            np.where(is_leaf, -1, nodes[side].astype(np.int64)) for side in ("left", "right")
        )
        how = features, nodes["num_threshold"], nodes["missing_go_to_left"]
        return PlainTree(
            left, right, *how, nodes["value"], nodes["count"], nodes["gain"], levels_left, score
        )

    trees = [plain(*tree, score) for some in rounds for score, tree in enumerate(some)]
    special = {index: levels.column for index, levels in categories.items()}
    schema = replace(
        schema_of(fitted), special=special, rounds_to_float32=False, takes_infinity=True
    )
    task, link = _task_and_link(fitted, len(start))
    # Its parameters have fastpet's names.
    return Imported(model_of_trees(trees, schema, task, start, link), fitted.get_params())


def read_isolation_forest(fitted: Any) -> Model:
    trees, n_drawn = [], int(fitted.max_samples_)
    for member, columns in zip(fitted.estimators_, fitted.estimators_features_, strict=True):
        source = member.tree_
        lengths = source.compute_node_depths() - 1 + exact_expected_depth(source.n_node_samples)
        tree = _plain(source, lengths + (n_drawn == 1))
        is_subset = len(columns) < fitted.n_features_in_
        trees.append(
            tree._replace(feature=columns[np.maximum(tree.feature, 0)]) if is_subset else tree
        )
    task, link = (
        Isolation(n_drawn, float(fitted.offset_)),
        Halving(float(exact_expected_depth(n_drawn)) or 1.0),
    )
    model = model_of_trees(trees, schema_of(fitted), task, np.zeros(1), link)
    return replace(model.with_forest(replace(model.forest, divisor=float(len(trees)))), start=None)
