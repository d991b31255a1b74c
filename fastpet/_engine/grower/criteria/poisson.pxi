# Half the Poisson deviance. With S the sum of the targets in the node, A on the left and B on the
# right, and m = S / W their mean:
#
#   decrease = A log(A / (m w)) + B log(B / (m v)),  added over the outputs
#
# The slots are those of squared error, so A = L + centre * w. A side whose targets are all zero
# would predict a rate of zero, and is forbidden. The two terms nearly cancel, so this criterion
# needs the wide build.


cdef bint describe_poisson(Node* node, const Target* target) noexcept nogil:
    cdef double whole = 0
    cdef int output
    if not describe_residuals(node, target):
        return False
    for output in range(node.n_slots):
        whole += sum_of_targets(node, output)
    node.most_gain *= node.n_slots / (2 * whole)  # Pearson's approximation
    node.to_decrease = 1 / (node.scale * target.n_outputs)
    return True


cdef inline double sum_of_targets(const Node* node, int output) noexcept nogil:
    return node.totals[output] + node.centres[output] * node.weight


cdef inline Reals deviance_saved(
    const Node* node, Cells residuals, Reals weight, Reals rest, int output
) noexcept nogil:
    cdef double whole = sum_of_targets(node, output), mean = whole / node.weight
    cdef Reals left = to_reals(residuals) + node.centres[output] * weight
    cdef Reals right = rest_of(node.totals[output], residuals) + node.centres[output] * rest
    cdef Reals saved = (
        left * log_lanes(left / (mean * weight)) + right * log_lanes(right / (mean * rest))
    )
    # Each row's amount was rounded by less than one, so a smaller sum than this is of zeros.
    cdef double rounding = node.size + 1 + 1e-15 * whole
    return where_above(min_reals(left, right), spread(rounding), saved, spread(NAN))


cdef inline Reals poisson_gains(
    const Node* node, const Cells* left, Reals weight, Reals rest, int n_slots
) noexcept nogil:
    cdef Reals total = spread(0)
    cdef int output
    for output in range(n_slots):
        total += deviance_saved(node, left[output], weight, rest, output)
    return total


cdef double poisson_gain(const Node* node, const Side* left) noexcept nogil:
    cdef Reals total = spread(0), weight = spread(left.weight)
    cdef int output
    for output in range(node.n_slots):
        total += deviance_saved(
            node, spread_cell(left.sums[output]), weight, node.weight - weight, output
        )
    return lane_of(total, 0)


cdef inline int bound_poisson(
    const Node* node, const Passed* bin, double floor, int n_slots
) noexcept nogil:
    """A side whose mean is m (1 + t) saves m w ((1 + t) log(1 + t) - t), which is at most
    m w t^2 / (2 - min(|t|, 1)). Both together save at most D^2 / (S q) over that last factor, and
    D / q is at most the targets' range."""
    cdef Reals reach, t, one = spread(1), bound = spread(0)
    cdef Reals least_q = max_reals(least_product(node, bin), one)
    cdef Reals least_side = max_reals(min_reals(bin.before, node.weight - bin.after), one)
    cdef double whole
    cdef int output
    for output in range(n_slots):
        reach, whole = reach_of(node, bin, output), sum_of_targets(node, output)
        t = min_reals(reach / (whole * least_side), one)
        bound += reach * min_reals(reach / least_q, spread(node.amount_range)) / (whole * (2.0 - t))
        bound += spread(1e-12 * whole)  # for the gain's rounding
    return lanes_at_least(bound, spread(floor))


cdef void score_poisson_bins(const Node* node, Scan* scan) noexcept nogil:
    score_with(poisson_gains, node, scan, <Cells*> scan.sums, node.n_slots, False)


cdef int bound_poisson_bins(const Node* node, Scan* scan) noexcept nogil:
    return bound_with(bound_poisson, node, scan, <Reals*> scan.sums, node.n_slots, False)


cdef Criterion POISSON = Criterion(
    prepare_residuals, describe_poisson, poisson_gain, score_poisson_bins, bound_poisson_bins, NULL,
    NULL,
)
if IS_WIDE:
    register("poisson", &POISSON)
