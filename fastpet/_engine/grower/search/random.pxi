# Extra trees: each candidate offers one threshold, uniform between its least and greatest value.
# It is drawn from the feature's own stream, so that the order of candidates does not matter.


cdef inline Floats draw_shares(const Node* node, const int32_t* features) noexcept nogil:
    """Uniform in [0, 1), by a hash of the seed and each feature (Wellons's lowbias32)."""
    cdef Ints bits = load_ints(features) * <int32_t> 0x9E3779B9 + <int32_t> node.seed
    bits = (bits ^ (bits >> 16)) * 0x7FEB352D + <int32_t> (node.seed >> 32)
    bits = (bits ^ (bits >> 15)) * <int32_t> 0x846CA68B
    return to_floats((bits ^ (bits >> 16)) >> 8) * spread_float(1.0 / (1 << 24))


cdef inline void fetch_values(
    Search* search, int n_vectors, Floats* least, Floats* greatest
) noexcept nogil:
    """Put the node's values into the batch. A row of so many vectors is loaded whole and shuffled,
    with the last one moved back to end where the row does. With none, each lane is loaded."""
    cdef const int32_t* rows = search.node.samples.rows
    cdef const float* table = search.table.singles
    cdef const float* row
    cdef float* values = search.batch.values
    cdef Py_ssize_t i, j, width = search.table.matrix.n_features
    cdef int32_t features[LANES]
    cdef Ints lanes = load_ints(search.batch.features)
    cdef Floats x, low = spread_float(INFINITY), high = spread_float(-INFINITY)
    copy_eight_items(features, search.batch.features)
    for i in range(search.node.size):
        row = table + rows[i] * width
        if n_vectors:
            x = shuffled_floats(load_floats(row + width - LANES), lanes - <int32_t> width)
        else:
            x = fetch_floats(row, features, 1)
        for j in range(n_vectors - 1):
            x = choose_floats(
                ints_equal(lanes >> 3, spread_int(j)),
                shuffled_floats(load_floats(row + j * LANES), lanes), x,
            )
        store(values + i * LANES, x)
        low, high = min_floats(x, low), max_floats(x, high)
    least[0], greatest[0] = low, high


cdef inline void decode_values(Search* search, Floats* least, Floats* greatest) noexcept nogil:
    """The same by way of the codes, for a table in which those take far fewer cache lines."""
    cdef int32_t of_lane[LANES]
    cdef int32_t* places = <int32_t*> search.batch.values  # each is replaced by its value
    cdef Py_ssize_t i
    for i in range(LANES):
        of_lane[i] = search.table.fields[search.batch.features[i]].values
    cdef Ints codes, starts = load_ints(of_lane)
    cdef Floats x, low = spread_float(INFINITY), high = spread_float(-INFINITY)
    gather_columns(search, search.batch.features)
    for i in range(search.node.size):
        codes = load_row(search.batch.codes + i * LANES)
        store(places + i * LANES, unless(ints_equal(codes, spread_int(0)), starts + codes))
    for i in range(search.node.size):  # apart, so that more of these loads are under way at once
        x = fetch_floats(search.table.code_singles, places + i * LANES, 1)
        store(search.batch.values + i * LANES, x)
        low, high = min_floats(x, low), max_floats(x, high)
    least[0], greatest[0] = low, high


cdef inline Floats fetch_and_draw(Search* search) noexcept nogil:
    """Draw a threshold in [least, greatest) for each lane. A range that is too narrow for float32
    to draw from evenly gets NaN."""
    cdef Py_ssize_t width = search.table.matrix.n_features
    cdef Floats x, low, high
    if search.table.code_singles:
        decode_values(search, &low, &high)
    elif not SHUFFLES_QUICKLY or not LANES <= width <= 4 * LANES:
        fetch_values(search, 0, &low, &high)  # each call has its own constant
    elif width <= 2 * LANES:
        fetch_values(search, 2, &low, &high)
    elif width <= 3 * LANES:
        fetch_values(search, 3, &low, &high)
    else:
        fetch_values(search, 4, &low, &high)

    cdef Floats share = draw_shares(search.node, search.batch.features), zero = spread_float(0)
    x = max_floats(low * (spread_float(1) - share) + high * share, low)
    x = choose_floats(floats_above(high, x), x, low) + zero  # which turns -0 into 0
    cdef Floats narrowest = max_floats(high, zero - low) * spread_float(2.0 ** -16)
    narrowest += spread_float(2.0 ** -120)
    return choose_floats(floats_above(high - low, narrowest), x, spread_float(NAN))


