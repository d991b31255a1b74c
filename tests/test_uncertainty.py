"""Quantiles, intervals and standard errors."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from twins import in_bag, small

import fastpet
from fastpet import QuantileForestRegressor
from fastpet.inspection import standard_errors


def spreading(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.uniform(size=(n_rows, 3))
    return X, 10 * X[:, 0] + (0.1 + 3 * X[:, 0]) * random.normal(size=n_rows)


@given(seed=st.integers(0, 2**31), out_of_bag=st.booleans(), decimals=st.sampled_from([0, 9]))
def test_quantiles_match_a_plain_twin(seed, out_of_bag, decimals):
    (X, y), weights = spreading(90, seed), np.arange(90) % 4 / 3
    y, levels = y.round(decimals), [0.9, 0, 0.5, 0.123, 1]
    forest = QuantileForestRegressor(6, random_state=seed).fit(X, y, weights)
    found = forest.predict_quantiles(X, levels, out_of_bag=out_of_bag)
    leaves = forest.apply(X).T
    bags = in_bag(forest, weights)
    for row in range(20):
        members = (bags * (leaves == leaves[:, [row]]))[(bags[:, row] == 0) | (not out_of_bag)]
        if not len(members):
            assert np.isnan(found[row]).all()
            continue
        shares = (members / members.sum(axis=1, keepdims=True)).mean(axis=0)
        values = np.unique(y[shares > 0])
        reached = np.array([shares[y <= value].sum() for value in values])
        assert found[row].tolist() == [values[np.argmax(reached >= x - 1e-11)] for x in levels]


@pytest.mark.parametrize("coverage", [0.5, 0.9, 0.99])
@pytest.mark.parametrize("leaf", [1, 10])
def test_intervals_reach_their_coverage_and_follow_the_row(coverage, leaf):
    (X, y), (new, truth) = spreading(3000), spreading(4000, 1)
    forest = QuantileForestRegressor(min_samples_leaf=leaf, max_features=0.5, random_state=0).fit(
        X, y
    )
    low, high = forest.predict_interval(new, coverage).T
    missed = 1 - ((low <= truth) & (truth <= high)).mean()
    # Out-of-bag rows have fewer trees, and so fewer members: the far tails err on the safe side.
    assert 0 < missed < 0.018 if coverage == 0.99 else abs(missed - (1 - coverage)) < 0.03
    assert (high - low)[new[:, 0] > 0.8].mean() > 1.5 * (high - low)[new[:, 0] < 0.2].mean()
    assert y.min() <= low.min() <= high.max() <= y.max()


def test_a_quantile_forest_saves_and_refuses_what_it_cannot_do(mixed, tmp_path):
    X, y = mixed[0], mixed[0].visits * 1.5
    forest = small(QuantileForestRegressor, n_jobs=2).fit(X, y, groups=np.arange(400) // 4)
    fastpet.save(forest, tmp_path / "model")
    np.testing.assert_array_equal(
        fastpet.load(tmp_path / "model").predict_interval(X), forest.predict_interval(X)
    )
    assert forest.predict_quantiles(X[:0], 0.5).shape == (0, 1)
    assert np.unique(small(QuantileForestRegressor).fit(X, 0 * y + 7).predict_interval(X)) == 7
    for message, call in {
        "from 0 to 1": lambda: forest.predict_quantiles(X, [50]),
        "between 0 and 1": lambda: forest.predict_interval(X, 90),
        "training rows": lambda: forest.predict_quantiles(X[::-1], 0.5, out_of_bag=True),
        "at least 999 held-out rows": lambda: forest.predict_interval(X, 0.999),
    }.items():
        with pytest.raises(ValueError, match=message):
            call()


def test_standard_errors_match_the_jackknife_where_trees_are_many():
    X, y = spreading(30)
    forest = fastpet.RandomForestRegressor(1500, random_state=0).fit(X, y)
    draws, trees = in_bag(forest, np.ones(30)), np.array([tree.predict(X[:6]) for tree in forest])
    deviations, left_out = trees - trees.mean(axis=0), (draws == 0) / (29 / 30) ** 30
    moves = left_out.T @ deviations / 1500  # of the forest, were it to keep the trees without a row
    expected = (moves**2).sum(axis=0) - left_out.var(axis=0).sum() * trees.var(axis=0) / 1500
    np.testing.assert_allclose(standard_errors(forest, X[:6]) ** 2, expected, rtol=0.05)


@pytest.mark.parametrize("n_columns", [1, 8])
def test_standard_errors_of_a_default_forest_match_its_spread_over_samples(n_columns):
    random, predictions = np.random.default_rng(0), []
    asked = random.random((40, n_columns))
    for seed in range(12):
        X = random.random((500, n_columns))
        forest = fastpet.RandomForestRegressor(random_state=seed)
        predictions.append(forest.fit(X, 5 * X[:, 0] + random.normal(size=500)).predict(asked))
    spread = np.var(predictions, axis=0, ddof=1).mean()
    assert 1 / 1.5 < np.sqrt(np.mean(standard_errors(forest, asked) ** 2) / spread) < 1.5


@pytest.mark.parametrize("counted", ["all", "in_bag"])
def test_the_standard_error_of_one_leaf_is_the_binomial_one(counted):
    X, y = np.zeros((100, 1)), np.arange(100) < 30
    forest = fastpet.RandomForestClassifier(2000, estimation_set=counted, random_state=0).fit(X, y)
    np.testing.assert_allclose(standard_errors(forest, X[:1]), (0.3 * 0.7 / 100) ** 0.5, rtol=0.1)


@pytest.mark.parametrize("estimate", ["frequency", "laplace", "calibrated"])
def test_standard_errors_are_sound_in_any_batch(mixed, estimate):
    X = mixed[0][:50]
    forest = fastpet.RandomForestClassifier(20, estimate=estimate, random_state=0).fit(*mixed)
    found, alone = standard_errors(forest, X), standard_errors(forest, X[7:8])
    assert found.shape == (50, 3)
    assert 0 <= found.min() < found.max() < 2
    np.testing.assert_array_equal(found[7:8], alone)
    with pytest.raises(ValueError, match="bootstraps"):
        standard_errors(small(fastpet.ExtraTreesClassifier).fit(*mixed), X)
