# Score the splits between a histogram's bins, and offer the best.

cdef Amount LANE_BITS[LANES]
LANE_BITS[:] = [1 << lane for lane in range(LANES)]

# The best split of a histogram, if its lane is not -1.
cdef struct Winner:
    double gain
    int lane
    int bin


cdef inline void use_channels(const Node* node, Bins* bins, bint needs_bounds) noexcept nogil:
    """Bounds read each class apart, and each sign."""
    bins.channels = &node.packed if node.packed.n_addends and not needs_bounds else &node.channels
    bins.n_channels = bins.channels.count
    if needs_bounds and node.has_negatives:
        bins.n_channels += node.n_slots


cdef inline void aim_scan(
    Scan* scan, const Search* search, const Bins* bins, int n_bins, bint missing_left
) noexcept nogil:
    scan.sums, scan.n_bins, scan.n_channels = search.histogram.sums, n_bins, bins.n_channels
    scan.is_packed, scan.missing_left = bins.channels == &search.node.packed, missing_left


cdef inline Reals directions_from(const Search* search, int first_lane) noexcept nogil:
    cdef Real directions[REAL_LANES]
    cdef int lane
    for lane in range(REAL_LANES):
        directions[lane] = direction_of(search, search.batch.features[first_lane + lane])
    return load_reals(directions)


cdef inline Winner find_winner(const Search* search, Scan* scan, int wanted) noexcept nogil:
    """Among the `wanted` lanes, if any reaches the floor."""
    cdef Winner winner = Winner(max(search.best.floor, -DBL_MAX), -1, 0)
    cdef Reals gains, is_wanted
    cdef double top
    cdef uint32_t luck, best_luck = 0
    cdef int part, first, lane, lanes
    for part in range(CELL_PARTS):
        first = part * REAL_LANES
        if not (wanted >> first) & first_lanes(REAL_LANES):
            continue
        if search.node.is_constrained:
            scan.directions = directions_from(search, first)
        scan.cells = search.histogram.cells + first
        search.criterion.score_bins(search.node, scan)

        is_wanted = to_reals(spread_cell(wanted) & load_cells(LANE_BITS + first))
        gains = where_above(is_wanted, spread(0), scan.best, spread(-INFINITY))
        top = greatest_lane(gains)
        if top < winner.gain:
            continue
        lanes = lanes_at_least(gains, spread(top))
        best_luck, winner.gain = 0 if top > winner.gain else best_luck, top
        while lanes:
            lane, lanes = first + lowest_bit(lanes), lanes & (lanes - 1)
            luck = luck_of(search.node, search.batch.features[lane])
            winner.lane = lane if luck >= best_luck else winner.lane
            best_luck = max(luck, best_luck)
        if winner.lane >= first:
            winner.bin = <int> lane_of(scan.best_bin, winner.lane - first)
    return winner


cdef inline void score_bins(Search* search, const Bins* bins, bint missing_left) noexcept nogil:
    cdef Scan scan
    # With nothing on the right, the last bin splits only if missing values go there.
    cdef int n_bins = bins.count - (2 if missing_left or not bins.missing_lanes else 1)
    aim_scan(&scan, search, bins, n_bins, missing_left)
    cdef Winner winner = find_winner(
        search, &scan, bins.missing_lanes if missing_left else first_lanes(bins.n_lanes)
    )
    if winner.lane < 0:
        return
    cdef Split split = Split(
        gain=winner.gain, value=NAN, feature=search.batch.features[winner.lane],
        code=last_code_in(search, bins, winner.lane, winner.bin), reach=0,
        missing_left=missing_left,
    )
    if (bins.shared_lanes >> winner.lane) & 1:
        split.reach = (1 << 16) // bins.scale[winner.lane]
    offer(search, &split)


cdef inline void search_histogram(Search* search, const Bins* bins) noexcept nogil:
    cdef int missing_left
    if bins.method == BY_MASKS:
        fill_by_masks(search, bins)
    else:
        fill_histogram(search, bins)
    for missing_left in range(2 if bins.missing_lanes else 1):
        score_bins(search, bins, missing_left)
    if search.rules.exact and bins.shared_lanes:
        refine_bins(search, bins)
