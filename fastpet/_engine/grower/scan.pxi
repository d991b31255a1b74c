# Passes over a histogram's bins, a vector of lanes at a time: the gains of gain.pxi at the end
# of each bin, and upper bounds on the gain inside it.
#
# The inline functions take the criterion and the number of slots as arguments. Called with
# constants, they compile to loops with no branches and with their sums in registers.


cdef inline Reals both_sides(Reals left, double total) noexcept nogil:
    return xlogx_lanes(left) + xlogx_lanes(total - left)


cdef inline Reals start_scan(
    const int64_t* cells, Reals* left, bint missing_left, int criterion, int n_slots
) noexcept nogil:
    """Set the left sums to bin 0 or to nothing, and return their weight."""
    cdef int slot
    for slot in range(n_slots):
        left[slot] = spread(0)
    return pass_bin(cells, left, criterion, n_slots) if missing_left else spread(0)


cdef inline Reals pass_bin(
    const int64_t* cells, Reals* left, int criterion, int n_slots
) noexcept nogil:
    """Add a bin to the left sums, and return its weight."""
    cdef Reals amount, weight = to_reals(cells)
    cdef int slot
    left[0] += weight
    for slot in range(1, n_slots):
        amount = to_reals(cells + slot * BATCH)
        left[slot] += amount
        weight += amount
    return to_reals(cells + 2 * BATCH) if criterion == SQUARED_ERROR else weight


cdef inline Reals gains_of(
    const Node* node, const Reals* left, Reals weight, int criterion, int n_slots
) noexcept nogil:
    cdef Reals excess, total = spread(0)
    cdef int slot
    if criterion == ENTROPY:
        for slot in range(n_slots):
            total += both_sides(left[slot], node.totals[slot])
        return total - both_sides(weight, node.weight) + node.entropy
    if criterion == SQUARED_ERROR:
        excess = (left[0] + left[1]) * node.weight - weight * (node.totals[0] + node.totals[1])
    else:
        excess = left[0] * node.weight - weight * node.totals[0]
    total = excess * excess
    for slot in range(1, n_slots if n_slots > 2 else 1):
        excess = left[slot] * node.weight - weight * node.totals[slot]
        total += excess * excess
    return total / (weight * (node.weight - weight))


cdef inline void score_lanes(
    Search* search, const Bins* bins, int first_lane, int lanes, bint missing_left,
    Reals* left, int criterion, int n_slots,
) noexcept nogil:
    cdef Node node = search.node
    cdef const int64_t* cells = search.histogram + first_lane
    cdef int bin, lane, rows_channel = (bins.n_channels - 1) * BATCH
    cdef bint counts_rows = search.rules.min_leaf_rows > 1
    # An empty side's gain is 0 / 0 except with entropy, and NaN is never the best.
    cdef bint weighs_sides = criterion == ENTROPY or search.min_leaf_weight > 1
    cdef Reals min_weight = spread(search.min_leaf_weight)
    cdef Reals min_rows = spread(search.rules.min_leaf_rows)
    cdef Reals gain, never = spread(-INFINITY), best = never
    cdef Reals best_bin = spread(0), place = spread(0)
    cdef Reals weight = start_scan(cells, left, missing_left, criterion, n_slots)
    cdef Reals rows = to_reals(cells + rows_channel) if missing_left else spread(0)

    # With nothing on the right, the last bin splits only if missing values go there.
    for bin in range(1, bins.count - (missing_left or not bins.missing_lanes)):
        cells += rows_channel + BATCH
        place += 1
        weight += pass_bin(cells, left, criterion, n_slots)
        gain = gains_of(&node, left, weight, criterion, n_slots)
        if weighs_sides:
            gain = where_above(min_weight, min_reals(weight, node.weight - weight), never, gain)
        if counts_rows:
            rows += to_reals(cells + rows_channel)
            gain = where_above(min_rows, min_reals(rows, <double> node.size - rows), never, gain)
        best_bin = where_above(gain, best, place, best_bin)
        best = max_reals(gain, best)

    # Only the best of these lanes can win; offering the others would cost mispredicted branches.
    cdef double top = -DBL_MAX
    lanes >>= first_lane
    for lane in range(REAL_LANES):
        top = max(top, lane_of(best, lane) if (lanes >> lane) & 1 else top)
    lanes &= lanes_at_least(best, spread(max(top, search.floor)))
    while lanes:
        lane = bit_length(lanes) - 1
        lanes ^= 1 << lane
        offer(
            search, top, search.batch[first_lane + lane],
            last_code_in(search, bins, first_lane + lane, <int> lane_of(best_bin, lane)),
            missing_left, NAN,
        )


