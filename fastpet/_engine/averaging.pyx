"""The means and medians of the targets of the rows that reach a tree's nodes."""

cimport numpy as cnp
from libc.math cimport fabs
from libc.stdint cimport int32_t

import numpy as np

from .arrays cimport data_of
from .nodes cimport Nodes, left_child, nodes_of

from .nodes import parents, sum_upwards

cnp.import_array()

cdef double TIE = 1e-12  # sums this close, relative to their size, are of the same weights


cdef inline double mix(double a, double a_weight, double b, double b_weight) noexcept nogil:
    """The weighted mean, exact where a equals b. A step from the lighter to the heavier would
    lose the heavier one's digits, so it starts from the heavier."""
    cdef double start = a if a_weight > b_weight else b, end = b if a_weight > b_weight else a
    return start + (end - start) * (min(a_weight, b_weight) / (a_weight + b_weight))


def leaf_means(nodes, leaves, targets, weights):
    """Each node's number among the leaves; and for each leaf, the weighted mean of its rows, their
    weight, their number, and their weighted squared error."""
    cdef Nodes tree = nodes_of(nodes)
    cdef Py_ssize_t node, row, n_rows = len(leaves), n_leaves = (tree.size + 1) // 2
    cdef const int32_t* leaf_of = <int32_t*> data_of(leaves, cnp.NPY_INT32, n_rows)
    cdef const double* target_of = <double*> data_of(targets, cnp.NPY_FLOAT64, n_rows)
    cdef const double* weight_of = <double*> data_of(weights, cnp.NPY_FLOAT64, n_rows)
    results = (
        np.empty(tree.size, np.int32), np.zeros(n_leaves), np.zeros(n_leaves),
        np.zeros(n_leaves, np.int32), np.zeros(n_leaves),
    )
    cdef int32_t[::1] number_of = results[0], sizes = results[3]
    cdef double[::1] means = results[1], totals = results[2], squares = results[4]
    cdef int32_t leaf = 0
    cdef double old, target, weight
    cdef bint is_leaf
    with nogil:
        for node in range(tree.size):
            is_leaf = left_child(&tree, node) == node
            number_of[node] = leaf * is_leaf
            leaf += is_leaf
        for row in range(n_rows):
            target, weight = target_of[row], weight_of[row]
            if weight > 0 and 0 <= leaf_of[row] < tree.size:
                leaf = number_of[leaf_of[row]]
                old = means[leaf]
                means[leaf] = mix(old, totals[leaf], target, weight)
                squares[leaf] += weight * (target - old) * (target - means[leaf])
                totals[leaf] += weight
                sizes[leaf] += 1
    return results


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
