"""ForestImputer changes only the gaps, and fills them well."""

import datetime as dt
import io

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
