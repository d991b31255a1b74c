# Take a block of rows through all trees, by the quickest way that each tree allows.

cdef struct TreeView:
    Splits splits
    LeafValues values
    Trunk trunks[2]   # for rows without and with missing values, once they are needed
    bint takes_tiles  # it has no combinations, and its nodes are as wide as the forest's
    bint takes_rows   # nor has it recodings

cdef struct Forest:
    TreeView* trees
    Py_ssize_t n_trees
    Py_ssize_t largest     # nodes in a tree
    Py_ssize_t tile_width  # the table's columns, and room for a tree's recodings
    const uint8_t* kinds
    const void* lone_leaf  # stands in for a tree that must go row by row
    int width              # of a row's sums; 0 if it only finds leaves
    int stride             # the same, padded
    bint narrow

# One call's rows and results. One of the three outputs is set.
cdef struct Job:
    Matrix X
    bint has_missing
    double* sums              # [row of the block][padded class]
    cnp.npy_intp* all_leaves  # [row of the call][tree]
    int32_t* leaves           # [row], in the first tree; only rows at -1 are routed
    int mode
    Matrix block              # dense, unless it has been spread into tiles
    Py_ssize_t start          # the block's first row in X
    Py_ssize_t first_row      # and among the results
    char* tiles               # of the block, or NULL
    Py_ssize_t steps
    void* cancel

# One row on its way down one tree.
cdef struct Walker:
    const Splits* splits
    int32_t row
    int32_t place  # of its node, among the leaves being found


cdef void copy_rows(
    double* target, int target_stride, const double* source, int source_stride, Py_ssize_t n_rows,
    int width,
) noexcept nogil:
    cdef Py_ssize_t row, i
    for row in range(n_rows):
        for i in range(width):
            target[row * target_stride + i] = source[row * source_stride + i]


cdef inline Py_ssize_t node_bytes(const Splits* splits) noexcept nogil:
    return sizeof(NarrowNode) if splits.nodes.narrow else sizeof(WideNode)


cdef void walk_trees(
    const Job* job, const int32_t* rows, int n_rows, const TreeView* trees, int n_trees,
    int32_t* leaves,
) noexcept nogil:
    """Plain steps, for the trees that do not take rows. The walkers take turns, so that each one's
    next node is fetched while the others move."""
    cdef Walker walkers[TILE]
    cdef Walker walker
    cdef Query query = Query(&job.X, 0, -1, 0)
    cdef const Splits* splits
    cdef int tree, i, node, kept, count = 0
    for tree in range(n_trees):
        for i in range(0 if trees[tree].takes_rows else n_rows):
            walkers[count] = Walker(&trees[tree].splits, rows[i], tree * n_rows + i)
            leaves[tree * n_rows + i] = 0
            count += 1
    while count:
        kept = 0
        for i in range(count):
            walker = walkers[i]
            splits, query.row = walker.splits, job.start + walker.row
            node = leaves[walker.place]
            if node_at(&splits.nodes, node).offset:
                leaves[walker.place] = node = next_node(splits, node, &query)
                prefetch(<const char*> splits.nodes.data + node * node_bytes(splits))
                walkers[kept], kept = walker, kept + 1
        count = kept


cdef void descend_trees(
    const Forest* forest, const Job* job, const int32_t* rows, int n_rows, const TreeView* trees,
    int n_trees, int32_t* leaves,
) noexcept nogil:
    """A few rows, down several trees together. Those that do not take rows are passed over."""
    cdef Cursors cursors
    cdef size_t places[CURSORS]
    cdef size_t roots[CURSORS]
    cdef Py_ssize_t tree, i, row_bytes = job.block.n_features * (4 if job.block.single else 8)
    for tree in range(n_trees):
        roots[tree] = place_of(
            trees[tree].splits.nodes.data if trees[tree].takes_rows else forest.lone_leaf
        )
        for i in range(n_rows):
            cursors.nodes[tree * n_rows + i] = roots[tree]
            cursors.rows[tree * n_rows + i] = <const char*> job.block.values + rows[i] * row_bytes
    cursors.count = n_trees * n_rows
    descend(&cursors, places, forest.kinds, job.mode, forest.narrow, job.block.single)
    for tree in range(n_trees):
        for i in range(tree * n_rows, (tree + 1) * n_rows):
            leaves[i] = (places[i] - roots[tree]) >> (not forest.narrow)


