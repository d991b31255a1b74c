# Monotonic constraints, for one output of numbers or of two classes. A split on a constrained
# column must put its children's means in that order, and within the node's bounds. That only
# shapes the tree; the guarantee comes from clipping the leaves, in _model/monotonic.py.


cdef double mean_of(const Target* target, const Sample* samples, int size) noexcept nogil:
    """The mean target, or the share of the second class."""
    cdef double total = 0
    cdef int i, row
    for i in range(size):
        row = samples[i].row
        total += samples[i].weight * (target.values[row] if target.values else target.labels[row])
    return total / weight_of(samples, size)


cdef inline Reals if_in_order(
    const Node* node, Reals first, Reals second, Reals weight, Reals direction, Reals gain
) noexcept nogil:
    """The gain, or NaN where a split with these left sums of the two slots breaks a constraint."""
    cdef double whole = node.totals[1], low = node.bounds.low, high = node.bounds.high
    if not node.slots_add_to_weight:  # the slots hold scaled residuals
        second, whole = first + second, whole + node.totals[0]
        low, high = low * node.scale - node.centres[0], high * node.scale - node.centres[0]
    cdef Reals left = second / weight, right = (whole - second) / (node.weight - weight)
    cdef Reals slack = min_reals(
        direction * (right - left),
        min_reals(min_reals(left, right) - low, high - max_reals(left, right)),
    )
    cdef Reals checked = where_at_least(slack, spread(0), gain, spread(NAN))
    return where_above(direction * direction, spread(0), checked, gain)
