"""The means and medians of the targets of the rows that reach a tree's nodes."""

cimport cython
cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int32_t

import numpy as np

from .arrays cimport copy_of, data_of
from .filling cimport Filler, narrowed, number_leaves
from .nodes cimport Nodes

from .nodes import parents, sum_upwards

cnp.import_array()

cdef cnp.dtype INT32 = np.dtype("i4"), FLOAT64 = np.dtype("f8")
cdef double TIE = 1e-12  # sums this close, relative to their size, are of the same weights


cdef inline double mix(double a, double a_weight, double b, double b_weight) noexcept nogil:
    """The weighted mean, exact where a equals b. A step from the lighter to the heavier would
    lose the heavier one's digits, so it starts from the heavier."""
    cdef double start = a if a_weight > b_weight else b, end = b if a_weight > b_weight else a
    return start + (end - start) * (min(a_weight, b_weight) / (a_weight + b_weight))


@cython.final
cdef class Averager(Filler):
    """The weighted mean of one target in each leaf."""

    cdef const double* targets
    cdef int32_t* number_of  # each node, among the leaves
    cdef Py_ssize_t n_nodes
    cdef double* means       # of each leaf, as are the rest
    cdef double* totals
    cdef double* squares
    cdef int32_t* sizes

    def __init__(self, targets, Py_ssize_t max_nodes):
        Filler.__init__(self, len(targets), max_nodes)
        self.owned.append(targets)
        self.targets = <double*> data_of(targets, cnp.NPY_FLOAT64, self.n_rows)
        self.number_of = <int32_t*> self.take(max_nodes, sizeof(int32_t))
        self.means = <double*> self.take(max_nodes // 2 + 1, sizeof(double))
        self.totals = <double*> self.take(max_nodes // 2 + 1, sizeof(double))
        self.squares = <double*> self.take(max_nodes // 2 + 1, sizeof(double))
        self.sizes = <int32_t*> self.take(max_nodes // 2 + 1, sizeof(int32_t))

    cdef int fill(
        self, const Nodes* tree, const int32_t* leaves, const double* weights
    ) except -1 nogil:
        cdef Py_ssize_t row, leaf, n_leaves = number_leaves(tree, self.number_of)
        cdef double old, target, weight
        self.n_nodes = tree.size
        for leaf in range(n_leaves):
            self.means[leaf] = self.totals[leaf] = self.squares[leaf] = self.sizes[leaf] = 0
        for row in range(self.n_rows):
            target, weight = self.targets[row], weights[row] if weights else 1
            if weight > 0 and 0 <= leaves[row] < tree.size:
                leaf = self.number_of[leaves[row]]
                old = self.means[leaf]
                self.means[leaf] = mix(old, self.totals[leaf], target, weight)
                self.squares[leaf] += weight * (target - old) * (target - self.means[leaf])
                self.totals[leaf] += weight
                self.sizes[leaf] += 1
        return 0

    def results(self):
        """Each node's number among the leaves; and for each leaf, the weighted mean of its rows,
        their weight, their number, and their weighted squared error."""
        cdef Py_ssize_t n_leaves = (self.n_nodes + 1) // 2
        return (
            copy_of(self.number_of, self.n_nodes, INT32), copy_of(self.means, n_leaves, FLOAT64),
            copy_of(self.totals, n_leaves, FLOAT64), narrowed(self.sizes, n_leaves),
            copy_of(self.squares, n_leaves, FLOAT64),
        )


def node_medians(nodes, const int32_t[::1] leaves, const double[::1] targets, weights):
    """Each node's weighted median, and the weighted absolute error around it. The rows come in
    the order of their targets. Where a row ends just half of the weight, the median lies midway
    between it and the next."""
    cdef const int32_t[::1] parent = parents(nodes)
    cdef Py_ssize_t node, row, n_rows = leaves.shape[0], n_nodes = parent.shape[0]
    cdef const double* weight_of = <double*> data_of(weights, cnp.NPY_FLOAT64, targets.shape[0])
    # These refuse a leaf that is out of range, and vectors of different lengths.
    cdef const double[::1] totals = sum_upwards(nodes, np.bincount(leaves, weights, n_nodes))
    cdef double[::1] passed = np.zeros(n_nodes), low = np.zeros(n_nodes), high = np.zeros(n_nodes)
    cdef double[::1] errors = np.zeros(n_nodes)
    with nogil:
        for row in range(n_rows):
            node = leaves[row]
            while node >= 0:
                if 2 * passed[node] < totals[node] * (1 - TIE):
                    low[node] = targets[row]
                if 2 * passed[node] <= totals[node] * (1 + TIE):
                    high[node] = targets[row]
                passed[node] += weight_of[row]
                node = parent[node]
        for row in range(n_rows):
            node = leaves[row]
            while node >= 0:
                errors[node] += weight_of[row] * fabs(targets[row] - low[node])
                node = parent[node]
    return np.add(low, high) / 2, np.asarray(errors)