cdef void report(
    const Forest* forest, const Job* job, const int32_t* rows, int n_rows, Py_ssize_t tree,
    const int32_t* leaves,
) noexcept nogil:
    cdef double* sums
    cdef Py_ssize_t i
    if job.sums:
        sums = job.sums + <Py_ssize_t> rows[0] * forest.stride
        add_values(&forest.trees[tree].values, leaves, n_rows, sums, forest.stride)
    elif job.leaves:
        for i in range(n_rows):
            job.leaves[job.first_row + rows[i]] = leaves[i]
    else:
        for i in range(n_rows):
            job.all_leaves[(job.first_row + rows[i]) * forest.n_trees + tree] = leaves[i]


cdef void run_rows(
    const Forest* forest, const Job* job, const int32_t* rows, int n_rows, Py_ssize_t tree,
    Py_ssize_t end_tree,
) noexcept nogil:
    """Take at most CURSORS rows through a group of trees."""
    cdef int32_t leaves[CURSORS]
    cdef const TreeView* view
    cdef Py_ssize_t i, n_trees, row_bytes = job.block.n_features * (4 if job.block.single else 8)
    cdef bint in_lanes = fills_lanes(&job.block, n_rows) and not job.leaves
    for i in range(n_rows if row_bytes <= SHORT_ROW else 0):
        prefetch_bytes(<const char*> job.block.values + rows[i] * row_bytes, row_bytes)
    while tree < end_tree:
        n_trees = min(CURSORS // n_rows, end_tree - tree)
        if not in_lanes:
            descend_trees(forest, job, rows, n_rows, forest.trees + tree, n_trees, leaves)
        walk_trees(job, rows, n_rows, forest.trees + tree, n_trees, leaves)
        for i in range(n_trees):
            view = &forest.trees[tree + i]
            if in_lanes and view.takes_rows:
                descend_rows(
                    &view.splits.nodes, &job.block, rows, n_rows, forest.kinds, job.mode,
                    leaves + i * n_rows - rows[0],  # the rows follow one another
                )
            report(forest, job, rows, n_rows, tree + i, leaves + i * n_rows)
        tree += n_trees


cdef void run_tile(
    const Forest* forest, const Job* job, char* tile, const int32_t* rows, int n_rows,
    Py_ssize_t first_tree, Py_ssize_t end_tree,
) noexcept nogil:
    cdef int32_t leaves[TILE]
    cdef const TreeView* view
    cdef Py_ssize_t tree
    for tree in range(first_tree, end_tree):
        view = &forest.trees[tree]
        if view.takes_tiles:
            route_tile(
                &view.splits, &view.trunks[job.has_missing], tile, job.X.n_features, n_rows,
                job.mode, leaves,
            )
        else:
            walk_trees(job, rows, n_rows, view, 1, leaves)
        report(forest, job, rows, n_rows, tree, leaves)


cdef Py_ssize_t fetch_group(const Forest* forest, Py_ssize_t first, int n_rows) noexcept nogil:
    """Return the end of the group of trees that starts at `first`. If the rows will visit most of
    it, fetch it in bulk rather than miss it one line at a time."""
    cdef Py_ssize_t size, end = first, n_nodes = 0
    cdef const TreeView* tree
    if 2 * n_rows <= CURSORS:
        return forest.n_trees
    while end < forest.n_trees:
        tree, size = &forest.trees[end], forest.trees[end].splits.nodes.size
        if end > first and n_nodes + size >= GROUP_NODES:
            break
        if size < 16 * n_rows:
            prefetch_bytes(tree.splits.nodes.data, size * node_bytes(&tree.splits))
            if forest.width:
                prefetch_bytes(tree.values.tallies.of_node, size * sizeof(int32_t))
                prefetch_bytes(tree.values.table, tree.values.table_size * sizeof(double))
        n_nodes += size
        end += 1
    return end


cdef inline Py_ssize_t bytes_of_tile(const Forest* forest) noexcept nogil:
    return TILE * forest.tile_width * (4 if forest.narrow else 8)


cdef inline int count_steps(const Forest* forest, Job* job, Py_ssize_t n_walks) except -1 nogil:
    """The depth is unknown. This allows for a ladder, so that Ctrl-C acts within a second."""
    job.steps += n_walks * (64 + min(forest.largest // 8, 256) + forest.largest // 256)
    if job.steps > STEPS_BETWEEN_POLLS:
        job.steps = 0
        with gil:
            check_interrupt(<object> job.cancel)
    return 0


cdef int list_rows(const Job* job, int32_t* rows) noexcept nogil:
    """Those of the block that need routing."""
    cdef Py_ssize_t i, n_whole = job.block.n_rows // LANES if job.leaves else 0, count = 0
    cdef int lanes
    for i in range(n_whole):
        lanes = lanes_set(load_ints(job.leaves + job.first_row + i * LANES))
        store(rows + count, close_up(counting_from(i * LANES), lanes))
        count += count_lanes(lanes)
    for i in range(n_whole * LANES, job.block.n_rows):
        rows[count] = i
        count += job.leaves == NULL or job.leaves[job.first_row + i] < 0
    return count


cdef int run_block(const Forest* forest, Job* job, int32_t* rows) except -1 nogil:
    """`rows` is room to list the block's, and a vector more."""
    cdef Py_ssize_t end_tree, tree = 0
    cdef const int32_t* some
    cdef char* tile
    cdef int part, size, n_rows = list_rows(job, rows), at_once = TILE if job.tiles else CURSORS
    if job.X.row_starts:
        scatter(forest, job, rows, n_rows, False)
    elif job.tiles:
        fill_tiles(&job.block, rows, n_rows, job.tiles, forest.tile_width, forest.narrow)

    if job.leaves and not job.tiles and forest.trees.takes_rows and fills_lanes(&job.block, n_rows):
        descend_rows(
            &forest.trees.splits.nodes, &job.block, rows, n_rows, forest.kinds, job.mode,
            job.leaves + job.first_row,
        )
        count_steps(forest, job, n_rows)
        tree = 1
    while tree < forest.n_trees:
        end_tree = fetch_group(forest, tree, n_rows)
        for part in range(parts(n_rows, at_once)):
            size, some = min(n_rows - part * at_once, at_once), rows + part * at_once
            if job.tiles:
                tile = job.tiles + part * bytes_of_tile(forest)
                run_tile(forest, job, tile, some, size, tree, end_tree)
            else:
                run_rows(forest, job, some, size, tree, end_tree)
            count_steps(forest, job, size * (end_tree - tree))
        tree = end_tree
    if job.X.row_starts:
        scatter(forest, job, rows, n_rows, True)
    return 0


cdef void scatter(
    const Forest* forest, const Job* job, const int32_t* rows, int n_rows, bint erase
) noexcept nogil:
    """Write sparse rows into tiles or a block of zeros, or take them out again."""
    cdef const Matrix* X = &job.X
    cdef void* dense = job.tiles if job.tiles else <void*> job.block.values
    cdef bint single = forest.narrow if job.tiles else X.single
    cdef Py_ssize_t i, row, index, origin, stride = TILE if job.tiles else 1
    cdef double value
    for i in range(n_rows):
        row, origin = job.start + rows[i], rows[i] * X.n_features
        if job.tiles:
            origin = i // TILE * TILE * forest.tile_width + i % TILE
        for index in range(X.row_starts[row], X.row_starts[row + 1]):
            value = 0 if erase else stored_value(X, index)
            if single:
                (<float*> dense)[origin + X.features[index] * stride] = round_up(value)
            else:
                (<double*> dense)[origin + X.features[index] * stride] = value