cdef void try_random_thresholds(Search* search, const int32_t* drawn, int count) noexcept nogil:
    """A batch of a dense table's columns, as a histogram of one bin besides bin 0."""
    cdef float of_lane[LANES]
    cdef int feature, missing_left
    cdef Winner winner
    cdef Scan scan
    cdef Bins bins
    start_batch(search, drawn, count)
    if not search.table.code_singles:
        search.batch.size = 0  # it will hold no codes
    cdef Floats thresholds = fetch_and_draw(search)
    cdef int wide_lanes = lanes_set(floats_equal(thresholds, thresholds)) & first_lanes(count)
    store(of_lane, thresholds)

    use_channels(search.node, &bins, False)
    bins.missing_lanes = search.table.has_missing
    fill_by_thresholds(search, &bins, thresholds)
    for missing_left in range(2 if bins.missing_lanes else 1):
        aim_scan(&scan, search, &bins, 1, missing_left)
        winner = find_winner(search, &scan, wide_lanes)
        if winner.lane >= 0:
            feature = drawn[winner.lane]
            offer_scored(search, winner.gain, feature, 0, missing_left, of_lane[winner.lane])

    cdef int narrow_lanes = first_lanes(count) & ~wide_lanes
    while narrow_lanes:
        feature, narrow_lanes = drawn[lowest_bit(narrow_lanes)], narrow_lanes & (narrow_lanes - 1)
        list_column(search, feature)
        try_random_threshold(search, feature, search.node.size)


cdef inline double draw_threshold(
    const Node* node, int feature, double low, double high
) noexcept nogil:
    """In [low, high); or infinite where those are equal, to part present from missing values."""
    cdef uint64_t random = stream_of(node, feature)
    cdef double share = random_unit(&random)
    cdef double threshold = max(low * (1 - share) + high * share, low)
    return INFINITY if high <= low else threshold if threshold < high else low


cdef inline double value_of(const Search* search, int feature, Entry entry) noexcept nogil:
    if is_sparse(&search.table):
        return stored_value(&search.table.values, code_of(entry) - 1)
    return node_value(search, position_of(entry), feature)


cdef void try_random_threshold(Search* search, int feature, int size) noexcept nogil:
    """The same for the one column in `search.column`: of a sparse table, or for any criterion."""
    cdef const Entry* entries = search.column.entries
    cdef bint has_zeros = size < search.node.size
    cdef double x, low = 0 if has_zeros else INFINITY, high = 0 if has_zeros else -INFINITY
    cdef Group missing = Group(Side(search.groups.sums, 0, 0), search.column.spare, 0)
    cdef int i
    clear_side(&missing.totals, search.node)
    for i in range(size):
        if code_of(entries[i]) == 0:
            add_row(&missing.totals, search.node, position_of(entries[i]), 1)
            search.column.spare[missing.size], missing.size = entries[i], missing.size + 1
        else:
            x = value_of(search, feature, entries[i])
            low, high = min(low, x), max(high, x)

    cdef double threshold = draw_threshold(search.node, feature, low, high)
    clear_left(search)
    if has_zeros and threshold >= 0:
        move_unlisted(search, entries, size)
    for i in range(size):
        if code_of(entries[i]) and value_of(search, feature, entries[i]) <= threshold:
            move_row(search, position_of(entries[i]), 1)
    consider_both_ways(search, feature, 0, threshold, &missing)
