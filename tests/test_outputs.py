"""Several outputs, and the regression criteria other than squared error."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import ensemble, tree
from sklearn.metrics import r2_score
from twins import LEAF_ESTIMATES, TREE_MODELS, leaf_estimate, same_trees, small

import fastpet
from fastpet import DecisionTreeRegressor, RandomForestClassifier, RandomForestRegressor


@pytest.fixture
def labelled(data):
    X, y = data
    return X.astype(np.float32), np.c_[y, X[:, 0] > 0, np.digitize(X[:, 1], [-1, 0, 1])]


@pytest.mark.filterwarnings("ignore:The first tree's error")
@pytest.mark.parametrize(
    "cls", [x for x in TREE_MODELS if x().__sklearn_tags__().target_tags.multi_output]
)
def test_every_ensemble_learns_and_keeps_several_outputs(cls, labelled, tmp_path):
    X, Y = labelled
    model = small(cls).fit(X, Y)
    assert model.n_outputs_ == 3
    assert model.score(X, Y) > 0.6
    fastpet.save(model, tmp_path / "model")
    for twin in (fastpet.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(twin.predict(X), model.predict(X))


@pytest.mark.parametrize("criterion", ["gini", "entropy"])
@pytest.mark.parametrize(
    "class_weight",
    [None, "balanced", [{0: 3, 1: 1, 2: 1}, {0: 1, 1: 2}, dict.fromkeys(range(4), 1)]],
)
def test_a_classification_tree_is_scikit_learns(labelled, criterion, class_weight):
    options = {"criterion": criterion, "class_weight": class_weight, "max_depth": 3}
    ours, theirs = (x.DecisionTreeClassifier(**options).fit(*labelled) for x in (fastpet, tree))
    X = labelled[0]
    assert ours.n_classes_ == list(theirs.n_classes_)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(np.hstack(ours.predict_proba(X)), np.hstack(theirs.predict_proba(X)))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-12)


@pytest.mark.parametrize("criterion", ["squared_error", "poisson", "absolute_error"])
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_a_regression_tree_is_scikit_learns(regression_data, criterion, n_outputs):
    X, y = regression_data[0].astype(np.float32), np.abs(regression_data[1])
    y = y if n_outputs == 1 else np.c_[y, np.exp(3 * X[:, 7])]
    weights = np.random.default_rng(0).integers(1, 4, len(y))
    options = {"criterion": criterion, "max_depth": 3, "min_impurity_decrease": 0.02}
    ours, theirs = (x.DecisionTreeRegressor(**options).fit(X, y, weights) for x in (fastpet, tree))
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X))
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-9)


@pytest.mark.parametrize(("estimate", "m"), [*LEAF_ESTIMATES, ("m", "n_classes")])
def test_every_estimate_works_for_each_output(labelled, estimate, m):
    X, Y = labelled
    options = {"estimate": estimate, "m": m or 2, "oob_score": True, "min_samples_leaf": 4}
    forest = RandomForestClassifier(25, random_state=0, **options).fit(X, Y)
    leaves, found = forest.apply(X), forest.predict_proba(X)
    unseen = np.array([~np.isin(np.arange(len(X)), bag) for bag in forest.estimators_samples_]).T
    for output, y in enumerate(Y.T):
        width = y.max() + 1
        how = estimate, width if m == "n_classes" else m, np.bincount(y) / len(y)
        for row in range(5):
            counts = (leaves == leaves[row]).T @ np.eye(width)[y]
            expected = np.mean([leaf_estimate(x, *how) for x in counts], axis=0)
            np.testing.assert_allclose(found[output][row], expected, atol=1e-12)
            others = counts[unseen[row]] - np.eye(width)[y[row]]
            expected = np.mean([leaf_estimate(x, *how) for x in others], axis=0)
            left_out = forest.oob_decision_function_[row, :width, output]
            np.testing.assert_allclose(left_out, expected, atol=1e-12)
    winners = forest.oob_decision_function_.argmax(axis=1)
    assert forest.oob_score_ == (winners == Y).all(axis=1).mean()


def test_each_output_is_calibrated_and_recounted(labelled):
    X, Y = labelled
    forest = RandomForestClassifier(40, estimate="calibrated", random_state=0).fit(X[:150], Y[:150])
    for model in (forest, pickle.loads(pickle.dumps(forest)).calibrate(X[150:220], Y[150:220])):
        sharp, raw = (model.predict_proba(X[220:], x)[1] for x in ("calibrated", "frequency"))
        assert sharp[np.arange(80), Y[220:, 1]].mean() > raw[np.arange(80), Y[220:, 1]].mean()
    before = forest.predict_proba(X, "frequency")
    flipped = np.c_[Y[:, 0], 1 - Y[:, 1], Y[:, 2]]
    after = forest.recount(X[:150], flipped[:150]).predict_proba(X, "frequency")
    np.testing.assert_allclose(after[0], before[0])
    np.testing.assert_allclose(after[1], before[1][:, ::-1])


def test_multi_label_results_have_scikit_learns_shapes(labelled):
    X, Y = labelled[0], (labelled[1] > 0).astype(int)
    for name in ("RandomForestClassifier", "RandomForestRegressor"):
        ours, theirs = (getattr(x, name)(40, oob_score=True).fit(X, Y) for x in (fastpet, ensemble))
        attribute = "oob_decision_function_" if "Class" in name else "oob_prediction_"
        assert getattr(ours, attribute).shape == getattr(theirs, attribute).shape
        assert ours.predict(X).shape == theirs.predict(X).shape
    assert ours.oob_score_ == r2_score(Y, ours.oob_prediction_)


def test_a_frame_of_labels_keeps_each_columns_type(labelled):
    X, Y = labelled
    frame = pd.DataFrame({"word": np.array(["a", "b", "c"])[Y[:, 0]], "flag": Y[:, 1] > 0})
    model = fastpet.DecisionTreeClassifier().fit(X, frame)
    assert model.predict(X).tolist() == frame.to_numpy().tolist()
    assert model.score(X, frame) == 1


@pytest.mark.parametrize("class_weight", [{0: 2}, [{0: 2}]])
def test_class_weights_must_match_the_outputs(labelled, class_weight):
    with pytest.raises(ValueError, match="list of as many dicts"):
        RandomForestClassifier(class_weight=class_weight).fit(*labelled)


def test_tools_for_one_output_say_so(labelled):
    forest, (X, Y) = small(RandomForestClassifier).fit(*labelled), labelled
    for call in (
        lambda: fastpet.inspection.shap_values(forest, X),
        lambda: fastpet.inspection.tree_text(forest),
        lambda: fastpet.inspection.oob_permutation_importance(forest, X, Y),
        lambda: fastpet.evaluation.oob_curve(forest, X, Y),
        lambda: fastpet.evaluation.compare_estimates(forest, X, Y),
        lambda: fastpet.export.to_onnx(forest),
        lambda: fastpet.export.to_treelite(forest),
        lambda: fastpet.distributed.predict(forest, X),
        lambda: fastpet.StackingClassifier().fit(X, Y),
    ):
        with pytest.raises(ValueError, match="outputs"):
            call()


def test_friedman_mse_is_squared_error(regression_data):
    trees = (small(RandomForestRegressor, criterion=x) for x in ("friedman_mse", "squared_error"))
    assert same_trees(*(forest.fit(*regression_data) for forest in trees))


@pytest.mark.parametrize(("y", "message"), [([1, -1], "y has -1"), ([0, 0], "only zeros")])
def test_poisson_refuses_what_cannot_be_counts(y, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeRegressor(criterion="poisson").fit([[0], [1]], y)


@pytest.mark.parametrize(
    ("weights", "median"),
    [([1, 1, 1, 1], 6), ([1, 1, 0, 1], 2), ([4, 1, 1, 1], 1), ([0.1, 0.2, 0, 0.3], 51)],
)
def test_a_leaf_holds_the_weighted_median(weights, median):
    leaf = DecisionTreeRegressor(criterion="absolute_error")
    assert leaf.fit(np.zeros((4, 1)), [1, 2, 10, 100], weights).predict([[0]]) == median
