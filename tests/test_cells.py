"""A cell means the same in any container, type and batch size, or the call says why it cannot."""

import datetime as dt
import io
import pickle
from decimal import Decimal
from itertools import combinations
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from twins import ESTIMATORS, encoded, fit_small, outputs, same_trees, small

import fastpet
from fastpet import DecisionTreeClassifier, RandomForestClassifier, RandomForestRegressor

LONDON = ZoneInfo("Europe/London")
VALUES = {
    "text": ["a", "B", "", "é"],
    "whole": [-3, 0, 7, 2**40],
    "huge": [2**60, 2**60 + 1, 5],
    "real": [0.1, 0.25, -1e30],
    "flag": [True, False],
    "decimal": [Decimal("0.10"), Decimal("12.50")],
    "day": [dt.date(2024, 1, 2), dt.date(1900, 5, 6), dt.date(9999, 12, 31)],
    "moment": [dt.datetime(2024, 1, 2, 3, 4, 5, 678), dt.datetime(9999, 12, 31)],
    "zoned": [
        *(dt.datetime(2023, 10, 29, 1, 30, tzinfo=LONDON, fold=fold) for fold in (0, 1)),
        dt.datetime(9999, 12, 30, tzinfo=LONDON),
    ],
    "duration": [dt.timedelta(days=3), dt.timedelta(microseconds=-5)],
    "time": [dt.time(10, 30), dt.time(0, 0, 1)],
}


def arrow(cells, like):
    in_utc = [x.astimezone(dt.UTC) if getattr(x, "tzinfo", None) else x for x in cells]
    return pa.table({"c": pa.array(in_utc, pa.array(like).type)})


def viewed(table):
    return (
        table.cast(pa.schema({"c": pa.string_view()})) if table["c"].type == pa.string() else table
    )


NULLABLE = {
    pa.int64(): pd.Int64Dtype(),
    pa.float64(): pd.Float64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
    pa.string(): pd.StringDtype("python"),
}
CONTAINERS = {
    "records": lambda cells, _: [{"c": cell} for cell in cells],
    "objects": lambda cells, _: pd.DataFrame({"c": pd.Series(cells, dtype=object)}),
    "arrow": arrow,
    "arrow views": lambda *x: viewed(arrow(*x)),
    "arrow dictionaries": lambda *x: pa.table({"c": arrow(*x)["c"].dictionary_encode()}),
    "polars": lambda *x: pl.from_arrow(arrow(*x)),
    "pandas": lambda *x: arrow(*x).to_pandas(integer_object_nulls=True),
    "pandas on arrow": lambda *x: viewed(arrow(*x)).to_pandas(types_mapper=pd.ArrowDtype),
    "nullable": lambda *x: arrow(*x).to_pandas(types_mapper=NULLABLE.get),
    "pandas categories": lambda *x: (
        arrow(*x).to_pandas(integer_object_nulls=True).astype("category")
    ),
}


@pytest.mark.parametrize("kind", VALUES)
@given(data=st.data(), size=st.sampled_from([1, 2, 8, 9, 17, 40]), as_levels=st.booleans())
def test_a_cell_reads_alike_in_any_container_and_batch(kind, data, size, as_levels):
    values, containers = VALUES[kind], st.sampled_from(list(CONTAINERS.values()))
    cells, as_levels = [*values, None], as_levels or kind in ("text", "huge")
    tree = DecisionTreeClassifier(categorical_features=[0] if as_levels else None)
    tree.fit(data.draw(containers)(cells, values), range(len(cells)))
    alone = np.array([encoded(tree, [{"c": cell}])[0, 0] for cell in cells])
    assert np.isnan(alone).tolist() == [False] * len(values) + [True]
    assert len(set(alone)) == len(cells) or (kind == "huge" and not as_levels)
    rows = data.draw(st.lists(st.integers(0, len(values)), min_size=size, max_size=size))
    batch = data.draw(containers)([cells[row] for row in rows], values)
    np.testing.assert_array_equal(encoded(tree, batch)[:, 0], alone[rows])


