# Extra trees: each candidate offers one threshold, uniform between its least and greatest value.
# It is drawn from the feature's own stream, so that the order of candidates does not matter.

cdef enum:
    VALUES_AHEAD = 16  # how far ahead rows are prefetched
    RUN_ROWS = 8       # for each slot; with fewer, adding run by run is mostly mispredicted


cdef inline double draw_share(const Node* node, int feature) noexcept nogil:
    cdef uint64_t random = luck_of(node, feature)
    return random_unit(&random)


cdef inline Reals thresholds_at(Reals share, Reals low, Reals high) noexcept nogil:
    """In [low, high); or infinite where those are equal, to part present from missing values."""
    cdef Reals threshold = low * (1.0 - share) + high * share
    threshold = where_above(high, threshold, max_reals(threshold, low), low)
    return where_above(high, low, threshold, spread(INFINITY))


cdef inline Reals fetch_and_draw(
    Search* search, const int32_t* features, bint single, bint in_a_run
) noexcept nogil:
    """Copy the node's values of a vector of features, and return their thresholds."""
    cdef const Sample* samples = search.node.samples
    cdef const char* table = <const char*> search.table.matrix.values
    cdef const char* ahead
    cdef Py_ssize_t i, cell_bytes = 4 if single else 8
    cdef Py_ssize_t row_bytes = search.table.matrix.n_features * cell_bytes
    cdef Reals* values = search.drawn.values
    cdef Reals x, low = spread(INFINITY), high = spread(-INFINITY)
    cdef int32_t lanes[REAL_LANES]
    cdef double shares[REAL_LANES]
    for i in range(REAL_LANES):
        lanes[i], shares[i] = features[i], draw_share(&search.node, features[i])
    for i in range(search.node.size):
        ahead = table + samples[i + VALUES_AHEAD].row * row_bytes
        prefetch(ahead + lanes[0] * cell_bytes)
        prefetch(ahead + lanes[REAL_LANES - 1] * cell_bytes)
        values[i] = x = fetch_cells(table + samples[i].row * row_bytes, lanes, single, in_a_run)
        low, high = min_reals(x, low), max_reals(x, high)
    return thresholds_at((<Reals*> shares)[0], low, high)


cdef inline Reals if_chosen(Reals x, Reals threshold, double amount, bint missing) noexcept nogil:
    """The amount in the lanes where x is at most the threshold or, if asked, is missing."""
    if missing:
        return where_at_least(x, x, spread(0), spread(amount))
    return where_at_least(threshold, x, spread(amount), spread(0))


cdef inline void total_chosen(
    const Search* search, Reals threshold, bint missing, int64_t* cells
) noexcept nogil:
    """Fill one bin of a histogram with the rows that `if_chosen` picks."""
    cdef Node node = search.node
    cdef const Reals* values = search.drawn.values
    cdef const Addend* addends = node.addends
    cdef Reals* sums = search.histogram.sums
    cdef Reals total
    cdef int i, _, slot, channel = node.n_slots
    for slot in range(node.n_slots):
        sums[slot] = spread(0)
    if node.slots_add_to_weight and node.size > RUN_ROWS * node.n_slots:
        slot, total = addends[0].slot, spread(0)
        for i in range(node.size):
            if addends[i].slot != slot:
                sums[slot] += total
                slot, total = addends[i].slot, spread(0)
            total += if_chosen(values[i], threshold, addends[i].amount, missing)
        sums[slot] += total
    else:
        for _ in range(node.n_addends):
            for i in range(node.size):
                sums[addends[i].slot] += if_chosen(values[i], threshold, addends[i].amount, missing)
            addends += node.size
    for slot in range(node.n_slots):
        store_whole(cells + slot * BATCH, sums[slot])

    if not node.slots_add_to_weight:
        total = spread(0)
        for i in range(node.size):
            total += if_chosen(values[i], threshold, node.samples[i].weight, missing)
        store_whole(cells + channel * BATCH, total)
        channel += 1
    if node.min_leaf_rows > 1:
        total = spread(0)
        for i in range(node.size):
            total += if_chosen(values[i], threshold, 1, missing)
        store_whole(cells + channel * BATCH, total)


