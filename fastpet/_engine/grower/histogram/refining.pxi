# Where a bin holds several values, bound the gain inside it. Sort and sweep only the bins that
# could still win, so that the result is that of trying every threshold.


cdef int bound_bins(Search* search, const Bins* bins, bint missing_left) noexcept nogil:
    """Mark the promising bins, and return the lanes that have any."""
    cdef Scan scan
    cdef int part, found = 0
    aim_scan(&scan, search, bins, bins.count - 1, missing_left)
    scan.floor, scan.promising = search.best.floor, search.histogram.promising
    scan.lanes = bins.shared_lanes & (bins.missing_lanes if missing_left else -1)
    for part in range(CELL_PARTS):
        scan.first_lane = part * REAL_LANES
        if (scan.lanes >> scan.first_lane) & first_lanes(REAL_LANES):
            scan.cells = search.histogram.cells + scan.first_lane
            found |= search.criterion.bound_bins(search.node, &scan)
    return found


cdef inline void move_bins(
    Search* search, const Bins* bins, int lane, int start, int stop
) noexcept nogil:
    """Move one lane's bins from `start` to before `stop` to the left side."""
    cdef const Amount* cells = search.histogram.cells + lane
    cdef Amount total
    cdef Py_ssize_t channel, bin, stride = bins.n_channels * LANES
    for channel in range(bins.channels.count):
        total = 0
        for bin in range(start, stop):
            total += cells[bin * stride + channel * LANES]
        add_to_channel(&search.best.left, search.node, channel, total)


cdef inline int list_promising(Search* search, const Bins* bins, int lane) noexcept nogil:
    """Fill `search.column` with the rows of a lane's promising bins, and count them."""
    cdef const uint8_t* promising = search.histogram.promising
    cdef Entry* entries = search.column.entries
    cdef int i, size, count = 0, first = 2, last = bins.count - 1
    while not (promising[first] >> lane) & 1:
        first += 1
    while not (promising[last] >> lane) & 1:
        last -= 1
    size = list_between(
        search, load_keys(search, search.batch.features[lane]),
        last_code_in_range(bins, lane, first - 1), last_code_in_range(bins, lane, last),
    )
    for i in range(size):
        entries[count] = entries[i]
        count += (promising[bin_of(bins, lane, code_of(entries[i]))] >> lane) & 1
    return count


cdef void refine_lane(Search* search, const Bins* bins, int lane) noexcept nogil:
    cdef int start, stop, bin, next_bin, missing_left, feature = search.batch.features[lane]
    cdef int size = list_promising(search, bins, lane)
    cdef Sorted rows = sort_column(search, feature, size, is_coarse(search, feature))
    for missing_left in range(1 + ((bins.missing_lanes >> lane) & 1)):
        clear_left(search)
        start, next_bin = 0, 0 if missing_left else 1
        while start < size:
            bin, stop = bin_of(bins, lane, code_of(rows.entries[start])), start + 1
            while stop < size and bin_of(bins, lane, code_of(rows.entries[stop])) == bin:
                stop += 1
            move_bins(search, bins, lane, next_bin, bin)
            sweep(search, &rows, start, stop, missing_left)
            start, next_bin = stop, bin + 1


cdef void refine_bins(Search* search, const Bins* bins) noexcept nogil:
    cdef int missing_left, lanes = 0
    memset(search.histogram.promising, 0, bins.count)
    for missing_left in range(2 if bins.missing_lanes else 1):
        lanes |= bound_bins(search, bins, missing_left)
    while lanes:
        refine_lane(search, bins, lowest_bit(lanes))
        lanes &= lanes - 1
