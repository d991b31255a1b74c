"""Every parameter has its effect, and refuses what it cannot mean."""

import joblib
import numpy as np
import pytest
from twins import CLASSES, TREE_MODELS, fit_small, outputs, same_trees, small, trees_of

from fastpet import RandomForestClassifier, load, save

CHANGES = {
    "n_estimators": 3,
    "criterion": "entropy",
    "splitter": "random",
    "max_depth": 2,
    "min_samples_split": 40,
    "min_samples_leaf": 15,
    "min_weight_fraction_leaf": 0.1,
    "max_features": 1,
    "max_leaf_nodes": 5,
    "min_impurity_decrease": 0.02,
    "ccp_alpha": 0.02,
    "categorical_features": [0],
    "random_state": 1,
    "max_samples": 0.3,
    "class_weight": {0: 5},
    "estimate": "laplace",
    "m": 20,
    "estimation_set": "out_of_bag",
    "distribution": "exponential",
    "noise": 0.5,
    "n_best": 3,
    "n_combinations": 2,
    "combination_size": 2,
    "mode": "sampling",
    "initial_size": 0.8,
    "increment": 200,
    "max_stages": 1,
}
# These leave predictions alone, or have tests of their own below.
OTHERS = {"n_jobs", "verbose", "warm_start", "oob_score", "monotonic_cst", "threshold", "bootstrap"}
OTHERS |= {"exact", "time_column"}  # see test_default_search.py and test_validation.py
NEEDS = {
    "m": {"estimate": "m"},
    "max_samples": {"bootstrap": True},
    "estimation_set": {"bootstrap": True, "mode": "sampling"},
}
CASES = [(cls, name) for cls in TREE_MODELS for name in sorted(cls().get_params().keys() - OTHERS)]


@pytest.mark.filterwarnings("ignore:The first tree's error")
@pytest.mark.parametrize(("cls", "name"), CASES)
def test_a_parameter_changes_the_predictions(cls, name, data):
    X, y = data[0].copy(), data[1]
    X[:, 0] = X[:, 0].round()
    if name == "max_stages":  # a second stage is kept only where the first leaves a bias
        y = np.round(X[:, 1:].sum(axis=1) * 10)
    known = cls().get_params()
    base = {key: value for key, value in NEEDS.get(name, {}).items() if key in known}
    base |= {"n_estimators": 50} if name == "max_stages" else {}
    plain = fit_small(cls, X[:220], y[:220], **base)
    value = "absolute_error" if known[name] == "squared_error" else CHANGES[name]
    value = "best" if known[name] == "random" else value
    changed = fit_small(cls, X[:220], y[:220], **base | {name: value})
    assert not np.array_equal(outputs(plain, X), outputs(changed, X))


@pytest.mark.parametrize("cls", CLASSES)
def test_a_senseless_value_is_refused_by_name(cls, data):
    for name in cls().get_params(deep=False):
        with pytest.raises(ValueError, match=f"'{name}' parameter"):
            cls().set_params(**{name: -1.5}).fit(*data)


def test_bootstrap_and_max_samples_set_the_bags(data):
    def bags(**parameters):
        return fit_small(RandomForestClassifier, *data, **parameters).estimators_samples_

    assert all(np.array_equal(bag, np.arange(300)) for bag in bags(bootstrap=False))
    assert all(len(bag) == 300 and 160 < len(set(bag)) < 220 for bag in bags())
    assert {len(bag) for bag in bags(max_samples=0.5) + bags(max_samples=150)} == {150}
    assert {len(bag) for bag in bags(max_samples=300_000)} == {300_000}
    for conflict in ({"max_samples": 5}, {"oob_score": True}, {"estimation_set": "out_of_bag"}):
        with pytest.raises(ValueError, match="bootstrap"):
            bags(bootstrap=False, **conflict)


