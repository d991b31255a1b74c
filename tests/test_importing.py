"""Other libraries' boosters give the same answers here, and are then models like any other."""

import io
import json
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import ensemble
from sklearn.linear_model import LinearRegression
from test_export import run_onnx, run_treelite

import fastpet
from fastpet._data.schema import Schema
from fastpet._model.plain import PlainTree, model_of_trees
from fastpet._model.record import Fitted
from fastpet._tasks.regression import Regression
from fastpet.inspection import shap_values

lightgbm, xgboost = pytest.importorskip("lightgbm"), pytest.importorskip("xgboost")
SEEDS = st.integers(0, 10**6)
QUIET = {
    "verbose": -1,
    "n_jobs": 1,
    "min_child_samples": 5,
    "min_data_per_group": 5,
    "cat_smooth": 1,
}


def table(seed, n_rows=400, has_levels=True):
    random = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"a b": random.normal(size=n_rows), "whole": random.integers(-3, 4, n_rows) * 1.0}
    )
    X["gappy"] = np.where(random.random(n_rows) < 0.2, np.nan, random.normal(size=n_rows) * 1e3)
    signal = X["a b"] + (X.whole == 0) + X.gappy.fillna(900) / 1e3
    for name, levels in (
        {"few": ["z", "é", "m"], "many": list(range(400, 0, -10))}.items() if has_levels else ()
    ):
        codes = random.integers(-1, len(levels), n_rows)
        X[name], signal = pd.Categorical.from_codes(codes, levels), signal + codes % 3
    return X, (signal + random.normal(size=n_rows) / 3).to_numpy()


def target(signal, objective):
    if "multi" in objective:
        return np.digitize(signal, np.quantile(signal, [0.3, 0.6]))
    return (
        1 * (signal > np.median(signal))
        if objective[:3] in ("bin", "log", "exp")
        else np.exp(signal / 3)
    )


def awkward_rows(X, model):
    """With cells on each threshold and next to it, zeros, and gaps where training had none."""
    rows, random = pd.concat([X, X], ignore_index=True), np.random.default_rng(0)
    splits = [tree.splits for tree in model._fitted.model.forest.trees]
    for index in range(3):
        own = np.concatenate([x.thresholds[(x.features == index) & ~x.is_leaf] for x in splits])
        own = own[np.abs(own) < 1e30]
        singles = np.nextafter(own.astype(np.float32), np.float32(np.inf))
        cells = np.r_[own, np.nextafter(own, np.inf), singles, [0, np.nan, 1e-36, -1e-36] * 5]
        rows.iloc[len(X) :, index] = random.choice(cells, len(X))
    return rows


def answers(model, X):
    return model.predict_proba(X) if hasattr(model, "predict_proba") else model.predict(X)


def agree(ours, theirs, X, tolerance=1e-9):
    np.testing.assert_allclose(answers(ours, X), answers(theirs, X), rtol=tolerance, atol=tolerance)
    np.testing.assert_array_equal(answers(ours, X[:3]), answers(ours, X)[:3])


