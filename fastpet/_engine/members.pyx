"""Readouts of leaves that keep their members: a tally whose classes are ranks of the target.

Each takes rows by trees of leaves, where -1 leaves that tree out for that row. A row with no tree
gets NaN. A member weighs its share of its leaf, averaged over the trees (Meinshausen, 2006).
"""

cimport cython
cimport numpy as cnp
from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint64_t

import numpy as np

from .arrays cimport check_interrupt, data_of
from .tallies cimport Tallies, tallies_of
from .vectors.scalars cimport lowest_bit

cnp.import_array()

cdef enum:
    WORK_BETWEEN_POLLS = 1 << 22  # members read between two looks for Ctrl-C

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


# The members of several leaves together: a share for each rank, a bit for each that has one, and a
# bit for each word of those bits, so that listing them costs by the members and not by the ranks.
cdef struct Pool:
    double* shares
    uint64_t* marks
    uint64_t* marked_words
    int32_t* ranks  # room for them in order
    double* weights

cdef inline int take_lowest(uint64_t* bits) noexcept nogil:
    cdef int lowest = lowest_bit(bits[0])
    bits[0] &= bits[0] - 1
    return lowest


# In survival, a rank is a time's number times the number of kinds, plus a kind: each cause, then
# being censored, and then entering. So a row is at risk at the time when it leaves, and not at the
# one when it enters.
cdef struct Kinds:
    int n_causes
    int count


cdef inline double at_risk_at_first(Leaf leaf, Kinds kinds) noexcept nogil:
    """A row that enters late is two members, of which the leaf's total counts both."""
    cdef int i
    cdef double entering = 0
    for i in range(leaf.size if kinds.count > kinds.n_causes + 1 else 0):
        entering += leaf.weights[i] * (leaf.ranks[i] % kinds.count > kinds.n_causes)
    return leaf.total - 2 * entering


cdef inline void add_steps(
    Leaf leaf, Kinds kinds, const int32_t* bins, int64_t first, bint of_incidence, double* steps
) noexcept nogil:
    """Each cause's jumps in the Nelson-Aalen hazard, or in the Aalen-Johansen incidence, as bins by
    causes. An incidence jumps by the hazard's jump times the share that has had no event yet."""
    cdef double weight, hazard, alive = 1, at_risk = at_risk_at_first(leaf, kinds)
    cdef double were_alive = 1, were_at_risk = 0  # just before the present time
    cdef int i, kind, time = -1
    for i in range(leaf.size):
        if leaf.ranks[i] // kinds.count != time:
            time, were_alive, were_at_risk = leaf.ranks[i] // kinds.count, alive, at_risk
        kind, weight = leaf.ranks[i] - time * kinds.count, leaf.weights[i]
        if kind < kinds.n_causes and time >= first:
            hazard = were_alive * weight / max(were_at_risk, weight)
            steps[<Py_ssize_t> bins[time] * kinds.n_causes + kind] += hazard
            alive = max(alive - hazard * of_incidence, 0)
        at_risk += weight if kind > kinds.n_causes else -weight


