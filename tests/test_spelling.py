"""Numbers and dates that arrive as text give what the clean column gives, and codes stay levels."""

import io
import locale

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_export import run_onnx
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
        [f"{x:05}" for x in RANDOM.permutation(range(900, 90000, 1500))] + ["?"],
        [str(x) for x in RANDOM.permutation(range(10001, 90000, 1500))],
        [f"1.{x}.{x % 3}" for x in range(30)],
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
        ([*map(str, range(60)), "90+"], "but also '90"),
        ([f"{x}.{y}" for x in range(4) for y in range(1, 21)] * 3, "would become one number"),
        ([*(f"${x}" for x in range(40)), "€30"], "but also '€30'"),
        (["950 €", "1.200 €"], "decimal point or part the thousands"),
        (["2", "1,250"], "decimal point or part the thousands"),
        (["12%", "0.15", "30%"], "percentages, but also '0.15'"),
        ([f"12/31/{x}" for x in range(40, 100)], "12/31/40"),
        ([*DAYS.strftime("%m/%d/%Y"), "02/30/2020"], "02/30/2020"),
        ([*MOMENTS.strftime("%m/%d/%Y %H:%M"), "25/03/2020"], "25/03/2020"),
        ([*DAYS.strftime("%Y-%m-%d"), "soon"], "soon"),
        (list(DAYS.strftime("%Y-%m-%d 10:00 EST")), "EST"),
        (list(DAYS.strftime("%y/%m/%d")), "year could come first|cannot be read"),
        ([*map(str, AMOUNTS), "<5"], "mostly holds numbers, but also '<5'"),
        (
            [f"{day}/{month}/2021" for day in range(1, 9) for month in (3, 4)],
            "day could come first",
        ),
        (2**60 + np.arange(9), "too large to tell apart"),
        (pd.array([None, 2**60, 2**60 + 1], "Int64"), "too large to tell apart"),
    ],
)
def test_what_is_ambiguous_is_refused_by_name_unless_it_is_declared(cells, message):
    with pytest.raises(ValueError, match=f"'c'.*({message})"):
        fit(cells)
    model, _ = fit(cells, categorical_features=["c"])
    assert model.is_categorical_.all()


def test_whole_numbers_as_text_can_be_declared_amounts():
    model, X = fit([str(x) for x in range(60)], categorical_features=None)
    assert encoded(model, X)[:, 0].tolist() == list(range(60))


@pytest.mark.parametrize("as_levels", [False, True])
def test_a_date_in_another_spelling_is_refused(as_levels):
    model, _ = fit(
        DAYS.repeat(2).strftime("%Y-%m-%d"), categorical_features=[0] if as_levels else None
    )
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


def numbers_in(cells):
    model, X = fit(cells)
    assert not model.is_categorical_.any()
    return encoded(model, X)[:, 0]


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["0,125", "0,750", "1"], [0.125, 0.75, 1]),
        (["950", "1,200", "12,500"], [950, 1200, 12500]),
        (["(1,222.99)", "5.5", "\N{MINUS SIGN}3"], [-1222.99, 5.5, -3]),
        (["₹1,223", "₹1,23,456", "-₹7"], [1223, 123456, -7]),
        (["1 200,5 €", "950 €", "1.200,25 €"], [1200.5, 950, 1200.25]),
        (["12%", "0", "7.5 %"], [12, 0, 7.5]),
        (["9:30", "6:10 PM", "1 days 02:00:00"], [34200, 65400, 93600]),
    ],
)
def test_amounts_are_read_in_their_columns_spelling(texts, expected):
    assert numbers_in(texts).tolist() == expected


@pytest.mark.parametrize(
    "pair", [("1_11", "11_1"), ("1 12", "11 2"), ("3.1", "3.10"), ("$30", "€30"), ("007", "7")]
)
def test_texts_that_differ_stay_apart(pair):
    X = pd.DataFrame({"c": list(pair) * 10})
    assert DecisionTreeRegressor().fit(X, [0, 1] * 10).predict(X[:2]).tolist() == [0, 1]


def test_a_few_respellings_among_measurements_are_one_number():
    assert numbers_in(["1.5", "1.50", *map(str, AMOUNTS)])[:2].tolist() == [1.5, 1.5]


FORMATS = ["%Y-%m-%d %H:%M:%S UTC", "%d%b%Y", "%b %Y", "%m/%d/%Y %I:%M%p", "%a, %d %b %Y %H:%M GMT"]
FORMATS += ["%Y%m%dT%H%M%S", "%d.%m.%y", "%B %d, %Y", "%m/%Y", "%d-%b-%y", "%Y-%m-%dT%H:%M+02:00"]