cdef void score_bins(
    Search* search, const Bins* bins, int first_lane, int lanes, bint missing_left
) noexcept nogil:
    """Offer the best split between bins, in one vector of `lanes`."""
    cdef Reals pair[2]
    cdef Reals* sums = search.lane_sums
    cdef int n_slots = search.node.n_slots
    if search.rules.criterion == SQUARED_ERROR:
        score_lanes(search, bins, first_lane, lanes, missing_left, pair, SQUARED_ERROR, 2)
    elif search.rules.criterion == ENTROPY:
        score_lanes(search, bins, first_lane, lanes, missing_left, sums, ENTROPY, n_slots)
    elif n_slots == 2:
        score_lanes(search, bins, first_lane, lanes, missing_left, pair, GINI, 2)
    else:
        score_lanes(search, bins, first_lane, lanes, missing_left, sums, GINI, n_slots)


cdef inline int bound_squares(
    const Node* node, const int64_t* cells, const Reals* left, Reals before, Reals added,
    double floor, int criterion, int n_slots,
) noexcept nogil:
    """Lanes in which gain = sum(D^2) / q may reach `floor` inside a bin; q = w (W - w).

    A slot's D rises most if only its own rows cross, and falls most if only the others do.
    q is concave, so it is least at an end of the bin. At the node's ends q vanishes, but so
    does D: sum(D^2) <= cap q^2, and therefore gain^2 <= cap sum(D^2).
    """
    cdef Reals amount, excess, reach, drift, squares = spread(0), after = before + added
    cdef double total, cap = 1 if n_slots == 2 else 2
    cdef int slot
    if criterion == SQUARED_ERROR:
        total = node.totals[0] + node.totals[1]
        excess = (left[0] + left[1]) * node.weight - after * total
        drift = added * fabs(total)
        reach = drift + max_reals(
            excess - to_reals(cells + BATCH) * node.weight, to_reals(cells) * node.weight - excess
        )
        squares = reach * reach
        cap = node.amount_range * node.amount_range
    else:
        for slot in range(n_slots if n_slots > 2 else 1):
            total, amount = node.totals[slot], to_reals(cells + slot * BATCH)
            excess = left[slot] * node.weight - after * total  # at the end of the bin
            reach = max_reals(
                excess + (added - amount) * total, amount * (node.weight - total) - excess
            )
            squares += reach * reach
    cdef Reals least_q = min_reals(before * (node.weight - before), after * (node.weight - after))
    return lanes_at_least(squares, max_reals(least_q * floor, spread(floor * floor / cap)))


cdef inline int bound_corners(
    const Node* node, const int64_t* cells, const Reals* left, Reals after, double floor
) noexcept nogil:
    """Lanes in which two classes' Gini gain may reach `floor` inside a bin.

    The gain is convex in the two sums, so it is greatest where each class crosses whole or not
    at all. Two of those four corners are the bin's ends, which have been scored.
    """
    cdef Reals first = to_reals(cells), second = to_reals(cells + BATCH)
    cdef Reals excess = left[0] * node.weight - after * node.totals[0]
    cdef Reals high = excess + second * node.totals[0], high_weight = after - second
    cdef Reals low = excess - first * node.totals[1], low_weight = after - first
    return (
        lanes_at_least(high * high, high_weight * (node.weight - high_weight) * floor)
        | lanes_at_least(low * low, low_weight * (node.weight - low_weight) * floor)
    )


cdef inline int mixed_lanes(const int64_t* cells, Reals added, int n_slots) noexcept nogil:
    """Lanes whose bin holds several classes. Along rows of one class the gain is convex, and so
    greatest at an end."""
    cdef Reals largest = to_reals(cells)
    cdef int slot
    for slot in range(1, n_slots):
        largest = max_reals(largest, to_reals(cells + slot * BATCH))
    return lanes_at_least(added, largest + 1)


