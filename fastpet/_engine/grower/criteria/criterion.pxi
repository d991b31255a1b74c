# What the searches need of a criterion. Each file beside this one fills in a `Criterion` and names
# it in CRITERIA. Only the first three fields are needed; the others make it faster.
#
# In their formulas a node has weight W and slot totals T. A split puts weight w and sums L on the
# left, and weight v and sums R on the right. A gain is the decrease in impurity, without the
# factors that all of a node's splits share. It is NaN for a split that the criterion forbids.

cdef struct Criterion:
    # Set aside what `describe` needs, and return the most slots that a node can have.
    int (*prepare)(Node*, const Target*, Scratch) except -1
    # Fill in the node's sums. False if no split could gain anything.
    bint (*describe)(Node*, const Target*) noexcept nogil
    double (*gain)(const Node*, const Side*) noexcept nogil
    # Score the splits between a histogram's bins; see scan.pxi. Without it, columns are sorted.
    void (*score_bins)(const Node*, Scan*) noexcept nogil
    # Mark the bins that may hide a better split. Without it, an exact search bins no two codes.
    int (*bound_bins)(const Node*, Scan*) noexcept nogil
    # Where sums are not enough for the gain: told of each row that joins or leaves the left side,
    # and of the side being emptied.
    void (*move_row)(const Node*, int, int) noexcept nogil
    void (*clear_left)(const Node*) noexcept nogil

# A cheap upper bound on the gain, for a sweep over a node of many slots. It follows sums over the
# slots on each side, so that a row costs the same however many slots there are.
cdef struct Screen:
    # One slot of total T goes from one left sum to another.
    void (*update)(Running*, double, double, double) noexcept nogil
    double (*bound)(const Node*, const Running*, double) noexcept nogil

cdef struct Running:
    double left
    double right  # less `whole`
    double whole  # with every row on one side

CRITERIA = {}  # the address of each, by name


cdef register(name, const Criterion* criterion):
    CRITERIA[name] = <size_t> criterion


cdef inline Amount total_of(const Amount* amounts, Py_ssize_t size) noexcept nogil:
    cdef Amount total = 0
    cdef Py_ssize_t i
    for i in range(size):
        total += amounts[i]
    return total


cdef inline int slot_at(const Addends* addends, Py_ssize_t position) noexcept nogil:
    return addends.first_slot + addends.slots[position]


cdef inline Py_ssize_t end_of_slot(
    const Node* node, const Addends* addends, Py_ssize_t start
) noexcept nogil:
    """How far the rows from `start` are known to have its slot."""
    if addends.slots == node.zeros:
        return node.size
    return node.class_ends[node.samples.labels[start]] if node.class_ends else start + 1


cdef inline void list_channels(
    const Node* node, Channels* channels, Addends* addends, int n_addends, int n_slots
) noexcept nogil:
    """Append what a histogram needs besides the slots."""
    if not node.slots_add_to_weight:
        addends[n_addends] = Addends(node.samples.weights, node.zeros, n_slots)
        n_addends, n_slots = n_addends + 1, n_slots + 1
    if node.min_leaf_rows > 1:
        addends[n_addends] = Addends(node.ones, node.zeros, n_slots)
        n_addends, n_slots = n_addends + 1, n_slots + 1
    channels[0] = Channels(addends, n_addends, n_slots)


cdef inline bint describe(Search* search) noexcept nogil:
    cdef Node* node = search.node
    if not search.criterion.describe(node, &search.target):
        return False
    list_channels(node, &node.channels, node.addends, node.n_addends, node.n_slots)
    return True
