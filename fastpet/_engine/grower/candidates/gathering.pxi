# Read a dense table's codes of the drawn features, and search them a batch at a time.

cdef enum:
    PICKED_BYTES = 64  # a row up to this long is loaded whole and shuffled
    LONG_ROW = 1024    # bytes; past this, a large node's columns lie closer together than its rows
    CACHED_BYTES = 1 << 18
    COLD_ROWS = 1024   # a node with more may not find them in the cache
    ROWS_AHEAD = 60    # between a prefetch and its use


cdef inline uint16_t two_bytes_at(const uint8_t* address) noexcept nogil:
    cdef uint16_t bytes = 0
    memcpy(&bytes, address, sizeof(bytes))
    return bytes


cdef inline int32_t code_at(const Table* table, const Field* field, Py_ssize_t row) noexcept nogil:
    cdef const uint8_t* address = table.rows + row * table.row_bytes + field.byte
    return (two_bytes_at(address) & field.mask) >> field.shift


cdef inline Ints of_fields(const uint16_t* first, const int32_t* columns) noexcept nogil:
    """Two neighbouring members of each column's field, given those of the first column's."""
    return fetch_words(<const uint8_t*> first, columns, sizeof(Field))


cdef inline void start_batch(Search* search, const int32_t* features, int count) noexcept nogil:
    cdef Ints is_used = ints_above(spread_int(count), counting_from(0))
    cdef Ints last = spread_int(features[count - 1])
    store(search.batch.features, last ^ ((last ^ load_ints(features)) & is_used))
    search.batch.size, search.batch.coarse_lanes = count, 0


# Where each lane's code lies: at `base + row * stride`, and from there on by the picker or offsets.
cdef struct Source:
    const uint8_t* base
    Py_ssize_t stride
    Picker picker
    int64_t offsets[LANES]
    Codes unshifted  # the bits of the codes that need no shift,
    Codes shifted    # of those that do, and 2^16 over their 2^shift
    Codes factors


cdef inline void aim_masks(Source* source, Ints masks, Ints shifts) noexcept nogil:
    cdef Ints is_unshifted = ints_equal(shifts, spread_int(0))
    source.unshifted = repeat_ints(masks & is_unshifted)
    source.shifted = repeat_ints(unless(is_unshifted, masks))
    source.factors = repeat_ints(shift_ints_up(spread_int(1), 16 - shifts) & 0xFFFF)


cdef inline void gather_from(
    Search* search, Source source, int row_bytes, bint has_shifts
) noexcept nogil:
    """Two rows at a time. An odd last row comes twice. `row_bytes` is 0 to go by the offsets."""
    cdef int32_t* rows = search.node.samples.rows
    cdef const uint8_t* row
    cdef const uint8_t* next_row
    cdef uint16_t* codes = search.batch.codes
    cdef Codes code, least = spread_code(0xFFFF), greatest = spread_code(0)
    cdef Py_ssize_t i, size = search.node.size, stride = row_bytes or source.stride
    cdef int32_t following = rows[size]
    rows[size] = rows[size - 1]
    for i in range(parts(size, 2)):
        row = source.base + rows[2 * i] * stride
        next_row = source.base + rows[2 * i + 1] * stride
        if row_bytes:
            if size > COLD_ROWS:
                prefetch(source.base + rows[2 * i + ROWS_AHEAD] * stride)
                prefetch(source.base + rows[2 * i + ROWS_AHEAD + 1] * stride)
            code = pick(&source.picker, row, next_row, row_bytes)
        else:
            code = pick_apart(source.offsets, row, next_row)
        if has_shifts:
            code = (code & source.unshifted) | scaled(code & source.shifted, source.factors)
        elif not row_bytes:
            code &= source.unshifted
        store(codes + 2 * i * LANES, code)
        least, greatest = min_codes(least, code), max_codes(greatest, code)
    rows[size] = following
    store_first_row(search.batch.least, min_codes(least, swap_rows(least)))
    store_first_row(search.batch.greatest, max_codes(greatest, swap_rows(greatest)))


