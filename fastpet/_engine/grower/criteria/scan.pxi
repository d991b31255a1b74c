# The two passes over a histogram's bins, a vector of lanes at a time: for the gain at the end of
# each bin, and for an upper bound on the gain inside it.
#
# A criterion calls these with its own formula, and where it can with a constant number of slots.
# They then compile to loops with no branches and with their sums in registers.

cdef struct Scan:
    const int64_t* cells  # the vector's first lane of bin 0, which holds the missing values
    int n_bins            # to pass, after that one
    int n_channels
    bint missing_left
    Reals directions      # of the lanes' monotonic constraints, if the node has any
    Reals* sums           # room for two for each slot, and one more
    Reals best            # from scoring: each lane's best gain, and the bin that it follows
    Reals best_bin
    double floor          # for bounding: the gain to reach
    int lanes             # the same: a bit for each lane to bound
    int first_lane
    uint8_t* promising

# One bin, with the sums on its left. `left` includes it, and the weights are before and after it.
cdef struct Passed:
    const int64_t* cells
    Reals* left
    Reals before
    Reals after

ctypedef Reals (*Gains)(const Node*, const Reals*, Reals, int) noexcept nogil
# Returns a bit for each lane in which a split inside the bin may reach the floor.
ctypedef int (*Bound)(const Node*, const Passed*, double, int) noexcept nogil


cdef inline Reals pass_bin(
    const int64_t* cells, Reals* left, int n_slots, bint slots_add_to_weight
) noexcept nogil:
    """Add a bin to the left sums, and return its weight."""
    cdef Reals amount, weight = to_reals(cells)
    cdef int slot
    left[0] += weight
    for slot in range(1, n_slots):
        amount = to_reals(cells + slot * BATCH)
        left[slot] += amount
        weight += amount
    return weight if slots_add_to_weight else to_reals(cells + n_slots * BATCH)


cdef inline Reals start_scan(
    const Scan* scan, Reals* left, int n_slots, bint slots_add_to_weight
) noexcept nogil:
    """Set the left sums to bin 0 or to nothing, and return their weight."""
    cdef int slot
    for slot in range(n_slots):
        left[slot] = spread(0)
    if scan.missing_left:
        return pass_bin(scan.cells, left, n_slots, slots_add_to_weight)
    return spread(0)


cdef inline void score_with(
    Gains gains, const Node* shared, Scan* scan, Reals* left, int n_slots, bint slots_add_to_weight
) noexcept nogil:
    """`gains` must be NaN where a side is empty."""
    cdef Node node = shared[0]  # a copy that no store can alias
    cdef const int64_t* cells = scan.cells
    cdef int _, rows_channel = (scan.n_channels - 1) * BATCH
    cdef Reals min_weight = spread(node.min_leaf_weight), min_rows = spread(node.min_leaf_rows)
    cdef Reals gain, never = spread(-INFINITY), best = never
    cdef Reals best_bin = spread(0), place = spread(0)
    cdef Reals weight = start_scan(scan, left, n_slots, slots_add_to_weight)
    cdef Reals rows = to_reals(cells + rows_channel) if scan.missing_left else spread(0)
    for _ in range(scan.n_bins):
        cells += rows_channel + BATCH
        place += 1
        weight += pass_bin(cells, left, n_slots, slots_add_to_weight)
        gain = gains(&node, left, weight, n_slots)
        if node.min_leaf_weight > 1:
            gain = where_above(min_weight, min_reals(weight, node.weight - weight), never, gain)
        if node.min_leaf_rows > 1:
            rows += to_reals(cells + rows_channel)
            gain = where_above(min_rows, min_reals(rows, <double> node.size - rows), never, gain)
        if node.is_constrained:
            gain = if_in_order(&node, left[0], left[1], weight, scan.directions, gain)
        best_bin = where_above(gain, best, place, best_bin)
        best = max_reals(gain, best)
    scan.best, scan.best_bin = best, best_bin


cdef inline bint ends_are_allowed(const Node* node) noexcept nogil:
    """A limit or a constraint may forbid the splits at a bin's ends, and allow one between."""
    return node.min_leaf_rows == 1 and node.min_leaf_weight == 1 and not node.is_constrained


cdef inline int mixed_lanes(const Passed* bin, int n_slots) noexcept nogil:
    """Lanes whose bin holds several classes. Along rows of one class the gain is convex, and so
    greatest at an end."""
    cdef Reals largest = to_reals(bin.cells)
    cdef int slot
    for slot in range(1, n_slots):
        largest = max_reals(largest, to_reals(bin.cells + slot * BATCH))
    return lanes_at_least(bin.after - bin.before, largest + 1)


cdef inline Reals least_product(const Node* node, const Passed* bin) noexcept nogil:
    """The least q = w (W - w) in a bin. It is concave, and so least at an end."""
    return min_reals(bin.before * (node.weight - bin.before), bin.after * (node.weight - bin.after))


cdef inline int bound_with(
    Bound bound, const Node* shared, Scan* scan, Reals* left, int n_slots, bint slots_add_to_weight
) noexcept nogil:
    """Mark the promising bins, and return the lanes that have any. `bound` sees every bin in
    order, so it may carry values from one to the next."""
    cdef Node node = shared[0]
    cdef uint8_t* promising = scan.promising
    cdef double floor = max(scan.floor * (1 - 1e-9), 0)  # with room for rounding
    cdef int number, found, all_found = 0, lanes = scan.lanes, first_lane = scan.first_lane
    cdef int stride = scan.n_channels * BATCH
    cdef bint skips_pure = slots_add_to_weight and ends_are_allowed(&node)
    cdef Passed bin
    bin.cells, bin.left = scan.cells, left
    bin.after = start_scan(scan, left, n_slots, slots_add_to_weight)
    for number in range(1, scan.n_bins + 1):
        bin.cells += stride
        bin.before = bin.after
        bin.after += pass_bin(bin.cells, left, n_slots, slots_add_to_weight)
        found = bound(&node, &bin, floor, n_slots)
        if skips_pure:
            found &= mixed_lanes(&bin, n_slots)
        else:
            found &= lanes_at_least(bin.after, bin.before + 2)
        found = (found << first_lane) & (lanes if number > 1 else 0)  # bin 1 has a single code
        promising[number] |= found
        all_found |= found
    return all_found
