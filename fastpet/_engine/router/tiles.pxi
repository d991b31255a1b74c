# A large batch goes down the trees in tiles: TILE rows, laid out column by column, in the type of
# the trees' thresholds. Vectors can then compare a whole column with one threshold.

cdef enum:
    STRIP = 16  # rows turned at a time, to fill whole cache lines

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


cdef void descend_tile(
    const node_t* nodes, const value_t* tile, int size, const uint8_t* kinds, int mode,
    int32_t* places,
) noexcept nogil:
    """Take each row from its node in `places` on to its leaf."""
    cdef Cursors cursors
    cdef size_t leaves[TILE]
    cdef Py_ssize_t i
    cdef Descent descent
    cdef uint32_t starts[TILE + WORD_LANES]
    if HAS_WORDS:
        for i in range(size):
            starts[i] = <uint32_t> places[i] << ROW_BITS | i
        descent = Descent(nodes, tile, 1, TILE, kinds, node_t is NarrowNode, value_t is float, True)
        descend_in_lanes(descent, mode, starts, size, places)
        return
    for i in range(size):
        cursors.nodes[i], cursors.rows[i] = place_of(nodes + places[i]), tile + i
    cursors.count = size
    descend_in_mode(&cursors, leaves, kinds, mode, TILE, nodes, tile)
    for i in range(size):
        places[i] = <const node_t*> (leaves[i] << 3) - nodes
