"""Take the tables that users bring apart into columns, whatever library they come from."""

import datetime as dt
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np
import scipy.sparse as sp

from .._types import Array, Data
from .cells import DATE, DURATION, INSTANT, NUMBER, seconds
from .columnar import Chunks

MAX_ROWS = 2**30 - 1  # a tree's nodes are numbered in 31 bits
MAX_FEATURES = 2**28
MAX_STORED = 2**31 - 1
MANY_ROWS = 1000  # from here, a library's own search for repeats repays its call
FEW_ROWS = 8  # up to here, finding repeats among cells would take longer than it saves


class Numbers(NamedTuple):
    """A column whose type says what it holds."""

    kind: str
    values: Array  # numeric; NaN if missing
    zone: str = ""  # of instants

    @property
    def size(self) -> int:
        return len(self.values)


class Cells(NamedTuple):
    """A column of arbitrary objects. Listing each just once only saves time."""

    distinct: list[Any]
    places: Array | None = (
        None  # of each row's cell in `distinct`, or -1; None if they are the rows
    )
    declared: bool = False  # by its type, as a category
    order: Callable[[], Iterable[Any]] | None = None  # lists the levels of an ordered category

    @property
    def size(self) -> int:
        return len(self.distinct if self.places is None else self.places)

    def spread(self, numbers: Any) -> Array:
        """From a number for each distinct cell, to one for each row."""
        if self.places is None:
            return np.array(numbers, np.float64)
        return np.append(numbers, np.nan)[self.places]


def factorize(cells: list[Any]) -> tuple[list[Any], Array]:
    places = {cell: place for place, cell in enumerate(dict.fromkeys(cells))}
    return list(places), np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))


def _objects(cells: list[Any]) -> Cells:
    types = set(map(type, cells)) - {str, type(None)}
    if len(types) <= 1 and not any(issubclass(kind, dt.datetime) for kind in types):
        return Cells(*factorize(cells))
    # Equal objects may mean different things: 1 and True, or a daylight-saving hour and its repeat.
    keys, places = factorize([(x, type(x), getattr(x, "fold", 0)) for x in cells])
    return Cells([cell for cell, *_ in keys], places)


def _numpy_column(values: Array) -> Numbers | Cells:
    if values.dtype.kind in "biuf":
        return Numbers(NUMBER, values)
    if values.dtype.kind in "mM":
        return Numbers(DATE if values.dtype.kind == "M" else DURATION, seconds(values))
    return _objects(values.tolist())


def _may_be_rounded(integers: Array) -> bool:
    """Missing cells turn integers into floats, in which large identifiers would collide."""
    return integers.dtype.kind == "f" and bool((np.abs(integers) >= 2**53).any())


class Source:
    """A table of any origin. This class reads NumPy arrays; its subclasses read named columns."""

    def __init__(self, table: Any, headings: Iterable[Any] = (), shape: Any = None) -> None:
        self.table, self.headings = table, tuple(headings)
        self.shape: tuple[int, int] = shape or table.shape
        for size, limit, what in zip(
            self.shape, (MAX_ROWS, MAX_FEATURES), ("samples", "features"), strict=True
        ):
            if size > limit:
                raise ValueError(f"X has {size:,} {what}; the limit is {limit:,}.")

    @property
    def names(self) -> tuple[str, ...] | None:
        return _feature_names(self.headings)

    @property
    def is_bare(self) -> bool:
        """Whether it is an array of numbers, which has no way to hold text or dates."""
        return type(self) is Source and self.table.dtype.kind in "biuf"

    def numeric(self, of_one_type: bool = False) -> Any:
        """The whole table as one numeric array, if that is what it is; otherwise None."""
        return self.table if self.is_bare else None

    def raw_columns(self) -> Iterable[Any]:
        return self.table.T

    def read(self, column: Any) -> Numbers | Cells:
        return _numpy_column(column)

    def without_copy(self, column: Any, values: Array) -> Any:
        """What can stand for these numbers, which were read from the column, and takes no room."""
        return values

    def columns_to_encode(self) -> Iterator[Numbers | Cells]:
        return map(self.read, self.raw_columns())

    def take_rows(self, rows: Array) -> Data:
        return (self.table.tocsr() if sp.issparse(self.table) else self.table)[rows]

    def take_columns(self, places: list[int]) -> Data:
        return self.table[:, places]


