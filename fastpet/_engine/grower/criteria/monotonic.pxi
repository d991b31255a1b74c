# Monotonic constraints, for one output of numbers or of two classes. A split on a constrained
# column must put its children's means in that order, and within the node's bounds. That only
# shapes the tree; the guarantee comes from clipping the leaves, in _model/monotonic.py.


cdef double mean_of(const Target* target, Samples samples, int size) noexcept nogil:
    """The mean target, or the share of the second class."""
    cdef double value, total = 0
    cdef int i, row
    for i in range(size):
        row = samples.rows[i]
        value = target.values[row] if target.values else target.labels[row]
        total += samples.weights[i] * value
    return total / total_of(samples.weights, size)


cdef inline Reals if_in_order(
    const Node* node, Cells last_slot, Reals weight, Reals rest, Reals direction, Reals gain
) noexcept nogil:
    """The gain, or NaN where a split with this left sum of the last slot breaks a constraint."""
    cdef double low = node.bounds.low, high = node.bounds.high
    if not node.slots_add_to_weight:  # the slot holds scaled residuals
        low, high = low * node.scale - node.centres[0], high * node.scale - node.centres[0]
    cdef Reals left = to_reals(last_slot) / weight
    cdef Reals right = rest_of(node.totals[node.n_slots - 1], last_slot) / rest
    cdef Reals slack = min_reals(
        direction * (right - left),
        min_reals(min_reals(left, right) - low, high - max_reals(left, right)),
    )
    cdef Reals checked = where_above(spread(0), slack, spread(NAN), gain)
    return where_above(direction * direction, spread(0), checked, gain)
