# Squared error:  decrease = sum of D^2 / (w v W),  where D = L v - R w for each output, as in Gini.
#
# A row adds its weighted residual, as a whole number, to its output's slot.

# One output's targets in a node.
cdef struct Spread:
    double range
    double distances  # from the centre, weighted
    double squares    # the same, squared
    double kurtosis


cdef int prepare_residuals(Node* node, const Target* target, Scratch scratch) except -1:
    if target.values == NULL:
        raise ValueError("This criterion needs numbers as targets.")
    n_cells = <object> target.n_outputs * target.n_rows
    node.room.amounts = <Amount*> scratch.take(n_cells, sizeof(Amount))
    node.room.gathered = <double*> scratch.take(n_cells, sizeof(double))
    node.centres = <double*> scratch.take(target.n_outputs, sizeof(double))
    node.outputs = <int32_t*> scratch.take(target.n_outputs, sizeof(int32_t))
    node.has_negatives = True
    return target.n_outputs


cdef double kurtosis_of(
    const Node* node, const double* values, double centre, double reach
) noexcept nogil:
    cdef double square, per_reach = 1 / reach, second = 0, fourth = 0
    cdef Py_ssize_t i
    for i in range(node.size):
        square = (values[i] - centre) * per_reach
        square *= square
        second += node.samples.weights[i] * square
        fourth += node.samples.weights[i] * square * square
    return node.weight * fourth / max(second * second, 1e-300)


cdef inline Spread gather_targets(
    Node* node, const double* values, double* gathered, double* centre
) noexcept nogil:
    """Copy one output's targets, and find a centre near their mean.

    A round centre, and a scale that is a power of two, keep round targets exact. Equally good
    splits then tie however the rows are ordered or repeated.
    """
    cdef Samples samples = node.samples
    cdef double x, first = values[samples.rows[0]]
    cdef double low = first, high = first, deviation = 0
    cdef Amount weight = 0
    cdef Py_ssize_t i, size = node.size
    for i in range(size):
        gathered[i] = x = values[samples.rows[i]]
        low, high = min(low, x), max(high, x)
        deviation += samples.weights[i] * (x - first)
        weight += samples.weights[i]
    cdef Spread found = Spread(0, 0, 0, 0)
    if high - low < 1e-280:  # closer than this, the scale would overflow
        return found

    # The step shrinks with the rows, as the mean's distance from most of a long tail's rows does.
    cdef double step = power_of_two(exponent_of(high - low) - 12 - highest_bit(size))
    cdef double middle = low + step * floor(((first - low) + deviation / weight) / step + 0.3)
    for i in range(size):
        x = fabs(gathered[i] - middle)
        found.distances += samples.weights[i] * x
        found.squares += samples.weights[i] * x * x
    node.weight, centre[0], found.range = weight, middle, high - low
    if size > FIRST_LOOK:  # a smaller node is never sampled
        found.kurtosis = kurtosis_of(node, gathered, middle, found.range)
    return found


cdef inline void total_residuals(Node* node, Py_ssize_t output) noexcept nogil:
    cdef Py_ssize_t i, size = node.size
    cdef const Amount* weights = node.samples.weights
    cdef const double* gathered = node.room.gathered + output * size
    cdef Amount* amounts = node.room.amounts + output * size
    cdef double centre = node.centres[output], scale = node.scale
    cdef Amount total = 0
    for i in range(size):
        amounts[i] = <Amount> ((gathered[i] - centre) * scale * weights[i])
        total += amounts[i]
    node.addends[output] = Addends(amounts, node.zeros, output)
    node.totals[output], node.centres[output] = total, centre * scale


cdef bint describe_residuals(Node* node, const Target* target) noexcept nogil:
    """Only the outputs that vary in the node get slots. They share one scale."""
    cdef Spread found, all = Spread(0, 0, 0, 0)
    cdef Py_ssize_t output, count = 0
    for output in range(target.n_outputs):
        found = gather_targets(
            node, target.values + output * target.n_rows, node.room.gathered + count * node.size,
            &node.centres[count],
        )
        all.range, all.distances = max(all.range, found.range), all.distances + found.distances
        all.squares, all.kurtosis = all.squares + found.squares, max(all.kurtosis, found.kurtosis)
        node.outputs[count] = output
        count += found.range > 0
    if count == 0:
        return False

    node.scale = power_of_two(AMOUNT_BITS - exponent_of(all.distances))
    node.n_addends = node.n_slots = count
    for output in range(count):
        total_residuals(node, output)
    node.amount_range, node.kurtosis = all.range * node.scale + 2, all.kurtosis
    node.most_gain = all.squares * node.scale * node.scale * node.weight
    return True


cdef bint describe_squared_error(Node* node, const Target* target) noexcept nogil:
    if not describe_residuals(node, target):
        return False
    node.to_decrease = 1 / node.scale / (node.scale * node.weight * target.n_outputs)
    return True


cdef double squared_error_gain(const Node* node, const Side* left) noexcept nogil:
    return squared_excess(node, left, node.n_slots)


cdef inline Reals reach_of(const Node* node, const Passed* bin, int output) noexcept nogil:
    """The largest |D| in a bin: if only its positive residuals cross, or only its negative ones."""
    cdef double total = node.totals[output]
    cdef Reals negative = amounts_in(bin.negatives, output)
    cdef Reals positive = amounts_in(bin.cells, output) - negative
    cdef Reals excess = bin.left[output] * node.weight - bin.after * total  # at the end of the bin
    return (bin.after - bin.before) * fabs(total) + max_reals(
        excess - negative * node.weight, positive * node.weight - excess
    )


cdef inline int bound_squared_error(
    const Node* node, const Passed* bin, double floor, int n_slots
) noexcept nogil:
    cdef Reals reach, squares = spread(0)
    cdef int output
    for output in range(n_slots):
        reach = reach_of(node, bin, output)
        squares += reach * reach
    return reaches_floor(node, bin, squares, n_slots * node.amount_range * node.amount_range, floor)


cdef void score_squared_error_bins(const Node* node, Scan* scan) noexcept nogil:
    cdef Cells left
    if node.n_slots == 1:
        score_with(squared_excesses, node, scan, &left, 1, False)
    else:
        score_with(squared_excesses, node, scan, <Cells*> scan.sums, node.n_slots, False)


cdef int bound_squared_error_bins(const Node* node, Scan* scan) noexcept nogil:
    cdef Reals left
    if node.n_slots == 1:
        return bound_with(bound_squared_error, node, scan, &left, 1, False)
    return bound_with(bound_squared_error, node, scan, <Reals*> scan.sums, node.n_slots, False)


cdef Criterion SQUARED_ERROR = Criterion(
    prepare_residuals, describe_squared_error, squared_error_gain, score_squared_error_bins,
    bound_squared_error_bins, NULL, NULL,
)
register("squared_error", &SQUARED_ERROR)
