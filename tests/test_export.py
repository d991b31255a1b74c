"""Exports against the real runtimes."""

from importlib.util import find_spec

import numpy as np
import pandas as pd
import pytest
from twins import LEAF_ESTIMATES, TREE_MODELS, encoded, fit_small, outputs, trees_of

import fastpet
from fastpet import DecisionTreeClassifier, RandomForestClassifier
from fastpet.export import to_onnx, to_treelite

AXIS_MODELS = [cls for cls in TREE_MODELS if cls is not fastpet.ObliqueForestClassifier]
TYPES = {
    "tensor(double)": float,
    "tensor(float)": np.float32,
    "tensor(int64)": np.int64,
    "tensor(bool)": bool,
}


def run_onnx(model, X, *how, feed=None, **options):
    onnx, runtime = pytest.importorskip("onnx"), pytest.importorskip("onnxruntime")
    exported = to_onnx(model, *how, **options)
    onnx.checker.check_model(exported, full_check=True)
    session, feeds = runtime.InferenceSession(exported.SerializeToString()), {"X": X}
    if isinstance(X, pd.DataFrame):
        missing = session.get_modelmeta().custom_metadata_map["missing_text"]
        feed = X if feed is None else feed
        feeds = {
            given.name: feed[[given.name]].to_numpy(TYPES[given.type])
            if given.type in TYPES
            else feed[[given.name]].astype(object).fillna(missing).to_numpy(object)
            for given in session.get_inputs()
        }
    results = session.run(None, feeds)
    if len(results) == 2:
        np.testing.assert_array_equal(results[0], model.predict(X, *how))
    return results[-1]


def run_treelite(model, X, *how):
    gtil = pytest.importorskip("treelite.gtil")
    table = encoded(model, X) if isinstance(X, pd.DataFrame) else X
    result = gtil.predict(to_treelite(model, *how), table)[:, 0]
    return result if hasattr(model, "classes_") else result[:, 0]


RUNTIMES = pytest.mark.parametrize("run", [run_onnx, run_treelite])


@RUNTIMES
@pytest.mark.filterwarnings("ignore:Column .* never saw")
@pytest.mark.parametrize("cls", AXIS_MODELS)
def test_every_model_agrees_on_a_mixed_table(run, cls, mixed):
    model = fit_small(cls, mixed[0][:300], mixed[1][:300])
    X = pd.concat(
        [mixed[0], mixed[0].assign(plan="new", town="newer"), mixed[0].assign(age=np.nan)]
    )
    np.testing.assert_allclose(run(model, X), outputs(model, X), atol=1e-12)


@RUNTIMES
@pytest.mark.parametrize("how", LEAF_ESTIMATES, ids=str)
@pytest.mark.parametrize("n_classes", [1, 2, 3])
def test_every_estimate_agrees(run, data, how, n_classes):
    X, y = data[0], data[1] % n_classes
    forest = fit_small(RandomForestClassifier, X[:200], y[:200], estimation_set="out_of_bag")
    np.testing.assert_allclose(run(forest, X, *how), forest.predict_proba(X, *how), atol=1e-12)


def test_calibration_goes_to_onnx_but_not_to_treelite(mixed):
    forest = fit_small(RandomForestClassifier, *mixed, estimate="calibrated")
    np.testing.assert_allclose(
        run_onnx(forest, mixed[0]), forest.predict_proba(mixed[0]), atol=1e-9
    )
    with pytest.raises(ValueError, match="cannot express"):
        to_treelite(forest)


@RUNTIMES
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_thresholds_and_one_ulp_either_side(run, dtype):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 1)).astype(dtype), random.integers(2, size=200)
    X[:20] = np.nan
    tree = DecisionTreeClassifier().fit(X, y)
    thresholds = trees_of(tree)[0].splits.nodes["threshold"].astype(dtype)
    thresholds = thresholds[np.isfinite(thresholds)]
    near = [np.nextafter(thresholds, dtype(side)) for side in (-np.inf, np.inf)]
    queries = np.concatenate([thresholds, *near, X[:1, 0]])[:, np.newaxis]
    np.testing.assert_allclose(run(tree, queries), tree.predict_proba(queries), atol=1e-7)


@RUNTIMES
def test_categories_that_are_numbers_in_an_array(run):
    random = np.random.default_rng(0)
    X = random.integers([6, 25, 50], size=(600, 3)) * 3.0
    y = (X[:, 0] % 2 + (X[:, 1] % 5 < 2) + random.integers(2, size=600)).astype(int)
    X[random.random(X.shape) < 0.1] = np.nan
    forest = fit_small(RandomForestClassifier, X, y, categorical_features=[0, 1])
    queries = np.vstack([X, X + 1])
    np.testing.assert_allclose(run(forest, queries), forest.predict_proba(queries), atol=1e-12)


