# A small tree on one-byte codes is all trunk: each split is one hop, for 32 rows at a time. Both
# the router and the booster send rows down such trees.
#
# Leaves are numbered from left to right, and each row carries the first leaf that it can still
# reach. A hop moves the rows that carry `source` and go right to `target`. A split's hop comes
# before its children's.

cdef enum:
    BYTE_ROWS = 256        # that cross a tree together, and whose leaves stay in registers
    BYTE_VECTORS = BYTE_ROWS // 32
    MAX_BYTE_LEAVES = 256
    SET_BYTES = 32         # that hold a bit for each code

cdef struct ByteHop:
    Py_ssize_t column     # where its codes lie
    const uint8_t* left   # for levels, the set of codes that go left; otherwise NULL
    uint8_t shift         # a code goes right if code + shift > limit, in signed bytes
    uint8_t limit
    uint8_t source
    uint8_t target


cdef inline void set_limit(ByteHop* hop, int last_left, int lowest) noexcept nogil:
    """Codes from `lowest` up count as below all others, so that a missing value can go left."""
    hop.left = NULL
    hop.shift = <uint8_t> (128 - lowest)
    hop.limit = <uint8_t> (last_left + hop.shift)


cdef void number_leaves(
    const int32_t* lefts, int n_nodes, int32_t* first_leaves
) noexcept nogil:
    """Find the first leaf under each node. `lefts` has each node's left child, or 0 for a leaf.
    Children come after their parent, and the right one next to the left."""
    cdef int32_t n_leaves[2 * MAX_BYTE_LEAVES]
    cdef int node, left
    for node in reversed(range(n_nodes)):
        left = lefts[node]
        n_leaves[node] = n_leaves[left] + n_leaves[left + 1] if left else 1
    first_leaves[0] = 0
    for node in range(n_nodes):
        left = lefts[node]
        if left:
            first_leaves[left] = first_leaves[node]
            first_leaves[left + 1] = first_leaves[node] + n_leaves[left]


cdef inline void set_left(ByteHop* hop, const uint8_t* left) noexcept nogil:
    set_limit(hop, 0, 0)  # for what `bytes_outside` makes of the codes
    hop.left = left


cdef void cross_bytes(
    const ByteHop* hops, int n_hops, const uint8_t* codes, uint8_t* leaves
) noexcept nogil:
    """Find the leaves of BYTE_ROWS rows, whose codes lie at `codes + hop.column`."""
    cdef Bytes held[BYTE_VECTORS]
    cdef Bytes shifted, moves
    cdef uint8_t sides[BYTE_ROWS]
    cdef const uint8_t* column
    cdef ByteHop hop
    cdef Py_ssize_t i, j
    for j in range(BYTE_VECTORS):
        held[j] = spread_byte(0)
    for i in range(n_hops):
        hop = hops[i]
        column = codes + hop.column
        if hop.left:
            for j in range(BYTE_VECTORS):
                store(sides + 32 * j, bytes_outside(load_bytes(column + 32 * j), hop.left))
            column = sides
        for j in range(BYTE_VECTORS):
            shifted = sum_of_bytes(load_bytes(column + 32 * j), spread_byte(hop.shift))
            moves = bytes_above(shifted, spread_byte(hop.limit))
            moves = moves & bytes_equal(held[j], spread_byte(hop.source))
            held[j] = choose_bytes(moves, spread_byte(hop.target), held[j])
    for j in range(BYTE_VECTORS):
        store(leaves + 32 * j, held[j])