COLUMNS = {
    "text": pd.Series(["a", None, "b"], dtype="str"),
    "nullable text": pd.Series(["a", "b", None], dtype="string"),
    "objects": pd.Series([1, "a", None], dtype=object),
    "huge": pd.Series([2**60, 2**60 + 1, 5]),
    "single": pd.Series([0.1, 0.3, np.nan], dtype="float32"),
    "double": pd.Series([0.1, np.nan, 1e300]),
    "flag": pd.Series([True, False, True]),
    "huge levels": pd.Series(pd.Categorical.from_codes([0, -1, 1], [2**60, 2**60 + 1])),
    "bands": pd.cut(pd.Series([1, np.nan, 9]), [0, 5, 10]),
    "day": pd.to_datetime(pd.Series(["2024-01-02", None, "1900-05-06"])),
}


@pytest.mark.parametrize("pair", list(combinations(COLUMNS, 2)), ids=" and ".join)
def test_a_pandas_row_reads_as_in_its_batch_whatever_is_beside_it(pair):
    X = pd.DataFrame({name: COLUMNS[name] for name in pair})
    tree = DecisionTreeClassifier(categorical_features=[0, 1]).fit(X, range(3))
    rows = [encoded(tree, X.iloc[[row]])[0] for row in range(3)]
    np.testing.assert_array_equal(rows, encoded(tree, X))


def column(values, dtype=None):
    return pd.DataFrame({"c": pd.Series(values, dtype=dtype)})


def fitted_on(X):
    """A tree that answers each row's number."""
    return DecisionTreeClassifier(categorical_features=[0]).fit(X, range(len(X)))


@pytest.mark.parametrize("n_rows", [2, 17])
@pytest.mark.parametrize("dtype", ["category", object])
def test_bands_beside_a_gap(n_rows, dtype):
    def bands(ages):
        return column(pd.cut(ages, [0, 20, 40, 60, 80]))

    tree = DecisionTreeClassifier().fit(bands([10, 30, 50, 70]), [0, 1, 0, 0])
    assert tree.predict(bands([30] + [np.nan] * (n_rows - 1)).astype(dtype))[0] == 1


@pytest.mark.parametrize("repeats", [1, 9])
@pytest.mark.parametrize(
    ("fitted", "queried"),
    [
        (column([0.1, 0.2, 1 / 3]), column([0.1, 0.2, 1 / 3], "float32")),
        (column([0.1, 0.2, 1 / 3]), column([0.1, 0.2, 1 / 3], "Float32")),
        (column([0.1, 0.2, 1 / 3]), column([0.1, 0.2, 1 / 3], "float32").astype(float)),
        (column([0.1, 0.2, 1 / 3], "float32"), column([0.1, 0.2, 1 / 3])),
        (column([0.1, 0.2], "float32"), column(["0.1", "0.2"])),
        (column([2**53, 2**53 + 1]), column([str(2**53), str(2**53 + 1)])),
        (column([str(2**53), str(2**53 + 1), "x"]), column([2**53, 2**53 + 1])),
        (column([True, False]), column(["TRUE", "false"])),
        (column([1, 0]), column([True, False])),
    ],
)
def test_a_level_in_another_type_is_found(fitted, queried, repeats):
    found = fitted_on(fitted).predict(pd.concat([queried] * repeats))
    assert found.tolist() == list(range(len(queried))) * repeats


@pytest.mark.parametrize("zone", [None, "Asia/Tokyo"])
def test_date_levels_survive_a_text_file(zone):
    X = column(pd.to_datetime(["2024-01-02 00:00", "2024-01-02 10:30"]).tz_localize(zone))
    assert fitted_on(X).predict(pd.read_csv(io.StringIO(X.to_csv()))).tolist() == [0, 1]


@pytest.mark.parametrize(
    "spellings",
    [
        ["01", "02"],
        ["1.10", "1e5"],
        ["True", "False"],
        ["TRUE", "FALSE"],
        ["2024-01-02", "2024-01-03"],
        ["2024-01-02 10:00:00", "2024-01-03 00:00:00"],
        ["10:30:00", "11:00:00"],
        ["0x1A", "0x1B"],
        ["inf", "-7"],
    ],
    ids=str,
)
def test_levels_are_found_whatever_type_a_reader_guesses(spellings):
    import pyarrow.csv

    tree, text = fitted_on(column([*spellings, "X"])), "\n".join(["c", *spellings]).encode()
    for read in (pd.read_csv, pyarrow.csv.read_csv, lambda x: pl.read_csv(x, try_parse_dates=True)):
        assert tree.predict(read(io.BytesIO(text))).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("fitted", "queried"),
    [
        (column(["1", "01", "X"]), column([1])),
        (column([2**53, 2**53 + 1]), column([float(2**53)])),
        (column([2**24, 2**24 + 1]), column([2**24], "float32")),
        (column([0.1, 0.1 + 1e-12]), column([0.1], "float32")),
        (column(["M", "F"]), column([0])),
        (column([1, 2]), column(["one"])),
    ],
)
def test_a_level_in_doubt_is_refused(fitted, queried):
    with pytest.raises(ValueError, match="Column 'c'"):
        fitted_on(fitted).predict(queried)


