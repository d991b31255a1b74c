# Apply a split: give each of the node's rows a key, and move those above a limit to the right.
# Keys come in whole vectors, and those past the node's end are LAST_CODE.

cdef enum:
    COLUMN_ROWS = 512  # a node with fewer has its rows in the cache, but not its part of a column
    LONG_COLUMN = 1 << 18  # rows; a small node's codes in one come from main memory

# The keys nearest to a limit, on either side.
cdef struct Neighbours:
    int32_t low
    int32_t high


cdef inline void pad_keys(int32_t* keys, Py_ssize_t size, Ints last) noexcept nogil:
    """Write the last vector again, as a load of two overlapping writes would have to wait."""
    cdef Py_ssize_t first = (size - 1) & -LANES
    store(keys + first, last | ints_above(counting_from(first + 1), spread_int(size)) >> 1)


cdef inline void fetch_keys(
    Search* search, const uint8_t* codes, Py_ssize_t stride, int32_t mask, int shift
) noexcept nogil:
    cdef const int32_t* rows = search.node.samples.rows
    cdef int32_t* keys = search.parting.keys
    cdef Py_ssize_t i, size = search.node.size
    cdef Ints eight = spread_int(0)
    cdef Py_ssize_t j, n_rows = search.table.matrix.n_rows
    cdef bint is_far = size >= COLUMN_ROWS and n_rows >= max(8 * size, LONG_COLUMN)
    for i in range(parts(size, LANES)):
        for j in range(LANES if is_far else 0):
            prefetch(codes + rows[i * LANES + j + SPARE - LANES] * stride)
        eight = (fetch_words(codes, rows + i * LANES, stride) & mask) >> shift
        store(keys + i * LANES, eight)
    pad_keys(keys, size, eight)


cdef inline void copy_lane(Search* search, int lane) noexcept nogil:
    cdef const uint16_t* codes = search.batch.codes
    cdef int32_t* keys = search.parting.keys
    cdef Py_ssize_t i, size = search.node.size
    cdef Ints eight = spread_int(0)
    for i in range(parts(size, LANES)):
        eight = load_lane(codes + i * LANES * LANES, lane)
        store(keys + i * LANES, eight)
    pad_keys(keys, size, eight)


cdef void load_unusual_keys(Search* search, int feature) noexcept nogil:
    cdef int32_t* keys = search.parting.keys
    cdef Py_ssize_t i, size = search.node.size
    cdef double level
    if feature >= first_combination(search):
        code_combination(search, feature, 0)
        copy_lane(search, 0)
    elif not is_column(search, feature):
        for i in range(size):
            keys[i] = codes_of_order(search, feature)[search.node.samples.rows[i]]
    elif is_sparse(&search.table):
        spread_column(search, feature, keys)
    else:  # more levels than codes
        for i in range(size):
            level = node_value(search, i, feature)
            keys[i] = <int32_t> level + 1 if level == level else 0
    store(keys + size, spread_int(LAST_CODE))


cdef int32_t* load_keys(Search* search, int feature) noexcept nogil:
    """Make the keys a feature's codes."""
    if search.parting.loaded == feature:
        return search.parting.keys
    search.parting.loaded = feature
    cdef const Table* table = &search.table
    cdef const Field* field
    cdef int lanes = lanes_set(ints_equal(load_ints(search.batch.features), spread_int(feature)))
    lanes &= first_lanes(search.batch.size)
    cdef bint lacks_codes = is_coarse(search, feature) and kind_of(search, feature) != NUMERIC
    if lanes and not lacks_codes:
        copy_lane(search, lowest_bit(lanes))
    elif lacks_codes or is_sparse(table) or not is_column(search, feature):
        load_unusual_keys(search, feature)
    else:
        field = &table.fields[feature]
        if search.node.size < COLUMN_ROWS:
            fetch_keys(search, table.rows + field.byte, table.row_bytes, field.mask, field.shift)
        elif field.width == 1:
            fetch_keys(search, table.columns + field.column, 1, 0xFF, 0)
        else:
            fetch_keys(search, table.columns + field.column, 2, 0xFFFF, 0)
    return search.parting.keys