class _Records(Source):
    """A list of dicts. A key that only some of them have is a missing cell in the others."""

    def __init__(self, records: Sequence[Mapping[Any, Any]]) -> None:
        keys = dict.fromkeys(key for record in records for key in record)
        super().__init__(records, keys, (len(records), len(keys)))

    def raw_columns(self) -> Iterable[Any]:
        return ([record.get(key) for record in self.table] for key in self.headings)

    def read(self, column: Any) -> Numbers | Cells:
        return _objects(column)

    def take_rows(self, rows: Array) -> Data:
        return [{key: self.table[row].get(key) for key in self.headings} for row in rows]

    def take_columns(self, places: list[int]) -> Data:
        keys = [self.headings[place] for place in places]
        self._refuse_stand_ins(keys)
        return [{key: record.get(key) for key in keys} for record in self.table]

    def _refuse_stand_ins(self, keys: list[Any]) -> None:
        """An unwanted key that comes only where a wanted one does not is that one, misspelt."""
        for key in keys if len(keys) < len(self.headings) else ():
            lacking = {x for record in self.table if key not in record for x in record}
            if lacking and (odd := lacking.difference(keys, *(x for x in self.table if key in x))):
                raise ValueError(f"Some records have {min(odd, key=str)!r} in place of {key!r}.")


class _PandasSource(Source):
    """pandas is read directly, as narwhals takes several times longer for each column."""

    def numeric(self, of_one_type: bool = False) -> Any:
        dtypes = set(self.table.dtypes.tolist())
        if not all(isinstance(dtype, np.dtype) and dtype.kind in "biuf" for dtype in dtypes):
            return None
        if len(dtypes) == 1:
            return self.table.to_numpy()
        return None if of_one_type else self.table.to_numpy(np.float64)

    def raw_columns(self) -> Iterable[Any]:
        return (series for _, series in self.table.items())

    def columns_to_encode(self) -> Iterator[Numbers | Cells]:
        """A Series for each column would take longer than the trees do. So a single row of plain
        types is taken in one piece, unless pandas would convert its cells to a common type."""
        dtypes = self.table.dtypes.tolist() if self.shape[0] == 1 else []
        if dtypes and all(map(_is_plain, dtypes)) and (row := self.table.iloc[0]).dtype.kind == "O":
            return (
                Cells([cell]) if dtype.kind == "O" else Numbers(NUMBER, np.array([cell], dtype))
                for cell, dtype in zip(row.to_numpy(), dtypes, strict=True)
            )
        return super().columns_to_encode()

    def read(self, column: Any) -> Numbers | Cells:
        dtype = column.dtype
        if isinstance(dtype, np.dtype):
            return _numpy_column(column.to_numpy())
        if dtype.kind in "iuf":
            is_single = dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4
            values = column.to_numpy(np.float32 if is_single else np.float64, na_value=np.nan)
            if dtype.kind == "f" or not _may_be_rounded(values):
                return Numbers(NUMBER, values)
        if (zone := getattr(dtype, "tz", None)) is not None:
            name = getattr(zone, "key", None) or getattr(zone, "zone", None)
            if not (name or isinstance(zone, dt.timezone)):  # each cell knows its own offset
                return _objects(column.tolist())
            return Numbers(
                INSTANT,
                seconds(column.dt.tz_convert(None).to_numpy()),
                name or str(dt.timezone(zone.utcoffset(None))),
            )
        array = column.array
        if dtype.name == "category":
            return _pandas_categories(array)
        arrow_type = getattr(dtype, "pyarrow_dtype", None)
        if arrow_type is not None:  # pandas cannot convert some of Arrow's types
            native = array.__arrow_array__()
            return _read_series(nw.from_native(native, series_only=True))
        if len(array) <= FEW_ROWS:
            return Cells(list(array))
        places, distinct = array.factorize()
        return Cells(distinct.tolist(), places)

    def take_rows(self, rows: Array) -> Data:
        return self.table.iloc[rows]

    def take_columns(self, places: list[int]) -> Data:
        return self.table.iloc[:, places]


