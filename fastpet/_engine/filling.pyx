"""The two steps after a tree's growth, which the grower can take without returning to Python. Other
modules have the subclasses."""

cimport numpy as cnp
from libc.stdint cimport UINT8_MAX, UINT16_MAX, int32_t, uint8_t, uint16_t

import numpy as np

from .arrays cimport copy_of, data_of, new_array
from .nodes cimport Nodes, left_child, nodes_of

cnp.import_array()

cdef cnp.dtype BYTE = np.dtype("u1"), HALF = np.dtype("u2"), WORD = np.dtype("u4")


cdef class Placer:
    """Finds the leaves of one table's rows."""

    cdef int place(self, const Nodes* tree, int32_t* leaves, void* cancel) except -1 nogil:
        """Of the rows at -1."""
        with gil:
            raise NotImplementedError


cdef class Filler:
    """Fills a tree's leaves from their rows. A subclass's own methods then give the results."""

    def __init__(self, Py_ssize_t n_rows, Py_ssize_t max_nodes):
        self.n_rows, self.max_nodes, self.owned = n_rows, max_nodes, []

    cdef void* take(self, Py_ssize_t size, size_t item_bytes) except NULL:
        memory = new_array(size * item_bytes + 1, BYTE)
        self.owned.append(memory)
        return cnp.PyArray_DATA(memory)

    cdef int fill(
        self, const Nodes* tree, const int32_t* leaves, const double* weights
    ) except -1 nogil:
        """From the rows of positive weight, or without `weights` from all."""
        with gil:
            raise NotImplementedError

    def run(self, nodes, leaves, weights):
        cdef Nodes tree = nodes_of(nodes)
        cdef const int32_t* leaf_of = <int32_t*> data_of(leaves, cnp.NPY_INT32, self.n_rows)
        cdef const double* weight_of = NULL
        if weights is not None:
            weight_of = <double*> data_of(weights, cnp.NPY_FLOAT64, self.n_rows)
        if not 0 < tree.size <= self.max_nodes:
            raise ValueError("A kernel was given a larger tree than it has room for.")
        with nogil:
            self.fill(&tree, leaf_of, weight_of)
        return self


cdef Py_ssize_t number_leaves(const Nodes* tree, int32_t* numbers) noexcept nogil:
    """Give each leaf its place among them, and each split 0. Count them."""
    cdef Py_ssize_t node, count = 0
    cdef bint is_leaf
    for node in range(tree.size):
        is_leaf = left_child(tree, node) == node
        numbers[node] = count * is_leaf
        count += is_leaf
    return count


cdef narrowed(const int32_t* sizes, Py_ssize_t count):
    """In the least type that holds them."""
    cdef Py_ssize_t i
    cdef int32_t greatest = 0
    for i in range(count):
        greatest = max(greatest, sizes[i])
    if greatest > UINT16_MAX:
        return copy_of(sizes, count, WORD)
    result = new_array(count, BYTE if greatest <= UINT8_MAX else HALF)
    cdef void* items = cnp.PyArray_DATA(result)
    for i in range(count):
        if greatest <= UINT8_MAX:
            (<uint8_t*> items)[i] = sizes[i]
        else:
            (<uint16_t*> items)[i] = sizes[i]
    return result