cdef void gather_apart(Search* search, const int32_t* columns) noexcept nogil:
    cdef const Table* table = &search.table
    cdef Ints places = of_fields(&table.fields.mask, columns)
    cdef Ints widths = of_fields(&table.fields.width, columns) & 0xFFFF
    cdef int lane, width = table.fields[columns[0]].width
    cdef Source source
    cdef bint is_far = table.row_bytes > max(LONG_ROW, CACHED_BYTES // search.node.size)
    if is_far and not bytes_set(widths ^ width):
        source.base, source.stride, places = table.columns, width, spread_int((1 << 8 * width) - 1)
        for lane in range(LANES):
            source.offsets[lane] = table.fields[columns[lane]].column
    else:
        source.base, source.stride = table.rows, table.row_bytes
        for lane in range(LANES):
            source.offsets[lane] = table.fields[columns[lane]].byte
    aim_masks(&source, places & 0xFFFF, places >> 16)
    if bytes_set(places >> 16):
        gather_from(search, source, 0, True)
    else:
        gather_from(search, source, 0, False)


cdef inline void gather_picked(Search* search, Source* source, bint has_shifts) noexcept nogil:
    """Each call is compiled for its constants."""
    if search.table.row_bytes == 16:
        gather_from(search, source[0], 16, has_shifts)
    elif search.table.row_bytes == 32:
        gather_from(search, source[0], 32, has_shifts)
    else:
        gather_from(search, source[0], 64, has_shifts)


cdef inline void gather_columns(Search* search, const int32_t* columns) noexcept nogil:
    cdef const Table* table = &search.table
    cdef Ints places, coarse_and_bytes = of_fields(&table.fields.is_coarse, columns)
    cdef Source source
    search.batch.coarse_lanes = lanes_set(coarse_and_bytes << 31)
    if table.row_bytes > PICKED_BYTES:
        gather_apart(search, columns)
        return
    aim_picker(&source.picker, repeat_ints(coarse_and_bytes >> 16))
    source.base = table.rows
    if table.shared_bytes:
        places = of_fields(&table.fields.mask, columns)
        aim_masks(&source, places & 0xFFFF, places >> 16)
        gather_picked(search, &source, True)
    else:
        gather_picked(search, &source, False)


cdef inline void gather(Search* search, const int32_t* features, int count) noexcept nogil:
    """Put the node's codes of these features into the lanes of the batch."""
    cdef int32_t columns[LANES]
    cdef int lane
    start_batch(search, features, count)
    copy_eight_items(columns, search.batch.features)
    for lane in range(LANES if search.orders.count else 0):
        columns[lane] = column_under(search, columns[lane])
    gather_columns(search, columns)
    for lane in range(count if search.orders.count else 0):
        if not is_column(search, features[lane]):
            gather_order(search, lane)
            search.batch.coarse_lanes &= ~(1 << lane)


cdef inline int bring_numeric_forward(
    const Search* search, int32_t* features, int count, bint only_columns
) noexcept nogil:
    """And count them."""
    cdef int i, n_moved = 0
    cdef bint is_moved
    if not search.table.has_categories:
        return count
    for i in range(count):
        if is_column(search, features[i]):
            is_moved = search.table.kinds[features[i]] == NUMERIC
        else:
            is_moved = not only_columns
        features[n_moved], features[i] = features[i], features[n_moved]
        n_moved += is_moved
    return n_moved


cdef inline void bring_few_valued_forward(
    const Search* search, int32_t* features, int count
) noexcept nogil:
    """They are searched faster in a batch of their own."""
    cdef int i, n_moved = 0
    for i in range(count):
        features[n_moved], features[i] = features[i], features[n_moved]
        n_moved += search.table.fields[column_under(search, features[n_moved])].greatest <= 3


cdef inline int find_luckiest(const Node* node, const int32_t* features, int count) noexcept nogil:
    cdef uint64_t best = 0
    cdef int i
    for i in range(count):
        best = max(best, <uint64_t> luck_of(node, features[i]) << 32 | features[i])
    return <uint32_t> best


cdef int search_features(Search* search, int32_t* features, int count) except -1 nogil:
    cdef int part, start, lane, size, n_lanes, n_numeric
    if count and has_one_split(search):  # so only the one that would win the tie is searched
        features[0], count = find_luckiest(search.node, features, count), 1
        if split_two_rows(search, features[0]):
            return 0
    if draws_in_lanes(search):
        n_numeric = bring_numeric_forward(search, features, count, True)
        for part in range(parts(n_numeric, LANES)):
            start = part * LANES
            try_random_thresholds(search, features + start, min(n_numeric - start, LANES))
            poll(search, search.node.size)
        features, count = features + n_numeric, count - n_numeric

    n_numeric = bring_numeric_forward(search, features, count, False)
    if n_numeric > LANES and search.node.size > 64:
        bring_few_valued_forward(search, features, n_numeric)
    for part in range(parts(count, LANES)):
        start = part * LANES
        size = min(count - start, LANES)
        gather(search, features + start, size)
        n_lanes = max(min(n_numeric - start, size), 0)
        if n_lanes:
            search_numeric_lanes(search, n_lanes)
        for lane in range(n_lanes, size):
            if kind_of(search, features[start + lane]) == BY_SUBSET:
                search_subsets(search, lane)
            else:
                search_levels(search, lane)
            poll(search, search.node.size)
    return 0


cdef inline int search_dense(Search* search, Place* place, bint uses_orders) except -1 nogil:
    return search_features(search, search.pool.drawn, draw_dense(search, place, uses_orders))
