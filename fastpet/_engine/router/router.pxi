# Route rows to leaves, and add up what the leaves hold. Compiled once for each instruction set.
#
# The trees go in groups that fit the second-level cache, and the rows stream past each group.
# A few rows go through many trees at once. Either way each row's trees are added in order.

cimport cython
cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN
from libc.stdint cimport int32_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

import numpy as np

from ..arrays cimport (
    Matrix, check_interrupt, data_of, matrix_of, on_a_line, output_of, parts, stored_value, value_t,
)
from ..nodes cimport (
    BY_LEVEL, BY_SUBSET, MAX_SUBSET_LEVELS, NUMERIC, NarrowNode, Nodes, Query, Splits, WideNode,
    feature_of, goes_right, leaf_below, left_child, node_at, node_t, splits_of,
)
from ..tallies cimport Tallies, tallies_of
from ..vectors.simd cimport (
    HAS_WORDS, INT_LANES, MAX_CURSORS, REAL_LANES, ROW_BITS, WORD_LANES, Descent, Reals, Singles,
    Steps, add_if_above, add_terms, counting_from, move_reals, move_singles, prefetch, read_nodes,
    spread, spread_int, spread_single, store_ints, take_steps, truncated,
)

from ..nodes import WIDE

cnp.import_array()

cdef enum:
    TILE = MAX_CURSORS
    CURSORS = 128            # without tiles: they and their rows stay in the first-level cache
    GROUP_NODES = 1 << 15    # with their tallies, about half of a second-level cache
    BLOCK_BYTES = 1 << 23    # of sums, of tiles, or of sparse rows spread out
    BLOCK_ROWS = 1 << 16
    FEATURES_PER_TREE = 16   # past this, making tiles costs more than it saves
    STEPS_BETWEEN_POLLS = 1 << 26

include "descent.pxi"
include "lanes.pxi"
include "adding.pxi"
include "tiles.pxi"
include "trunk.pxi"

cdef struct TreeView:
    Splits splits
    LeafValues values
    Trunk trunks[2]  # for rows without and with missing values, once they are needed

# One call's rows and results. One of the three outputs is set.
cdef struct Job:
    Matrix X
    bint has_missing
    int mode
    char* tiles         # of the current block, or NULL
    double* sums        # [row of the block][padded class]
    cnp.npy_intp* all_leaves  # [row of the call][tree]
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


