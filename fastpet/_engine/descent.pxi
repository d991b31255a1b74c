# Take many rows down their trees at once. A cursor is one row in one tree. Each pass moves every
# cursor one step, without branches, so that their loads overlap and nothing is mispredicted.
# AVX-512 gathers measured up to twice as slow as this.

cdef enum:
    FIRST_STEPS = 6
    STEPS = 3  # between two passes that drop the cursors that have reached a leaf

cdef enum:
    PLAIN = 0  # what a step must allow for
    WITH_MISSING = 1
    WITH_CATEGORIES = 2

# A node is known by its address in units of 8 bytes, so that a step is one addition.
cdef struct Cursor:
    size_t node
    const void* row


cdef inline size_t place_of(const void* node) noexcept nogil:
    return <size_t> node >> 3


cdef inline size_t step(
    size_t place, const node_t* like, const value_t* row, const uint8_t* kinds, int mode
) noexcept nogil:
    cdef const node_t* node = <const node_t*> (place << 3)
    cdef size_t feature = <size_t> node.test >> 1, offset = node.offset, right
    if node_t is NarrowNode and value_t is float:
        if mode == PLAIN:
            return add_if_above(place, offset, row + feature, node.threshold)
    cdef value_t x = row[feature]
    if mode == PLAIN:
        right = x > node.threshold
    elif mode == WITH_MISSING:
        right = (x > node.threshold) | ((x != x) & node.test)
    else:
        right = goes_right(x, node.threshold, kinds[feature] * (offset != 0), node.test & 1)
    return place + (offset + right) * (sizeof(like[0]) >> 3)


cdef inline void descend_as(
    Cursor* cursors, Py_ssize_t count, size_t* leaves, const uint8_t* kinds, int mode,
    const node_t* like, const value_t* like_row,
) noexcept nogil:
    """The last two arguments only choose the types."""
    cdef int32_t numbers[CURSORS]
    cdef Py_ssize_t i, kept, _, n_steps = FIRST_STEPS
    for i in range(count):
        numbers[i] = i
    while count:
        for _ in range(n_steps):
            for i in range(count):
                cursors[i].node = step(
                    cursors[i].node, like, <const value_t*> cursors[i].row, kinds, mode
                )
        kept = 0
        for i in range(count):
            leaves[numbers[i]] = cursors[i].node
            cursors[kept], numbers[kept] = cursors[i], numbers[i]
            kept += (<const node_t*> (cursors[i].node << 3)).offset != 0
        count, n_steps = kept, STEPS


cdef void descend_in_mode(
    Cursor* cursors, int count, size_t* leaves, const uint8_t* kinds, int mode,
    const node_t* like, const value_t* like_row,
) noexcept nogil:
    if mode == PLAIN:
        descend_as(cursors, count, leaves, kinds, PLAIN, like, like_row)
    elif mode == WITH_MISSING:
        descend_as(cursors, count, leaves, kinds, WITH_MISSING, like, like_row)
    else:
        descend_as(cursors, count, leaves, kinds, WITH_CATEGORIES, like, like_row)


cdef void descend(
    Cursor* cursors, int count, size_t* leaves, const uint8_t* kinds, int mode,
    bint narrow, bint single,
) noexcept nogil:
    """Write the place of each cursor's leaf to `leaves`."""
    if narrow and single:
        descend_in_mode(cursors, count, leaves, kinds, mode, <NarrowNode*> NULL, <float*> NULL)
    elif narrow:
        descend_in_mode(cursors, count, leaves, kinds, mode, <NarrowNode*> NULL, <double*> NULL)
    elif single:
        descend_in_mode(cursors, count, leaves, kinds, mode, <WideNode*> NULL, <float*> NULL)
    else:
        descend_in_mode(cursors, count, leaves, kinds, mode, <WideNode*> NULL, <double*> NULL)
