"""Readouts of leaves that keep their members: a tally whose classes are ranks of the target.

Each takes rows by trees of leaves, where -1 leaves that tree out for that row. A row with no tree
gets NaN. A member weighs its share of its leaf, averaged over the trees (Meinshausen, 2006).
"""

cimport cython
cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint64_t

import numpy as np

from .arrays cimport data_of
from .tallies cimport Tallies, tallies_of
from .vectors.scalars cimport lowest_bit

cnp.import_array()

cdef double TIE = 1e-12  # a sum of shares this close to a level has reached it

cdef struct Tree:
    Tallies tallies
    const double* totals
    Py_ssize_t n_nodes

cdef struct Leaf:
    const int32_t* ranks
    const double* weights
    int size
    double total


cdef inline Leaf tally_at(const Tree* tree, int32_t tally) noexcept nogil:
    cdef int32_t start = tree.tallies.starts[tally]
    return Leaf(
        tree.tallies.classes + start, tree.tallies.amounts + start,
        tree.tallies.starts[tally + 1] - start, tree.totals[tally],
    )


cdef inline Leaf leaf_at(const Tree* tree, Py_ssize_t node) noexcept nogil:
    if not 0 <= node < tree.n_nodes:
        return Leaf(NULL, NULL, 0, 0)
    return tally_at(tree, tree.tallies.of_node[node])


