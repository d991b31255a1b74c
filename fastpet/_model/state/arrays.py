"""Arrays in their narrowest types, and checked on their way back."""

from collections.abc import Iterable, Sized
from typing import Any

import numpy as np

from ..._types import Array, State

MAX_AMOUNT = 1e250  # sums over trees and leaves stay finite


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


def require(condition: Any, what: str) -> None:
    if not condition:
        raise ValueError(f"its {what} are not valid")


def read_indices(state: State, name: str, size: int | None, bound: int) -> Array:
    """A stored vector of whole numbers below `bound`."""
    values = state[name]
    require(values.dtype.kind == "u" and values.ndim == 1 and size in (None, len(values)), name)
    require(values.max(initial=0) < bound or not values.size, name)
    return values


def read_reals(state: State, name: str, shape: tuple[int, ...], low: float = -np.inf) -> Array:
    """A stored array of finite numbers, none below `low`."""
    values = state[name]
    require(values.dtype.kind in "uf" and values.shape == shape, name)
    values = values.astype(np.float64)
    require(((values >= low) & (np.abs(values) < MAX_AMOUNT)).all(), name)
    return values


def joined(parts: Iterable[Array]) -> Array:
    return narrowest(np.concatenate(list(parts)))


def sizes_of(parts: Iterable[Sized]) -> Array:
    return narrowest(np.array([len(part) for part in parts]))


def cut(values: Array, sizes: Array) -> list[Array]:
    return np.split(values, np.cumsum(sizes)[:-1])


def read_sizes(state: State, name: str, n_trees: int) -> Array:
    return read_indices(state, name, n_trees, 2**30).astype(np.int64)


def read_bits(state: State, name: str, size: int) -> Array:
    packed = read_indices(state, name, -(-size // 8), 256).astype(np.uint8)
    return np.unpackbits(packed, count=size).astype(bool)