cdef void copy_rows(
    double* target, int target_stride, const double* source, int source_stride, Py_ssize_t n_rows,
    int width,
) noexcept nogil:
    cdef Py_ssize_t row, i
    for row in range(n_rows):
        for i in range(width):
            target[row * target_stride + i] = source[row * source_stride + i]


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
    cdef int stride          # the same, padded
    cdef bint has_trunks[2]
    cdef const uint8_t* kinds
    cdef bint narrow
    cdef bint has_categories
    cdef bint is_oblique
    cdef list owned

    def __init__(self, splits, kinds, values=(), int n_columns=0, bint pools=False):
        """Take each tree's splits and leaf values. If it `pools`, a row's sums have a second half,
        of the amounts undivided."""
        cdef Py_ssize_t i
        self.n_trees, self.n_features = len(splits), len(kinds)
        self.width = n_columns * (1 + pools)
        self.stride = padded(self.width)
        self.kinds = <uint8_t*> data_of(kinds, cnp.NPY_UINT8, self.n_features)
        for i in range(self.n_features):
            self.has_categories |= self.kinds[i] != NUMERIC
        self.narrow = all([tree.nodes.itemsize == sizeof(NarrowNode) for tree in splits])
        if not self.narrow:
            splits = [tree._replace(nodes=tree.nodes.astype(WIDE, copy=False)) for tree in splits]
        views = np.zeros(self.n_trees * sizeof(TreeView), np.uint8)
        self.owned = [views, kinds, *splits, *values]
        self.trees = <TreeView*> cnp.PyArray_DATA(views)
        for i in range(self.n_trees):
            self.trees[i].splits = splits_of(splits[i], kinds)
            self.largest = max(self.largest, self.trees[i].splits.nodes.size)
            self.is_oblique |= len(splits[i].terms) > 0
        if n_columns:
            self.read_values(values, n_columns * pools)

    cdef double* own_zeros(self, Py_ssize_t size) except NULL:
        zeros = np.zeros(size + 8)
        self.owned.append(zeros)
        return <double*> on_a_line(zeros)

    cdef read_values(self, all_values, int pooled_at):
        tallies, amounts, divisors = zip(*all_values)
        cdef LeafValues* values
        cdef Py_ssize_t i, n_tallies, size = self.stride * sum([len(x.totals) for x in tallies])
        cdef bint is_dense = self.width <= DENSE_WIDTH and 8 * size <= DENSE_BYTES
        cdef double* zeros = self.own_zeros(size) if is_dense else NULL
        for i in range(self.n_trees):
            values, n_tallies = &self.trees[i].values, len(tallies[i].totals)
            values.tallies = tallies_of(tallies[i], amounts[i], self.trees[i].splits.nodes.size)
            values.totals = <double*> data_of(tallies[i].totals, cnp.NPY_FLOAT64, n_tallies)
            values.shares, values.pooled_at = values.tallies.amounts, pooled_at
            if divisors[i] is not None:
                divide_amounts(
                    values, n_tallies, <double*> data_of(divisors[i], cnp.NPY_FLOAT64, n_tallies),
                    self.own_zeros(len(amounts[i])),
                )
            if is_dense:
                fill_table(values, n_tallies, self.stride, zeros)
                zeros += values.table_size

    cdef lay_trunks(self, bint has_missing):
        """It keeps the GIL throughout, so no other thread sees them half laid."""
        cdef Hop hops[MAX_HOPS]
        cdef double[::1] covers = np.zeros(self.largest + 1)
        cdef TreeView* tree
        cdef Trunk trunk
        cdef Py_ssize_t i
        for i in range(self.n_trees):
            tree = &self.trees[i]
            find_covers(&tree.splits.nodes, &tree.values, &covers[0])
            trunk = lay_trunk(&tree.splits.nodes, &covers[0], self.kinds, has_missing, hops)
            copy = (<char*> hops)[:trunk.n_hops * sizeof(Hop)]
            self.owned.append(copy)
            trunk.hops = <const Hop*> <char*> copy
            tree.trunks[has_missing] = trunk
        self.has_trunks[has_missing] = True

    cdef void route(
        self, const Job* job, const Matrix* block, const int32_t* rows, int n_rows,
        const TreeView* trees, int n_trees, int32_t* leaves,
    ) noexcept nogil:
        """Find the leaves of some of a block's rows in some trees, as `leaves[tree][row]`."""
        cdef Cursors cursors
        cdef size_t places[CURSORS]
        cdef Py_ssize_t tree, i, row_bytes = block.n_features * (4 if block.single else 8)
        cdef const char* values = <const char*> block.values
        cdef size_t root, node_shift = not self.narrow
        cdef Query query = Query(block, 0, -1, 0)
        cdef const TreeView* view
        if self.is_oblique:
            for i in range(n_trees * n_rows):
                view, query.row = &trees[i // n_rows], rows[i % n_rows]
                leaves[i] = leaf_below(&view.splits, 0, &query)
            return
        if fills_lanes(block, rows, n_rows, self.largest):
            for tree in range(n_trees):
                descend_rows(
                    &trees[tree].splits.nodes, block, rows, n_rows, self.kinds, job.mode,
                    leaves + tree * n_rows,
                )
            return
        for tree in range(n_trees):
            root = place_of(trees[tree].splits.nodes.data)
            for i in range(n_rows):
                cursors.nodes[tree * n_rows + i] = root
                cursors.rows[tree * n_rows + i] = values + rows[i] * row_bytes
        cursors.count = n_trees * n_rows
        descend(&cursors, places, self.kinds, job.mode, self.narrow, block.single)
        for tree in range(n_trees):
            root = place_of(trees[tree].splits.nodes.data)
            for i in range(tree * n_rows, (tree + 1) * n_rows):
                leaves[i] = (places[i] - root) >> node_shift

    cdef void report(
        self, const Job* job, Py_ssize_t first_row, const int32_t* rows, int n_rows,
        Py_ssize_t tree, const int32_t* leaves,
    ) noexcept nogil:
        cdef double* sums
        cdef Py_ssize_t i
        if job.sums:
            sums = job.sums + <Py_ssize_t> rows[0] * self.stride
            add_values(&self.trees[tree].values, leaves, n_rows, sums, self.stride)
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
            tree, size = &self.trees[end], self.trees[end].splits.nodes.size
            if end > first and n_nodes + size >= GROUP_NODES:
                break
            if size < 16 * n_rows:
                prefetch_bytes(tree.splits.nodes.data, size * (8 if self.narrow else 16))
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
        cdef int32_t leaves[CURSORS]
        cdef Py_ssize_t i, n_trees, row_bytes = block.n_features * (4 if block.single else 8)
        for i in range(n_rows if row_bytes <= 256 else 0):
            prefetch_bytes(<const char*> block.values + rows[i] * row_bytes, row_bytes)
        while tree < end_tree:
            n_trees = min(CURSORS // n_rows, end_tree - tree)
            self.route(job, block, rows, n_rows, self.trees + tree, n_trees, leaves)
            for i in range(n_trees):
                self.report(job, first_row, rows, n_rows, tree + i, leaves + i * n_rows)
            tree += n_trees

    cdef void run_tile(
        self, const Job* job, const int32_t* rows, int n_rows, Py_ssize_t tree, Py_ssize_t end_tree
    ) noexcept nogil:
        cdef int32_t leaves[TILE]
        cdef const char* tile = job.tiles + rows[0] * self.n_features * (4 if self.narrow else 8)
        cdef const TreeView* view
        cdef Py_ssize_t i
        for i in range(tree, end_tree):
            view = &self.trees[i]
            route_tile(
                &view.splits.nodes, &view.trunks[job.has_missing], tile, n_rows, self.kinds,
                job.mode, leaves,
            )
            self.report(job, 0, rows, n_rows, i, leaves)

    cdef int run_block(
        self, const Job* job, const Matrix* block, Py_ssize_t first_row, int32_t* rows,
        Py_ssize_t* steps, void* cancel,
    ) except -1 nogil:
        cdef Py_ssize_t end_tree, tree = 0
        cdef const int32_t* some
        cdef int part, i, size, n_rows = 0, at_once = TILE if job.tiles else CURSORS
        for i in range(block.n_rows):
            rows[n_rows] = i
            n_rows += job.leaves == NULL or job.leaves[first_row + i] < 0
        while tree < self.n_trees:
            end_tree = self.fetch_group(tree, n_rows)
            for part in range(parts(n_rows, at_once)):
                size, some = min(n_rows - part * at_once, at_once), rows + part * at_once
                if job.tiles:
                    self.run_tile(job, some, size, tree, end_tree)
                else:
                    self.run_rows(job, block, first_row, some, size, tree, end_tree)
                # The depth is unknown; this allows for a tree far deeper than a balanced one.
                steps[0] += size * (end_tree - tree) * (64 + self.largest // 256)
                if steps[0] > STEPS_BETWEEN_POLLS:
                    steps[0] = 0
                    with gil:
                        check_interrupt(<object> cancel)
            tree = end_tree
        return 0

    cdef bint repays_tiles(self, Py_ssize_t n_rows) noexcept:
        return (
            n_rows >= TILE // 4 and not self.is_oblique and self.largest < MAX_NODES
            and self.n_features <= min(FEATURES_PER_TREE * self.n_trees, BLOCK_BYTES // TILE // 8)
        )

    cdef run(self, Job* job, Py_ssize_t start, Py_ssize_t end, cancel):
        cdef Matrix block = job.X
        if block.n_features != self.n_features or not 0 <= start <= end <= block.n_rows:
            raise ValueError("The rows do not fit these trees.")
        job.mode = max(WITH_CATEGORIES * self.has_categories, WITH_MISSING * job.has_missing)

        cdef bint is_sparse = block.row_starts != NULL
        cdef bint is_tiled = job.sums and not is_sparse and self.repays_tiles(end - start)
        cdef Py_ssize_t row_bytes = self.n_features * (4 if block.single else 8)
        cdef Py_ssize_t tile_bytes = TILE * self.n_features * (4 if self.narrow else 8)
        cdef Py_ssize_t spread_bytes = 0, block_rows = min(end - start, <Py_ssize_t> BLOCK_ROWS)
        block_rows = min(block_rows, max(BLOCK_BYTES // 8 // max(self.stride, 1), 1))
        if is_sparse:
            block_rows = min(block_rows, max(BLOCK_BYTES // row_bytes, 1))
            spread_bytes = block_rows * row_bytes
        elif is_tiled:
            block_rows = min(block_rows, BLOCK_BYTES // tile_bytes * TILE)
            spread_bytes = parts(block_rows, TILE) * tile_bytes
            if not self.has_trunks[job.has_missing]:
                self.lay_trunks(job.has_missing)

        cdef Py_ssize_t first = start, steps = 0
        cdef double* sums = job.sums
        cdef size_t sums_bytes = 64 * parts(block_rows * self.stride, 8)
        cdef size_t rows_bytes = 64 * parts(block_rows, 16)
        scratch = np.zeros(sums_bytes + rows_bytes + spread_bytes + 64, np.uint8)
        cdef char* memory = <char*> on_a_line(scratch)
        cdef char* dense = memory + sums_bytes + rows_bytes
        job.sums, job.tiles = <double*> memory if sums else NULL, dense if is_tiled else NULL
        block.row_starts = NULL
        with nogil:
            while start < end:
                block.n_rows = min(end - start, block_rows)
                block.values = dense if is_sparse else <char*> job.X.values + start * row_bytes
                if is_sparse:
                    scatter(&job.X, start, start + block.n_rows, dense, False)
                if is_tiled:
                    fill_tiles(&block, job.tiles, self.narrow)
                if sums:
                    copy_rows(job.sums, self.stride, sums, self.width, block.n_rows, self.width)
                self.run_block(
                    job, &block, start - first, <int32_t*> (memory + sums_bytes), &steps,
                    <void*> cancel,
                )
                if sums:
                    copy_rows(sums, self.width, job.sums, self.stride, block.n_rows, self.width)
                    sums += block.n_rows * self.width
                if is_sparse:
                    scatter(&job.X, start, start + block.n_rows, dense, True)
                start += block.n_rows

    def add_leaves(self, X, bint has_missing, sums, Py_ssize_t start, Py_ssize_t end, cancel=None):
        cdef Job job = Job(matrix_of(X), has_missing, PLAIN, NULL, NULL, NULL, NULL)
        if not self.width:
            raise ValueError("This router has no leaf values.")
        job.sums = <double*> output_of(sums, cnp.NPY_FLOAT64, (end - start) * self.width)
        self.run(&job, start, end, cancel)

    def find_leaves(
        self, X, bint has_missing, leaves, Py_ssize_t start, Py_ssize_t end, cancel=None
    ):
        cdef Job job = Job(matrix_of(X), has_missing, PLAIN, NULL, NULL, NULL, NULL)
        size = (end - start) * self.n_trees
        job.all_leaves = <cnp.npy_intp*> output_of(leaves, cnp.NPY_INTP, size)
        self.run(&job, start, end, cancel)

    def complete_leaves(self, X, bint has_missing, leaves, cancel=None):
        cdef Job job = Job(matrix_of(X), has_missing, PLAIN, NULL, NULL, NULL, NULL)
        if self.n_trees != 1:
            raise ValueError("Leaves are completed one tree at a time.")
        job.leaves = <int32_t*> output_of(leaves, cnp.NPY_INT32, job.X.n_rows)
        self.run(&job, 0, job.X.n_rows, cancel)
