"""Take the tables that users bring apart into columns, whatever library they come from."""

import sys
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from .._types import Array, Data
from .cells import DATE, DURATION, INSTANT, NUMBER, seconds

MAX_ROWS = 2**30 - 1  # a tree's nodes are numbered in 31 bits
MAX_FEATURES = 2**28
MAX_STORED = 2**31 - 1


class Numbers(NamedTuple):
    """A column whose type says what it holds."""

    kind: str
    values: Array  # numeric; NaN if missing


class Cells(NamedTuple):
    """A column of arbitrary objects, each listed once."""

    distinct: list[Any]
    places: Array  # of each row's cell in `distinct`; -1 if missing
    declared: bool = False  # by its type, as a category


def factorize(cells: list[Any], declared: bool = False) -> Cells:
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    found = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
    return Cells(list(places), found, declared)


def _numpy_column(values: Array) -> Numbers | Cells:
    if values.dtype.kind in "biuf":
        return Numbers(NUMBER, values)
    if values.dtype.kind in "mM":
        return Numbers(DATE if values.dtype.kind == "M" else DURATION, seconds(values))
    return factorize(values.tolist())


def _may_be_rounded(integers: Array) -> bool:
    """Missing cells turn integers into floats, in which large identifiers would collide."""
    return integers.dtype.kind == "f" and bool((np.abs(integers) >= 2**53).any())


class Source:
    """A table of any origin. This class reads NumPy arrays; its subclasses read frames."""

    is_frame = False

    def __init__(self, table: Any, names: list[Any] | None = None) -> None:
        self.table = table
        self.shape: tuple[int, int] = table.shape
        self.names = _feature_names(names or [])
        _check_shape(self.shape)

    def numeric(self) -> Any:
        """The whole table as one numeric array, if that is what it is; otherwise None."""
        return self.table if self.table.dtype.kind in "biuf" else None

    def column(self, index: int) -> Numbers | Cells:
        return _numpy_column(self.table[:, index])

    def rows(self) -> Iterator[Any]:
        """Rows of cells: for a few rows, quicker than columns."""
        return iter(self.table)


class _PandasSource(Source):
    """pandas is read directly, as narwhals takes several times longer for each column."""

    is_frame = True

    def numeric(self) -> Any:
        dtypes = set(self.table.dtypes)
        if len(dtypes) > 1 or not isinstance(dtype := dtypes.pop(), np.dtype):
            return None
        return self.table.to_numpy() if dtype.kind in "biuf" else None

    def column(self, index: int) -> Numbers | Cells:
        series = self.table.iloc[:, index]
        dtype = series.dtype
        if isinstance(dtype, np.dtype) and dtype.kind in "biufmM":
            return _numpy_column(series.to_numpy())
        if dtype.kind in "biuf":
            values = series.to_numpy(np.float64, na_value=np.nan)
            if dtype.kind == "f" or not _may_be_rounded(values):
                return Numbers(NUMBER, values)
        if getattr(dtype, "tz", None) is not None:
            return Numbers(INSTANT, seconds(series.dt.tz_convert(None).to_numpy()))
        places, distinct = series.array.factorize()
        declared = dtype.name == "category" or dtype.name.startswith("dictionary")
        return Cells(distinct.tolist(), places, declared)

    def rows(self) -> Iterator[Any]:
        return iter(self.table.to_numpy(object).tolist())


class _NarwhalsSource(Source):
    is_frame = True

    def numeric(self) -> Any:
        return None

    def column(self, index: int) -> Numbers | Cells:
        series = self.table.get_column(self.table.columns[index])
        dtype = series.dtype
        if dtype.is_float() or (dtype.is_integer() and dtype != nw.Int128):
            values = series.to_numpy()
            if dtype.is_float() or not _may_be_rounded(values):
                return _numpy_column(values)
        if dtype == nw.Datetime and dtype.time_zone is not None:
            utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
            return Numbers(INSTANT, seconds(utc.to_numpy()))
        if dtype in (nw.Datetime, nw.Duration):
            return _numpy_column(series.to_numpy())
        return factorize(series.to_list(), dtype in (nw.Categorical, nw.Enum))

    def rows(self) -> Iterator[Any]:
        return iter(self.table.rows())


