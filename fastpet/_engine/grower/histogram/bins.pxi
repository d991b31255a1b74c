# A histogram serves a batch of numeric features at once, one to a vector lane.
#
#   bins.pxi      puts codes into bins. Bin 0 holds the missing values.
#   filling.pxi   totals each bin, and masks.pxi does so where there are only one or two.
#   scoring.pxi   scores the split after every bin.
#   refining.pxi  tries the thresholds inside the bins that could still win, for an exact search.

cdef enum:
    MAX_CELLS = 1 << 13  # bins times channels of one lane, so that a place has 16 bits
    MAX_BINS = 1 << 10
    CHUNK = 256          # rows binned at a time, to stay in the first-level cache
    OWN_BINS = 0xFFFF    # the scale at which each code has a bin of its own

cdef struct Bins:
    int method
    int count          # with bin 0
    int n_lanes
    const Channels* channels
    int n_channels     # of a bin: those, and for bounds each slot's negative amounts
    int missing_lanes  # as bits
    int shared_lanes   # the same: those whose bins may hold several values
    uint16_t low[LANES]  # see `bin_of`
    uint16_t scale[LANES]


cdef inline int first_lanes(int count) noexcept nogil:
    return (1 << count) - 1


cdef inline int bin_of(const Bins* bins, int lane, int32_t code) noexcept nogil:
    """The least code has bin 1 to itself, as it is often most of the rows: a count's zeros."""
    cdef uint32_t distance = code - bins.low[lane]
    return 1 + (distance > 0) + (distance * bins.scale[lane] >> 16)


cdef inline int32_t last_code_in_range(const Bins* bins, int lane, uint32_t bin) noexcept nogil:
    if bin == 1 or bins.scale[lane] == OWN_BINS:
        return bins.low[lane] + bin - 1
    return bins.low[lane] + (((bin - 1) << 16) - 1) // bins.scale[lane]


cdef void find_least_present(const Search* search, uint16_t* least) noexcept nogil:
    cdef Codes lowest = spread_code(0xFFFF)
    cdef Py_ssize_t i
    for i in range(parts(search.node.size, 2)):  # code 0 wraps round to the top
        lowest = min_codes(lowest, load_codes(search.batch.codes + 2 * i * LANES) - 1)
    store_first_row(least, min_codes(lowest, swap_rows(lowest)) + 1)


cdef inline Ints spans_of(const Search* search, const Bins* bins) noexcept nogil:
    cdef Ints is_used = ints_above(spread_int(bins.n_lanes), counting_from(0))
    return (load_row(search.batch.greatest) - load_row(bins.low)) & is_used


cdef inline int measure_lanes(const Search* search, Bins* bins) noexcept nogil:
    """Start with a bin for each code, and return the widest span of codes."""
    memcpy(bins.low, search.batch.least, sizeof(bins.low))
    store_first_row(bins.scale, spread_code(OWN_BINS))
    bins.missing_lanes = bins.shared_lanes = 0
    if search.table.has_missing:
        bins.missing_lanes = lanes_set(ints_equal(load_row(bins.low), spread_int(0)))
        bins.missing_lanes &= first_lanes(bins.n_lanes)
        if bins.missing_lanes:
            find_least_present(search, bins.low)
    return greatest_int(spans_of(search, bins))


cdef inline void share_bins(const Search* search, Bins* bins, int n_ranges) noexcept nogil:
    """Cut each lane's codes above the least into so many equal ranges."""
    cdef int lane, coarse_lanes = search.batch.coarse_lanes & first_lanes(bins.n_lanes)
    if search.rules.exact and coarse_lanes:  # their least code may hold several values as well
        bins.shared_lanes = coarse_lanes
        for lane in range(bins.n_lanes):
            bins.low[lane] -= (coarse_lanes >> lane) & (bins.low[lane] > 0)
    cdef Ints spans = spans_of(search, bins)
    cdef Floats ideal = spread_float(n_ranges * 65536.0) / to_floats(spans + 1)
    cdef Ints scales = truncated(min_floats(ideal, spread_float(OWN_BINS)))
    store_first_row(bins.scale, repeat_ints(scales))
    bins.shared_lanes |= lanes_set(scales - <int> OWN_BINS)
    bins.count = min(n_ranges, greatest_int(spans)) + 2


