# Split one node: describe it, search its candidates, and partition its samples.

# A node of the growing tree.
cdef struct Record:
    int32_t start      # its samples are start:stop, and the left child's are start:middle
    int32_t middle
    int32_t stop
    int32_t depth
    int32_t child      # the left child's record, with the right one next; 0 in a leaf
    int32_t n_varying  # no more features than this vary in it
    int32_t feature
    int32_t low_row    # the rows nearest to the threshold, on either side
    int32_t high_row
    bint missing_right
    double threshold   # NaN until it is worked out from those rows
    double decrease
    uint64_t seed


cdef int search_candidates(Search* search, Record* record) except -1 nogil:
    cdef bint is_sparse = search.table.column_starts != NULL
    search.n_kept = search.worst_kept = search.batch_size = 0
    search.floor = -INFINITY
    if is_sparse and not search.rules.n_terms:
        return search_sparse(search)
    if is_sparse:
        record.n_varying = list_varying_sparse(search)
    else:
        record.n_varying = list_varying_dense(search, record.n_varying)
    if record.n_varying == 0:
        return 0
    if search.rules.n_terms:
        search_oblique(search, record.n_varying)
        if search.n_kept:
            return 0
    # Combinations cannot tell a missing value from the mean, which a single feature can.
    return search_sparse(search) if is_sparse else search_dense(search, record.n_varying)


cdef int lane_of_winner(Search* search, Split* split) noexcept nogil:
    """Make sure that `search.codes` has the split's feature, and return its lane."""
    cdef int lane, found = -1
    if split.feature >= search.table.matrix.n_features:
        code_combination(search, terms_of(search, split.feature), 0)
        split.threshold = threshold_between(search, split.code)
    elif search.table.column_starts != NULL:
        spread_column(search, split.feature)
    else:
        for lane in range(search.batch_size):
            found = lane if search.batch[lane] == split.feature else found
        if found < 0:
            gather(search, &split.feature, 1)
    return max(found, 0)


cdef int code_sides(int32_t* codes, int size, int kind, int32_t chosen) noexcept nogil:
    """Recode levels as 1 for left and 2 for right. Return the codes of a subset split, as bits."""
    cdef Py_ssize_t i
    cdef int code, is_left, present = 0
    for i in range(size):
        code = codes[i * BATCH]
        if kind == BY_SUBSET:
            present |= 1 << code
            is_left = (chosen >> code) & 1
        else:
            is_left = code == chosen
        codes[i * BATCH] = (2 - is_left) * (code != 0)
    return present


cdef inline void partition(
    Search* search, Record* record, int lane, Py_ssize_t stride, int32_t last_left
) noexcept nogil:
    """Move the left child's samples to the front, keeping their order. See sifting.h."""
    cdef Sample* samples = search.node.samples
    cdef Sample* end = samples + search.node.size
    cdef const int32_t* codes = search.codes
    cdef char* right = <char*> search.spare_samples
    cdef Parting parting
    start_parting(&parting, lane, stride)
    while end - samples > PARTED_ROWS:
        part_rows(&parting, <char*> samples, PARTED_ROWS, codes, last_left, right)
        samples, codes = samples + <int> PARTED_ROWS, codes + PARTED_ROWS * stride
    part_rows(&parting, <char*> samples, end - samples, codes, last_left, right)
    memcpy(<char*> end - parting.right_bytes, right, parting.right_bytes)
    record.middle = record.stop - parting.right_bytes // sizeof(Sample)
    record.low_row = position_of(least_key(&parting))
    record.high_row = position_of(greatest_key(&parting))


cdef inline bint is_left_heavier(const Node* node, int n_left) noexcept nogil:
    if 2 * n_left < node.size:  # add up whichever side has fewer rows
        return 2 * weight_of(node.samples, n_left) > node.weight
    return 2 * weight_of(node.samples + n_left, node.size - n_left) < node.weight


cdef void apply_split(Search* search, Record* record, Split* split) noexcept nogil:
    cdef bint is_oblique = split.feature >= search.table.matrix.n_features
    cdef int kind = NUMERIC if is_oblique else search.table.kinds[split.feature]
    cdef int absent, present = 0, lane = lane_of_winner(search, split)
    cdef Py_ssize_t i, stride = BATCH if is_oblique or search.table.column_starts == NULL else 1
    cdef int32_t* codes = search.codes + lane
    cdef bint has_missing = search.least[lane] == 0
    if kind != NUMERIC:
        present = code_sides(codes, search.node.size, kind, split.code)
    if has_missing and not split.missing_left:
        for i in range(search.node.size):
            codes[i * stride] = codes[i * stride] if codes[i * stride] else LAST_CODE
    partition(search, record, lane, stride, split.code if kind == NUMERIC else 1)

    # What the node never saw, missing values or levels of a subset split, follows the weight.
    cdef bint left_is_heavier = is_left_heavier(&search.node, record.middle - record.start)
    record.feature, record.threshold = split.feature, split.threshold
    record.missing_right = not (split.missing_left if has_missing else left_is_heavier)
    if kind == BY_SUBSET:
        absent = ~present & ((1 << SUBSET_CODES) - 1)
        record.threshold = (split.code | absent * left_is_heavier) >> 1
    elif kind != NUMERIC:
        record.threshold = split.code - 1
    if search.positions != NULL:
        for i in range(record.start, record.stop):
            search.positions[search.all_samples[i].row] = i


cdef int split_node(Search* search, Record* record, double min_decrease) except -1 nogil:
    """Find the node's split and partition its samples. Return 0 if it is to be a leaf."""
    cdef const Rules* rules = &search.rules
    cdef Node* node = &search.node
    node.samples = search.all_samples + record.start
    node.size = record.stop - record.start
    if record.depth >= rules.max_depth or node.size < rules.min_split_rows:
        return 0
    if rules.criterion == SQUARED_ERROR:
        if not describe_targets(node, search.table.targets, search.projections):
            return 0
    elif not describe_classes(node, rules.criterion):
        return 0
    node.seed = node.random = record.seed

    search_candidates(search, record)
    if search.n_kept == 0:
        return 0
    cdef Split* split = search.kept
    if search.n_kept > 1:
        split += random_below(&node.random, search.n_kept)
    record.decrease = max(split.gain * node.to_decrease, 0)
    if record.decrease < min_decrease:
        return 0
    apply_split(search, record, split)
    poll(search, node.size)
    return 1