@pytest.mark.parametrize("form", FORMATS)
def test_dates_are_read_as_pandas_reads_them_in_any_batch(form):
    texts = pd.date_range("2015-01-01", periods=60, freq="757h").strftime(form)
    model, X = fit(texts)
    expected = pd.to_datetime(texts, format="mixed", dayfirst=form.startswith("%d"), utc=True)
    assert encoded(model, X)[:, 0].tolist() == [x.timestamp() for x in expected]
    assert [encoded(model, X[i : i + 1]).item() for i in range(9)] == list(encoded(model, X)[:9, 0])


def test_one_iso_time_among_us_dates_is_read():
    assert numbers_in([*DAYS.strftime("%m/%d/%Y"), "1970-01-02T00:00:01"])[-1] == 86401


def test_the_locale_changes_no_date():
    texts = MOMENTS.strftime("%d %B %Y %I:%M %p")
    expected, before = numbers_in(texts), locale.setlocale(locale.LC_TIME)
    try:
        locale.setlocale(locale.LC_TIME, "de_DE.UTF-8")
        assert numbers_in(texts).tolist() == expected.tolist()
    except locale.Error:
        pytest.skip("needs the locale de_DE.UTF-8")
    finally:
        locale.setlocale(locale.LC_TIME, before)


@pytest.mark.parametrize("n_values", [99, 1500])
@pytest.mark.parametrize("effect", ["of each", "smooth", "in a product"])
def test_whole_numbers_do_as_well_as_the_better_of_levels_and_numbers(n_values, effect):
    random = np.random.default_rng(0)
    ids, X = random.integers(1, n_values, 9000), pd.DataFrame(random.normal(size=(9000, 3)))
    shares, X = 2 * ids / n_values - 1, X.add_prefix("x")
    effects = {"of each": random.normal(size=n_values)[ids], "smooth": 2 * shares}
    y = effects.get(effect, 2 * shares * X.x0) + X.x1 + random.normal(size=9000) / 2

    def error(column):
        model, table = fastpet.RandomForestRegressor(20, random_state=0), X.assign(id=column)
        return 1 - model.fit(table[:6000], y[:6000]).score(table[6000:], y[6000:])

    assert error(ids.astype(str)) < 1.02 * min(error(ids), error(pd.Categorical(ids)))


SPELLINGS_OF_AMOUNTS = [
    "{:.2f}".format,
    " {:,.2f} ".format,
    "${:,.2f}".format,
    "{:g}".format,
    "{:.2f}%".format,
    lambda x: f"{x:,.2f} €".translate(str.maketrans(",.", ".,")),
    lambda x: f"{x:,.2f}".translate(str.maketrans(",.", " ,")),
    lambda x: f"({-x:,.2f})" if x < 0 else f"{x:,.2f}",
]


@given(
    cents=st.lists(st.integers(-999_999, 999_999), min_size=30, max_size=30),
    days=st.lists(st.integers(0, 25_000), min_size=30, max_size=30),
    spell=st.sampled_from(SPELLINGS_OF_AMOUNTS),
    form=st.sampled_from(["%Y-%m-%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%y", "%d %b %Y", "%b %d, %y"]),
    gap=st.sampled_from(["", "NA", "?", None]),
    container=st.sampled_from([pd.DataFrame, pl.DataFrame, pa.table]),
)
def test_any_spelling_gives_the_same_model_or_a_refusal(cents, days, spell, form, gap, container):
    clean = pd.DataFrame({"amount": np.divide(cents, 100), "day": pd.to_datetime(days, unit="D")})
    texts = {"amount": list(map(spell, clean.amount)), "day": list(clean.day.dt.strftime(form))}
    written = container({name: [gap, *cells[1:]] for name, cells in texts.items()})
    clean, y = clean[1:].reindex(range(30)), np.arange(30)
    try:
        model = DecisionTreeRegressor(random_state=0).fit(written, y)
    except ValueError as error:
        assert "Column" in str(error)  # noqa: PT017
        return
    for place, (_, column) in enumerate(clean.items()):
        if column.nunique() > 10:  # fewer may be levels, which can say as much
            twin = DecisionTreeRegressor().fit(clean, y)
            np.testing.assert_array_equal(
                encoded(model, written)[:, place], encoded(twin, clean)[:, place]
            )


@pytest.mark.parametrize("container", ["pandas", "polars", "text", "objects"])
def test_auto_takes_the_hour_in_the_columns_own_zone(container):
    moments = pd.date_range("2021-01-01", periods=6000, freq="47min", tz="America/New_York")
    y = (moments.hour == 8) + np.random.default_rng(0).normal(size=6000) / 10
    X = pd.DataFrame({"at": moments})
    X = {"polars": pl.from_pandas(X), "text": X.astype(str), "objects": X.astype(object)}.get(
        container, X
    )
    end = 2000 if container != "text" else 2300  # offsets show their zone only once they change
    model = fastpet.AutoForestRegressor(random_state=0).fit(X[:end], y[:end])
    assert model.score(X[end:], y[end:]) > 0.7
    in_utc = pd.DataFrame({"at": moments.tz_convert("UTC")})
    np.testing.assert_array_equal(model.predict(in_utc), model.predict(X))
    feed = pd.DataFrame({"at": [x.timestamp() for x in moments]})
    np.testing.assert_allclose(run_onnx(model, in_utc, feed=feed), model.predict(X), atol=1e-9)


