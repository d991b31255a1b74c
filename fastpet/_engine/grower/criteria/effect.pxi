# How much a treatment's effect differs between the sides (Athey, Tibshirani and Wager, 2019).
#
# The outputs are the outcome y and the treatment w. With both centred in the node, its effect is
# t = sum of w y / sum of w^2, and a row's influence on that is w (y - t w) / mean of w^2. The gain
# is that of squared error on the influences. Each side must keep rows of both arms: those with w
# above the node's mean, and the others.

cdef enum:
    INFLUENCE = 0  # the slots: the rows' influence, and the weight of those in the upper arm
    UPPER_ARM = 1
    LEAST_PART = 20  # no side has less than one part in so many of the weight


cdef int prepare_effects(Node* node, const Target* target, Scratch scratch) except -1:
    if target.values == NULL or target.n_outputs != 2:
        raise ValueError("This criterion needs an outcome and a treatment.")
    node.room.amounts = <Amount*> scratch.take(2 * target.n_rows, sizeof(Amount))
    node.room.gathered = <double*> scratch.take(2 * target.n_rows, sizeof(double))
    node.has_negatives = True
    return 2


cdef inline void gather_centred(const Node* node, const double* values, double* out) noexcept nogil:
    cdef double total = 0, first = values[node.samples.rows[0]]  # so that equal values give zeros
    cdef Py_ssize_t i
    for i in range(node.size):
        out[i] = values[node.samples.rows[i]] - first
        total += node.samples.weights[i] * out[i]
    total /= node.weight
    for i in range(node.size):
        out[i] -= total


cdef bint describe_effects(Node* node, const Target* target) noexcept nogil:
    cdef const Amount* weights = node.samples.weights
    cdef Py_ssize_t i, size = node.size
    cdef double* y = node.room.gathered
    cdef double* w = node.room.gathered + size
    cdef Amount* influences = node.room.amounts
    cdef Amount* upper = node.room.amounts + size
    node.weight = total_of(weights, size)
    gather_centred(node, target.values + target.n_rows, w)
    for i in range(size):
        upper[i] = weights[i] * (w[i] > 0)
    node.totals[UPPER_ARM] = total_of(upper, size)
    node.least_arm = (node.min_leaf_rows - 0.5) * node.weight / size
    if min(node.totals[UPPER_ARM], node.weight - node.totals[UPPER_ARM]) < 2 * node.least_arm:
        return False

    gather_centred(node, target.values, y)
    cdef double products = 0, variation = 0, distances = 0, squares = 0
    for i in range(size):
        products += weights[i] * w[i] * y[i]
        variation += weights[i] * w[i] * w[i]
    if variation < 1e-24 * node.weight:  # the task scales both outputs to a deviation of 1
        return False
    cdef double effect = products / variation, precision = node.weight / variation
    for i in range(size):
        y[i] = w[i] * (y[i] - effect * w[i]) * precision
        distances += weights[i] * fabs(y[i])
        squares += weights[i] * y[i] * y[i]
    if distances < 1e-12 * node.weight:
        return False

    cdef double scale = power_of_two(AMOUNT_BITS - exponent_of(distances))
    for i in range(size):
        influences[i] = <Amount> (y[i] * scale * weights[i])
    node.addends[INFLUENCE] = Addends(influences, node.zeros, INFLUENCE)
    node.addends[UPPER_ARM] = Addends(upper, node.zeros, UPPER_ARM)
    node.totals[INFLUENCE] = total_of(influences, size)
    node.n_addends = node.n_slots = 2
    node.most_gain = squares * scale * scale * node.weight
    # Noise gains as much in a small node as in a large one, so importance also goes by the size.
    node.to_decrease = <double> size / target.n_rows / scale / (scale * node.weight)
    return True


cdef inline Reals effect_gains(
    const Node* node, const Cells* left, Reals weight, Reals rest, int n_slots
) noexcept nogil:
    cdef Reals upper = to_reals(left[UPPER_ARM])
    cdef Reals upper_rest = rest_of(node.totals[UPPER_ARM], left[UPPER_ARM])
    cdef Reals smallest_arm = min_reals(
        min_reals(upper, weight - upper), min_reals(upper_rest, rest - upper_rest)
    )
    cdef Reals gain = squared_excesses(node, left, weight, rest, 1)
    gain = where_above(spread(node.weight / LEAST_PART), min_reals(weight, rest), spread(NAN), gain)
    return where_above(smallest_arm, spread(node.least_arm), gain, spread(NAN))


cdef double effect_gain(const Node* node, const Side* left) noexcept nogil:
    cdef Cells sums[2]
    sums[0], sums[1] = spread_cell(left.sums[0]), spread_cell(left.sums[1])
    cdef Cells weight = spread_cell(left.weight)
    cdef Reals rest = rest_of(<Amount> node.weight, weight)
    return lane_of(effect_gains(node, sums, to_reals(weight), rest, 2), 0)


cdef void score_effect_bins(const Node* node, Scan* scan) noexcept nogil:
    cdef Cells sums[2]
    score_with(effect_gains, node, scan, sums, 2, False)


cdef Criterion EFFECT = Criterion(
    prepare_effects, describe_effects, effect_gain, score_effect_bins, NULL, NULL, NULL
)
register("effect", &EFFECT)