cdef inline void add_steps(
    Leaf leaf, const int32_t* bins, bint of_survival, double* steps
) noexcept nogil:
    """The jumps of the Nelson-Aalen hazard, or the drops of the Kaplan-Meier curve. An even rank is
    an event, and the next is being censored at the same time, and so still at risk then."""
    cdef double hazard, alive = 1, at_risk = leaf.total
    cdef int i
    for i in range(leaf.size):
        hazard = leaf.weights[i] / max(at_risk, leaf.weights[i]) * (leaf.ranks[i] % 2 == 0)
        steps[bins[leaf.ranks[i] // 2]] += hazard * alive
        alive *= 1 - hazard * of_survival
        at_risk -= leaf.weights[i]


@cython.final
cdef class Members:
    """Some trees' members, of ranks below `n_ranks`. Any number of threads may share one."""

    cdef Tree* trees
    cdef Py_ssize_t n_trees, n_ranks, n_times
    cdef tuple owned

    def __init__(self, tallies, Py_ssize_t n_ranks):
        self.n_trees, self.n_ranks, self.n_times = len(tallies), n_ranks, (n_ranks + 1) // 2
        self.owned = np.zeros(self.n_trees * sizeof(Tree), np.uint8), *tallies
        self.trees = <Tree*> cnp.PyArray_DATA(self.owned[0])
        for i, tree in enumerate(tallies):
            if tree.classes.view(np.uint32).max(initial=0) >= n_ranks:
                raise ValueError("A rank is out of range.")
            self.trees[i] = Tree(
                tallies_of(tree, tree.amounts, len(tree.of_node)),
                <double*> data_of(tree.totals, cnp.NPY_FLOAT64, len(tree.starts) - 1),
                len(tree.of_node),
            )

    cdef const cnp.npy_intp* checked(self, leaves) except NULL:
        return <cnp.npy_intp*> data_of(leaves, cnp.NPY_INTP, len(leaves) * self.n_trees)

    def quantiles(self, leaves, const double[::1] levels):
        """For each of the ascending levels, the least rank at which the shares reach it; or -1."""
        cdef const cnp.npy_intp* leaf_of = self.checked(leaves)
        result = np.full((len(leaves), len(levels)), -1, np.int32)
        cdef int32_t[:, ::1] out = result
        # A share for each rank, and a bit for each that has one: those then come out in order.
        cdef double[::1] shares = np.zeros(self.n_ranks)
        cdef uint64_t[::1] marks = np.zeros(self.n_ranks // 64 + 1, np.uint64)
        cdef Py_ssize_t row, tree, i, word, level, rank = 0, least, greatest, n_used
        cdef double passed, per_weight
        cdef Leaf leaf
        with nogil:
            for row in range(out.shape[0]):
                least, greatest, n_used, level, passed = self.n_ranks, -64, 0, 0, 0
                for tree in range(self.n_trees):
                    leaf = leaf_at(&self.trees[tree], leaf_of[row * self.n_trees + tree])
                    n_used, per_weight = n_used + (leaf.size > 0), 1 / leaf.total
                    for i in range(leaf.size):
                        rank = leaf.ranks[i]
                        shares[rank] += leaf.weights[i] * per_weight
                        marks[rank >> 6] |= 1ULL << (rank & 63)
                        least, greatest = min(least, rank), max(greatest, rank)
                for word in range(least // 64, greatest // 64 + 1):
                    while marks[word]:
                        rank = 64 * word + lowest_bit(marks[word])
                        marks[word] &= marks[word] - 1
                        passed, shares[rank] = passed + shares[rank], 0
                        while level < out.shape[1] and (
                            rank == greatest or levels[level] * n_used * (1 - TIE) <= passed
                        ):
                            out[row, level] = rank
                            level += 1
        return result

    def tails(self, leaves, const int32_t[::1] ranks):
        """For each row, the lesser of the shares that are at most and at least its own rank."""
        cdef const cnp.npy_intp* leaf_of = self.checked(leaves)
        if len(ranks) != len(leaves):
            raise ValueError("The ranks do not match the rows.")
        cdef double[::1] out = np.empty(len(leaves))
        cdef Py_ssize_t row, tree, i, n_used
        cdef double at_most, at_least
        cdef Leaf leaf
        with nogil:
            for row in range(out.shape[0]):
                at_most = at_least = n_used = 0
                for tree in range(self.n_trees):
                    leaf = leaf_at(&self.trees[tree], leaf_of[row * self.n_trees + tree])
                    n_used += leaf.size > 0
                    for i in range(leaf.size):
                        at_most += leaf.weights[i] / leaf.total * (leaf.ranks[i] <= ranks[row])
                        at_least += leaf.weights[i] / leaf.total * (leaf.ranks[i] >= ranks[row])
                out[row] = min(at_most, at_least) / n_used if n_used else NAN
        return np.asarray(out)

    def steps(self, leaves, bins, Py_ssize_t n_bins, bint of_survival):
        """For each row, the sum over the trees of the steps that fall into each bin of times."""
        cdef const cnp.npy_intp* leaf_of = self.checked(leaves)
        cdef const int32_t* bin_of = <int32_t*> data_of(bins, cnp.NPY_INT32, self.n_times)
        if bins.view(np.uint32).max() >= n_bins:
            raise ValueError("A bin is out of range.")
        result = np.zeros((len(leaves), n_bins))
        cdef double[:, ::1] out = result
        cdef Py_ssize_t row, tree
        with nogil:
            for row in range(out.shape[0]):
                for tree in range(self.n_trees):
                    add_steps(
                        leaf_at(&self.trees[tree], leaf_of[row * self.n_trees + tree]), bin_of,
                        of_survival, &out[row, 0],
                    )
        return result

    def risks(self, worths):
        """For each tally of the first tree, its hazard's jumps times their time's worth, summed."""
        cdef const double* worth = <double*> data_of(worths, cnp.NPY_FLOAT64, self.n_times)
        cdef double[::1] out = np.zeros(len(self.owned[1].totals))
        cdef Py_ssize_t tally, i
        cdef double at_risk
        cdef Leaf leaf
        with nogil:
            for tally in range(out.shape[0]):
                leaf = tally_at(self.trees, tally)
                at_risk = leaf.total
                for i in range(leaf.size):
                    out[tally] += (leaf.ranks[i] % 2 == 0) * worth[leaf.ranks[i] // 2] * (
                        leaf.weights[i] / max(at_risk, leaf.weights[i])
                    )
                    at_risk -= leaf.weights[i]
        return np.asarray(out)