def test_levels_that_are_times_keep_their_zone():
    naive = pd.DataFrame({"at": pd.date_range("2021-01-01", periods=5, freq="h").repeat(3)})
    zoned = naive.assign(at=naive["at"].dt.tz_localize("Europe/Paris"))
    for own, other in [(naive, zoned), (zoned, naive)]:
        model = DecisionTreeRegressor(categorical_features=["at"]).fit(own, np.arange(15) // 3)
        assert model.predict(own[::3]).tolist() == [0, 1, 2, 3, 4]
        with pytest.raises(ValueError, match="'at'"):
            model.predict(other)


@pytest.mark.parametrize(
    ("words", "space"),
    [
        ("काला कीला कुल किला केला कोली कली कालू", " "),
        ("快乐 难过 今天 我们 天气 学校 电影 朋友", ""),
        ("ดีใจ เสียใจ วันนี้ อากาศ โรงเรียน เพื่อน หนังสือ ทะเล", ""),
        ("хорошо плохо день ночь дом лес река ёжик", " "),
    ],
)
def test_words_are_found_in_any_script(words, space):
    random, (decisive, *others) = np.random.default_rng(0), words.split()
    y = random.random(1500) < 0.5
    texts = [random.choice(others, 9).tolist() + [decisive] * int(x) for x in y]
    X = pd.DataFrame({"text": [space.join(random.permutation(x)) for x in texts]})
    model = fastpet.AutoForestClassifier(random_state=0).fit(X[:1000], y[:1000])
    assert model.score(X[1000:], y[1000:]) == 1
    declared = fastpet.AutoForestClassifier().fit(X[:1000].astype("category"), y[:1000])
    assert not declared._fitted.model.made


def test_a_column_that_was_empty_in_training_is_ignored():
    X = pd.DataFrame({"a": [0.0, 1.0], "b": np.nan})
    assert DecisionTreeRegressor().fit(X, [0, 1]).predict(X.assign(b="text")).tolist() == [0, 1]


def test_nanoseconds_are_told_apart_and_no_vector_is_a_duration():
    spans = pd.to_timedelta(np.arange(100, 1000, 100), unit="ns")
    assert numbers_in(spans).tolist() == numbers_in(spans.astype(object)).tolist()
    assert len(set(numbers_in(spans))) == 9
    with pytest.raises(ValueError, match="exposure must hold plain numbers"):
        fastpet.HistGradientBoostingRegressor("poisson").fit(np.eye(9), np.ones(9), exposure=spans)


def test_one_record_is_one_row():
    X = pd.DataFrame({"a": [0.0, 1.0], "b": ["x", "y"]})
    model = DecisionTreeRegressor().fit(X, [0, 1])
    assert model.predict(X.iloc[1]) == model.predict({"a": 1, "b": "y"}) == [1]


def test_the_imputer_gives_a_band_that_the_batch_lacks():
    X = pd.DataFrame({"x": np.arange(90) / 30 + 0.01})
    X["band"] = pd.cut(X.x, [0, 1, 2, 3])
    batch = X[::44].assign(band=X.band[:60].cat.remove_unused_categories())
    assert fastpet.ForestImputer(10).fit(X).transform(batch).band.iloc[-1] == pd.Interval(2, 3)


@pytest.mark.parametrize(
    "name", ["tae", "car", "cylinder-bands", "audiology", "crx", "soybean-large"]
)
def test_the_papers_tables_fit_with_every_cell_as_text(uci, name):
    table = uci(f"{name}.csv")
    y, texts = table.pop("class"), table.astype(object).map(str, na_action="ignore")
    scores = [
        fastpet.RandomForestClassifier(200, oob_score=True, random_state=0).fit(X, y).oob_score_
        for X in (texts, table)
    ]
    assert scores[0] > scores[1] - 0.07


def test_outer_spaces_make_no_new_level():
    clean, y = pd.DataFrame({"city": ["Oslo", "Bergen", "Tromsø"] * 10}), np.arange(30) % 3
    padded = pd.DataFrame({"city": [" Oslo ", *clean.city[1:]]})
    model = fastpet.DecisionTreeClassifier().fit(padded, y)
    assert model.categories_[0].tolist() == ["Bergen", "Oslo", "Tromsø"]
    assert model.predict(pd.DataFrame({"city": ["Tromsø  ", "Oslo"]})).tolist() == [2, 0]
