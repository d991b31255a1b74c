"""Replace values by codes that sort as they do, and lay the codes out for the grower.

A code is 0 for a missing value, and otherwise 1 + the value's rank among the distinct ones. A
column of more values than there are 16-bit codes is coarse: its ranks are divided by a power of 2.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair

import numpy as np

from .arrays cimport Field, check_interrupt, data_of, output_of, parts, value_t
from .nodes cimport NUMERIC

cnp.import_array()

cdef enum:
    GREATEST_CODE = 0xFFFE
    FEW_BITS = 11            # up to so many bits' worth of values are found by hashing, not sorting
    DIGIT_BITS = 11          # of a radix sort; a short column takes 8
    STRIP = 32               # rows
    TURNED_BYTES = 1 << 21   # of columns that are copied out of the table together
    LONG_COLUMN = 1 << 16    # rows; after each, look for Ctrl-C

FIELD = np.dtype(
    [
        ("column", "i8"), ("values", "i8"), ("byte", "i4"), ("mask", "u2"), ("shift", "u2"),
        ("width", "u2"), ("greatest", "u2"), ("is_coarse", "u2"), ("bytes", "u2"),
    ],
    align=True,
)


cdef inline uint32_t key_of(float value) noexcept nogil:
    """An integer that sorts as the value does."""
    cdef int32_t bits = 0
    value += <float> 0  # -0.0 becomes 0.0
    memcpy(&bits, &value, sizeof(float))
    return bits ^ (<uint32_t> (bits >> 31) | 0x80000000U)


cdef inline uint32_t hash_of(value_t value, int bits) noexcept nogil:
    cdef uint64_t pattern = 0
    value += <value_t> 0
    memcpy(&pattern, &value, sizeof(value_t))
    if value_t is double:
        pattern ^= pattern >> 32
    return pattern * 0x9E3779B97F4A7C15ULL >> (64 - bits)


cdef Py_ssize_t rank_few(
    const value_t* values, Py_ssize_t size, value_t* distinct, uint32_t* ranks
) noexcept nogil:
    """Note each value's cell in a hash table, and then number the cells in order. Return how many
    values there are, or -1 if they are too many."""
    cdef value_t table[4 << FEW_BITS]  # a quarter full at most, so first probes mostly hit
    cdef uint16_t rank_of[(4 << FEW_BITS) + 1]
    cdef value_t value
    cdef Py_ssize_t i, count = 0
    cdef int bits = 4
    while bits < FEW_BITS + 2 and 2 << bits <= size:
        bits += 1
    cdef uint32_t cell, n_cells = 1 << bits
    memset(table, 0xFF, n_cells * sizeof(value_t))  # NaN, for empty

    for i in range(size):
        value = values[i]
        cell = hash_of(value, bits)
        while table[cell] != value:
            if value != value:
                cell = n_cells
                break
            if table[cell] == table[cell]:
                cell = (cell + 1) & (n_cells - 1)
            elif 4 * count == n_cells:
                return -1
            else:
                table[cell] = distinct[count] = value
                count += 1
        ranks[i] = cell

    sort(distinct, distinct + count)
    rank_of[n_cells] = 0
    for i in range(count):
        cell = hash_of(distinct[i], bits)
        while table[cell] != distinct[i]:
            cell = (cell + 1) & (n_cells - 1)
        rank_of[cell] = i + 1
    for i in range(size):
        ranks[i] = rank_of[ranks[i]]
    return count


cdef inline uint64_t* sort_by_key(
    uint64_t* items, uint64_t* spare, Py_ssize_t size, int digit_bits
) noexcept nogil:
    """By their upper halves, into either buffer. Return that one."""
    cdef uint32_t starts[4][1 << DIGIT_BITS]
    cdef uint32_t digit, place, mask = (1 << digit_bits) - 1
    cdef Py_ssize_t i, turn, n_turns = parts(32, digit_bits)
    for turn in range(n_turns):
        memset(starts[turn], 0, sizeof(uint32_t) << digit_bits)
    for i in range(size):
        for turn in range(n_turns):
            starts[turn][items[i] >> (32 + turn * digit_bits) & mask] += 1
    for turn in range(n_turns):
        place = 0
        for digit in range(mask + 1):
            starts[turn][digit], place = place, place + starts[turn][digit]
        for i in range(size):
            digit = items[i] >> (32 + turn * digit_bits) & mask
            spare[starts[turn][digit]] = items[i]
            starts[turn][digit] += 1
        items, spare = spare, items
    return items


cdef void settle_ties(
    const double* values, uint64_t* items, Py_ssize_t size, pair[double, uint64_t]* ties
) noexcept nogil:
    """Sort the doubles that share a float32 key."""
    cdef Py_ssize_t i, stop, start = 0
    while start < size:
        stop = start + 1
        while stop < size and items[stop] >> 32 == items[start] >> 32:
            stop += 1
        if stop - start > 1:
            for i in range(start, stop):
                ties[i - start].first = values[<uint32_t> items[i]]
                ties[i - start].second = items[i]
            sort(ties, ties + (stop - start))
            for i in range(start, stop):
                items[i] = ties[i - start].second
        start = stop


cdef Py_ssize_t rank_values(
    const value_t* values, Py_ssize_t size, value_t* distinct, uint32_t* ranks, uint64_t* room
) noexcept nogil:
    """Give each value its rank from 1, or 0 if it is missing. List the distinct ones and count
    them. `room` is what `room_to_rank` gives."""
    cdef Py_ssize_t i, n_present = 0, count = rank_few(values, size, distinct, ranks)
    if count >= 0:
        return count
    for i in range(size):  # an item is a key << 32 | its place
        room[n_present], ranks[i] = <uint64_t> key_of(values[i]) << 32 | i, 0
        n_present += values[i] == values[i]
    cdef uint64_t* items
    if size >> DIGIT_BITS:
        items = sort_by_key(room, room + size, n_present, DIGIT_BITS)
    else:
        items = sort_by_key(room, room + size, n_present, 8)
    if value_t is double:
        settle_ties(values, items, n_present, <pair[double, uint64_t]*> (room + 2 * size))

    cdef value_t value, last = values[<uint32_t> items[0]]
    count = 1
    for i in range(n_present):
        value = values[<uint32_t> items[i]]
        count += value != last
        distinct[count - 1] = last = value
        ranks[<uint32_t> items[i]] = count
    return count


cdef room_to_rank(Py_ssize_t size, size_t value_bytes):
    """Only tied doubles touch the second half."""
    return np.empty(size * value_bytes // 2, np.uint64)


def rank(const value_t[::1] values):
    """The values' codes, in 32 bits so that none are shared, and the distinct values in order."""
    cdef Py_ssize_t count, size = values.shape[0]
    if not 0 < size < 1LL << 31:
        raise ValueError(f"Cannot rank {size} values.")
    cdef uint32_t[::1] codes = np.empty(size, np.uint32)
    cdef value_t[::1] distinct = np.empty_like(values)
    cdef uint64_t[::1] room = room_to_rank(size, sizeof(value_t))
    with nogil:
        count = rank_values(&values[0], size, &distinct[0], &codes[0], &room[0])
    return np.asarray(codes), np.array(distinct[:count])