def _is_plain(dtype: Any) -> bool:
    if isinstance(dtype, np.dtype):
        return dtype.kind in "biufO"
    if dtype.name == "category":  # pandas 2.1 cannot put a gap among numbers into one row
        return bool(dtype.categories.dtype.kind == "O")
    return dtype.name in ("str", "string")


def _pandas_categories(array: Any) -> Cells:
    """Only the levels in use are read. They come from the categories themselves, as pandas turns
    whole numbers among them into floats wherever it converts a column that has a gap."""
    levels, codes, places = array.categories, array.codes, None
    if len(codes) > max(FEW_ROWS, 8 * len(levels)):  # nearly all are in use, so the codes can stay
        is_used = np.zeros(len(levels) + 1, bool)
        is_used[codes[: 64 * len(levels)]] = True
        if not is_used[:-1].all():
            is_used[codes] = True
        cells = [x if y else None for x, y in zip(levels.tolist(), is_used, strict=False)]
        return Cells(cells, codes, True, levels.tolist if array.ordered else None)
    if len(codes) > FEW_ROWS:
        is_used = np.bincount(codes.astype(np.intp) + 1) > 0
        codes, places = (
            np.flatnonzero(is_used) - 1,
            (np.cumsum(is_used) - 1)[codes.astype(np.intp) + 1],
        )
    cells = [levels[code] if code >= 0 else None for code in codes.tolist()]
    return Cells(cells, places, True, levels.tolist if array.ordered else None)


def _repeats_in(series: Any) -> Cells:
    """The column's own library finds them, so that no row becomes a Python object."""
    is_text = series.dtype in (nw.String, nw.Categorical, nw.Enum)
    if series.dtype == nw.Boolean:
        distinct, codes = series.drop_nulls().unique().sort().to_list(), series.cast(nw.Int8)
        codes -= int(distinct == [True])
    elif is_text and series.implementation.is_polars():
        distinct = series.unique().drop_nulls().to_list()
        native = series.cast(nw.Enum(distinct)).to_native().to_physical()
        codes = nw.from_native(native, series_only=True)
    elif is_text and series.implementation.is_pyarrow():
        native = series.to_native()
        native = native.cast(getattr(native.type, "value_type", native.type))
        coded = native.dictionary_encode().combine_chunks()
        return Cells(coded.dictionary.to_pylist(), coded.indices.fill_null(-1).to_numpy())
    else:
        return _objects(series.to_list())
    narrowest = nw.Int8 if len(distinct) < 2**7 else nw.Int16 if len(distinct) < 2**15 else nw.Int32
    return Cells(distinct, codes.cast(narrowest).fill_null(-1).to_numpy())


def _read_series(series: Any) -> Numbers | Cells:
    dtype = series.dtype
    if dtype.is_float() or (dtype.is_integer() and dtype not in (nw.Int128, nw.UInt128)):
        values = series.to_numpy()
        if dtype.is_float() or not _may_be_rounded(values):
            is_exact = dtype.is_float() or values.dtype.kind != "f"
            return _numpy_column(values if is_exact else values.astype(np.float64))
    if dtype == nw.Datetime and dtype.time_zone is not None:
        utc = series.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
        return Numbers(INSTANT, seconds(utc.to_numpy()), dtype.time_zone)
    if dtype in (nw.Datetime, nw.Duration):
        return _numpy_column(series.to_numpy())
    cells = _repeats_in(series) if len(series) > MANY_ROWS else _objects(series.to_list())
    if dtype == nw.Categorical and series.implementation.is_pyarrow():
        native = series.to_native()
        listing = lambda: native.combine_chunks().dictionary.to_pylist()  # noqa: E731
        return cells._replace(declared=True, order=listing if native.type.ordered else None)
    return cells._replace(declared=dtype in (nw.Categorical, nw.Enum))


