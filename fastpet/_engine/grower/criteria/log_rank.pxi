# The log-rank test, in the form that costs no more than squared error (Sverdrup and others, 2025).
# With H the node's Nelson-Aalen hazard at a row's time, H is the events expected of that row:
#
#   gain = (sum on the left of (event - H))^2 * (1 / sum of H on the left + 1 / on the right)
#
# A label is 2 * the rank of the row's time, plus 1 for an event, and samples are in that order.

cdef enum:
    MORE_EVENTS = 0  # the slots: positive and negative residuals, and expected events
    FEWER_EVENTS = 1
    EXPECTED = 2


cdef int prepare_hazards(Node* node, Room* room, const Target* target, Scratch scratch) except -1:
    if target.labels == NULL or target.order == NULL or target.n_outputs != 1:
        raise ValueError("This criterion needs one output's labels, and the rows in their order.")
    room.addends = <Addend*> scratch.take(2 * target.n_rows, sizeof(Addend))
    return 3


cdef bint describe_hazards(Node* node, Room* room, const Target* target) noexcept nogil:
    cdef const Sample* samples = node.samples
    cdef Addend* residuals = room.addends
    cdef Addend* expected = room.addends + node.size
    cdef int64_t events, leaving, amount, at_risk = weight_of(samples, node.size)
    cdef int i, weight_bits = 0, start = 0, stop = 0
    cdef double hazard = 0
    frexp(at_risk, &weight_bits)
    node.weight, node.scale = at_risk, ldexp(1, WEIGHT_BITS - weight_bits)
    node.totals[MORE_EVENTS] = node.totals[FEWER_EVENTS] = node.totals[EXPECTED] = 0
    while start < node.size:
        events = leaving = 0
        while stop < node.size and samples[stop].slot >> 1 == samples[start].slot >> 1:
            events += samples[stop].weight * (samples[stop].slot & 1)
            leaving += samples[stop].weight
            stop += 1
        hazard += <double> events / at_risk
        for i in range(start, stop):
            expected[i] = Addend(0, EXPECTED, <int64_t> (hazard * node.scale * samples[i].weight))
            amount = <int64_t> (((samples[i].slot & 1) - hazard) * node.scale * samples[i].weight)
            residuals[i] = Addend(0, FEWER_EVENTS if amount < 0 else MORE_EVENTS, amount)
            node.totals[residuals[i].slot] += amount
            node.totals[EXPECTED] += expected[i].amount
        at_risk, start = at_risk - leaving, stop
    node.addends, node.n_addends, node.n_slots = room.addends, 2, 3
    node.to_decrease = 1 / node.scale
    return node.totals[MORE_EVENTS] > 0


cdef inline Reals log_rank_gains(
    const Node* node, const Reals* left, Reals weight, int n_slots
) noexcept nogil:
    cdef Reals excess = left[MORE_EVENTS] + left[FEWER_EVENTS]
    cdef Reals product = left[EXPECTED] * (node.totals[EXPECTED] - left[EXPECTED])
    cdef Reals gain = excess * excess * node.totals[EXPECTED] / product
    return where_above(product, spread(0), gain, spread(NAN))


cdef double log_rank_gain(const Node* node, const Side* left) noexcept nogil:
    cdef Reals sums[3]
    cdef int slot
    for slot in range(3):
        sums[slot] = spread(left.sums[slot])
    cdef Reals gain = log_rank_gains(node, sums, spread(left.weight), 3)
    return lane_of(gain, 0)


cdef inline int bound_log_rank(
    const Node* node, const Passed* bin, double floor, int n_slots
) noexcept nogil:
    """The excess is furthest from zero if only one sign of residual crosses, and the product of
    the two sides' expected events is least at an end."""
    cdef double whole = node.totals[EXPECTED]
    cdef Reals excess = bin.left[MORE_EVENTS] + bin.left[FEWER_EVENTS]  # at the end of the bin
    cdef Reals reach = max_reals(
        excess - to_reals(bin.cells + FEWER_EVENTS * BATCH), to_reals(bin.cells) - excess
    )
    cdef Reals after = bin.left[EXPECTED], before = after - to_reals(bin.cells + EXPECTED * BATCH)
    cdef Reals product = min_reals(before * (whole - before), after * (whole - after))
    return lanes_at_least(reach * reach * whole, product * floor)


cdef void score_log_rank_bins(const Node* node, Scan* scan) noexcept nogil:
    cdef Reals sums[3]
    score_with(log_rank_gains, node, scan, sums, 3, False)


cdef int bound_log_rank_bins(const Node* node, Scan* scan) noexcept nogil:
    cdef Reals sums[3]
    return bound_with(bound_log_rank, node, scan, sums, 3, False)


cdef Criterion LOG_RANK = Criterion(
    prepare_hazards, describe_hazards, log_rank_gain, score_log_rank_bins, bound_log_rank_bins,
    NULL, NULL,
)
register("log_rank", &LOG_RANK)
