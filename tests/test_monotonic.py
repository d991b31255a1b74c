"""Monotonic constraints hold whatever is done to the leaves."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import tree
from test_export import run_onnx, run_treelite
from twins import LEAF_ESTIMATES, outputs, same_trees, small

import fastpet
from fastpet import RandomForestClassifier, RandomForestRegressor
from fastpet.export import to_sklearn
from fastpet.inspection import shap_values

CONSTRAINTS = [1, -1, 0]


def problem(seed, n_rows=150):
    """The target often goes against the constraints."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 3)).round(1)
    y = np.sin(3 * X[:, 0]) + X[:, 0] - X[:, 1] * X[:, 2] + random.normal(size=n_rows)
    return np.where(random.random(X.shape) < 0.15, np.nan, X), y


def assert_monotonic(predict, X):
    for column in (0, 1):
        rows = np.repeat(X[:12], 31, axis=0)
        rows[:, column] = np.tile(np.linspace(-3, 3, 31), 12)
        steps = np.diff(predict(rows).reshape(12, 31, -1)[:, :, -1]) * CONSTRAINTS[column]
        assert steps.min() >= -1e-15


@given(
    seed=st.integers(0, 2**31),
    cls=st.sampled_from([RandomForestClassifier, fastpet.ExtraTreesClassifier]),
    chosen=st.sampled_from([*LEAF_ESTIMATES, ("calibrated", None)]),
    counted=st.sampled_from(["all", "in_bag", "out_of_bag"]),
    recounts=st.booleans(),
)
def test_probabilities_keep_their_order(seed, cls, chosen, counted, recounts):
    (X, y), (other, target) = problem(seed), problem(seed + 1, 60)
    options = {"estimate": "calibrated", "estimation_set": counted, "bootstrap": True}
    forest = small(cls, monotonic_cst=CONSTRAINTS, **options).fit(X, y > 0)
    if recounts:
        forest.recount(other[:30], target[:30] < 0).calibrate(other[30:], target[30:] < 0)
    forest = pickle.loads(pickle.dumps(forest))
    assert_monotonic(lambda rows: forest.predict_proba(rows, *chosen), X)
    np.testing.assert_allclose(forest.predict_proba(X, *chosen).sum(axis=1), 1)


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "absolute_error"])
@given(
    seed=st.integers(0, 2**31),
    cls=st.sampled_from([RandomForestRegressor, fastpet.ExtraTreesRegressor]),
)
def test_numbers_keep_their_order(criterion, seed, cls):
    X, y = problem(seed)
    assert_monotonic(
        small(cls, monotonic_cst=CONSTRAINTS, criterion=criterion).fit(X, y + 20).predict, X
    )


@pytest.mark.parametrize("kind", ["DecisionTreeRegressor", "DecisionTreeClassifier"])
def test_a_constrained_tree_is_scikit_learns(kernel_path, kind):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=(3000, 3)).astype(np.float32), random.uniform(1, 2, 3000)
    y = np.sin(3 * X[:, 0]) + X[:, 0] - X[:, 1] * X[:, 2] + random.normal(size=3000)
    y = y > 0 if "Class" in kind else y
    ours, theirs = (
        getattr(x, kind)(monotonic_cst=CONSTRAINTS, max_depth=4).fit(X, y, weights)
        for x in (fastpet, tree)
    )
    np.testing.assert_allclose(outputs(ours, X), outputs(theirs, X), atol=1e-12)


@pytest.mark.parametrize("cls", [RandomForestClassifier, RandomForestRegressor])
def test_exports_and_explanations_are_of_the_constrained_model(cls):
    X, y = problem(0)
    X = X.astype(np.float32)
    forest = small(cls, monotonic_cst=CONSTRAINTS).fit(X, y > 0)
    found, expected = shap_values(forest, X), outputs(forest, X)
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), expected, atol=1e-12)
    for result in (outputs(to_sklearn(forest), X), run_onnx(forest, X), run_treelite(forest, X)):
        np.testing.assert_allclose(result, expected, atol=1e-12)


@pytest.mark.parametrize("cls", [RandomForestClassifier, RandomForestRegressor])
def test_out_of_bag_results_do_not_see_their_own_label(cls):
    X, y = problem(0)
    name = "oob_prediction_" if cls is RandomForestRegressor else "oob_decision_function_"
    forest = cls(40, monotonic_cst=CONSTRAINTS, oob_score=True, random_state=0)
    first, second = (
        getattr(forest.fit(X, (y > 0) ^ x), name) for x in (False, np.arange(150) == 0)
    )
    np.testing.assert_array_equal(first[0], second[0])
    assert forest.oob_score_ > (0.1 if cls is RandomForestRegressor else 0.62)


def test_constraints_by_name_and_what_cannot_be_constrained(mixed):
    X, y = problem(0)
    frame = pd.DataFrame(X, columns=["up", "down", "free"])
    named = small(RandomForestRegressor, monotonic_cst={"down": -1, "up": 1}).fit(frame, y)
    series = pd.Series({"free": 0, "down": -1, "up": 1})
    assert same_trees(small(RandomForestRegressor, monotonic_cst=series).fit(frame, y), named)
    listed = small(RandomForestRegressor, monotonic_cst=CONSTRAINTS).fit(frame, y)
    np.testing.assert_array_equal(named.predict(frame), listed.predict(frame))
    with pytest.raises(ValueError, match="constraints"):
        fastpet.merge([named, small(RandomForestRegressor, random_state=1).fit(frame, y)])
    refused = {
        "'nope'": {"nope": 1},
        "'plan'.*no order": {"plan": 1},
        "an item for each": [1],
        "-1, 0 and 1": {"age": 2},
    }
    for message, constraints in refused.items():
        with pytest.raises(ValueError, match=message):
            RandomForestClassifier(monotonic_cst=constraints).fit(mixed[0], mixed[1] == "top")
    with pytest.raises(ValueError, match="two classes"):
        RandomForestClassifier(monotonic_cst={"age": 1}).fit(*mixed)
