"""`tree_`, the tools that read it, and conversions in both directions."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn import ensemble, tree
from sklearn.base import clone
from sklearn.inspection import partial_dependence
from twins import fit_small, outputs, small

import fastpet
from fastpet import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor
from fastpet.export import to_sklearn

FORESTS = [
    "RandomForestClassifier",
    "RandomForestRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
]
TREES = ["DecisionTreeClassifier", "DecisionTreeRegressor"]


def counterpart(name):
    return getattr(tree if name in TREES else ensemble, name)


@pytest.fixture
def singles(data):
    return data[0].astype(np.float32), data[1]


@pytest.mark.parametrize(
    "criterion", ["gini", "entropy", "squared_error", "poisson", "absolute_error"]
)
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_the_arrays_and_the_pruning_path_are_scikit_learns(singles, criterion, n_outputs):
    X, name = singles[0], TREES[criterion not in ("gini", "entropy")]
    y = (
        np.c_[singles[1], X[:, 0] > 0]
        if "Class" in name
        else np.exp(X[:, :2].astype(float) / 3) + X[:, 2:4] ** 2
    )
    y, weights = y[:, 0] if n_outputs == 1 else y, np.random.default_rng(0).uniform(1, 2, 300)
    ours, theirs = (
        cls(criterion=criterion, max_depth=3, min_samples_leaf=9).fit(X, y, weights)
        for cls in (getattr(fastpet, name), counterpart(name))
    )
    if criterion == "absolute_error" and sklearn.__version__.startswith("1.6."):
        pytest.skip("this version's weighted absolute errors are a little too large")
    ours = pickle.loads(pickle.dumps(ours))
    a, b = (
        np.lexsort((x.tree_.weighted_n_node_samples.round(9), x.tree_.feature))
        for x in (ours, theirs)
    )
    for array in (
        "feature",
        "threshold",
        "value",
        "impurity",
        "n_node_samples",
        "weighted_n_node_samples",
    ):
        np.testing.assert_allclose(
            getattr(ours.tree_, array)[a], getattr(theirs.tree_, array)[b], 1e-6, 1e-9
        )
    np.testing.assert_array_equal(ours.tree_.apply(X), ours.apply(X, check_input=False))
    paths = [x.cost_complexity_pruning_path(X, y, weights) for x in (ours, theirs)]
    np.testing.assert_allclose(list(paths[0].values()), list(paths[1].values()), atol=1e-9)
    sizes = [
        ours.set_params(ccp_alpha=x).fit(X, y, weights).get_n_leaves() for x in paths[0].ccp_alphas
    ]
    assert sizes == sorted(set(sizes), reverse=True)
    assert sizes[-1] == 1


def test_views_show_their_parameters_and_cannot_be_changed(data):
    forest = fit_small(RandomForestClassifier, *data, criterion="entropy", max_depth=3)
    forest.set_params(max_depth=9)
    assert (forest[0].criterion, forest[0].max_depth, forest[0].max_features_) == ("entropy", 3, 2)
    assert (forest.estimator.max_depth, forest.estimator_.max_depth) == (9, 3)
    assert forest.estimators_[5] is forest[5]  # made once, and so found in constant time
    assert clone(forest[0]).fit(*data).get_depth() == 3
    assert not hasattr(forest[0], "n_estimators")
    with pytest.raises(TypeError, match="read-only"):
        del forest.estimators_[5:]
    assert len(forest.estimators_[:3] + forest.estimators_) == 11


def test_a_seed_gives_one_forest_on_a_table_that_is_mostly_stored(singles):
    import scipy.sparse as sp

    X, y = np.maximum(singles[0], 0), singles[1]
    dense, sparse = (fit_small(RandomForestClassifier, x, y) for x in (X, sp.csr_array(X)))
    np.testing.assert_array_equal(dense.predict_proba(X), sparse.predict_proba(X))


@pytest.mark.parametrize("name", FORESTS + TREES)
def test_shap_and_treelite_read_the_same_model(singles, name):
    shap, treelite = pytest.importorskip("shap"), pytest.importorskip("treelite")
    X, y = singles
    X[::7, 2] = np.nan
    model = fit_small(getattr(fastpet, name), X, y)
    theirs = shap.TreeExplainer(model).shap_values(X[:20])
    np.testing.assert_allclose(
        theirs, fastpet.inspection.shap_values(model, X[:20]).values, atol=1e-9
    )
    if name in FORESTS:
        found = treelite.gtil.predict(treelite.sklearn.import_model(model), X)
        np.testing.assert_allclose(
            found.reshape(outputs(model, X).shape), outputs(model, X), atol=1e-6
        )


def test_scikit_learns_drawings_are_those_of_its_own_tree(singles):
    pytest.importorskip("matplotlib")
    ours, theirs = (x.DecisionTreeClassifier(max_depth=2).fit(*singles) for x in (fastpet, tree))
    assert tree.export_text(ours, show_weights=True) == tree.export_text(theirs, show_weights=True)
    drawn = [[x.get_text() for x in tree.plot_tree(model)] for model in (ours, theirs)]
    assert drawn[0] == drawn[1]
    assert tree.export_graphviz(fit_small(RandomForestRegressor, *singles)[0]).count("->") > 50


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FORESTS[:2] + TREES)
def test_eli5_explains(singles, name):
    eli5, (X, y) = pytest.importorskip("eli5"), singles
    model = fit_small(getattr(fastpet, name), X, y, max_depth=3)
    best = eli5.explain_weights(model).feature_importances.importances[0]
    assert best.feature == f"x{model.feature_importances_.argmax()}"
    parts = eli5.explain_prediction(model, X[0]).targets[0].feature_weights
    assert sum(x.weight for x in parts.pos + parts.neg) == pytest.approx(
        outputs(model, X[:1]).flat[0]
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", TREES)
def test_dtreeviz_follows_a_row(singles, name):
    dtreeviz, (X, y) = pytest.importorskip("dtreeviz"), singles
    model = getattr(fastpet, name)(max_depth=2).fit(X, y)
    shown = dtreeviz.model(model, X, y, feature_names=list("abcdefgh"), target_name="y")
    assert shown.shadow_tree.predict_path(X[0])[-1].id == model.apply(X[:1])[0]
    assert "digraph" in shown.view().dot


def test_no_tool_gets_another_model_in_silence(mixed, singles):
    dated = pd.DataFrame({"day": np.arange(9).astype("M8[D]").astype("M8[s]")})
    refused = {
        "'plan'|'town'": fit_small(RandomForestClassifier, *mixed)[0],
        "oblique": fit_small(fastpet.ObliqueForestClassifier, *singles)[0],
        "calibrated": fit_small(RandomForestClassifier, *singles, estimate="calibrated")[0],
        "'day'.*dates": DecisionTreeClassifier().fit(dated, np.arange(9) % 2),
    }
    for reason, model in refused.items():
        with pytest.raises(ValueError, match=f"({reason}).*fastpet.inspection"):
            tree.export_text(model)
    with pytest.raises(ValueError, match="float32"):
        _ = DecisionTreeClassifier().fit([[1.7e9], [1.7e9 + 1]], [0, 1]).tree_
    with pytest.raises(ValueError, match="weighted vote"):
        to_sklearn(fit_small(fastpet.AdaBoostM1Classifier, *singles))


def test_partial_dependence_by_recursion_is_scikit_learns(regression_data, mixed):
    theirs = ensemble.RandomForestRegressor(5, random_state=0).fit(*regression_data)
    found = [
        partial_dependence(x, regression_data[0], [3, 0], grid_resolution=6)["average"]
        for x in (fastpet.from_sklearn(theirs), theirs)
    ]
    np.testing.assert_allclose(*found)
    X = mixed[0].fillna({"plan": "none"})
    forest = fit_small(RandomForestRegressor, X, X.plan == "pro")
    by_level = partial_dependence(forest, X, ["plan"], categorical_features=["plan"])
    np.testing.assert_allclose(by_level["average"][0], 1.5 * (by_level["grid_values"][0] == "pro"))


@pytest.mark.parametrize("name", FORESTS + TREES)
@pytest.mark.parametrize("n_outputs", [1, 2])
def test_conversions_predict_the_same_both_ways(data, name, n_outputs, tmp_path):
    X, y = data[0].copy(), data[1] if n_outputs == 1 else np.c_[data[1], data[0][:, 0] > 0]
    X[::7, 2] = np.nan
    theirs = small(counterpart(name), min_samples_leaf=2).fit(X, y, np.arange(300) % 3 + 0.5)
    first = getattr(theirs, "estimators_", [theirs])[0].tree_
    close = np.tile(X[:1], (41, 1))  # float64 rows on and around the root's threshold
    close[:, first.feature[0]] = first.threshold[0] * (1 + 1e-8 * np.arange(-20, 21))
    rows = np.r_[X, close, np.where(np.eye(8), np.nan, X[:8])]
    fastpet.save(fastpet.from_sklearn(theirs), tmp_path / "model")
    ours = fastpet.load(tmp_path / "model")
    assert type(ours) is getattr(fastpet, name)
    back = to_sklearn(ours)
    assert type(back) is counterpart(name)
    for model in (ours, pickle.loads(pickle.dumps(back))):
        for a, b in zip(outputs(model, rows), outputs(theirs, rows), strict=True):
            np.testing.assert_allclose(a, b, atol=1e-14)
        np.testing.assert_allclose(model.feature_importances_, theirs.feature_importances_)
    if n_outputs == 1:
        from test_export import run_onnx, run_treelite

        for run in (run_onnx, run_treelite):
            np.testing.assert_allclose(run(ours, rows), outputs(theirs, rows), atol=1e-12)


def test_from_sklearn_names_what_it_does_not_take(data):
    with pytest.raises(TypeError, match=r"not .*AdaBoostClassifier"):
        fastpet.from_sklearn(ensemble.AdaBoostClassifier())
    with pytest.raises(ValueError, match="not fitted"):
        fastpet.from_sklearn(ensemble.RandomForestClassifier())


@pytest.mark.parametrize("cls", [RandomForestClassifier, fastpet.AdaptiveBaggingRegressor])
def test_skl2onnx_takes_a_converted_model(singles, cls):
    skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    X, model = singles[0], fit_small(cls, *singles)
    options = {"zipmap": False} if cls is RandomForestClassifier else None
    graph = skl2onnx.to_onnx(to_sklearn(model), X[:1], options=options)
    found = runtime.InferenceSession(graph.SerializeToString()).run(None, {"X": X})[-1]
    np.testing.assert_allclose(found.squeeze(), outputs(model, X), atol=1e-5)


@pytest.mark.parametrize("name", FORESTS)
def test_a_saved_model_is_under_a_fifteenth_of_scikit_learns_pickle(name, tmp_path):
    X = np.random.default_rng(0).normal(size=(3000, 6)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + X[:, 2].astype(float) / 3
    models = [
        cls(40).fit(X[:, :2], y > 0 if "Class" in name else y)
        for cls in (getattr(fastpet, name), counterpart(name))
    ]
    fastpet.save(models[0], tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < len(pickle.dumps(models[1])) / 15
