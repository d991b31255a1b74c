# Entropy. With f(x) = x log x, and g(x) = f(x) + f(total - x) for both sides of a sum:
#
#   decrease = sum of g(L) - g(w) + W H(node),  added over the outputs


cdef bint describe_entropy(Node* node, const Target* target) noexcept nogil:
    cdef int slot
    if not describe_classes(node, target, &ENTROPY_SCREEN):
        return False
    node.to_decrease = 1 / (log(2) * target.n_outputs)
    node.most_gain = node.n_addends * xlogx(node.weight)
    for slot in range(node.n_slots):
        node.most_gain -= xlogx(node.totals[slot])
    return True


cdef double entropy_gain(const Node* node, const Side* left) noexcept nogil:
    cdef double total = 0, of_weights = xlogx(left.weight) + xlogx(node.weight - left.weight)
    cdef int slot
    for slot in range(node.n_slots):
        total += xlogx(left.sums[slot]) + xlogx(node.totals[slot] - left.sums[slot])
    return total - node.n_addends * of_weights + node.most_gain


cdef inline Reals both_sides(Reals left, Reals right) noexcept nogil:
    return left * log_lanes(left) + right * log_lanes(right)


cdef inline Reals entropy_gains(
    const Node* node, const Cells* left, Reals weight, Reals rest, int n_slots
) noexcept nogil:
    cdef Reals total = spread(0)
    cdef int slot
    for slot in range(n_slots):
        total += both_sides(to_reals(left[slot]), rest_of(node.totals[slot], left[slot]))
    total = total - <double> node.n_addends * both_sides(weight, rest) + node.most_gain
    return where_above(weight * rest, spread(0), total, spread(NAN))


cdef inline int bound_entropy(
    const Node* node, const Passed* bin, double floor, int n_slots
) noexcept nogil:
    """g is convex. Each g(L) lies under its chord, and g(w) at most `sag` under its own. Along
    chords the gain is linear, so each class crosses whole or not at all."""
    cdef Reals* terms = bin.left + n_slots  # each g at the end of the last bin
    cdef Reals added = bin.after - bin.before, zero = spread(0), one = spread(1), term
    cdef Reals weight_term = both_sides(bin.after, node.weight - bin.after)
    cdef Reals slope = (weight_term - terms[n_slots]) / max_reals(added, one)
    cdef Reals sag = added * min_reals(  # g'' = W / q
        added * node.weight / max_reals(8 * least_product(node, bin), one), spread(log(2))
    )
    cdef Reals bound = node.most_gain + <double> node.n_addends * (
        sag - terms[n_slots] + 1e-10 * node.weight
    )
    cdef int slot
    terms[n_slots] = weight_term
    for slot in range(n_slots):
        term = both_sides(bin.left[slot], <double> node.totals[slot] - bin.left[slot])
        bound += terms[slot] + max_reals(
            term - terms[slot] - slope * amounts_in(bin.cells, slot), zero
        )
        terms[slot] = term
    return lanes_at_least(bound, spread(floor))


cdef void score_entropy_bins(const Node* node, Scan* scan) noexcept nogil:
    cdef Cells* left = <Cells*> scan.sums
    score_with(entropy_gains, node, scan, left, node.n_slots, node.slots_add_to_weight)


cdef int bound_entropy_bins(const Node* node, Scan* scan) noexcept nogil:
    # What `terms` starts as does not matter: bin 1 sets it, and is never promising.
    cdef Reals* left = <Reals*> scan.sums
    memset(<void*> (left + node.n_slots), 0, (node.n_slots + 1) * sizeof(Reals))
    return bound_with(bound_entropy, node, scan, left, node.n_slots, node.slots_add_to_weight)


cdef void update_xlogx(Running* sums, double total, double old, double now) noexcept nogil:
    sums.left += xlogx(now) - xlogx(old)
    sums.right += xlogx(total - now) - xlogx(total - old)


cdef double bound_by_xlogx(const Node* node, const Running* sums, double left) noexcept nogil:
    """The gain, with room for rounding."""
    cdef double of_weights = xlogx(left) + xlogx(node.weight - left)
    return sums.left + sums.whole + sums.right - of_weights + node.most_gain + 1e-7 * node.weight


cdef Screen ENTROPY_SCREEN = Screen(update_xlogx, bound_by_xlogx)
cdef Criterion ENTROPY = Criterion(
    prepare_classes, describe_entropy, entropy_gain, score_entropy_bins, bound_entropy_bins, NULL,
    NULL,
)
register("entropy", &ENTROPY)
