# Take many rows down one tree, a vector of them at a time, and drop each as it reaches its leaf.
# vectors/stepping.h has the step itself.

cdef enum:
    MAX_NODES = 1 << (32 - ROW_BITS)     # a cursor, and a float32, must hold a node's number
    MAX_FEATURES = 1 << (31 - ROW_BITS)  # an int32 must hold a cell's
    MIN_ROWS = 32                        # fewer go down several trees together instead


cdef inline void descend_lanes_as(
    const Descent* descent, uint32_t* cursors, Py_ssize_t size, int32_t* leaves
) noexcept nogil:
    cdef uint32_t arrived[MAX_CURSORS + WORD_LANES]
    cdef Steps steps
    cdef Py_ssize_t i, part, first, kept, count = size
    while count:
        memset(cursors + count, 0, WORD_LANES * sizeof(uint32_t))
        for part in range(parts(count, WORD_LANES)):
            read_nodes(descent, cursors, part * WORD_LANES, &steps)
        kept = 0
        for part in range(parts(count, WORD_LANES)):
            first = part * WORD_LANES
            kept += take_steps(
                descent, &steps, first, count - first, cursors + kept,
                arrived + (size - count) + (first - kept),
            )
        count = kept
    for i in range(size):
        leaves[arrived[i] % (1 << ROW_BITS)] = arrived[i] >> ROW_BITS


cdef inline void descend_in_lanes(
    Descent descent, int mode, uint32_t* cursors, int size, int32_t* leaves
) noexcept nogil:
    """Write each cursor's leaf to `leaves[row]`. `cursors` needs a vector to spare."""
    if mode == WITH_CATEGORIES:  # each call is compiled for what is known there
        descend_lanes_as(&descent, cursors, size, leaves)
    elif mode == WITH_MISSING:
        descent.kinds = NULL
        descend_lanes_as(&descent, cursors, size, leaves)
    else:
        descent.kinds, descent.has_missing = NULL, False
        descend_lanes_as(&descent, cursors, size, leaves)


cdef inline bint fills_lanes(
    const Matrix* block, const int32_t* rows, int n_rows, Py_ssize_t n_nodes
) noexcept nogil:
    """Whether these ascending rows are enough for `descend_rows`, and within its limits."""
    return (
        HAS_WORDS and n_rows >= MIN_ROWS and rows[n_rows - 1] - rows[0] < 1 << ROW_BITS
        and n_nodes < MAX_NODES and block.n_features < MAX_FEATURES
    )


cdef void descend_rows(
    const Nodes* tree, const Matrix* block, const int32_t* rows, int n_rows, const uint8_t* kinds,
    int mode, int32_t* leaves,
) noexcept nogil:
    cdef uint32_t cursors[MAX_CURSORS + WORD_LANES]
    cdef int32_t of_row[1 << ROW_BITS]
    cdef Py_ssize_t i, stride = block.n_features
    cdef const char* values = <const char*> block.values
    values += rows[0] * stride * (4 if block.single else 8)
    cdef Descent descent = Descent(tree.data, values, stride, 1, kinds, True, True, True)
    for i in range(n_rows):
        cursors[i] = rows[i] - rows[0]
    if tree.narrow and block.single:
        descend_in_lanes(descent, mode, cursors, n_rows, of_row)
    elif tree.narrow:
        descent.single = False
        descend_in_lanes(descent, mode, cursors, n_rows, of_row)
    else:
        descent.narrow, descent.single = False, block.single
        descend_in_lanes(descent, mode, cursors, n_rows, of_row)
    for i in range(n_rows):
        leaves[i] = of_row[rows[i] - rows[0]]
