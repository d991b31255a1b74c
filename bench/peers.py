"""The libraries that the benchmarks compare, each made from a seed."""

from functools import cache, partial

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


def classifiers():
    """fastpet's two searches come first."""
    searches = {"fastpet": ours, "fastpet, exact": partial(ours, exact=True)}
    return searches | {"scikit-learn": sklearn, **onedal("RandomForestClassifier")}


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
