# A large batch goes down the trees in tiles: TILE rows, laid out column by column, in the type of
# the trees' thresholds. Vectors can then compare a whole column with one threshold.

cdef enum:
    MAX_TILED_NODES = 1 << 24  # a cursor, and a float32, must hold a node's number
    STRIP = 16                 # rows turned at a time, to fill whole cache lines

ctypedef fused cell_t:
    float
    double


cdef inline float round_up(double x) noexcept nogil:
    """The result is above a float32 threshold just where x is. Without a branch: of two floats of
    one sign, the one whose bits are greater is further from zero."""
    cdef float rounded = <float> x
    cdef int32_t bits = 0
    memcpy(&bits, &rounded, sizeof(float))
    bits += (rounded < x) * (1 - 2 * (bits < 0))
    memcpy(&rounded, &bits, sizeof(float))
    return rounded


cdef void turn_rows(
    const value_t* rows, Py_ssize_t n_rows, Py_ssize_t n_features, cell_t* tiles
) noexcept nogil:
    cdef Py_ssize_t strip, first, size, feature, i
    cdef const value_t* source
    cdef cell_t* column
    for strip in range(parts(n_rows, STRIP)):
        first, size = strip * STRIP, min(n_rows - strip * STRIP, <Py_ssize_t> STRIP)
        column = tiles + first // TILE * TILE * n_features + first % TILE
        for feature in range(n_features):
            source = rows + first * n_features + feature
            for i in range(size):
                if value_t is double and cell_t is float:
                    column[i] = round_up(source[i * n_features])
                else:
                    column[i] = source[i * n_features]
            column += TILE


cdef void fill_tiles(const Matrix* block, void* tiles, bint narrow) noexcept nogil:
    if block.single and narrow:
        turn_rows(<const float*> block.values, block.n_rows, block.n_features, <float*> tiles)
    elif block.single:
        turn_rows(<const float*> block.values, block.n_rows, block.n_features, <double*> tiles)
    elif narrow:
        turn_rows(<const double*> block.values, block.n_rows, block.n_features, <float*> tiles)
    else:
        turn_rows(<const double*> block.values, block.n_rows, block.n_features, <double*> tiles)


cdef inline void descend_in_lanes(
    const node_t* nodes, const void* tile, int size, bint has_missing, int32_t* places
) noexcept nogil:
    """See lanes.h. The nodes are copied in a loop of their own, which is faster than gathers."""
    cdef uint32_t cursors[TILE + CURSOR_LANES]
    cdef uint32_t arrived[TILE + CURSOR_LANES]
    cdef node_t fetched[TILE]
    cdef Py_ssize_t i, part, first, kept, count = size
    for i in range(size):
        cursors[i] = <uint32_t> places[i] << TILE_BITS | i
    while count:
        memset(cursors + count, 0, CURSOR_LANES * sizeof(uint32_t))
        for part in range(parts(count, 8)):
            for i in range(8):
                copy_whole(
                    &fetched[8 * part + i], &nodes[cursors[8 * part + i] >> TILE_BITS],
                    sizeof(node_t),
                )
        kept = 0
        for part in range(parts(count, CURSOR_LANES)):
            first = part * CURSOR_LANES
            kept += step_lanes(
                fetched + first, cursors + first, min(count - first, <Py_ssize_t> CURSOR_LANES),
                tile, node_t is NarrowNode, has_missing,
                cursors + kept, arrived + (size - count) + (first - kept),
            )
        count = kept
    for i in range(size):
        places[arrived[i] % TILE] = arrived[i] >> TILE_BITS


cdef void descend_tile(
    const node_t* nodes, const value_t* tile, int size, const uint8_t* kinds, int mode,
    int32_t* places,
) noexcept nogil:
    """Take each row from its node in `places` on to its leaf."""
    cdef Cursors cursors
    cdef size_t leaves[TILE]
    cdef Py_ssize_t i
    if HAS_CURSOR_LANES and mode == PLAIN:
        descend_in_lanes(nodes, tile, size, False, places)
    elif HAS_CURSOR_LANES and mode == WITH_MISSING:
        descend_in_lanes(nodes, tile, size, True, places)
    else:
        for i in range(size):
            cursors.nodes[i], cursors.rows[i] = place_of(nodes + places[i]), tile + i
        cursors.count = size
        descend_in_mode(&cursors, leaves, kinds, mode, TILE, nodes, tile)
        for i in range(size):
            places[i] = <const node_t*> (leaves[i] << 3) - nodes