def open_source(X: Data) -> Source:
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(X, pandas.DataFrame):
        return _PandasSource(X, X.columns.tolist())
    if sp.issparse(X):
        return Source(_checked(X))
    if isinstance(X, np.ma.MaskedArray):
        X = X.astype(np.result_type(X, np.float32) if X.dtype.kind in "biuf" else object)
        return Source(_checked(np.asarray(X.filled(np.nan))))
    if not isinstance(X, np.ndarray | list | tuple):
        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError("X is a lazy frame. Collect it, or use fastpet.distributed for Dask.")
        if isinstance(frame, nw.DataFrame):
            return _NarwhalsSource(frame, frame.columns)
    array = np.asarray(X)
    if array.dtype.kind in "US" and not isinstance(X, np.ndarray):
        array = np.asarray(X, object)  # or the numbers beside the text would become text too
    return Source(_checked(array))


def take_rows(X: Data, rows: Array) -> Data:
    """Some rows of a table, as a table of the same kind."""
    source = open_source(X)
    if isinstance(source, _PandasSource):
        return X.iloc[rows]
    if isinstance(source, _NarwhalsSource):
        return source.table[rows].to_native()
    return (source.table.tocsr() if sp.issparse(X) else source.table)[rows]


def _checked(table: Any) -> Any:
    if table.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if table.ndim != 2 and (
        table.dtype.names or (table.size and isinstance(next(iter(table.reshape(-1))), dict))
    ):
        raise TypeError("X is a dict or a list of records. Make a data frame of it.")
    if table.ndim != 2:
        raise ValueError(
            f"Expected a 2D table, got {table.ndim}D input of shape {table.shape}. Reshape your "
            "data with reshape(-1, 1) if it has one feature, or reshape(1, -1) if it is one row."
        )
    if sp.issparse(table) and table.nnz > MAX_STORED:
        raise ValueError(f"X stores {table.nnz:,} values; the limit is {MAX_STORED:,}.")
    return table


def _check_shape(shape: tuple[int, int]) -> None:
    for size, limit, what in zip(
        shape, (MAX_ROWS, MAX_FEATURES), ("sample", "feature"), strict=True
    ):
        if size == 0:
            raise ValueError(
                f"Found array with 0 {what}(s) (shape={shape}) while a minimum of 1 is required."
            )
        if size > limit:
            raise ValueError(f"X has {size:,} {what}s; the limit is {limit:,}.")


def _feature_names(names: list[Any]) -> tuple[str, ...] | None:
    others = [name for name in names if not isinstance(name, str)]
    if len(others) == len(names):
        return None
    if others:
        raise TypeError(
            f"Column names must be all text or none, but these are not text: {others[:5]}. "
            "Convert them with X.columns = X.columns.astype(str)."
        )
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise ValueError(f"Column names must be unique, but these repeat: {repeated[:5]}.")
    return tuple(map(str, names))


def as_matrix(table: Any) -> Any:
    """A numeric table in the form that `Rows` needs. It is copied only if it must change."""
    dtype = np.float32 if np.can_cast(table.dtype, np.float32) else np.float64
    if not sp.issparse(table):
        return np.require(table, dtype, ["C", "A", "E"])
    matrix = table.copy()  # checking it may write to it
    if matrix.format in ("csr", "csc", "bsr"):
        matrix.check_format(full_check=True)
    matrix = sp.csr_array(matrix)
    matrix.sum_duplicates()  # in the table's own type, as its dense form would
    matrix = matrix.astype(dtype, copy=False)
    matrix.eliminate_zeros()
    matrix.indices = matrix.indices.astype(np.int32, copy=False)
    matrix.indptr = matrix.indptr.astype(np.int32, copy=False)
    return matrix
