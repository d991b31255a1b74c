"""Data as users hold it gives what clean data gives, or an error that names the cause."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from twins import ESTIMATORS, encoded, fit_small, outputs, same_trees

import fastpet
from fastpet import DecisionTreeClassifier, RandomForestClassifier

TEXT = ["plan", "town"]
FRAME_FORMS = {
    "objects": lambda X: X.astype(object).where(X.notna(), None),
    "nullable": lambda X: X.convert_dtypes(),
    "arrow-backed": lambda X: X.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda X: X.astype(dict.fromkeys(TEXT, "category")),
    "reordered categories": lambda X: X.assign(
        plan=pd.Categorical(X.plan, ["trial", "unused", "pro", "plus", "basic"])
    ),
    "shuffled index": lambda X: X.set_axis(np.arange(len(X))[::-1]),
    "polars": pl.from_pandas,
    "polars categories": lambda X: pl.from_pandas(X).cast(
        {"town": pl.Categorical, "plan": pl.Categorical}
    ),
    "polars with NaN": lambda X: pl.from_pandas(X).with_columns(pl.col("age").fill_null(np.nan)),
    "arrow": lambda X: pa.Table.from_pandas(X, preserve_index=False),
    "arrow dictionaries": lambda X: pa.Table.from_pandas(
        X.astype(dict.fromkeys(TEXT, "category")), preserve_index=False
    ),
}


def read_only(X):
    X = X.copy()
    X.flags.writeable = False
    return X


def scrambled_sparse(X):
    """Every cell stored twice as halves, zeros too, in reverse order, with 64-bit indices."""
    n_rows, width = X.shape
    indices = np.tile(np.arange(width)[::-1], 2 * n_rows).astype(np.int64)
    starts = np.arange(n_rows + 1, dtype=np.int64) * 2 * width
    return sp.csr_array((np.tile(X[:, ::-1] / 2, 2).ravel(), indices, starts), X.shape)


ARRAY_FORMS = {
    "list": np.ndarray.tolist,
    "read-only": read_only,
    "fortran": np.asfortranarray,
    "strided": lambda X: X.repeat(2, axis=1)[:, ::2],
    "byte-swapped": lambda X: X.astype(">f8"),
    "unaligned": lambda X: np.frombuffer(b"." + X.tobytes(), offset=1).reshape(X.shape),
    "objects": lambda X: X.astype(object),
    "masked": lambda X: np.ma.masked_equal(np.nan_to_num(X, nan=99), 99),
    "unnamed frame": pd.DataFrame,
}
SPARSE_FORMS = [
    sp.csr_matrix,
    sp.csc_array,
    sp.coo_array,
    sp.lil_array,
    sp.dok_array,
    sp.bsr_array,
    scrambled_sparse,
]


@pytest.fixture
def gappy(data):
    X = data[0] * (np.abs(data[0]) > 0.8)
    X[::7, 2] = np.nan
    return X, data[1]


@pytest.mark.parametrize("form", FRAME_FORMS)
def test_every_form_of_a_frame_gives_one_model(mixed, form):
    (X, y), convert = mixed, FRAME_FORMS[form]
    clean, other = (fit_small(RandomForestClassifier, table, y) for table in (X, convert(X)))
    assert same_trees(clean, other)
    assert other.feature_names_in_.tolist() == X.columns.tolist()
    assert other.is_categorical_.tolist() == [False, False, True, True, False]
    assert other.categories_[2].tolist() == ["basic", "plus", "pro", "trial"]
    expected = clean.predict_proba(X)
    np.testing.assert_array_equal(clean.predict_proba(convert(X)), expected)
    for row in [0, *np.flatnonzero(X.isna().any(axis=1))[:8]]:
        np.testing.assert_array_equal(
            clean.predict_proba(convert(X[row : row + 1]))[0], expected[row]
        )


@pytest.mark.parametrize("form", ARRAY_FORMS)
def test_every_form_of_an_array_gives_one_model(gappy, form):
    (X, y), other = gappy, ARRAY_FORMS[form](gappy[0].copy())
    clean = fit_small(RandomForestClassifier, X, y)
    assert same_trees(clean, fit_small(RandomForestClassifier, other, y))
    np.testing.assert_array_equal(clean.predict_proba(other), clean.predict_proba(X))
    np.testing.assert_array_equal(encoded(clean, other), X)  # and so was not written to


@pytest.mark.parametrize("form", SPARSE_FORMS)
def test_every_sparse_format_gives_one_model(gappy, form):
    (X, y), other = gappy, form(gappy[0])
    n_stored, model = other.nnz, fit_small(RandomForestClassifier, other, y)
    assert same_trees(model, fit_small(RandomForestClassifier, sp.csr_array(X), y))
    np.testing.assert_array_equal(model.predict_proba(other), model.predict_proba(X))
    assert other.nnz == n_stored


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_every_estimator_takes_frames_and_sparse_tables(cls, mixed, gappy, stays_sparse):
    model = fit_small(cls, pl.from_pandas(mixed[0]), mixed[1])
    assert np.isfinite(outputs(model, mixed[0])).all()
    model = fit_small(cls, sp.csr_array(gappy[0]), gappy[1])
    np.testing.assert_array_equal(outputs(model, sp.csc_array(gappy[0])), outputs(model, gappy[0]))


def test_repeated_entries_and_levels_read_as_in_the_dense_form(gappy):
    twice = sp.coo_array((np.ones(3, bool), ([0, 0, 1], [0, 0, 0])), shape=(3, 1))
    assert DecisionTreeClassifier().fit(twice, [1, 1, 0]).get_n_leaves() == 2
    assert encoded(DecisionTreeClassifier().fit(twice, [0, 1, 2]), twice).tolist() == [
        [1],
        [1],
        [0],
    ]
    X = gappy[0].round()
    forest = fit_small(RandomForestClassifier, X[:50], gappy[1][:50], categorical_features=[2, 5])
    np.testing.assert_array_equal(encoded(forest, sp.csc_array(X)), encoded(forest, X))


def test_a_sparse_matrix_with_bad_indices_is_refused():
    X = sp.csr_array(np.eye(3))
    X.indices[1] = 50
    with pytest.raises(ValueError, match="ind"):
        DecisionTreeClassifier().fit(X, [0, 1, 0])


DAYS = [0, 1, 2, None, 4, 5]
EPOCH = dt.datetime(1970, 1, 1)


def cells(convert):
    return [None if day is None else convert(day) for day in DAYS]


MOMENTS = cells(lambda day: EPOCH + dt.timedelta(day))


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(cells(lambda day: Decimal(86400 * day))),
        pd.Series(cells(lambda day: 86400 * day), dtype="Int64"),
        pd.Series([0, 86400, 172800.0, pd.NA, 345600, 432000], dtype=object),
        pd.Series(MOMENTS, dtype="datetime64[s]"),
        pd.Series(MOMENTS, dtype="datetime64[ns]"),
        pd.Series(MOMENTS, dtype=object),
        pd.Series(MOMENTS).dt.tz_localize("UTC").dt.tz_convert(dt.timezone(dt.timedelta(hours=9))),
        pd.Series(cells(lambda day: dt.date(1970, 1, 1 + day))),
        pd.Series(cells(dt.timedelta)),
    ],
    ids=lambda column: str(column.dtype),
)
@pytest.mark.parametrize("library", [pd.DataFrame, pl.from_pandas, pa.table])
def test_decimals_dates_and_durations_are_numbers(column, library):
    X = library(pd.DataFrame({"when": column}))
    model = DecisionTreeClassifier().fit(X, [0, 0, 0, 1, 1, 1])
    expected = np.array(cells(lambda day: 86400 * day), float)
    np.testing.assert_array_equal(encoded(model, X)[:, 0], expected)
    long = library(pd.DataFrame({"when": pd.concat([column] * 5, ignore_index=True)}))
    np.testing.assert_array_equal(encoded(model, long)[:, 0], np.tile(expected, 5))
    assert model.predict(X).tolist() == [0, 0, 0, 1, 1, 1]


def test_a_new_level_is_missing_and_an_absent_one_follows_the_weight(mixed):
    X, forest = mixed[0], fit_small(RandomForestClassifier, *mixed)
    with pytest.warns(UserWarning, match="never saw"):
        as_new = forest.predict_proba(X.assign(plan="new", town="newer"))
    np.testing.assert_array_equal(as_new, forest.predict_proba(X.assign(plan=None, town=np.nan)))
    levels = pd.DataFrame({"level": list("abbc")})
    for weights, heavier in (([5, 1, 1, 0], 0), ([1, 1, 1, 0], 1)):
        tree = DecisionTreeClassifier().fit(levels, [0, 1, 1, 0], weights)
        assert tree.predict(levels[3:]) == heavier


@pytest.mark.parametrize(
    "chosen", [["visits", "plan", "town"], [1, 2, -2], np.array([0, 1, 1, 1, 0], bool)], ids=str
)
def test_categorical_features_by_name_index_or_mask(mixed, chosen):
    forest = fit_small(RandomForestClassifier, *mixed, categorical_features=chosen)
    assert forest.is_categorical_.tolist() == [False, True, True, True, False]


@pytest.mark.parametrize(
    ("chosen", "message"), [(None, "'plan'"), (["nope"], "'nope'"), ([True], "mask"), ([9], "9")]
)
def test_a_wrong_categorical_features_is_named(mixed, chosen, message):
    with pytest.raises(ValueError, match=message):
        fit_small(RandomForestClassifier, *mixed, categorical_features=chosen)


@pytest.mark.parametrize("n_rows", [1, 100])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.drop(columns="town"), "town"),
        (lambda X: pd.concat([X, X.age], axis=1), "repeat.*age"),
        (lambda X: X.assign(age="old"), "'age'"),
        (lambda X: X.assign(age=np.inf), "'age'.*infinity"),
        (lambda X: X.assign(age=EPOCH), "'age'"),
        (lambda X: X.assign(plan=2), "'plan'"),
    ],
)
def test_wrong_columns_at_prediction_are_named(mixed, change, message, n_rows):
    with pytest.raises(ValueError, match=f"(?s){message}"):
        fit_small(RandomForestClassifier, *mixed).predict(change(mixed[0][:n_rows]))


def test_numbers_that_arrive_as_text(mixed):
    X, y = mixed
    as_text = X.assign(visits=X.visits.astype(str))
    forest = fit_small(RandomForestClassifier, X, y)
    np.testing.assert_array_equal(forest.predict_proba(as_text), forest.predict_proba(X))


def test_infinity_in_training_names_its_column(data):
    X = data[0].copy()
    X[5, 3] = -np.inf
    for table in (X, sp.csr_array(X)):
        with pytest.raises(ValueError, match=r"Column 3 .*infinity"):
            RandomForestClassifier().fit(table, data[1])


def test_a_bare_array_is_accepted_after_a_frame(mixed):
    X, forest = mixed[0], fit_small(RandomForestClassifier, *mixed)
    with pytest.warns(UserWarning, match="valid feature names"):
        np.testing.assert_array_equal(forest.predict_proba(X.to_numpy()), forest.predict_proba(X))


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a"],
        [True, False],
        [7, -3],
        [2.0, 1.0],
        np.array(["b", "a"], object),
        pd.Categorical(["b", "a"]),
        pd.array([7, 3], "Int64"),
        pl.Series(["b", "a"]),
        pa.chunked_array([["b", "a"]]),
        np.array([2**63 + 1, 2**63], np.uint64),
    ],
    ids=lambda labels: type(labels).__name__,
)
def test_labels_of_any_kind_come_back_as_they_were(labels):
    tree = DecisionTreeClassifier().fit([[0], [1]], labels)
    assert tree.predict([[0], [1]]).tolist() == np.asarray(labels).tolist()
    assert tree.predict_proba([[0]]).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["a", None], "missing"),
        (["a", np.nan], "missing"),
        ([0.5, 1], "continuous"),
        ([1], "inconsistent"),
    ],
)
def test_unusable_labels_are_refused(labels, message):
    with pytest.raises(ValueError, match=message):
        DecisionTreeClassifier().fit([[0], [1]], labels)


@pytest.mark.parametrize(
    "make",
    [
        lambda ids: pd.DataFrame({"id": pd.array(ids, "Int64")}),
        lambda ids: pd.DataFrame({"id": pd.Categorical(pd.Series(ids, dtype=object))}),
        lambda ids: pl.DataFrame({"id": ids}),
        lambda ids: pl.DataFrame({"id": pl.Series(ids, dtype=pl.Int128)}),
        lambda ids: pa.table({"id": ids}),
    ],
)
def test_huge_identifiers_stay_apart_beside_missing_cells(make):
    ids, y = [2**60, 2**60 + 1, 2**60 + 2, None] * 10, [0, 1, 2, 3] * 10
    tree = DecisionTreeClassifier(categorical_features=["id"]).fit(make(ids), y)
    assert tree.predict(make(ids)).tolist() == y
    assert tree.predict(make(ids[:4])).tolist() == y[:4]


@pytest.mark.parametrize("repeats", [1, 10])
def test_levels_that_change_type_are_matched_or_refused(repeats):
    def column(values):
        return pd.DataFrame({"code": values})

    tree = DecisionTreeClassifier(categorical_features=[0])
    tree.fit(column([1, 2, "x", None]), [0, 1, 2, 3])
    assert tree.predict(column(["1", "2", "x", "y"] * repeats)).tolist() == [0, 1, 2, 3] * repeats
    dates = column(pd.to_datetime(["2024-01-02", "2024-01-03"] * repeats))
    assert tree.fit(column(["2024-01-02", "2024-01-03"]), [0, 1]).predict(dates)[:2].tolist() == [
        0,
        1,
    ]
    with pytest.raises(ValueError, match="'code'"):
        tree.fit(column(["1/2/2024", "1/3/2024"]), [0, 1]).predict(dates)


@pytest.mark.parametrize(
    "y", [np.ma.masked_equal([1, -9999], -9999), np.array([1, "NaT"], "m8[s]")]
)
def test_missing_targets_are_refused(y):
    with pytest.raises(ValueError, match="missing"):
        fastpet.DecisionTreeRegressor().fit([[0], [1]], y)


@given(st.lists(st.none() | st.text("ab é$\n", max_size=3), min_size=2, max_size=40))
def test_levels_are_matched_by_value(values):
    X = pd.DataFrame({"text": pd.Series(values, dtype=object)})
    y = [0 if value is None else 1 + len(value) for value in values]
    tree = fastpet.DecisionTreeClassifier().fit(X, y)
    assert tree.predict(X[::-1].astype("category")).tolist() == y[::-1]