def test_onnx_takes_an_arrays_own_type(data, mixed):
    X = (data[0] * 10).astype(np.int64)
    forest = fit_small(RandomForestClassifier, X, data[1] > 0)
    np.testing.assert_array_equal(run_onnx(forest, X), forest.predict_proba(X))
    X = mixed[0][["age", "plan"]].to_numpy(object)
    forest = fit_small(RandomForestClassifier, X, mixed[1])
    np.testing.assert_array_equal(
        run_onnx(forest, X.astype(str).astype(object)), forest.predict_proba(X)
    )


def test_missing_text_has_a_spelling_that_is_no_level():
    X = pd.DataFrame({"_constant0": ["", "None", None] * 3, "empty": np.nan})
    tree = DecisionTreeClassifier().fit(X, [0, 1, 2] * 3)
    np.testing.assert_array_equal(run_onnx(tree, X, missing_text="gap"), np.eye(3)[[0, 1, 2] * 3])
    for chosen, message in {None: "the level 'None'", "": "is a level"}.items():
        with pytest.raises(ValueError, match=message):
            to_onnx(tree, missing_text=chosen)


@RUNTIMES
def test_deep_trees_export_up_to_the_limit(run):
    X, y = np.arange(5003.0)[:, np.newaxis], np.arange(5003) % 2
    tree = DecisionTreeClassifier().fit(X[:5001], y[:5001])
    assert tree.get_depth() == 5000
    np.testing.assert_array_equal(run(tree, X), tree.predict_proba(X))
    with pytest.raises(ValueError, match="limit for export is 5,000"):
        run(DecisionTreeClassifier().fit(X, y), X)


@pytest.mark.parametrize("export", [to_onnx, to_treelite])
def test_what_cannot_be_exported_says_why(export, data):
    with pytest.raises(ValueError, match="oblique"):
        export(fit_small(fastpet.ObliqueForestClassifier, *data))
    with pytest.raises(TypeError, match="pass a member"):
        export(fit_small(fastpet.StackingClassifier, *data))


@pytest.mark.skipif(not find_spec("onnx"), reason="needs onnx")
def test_an_input_may_not_be_named_as_an_output(mixed):
    with pytest.raises(ValueError, match="'label'"):
        to_onnx(fit_small(RandomForestClassifier, mixed[0].assign(label=1), mixed[1]))


@RUNTIMES
@pytest.mark.filterwarnings("ignore:Column .* never saw")
def test_merged_forests_and_ordered_categories_agree(run, mixed):
    X, y = mixed
    X = X.assign(member=pd.Categorical(np.where(X.member, "yes", "no"), ["yes", "?", "no"], True))
    other = X.replace({"trial": "gift", "town a": "town z"})
    merged = fastpet.merge(fit_small(RandomForestClassifier, table, y) for table in (X, other))
    both = pd.concat([X, other, X.assign(member="?")])
    np.testing.assert_allclose(run(merged, both), merged.predict_proba(both), atol=1e-12)


def test_float_inputs_let_a_column_of_integers_have_a_gap(mixed):
    runtime = pytest.importorskip("onnxruntime")
    X, y = mixed[0][["visits", "member"]], mixed[1]
    forest, gappy = fit_small(RandomForestClassifier, X, y), X.astype(float).mask(X > 3)
    exported = to_onnx(forest, float_inputs=True)
    assert len({node.name for node in exported.graph.node}) == len(exported.graph.node)
    session = runtime.InferenceSession(exported.SerializeToString())
    (found,) = session.run(["probabilities"], {name: gappy[[name]].to_numpy() for name in X})
    np.testing.assert_allclose(found, forest.predict_proba(gappy), atol=1e-12)


def test_no_onnx_root_has_children_of_one_number():
    """ONNX Runtime before 1.24 would take such a tree for a lone leaf."""
    pytest.importorskip("onnx")
    X, y = np.arange(8.0)[:, None], [100, 0, 0, 0, 1, 1, 1, 1]  # the root's left child is a leaf
    forest = fastpet.RandomForestRegressor(4, bootstrap=False).fit(X, y)
    (node,) = [x for x in to_onnx(forest).graph.node if x.op_type == "TreeEnsemble"]
    found = {x.name: np.array(x.ints) for x in node.attribute}
    assert (found["nodes_truenodeids"] != found["nodes_falsenodeids"])[found["tree_roots"]].all()
