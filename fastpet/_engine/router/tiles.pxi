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
    const value_t* values, Py_ssize_t n_features, const int32_t* rows, Py_ssize_t n_rows,
    cell_t* tiles, Py_ssize_t tile_width,
) noexcept nogil:
    cdef Py_ssize_t strip, first, feature, i
    cdef const value_t* sources[STRIP]
    cdef double exact[STRIP]
    cdef cell_t* column
    for strip in range(parts(n_rows, STRIP)):
        first = strip * STRIP
        column = tiles + first // TILE * TILE * tile_width + first % TILE
        for i in range(STRIP):
            sources[i] = values + rows[min(first + i, n_rows - 1)] * n_features
        for feature in range(n_features):
            for i in range(STRIP):
                if value_t is double and cell_t is float:
                    exact[i] = sources[i][feature]
                else:
                    column[i] = sources[i][feature]
            if value_t is double and cell_t is float:
                for i in range(STRIP):  # apart, so that it vectorises
                    column[i] = round_up(exact[i])
            column += TILE


cdef void fill_tiles(
    const Matrix* block, const int32_t* rows, int n_rows, void* tiles, Py_ssize_t width, bint narrow
) noexcept nogil:
    cdef const float* singles = <const float*> block.values
    cdef const double* doubles = <const double*> block.values
    if block.single and narrow:
        turn_rows(singles, block.n_features, rows, n_rows, <float*> tiles, width)
    elif block.single:
        turn_rows(singles, block.n_features, rows, n_rows, <double*> tiles, width)
    elif narrow:
        turn_rows(doubles, block.n_features, rows, n_rows, <float*> tiles, width)
    else:
        turn_rows(doubles, block.n_features, rows, n_rows, <double*> tiles, width)


cdef inline void recode_tile(
    const Splits* tree, cell_t* tile, Py_ssize_t n_columns, int size
) noexcept nogil:
    """Write a tree's recodings after the table's columns."""
    cdef const cell_t* levels
    cdef Py_ssize_t number, i
    for number in range(tree.n_recodings):
        levels = tile + tree.recodings[number].column * TILE
        for i in range(size):
            tile[(n_columns + number) * TILE + i] = recode(tree, &tree.recodings[number], levels[i])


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
