# How kernels see arrays and tables, and the checks that those pass on their way in.

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_INCREF
from libc.stdint cimport int32_t, int64_t, uint16_t
from libc.string cimport memcpy


cdef extern from "numpy/arrayobject.h":
    object PyArray_Empty(int n_dimensions, cnp.npy_intp* shape, cnp.dtype dtype, bint is_fortran)

ctypedef fused value_t:
    float
    double

# Where a dense table keeps one feature's codes.
cdef struct Field:
    int64_t column      # their first byte among the columns
    int64_t values      # the place of the first code's value, unless they are coarse
    int32_t byte        # within a row, where code = (16 bits from there & mask) >> shift
    uint16_t mask
    uint16_t shift
    uint16_t width      # of a code among the columns: 1 or 2 bytes
    uint16_t greatest
    uint16_t is_coarse  # whether neighbouring values share a code
    uint16_t bytes      # the numbers of its two bytes in a short row; 0xFF if it has no second

# A table of values: C-ordered, or compressed sparse rows with sorted features.
cdef struct Matrix:
    const void* values
    const int32_t* row_starts  # NULL if dense
    const int32_t* features
    Py_ssize_t n_rows
    Py_ssize_t n_features
    bint single                # float32 rather than float64


cdef inline Py_ssize_t parts(Py_ssize_t size, Py_ssize_t part_size) noexcept nogil:
    """For stepping through a range: without the GIL, `range` takes only literal steps."""
    return <size_t> (size + part_size - 1) // <size_t> part_size


cdef inline void* data_of(cnp.ndarray array, int dtype, Py_ssize_t size) except NULL:
    """The memory of an array that must be C-ordered, with `size` items of type `dtype`."""
    if (
        array is None
        or not cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), dtype)
        or not cnp.PyArray_ISCARRAY_RO(array)
        or cnp.PyArray_SIZE(array) != size
    ):
        raise ValueError("A kernel was given an array of the wrong type, order or size.")
    return cnp.PyArray_DATA(array)


cdef inline void* output_of(cnp.ndarray array, int dtype, Py_ssize_t size) except NULL:
    cdef void* data = data_of(array, dtype, size)
    if not cnp.PyArray_ISWRITEABLE(array):
        raise ValueError("A kernel was given a read-only array to write to.")
    return data


cdef inline cnp.ndarray new_array(Py_ssize_t size, cnp.dtype dtype):
    """It holds anything. Unlike np.zeros or a copy by NumPy, this never hands the GIL over, which
    can cost a thread more time than a small tree takes."""
    cdef cnp.npy_intp shape = size
    Py_INCREF(dtype)  # the array takes this reference over
    return PyArray_Empty(1, &shape, dtype, False)


cdef inline cnp.ndarray copy_of(const void* data, Py_ssize_t size, cnp.dtype dtype):
    cdef cnp.ndarray array = new_array(size, dtype)
    memcpy(cnp.PyArray_DATA(array), data, cnp.PyArray_NBYTES(array))
    return array


cdef inline void* on_a_line(cnp.ndarray array) noexcept:
    """The first address in an array that starts a cache line."""
    return <void*> ((<size_t> cnp.PyArray_DATA(array) + 63) & ~<size_t> 63)


cdef inline Matrix matrix_of(X) except *:
    """View a NumPy array or a canonical CSR array. The caller keeps `X` alive."""
    cdef Matrix matrix
    cdef Py_ssize_t size
    matrix.n_rows, matrix.n_features = X.shape
    if cnp.PyArray_Check(X):
        values = X
        size = matrix.n_rows * matrix.n_features
        matrix.row_starts = matrix.features = NULL
    else:
        values = X.data
        matrix.row_starts = <int32_t*> data_of(X.indptr, cnp.NPY_INT32, matrix.n_rows + 1)
        size = matrix.row_starts[matrix.n_rows]
        matrix.features = <int32_t*> data_of(X.indices, cnp.NPY_INT32, size)
    matrix.single = cnp.PyArray_TYPE(<cnp.ndarray?> values) == cnp.NPY_FLOAT32
    matrix.values = data_of(values, cnp.NPY_FLOAT32 if matrix.single else cnp.NPY_FLOAT64, size)
    return matrix


cdef inline double stored_value(const Matrix* matrix, Py_ssize_t index) noexcept nogil:
    if matrix.single:
        return (<const float*> matrix.values)[index]
    return (<const double*> matrix.values)[index]


cdef inline Py_ssize_t find_sorted(
    const int32_t* items, Py_ssize_t start, Py_ssize_t stop, int32_t item
) noexcept nogil:
    """Where `item` is in the ascending items[start:stop], or -1."""
    cdef Py_ssize_t half, size = stop - start
    if size == 0:
        return -1
    while size > 1:
        half = size >> 1
        start += half if items[start + half] <= item else 0
        size -= half
    return start if items[start] == item else -1


cdef inline double value_at(const Matrix* matrix, Py_ssize_t row, int feature) noexcept nogil:
    if matrix.row_starts == NULL:
        return stored_value(matrix, row * matrix.n_features + feature)
    cdef Py_ssize_t index = find_sorted(
        matrix.features, matrix.row_starts[row], matrix.row_starts[row + 1], feature
    )
    return 0 if index < 0 else stored_value(matrix, index)


cdef inline int check_interrupt(cancel) except -1:
    """Signals reach the main thread alone; it tells the others through the event `cancel`."""
    PyErr_CheckSignals()
    if cancel is not None and cancel.is_set():
        raise InterruptedError("The call that started this work has ended.")
    return 0
