# Candidates from a dense table: find the features that vary in the node, draw some, and
# search them a batch at a time. A row's codes are packed together, mostly in one cache line.

cdef enum:
    ROWS_AHEAD = 64  # how far ahead rows are prefetched; the samples have this many to spare
    FIRST_LOOK = 4   # rows that are enough to show that continuous features vary


cdef allocate_dense(PackedBits* bits, const Table* table, Scratch scratch):
    bits.differences = <uint64_t*> scratch.take(table.row_bytes + 64, 1, 0)
    bits.top_bits = <uint64_t*> scratch.take(table.row_bytes + 8, 1)
    bits.lower_bits = <uint64_t*> scratch.take(table.row_bytes + 8, 1)
    bits.features = <int32_t*> scratch.take(table.matrix.n_features + SIFTED_SPARE, sizeof(int32_t))
    bits.word_starts = <int32_t*> scratch.take(table.row_bytes + 2, sizeof(int32_t))


cdef void start_dense_tree(PackedBits* bits, const Table* table, const Bag* bag) noexcept nogil:
    """Mark the bits of the features that this tree may use."""
    cdef const Field* field
    cdef Py_ssize_t i, bit, first, top, word = 0, count = 0
    if bits.marks_all and bag.has_all_features:
        return
    bits.marks_all = bag.has_all_features
    memset(bits.top_bits, 0, table.row_bytes + 8)
    memset(bits.lower_bits, 0, table.row_bytes + 8)
    for i in range(bag.n_features):
        field = &table.fields[bag.features[i]]
        if field.mask:
            first = 8 * <Py_ssize_t> field.byte + field.shift
            top = first + bit_length(field.mask) - 1
            while word <= top >> 6:
                bits.word_starts[word], word = count, word + 1
            bits.features[count], count = bag.features[i], count + 1
            bits.top_bits[top >> 6] |= 1ULL << (top & 63)
            for bit in range(first, top):
                bits.lower_bits[bit >> 6] |= 1ULL << (bit & 63)
    bits.n_words = word


cdef inline void compare_vectors(
    const Search* search, Py_ssize_t offset, int n_vectors, int start, int stop
) noexcept nogil:
    cdef const Sample* samples = search.node.samples
    cdef const uint8_t* codes = search.table.codes + offset
    cdef uint8_t* noted = <uint8_t*> search.dense.differences + offset
    cdef const uint8_t* row
    cdef Py_ssize_t i, vector, row_bytes = search.table.row_bytes
    cdef Ints first[4]
    cdef Ints differs[4]
    for vector in range(n_vectors):
        first[vector] = load_ints(codes + samples[0].row * row_bytes + vector * sizeof(Ints))
        differs[vector] = load_ints(noted + vector * sizeof(Ints)) if start > 1 else spread_int(0)
    for i in range(start, stop):
        prefetch(codes + samples[i + ROWS_AHEAD].row * row_bytes + (n_vectors - 1) * sizeof(Ints))
        row = codes + samples[i].row * row_bytes
        for vector in range(n_vectors):
            differs[vector] |= load_ints(row + vector * sizeof(Ints)) ^ first[vector]
    for vector in range(n_vectors):
        store_ints(noted + vector * sizeof(Ints), differs[vector])


cdef void compare_rows(const Search* search, int start, int stop) noexcept nogil:
    """Note the bits in which these rows differ from the node's first. This reads whole vectors,
    past the end of a row; the table has a spare line for that."""
    cdef Py_ssize_t part, row_bytes = search.table.row_bytes
    if row_bytes <= <Py_ssize_t> sizeof(Ints):
        compare_vectors(search, 0, 1, start, stop)
        return
    for part in range(parts(row_bytes, 2 * sizeof(Ints))):
        compare_vectors(search, part * 2 * sizeof(Ints), 2, start, stop)


