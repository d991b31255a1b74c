# Take many rows down one tree, a vector of them at a time. Each pass moves every row one step,
# drops those that have reached a leaf, and takes on new ones in their place.
#
# A pass has two halves, each in a loop of its own, so that many loads are under way together: read
# the rows' nodes, and then compare the cells that those name.

cdef enum:
    MIN_ROWS = 32     # fewer go down several trees together instead
    ROWS_AHEAD = 32   # between a row's prefetch and its first step
    SHORT_ROW = 256   # bytes; a longer row is not fetched whole

# A tree and the values of its rows. A cell is at row * row_stride + feature,
# or in a tile at row + feature * TILE.
cdef struct Descent:
    const void* nodes
    const uint8_t* kinds
    const void* values
    bint is_tile
    int32_t row_stride
    bint narrow
    bint single
    int mode

# The rows under way.
cdef struct Walk:
    int32_t rows[TILE + LANES]
    int32_t nodes[TILE + LANES]
    int32_t cells[TILE]    # from the first half of a pass, for the second
    int32_t words[TILE]    # the same: a narrow node's threshold
    int32_t tests[TILE]
    int32_t offsets[TILE]
    int32_t arrived_rows[TILE + LANES]
    int32_t arrived_nodes[TILE + LANES]


cdef inline void read_nodes(const Descent* descent, Walk* walk, Py_ssize_t first) noexcept nogil:
    cdef const int64_t* nodes = <const int64_t*> descent.nodes
    cdef Ints low, high, tests, rows = load_ints(walk.rows + first)
    if descent.narrow:  # its words are the threshold, and then a 16-bit test and offset
        fetch_two_words(nodes, walk.nodes + first, 1, &low, &high)
        store(walk.words + first, low)
        tests = high & 0xFFFF
        high = high >> 16
    else:
        fetch_two_words(nodes + 1, walk.nodes + first, 2, &tests, &high)
    store(walk.offsets + first, high)
    if descent.mode != PLAIN:
        store(walk.tests + first, tests)
    if descent.is_tile:
        store(walk.cells + first, rows + (tests >> 1 << TILE_BITS))
    else:
        store(walk.cells + first, rows * descent.row_stride + (tests >> 1))


cdef inline Ints compare_cells(
    const Descent* descent, const Walk* walk, Py_ssize_t first, Floats* x, Floats* threshold
) noexcept nogil:
    """Whether each is above its threshold. Both are also given as float32, for levels."""
    cdef Doubles exact[2]
    cdef Doubles limits[2]
    cdef int half
    if descent.single:
        x[0] = fetch_floats(<const float*> descent.values, walk.cells + first, 1)
    if descent.narrow:
        threshold[0] = load_floats(<const float*> walk.words + first)
    if descent.single and descent.narrow:
        return floats_above(x[0], threshold[0])

    for half in range(2):
        if descent.single:
            exact[half] = widened(x[0], half)
        else:
            exact[half] = fetch_doubles(<const double*> descent.values, walk.cells + first, 1)
        if descent.narrow:
            limits[half] = widened(threshold[0], half)
        else:
            limits[half] = fetch_doubles(<const double*> descent.nodes, walk.nodes + first, 2)
        first += LANES // 2
    x[0] = narrowed(exact[0], exact[1])
    threshold[0] = narrowed(limits[0], limits[1])
    return doubles_above(exact, limits)


cdef inline Ints going_right(
    const Descent* descent, const Walk* walk, Py_ssize_t first
) noexcept nogil:
    """`goes_right` of nodes.pxd, as a mask."""
    cdef Floats x, threshold
    cdef Ints right = compare_cells(descent, walk, first, &x, &threshold)
    if descent.mode == PLAIN:
        return right
    cdef Ints kinds, left_bit, tests = load_ints(walk.tests + first)
    cdef int32_t features[LANES]
    if descent.mode == WITH_CATEGORIES:
        store(features, tests >> 1)
        kinds = fetch_bytes(descent.kinds, features)
        left_bit = shift_ints_up(spread_int(1), truncated(x) & 15) & truncated(threshold)
        right = (
            (ints_equal(kinds, spread_int(NUMERIC)) & right)
            | (ints_equal(kinds, spread_int(BY_SUBSET)) & ints_equal(left_bit, spread_int(0)))
            | unless(floats_equal(x, threshold), ints_equal(kinds, spread_int(BY_LEVEL)))
        ) & floats_equal(x, x)
    return right | unless(floats_equal(x, x), spread_int(0) - (tests & 1))


cdef inline Py_ssize_t take_pass(
    const Descent* descent, Walk* walk, Py_ssize_t count, Py_ssize_t* n_arrived
) noexcept nogil:
    """Return how many rows are still under way."""
    cdef Py_ssize_t part, first, kept = 0, arrived = n_arrived[0]
    cdef Ints rows, nodes, offsets
    cdef int at_leaves, moving
    store(walk.rows + count, spread_int(0))  # lanes past the end take the first row from the root
    store(walk.nodes + count, spread_int(0))
    for part in range(parts(count, LANES)):
        read_nodes(descent, walk, part * LANES)
    for part in range(parts(count, LANES)):
        first = part * LANES
        rows, offsets = load_ints(walk.rows + first), load_ints(walk.offsets + first)
        nodes = load_ints(walk.nodes + first)
        moving = lanes_set(spread_int(0) - offsets)
        at_leaves = moving ^ 0xFF
        store(walk.arrived_rows + arrived, close_up(rows, at_leaves))
        store(walk.arrived_nodes + arrived, close_up(nodes, at_leaves))
        nodes += offsets - going_right(descent, walk, first)
        store(walk.rows + kept, close_up(rows, moving))
        store(walk.nodes + kept, close_up(nodes, moving))
        kept += count_lanes(moving)
        arrived += count_lanes(at_leaves)
    n_arrived[0] = arrived
    return kept - (-count & (LANES - 1))