cdef inline void compare_singles(Search* search, int feature, float threshold) noexcept nogil:
    cdef const int32_t* rows = search.node.samples.rows
    cdef const float* column = search.table.singles + feature
    cdef int32_t* keys = search.parting.keys
    cdef Py_ssize_t i, size = search.node.size, width = search.table.matrix.n_features
    cdef Floats x
    cdef Ints sides = spread_int(0)
    for i in range(parts(size, LANES)):
        x = fetch_floats(column, rows + i * LANES, width)
        sides = spread_int(0) - floats_equal(x, x) - floats_above(x, spread_float(threshold))
        store(keys + i * LANES, sides)
    pad_keys(keys, size, sides)


cdef inline int32_t last_code_up_to(const Table* table, int feature, float limit) noexcept nogil:
    """Bisect for the last code whose value is at most `limit`, or 0 if there is none."""
    cdef const float* values = table.code_singles + table.fields[feature].values
    cdef int32_t half, code = 0, count = table.fields[feature].greatest + 1
    while count > 1:
        half = count // 2
        code += half * (values[code + half] <= limit)
        count -= half
    return code


cdef inline void compare_codes(Search* search, int feature, float threshold) noexcept nogil:
    cdef int32_t* keys = load_keys(search, feature)
    cdef Ints key, last_left = spread_int(last_code_up_to(&search.table, feature, threshold))
    cdef Py_ssize_t i
    cdef Ints sides = spread_int(0)
    for i in range(parts(search.node.size, LANES)):
        key = load_ints(keys + i * LANES)
        sides = spread_int(0) - ints_above(key, spread_int(0)) - ints_above(key, last_left)
        store(keys + i * LANES, sides)
    pad_keys(keys, search.node.size, sides)


cdef int32_t* load_sides(Search* search, const Split* split) noexcept nogil:
    """Make the keys 1 for left of a drawn threshold, 2 for right of it, and 0 for missing."""
    cdef int32_t* keys = search.parting.keys
    cdef Py_ssize_t i
    cdef double x
    cdef bint is_single = is_column(search, split.feature) and <float> split.value == split.value
    if search.table.singles and is_single:
        compare_singles(search, split.feature, split.value)
    elif search.table.code_singles and is_single:
        compare_codes(search, split.feature, split.value)
    else:
        load_keys(search, split.feature)
        for i in range(search.node.size):
            if keys[i]:
                x = value_of(search, split.feature, entry_of(keys[i], i))
                keys[i] = 2 if x > split.value else 1
    search.parting.loaded = -1
    return keys


cdef int recode_levels(int32_t* keys, int size, int kind, int32_t chosen) noexcept nogil:
    """Likewise for levels. Return the codes present in a split of a subset, as bits."""
    cdef Py_ssize_t i
    cdef int code, is_left, present = 0
    for i in range(size):
        code = keys[i]
        if kind == BY_SUBSET:
            present |= 1 << code
            is_left = (chosen >> code) & 1
        else:
            is_left = code == chosen
        keys[i] = (2 - is_left) if code else 0
    return present


cdef void cut_code(Search* search, const Split* split) noexcept nogil:
    """Move a coarse code's rows that are above the split's value to the next code."""
    cdef int32_t* keys = search.parting.keys
    cdef int i, position
    for i in range(list_between(search, keys, split.code - 1, split.code)):
        position = position_of(search.column.entries[i])
        keys[position] += node_value(search, position, split.feature) > split.value


cdef inline bint has_missing_keys(const Search* search, const int32_t* keys) noexcept nogil:
    cdef Ints missing = spread_int(0)
    cdef Py_ssize_t i
    for i in range(parts(search.node.size, LANES) if search.table.has_missing else 0):
        missing |= ints_equal(load_ints(keys + i * LANES), spread_int(0))
    return lanes_set(missing) != 0


