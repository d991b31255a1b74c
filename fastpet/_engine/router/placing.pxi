# The router, as a step of the grower's call. The rows that a bag lacks go by their values, in the
# table's order: taking them down with the bag, on its codes, misses the cache in a long table.


@cython.final
cdef class DensePlacer(Placer):
    """For trees that split only the columns of a dense table. Each thread needs its own."""

    cdef Forest forest
    cdef TreeView view
    cdef Job job
    cdef int32_t[::1] rows
    cdef tuple inputs

    def __init__(self, X, bint has_missing, kinds):
        self.inputs = X, kinds
        self.job.X = self.job.block = matrix_of(X)
        if self.job.X.row_starts:
            raise ValueError("The table must be dense.")
        self.n_rows, self.n_features = X.shape
        self.rows = np.empty(min(self.n_rows, <Py_ssize_t> BLOCK_ROWS) + LANES, np.int32)
        self.job.mode = WITH_CATEGORIES if kinds.any() else WITH_MISSING * has_missing
        self.forest.kinds = <uint8_t*> data_of(kinds, cnp.NPY_UINT8, self.n_features)
        self.forest.trees, self.forest.n_trees = &self.view, 1
        self.view.splits.kinds, self.view.takes_rows = self.forest.kinds, True

    cdef int place(self, const Nodes* tree, int32_t* leaves, void* cancel) except -1 nogil:
        cdef Job* job = &self.job
        cdef Py_ssize_t block, row_bytes = self.n_features * (4 if job.X.single else 8)
        self.view.splits.nodes, job.leaves, job.cancel = tree[0], leaves, cancel
        self.forest.narrow, self.forest.largest = tree.narrow, tree.size
        for block in range(parts(self.n_rows, BLOCK_ROWS)):
            job.start = job.first_row = block * BLOCK_ROWS
            job.block.n_rows = min(self.n_rows - job.start, <Py_ssize_t> BLOCK_ROWS)
            job.block.values = <char*> job.X.values + job.start * row_bytes
            run_block(&self.forest, job, &self.rows[0])
        return 0
