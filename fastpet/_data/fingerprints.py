"""How a model knows its training rows again, without keeping them."""

from typing import NamedTuple

import numpy as np
from scipy.stats import binom

from .._engine.table_checks import digest
from .._threads import Cancel, map_in_threads, ranges, threads_for
from .._types import Array, Floats, Reader, Rows

MIN_THREAD_CELLS, BLOCK_CELLS = 1 << 17, 1 << 20
SKETCH_ROWS = 256
# Where three quarters of the distinct training rows occur once, a new row is seldom one of those.
CHANCE_OF_A_MATCH = 0.5


class Fingerprint(NamedTuple):
    digest: int  # a checksum of the table and y, in their order
    hashes: Array  # of each row of the table


def fingerprint_rows(table: Reader, n_threads: int = 1) -> Fingerprint:
    hashes = np.empty(table.size, np.uint64)

    def of_block(block: tuple[int, int], _: Cancel | None) -> int:
        return digest(table.read(*block).X, block[0], hashes[slice(*block)])

    n_threads = threads_for(table.size * table.width, MIN_THREAD_CELLS, n_threads)
    blocks = ranges(table.size, n_threads, BLOCK_CELLS // table.width)
    return Fingerprint(sum(map_in_threads(of_block, blocks, n_threads)) % 2**64, hashes)


def _of_numbers(values: Array, n_threads: int = 1) -> Fingerprint:
    values = np.ascontiguousarray(values, np.result_type(values, np.float32))
    return fingerprint_rows(Reader.of(Rows(values, True)), n_threads)


def hash_rows(values: Array, n_threads: int = 1) -> Array:
    return _of_numbers(values, n_threads).hashes


def digest_table(table: Reader) -> Array:
    return np.array([fingerprint(table, np.zeros((1, table.size)), 1).digest], np.uint64)


def digest_vectors(*vectors: Array, n_threads: int = 1) -> int:
    return _of_numbers(np.column_stack(vectors).astype(np.float64, copy=False), n_threads).digest


def fingerprint(table: Reader, y: Array, n_threads: int) -> Fingerprint:
    of_table, hashes = fingerprint_rows(table, n_threads)
    return Fingerprint((of_table + 3 * digest_vectors(*y, n_threads=n_threads)) % 2**64, hashes)


def sketch_of(hashes: Array, weights: Floats) -> Array:
    """The least hashes, which are a sample that any copy of the rows would give too."""
    used = hashes[weights > 0]
    return np.sort(np.partition(used, min(SKETCH_ROWS, len(used) - 1))[:SKETCH_ROWS])


def are_mostly_in(sketch: Array, hashes: Array) -> bool:
    """Whether rows are beyond doubt among those sketched, in any order, and not just like them."""
    known, counts = np.unique(sketch, return_counts=True)
    comparable = np.unique(hashes[hashes <= sketch.max(initial=0)])
    comparable = comparable[~np.isin(comparable, known[counts > 1])]
    n_matches = np.count_nonzero(np.isin(comparable, known))
    n_repeated = np.count_nonzero(counts > 1)  # where rows repeat, matches come by chance too
    is_telling = n_repeated < len(known) / 4
    return bool(is_telling and binom.sf(n_matches - 1, len(comparable), CHANCE_OF_A_MATCH) < 1e-6)
