"""Columns of many levels, ordered categories, and subsets."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from twins import decrease, outputs, same_trees, small, trees_of

import fastpet
from fastpet import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor
from fastpet._engine import levels
from fastpet.inspection import oob_permutation_importance, shap_values, tree_text


def postcodes(n_rows, n_levels=200, seed=0):
    """A frame whose levels carry most of the signal, and its noiseless target."""
    random = np.random.default_rng(seed)
    effects, codes = random.normal(size=n_levels), random.integers(n_levels, size=n_rows)
    X = pd.DataFrame({"postcode": [f"p{code}" for code in codes], "x": random.normal(size=n_rows)})
    return X, effects[codes] + 0.3 * X.x.to_numpy()


def noise(size, seed=1):
    return np.random.default_rng(seed).normal(size=size)


@pytest.mark.parametrize(
    "cls", [RandomForestRegressor, fastpet.ExtraTreesRegressor, fastpet.DecisionTreeRegressor]
)
@pytest.mark.parametrize("leaf", [5, 20])
def test_many_levels_carry_a_regression(cls, leaf):
    X, signal = postcodes(8000)
    y = signal + 0.3 * noise(8000)
    assert (
        small(cls, min_samples_leaf=leaf).fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) > 0.87
    )


@pytest.mark.parametrize("cls", [RandomForestClassifier, fastpet.ObliqueForestClassifier])
@pytest.mark.parametrize("n_classes", [2, 5, 20])
def test_many_levels_carry_classes(cls, n_classes):
    X = postcodes(8000)[0]
    y = X.postcode.str[1:].astype(int).to_numpy() % n_classes
    assert small(cls, min_samples_leaf=20).fit(X[:6000], y[:6000]).score(X[6000:], y[6000:]) > 0.95


@given(seed=st.integers(0, 2**31), n_rows=st.sampled_from([60, 600]), has_folds=st.booleans())
def test_the_order_of_levels_is_that_of_their_shrunk_means(seed, n_rows, has_folds):
    random = np.random.default_rng(seed)
    codes = random.integers(12, size=n_rows, dtype=np.int32)
    weights = random.uniform(0.1, 1, n_rows)
    y = 3 * random.normal(size=13)[codes] + random.normal(size=n_rows)
    folds = random.integers(8, size=n_rows, dtype=np.uint8)
    residuals = y - np.average(y, weights=weights)
    given_folds = folds if has_folds else None
    of_level, of_row = levels.order(codes, 13, residuals, weights, given_folds, True, 255)

    def sums(w):
        return (np.bincount(codes, x, 13) for x in (w, w * w, w * residuals))

    W, Q, S = (x[np.bincount(codes, weights, 13) > 0] for x in sums(weights))
    between = (S * S / W).sum()
    variance = (weights @ residuals**2 - between) / (W.sum() - (Q / W).sum())
    spread = (between - variance * ((Q / W).sum() - Q.sum() / W.sum())) / (
        W.sum() - W @ W / W.sum()
    )

    def means(w):
        W, Q, S = sums(w)
        return S * W / np.maximum(W * W + variance / spread * Q, 1e-300)

    distinct = np.unique(means(weights))
    edges = (distinct[1:] + distinct[:-1]) / 2
    np.testing.assert_array_equal(of_level, np.searchsorted(edges, means(weights)) + 1)
    seen = [means(weights * ((folds != fold) | (not has_folds))) for fold in range(8)]
    np.testing.assert_array_equal(of_row, np.searchsorted(edges, np.array(seen)[folds, codes]) + 1)


@pytest.mark.parametrize("n_levels", [50, 500, 10**6])
def test_a_random_identifier_is_seldom_ordered_and_leaves_scores_honest(n_levels):
    X, y = postcodes(2000, n_levels)[0], noise(2000) > 0
    forest = RandomForestClassifier(40, oob_score=True, estimate="calibrated", random_state=0).fit(
        X, y
    )
    assert sum(len(tree.splits.recodings) for tree in trees_of(forest)) <= 4
    assert abs(forest.oob_score_ - 0.5) < 0.04
    assert np.abs(forest.predict_proba(X.assign(x=noise(2000, 2))) - 0.5).mean() < 0.05


@pytest.mark.parametrize("cls", [RandomForestClassifier, RandomForestRegressor])
@pytest.mark.parametrize("has_groups", [False, True])
def test_a_rows_own_label_has_no_part_in_its_out_of_bag_result(cls, has_groups):
    X, signal = postcodes(900, 100)
    y, groups, found = signal > 0, np.arange(900) // 3 if has_groups else None, []
    for flipped in (y, y ^ (np.arange(900) < (3 if has_groups else 1))):
        forest = cls(40, oob_score=True, random_state=0).fit(X, flipped, groups=groups)
        assert all(len(tree.splits.recodings) for tree in trees_of(forest))
        found.append(
            getattr(forest, "oob_prediction_", None)
            if cls is RandomForestRegressor
            else forest.oob_decision_function_
        )
    np.testing.assert_array_equal(found[0][0], found[1][0])
    assert not np.array_equal(*found)


def test_the_out_of_bag_score_is_that_of_new_rows():
    X, signal = postcodes(9000, 1000)
    y = signal + noise(9000)
    forest = RandomForestRegressor(60, min_samples_leaf=5, oob_score=True, random_state=0).fit(
        X[:4000], y[:4000]
    )
    assert forest.oob_score_ == pytest.approx(forest.score(X[4000:], y[4000:]), abs=0.04)
    assert forest.oob_score_ > 0.28


def test_rows_of_weight_zero_do_not_move_the_order():
    X, y = postcodes(1000, 30)
    weights = np.arange(1000) % 4 > 0
    models = (
        small(RandomForestRegressor).fit(X, np.where(weights, y, x), weights) for x in (0, 1e6)
    )
    assert same_trees(*models)


def test_levels_that_tie_in_the_order_are_still_parted():
    level, x = np.arange(240) % 12, np.arange(240) // 12 % 2
    y = np.where(level < 2, level ^ x, level % 2)
    X = np.c_[level, x]
    tree = DecisionTreeClassifier(categorical_features=[0]).fit(X, y)
    assert len(trees_of(tree)[0].splits.recodings) == 1
    assert tree.score(X, y) == 1


def test_the_tools_read_ordered_levels():
    X, y = postcodes(1500, 40)
    X.loc[::9, "postcode"] = None
    forest = small(RandomForestRegressor, max_depth=6).fit(X, y)
    expected = forest.predict(X)
    np.testing.assert_array_equal(
        [forest.predict(X[i : i + 1])[0] for i in range(20)], expected[:20]
    )
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(forest)).predict(X), expected)
    explained = shap_values(forest, X[:40])
    np.testing.assert_allclose(explained.base_values + explained.values.sum(axis=1), expected[:40])
    assert oob_permutation_importance(forest, X, y).importances_mean.argmax() == 0
    assert forest.feature_importances_[0] > 0.8
    assert "postcode not in ['p" in tree_text(forest, max_depth=1)


@pytest.mark.filterwarnings("ignore:Column .* never saw")
@pytest.mark.parametrize("cls", [RandomForestRegressor, fastpet.ObliqueForestClassifier])
@pytest.mark.parametrize("sizes", [(4, 7), (8, 14), (30, 45)])
def test_forests_that_saw_different_levels_merge(cls, sizes):
    tables = [postcodes(600, size, size) for size in sizes]
    tables[0][0]["postcode"] = (
        tables[0][0].postcode.replace("p1", "a1").mask(np.arange(600) % 9 == 0)
    )
    parts = [small(cls).fit(X, y > 0) for X, y in tables]
    merged, X = pickle.loads(pickle.dumps(fastpet.merge(parts))), pd.concat([x for x, _ in tables])
    for rows in (X, X[-5:]):
        expected = (outputs(parts[0], rows) + outputs(parts[1], rows)) / 2
        np.testing.assert_allclose(outputs(merged, rows), expected, atol=1e-12)


GRADES = [f"{letter}{number}" for letter in "dbac" for number in range(5)]


@pytest.mark.parametrize(
    "make",
    [
        lambda x: pd.DataFrame({"grade": pd.Categorical(x, GRADES, ordered=True)}),
        lambda x: pa.table({"grade": pa.array(pd.Categorical(x, GRADES, ordered=True))}),
        lambda x: pa.table({"grade": pa.array(pd.Categorical(x, GRADES, ordered=True))}).to_pandas(
            types_mapper=pd.ArrowDtype
        ),
    ],
)
def test_an_ordered_category_splits_in_its_order(make):
    places = np.repeat(np.setdiff1d(np.arange(20), [3, 15]), 10)
    y = places + noise(len(places)) / 10
    tree = fastpet.DecisionTreeRegressor().fit(make([GRADES[i] for i in places]), y)
    by_codes = fastpet.DecisionTreeRegressor().fit(places[:, np.newaxis], y)
    assert tree.categories_[0].tolist() == GRADES
    expected = by_codes.predict(np.arange(20)[:, np.newaxis])
    for model in (tree, pickle.loads(pickle.dumps(tree))):
        np.testing.assert_array_equal(model.predict(pd.DataFrame({"grade": GRADES})), expected)
    assert "grade <= 'b4'" in tree_text(tree, max_depth=1)
    unordered = fastpet.DecisionTreeRegressor(categorical_features=[0]).fit(
        make(GRADES), np.arange(20)
    )
    assert unordered.categories_[0].tolist() == sorted(GRADES)


def test_the_best_allowed_subset_is_found_where_no_cut_in_order_is_allowed():
    X = pd.DataFrame({"level": list("aaabbbbbbbbbbccdd")})
    tree = DecisionTreeClassifier(min_samples_leaf=5).fit(X, np.arange(17) >= 8)
    assert tree.get_n_leaves() == 2


@pytest.mark.parametrize("seed", range(5))
def test_ten_levels_and_ten_classes_get_the_best_subset(seed):
    X, y = np.random.default_rng(seed).integers(10, size=(2, 300))
    stump = DecisionTreeClassifier(max_depth=1, categorical_features=[0]).fit(X[:, np.newaxis], y)
    here = y, np.ones(300), "gini"
    best = max(decrease(subset >> X & 1 == 1, *here) for subset in range(1, 512))
    assert decrease(stump.apply(X[:, np.newaxis]) == 1, *here) == pytest.approx(best)


def test_a_polars_enum_is_unordered():
    levels = [f"level {x}" for x in range(200)]
    X = pl.DataFrame({"c": pl.Series(levels * 5, dtype=pl.Enum(levels))})
    y = np.tile(noise(200), 5)
    found, expected = (
        fastpet.DecisionTreeRegressor(max_depth=2).fit(x, y).predict(x)
        for x in (X, X.cast(pl.Categorical))
    )
    np.testing.assert_array_equal(found, expected)
