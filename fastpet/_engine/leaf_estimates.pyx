"""The arithmetic on leaves that NumPy is too slow for: votes, and out-of-bag estimates.

Taking a row out changes its leaf's total, so there the estimate's divisor differs from row to
row and is worked out here; everywhere else NumPy does that (see _model/readouts.py).
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

import numpy as np

from .arrays cimport data_of, output_of
from .tallies cimport Tallies, tallies_of
from .vectors.scalars cimport prefetch

cnp.import_array()

cdef double TIE = 1e-12  # counts this close, relative to their size, are sums of the same weights

cdef enum:
    ROWS_AHEAD = 12

cdef struct Counts:
    const int32_t* classes
    double* amounts
    int size
    double total


cdef inline void read_counts(
    Counts* counts, const Tallies* tallies, int32_t leaf, const double* removed
) noexcept nogil:
    cdef int32_t tally = tallies.of_node[leaf], start = tallies.starts[tally]
    cdef const double* amounts = tallies.amounts + start
    cdef int i
    counts.classes, counts.size = tallies.classes + start, tallies.starts[tally + 1] - start
    counts.total = 0
    for i in range(counts.size):
        counts.amounts[i] = max(amounts[i] - removed[counts.classes[i]], 0)
        counts.total += counts.amounts[i]
    if counts.total == 0:
        # A tally is only used if other rows remain in it, so rounding has swallowed their weight.
        for i in range(counts.size):
            counts.amounts[i] = amounts[i] * 1e-17
            counts.total += counts.amounts[i]


cdef inline void cast_vote(const double* amounts, int size, double* shares) noexcept nogil:
    """Share one vote equally among the highest counts. The two arrays may be the same."""
    cdef double top = 0
    cdef int i, n_top = 0
    for i in range(size):
        top = max(top, amounts[i] * (1 - TIE))
    for i in range(size):
        n_top += amounts[i] >= top
    for i in range(size):
        shares[i] = (amounts[i] >= top) / <double> n_top


cdef inline void add_share(const Counts* counts, double total, double* out) noexcept nogil:
    cdef int i
    for i in range(counts.size):
        out[counts.classes[i]] += counts.amounts[i] / total


cdef inline void add_without_row(
    const Tallies* tallies, int32_t tally, int32_t label, double weight, double factor,
    double* out, double* pooled_out,
) noexcept nogil:
    """The common case in one loop, as each loop over a leaf's classes is mispredicted."""
    cdef Py_ssize_t entry, column
    cdef double amount
    for entry in range(tallies.starts[tally], tallies.starts[tally + 1]):
        column = tallies.classes[entry]
        amount = tallies.amounts[entry] - weight * (column == label)
        out[column] += amount * factor
        if pooled_out:
            pooled_out[column] += amount


def add_left_out(table, rows, leaves, spans, labels, weights, mass, double scale, sums, pooled):
    """Add to `sums` `scale` times counts / (total + mass), or times a vote if `mass` is None.
    Add the counts themselves to `pooled`.

    `weights` is what the counts hold of each row, or None. Row `rows[i]` is taken out alone or,
    given `spans`, with all of `rows[spans[i, 0]:spans[i, 1]]`.
    """
    cdef Py_ssize_t n_rows = len(labels), n_left_out = len(rows), n_classes = sums.shape[1]
    cdef Py_ssize_t n_nodes = len(table.of_node)
    cdef Tallies tallies = tallies_of(table, table.amounts, n_nodes)
    cdef const int64_t* row_of = <int64_t*> data_of(rows, cnp.NPY_INT64, n_left_out)
    cdef const int32_t* leaf_of = <int32_t*> data_of(leaves, cnp.NPY_INT32, n_rows)
    cdef const int32_t* label_of = <int32_t*> data_of(labels, cnp.NPY_INT32, n_rows)
    cdef double* out = <double*> output_of(sums, cnp.NPY_FLOAT64, n_rows * n_classes)
    cdef const double* weight_of = NULL
    cdef const int64_t* span_of = NULL
    cdef double* pooled_out = NULL
    if weights is not None:
        weight_of = <double*> data_of(weights, cnp.NPY_FLOAT64, n_rows)
    if spans is not None:
        span_of = <int64_t*> data_of(spans, cnp.NPY_INT64, 2 * n_left_out)
    if pooled is not None:
        pooled_out = <double*> output_of(pooled, cnp.NPY_FLOAT64, n_rows * n_classes)

    cdef double[:, ::1] scratch = np.zeros((2, n_classes))
    cdef double* removed = &scratch[0, 0]
    cdef Counts counts = Counts(NULL, &scratch[1, 0], 0, 0)
    cdef bint is_vote = mass is None
    cdef double added_mass = mass or 0
    cdef const double* totals = <double*> data_of(table.totals, cnp.NPY_FLOAT64, len(table.totals))
    cdef double own
    cdef bint is_same
    cdef Py_ssize_t i, j, row, ahead, tally, first = 0, stop = 0
    with nogil:
        for i in range(n_left_out):
            row = row_of[i]
            if not (0 <= row < n_rows and 0 <= leaf_of[row] < n_nodes):
                with gil:
                    raise ValueError("A row or its leaf is out of range.")
            ahead = row_of[min(i + ROWS_AHEAD, n_left_out - 1)]
            prefetch(out + ahead * n_classes)
            prefetch((pooled_out if pooled_out else out) + ahead * n_classes)
            tally, own = tallies.of_node[leaf_of[row]], weight_of[row] if weight_of else 0
            if not (is_vote or span_of) and totals[tally] - own > 1e-3 * own:
                add_without_row(
                    &tallies, tally, label_of[row], own, scale / (totals[tally] - own + added_mass),
                    out + row * n_classes, pooled_out + row * n_classes if pooled_out else NULL,
                )
                continue

            is_same = span_of and span_of[2 * i] == first and span_of[2 * i + 1] == stop
            if weight_of and not is_same:
                for j in range(first, stop):
                    removed[label_of[row_of[j]]] = 0
                first = span_of[2 * i] if span_of else i
                stop = span_of[2 * i + 1] if span_of else i + 1
                for j in range(first, stop):
                    removed[label_of[row_of[j]]] += weight_of[row_of[j]]
            read_counts(&counts, &tallies, leaf_of[row], removed)
            if pooled_out:
                add_share(&counts, 1, pooled_out + row * n_classes)
            if is_vote:
                cast_vote(counts.amounts, counts.size, counts.amounts)
                counts.total = 1
            add_share(&counts, (counts.total + added_mass) / scale, out + row * n_classes)


def votes(table):
    """For each entry of a tree's tallies, its class's share of that tally's vote."""
    cdef Tallies tallies = tallies_of(table, table.amounts, len(table.of_node))
    result = np.empty(len(table.amounts))
    cdef double* shares = <double*> cnp.PyArray_DATA(result)
    cdef Py_ssize_t tally, start
    for tally in range(len(table.starts) - 1):
        start = tallies.starts[tally]
        cast_vote(tallies.amounts + start, tallies.starts[tally + 1] - start, shares + start)
    return result
