"""How much one tree's loss grows when each feature in turn is shuffled among some rows.

A shuffled feature changes nothing until a split on it turns the other way. So each row walks its
own path once, and takes a detour only from the first such split of each feature.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t

import numpy as np

from .arrays cimport Matrix, check_interrupt, data_of, find_sorted, matrix_of
from .nodes cimport (
    Query, Splits, Term, feature_of, leaf_below, next_node, node_at, splits_of, terms_at,
)
from .tallies cimport Tallies, tallies_of

cnp.import_array()

cdef enum:
    ROWS_BETWEEN_POLLS = 1 << 12

# With targets, a leaf's loss is the squared error of its amount. With labels, it is the tally's
# base less its amount for the row's class.
cdef struct Scorer:
    Splits splits
    Tallies tallies
    const double* bases
    const double* targets
    const int32_t* labels


cdef inline double loss_at(const Scorer* tree, Py_ssize_t leaf, Py_ssize_t row) noexcept nogil:
    cdef int32_t tally = tree.tallies.of_node[leaf], start = tree.tallies.starts[tally]
    cdef double error
    if tree.targets:
        error = tree.tallies.amounts[start] - tree.targets[row]
        return error * error
    cdef Py_ssize_t entry = find_sorted(
        tree.tallies.classes, start, tree.tallies.starts[tally + 1], tree.labels[row]
    )
    return tree.bases[tally] - (tree.tallies.amounts[entry] if entry >= 0 else 0)


cdef void add_detours(
    const Scorer* tree, Query query, double loss, double weight, int32_t* last_row, double* growth
) noexcept nogil:
    """`last_row` has, for each feature, the last row that took a detour on it."""
    cdef const Splits* splits = &tree.splits
    cdef const Term* terms
    cdef Py_ssize_t i, feature, child, other, node = 0
    while node_at(&splits.nodes, node).offset:
        query.swapped, feature = -1, feature_of(node_at(&splits.nodes, node))
        child, terms = next_node(splits, node, &query), terms_at(splits, feature, &query)
        for i in range(splits.n_terms if terms else 1):
            query.swapped = terms[i].feature if terms else feature
            other = next_node(splits, node, &query)
            if (other != child) & (last_row[query.swapped] != query.row):
                last_row[query.swapped] = query.row
                other = leaf_below(splits, other, &query)
                growth[query.swapped] += weight * (loss_at(tree, other, query.row) - loss)
        node = child


def loss_growth(
    splits, tallies, amounts, bases, kinds, X, y, weights, leaves, rows, donors, cancel=None
):
    """Each feature's weighted sum over `rows`, where `rows[i]` takes it from `donors[i]`.

    `bases` is None in regression. `y`, `weights` and `leaves` cover every row of X.
    """
    cdef Matrix matrix = matrix_of(X)
    cdef Py_ssize_t i, row, size = len(rows), n_rows = matrix.n_rows
    cdef Scorer scorer = Scorer(
        splits_of(splits, kinds), tallies_of(tallies, amounts, len(splits.nodes)), NULL, NULL, NULL
    )
    if matrix.n_features != len(kinds):
        raise ValueError("The rows do not fit this tree.")
    if bases is None:
        scorer.targets = <double*> data_of(y, cnp.NPY_FLOAT64, n_rows)
    else:
        scorer.labels = <int32_t*> data_of(y, cnp.NPY_INT32, n_rows)
        scorer.bases = <double*> data_of(bases, cnp.NPY_FLOAT64, len(tallies.totals))
    cdef const double* weight_of = <double*> data_of(weights, cnp.NPY_FLOAT64, n_rows)
    cdef const int32_t* leaf_of = <int32_t*> data_of(leaves, cnp.NPY_INT32, n_rows)
    cdef const cnp.npy_intp* row_of = <cnp.npy_intp*> data_of(rows, cnp.NPY_INTP, size)
    cdef const cnp.npy_intp* donor_of = <cnp.npy_intp*> data_of(donors, cnp.NPY_INTP, size)
    for indices, bound in ((rows, n_rows), (donors, n_rows), (leaves, len(splits.nodes))):
        if indices.min(initial=0) < 0 or indices.max(initial=0) >= bound:
            raise ValueError("A row or its leaf is out of range.")

    cdef Query query = Query(&matrix, 0, -1, 0)
    cdef int32_t[::1] last_row = np.full(matrix.n_features, -1, np.int32)
    cdef double[::1] growth = np.zeros(matrix.n_features)
    with nogil:
        for i in range(size):
            row = query.row = row_of[i]
            query.donor = donor_of[i]
            add_detours(
                &scorer, query, loss_at(&scorer, leaf_of[row], row), weight_of[row],
                &last_row[0], &growth[0],
            )
            if (i + 1) % ROWS_BETWEEN_POLLS == 0:
                with gil:
                    check_interrupt(cancel)
    return np.asarray(growth)
