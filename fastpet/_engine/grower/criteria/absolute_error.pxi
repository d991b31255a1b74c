# Absolute error, around each side's weighted median m. With a side's weight w and weighted sum A,
# of which w' and A' lie before the median:
#
#   error = (A - 2 A') - m (w - 2 w')
#
# Sums do not give a median, so this criterion follows the rows themselves. The node's rows are
# ranked by target, a bit for each says which side it is on, and each side keeps a pivot at its
# median. When one row changes sides, a pivot seldom has more than a step to take.

cdef struct RankedRow:
    int64_t weight
    int64_t amount
    double value  # in the units of an amount per unit of weight

cdef struct Pivot:
    int rank
    int64_t weight  # of the side
    int64_t amount
    int64_t weight_before
    int64_t amount_before

# One output's state.
cdef struct Medians:
    RankedRow* ranked
    int32_t* rank_of  # each position in the node
    uint64_t* on_left
    Pivot left
    Pivot right
    Pivot whole
    double whole_error


cdef int prepare_medians(Node* node, const Target* target, Scratch scratch) except -1:
    cdef Medians* medians
    cdef int output
    if target.labels == NULL:
        raise ValueError("This criterion needs the targets' ranks.")
    node.room.entries = <Entry*> scratch.take(2 * target.n_rows, sizeof(Entry))
    node.medians = <Medians*> scratch.take(target.n_outputs, sizeof(Medians))
    for output in range(target.n_outputs):
        medians = &node.medians[output]
        medians.ranked = <RankedRow*> scratch.take(target.n_rows, sizeof(RankedRow))
        medians.rank_of = <int32_t*> scratch.take(target.n_rows, sizeof(int32_t))
        medians.on_left = <uint64_t*> scratch.take(target.n_rows // 64 + 1, sizeof(uint64_t))
    return prepare_residuals(node, target, scratch)


cdef inline int first_from(const uint64_t* bits, uint64_t flip, int rank) noexcept nogil:
    """The side's first row from this rank on. `flip` is all ones for the right side."""
    cdef int word = rank >> 6
    cdef uint64_t found = (bits[word] ^ flip) & (~0ULL << (rank & 63))
    while not found:
        word += 1
        found = bits[word] ^ flip
    return 64 * word + lowest_bit(found)


cdef inline int last_before(const uint64_t* bits, uint64_t flip, int rank) noexcept nogil:
    cdef int word = rank >> 6
    cdef uint64_t found = (bits[word] ^ flip) & ~(~0ULL << (rank & 63))
    while not found:
        word -= 1
        found = bits[word] ^ flip
    return 64 * word + highest_bit(found)


cdef inline double settle(const Medians* medians, Pivot* side, uint64_t flip) noexcept nogil:
    """Move a side's pivot to the row at which its weight reaches one half, and return its error."""
    cdef const RankedRow* ranked = medians.ranked
    cdef Pivot pivot = side[0]
    while 2 * pivot.weight_before >= pivot.weight:
        pivot.rank = last_before(medians.on_left, flip, pivot.rank)
        pivot.weight_before -= ranked[pivot.rank].weight
        pivot.amount_before -= ranked[pivot.rank].amount
    pivot.rank = first_from(medians.on_left, flip, pivot.rank)
    while 2 * (pivot.weight_before + ranked[pivot.rank].weight) < pivot.weight:
        pivot.weight_before += ranked[pivot.rank].weight
        pivot.amount_before += ranked[pivot.rank].amount
        pivot.rank = first_from(medians.on_left, flip, pivot.rank + 1)
    side[0] = pivot
    return (pivot.amount - 2 * pivot.amount_before) - ranked[pivot.rank].value * (
        pivot.weight - 2 * pivot.weight_before
    )


cdef void rank_targets(Node* node, const Target* target, int output) noexcept nogil:
    cdef Medians* medians = &node.medians[output]
    cdef const int32_t* ranks = target.labels + node.outputs[output] * target.n_rows
    cdef Py_ssize_t rank, position, first = <Py_ssize_t> output * node.size
    cdef Entry* entries = node.room.entries
    for position in range(node.size):
        entries[position] = entry_of(ranks[node.samples.rows[position]], position)
    entries = sort_entries(entries, entries + node.size, node.size)
    for rank in range(node.size):
        position = position_of(entries[rank])
        medians.rank_of[position] = rank
        medians.ranked[rank] = RankedRow(
            node.samples.weights[position], node.addends[output].amounts[position],
            node.room.gathered[first + position] * node.scale - node.centres[output],
        )
    memset(medians.on_left, 0, (node.size // 64 + 1) * sizeof(uint64_t))
    medians.whole = Pivot(0, <int64_t> node.weight, node.totals[output], 0, 0)
    medians.whole_error = settle(medians, &medians.whole, ~0ULL)


cdef bint describe_absolute_error(Node* node, const Target* target) noexcept nogil:
    cdef int output
    if not describe_residuals(node, target):
        return False
    node.most_gain = 0
    for output in range(node.n_addends):
        rank_targets(node, target, output)
        node.most_gain += node.medians[output].whole_error
    node.to_decrease = 1 / (node.scale * target.n_outputs)
    return True


cdef void clear_medians(const Node* node) noexcept nogil:
    cdef Medians* medians
    cdef int output
    for output in range(node.n_addends):
        medians = &node.medians[output]
        memset(medians.on_left, 0, (node.size // 64 + 1) * sizeof(uint64_t))
        medians.left, medians.right = Pivot(medians.whole.rank, 0, 0, 0, 0), medians.whole


cdef inline void add_ranked(Pivot* side, int rank, int64_t weight, int64_t amount) noexcept nogil:
    side.weight += weight
    side.amount += amount
    side.weight_before += weight * (rank < side.rank)
    side.amount_before += amount * (rank < side.rank)


cdef void move_ranked(const Node* node, int position, int sign) noexcept nogil:
    cdef Medians* medians
    cdef RankedRow row
    cdef int output, rank
    for output in range(node.n_addends):
        medians = &node.medians[output]
        rank = medians.rank_of[position]
        row = medians.ranked[rank]
        medians.on_left[rank >> 6] ^= 1ULL << (rank & 63)
        add_ranked(&medians.left, rank, sign * row.weight, sign * row.amount)
        add_ranked(&medians.right, rank, -sign * row.weight, -sign * row.amount)


cdef double absolute_error_gain(const Node* node, const Side* left) noexcept nogil:
    cdef Medians* medians
    cdef double total = 0
    cdef int output
    for output in range(node.n_addends):
        medians = &node.medians[output]
        total += medians.whole_error - (
            settle(medians, &medians.left, 0) + settle(medians, &medians.right, ~0ULL)
        )
    return total


cdef Criterion ABSOLUTE_ERROR = Criterion(
    prepare_medians, describe_absolute_error, absolute_error_gain, NULL, NULL, move_ranked,
    clear_medians,
)
if IS_WIDE:
    register("absolute_error", &ABSOLUTE_ERROR)
