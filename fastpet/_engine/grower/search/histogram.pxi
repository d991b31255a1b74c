# The main search: a batch of numeric features at once, one to a vector lane.
#
# 1. Put codes into bins, and total each bin. Bin 0 holds the missing values.
# 2. Score the split after every bin.
# 3. Where a bin holds several codes, bound the gain inside it. Sort and sweep only the bins
#    that could still win, so the result is that of trying every threshold.

cdef enum:
    MAX_CELLS = 1 << 15  # bins times channels of one lane
    RANKED_ROWS = 64   # a node this small can afford to compare every pair of rows
    ROWS_PER_BIN = 3
    CELLS_PER_ROW = 8  # past this, sorting is cheaper than scoring a histogram
    CHUNK = 256        # rows binned at a time, to stay in the first-level cache

cdef struct Bins:
    int count        # with bin 0
    int n_channels
    bint ranked      # bins are ranks within the node, rather than ranges of codes
    int n_lanes
    int coarse_lanes   # bits: lanes whose bins may hold several codes
    int missing_lanes  # bits: lanes with missing values
    int32_t low[BATCH]    # see `bin_of`
    int32_t shift[BATCH]
    int32_t cells[CHUNK * BATCH]  # where each row of the last chunk went


cdef inline int bin_of(int32_t code, int32_t low, int shift) noexcept nogil:
    """The least code has bin 1 to itself, as it is often most of the rows: a count's zeros."""
    return (((code - low - 1) >> shift) + 2) * (code != 0)


cdef void find_least_present(const Search* search, int n_lanes, int32_t* least) noexcept nogil:
    cdef Codes code, lowest
    cdef Py_ssize_t i, part
    for part in range(parts(n_lanes, INT_LANES)):
        lowest = spread_code(INT32_MAX - 1)
        for i in range(search.node.size):  # code 0 wraps round to the top
            code = repeat_row(search.batch.codes + i * BATCH + part * INT_LANES)
            lowest = min_codes(lowest, (code - 1) & INT32_MAX)
        store_first_row(least + part * INT_LANES, lowest + 1)


