"""The arithmetic on leaves that NumPy is too slow for: votes, and out-of-bag estimates.

Taking a row out changes its leaf's total, so there the estimate's divisor differs from row to
row and is worked out here; everywhere else NumPy does that (see _model/readouts.py).
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t
from libcpp.vector cimport vector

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


# One tree's predictions for some rows that it never drew.
cdef struct Share:
    Tallies tallies
    const double* totals
    Py_ssize_t n_rows       # of the table
    Py_ssize_t n_listed
    const int64_t* rows
    const int32_t* leaves   # of every row, as are the next three
    const int64_t* units    # by which the rows are in order; NULL if each is its own
    const int32_t* labels   # NULL where the tallies are predictions already
    const double* weights   # that the counts hold, or NULL
    const int64_t* spans
    double scale
    double mass
    bint is_vote

# For one output, rows by columns.
cdef struct Sums:
    Py_ssize_t width
    double* of_trees
    double* pooled       # or NULL
    double* tree_weight  # of each row, or NULL
    double* removed      # scratch: zeros between rows of different spans,
    double* amounts      # and room for a tally


cdef Py_ssize_t first_listed(const Share* share, int64_t unit) noexcept nogil:
    """The place of the first row of this unit or a later one."""
    cdef Py_ssize_t middle, low = 0, high = share.n_listed
    while low < high:
        middle = (low + high) // 2
        if (share.units[share.rows[middle]] if share.units else share.rows[middle]) < unit:
            low = middle + 1
        else:
            high = middle
    return low


cdef void add_numbers(
    const Share* share, Py_ssize_t start, Py_ssize_t end, const Sums* sums
) noexcept nogil:
    cdef const Tallies* tallies = &share.tallies
    cdef Py_ssize_t i, entry, cell, tally
    for i in range(start, end):
        tally = tallies.of_node[share.leaves[share.rows[i]]]
        for entry in range(tallies.starts[tally], tallies.starts[tally + 1]):
            cell = share.rows[i] * sums.width + tallies.classes[entry]
            sums.of_trees[cell] += share.scale * tallies.amounts[entry]
            if sums.pooled:
                sums.pooled[cell] += share.scale * tallies.amounts[entry]


cdef inline void forget(
    const Share* share, Py_ssize_t first, Py_ssize_t stop, double* removed
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(first, stop):
        removed[share.labels[share.rows[i]]] = 0


cdef void add_counts(Share share, Py_ssize_t start, Py_ssize_t end, Sums sums) noexcept nogil:
    cdef Counts counts = Counts(NULL, sums.amounts, 0, 0)
    cdef const int64_t* spans = share.spans
    cdef double own, rest
    cdef double* out
    cdef double* pooled_out
    cdef Py_ssize_t i, j, row, ahead, tally, first = 0, stop = 0
    for i in range(start, end):
        row, ahead = share.rows[i], share.rows[min(i + ROWS_AHEAD, end - 1)]
        prefetch(sums.of_trees + ahead * sums.width)
        prefetch((sums.pooled if sums.pooled else sums.of_trees) + ahead * sums.width)
        out = sums.of_trees + row * sums.width
        pooled_out = sums.pooled + row * sums.width if sums.pooled else NULL
        tally, own = share.tallies.of_node[share.leaves[row]], 0
        if share.weights:
            own = share.weights[row]
        rest = share.totals[tally] - own
        if not (share.is_vote or spans) and rest > 1e-3 * own:
            add_without_row(
                &share.tallies, tally, share.labels[row], own, share.scale / (rest + share.mass),
                out, pooled_out,
            )
            continue

        if share.weights and not (spans and spans[2 * i] == first and spans[2 * i + 1] == stop):
            forget(&share, first, stop, sums.removed)
            first, stop = spans[2 * i] if spans else i, spans[2 * i + 1] if spans else i + 1
            for j in range(first, stop):
                sums.removed[share.labels[share.rows[j]]] += share.weights[share.rows[j]]
        read_counts(&counts, &share.tallies, share.leaves[row], sums.removed)
        if pooled_out:
            add_share(&counts, 1, pooled_out)
        if share.is_vote:
            cast_vote(counts.amounts, counts.size, counts.amounts)
            counts.total = 1
        add_share(&counts, (counts.total + share.mass) / share.scale, out)
    forget(&share, first, stop, sums.removed)


cdef bint are_in_range(const Share* share, Py_ssize_t n_nodes) noexcept nogil:
    cdef Py_ssize_t i
    cdef size_t row
    for i in range(share.n_listed):
        row = share.rows[i]
        if row >= <size_t> share.n_rows or <size_t> share.leaves[row] >= <size_t> n_nodes:
            return False
    return True


@cython.final
cdef class Addition:
    """`scale` times the tallies that some rows reach. These are in the order of their `units`."""

    cdef Share share
    cdef list owned

    def __init__(self, table, rows, leaves, units, double scale):
        cdef Share* share = &self.share
        cdef Py_ssize_t n_nodes = len(table.of_node)
        cdef bint is_valid
        self.owned = [table, rows, leaves, units]
        share.n_rows, share.n_listed, share.scale = len(leaves), len(rows), scale
        share.tallies = tallies_of(table, table.amounts, n_nodes)
        share.totals = <double*> data_of(table.totals, cnp.NPY_FLOAT64, len(table.totals))
        share.rows = <int64_t*> data_of(rows, cnp.NPY_INT64, share.n_listed)
        share.leaves = <int32_t*> data_of(leaves, cnp.NPY_INT32, share.n_rows)
        if units is not None:
            share.units = <int64_t*> data_of(units, cnp.NPY_INT64, share.n_rows)
        with nogil:
            is_valid = are_in_range(share, n_nodes)
        if not is_valid:
            raise ValueError("A row or its leaf is out of range.")

    def as_counts(self, labels, weights, spans, mass):
        """Make it counts / (total + mass), or a vote if `mass` is None.

        `weights` is what the counts hold of each row, or None. Row `rows[i]` is taken out alone or,
        given `spans`, with all of `rows[spans[i, 0]:spans[i, 1]]`.
        """
        cdef Share* share = &self.share
        self.owned += [labels, weights, spans]
        share.labels = <int32_t*> data_of(labels, cnp.NPY_INT32, share.n_rows)
        share.is_vote, share.mass = mass is None, mass or 0
        if weights is not None:
            share.weights = <double*> data_of(weights, cnp.NPY_FLOAT64, share.n_rows)
        if spans is not None:
            share.spans = <int64_t*> data_of(spans, cnp.NPY_INT64, 2 * share.n_listed)
        return self


def add_left_out(
    list additions, int64_t first_unit, int64_t stop_unit, of_trees, pooled, tree_weight
):
    """Add each in turn to `of_trees`, its counts themselves to `pooled`, and its scale to
    `tree_weight`; but only for a range of units, so that threads can take one each."""
    cdef Py_ssize_t number, i, start, end, n_rows = len(of_trees), count = len(additions)
    cdef double[:, ::1] scratch = np.zeros((2, of_trees.shape[1]))
    cdef Sums sums = Sums(of_trees.shape[1], NULL, NULL, NULL, &scratch[0, 0], &scratch[1, 0])
    sums.of_trees = <double*> output_of(of_trees, cnp.NPY_FLOAT64, n_rows * sums.width)
    if pooled is not None:
        sums.pooled = <double*> output_of(pooled, cnp.NPY_FLOAT64, n_rows * sums.width)
    if tree_weight is not None:
        sums.tree_weight = <double*> output_of(tree_weight, cnp.NPY_FLOAT64, n_rows)
    cdef vector[Share] shares
    for addition in additions:
        shares.push_back((<Addition?> addition).share)
        if shares.back().n_rows != n_rows:
            raise ValueError("A kernel was given sums that do not match their rows.")
    cdef const Share* share
    with nogil:
        for number in range(count):
            share = &shares[number]
            start, end = first_listed(share, first_unit), first_listed(share, stop_unit)
            if share.labels:
                add_counts(share[0], start, end, sums)
            else:
                add_numbers(share, start, end, &sums)
            for i in range(start, end if sums.tree_weight else 0):
                sums.tree_weight[share.rows[i]] += share.scale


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
