"""Numbers and dates that arrive as text give what the clean column gives, and codes stay levels."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from twins import encoded

import fastpet
from fastpet import DecisionTreeClassifier, DecisionTreeRegressor

RANDOM = np.random.default_rng(0)
AMOUNTS = (RANDOM.random(60) * 5000).round(2)
DAYS = pd.date_range("2021-01-01", periods=60, freq="5D")
MOMENTS = pd.date_range("2021-01-01", periods=60, freq="61h")


def fit(cells, **parameters):
    X = pd.DataFrame({"c": cells})
    return DecisionTreeRegressor(**parameters).fit(X, np.arange(len(X))), X


@pytest.mark.parametrize("gap", ["?", "N/A", " ", "-", "NULL"])
@pytest.mark.parametrize(
    ("clean", "texts"),
    [
        (AMOUNTS, [str(x) for x in AMOUNTS]),
        (AMOUNTS, [f"${x:,.2f}" for x in AMOUNTS]),
        (AMOUNTS, [f"{x:.2f}".replace(".", ",") for x in AMOUNTS]),
        (AMOUNTS, list(AMOUNTS)),
        (np.arange(60) % 5, [str(x % 5) for x in range(60)]),
        (np.arange(18, 78), [str(x) for x in range(18, 78)]),
        (np.arange(1950, 2010), [str(x) for x in range(1950, 2010)]),
        *((DAYS, DAYS.strftime(x)) for x in ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y")),
        *((MOMENTS, MOMENTS.strftime(x)) for x in ("%Y-%m-%dT%H:%M:%S", "%d.%m.%Y %H:%M")),
    ],
)
def test_text_gives_what_the_clean_column_gives(clean, texts, gap):
    (model, X), (twin, clean) = fit([gap, *texts[1:]]), fit(pd.Series(clean)[1:].reindex(range(60)))
    np.testing.assert_array_equal(encoded(model, X), encoded(twin, clean))
    fastpet.save(model, file := io.BytesIO())
    for table in (X, clean):
        found = fastpet.load(io.BytesIO(file.getvalue())).predict(table)
        assert np.array_equal(found, twin.predict(clean))


@pytest.mark.parametrize(
    "codes",
    [
        [f"{x:05}" for x in range(900, 90000, 1500)] + ["?"],
        [str(x) for x in range(10001, 90000, 1500)],
        ["1", "2", "3"] * 20,
        [f"A/{x}" if x % 4 == 0 else str(x * 7) for x in range(60)],
        ["1", "2", "3", "4", "5+"] * 12,
        pd.Categorical([str(x) for x in AMOUNTS]),
    ],
)
def test_codes_stay_levels(codes):
    assert fit(codes)[0].is_categorical_.all()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ([str(x) for x in range(60)], "amounts or codes"),
        ([*map(str, range(30000, 90000, 1000)), "?"], "amounts or codes"),
        ([*map(str, AMOUNTS), "<5"], "mostly holds numbers, but also .'<5'"),
        (
            [f"{day}/{month}/2021" for day in range(1, 9) for month in (3, 4)],
            "day could come first",
        ),
        (2**60 + np.arange(9), "too large to tell apart"),
        (pd.array([None, 2**60, 2**60 + 1], "Int64"), "too large to tell apart"),
    ],
)
def test_what_is_ambiguous_is_refused_by_name_unless_it_is_declared(cells, message):
    with pytest.raises(ValueError, match=f"'c'.*{message}"):
        fit(cells)
    model, X = fit(cells, categorical_features=["c"])
    assert len(model.categories_[0]) == len(X)


def test_whole_numbers_as_text_can_be_declared_amounts():
    model, X = fit([str(x) for x in range(60)], categorical_features=None)
    assert encoded(model, X)[:, 0].tolist() == list(range(60))


@pytest.mark.parametrize("as_levels", [False, True])
def test_a_date_in_another_spelling_is_refused(as_levels):
    model, _ = fit(DAYS.strftime("%Y-%m-%d"), categorical_features=[0] if as_levels else None)
    with pytest.raises(ValueError, match=r"'c'.*06/01/2021"):
        model.predict(pd.DataFrame({"c": ["06/01/2021"]}))


def test_arrow_batches_keep_their_names_and_a_null_is_no_class():
    batch = pa.RecordBatch.from_pydict({"a": [1.0, 2.0, 3.0], "b": ["x", "y", "x"]})
    assert DecisionTreeClassifier().fit(batch, [0, 1, 0]).feature_names_in_.tolist() == ["a", "b"]
    labels = pa.chunked_array([pa.array(["p", None, "q"]).dictionary_encode()])
    for y in (labels, labels.chunk(0), pd.Series(pd.arrays.ArrowExtensionArray(labels))):
        with pytest.raises(ValueError, match="missing"):
            DecisionTreeClassifier().fit(batch, y)


def test_one_row_with_an_empty_category_of_integers():
    X = pd.DataFrame({"n": [1, 2, 3], "code": pd.Categorical([7, None, 9])})
    model = DecisionTreeRegressor().fit(X, [1, 2, 3])
    assert model.predict(X[1:2]) == 2


@pytest.mark.parametrize("digits", ["19880301", 19880301])
def test_a_date_as_bare_digits_is_not_taken_for_seconds(digits):
    days = pd.DataFrame({"day": pd.date_range("1987-01-01", periods=500)})
    tree = fastpet.DecisionTreeRegressor().fit(days, np.arange(500))
    assert tree.predict([{"day": "1988-03-01"}]) == tree.predict([{"day": 573177600}]) == 425
    with pytest.raises(ValueError, match="'day'"):
        tree.predict([{"day": digits}])


def test_a_misspelt_key_is_refused_in_a_batch_too():
    tree = fastpet.DecisionTreeRegressor().fit([{"a": 0, "b": 0}, {"a": 0, "b": 1}], [0, 1])
    assert tree.predict([{"a": 0, "b": 1, "id": 7}, {"b": 0, "id": 8}]).tolist() == [1, 0]
    with pytest.raises(ValueError, match="'B' in place of 'b'"):
        tree.predict([{"a": 0, "b": 1}, {"a": 0, "B": 1}])
