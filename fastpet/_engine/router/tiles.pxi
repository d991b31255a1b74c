# A large batch goes down the trees in tiles: TILE rows, laid out column by column, in the type of
# the trees' thresholds. Vectors can then compare a whole column with one threshold.

cdef enum:
    STRIP = 16  # rows turned at a time, to fill whole cache lines

ctypedef fused cell_t:
    float
    double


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
    """Write a tree's recodings after the table's columns. It may run past `size`."""
    cdef const Recoding* recoding
    cdef const cell_t* levels
    cdef cell_t* recoded
    cdef int32_t places[TILE]
    cdef Floats last
    cdef Py_ssize_t number, i
    for number in range(tree.n_recodings):
        recoding, recoded = &tree.recodings[number], tile + (n_columns + number) * TILE
        levels = tile + recoding.column * TILE
        if cell_t is double:
            for i in range(size):
                recoded[i] = recode(tree, recoding, levels[i])
        else:
            if number == 0 or recoding.column != (recoding - 1).column:  # a column's are adjacent
                last = spread_float(recoding.size - 1)  # the place for a missing level
                for i in range(parts(size, LANES)):
                    store(places + i * LANES, places_of(load_floats(levels + i * LANES), last))
            for i in range(parts(size, LANES)):
                store(
                    recoded + i * LANES,
                    fetch_floats(tree.recoded + recoding.start, places + i * LANES, 1),
                )


cdef inline Ints places_of(Floats levels, Floats last) noexcept nogil:
    """As in `recode` of nodes.pxd."""
    cdef Ints is_known = floats_at_most(spread_float(0), levels) & floats_above(last, levels)
    return truncated(choose_floats(is_known, levels, last))
