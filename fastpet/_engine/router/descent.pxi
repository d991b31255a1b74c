# Take many rows down their trees at once. A cursor is one row in one tree. Each pass moves every
# cursor one step, without branches, so that their loads overlap and nothing is mispredicted.
# This serves a few rows, down many trees together; lanes.pxi takes many rows down one tree.

cdef enum:
    FIRST_STEPS = 6  # from the root
    STEPS = 3  # between two passes that drop the cursors that have reached a leaf

cdef enum:
    PLAIN = 0  # what a step must allow for
    WITH_MISSING = 1
    WITH_CATEGORIES = 2

# A node is known by its address in units of 8 bytes, so that a step is one addition.
cdef struct Cursors:
    size_t nodes[CURSORS]
    const void* rows[CURSORS]
    Py_ssize_t count


cdef inline size_t place_of(const void* node) noexcept nogil:
    return <size_t> node >> 3


cdef inline size_t step(
    size_t place, const node_t* like, const value_t* row, const uint8_t* kinds, int mode
) noexcept nogil:
    """`goes_right`, as arithmetic."""
    cdef const node_t* node = <const node_t*> (place << 3)
    cdef size_t test = node.test, offset = node.offset, right, by_kind
    cdef const value_t* cell = row + (test >> 1)
    if node_t is NarrowNode and value_t is float:
        if mode == PLAIN:
            return add_if_above(place, offset, cell, node.threshold)
    cdef value_t x = cell[0]
    right = x > node.threshold
    if mode == WITH_CATEGORIES:
        by_kind = (
            right << NUMERIC
            | (~level_of(node.threshold) >> (level_of(x) & 31) & 1) << BY_SUBSET
            | (level_of(x) != level_of(node.threshold)) << BY_LEVEL
        )
        right = (by_kind >> kinds[test >> 1]) & (offset != 0) & (x == x)
    if mode != PLAIN:
        right |= (x != x) & test
    return place + (offset + right) * (sizeof(like[0]) >> 3)


cdef inline void descend_as(
    Cursors* cursors, size_t* leaves, const uint8_t* kinds, int mode,
    const node_t* like, const value_t* like_row,
) noexcept nogil:
    """The last two arguments only choose the types."""
    cdef size_t* nodes = cursors.nodes
    cdef const void** rows = cursors.rows
    cdef uint8_t numbers[CURSORS]
    cdef uint8_t goes_on[CURSORS]
    cdef Py_ssize_t i, kept, _, count = cursors.count, n_steps = FIRST_STEPS
    for i in range(count):
        numbers[i] = i
    while count:
        for _ in range(n_steps):
            for i in range(count):
                nodes[i] = step(nodes[i], like, <const value_t*> rows[i], kinds, mode)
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
    Cursors* cursors, size_t* leaves, const uint8_t* kinds, int mode,
    const node_t* like, const value_t* like_row,
) noexcept nogil:
    if mode == PLAIN:
        descend_as(cursors, leaves, kinds, PLAIN, like, like_row)
    elif mode == WITH_MISSING:
        descend_as(cursors, leaves, kinds, WITH_MISSING, like, like_row)
    else:
        descend_as(cursors, leaves, kinds, WITH_CATEGORIES, like, like_row)


cdef void descend(
    Cursors* cursors, size_t* leaves, const uint8_t* kinds, int mode, bint narrow, bint single
) noexcept nogil:
    """Write the place of each cursor's leaf to `leaves`."""
    if narrow and single:
        descend_in_mode(cursors, leaves, kinds, mode, <NarrowNode*> NULL, <float*> NULL)
    elif narrow:
        descend_in_mode(cursors, leaves, kinds, mode, <NarrowNode*> NULL, <double*> NULL)
    elif single:
        descend_in_mode(cursors, leaves, kinds, mode, <WideNode*> NULL, <float*> NULL)
    else:
        descend_in_mode(cursors, leaves, kinds, mode, <WideNode*> NULL, <double*> NULL)
