"""Held-out results stay honest on rows that repeat, follow in time or weigh very much."""

import io

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.metrics import log_loss, recall_score
from test_export import run_onnx
from twins import outputs, same_trees

import fastpet
from fastpet import AutoForestClassifier, QuantileForestRegressor, RandomForestClassifier
from fastpet._data import copies
from fastpet._data.fingerprints import fingerprint_rows
from fastpet._data.validation import Validation
from fastpet._types import Reader, Rows
from fastpet.evaluation import tune_threshold
from fastpet.inspection import importance_test, oob_permutation_importance, shap_values, summary

CALIBRATED = {
    "forest": lambda **x: RandomForestClassifier(60, estimate="calibrated", random_state=0, **x),
    "auto": lambda **x: AutoForestClassifier(random_state=0, **x),
    "stack": lambda **x: fastpet.StackingClassifier(
        [("a", RandomForestClassifier(40)), ("b", fastpet.DecisionTreeClassifier())],
        random_state=0,
        **x,
    ),
}
each_calibrated = pytest.mark.parametrize("make", CALIBRATED.values(), ids=CALIBRATED)


def find_copies(X, y):
    return copies.find_copies(fingerprint_rows(Reader.of(Rows(X, False))).hashes, y)


def logistic(n_rows, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, 4))
    return X, random.random(n_rows) < expit(X[:, 0] + X[:, 1] / 2)


def repeated(n_rows, counts):
    return np.random.default_rng(0).permutation(np.arange(n_rows).repeat(counts))


def coverage_of(intervals, y):
    return np.mean((intervals[:, 0] <= y) & (y <= intervals[:, 1]))


@given(counts=st.lists(st.integers(1, 5), min_size=50, max_size=80), is_sparse=st.booleans())
def test_the_copies_of_fine_rows_are_those_that_are_equal(counts, is_sparse):
    (X, y), rows = logistic(len(counts)), repeated(len(counts), counts)
    found = find_copies(sp.csr_array(X[rows]) if is_sparse else X[rows], y[np.newaxis, rows])
    expected = [rows.tolist().index(row) for row in rows]
    assert (list(range(len(rows))) if found is None else found.tolist()) == expected


@pytest.mark.parametrize(("n_columns", "n_values"), [(1, 100), (3, 4), (8, 2), (4, 10), (12, 2)])
@pytest.mark.parametrize("is_correlated", [False, True])
def test_rows_that_coincide_by_chance_are_not_copies(n_columns, n_values, is_correlated):
    random = np.random.default_rng(0)
    hidden = random.random((2000, n_columns)) + 2 * is_correlated * random.random((2000, 1))
    X = np.floor(hidden / hidden.max() * 0.999 * n_values)
    y = (X[:, 0] + random.normal(size=2000) > X[:, 0].mean())[np.newaxis]
    found = find_copies(X, y)
    assert found is None or np.mean(found != np.arange(2000)) < 0.05


def test_equal_rows_whose_targets_differ_are_evidence_even_beside_copies():
    X, rows = logistic(300)[0], repeated(300, np.repeat([2, 7], [200, 100]))
    y = np.where(rows < 200, rows, np.random.default_rng(0).normal(size=len(rows)))
    found = find_copies(X[rows], y[np.newaxis])
    assert np.array_equal(rows[found], rows)
    assert np.array_equal(np.bincount(found)[found], np.where(rows < 200, 2, 1))


@pytest.mark.parametrize("counts", [2, 5, np.arange(500) % 4 + 1], ids=["2", "5", "mixed"])
def test_intervals_cover_despite_copies(counts):
    random, rows = np.random.default_rng(1), repeated(500, counts)
    X = random.random((4500, 1))
    y = 5 * X[:, 0] + random.normal(size=4500)
    forest = QuantileForestRegressor(random_state=0).fit(X[rows], y[rows])
    assert 0.86 < coverage_of(forest.predict_interval(X[500:]), y[500:]) < 0.96


@each_calibrated
def test_probabilities_are_as_good_with_copies_or_one_heavy_row(make):
    (X, y), (new, truth), rows = logistic(600), logistic(4000, 1), repeated(600, 3)

    def loss(*data):
        return log_loss(truth, make().fit(*data).predict_proba(new))

    plain = loss(X, y)
    assert loss(X[rows], y[rows]) < 1.05 * plain
    heavy = np.argmin(np.where(y, X[:, 0], np.inf))  # a row whose label is a surprise
    assert loss(X, y, np.where(np.arange(600) == heavy, 1e4, 1)) < 1.05 * plain


def test_a_plain_forest_grows_as_ever_and_its_tools_see_through_copies():
    (X, y), rows = logistic(400), repeated(400, 3)
    X, y = X[rows], y[rows]
    forest = RandomForestClassifier(60, oob_score=True, random_state=0).fit(X, y)
    apart = RandomForestClassifier(60, random_state=0).fit(X, y, groups=np.arange(1200))
    assert same_trees(forest, apart)
    assert forest.oob_score_ > 0.95
    assert dict(summary(forest).tables["Validation"])["copies of an earlier row"] == "800"
    assert tune_threshold(forest, X, y).scores.max() < 0.8
    found = oob_permutation_importance(forest, X, y).importances_mean
    assert np.abs(found[2:]).max() < found[0] / 4
    assert importance_test(forest, X, y).p_values[2:].min() > 0.05


