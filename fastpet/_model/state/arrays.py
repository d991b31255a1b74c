"""Arrays in their narrowest types, and checked on their way back."""

from collections.abc import Iterable, Sized
from typing import Any

import numpy as np

from ..._types import Array, State

MAX_AMOUNT = 1e250  # sums over trees and leaves stay finite

COMPACTED = ("thresholds", "tally_sizes", "tally_totals", "classes", "amounts", "values")


def narrowest(values: Array) -> Array:
    """The same numbers in the smallest type that holds them exactly."""
    if not values.size:
        return values.astype(np.uint8)
    if values.min() >= 0 and values.max() < 2**32:
        whole = values.astype(np.min_scalar_type(int(values.max())))
        if np.array_equal(whole, values):
            return whole
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return single if values.dtype.kind == "f" and np.array_equal(single, values) else values


def compact(values: Array) -> Array | State:
    """The same, or each distinct number once and their places, where that is smaller: the leaves
    of a deep regression tree repeat the training targets."""
    values = narrowest(values)
    if len(values) > 1 and (values == values[0]).all():
        return {"distinct": values[:1], "places": None}
    if values.itemsize < 4:
        return values
    distinct, places = np.unique(values, return_inverse=True)
    places = narrowest(places)
    is_smaller = distinct.nbytes + places.nbytes < 0.8 * values.nbytes
    return {"distinct": distinct, "places": places} if is_smaller else values


def expanded(state: State, name: str, size: int | None) -> Array:
    """A few bytes can stand for any number of repeats, so `size` must follow from arrays that are
    listed in full."""
    values = state[name]
    if isinstance(values, dict):
        require(size is not None and name in COMPACTED, "arrays")
        places = np.zeros(size or 0, np.uint8) if values["places"] is None else values["places"]
        require(values["distinct"].ndim == places.ndim == 1, "arrays")
        values = values["distinct"][places]
    return np.asarray(values)


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"its {what} are not valid")


def read_indices(state: State, name: str, size: int | None, bound: int) -> Array:
    """A stored vector of whole numbers below `bound`."""
    values = expanded(state, name, size)
    require(values.dtype.kind == "u" and values.ndim == 1 and size in (None, len(values)), name)
    require(values.max(initial=0) < bound or not values.size, name)
    return values


def read_reals(state: State, name: str, shape: tuple[int, ...], low: float = -np.inf) -> Array:
    """A stored array of finite numbers, none below `low`."""
    values = expanded(state, name, shape[0])
    require(values.dtype.kind in "uf" and values.shape == shape, name)
    values = values.astype(np.float64)
    require(((values >= low) & (np.abs(values) < MAX_AMOUNT)).all(), name)
    return values


def read_ascending(state: State, name: str) -> Array:
    require(isinstance(state[name], np.ndarray), name)
    values = read_reals(state, name, (len(state[name]),))
    require(len(values) and (np.diff(values) > 0).all(), name)
    return values


def joined(parts: Iterable[Array]) -> Array:
    return narrowest(np.concatenate(list(parts)))


def packed(parts: Iterable[Array]) -> Array | State:
    return compact(np.concatenate(list(parts)))


def sizes_of(parts: Iterable[Sized]) -> Array:
    return narrowest(np.array([len(part) for part in parts]))


def cut(values: Array, sizes: Array) -> list[Array]:
    return np.split(values, np.cumsum(sizes)[:-1])


def read_sizes(state: State, name: str, n_trees: int) -> Array:
    return read_indices(state, name, n_trees, 2**30).astype(np.int64)


def read_bits(state: State, name: str, size: int) -> Array:
    packed = read_indices(state, name, -(-size // 8), 256).astype(np.uint8)
    return np.unpackbits(packed, count=size).astype(bool)
