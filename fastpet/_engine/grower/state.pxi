# The grower's state. Each struct has one owner, the file named above it, which alone writes to it.
#
# Weights are whole numbers of a small unit, and their total stays under 2^51. Every sum is
# then exact, as an integer or a double and in any order, and nothing is lost by subtraction.

cdef enum:
    WEIGHT_BITS = 50
    LAST_CODE = 0x7FFFFFFF  # stands for the missing values when they go right
    WORK_BETWEEN_POLLS = 1 << 20  # rows read between two looks for Ctrl-C

cdef enum:
    AUTOMATIC = 0  # strategies of search; the tests force the others
    SORTING = 1
    COARSE_BINS = 2

# workspace.pxi: what stays the same for every tree.
cdef struct Rules:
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
    int strategy

# A code is 0 for a missing value; the others sort as the values do.
cdef struct Table:
    Matrix matrix
    bint has_missing
    const uint8_t* kinds
    const double* centres         # oblique splits only
    const double* scales
    const uint8_t* codes          # dense: packed rows; sparse: int32, column by column
    const Field* fields
    Py_ssize_t row_bytes
    const int32_t* column_starts  # NULL if dense
    const int32_t* column_rows
    const double* values          # sparse: of each code, from 1
    int32_t zero_code
    const float* singles          # dense, for drawn thresholds: the values rounded up to float32
    const int8_t* directions      # of each column's monotonic constraint; NULL if there is none

# What the trees are to predict. Arrays are outputs by rows, and a criterion needs only some.
cdef struct Target:
    Py_ssize_t n_rows
    int n_outputs
    const double* values
    const int32_t* labels  # classes, or ranks of the values
    int n_labels
    const int32_t* order   # the rows by the first output's label, or NULL

cdef struct Sample:
    int32_t row
    int32_t slot  # its label; criteria/classes.pxi renumbers these in each node
    int64_t weight

# tree.pxi: the rows and features of one tree.
cdef struct Bag:
    Sample* samples  # a node owns a slice of these, which keeps the target's order
    Sample* spare
    int size
    double weight
    const int32_t* features
    int n_features
    bint has_all_features

# A criterion describes a node as sums, kept in slots: a class's weight, say. Each row adds one or
# more amounts to them. A sample is laid out alike, and so can serve as its own addend.
cdef struct Addend:
    int32_t row
    int32_t slot
    int64_t amount

# What monotonic constraints allow the means of a node's children to be.
cdef struct Bounds:
    double low
    double high

# splitting.pxi: the node being split. The criterion fills in the fields from `weight` on.
cdef struct Node:
    Sample* samples
    int size
    Py_ssize_t min_leaf_rows
    double min_leaf_weight
    uint64_t seed
    uint64_t random
    bint is_constrained
    Bounds bounds

    double weight
    Addend* addends         # n_addends by size
    int n_addends
    int n_slots
    bint slots_add_to_weight
    bint slots_are_pairs    # each addend has two, whose sum is all that a gain needs
    double* totals          # for each slot
    double to_decrease      # turns a gain into a decrease of weight * impurity
    const Screen* screen    # or NULL
    double entropy          # entropy.pxi
    double amount_range     # squared_error.pxi: no two rows differ by more, per unit of weight
    double scale            # the same: amounts per unit of the target
    double* centres         # the same: each varying output's, times the scale
    int32_t* outputs        # the same: their numbers
    Medians* medians        # absolute_error.pxi

# Some of a node's rows, as sums.
cdef struct Side:
    double* sums  # for each slot
    double weight
    Py_ssize_t rows

# An entry of a column is its code << 32 | its position in the node, and so sorts by code.
ctypedef uint64_t Entry

cdef struct Split:
    double gain
    double threshold  # if it was drawn; otherwise NaN
    uint64_t luck     # settles ties between features
    int32_t feature
    int32_t code      # the last code on the left, or a set of codes as bits, or the one on the left
    bint missing_left

# search/best.pxi: the split being tried, and the best so far.
cdef struct Best:
    Side left
    Split* kept
    int n_kept
    int worst_kept
    double floor  # a lower gain cannot be kept

# search/sweep.pxi: one candidate's entries, which other files may fill for it.
cdef struct Column:
    Entry* entries
    Entry* spare

# search/histogram.pxi
cdef struct Histogram:
    int64_t* cells      # [bin][channel][lane]
    uint8_t* promising  # for each bin, a bit for each lane that may hide a better split in it
    Reals* sums         # room for a scan

