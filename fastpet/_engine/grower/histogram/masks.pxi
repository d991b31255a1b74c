# Where only one or two bins need filling, a mask says in which lanes a row belongs to each, and one
# addition serves all lanes. That is several times quicker than adding each row to its own bins.

# With codes, the bins are those of each lane's least code and of the next. With values, they are
# those of the rows up to each lane's threshold and of the missing ones.
cdef struct Masks:
    bint by_value
    int count
    Ints least
    Floats thresholds
    Amount* bins[2]


cdef inline Ints mask_of(
    const Batch* batch, const Masks* masks, int number, Py_ssize_t position
) noexcept nogil:
    cdef Floats x
    if not masks.by_value:
        return ints_equal(load_row(batch.codes + position * LANES), masks.least + number)
    x = load_floats(batch.values + position * LANES)
    if number == 0:
        return floats_at_most(x, masks.thresholds)
    return unless(floats_equal(x, x), spread_int(-1))


cdef inline void add_run(
    const Batch* batch, const Masks* masks, const Addends* addends, Py_ssize_t start,
    Py_ssize_t stop,
) noexcept nogil:
    """Add rows that all have one slot."""
    cdef Cells totals[2][CELL_PARTS]
    cdef Cells amount
    cdef Ints mask
    cdef Py_ssize_t i, first = slot_at(addends, start) * LANES
    cdef int number, part
    for number in range(masks.count):
        for part in range(CELL_PARTS):
            totals[number][part] = load_cells(masks.bins[number] + first + part * REAL_LANES)
    for i in range(start, stop):
        amount = spread_cell(addends.amounts[i])
        for number in range(masks.count):
            mask = mask_of(batch, masks, number, i)
            for part in range(CELL_PARTS):
                totals[number][part] += part_of(mask, part) & amount
    for number in range(masks.count):
        for part in range(CELL_PARTS):
            store(masks.bins[number] + first + part * REAL_LANES, totals[number][part])


cdef inline void add_by_masks(
    const Search* search, const Channels* channels, Masks masks
) noexcept nogil:
    """Compiled for its caller's constants. The bins start at zero."""
    cdef const Node* node = search.node
    cdef const Addends* addends
    cdef Py_ssize_t number, start, stop
    for number in range(channels.n_addends):
        addends, start = &channels.addends[number], 0
        while start < node.size:
            stop = end_of_slot(node, addends, start)
            add_run(&search.batch, &masks, addends, start, stop)
            start = stop


cdef inline void fill_by_masks(const Search* search, const Bins* bins) noexcept nogil:
    """Fill all but the last bin, which no split has on its left."""
    cdef Masks masks
    masks.by_value, masks.least, masks.thresholds = False, load_row(bins.low), spread_float(0)
    masks.bins[0] = search.histogram.cells + bins.n_channels * LANES
    masks.bins[1] = masks.bins[0] + bins.n_channels * LANES
    clear_cells(masks.bins[0], 2 * bins.n_channels)
    if bins.count == 4:
        masks.count = 2
        add_by_masks(search, bins.channels, masks)
    else:
        masks.count = 1
        add_by_masks(search, bins.channels, masks)


cdef inline void fill_by_thresholds(
    const Search* search, const Bins* bins, Floats thresholds
) noexcept nogil:
    cdef Masks masks
    masks.by_value, masks.least, masks.thresholds = True, spread_int(0), thresholds
    masks.bins[1] = search.histogram.cells
    masks.bins[0] = masks.bins[1] + bins.n_channels * LANES
    clear_cells(masks.bins[1], 2 * bins.n_channels)
    if bins.missing_lanes:
        masks.count = 2
        add_by_masks(search, bins.channels, masks)
    else:
        masks.count = 1
        add_by_masks(search, bins.channels, masks)
