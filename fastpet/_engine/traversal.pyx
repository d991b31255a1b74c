"""Route rows to leaves, and add up what the leaves hold.

The trees go in groups that fit the second-level cache, and the rows stream past each group.
A few rows go through many trees at once. Either way each row's trees are added in order.
"""

cimport cython
cimport numpy as cnp
from cpython.mem cimport PyMem_RawCalloc, PyMem_RawFree, PyMem_RawMalloc
from libc.stdint cimport int32_t, uint8_t

import numpy as np

from .common cimport (
    BY_LEVEL, BY_SUBSET, NUMERIC, Matrix, NarrowNode, Term, WideNode, check_interrupt, data_of,
    matrix_of, node_t, output_of, parts, stored_value, value_t,
)
from .nodes cimport Nodes, Query, leaf_below, nodes_of
from .simd cimport add_if_above, add_pair, prefetch, truncated
from .tallies cimport Tallies, tallies_of

from .nodes import WIDE

cnp.import_array()

cdef enum:
    CURSORS = 128            # at a time: they and their rows stay in the first-level cache
    GROUP_NODES = 1 << 15    # with their tallies, about half of a second-level cache
    SPARSE_BYTES = 1 << 23   # of sparse rows spread out; only their stored values are touched
    BLOCK_ROWS = 1 << 16
    STEPS_BETWEEN_POLLS = 1 << 26

include "descent.pxi"
include "adding.pxi"

cdef struct TreeView:
    Nodes nodes
    const Term* terms
    int n_terms  # 0 without oblique splits
    LeafValues values

# One call's rows and results. One of the three outputs is set; it starts at the call's first row.
cdef struct Job:
    Matrix X
    int mode
    double* sums        # [row][class]
    int width
    cnp.npy_intp* all_leaves  # [row][tree]
    int32_t* leaves     # [row], in the first tree; only rows at -1 are routed


cdef void scatter(
    const Matrix* X, Py_ssize_t start, Py_ssize_t stop, void* dense, bint erase
) noexcept nogil:
    """Write sparse rows into a block of zeros, or take them out again."""
    cdef Py_ssize_t row, index, cell
    cdef double value
    for row in range(start, stop):
        for index in range(X.row_starts[row], X.row_starts[row + 1]):
            cell = (row - start) * X.n_features + X.features[index]
            value = 0 if erase else stored_value(X, index)
            if X.single:
                (<float*> dense)[cell] = <float> value
            else:
                (<double*> dense)[cell] = value