@settings(max_examples=40)
@given(
    SEEDS,
    st.sampled_from(["binary", "multiclass", "regression", "poisson", "tweedie", "quantile", "l1"]),
    st.sampled_from(
        [
            {},
            {"zero_as_missing": True},
            {"use_missing": False},
            {"sigmoid": 0.7, "max_cat_to_onehot": 50},
            {"boosting_type": "dart"},
            {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
        ]
    ),
)
def test_lightgbm_agrees_on_thresholds_gaps_zeros_and_infinity(seed, objective, options):
    X, signal = table(seed)
    cls = (
        lightgbm.LGBMClassifier if objective in ("binary", "multiclass") else lightgbm.LGBMRegressor
    )
    theirs = cls(n_estimators=8, objective=objective, **QUIET, **options).fit(
        X, target(signal, objective)
    )
    ours = fastpet.from_lightgbm(theirs)
    rows = awkward_rows(X, ours)
    rows.iloc[:20, 0], rows.iloc[10:30, 2] = np.inf, -np.inf
    agree(ours, theirs, rows)


@settings(max_examples=30)
@given(
    SEEDS,
    st.sampled_from(
        ["binary:logistic", "multi:softprob", "reg:squarederror", "count:poisson", "reg:gamma"]
    ),
    st.sampled_from(
        [
            {},
            {"booster": "dart", "rate_drop": 0.3},
            {"num_parallel_tree": 3, "subsample": 0.7},
            {"gamma": 1e9},
        ]
    ),
)
def test_xgboost_agrees_on_thresholds_and_gaps(seed, objective, options):
    X, signal = table(seed)
    X["few"] = X.few.cat.rename_categories({"é": "e"})
    cls = xgboost.XGBClassifier if objective[:3] in ("bin", "mul") else xgboost.XGBRegressor
    theirs = cls(n_estimators=6, objective=objective, enable_categorical=True, n_jobs=1, **options)
    with warnings.catch_warnings(action="ignore"):
        theirs.fit(X, target(signal, objective))
    ours = fastpet.from_xgboost(theirs)
    agree(ours, theirs, awkward_rows(X, ours), 1e-5)


@settings(max_examples=20)
@given(
    SEEDS,
    st.sampled_from(["log_loss", "multi", "squared_error", "poisson", "exponential"]),
    st.booleans(),
)
def test_scikit_learns_boosters_agree(seed, loss, has_bins):
    has_bins = loss == "poisson" or (has_bins and loss != "exponential")
    X, signal = table(seed, has_levels=has_bins)
    kind = "Regressor" if loss in ("squared_error", "poisson") else "Classifier"
    cls = getattr(ensemble, "Hist" * has_bins + "GradientBoosting" + kind)
    theirs = cls(
        loss=loss.replace("multi", "log_loss"), **{"max_iter" if has_bins else "n_estimators": 6}
    )
    X = X if has_bins else X.fillna(0)
    ours = fastpet.from_sklearn(theirs.fit(X, target(signal, loss)))
    rows = awkward_rows(X, ours)
    agree(ours, theirs, rows if has_bins else rows.fillna(0))


@pytest.mark.parametrize(
    "options", [{}, {"max_features": 2, "contamination": 0.1, "bootstrap": True}]
)
def test_scikit_learns_isolation_forest_agrees(options):
    X = table(0, has_levels=False)[0].fillna(0)
    theirs = ensemble.IsolationForest(n_estimators=20, random_state=0, **options).fit(X)
    ours = pickle.loads(pickle.dumps(fastpet.from_sklearn(theirs)))
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-12)


@pytest.mark.parametrize("objective", ["binary", "multiclass", "poisson"])
def test_an_imported_model_saves_exports_and_gives_lightgbms_own_shap_values(objective, tmp_path):
    X, signal = table(1)
    X = X.rename(columns={"a b": "a"}).assign(many=X.many.cat.rename_categories("n{}".format))
    settings = {"objective": objective, "num_class": 1 + 2 * (objective == "multiclass")} | QUIET
    booster = lightgbm.train(settings, lightgbm.Dataset(X, target(signal, objective)), 10)
    booster.save_model(tmp_path / "model.txt")
    fastpet.save(fastpet.from_lightgbm(tmp_path / "model.txt"), file := io.BytesIO())
    ours = fastpet.load(io.BytesIO(file.getvalue()))
    found, theirs = (
        shap_values(ours, X),
        booster.predict(X, pred_contrib=True).reshape(len(X), -1, 6),
    )
    assert found.scale == ("log of the prediction" if objective == "poisson" else "log odds")
    np.testing.assert_allclose(
        found.values.reshape(len(X), 5, -1), theirs[..., :-1].swapaxes(1, 2), atol=1e-9
    )
    np.testing.assert_allclose(found.base_values.reshape(len(X), -1), theirs[..., -1], atol=1e-9)
    found = shap_values(ours, X, scale="prediction")
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), answers(ours, X))
    np.testing.assert_allclose(run_onnx(ours, X), answers(ours, X), atol=1e-9)
    np.testing.assert_allclose(run_treelite(ours, X), answers(ours, X), atol=1e-6)
    assert "few" in repr(fastpet.inspection.summary(ours))