# search/random.pxi
cdef struct Drawn:
    int32_t limits[BATCH]  # the keys of the thresholds that were drawn for the batch
    Side missing

# search/categories.pxi
cdef struct LevelSums:
    int64_t* whole  # [code][channel]
    double* reals   # [code][slot]

# candidates/: the features that a node may draw, and the codes of a few of them, one to a lane.
cdef struct Batch:
    int32_t* pool
    int32_t features[BATCH]
    int size
    int32_t* codes        # BATCH for each row of the node
    int32_t least[BATCH]  # each lane's least and greatest code
    int32_t greatest[BATCH]

# candidates/orders.pxi: this tree's orders of many-level columns. Each is a numeric feature,
# numbered on from the table's columns.
cdef struct Orders:
    int count
    const int32_t* columns  # ascending
    const uint16_t* codes   # [order][row], from 1
    const uint16_t* greatest

# candidates/dense.pxi
cdef struct PackedBits:
    uint64_t* differences  # the bits of a packed row that vary in the node
    uint64_t* top_bits     # the highest bit of the field of each of the bag's features
    uint64_t* lower_bits   # its other bits
    int32_t* features      # of those fields, in order
    int32_t* word_starts   # how many of them have their top bit before each word
    Py_ssize_t n_words     # up to the last top bit
    bint marks_all         # whether they were last marked for all of the table's features

# candidates/sparse.pxi
cdef struct SparseIndex:
    int32_t* positions     # where each row is among the bag's samples, or -1
    int32_t* seen          # rows of the node that store each feature
    double* first_values
    int32_t* shuffled      # the bag's features, as earlier draws left them

# candidates/oblique.pxi
cdef struct Combinations:
    Term* terms     # n_terms for each candidate
    double* values  # of the last one, for each row of the node

cdef struct Search:
    Rules rules
    Table table
    Target target
    const Criterion* criterion
    Room* room
    Bag bag
    Node node
    Best best
    Column column
    Histogram histogram
    Drawn drawn
    LevelSums levels
    Batch batch
    Orders orders
    PackedBits dense
    SparseIndex sparse
    Combinations oblique
    PyObject* cancel
    Py_ssize_t work


@cython.final
cdef class Scratch:
    """Memory that lives as long as one grower. Untouched pages cost nothing."""

    cdef list blocks

    def __init__(self):
        self.blocks = []

    cdef void* take(self, count, size_t item_bytes, fill=None) except NULL:
        # Not np.empty, which asks for huge pages: touching one of those costs 2 MB.
        memory = PyByteArray_FromStringAndSize(NULL, count * item_bytes + 128)
        cdef cnp.ndarray block = np.frombuffer(memory, np.uint8)
        if fill is not None:
            block.fill(fill)
        self.blocks.append(block)
        return on_a_line(block)


cdef inline int32_t code_of(Entry entry) noexcept nogil:
    return <int32_t> (entry >> 32)


cdef inline int32_t position_of(Entry entry) noexcept nogil:
    return <int32_t> entry


cdef inline Entry entry_of(int32_t code, int32_t position) noexcept nogil:
    return (<Entry> code << 32) | <uint32_t> position


cdef inline bint is_sparse(const Table* table) noexcept nogil:
    return table.column_starts != NULL


cdef inline int first_combination(const Search* search) noexcept nogil:
    return search.table.matrix.n_features + search.orders.count


cdef inline int kind_of(const Search* search, int feature) noexcept nogil:
    return search.table.kinds[feature] if feature < search.table.matrix.n_features else NUMERIC


cdef inline int direction_of(const Search* search, int feature) noexcept nogil:
    if search.table.directions == NULL or feature >= search.table.matrix.n_features:
        return 0
    return search.table.directions[feature]


cdef inline double cell_value(const Search* search, Py_ssize_t row, int feature) noexcept nogil:
    """Of a column, or of an order, whose values are its codes."""
    cdef const Matrix* matrix = &search.table.matrix
    if feature < matrix.n_features:
        return value_at(matrix, row, feature)
    return search.orders.codes[(feature - matrix.n_features) * matrix.n_rows + row]


cdef inline int poll(Search* search, Py_ssize_t work) except -1 nogil:
    search.work += work
    if search.work >= WORK_BETWEEN_POLLS:
        search.work = 0
        with gil:
            check_interrupt(<object> search.cancel)
    return 0
