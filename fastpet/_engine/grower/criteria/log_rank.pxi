# The log-rank test, in the form that costs no more than squared error (Sverdrup and others, 2025).
# With H what the node's Nelson-Aalen hazard gains while a row is at risk, H is the events expected
# of that row. The gain is the sum over the causes (Ishwaran and others, 2014) of
#
#   (sum on the left of (event - H))^2 * (1 / sum of H on the left + 1 / on the right)
#
# Labels have three outputs. The first is the rank of the row's time, and samples are in its order.

cdef enum:
    CAUSES = 1   # the second output: 0 for being censored
    ENTRIES = 2  # the third: the rank of the first time at which the row is at risk
    RESIDUAL = 0  # each cause's two slots: events less those expected, and those expected
    EXPECTED = 1
    MAX_CAUSES = 32


cdef int prepare_hazards(Node* node, const Target* target, Scratch scratch) except -1:
    if target.labels == NULL or target.order == NULL or target.n_outputs != 3:
        raise ValueError("This criterion needs times, causes and entries, and the rows in order.")
    cdef Py_ssize_t row
    cdef int n_causes = 1
    for row in range(target.n_rows):
        n_causes = max(n_causes, target.labels[CAUSES * target.n_rows + row])
        node.has_late_entries |= target.labels[ENTRIES * target.n_rows + row] > 0
    if n_causes > MAX_CAUSES:
        raise ValueError("This criterion was given too many causes.")
    node.room.amounts = <Amount*> scratch.take((2 * n_causes + 1) * target.n_rows, sizeof(Amount))
    node.room.slots = <int32_t*> scratch.take(2 * target.n_rows, sizeof(int32_t))
    node.room.gathered = <double*> scratch.take(target.n_rows, sizeof(double))
    node.has_negatives = True
    return 2 * n_causes


# A node's rows as lives. Each array has an item for each row.
cdef struct Lives:
    int32_t* causes
    int32_t* firsts   # the first position at whose time the row is at risk
    Amount* entering  # the weight of the rows for which this is that position
    double* hazards   # before the position's time, scaled


cdef inline void find_entries(const Node* node, const Target* target, Lives lives) noexcept nogil:
    cdef const int32_t* entries = target.labels + ENTRIES * target.n_rows
    cdef const int32_t* ranks = node.samples.labels
    cdef Py_ssize_t i
    memset(lives.entering, 0, node.size * sizeof(Amount))
    for i in range(node.size):
        lives.firsts[i] = lower_bound(ranks, ranks + i, entries[node.samples.rows[i]]) - ranks
        lives.entering[lives.firsts[i]] += node.samples.weights[i]


cdef inline bint describe_cause(Node* node, Lives lives, int cause, double scale) noexcept nogil:
    """Add its two slots. False if no row has more events than are expected of it."""
    cdef const int32_t* ranks = node.samples.labels
    cdef const Amount* weights = node.samples.weights
    cdef Py_ssize_t i, start = 0, stop = 0, size = node.size, slot = node.n_slots
    cdef Amount* residuals = node.room.amounts + (1 + slot + RESIDUAL) * size
    cdef Amount* expected = node.room.amounts + (1 + slot + EXPECTED) * size
    cdef bint has_surprise = False, is_late = node.has_late_entries
    cdef Amount leaving, events, at_risk = 0 if is_late else <Amount> node.weight
    cdef double own, hazard = 0
    while start < size:
        if is_late:
            at_risk, lives.hazards[start] = at_risk + lives.entering[start], hazard
        events = leaving = 0
        while stop < size and ranks[stop] == ranks[start]:
            events += weights[stop] * (lives.causes[stop] == cause)
            leaving += weights[stop]
            stop += 1
        hazard += scale * events / at_risk
        for i in range(start, stop):
            own = hazard - lives.hazards[lives.firsts[i]] if is_late else hazard
            expected[i] = <Amount> (own * weights[i] + 0.5)
            residuals[i] = <Amount> ((lives.causes[i] == cause) * scale * weights[i]) - expected[i]
            has_surprise |= residuals[i] > 0
        at_risk, start = at_risk - leaving, stop

    node.addends[slot + RESIDUAL] = Addends(residuals, node.zeros, slot + RESIDUAL)
    node.addends[slot + EXPECTED] = Addends(expected, node.zeros, slot + EXPECTED)
    node.totals[slot + RESIDUAL] = total_of(residuals, size)
    node.totals[slot + EXPECTED] = total_of(expected, size)
    node.n_addends = node.n_slots = slot + 2
    return has_surprise


