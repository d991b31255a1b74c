"""Where rows end in one tree when each column in turn is shuffled among them.

A shuffled column changes nothing until a split on it turns the other way. So each row walks its
own path once, and takes a detour only from the first such split of each column.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t

import numpy as np

from .arrays cimport Matrix, check_interrupt, matrix_of
from .nodes cimport (
    Query, Splits, Term, column_of, feature_of, leaf_below, next_node, node_at, splits_of, terms_at,
)

cnp.import_array()

cdef enum:
    ROWS_BETWEEN_POLLS = 1 << 12

cdef struct Detour:
    int32_t row
    int32_t column
    int32_t leaf


cdef Detour* add_detours(
    const Splits* tree, Query query, int32_t* last_row, Detour* out
) noexcept nogil:
    """`last_row` has, for each column, the last row that took a detour on it."""
    cdef const Term* terms
    cdef Py_ssize_t i, feature, child, other, node = 0
    while node_at(&tree.nodes, node).offset:
        query.swapped, feature = -1, feature_of(node_at(&tree.nodes, node))
        child, terms = next_node(tree, node, &query), terms_at(tree, feature, &query)
        for i in range(tree.n_terms if terms else 1):
            query.swapped = column_of(tree, terms[i].feature if terms else feature, query.X)
            other = next_node(tree, node, &query)
            if (other != child) & (last_row[query.swapped] != query.row):
                last_row[query.swapped] = query.row
                out[0] = Detour(query.row, query.swapped, leaf_below(tree, other, &query))
                out += 1
        node = child
    return out


def detours(
    splits, kinds, X, const cnp.npy_intp[::1] rows, const cnp.npy_intp[::1] donors, cancel=None
):
    """Each row, column and new leaf, where `rows[i]` takes that column from `donors[i]`."""
    cdef Matrix matrix = matrix_of(X)
    feature_kinds = splits.feature_kinds(kinds)
    cdef Splits tree = splits_of(splits, feature_kinds)
    both = np.vstack([rows, donors])
    if matrix.n_features != len(kinds) or both.min() < 0 or both.max() >= matrix.n_rows:
        raise ValueError("The rows do not fit this tree.")

    cdef Py_ssize_t i, start, most = min(splits.depth * max(tree.n_terms, 1), matrix.n_features)
    cdef int32_t[::1] last_row = np.full(matrix.n_features, -1, np.int32)
    most *= min(len(rows), ROWS_BETWEEN_POLLS)
    cdef int32_t[:, ::1] room = np.empty((most + 1, 3), np.int32)
    cdef Detour* end
    found = []
    for start in range(0, len(rows), ROWS_BETWEEN_POLLS):
        end = <Detour*> &room[0, 0]
        with nogil:
            for i in range(start, min(start + ROWS_BETWEEN_POLLS, rows.shape[0])):
                end = add_detours(&tree, Query(&matrix, rows[i], -1, donors[i]), &last_row[0], end)
        found.append(np.array(room[:end - <Detour*> &room[0, 0]]))
        check_interrupt(cancel)
    return np.concatenate(found).T
