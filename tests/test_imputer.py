"""ForestImputer changes only the gaps, and fills them well."""

import datetime as dt
import io
from decimal import Decimal

import narwhals as nw
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline

import fastpet
from fastpet import ForestImputer


def imputer(**parameters):
    return ForestImputer(**{"n_estimators": 20, "random_state": 0, **parameters})


@pytest.fixture
def truth():
    """Every column follows one hidden number."""
    hidden = np.random.default_rng(0).random(400)
    frame = {
        "number": hidden * 10,
        "single": (hidden**2).astype(np.float32),
        "count": pd.array((hidden * 20).astype(int), "Int64"),
        "flag": pd.array(hidden > 0.5, "boolean"),
        "text": np.array(["low", "mid", "top"])[(hidden * 3).astype(int)],
        "code": pd.Categorical((hidden * 4).astype(int) * 10),
        "day": pd.Timestamp("2020-01-01", tz="Europe/Oslo") + pd.to_timedelta(hidden * 99, "D"),
    }
    return pd.DataFrame(frame).set_axis(np.arange(400)[::-1] // 2)


@pytest.fixture
def gaps(truth):
    return np.random.default_rng(1).random(truth.shape) < 0.15


def test_a_frame_keeps_its_types_and_cells_and_its_gaps_are_filled_well(truth, gaps):
    given = truth.mask(gaps)
    found = imputer().fit_transform(given)
    assert given.isna().sum().sum() == gaps.sum()
    assert not found.isna().any().any()
    pd.testing.assert_frame_equal(found.mask(gaps), given)
    assert (found.dtypes == truth.dtypes).all()
    assert (found.number - truth.number).abs()[gaps[:, 0]].mean() < 0.2
    assert (found.day - truth.day).abs()[gaps[:, 6]].mean() < pd.Timedelta(days=2)
    for place, name in enumerate(["flag", "text", "code"], 3):
        assert (found[name] == truth[name])[gaps[:, place]].mean() > 0.9


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_libraries_get_the_same_cells_in_their_own_types(truth, gaps, convert):
    given = truth.mask(gaps).reset_index(drop=True).drop(columns="code")
    found = imputer().fit_transform(convert(given))
    assert nw.from_native(found).schema == nw.from_native(convert(given)).schema
    expected = convert(imputer().fit_transform(given))
    for name in ["number", "count", "flag", "text"]:
        assert np.array_equal(found[name].to_numpy(), expected[name].to_numpy())


def test_new_rows_are_filled_alike_in_any_batch_and_after_saving(truth, gaps):
    given = truth.mask(gaps)
    model, file = imputer(n_jobs=2).fit(given[:300]), io.BytesIO()
    fastpet.save(model, file)
    whole = model.transform(given[300:])
    loaded = fastpet.load(io.BytesIO(file.getvalue()))
    pd.testing.assert_frame_equal(loaded.transform(given[300:].iloc[:, ::-1]), whole)
    pd.testing.assert_frame_equal(
        pd.concat(map(model.transform, [given[300:303], given[303:]])), whole
    )
    assert loaded.oob_errors_ == model.oob_errors_
    assert model.oob_errors_["number"] < 0.05


def test_records_dates_and_empty_columns():
    rows = [
        {"day": dt.date(2020, 1, 1 + i % 9), "kind": "ab"[i % 9 > 4], "none": None}
        for i in range(90)
    ]
    asked = [
        {"day": None, "kind": "b", "none": None},
        {"day": rows[0]["day"], "kind": None, "none": None},
    ]
    late, early = imputer().fit(rows).transform(asked)
    assert dt.date(2020, 1, 6) <= late["day"] <= dt.date(2020, 1, 9)
    assert early == rows[0]


def test_arrays_go_through_a_pipeline(truth, gaps):
    X = truth[["number", "single", "count"]].to_numpy(np.float32)
    given = np.where(gaps[:, :3], np.nan, X)
    assert imputer().fit_transform(given).dtype == np.float32
    assert (
        make_pipeline(imputer(), LinearRegression()).fit(given, X[:, 0]).score(given, X[:, 0])
        > 0.95
    )


@pytest.mark.parametrize(
    "change",
    [
        {"n_estimators": 3},
        {"min_samples_leaf": 30},
        {"max_features": 1},
        {"max_iter": 1},
        {"random_state": 1},
        {"categorical_features": [2]},
    ],
    ids=str,
)
def test_a_parameter_changes_the_result(truth, gaps, change):
    given = np.where(gaps[:, :5], np.nan, truth.drop(columns=["text", "day"]).to_numpy(float))
    assert not np.array_equal(
        imputer().fit_transform(given), imputer(**change).fit_transform(given)
    )


def test_a_column_with_no_gap_in_training_gets_a_forest_unless_that_is_declined(truth):
    asked = truth[:20].assign(number=np.nan)
    assert (imputer().fit(truth).transform(asked).number - truth.number[:20]).abs().max() < 1
    assert set(imputer(fills_all=False).fit(truth).transform(asked).number) == {
        truth.number.median()
    }


@pytest.fixture
def records():
    hidden = np.linspace(0, 1, 90)
    return pd.DataFrame(
        {
            "number": hidden * 10,
            "count": (hidden * 20).astype(int),
            "flag": hidden > 0.5,
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta((hidden * 99).round(), "D"),
            "grade": pd.cut(hidden, 3, labels=["low", "mid", "high"]),
        }
    )


@pytest.mark.parametrize("name", ["number", "count", "flag", "day", "grade"])
def test_a_blank_column_of_one_csv_row_gets_trainings_type(records, name):
    text = records[-1:].assign(**{name: None}).to_csv(index=False).encode()
    model = imputer().fit(records)
    found = model.transform(pd.read_csv(io.BytesIO(text)))[name]
    assert found.dtype == records[name].dtype
    assert found[0] >= records[name][70]
    expected = pl.from_pandas(records)[name].dtype
    found = model.transform(pl.read_csv(text))[name]
    assert found.null_count() == 0
    assert type(found.dtype) is (pl.Enum if name == "grade" else type(expected))


def test_a_batch_that_lacks_a_level_gets_trainings_order(records):
    model = imputer().fit(records)
    asked = records.iloc[[0, -1]].assign(grade=pd.Categorical([None, "high"], ordered=True))
    found = model.transform(asked).grade
    assert (found.tolist(), found.dtype) == (["low", "high"], records.grade.dtype)
    found = model.transform(pl.from_pandas(asked).cast({"grade": pl.Enum(["high"])}))["grade"]
    assert (found.to_list(), found.dtype) == (["low", "high"], pl.Enum(["low", "mid", "high"]))


ARROW_COLUMNS = {
    "decimal": pa.array([Decimal(x) / 4 for x in range(40)], pa.decimal128(7, 2)),
    "dictionary": pa.array(np.arange(40) // 10).dictionary_encode(),
    "date": pa.array(np.arange(40, dtype=np.int32)).cast(pa.date32()),
    "nanoseconds": pa.array(np.arange(40) * 10**9 + 1).cast(pa.timestamp("ns")),
    "time": pa.array(np.arange(40) * 10**9 + 1).cast(pa.time64("ns")),
    "small": pa.array(np.arange(40), pa.int8()),
    "text": pa.array(["a"] * 20 + ["b"] * 20, pa.large_string()),
}
CONTAINERS = {
    "arrow": (lambda x: x, lambda x: x),
    "pandas": (lambda x: x.to_pandas(types_mapper=pd.ArrowDtype), pa.Table.from_pandas),
    "polars": (pl.from_arrow, pl.DataFrame.to_arrow),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", ARROW_COLUMNS)
def test_present_cells_types_and_unknown_columns_are_unchanged(name, container):
    convert, back = CONTAINERS[container]
    is_gap = np.arange(40) == 5
    column = ARROW_COLUMNS[name].take(pa.array(np.arange(40), mask=is_gap))
    table = pa.table({"x": np.arange(40.0), "c": column})
    given = convert(table.add_column(1, "extra", pa.nulls(40, pa.int8())))
    found = back(imputer().fit(convert(table)).transform(given))
    assert found.schema.types == back(given).schema.types
    assert found["c"].null_count == 0
    for other in found.column_names:
        ours, theirs = (x[other].filter(~is_gap) for x in (found, back(given)))
        assert ours.cast(pa.string()) == theirs.cast(pa.string())


def test_sparse_columns_decimals_and_numbers_as_text_are_filled():
    numbers = np.where(np.arange(40) == 5, np.nan, np.arange(40) / 2)
    X = pd.DataFrame(
        {
            "x": np.arange(40),
            "sparse": pd.arrays.SparseArray(numbers),
            "decimal": [None if np.isnan(x) else Decimal(x) for x in numbers],
            "text": ["?" if np.isnan(x) else str(x) for x in numbers],
        }
    )
    found = imputer().fit_transform(X)
    pd.testing.assert_frame_equal(found.drop(index=5), X.drop(index=5))
    assert [type(found[name][5]) for name in ("decimal", "text")] == [Decimal, str]
    assert np.abs(found.iloc[5, 1:].astype(float) - 2.5).max() < 3


@pytest.mark.parametrize("n_copies", [1, 3])
def test_the_errors_are_those_of_cells_that_are_really_hidden(n_copies):
    random = np.random.default_rng(0)
    truth = random.normal(size=(900, 1)) + 0.4 * random.normal(size=(900, 3))
    gaps = random.random(truth.shape) < 0.3
    given = np.where(gaps, np.nan, truth)
    model = imputer().fit(given.repeat(n_copies, axis=0))
    actual = ((model.transform(given) - truth)[gaps] ** 2).mean() / truth.var()
    assert np.mean(list(model.oob_errors_.values())) == pytest.approx(actual, rel=0.35)