cdef inline void prefetch_bytes(const void* data, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(parts(size + (<size_t> data & 63), 64)):
        prefetch(<const char*> data + 64 * line)


@cython.final
cdef class Router:
    """Trees, checked once and ready to take rows. Any number of threads may share one."""

    cdef TreeView* trees
    cdef Py_ssize_t n_trees
    cdef Py_ssize_t n_features
    cdef Py_ssize_t largest  # nodes in a tree
    cdef int width           # of a row's sums; 0 if it only finds leaves
    cdef const uint8_t* kinds
    cdef bint narrow
    cdef bint has_categories
    cdef bint is_oblique
    cdef list owned

    def __init__(
        self, nodes, terms, kinds, tallies=(), amounts=(), divisors=(), int n_classes=0,
        bint pools=False,
    ):
        """Take a list of each kind of array, with an item for each tree. If it `pools`, a row's
        sums have a second half, of the amounts undivided."""
        cdef TreeView* tree
        cdef Py_ssize_t i
        self.n_trees, self.n_features = len(nodes), len(kinds)
        self.width = n_classes * (1 + pools)
        self.kinds = <uint8_t*> data_of(kinds, cnp.NPY_UINT8, self.n_features)
        for i in range(self.n_features):
            self.has_categories |= self.kinds[i] != NUMERIC
        self.narrow = all([tree_nodes.itemsize == sizeof(NarrowNode) for tree_nodes in nodes])
        if not self.narrow:
            nodes = [tree_nodes.astype(WIDE, copy=False) for tree_nodes in nodes]
        views = np.zeros(self.n_trees * sizeof(TreeView), np.uint8)
        self.owned = [views, kinds, *nodes, *terms, *tallies, *amounts, *divisors]
        self.trees = <TreeView*> cnp.PyArray_DATA(views)
        for i in range(self.n_trees):
            tree = &self.trees[i]
            tree.nodes = nodes_of(nodes[i])
            self.largest = max(self.largest, tree.nodes.size)
            if len(terms[i]):
                tree.terms = <Term*> data_of(terms[i], cnp.NPY_VOID, terms[i].size)
                tree.n_terms, self.is_oblique = terms[i].shape[1], True
        if n_classes:
            self.read_values(tallies, amounts, divisors, n_classes * pools)

    cdef read_values(self, tallies, amounts, divisors, int pooled_at):
        cdef LeafValues* values
        cdef Py_ssize_t i, n_tallies
        cdef double* zeros = NULL
        size = self.width * sum([len(table.totals) for table in tallies])
        if self.width <= DENSE_WIDTH and 8 * size <= DENSE_BYTES:
            self.owned.append(np.zeros(size))
            zeros = <double*> output_of(self.owned[len(self.owned) - 1], cnp.NPY_FLOAT64, size)
        for i in range(self.n_trees):
            values, n_tallies = &self.trees[i].values, len(tallies[i].totals)
            values.tallies = tallies_of(tallies[i], amounts[i], self.trees[i].nodes.size)
            values.pooled_at = pooled_at
            if divisors[i] is not None:
                values.divisors = <double*> data_of(divisors[i], cnp.NPY_FLOAT64, n_tallies)
            if zeros:
                fill_table(values, n_tallies, self.width, zeros)
                zeros += values.table_size

    cdef void route(
        self, const Job* job, const Matrix* block, const int32_t* rows, int n_rows,
        const TreeView* trees, int n_trees, size_t* leaves,
    ) noexcept nogil:
        """Find the leaves of some of a block's rows in some trees, as `leaves[tree][row]`."""
        cdef Cursors cursors
        cdef Py_ssize_t tree, i, row_bytes = block.n_features * (4 if block.single else 8)
        cdef const char* values = <const char*> block.values
        cdef size_t root, node_shift = not self.narrow
        cdef Query query = Query(block, self.kinds, 0, -1, 0)
        cdef const TreeView* view
        if self.is_oblique:
            for i in range(n_trees * n_rows):
                view, query.row = &trees[i // n_rows], rows[i % n_rows]
                leaves[i] = leaf_below(&view.nodes, view.terms, view.n_terms, 0, &query)
            return
        for tree in range(n_trees):
            root = place_of(trees[tree].nodes.data)
            for i in range(n_rows):
                cursors.nodes[tree * n_rows + i] = root
                cursors.rows[tree * n_rows + i] = values + rows[i] * row_bytes
        cursors.count = n_trees * n_rows
        descend(&cursors, leaves, self.kinds, job.mode, self.narrow, block.single)
        for tree in range(n_trees):
            root = place_of(trees[tree].nodes.data)
            for i in range(tree * n_rows, (tree + 1) * n_rows):
                leaves[i] = (leaves[i] - root) >> node_shift

    cdef void report(
        self, const Job* job, Py_ssize_t first_row, const int32_t* rows, int n_rows,
        Py_ssize_t tree, const size_t* leaves,
    ) noexcept nogil:
        cdef double* sums
        cdef Py_ssize_t i
        if job.sums:
            sums = job.sums + (first_row + rows[0]) * job.width
            add_values(&self.trees[tree].values, leaves, n_rows, sums, job.width)
        elif job.leaves:
            for i in range(n_rows):
                job.leaves[first_row + rows[i]] = leaves[i]
        else:
            for i in range(n_rows):
                job.all_leaves[(first_row + rows[i]) * self.n_trees + tree] = leaves[i]

    cdef Py_ssize_t fetch_group(self, Py_ssize_t first, int n_rows) noexcept nogil:
        """Return the end of the group of trees that starts at `first`. If the rows will visit
        most of it, fetch it in bulk rather than miss it one line at a time."""
        cdef Py_ssize_t size, end = first, n_nodes = 0
        cdef const TreeView* tree
        if 2 * n_rows <= CURSORS:
            return self.n_trees
        while end < self.n_trees:
            tree, size = &self.trees[end], self.trees[end].nodes.size
            if end > first and n_nodes + size >= GROUP_NODES:
                break
            if size < 16 * n_rows:
                prefetch_bytes(tree.nodes.data, size * (8 if self.narrow else 16))
                if self.width:
                    prefetch_bytes(tree.values.tallies.of_node, size * sizeof(int32_t))
                    prefetch_bytes(tree.values.table, tree.values.table_size * sizeof(double))
            n_nodes += size
            end += 1
        return end

    cdef void run_rows(
        self, const Job* job, const Matrix* block, Py_ssize_t first_row, const int32_t* rows,
        int n_rows, Py_ssize_t tree, Py_ssize_t end_tree,
    ) noexcept nogil:
        """Take at most CURSORS rows through a group of trees."""
        cdef size_t leaves[CURSORS]
        cdef Py_ssize_t i, n_trees, row_bytes = block.n_features * (4 if block.single else 8)
        for i in range(n_rows if row_bytes <= 256 else 0):
            prefetch_bytes(<const char*> block.values + rows[i] * row_bytes, row_bytes)
        while tree < end_tree:
            n_trees = min(CURSORS // n_rows, end_tree - tree)
            self.route(job, block, rows, n_rows, self.trees + tree, n_trees, leaves)
            for i in range(n_trees):
                self.report(job, first_row, rows, n_rows, tree + i, leaves + i * n_rows)
            tree += n_trees

    cdef int run_block(
        self, const Job* job, const Matrix* block, Py_ssize_t first_row, int32_t* rows,
        Py_ssize_t* steps, void* stop,
    ) except -1 nogil:
        cdef Py_ssize_t end_tree, tree = 0
        cdef int part, i, size, n_rows = 0
        for i in range(block.n_rows):
            rows[n_rows] = i
            n_rows += job.leaves == NULL or job.leaves[first_row + i] < 0
        while tree < self.n_trees:
            end_tree = self.fetch_group(tree, n_rows)
            for part in range(parts(n_rows, CURSORS)):
                size = min(n_rows - part * CURSORS, CURSORS)
                self.run_rows(job, block, first_row, rows + part * CURSORS, size, tree, end_tree)
                # The depth is unknown; this allows for a tree far deeper than a balanced one.
                steps[0] += size * (end_tree - tree) * (64 + self.largest // 256)
                if steps[0] > STEPS_BETWEEN_POLLS:
                    steps[0] = 0
                    with gil:
                        check_interrupt(<object> stop)
            tree = end_tree
        return 0

    cdef run(self, Job* job, bint has_missing, Py_ssize_t start, Py_ssize_t end, stop):
        cdef Matrix block = job.X
        cdef bint is_sparse = block.row_starts != NULL
        if block.n_features != self.n_features or not 0 <= start <= end <= block.n_rows:
            raise ValueError("The rows do not fit these trees.")
        job.mode = max(WITH_CATEGORIES * self.has_categories, WITH_MISSING * has_missing)

        cdef Py_ssize_t first = start, steps = 0
        cdef Py_ssize_t row_bytes = self.n_features * (4 if block.single else 8)
        cdef Py_ssize_t block_rows = SPARSE_BYTES // row_bytes if is_sparse else <int> BLOCK_ROWS
        block_rows = max(min(block_rows, end - start), 1)
        cdef int32_t* rows = <int32_t*> PyMem_RawMalloc(block_rows * sizeof(int32_t))
        cdef void* dense = PyMem_RawCalloc(block_rows if is_sparse else 0, row_bytes)
        block.row_starts = NULL
        try:
            if rows == NULL or dense == NULL:
                raise MemoryError()
            with nogil:
                while start < end:
                    block.n_rows = min(end - start, block_rows)
                    block.values = dense if is_sparse else <char*> job.X.values + start * row_bytes
                    if is_sparse:
                        scatter(&job.X, start, start + block.n_rows, dense, False)
                    self.run_block(job, &block, start - first, rows, &steps, <void*> stop)
                    if is_sparse:
                        scatter(&job.X, start, start + block.n_rows, dense, True)
                    start += block.n_rows
        finally:
            PyMem_RawFree(rows)
            PyMem_RawFree(dense)

    def add_leaves(self, X, bint has_missing, sums, Py_ssize_t start, Py_ssize_t end, stop=None):
        cdef Job job = Job(matrix_of(X), PLAIN, NULL, self.width, NULL, NULL)
        if not self.width:
            raise ValueError("This router has no leaf values.")
        job.sums = <double*> output_of(sums, cnp.NPY_FLOAT64, (end - start) * self.width)
        self.run(&job, has_missing, start, end, stop)

    def find_leaves(self, X, bint has_missing, leaves, Py_ssize_t start, Py_ssize_t end, stop=None):
        cdef Job job = Job(matrix_of(X), PLAIN, NULL, 0, NULL, NULL)
        size = (end - start) * self.n_trees
        job.all_leaves = <cnp.npy_intp*> output_of(leaves, cnp.NPY_INTP, size)
        self.run(&job, has_missing, start, end, stop)

    def complete_leaves(self, X, bint has_missing, leaves, stop=None):
        cdef Job job = Job(matrix_of(X), PLAIN, NULL, 0, NULL, NULL)
        if self.n_trees != 1:
            raise ValueError("Leaves are completed one tree at a time.")
        job.leaves = <int32_t*> output_of(leaves, cnp.NPY_INT32, job.X.n_rows)
        self.run(&job, has_missing, 0, job.X.n_rows, stop)
