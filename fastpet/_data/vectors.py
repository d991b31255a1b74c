"""Check the vectors that go with a table: targets, weights and groups."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp
from sklearn.exceptions import DataConversionWarning

from .._types import Array, Data, Floats
from .._warnings import warn
from .cells import is_missing
from .sources import as_arrow_table, factorize

MAX_MAGNITUDE = 1e100  # of a target or weight, so that products and squares stay finite
MAX_WEIGHT_RATIO = 2.0**40  # the grower counts in 2^-50 of the total, so this leaves three digits


class SparseVectorError(TypeError, ValueError):
    """Callers catch either."""


def require_target(y: Data) -> None:
    if y is None:  # check_estimator insists on these words
        raise ValueError("This estimator requires y to be passed, but the target y is None.")


def _as_array(values: Data, name: str) -> Array:
    require_target(values)
    if isinstance(values, str):
        raise ValueError(
            f"{name} is the text {values[:40]!r}. Pass the column itself: only a fit on a lazy "
            "table takes its name."
        )
    if sp.issparse(values):
        raise SparseVectorError(f"{name} cannot be sparse. Pass {name}.toarray().")
    if hasattr(getattr(values, "dtype", None), "pyarrow_dtype"):
        pandas_array: Any = getattr(values, "array", values)
        values = pandas_array.__arrow_array__()
    if hasattr(getattr(values, "type", None), "index_type"):  # NumPy would give its nulls a value
        values = values.cast(values.type.value_type)
    array = np.asarray(values)
    if (isinstance(values, np.ma.MaskedArray) and values.mask.any()) or (
        array.dtype.kind in "mM" and np.isnat(array).any()
    ):
        raise ValueError(f"Input {name} contains NaN or other missing values.")
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported in {name}.")
    if isinstance(values, list | tuple) and array.dtype.kind in "Uf":
        # NumPy would turn a NaN among text into "nan", and round huge integers to floats.
        cells = np.asarray(values, object)
        if array.dtype.kind == "f":
            return cells if (np.abs(array) >= 2**53).any() else array
        return array if all(isinstance(cell, str) for cell in cells.flat) else cells
    return array


def read_vector(values: Data, n_rows: int, name: str) -> Array:
    vector = _as_array(values, name)
    if vector.shape != (n_rows,):
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows} rows, "
            f"but {name} has shape {vector.shape}."
        )
    return vector


def read_columns(y: Data, n_rows: int, n_outputs: int | None = None) -> list[Array]:
    """Each output's column of y. A frame's columns keep their own types."""
    frame = nw.from_native(as_arrow_table(y), pass_through=True, eager_only=True)
    if isinstance(frame, nw.DataFrame):
        columns = [_as_array(x.to_native(), "y") for x in frame.iter_columns()]
        is_flat = False
    else:
        array = _as_array(y, "y")
        is_flat = array.ndim != 2
        columns = [array] if is_flat else list(array.T)
    if not columns or len(columns) != (n_outputs or len(columns)):
        raise ValueError(
            f"y has {len(columns)} outputs, where this call needs {n_outputs or 'some'}."
        )
    if len(columns) == 1 and not is_flat:
        warn(
            "A column-vector y was passed when a 1d array was expected. Pass y.ravel() instead.",
            DataConversionWarning,
        )
    return [read_vector(column, n_rows, "y") for column in columns]


def distinct_values(vector: Array, name: str) -> tuple[Array, Array]:
    """A vector's sorted distinct values, and each item's place among them."""
    if vector.dtype.kind in "OUST":
        # Sorting every row's text would take longer than a small fit.
        cells, places = factorize(vector.tolist())
    elif vector.dtype.kind in "biu" and 0 <= vector.min() <= vector.max() < len(vector):
        is_present = np.bincount(numbers := vector.astype(np.intp, copy=False)) > 0
        cells, places = list(np.flatnonzero(is_present)), (np.cumsum(is_present) - 1).take(numbers)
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
    if not keeps_type and distinct.dtype.kind == "f" and distinct.tolist() != cells:
        distinct = np.array(cells, object)  # integers too large for any one type
    order = np.argsort(distinct)
    return distinct[order], np.argsort(order).astype(np.int32).take(places)


def finite_numbers(vector: Array, name: str) -> Floats:
    if vector.dtype.kind in "mM":  # as numbers, they would depend on the unit that they are kept in
        raise ValueError(
            f"{name} must hold plain numbers. Divide durations by a unit, such as a day."
        )
    try:
        numbers = np.require(vector, np.float64, ["C", "A"])
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers, with none missing: {error}") from None
    if not np.isfinite(numbers).all():
        raise ValueError(f"Input {name} contains NaN or infinity.")
    if np.abs(numbers).max(initial=0) > MAX_MAGNITUDE:
        raise ValueError(f"{name} has values beyond the limit of {MAX_MAGNITUDE}. Rescale it.")
    return numbers


def read_weights(sample_weight: Data, n_rows: int) -> Floats:
    if sample_weight is None:
        return np.ones(n_rows)
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = finite_numbers(read_vector(sample_weight, n_rows, "sample_weight"), "sample_weight")
    if weights.min(initial=0) < 0:
        raise ValueError("Negative values in sample_weight are not allowed.")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one must be non-zero.")
    return weights


def warn_if_too_uneven(weights: Floats) -> None:
    lightest = weights.min(where=weights > 0, initial=np.inf)
    if weights.max() > MAX_WEIGHT_RATIO * lightest:
        warn(
            f"The weights range from {lightest:.3g} to {weights.max():.3g}. Splits are chosen by "
            "weights rounded to 1e-15 of their total, so the lightest rows count for more there "
            "than they should. Leaves use the weights as given."
        )


def read_groups(groups: Data, n_rows: int) -> Array | None:
    if groups is None:
        return None
    return distinct_values(read_vector(groups, n_rows, "groups"), "groups")[1]


def read_levels(quantiles: Data) -> Floats:
    levels = np.atleast_1d(np.asarray(quantiles, np.float64))
    if levels.ndim != 1 or not len(levels) or not ((levels >= 0) & (levels <= 1)).all():
        raise ValueError(f"quantiles must be numbers from 0 to 1, not {quantiles!r}.")
    return levels
