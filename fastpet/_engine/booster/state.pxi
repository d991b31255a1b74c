# The booster's state.

cdef enum:
    MAX_CODES = 256    # of a byte
    CODE_BITS = 32     # bytes that hold a bit for each code
    CODE_CELLS = 260   # between two bytes' cells, so that the same code falls in other cache sets
    GROUP_BYTES = 16
    SHARD_ROWS = 4096  # at least
    MAX_SHARDS = 64
    TEAM_WORK = 1500   # rows or cells, below which a step is quicker in one thread
    SLICE_ROWS = 512   # at least, where threads share one group's histogram by rows
    WORK_BETWEEN_POLLS = 1 << 23
    SPLITS_A_CLAIM = 2  # that a tree must have left, for a leaf to be split before its turn
    EARLY_WORK = 1 << 17  # additions and cells, from which a leaf is not
    KEPT_WORK = 3      # additions for each cell, below which a histogram is not kept

# `rest` is the curvature, shifted left, plus the number of rows.
cdef extern from "pairs.h" nogil:
    ctypedef struct Pair:
        int64_t gradient
        int64_t rest
    ctypedef struct Held:
        pass
    Held hold(const Pair*)
    void add_to(Pair*, Held)
    void take_from(Pair*, Held)

# Features of few bins share a byte, as the digits of its code, so that a row adds to all at once.
# Neighbouring bytes make a group, which is one task.
cdef struct Feature:
    int32_t byte
    int32_t place_value  # its bin is code // place_value % n_bins
    int32_t n_bins
    int32_t first_cell   # in a histogram
    int32_t column
    uint8_t has_missing  # in its last bin
    uint8_t zero_bin     # of a sparse one, whose byte is -1
    uint8_t is_categorical
    int8_t direction     # of its monotonic constraint

cdef struct Span:
    int32_t start
    int32_t stop

cdef struct Group:
    const uint8_t* rows  # its bytes, row by row; NULL while a lean table has only its columns
    int n_bytes
    int first_byte
    int first_feature
    int stop_feature
    # A group of sparse features has no bytes. Each row lists its cells that are not a zero's.
    const int64_t* row_starts
    const int32_t* cells

# The rows that a tree grows on: all of them, or a sample that has been copied out.
cdef struct View:
    Py_ssize_t n_rows
    int n_shards
    Group* groups
    const uint8_t** columns    # each byte's codes
    Py_ssize_t* strides        # between those
    const uint8_t* is_trained  # NULL if all are
    const double* weights      # NULL if all are 1
    int32_t* counts            # the rows that each stands for; NULL if just itself
    const void* gradients
    const void* curvatures     # NULL if all are 1
    bint is_single             # whether those two are float32

cdef struct Sums:
    double gradient
    double curvature
    double weight
    double n_rows

cdef struct Sample:
    View view
    double scale            # a row's chance is scale * weight * (|gradient| + floor * curvature)
    double floor
    double most_count
    int32_t* rows           # that were drawn, from the start of each shard
    Span spans[MAX_SHARDS]  # of each shard's among the copies
    ByteHop hops[MAX_BYTE_LEAVES]
    int n_hops
    uint8_t* leaves         # of all rows, numbered from left to right
    Sums* sums              # [shard][leaf]
    int32_t first_leaves[2 * MAX_BYTE_LEAVES]  # under each node
    double values[MAX_BYTE_LEAVES]
    int32_t places[MAX_BYTE_LEAVES]

# What leaves.pxi works on.
cdef struct Refit:
    const double* y
    double level
    double* values               # [score][node's place]
    int64_t* starts              # [shard][place], among the residuals
    pair[double, double]* residuals  # with their weights
    Sums* sums                   # [thread][place][copy]

cdef struct Table:
    const Feature* features
    int n_features
    int n_cells
    int n_bytes
    const uint8_t** bins  # of each dense feature, for all rows
    int n_dense           # features, after which the sparse ones come
    const int64_t* stored_starts  # of each of those, among the next two
    const int32_t* stored_rows
    const uint8_t* stored_bins
    int n_groups
    const uint8_t* interaction_groups  # [group][column]: those that a path may combine
    int n_interaction_groups
    int n_columns

cdef struct Rules:
    Py_ssize_t max_leaves
    Py_ssize_t max_depth
    Py_ssize_t min_leaf_rows
    int max_features  # searched in a node
    int max_columns   # on a path
    bint random_thresholds
    double l1
    double l2
    double level_l2   # added to a level's curvature when it is placed
    double min_curvature
    double min_gain
    double max_step   # of a leaf, before the rate
    double rate

cdef struct Split:
    double score  # see search.pxi
    double rival  # the best score that the thread has found in other groups
    Pair left
    int feature   # -1 for none
    int last_bin  # on the left, for a numeric feature
    bint missing_right
    uint8_t is_left[CODE_BITS]  # a bit for each bin of a categorical one

