# The grower's state. Each struct has one owner, the file named above it, which alone writes to it.
#
# Weights and a criterion's amounts are whole numbers of a small unit, and a node's stay within
# AMOUNT_BITS in total. Every sum is then exact in any order, and nothing is lost by subtraction.

cdef enum:
    LANES = 8               # features searched together; also the rows in a vector of int32
    CELL_PARTS = LANES // REAL_LANES
    LAST_CODE = 0x7FFFFFFF  # stands for the missing values when they go right
    WORK_BETWEEN_POLLS = 1 << 20  # rows read between two looks for Ctrl-C

# workspace.pxi: what stays the same for every tree.
cdef struct Rules:
    bint exact            # try every threshold on every row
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
    int strategy           # see search/methods.pxi

# A code is 0 for a missing value; the others sort as the values do. Dense codes have 8 or 16 bits,
# so in a column of more values than that, which is called coarse, neighbours share a code.
cdef struct Table:
    Matrix matrix
    Matrix values                 # of the codes, from 1; a dense table's fields say where
    bint has_missing
    bint has_categories
    bint has_coarse
    const uint8_t* kinds
    const int8_t* directions      # of each column's monotonic constraint; NULL if there is none
    const double* centres         # oblique splits only
    const double* scales

    const Field* fields           # dense
    const uint8_t* rows           # the codes row by row,
    Py_ssize_t row_bytes
    Py_ssize_t plain_bytes        # of a row; each of the next holds four codes of two bits
    Py_ssize_t shared_bytes
    const uint8_t* columns        # and again column by column
    const float* singles          # for drawn thresholds: the values rounded up to float32,
    const float* code_singles     # or else NaN and then the codes' values, likewise

    const int32_t* column_starts  # sparse; NULL if dense
    const int32_t* column_rows
    const int32_t* column_codes
    int32_t zero_code

# What the trees are to predict. Arrays are outputs by rows, and a criterion needs only some.
cdef struct Target:
    Py_ssize_t n_rows
    int n_outputs
    const double* values
    const int32_t* labels  # classes, or ranks of the values
    int n_labels
    const int32_t* order   # the rows by the first output's label, or NULL
    const double* weights  # before any draw; NULL if all are 1

# Rows of the table, in the target's order.
cdef struct Samples:
    int32_t* rows
    int32_t* labels  # criteria/classes.pxi renumbers these in each node
    Amount* weights

# bag.pxi: the rows and features of one tree. A node owns a slice of its samples.
cdef struct Bag:
    Samples samples
    int size
    double weight
    const int32_t* features
    int n_features
    bint has_all_features
    uint8_t* draws  # of each row, if it is drawn here
    double* weights  # likewise

# A criterion describes a node as sums, kept in slots: a class's weight, say. Each row adds one or
# more amounts to them, and an `Addends` has one for each of the node's rows.
cdef struct Addends:
    const Amount* amounts
    const int32_t* slots  # on top of `first_slot`; Node.zeros if all rows add to that one
    int first_slot

# What a histogram's bin holds: the slots, then the weight unless they add to it, and then the
# number of rows if leaves have a least one.
cdef struct Channels:
    Addends* addends
    int n_addends
    int count

# What monotonic constraints allow the means of a node's children to be.
cdef struct Bounds:
    double low
    double high

# An entry of a column is its code << 32 | its position in the node, and so sorts by code.
ctypedef uint64_t Entry

# Scratch memory for describing a node.
cdef struct Room:
    Amount* amounts
    int32_t* slots
    double* gathered    # the node's targets
    int32_t* numbering  # of the classes present; -1 between calls
    Entry* entries

