# Take many rows down their trees at once. A cursor is one row in one tree; several advance in
# lockstep without branches, so that their loads overlap and nothing is mispredicted.

cdef enum:
    LOCKSTEP = 8
    FIRST_STEPS = 8
    STEPS = 4  # between two sweeps that drop the cursors that have reached a leaf

cdef enum:
    PLAIN = 0  # what a step must allow for
    WITH_MISSING = 1
    WITH_CATEGORIES = 2

# A node is known by its address in units of 8 bytes, so that a step is one addition.
cdef struct Cursor:
    size_t node
    const void* row
    size_t* result  # where its leaf goes


cdef inline size_t place_of(const void* node) noexcept nogil:
    return <size_t> node >> 3


cdef inline size_t step(
    size_t place, const node_t* like, const value_t* row, const uint8_t* kinds, int mode
) noexcept nogil:
    cdef const node_t* node = <const node_t*> (place << 3)
    cdef size_t feature = node.test >> 1, offset = node.offset, right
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
    Cursor* cursors, int count, const node_t* leaf, const value_t* row, const uint8_t* kinds, int mode
) noexcept nogil:
    """`leaf` and `row` are any leaf and row: they fill the last group, and fix the types."""
    cdef size_t places[LOCKSTEP]
    cdef size_t unused
    cdef Cursor* group
    cdef Cursor* kept
    cdef int part, i, _, n_steps = FIRST_STEPS
    while count:
        for i in range(LOCKSTEP):
            cursors[count + i] = Cursor(place_of(leaf), row, &unused)
        kept = cursors
        for part in range(parts(count, LOCKSTEP)):
            group = cursors + part * LOCKSTEP
            for i in range(LOCKSTEP):
                places[i] = group[i].node
            for _ in range(n_steps):
                for i in range(LOCKSTEP):
                    places[i] = step(places[i], leaf, <const value_t*> group[i].row, kinds, mode)
            for i in range(LOCKSTEP):
                group[i].result[0] = places[i]
                kept[0] = Cursor(places[i], group[i].row, group[i].result)
                kept += (<const node_t*> (places[i] << 3)).offset != 0
        count, n_steps = kept - cursors, STEPS


cdef void descend_in_mode(
    Cursor* cursors, int count, const node_t* leaf, const value_t* row, const uint8_t* kinds, int mode
) noexcept nogil:
    if mode == PLAIN:
        descend_as(cursors, count, leaf, row, kinds, PLAIN)
    elif mode == WITH_MISSING:
        descend_as(cursors, count, leaf, row, kinds, WITH_MISSING)
    else:
        descend_as(cursors, count, leaf, row, kinds, WITH_CATEGORIES)


cdef void descend(
    Cursor* cursors, int count, bint narrow, bint single, const uint8_t* kinds, int mode
) noexcept nogil:
    """Move every cursor to its leaf. The array needs room for LOCKSTEP more."""
    cdef WideNode wide_leaf = WideNode(INFINITY, 0, 0), aligned
    cdef NarrowNode* narrow_leaf = <NarrowNode*> &aligned
    narrow_leaf[0] = NarrowNode(INFINITY, 0, 0)
    cdef float single_row = 0
    cdef double double_row = 0
    if narrow and single:
        descend_in_mode(cursors, count, narrow_leaf, &single_row, kinds, mode)
    elif narrow:
        descend_in_mode(cursors, count, narrow_leaf, &double_row, kinds, mode)
    elif single:
        descend_in_mode(cursors, count, &wide_leaf, &single_row, kinds, mode)
    else:
        descend_in_mode(cursors, count, &wide_leaf, &double_row, kinds, mode)


cdef Py_ssize_t walk_oblique(
    const TreeView* tree, const Matrix* block, Py_ssize_t row, const uint8_t* kinds
) noexcept nogil:
    """One row's leaf in a tree whose features past the table's are linear combinations."""
    cdef Py_ssize_t i, feature, index = 0
    cdef WideNode node = node_at(&tree.nodes, 0)
    cdef const Term* terms
    cdef double x
    while node.offset:
        feature = node.test >> 1
        if feature < block.n_features:
            x = value_at(block, row, feature)
            index += goes_right(x, node.threshold, kinds[feature], node.test & 1)
        else:
            x, terms = 0, tree.terms + (feature - block.n_features) * tree.n_terms
            for i in range(tree.n_terms):
                x += term_value(&terms[i], value_at(block, row, terms[i].feature))
            index += x > node.threshold
        index += node.offset
        node = node_at(&tree.nodes, index)
    return index
