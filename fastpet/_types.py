"""Names for the types that every layer uses."""

from typing import Any, NamedTuple

from numpy.random import RandomState
from numpy.typing import NDArray

Array = NDArray[Any]
Floats = Array  # of float64, which NumPy's stubs do not infer for bincount and others
# Whatever a user may pass as a table or a vector: an array, a list, a frame or a sparse matrix.
Data = Any
Seed = int | RandomState | None
# Plain data: JSON's types, and arrays.
State = dict[str, Any]


class Rows(NamedTuple):
    """A table as the kernels take it: no infinities, NaN if missing, levels as their numbers."""

    X: Any  # C-ordered float32 or float64; or CSR, sorted, with no zeros or repeats
    has_missing: bool

    @property
    def size(self) -> int:
        return int(self.X.shape[0])

    def take(self, chosen: Array | slice) -> "Rows":
        return Rows(self.X[chosen], self.has_missing)
