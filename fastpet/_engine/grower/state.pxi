# What the steps of growth share.
#
# Weights are whole numbers of a small unit, and their total stays under 2^51. Every sum is
# then exact, as an integer or a double and in any order, and nothing is lost by subtraction.

cdef enum:
    GINI = 0
    ENTROPY = 1
    SQUARED_ERROR = 2

cdef enum:
    WEIGHT_BITS = 50
    LAST_CODE = 0x7FFFFFFF  # stands for the missing values when they go right
    MAX_CELLS = 1 << 15  # bins times channels of one lane's histogram
    WORK_BETWEEN_POLLS = 1 << 20  # rows read between two looks for Ctrl-C

cdef struct Rules:
    int criterion
    bint random_thresholds
    int max_features      # candidates for each node: features, or combinations of them
    int n_terms           # features in a linear combination, or 0 for ordinary splits
    int n_best            # the split is drawn from this many of the best
    Py_ssize_t max_depth
    Py_ssize_t max_leaves  # 0 for no limit
    Py_ssize_t min_split_rows
    Py_ssize_t min_leaf_rows
    double min_leaf_share  # of the tree's weight
    double min_decrease    # in impurity, weighted by the node's share of the tree's weight
    double ccp_alpha

# The training table. A code is 0 for a missing value; the others sort as the values do.
cdef struct Table:
    Matrix matrix
    const uint8_t* kinds
    const double* targets        # regression only
    const double* centres        # oblique splits only
    const double* scales
    const void* values           # random thresholds only: each code's, as in the matrix
    const int64_t* value_starts
    const uint8_t* codes         # dense: packed rows; sparse: int32, column by column
    const Field* fields
    Py_ssize_t row_bytes
    const int32_t* column_starts  # NULL if dense
    const int32_t* column_rows
    int32_t zero_code

# A row in the tree's bag. A node owns a slice of these, ordered by class.
cdef struct Sample:
    int32_t row
    int32_t slot  # its class, renumbered in each node among the classes present
    int64_t weight

# The node being split. A row adds an amount to its slot: its weight or, in regression, its
# weighted residual, which goes to slot 0 if positive and slot 1 if negative.
cdef struct Node:
    Sample* samples
    int size
    int n_slots
    int n_scored        # slots that Gini needs: with two classes, one mirrors the other
    double* totals      # for each slot
    int64_t* amounts    # regression only
    double weight
    double amount_range  # no two rows differ by more, per unit of weight
    double entropy
    double to_decrease  # turns a gain into a decrease of weight * impurity
    uint64_t seed
    uint64_t random

# The rows left of a threshold.
cdef struct Side:
    double* sums  # for each slot
    double weight
    Py_ssize_t rows

cdef struct Split:
    double gain
    double threshold  # if it was drawn; otherwise NaN
    uint64_t luck     # settles ties between features
    int32_t feature
    int32_t code      # the last code on the left, or a set of codes as bits, or the one on the left
    bint missing_left

# An entry of a column is its code << 32 | its position in the node, and so sorts by code.
ctypedef uint64_t Entry

cdef struct Search:
    Rules rules
    Table table
    Node node
    double min_leaf_weight
    int forced_strategy
    PyObject* stop
    Py_ssize_t work

    Split* kept         # the best splits so far
    int n_kept
    int worst_kept
    double floor        # a lower gain cannot be kept

    Sample* all_samples  # of the tree
    Sample* spare_samples
    const int32_t* allowed  # the features that this tree may use
    int n_allowed
    int32_t* pool       # candidates of this node
    int32_t* batch      # the features now in `codes`
    int batch_size
    int32_t* codes      # BATCH for each row of the node
    int32_t least[BATCH]  # each lane's least and greatest code
    int32_t greatest[BATCH]
    Entry* entries
    Entry* spare_entries
    Side left
    Side missing
    Term* terms         # n_terms for each candidate combination
    double* projections

    int64_t* histogram  # [bin][channel][lane]
    uint8_t* promising  # for each bin, a bit for each lane that may hide a better split in it
    Reals* lane_sums    # two for each slot
    uint64_t* differences  # the bits of a packed row that vary in the node
    uint64_t* top_bits     # the highest bit of each allowed feature's field
    uint64_t* lower_bits   # its other bits
    int32_t* packed        # the features of those fields, in order
    int32_t* word_starts   # how many of them have their top bit before each word
    Py_ssize_t n_words     # up to the last top bit
    int64_t* level_totals  # [code][slot, then weight and rows], for a search by subset
    double* level_sums  # [code][slot]
    int32_t* chains     # the last position of each code, for a search by level

    int32_t* positions  # sparse: where each row is among the tree's samples, or -1

    int32_t* seen       # sparse: rows of the node that store each feature
    double* first_values
    int32_t* shuffled   # sparse: the allowed features, as earlier draws left them


cdef inline int32_t code_of(Entry entry) noexcept nogil:
    return <int32_t> (entry >> 32)


cdef inline int32_t position_of(Entry entry) noexcept nogil:
    return <int32_t> entry


cdef inline Entry entry_of(int32_t code, int32_t position) noexcept nogil:
    return (<Entry> code << 32) | <uint32_t> position


cdef inline double value_of(const Table* table, int feature, int32_t code) noexcept nogil:
    cdef int64_t index = table.value_starts[feature] + code - 1
    if table.matrix.single:
        return (<const float*> table.values)[index]
    return (<const double*> table.values)[index]


cdef inline int poll(Search* search, Py_ssize_t work) except -1 nogil:
    search.work += work
    if search.work >= WORK_BETWEEN_POLLS:
        search.work = 0
        with gil:
            check_interrupt(<object> search.stop)
    return 0
