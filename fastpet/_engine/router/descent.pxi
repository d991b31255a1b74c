# Take many rows down their trees at once. A cursor is one row in one tree. Each pass moves every
# cursor one step, without branches, so that their loads overlap and nothing is mispredicted.
# This serves a few rows, the largest trees, and builds without vectors; lanes.pxi takes the rest.

cdef enum:
    FIRST_STEPS = 6  # from the root
    STEPS = 3  # between two passes that drop the cursors that have reached a leaf

cdef enum:
    PLAIN = 0  # what a step must allow for
    WITH_MISSING = 1
    WITH_CATEGORIES = 2

# A node is known by its address in units of 8 bytes, so that a step is one addition.
cdef struct Cursors:
    size_t nodes[TILE]
    const void* rows[TILE]
    Py_ssize_t count


cdef inline size_t place_of(const void* node) noexcept nogil:
    return <size_t> node >> 3


cdef inline size_t step(
    size_t place, const node_t* like, const value_t* row, size_t stride, const uint8_t* kinds,
    int mode,
) noexcept nogil:
    """`goes_right`, as arithmetic."""
    cdef const node_t* node = <const node_t*> (place << 3)
    cdef size_t test = node.test, offset = node.offset, right, by_kind
    cdef const value_t* cell = row + (test >> 1) * stride
    if node_t is NarrowNode and value_t is float:
        if mode == PLAIN:
            return add_if_above(place, offset, cell, node.threshold)
    cdef value_t x = cell[0]
    right = x > node.threshold
    if mode == WITH_CATEGORIES:
        by_kind = (
            right << NUMERIC
            | (~truncated(node.threshold) >> (truncated(x) & 31) & 1) << BY_SUBSET
            | (truncated(x) != truncated(node.threshold)) << BY_LEVEL
        )
        right = (by_kind >> kinds[test >> 1]) & (offset != 0) & (x == x)
    if mode != PLAIN:
        right |= (x != x) & test
    return place + (offset + right) * (sizeof(like[0]) >> 3)


cdef inline void descend_as(
    Cursors* cursors, size_t* leaves, const uint8_t* kinds, int mode, size_t stride,
    const node_t* like, const value_t* like_row,
) noexcept nogil:
    """A row's values lie `stride` apart. The last two arguments only choose the types."""
    cdef size_t* nodes = cursors.nodes
    cdef const void** rows = cursors.rows
    cdef uint8_t numbers[TILE]
    cdef uint8_t goes_on[TILE]
    cdef Py_ssize_t i, kept, _, count = cursors.count, n_steps = FIRST_STEPS if stride == 1 else 1
    for i in range(count):
        numbers[i] = i
    while count:
        for _ in range(n_steps):
            for i in range(count):
                nodes[i] = step(nodes[i], like, <const value_t*> rows[i], stride, kinds, mode)
        # Two loops, so that where each cursor moves to never waits for a node to be loaded.
        for i in range(count):
            leaves[numbers[i]], goes_on[i] = nodes[i], (<const node_t*> (nodes[i] << 3)).offset != 0
        kept = 0
        for i in range(count):
            nodes[kept], rows[kept], numbers[kept], kept = (
                nodes[i], rows[i], numbers[i], kept + goes_on[i]
            )
        count, n_steps = kept, STEPS


cdef inline void descend_in_mode(
    Cursors* cursors, size_t* leaves, const uint8_t* kinds, int mode, size_t stride,
    const node_t* like, const value_t* like_row,
) noexcept nogil:
    if mode == PLAIN:
        descend_as(cursors, leaves, kinds, PLAIN, stride, like, like_row)
    elif mode == WITH_MISSING:
        descend_as(cursors, leaves, kinds, WITH_MISSING, stride, like, like_row)
    else:
        descend_as(cursors, leaves, kinds, WITH_CATEGORIES, stride, like, like_row)


cdef void descend(
    Cursors* cursors, size_t* leaves, const uint8_t* kinds, int mode, bint narrow, bint single
) noexcept nogil:
    """Write the place of each cursor's leaf to `leaves`."""
    if narrow and single:
        descend_in_mode(cursors, leaves, kinds, mode, 1, <NarrowNode*> NULL, <float*> NULL)
    elif narrow:
        descend_in_mode(cursors, leaves, kinds, mode, 1, <NarrowNode*> NULL, <double*> NULL)
    elif single:
        descend_in_mode(cursors, leaves, kinds, mode, 1, <WideNode*> NULL, <float*> NULL)
    else:
        descend_in_mode(cursors, leaves, kinds, mode, 1, <WideNode*> NULL, <double*> NULL)
