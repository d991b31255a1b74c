# The main search: a batch of numeric features at once, one to a vector lane.
#
# 1. Put codes into bins, and total each bin. Bin 0 holds the missing values.
# 2. Score the split after every bin.
# 3. Where a bin holds several codes, bound the gain inside it. Sort and sweep only the bins
#    that could still win, so the result is that of trying every threshold.

cdef enum:
    AUTOMATIC = 0  # strategies; the tests force the others
    SORTING = 1
    COARSE_BINS = 2

cdef enum:
    RANKED_ROWS = 40   # a node this small can afford to compare every pair of rows
    ROWS_PER_BIN = 4
    CELLS_PER_ROW = 6  # past this, sorting is cheaper than scoring a histogram
    CHUNK = 256        # rows binned at a time, to stay in the first-level cache

cdef struct Bins:
    int count        # with bin 0
    int n_channels   # the slots; then weight in regression; then rows, if leaves have a minimum
    bint ranked      # bins are ranks within the node, rather than ranges of codes
    int n_lanes
    int coarse_lanes   # bits: lanes whose bins may hold several codes
    int missing_lanes  # bits: lanes with missing values
    int32_t low[BATCH]    # bin = 1 + ((code - low) >> shift)
    int32_t shift[BATCH]
    int32_t cells[CHUNK * BATCH]  # where each row of the last chunk went