def test_groups_and_copies_join_and_a_heavy_weight_is_cut():
    found = Validation(np.ones(5), np.array([0, 0, 1, 2, 2]), np.array([0, 1, 1, 3, 4]))
    assert found.units.tolist() == [0, 0, 0, 1, 1]
    evidence = Validation(np.r_[1e4, np.ones(1000)]).evidence()
    assert evidence[0] == pytest.approx(10, rel=0.05)
    assert set(evidence[1:]) == {1}


def test_class_weights_shape_decisions_and_leave_the_probabilities_true():
    random = np.random.default_rng(0)
    X = random.normal(size=(8000, 3))
    y = random.random(8000) < expit(1.5 * X[:, 0] - 3.5)
    model = CALIBRATED["forest"](class_weight="balanced").fit(X[:4000], y[:4000])
    assert recall_score(y[4000:], model.predict(X[4000:])) > 0.6
    assert model.predict_proba(X[4000:])[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)
    np.testing.assert_allclose(run_onnx(model, X), model.predict_proba(X), atol=1e-9)


def drifting(seed, n_rows=800):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.normal(size=(n_rows, 2)), columns=["a", "b"])
    level = 0.3 * np.cumsum(random.normal(size=n_rows))
    y = 2 * X["a"].to_numpy() + level + random.normal(size=n_rows)
    return X.assign(day=pd.date_range("2020-01-01", periods=n_rows)), y


def test_intervals_cover_later_rows_over_many_series():
    found = []
    for seed in range(30):
        X, y = drifting(seed)
        forests = (
            QuantileForestRegressor(50, time_column=x, random_state=0) for x in ("auto", None)
        )
        timed, blind = (forest.fit(X[:700], y[:700]) for forest in forests)
        found.append([coverage_of(x.predict_interval(X[700:]), y[700:]) for x in (timed, blind)])
        np.testing.assert_array_equal(
            timed.predict_interval(X[:700]), blind.predict_interval(X[:700])
        )
    timed, blind = np.mean(found, axis=0)
    assert blind < 0.8 < 0.85 < timed


def time_column_of(X, y, **parameters):
    model = QuantileForestRegressor(5, random_state=0, **parameters).fit(X, y)
    return dict(summary(model).tables["Validation"]).get("time column")


def test_the_time_is_the_latest_date_that_bears_on_the_target():
    X, y = drifting(0, 300)
    X.insert(0, "due", X["day"].sample(frac=1, random_state=0).to_numpy() + pd.Timedelta(days=99))
    X.insert(0, "joined", X["day"] - pd.Timedelta(days=99))
    y += np.arange(300) / 30
    assert time_column_of(X, y) == time_column_of(X[::-1], y[::-1]) == "day"
    assert time_column_of(X.assign(day=X["day"].dt.strftime("%Y-%m-%d")), y) == "day"
    assert time_column_of(X, y, time_column="due") == "due"
    assert time_column_of(X, y, time_column=2) == "a"
    assert time_column_of(X, y, time_column=None) is None
    for table, name, message in [(X, "when", "not a column"), (X[:20], "day", "at least 40 rows")]:
        with pytest.raises(ValueError, match=message):
            time_column_of(table, y[: len(table)], time_column=name)


def fleeting(seed, n_rows=1500):
    """Each month has a rate of its own, which says nothing of the next."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"a": random.normal(size=n_rows), "day": pd.date_range("2020", periods=n_rows)}
    )
    of_months = 4 * random.normal(size=n_rows)[np.arange(n_rows) // 30]
    return X, random.random(n_rows) < expit(X["a"].to_numpy() + of_months)


@each_calibrated
def test_later_rows_get_probabilities_that_were_validated_forward(make):
    losses = []
    for seed in range(3):
        X, y = fleeting(seed)
        timed, blind = (make(time_column=x).fit(X[:1200], y[:1200]) for x in ("auto", None))
        losses.append([log_loss(y[1200:], x.predict_proba(X[1200:])) for x in (timed, blind)])
        np.testing.assert_array_equal(timed.predict_proba(X[:1200]), blind.predict_proba(X[:1200]))
    assert np.mean(losses, axis=0)[0] < min(0.8 * np.mean(losses, axis=0)[1], 0.85)

    fastpet.save(timed, file := io.BytesIO())
    expected = timed.predict_proba(X)
    np.testing.assert_array_equal(outputs(fastpet.load(io.BytesIO(file.getvalue())), X), expected)
    np.testing.assert_array_equal(timed.predict_proba(X[-1:]), expected[-1:])
    if not isinstance(timed, fastpet.StackingClassifier):
        assert "Scores forward in time" in summary(timed).tables
        seconds = X.assign(day=(X["day"] - pd.Timestamp(0)).dt.total_seconds())
        np.testing.assert_allclose(run_onnx(timed, X, feed=seconds), expected, atol=1e-9)
    if isinstance(timed, AutoForestClassifier):
        found = shap_values(timed, X[1195:1205])
        np.testing.assert_allclose(
            found.base_values + found.values.sum(axis=1), expected[1195:1205]
        )


def test_thresholds_and_tests_go_by_time_too():
    X, y = fleeting(0)
    forest = RandomForestClassifier(30, random_state=0)
    timed, blind = (tune_threshold(forest, X, y, time_column=x) for x in ("auto", None))
    assert timed.scores.max() < blind.scores.max() - 0.1
    X["wandering"] = np.cumsum(np.random.default_rng(1).normal(size=1500))
    timed, blind = (importance_test(forest, X, y, time_column=x) for x in ("auto", None))
    assert blind.p_values[2] < 0.001 < 0.05 < timed.p_values[2]