def test_a_blank_in_a_column_of_numbers_is_missing():
    tree = DecisionTreeClassifier(categorical_features=None)
    tree.fit(column(["1.5", " ", "7"]), [0, 1, 2])
    assert tree.predict(column([" ", "", "7", None])).tolist() == [1, 1, 2, 1]


@pytest.mark.filterwarnings("ignore:X does not have valid")
@pytest.mark.parametrize("levels", [["a", "b", "c"], ["1", "2", "X"], ["1", "2", "3"]])
def test_a_bare_array_of_codes_is_refused_in_any_batch(levels):
    tree = fitted_on(column(levels))
    with pytest.raises(ValueError, match="Column 'c'"):
        tree.predict(np.arange(3)[:, np.newaxis])
    with pytest.raises(ValueError, match="Column 'c'"):
        tree.predict(np.zeros((1, 1)))


@pytest.mark.filterwarnings("ignore:X does not have valid")
@pytest.mark.parametrize("dtype", [pl.Date, pl.Datetime("ms"), pl.Datetime("ns")])
def test_dates_in_a_bare_array_must_be_seconds(dtype):
    days = [dt.date(2024, 1, day) for day in (1, 2, 3)]
    X = pl.DataFrame({"c": pl.Series(days).cast(dtype), "x": [1.5] * 3})
    tree = DecisionTreeClassifier().fit(X, [0, 1, 2])
    for fine in (encoded(tree, X), X.to_pandas().to_numpy()):
        assert tree.predict(fine).tolist() == [0, 1, 2]
    with pytest.raises(ValueError, match="Column 'c'"):
        tree.predict(X.to_numpy())


def test_a_mostly_unseen_column_warns_unless_it_is_an_identifier(mixed):
    X = mixed[0].assign(ticket=[f"t{row}" for row in range(400)])
    forest = fit_small(RandomForestClassifier, X, mixed[1])
    with pytest.warns(UserWarning, match="'plan' has a level that training never saw"):
        forest.predict(X.assign(plan=X.plan.str.upper()))
    assert len(forest.predict(X.assign(ticket="new", plan=X.plan.replace("pro", "new")))) == 400


@pytest.mark.parametrize("cls", ESTIMATORS)
def test_columns_are_matched_by_name_and_a_batch_may_be_empty(cls, mixed):
    X, model = mixed[0], fit_small(cls, *mixed)
    other, expected = X[X.columns[::-1]].assign(notes="ignored"), outputs(model, X)
    records = [{k: x for k, x in row.items() if x == x} for row in other.to_dict("records")]
    odd = pd.concat([other, other.notes, pd.Series([[1]] * 400, name=7)], axis=1)
    for table in (odd, pl.from_pandas(other), pa.table(other), records):
        np.testing.assert_array_equal(outputs(model, table), expected)
    for empty in (X[:0], pl.from_pandas(X)[:0], []):
        assert outputs(model, empty).shape == (0, *expected.shape[1:])
        assert len(model.predict(empty)) == 0


def test_records_can_be_fitted(mixed):
    tables = mixed[0], mixed[0].to_dict("records")
    assert same_trees(*(fit_small(RandomForestClassifier, X, mixed[1]) for X in tables))


@pytest.mark.parametrize("class_weight", [{"1": 5, "2": 1}, {1: 5, 2: 1}, "balanced"])
def test_labels_that_spell_numbers_take_class_weights(class_weight):
    tree = DecisionTreeClassifier(class_weight=class_weight).fit([[0]] * 3, ["1", "2", "2"])
    assert tree.predict_proba([[0]])[0, 0] == pytest.approx(
        0.5 if class_weight == "balanced" else 5 / 7
    )


