"""The types that every layer uses."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from numpy.random import RandomState
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = Array  # of float64, which NumPy's stubs do not infer for bincount and others
# Whatever a user may pass as a table or a vector: an array, a list, a frame or a sparse matrix.
Data = Any
Seed = int | RandomState | None
# Plain data: JSON's types, and arrays.
State = dict[str, Any]


def dense(X: Any) -> Array:
    """Itself, unless it is sparse or columnar."""
    cells: Array = X if isinstance(X, np.ndarray) else X.toarray()
    return cells


class Rows(NamedTuple):
    """A table as the kernels take it: no infinities, NaN if missing, levels as their numbers."""

    # C-ordered float32 or float64; or CSR, sorted, with no zeros or repeats. A booster trains on a
    # Columnar too, which kernels get by `block`.
    X: Any
    has_missing: bool

    @property
    def size(self) -> int:
        return int(self.X.shape[0])

    def column(self, index: int, rows: Array | slice = slice(None)) -> Floats:
        return np.ravel(dense(self.X[rows, [index]])).astype(np.float64, copy=False)

    def take(self, chosen: Array | slice) -> "Rows":
        return Rows(self.X[chosen], self.has_missing)

    def block(self, start: int, end: int) -> "Rows":
        X = self.X if end - start == self.size else self.X[start:end]
        return Rows(X if sp.issparse(X) else dense(X), self.has_missing)


class Reader(NamedTuple):
    """A table that is encoded a block at a time, in any thread."""

    size: int
    width: int  # about so many values are held for each row of a block
    read: Callable[[int, int], Rows]  # from a start to before an end

    @classmethod
    def of(cls, rows: Rows) -> "Reader":
        return cls(rows.size, 1, rows.block)

    def whole(self) -> Rows:
        return self.read(0, self.size)
