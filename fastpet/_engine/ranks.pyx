"""Replace values by codes that sort as they do, and pack each row's codes into few bytes.

A code is 0 for a missing value, and otherwise 1 + the value's rank among the distinct ones.
"""

cimport numpy as cnp
from libc.stdint cimport int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from .arrays cimport Field, check_interrupt, data_of, parts, value_t
from .vectors.simd cimport prefetch

cnp.import_array()

cdef enum:
    CACHED_BITS = 17  # a larger hash table outgrows the second-level cache
    STRIP = 64        # rows
    AHEAD = 12        # values between a prefetch and its use

ctypedef fused code_t:
    uint8_t
    uint16_t
    uint32_t


cdef inline uint64_t hash_of(double value, int bits) noexcept nogil:
    cdef uint64_t pattern = 0
    value += 0.0  # -0.0 becomes 0.0
    memcpy(&pattern, &value, sizeof(double))
    return ((pattern ^ (pattern >> 32)) * 0x9E3779B97F4A7C15ULL) >> (64 - bits)


cdef inline int table_bits(Py_ssize_t n_distinct) noexcept nogil:
    """The table stays at most a quarter full, so that the first probe nearly always hits."""
    cdef int bits = 4
    while (1LL << bits) < 4 * n_distinct:
        bits += 1
    return bits


cdef Py_ssize_t keep_distinct(value_t* ordered, Py_ssize_t size) noexcept nogil:
    """Move the distinct values to the front and count them. NaN sorts last and is dropped."""
    cdef Py_ssize_t i, n_distinct = 1
    while size > 0 and ordered[size - 1] != ordered[size - 1]:
        size -= 1
    for i in range(1, size):
        if ordered[i] != ordered[n_distinct - 1]:
            ordered[n_distinct] = ordered[i]
            n_distinct += 1
    return min(n_distinct, size)


cdef inline int poll(Py_ssize_t i, void* cancel) except -1 nogil:
    if i & 0xFFFFF == 0xFFFFF:
        with gil:
            check_interrupt(<object> cancel)
    return 0


cdef int look_up(
    const value_t* values,
    Py_ssize_t size,
    const value_t* distinct,
    Py_ssize_t n_distinct,
    uint32_t* table,
    uint32_t* codes,
    void* cancel,
) except -1 nogil:
    cdef int bits = table_bits(n_distinct)
    cdef uint64_t cell, last_cell = (1ULL << bits) - 1
    cdef bint is_far = bits > CACHED_BITS
    cdef Py_ssize_t i
    memset(table, 0, (last_cell + 1) * sizeof(uint32_t))
    for i in range(n_distinct):
        if is_far and i + 2 * AHEAD < n_distinct:
            prefetch(table + hash_of(distinct[i + 2 * AHEAD], bits))
        cell = hash_of(distinct[i], bits)
        while table[cell]:
            cell = (cell + 1) & last_cell
        table[cell] = i + 1
        poll(i, cancel)
    for i in range(size):
        if is_far and i + 2 * AHEAD < size:
            prefetch(table + hash_of(values[i + 2 * AHEAD], bits))
            prefetch(distinct + table[hash_of(values[i + AHEAD], bits)] - 1)
        cell = hash_of(values[i], bits)
        while table[cell] and distinct[table[cell] - 1] != values[i]:
            cell = (cell + 1) & last_cell
        codes[i] = table[cell]  # NaN equals nothing, and ends on an empty cell
        poll(i, cancel)
    return 0


def columns_of(const value_t[:, ::1] X, Py_ssize_t start, Py_ssize_t stop):
    """X[:, start:stop].T, turned in strips, so that each cache line of X is read once."""
    if not 0 <= start < stop <= X.shape[1]:
        raise ValueError("The columns are out of range.")
    result = np.empty((stop - start, X.shape[0]), np.float32 if value_t is float else np.float64)
    cdef value_t[:, ::1] out = result
    cdef Py_ssize_t strip, column, row
    with nogil:
        for strip in range(parts(X.shape[0], STRIP)):
            for column in range(start, stop):
                for row in range(strip * STRIP, min((strip + 1) * STRIP, X.shape[0])):
                    out[column - start, row] = X[row, column]
    return result


def rank(const value_t[:, ::1] columns, bint keeps_values=False, cancel=None):
    """For the rows of `columns`: their codes, in the narrowest type that holds them; their sorted
    distinct values, end to end, if it keeps them; and how many each has."""
    cdef Py_ssize_t i, n_columns = columns.shape[0], size = columns.shape[1]
    codes = np.empty((n_columns, size), np.uint32)
    if codes.size == 0:
        raise ValueError("There is nothing to rank.")
    cdef value_t[:, ::1] ordered = np.sort(columns, axis=1)
    cdef Py_ssize_t[::1] n_distinct = np.empty(n_columns, np.intp)
    with nogil:
        for i in range(n_columns):
            n_distinct[i] = keep_distinct(&ordered[i, 0], size)

    most = np.max(n_distinct)
    cdef uint32_t[::1] table = np.empty(1LL << table_bits(most), np.uint32)
    cdef uint32_t[:, ::1] out = codes
    with nogil:
        for i in range(n_columns):
            look_up(
                &columns[i, 0], size, &ordered[i, 0], n_distinct[i], &table[0], &out[i, 0],
                <void*> cancel,
            )
    kept = most * keeps_values
    distinct = np.asarray(ordered)[:, :kept][np.arange(kept) < np.asarray(n_distinct)[:, None]]
    return codes.astype(np.min_scalar_type(most), copy=False), distinct, np.asarray(n_distinct)


def pack(const code_t[:, ::1] codes, fields, uint8_t[:, ::1] rows, Py_ssize_t first_row):
    """Add some features' codes to `rows`, which start at `first_row` and are zero there."""
    cdef const Field* field_of = <Field*> data_of(fields, cnp.NPY_INT32, 4 * codes.shape[0])
    cdef Py_ssize_t feature, row, byte, n_bytes = rows.shape[1]
    cdef const code_t* column
    cdef uint64_t bits
    cdef Field field
    if not 0 <= first_row <= codes.shape[1] - rows.shape[0] or fields[:, 0].min() < 0:
        raise ValueError("The rows do not match the codes.")
    with nogil:
        for feature in range(codes.shape[0]):
            field, column = field_of[feature], &codes[feature, first_row]
            bits = <uint64_t> field.mask << field.shift
            # Byte by byte, so that no write strays into a row that another thread is packing.
            for byte in range(min(n_bytes - field.byte, 4)):
                if <uint8_t> (bits >> 8 * byte):
                    for row in range(rows.shape[0]):
                        rows[row, field.byte + byte] |= <uint8_t> (
                            <int64_t> (column[row] - field.least) << field.shift >> 8 * byte
                        )
