import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from twins import (
    LEAF_ESTIMATES,
    TREE_MODELS,
    child,
    column_at,
    counts_for,
    encoded,
    fit_small,
    leaf_estimate,
    outputs,
    path,
    reaches,
    shapley_interactions,
    shapley_values,
    small,
    trees_of,
)

import fastpet
from fastpet import DecisionTreeClassifier, RandomForestClassifier
from fastpet._engine.draws import uniforms
from fastpet._model.bags import draw_seed
from fastpet.inspection import (
    oob_permutation_importance,
    proximity,
    shap_interaction_values,
    shap_values,
    tree_text,
)

AXIS_MODELS = [cls for cls in TREE_MODELS if cls is not fastpet.ObliqueForestClassifier]


@pytest.mark.parametrize(
    ("cls", "metric"),
    [
        (RandomForestClassifier, "error_rate"),
        (RandomForestClassifier, "brier_score"),
        (fastpet.ObliqueForestClassifier, "brier_score"),
        (fastpet.RandomForestRegressor, "squared_error"),
    ],
)
def test_importance_matches_shuffling_each_column(mixed, cls, metric):
    frame, y = mixed[0][:120], np.unique(mixed[1][:120], return_inverse=True)[1]
    weights = np.arange(120) % 3.0
    forest = small(cls, n_estimators=3, min_samples_leaf=3).fit(frame, y, weights)
    X, kinds, expected = encoded(forest, frame), forest._fitted.schema.kinds, []
    for tree, bag in zip(trees_of(forest), forest.estimators_samples_, strict=True):
        in_bag, mask = np.bincount(bag, minlength=120) * weights, reaches(tree, kinds, X)
        rows = np.flatnonzero((in_bag == 0) & (weights > 0))
        donors = rows[np.argsort(uniforms(draw_seed(7) ^ tree.seed, len(rows)))]
        losses = np.zeros((6, len(rows)))
        for feature, place in np.ndindex(losses.shape):  # the last shuffles nothing
            row = np.where(np.arange(5) == feature, X[donors[place]], X[rows[place]])
            counts, label = counts_for(path(tree, kinds, row), mask, y, in_bag, 3), y[rows[place]]
            losses[feature, place] = {
                "error_rate": 1 - leaf_estimate(counts, "vote", 0, 0)[label],
                "brier_score": ((counts / counts.sum() - np.eye(3)[label]) ** 2).sum(),
                "squared_error": (counts @ [0, 1, 2] / counts.sum() - label) ** 2,
            }[metric]
        expected.append(np.average(losses[:5] - losses[5], axis=1, weights=weights[rows]))
    found = oob_permutation_importance(
        forest, frame, y, metric, sample_weight=weights, random_state=7
    )
    np.testing.assert_allclose(found.importances.T, expected, atol=1e-12)
    np.testing.assert_allclose(
        found.standard_errors, np.std(expected, axis=0, ddof=1) / 3**0.5, atol=1e-12
    )


def test_an_identifier_is_unimportant(mixed):
    X, y = mixed[0].assign(id=[f"row {i}" for i in range(400)], noise=uniforms(0, 400)), mixed[1]
    found = oob_permutation_importance(
        RandomForestClassifier(n_jobs=2, random_state=0).fit(X, y), X, y
    )
    assert found.importances_mean[0] > 0.1
    assert np.abs(found.importances_mean[-2:]).max() < 0.01
    assert str(found).splitlines()[1].startswith("age")


def test_importance_refuses_other_rows_and_models_with_none_left_out(data):
    X, y = data
    forest = fit_small(RandomForestClassifier, X, y)
    np.testing.assert_array_equal(
        *(oob_permutation_importance(forest, x, y).importances for x in (X, sp.csr_array(X)))
    )
    for other in [(X[::-1], y[::-1]), (X[:100], y[:100]), (X, 2 - y)]:
        with pytest.raises(ValueError, match="not the training rows"):
            oob_permutation_importance(forest, *other)
    for cls in (fastpet.ExtraTreesClassifier, fastpet.ArcX4Classifier, DecisionTreeClassifier):
        with pytest.raises(ValueError, match="no out-of-bag rows"):
            oob_permutation_importance(fit_small(cls, X, y), X, y)
    with pytest.raises(ValueError, match="metric"):
        oob_permutation_importance(forest, X, y, "squared_error")


@given(seed=st.integers(0, 2**31), chosen=st.sampled_from(LEAF_ESTIMATES), recounts=st.booleans())
def test_shap_values_match_the_definition(mixed, seed, chosen, recounts):
    frame, y = mixed[0][:60], np.unique(mixed[1][:60], return_inverse=True)[1]
    forest = RandomForestClassifier(1, random_state=seed).fit(frame, y)
    counted = np.arange(60) < (12 if recounts else 60)
    forest.recount(frame, y, counted * 1.0)
    (tree,), kinds, X = trees_of(forest), forest._fitted.schema.kinds, encoded(forest, frame)
    mask, prior, row = reaches(tree, kinds, X), np.bincount(y, counted) / counted.sum(), seed % 60
    covers = counted * 1 @ mask

    def expectation(known, nodes=(0,)):
        offset = int(tree.splits.nodes["offset"][node := nodes[-1]])
        if not offset:
            return leaf_estimate(counts_for(nodes, mask, y, counted, 3), *chosen, prior)
        if column_at(tree, 5, node) in known or not covers[node]:
            return expectation(known, (*nodes, child(tree, kinds, node, X[row])))
        sides = (node + offset, node + offset + 1)
        return (
            sum(covers[side] * expectation(known, (*nodes, side)) for side in sides) / covers[node]
        )

    found = shap_values(forest, frame, *chosen)
    np.testing.assert_allclose(found.values[row], shapley_values(expectation, 5), atol=1e-12)
    np.testing.assert_allclose(found.base_values[row], expectation(()), atol=1e-12)
    pairs = shap_interaction_values(forest, frame, *chosen)
    np.testing.assert_allclose(pairs[row], shapley_interactions(expectation, 5), atol=1e-12)
    np.testing.assert_array_equal(shap_interaction_values(forest, frame[:1], *chosen), pairs[:1])


