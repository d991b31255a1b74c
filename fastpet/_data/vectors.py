"""Check the vectors that go with a table: labels, targets, weights and groups."""

import warnings
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import DataConversionWarning
from sklearn.utils.class_weight import compute_class_weight

from .._types import Array, Data, Floats
from .cells import is_missing
from .sources import factorize

MAX_CLASSES = 10_000
MAX_MAGNITUDE = 1e100  # of a target or weight, so that products and squares stay finite


def _vector(values: Data, n_rows: int, name: str) -> Array:
    if values is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if sp.issparse(values):
        raise ValueError(f"{name} is sparse; pass a dense vector.")
    vector = np.asarray(values)
    if (isinstance(values, np.ma.MaskedArray) and values.mask.any()) or (
        vector.dtype.kind in "mM" and np.isnat(vector).any()
    ):
        raise ValueError(f"Input {name} contains NaN or other missing values.")
    if vector.dtype.kind == "U" and isinstance(values, list | tuple):
        cells = np.asarray(values, object)  # NumPy would turn a NaN among text into "nan"
        vector = vector if all(isinstance(cell, str) for cell in cells.flat) else cells
    if name == "y" and vector.ndim == 2:
        if vector.shape[1] != 1:
            raise ValueError(
                f"y has {vector.shape[1]} columns, but several outputs are not offered yet. "
                "Fit one model for each, as sklearn.multioutput does."
            )
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel() instead.",
            DataConversionWarning,
            stacklevel=5,
        )
        vector = vector[:, 0]
    if vector.shape != (n_rows,):
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, "
            f"but {name} has shape {vector.shape}."
        )
    if vector.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    return vector


def _distinct(vector: Array, name: str) -> tuple[Array, Array]:
    """A vector's sorted distinct values, and each item's place among them."""
    if vector.dtype.kind in "OUST":
        # Sorting every row's text would take longer than a small fit.
        cells, places, _ = factorize(vector.tolist())
    else:
        distinct = np.unique(vector)
        cells, places = list(distinct), np.searchsorted(distinct, vector)
    if any(map(is_missing, cells)):
        raise ValueError(f"Input {name} contains NaN or other missing values.")
    if len({isinstance(cell, str) for cell in cells}) > 1:
        raise ValueError(f"Unknown label type: {name} mixes text with other values.")
    if isinstance(cells[0], tuple):
        if name == "y":
            raise ValueError("Unknown label type: y holds tuples. Join their parts into text.")
        return np.fromiter(cells, object), places.astype(np.int32)
    keeps_type = vector.dtype.kind != "O" or isinstance(cells[0], str)
    distinct = np.array(cells, vector.dtype if keeps_type else None)
    order = np.argsort(distinct)
    return distinct[order], np.argsort(order).astype(np.int32)[places]


def read_labels(y: Data, n_rows: int) -> tuple[Array, Array]:
    """The classes, and each row's class as its place among them."""
    classes, labels = _distinct(_vector(y, n_rows, "y"), "y")
    if classes.dtype.kind == "f":
        if np.isinf(classes).any():
            raise ValueError("Input y contains infinity.")
        if (classes != np.round(classes)).any():
            raise ValueError("Unknown label type: continuous. Use a regressor for such targets.")
    check_class_count(len(classes))
    return classes, labels


def check_class_count(n_classes: int) -> None:
    if n_classes > MAX_CLASSES:
        raise ValueError(f"y has {n_classes:,} classes; the limit is {MAX_CLASSES:,}.")


def read_known_labels(y: Data, n_rows: int, classes: Array) -> Array:
    found, labels = _distinct(_vector(y, n_rows, "y"), "y")
    places = {label: place for place, label in enumerate(classes)}
    new = [label for label in found if label not in places]
    if new:
        raise ValueError(f"y has classes that the model does not know: {np.array(new[:5])}.")
    return np.array([places[label] for label in found], np.int32)[labels]


def _finite_numbers(values: Data, n_rows: int, name: str) -> Floats:
    vector = _vector(values, n_rows, name)
    try:
        numbers = np.require(vector, np.float64, ["C", "A"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, with none missing: {error}") from None
    if not np.isfinite(numbers).all():
        raise ValueError(f"Input {name} contains NaN or infinity.")
    if np.abs(numbers).max() > MAX_MAGNITUDE:
        raise ValueError(f"{name} has values beyond the limit of {MAX_MAGNITUDE}. Rescale it.")
    return numbers


def read_targets(y: Data, n_rows: int) -> Floats:
    return _finite_numbers(y, n_rows, "y")


def read_weights(sample_weight: Data, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = _finite_numbers(sample_weight, n_rows, "sample_weight")
    if weights.min() < 0:
        raise ValueError("Negative values in sample_weight are not allowed.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one must be non-zero.")
    return weights


def read_groups(groups: Data, n_rows: int) -> Array | None:
    return None if groups is None else _distinct(_vector(groups, n_rows, "groups"), "groups")[1]


def balancing_factors(totals: Floats) -> Floats:
    """The factor for each class that makes their totals equal, and keeps their sum."""
    present = totals > 0
    return np.divide(totals.sum() / present.sum(), totals, np.ones(len(totals)), where=present)


def class_factors(class_weight: Any, classes: Array, totals: Floats) -> Floats:
    """What `class_weight` multiplies each class by. `totals` are the classes' sample weights."""
    if class_weight is None:
        return np.ones(len(classes))
    if isinstance(class_weight, str):
        return balancing_factors(totals)
    factors: Floats = compute_class_weight(dict(class_weight), classes=classes, y=classes)
    if not ((factors >= 0) & (factors <= MAX_MAGNITUDE)).all():
        raise ValueError("The values of class_weight must be finite and not negative.")
    if not (factors * totals).any():
        raise ValueError("class_weight leaves every row with a weight of zero.")
    return factors