cdef bint plan_bins(const Search* search, Bins* bins) noexcept nogil:
    """Choose each lane's bins. False if the node is better sorted."""
    cdef const Node* node = &search.node
    cdef const int32_t* high = &search.batch.greatest[0]
    cdef bint can_bound = search.criterion.bound_bins != NULL
    cdef int lane, span, widest = 0
    bins.missing_lanes = bins.coarse_lanes = 0
    for lane in range(BATCH):
        bins.low[lane] = search.batch.least[lane]
        bins.missing_lanes |= (search.batch.least[lane] == 0) << lane
    bins.missing_lanes &= (1 << bins.n_lanes) - 1
    if bins.missing_lanes:
        find_least_present(search, bins.n_lanes, bins.low)
    for lane in range(BATCH):
        widest = max(widest, (high[lane] - bins.low[lane]) * (lane < bins.n_lanes))
    bins.n_channels = count_channels(node)
    memset(bins.shift, 0, sizeof(bins.shift))
    bins.ranked = False
    if search.rules.strategy == COARSE_BINS:
        return can_bound and coarsen(bins, high, 3)
    if node.size <= RANKED_ROWS:
        bins.ranked = widest >= node.size + 4
        bins.count = node.size + 1 if bins.ranked else widest + 2
        return <Py_ssize_t> bins.count * bins.n_channels <= MAX_CELLS

    cdef int affordable = min(
        min(<Py_ssize_t> CELLS_PER_ROW * node.size, <Py_ssize_t> MAX_CELLS) // bins.n_channels - 2,
        MAX_BINS - 2,
    )
    span = min(affordable, node.size)
    if widest < span:
        bins.count = widest + 2
        return True
    span = min(affordable, node.size // ROWS_PER_BIN)
    return can_bound and span >= 8 and node.n_slots <= 32 and coarsen(bins, high, span)


cdef inline bint coarsen(Bins* bins, const int32_t* high, int limit) noexcept nogil:
    cdef int lane, span, shift
    bins.count = 0
    for lane in range(bins.n_lanes):
        span = high[lane] - bins.low[lane]
        shift = max(bit_length(span) - bit_length(limit), 0)
        bins.shift[lane] = shift + ((span >> shift) >= limit)
        bins.coarse_lanes |= (bins.shift[lane] > 0) << lane
        bins.count = max(bins.count, bin_of(high[lane], bins.low[lane], bins.shift[lane]) + 1)
    return <Py_ssize_t> bins.count * bins.n_channels <= MAX_CELLS


cdef inline void place_by_rank(
    const int32_t* codes, int size, bint has_missing, int32_t* cells, int stride
) noexcept nogil:
    """A code's bin is 1 plus the number of lesser ones present. Four vectors share each pass over
    the rows; the last four may run past the node, into spare room."""
    cdef Codes own[4]
    cdef Codes places[4]
    cdef Codes other, n_missing = spread_code(0)
    cdef Py_ssize_t four, i, j
    for j in range(size * has_missing):
        n_missing = count_if_above(n_missing, spread_code(1), repeat_row(codes + j * BATCH))
    for four in range(parts(size, 4 * CODE_ROWS)):
        for i in range(4):
            own[i] = load_codes(codes + (4 * four + i) * CODE_ROWS * BATCH)
            places[i] = spread_code(1) - n_missing
        for j in range(size):
            other = repeat_row(codes + j * BATCH)
            for i in range(4):
                places[i] = count_if_above(places[i], own[i], other)
        for i in range(4):
            store_codes(cells, times(max_codes(places[i], spread_code(0)), stride))
            cells += CODE_ROWS * BATCH


cdef inline void place_by_range(
    const int32_t* codes, int size, bint has_missing, int32_t* cells, int stride,
    Codes low, Codes shift,
) noexcept nogil:
    cdef Codes code, place, zero = spread_code(0)
    cdef Codes origin = low + 1 - (spread_code(2) << shift)  # `bin_of`, rearranged
    cdef Py_ssize_t i
    for i in range(parts(size, CODE_ROWS)):
        code = load_codes(codes + i * CODE_ROWS * BATCH)
        place = minus(code, origin) >> shift
        if has_missing:
            place &= -count_if_above(zero, code, zero)
        store_codes(cells + i * CODE_ROWS * BATCH, times(place, stride))


cdef inline void place_rows(
    const Search* search, Bins* bins, Py_ssize_t start, int size
) noexcept nogil:
    """Find the offset of each row's bin in the histogram."""
    cdef const int32_t* codes = search.batch.codes + start * BATCH
    cdef int part, lane, stride = bins.n_channels * BATCH
    cdef bint has_missing = bins.missing_lanes != 0
    for part in range(parts(bins.n_lanes, INT_LANES)):
        lane = part * INT_LANES
        if bins.ranked:
            place_by_rank(codes + lane, size, has_missing, bins.cells + lane, stride)
        else:
            place_by_range(
                codes + lane, size, has_missing, bins.cells + lane, stride,
                repeat_row(bins.low + lane), repeat_row(bins.shift + lane),
            )


cdef inline void add_to_lanes(
    int64_t* channel, const int32_t* cells, const Addend* addends, int step, int slot_stride,
    int size, int n_lanes,
) noexcept nogil:
    cdef int64_t* of_slot
    cdef int64_t amount
    cdef Py_ssize_t i, lane
    for i in range(size):
        of_slot, amount = channel + addends.slot * slot_stride, addends.amount
        addends += step
        for lane in range(n_lanes):
            (of_slot + lane)[cells[i * BATCH + lane]] += amount


cdef void add_to_bins(
    int64_t* channel, const Bins* bins, const Addend* addends, int step, int slot_stride, int size
) noexcept nogil:
    """Add each row's amount to its bin in every lane. With a `step` of 0 all rows add the same,
    and with a `slot_stride` of 0 all add to one channel."""
    cdef const int32_t* cells = &bins.cells[0]
    if bins.n_lanes == 1:  # a constant count lets the compiler unroll the lanes
        add_to_lanes(channel, cells, addends, step, slot_stride, size, 1)
    elif bins.n_lanes == 2:
        add_to_lanes(channel, cells, addends, step, slot_stride, size, 2)
    elif bins.n_lanes == 3:
        add_to_lanes(channel, cells, addends, step, slot_stride, size, 3)
    elif bins.n_lanes == 4:
        add_to_lanes(channel, cells, addends, step, slot_stride, size, 4)
    elif bins.n_lanes == 5:
        add_to_lanes(channel, cells, addends, step, slot_stride, size, 5)
    elif bins.n_lanes == 6:
        add_to_lanes(channel, cells, addends, step, slot_stride, size, 6)
    elif bins.n_lanes == 7:
        add_to_lanes(channel, cells, addends, step, slot_stride, size, 7)
    elif bins.n_lanes == 8:
        add_to_lanes(channel, cells, addends, step, slot_stride, size, 8)


cdef void fill_histogram(const Search* search, Bins* bins) noexcept nogil:
    cdef const Node* node = &search.node
    cdef int64_t* cells = search.histogram.cells
    cdef Addend one = Addend(0, 0, 1)
    cdef Py_ssize_t part, size, start, number
    memset(cells, 0, bins.count * bins.n_channels * BATCH * sizeof(int64_t))
    for part in range(parts(node.size, CHUNK)):
        start = part * CHUNK
        size = min(node.size - start, <Py_ssize_t> CHUNK)
        place_rows(search, bins, start, size)
        for number in range(node.n_addends):
            add_to_bins(cells, bins, node.addends + number * node.size + start, 1, BATCH, size)
        if not node.slots_add_to_weight:
            add_to_bins(
                cells + node.n_slots * BATCH, bins, <const Addend*> node.samples + start, 1, 0, size
            )
        if node.min_leaf_rows > 1:
            add_to_bins(cells + (bins.n_channels - 1) * BATCH, bins, &one, 0, 0, size)


cdef void fill_by_masks(const Search* search, const Bins* bins) noexcept nogil:
    """Fill all but the last bin, which no split has on its left."""
    cdef int32_t limits[BATCH]
    cdef int64_t* cells = search.histogram.cells
    cdef int i, stride = bins.n_channels * BATCH
    total_at_most(search, bins.n_lanes, bins.low, cells + stride)
    if bins.count == 4:
        for i in range(BATCH):
            limits[i] = bins.low[i] + (i < bins.n_lanes)
        total_at_most(search, bins.n_lanes, limits, cells + 2 * stride)
        for i in range(stride):
            cells[2 * stride + i] -= cells[stride + i]


cdef inline void aim_scan(Scan* scan, const Search* search, int n_bins) noexcept nogil:
    scan.cells, scan.sums = search.histogram.cells, search.histogram.sums
    scan.n_bins, scan.n_channels = n_bins, count_channels(&search.node)


cdef inline int score_lanes(const Search* search, Scan* scan, int first, int wanted) noexcept nogil:
    """Score the vector of lanes from `first`, and return those of the `wanted` ones that win."""
    cdef double directions[REAL_LANES]
    cdef int lane, lanes = (wanted >> first) & ((1 << REAL_LANES) - 1)
    if not lanes:
        return 0
    if search.node.is_constrained:
        for lane in range(REAL_LANES):
            directions[lane] = direction_of(search, search.batch.features[first + lane])
        scan.directions = (<Reals*> directions)[0]
    scan.cells = search.histogram.cells + first
    search.criterion.score_bins(&search.node, scan)
    return winning_lanes(search, scan, lanes)


cdef int32_t last_code_in(const Search* search, const Bins* bins, int lane, int bin) noexcept nogil:
    cdef int32_t i, code = 0, cell = bin * bins.n_channels * BATCH
    if not bins.ranked:
        return min(bins.low[lane] + (<int64_t> (bin - 1) << bins.shift[lane]), LAST_CODE - 1)
    for i in range(search.node.size):
        code |= search.batch.codes[i * BATCH + lane] * (bins.cells[i * BATCH + lane] == cell)
    return code


cdef inline void score_bins(Search* search, const Bins* bins, bint missing_left) noexcept nogil:
    """Offer the best split between bins."""
    cdef int wanted = bins.missing_lanes if missing_left else (1 << bins.n_lanes) - 1
    cdef int part, first, lane, lanes
    cdef Scan scan
    # With nothing on the right, the last bin splits only if missing values go there.
    aim_scan(&scan, search, bins.count - 1 - (missing_left or not bins.missing_lanes))
    scan.missing_left = missing_left
    for part in range(parts(bins.n_lanes, REAL_LANES)):
        first = part * REAL_LANES
        lanes = score_lanes(search, &scan, first, wanted)
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            offer(
                search, lane_of(scan.best, lane), search.batch.features[first + lane],
                last_code_in(search, bins, first + lane, <int> lane_of(scan.best_bin, lane)),
                missing_left, NAN,
            )


cdef inline int bound_bins(Search* search, const Bins* bins, bint missing_left) noexcept nogil:
    """Mark the promising bins, and return the lanes that have any."""
    cdef Scan scan
    cdef int part, found = 0
    aim_scan(&scan, search, bins.count - 1)
    scan.missing_left, scan.floor = missing_left, search.best.floor
    scan.lanes = bins.coarse_lanes & (bins.missing_lanes if missing_left else -1)
    scan.promising = search.histogram.promising
    for part in range(parts(bins.n_lanes, REAL_LANES)):
        scan.first_lane = part * REAL_LANES
        if (scan.lanes >> scan.first_lane) & ((1 << REAL_LANES) - 1):
            scan.cells = search.histogram.cells + scan.first_lane
            found |= search.criterion.bound_bins(&search.node, &scan)
    return found


cdef inline void move_bins(
    Search* search, const Bins* bins, int lane, int start, int stop
) noexcept nogil:
    """Move one lane's bins from `start` to before `stop` to the left side."""
    cdef const Node* node = &search.node
    cdef const int64_t* cells = search.histogram.cells + lane
    cdef Side* left = &search.best.left
    cdef int64_t total = 0
    cdef Py_ssize_t channel, bin, n_channels = bins.n_channels
    for channel in range(n_channels):
        total = 0
        for bin in range(start, stop):
            total += cells[(bin * n_channels + channel) * BATCH]
        if channel < node.n_slots:
            left.sums[channel] += total
        if (channel < node.n_slots) if node.slots_add_to_weight else (channel == node.n_slots):
            left.weight += total
    left.rows += total  # read only where the last channel is rows


cdef void refine(Search* search, const Bins* bins, int lane) noexcept nogil:
    """Try the thresholds inside one lane's promising bins."""
    cdef int32_t low = bins.low[lane], shift = bins.shift[lane], origin = low + 1 - (2 << shift)
    cdef int32_t* positions = <int32_t*> search.column.spare
    cdef const int32_t* codes = search.batch.codes
    cdef Entry* entries = search.column.entries
    cdef int i, start, stop, bin, next_bin, missing_left
    # Missing values land in bin 0 or 1 here; neither is ever promising.
    cdef int size = sift_promising(
        codes, search.node.size, lane, origin, shift, search.histogram.promising, bins.count,
        positions,
    )
    for i in range(size):
        entries[i] = entry_of(codes[<Py_ssize_t> positions[i] * BATCH + lane], positions[i])
    entries = sort_entries(entries, search.column.spare, size)

    for missing_left in range(1 + ((bins.missing_lanes >> lane) & 1)):
        clear_left(search)
        next_bin = 0 if missing_left else 1
        start = 0
        while start < size:
            bin = bin_of(code_of(entries[start]), low, shift)
            stop = start + 1
            while stop < size and bin_of(code_of(entries[stop]), low, shift) == bin:
                stop += 1
            move_bins(search, bins, lane, next_bin, bin)
            sweep(search, search.batch.features[lane], entries + start, stop - start, missing_left)
            start, next_bin = stop, bin + 1


cdef bint search_by_histogram(Search* search, int n_lanes) noexcept nogil:
    """Search the first lanes of the batch. False if it declines, and leaves them to sorting."""
    cdef Bins bins
    cdef int lane, missing_left, promising_lanes = 0
    bins.n_lanes = n_lanes
    if not plan_bins(search, &bins):
        return False
    if bins.count <= 4 and not (bins.ranked or bins.missing_lanes or bins.coarse_lanes):
        fill_by_masks(search, &bins)
    else:
        fill_histogram(search, &bins)
    for missing_left in range(2 if bins.missing_lanes else 1):
        score_bins(search, &bins, missing_left)
    if not bins.coarse_lanes:
        return True

    memset(search.histogram.promising, 0, bins.count)
    for missing_left in range(2 if bins.missing_lanes else 1):
        promising_lanes |= bound_bins(search, &bins, missing_left)
    for lane in range(n_lanes):
        if (promising_lanes >> lane) & 1:
            refine(search, &bins, lane)
    return True
