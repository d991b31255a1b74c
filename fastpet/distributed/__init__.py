"""Fit and predict on Dask tables that no one worker can hold. This needs `fastpet[dask]`."""

import copy
from numbers import Integral
from typing import Any

import numpy as np

from .._estimators.access import trainer_of
from .._extras import import_extra
from .._training.boosting.trainer import BoosterTrainer
from .._training.streaming import can_grow_on_a_sample
from .._types import Array, Data
from ._boosters import fit_booster
from ._forests import fit_forest
from ._table import held, in_whole_rows, is_frame

__all__ = ["fit", "predict", "predict_proba"]


def fit(
    forest: Any,
    X: Data,
    y: Data,
    *,
    sample_weight: Data = None,
    sample_rows: int | None = None,
    n_samples: int | None = None,
) -> Any:
    """Fit a forest or a booster on a Dask table, in three passes over its partitions.

    The first agrees on classes and categories, and the second draws samples. A forest's trees grow
    on those, and the third pass counts every row in a classifier's leaves, as `recount` would. A
    booster takes its bins and its held-out rows from one sample. Its third pass bins the other
    rows, which stay on the workers. If this fails, the estimator stays as it was.

    Parameters
    ----------
    forest : fastpet booster, or ensemble of independent trees
        A forest's `max_samples` is the rows that each tree draws, or their share of all rows.
    X : Dask frame or array of shape (n_rows, n_features)
    y : Dask series or array of shape (n_rows,)
        With the same partitions. For a survival forest, a Dask frame.
    sample_weight : Dask series or array of shape (n_rows,), optional
    sample_rows : int, optional
        The rows in a sample. For a forest, by default what the smallest worker's memory allows,
        and at least `max_samples`. For a booster, by default 200,000, and at least 1,000.
    n_samples : int, optional
        A forest's samples, or the shards of a booster's rows; by default one for each worker. With
        both given, a seed gives one model on any cluster.

    Returns
    -------
    forest
        Fitted as any other, but with no out-of-bag scores or calibration.
    """
    trainer, vectors = trainer_of(forest, "distributed.fit"), (X, y, sample_weight)
    for name, value in {"sample_rows": sample_rows, "n_samples": n_samples}.items():
        if value is not None and not (isinstance(value, Integral) and value >= 1):
            raise ValueError(f"{name} must be an int >= 1 or None, not {value!r}.")
    if isinstance(trainer, BoosterTrainer):
        forest._learned = fit_booster(trainer, vectors, sample_rows, n_samples)
    elif can_grow_on_a_sample(trainer):
        forest._learned = fit_forest(trainer, vectors, sample_rows, n_samples)
    else:
        raise TypeError(
            "distributed.fit needs a booster, or one of fastpet's ensembles of independent trees, "
            f"not {trainer.name}."
        )
    return forest


def _predict_part(X: Data, model: Any, method: str, nothing: Array) -> Any:
    result = getattr(model, method)(X) if X.shape[0] else nothing
    if not hasattr(X, "iloc"):
        return result
    pandas = import_extra("pandas", "dask")
    if result.ndim == 1:
        return pandas.Series(result, X.index)
    return pandas.DataFrame(result, X.index, model.classes_)


def _require_one_output(model: Any) -> None:
    if model.n_outputs_ > 1:
        raise ValueError("fastpet.distributed cannot take a model of several outputs.")


def _map(model: Any, X: Data, method: str, nothing: Array) -> Any:
    # A copy, so that refitting before the result is computed changes nothing.
    shared = held(copy.copy(model))
    if is_frame(X):
        no_rows = import_extra("dask.dataframe.utils", "dask").make_meta(X)
        meta = _predict_part(no_rows, model, method, nothing)
        return X.map_partitions(_predict_part, shared, method, nothing, meta=meta)
    X = in_whole_rows(X)
    shape = {"drop_axis": 1} if nothing.ndim == 1 else {"chunks": (X.chunks[0], nothing.shape[1:])}
    return X.map_blocks(
        lambda block, model: _predict_part(block, model, method, nothing),
        shared,
        meta=nothing,
        **shape,
    )


def predict(model: Any, X: Data) -> Any:
    """Predict partition by partition, lazily.

    Parameters
    ----------
    model : fitted fastpet estimator
    X : Dask frame or array of shape (n_rows, n_features)

    Returns
    -------
    Dask series, with the frame's index, or Dask array of shape (n_rows,)
    """
    _require_one_output(model)
    return _map(model, X, "predict", getattr(model, "classes_", np.empty(0))[:0])


def predict_proba(model: Any, X: Data) -> Any:
    """Estimate probabilities partition by partition, lazily.

    Parameters
    ----------
    model : fitted fastpet classifier
    X : Dask frame or array of shape (n_rows, n_features)

    Returns
    -------
    Dask frame, with the frame's index, or Dask array of shape (n_rows, n_classes)
    """
    _require_one_output(model)
    return _map(model, X, "predict_proba", np.empty((0, len(model.classes_))))
