# The types that kernels share, and the checks that arrays pass on their way in.

cimport numpy as cnp
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t

ctypedef fused value_t:
    float
    double

# How a feature splits, and what a node's threshold then holds.
cdef enum:
    NUMERIC = 0    # x <= threshold goes left
    BY_SUBSET = 1  # bit `level` of the threshold is set where that level goes left
    BY_LEVEL = 2   # the level equal to the threshold goes left
    MAX_SUBSET_LEVELS = 10

# Nodes lie in breadth-first order, siblings side by side. A leaf has offset 0, test 0 and an
# infinite threshold, so that a step from it leads back to it.
cdef struct NarrowNode:
    float threshold
    uint16_t test    # 2 * feature, plus 1 if missing values go right
    uint16_t offset  # from this node to its left child

cdef struct WideNode:
    double threshold
    uint32_t test
    uint32_t offset

ctypedef fused node_t:
    NarrowNode
    WideNode

# One term of an oblique split's linear combination.
cdef struct Term:
    double coefficient
    double centre     # the feature's mean, or the level that a category is compared with
    int32_t feature
    int32_t is_level

# Where a feature's code lies in a packed row: code = ((word at byte >> shift) & mask) + least.
cdef struct Field:
    int32_t byte
    int32_t shift
    int32_t mask
    int32_t least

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
    return (size + part_size - 1) // part_size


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


cdef inline double term_value(const Term* term, double x) noexcept nogil:
    if x != x:
        return 0
    if term.is_level:
        return term.coefficient * (x == term.centre)
    return term.coefficient * (x - term.centre)


cdef inline bint goes_right(
    double x, double threshold, int kind, bint missing_right
) noexcept nogil:
    """The meaning of a split, for every kernel that routes values."""
    if x != x:
        return missing_right
    if kind == BY_SUBSET:
        return not (<int> threshold >> <int> x) & 1
    if kind == BY_LEVEL:
        return x != threshold
    return x > threshold


cdef inline int check_interrupt(stop) except -1:
    """Signals reach the main thread alone; it tells the others through the event `stop`."""
    PyErr_CheckSignals()
    if stop is not None and stop.is_set():
        raise InterruptedError("The call that started this work has ended.")
    return 0


# SplitMix64 (Steele, Lea and Flood, 2014). Saved models regenerate their bootstraps from seeds,
# so these three functions may never change; NumPy's generators promise no such thing.
cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline uint64_t random_bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    return scramble(state[0])


cdef inline uint32_t random_below(uint64_t* state, uint64_t bound) noexcept nogil:
    # floor(bits * bound / 2^64), by halves, because not every compiler has 128-bit integers.
    cdef uint64_t bits = random_bits(state)
    return ((bits >> 32) * bound + (((bits & 0xFFFFFFFFULL) * bound) >> 32)) >> 32


cdef inline double random_unit(uint64_t* state) noexcept nogil:
    """Uniform in [0, 1)."""
    return (random_bits(state) >> 11) / 9007199254740992.0