@pytest.mark.parametrize("name", [str, lambda subject: ("site", subject)])
def test_groups_are_drawn_whole(data, name):
    groups = np.fromiter((name(row // 5) for row in range(300)), object)
    for bag in small(RandomForestClassifier).fit(*data, groups=groups).estimators_samples_:
        assert np.ptp(np.bincount(bag, minlength=300).reshape(60, 5), axis=1).max() == 0


def test_rows_of_weight_zero_might_as_well_be_absent(data):
    X, y, weights = data[0][:20], np.arange(20) % 2, np.r_[1.0, 1.0, np.zeros(18)]
    with_zeros = small(RandomForestClassifier).fit(X, y, weights)
    without = small(RandomForestClassifier).fit(X[:2], y[:2])
    np.testing.assert_array_equal(with_zeros.predict_proba(X), without.predict_proba(X))


@pytest.mark.parametrize("bad", [0.0, -1.0, np.nan, np.inf])
def test_unusable_weights_are_refused(data, bad):
    with pytest.raises(ValueError, match="sample_weight"):
        small(RandomForestClassifier).fit(*data, np.full(300, bad))


def test_class_weights_are_sample_weights_by_class(data):
    X, y = data[0], np.minimum(data[1], 1)
    balanced = fit_small(RandomForestClassifier, X, y, class_weight="balanced")
    by_hand = small(RandomForestClassifier).fit(X, y, (150 / np.bincount(y))[y])
    np.testing.assert_allclose(balanced.predict_proba(X), by_hand.predict_proba(X))
    each = fit_small(RandomForestClassifier, X, y, class_weight="balanced_subsample")
    assert not same_trees(each, balanced)
    tree = trees_of(each)[0]
    np.testing.assert_allclose(tree.tallies.own_counts(tree.splits, 2).sum(axis=0), 150)


def test_a_balanced_bootstrap_draws_equally_many_of_each_class(data, tmp_path):
    X, y = data[0], np.digitize(data[0][:, 0], np.quantile(data[0][:, 0], [0.7, 0.9]))
    options = {"class_weight": "balanced_bootstrap", "estimation_set": "in_bag"}
    for max_samples, each in [(None, 30), (0.5, 15), (600, 200)]:
        forest = fit_small(RandomForestClassifier, X, y, max_samples=max_samples, **options)
        save(forest, tmp_path / "model")
        for bag in load(tmp_path / "model").estimators_samples_:
            assert np.bincount(y[bag]).tolist() == [each] * 3
        tree = trees_of(forest)[0]
        assert tree.tallies.own_counts(tree.splits, 3).sum(axis=0).tolist() == [each] * 3
    blind = small(RandomForestClassifier, class_weight="balanced_bootstrap").fit(0 * X, y)
    np.testing.assert_allclose(blind.predict_proba(X), 1 / 3)
    with pytest.raises(ValueError, match="bootstrap=True"):
        fit_small(RandomForestClassifier, X, y, bootstrap=False, **options)


@pytest.mark.parametrize("estimate", ["frequency", "calibrated"])
def test_warm_start_equals_one_larger_fit(data, estimate):
    options = {"oob_score": True, "estimate": estimate, "random_state": 0}
    whole = RandomForestClassifier(45, **options).fit(*data)
    stepped = RandomForestClassifier(30, warm_start=True, **options).fit(*data)
    first = trees_of(stepped)[0]
    stepped.set_params(n_estimators=45).fit(*data)
    assert trees_of(stepped)[0] is first
    np.testing.assert_array_equal(stepped.predict_proba(data[0]), whole.predict_proba(data[0]))
    np.testing.assert_array_equal(stepped.oob_decision_function_, whole.oob_decision_function_)


def test_warm_start_refuses_other_rows_and_fewer_trees(data):
    X, y = data
    forest = fit_small(RandomForestClassifier, X, y, warm_start=True).set_params(n_estimators=9)
    for other in [(X[::-1], y[::-1]), (X + 1e-9, y), (X, 2 - y), (X, y, np.arange(300))]:
        with pytest.raises(ValueError, match="same rows"):
            forest.fit(*other)
    with pytest.raises(ValueError, match="only adds"):
        forest.set_params(n_estimators=2).fit(X, y)
    assert len(forest) == 8


def test_verbose_shows_progress(data, capsys):
    fit_small(RandomForestClassifier, *data)
    assert not capsys.readouterr().err
    fit_small(RandomForestClassifier, *data, verbose=1)
    assert "8/8" in capsys.readouterr().err


def test_neighbouring_seeds_share_no_tree(data):
    forests = [RandomForestClassifier(random_state=seed).fit(*data) for seed in (1, 2)]
    assert (
        len({tree.splits.nodes.tobytes() for forest in forests for tree in trees_of(forest)}) == 200
    )


@pytest.mark.parametrize("backend", ["threading", "loky"])
@pytest.mark.parametrize("n_trees", [20, 450])
def test_one_seed_gives_one_model_on_any_workers(backend, n_trees):
    random = np.random.default_rng(0)
    X = random.normal(size=(10_000, 4))
    y = random.integers(3, size=10_000)
    weights = random.random(10_000)
    options = {"max_features": 4, "max_depth": 2, "estimate": "calibrated", "random_state": 0}
    alone = RandomForestClassifier(n_trees, **options).fit(X, y, weights)
    with joblib.parallel_config(backend=backend):
        spread = RandomForestClassifier(n_trees, n_jobs=3, **options).fit(X, y, weights)
        np.testing.assert_array_equal(spread.predict_proba(X), alone.predict_proba(X))


@pytest.mark.parametrize("estimate", ["frequency", "vote", "m", "calibrated"])
def test_large_batches_sum_to_one_and_equal_single_rows(estimate):
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200_000, 5)).astype(np.float32), random.integers(7, size=2000)
    forest = RandomForestClassifier(20, estimate=estimate, n_jobs=2, random_state=0).fit(
        X[:2000], y
    )
    batch = forest.predict_proba(X)
    assert np.abs(batch.sum(axis=1) - 1).max() < 1e-12
    np.testing.assert_array_equal(forest.predict(X), batch.argmax(axis=1))
    np.testing.assert_array_equal(forest.set_params(n_jobs=1).predict_proba(X), batch)
    for size in (1, 3, 70, 129):
        np.testing.assert_array_equal(forest.predict_proba(X[-size:]), batch[-size:])
