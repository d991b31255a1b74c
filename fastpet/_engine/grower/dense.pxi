# Candidates from a dense table: find the features that vary in the node, draw some, and
# search them a batch at a time. Codes lie row by row, so a small node reads few cache lines.

ctypedef fused code_t:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    ROWS_AHEAD = 12  # how far ahead rows are prefetched
    FIRST_LOOK = 3   # rows that are enough to show that continuous features vary


cdef void compare_rows(const Search* search, int start, int stop) noexcept nogil:
    """Note the bits in which these rows' codes differ from those of the node's first row.

    This reads whole vectors, past the end of a row; the table has spare bytes at its end.
    """
    cdef const Sample* samples = search.node.samples
    cdef Py_ssize_t part, offset, row_bytes = search.table.row_bytes
    cdef const uint8_t* codes
    cdef const int32_t* row
    cdef int32_t* noted
    cdef Ints first, second, first_differs, second_differs
    cdef int i
    for part in range(parts(row_bytes, 8 * INT_LANES)):
        offset = part * 8 * INT_LANES
        codes = search.table.codes + offset
        noted = <int32_t*> (<uint8_t*> search.differences + offset)
        row = <const int32_t*> (codes + samples[0].row * row_bytes)
        first, second = load_ints(row), load_ints(row + INT_LANES)
        first_differs, second_differs = load_ints(noted), load_ints(noted + INT_LANES)
        for i in range(start, stop):
            row = <const int32_t*> (codes + samples[i].row * row_bytes)
            first_differs |= load_ints(row) ^ first
            second_differs |= load_ints(row + INT_LANES) ^ second
        store_ints(noted, first_differs)
        store_ints(noted + INT_LANES, second_differs)


cdef inline int list_differing(const Search* search, const code_t* differences) noexcept nogil:
    cdef const int32_t* allowed = search.allowed
    cdef int32_t* pool = search.pool
    cdef int i, feature, count = 0
    for i in range(search.n_allowed):
        feature = allowed[i]
        pool[count] = feature
        count += differences[feature] != 0
    return count


cdef int list_varying_dense(Search* search, int n_varying_above) noexcept nogil:
    """Put the features that vary in the node into the pool, and count them."""
    cdef int count, start = 1, stop = search.node.size
    if n_varying_above == search.n_allowed and stop > 4 * FIRST_LOOK:
        stop = FIRST_LOOK
    memset(search.differences, 0, search.table.row_bytes)
    while True:
        compare_rows(search, start, stop)
        if search.table.code_bytes == 1:
            count = list_differing(search, <const uint8_t*> search.differences)
        elif search.table.code_bytes == 2:
            count = list_differing(search, <const uint16_t*> search.differences)
        else:
            count = list_differing(search, <const uint32_t*> search.differences)
        if count == n_varying_above or stop == search.node.size:
            return count
        start, stop = stop, min(<Py_ssize_t> 16 * stop, search.node.size)


cdef inline void gather_lanes(
    const Search* search, const code_t* table, int n_lanes
) noexcept nogil:
    cdef const Sample* samples = search.node.samples
    cdef int32_t* codes = search.codes
    cdef Py_ssize_t features[BATCH]
    cdef Py_ssize_t i, size = search.node.size, width = search.table.matrix.n_features
    cdef const code_t* row
    cdef int lane
    for lane in range(n_lanes):
        features[lane] = search.batch[min(lane, search.batch_size - 1)]
    for i in range(size):
        row = table + samples[i].row * width
        for lane in range(n_lanes):
            codes[i * BATCH + lane] = row[features[lane]]


cdef inline void gather_from(const Search* search, const code_t* table) noexcept nogil:
    if search.batch_size <= BATCH // 2:
        gather_lanes(search, table, BATCH // 2)
    else:
        gather_lanes(search, table, BATCH)


cdef void gather(Search* search, int32_t* batch, int batch_size) noexcept nogil:
    """Copy the node's codes of these features into the lanes of `search.codes`."""
    search.batch, search.batch_size = batch, batch_size
    if search.table.code_bytes == 1:
        gather_from(search, search.table.codes)
    elif search.table.code_bytes == 2:
        gather_from(search, <const uint16_t*> search.table.codes)
    else:
        gather_from(search, <const uint32_t*> search.table.codes)


cdef int search_numeric_lanes(Search* search, int n_lanes) except -1 nogil:
    cdef bint needs_best_only = search.rules.n_best == 1 and not search.rules.random_thresholds
    cdef int i, lane
    if needs_best_only and search.forced_strategy != SORTING:
        if search_by_histogram(search, n_lanes):
            return poll(search, search.node.size)
    for lane in range(n_lanes):
        for i in range(search.node.size):
            search.entries[i] = entry_of(search.codes[<Py_ssize_t> i * BATCH + lane], i)
        search_entries(search, search.batch[lane], search.node.size)
        poll(search, search.node.size)
    return 0


cdef inline int32_t draw_into_place(
    int32_t* pool, int place, int count, uint64_t* random
) noexcept nogil:
    """One step of a shuffle: swap a feature drawn from pool[place:count] into `place`."""
    cdef int drawn = place + random_below(random, count - place)
    pool[place], pool[drawn] = pool[drawn], pool[place]
    return pool[place]


cdef inline int draw_features(Search* search, int n_varying, int n_wanted) noexcept nogil:
    """Bring a random choice of the pool to its front, and return how many that is."""
    cdef int i
    if n_wanted >= n_varying:
        return n_varying
    for i in range(n_wanted):
        draw_into_place(search.pool, i, n_varying, &search.node.random)
    return n_wanted


cdef int search_dense(Search* search, int n_varying) except -1 nogil:
    cdef int32_t* pool = search.pool
    cdef const uint8_t* kinds = search.table.kinds
    cdef int count = draw_features(search, n_varying, search.rules.max_features)
    cdef int part, i, start, lane, size, n_lanes, n_numeric = 0
    if search.node.size == 2:
        # Any varying feature parts two rows, so only the one that would win the tie is searched.
        for i in range(1, count):
            if luck_of(&search.node, pool[i]) > luck_of(&search.node, pool[0]):
                pool[0] = pool[i]
        count = 1
    for i in range(count):
        if kinds[pool[i]] == NUMERIC:
            pool[n_numeric], pool[i] = pool[i], pool[n_numeric]
            n_numeric += 1

    for part in range(parts(count, BATCH)):
        start = part * BATCH
        size = min(count - start, BATCH)
        gather(search, pool + start, size)
        n_lanes = max(min(n_numeric - start, size), 0)
        if n_lanes:
            search_numeric_lanes(search, n_lanes)
        for lane in range(n_lanes, size):
            if kinds[pool[start + lane]] == BY_SUBSET:
                search_subsets(search, lane)
            else:
                search_levels(search, lane)
            poll(search, search.node.size)
    return 0
