# Write a grown tree out as plain arrays, in breadth-first order. The children of split number s are
# nodes 2 s + 1 and 2 s + 2.

cdef enum:
    SPLITS_AHEAD = 8  # between a prefetch and its use

cdef struct Written:
    uint8_t* is_split   # for each node
    uint32_t* tests     # for each split
    double* thresholds
    Term* terms
    double* decreases   # for each feature
    int32_t* leaves     # for each row of the table


cdef inline double middle_of(double low, double high) noexcept nogil:
    cdef double middle = low / 2 + high / 2  # halved first: no overflow
    return middle if low <= middle < high else low


cdef inline double storable(double threshold, const Table* table) noexcept nogil:
    """For a float32 table, round down to float32, which sends every value the same way."""
    return round_down(threshold) + 0.0 if table.matrix.single else threshold


cdef inline double value_beside(const Search* search, int feature, int32_t side) noexcept nogil:
    """Of a record's `low` or `high`."""
    cdef const Table* table = &search.table
    if not is_column(search, feature):
        return side
    if is_sparse(table):
        return stored_value(&table.values, side - 1)
    if table.fields[feature].is_coarse:
        return value_at(&table.matrix, side, feature)
    return stored_value(&table.values, table.fields[feature].values + side - 1)


cdef inline double threshold_of(
    const Search* search, const Record* record, bint left_is_heavier
) noexcept nogil:
    if record.threshold == record.threshold:
        return record.threshold
    if kind_of(search, record.feature) == BY_SUBSET:
        return (record.low | (record.high if left_is_heavier else 0)) >> 1
    cdef double high = value_beside(search, record.feature, record.high)
    cdef double middle = middle_of(value_beside(search, record.feature, record.low), high)
    if search.table.matrix.single:
        return storable(middle, &search.table)
    # A float32 makes nodes of half the size, so take the next one up if it is near the middle.
    # Up, so that a value in the very middle goes left even for a tool that rounds it to float32.
    cdef float near = round_up(middle)
    return near if near - middle <= (high - middle) / 2 and near < high else middle


cdef inline void prefetch_values(const Search* search, const Record* record) noexcept nogil:
    cdef const Matrix* X = &search.table.matrix
    cdef Py_ssize_t width = 4 if X.single else 8
    cdef const char* column = <const char*> X.values + record.feature * width
    if record.threshold != record.threshold and is_coarse(search, record.feature):
        prefetch(column + record.low * X.n_features * width)
        prefetch(column + record.high * X.n_features * width)


cdef const Amount* total_weights(Search* search) noexcept nogil:
    """The weight of the bag's samples before each."""
    cdef const Amount* weights = search.bag.samples.weights
    cdef Amount* before = search.parting.right.weights
    cdef Amount total = 0
    cdef Py_ssize_t i
    for i in range(search.bag.size):
        before[i], total = total, total + weights[i]
    before[search.bag.size] = total
    return before


cdef void write_leaves(
    const Search* search, const int32_t* leaf_from, int32_t* leaves
) noexcept nogil:
    """`leaf_from` has each leaf at its first sample, and -1 at its others."""
    cdef const int32_t* rows = search.bag.samples.rows
    cdef int32_t leaf = 0
    cdef Py_ssize_t i
    memset(leaves, 0xFF, search.table.matrix.n_rows * sizeof(int32_t))
    for i in range(search.bag.size):
        leaf = leaf_from[i] + ((leaf + 1) & (leaf_from[i] >> 31))  # unchanged at -1; no branch
        leaves[rows[i]] = leaf


cdef int write_tree(Search* search, const Growth* growth, int n_splits, Written out) noexcept nogil:
    """Return the number of combinations, which are numbered in order from the first."""
    cdef const Amount* before = total_weights(search)
    cdef int32_t* leaf_from = search.parting.keys
    cdef const Record* record
    cdef const Term* terms
    cdef Py_ssize_t split, i, n_terms = search.rules.n_terms
    cdef int feature, n_combinations = 0
    cdef bint left_is_heavier, missing_right
    memset(leaf_from, 0xFF, search.bag.size * sizeof(int32_t))
    memset(out.decreases, 0, search.table.matrix.n_features * sizeof(double))
    out.is_split[0], leaf_from[0] = n_splits > 0, 0
    for split in range(n_splits):
        if split + 2 * SPLITS_AHEAD < n_splits:
            prefetch(&growth.records[growth.order[split + 2 * SPLITS_AHEAD]].decrease)
            if search.table.has_coarse:
                prefetch_values(search, &growth.records[growth.order[split + SPLITS_AHEAD]])
        record = &growth.records[growth.order[split]]
        for i in range(2):
            out.is_split[2 * split + 1 + i] = record.children[i] != 0
        leaf_from[record.start], leaf_from[record.middle] = 2 * split + 1, 2 * split + 2

        feature = record.feature
        if feature < first_combination(search):
            out.decreases[column_under(search, feature)] += record.decrease
        else:
            terms = growth.terms + growth.order[split] * n_terms
            for i in range(n_terms):
                out.decreases[column_under(search, terms[i].feature)] += record.decrease / n_terms
            memcpy(out.terms + n_combinations * n_terms, terms, n_terms * sizeof(Term))
            feature = first_combination(search) + n_combinations
            n_combinations += 1

        left_is_heavier = (
            before[record.middle] - before[record.start]
            > before[record.stop] - before[record.middle]
        )
        missing_right = not left_is_heavier if record.missing == TO_HEAVIER else record.missing
        out.tests[split] = test_of(feature, missing_right)
        out.thresholds[split] = threshold_of(search, record, left_is_heavier)
    write_leaves(search, leaf_from, out.leaves)
    for i in range(search.table.matrix.n_features):
        out.decreases[i] /= search.bag.weight
    return n_combinations
