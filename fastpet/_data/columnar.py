"""An encoded table that is kept column by column, so that no copy of the whole is ever made."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._engine.columns import lay_columns
from .._threads import map_in_threads, ranges
from .._types import Array, Floats

BLOCK_CELLS, LEAST_BLOCK_ROWS = 1 << 20, 1 << 10  # that are turned from columns into rows at once


class Chunks:
    """A column that its frame holds in several arrays, which are joined only as they are read."""

    def __init__(self, arrays: list[Array]) -> None:
        self.arrays, self.dtype = arrays, arrays[0].dtype
        self.starts = np.cumsum([0, *map(len, arrays)]).tolist()

    def __len__(self) -> int:
        return int(self.starts[-1])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.concatenate(self.arrays, dtype=dtype)

    def __getitem__(self, rows: Any) -> Any:
        if not isinstance(rows, slice) or rows.step:
            return np.asarray(self)[rows]
        start, end, _ = rows.indices(len(self))
        reached = range(bisect_right(self.starts, start) - 1, bisect_left(self.starts, end))
        parts = [
            self.arrays[x][max(start - self.starts[x], 0) : end - self.starts[x]] for x in reached
        ]
        return parts[0] if len(parts) == 1 else np.concatenate([np.empty(0, self.dtype), *parts])


class Encoded(NamedTuple):
    """One column. Its values may be `Chunks`."""

    values: Array  # of each row or, given `places`, those that the rows choose among
    places: Array | None = None
    edges: Floats | None = None  # if the places are bins, and each value only lies in its bin

    @classmethod
    def of_bins(cls, bins: Array, edges: Floats) -> "Encoded":
        """The bin after the last is for a missing value."""
        above = np.nextafter(edges[-1], np.inf) if len(edges) else 0
        return cls(np.r_[edges, above, np.nan], bins, edges)

    def take(self, rows: Any) -> "Encoded":
        if self.places is None:
            return self._replace(values=self.values[rows])
        return self._replace(places=self.places[rows])

    def between(self, start: int, end: int) -> tuple[Array, Array | None]:
        """The values and places of some rows."""
        if self.places is None:
            return self.values[start:end], None
        return self.values, self.places[start:end]

    def followed_by(self, more: Array) -> "Encoded":
        if self.edges is None:
            return Encoded(
                np.r_[self.values if self.places is None else self.values[self.places], more]
            )
        bins = np.where(np.isnan(more), len(self.edges) + 1, np.searchsorted(self.edges, more))
        return self._replace(places=np.r_[self.places, bins.astype(np.uint8)])


@dataclass(frozen=True, eq=False)
class Columnar:
    """It can stand in `Rows`, where it is cut and made dense as a sparse array is."""

    columns: list[Encoded]
    n_rows: int
    dtype: Any  # of its dense form

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_rows, len(self.columns)

    def __getitem__(self, key: Any) -> "Columnar":
        """Some rows, or some rows and a list of columns."""
        rows, chosen = key if isinstance(key, tuple) else (key, range(len(self.columns)))
        columns = [self.columns[index].take(rows) for index in chosen]
        return replace(self, columns=columns, n_rows=len(np.broadcast_to(0, self.n_rows)[rows]))

    def block(self, start: int, end: int, out: Array | None = None) -> Array:
        X = np.empty((end - start, len(self.columns)), self.dtype) if out is None else out
        lay_columns([column.between(start, end) for column in self.columns], X)
        return X

    def toarray(self, n_threads: int = 1) -> Array:
        X = np.empty(self.shape, self.dtype)
        limit = max(BLOCK_CELLS // max(len(self.columns), 1), LEAST_BLOCK_ROWS)
        blocks = ranges(self.n_rows, n_threads, limit)
        map_in_threads(lambda block, _: self.block(*block, X[slice(*block)]), blocks, n_threads)
        return X

    def followed_by(self, X: Array) -> "Columnar":
        columns = [x.followed_by(more) for x, more in zip(self.columns, X.T, strict=True)]
        return Columnar(columns, self.n_rows + len(X), np.result_type(self.dtype, X.dtype))


def is_binned(X: Any) -> bool:
    """Whether some of a table's values are known only by their bins."""
    return isinstance(X, Columnar) and any(x.edges is not None for x in X.columns)