cdef struct Node:
    Pair total
    Split split
    double low   # the bounds that monotonic constraints set on its value
    double high
    double value
    double weight
    uint64_t seed
    int parent
    int left        # child, or 0 for a leaf; the right one comes next
    int depth
    int place       # breadth first
    Pair* cells     # room for its histogram, or NULL
    bint is_kept    # whether its histogram is there
    bint is_parted  # whether its children are ready to join the tree

# A node as the caller sees it. They lie breadth first: split s has children 2 s + 1 and 2 s + 2.
cdef struct Record:
    double value
    double weight
    double gain
    double low   # the bounds on its step
    double high
    int32_t feature
    int32_t last_bin
    uint8_t missing_right
    uint8_t is_left[CODE_BITS]

# One of a round's trees.
cdef struct Request:
    const void* gradients
    const void* curvatures
    bint is_single
    uint64_t seed
    double n_drawn    # about; or 0 for all rows
    double* scores    # that it adds to, or NULL
    int32_t* leaves   # where it writes each row's place instead
    Record* records
    int n_nodes       # 0 until it has grown
    double trust      # its gain on all rows, over that on its sample; NaN if a slope is not finite

# A thread's room to split one node, of any tree.
cdef struct Splitter:
    int thread
    Node* parted
    Node* built           # whose histogram comes from its rows
    Node* remainder       # whose histogram is what that leaves of the parent's; or NULL
    int n_slices          # of the built node's rows, or 1
    int n_threads         # that may be free to help
    int64_t work          # rows and cells read
    uint8_t goes_right[MAX_CODES]
    uint8_t* spread       # a sparse feature's bins, XOR its zero's; zero between steps
    uint8_t* is_allowed   # [built, remainder][feature]
    Split* found          # [built, remainder][group]
    double* rivals        # [thread][built, remainder], a cache line apart
    Pair* code_cells      # for the task in hand, and then for each slice; zero between steps
    int32_t* shuffled
    int32_t* path
    uint8_t* on_path

# A node's gain, and minus its turn in joining the tree, so that the earlier wins a tie.
ctypedef pair[double, int] Bid

cdef struct Heap:
    Bid* bids
    int size

# What other threads watch of a growing tree.
cdef cppclass Gate:
    atomic[int] is_locked
    atomic[int] stage  # see growth.pxi

# The room to grow one tree at a time.
cdef struct Booster:
    Table table
    Rules rules
    Team* team
    Splitter* leader
    Request* requests    # of the round
    bint is_constrained  # whether a value may be clipped
    bint can_sample
    uint64_t seed

    # rows.pxi. The rows are cut into shards, each with two lists: the rows that the tree grows on,
    # and those that only pass through it. A node has a span of each list.
    View all
    View* view
    int32_t* rows
    int32_t* spare
    Span* spans
    Pair* pairs  # for each row
    double sizes[MAX_SHARDS][2]
    Pair totals[MAX_SHARDS]
    double gradient_scale
    double curvature_scale
    int count_bits
    double* scores
    int32_t* leaves  # each row's place, where no score takes its value

    Slopes slopes
    Scored scored
    Sample sample
    Refit refit

    # growth.pxi. While a tree grows, these change only behind its gate.
    Gate* gate
    Node* nodes
    int n_made        # of the nodes
    int n_nodes       # that have joined the tree
    int32_t* joined   # those, in their turns
    Heap waiting      # leaves that have a split
    Heap claimed      # and those that a thread has taken up
    int n_running
    Pair** free_cells
    int n_free
    int64_t work      # rows and cells read since the last look for Ctrl-C
    int32_t* order    # the joined nodes, breadth first


cdef inline int64_t rows_in(const Booster* booster, Pair sums) noexcept nogil:
    return sums.rest & ((1LL << booster.count_bits) - 1)


cdef inline double curvature_in(const Booster* booster, Pair sums) noexcept nogil:
    return sums.rest >> booster.count_bits


cdef inline Pair difference(Pair whole, Pair part) noexcept nogil:
    return Pair(whole.gradient - part.gradient, whole.rest - part.rest)


cdef inline Span* spans_of(const Booster* booster, const Node* node) noexcept nogil:
    """[shard][trained, passing]"""
    return booster.spans + 2 * booster.view.n_shards * (node - booster.nodes)


cdef inline int64_t rows_listed(const Booster* booster, const Node* node) noexcept nogil:
    """Those that are read, where `rows_in` gives those that they stand for."""
    cdef const Span* spans = spans_of(booster, node)
    cdef int64_t shard, count = 0
    for shard in range(booster.view.n_shards):
        count += spans[2 * shard].stop - spans[2 * shard].start
    return count