cdef bint describe_hazards(Node* node, const Target* target) noexcept nogil:
    """Only the causes that occur in the node get slots."""
    cdef Room room = node.room
    cdef Lives lives = Lives(room.slots, room.slots + node.size, room.amounts, room.gathered)
    cdef Amount events = 0
    cdef uint64_t present = 0  # a bit for each cause
    cdef Py_ssize_t i
    for i in range(node.size):
        lives.causes[i] = target.labels[CAUSES * target.n_rows + node.samples.rows[i]]
        events += node.samples.weights[i] * (lives.causes[i] > 0)
        present |= 1ULL << lives.causes[i]
    if events == 0:
        return False
    if node.has_late_entries:
        find_entries(node, target, lives)

    # As many events are expected as there are, so their weight sets the scale.
    cdef double scale = power_of_two(AMOUNT_BITS - exponent_of(events))
    cdef bint has_surprise = False
    node.weight, node.n_slots = total_of(node.samples.weights, node.size), 0
    node.most_gain, node.to_decrease = events * scale, 1 / scale
    present &= ~1ULL
    while present:
        has_surprise |= describe_cause(node, lives, lowest_bit(present), scale)
        present &= present - 1
    return has_surprise


cdef inline Reals log_rank_gains(
    const Node* node, const Cells* left, Reals weight, Reals rest, int n_slots
) noexcept nogil:
    """A cause that one side is never at risk of adds nothing."""
    cdef Reals excess, product, own, gain = spread(0), greatest = spread(0)
    cdef Amount whole
    cdef int slot
    for slot in range(0, n_slots, 2):
        whole, excess = node.totals[slot + EXPECTED], to_reals(left[slot + RESIDUAL])
        product = to_reals(left[slot + EXPECTED]) * rest_of(whole, left[slot + EXPECTED])
        own = excess * excess * <double> whole / product
        gain += where_above(product, spread(0), own, spread(0))
        greatest = max_reals(greatest, product)
    return where_above(greatest, spread(0), gain, spread(NAN))


cdef double log_rank_gain(const Node* node, const Side* left) noexcept nogil:
    cdef Cells sums[2 * MAX_CAUSES]
    cdef int slot
    for slot in range(node.n_slots):
        sums[slot] = spread_cell(left.sums[slot])
    return lane_of(log_rank_gains(node, sums, spread(0), spread(0), node.n_slots), 0)


cdef inline int bound_log_rank(
    const Node* node, const Passed* bin, double floor, int n_slots
) noexcept nogil:
    """The excess is furthest from zero if only one sign of residual crosses, and the product of
    the two sides' expected events is least at an end. Where it counts, it is at least 1."""
    cdef Reals negative, positive, excess, reach, after, before, product, total = spread(0)
    cdef double whole
    cdef int slot
    for slot in range(0, n_slots, 2):
        whole, excess = node.totals[slot + EXPECTED], bin.left[slot + RESIDUAL]  # at the bin's end
        negative = amounts_in(bin.negatives, slot + RESIDUAL)
        positive = amounts_in(bin.cells, slot + RESIDUAL) - negative
        reach = max_reals(excess - negative, positive - excess)
        after = bin.left[slot + EXPECTED]
        before = after - amounts_in(bin.cells, slot + EXPECTED)
        product = min_reals(before * (whole - before), after * (whole - after))
        total += reach * reach * whole / max_reals(product, spread(1))
    return lanes_at_least(total, spread(floor))


cdef void score_log_rank_bins(const Node* node, Scan* scan) noexcept nogil:
    cdef Cells sums[2]
    if node.n_slots == 2:
        score_with(log_rank_gains, node, scan, sums, 2, False)
    else:
        score_with(log_rank_gains, node, scan, <Cells*> scan.sums, node.n_slots, False)


cdef int bound_log_rank_bins(const Node* node, Scan* scan) noexcept nogil:
    return bound_with(bound_log_rank, node, scan, <Reals*> scan.sums, node.n_slots, False)


cdef Criterion LOG_RANK = Criterion(
    prepare_hazards, describe_hazards, log_rank_gain, score_log_rank_bins, bound_log_rank_bins,
    NULL, NULL,
)
register("log_rank", &LOG_RANK)