# splitting.pxi: the node being split, or a sample of it.
cdef struct Node:
    Samples samples
    int size
    Py_ssize_t min_leaf_rows
    double min_leaf_weight
    double heaviest_row  # no row weighs more
    uint64_t seed
    uint64_t random  # its state, which each search starts afresh from the seed
    bint is_constrained
    Bounds bounds
    const int32_t* zeros
    const Amount* ones
    Channels channels

    # The criterion fills in the rest.
    double weight
    Addends* addends         # with room for the other channels'
    int n_addends
    int n_slots
    Amount* totals           # for each slot
    bint slots_add_to_weight
    bint has_negatives       # amounts may be
    double most_gain         # of a split that left no impurity
    double to_decrease       # turns a gain into a decrease of weight * impurity
    const Screen* screen     # or NULL
    Room room
    int32_t* class_ends      # classes.pxi: where each slot's rows end; NULL unless they lie in runs
    Channels packed          # packed_gini.pxi: the same sums in fewer cells; no addends if none
    double amount_range      # squared_error.pxi: no two rows differ by more, per unit of weight
    double kurtosis          # the same: of the output that has the most
    double scale             # the same: amounts per unit of the target
    double* centres          # the same: each varying output's, times the scale
    int32_t* outputs         # the same: their numbers
    Medians* medians         # absolute_error.pxi
    bint has_late_entries    # log_rank.pxi
    double least_arm         # effect.pxi: an arm on a side must weigh more

# Some of a node's rows, as sums.
cdef struct Side:
    Amount* sums  # for each slot
    Amount weight
    Py_ssize_t rows

# A numeric split sends the codes up to `code` left. Where a coarse code is cut in two, `value` is
# its greatest value on the left. A drawn threshold has only a value. A split of categories has the
# one code that goes left, or a subset's codes as the bits of `code`.
cdef struct Split:
    double gain
    double value     # or NaN
    int32_t feature
    int32_t code
    int32_t reach    # the search passed over at most this many codes on either side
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
    pair[double, Entry]* ties

# histogram/
cdef struct Histogram:
    Amount* cells       # [bin][channel][lane]
    uint16_t* places    # where the bins of some rows start among the cells, a lane at a time
    uint8_t* promising  # for each bin, a bit for each lane that may hide a better split in it
    void* sums          # room for a scan

# search/categories.pxi and search/random.pxi
cdef struct Groups:
    Amount* sums  # [code][slot, weight or rows]

# search/sampling.pxi
cdef struct Sampler:
    Node node
    Samples samples

# candidates/gathering.pxi: the node's codes of a few features, one to a lane. Lanes that are not
# in use repeat the last feature.
cdef struct Batch:
    int32_t features[LANES]
    int size
    int coarse_lanes       # as bits
    uint16_t* codes        # LANES for each row of the node
    uint16_t least[LANES]  # each lane's least and greatest code
    uint16_t greatest[LANES]
    float* values          # search/random.pxi: in place of the codes

# candidates/drawing.pxi
cdef struct Pool:
    int32_t* drawn         # the candidates, and room to list all that vary
    int32_t* shuffled      # the bag's features, in order between draws
    int32_t* swaps         # where each place of `shuffled` was drawn from
    uint8_t* differences   # the bits of a row of codes that vary in the node
    uint8_t* unpacked      # the same, with a byte for each code of two bits
    Py_ssize_t n_words     # of those
    int32_t* feature_at    # each of their bytes
    uint32_t* starts       # a bit for each byte at which one of the bag's features starts,
    uint32_t* long_starts  # for those of two bytes,
    uint32_t* coarse_starts
    bint has_all_features  # when those were last marked
    float varying_share    # of the features, in the whole table

# candidates/orders.pxi: this tree's orders of many-level columns. Each is a numeric feature,
# numbered on from the table's columns.
cdef struct Orders:
    int count
    const int32_t* columns  # ascending
    const uint16_t* codes   # [order][row], from 1
    const uint16_t* greatest

# candidates/sparse.pxi
cdef struct SparseIndex:
    int32_t* positions    # where each row is among the bag's samples, or -1
    uint8_t* is_usable    # each feature, by this tree
    uint8_t* is_positive  # in all of its stored values

    int start             # the totals are of these of the bag's samples
    int stop
    int32_t* n_stored     # for each feature
    Amount* by_class      # [feature][label], or NULL
    int32_t* listed       # all features that have stored values there, and maybe others
    int n_listed
    double blind_work     # stored values read since the totals last served

