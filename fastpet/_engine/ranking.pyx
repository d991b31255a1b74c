"""LambdaMART's slopes (Burges, 2010), and the normalised discounted cumulative gain.

A row has the gain 2^grade - 1, and place p of a ranking has the discount 1 / log2(p + 2). Query q
has the rows `order[starts[q]:starts[q + 1]]`.
"""

from libc.math cimport exp, fabs, log2
from libc.stdint cimport int64_t
from libcpp.algorithm cimport sort
from libcpp.utility cimport pair
from libcpp.vector cimport vector

import numpy as np

cdef enum:
    TOP = 30  # a pair counts if one of its rows is ranked so high

ctypedef pair[double, int64_t] Ranked  # minus the score, and the row


cdef Py_ssize_t _longest(order, starts, n_rows) except -1:
    sizes = np.diff(starts)
    if starts[0] < 0 or starts[len(sizes)] > len(order) or sizes.min(initial=1) < 1 or (
        order[starts[0]:starts[len(sizes)]].view(np.uint64).max(initial=0) >= n_rows
    ):
        raise ValueError("A kernel was given queries that do not match their rows.")
    return sizes.max(initial=1)


cdef inline void rank(
    const double* scores, const int64_t* rows, Py_ssize_t size, Ranked* ranked
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(size):
        ranked[i].first = -scores[rows[i]] if scores[rows[i]] == scores[rows[i]] else 0
        ranked[i].second = rows[i]
    sort(ranked, ranked + size)


def discounted_gains(
    const double[::1] gains, const double[::1] scores, order, starts, Py_ssize_t n_top
):
    """Each query's, over its top places. Rows that tie share their places' discounts."""
    cdef Py_ssize_t n_rows = min(len(gains), len(scores))
    cdef vector[Ranked] ranked = vector[Ranked](_longest(order, starts, n_rows))
    cdef const int64_t[::1] rows = order, ends = starts
    cdef double[::1] totals = np.zeros(len(starts) - 1)
    cdef Py_ssize_t query, size, first, end
    cdef double gain, discount
    with nogil:
        for query in range(totals.shape[0]):
            size, first = ends[query + 1] - ends[query], 0
            rank(&scores[0], &rows[ends[query]], size, ranked.data())
            while first < min(size, n_top):
                end, gain, discount = first, 0, 0
                while end < size and ranked[end].first == ranked[first].first:
                    gain += gains[ranked[end].second]
                    discount += 1 / log2(end + 2) if end < n_top else 0
                    end += 1
                totals[query] += gain * discount / (end - first)
                first = end
    return np.asarray(totals)


def add_slopes(
    const double[::1] gains, const double[::1] scores, order, starts, const double[::1] ideals,
    double[::1] gradients, double[::1] curvatures,
):
    """Each pair of unlike grades takes a logistic step, times the change in the NDCG that swapping
    them would make. As in LightGBM, that is divided by 0.01 plus the gap in their scores, and a
    query whose gradients' sizes add up to S is scaled by log2(1 + S) / S."""
    cdef Py_ssize_t n_rows = min(len(gains), len(scores), len(gradients), len(curvatures))
    cdef Py_ssize_t longest = _longest(order, starts[:len(ideals) + 1], n_rows)
    cdef vector[Ranked] ranked = vector[Ranked](longest)
    cdef const int64_t[::1] rows = order, ends = starts
    cdef const double[::1] all_discounts = 1 / np.log2(np.arange(longest) + 2)
    cdef double[:, ::1] room = np.empty((5, longest))
    cdef const double* discounts = &all_discounts[0]
    cdef double* own = &room[0, 0]  # the next are all in the order of the ranking
    cdef double* odds = &room[1, 0]
    cdef double* gain = &room[2, 0]
    cdef double* pulls = &room[3, 0]
    cdef double* bends = &room[4, 0]
    cdef double change, wrong, gap, total, is_spread, pull, bend, factor
    cdef Py_ssize_t query, size, i, j
    with nogil:
        for query in range(min(ideals.shape[0], ends.shape[0] - 1)):
            if not ideals[query] > 0:
                continue
            size, total = ends[query + 1] - ends[query], 0
            rank(&scores[0], &rows[ends[query]], size, ranked.data())
            for i in range(size):
                own[i], gain[i] = -ranked[i].first, gains[ranked[i].second] / ideals[query]
                odds[i], pulls[i], bends[i] = exp(max(own[i] - own[0], -300.0)), 0, 0
            is_spread = own[0] != own[size - 1]
            for i in range(min(size - 1, <Py_ssize_t> TOP)):
                pull = bend = 0
                for j in range(i + 1, size):
                    change = (gain[i] - gain[j]) * (discounts[i] - discounts[j])
                    if change != 0:
                        gap = 1 + is_spread * (own[i] - own[j] - 0.99)
                        # The chance that the pair comes out in the wrong order.
                        wrong = (odds[j] if change > 0 else odds[i]) / (odds[i] + odds[j])
                        change *= wrong / gap
                        pull, bend = pull + change, bend + fabs(change) * (1 - wrong)
                        pulls[j] += change
                        bends[j] += fabs(change) * (1 - wrong)
                        total += 2 * fabs(change)
                pulls[i] -= pull
                bends[i] += bend
            factor = log2(1 + total) / total if total > 0 else 0
            for i in range(size):
                gradients[ranked[i].second] = factor * pulls[i]
                curvatures[ranked[i].second] = factor * bends[i]
