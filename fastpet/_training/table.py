"""The training table with its columns ranked, once for all trees."""

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from .._data.fingerprints import MIN_THREAD_CELLS
from .._data.schema import Table
from .._engine import BY_LEVEL, ranks
from .._threads import Cancel, map_in_threads, ranges, threads_for
from .._types import Array, Floats, Rows

LINE = 64  # bytes in a cache line
SPARE_BYTES = 128  # after the codes, which the grower's vectors may read
BLOCK_CELLS, BLOCK_COLUMNS = 1 << 20, 16  # a thread's task has up to whichever is more
CELLS_PER_STORED, SMALL_CELLS = 16, 1 << 16  # up to either, a sparse table is made dense
LONG_ROW_COLUMNS, CELLS_PER_VALUE = 512, 16  # past both, drawn thresholds go by the codes


class ManyLevels(NamedTuple):
    """A categorical column with too many levels to try their subsets."""

    column: int
    of_row: Array  # the last number stands for a missing level
    size: int


class DenseCodes(NamedTuple):
    """The search reads a row's codes together, and a large node's partition reads one column."""

    fields: Array  # see _engine/arrays.pxd
    rows: Array
    row_bytes: int
    plain_bytes: int  # of a row, before those that four codes share
    shared_bytes: int
    columns: Array


@dataclass(frozen=True, eq=False)
class RankedTable:
    """What the grower reads. Codes are 0 for a missing value, and otherwise sort as values do."""

    X: Any
    has_missing: bool
    kinds: Array
    codes: Any  # DenseCodes, or a CSC array
    values: Array  # of the codes
    zero_code: int = 0  # of a sparse table's zeros
    directions: Array | None = None  # of the columns' monotonic constraints
    singles: Array | None = None  # X rounded up to float32, for drawn thresholds,
    code_singles: Array | None = None  # or else NaN and then `values`, likewise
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
        return int(self.X.nbytes + self.codes.rows.nbytes + self.codes.columns.nbytes)

    def with_singles(self) -> "RankedTable":
        """Add what drawn thresholds are compared with. Either form grows the same trees."""
        if sp.issparse(self.X):
            return self
        if _is_better_decoded(self):
            return replace(self, code_singles=_rounded_up(np.insert(self.values, 0, np.nan)))
        return replace(self, singles=_rounded_up(self.X))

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


def _rounded_up(values: Array) -> Array:
    """A value is above a float32 threshold just where it is when rounded up to float32."""
    if values.dtype == np.float32:
        return values
    with np.errstate(over="ignore"):
        singles = values.astype(np.float32)
        np.nextafter(singles, np.inf, out=singles, where=singles < values)
    return singles


def _is_better_decoded(table: RankedTable) -> bool:
    """Looking up a code's value pays where long rows miss the cache, and values are few."""
    return bool(
        table.X.shape[1] > LONG_ROW_COLUMNS
        and len(table.values) <= min(table.X.size // CELLS_PER_VALUE, 1 << 30)
        and not table.codes.fields["is_coarse"].any()
    )


def _is_better_dense(X: Any) -> bool:
    """Dense rows are searched several times faster, and are worth a few times the memory."""
    return bool(math.prod(X.shape) <= max(CELLS_PER_STORED * X.nnz, SMALL_CELLS))


def rank_table(table: Table, counted: Array, n_threads: int) -> RankedTable:
    """Only the `counted` rows can be grown on. The others must not even move a bin's edge."""
    rows, kinds = table.rows, table.schema.kinds
    if sp.issparse(rows.X) and _is_better_dense(rows.X):
        rows = rows._replace(X=rows.X.toarray())
    X = rows.X
    if sp.issparse(X):
        # Codes need only sort, so all columns can share one ranking.
        codes, values = ranks.rank(np.append(X.data, X.dtype.type(0)))
        by_row = sp.csr_array((codes[:-1].view(np.int32), X.indices, X.indptr), X.shape)
        return RankedTable(*rows, kinds, by_row.tocsc(), values, int(codes[-1]))

    levels = [
        ManyLevels(x, *table.levels_of(x)) for x in np.flatnonzero(kinds == BY_LEVEL).tolist()
    ]
    n_threads = threads_for(X.size, MIN_THREAD_CELLS, n_threads)
    fields, columns = np.zeros(X.shape[1], ranks.FIELD), _on_a_line(2 * X.size)

    if not counted.all():
        X = X[np.where(counted, np.arange(len(X)), counted.argmax())]

    def code(block: tuple[int, int], cancel: Cancel | None) -> Array:
        return ranks.code_columns(X, *block, kinds, fields, columns, cancel)

    blocks = ranges(X.shape[1], n_threads, max(BLOCK_CELLS // len(X), BLOCK_COLUMNS))
    values = np.concatenate(map_in_threads(code, blocks, n_threads))
    fields["values"] = np.cumsum(fields["values"]) - fields["values"]
    dense = _with_rows(fields, columns, len(X), n_threads)
    return RankedTable(*rows, kinds, dense, values, levels=tuple(levels))


def _row_bytes(used: int) -> int:
    return 16 if used <= 16 else 32 * math.ceil(used / 32)


def _place_fields(fields: Array) -> tuple[int, int, int]:
    """A row has its codes of two bytes, then those of one, and then, if that shortens it, those of
    two bits: growth is bound by the cache lines that it reads. Return the bytes before those last,
    the bytes that they take, and the length of a row."""
    widths, is_tiny = fields["width"].astype(np.int64), fields["greatest"] <= 3
    n_plain, n_shared = int(widths[~is_tiny].sum()), math.ceil(is_tiny.sum() / 4)
    if _row_bytes(n_plain + n_shared) == _row_bytes(int(widths.sum())):
        is_tiny, n_plain, n_shared = np.zeros_like(is_tiny), int(widths.sum()), 0
    order = np.lexsort([-widths, is_tiny])
    starts = np.empty_like(widths)
    starts[order] = np.cumsum(widths[order]) - widths[order]
    quarters, starts[is_tiny] = np.divmod(starts[is_tiny] - n_plain, max(n_shared, 1))
    starts[is_tiny] += n_plain

    fields["byte"], fields["mask"] = starts, np.where(widths == 2, 0xFFFF, 0xFF)
    fields["shift"][is_tiny], fields["mask"][is_tiny] = 2 * quarters, 3 << 2 * quarters
    fields["bytes"] = starts % LINE + 0x100 * np.where(widths == 2, starts % LINE + 1, 0xFF)
    return n_plain, n_shared, _row_bytes(n_plain + n_shared)


def _with_rows(fields: Array, columns: Array, n_rows: int, n_threads: int) -> DenseCodes:
    n_plain, n_shared, row_bytes = _place_fields(fields)
    rows = _on_a_line(n_rows * row_bytes)

    def write(part: tuple[int, int], _: Cancel | None) -> None:
        ranks.write_rows(fields, columns, rows, row_bytes, *part)

    map_in_threads(
        write, ranges(n_rows, n_threads, max(4 * BLOCK_CELLS // len(fields), 64)), n_threads
    )
    return DenseCodes(fields, rows, row_bytes, n_plain, n_shared, columns)


def _on_a_line(size: int) -> Array:
    memory = np.zeros(size + SPARE_BYTES + LINE, np.uint8)
    return memory[-memory.ctypes.data % LINE :][: size + SPARE_BYTES]