cdef void turn_columns(
    const value_t[:, ::1] X, Py_ssize_t start, Py_ssize_t stop, value_t* turned
) noexcept nogil:
    """X[:, start:stop].T, in strips, so that each cache line of X is read once."""
    cdef Py_ssize_t strip, column, row, n_rows = X.shape[0], n_features = X.shape[1]
    cdef const value_t* values = &X[0, 0]
    for strip in range(parts(n_rows, STRIP)):
        for column in range(start, stop):
            for row in range(strip * STRIP, min((strip + 1) * STRIP, n_rows)):
                turned[(column - start) * n_rows + row] = values[row * n_features + column]


cdef void write_column(
    const uint32_t* ranks, Py_ssize_t size, uint32_t greatest, Field* field, uint8_t* column
) noexcept nogil:
    cdef Py_ssize_t i
    cdef int shift = 0
    while parts(greatest, 1 << shift) > GREATEST_CODE:
        shift += 1
    field.greatest, field.is_coarse = parts(greatest, 1 << shift), shift > 0
    field.width = 2 if greatest > 0xFF else 1
    if field.width == 1:
        for i in range(size):
            column[i] = <uint8_t> ranks[i]
    else:
        for i in range(size):
            (<uint16_t*> column)[i] = (ranks[i] + (1U << shift) - 1) >> shift


