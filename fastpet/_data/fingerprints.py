"""How a model knows its training rows again, without keeping them."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.stats import binom

from .._engine.table_checks import digest
from .._threads import map_in_threads, ranges
from .._types import Array, Floats

MIN_THREAD_CELLS = 1 << 16
SKETCH_ROWS = 256
# Where three quarters of the distinct training rows occur once, a new row is seldom one of those.
CHANCE_OF_A_MATCH = 0.5


class Fingerprint(NamedTuple):
    digest: int  # a checksum of the table and y, in their order
    hashes: Array  # of each row of the table


def _fingerprint(X: Any, n_threads: int) -> Fingerprint:
    hashes = np.empty(X.shape[0], np.uint64)
    parts = ranges(len(hashes), min(n_threads, X.size // MIN_THREAD_CELLS + 1), len(hashes))
    digests = map_in_threads(lambda part, _: digest(X, *part, hashes), parts, n_threads)
    return Fingerprint(sum(digests) % 2**64, hashes)


def hash_rows(values: Any) -> Array:
    """Of any table of numbers, dense or CSR."""
    if not sp.issparse(values):
        values = np.ascontiguousarray(values, np.result_type(values, np.float32))
    return _fingerprint(values, 1).hashes


def digest_table(X: Any) -> Array:
    return np.array([fingerprint(X, np.zeros((1, X.shape[0])), 1).digest], np.uint64)


def digest_vectors(*vectors: Array) -> int:
    return _fingerprint(np.column_stack(vectors).astype(np.float64, copy=False), 1).digest


def fingerprint(X: Any, y: Array, n_threads: int) -> Fingerprint:
    of_table, hashes = _fingerprint(X, n_threads)
    return Fingerprint((of_table + 3 * digest_vectors(*y)) % 2**64, hashes)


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
