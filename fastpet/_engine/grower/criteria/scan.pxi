# The two passes over a histogram's bins, a vector of lanes at a time: for the gain at the end of
# each bin, and for an upper bound on the gain inside it.
#
# A criterion calls these with its own formula, and where it can with a constant number of slots.
# They then compile to loops with no branches and with their sums in registers.

cdef struct Scan:
    const Amount* cells  # the vector's first lane of bin 0, which holds the missing values
    int n_bins           # to pass, after that one
    int n_channels       # of a bin, with any for negative amounts
    bint is_packed
    bint missing_left
    Reals directions     # of the lanes' monotonic constraints, if the node has any
    void* sums           # room for two vectors for each slot, and one more
    Reals best           # from scoring: each lane's best gain, and the bin that it follows
    Reals best_bin
    double floor         # for bounding: the gain to reach
    int lanes            # the same: a bit for each lane to bound
    int first_lane
    uint8_t* promising

# The best split so far in each lane, while scoring.
cdef struct Leader:
    Reals gain
    Reals bin
    Reals passed  # bins
    Cells rows    # on the left, if leaves have a least number

# One bin, with the sums on its left. `left` includes it, and the weights are before and after it.
cdef struct Passed:
    const Amount* cells
    const Amount* negatives  # the part of each slot's sum that is of negative amounts
    Reals* left
    Reals before
    Reals after

# From the sums on the left, the weights of both sides, and the number of slots.
ctypedef Reals (*Gains)(const Node*, const Cells*, Reals, Reals, int) noexcept nogil
# Returns a bit for each lane in which a split inside the bin may reach the floor.
ctypedef int (*Bound)(const Node*, const Passed*, double, int) noexcept nogil


cdef inline Cells channel_of(const Amount* cells, Py_ssize_t channel) noexcept nogil:
    return load_cells(cells + channel * LANES)


cdef inline Reals amounts_in(const Amount* cells, Py_ssize_t channel) noexcept nogil:
    return to_reals(channel_of(cells, channel))


cdef inline Cells missing_in(const Scan* scan, Py_ssize_t channel) noexcept nogil:
    """What a scan starts with on its left."""
    return channel_of(scan.cells, channel) if scan.missing_left else spread_cell(0)


cdef inline bint has_limits(const Node* node) noexcept nogil:
    return node.min_leaf_rows > 1 or node.min_leaf_weight > 1


cdef inline Leader start_scoring(const Scan* scan, int rows_channel) noexcept nogil:
    return Leader(spread(-INFINITY), spread(0), spread(0), missing_in(scan, rows_channel))


cdef inline Reals if_allowed(
    const Node* node, Leader* leader, const Amount* rows, Reals weight, Reals rest, Reals gain
) noexcept nogil:
    """Pass a bin's `rows`. Return the gain after it, or NaN where a leaf would be too small."""
    cdef Reals fewest
    if node.min_leaf_rows > 1:
        leader.rows += load_cells(rows)
        fewest = min_reals(to_reals(leader.rows), rest_of(node.size, leader.rows))
        gain = where_above(spread(node.min_leaf_rows), fewest, spread(NAN), gain)
    return where_above(spread(node.min_leaf_weight), min_reals(weight, rest), spread(NAN), gain)


cdef inline void keep_if_best(Leader* leader, Reals gain) noexcept nogil:
    leader.passed += spread(1)
    leader.bin = where_above(gain, leader.gain, leader.passed, leader.bin)
    leader.gain = max_reals(gain, leader.gain)


