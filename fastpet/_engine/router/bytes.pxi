# Where all trees are small, a tile's values become bytes, and the trunk of byte_hops.pxi covers
# each whole tree. A number's code counts the forest's thresholds below it. A level's code is its
# number or, if there are too many levels for that, its value in one recoding.

cdef enum:
    MISSING = 255
    MAX_EDGES = 254   # of one byte; a column with more thresholds takes several
    BUCKET = 16       # edges that are compared at once
    TREES_AT_ONCE = 4

cdef struct ByteColumn:
    Py_ssize_t column
    int n_edges            # 0 for levels
    const double* edges    # padded with infinity to BUCKET buckets, and then each bucket's last
    const float* singles   # the same, rounded down
    const float* recoded   # a recoding's table, or NULL
    int n_levels           # in that table

cdef struct SmallTree:
    const ByteHop* hops
    int n_hops
    const int32_t* nodes    # of the leaves, from left to right
    const double* numbers   # likewise, if every leaf adds one number to the same sum
    int sum

cdef struct ByteForest:
    const ByteColumn* columns
    Py_ssize_t n_columns
    const SmallTree* trees  # NULL if some tree is not small
    const int32_t* order    # of the trees by their sums; NULL unless all have `numbers`


cdef inline int count_below(const cell_t* bucket, cell_t x) noexcept nogil:
    cdef Doubles spread[2]
    cdef Doubles edges[4]
    cdef int i
    if cell_t is float:
        return count_lanes(lanes_set(floats_above(spread_float(x), load_floats(bucket)))) + (
            count_lanes(lanes_set(floats_above(spread_float(x), load_floats(bucket + LANES))))
        )
    else:
        spread[0] = spread[1] = spread_double(x)
        for i in range(4):
            edges[i] = load_doubles(bucket + 4 * i)
        return count_lanes(lanes_set(doubles_above(spread, edges))) + (
            count_lanes(lanes_set(doubles_above(spread, edges + 2)))
        )


cdef inline void code_numbers(
    const value_t* values, Py_ssize_t stride, int size, const cell_t* edges, int n_edges,
    uint8_t* codes,
) noexcept nogil:
    cdef cell_t x
    cdef int i, first = 0
    for i in range(size):
        if value_t is double and cell_t is float:
            x = round_up(values[i * stride])
        else:
            x = values[i * stride]
        if n_edges > BUCKET:
            first = BUCKET * count_below(edges + BUCKET * BUCKET, x)
        codes[i] = (first + count_below(edges + first, x)) | (MISSING * (x != x))


cdef inline void code_levels(
    const value_t* values, Py_ssize_t stride, int size, const ByteColumn* column, uint8_t* codes
) noexcept nogil:
    cdef unsigned int level, last = column.n_levels if column.recoded else MISSING - 1
    cdef value_t x
    cdef int i
    for i in range(size):
        x = values[i * stride]
        level = min(<unsigned int> level_of(x), last)
        if column.recoded:
            x = column.recoded[level if x == x else last]
            level = level_of(x)
        codes[i] = level | (MISSING * (x != x))


cdef void code_tile(
    const ByteForest* small, const value_t* rows, Py_ssize_t stride, int size, bint narrow,
    uint8_t* codes,
) noexcept nogil:
    cdef const ByteColumn* column
    cdef const value_t* values
    cdef Py_ssize_t i
    for i in range(small.n_columns):
        column = &small.columns[i]
        values = rows + column.column
        if not column.n_edges:
            code_levels(values, stride, size, column, codes + i * TILE)
        elif value_t is float or narrow:
            code_numbers(values, stride, size, column.singles, column.n_edges, codes + i * TILE)
        else:
            code_numbers(values, stride, size, column.edges, column.n_edges, codes + i * TILE)


cdef inline void add_numbers(
    const ByteForest* small, const int32_t* order, int n_trees, const uint8_t* codes, int size,
    double* sums,
) noexcept nogil:
    """For a constant count of trees that add to one sum, which is read and written just once."""
    cdef uint8_t leaves[TREES_AT_ONCE][TILE]
    cdef const double* numbers[TREES_AT_ONCE]
    cdef const SmallTree* tree
    cdef Doubles total
    cdef Py_ssize_t i, j
    for j in range(n_trees):
        tree = &small.trees[order[j]]
        cross_bytes(tree.hops, tree.n_hops, codes, leaves[j])
        numbers[j] = tree.numbers
    for i in range(parts(size, 4)):
        total = load_doubles(sums + 4 * i)
        for j in range(n_trees):
            total += doubles_at(numbers[j], leaves[j] + 4 * i)
        store(sums + 4 * i, total)


cdef void add_all_numbers(
    const ByteForest* small, Py_ssize_t n_trees, const uint8_t* codes, int size, double* sums,
    Py_ssize_t stride,
) noexcept nogil:
    """One sum at a time, which keeps the order of each one's trees."""
    cdef double own[TILE]
    cdef const int32_t* order = small.order
    cdef Py_ssize_t i, end, place = 0
    cdef int which
    memset(own, 0, sizeof(own))
    while place < n_trees:
        which, end = small.trees[order[place]].sum, place
        while end < n_trees and small.trees[order[end]].sum == which:
            end += 1
        for i in range(size):
            own[i] = sums[i * stride + which]
        while place + TREES_AT_ONCE <= end:
            add_numbers(small, order + place, TREES_AT_ONCE, codes, size, own)
            place += TREES_AT_ONCE
        while place < end:
            add_numbers(small, order + place, 1, codes, size, own)
            place += 1
        for i in range(size):
            sums[i * stride + which] = own[i]


cdef int run_bytes(
    const Forest* forest, const ByteForest* small, Job* job, int32_t* rows
) except -1 nogil:
    """As `run_block`, for a dense block. `job.tiles` is room for one tile's codes."""
    cdef uint8_t* codes = <uint8_t*> job.tiles
    cdef uint8_t leaves[TILE]
    cdef int32_t nodes[TILE]
    cdef Py_ssize_t part, first, tree, i, width = job.block.n_features
    cdef int size, n_rows = list_rows(job, rows)
    for part in range(parts(n_rows, TILE)):
        first = part * TILE
        size = min(n_rows - first, <Py_ssize_t> TILE)
        if job.block.single:
            code_tile(small, <float*> job.block.values + first * width, width, size, True, codes)
        else:
            code_tile(
                small, <double*> job.block.values + first * width, width, size, forest.narrow, codes
            )
        if job.sums and small.order:
            add_all_numbers(
                small, forest.n_trees, codes, size, job.sums + first * forest.stride, forest.stride
            )
        else:
            for tree in range(forest.n_trees):
                cross_bytes(small.trees[tree].hops, small.trees[tree].n_hops, codes, leaves)
                for i in range(size):
                    nodes[i] = small.trees[tree].nodes[leaves[i]]
                report(forest, job, rows + first, size, tree, nodes)
        count_steps(forest, job, size * forest.n_trees // 16)
    return 0
