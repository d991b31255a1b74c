"""Predicting and explaining with imported boosters, beside their own libraries and other runtimes.
All on one thread. Use a quiet machine."""

import warnings
from functools import partial

import datasets
import numpy as np
from common import race, run, with_means

import fastpet
from fastpet.inspection import shap_interaction_values, shap_values

TABLES = [("practice", x) for x in ("california", "diamonds", "elevators")]
TABLES += [("uci", x) for x in ("kr-vs-kp", "spambase", "satimage-train")] + [("large", "adult")]
N_ROWS, N_EXPLAINED = 50_000, 512


def tables(options):
    for part, name in TABLES:
        X, y = datasets.read_table(options.data, part, name)
        X.columns = [f"x{i}" for i in range(X.shape[1])]
        kind = "Regressor" if y.dtype.kind == "f" else "Classifier"
        y = y if kind == "Regressor" else np.unique(y, return_inverse=True)[1]
        yield name, kind, X, y, X.sample(N_ROWS, replace=True, random_state=0)


def peers(kind, X, y):
    import lightgbm
    import xgboost

    shape = {"grow_policy": "lossguide", "max_leaves": 31, "max_depth": 0, "learning_rate": 0.1}
    first = getattr(lightgbm, "LGBM" + kind)(n_jobs=1, verbose=-1)
    second = getattr(xgboost, "XGB" + kind)(n_jobs=1, enable_categorical=True, **shape)
    return first.fit(X, y), second.fit(X, y)


def predicting(model, X):
    return partial(getattr(model, "predict_proba", model.predict), X)


def other_runtimes(model, X):
    """Those that are installed, on a LightGBM model of plain numbers."""
    import onnxruntime

    options, calls = onnxruntime.SessionOptions(), {}
    options.intra_op_num_threads = 1
    graph = fastpet.export.to_onnx(fastpet.from_lightgbm(model)).SerializeToString()
    session = onnxruntime.InferenceSession(graph, options)
    calls["ONNX Runtime"] = partial(session.run, None, {"X": X.astype(np.float64)})
    try:
        import daal4py

        daal4py.daalinit(1)
        converted = daal4py.mb.convert_model(model.booster_)
        calls["oneDAL"] = partial(converted.predict, X)
    except ImportError:
        pass
    return calls


def batches(options):
    on_codes, on_frames = {}, {}
    for name, kind, X, y, new in tables(options):
        codes, new_codes = datasets.as_codes(X), datasets.as_codes(new)
        first, second = peers(kind, codes, y)
        own = getattr(fastpet, "HistGradientBoosting" + kind)(early_stopping=False).fit(codes, y)
        ours = {
            "own": own,
            "from LightGBM": fastpet.from_lightgbm(first),
            "from XGBoost": fastpet.from_xgboost(second),
        }
        calls = {key: predicting(x.set_params(n_jobs=1), new_codes) for key, x in ours.items()}
        calls |= {
            "LightGBM": predicting(first, new_codes),
            "XGBoost": predicting(second, new_codes),
        }
        times = race(
            calls | (others := other_runtimes(first, new_codes)), options.repeats or 2, 0.05
        )
        faster = min(times["LightGBM"], times["XGBoost"])
        on_codes[name] = {key: faster / times[key] for key in (*ours, *others)}
        if len(categories := X.select_dtypes("category").columns):
            first, second = peers(kind, X, y)
            model = fastpet.from_lightgbm(first).set_params(n_jobs=1)
            text = new.astype(dict.fromkeys(categories, "str"))
            calls = {
                "codes": calls["from LightGBM"],
                "categories": predicting(model, new),
                "text": predicting(model, text),
            }
            calls |= {"LightGBM": predicting(first, new), "XGBoost": predicting(second, new)}
            times = race(calls, options.repeats or 2, 0.05)
            on_frames[name] = {
                f"{x}, over the time from codes": times[x] / times["codes"]
                for x in ("categories", "text")
            }
            on_frames[name]["times the faster"] = (
                min(times["LightGBM"], times["XGBoost"]) / times["categories"]
            )
    return {
        "A batch of numbers, times the faster of LightGBM and XGBoost": with_means(on_codes),
        "A frame, with LightGBM's categorical splits": with_means(on_frames),
    }


def explaining(options):
    import shap

    found = {}
    for name, kind, X, y, new in tables(options):
        theirs, rows = peers(kind, X, y)[0], new[:N_EXPLAINED]
        ours, codes = (
            fastpet.from_lightgbm(theirs).set_params(n_jobs=1),
            datasets.as_codes(X)[:8000],
        )
        forest = getattr(fastpet, "RandomForest" + kind)(20, random_state=0).fit(codes, y[:8000])
        explainer = partial(shap.TreeExplainer(forest).shap_values, check_additivity=False)
        pairs = shap.TreeExplainer(forest).shap_interaction_values
        races = {
            "a booster, times LightGBM": (
                partial(shap_values, ours, rows),
                partial(theirs.predict, rows, pred_contrib=True),
            ),
            "a forest, times shap": (
                partial(shap_values, forest, codes[:64]),
                partial(explainer, codes[:64]),
            ),
            "one row of a forest, times shap": (
                partial(shap_values, forest, codes[:1]),
                partial(explainer, codes[:1]),
            ),
            "interactions, times shap": (
                partial(shap_interaction_values, forest, codes[:32]),
                partial(pairs, codes[:32]),
            ),
        }
        times = {
            key: race(dict(enumerate(x)), options.repeats or 2, 0.05) for key, x in races.items()
        }
        found[name] = {key: x[1] / x[0] for key, x in times.items()}
    return {"SHAP values": with_means(found)}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run(__doc__, {"batches": batches, "explaining": explaining})
