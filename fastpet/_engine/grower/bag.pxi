# The rows of one tree, with their weights as whole numbers.

cdef double WHOLE = 2.0 ** 52  # adding this rounds to a whole number


cdef double unit_of(const double* weights, Py_ssize_t n_rows) noexcept nogil:
    """The weight to count as one: 1 if all are whole, else the least power of two that keeps
    their total within AMOUNT_BITS. Zero if the weights are unusable."""
    cdef double last[4]
    cdef Doubles weight, error, total = spread_double(0), least = total, rounding = total
    cdef Py_ssize_t i, n_whole = n_rows // 4
    memset(last, 0, sizeof(last))
    memcpy(last, weights + 4 * n_whole, n_rows % 4 * sizeof(double))
    for i in range(n_whole + 1):
        weight = load_doubles(weights + 4 * i if i < n_whole else <const double*> last)
        error = (weight + spread_double(WHOLE)) - spread_double(WHOLE) - weight
        total += weight
        least = min_doubles(weight, least)
        rounding = max_doubles(max_doubles(error, spread_double(0) - error), rounding)
    store(last, total)
    cdef double sum = (last[0] + last[1]) + (last[2] + last[3])
    if not 0 < sum < INFINITY or greatest_double(spread_double(0) - least) > 0:
        return 0
    cdef int excess_bits = exponent_of(sum) - AMOUNT_BITS
    if greatest_double(rounding) == 0 and excess_bits <= 0:
        return 1
    return power_of_two(max(excess_bits, -1000) or 1)  # 1 would say that they are whole


ctypedef fused weight_t:
    uint8_t
    double


cdef inline void list_samples(Search* search, const weight_t* weights, double unit) noexcept nogil:
    """The rows of positive weight, in the target's order."""
    cdef Samples samples = search.bag.samples
    cdef Target target = search.target
    cdef double per_unit = 1 / unit
    cdef Py_ssize_t i, row, count = 0
    cdef Amount weight
    for i in range(target.n_rows):
        row = target.order[i] if target.order else i
        if weight_t is uint8_t or unit == 1:
            weight = <Amount> weights[row]
        else:
            weight = max(<Amount> (weights[row] * per_unit + 0.5), <Amount> (weights[row] > 0))
        samples.rows[count], samples.weights[count] = row, weight
        samples.labels[count] = target.labels[row] if target.labels else 0
        count += weight != 0
    pad_rows(samples.rows, count)
    search.bag.size = count


cdef void weigh_bag(Search* search) noexcept nogil:
    cdef const Amount* amounts = search.bag.samples.weights
    cdef Amount heaviest = 0, total = total_of(amounts, search.bag.size)
    cdef Py_ssize_t i
    for i in range(search.bag.size):
        heaviest = max(heaviest, amounts[i])
    search.bag.weight, search.whole.heaviest_row = total, heaviest
    search.whole.min_leaf_weight = max(ceil(search.rules.min_leaf_share * total * (1 - 1e-12)), 1)


cdef bint fill_bag(Search* search, const double* weights) noexcept nogil:
    """False if the weights are unusable."""
    cdef double unit = unit_of(weights, search.table.matrix.n_rows)
    if unit:
        list_samples(search, weights, unit)
        weigh_bag(search)
    return unit != 0


cdef bint draw_bag(
    Search* search, uint64_t seed, Py_ssize_t n_draws, bint keeps_weights
) noexcept nogil:
    """Likewise for a bootstrap, which is mostly quicker as bytes."""
    cdef Bag* bag = &search.bag
    cdef Py_ssize_t row, n_rows = search.target.n_rows
    cdef bint are_whole = search.target.weights == NULL and n_draws < 1LL << AMOUNT_BITS
    if are_whole and not keeps_weights and count_in_bytes(seed, n_rows, n_draws, bag.draws):
        list_samples(search, <const uint8_t*> bag.draws, 1)
        weigh_bag(search)
        return True
    count_into(seed, n_rows, n_draws, bag.draws, bag.weights)
    for row in range(n_rows if search.target.weights else 0):
        bag.weights[row] *= search.target.weights[row]
    return fill_bag(search, bag.weights)
