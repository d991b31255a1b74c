# The gain of a split, and the choice among splits.
#
# A node has weight W and slot totals T. A split puts weight w and sums L on the left.
#
#   Gini, squared error   decrease = sum of D^2 / (w (W - w) W),  where D = L W - w T
#   entropy               decrease = sum of [f(L) + f(T - L)] - f(w) - f(W - w) + W H(node),
#                         where f(x) = x log x
#
# A gain is the decrease without the factors that all of a node's splits share. D measures how
# far L is from its fair share, so the formula stays accurate where the decrease is tiny.

cdef enum:
    XLOGX_SIZE = 1 << 16
    LONG_RUN = 32  # rows of one class

cdef double xlogx_table[XLOGX_SIZE]


cdef inline Reals xlogx_lanes(Reals x) noexcept nogil:
    """By plain arithmetic, which vectorises and gives the same bits at any width:
    log m = 2 (s + s^3 / 3 + s^5 / 5 + ...), where s = (m - 1) / (m + 1) is under 0.18 in size."""
    cdef Reals exponent = x
    cdef Reals m = split_binary(x, &exponent)
    cdef Reals s = (m - 1.0) / (m + 1.0)
    cdef Reals s2 = s * s
    cdef Reals s4 = s2 * s2
    cdef Reals head = (2.0 + s2 * (2.0 / 3)) + s4 * (2.0 / 5 + s2 * (2.0 / 7))
    cdef Reals tail = (2.0 / 9 + s2 * (2.0 / 11)) + s4 * (2.0 / 13 + s2 * (2.0 / 15))
    return x * (exponent * 0.6931471805599453 + s * (head + s4 * s4 * tail))


cdef double compute_xlogx(double x) noexcept nogil:
    cdef Reals lanes = xlogx_lanes(spread(x))
    return lane_of(lanes, 0)


cdef void tabulate_xlogx() noexcept nogil:
    cdef int x
    for x in range(1, XLOGX_SIZE):
        xlogx_table[x] = compute_xlogx(x)


cdef inline double xlogx(double x) noexcept nogil:
    return xlogx_table[<int> x] if x < <double> XLOGX_SIZE else compute_xlogx(x)


cdef inline void total_short_runs(Node* node) noexcept nogil:
    """Running totals, overwritten until the class ends, need no branch."""
    cdef Sample* samples = node.samples
    cdef int64_t* ends = node.amounts
    cdef int64_t weight = 0
    cdef int i, slot = 0, label = samples[0].slot
    for i in range(node.size):
        slot += samples[i].slot != label
        label = samples[i].slot
        samples[i].slot = slot
        weight += samples[i].weight
        ends[slot] = weight
    node.n_slots, node.weight, node.totals[0] = slot + 1, weight, ends[0]
    for slot in range(1, node.n_slots):
        node.totals[slot] = ends[slot] - ends[slot - 1]


cdef inline void total_long_runs(Node* node) noexcept nogil:
    """Find each class's end by bisection, and total it in a loop that vectorises."""
    cdef Sample* run = node.samples
    cdef int i, size, half, last, n_left = node.size
    node.n_slots = node.weight = 0
    while n_left:
        last, size = 0, n_left
        while size > 1:
            half = size >> 1
            last += half if run[last + half].slot == run[0].slot else 0
            size -= half
        if run[0].slot != node.n_slots:
            for i in range(last + 1):
                run[i].slot = node.n_slots
        node.totals[node.n_slots] = weight_of(run, last + 1)
        node.weight += node.totals[node.n_slots]
        node.n_slots += 1
        run, n_left = run + last + 1, n_left - last - 1


cdef inline int64_t weight_of(const Sample* samples, Py_ssize_t size) noexcept nogil:
    cdef int64_t weight = 0
    cdef Py_ssize_t i
    for i in range(size):
        weight += samples[i].weight
    return weight


cdef bint describe_classes(Node* node, int criterion) noexcept nogil:
    """Number the classes present and total their weights. False if there is only one."""
    cdef int slot, spread_of_slots = node.samples[node.size - 1].slot - node.samples[0].slot
    if spread_of_slots == 0:
        return False
    if node.size > LONG_RUN * (spread_of_slots + 1):
        total_long_runs(node)
    else:
        total_short_runs(node)

    node.n_scored = 1 if node.n_slots == 2 else node.n_slots
    node.to_decrease = (2 if node.n_slots == 2 else 1) / node.weight
    if criterion == ENTROPY:
        node.to_decrease = 1 / log(2)
        node.entropy = xlogx(node.weight)
        for slot in range(node.n_slots):
            node.entropy -= xlogx(node.totals[slot])
    return True


