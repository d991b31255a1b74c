"""No other library gets a different model in silence."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import ensemble, tree
from sklearn.inspection import partial_dependence
from test_export import run_onnx
from twins import small

import fastpet
from fastpet import RandomForestClassifier, RandomForestRegressor, from_sklearn
from fastpet.export import to_sklearn, to_treelite


def test_negative_weights_are_refused(data):
    weights = np.where(np.arange(300) % 5, 1, -2)
    with pytest.raises(ValueError, match="negative"):
        from_sklearn(ensemble.ExtraTreesClassifier(5, random_state=0).fit(*data, weights))


def test_constraints_and_class_weights_come_over_from_scikit_learn(data):
    X, y = data[0], data[1] == 0
    options = {"monotonic_cst": [1] + [0] * 7, "class_weight": {False: 1, True: 4}}
    source = ensemble.RandomForestClassifier(8, random_state=0, **options).fit(X[:200], y[:200])
    model = from_sklearn(source)
    np.testing.assert_allclose(model.predict_proba(X), source.predict_proba(X), atol=1e-12)
    model.recount(X[200:], y[200:])
    assert model._fitted.model.forest.totals[0].tolist() == (np.bincount(y[200:]) * [1, 4]).tolist()
    higher = X + np.eye(8)[0]
    assert (model.predict_proba(higher) - model.predict_proba(X))[:, 1].min() > -1e-12


def test_labels_and_importances_go_back_to_scikit_learn(data):
    X, y = data
    labels = pd.DataFrame({"number": y, "text": np.array(["a", "bb", "ccc"])[y]})
    model = small(RandomForestClassifier).fit(X, labels)
    assert to_sklearn(model).predict(X).tolist() == model.predict(X).tolist()
    np.testing.assert_allclose(to_sklearn(model).feature_importances_, model.feature_importances_)


def test_treelite_is_told_what_an_absent_cell_means(data):
    gtil = pytest.importorskip("treelite.gtil")
    X = sp.csr_matrix(np.where(np.abs(data[0]) > 1, data[0], 0))
    model = small(RandomForestClassifier).fit(X, data[1])
    with pytest.raises(ValueError, match="sparse_rows"):
        to_treelite(model)
    for sparse_rows, rows in ((True, X), (False, X.toarray())):
        found = gtil.predict(to_treelite(model, sparse_rows=sparse_rows), rows)[:, 0]
        np.testing.assert_allclose(found, model.predict_proba(X))


@pytest.mark.parametrize("types", [(np.float32, np.float64), (np.float64, np.float32)])
def test_onnx_matches_levels_through_float32(types):
    trained, served = (pd.DataFrame({"c": np.array([0.1, 0.2, 0.7] * 3, x)}) for x in types)
    model = fastpet.DecisionTreeClassifier(categorical_features=["c"]).fit(trained, [0, 1, 2] * 3)
    np.testing.assert_array_equal(run_onnx(model, served), np.eye(3)[[0, 1, 2] * 3])


def test_scikit_learns_partial_dependence_finds_a_column_that_has_moved(regression_data):
    X = pd.DataFrame(regression_data[0]).add_prefix("x")
    model = small(RandomForestRegressor).fit(X, regression_data[1])
    first, second = (partial_dependence(model, x, ["x3"])["average"] for x in (X, X.iloc[:, ::-1]))
    np.testing.assert_array_equal(first, second)


def test_a_tree_balances_classes_as_scikit_learns_does(data):
    weights = 1 + 3 * (data[1] == 0) * (np.arange(300) % 2)
    ours, theirs = (
        module.DecisionTreeClassifier(class_weight="balanced", max_depth=2).fit(*data, weights)
        for module in (fastpet, tree)
    )
    np.testing.assert_allclose(ours.predict_proba(data[0]), theirs.predict_proba(data[0]))
