# The Python face of the router: it checks its inputs and owns the memory.

cdef enum:
    WIDE_SHARE = 8  # if under one tree in so many is wide, those go row by row

NARROW_LEAF, WIDE_LEAF = [np.array([(np.inf, 0, 0)], dtype) for dtype in (NARROW, WIDE)]


@cython.final
cdef class Router:
    """Trees, checked once and ready to take rows. Any number of threads may share one."""

    cdef Forest forest
    cdef Py_ssize_t n_features
    cdef bint has_values
    cdef bint has_trunks[2]
    cdef bint has_categories
    cdef bint takes_tiles
    cdef ByteLayout layout
    cdef list owned
    cdef cython.pymutex laying

    def __init__(self, splits, kinds, values=(), int n_columns=0, bint pools=False):
        """Take each tree's splits and leaf values. If it `pools`, a row's sums have a second half,
        of the amounts undivided. Without columns, the values only show where most rows go."""
        cdef Forest* forest = &self.forest
        forest.n_trees, self.n_features = len(splits), len(kinds)
        forest.width = n_columns * (1 + pools)
        forest.stride = padded(forest.width)
        forest.kinds = <uint8_t*> data_of(kinds, cnp.NPY_UINT8, self.n_features)
        n_wide = sum([tree.nodes.itemsize != sizeof(NarrowNode) for tree in splits])
        forest.narrow = WIDE_SHARE * n_wide < forest.n_trees
        if not forest.narrow:
            splits = [tree._replace(nodes=tree.nodes.astype(WIDE, copy=False)) for tree in splits]
        views = np.zeros(forest.n_trees * sizeof(TreeView), np.uint8)
        self.owned = [views, kinds, *splits, *values]
        forest.lone_leaf = nodes_of(NARROW_LEAF if forest.narrow else WIDE_LEAF).data
        forest.trees = <TreeView*> cnp.PyArray_DATA(views)
        self.read_splits(splits, kinds)
        if values:
            self.read_values(values, n_columns * pools)
        elif n_columns:
            raise ValueError("Sums need leaf values.")

    cdef read_splits(self, splits, kinds):
        cdef Forest* forest = &self.forest
        cdef TreeView* tree
        cdef Py_ssize_t i
        for i in range(self.n_features):
            self.has_categories |= forest.kinds[i] != NUMERIC
        for i in range(forest.n_trees):
            tree, feature_kinds = &forest.trees[i], splits[i].feature_kinds(kinds)
            self.owned.append(feature_kinds)
            tree.splits = splits_of(splits[i], feature_kinds)
            tree.takes_tiles = tree.splits.nodes.narrow == forest.narrow
            tree.takes_tiles &= len(splits[i].terms) == 0
            tree.takes_rows = tree.takes_tiles and not tree.splits.n_recodings
            self.takes_tiles |= tree.takes_tiles
            forest.largest = max(forest.largest, tree.splits.nodes.size)
            forest.tile_width = max(forest.tile_width, self.n_features + tree.splits.n_recodings)

    cdef double* own_zeros(self, Py_ssize_t size) except NULL:
        zeros = np.zeros(size + 8)
        self.owned.append(zeros)
        return <double*> on_a_line(zeros)

    cdef read_values(self, all_values, int pooled_at):
        tallies, amounts, divisors = zip(*all_values)
        self.has_values = True
        cdef LeafValues* values
        cdef Py_ssize_t i, n_tallies, size = sum([len(x.totals) for x in tallies])
        size *= self.forest.stride
        cdef bint is_dense = 0 < self.forest.width <= DENSE_WIDTH and 8 * size <= DENSE_BYTES
        cdef double* zeros = self.own_zeros(size) if is_dense else NULL
        for i in range(self.forest.n_trees):
            values, n_tallies = &self.forest.trees[i].values, len(tallies[i].totals)
            n_nodes = self.forest.trees[i].splits.nodes.size
            values.tallies = tallies_of(tallies[i], amounts[i], n_nodes)
            values.totals = <double*> data_of(tallies[i].totals, cnp.NPY_FLOAT64, n_tallies)
            values.shares, values.pooled_at = values.tallies.amounts, pooled_at
            if divisors[i] is not None:
                divide_amounts(
                    values, n_tallies, <double*> data_of(divisors[i], cnp.NPY_FLOAT64, n_tallies),
                    self.own_zeros(len(amounts[i])),
                )
            if is_dense:
                fill_table(values, n_tallies, self.forest.stride, zeros)
                zeros += values.table_size

    cdef lay_trunks(self, bint has_missing):
        cdef Hop hops[MAX_HOPS]
        cdef double[::1] covers = np.zeros(self.forest.largest + 1)
        cdef TreeView* tree
        cdef Trunk trunk
        cdef Py_ssize_t i
        for i in range(self.forest.n_trees):
            tree = &self.forest.trees[i]
            find_covers(&tree.splits.nodes, &tree.values, &covers[0])
            trunk = lay_trunk(&tree.splits.nodes, &covers[0], tree.splits.kinds, has_missing, hops)
            copy = (<char*> hops)[:trunk.n_hops * sizeof(Hop)]
            self.owned.append(copy)
            trunk.hops = <const Hop*> <char*> copy
            tree.trunks[has_missing] = trunk
        self.has_trunks[has_missing] = True

    cdef const ByteForest* bytes_for(self, const Job* job, Py_ssize_t n_rows) except? NULL:
        """NULL if these rows are not to go on bytes."""
        if n_rows < TILE // 4 or job.X.row_starts or job.leaves or not self.has_values:
            return NULL
        with self.laying:
            if self.layout is None:
                layout = ByteLayout()
                layout.lay(&self.forest, self.n_features)
                self.layout = layout
        return &self.layout.small if self.layout.small.trees else NULL

    cdef bint repays_tiles(self, const Job* job, Py_ssize_t n_rows) noexcept:
        cdef const Forest* forest = &self.forest
        if n_rows < TILE // 4 or not self.takes_tiles:
            return False
        if job.X.row_starts:  # sparse rows have to be spread out in any case
            return forest.tile_width <= WIDEST_TILE and self.has_values
        cdef int worth = RECODED_WORTH if forest.tile_width > self.n_features else self.has_values
        return forest.tile_width <= min(FEATURES_PER_TREE * forest.n_trees * worth, WIDEST_TILE)

    cdef run(self, Job* job, X, bint has_missing, Py_ssize_t start, Py_ssize_t end, cancel):
        cdef const Forest* forest = &self.forest
        job.X = job.block = matrix_of(X)
        if job.X.n_features != self.n_features or not 0 <= start <= end <= job.X.n_rows:
            raise ValueError("The rows do not fit these trees.")
        job.has_missing, job.cancel = has_missing, <void*> cancel
        job.block.row_starts = NULL
        job.mode = max(WITH_CATEGORIES * self.has_categories, WITH_MISSING * has_missing)

        cdef const ByteForest* small = self.bytes_for(job, end - start)
        cdef bint is_tiled = small != NULL or self.repays_tiles(job, end - start)
        cdef Py_ssize_t row_bytes = self.n_features * (4 if job.X.single else 8)
        cdef Py_ssize_t spread_bytes = 0, block_rows = min(end - start, <Py_ssize_t> BLOCK_ROWS)
        block_rows = min(block_rows, max(BLOCK_BYTES // 8 // max(forest.stride, 1), 1))
        if small:
            block_rows, spread_bytes = min(block_rows, 8 * TILE), small.n_columns * TILE
        elif is_tiled:
            block_rows = min(block_rows, max(BLOCK_BYTES // bytes_of_tile(forest), 1) * TILE)
            spread_bytes = parts(block_rows, TILE) * bytes_of_tile(forest)
            with self.laying:  # no thread may see the trunks half laid
                if self.has_values and not self.has_trunks[has_missing]:
                    self.lay_trunks(has_missing)
        elif job.X.row_starts:
            block_rows = min(block_rows, max(SPREAD_BYTES // row_bytes, 1))
            spread_bytes = block_rows * row_bytes

        cdef double* sums = job.sums
        cdef size_t sums_bytes = 64 * parts(block_rows * forest.stride, 8)
        cdef size_t rows_bytes = 64 * parts(block_rows + LANES, 16)
        allocate = np.zeros if job.X.row_starts or sums else np.empty
        scratch = allocate(sums_bytes + rows_bytes + spread_bytes + 64, np.uint8)
        cdef char* memory = <char*> on_a_line(scratch)
        cdef char* spread_rows = memory + sums_bytes + rows_bytes
        job.sums = <double*> memory if sums else NULL
        job.tiles, job.block.values = spread_rows if is_tiled else NULL, spread_rows
        cdef int width = forest.width, stride = forest.stride
        job.start = start
        with nogil:
            while job.start < end:
                job.block.n_rows = min(end - job.start, block_rows)
                job.first_row = job.start - start
                if not job.X.row_starts:
                    job.block.values = <char*> job.X.values + job.start * row_bytes
                if sums:
                    copy_rows(job.sums, stride, sums, width, job.block.n_rows, width)
                if small:
                    run_bytes(forest, small, job, <int32_t*> (memory + sums_bytes))
                else:
                    run_block(forest, job, <int32_t*> (memory + sums_bytes))
                if sums:
                    copy_rows(sums, width, job.sums, stride, job.block.n_rows, width)
                    sums += job.block.n_rows * width
                job.start += job.block.n_rows

    def add_leaves(self, X, bint has_missing, sums, Py_ssize_t start, Py_ssize_t end, cancel=None):
        cdef Job job
        memset(&job, 0, sizeof(job))
        if not self.forest.width:
            raise ValueError("This router has no leaf values.")
        job.sums = <double*> output_of(sums, cnp.NPY_FLOAT64, (end - start) * self.forest.width)
        self.run(&job, X, has_missing, start, end, cancel)

    def find_leaves(
        self, X, bint has_missing, leaves, Py_ssize_t start, Py_ssize_t end, cancel=None
    ):
        cdef Job job
        memset(&job, 0, sizeof(job))
        size = (end - start) * self.forest.n_trees
        job.all_leaves = <cnp.npy_intp*> output_of(leaves, cnp.NPY_INTP, size)
        self.run(&job, X, has_missing, start, end, cancel)

    def complete_leaves(self, X, bint has_missing, leaves, cancel=None):
        cdef Job job
        memset(&job, 0, sizeof(job))
        if self.forest.n_trees != 1:
            raise ValueError("Leaves are completed one tree at a time.")
        job.leaves = <int32_t*> output_of(leaves, cnp.NPY_INT32, X.shape[0])
        self.run(&job, X, has_missing, 0, X.shape[0], cancel)
