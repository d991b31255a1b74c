"""The forests of random splits."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn import ensemble
from sklearn.metrics import roc_auc_score
from test_export import run_onnx
from twins import path, trees_of

from fastpet import IsolationForest, RandomTreesEmbedding
from fastpet.inspection import shap_values


@pytest.fixture
def cloud():
    random = np.random.default_rng(0)
    X = np.r_[random.normal(size=(950, 4)), random.uniform(-5, 5, size=(50, 4))]
    return X, np.arange(1000) >= 950


def steps_to_isolate(n):
    return 2 * (np.log(n - 1) + np.euler_gamma) - 2 * (n - 1) / n if n > 2 else n - 1


def test_a_score_follows_from_the_lengths_of_the_paths(cloud):
    X = cloud[0]
    model, lengths = IsolationForest(n_estimators=5, max_samples=64, random_state=0).fit(X), []
    for tree, drawn in zip(trees_of(model), model.estimators_samples_, strict=True):
        assert len(set(drawn)) == 64
        assert tree.splits.depth <= 6
        ends = [path(tree, [0] * 4, row)[-1] for row in X[drawn]]
        paths = [path(tree, [0] * 4, row) for row in X[::25]]
        lengths.append([len(x) - 1 + steps_to_isolate(ends.count(x[-1])) for x in paths])
    expected = -(2 ** -(np.mean(lengths, axis=0) / steps_to_isolate(64)))
    np.testing.assert_allclose(model.score_samples(X[::25]), expected)
    np.testing.assert_allclose(model.estimators_[0].predict(X[::25]), lengths[0])


def test_scores_and_signs_are_scikit_learns(cloud):
    X, is_odd = cloud
    ours, theirs = (
        cls(random_state=0).fit(X) for cls in (IsolationForest, ensemble.IsolationForest)
    )
    assert np.abs(ours.score_samples(X) - theirs.score_samples(X)).mean() < 0.02
    assert roc_auc_score(is_odd, -ours.decision_function(X)) > 0.95
    assert (ours.offset_, ours.max_samples_) == (-0.5, 256)
    assert np.array_equal(ours.predict(X) == -1, ours.decision_function(X) < 0)
    assert theirs.get_params().items() <= IsolationForest(random_state=0).get_params().items()


def test_each_parameter_has_its_effect(cloud):
    def fit(**parameters):
        return IsolationForest(n_estimators=10, random_state=0, **parameters).fit(cloud[0])

    assert np.mean(fit(contamination=0.2).predict(cloud[0]) == -1) == pytest.approx(0.2, abs=0.002)
    assert fit(max_samples=0.1).max_samples_ == 100
    assert len(set(fit(bootstrap=True).estimators_samples_[0])) < 256
    assert {len(tree.features) for tree in trees_of(fit(max_features=2))} == {2}
    with pytest.warns(UserWarning, match="only 1000 rows"):
        assert fit(max_samples=5000).max_samples_ == 1000
    more = fit(warm_start=True).set_params(n_estimators=20).fit(cloud[0])
    whole = IsolationForest(n_estimators=20, random_state=0).fit(cloud[0])
    assert np.array_equal(more.score_samples(cloud[0]), whole.score_samples(cloud[0]))


def test_weights_count_as_rows(cloud):
    X, is_odd = cloud
    without, plain, heavy = (
        IsolationForest(random_state=0).fit(X, sample_weight=np.where(is_odd, weight, 1))
        for weight in (0, 1, 50)
    )
    assert max(map(max, without.estimators_samples_)) < 950
    assert heavy.score_samples(X[is_odd]).mean() > plain.score_samples(X[is_odd]).mean() + 0.05


def test_trees_draw_from_all_over_a_long_table():
    X = np.arange(200_000.0)[:, np.newaxis]
    drawn = np.concatenate(IsolationForest(random_state=0).fit(X).estimators_samples_)
    assert np.bincount(drawn // 20_000) == pytest.approx([2560] * 10, rel=0.15)


def test_a_frame_is_scored_explained_and_exported():
    random = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "size": np.where(random.random(600) < 0.1, np.nan, random.normal(size=600)),
            "plan": random.choice(["a", "b", "c"], 600),
            "town": random.choice(list("abcdefghijklmn"), 600),
        }
    )
    X.loc[0, "plan"], X.loc[1, "size"] = "rare", 9.0
    model = IsolationForest(max_samples=1.0, random_state=0).fit(X)
    scores, found = model.score_samples(X), shap_values(model, X[:2])
    assert (scores[:2] < np.quantile(scores, 0.05)).all()
    assert found.values.argmin(axis=1).tolist() == [1, 0]
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), scores[:2])
    np.testing.assert_allclose(run_onnx(model, X), scores)


@pytest.mark.parametrize("n_rows", [1, 2, 50])
def test_rows_that_are_all_alike_are_not_anomalies(n_rows):
    X = np.ones((n_rows, 2))
    assert IsolationForest().fit(X).predict(X).tolist() == [1] * n_rows


def test_an_embedding_marks_one_leaf_in_each_tree(cloud):
    X = cloud[0]
    model = RandomTreesEmbedding(7, max_depth=3, random_state=0)
    codes, leaves = model.fit_transform(X), model.apply(X)
    assert sp.issparse(codes)
    assert codes.shape[1] == len(model.get_feature_names_out()) <= 7 * 2**3
    assert np.array_equal((codes @ codes.T)[0].toarray()[0], (leaves == leaves[0]).sum(axis=1))
    assert np.array_equal(model.set_params(sparse_output=False).transform(X), codes.toarray())
