# Squared error:  decrease = sum of D^2 / (w (W - w) W),  where D = L W - w T for each output.
#
# A row adds its weighted residual, as a whole number. Each output has two slots, for positive and
# for negative residuals. The gain needs only their sum; apart, they bound it inside a bin.


cdef int prepare_residuals(Node* node, Room* room, const Target* target, Scratch scratch) except -1:
    if target.values == NULL:
        raise ValueError("This criterion needs numbers as targets.")
    n_cells = <object> target.n_outputs * target.n_rows
    room.addends = <Addend*> scratch.take(n_cells, sizeof(Addend))
    room.gathered = <double*> scratch.take(n_cells, sizeof(double))
    node.centres = <double*> scratch.take(target.n_outputs, sizeof(double))
    node.outputs = <int32_t*> scratch.take(target.n_outputs, sizeof(int32_t))
    node.slots_are_pairs = True
    return 2 * target.n_outputs


cdef inline double gather_targets(
    Node* node, const double* values, double* gathered, double* centre
) noexcept nogil:
    """Copy one output's targets, find a centre near their mean, and return their range.

    A round centre, and a scale that is a power of two, keep round targets exact. Equally good
    splits then tie however the rows are ordered or repeated.
    """
    cdef const Sample* samples = node.samples
    cdef double first = values[samples[0].row]
    cdef double low = first, high = first, deviation = 0
    cdef int64_t weight = 0
    cdef int i, range_bits = 0
    for i in range(node.size):
        gathered[i] = values[samples[i].row]
        low, high = min(low, gathered[i]), max(high, gathered[i])
        deviation += samples[i].weight * (gathered[i] - first)
        weight += samples[i].weight
    if high - low < 1e-280:  # closer than this, the scale would overflow
        return 0
    frexp(high - low, &range_bits)
    cdef double step = ldexp(1, range_bits - 12)
    node.weight = weight
    centre[0] = low + step * floor(((first - low) + deviation / weight) / step + 0.3)
    return high - low


cdef inline void total_residuals(Node* node, int output, const double* gathered) noexcept nogil:
    cdef const Sample* samples = node.samples
    cdef Addend* addends = node.addends + <Py_ssize_t> output * node.size
    cdef double centre = node.centres[output], scale = node.scale
    cdef int64_t net = 0, positive = 0, amount
    cdef int i
    for i in range(node.size):
        amount = <int64_t> ((gathered[i] - centre) * scale * samples[i].weight)
        addends[i].slot, addends[i].amount = 2 * output + (amount < 0), amount
        net += amount
        positive += max(amount, 0)
    node.totals[2 * output], node.totals[2 * output + 1] = positive, net - positive
    node.centres[output] = centre * scale


cdef bint describe_residuals(Node* node, Room* room, const Target* target) noexcept nogil:
    """Only the outputs that vary in the node get slots. They share one scale."""
    cdef double span, widest = 0
    cdef Py_ssize_t output, count = 0
    cdef int range_bits = 0, weight_bits = 0
    for output in range(target.n_outputs):
        span = gather_targets(
            node, target.values + output * target.n_rows, room.gathered + count * node.size,
            &node.centres[count],
        )
        node.outputs[count], widest = output, max(widest, span)
        count += span > 0
    if count == 0:
        return False

    frexp(widest, &range_bits)
    frexp(node.weight, &weight_bits)
    node.scale = ldexp(1, WEIGHT_BITS - range_bits - weight_bits)
    node.addends, node.n_addends, node.n_slots = room.addends, count, 2 * count
    for output in range(count):
        total_residuals(node, output, room.gathered + output * node.size)
    node.amount_range = widest * node.scale + 2
    return True


cdef bint describe_squared_error(Node* node, Room* room, const Target* target) noexcept nogil:
    if not describe_residuals(node, room, target):
        return False
    node.to_decrease = 1 / node.scale / node.scale / (node.weight * target.n_outputs)
    return True


cdef inline double net_total(const Node* node, int output) noexcept nogil:
    return node.totals[2 * output] + node.totals[2 * output + 1]


cdef double squared_error_gain(const Node* node, const Side* left) noexcept nogil:
    cdef double excess, total = 0
    cdef int output
    for output in range(node.n_addends):
        excess = left.sums[2 * output] + left.sums[2 * output + 1]
        excess = excess * node.weight - left.weight * net_total(node, output)
        total += excess * excess
    return total / (left.weight * (node.weight - left.weight))


cdef inline Reals excess_of(
    const Node* node, const Reals* left, Reals weight, int output
) noexcept nogil:
    cdef Reals net = left[2 * output] + left[2 * output + 1]
    return net * node.weight - weight * net_total(node, output)


cdef inline Reals squared_error_gains(
    const Node* node, const Reals* left, Reals weight, int n_slots
) noexcept nogil:
    cdef Reals excess = excess_of(node, left, weight, 0)
    cdef Reals total = excess * excess
    cdef int output
    for output in range(1, n_slots // 2):
        excess = excess_of(node, left, weight, output)
        total += excess * excess
    return total / (weight * (node.weight - weight))


cdef inline Reals reach_of(const Node* node, const Passed* bin, int output) noexcept nogil:
    """The largest |D| in a bin: if only its positive residuals cross, or only its negative ones."""
    cdef const int64_t* cells = bin.cells + 2 * output * BATCH
    cdef Reals excess = excess_of(node, bin.left, bin.after, output)  # at the end of the bin
    return (bin.after - bin.before) * fabs(net_total(node, output)) + max_reals(
        excess - to_reals(cells + BATCH) * node.weight, to_reals(cells) * node.weight - excess
    )


cdef inline int bound_squared_error(
    const Node* node, const Passed* bin, double floor, int n_slots
) noexcept nogil:
    cdef Reals reach, squares = spread(0)
    cdef int output
    for output in range(n_slots // 2):
        reach = reach_of(node, bin, output)
        squares += reach * reach
    cdef double cap = n_slots // 2 * node.amount_range * node.amount_range
    return reaches_floor(node, bin, squares, cap, floor)


cdef void score_squared_error_bins(const Node* node, Scan* scan) noexcept nogil:
    cdef Reals pair[2]
    if node.n_slots == 2:
        score_with(squared_error_gains, node, scan, pair, 2, False)
    else:
        score_with(squared_error_gains, node, scan, scan.sums, node.n_slots, False)


cdef int bound_squared_error_bins(const Node* node, Scan* scan) noexcept nogil:
    cdef Reals pair[2]
    if node.n_slots == 2:
        return bound_with(bound_squared_error, node, scan, pair, 2, False)
    return bound_with(bound_squared_error, node, scan, scan.sums, node.n_slots, False)


cdef Criterion SQUARED_ERROR = Criterion(
    prepare_residuals, describe_squared_error, squared_error_gain, score_squared_error_bins,
    bound_squared_error_bins, NULL, NULL,
)
register("squared_error", &SQUARED_ERROR)
