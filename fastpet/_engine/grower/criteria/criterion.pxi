# What the searches need of a criterion. Each file beside this one fills in a `Criterion` and names
# it in CRITERIA. Only the first three fields are needed; the others make it faster.
#
# In their formulas a node has weight W and slot totals T, and a split puts weight w and sums L on
# the left. A gain is the decrease in impurity, without the factors that all of a node's splits
# share. It is NaN for a split that the criterion forbids.

cdef struct Criterion:
    # Set aside what `describe` needs, and return the most slots that a node can have.
    int (*prepare)(Node*, Room*, const Target*, Scratch) except -1
    # Fill in the node's sums. False if no split could gain anything.
    bint (*describe)(Node*, Room*, const Target*) noexcept nogil
    double (*gain)(const Node*, const Side*) noexcept nogil
    # Score the splits between a histogram's bins; see scan.pxi. Without it, columns are sorted.
    void (*score_bins)(const Node*, Scan*) noexcept nogil
    # Mark the bins that may hide a better split. Without it, only exact bins are used.
    int (*bound_bins)(const Node*, Scan*) noexcept nogil
    # Where sums are not enough for the gain: told of each row that joins or leaves the left side,
    # and of the side being emptied.
    void (*move_row)(const Node*, int, int) noexcept nogil
    void (*clear_left)(const Node*) noexcept nogil

# Scratch memory for describing nodes.
cdef struct Room:
    Addend* addends
    double* gathered    # the node's targets
    int32_t* numbering  # of the classes present; -1 between calls
    Entry* entries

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


cdef inline int64_t weight_of(const Sample* samples, Py_ssize_t size) noexcept nogil:
    cdef int64_t weight = 0
    cdef Py_ssize_t i
    for i in range(size):
        weight += samples[i].weight
    return weight


cdef inline int count_channels(const Node* node) noexcept nogil:
    """A bin's sums: the slots; the weight, unless they add to it; rows, given a least leaf."""
    return node.n_slots + (not node.slots_add_to_weight) + (node.min_leaf_rows > 1)