cdef inline void note_arrivals(const Walk* walk, Py_ssize_t count, int32_t* leaves) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        leaves[walk.arrived_rows[i]] = walk.arrived_nodes[i]


cdef inline void prefetch_bytes(const void* data, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t line
    for line in range(parts(size + (<size_t> data & 63), 64)):
        prefetch(<const char*> data + 64 * line)


cdef inline void start_rows(
    const Descent* descent, Walk* walk, Py_ssize_t count, const int32_t* rows, Py_ssize_t n_new,
    Py_ssize_t n_waiting,
) noexcept nogil:
    """Set rows at the root, and fetch some that start later. `rows` has a vector to spare."""
    cdef Py_ssize_t i, line, row_bytes = descent.row_stride * (4 if descent.single else 8)
    cdef const char* values = <const char*> descent.values
    for i in range(parts(n_new, LANES)):
        store(walk.rows + count + i * LANES, load_ints(rows + i * LANES))
        store(walk.nodes + count + i * LANES, spread_int(0))
    for line in range(parts(row_bytes, 64) + 1 if 64 < row_bytes <= SHORT_ROW else 0):
        for i in range(ROWS_AHEAD, min(ROWS_AHEAD + n_new, n_waiting)):
            prefetch(values + rows[i] * row_bytes + min(64 * line, row_bytes - 1))


cdef inline void descend_as_given(
    const Descent* descent, const int32_t* rows, Py_ssize_t n_rows, int32_t* leaves
) noexcept nogil:
    """A tile's rows all start together, from their nodes in `leaves`, and others from 0."""
    cdef Walk walk
    cdef Py_ssize_t i, n_new, count = 0, n_started = 0, n_arrived = 0
    if descent.is_tile:
        for i in range(parts(n_rows, LANES)):
            store(walk.rows + i * LANES, counting_from(i * LANES))
            store(walk.nodes + i * LANES, load_ints(leaves + i * LANES))
        count = n_started = n_rows

    while count or n_started < n_rows:
        if not descent.is_tile:
            n_new = min(CURSORS - count, n_rows - n_started)
            start_rows(descent, &walk, count, rows + n_started, n_new, n_rows - n_started)
            count, n_started = count + n_new, n_started + n_new
        count = take_pass(descent, &walk, count, &n_arrived)
        if not descent.is_tile or not count:
            note_arrivals(&walk, n_arrived, leaves)
            n_arrived = 0


cdef inline void descend_in_lanes(
    Descent descent, const int32_t* rows, Py_ssize_t n_rows, int32_t* leaves
) noexcept nogil:
    """Write each row's leaf to `leaves[row]`. Each call is compiled for what is known there."""
    cdef Nodes tree = Nodes(descent.nodes, 1, descent.narrow)
    cdef Py_ssize_t i
    if node_at(&tree, 0).offset == 0:  # a pass counts on the root being a split
        for i in range(n_rows):
            leaves[i if descent.is_tile else rows[i]] = 0
    elif descent.mode == WITH_CATEGORIES:
        descend_as_given(&descent, rows, n_rows, leaves)
    elif descent.mode == WITH_MISSING:
        descend_as_given(&descent, rows, n_rows, leaves)
    else:
        descent.mode = PLAIN
        descend_as_given(&descent, rows, n_rows, leaves)


cdef inline bint fills_lanes(const Matrix* block, int n_rows) noexcept nogil:
    """Whether these are rows enough for `descend_rows`, and an int32 holds every cell's number."""
    return n_rows >= MIN_ROWS and block.n_rows * block.n_features <= INT32_MAX


cdef void descend_rows(
    const Nodes* tree, const Matrix* block, const int32_t* rows, int n_rows, const uint8_t* kinds,
    int mode, int32_t* leaves,
) noexcept nogil:
    cdef Descent descent = Descent(
        nodes=tree.data, kinds=kinds, values=block.values, is_tile=False,
        row_stride=block.n_features, narrow=True, single=True, mode=mode,
    )
    if tree.narrow and block.single:
        descend_in_lanes(descent, rows, n_rows, leaves)
    elif tree.narrow:
        descent.single = False
        descend_in_lanes(descent, rows, n_rows, leaves)
    else:
        descent.narrow, descent.single = False, block.single
        descend_in_lanes(descent, rows, n_rows, leaves)


cdef void descend_tile(
    const Splits* tree, const void* tile, int n_rows, int mode, int32_t* places
) noexcept nogil:
    """Take each row from its node in `places` on to its leaf."""
    cdef Descent descent = Descent(
        nodes=tree.nodes.data, kinds=tree.kinds, values=tile, is_tile=True, row_stride=1,
        narrow=True, single=True, mode=mode,
    )
    if tree.nodes.narrow:
        descend_in_lanes(descent, NULL, n_rows, places)
    else:
        descent.narrow = descent.single = False
        descend_in_lanes(descent, NULL, n_rows, places)