cdef inline void score_with(
    Gains gains, const Node* shared, Scan* scan, Cells* left, int n_slots, bint slots_add_to_weight
) noexcept nogil:
    """`gains` must be NaN where a side is empty."""
    cdef Node node = shared[0]  # a copy that no store can alias
    cdef const Amount* cells = scan.cells
    cdef Py_ssize_t _, slot, stride = scan.n_channels * LANES, rows = node.channels.count - 1
    cdef Leader leader = start_scoring(scan, rows)
    cdef bint is_free = not (has_limits(&node) or node.is_constrained)
    cdef Reals gain, weight, rest
    cdef Cells passed = spread_cell(0) if slots_add_to_weight else missing_in(scan, n_slots)
    for slot in range(n_slots):
        left[slot] = missing_in(scan, slot)
        if slots_add_to_weight:
            passed += left[slot]

    for _ in range(scan.n_bins):
        cells += stride
        for slot in range(n_slots):
            left[slot] += channel_of(cells, slot)
            if slots_add_to_weight:
                passed += channel_of(cells, slot)
        if not slots_add_to_weight:
            passed += channel_of(cells, n_slots)
        weight, rest = to_reals(passed), rest_of(<Amount> node.weight, passed)
        gain = gains(&node, left, weight, rest, n_slots)
        if not is_free:
            gain = if_allowed(&node, &leader, cells + rows * LANES, weight, rest, gain)
            if node.is_constrained:
                gain = if_in_order(&node, left[n_slots - 1], weight, rest, scan.directions, gain)
        keep_if_best(&leader, gain)
    scan.best, scan.best_bin = leader.gain, leader.bin


cdef inline bint ends_are_allowed(const Node* node) noexcept nogil:
    """A limit or a constraint may forbid the splits at a bin's ends, and allow one between."""
    return not (has_limits(node) or node.is_constrained)


cdef inline int mixed_lanes(const Passed* bin, int n_slots) noexcept nogil:
    """Lanes whose bin holds several classes. Along rows of one class the gain is convex, and so
    greatest at an end."""
    cdef Reals largest = amounts_in(bin.cells, 0)
    cdef int slot
    for slot in range(1, n_slots):
        largest = max_reals(largest, amounts_in(bin.cells, slot))
    return lanes_at_least(bin.after - bin.before, largest + 1)


cdef inline Reals least_product(const Node* node, const Passed* bin) noexcept nogil:
    """The least q = w v in a bin. It is concave, and so least at an end."""
    return min_reals(bin.before * (node.weight - bin.before), bin.after * (node.weight - bin.after))


cdef inline void pass_bin(Passed* bin, int n_slots, bint slots_add_to_weight) noexcept nogil:
    cdef int slot
    bin.before = bin.after
    for slot in range(n_slots):
        bin.left[slot] += amounts_in(bin.cells, slot)
        if slots_add_to_weight:
            bin.after += amounts_in(bin.cells, slot)
    if not slots_add_to_weight:
        bin.after += amounts_in(bin.cells, n_slots)


cdef inline int bound_with(
    Bound bound, const Node* shared, Scan* scan, Reals* left, int n_slots, bint slots_add_to_weight
) noexcept nogil:
    """Mark the promising bins, and return the lanes that have any. `bound` sees every bin in
    order, so it may carry values from one to the next."""
    cdef Node node = shared[0]
    cdef uint8_t* promising = scan.promising
    cdef double floor = max(scan.floor * (1 - 1e-9), 0)  # with room for rounding
    cdef int slot, number, found, all_found = 0, lanes = scan.lanes, first_lane = scan.first_lane
    cdef int stride = scan.n_channels * LANES
    cdef bint skips_pure = slots_add_to_weight and ends_are_allowed(&node)
    cdef Passed bin
    bin.cells, bin.left, bin.after = scan.cells, left, spread(0)
    for slot in range(n_slots):
        left[slot] = spread(0)
    if scan.missing_left:
        pass_bin(&bin, n_slots, slots_add_to_weight)

    for number in range(1, scan.n_bins + 1):
        bin.cells += stride
        bin.negatives = bin.cells + node.channels.count * LANES
        pass_bin(&bin, n_slots, slots_add_to_weight)
        found = bound(&node, &bin, floor, n_slots)
        if skips_pure:
            found &= mixed_lanes(&bin, n_slots)
        else:
            found &= lanes_at_least(bin.after, bin.before + 2)
        found = (found << first_lane) & (lanes if number > 1 else 0)  # bin 1 has a single value
        promising[number] |= found
        all_found |= found
    return all_found