# candidates/oblique.pxi
cdef struct Combinations:
    Term* terms     # n_terms for each candidate
    double* values  # of the last one, for each row of the node

# partition.pxi
cdef struct Parting:
    int32_t* keys   # of each of the node's rows; those above a limit go right
    int32_t loaded  # the feature whose codes they are, or -1
    Samples right

cdef struct Search:
    Rules rules
    Table table
    Target target
    const Criterion* criterion
    Bag bag
    Node* node  # `whole`, or the sampler's
    Node whole
    Sampler sampler
    Best best
    Column column
    Histogram histogram
    Groups groups
    Pool pool
    Batch batch
    Orders orders
    SparseIndex sparse
    Combinations oblique
    Parting parting
    PyObject* cancel
    Py_ssize_t work


cdef Samples new_samples(Scratch scratch, size) except *:
    return Samples(
        <int32_t*> scratch.take(size, sizeof(int32_t)),
        <int32_t*> scratch.take(size, sizeof(int32_t)),
        <Amount*> scratch.take(size, sizeof(Amount)),
    )


cdef inline Samples samples_from(Samples samples, Py_ssize_t start) noexcept nogil:
    return Samples(samples.rows + start, samples.labels + start, samples.weights + start)


cdef inline void pad_rows(int32_t* rows, Py_ssize_t size) noexcept nogil:
    """Vectors read past the last sample, and must find rows of the table there."""
    memset(rows + size, 0, SPARE * sizeof(int32_t))


cdef inline int32_t code_of(Entry entry) noexcept nogil:
    return <int32_t> (entry >> 32)


cdef inline int32_t position_of(Entry entry) noexcept nogil:
    return <int32_t> entry


cdef inline Entry entry_of(int32_t code, int32_t position) noexcept nogil:
    return (<Entry> code << 32) | <uint32_t> position


cdef inline bint is_sparse(const Table* table) noexcept nogil:
    return table.column_starts != NULL


# A tree's features are the table's columns, then its orders, and then a node's combinations.

cdef inline bint is_column(const Search* search, int feature) noexcept nogil:
    return feature < search.table.matrix.n_features


cdef inline int first_combination(const Search* search) noexcept nogil:
    return search.table.matrix.n_features + search.orders.count


cdef inline int kind_of(const Search* search, int feature) noexcept nogil:
    return search.table.kinds[feature] if is_column(search, feature) else NUMERIC


cdef inline bint is_coarse(const Search* search, int feature) noexcept nogil:
    if is_column(search, feature):
        return search.table.has_coarse and search.table.fields[feature].is_coarse
    return feature >= first_combination(search)


cdef inline int direction_of(const Search* search, int feature) noexcept nogil:
    if search.table.directions == NULL or not is_column(search, feature):
        return 0
    return search.table.directions[feature]


cdef inline double cell_value(const Search* search, Py_ssize_t row, int feature) noexcept nogil:
    """Of a column, or of an order, whose values are its codes."""
    if is_column(search, feature):
        return value_at(&search.table.matrix, row, feature)
    return codes_of_order(search, feature)[row]


cdef double node_value(const Search* search, Py_ssize_t position, int feature) noexcept nogil:
    """Of any feature, in one of the node's rows."""
    cdef int32_t row = search.node.samples.rows[position]
    if feature >= first_combination(search):
        return project(search, terms_of(search, feature), row)
    return cell_value(search, row, feature)


cdef inline int poll(Search* search, Py_ssize_t work) except -1 nogil:
    search.work += work
    return look_for_interrupt(search) if search.work >= WORK_BETWEEN_POLLS else 0


cdef int look_for_interrupt(Search* search) except -1 with gil:
    search.work = 0
    return check_interrupt(<object> search.cancel)
