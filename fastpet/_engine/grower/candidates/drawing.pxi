# Draw a dense table's candidates from among the features that vary in the node. Either an XOR of
# the node's rows shows all of those at once, or features are drawn blindly and checked one by one.

cdef enum:
    WORD = 32  # bytes of a row that are compared at a time


cdef inline uint32_t quick_below(uint64_t* state, uint64_t bound) noexcept nogil:
    """The top bits of Knuth's linear congruential generator, for a few draws from a fresh seed."""
    state[0] = state[0] * 6364136223846793005ULL + 1442695040888963407ULL
    return (state[0] >> 32) * bound >> 32


cdef inline int32_t draw_into_place(
    int32_t* pool, Py_ssize_t place, int count, uint64_t* random
) noexcept nogil:
    """One step of a shuffle: swap a feature drawn from pool[place:count] into `place`."""
    cdef Py_ssize_t drawn = place + quick_below(random, count - place)
    pool[place], pool[drawn] = pool[drawn], pool[place]
    return pool[place]


cdef inline Py_ssize_t unpacked_byte(const Table* table, const Field* field) noexcept nogil:
    return field.byte + field.shift // 2 * table.shared_bytes


cdef allocate_dense(Pool* pool, const Table* table, Scratch scratch):
    cdef Py_ssize_t byte, feature, n_words = parts(table.plain_bytes + 4 * table.shared_bytes, WORD)
    pool.n_words = n_words
    pool.swaps = <int32_t*> scratch.take(table.matrix.n_features, sizeof(int32_t))
    pool.differences = pool.unpacked = <uint8_t*> scratch.filled(n_words, WORD)
    if table.shared_bytes:
        pool.unpacked = <uint8_t*> scratch.filled(n_words, WORD)
    pool.feature_at = <int32_t*> scratch.filled(n_words * WORD, sizeof(int32_t))
    pool.starts = <uint32_t*> scratch.take(n_words, sizeof(uint32_t))
    pool.long_starts = <uint32_t*> scratch.filled(n_words, sizeof(uint32_t))
    pool.coarse_starts = <uint32_t*> scratch.filled(n_words, sizeof(uint32_t))
    cdef Field field
    cdef Py_ssize_t n_varying = 0
    for feature in range(table.matrix.n_features):
        field = table.fields[feature]
        byte = unpacked_byte(table, &field)
        pool.feature_at[byte] = feature
        n_varying += field.greatest > 1
        pool.long_starts[byte // WORD] |= <uint32_t> (field.width == 2) << byte % WORD
        pool.coarse_starts[byte // WORD] |= <uint32_t> field.is_coarse << byte % WORD
    pool.varying_share = <double> n_varying / table.matrix.n_features


cdef void start_dense_tree(Pool* pool, const Table* table, const Bag* bag) noexcept nogil:
    """Mark the features that this tree may use."""
    cdef Py_ssize_t i, byte
    if pool.has_all_features and bag.has_all_features:
        return
    pool.has_all_features = bag.has_all_features
    memcpy(pool.shuffled, bag.features, bag.n_features * sizeof(int32_t))
    memset(pool.starts, 0, pool.n_words * sizeof(uint32_t))
    for i in range(bag.n_features):
        byte = unpacked_byte(table, &table.fields[bag.features[i]])
        pool.starts[byte // WORD] |= 1U << byte % WORD


cdef inline void compare_words(const Search* search, Py_ssize_t offset, int n_words) noexcept nogil:
    cdef const int32_t* rows = search.node.samples.rows
    cdef const uint8_t* codes = search.table.rows + offset
    cdef Py_ssize_t i, word, row_bytes = search.table.row_bytes
    cdef Ints first[4]
    cdef Ints differs[4]
    for word in range(n_words):
        first[word] = load_ints(codes + rows[0] * row_bytes + word * WORD)
        differs[word] = spread_int(0)
    for i in range(1, search.node.size):
        if search.node.size > COLD_ROWS:
            prefetch(codes + rows[i + ROWS_AHEAD] * row_bytes)
        for word in range(n_words):
            differs[word] |= load_ints(codes + rows[i] * row_bytes + word * WORD) ^ first[word]
    for word in range(n_words):
        store(search.pool.differences + offset + word * WORD, differs[word])


cdef inline void compare_rows(const Search* search) noexcept nogil:
    """Note the bits in which the node's rows differ. It may read past a row's end."""
    cdef Py_ssize_t part, row_bytes = search.table.row_bytes
    if row_bytes <= WORD:
        compare_words(search, 0, 1)
    elif row_bytes <= 2 * WORD:
        compare_words(search, 0, 2)
    else:
        for part in range(parts(row_bytes, 4 * WORD)):
            compare_words(search, part * 4 * WORD, 4)


cdef inline void unpack_differences(const Pool* pool, const Table* table) noexcept nogil:
    """Each part may write past its end, where the next begins."""
    cdef const uint8_t* shared = pool.differences + table.plain_bytes
    cdef Py_ssize_t i, quarter
    for i in range(parts(table.plain_bytes, WORD)):
        store(pool.unpacked + i * WORD, load_ints(pool.differences + i * WORD))
    for quarter in range(4):
        for i in range(parts(table.shared_bytes, WORD)):
            store(
                pool.unpacked + table.plain_bytes + quarter * table.shared_bytes + i * WORD,
                load_ints(shared + i * WORD) & spread_int(0x03030303U << 2 * quarter),
            )


cdef bint values_vary(const Search* search, int feature) noexcept nogil:
    """Of a coarse column that has one code in the node."""
    cdef double first = node_value(search, 0, feature)
    cdef Py_ssize_t i
    for i in range(1, search.node.size if first == first else 0):
        if node_value(search, i, feature) != first:
            return True
    return False


cdef inline int list_varying_dense(Search* search) noexcept nogil:
    """Put the features that vary in the node into the pool, and count them."""
    cdef Pool* pool = &search.pool
    cdef int32_t* listed = pool.drawn
    cdef const int32_t* features
    cdef Py_ssize_t word, part
    cdef uint32_t varying, unsure
    compare_rows(search)
    if search.table.shared_bytes:
        unpack_differences(pool, &search.table)
    for word in range(pool.n_words):
        features = pool.feature_at + word * WORD
        varying = bytes_set(load_ints(pool.unpacked + word * WORD))
        varying = (varying | (varying >> 1 & pool.long_starts[word])) & pool.starts[word]
        unsure = pool.coarse_starts[word] & pool.starts[word] & ~varying
        while unsure:
            if values_vary(search, features[lowest_bit(unsure)]):
                varying |= 1U << lowest_bit(unsure)
            unsure &= unsure - 1
        for part in range(WORD // LANES):
            keep_items(listed, features + part * LANES, <uint8_t> varying)
            listed, varying = listed + count_lanes(<uint8_t> varying), varying >> LANES
    return listed - pool.drawn


cdef inline bint ends_differ(const Search* search, int feature) noexcept nogil:
    """Drawn thresholds read the values, so those are in the cache, and the codes are not."""
    cdef const float* column = search.table.singles + feature
    cdef const int32_t* rows = search.node.samples.rows
    cdef Py_ssize_t width = search.table.matrix.n_features
    return fabs(column[rows[0] * width] - column[rows[search.node.size - 1] * width]) > 0


cdef inline bint varies(const Search* search, int feature, bint are_compared) noexcept nogil:
    cdef const Field* field = &search.table.fields[feature]
    cdef const int32_t* rows = search.node.samples.rows
    cdef const uint8_t* codes = search.table.rows + field.byte
    cdef Py_ssize_t i, row_bytes = search.table.row_bytes
    cdef uint16_t first, mask = field.mask
    if are_compared:
        if two_bytes_at(search.pool.differences + field.byte) & mask:
            return True
    else:
        if search.table.singles and ends_differ(search, feature):
            return True
        first = two_bytes_at(codes + rows[0] * row_bytes)
        for i in reversed(range(1, search.node.size)):
            if (two_bytes_at(codes + rows[i] * row_bytes) ^ first) & mask:
                return True
    return field.is_coarse and values_vary(search, feature)


cdef int draw_blindly(Search* search, Place* place) noexcept nogil:
    """Take the first features that vary, of an order that depends on the seed alone."""
    cdef Pool* pool = &search.pool
    cdef int32_t* shuffled = pool.shuffled
    cdef Py_ssize_t i, swap, n_drawn = 0, count = 0, n_features = search.bag.n_features
    cdef uint64_t random = search.node.random
    cdef int n_wanted = search.rules.max_features
    cdef bint compares = is_cheaper_to_compare(search, place.varying_share)
    if compares:
        compare_rows(search)
    while count < n_wanted and n_drawn < n_features:
        pool.swaps[n_drawn] = swap = n_drawn + quick_below(&random, n_features - n_drawn)
        pool.drawn[count], shuffled[swap] = shuffled[swap], shuffled[n_drawn]
        count += varies(search, pool.drawn[count], compares)
        n_drawn += 1
    for i in range(n_drawn):
        shuffled[pool.swaps[i]] = search.bag.features[pool.swaps[i]]
    place.varying_share = <float> count / max(n_drawn, 1)
    return count


cdef inline int draw_listed_dense(Search* search, Place* place, bint uses_orders) noexcept nogil:
    cdef int i, count, n_varying, n_wanted = search.rules.max_features
    cdef int32_t* pool = search.pool.drawn
    count = n_varying = list_varying_dense(search)
    place.varying_share = <float> n_varying / search.bag.n_features
    if uses_orders:
        count = swap_in_orders(search, pool, n_varying)
    if count > n_varying:  # a column of many orders is drawn as that many columns would be
        n_wanted = count if n_wanted >= n_varying else <int> (
            n_wanted * sqrt(count / <double> n_varying) + 0.5
        )
    if n_wanted >= count:
        return count
    cdef uint64_t random = search.node.random
    for i in range(n_wanted):
        draw_into_place(pool, i, count, &random)
    return n_wanted


cdef inline int draw_dense(Search* search, Place* place, bint uses_orders) noexcept nogil:
    """Put the candidates at the front of the pool, and count them."""
    if uses_orders or lists_features(search, place.varying_share):
        return draw_listed_dense(search, place, uses_orders)
    return draw_blindly(search, place)