cdef bint describe_targets(Node* node, const double* targets, double* gathered) noexcept nogil:
    """Turn targets into whole residuals around the node's mean. False if all are equal."""
    cdef Sample* samples = node.samples
    cdef double first = targets[samples[0].row]
    cdef double low = first, high = first, deviation = 0
    cdef int64_t weight = 0, net = 0, positive = 0, amount
    cdef int i, range_bits = 0, weight_bits = 0
    for i in range(node.size):
        gathered[i] = targets[samples[i].row]
        low, high = min(low, gathered[i]), max(high, gathered[i])
        deviation += samples[i].weight * (gathered[i] - first)
        weight += samples[i].weight
    if high - low < 1e-280:  # closer than this, the scale below would overflow
        return False
    node.weight = weight

    # A round centre and a scale that is a power of two keep round targets exact, so that
    # equally good splits tie however the rows are ordered or repeated.
    frexp(high - low, &range_bits)
    frexp(node.weight, &weight_bits)
    cdef double step = ldexp(1, range_bits - 12)
    cdef double centre = low + step * floor(((first - low) + deviation / weight) / step + 0.3)
    cdef double scale = ldexp(1, WEIGHT_BITS - range_bits - weight_bits)
    for i in range(node.size):
        amount = <int64_t> ((gathered[i] - centre) * scale * samples[i].weight)
        node.amounts[i] = amount
        samples[i].slot = amount < 0
        net += amount
        positive += max(amount, 0)
    node.n_slots = 2
    node.totals[0], node.totals[1] = positive, net - positive
    node.amount_range = (high - low) * scale + 2
    node.to_decrease = 1 / scale / scale / node.weight
    return True


cdef inline void clear_side(Side* side, const Node* node) noexcept nogil:
    cdef int slot
    for slot in range(node.n_slots):
        side.sums[slot] = 0
    side.weight = side.rows = 0


cdef inline void add_side(Side* side, const Side* other, int sign, const Node* node) noexcept nogil:
    cdef int slot
    for slot in range(node.n_slots):
        side.sums[slot] += sign * other.sums[slot]
    side.weight += sign * other.weight
    side.rows += sign * other.rows


cdef inline void add_row(Side* side, const Search* search, int position, int sign) noexcept nogil:
    cdef const Sample* sample = &search.node.samples[position]
    if search.rules.criterion == SQUARED_ERROR:
        side.sums[sample.slot] += sign * search.node.amounts[position]
    else:
        side.sums[sample.slot] += sign * sample.weight
    side.weight += sign * sample.weight
    side.rows += sign


cdef inline double gain_of(const Search* search, const Side* left) noexcept nogil:
    cdef const Node* node = &search.node
    cdef double right_weight = node.weight - left.weight, total = 0, excess
    cdef int slot
    if search.rules.criterion == ENTROPY:
        for slot in range(node.n_slots):
            total += xlogx(left.sums[slot]) + xlogx(node.totals[slot] - left.sums[slot])
        return total - (xlogx(left.weight) + xlogx(right_weight)) + node.entropy
    if search.rules.criterion == SQUARED_ERROR:
        excess = (
            (left.sums[0] + left.sums[1]) * node.weight
            - left.weight * (node.totals[0] + node.totals[1])
        )
        total = excess * excess
    else:
        for slot in range(node.n_scored):
            excess = left.sums[slot] * node.weight - left.weight * node.totals[slot]
            total += excess * excess
    return total / (left.weight * right_weight)


cdef inline bint is_allowed(const Search* search, const Side* left) noexcept nogil:
    cdef Py_ssize_t min_rows = search.rules.min_leaf_rows
    return min(left.weight, search.node.weight - left.weight) >= search.min_leaf_weight and (
        min_rows == 1 or min(left.rows, search.node.size - left.rows) >= min_rows
    )


cdef inline uint64_t luck_of(const Node* node, int feature) noexcept nogil:
    return scramble(node.seed + feature)


cdef inline bint is_better(const Split* a, const Split* b) noexcept nogil:
    """A total order, so the winner does not depend on the order in which splits are found."""
    if a.gain != b.gain:
        return a.gain > b.gain
    if a.feature != b.feature:
        return a.luck > b.luck
    if a.missing_left != b.missing_left:
        return b.missing_left
    return a.code < b.code


cdef void offer(
    Search* search, double gain, int feature, int32_t code, bint missing_left, double threshold
) noexcept nogil:
    """Keep a split if it is among the best so far."""
    cdef Split split = Split(
        gain, threshold, luck_of(&search.node, feature), feature, code, missing_left
    )
    cdef int i
    if search.n_kept < search.rules.n_best:
        search.kept[search.n_kept] = split
        search.n_kept += 1
    elif is_better(&split, &search.kept[search.worst_kept]):
        search.kept[search.worst_kept] = split
    else:
        return
    if search.n_kept == search.rules.n_best:
        search.worst_kept = 0
        for i in range(1, search.n_kept):
            if is_better(&search.kept[search.worst_kept], &search.kept[i]):
                search.worst_kept = i
        search.floor = search.kept[search.worst_kept].gain


cdef inline void consider(
    Search* search, int feature, int32_t code, bint missing_left, double threshold
) noexcept nogil:
    """Score and offer the split that `search.left` describes."""
    cdef double gain
    if is_allowed(search, &search.left):
        gain = gain_of(search, &search.left)
        if gain >= search.floor:
            offer(search, gain, feature, code, missing_left, threshold)


cdef inline void consider_both_ways(
    Search* search, int feature, int32_t code, double threshold
) noexcept nogil:
    """The same, with the rows of `search.missing` on the right and then on the left."""
    consider(search, feature, code, False, threshold)
    if search.missing.rows:
        add_side(&search.left, &search.missing, 1, &search.node)
        consider(search, feature, code, True, threshold)
        add_side(&search.left, &search.missing, -1, &search.node)