cdef void send_missing_right(int32_t* keys, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    cdef Ints key
    for i in range(parts(size, LANES)):
        key = load_ints(keys + i * LANES)
        store(keys + i * LANES, key | ints_equal(key, spread_int(0)) >> 1)


cdef inline Neighbours find_neighbours(
    const Search* search, const int32_t* keys, int32_t last_left
) noexcept nogil:
    """Shifted, keys on the left lie just below the greatest int32, and the others wrap round."""
    cdef uint32_t shift = INT32_MAX - last_left
    cdef Ints shifted, greatest = spread_int(shift)
    cdef Ints least = spread_int(<uint32_t> LAST_CODE + shift)
    cdef Py_ssize_t i
    for i in range(parts(search.node.size, LANES)):
        shifted = load_ints(keys + i * LANES) + spread_int(shift)
        least, greatest = min_ints(least, shifted), max_ints(greatest, shifted)
    return Neighbours(greatest_int(greatest) - shift, ~greatest_int(least ^ -1) - shift)


cdef inline Neighbours find_nearest_rows(
    const Search* search, int feature, Neighbours nearest
) noexcept nogil:
    """Of the rows that have those coarse keys, the positions of the two nearest in value."""
    cdef const int32_t* keys = search.parting.keys
    cdef int32_t found[2]
    cdef Ints key, low = spread_int(nearest.low), high = spread_int(nearest.high)
    cdef int i, lanes, position, side
    found[0] = found[1] = -1
    for i in range(parts(search.node.size, LANES)):
        key = load_ints(keys + i * LANES)
        lanes = lanes_set(ints_equal(key, low) | ints_equal(key, high))
        while lanes:
            position, lanes = i * LANES + lowest_bit(lanes), lanes & (lanes - 1)
            side = keys[position] == nearest.high
            if found[side] < 0 or side == (
                node_value(search, position, feature) < node_value(search, found[side], feature)
            ):
                found[side] = position
    return Neighbours(found[0], found[1])


cdef inline void keep_samples(Samples kept, Samples eight, int lanes) noexcept nogil:
    keep_items(kept.rows, eight.rows, lanes)
    keep_items(kept.labels, eight.labels, lanes)
    keep_items(kept.weights, eight.weights, lanes)


cdef inline void copy_eight(Samples target, Samples source) noexcept nogil:
    copy_eight_items(target.rows, source.rows)
    copy_eight_items(target.labels, source.labels)
    copy_eight_items(target.weights, source.weights)


cdef inline int partition(Search* search, int32_t last_left) noexcept nogil:
    """Move the left child's samples to the front, keeping their order, and count them."""
    cdef Samples samples = search.node.samples, right = search.parting.right
    cdef const int32_t* keys = search.parting.keys
    cdef Py_ssize_t i, n_left = 0, n_right = 0, size = search.node.size
    cdef int lanes

    # Whole vectors write past the node's end, so the samples there are set aside and put back.
    cdef int32_t rows[LANES]
    cdef int32_t labels[LANES]
    cdef Amount weights[LANES]
    cdef Samples aside = Samples(&rows[0], &labels[0], &weights[0])
    copy_eight(aside, samples_from(samples, size))
    for i in range(parts(size, LANES)):
        lanes = lanes_set(last_left - load_ints(keys + i * LANES))
        keep_samples(samples_from(right, n_right), samples_from(samples, i * LANES), lanes)
        keep_samples(samples_from(samples, n_left), samples_from(samples, i * LANES), lanes ^ 0xFF)
        n_right += count_lanes(lanes)
        n_left += LANES - count_lanes(lanes)
    for i in range(parts(size - n_left, LANES)):
        copy_eight(samples_from(samples, n_left + i * LANES), samples_from(right, i * LANES))
    copy_eight(samples_from(samples, size), aside)
    return n_left
