# Gini impurity:  decrease = sum of D^2 / (w v W),  where D = L v - R w = L W - w T for each class.
#
# D measures how far L is from its fair share, so the formula stays accurate where the decrease is
# tiny. With two classes one D mirrors the other, and only the first is worked out.


cdef inline int scored_slots(int n_slots) noexcept nogil:
    return n_slots if n_slots > 2 else 1


cdef int prepare_gini(Node* node, const Target* target, Scratch scratch) except -1:
    if target.n_outputs == 1:
        prepare_packing(node, target, scratch)
    return prepare_classes(node, target, scratch)


cdef bint describe_gini(Node* node, const Target* target) noexcept nogil:
    if not describe_packed(node):
        if not describe_classes(node, target, &GINI_SCREEN):
            return False
        pack_classes(node)
    cdef int slot
    node.most_gain = 0
    for slot in range(scored_slots(node.n_slots)):
        node.most_gain += node.totals[slot] * (node.weight - node.totals[slot])
    node.to_decrease = (2 if node.n_slots == 2 else 1) / (node.weight * target.n_outputs)
    return True


cdef double gini_gain(const Node* node, const Side* left) noexcept nogil:
    return squared_excess(node, left, scored_slots(node.n_slots))


cdef inline double squared_excess(const Node* node, const Side* left, int n_slots) noexcept nogil:
    cdef double excess, total = 0, weight = left.weight, rest = node.weight - left.weight
    cdef int slot
    for slot in range(n_slots):
        excess = left.sums[slot] * rest - (node.totals[slot] - left.sums[slot]) * weight
        total += excess * excess
    return total / (weight * rest)


cdef inline Reals excess_of(Amount total, Cells left, Reals weight, Reals rest) noexcept nogil:
    return to_reals(left) * rest - rest_of(total, left) * weight


cdef inline Reals squared_excesses(
    const Node* node, const Cells* left, Reals weight, Reals rest, int n_slots
) noexcept nogil:
    cdef Reals excess = excess_of(node.totals[0], left[0], weight, rest)
    cdef Reals total = excess * excess
    cdef int slot
    for slot in range(1, n_slots):
        excess = excess_of(node.totals[slot], left[slot], weight, rest)
        total += excess * excess
    return total / (weight * rest)


cdef inline Reals gini_gains(
    const Node* node, const Cells* left, Reals weight, Reals rest, int n_slots
) noexcept nogil:
    return squared_excesses(node, left, weight, rest, scored_slots(n_slots))


cdef inline int reaches_floor(
    const Node* node, const Passed* bin, Reals squares, double cap, double floor
) noexcept nogil:
    """Lanes in which sum(D^2) / q may reach `floor`, given a bound on sum(D^2); q = w v.

    At the node's ends q vanishes, but so does D: sum(D^2) <= cap q^2, and therefore
    gain^2 <= cap sum(D^2).
    """
    return lanes_at_least(
        squares, max_reals(least_product(node, bin) * floor, spread(floor * floor / cap))
    )


cdef inline int bound_gini(
    const Node* node, const Passed* bin, double floor, int n_slots
) noexcept nogil:
    """A class's D rises most if only its own rows cross, and falls most if only the others do."""
    cdef Reals amount, excess, reach, squares = spread(0), added = bin.after - bin.before
    cdef double total
    cdef int slot
    for slot in range(scored_slots(n_slots)):
        total, amount = node.totals[slot], amounts_in(bin.cells, slot)
        excess = bin.left[slot] * node.weight - bin.after * total  # at the end of the bin
        reach = max_reals(
            excess + (added - amount) * total, amount * (node.weight - total) - excess
        )
        squares += reach * reach
    return reaches_floor(node, bin, squares, 1 if n_slots == 2 else 2 * node.n_addends, floor)


cdef inline int bound_two_classes(
    const Node* node, const Passed* bin, double floor, int n_slots
) noexcept nogil:
    """The gain is convex in the two sums, so it is greatest where each class crosses whole or not
    at all. Two of those four corners are the bin's ends, which have been scored."""
    cdef Reals first = amounts_in(bin.cells, 0), second = amounts_in(bin.cells, 1)
    cdef double first_total = node.totals[0], second_total = node.totals[1]
    cdef Reals excess = bin.left[0] * node.weight - bin.after * first_total
    cdef Reals high = excess + second * first_total, high_weight = bin.after - second
    cdef Reals low = excess - first * second_total, low_weight = bin.after - first
    return (
        lanes_at_least(high * high, high_weight * (node.weight - high_weight) * floor)
        | lanes_at_least(low * low, low_weight * (node.weight - low_weight) * floor)
    )


cdef void score_gini_bins(const Node* node, Scan* scan) noexcept nogil:
    cdef Cells two[2]
    if scan.is_packed:
        score_packed_bins(node, scan)
    elif node.n_slots == 2:
        score_with(gini_gains, node, scan, two, 2, True)
    elif node.slots_add_to_weight:
        score_with(gini_gains, node, scan, <Cells*> scan.sums, node.n_slots, True)
    else:
        score_with(gini_gains, node, scan, <Cells*> scan.sums, node.n_slots, False)


cdef int bound_gini_bins(const Node* node, Scan* scan) noexcept nogil:
    cdef Reals two[2]
    if node.n_slots == 2 and ends_are_allowed(node):
        return bound_with(bound_two_classes, node, scan, two, 2, True)
    if node.n_slots == 2:
        return bound_with(bound_gini, node, scan, two, 2, True)
    return bound_with(
        bound_gini, node, scan, <Reals*> scan.sums, node.n_slots, node.slots_add_to_weight
    )


cdef void update_squares(Running* squares, double total, double old, double now) noexcept nogil:
    squares.left += now * now - old * old
    squares.right += (total - now) * (total - now) - (total - old) * (total - old)


cdef double bound_by_squares(const Node* node, const Running* squares, double left) noexcept nogil:
    """gain = W (sum L^2 / w + sum R^2 / v) - sum T^2, with room for rounding."""
    cdef double total = node.weight, slack = 1e-9 * total * total
    cdef double right = (squares.whole + squares.right + slack) / (total - left)
    return total * ((squares.left + slack) / left + right) - squares.whole


cdef Screen GINI_SCREEN = Screen(update_squares, bound_by_squares)
cdef Criterion GINI = Criterion(
    prepare_gini, describe_gini, gini_gain, score_gini_bins, bound_gini_bins, NULL, NULL
)
register("gini", &GINI)