@cython.final
cdef class MemberReader:
    """Some trees' members, of ranks below `n_ranks`. Any number of threads may share one."""

    cdef Tree* trees
    cdef Py_ssize_t n_trees, n_ranks
    cdef tuple owned

    def __init__(self, tallies, Py_ssize_t n_ranks):
        self.n_trees, self.n_ranks = len(tallies), n_ranks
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

    cdef list new_pool(self, Pool* pool):
        """Return its memory."""
        memory = [np.zeros(self.n_ranks + 1, x) for x in (float, "u8", np.int32, float, "u8")]
        pool.shares = <double*> cnp.PyArray_DATA(memory[0])
        pool.marks = <uint64_t*> cnp.PyArray_DATA(memory[1])
        pool.ranks = <int32_t*> cnp.PyArray_DATA(memory[2])
        pool.weights = <double*> cnp.PyArray_DATA(memory[3])
        pool.marked_words = <uint64_t*> cnp.PyArray_DATA(memory[4])
        return memory

    cdef Leaf pooled(self, const cnp.npy_intp* leaves, Pool pool) noexcept nogil:
        """One row's leaves as one, in which each has a weight of 1. It leaves the pool empty."""
        cdef Py_ssize_t tree, i, part, word, rank
        cdef Leaf leaf, found = Leaf(pool.ranks, pool.weights, 0, 0)
        cdef double per_weight
        for tree in range(self.n_trees):
            leaf = leaf_at(&self.trees[tree], leaves[tree])
            found.total, per_weight = found.total + (leaf.size > 0), 1 / leaf.total
            for i in range(leaf.size):
                rank = leaf.ranks[i]
                pool.shares[rank] += leaf.weights[i] * per_weight
                pool.marks[rank >> 6] |= 1ULL << (rank & 63)
                pool.marked_words[rank >> 12] |= 1ULL << (rank >> 6 & 63)
        for part in range((self.n_ranks >> 12) + 1):
            while pool.marked_words[part]:
                word = 64 * part + take_lowest(&pool.marked_words[part])
                while pool.marks[word]:
                    rank = 64 * word + take_lowest(&pool.marks[word])
                    pool.ranks[found.size], pool.weights[found.size] = rank, pool.shares[rank]
                    pool.shares[rank] = 0
                    found.size += 1
        return found

    cdef int poll(self, const cnp.npy_intp* leaves, Py_ssize_t* work, cancel) except -1 nogil:
        """Add one row's members to the work, and look for Ctrl-C once that is much."""
        cdef Py_ssize_t tree
        for tree in range(self.n_trees):
            work[0] += leaf_at(&self.trees[tree], leaves[tree]).size
        if work[0] > WORK_BETWEEN_POLLS:
            work[0] = 0
            with gil:
                check_interrupt(cancel)
        return 0

    def quantiles(self, leaves, const double[::1] levels, cancel=None):
        """For each of the ascending levels, the least rank at which the shares reach it; or -1."""
        cdef const cnp.npy_intp* leaf_of = self.checked(leaves)
        result = np.full((len(leaves), len(levels)), -1, np.int32)
        cdef int32_t[:, ::1] out = result
        cdef Pool pool
        _memory = self.new_pool(&pool)
        cdef Py_ssize_t row, i, level, work = 0
        cdef double passed
        cdef Leaf leaf
        with nogil:
            for row in range(out.shape[0]):
                self.poll(leaf_of + row * self.n_trees, &work, cancel)
                leaf, level, passed = self.pooled(leaf_of + row * self.n_trees, pool), 0, 0
                for i in range(leaf.size):
                    passed += leaf.weights[i]
                    while level < out.shape[1] and (
                        i == leaf.size - 1 or levels[level] * leaf.total * (1 - TIE) <= passed
                    ):
                        out[row, level] = leaf.ranks[i]
                        level += 1
        return result

    def tails(self, leaves, const int32_t[::1] ranks, cancel=None):
        """For each row, the lesser of the shares that are at most and at least its own rank."""
        cdef const cnp.npy_intp* leaf_of = self.checked(leaves)
        if len(ranks) != len(leaves):
            raise ValueError("The ranks do not match the rows.")
        cdef double[::1] out = np.empty(len(leaves))
        cdef Py_ssize_t row, tree, i, n_used, work = 0
        cdef double at_most, at_least
        cdef Leaf leaf
        with nogil:
            for row in range(out.shape[0]):
                self.poll(leaf_of + row * self.n_trees, &work, cancel)
                at_most = at_least = n_used = 0
                for tree in range(self.n_trees):
                    leaf = leaf_at(&self.trees[tree], leaf_of[row * self.n_trees + tree])
                    n_used += leaf.size > 0
                    for i in range(leaf.size):
                        at_most += leaf.weights[i] / leaf.total * (leaf.ranks[i] <= ranks[row])
                        at_least += leaf.weights[i] / leaf.total * (leaf.ranks[i] >= ranks[row])
                out[row] = min(at_most, at_least) / n_used if n_used else NAN
        return np.asarray(out)

    cdef Kinds kinds_of(self, int n_causes, bint has_entries) except *:
        if not 0 < n_causes < self.n_ranks or self.n_ranks % (n_causes + 1 + has_entries):
            raise ValueError("The ranks do not fit these causes.")
        return Kinds(n_causes, n_causes + 1 + has_entries)

    def steps(
        self, leaves, bins, int n_bins, int n_causes, bint has_entries, bint of_incidence,
        const int64_t[::1] firsts, cancel=None,
    ):
        """The steps that fall into each bin of times, as rows by bins by causes.

        They are the mean of the leaves' steps. But where rows enter late, a leaf has nobody at risk
        for much of the time, so they are the steps of all the leaves' members together.
        A row's curve starts afresh at the time whose number is in `firsts`.
        """
        cdef Kinds kinds = self.kinds_of(n_causes, has_entries)
        cdef const cnp.npy_intp* leaf_of = self.checked(leaves)
        cdef const int32_t* bin_of = <int32_t*> data_of(
            bins, cnp.NPY_INT32, self.n_ranks // kinds.count
        )
        if n_bins < 1 or bins.view(np.uint32).max() >= n_bins or len(firsts) != len(leaves):
            raise ValueError("A bin is out of range.")
        result = np.zeros((len(leaves), n_bins, n_causes))
        cdef double[:, :, ::1] out = result
        cdef Pool pool
        _memory = self.new_pool(&pool)
        cdef Py_ssize_t row, tree, work = 0
        cdef Leaf leaf
        with nogil:
            for row in range(out.shape[0]):
                self.poll(leaf_of + row * self.n_trees, &work, cancel)
                for tree in range(1 if has_entries else self.n_trees):
                    if has_entries:
                        leaf = self.pooled(leaf_of + row * self.n_trees, pool)
                    else:
                        leaf = leaf_at(&self.trees[tree], leaf_of[row * self.n_trees + tree])
                    add_steps(leaf, kinds, bin_of, firsts[row], of_incidence, &out[row, 0, 0])
        return result if has_entries else result / self.n_trees

    def risks(self, worths, int n_causes):
        """For each tally of the first tree, its hazard's jumps times their time's worth, summed.
        No row may enter late."""
        cdef int i, time, n_kinds = self.kinds_of(n_causes, False).count
        cdef const double* worth = <double*> data_of(
            worths, cnp.NPY_FLOAT64, self.n_ranks // n_kinds
        )
        cdef double[::1] out = np.zeros(len(self.owned[1].totals))
        cdef Py_ssize_t tally
        cdef double at_risk, were_at_risk = 0
        cdef Leaf leaf
        with nogil:
            for tally in range(out.shape[0]):
                leaf = tally_at(self.trees, tally)
                at_risk, time = leaf.total, -1
                for i in range(leaf.size):
                    if leaf.ranks[i] // n_kinds != time:
                        time, were_at_risk = leaf.ranks[i] // n_kinds, at_risk
                    out[tally] += (leaf.ranks[i] - time * n_kinds < n_causes) * worth[time] * (
                        leaf.weights[i] / max(were_at_risk, leaf.weights[i])
                    )
                    at_risk -= leaf.weights[i]
        return np.asarray(out)
