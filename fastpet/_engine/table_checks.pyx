"""Single passes over a table's values, where NumPy would need several and a copy."""

cimport numpy as cnp
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

import numpy as np

from .arrays cimport Matrix, matrix_of, stored_value, value_t
from .splitmix cimport scramble

cnp.import_array()


cdef int classify(const value_t* values, Py_ssize_t size) noexcept nogil:
    cdef value_t infinity = INFINITY
    cdef int missing = 0, infinite = 0
    cdef Py_ssize_t i
    for i in range(size):
        missing |= values[i] != values[i]
        infinite |= (values[i] == infinity) | (values[i] == -infinity)
    return missing + 2 * infinite


def find_nonfinite(X):
    """Whether any value is missing, and whether any is infinite."""
    cdef Matrix matrix = matrix_of(X)
    cdef Py_ssize_t size = matrix.n_rows * matrix.n_features
    cdef int found
    if matrix.row_starts != NULL:
        size = matrix.row_starts[matrix.n_rows]
    with nogil:
        if matrix.single:
            found = classify(<const float*> matrix.values, size)
        else:
            found = classify(<const double*> matrix.values, size)
    return bool(found & 1), bool(found & 2)


cdef inline uint64_t folded_bits(double value) noexcept nogil:
    cdef uint64_t bits = 0
    value += 0.0  # -0.0 becomes 0.0
    memcpy(&bits, &value, sizeof(double))
    return bits ^ (bits >> 32) if value == value else 1


def digest(X, Py_ssize_t first, uint64_t[::1] hashes):
    """A checksum of some rows' values and places, the same for either precision, dense or sparse.

    X is the block of a table from row `first`. The checksums of blocks add up, modulo 2^64. Saved
    models hold one, so it may never change. `hashes` gets one for each row, of its values alone.
    """
    cdef Matrix matrix = matrix_of(X)
    cdef uint64_t[::1] factors = np.empty(matrix.n_features, np.uint64)
    cdef uint64_t of_row, total = 0
    cdef Py_ssize_t row, i
    with nogil:
        for i in range(matrix.n_features):
            factors[i] = scramble(i + 1) | 1
        for row in range(min(matrix.n_rows, hashes.shape[0])):
            of_row = 0
            if matrix.row_starts == NULL:
                for i in range(matrix.n_features):
                    of_row += factors[i] * folded_bits(
                        stored_value(&matrix, row * matrix.n_features + i)
                    )
            else:
                for i in range(matrix.row_starts[row], matrix.row_starts[row + 1]):
                    of_row += factors[matrix.features[i]] * folded_bits(stored_value(&matrix, i))
            total += scramble(of_row + scramble(first + row + 1))
            hashes[row] = scramble(of_row + 1)
    return total
