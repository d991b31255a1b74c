"""The training table with its columns ranked, once for all trees."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._engine import NUMERIC, ranks, survey
from .._threads import Stop, map_in_threads, ranges
from .._types import Array, Floats, Rows

SPARE_BYTES = 64  # the grower reads whole vectors, past the end of the last row
BLOCK_CELLS = 1 << 19  # ranked at a time: a block and its sorted copy stay in cache
MIN_THREAD_CELLS = 1 << 16


@dataclass(frozen=True, eq=False)
class RankedTable:
    """What the grower reads. Codes are 0 for a missing value, and otherwise sort as values do."""

    X: Any
    has_missing: bool
    kinds: Array
    codes: Any  # flat and row by row; for a sparse table, CSC
    zero_code: int  # of a sparse table's zeros
    n_levels: int  # at most, in a categorical column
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


def rank_table(rows: Rows, kinds: Array, n_threads: int) -> RankedTable:
    X = rows.X
    if sp.issparse(X):
        # Codes need only sort, so all columns can share one ranking.
        codes = ranks.rank(np.append(X.data, X.dtype.type(0))[np.newaxis])[0].astype(np.int32)
        by_column = sp.csr_array((codes[:-1], X.indices, X.indptr), X.shape).tocsc()
        return RankedTable(*rows, kinds, by_column, int(codes[-1]), 0)

    n_rows, n_features = X.shape
    n_threads = min(n_threads, X.size // MIN_THREAD_CELLS + 1)

    def rank_block(block: tuple[int, int], stop: Stop | None) -> Array:
        columns = np.ascontiguousarray(X[:, slice(*block)].T)
        codes = ranks.rank(columns)
        is_level = kinds[slice(*block)] != NUMERIC
        if is_level.any():  # a level's code is its number plus one, even if others are absent
            levels = np.nan_to_num(columns[is_level] + 1)
            codes = codes.astype(np.result_type(codes, np.min_scalar_type(int(levels.max()))))
            codes[is_level] = levels
        return codes

    blocks = ranges(n_features, n_threads, BLOCK_CELLS // n_rows)
    ranked = map_in_threads(rank_block, blocks, n_threads)
    flat = np.zeros(X.size + SPARE_BYTES, np.result_type(*{codes.dtype for codes in ranked}))
    table = flat[: X.size].reshape(X.shape)

    def interleave(part: tuple[int, int], stop: Stop | None) -> None:
        for block, codes in zip(blocks, ranked, strict=True):
            table[slice(*part), slice(*block)] = codes[:, slice(*part)].T

    map_in_threads(interleave, ranges(n_rows, n_threads, BLOCK_CELLS // n_features), n_threads)
    return RankedTable(*rows, kinds, flat, 0, int(table[:, kinds != NUMERIC].max(initial=0)))


def _digest(X: Any, n_threads: int) -> int:
    parts = ranges(X.shape[0], min(n_threads, X.size // MIN_THREAD_CELLS + 1), X.shape[0])
    return sum(map_in_threads(lambda part, _: survey.digest(X, *part), parts, n_threads)) % 2**64


def digest_vectors(*vectors: Array) -> int:
    return _digest(np.column_stack(vectors).astype(np.float64, copy=False), 1)


def digest_rows(X: Any, y: Array, n_threads: int) -> int:
    """A checksum by which a model knows its training rows again."""
    return (_digest(X, n_threads) + 3 * digest_vectors(y)) % 2**64
