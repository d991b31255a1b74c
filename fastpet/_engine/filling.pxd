from libc.stdint cimport int32_t

from .nodes cimport Nodes


cdef class Placer:
    cdef Py_ssize_t n_rows
    cdef Py_ssize_t n_features
    cdef Py_ssize_t n_recodings

    cdef int place(self, const Nodes* tree, int32_t* leaves, void* cancel) except -1 nogil


cdef class Filler:
    cdef Py_ssize_t n_rows
    cdef Py_ssize_t max_nodes
    cdef list owned

    cdef void* take(self, Py_ssize_t size, size_t item_bytes) except NULL
    cdef int fill(
        self, const Nodes* tree, const int32_t* leaves, const double* weights
    ) except -1 nogil


cdef Py_ssize_t number_leaves(const Nodes* tree, int32_t* numbers) noexcept nogil
cdef narrowed(const int32_t* sizes, Py_ssize_t count)