cdef void try_random_thresholds(Search* search, const int32_t* drawn, int count) noexcept nogil:
    """Up to a vector of a dense table's features, as a histogram of one bin besides bin 0."""
    cdef int32_t features[REAL_LANES]
    cdef int lane, lanes, missing_left
    cdef bint in_a_run = True
    cdef Reals threshold
    for lane in range(REAL_LANES):
        features[lane] = drawn[min(lane, count - 1)]
        in_a_run &= lane >= count or features[lane] == drawn[0] + lane
    in_a_run &= drawn[0] + REAL_LANES <= search.table.matrix.n_features
    if search.table.matrix.single:  # each call is compiled for its constants
        threshold = (
            fetch_and_draw(search, features, True, True) if in_a_run
            else fetch_and_draw(search, features, True, False)
        )
    else:
        threshold = (
            fetch_and_draw(search, features, False, True) if in_a_run
            else fetch_and_draw(search, features, False, False)
        )

    cdef int64_t* cells = search.histogram.cells
    cdef Scan scan
    aim_scan(&scan, search, 1)
    direct_scan(&scan, search, features)
    total_chosen(search, threshold, False, cells + scan.n_channels * BATCH)
    if search.table.has_missing:
        total_chosen(search, threshold, True, cells)
    for missing_left in range(1 + search.table.has_missing):
        scan.missing_left = missing_left
        search.criterion.score_bins(&search.node, &scan)
        lanes = winning_lanes(search, &scan, (1 << count) - 1)
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            offer(
                search, lane_of(scan.best, lane), features[lane], 0, missing_left,
                lane_of(threshold, lane),
            )


cdef inline double value_of(const Search* search, int feature, Entry entry) noexcept nogil:
    if is_sparse(&search.table):
        return search.table.values[code_of(entry) - 1]
    return cell_value(search, search.node.samples[position_of(entry)].row, feature)


cdef void try_random_threshold(Search* search, int feature, int size) noexcept nogil:
    """The same for the one column in `search.column`: of a sparse table, or for any criterion."""
    cdef const Entry* entries = search.column.entries
    cdef bint has_zeros = size < search.node.size
    cdef double x, low = 0 if has_zeros else INFINITY, high = 0 if has_zeros else -INFINITY
    cdef Group missing = Group(search.drawn.missing, search.column.spare, 0)
    cdef int i
    clear_side(&missing.totals, &search.node)
    for i in range(size):
        if code_of(entries[i]) == 0:
            add_row(&missing.totals, &search.node, position_of(entries[i]), 1)
            search.column.spare[missing.size], missing.size = entries[i], missing.size + 1
        else:
            x = value_of(search, feature, entries[i])
            low, high = min(low, x), max(high, x)

    cdef Reals lanes = thresholds_at(
        spread(draw_share(&search.node, feature)), spread(low), spread(high)
    )
    cdef double threshold = lane_of(lanes, 0)
    clear_left(search)
    if has_zeros and threshold >= 0:
        move_unlisted(search, entries, size)
    for i in range(size):
        if code_of(entries[i]) and value_of(search, feature, entries[i]) <= threshold:
            move_row(search, position_of(entries[i]), 1)
    consider_both_ways(search, feature, 0, threshold, &missing)


cdef void code_by_threshold(Search* search, const Split* split) noexcept nogil:
    """Write 1 for left, 2 for right or 0 for missing into the batch, one row after another."""
    cdef const Sample* samples = search.node.samples
    cdef int32_t* codes = search.batch.codes
    cdef double x, threshold = split.threshold
    cdef int i, least = 1
    for i in range(search.node.size):
        x = cell_value(search, samples[i].row, split.feature)
        codes[i] = (x == x) + (x > threshold)
        least &= x == x
    search.batch.least[0] = least
