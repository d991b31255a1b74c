"""A tree's mean prediction where only some columns are known (Friedman, 2001)."""

cimport numpy as cnp
from libc.stdint cimport uint8_t

import numpy as np

from .arrays cimport Matrix, data_of, matrix_of
from .nodes cimport Query, Splits, column_of, feature_of, left_child, next_node, node_at, splits_of

cnp.import_array()


def expectations(splits, kinds, covers, values, X, known):
    """For each row. At a split of a column that is not `known`, it follows the counted rows."""
    cdef Matrix matrix = matrix_of(X)
    feature_kinds = splits.feature_kinds(kinds)
    cdef Splits tree = splits_of(splits, feature_kinds)
    if len(splits.terms) or matrix.n_features != len(kinds):
        raise ValueError("The rows do not fit this tree.")
    cdef const double* cover = <double*> data_of(covers, cnp.NPY_FLOAT64, tree.nodes.size)
    cdef const double* value = <double*> data_of(values, cnp.NPY_FLOAT64, tree.nodes.size)
    cdef const uint8_t* is_known = <uint8_t*> data_of(known, cnp.NPY_BOOL, matrix.n_features)
    cdef Py_ssize_t[::1] waiting = np.zeros(splits.depth + 2, np.intp)
    cdef double[::1] shares = np.zeros(len(waiting)), out = np.zeros(matrix.n_rows)
    cdef Query query = Query(&matrix, 0, -1, 0)
    cdef Py_ssize_t row, node, child, top
    with nogil:
        for row in range(matrix.n_rows):
            query.row, top, waiting[0], shares[0] = row, 0, 0, 1
            while top >= 0:
                node = waiting[top]
                child = left_child(&tree.nodes, node)
                if child == node:
                    out[row] += shares[top] * value[node]
                    top -= 1
                elif is_known[column_of(&tree, feature_of(node_at(&tree.nodes, node)), &matrix)]:
                    waiting[top] = next_node(&tree, node, &query)
                else:
                    waiting[top], waiting[top + 1] = child, child + 1
                    shares[top + 1] = shares[top] * cover[child + 1] / cover[node]
                    shares[top] *= cover[child] / cover[node]
                    top += 1
    return np.asarray(out)