@pytest.mark.parametrize("cls", AXIS_MODELS)
def test_shap_values_add_up_for_every_model(cls, mixed):
    model = fit_small(cls, *mixed)
    found = shap_values(model, mixed[0][:37])
    np.testing.assert_allclose(
        found.base_values + found.values.sum(axis=1), outputs(model, mixed[0][:37]), atol=1e-12
    )
    assert found.feature_names == mixed[0].columns.tolist()


def test_shap_values_add_up_at_depth_150():
    X, y = sp.eye_array(300, format="csr"), np.arange(300) % 2
    tree = DecisionTreeClassifier(random_state=0).fit(X, y)
    assert tree.get_depth() >= 150
    found = shap_values(tree, X)
    assert (
        np.abs(found.base_values + found.values.sum(axis=1) - tree.predict_proba(X)).max() < 1e-11
    )


def test_shap_values_match_the_shap_package_and_feed_its_plots(data):
    shap = pytest.importorskip("shap")
    from sklearn.tree import DecisionTreeClassifier as SklearnTree

    X, y = data[0].astype(np.float32), data[1]
    ours = shap_values(DecisionTreeClassifier(max_depth=3).fit(X, y), X)
    theirs = shap.TreeExplainer(SklearnTree(max_depth=3).fit(X, y))(X)
    np.testing.assert_allclose(ours.values, theirs.values, atol=1e-12)
    np.testing.assert_allclose(
        shap_interaction_values(DecisionTreeClassifier(max_depth=3).fit(X, y), X),
        shap.TreeExplainer(SklearnTree(max_depth=3).fit(X, y)).shap_interaction_values(X),
        atol=1e-12,
    )
    explanation = shap.Explanation(
        ours.values, ours.base_values, X, feature_names=ours.feature_names
    )
    axes = shap.plots.waterfall(explanation[0, :, 1], show=False).figure.axes[0]
    assert any("x4" in label.get_text() for label in axes.get_yticklabels())


def test_a_calibrated_forest_is_explained_before_calibration(data):
    forest = fit_small(RandomForestClassifier, *data, estimate="calibrated", n_jobs=2)
    found = shap_values(forest, data[0])
    assert found.estimate == "frequency"
    np.testing.assert_allclose(
        found.base_values + found.values.sum(axis=1),
        forest.predict_proba(data[0], "frequency"),
        atol=1e-12,
    )


def test_what_cannot_be_explained_says_why(data):
    with pytest.raises(ValueError, match="oblique"):
        shap_values(fit_small(fastpet.ObliqueForestClassifier, *data), data[0])
    with pytest.raises(TypeError, match="pass a member"):
        shap_values(fit_small(fastpet.StackingClassifier, *data), data[0])


@pytest.mark.parametrize("block_pairs", [50, 10**6])
def test_proximity_is_the_share_of_shared_leaves(mixed, monkeypatch, block_pairs):
    monkeypatch.setattr("fastpet.inspection._proximity.BLOCK_PAIRS", block_pairs)
    X, forest = mixed[0][:80], fit_small(RandomForestClassifier, *mixed, max_depth=3)
    expected = (forest.apply(X)[:, np.newaxis] == forest.apply(X)).mean(axis=2)
    np.testing.assert_array_equal(proximity(forest, X).toarray(), expected)
    np.testing.assert_array_equal(proximity(forest, X[:9], X[20:]).toarray(), expected[:9, 20:])
    nearest = proximity(forest, X, n_neighbors=4)
    assert nearest.nnz == 4 * 80
    assert (nearest.diagonal() == 1).all()
    np.testing.assert_array_equal(np.sort(nearest.toarray())[:, -4:], np.sort(expected)[:, -4:])


def test_tree_text_has_names_levels_and_counts():
    X = pd.DataFrame({"plan": list("aabbbccc"), "age": [1, 2, 1, 2, 3, 1, 2, np.nan]})
    tree = DecisionTreeClassifier().fit(X, ["no", "no", "yes", "yes", "yes", "no", "no", "odd"])
    assert tree_text(tree).splitlines() == [
        "all rows",
        "|  plan in ['b'] -> yes: 3",
        "|  plan in ['a', 'c'] or missing",
        "|  |  age is present -> no: 4",
        "|  |  age is missing -> odd: 1",
    ]
    assert tree_text(tree, max_depth=0) == "all rows ... -> no: 4, odd: 1, yes: 3"


def test_tree_text_gives_thresholds_in_full():
    tree = DecisionTreeClassifier().fit([[1700000000000001], [1700000000000003]], [0, 1])
    assert "x0 <= 1700000000000002 " in tree_text(tree)


def test_tree_text_writes_dates_and_keeps_names_on_one_line():
    X = pd.DataFrame({"a\nb": pd.to_datetime(["2024-01-01", "2024-01-03"])})
    lines = tree_text(fastpet.DecisionTreeRegressor().fit(X, [1.5, 4])).splitlines()
    assert lines[1] == r"|  'a\nb' <= 2024-01-02 -> mean 1.5, weight 1"


@pytest.mark.parametrize("cls", TREE_MODELS)
def test_tree_text_has_a_line_for_each_node(cls, mixed):
    model = fit_small(cls, *mixed)
    assert len(tree_text(model, -1).splitlines()) == len(trees_of(model)[-1].splits.nodes)
