"""The training table with its columns ranked, once for all trees."""

import math
import mmap
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._data.schema import Table
from .._engine import BY_LEVEL, NUMERIC, ranks
from .._threads import Cancel, map_in_threads, ranges
from .._types import Array, Floats, Rows

LINE = 64  # bytes in a cache line
BLOCK_CELLS = 1 << 18  # ranked at a time: a block and its sorted copy stay in cache
MIN_THREAD_CELLS = 1 << 16
CELLS_PER_STORED, SMALL_CELLS = 16, 1 << 16  # up to either, a sparse table is made dense


class ManyLevels(NamedTuple):
    """A categorical column with too many levels to try their subsets."""

    column: int
    of_row: Array  # the last number stands for a missing level
    size: int


@dataclass(frozen=True, eq=False)
class RankedTable:
    """What the grower reads. Codes are 0 for a missing value, and otherwise sort as values do."""

    X: Any
    has_missing: bool
    kinds: Array
    codes: Any  # rows of packed bytes, with a spare line at the end; for a sparse table, CSC
    fields: Array | None = None  # of a dense table; see _engine/arrays.pxd
    values: Floats | None = None  # of a sparse table's codes, from 1
    zero_code: int = 0  # of its zeros
    directions: Array | None = None  # of the columns' monotonic constraints
    singles: Array | None = None  # X rounded up to float32, for drawn thresholds
    levels: tuple[ManyLevels, ...] = ()
    centres: Floats | None = None  # each feature's mean and deviation, for oblique splits
    scales: Floats | None = None

    @property
    def rows(self) -> Rows:
        return Rows(self.X, self.has_missing)

    @property
    def nbytes(self) -> int:
        if sp.issparse(self.X):
            return int(self.X.data.nbytes + 12 * self.X.nnz)
        return int(self.X.nbytes + self.codes.nbytes)

    def with_singles(self) -> "RankedTable":
        """A value is above a float32 threshold just where it is when rounded up."""
        if sp.issparse(self.X) or self.X.dtype == np.float32:
            return replace(self, singles=self.X)
        with np.errstate(over="ignore"):
            singles = self.X.astype(np.float32)
            np.nextafter(singles, np.inf, out=singles, where=singles < self.X)
        return replace(self, singles=singles)

    def standardised(self, counted: Array) -> "RankedTable":
        """Add the means and deviations of the `counted` rows."""
        X = self.X[counted].astype(np.float64, copy=False)
        values = X.data if sp.issparse(X) else X
        missing = np.isnan(values)
        values[missing] = 0
        if np.abs(values).max(initial=0) > 1e150:
            raise ValueError("Oblique splits need values under 1e150 in size. Rescale X.")
        if sp.issparse(X):
            n_present = X.shape[0] - np.bincount(X.indices, missing, X.shape[1])
            centres = X.sum(axis=0) / np.maximum(n_present, 1)
            deviations = np.where(missing, 0, values - centres[X.indices])
            n_zeros = X.shape[0] - np.bincount(X.indices, minlength=X.shape[1])
            squares = np.bincount(X.indices, deviations**2, X.shape[1]) + n_zeros * centres**2
        else:
            n_present = len(X) - missing.sum(axis=0)
            centres = X.sum(axis=0) / np.maximum(n_present, 1)
            squares = (np.where(missing, 0, X - centres) ** 2).sum(axis=0)
        scales = np.sqrt(squares / np.maximum(n_present, 1))
        return replace(self, centres=centres, scales=np.where(scales > 1e-150, scales, 1))


def _is_better_dense(X: Any) -> bool:
    """Dense rows are searched several times faster, and are worth a few times the memory."""
    return bool(math.prod(X.shape) <= max(CELLS_PER_STORED * X.nnz, SMALL_CELLS))


