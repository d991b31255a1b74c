"""Models that earlier releases wrote open whole. A folder in saved/ is never written again.

For a new format version, run this file as a script to add its folder.
"""

import json
import pickle
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier, is_regressor
from twins import fit_small, outputs, small

import fastpet
from fastpet._model.migrations import FORMAT_VERSION
from fastpet.inspection import oob_permutation_importance

SAVED = Path(__file__).parent / "saved"
MODELS = {
    "RandomForestClassifier": {
        "estimate": "calibrated",
        "oob_score": True,
        "class_weight": {"a": 2},
    },
    "ObliqueForestClassifier": {"estimate": "m"},
    "WaggedTreesClassifier": {},
    "AdaBoostM1Classifier": {},
    "WindowingClassifier": {},
    "StackingClassifier": {},
    "AdaptiveBaggingRegressor": {"max_depth": 2},
    "QuantileForestRegressor": {},
    "RandomForestRegressor": {"criterion": "absolute_error", "monotonic_cst": {"number": 1}},
    "AutoForestClassifier": {},
    "AutoForestRegressor": {},
    "HistGradientBoostingClassifier": {"max_iter": 3, "min_samples_leaf": 4},
    "HistGradientBoostingRegressor": {"max_iter": 3, "min_samples_leaf": 4, "loss": "poisson"},
    "IsolationForest": {},
    "CausalForest": {"min_samples_leaf": 2},
}
ATTRIBUTES = ["feature_importances_", "oob_score_", "estimator_errors_", "window_", "stage_errors_"]


def table():
    """Made by arithmetic, so that it stays the same under any NumPy."""
    rows = np.arange(48)
    X = pd.DataFrame(
        {
            "number": np.where(rows % 7, rows * 37 % 23 / 10, np.nan),
            "few": np.array(["p", "q", "r", None])[rows * 5 % 11 % 4],
            "many": [f"level {row * 7 % 13}" for row in rows],
            "day": (rows * 11 % 17).astype("datetime64[D]").astype("datetime64[s]"),
        }
    )
    return X, np.array(["a", "b", "c"])[(rows * 37 % 23 // 8 + (rows % 5 == 0)) % 3]


def observed(model):
    X, is_survival = table()[0], isinstance(model, fastpet.SurvivalForest)
    if isinstance(model, fastpet.ForestImputer):
        return {"numbers": model.transform(X).number.tolist()}
    found = {name: getattr(model, name) for name in ATTRIBUTES if hasattr(model, name)}
    has_target = is_classifier(model) or is_regressor(model)
    if hasattr(model, "estimators_samples_") and model.n_outputs_ == 1 and has_target:
        found["first bag"] = model.estimators_samples_[0]
        y = (
            table()[1]
            if hasattr(model, "classes_")
            else np.unique(table()[1], return_inverse=True)[1] * 1.5
        )
        found["importance"] = oob_permutation_importance(model, X, y).importances_mean
    with suppress(AttributeError, ValueError):  # an auto regressor of format 2 has none
        found["intervals"] = model.predict_interval(X, 0.5)
    if isinstance(model, fastpet.CausalForest):
        found["line"] = [x.estimate for x in model.best_linear_projection(["number"]).values()]
    if is_survival:
        found["incidence"] = model.predict_incidence(X, [3, 9])
    found["outputs"] = model.predict_survival(X, [3, 9]) if is_survival else outputs(model, X)
    return {name: np.asarray(value).tolist() for name, value in found.items()}


def with_features_and_time():
    """It takes more rows to make words and calendar parts, and to validate in time."""
    random, rows = np.random.default_rng(0), np.arange(700)
    X = table()[0].iloc[random.integers(48, size=700)].reset_index(drop=True)
    X["day"], X["number"] = (
        rows.astype("datetime64[D]").astype("datetime64[s]"),
        random.random(700),
    )
    X["many"] = [f"level {a} {b}" for a, b in random.integers(13, size=(700, 2))]
    y = X.many.str.contains("7") + (rows % 7 == 0) + X.number + random.normal(size=700) / 2
    return fastpet.AutoForestRegressor(random_state=0).fit(X, y)


@pytest.mark.filterwarnings("ignore:Column 'many' has a level")
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_saved_and_pickled_models_open_whole(version):
    folder = SAVED / str(version)
    expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    pickled = pickle.loads((folder / "models.pickle").read_bytes())
    for name, recorded in expected.items():
        for model in (fastpet.load(folder / f"{name}.fastpet"), pickled[name]):
            found = observed(model)
            for key, values in recorded.items():
                np.testing.assert_allclose(found[key], values, rtol=1e-12, atol=1e-15)


if __name__ == "__main__":
    (folder := SAVED / str(FORMAT_VERSION)).mkdir()
    models = {name: fit_small(getattr(fastpet, name), *table(), **x) for name, x in MODELS.items()}
    X, y = table()
    lives = pd.DataFrame({"time": np.arange(48) % 13, "event": y != "a"})
    models["SurvivalForest"] = small(fastpet.SurvivalForest).fit(X, lives)
    causes = lives.assign(event=lives.event * (1 + (y == "b")), entry=lives.time // 2)
    models["SurvivalForest-causes"] = small(fastpet.SurvivalForest).fit(X, causes)
    balanced = small(fastpet.RandomForestClassifier, class_weight="balanced_bootstrap")
    models["RandomForestClassifier-balanced"] = balanced.fit(X, y)
    models["AutoForestRegressor-features"] = with_features_and_time()
    models["ForestImputer"] = small(fastpet.ForestImputer).fit(X)
    models["ExtraTreesClassifier"] = small(fastpet.ExtraTreesClassifier).fit(X, np.c_[y, y[::-1]])
    for name, model in models.items():
        fastpet.save(model, folder / f"{name}.fastpet")
    (folder / "models.pickle").write_bytes(pickle.dumps(models, protocol=4))
    (folder / "expected.json").write_text(json.dumps({x: observed(m) for x, m in models.items()}))
