# The router, as a step of the grower's call. The rows that a bag lacks go by their values, in the
# table's order: taking them down with the bag, on its codes, misses the cache in a long table.

cdef enum:
    PLACED_TILES = 16  # at a time, which stay in the cache


@cython.final
cdef class DensePlacer(Placer):
    """For trees without combinations, on a dense table. Each thread needs its own."""

    cdef Forest forest
    cdef TreeView view
    cdef Job job
    cdef const void* lone_leaves[2]
    cdef int32_t[::1] rows
    cdef object X, kinds, recoder, tiles

    def __init__(self, X, bint has_missing, kinds):
        self.X, self.kinds, self.tiles = X, kinds, np.empty(0)
        self.job.X = self.job.block = matrix_of(X)
        if self.job.X.row_starts:
            raise ValueError("The table must be dense.")
        self.n_rows, self.n_features = X.shape
        self.rows = np.empty(min(self.n_rows, <Py_ssize_t> BLOCK_ROWS) + LANES, np.int32)
        self.job.mode = WITH_CATEGORIES if kinds.any() else WITH_MISSING * has_missing
        self.forest.kinds = <uint8_t*> data_of(kinds, cnp.NPY_UINT8, self.n_features)
        self.forest.trees, self.forest.n_trees, self.view.takes_tiles = &self.view, 1, True
        self.lone_leaves[0] = nodes_of(WIDE_LEAF).data
        self.lone_leaves[1] = nodes_of(NARROW_LEAF).data
        self.recode_as(None)

    def recode_as(self, splits):
        """The next trees have the recodings of these splits, or none."""
        memset(&self.view.splits, 0, sizeof(Splits))
        self.view.splits.kinds, self.job.tiles = self.forest.kinds, <char*> NULL
        if splits is not None:
            self.recoder = splits, splits.feature_kinds(self.kinds)
            self.view.splits = splits_of(splits, self.recoder[1])
        self.n_recodings = self.view.splits.n_recodings
        self.view.takes_rows = not self.n_recodings
        self.forest.tile_width = self.n_features + self.n_recodings
        if self.n_recodings and self.forest.tile_width <= RECODED_WORTH * FEATURES_PER_TREE:
            size = PLACED_TILES * TILE * self.forest.tile_width + 8
            self.tiles = self.tiles if len(self.tiles) >= size else np.empty(size)
            self.job.tiles = <char*> on_a_line(self.tiles)

    cdef int place(self, const Nodes* tree, int32_t* leaves, void* cancel) except -1 nogil:
        cdef Job* job = &self.job
        cdef Py_ssize_t block, row_bytes = self.n_features * (4 if job.X.single else 8)
        cdef Py_ssize_t block_rows = PLACED_TILES * TILE if job.tiles else BLOCK_ROWS
        self.view.splits.nodes, job.leaves, job.cancel = tree[0], leaves, cancel
        self.forest.narrow, self.forest.largest = tree.narrow, tree.size
        self.forest.lone_leaf = self.lone_leaves[tree.narrow]
        for block in range(parts(self.n_rows, block_rows)):
            job.start = job.first_row = block * block_rows
            job.block.n_rows = min(self.n_rows - job.start, block_rows)
            job.block.values = <char*> job.X.values + job.start * row_bytes
            run_block(&self.forest, job, &self.rows[0])
        return 0
