"""A table's codes, against NumPy's own ranking, and columns of more values than there are codes."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from twins import trees_of

import fastpet
from fastpet._data.learning import learn_table
from fastpet._engine.ranks import rank
from fastpet._training.table import rank_table


def plain_codes(column):
    values = np.unique(column[~np.isnan(column)])
    return np.where(np.isnan(column), 0, np.searchsorted(values, column) + 1), values


@st.composite
def tables(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    shape = draw(st.sampled_from([1, 7, 300, 3000])), draw(st.sampled_from([1, 5, 20, 70]))
    scales = random.choice([0.01, 0.4, 0.4, 0.4, 20, 1e5], shape[1])
    X = (random.normal(size=shape) * scales).round()
    X += random.choice([0, 0, 1.7e9], shape[1])  # these tie as float32
    X[random.random(shape) < draw(st.sampled_from([0, 0.2, 1]))] = np.nan
    return X.astype(draw(st.sampled_from([np.float32, np.float64])))


@given(X=tables(), n_threads=st.sampled_from([1, 3]))
def test_rows_and_columns_hold_each_value_s_rank(X, n_threads):
    table = rank_table(learn_table(X, None), np.ones(len(X), bool), n_threads)
    codes = table.codes
    for column, field in zip(X.T, codes.fields, strict=True):
        expected, values = plain_codes(column)
        starts = np.arange(len(X)) * codes.row_bytes + field["byte"]
        words = codes.rows[starts] + 256 * codes.rows[starts + 1].astype(int)
        np.testing.assert_array_equal((words & field["mask"]) >> field["shift"], expected)
        by_column = codes.columns[field["column"] :].view(f"u{field['width']}")
        np.testing.assert_array_equal(by_column[: len(X)], expected)
        np.testing.assert_array_equal(table.values[field["values"] :][: len(values)], values)
        for found, wanted in zip(rank(column.copy()), (expected, values), strict=True):
            np.testing.assert_array_equal(found, wanted)


def best_stump(x, y):
    """By trying the gap after every value."""
    order = np.argsort(x)
    x, left, sizes = x[order], np.cumsum(y[order])[:-1], np.arange(1, len(x))
    gains = (left - sizes * y.mean()) ** 2 / (sizes * (len(x) - sizes))
    best = np.argmax(np.where(np.diff(x) > 0, gains, 0))
    return x[best], x[best + 1]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("cls", [fastpet.DecisionTreeClassifier, fastpet.DecisionTreeRegressor])
def test_an_exact_search_cuts_within_a_shared_code(kernel_path, cls, seed):
    random = np.random.default_rng(seed)
    x = 1.7e9 + random.integers(600_000, size=400_000) / 8
    y = (random.random(len(x)) < np.where(x > 1.7e9 + 30_000, 0.7, 0.4)).astype(int)
    (tree,) = trees_of(cls(max_depth=1).fit(x[:, np.newaxis], y))
    assert tree.splits.thresholds[0] == np.mean(best_stump(x, y))


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("cls", [fastpet.RandomForestClassifier, fastpet.ExtraTreesClassifier])
def test_values_that_share_a_code_are_still_parted(cls, exact):
    random = np.random.default_rng(0)
    X = np.c_[random.permutation(140_000), np.zeros(140_000)]
    y = (X[:, 0] % 1000 < 5) & (X[:, 0] % 2 == 1)
    forest = cls(1, bootstrap=False, max_features=1, exact=exact, random_state=0).fit(X, y)
    assert forest.score(X, y) == 1


def test_a_column_may_have_more_levels_than_there_are_codes():
    levels = np.r_[np.arange(70_000), np.full(30_000, 69_001)]  # or it would be an identifier
    X, y = pd.DataFrame({"id": pd.Categorical(levels)}), levels == 69_001
    assert fastpet.DecisionTreeClassifier(max_depth=2).fit(X, y).score(X, y) == 1


@pytest.mark.parametrize(
    ("n_columns", "n_values", "is_decoded"), [(600, 3, True), (600, 10**6, False), (20, 3, False)]
)
def test_only_a_wide_table_of_few_values_is_read_by_its_codes(n_columns, n_values, is_decoded):
    X = np.random.default_rng(0).integers(n_values, size=(100, n_columns)).astype(float)
    ranked = rank_table(learn_table(X, None), np.ones(len(X), bool), 1).with_singles()
    assert (ranked.code_singles is not None, ranked.singles is None) == (is_decoded, is_decoded)