cdef int list_differing(const Search* search) noexcept nogil:
    """Adding all ones to a field's lower bits carries into its top bit if any of them is set."""
    cdef const PackedBits* bits = &search.dense
    cdef int32_t* pool = search.batch.pool
    cdef uint64_t differs, lower, total, carry = 0
    cdef Py_ssize_t word
    for word in range(bits.n_words):
        differs, lower = bits.differences[word], bits.lower_bits[word]
        total = (differs & lower) + lower + carry
        carry = (lower & (differs | ~total)) >> 63  # of a field that goes on in the next word
        pool += sift_marked(
            bits.features + bits.word_starts[word], bits.top_bits[word], total | differs, pool
        )
    return pool - search.batch.pool


cdef int list_varying_dense(Search* search, int n_varying_above) noexcept nogil:
    """Put the features that vary in the node into the pool, and count them."""
    cdef int count, start = 1, stop = search.node.size
    if n_varying_above == search.bag.n_features and stop > 8 * FIRST_LOOK:
        stop = FIRST_LOOK
    while True:
        compare_rows(search, start, stop)
        count = list_differing(search)
        if count == n_varying_above or stop == search.node.size:
            return count
        start, stop = stop, min(<Py_ssize_t> 16 * stop, search.node.size)


cdef inline void gather_lanes(Search* search, int first_lane, int n_pieces) noexcept nogil:
    cdef int32_t offsets[INT_LANES]
    cdef int32_t shifts[INT_LANES]
    cdef int32_t masks[INT_LANES]
    cdef int32_t bases[INT_LANES]
    cdef const Field* field
    cdef Py_ssize_t i, row_bytes = search.table.row_bytes, first_byte = row_bytes, last_byte = 0
    for i in range(INT_LANES):
        field = &search.table.fields[column_under(search, search.batch.features[first_lane + i])]
        offsets[i], shifts[i] = field.byte, field.shift
        masks[i], bases[i] = field.mask, field.least
        first_byte, last_byte = min(first_byte, field.byte), max(last_byte, field.byte + 3)
    cdef Picker picker
    aim_picker(&picker, offsets, shifts)

    cdef const Sample* samples = search.node.samples
    cdef const uint8_t* table = search.table.codes
    cdef const uint8_t* ahead
    cdef int32_t* codes = search.batch.codes + first_lane
    cdef Codes mask = repeat_row(masks), base = repeat_row(bases)
    cdef Codes code, least = spread_code(INT32_MAX), greatest = spread_code(0)
    cdef Py_ssize_t part, j, row, next_row, size = search.node.size
    for part in range(parts(size, CODE_ROWS)):
        i = part * CODE_ROWS
        for j in range(CODE_ROWS):
            ahead = table + samples[i + j + ROWS_AHEAD].row * row_bytes
            prefetch(ahead + first_byte * (n_pieces == 0))
            if not n_pieces:  # the row spans lines, and its two ends often cover the batch
                prefetch(ahead + last_byte)
        row, next_row = samples[i].row, samples[min(i + 1, size - 1)].row
        code = pick(&picker, table + row * row_bytes, table + next_row * row_bytes, n_pieces)
        code = (code & mask) + base
        store_codes(codes + i * BATCH, code)
        least, greatest = min_codes(least, code), max_codes(greatest, code)
    store_first_row(search.batch.least + first_lane, min_codes(least, swap_rows(least)))
    store_first_row(search.batch.greatest + first_lane, max_codes(greatest, swap_rows(greatest)))


cdef void gather(Search* search, const int32_t* features, int count) noexcept nogil:
    """Unpack the node's codes of these features into the lanes of the batch."""
    cdef int part, lane
    search.batch.size = count
    for lane in range(BATCH):
        search.batch.features[lane] = features[min(lane, count - 1)]
    for part in range(parts(count, INT_LANES)):
        if search.table.row_bytes <= 16:
            gather_lanes(search, part * INT_LANES, 1)
        elif search.table.row_bytes <= 32:
            gather_lanes(search, part * INT_LANES, 2)
        elif search.table.row_bytes <= 64:
            gather_lanes(search, part * INT_LANES, 4)
        else:
            gather_lanes(search, part * INT_LANES, 0)
    for lane in range(count if search.orders.count else 0):
        if features[lane] >= search.table.matrix.n_features:
            gather_order(search, lane)


