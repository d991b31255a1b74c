# Rows that are out of the bag pass down the tree as it grows, on the same codes. Only one that lies
# between the two values on either side of a threshold has its own value looked up.


cdef inline bint is_left_heavier(const Search* search, const Record* record) noexcept nogil:
    cdef const Amount* weights = search.bag.samples.weights
    return (
        total_of(weights + record.start, record.middle - record.start)
        > total_of(weights + record.middle, record.stop - record.middle)
    )


cdef inline bint sends_missing_right(const Search* search, const Record* record) noexcept nogil:
    return not is_left_heavier(search, record) if record.missing == TO_HEAVIER else record.missing


cdef inline const int32_t* load_passing_keys(
    Search* search, const Record* record, const Split* split
) noexcept nogil:
    """As `apply_split` does for the bag's rows."""
    cdef int chosen = split.code, kind = kind_of(search, split.feature)
    cdef bint is_drawn = kind == NUMERIC and search.rules.random_thresholds
    cdef int32_t* keys = load_sides(search, split) if is_drawn else load_keys(search, split.feature)
    if kind == BY_SUBSET:
        chosen = left_codes(record, is_left_heavier(search, record))
    if kind != NUMERIC:
        recode_levels(keys, search.node.size, kind, chosen)
    if has_missing_keys(search, keys) and sends_missing_right(search, record):
        send_missing_right(keys, search.node.size)
    return keys


cdef int lanes_below(
    const Search* search, Record* record, const int32_t* rows, int lanes
) noexcept nogil:
    """Those of these rows whose values go left."""
    cdef int lane, found = 0
    record.threshold = threshold_of(search, record, False)
    while lanes:
        lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
        found |= (cell_value(search, rows[lane], record.feature) <= record.threshold) << lane
    return found


cdef inline int part_passing(
    Search* search, Record* record, const Split* split, Neighbours sure
) noexcept nogil:
    """As `partition`. Keys up to `sure.low` go left, and those from `sure.high` right."""
    cdef int32_t* rows = search.bag.passing + record.passing[0]
    cdef int32_t* right = search.parting.right.rows
    cdef Py_ssize_t i, n_left = 0, n_right = 0, size = record.passing[2] - record.passing[0]
    search.passing.samples.rows, search.passing.size = rows, size
    search.node, search.batch.size, search.parting.loaded = &search.passing, 0, -1
    cdef const int32_t* keys = load_passing_keys(search, record, split)
    if record.threshold != record.threshold and is_coarse(search, record.feature):
        sure = Neighbours(sure.low - 1, sure.high + 1)  # those codes have other values too

    cdef Ints key, eight, aside = load_ints(rows + size)
    cdef int lanes, unsure
    for i in range(parts(size, LANES)):
        key, eight = load_ints(keys + i * LANES), load_ints(rows + i * LANES)
        lanes = lanes_set(sure.low - key)
        unsure = lanes & lanes_set(key - sure.high)
        if unsure:
            lanes ^= lanes_below(search, record, rows + i * LANES, unsure)
        store(right + n_right, close_up(eight, lanes))
        store(rows + n_left, close_up(eight, lanes ^ 0xFF))
        n_right += count_lanes(lanes)
        n_left += LANES - count_lanes(lanes)
    for i in range(parts(size - n_left, LANES)):
        store(rows + n_left + i * LANES, load_ints(right + i * LANES))
    store(rows + size, aside)
    return n_left