class _NarwhalsSource(Source):
    def raw_columns(self) -> Iterable[Any]:
        columns: Iterator[Any] = self.table.iter_columns()
        return columns

    def read(self, column: Any) -> Numbers | Cells:
        return _read_series(column)

    def without_copy(self, column: Any, values: Array) -> Any:
        if column.null_count() or not (column.dtype.is_float() or column.dtype.is_integer()):
            return values
        native, library = column.to_native(), column.implementation
        chunks = native.get_chunks() if library.is_polars() else getattr(native, "chunks", ())
        return Chunks([x.to_numpy() for x in chunks]) if len(chunks) > 1 else values

    def take_rows(self, rows: Array) -> Data:
        return self.table[rows].to_native()

    def take_columns(self, places: list[int]) -> Data:
        return self.table.select([self.headings[place] for place in places]).to_native()


class ReadSource(Source):
    """A table whose columns have been read, so that several steps can share that work."""

    @classmethod
    def of(cls, source: Source) -> "ReadSource":
        return cls(list(source.columns_to_encode()), source.headings, source.shape)

    def raw_columns(self) -> Iterable[Any]:
        return list(self.table)

    def read(self, column: Any) -> Any:
        return column

    def take_columns(self, places: list[int]) -> Data:
        headings = [self.headings[place] for place in places]
        return ReadSource([self.table[x] for x in places], headings, (self.shape[0], len(places)))


def is_lazy(X: Data) -> bool:
    """Whether it is a table that batches.py reads."""
    kinds = {"polars": "LazyFrame", "duckdb": "DuckDBPyRelation", "pyarrow.dataset": "Dataset"}
    return any(isinstance(X, getattr(sys.modules.get(x), y, ())) for x, y in kinds.items())


def open_source(X: Data) -> Source:
    if isinstance(X, Source):
        return X
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(X, pandas.DataFrame):
        return _PandasSource(X, X.columns.tolist())
    if pandas is not None and isinstance(X, pandas.Series) and X.index.inferred_type == "string":
        X = X.to_dict()
    if isinstance(X, Mapping) and not sp.issparse(X) and all(np.ndim(x) == 0 for x in X.values()):
        X = [X]  # one record
    if sp.issparse(X):
        return Source(_checked(X))
    if isinstance(X, np.ma.MaskedArray):
        X = X.astype(np.result_type(X, np.float32) if X.dtype.kind in "biuf" else object)
        return Source(_checked(np.asarray(X.filled(np.nan))))
    if isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X):
        return _Records(X)
    if not isinstance(X, np.ndarray | list | tuple):
        frame = nw.from_native(as_arrow_table(X), pass_through=True)
        if isinstance(frame, nw.LazyFrame) or is_lazy(X):
            raise TypeError(
                "X is a lazy table, which this call cannot take. Collect it, pass it batch by "
                "batch, or use fastpet.distributed for Dask."
            )
        if isinstance(frame, nw.DataFrame):
            return _NarwhalsSource(frame, frame.columns)
    array = np.asarray(X)
    if not isinstance(X, np.ndarray) and (array.dtype.kind in "US" or _may_be_rounded(array)):
        array = np.asarray(X, object)  # or numbers would become text, or lose digits
    return Source(_checked(array))


def as_arrow_table(X: Data) -> Data:
    """A record batch as a table, which narwhals knows; anything else as it is."""
    arrow = sys.modules.get("pyarrow")
    return arrow.Table.from_batches([X]) if arrow and isinstance(X, arrow.RecordBatch) else X


def take_rows(X: Data, rows: Array) -> Data:
    """Some rows of a table, as a table of the same kind."""
    return open_source(X).take_rows(rows)


def _checked(table: Any) -> Any:
    if table.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    if table.ndim != 2 and (
        table.dtype.names or (table.size and isinstance(next(iter(table.reshape(-1))), dict))
    ):
        raise TypeError(
            "X is a dict of columns or a record array. Pass a list of dicts, or a data frame."
        )
    if table.ndim != 2:
        raise ValueError(
            f"Expected a 2D table, got {table.ndim}D input of shape {table.shape}. Reshape your "
            "data with reshape(-1, 1) if it has one feature, or reshape(1, -1) if it is one row."
        )
    if sp.issparse(table) and table.nnz > MAX_STORED:
        raise ValueError(f"X stores {table.nnz:,} values; the limit is {MAX_STORED:,}.")
    return table


def _feature_names(names: tuple[Any, ...]) -> tuple[str, ...] | None:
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
