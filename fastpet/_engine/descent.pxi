# Take many rows down their trees at once. A cursor is one row in one tree; several advance in
# lockstep without branches, so that their loads overlap and nothing is mispredicted.

cdef enum:
    LOCKSTEP = 8
    STEPS = 4  # between two sweeps that drop the cursors that have reached a leaf

cdef enum:
    PLAIN = 0  # what a step must allow for
    WITH_MISSING = 1
    WITH_CATEGORIES = 2

cdef struct Cursor:
    const void* node
    const void* row
    const void** result  # where its leaf goes


cdef inline const node_t* step(
    const node_t* node, const value_t* row, const uint8_t* kinds, int mode
) noexcept nogil:
    cdef size_t feature = node.test >> 1
    cdef value_t x = row[feature]
    cdef const node_t* left = node + node.offset
    if mode == PLAIN:
        return left + (x > node.threshold)
    if mode == WITH_MISSING:
        return left + ((x > node.threshold) | ((x != x) & node.test))
    return left + goes_right(
        x, node.threshold, kinds[feature] if node.offset else NUMERIC, node.test & 1
    )


cdef inline void descend_as(
    Cursor* cursors, int count, const node_t* leaf, const value_t* row, const uint8_t* kinds, int mode
) noexcept nogil:
    """`leaf` and `row` are any leaf and row: they fill the last group, and fix the types."""
    cdef const node_t* nodes[LOCKSTEP]
    cdef const void* unused
    cdef Cursor* group
    cdef Cursor* kept
    cdef int part, i, start, _
    while count:
        for i in range(LOCKSTEP):
            cursors[count + i] = Cursor(leaf, row, &unused)
        kept = cursors
        for part in range(parts(count, LOCKSTEP)):
            start = part * LOCKSTEP
            group = cursors + start
            for i in range(LOCKSTEP):
                nodes[i] = <const node_t*> group[i].node
            for _ in range(STEPS):
                for i in range(LOCKSTEP):
                    nodes[i] = step(nodes[i], <const value_t*> group[i].row, kinds, mode)
            for i in range(LOCKSTEP):
                group[i].result[0] = nodes[i]
                kept[0] = Cursor(nodes[i], group[i].row, group[i].result)
                kept += nodes[i].offset != 0
        count = kept - cursors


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
    cdef NarrowNode narrow_leaf = NarrowNode(INFINITY, 0, 0)
    cdef WideNode wide_leaf = WideNode(INFINITY, 0, 0)
    cdef float single_row = 0
    cdef double double_row = 0
    if narrow and single:
        descend_in_mode(cursors, count, &narrow_leaf, &single_row, kinds, mode)
    elif narrow:
        descend_in_mode(cursors, count, &narrow_leaf, &double_row, kinds, mode)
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