def rank_table(table: Table, n_threads: int) -> RankedTable:
    rows, kinds = table.rows, table.schema.kinds
    if sp.issparse(rows.X) and _is_better_dense(rows.X):
        rows = rows._replace(X=rows.X.toarray())
    X = rows.X
    n_rows, n_features = X.shape
    if sp.issparse(X):
        # Codes need only sort, so all columns can share one ranking.
        (codes,), values, _ = ranks.rank(np.append(X.data, X.dtype.type(0))[np.newaxis], True)
        by_column = sp.csr_array(
            (codes[:-1].astype(np.int32), X.indices, X.indptr), X.shape
        ).tocsc()
        return RankedTable(*rows, kinds, by_column, None, values.astype(float), int(codes[-1]))

    def rank_block(block: tuple[int, int], cancel: Cancel | None) -> tuple[Array, ...]:
        columns = ranks.columns_of(X, *block)
        codes = ranks.rank(columns, cancel=cancel)[0]
        is_level = kinds[slice(*block)] != NUMERIC
        if is_level.any():  # a level's code is its number plus one, even if others are absent
            levels = np.nan_to_num(columns[is_level] + 1)
            codes = codes.astype(np.result_type(codes, np.min_scalar_type(int(levels.max()))))
            codes[is_level] = levels
        codes = _off_the_heap(codes) if codes.itemsize == 4 else codes
        return codes, codes.min(axis=1), codes.max(axis=1)

    n_threads = min(n_threads, X.size // MIN_THREAD_CELLS + 1)
    blocks = ranges(n_features, n_threads, BLOCK_CELLS // n_rows)
    ranked, *parts = zip(*map_in_threads(rank_block, blocks, n_threads), strict=True)
    fields, row_bytes = _lay_out(*map(np.concatenate, parts))
    packed, levels = _pack(ranked, fields, row_bytes, n_threads), []
    for column in np.flatnonzero(kinds == BY_LEVEL).tolist():
        size = int(table.schema.n_levels[column])
        levels.append(
            ManyLevels(column, np.nan_to_num(X[:, column], nan=size).astype(np.int32), size + 1)
        )
    return RankedTable(*rows, kinds, packed, fields, levels=tuple(levels))


def _off_the_heap(codes: Array) -> Array:
    """Wide codes are as large as the table until they are packed. This copy then goes back to the
    system; the allocator would keep the memory, out of reach of the threads that grow trees."""
    try:
        pages = mmap.mmap(-1, codes.nbytes, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError("There is no room to rank the table.") from error
    copy = np.ndarray(codes.shape, codes.dtype, pages)
    copy[:] = codes
    return copy


def _lay_out(least: Array, greatest: Array) -> tuple[Array, int]:
    """Give each feature just the bits it needs: growth is bound by the cache lines it reads."""
    widths = np.frexp((greatest - least).astype(np.float64))[1].astype(np.int64)
    spaces = widths if widths.max() <= 25 else np.full_like(widths, 32)  # to fit one 32-bit read
    ends = np.cumsum(spaces)
    byte, shift = np.divmod(np.where(widths > 0, ends - spaces, 0), 8)
    row_bytes = max(-(-int(ends[-1]) // 8), 1)
    if row_bytes < LINE:
        row_bytes = 1 << (row_bytes - 1).bit_length()  # so that no row straddles two lines
    return np.column_stack([byte, shift, (1 << widths) - 1, least]).astype(np.int32), row_bytes


def _pack(blocks: tuple[Array, ...], fields: Array, row_bytes: int, n_threads: int) -> Array:
    n_rows = blocks[0].shape[1]
    size = (n_rows + LINE // row_bytes + 1) * row_bytes
    memory = np.zeros(size + LINE, np.uint8)
    packed = memory[-memory.ctypes.data % LINE :][:size].reshape(-1, row_bytes)
    block_fields = np.split(fields, np.cumsum([len(codes) for codes in blocks])[:-1])

    def pack_rows(part: tuple[int, int], cancel: Cancel | None) -> None:
        for codes, its_fields in zip(blocks, block_fields, strict=True):
            ranks.pack(codes, its_fields, packed[slice(*part)], part[0])

    parts = ranges(n_rows, n_threads, max(BLOCK_CELLS // row_bytes, 2048))
    map_in_threads(pack_rows, parts, n_threads)
    return packed
