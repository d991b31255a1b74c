"""Harrell's concordance in n log n time. For two classes it is the area under the ROC curve."""

from libc.math cimport NAN

import numpy as np


cdef inline double total_below(const double[::1] tree, Py_ssize_t rank) noexcept nogil:
    """From a Fenwick tree of weights by rank."""
    cdef double total = 0
    while rank:
        total += tree[rank]
        rank &= rank - 1
    return total


def concordance(times, events, risks, weights):
    """The weighted share of pairs in which the row with the earlier event has the higher risk.

    A row that is censored at the time of an event outlives it, and tied risks count a half.
    """
    order = np.lexsort((events, -times))  # the last first, and at each time the censored first
    cdef const Py_ssize_t[::1] rank = np.unique(risks, return_inverse=True)[1][order]
    cdef const double[::1] time = times[order].astype(float), weight = weights[order].astype(float)
    cdef const unsigned char[::1] is_event = events[order].astype(np.uint8)
    cdef double[::1] tree = np.zeros(len(order) + 1)
    cdef double agreeing = 0, comparable = 0, later = 0
    cdef Py_ssize_t i, place, n_added = 0
    with nogil:
        for i in range(rank.shape[0]):
            if not is_event[i]:
                continue
            while n_added < i and (time[n_added] > time[i] or not is_event[n_added]):
                later, place = later + weight[n_added], rank[n_added] + 1
                while place < tree.shape[0]:
                    tree[place] += weight[n_added]
                    place += place & -place
                n_added += 1
            comparable += weight[i] * later
            agreeing += weight[i] * (total_below(tree, rank[i]) + total_below(tree, rank[i] + 1))
    return agreeing / 2 / comparable if comparable else NAN
