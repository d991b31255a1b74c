# Extra trees: each candidate offers one threshold, uniform between its least and greatest value.
# It is drawn from the feature's own stream, so that the order of candidates does not matter.

cdef enum:
    VALUES_AHEAD = 16  # how far ahead rows are prefetched


cdef inline void fetch_and_draw(
    Search* search, int first_lane, float* thresholds, bint in_a_run, bint has_missing
) noexcept nogil:
    """Put the keys of a vector of features into the batch, and draw their thresholds."""
    cdef const Sample* samples = search.node.samples
    cdef const float* table = search.table.singles
    cdef int32_t* keys = search.batch.codes + first_lane
    cdef Py_ssize_t i, size = search.node.size, width = search.table.matrix.n_features
    cdef int32_t features[INT_LANES]
    cdef Extremes extremes
    memcpy(features, search.batch.features + first_lane, sizeof(features))
    start_extremes(&extremes)
    for i in range(size):
        prefetch(table + samples[i + VALUES_AHEAD].row * width + features[0])
        prefetch(table + samples[i + VALUES_AHEAD].row * width + features[INT_LANES - 1])
        fetch_keys(
            keys + i * BATCH, &extremes, table + samples[i].row * width, features, in_a_run,
            has_missing,
        )
    draw_thresholds(
        &extremes, search.node.seed, features, thresholds + first_lane,
        search.drawn.limits + first_lane,
    )


cdef void total_missing(Search* search, int64_t* bin) noexcept nogil:
    """Those are the node's rows, less the ones that are present."""
    cdef int32_t limits[BATCH]
    cdef int i, size = count_channels(&search.node) * BATCH
    for i in range(BATCH):
        limits[i] = INT32_MAX
    total_at_most(search, search.batch.size, limits, bin)
    for i in range(BATCH):
        limits[i] = INT32_MAX - 1
    total_at_most(search, search.batch.size, limits, bin + size)
    for i in range(size):
        bin[i] -= bin[size + i]


cdef void try_random_thresholds(Search* search, const int32_t* drawn, int count) noexcept nogil:
    """A batch of a dense table's columns, as a histogram of one bin besides bin 0."""
    cdef float thresholds[BATCH]
    cdef int part, first, lane, lanes, missing_left, narrow_lanes = 0
    cdef bint in_a_run = drawn[0] + BATCH <= search.table.matrix.n_features
    cdef int64_t* cells = search.histogram.cells
    cdef Scan scan
    search.batch.size = count
    for lane in range(BATCH):
        search.batch.features[lane] = drawn[min(lane, count - 1)]
        in_a_run &= (lane >= count) | (search.batch.features[lane] == drawn[0] + lane)
    for part in range(parts(count, INT_LANES)):
        if search.table.has_missing:  # each call is compiled for its constants
            fetch_and_draw(search, part * INT_LANES, thresholds, False, True)
        elif in_a_run:
            fetch_and_draw(search, part * INT_LANES, thresholds, True, False)
        else:
            fetch_and_draw(search, part * INT_LANES, thresholds, False, False)

    aim_scan(&scan, search, 1)
    if search.table.has_missing:
        total_missing(search, cells)
    total_at_most(search, count, search.drawn.limits, cells + scan.n_channels * BATCH)
    for lane in range(count):
        narrow_lanes |= (thresholds[lane] != thresholds[lane]) << lane
    for missing_left in range(1 + search.table.has_missing):
        scan.missing_left = missing_left
        for part in range(parts(count, REAL_LANES)):
            first = part * REAL_LANES
            lanes = score_lanes(search, &scan, first, ((1 << count) - 1) & ~narrow_lanes)
            while lanes:
                lane = lowest_bit(lanes)
                lanes &= lanes - 1
                offer(
                    search, lane_of(scan.best, lane), drawn[first + lane], 0, missing_left,
                    thresholds[first + lane],
                )
    while narrow_lanes:
        lane = lowest_bit(narrow_lanes)
        narrow_lanes &= narrow_lanes - 1
        search.batch.features[lane] = -1  # so that nobody looks for its keys there
        try_in_float64(search, drawn[lane])


cdef void try_in_float64(Search* search, int feature) noexcept nogil:
    cdef double x
    cdef int i
    for i in range(search.node.size):
        x = cell_value(search, search.node.samples[i].row, feature)
        search.column.entries[i] = entry_of(x == x, i)
    try_random_threshold(search, feature, search.node.size)


cdef inline double draw_threshold(
    const Node* node, int feature, double low, double high
) noexcept nogil:
    """In [low, high); or infinite where those are equal, to part present from missing values."""
    cdef uint64_t random = luck_of(node, feature)
    cdef double share = random_unit(&random)
    cdef double threshold = max(low * (1 - share) + high * share, low)
    return INFINITY if high <= low else threshold if threshold < high else low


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

    cdef double threshold = draw_threshold(&search.node, feature, low, high)
    clear_left(search)
    if has_zeros and threshold >= 0:
        move_unlisted(search, entries, size)
    for i in range(size):
        if code_of(entries[i]) and value_of(search, feature, entries[i]) <= threshold:
            move_row(search, position_of(entries[i]), 1)
    consider_both_ways(search, feature, 0, threshold, &missing)


cdef void code_by_threshold(Search* search, const Split* split, int lane) noexcept nogil:
    """Write 1 for left, 2 for right or 0 for missing into the batch, one row after another. The
    split's keys are in that lane, unless it is -1."""
    cdef const Sample* samples = search.node.samples
    cdef int32_t* codes = search.batch.codes
    cdef double x, threshold = split.threshold
    cdef int32_t key, least = 1, limit = search.drawn.limits[max(lane, 0)]
    cdef Py_ssize_t i, size = search.node.size
    if lane >= 0:
        for i in range(size):
            key = codes[i * BATCH + lane]
            codes[i] = (key != INT32_MAX) * (1 + (key > limit))
            least &= key != INT32_MAX
    else:
        for i in range(size):
            x = cell_value(search, samples[i].row, split.feature)
            codes[i] = (x == x) + (x > threshold)
            least &= x == x
    search.batch.least[0] = least