cdef bint plan_bins(const Search* search, Bins* bins) noexcept nogil:
    """Choose each lane's bins. False if the node is better sorted."""
    cdef const Node* node = &search.node
    cdef int32_t least[BATCH]
    cdef int32_t high[BATCH]
    cdef Ints code, lowest, lowest_present, highest
    cdef int part, i, lane, span, widest = 0
    for part in range(BATCH // INT_LANES):
        lane = part * INT_LANES
        lowest = lowest_present = spread_int(INT32_MAX - 1)
        highest = spread_int(0)
        for i in range(node.size):
            code = load_ints(search.codes + <Py_ssize_t> i * BATCH + lane)
            lowest = min_ints(lowest, code)
            highest = max_ints(highest, code)
            lowest_present = min_ints(lowest_present, (code - 1) & INT32_MAX)
        store_ints(least + lane, lowest)
        store_ints(high + lane, highest)
        store_ints(bins.low + lane, lowest_present + 1)

    bins.missing_lanes = bins.coarse_lanes = 0
    for lane in range(bins.n_lanes):
        bins.missing_lanes |= (least[lane] == 0) << lane
        widest = max(widest, high[lane] - bins.low[lane])
    bins.n_channels = (
        node.n_slots + (search.rules.criterion == SQUARED_ERROR) + (search.rules.min_leaf_rows > 1)
    )
    memset(bins.shift, 0, sizeof(bins.shift))
    bins.ranked = False
    if search.forced_strategy == COARSE_BINS:
        return coarsen(bins, high, 3)
    if node.size <= RANKED_ROWS:
        bins.ranked = widest >= node.size + 4
        bins.count = node.size + 1 if bins.ranked else widest + 2
        return True

    cdef int affordable = min(
        min(<Py_ssize_t> CELLS_PER_ROW * node.size, <Py_ssize_t> MAX_CELLS) // bins.n_channels - 1,
        MAX_BINS - 1,
    )
    span = min(affordable, node.size)
    if widest < span:
        bins.count = widest + 2
        return True
    span = min(affordable, node.size // ROWS_PER_BIN)
    return span >= 8 and node.n_slots <= 32 and coarsen(bins, high, span)


cdef inline bint coarsen(Bins* bins, const int32_t* high, int limit) noexcept nogil:
    cdef int lane
    bins.count = 0
    for lane in range(bins.n_lanes):
        bins.shift[lane] = bit_length((high[lane] - bins.low[lane]) // limit)
        bins.coarse_lanes |= (bins.shift[lane] > 0) << lane
        bins.count = max(bins.count, ((high[lane] - bins.low[lane]) >> bins.shift[lane]) + 2)
    return bins.count * bins.n_channels <= MAX_CELLS


cdef inline void place_rows(
    const Search* search, Bins* bins, Py_ssize_t start, int size
) noexcept nogil:
    """Find the offset of each row's bin in the histogram."""
    cdef const int32_t* codes = search.codes + start * BATCH
    cdef Ints code, place, low, shift, zero = spread_int(0)
    cdef int part, i, j, lane, stride = bins.n_channels * BATCH
    for part in range(BATCH // INT_LANES):
        lane = part * INT_LANES
        low, shift = load_ints(bins.low + lane), load_ints(bins.shift + lane)
        for i in range(size):
            code = load_ints(codes + i * BATCH + lane)
            if bins.ranked:
                place = count_if_above(zero, code, zero)
                for j in range(size):
                    place = count_if_above(place, code, load_ints(codes + j * BATCH + lane))
            else:
                place = max_ints(((code - low) >> shift) + 1, zero)
            store_ints(bins.cells + i * BATCH + lane, times(place, stride))


cdef inline void add_to_lanes(
    int64_t* channel, const int32_t* cells, int n_lanes, int64_t amount
) noexcept nogil:
    cdef int lane
    for lane in range(BATCH):  # a fixed count, so that the compiler unrolls it
        if lane >= n_lanes:
            break
        channel[<Py_ssize_t> cells[lane] + lane] += amount


cdef void fill_histogram(const Search* search, Bins* bins) noexcept nogil:
    cdef int64_t* histogram = search.histogram
    cdef int64_t* last_channel = histogram + (bins.n_channels - 1) * BATCH
    cdef const Sample* samples
    cdef const int32_t* cells = bins.cells
    cdef int part, i, size, n_lanes = bins.n_lanes
    cdef Py_ssize_t start
    memset(histogram, 0, bins.count * bins.n_channels * BATCH * sizeof(int64_t))
    for part in range(parts(search.node.size, CHUNK)):
        start = part * CHUNK
        size = min(search.node.size - start, CHUNK)
        samples = search.node.samples + start
        place_rows(search, bins, start, size)
        if search.rules.criterion == SQUARED_ERROR:
            for i in range(size):
                add_to_lanes(
                    histogram + samples[i].slot * BATCH, cells + i * BATCH, n_lanes,
                    search.node.amounts[start + i],
                )
                add_to_lanes(histogram + 2 * BATCH, cells + i * BATCH, n_lanes, samples[i].weight)
        else:
            for i in range(size):
                add_to_lanes(
                    histogram + samples[i].slot * BATCH, cells + i * BATCH, n_lanes,
                    samples[i].weight,
                )
        if search.rules.min_leaf_rows > 1:
            for i in range(size):
                add_to_lanes(last_channel, cells + i * BATCH, n_lanes, 1)


cdef int32_t last_code_in(const Search* search, const Bins* bins, int lane, int bin) noexcept nogil:
    cdef int32_t i, code = 0, cell = bin * bins.n_channels * BATCH
    if not bins.ranked:
        return min(bins.low[lane] + (<int64_t> bin << bins.shift[lane]) - 1, INT32_MAX - 1)
    for i in range(search.node.size):
        code |= search.codes[i * BATCH + lane] * (bins.cells[i * BATCH + lane] == cell)
    return code


cdef inline void add_bin(Search* search, const Bins* bins, int lane, int bin) noexcept nogil:
    cdef const int64_t* cells = search.histogram + bin * bins.n_channels * BATCH + lane
    cdef int64_t weight = 0
    cdef int slot
    for slot in range(search.node.n_slots):
        search.left.sums[slot] += cells[slot * BATCH]
        weight += cells[slot * BATCH]
    search.left.weight += cells[2 * BATCH] if search.rules.criterion == SQUARED_ERROR else weight
    search.left.rows += cells[(bins.n_channels - 1) * BATCH]  # read only where that channel is rows


cdef void refine(Search* search, const Bins* bins, int lane) noexcept nogil:
    """Try the thresholds inside one lane's promising bins."""
    cdef int32_t code, low = bins.low[lane], shift = bins.shift[lane]
    cdef const int32_t* codes = search.codes + lane
    cdef const uint8_t* promising = search.promising
    cdef Entry* entries = search.entries
    cdef int i, size = 0, start, stop, bin, next_bin, missing_left
    for i in range(search.node.size):
        code = codes[<Py_ssize_t> i * BATCH]
        entries[size] = entry_of(code, i)
        size += (promising[max(((code - low) >> shift) + 1, 0)] >> lane) & 1
    entries = sort_entries(entries, search.spare_entries, size)

    for missing_left in range(1 + ((bins.missing_lanes >> lane) & 1)):
        clear_side(&search.left, &search.node)
        next_bin = 0 if missing_left else 1
        start = 0
        while start < size:
            bin = ((code_of(entries[start]) - low) >> shift) + 1
            stop = start + 1
            while stop < size and ((code_of(entries[stop]) - low) >> shift) + 1 == bin:
                stop += 1
            for i in range(next_bin, bin):
                add_bin(search, bins, lane, i)
            sweep(search, search.batch[lane], entries + start, stop - start, missing_left)
            start, next_bin = stop, bin + 1


cdef bint search_by_histogram(Search* search, int n_lanes) noexcept nogil:
    """Search the first lanes of the batch. False if it declines, and leaves them to sorting."""
    cdef Bins bins
    cdef int part, lane, missing_left, lanes, promising_lanes = 0, vector = (1 << REAL_LANES) - 1
    bins.n_lanes = n_lanes
    if not plan_bins(search, &bins):
        return False
    fill_histogram(search, &bins)

    for missing_left in range(2 if bins.missing_lanes else 1):
        lanes = bins.missing_lanes if missing_left else (1 << n_lanes) - 1
        for part in range(parts(n_lanes, REAL_LANES)):
            lane = part * REAL_LANES
            if (lanes >> lane) & vector:
                score_bins(search, &bins, lane, lanes, missing_left)
    if not bins.coarse_lanes:
        return True

    memset(search.promising, 0, bins.count)
    for missing_left in range(2 if bins.missing_lanes else 1):
        lanes = bins.coarse_lanes & (bins.missing_lanes if missing_left else -1)
        for part in range(parts(n_lanes, REAL_LANES)):
            lane = part * REAL_LANES
            if (lanes >> lane) & vector:
                promising_lanes |= bound_bins(search, &bins, lane, lanes, missing_left)
    for lane in range(n_lanes):
        if (promising_lanes >> lane) & 1:
            refine(search, &bins, lane)
    return True