cdef inline uint32_t number_levels(
    const value_t* levels, Py_ssize_t size, uint32_t* ranks
) noexcept nogil:
    """A level's code is its number plus one, even if others are absent. Return the greatest."""
    cdef uint32_t greatest = 0
    cdef Py_ssize_t i
    for i in range(size):
        ranks[i] = <uint32_t> levels[i] + 1 if levels[i] >= 0 else 0
        greatest = max(greatest, ranks[i])
    return greatest


def code_columns(
    const value_t[:, ::1] X, Py_ssize_t start, Py_ssize_t stop, kinds, fields, columns, cancel=None
):
    """Write some columns' codes, each into two bytes for every row, and describe them in their
    fields. Return their values end to end; a field's `values` is how many it has there."""
    cdef Py_ssize_t i, count, n_kept = 0, n_rows = X.shape[0], n_features = X.shape[1]
    if not (0 <= start < stop <= n_features and 0 < 2 * n_rows * n_features <= columns.size):
        raise ValueError("The columns are out of range.")
    cdef const uint8_t* kind_of = <uint8_t*> data_of(kinds, cnp.NPY_UINT8, n_features)
    cdef Field* field_of = <Field*> output_of(fields, cnp.NPY_VOID, n_features)
    cdef uint8_t* codes = <uint8_t*> output_of(columns, cnp.NPY_UINT8, columns.size)
    cdef Py_ssize_t at_once = min(max(TURNED_BYTES // (n_rows * sizeof(value_t)), 4), stop - start)
    dtype = np.float32 if value_t is float else np.float64
    cdef value_t[::1] turned = np.empty(at_once * n_rows, dtype)
    cdef value_t[::1] kept = np.empty((stop - start) * min(n_rows, GREATEST_CODE) + n_rows, dtype)
    cdef uint32_t[::1] ranks = np.empty(n_rows, np.uint32)
    cdef uint64_t[::1] room = room_to_rank(n_rows, sizeof(value_t))
    cdef const value_t* values

    with nogil:
        for i in range(start, stop):
            if (i - start) % at_once == 0:
                turn_columns(X, i, min(i + at_once, stop), &turned[0])
            values = &turned[(i - start) % at_once * n_rows]
            if kind_of[i] == NUMERIC:
                count = rank_values(values, n_rows, &kept[n_kept], &ranks[0], &room[0])
            else:
                count = number_levels(values, n_rows, &ranks[0])
            field_of[i].column = 2 * i * n_rows
            write_column(&ranks[0], n_rows, count, &field_of[i], codes + field_of[i].column)
            field_of[i].values = count if kind_of[i] == NUMERIC and count <= GREATEST_CODE else 0
            n_kept += field_of[i].values
            if n_rows >= LONG_COLUMN:
                with gil:
                    check_interrupt(cancel)
    return np.array(kept[:n_kept])


def write_rows(fields, columns, rows, Py_ssize_t row_bytes, Py_ssize_t start, Py_ssize_t stop):
    """Copy some rows' codes out of the columns, each to its field's place in a row of zeros."""
    cdef Py_ssize_t strip, feature, row, first, last, n_features = len(fields)
    cdef const Field* field_of = <Field*> data_of(fields, cnp.NPY_VOID, n_features)
    cdef const uint8_t* by_column = <uint8_t*> data_of(columns, cnp.NPY_UINT8, columns.size)
    cdef uint8_t* by_row = <uint8_t*> output_of(rows, cnp.NPY_UINT8, rows.size)
    if not (
        0 <= start <= stop and stop * row_bytes <= rows.size
        and (fields["byte"] + fields["width"]).max() <= row_bytes
        and fields["column"].max() + 2 * stop <= columns.size
    ):
        raise ValueError("The fields do not fit the table.")
    cdef const uint8_t* column
    cdef uint8_t* target
    cdef int shift
    with nogil:
        for strip in range(parts(stop - start, STRIP)):
            first, last = start + strip * STRIP, min(start + (strip + 1) * STRIP, stop)
            for feature in range(n_features):
                column = by_column + field_of[feature].column
                target = by_row + field_of[feature].byte
                if field_of[feature].width == 1:
                    shift = field_of[feature].shift & 7
                    for row in range(first, last):
                        target[row * row_bytes] |= column[row] << shift
                else:
                    for row in range(first, last):
                        memcpy(target + row * row_bytes, column + 2 * row, 2)