cdef inline bint scores_in_lanes(const Search* search) noexcept nogil:
    """Vectors find only the best split, and only for a criterion that can score bins."""
    return (
        search.criterion.score_bins != NULL and search.rules.n_best == 1
        and search.rules.strategy != SORTING
    )


cdef int search_numeric_lanes(Search* search, int n_lanes) except -1 nogil:
    cdef int lane
    if scores_in_lanes(search) and not search.rules.random_thresholds:
        if search_by_histogram(search, n_lanes):
            return poll(search, search.node.size)
    for lane in range(n_lanes):
        list_lane(search, lane)
        search_column(search, search.batch.features[lane], search.node.size)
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
        draw_into_place(search.batch.pool, i, n_varying, &search.node.random)
    return n_wanted


cdef inline int bring_forward(
    const Search* search, int32_t* pool, int count, int n_features
) noexcept nogil:
    """Move the numeric features below `n_features` to the front, and count them."""
    cdef int i, n_moved = 0
    for i in range(count):
        if pool[i] < n_features and kind_of(search, pool[i]) == NUMERIC:
            pool[n_moved], pool[i] = pool[i], pool[n_moved]
            n_moved += 1
    return n_moved


cdef inline void bring_narrow_forward(
    const Search* search, int32_t* pool, int count
) noexcept nogil:
    """Features of few values are searched faster in a batch of their own."""
    cdef int i, n_moved = 0
    for i in range(count):
        pool[n_moved], pool[i] = pool[i], pool[n_moved]
        n_moved += search.table.fields[column_under(search, pool[n_moved])].mask <= 3


cdef int search_dense(Search* search, int n_varying, bint uses_orders) except -1 nogil:
    cdef int32_t* pool = search.batch.pool
    cdef int count = swap_in_orders(search, pool, n_varying) if uses_orders else n_varying
    cdef int n_wanted = search.rules.max_features
    if count > n_varying:  # a column of many orders is drawn as that many columns would be
        n_wanted = count if n_wanted >= n_varying else <int> (
            n_wanted * sqrt(count / <double> n_varying) + 0.5
        )
    count = draw_features(search, count, n_wanted)

    cdef int part, i, start, lane, size, n_lanes, n_numeric
    if search.node.size == 2 and search.rules.n_best == 1 and not search.node.is_constrained:
        # Any varying feature parts two rows, so only the one that would win the tie is searched.
        for i in range(1, count):
            if luck_of(&search.node, pool[i]) > luck_of(&search.node, pool[0]):
                pool[0] = pool[i]
        count = 1
    if search.rules.random_thresholds and scores_in_lanes(search):
        n_numeric = bring_forward(search, pool, count, search.table.matrix.n_features)
        for part in range(parts(n_numeric, BATCH)):
            start = part * BATCH
            try_random_thresholds(search, pool + start, min(n_numeric - start, BATCH))
            poll(search, search.node.size)
        pool, count = pool + n_numeric, count - n_numeric

    n_numeric = bring_forward(search, pool, count, INT32_MAX)
    if n_numeric > BATCH:
        bring_narrow_forward(search, pool, n_numeric)
    for part in range(parts(count, BATCH)):
        start = part * BATCH
        size = min(count - start, BATCH)
        gather(search, pool + start, size)
        n_lanes = max(min(n_numeric - start, size), 0)
        if n_lanes:
            search_numeric_lanes(search, n_lanes)
        for lane in range(n_lanes, size):
            if kind_of(search, pool[start + lane]) == BY_SUBSET:
                search_subsets(search, lane)
            else:
                search_levels(search, lane)
            poll(search, search.node.size)
    return 0