cdef inline Codes lane_numbers() noexcept nogil:
    return repeat_ints(counting_from(0))


cdef inline void place_by_rank(const Search* search, const Bins* bins) noexcept nogil:
    """A code's bin is 1 plus the number of lesser ones. Eight rows share each pass."""
    cdef const uint16_t* codes = search.batch.codes
    cdef uint16_t* places = search.histogram.places
    cdef Codes own[4]
    cdef Codes ranks[4]
    cdef Codes other, lanes = lane_numbers(), stride = spread_code(bins.n_channels * LANES)
    cdef Py_ssize_t part, i, j, size = search.node.size
    for part in range(parts(size, 8)):
        for i in range(4):  # less one, so that missing values wrap round and are never the lesser
            own[i] = load_codes(codes + (8 * part + 2 * i) * LANES) - 1
            ranks[i] = spread_code(1)
        for j in range(size):
            other = repeat_row(codes + j * LANES) - 1
            for i in range(4):
                ranks[i] -= codes_above(own[i], other)
        for i in range(4):
            ranks[i] = codes_unless(codes_equal(own[i], spread_code(0xFFFF)), ranks[i])
            store(places + (8 * part + 2 * i) * LANES, ranks[i] * stride + lanes)


cdef inline void place_by_range(
    const Search* search, const Bins* bins, Py_ssize_t start, Py_ssize_t size, bint has_missing
) noexcept nogil:
    """`bin_of`, for two rows at a time."""
    cdef const uint16_t* codes = search.batch.codes + start * LANES
    cdef uint16_t* places = search.histogram.places
    cdef Codes low = repeat_row(bins.low), scale = repeat_row(bins.scale), one = spread_code(1)
    cdef Codes code, distance, bin, stride = spread_code(bins.n_channels * LANES)
    cdef Codes in_bin_one = stride + lane_numbers()
    cdef Py_ssize_t i
    for i in range(parts(size, 2)):
        code = load_codes(codes + 2 * i * LANES)
        distance = code - low
        bin = min_codes(distance, one) + scaled(distance, scale)  # less one
        if has_missing:
            bin |= codes_equal(code, spread_code(0))
        store(places + 2 * i * LANES, bin * stride + in_bin_one)


cdef inline void place_rows(
    const Search* search, const Bins* bins, Py_ssize_t start, Py_ssize_t size
) noexcept nogil:
    """Find each row's first cell in every lane."""
    if bins.method == BY_RANKS:
        place_by_rank(search, bins)
    elif bins.missing_lanes:
        place_by_range(search, bins, start, size, True)
    else:
        place_by_range(search, bins, start, size, False)


cdef inline int32_t last_code_in(
    const Search* search, const Bins* bins, int lane, int bin
) noexcept nogil:
    if bins.method != BY_RANKS:
        return last_code_in_range(bins, lane, bin)
    cdef uint16_t of_lane[LANES]
    cdef Codes found = spread_code(0), place = spread_code(bin * bins.n_channels * LANES + lane)
    cdef Py_ssize_t i
    for i in range(parts(search.node.size, 2)):
        found |= load_codes(search.batch.codes + 2 * i * LANES) & codes_equal(
            load_codes(search.histogram.places + 2 * i * LANES), place
        )
    store_first_row(of_lane, found | swap_rows(found))
    return of_lane[lane]


cdef inline int tied_lanes(const Search* search, const Bins* bins) noexcept nogil:
    """Of bins by rank: lanes in which the ranks are not 1, 2, 3 and so on, each once."""
    cdef Py_ssize_t i, size = search.node.size
    cdef Ints total = spread_int(0)
    for i in range(size):
        total += load_row(search.histogram.places + i * LANES) - counting_from(0)
    return lanes_set(total - <int32_t> (size * (size + 1) // 2 * bins.n_channels * LANES))