def test_the_best_iteration_is_taken(tmp_path):
    X, y = table(2, has_levels=False)
    rows, later = (X[:200], y[:200]), [(X[200:], y[200:])]
    first = lightgbm.LGBMRegressor(learning_rate=0.7, **QUIET)
    with warnings.catch_warnings(action="ignore"):
        first.fit(*rows, eval_set=later, callbacks=[lightgbm.early_stopping(5, verbose=False)])
    second = xgboost.XGBRegressor(learning_rate=0.7, early_stopping_rounds=5, n_jobs=1)
    second.fit(*rows, eval_set=later, verbose=False)
    agree(fastpet.from_lightgbm(first), first, X)
    assert fastpet.from_xgboost(second.get_booster()).n_iter_ == second.best_iteration + 6
    for name in ("model.json", "model.ubj"):
        second.save_model(tmp_path / name)
        agree(fastpet.from_xgboost(tmp_path / name), second, X, 1e-5)


def test_sparse_rows_and_codes_mean_what_they_did():
    random = np.random.default_rng(0)
    X = sp.csr_matrix(random.integers(-2, 3, (500, 4)) * 1.0)
    y = X.toarray() ** 2 @ np.arange(4)
    for options in ({}, {"zero_as_missing": True}):
        theirs = lightgbm.LGBMRegressor(n_estimators=5, **QUIET, **options).fit(X, y)
        with warnings.catch_warnings(action="ignore"):
            agree(ours := fastpet.from_lightgbm(theirs), theirs, X)
    np.testing.assert_allclose(run_onnx(ours, X.toarray()), ours.predict(X))
    theirs = xgboost.XGBRegressor(n_estimators=5, n_jobs=1).fit(X, y)
    agree(fastpet.from_xgboost(theirs), theirs, X, 1e-5)
    codes, new = (
        random.integers(300, size=(3000, 2)) * 1.0,
        random.integers(-2, 320, (500, 2)) * 1.0,
    )
    y = codes[:, 0] % 7 + codes[:, 1] / 100
    theirs = lightgbm.LGBMRegressor(n_estimators=5, **QUIET).fit(codes, y, categorical_feature=[0])
    with warnings.catch_warnings(action="ignore"):
        agree(fastpet.from_lightgbm(theirs), theirs, new)
    theirs = xgboost.XGBRegressor(
        n_estimators=5, feature_types=["c", "q"], enable_categorical=True, n_jobs=1
    )
    agree(fastpet.from_xgboost(theirs.fit(codes, y)), theirs, new, 1e-5)


def test_ordered_categories_need_a_frame_to_be_told_apart():
    X, y = table(3)
    X["few"] = X.few.cat.as_ordered()
    theirs = lightgbm.LGBMRegressor(n_estimators=5, **QUIET).fit(X, y)
    with pytest.raises(ValueError, match="`like`"):
        fastpet.from_lightgbm(theirs)
    agree(fastpet.from_lightgbm(theirs, like=X[:0]), theirs, X)


@pytest.mark.parametrize(
    ("convert", "make", "named"),
    [
        (
            fastpet.from_lightgbm,
            lambda: lightgbm.LGBMRegressor(linear_tree=True, **QUIET),
            "linear leaves",
        ),
        (fastpet.from_lightgbm, lambda: lightgbm.LGBMRegressor(reg_sqrt=True, **QUIET), "sqrt"),
        (fastpet.from_xgboost, lambda: xgboost.XGBRegressor(booster="gblinear"), "linear booster"),
        (
            fastpet.from_xgboost,
            lambda: xgboost.XGBRegressor(n_estimators=2, missing=-9),
            "missing=-9",
        ),
        (
            fastpet.from_sklearn,
            lambda: ensemble.GradientBoostingRegressor(init=LinearRegression()),
            "init",
        ),
    ],
)
def test_what_cannot_be_matched_is_refused_by_name(convert, make, named):
    X, y = table(4, 100, has_levels=False)
    with pytest.raises(ValueError, match=f"cannot match .*{named}"):
        convert(make().fit(X.fillna(0), y))


