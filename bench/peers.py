"""The libraries that the benchmarks compare, each made from a seed."""

from functools import cache

import numpy as np
from common import N_JOBS, skip
from sklearn import ensemble

import fastpet


def _maker(cls):
    return lambda seed, **parameters: cls(**{"n_jobs": N_JOBS, "random_state": seed, **parameters})


ours, sklearn = _maker(fastpet.RandomForestClassifier), _maker(ensemble.RandomForestClassifier)
our_regressor = _maker(fastpet.RandomForestRegressor)
sklearn_regressor = _maker(ensemble.RandomForestRegressor)


def onedal(name):
    try:
        import sklearnex.ensemble
    except ImportError as error:
        skip("oneDAL", error)
        return {}
    # Without this it would fall back to scikit-learn silently.
    sklearnex.set_config(allow_sklearn_after_onedal=False)
    cls = getattr(sklearnex.ensemble, name)
    probe = cls(2).fit(np.eye(8, dtype=np.float32), np.arange(8) % 2)
    if not hasattr(probe, "_onedal_estimator"):
        raise RuntimeError("scikit-learn-intelex fell back to scikit-learn.")
    return {"oneDAL": _maker(cls)}


class Ydf:
    """YDF's forest, with scikit-learn's depth, leaf size and averaged probabilities."""

    def __init__(self, seed):
        import ydf

        ydf.verbose(0)
        self.learner = ydf.RandomForestLearner(
            "y",
            num_trees=100,
            max_depth=-1,
            min_examples=1,
            winner_take_all=False,
            compute_oob_performances=False,
            num_threads=N_JOBS,
            random_seed=seed,
        )

    def fit(self, X, y):
        self.model = self.learner.train({"X": X, "y": y})

    def predict_proba(self, X):
        found = self.model.predict({"X": X}, num_threads=N_JOBS)
        return found if found.ndim == 2 else np.column_stack([1 - found, found])

    def predict(self, X):
        return np.array(self.model.label_classes(), int)[self.predict_proba(X).argmax(axis=1)]


def classifiers():
    makers = {"fastpet": ours, "scikit-learn": sklearn, **onedal("RandomForestClassifier")}
    try:
        Ydf(0)
    except ImportError as error:
        skip("YDF", error)
        return makers
    return makers | {"YDF": Ydf}


def regressors():
    return {
        "fastpet": our_regressor,
        "scikit-learn": sklearn_regressor,
        **onedal("RandomForestRegressor"),
    }


@cache
def _onnx_tools():
    try:
        import onnxruntime
        import skl2onnx
    except ImportError as error:
        return skip("ONNX Runtime", error)
    return onnxruntime, skl2onnx


def onnx_runtime(forest, X):
    """scikit-learn's fitted forest as a call into ONNX Runtime, by name."""
    if not _onnx_tools():
        return {}
    onnxruntime, skl2onnx = _onnx_tools()
    model = skl2onnx.to_onnx(forest, X[:1], options={"zipmap": False})
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return {"ONNX Runtime": lambda row: session.run(["probabilities"], {"X": row})}