@pytest.mark.parametrize(
    "labels",
    [
        [1, 2**63 + 1, 2**63 + 2],
        [-1, 2**70, 2**70 + 1],
        [b"a", b"b", b"c"],
        np.arange(3).astype("M8[D]"),
    ],
    ids=str,
)
def test_any_labels_that_fit_also_score_and_save(labels, tmp_path):
    X = [[0], [1], [2]]
    tree = DecisionTreeClassifier().fit(X, labels)
    fastpet.save(tree, tmp_path / "tree")
    for model in (tree, fastpet.load(tmp_path / "tree"), pickle.loads(pickle.dumps(tree))):
        assert model.n_classes_ == 3
        assert model.score(X, labels) == 1
        assert model.score(X, labels[::-1]) == 1 / 3
        with pytest.raises(ValueError, match="read-only"):
            model.classes_[0] = labels[1]


def test_labels_that_look_like_a_quantity_warn(data):
    with pytest.warns(UserWarning, match="looks like regression"):
        DecisionTreeClassifier().fit(data[0], np.arange(300) % 250)


@pytest.mark.parametrize("cls", [RandomForestClassifier, RandomForestRegressor])
def test_rows_of_weight_zero_are_not_scored_out_of_bag(cls, data):
    X, y = data
    forest = cls(40, oob_score=True, random_state=0)
    padded = np.r_[X, X[:100]], np.r_[y, 2 - y[:100]], np.arange(400) < 300
    assert forest.fit(*padded).oob_score_ == forest.fit(X, y).oob_score_


def test_a_trees_weight_cancels_out_of_bag(regression_data):
    from fastpet._training import growth, out_of_bag

    forest = RandomForestRegressor(1, random_state=0).fit(X := regression_data[0], np.full(300, 7))
    examples = forest._trainer().read(X, np.full(300, 7), None, None)
    plan = growth.Plan.of(forest._trainer().recipe(examples), examples)
    sums = out_of_bag.OutOfBagSums(plan, forest._readout())
    sums.add(growth.replay(plan, forest._fitted.model.forest.trees[0])._replace(weight=2.0))
    assert set(sums.means()[sums.covered, 0]) == {7}


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
def test_very_uneven_weights_give_the_right_mean_and_a_warning(order):
    y, weights = np.array([[1e18, 1], [1e-12, 1e12]])[:, order]
    with pytest.warns(UserWarning, match="weights range"):
        leaf = fastpet.DecisionTreeRegressor().fit([[0], [0]], y, weights)
    assert leaf.predict([[0]])[0] == pytest.approx(1.000001, rel=1e-12)


def test_calibrating_on_training_rows_is_refused(data):
    X, y = data
    forest = small(RandomForestClassifier).fit(X[:200], y[:200])
    for rows in (slice(200), slice(199, None, -1), slice(50, 120), slice(0, 230)):
        with pytest.raises(ValueError, match="training rows"):
            forest.calibrate(X[rows], y[rows])
    assert forest.estimate == "frequency"
    few = X[:, :3].round()  # new rows often equal training rows here
    assert (
        small(RandomForestClassifier).fit(few[:200], y[:200]).calibrate(few[200:], y[200:]).estimate
        == "calibrated"
    )
    unweighed = small(RandomForestClassifier).fit(X, y, np.arange(300) < 200)
    assert unweighed.calibrate(X, y, np.arange(300) >= 200).estimate == "calibrated"


def test_what_saves_loads_and_what_would_be_lost_warns(data, tmp_path):
    path, forest = tmp_path / "model", small(RandomForestClassifier, ccp_alpha=np.longdouble(0.5))
    fastpet.save(forest.fit(*data), path)
    assert fastpet.load(path).ccp_alpha == 0.5
    with pytest.raises(TypeError, match="PCG64"):
        fastpet.save(
            forest.set_params(random_state=np.random.RandomState(np.random.PCG64(0))), path
        )
    forest.set_params(random_state=0).version = 3
    with pytest.warns(UserWarning, match="version"):
        fastpet.save(forest, path)
    recounted = small(RandomForestClassifier, estimate="calibrated").fit(*data).recount(*data)
    with pytest.warns(UserWarning, match="no calibration"):
        fastpet.save(recounted, path)