@settings(max_examples=150)
@given(st.booleans(), st.data())
def test_a_damaged_file_is_refused_or_gives_a_model_that_saves(tmp_path_factory, is_json, data):
    text = DUMPS[is_json]
    start = data.draw(st.integers(0, text.index("end of trees") if not is_json else len(text)))
    patch = data.draw(st.sampled_from(["", "-1", "99", "0", " ", "nan", "1e999", None]))
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(
        text[:start] if patch is None else text[:start] + patch + text[start + 1 :], "utf-8"
    )
    try:
        model = (fastpet.from_xgboost if is_json else fastpet.from_lightgbm)(path)
    except ValueError as error:
        assert "cannot" in str(error)  # noqa: PT017
    else:
        assert patch is not None or start == len(text)
        fastpet.save(model, io.BytesIO())


def _dumps():
    X, y = table(5, 200)
    X["few"] = X.few.cat.rename_categories({"é": "e"})
    first = lightgbm.LGBMRegressor(n_estimators=2, num_leaves=5, **QUIET).fit(X, y).booster_
    second = xgboost.XGBRegressor(
        n_estimators=2, max_depth=2, enable_categorical=True, n_jobs=1
    ).fit(X, y)
    return first.model_to_string(), json.dumps(json.loads(second.get_booster().save_raw("json")))


DUMPS = _dumps()


def test_a_model_can_be_built_from_plain_arrays():
    columns = (
        [1, -1, -1],
        [2, -1, -1],
        [0, 0, 0],
        [0.5, 0, 0],
        [1, 0, 0],
        [0, -1, 3],
        [0, 3, 1],
        [1, 0, 0],
    )
    stump = PlainTree(*map(np.array, columns))
    model = model_of_trees([stump], Schema(1, None, "float64", {}), Regression(1), np.array([10.0]))
    estimator = pickle.loads(
        pickle.dumps(fastpet.HistGradientBoostingRegressor()._with(Fitted(model)))
    )
    X = np.array([[0.5], [0.6], [np.nan]])
    assert estimator.predict(X).tolist() == run_onnx(estimator, X).tolist() == [9, 13, 9]
    assert shap_values(estimator, X).values.ravel() == pytest.approx([-1, 3, -1])
    with pytest.raises(ValueError, match="do not make a tree"):
        model_of_trees([stump._replace(right=stump.left)], model.schema, model.task, model.start)


def test_a_boosters_trees_share_their_orders_of_levels_in_memory_and_in_onnx():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"shop": pd.Categorical(random.integers(3000, size=30_000))})
    X["kind"] = pd.Categorical(random.integers(40, size=30_000))
    y = random.normal(size=3000)[X.shop.astype(int)] + X.kind.astype(int) % 3
    model = fastpet.HistGradientBoostingRegressor(max_iter=60, early_stopping=False).fit(X, y)
    splits = [tree.splits for tree in model._fitted.model.forest.trees]
    assert len({id(x.recoded) for x in splits if len(x.recodings)}) == 1
    assert fastpet.export.to_onnx(model).ByteSize() < 400_000
    np.testing.assert_allclose(run_onnx(model, X[:300]), model.predict(X[:300]), atol=1e-9)


def test_a_long_explanation_shows_its_progress(monkeypatch, capsys):
    X, y = table(0, has_levels=False)
    model = fastpet.HistGradientBoostingRegressor(max_iter=3).fit(X, y)
    shap_values(model, X)
    assert not capsys.readouterr().err
    monkeypatch.setattr("fastpet.inspection._shap.PATIENCE", 0)
    shap_values(model, X)
    assert "400/400" in capsys.readouterr().err
    with pytest.raises(ValueError, match="scale must be"):
        shap_values(model, X, scale="odds")


def test_a_file_takes_its_labels_and_names_only_the_columns_that_a_record_lacks(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a b", "c"])
    theirs = lightgbm.LGBMClassifier(**QUIET).fit(X, 1 + (X.c > 0))
    theirs.booster_.save_model(path := tmp_path / "model.txt")
    model = fastpet.from_lightgbm(path, classes=[1, 2])
    np.testing.assert_array_equal(model.predict(X), theirs.predict(X))
    with pytest.raises(ValueError, match=r"\['c'\], which are missing.$"):
        model.predict({"a b": 1.0})
    for wrong in [2, 1], [1, 2, 3], [1, 1]:
        with pytest.raises(ValueError, match="each label once"):
            fastpet.from_lightgbm(path, classes=wrong)
