"""Turn columns of any numeric type into rows. NumPy would take the GIL again for each column."""

cimport numpy as cnp
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libcpp.vector cimport vector

import numpy as np

from .arrays cimport Matrix, matrix_of, parts, value_t

cnp.import_array()

cdef enum:
    STRIP = 128  # rows that stay in the cache while each column takes its turn

ctypedef fused item_t:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double

cdef struct Column:
    const char* items
    Py_ssize_t stride
    char kind             # of the items, and their bytes, as NumPy has them
    int item_bytes
    const double* values  # that the items choose among, or NULL
    size_t last           # of those, which any item out of range stands for


cdef inline void write_items(
    const Column* column, const item_t* first, Py_ssize_t size, value_t* out, Py_ssize_t width
) noexcept nogil:
    cdef item_t item
    cdef Py_ssize_t i
    for i in range(size):
        item = (<const item_t*> (<const char*> first + i * column.stride))[0]
        if item_t is not float and item_t is not double and column.values:
            out[i * width] = column.values[min(<size_t> item, column.last)]
        else:
            out[i * width] = <value_t> item


cdef void write_strip(
    const Column* column, Py_ssize_t start, Py_ssize_t size, value_t* out, Py_ssize_t width
) noexcept nogil:
    cdef const char* first = column.items + start * column.stride
    cdef bint is_real = column.kind == b"f", is_signed = column.kind == b"i"
    if is_real and column.item_bytes == 8:
        write_items(column, <const double*> first, size, out, width)
    elif is_real:
        write_items(column, <const float*> first, size, out, width)
    elif is_signed and column.item_bytes == 8:
        write_items(column, <const int64_t*> first, size, out, width)
    elif is_signed and column.item_bytes == 4:
        write_items(column, <const int32_t*> first, size, out, width)
    elif is_signed and column.item_bytes == 2:
        write_items(column, <const int16_t*> first, size, out, width)
    elif is_signed:
        write_items(column, <const int8_t*> first, size, out, width)
    elif column.item_bytes == 8:
        write_items(column, <const uint64_t*> first, size, out, width)
    elif column.item_bytes == 4:
        write_items(column, <const uint32_t*> first, size, out, width)
    elif column.item_bytes == 2:
        write_items(column, <const uint16_t*> first, size, out, width)
    else:
        write_items(column, <const uint8_t*> first, size, out, width)


cdef Column column_of(cnp.ndarray values, cnp.ndarray places, Py_ssize_t size, list owned) except *:
    cdef cnp.ndarray items = values if places is None else places
    if items is None or items.ndim != 1 or items.shape[0] != size or not len(values) + (size == 0):
        raise ValueError("A kernel was given a column that does not match its table.")
    cdef bint is_whole = cnp.PyArray_ISINTEGER(items)
    cdef bint is_real = cnp.PyArray_TYPE(items) in (cnp.NPY_FLOAT32, cnp.NPY_FLOAT64)
    if not (cnp.PyArray_ISBEHAVED_RO(items) and (is_whole or (is_real and places is None))):
        items = items.astype(np.float64 if places is None else np.intp)
    owned.append(items)
    cdef Column column = Column(
        <char*> cnp.PyArray_DATA(items), items.strides[0], items.descr.kind,
        cnp.PyArray_ITEMSIZE(items), NULL, len(values) - 1,
    )
    if places is not None:
        values = cnp.PyArray_FROM_OTF(values, cnp.NPY_FLOAT64, cnp.NPY_ARRAY_IN_ARRAY)
        owned.append(values)
        column.values = <double*> cnp.PyArray_DATA(values)
    return column


def lay_columns(list columns, X):
    """Each column is its rows' values and None; or some values and each row's place among them,
    where -1 is the last."""
    cdef Matrix matrix = matrix_of(X)
    if len(columns) != matrix.n_features or not cnp.PyArray_ISWRITEABLE(<cnp.ndarray?> X):
        raise ValueError("A kernel was given columns that do not match their table.")
    cdef list owned = []
    cdef vector[Column] found
    for values, places in columns:
        found.push_back(column_of(values, places, matrix.n_rows, owned))
    cdef Py_ssize_t strip, i, start, size, cell, width = matrix.n_features
    with nogil:
        for strip in range(parts(matrix.n_rows, STRIP)):
            start = strip * STRIP
            size = min(matrix.n_rows - start, <Py_ssize_t> STRIP)
            for i in range(width):
                cell = start * width + i
                if matrix.single:
                    write_strip(&found[i], start, size, <float*> matrix.values + cell, width)
                else:
                    write_strip(&found[i], start, size, <double*> matrix.values + cell, width)