cdef inline int bound_entropy(
    const Node* node, const int64_t* cells, const Reals* left, Reals* terms,
    Reals before, Reals added, double floor, int n_slots,
) noexcept nogil:
    """Lanes in which the entropy gain may reach `floor` inside a bin.

    The gain is sum(g(L)) - g(w) + constant, where g(x) = f(x) + f(total - x) is convex. Each
    g(L) lies under its chord, and g(w) at most `sag` under its own. Along chords the gain is
    linear, so each class crosses whole or not at all. `terms` carries g from bin to bin.
    """
    cdef Reals after = before + added, zero = spread(0), one = spread(1), term
    cdef Reals weight_term = both_sides(after, node.weight)
    cdef Reals slope = (weight_term - terms[n_slots]) / max_reals(added, one)
    cdef Reals least_q = min_reals(before * (node.weight - before), after * (node.weight - after))
    cdef Reals sag = added * min_reals(  # g'' = W / q
        added * node.weight / max_reals(8 * least_q, one), spread(log(2))
    )
    cdef Reals bound = node.entropy - terms[n_slots] + sag + 1e-10 * node.weight
    cdef int slot
    terms[n_slots] = weight_term
    for slot in range(n_slots):
        term = both_sides(left[slot], node.totals[slot])
        bound += terms[slot] + max_reals(
            term - terms[slot] - slope * to_reals(cells + slot * BATCH), zero
        )
        terms[slot] = term
    return lanes_at_least(bound, spread(floor))


cdef inline int bound_lanes(
    Search* search, const Bins* bins, int first_lane, int lanes, bint missing_left,
    Reals* left, int criterion, int n_slots,
) noexcept nogil:
    cdef Node node = search.node
    cdef const int64_t* cells = search.histogram + first_lane
    cdef Reals* terms = search.lane_sums + n_slots
    cdef uint8_t* promising = search.promising
    cdef double floor = max(search.floor * (1 - 1e-9), 0)  # with room for rounding
    cdef Reals added, weight = start_scan(cells, left, missing_left, criterion, n_slots)
    cdef int bin, slot, found, all_found = 0, stride = bins.n_channels * BATCH
    # A minimum for leaves may forbid the splits at a bin's ends, and allow one between them.
    cdef bint ends_are_allowed = search.rules.min_leaf_rows == 1 and search.min_leaf_weight == 1
    if criterion == ENTROPY:
        for slot in range(n_slots):
            terms[slot] = both_sides(left[slot], node.totals[slot])
        terms[n_slots] = both_sides(weight, node.weight)
    for bin in range(1, bins.count):
        cells += stride
        added = pass_bin(cells, left, criterion, n_slots)
        if criterion == ENTROPY:
            found = bound_entropy(&node, cells, left, terms, weight, added, floor, n_slots)
        elif criterion == GINI and n_slots == 2 and ends_are_allowed:
            found = bound_corners(&node, cells, left, weight + added, floor)
        else:
            found = bound_squares(&node, cells, left, weight, added, floor, criterion, n_slots)
        if criterion != SQUARED_ERROR and ends_are_allowed:
            found &= mixed_lanes(cells, added, n_slots)
        else:
            found &= lanes_at_least(added, spread(2))
        found = (found << first_lane) & (lanes if bin > 1 else 0)
        promising[bin] |= found
        all_found |= found
        weight += added
    return all_found


cdef int bound_bins(
    Search* search, const Bins* bins, int first_lane, int lanes, bint missing_left
) noexcept nogil:
    """Mark the promising bins in one vector of `lanes`, and return the lanes that have any."""
    cdef Reals pair[2]
    cdef Reals* sums = search.lane_sums
    cdef int n_slots = search.node.n_slots
    if search.rules.criterion == SQUARED_ERROR:
        return bound_lanes(search, bins, first_lane, lanes, missing_left, pair, SQUARED_ERROR, 2)
    if search.rules.criterion == ENTROPY:
        return bound_lanes(search, bins, first_lane, lanes, missing_left, sums, ENTROPY, n_slots)
    if n_slots == 2:
        return bound_lanes(search, bins, first_lane, lanes, missing_left, pair, GINI, 2)
    return bound_lanes(search, bins, first_lane, lanes, missing_left, sums, GINI, n_slots)
