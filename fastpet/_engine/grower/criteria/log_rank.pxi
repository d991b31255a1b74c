# The log-rank test, in the form that costs no more than squared error (Sverdrup and others, 2025).
# With H the node's Nelson-Aalen hazard at a row's time, H is the events expected of that row:
#
#   gain = (sum on the left of (event - H))^2 * (1 / sum of H on the left + 1 / on the right)
#
# A label is 2 * the rank of the row's time, plus 1 for an event, and samples are in that order.

cdef enum:
    RESIDUAL = 0  # the slots: events less those expected, and those expected
    EXPECTED = 1


cdef int prepare_hazards(Node* node, const Target* target, Scratch scratch) except -1:
    if target.labels == NULL or target.order == NULL or target.n_outputs != 1:
        raise ValueError("This criterion needs one output's labels, and the rows in their order.")
    node.room.amounts = <Amount*> scratch.take(2 * target.n_rows, sizeof(Amount))
    node.has_negatives = True
    return 2


cdef bint describe_hazards(Node* node, const Target* target) noexcept nogil:
    cdef const int32_t* labels = node.samples.labels
    cdef const Amount* weights = node.samples.weights
    cdef Py_ssize_t i, start = 0, stop = 0, size = node.size
    cdef Amount* residuals = node.room.amounts
    cdef Amount* expected = node.room.amounts + size
    cdef Amount leaving, events = 0, at_risk = total_of(weights, size)
    cdef bint has_surprise = False
    for i in range(size):
        events += weights[i] * (labels[i] & 1)
    if events == 0:
        return False

    # As many events are expected as there are, so their weight sets the scale.
    cdef double hazard = 0, scale = power_of_two(AMOUNT_BITS - exponent_of(events))
    node.weight, node.most_gain = at_risk, events * scale
    while start < size:
        events = leaving = 0
        while stop < size and labels[stop] >> 1 == labels[start] >> 1:
            events += weights[stop] * (labels[stop] & 1)
            leaving += weights[stop]
            stop += 1
        hazard += <double> events / at_risk
        for i in range(start, stop):
            expected[i] = <Amount> (hazard * scale * weights[i] + 0.5)
            residuals[i] = <Amount> ((labels[i] & 1) * scale * weights[i]) - expected[i]
            has_surprise |= residuals[i] > 0
        at_risk, start = at_risk - leaving, stop

    node.addends[RESIDUAL] = Addends(residuals, node.zeros, RESIDUAL)
    node.addends[EXPECTED] = Addends(expected, node.zeros, EXPECTED)
    node.totals[RESIDUAL] = total_of(residuals, size)
    node.totals[EXPECTED] = total_of(expected, size)
    node.n_addends = node.n_slots = 2
    node.to_decrease = 1 / scale
    return has_surprise


cdef inline Reals log_rank_gains(
    const Node* node, const Cells* left, Reals weight, Reals rest, int n_slots
) noexcept nogil:
    cdef Reals excess = to_reals(left[RESIDUAL])
    cdef Reals product = to_reals(left[EXPECTED]) * rest_of(node.totals[EXPECTED], left[EXPECTED])
    cdef Reals gain = excess * excess * <double> node.totals[EXPECTED] / product
    return where_above(product, spread(0), gain, spread(NAN))


cdef double log_rank_gain(const Node* node, const Side* left) noexcept nogil:
    cdef Cells sums[2]
    sums[0], sums[1] = spread_cell(left.sums[0]), spread_cell(left.sums[1])
    return lane_of(log_rank_gains(node, sums, spread(0), spread(0), 2), 0)


cdef inline int bound_log_rank(
    const Node* node, const Passed* bin, double floor, int n_slots
) noexcept nogil:
    """The excess is furthest from zero if only one sign of residual crosses, and the product of
    the two sides' expected events is least at an end."""
    cdef double whole = node.totals[EXPECTED]
    cdef Reals negative = amounts_in(bin.negatives, RESIDUAL)
    cdef Reals positive = amounts_in(bin.cells, RESIDUAL) - negative
    cdef Reals excess = bin.left[RESIDUAL]  # at the end of the bin
    cdef Reals reach = max_reals(excess - negative, positive - excess)
    cdef Reals after = bin.left[EXPECTED], before = after - amounts_in(bin.cells, EXPECTED)
    cdef Reals product = min_reals(before * (whole - before), after * (whole - after))
    return lanes_at_least(reach * reach * whole, product * floor)


cdef void score_log_rank_bins(const Node* node, Scan* scan) noexcept nogil:
    cdef Cells sums[2]
    score_with(log_rank_gains, node, scan, sums, 2, False)


cdef int bound_log_rank_bins(const Node* node, Scan* scan) noexcept nogil:
    cdef Reals sums[2]
    return bound_with(bound_log_rank, node, scan, sums, 2, False)


cdef Criterion LOG_RANK = Criterion(
    prepare_hazards, describe_hazards, log_rank_gain, score_log_rank_bins, bound_log_rank_bins,
    NULL, NULL,
)
register("log_rank", &LOG_RANK)
