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
    int32_t low_row    # the rows whose values lie on either side of the threshold, or -1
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


cdef int32_t* winning_codes(Search* search, Split* split, Py_ssize_t* stride) noexcept nogil:
    """The node's codes of the split's feature, `stride` apart."""
    cdef int lane
    stride[0] = BATCH
    if split.feature >= search.table.matrix.n_features:
        code_combination(search, terms_of(search, split.feature), 0)
    elif search.table.column_starts != NULL:
        stride[0] = 1
        spread_column(search, split.feature)
    else:
        for lane in range(search.batch_size):
            if search.batch[lane] == split.feature:
                return search.codes + lane
        gather(search, &split.feature, 1)
    return search.codes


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


cdef bint partition(
    Search* search, Record* record, const int32_t* codes, Py_ssize_t stride,
    int32_t last_left, bint missing_left,
) noexcept nogil:
    """Move the left child's samples to the front, keeping their order. True if it is heavier."""
    cdef Sample* samples = search.node.samples
    cdef Sample* right = search.spare_samples
    cdef Sample sample
    cdef Py_ssize_t i, n_left = 0
    cdef int64_t left_weight = 0
    cdef uint32_t first_left = not missing_left, span = last_left - first_left, code
    cdef uint64_t is_left, entry, low = 0, high = UINT64_MAX
    cdef int32_t least = INT32_MAX
    for i in range(search.node.size):
        sample, code = samples[i], codes[i * stride]
        is_left = -<uint64_t> (code - first_left <= span)  # all ones or none: no branch to mispredict
        samples[n_left] = right[i - n_left] = sample
        n_left -= is_left
        left_weight += sample.weight & is_left
        entry = entry_of(code, sample.row)
        low = max(low, entry & is_left)
        high = min(high, (entry - entry_of(1, 0)) | is_left)  # a missing code wraps to the top
        least = min(least, <int32_t> code)
    memcpy(samples + n_left, right, (search.node.size - n_left) * sizeof(Sample))

    cdef bint left_is_heavier = 2 * left_weight > search.node.weight
    record.middle = record.start + n_left
    record.low_row = position_of(low) if code_of(low) > 0 else -1
    record.high_row = position_of(high) if code_of(high) >= 0 else -1
    record.missing_right = not (missing_left if least == 0 else left_is_heavier)
    return left_is_heavier


cdef void apply_split(Search* search, Record* record, Split* split) noexcept nogil:
    cdef bint is_oblique = split.feature >= search.table.matrix.n_features
    cdef int kind = NUMERIC if is_oblique else search.table.kinds[split.feature]
    cdef Py_ssize_t i, stride = 0
    cdef int32_t* codes = winning_codes(search, split, &stride)
    cdef int present, left_codes = split.code
    record.feature = split.feature
    if kind == NUMERIC:
        partition(search, record, codes, stride, split.code, split.missing_left)
        record.threshold = split.threshold
    else:
        present = code_sides(codes, search.node.size, kind, split.code)
        if partition(search, record, codes, stride, 1, split.missing_left):
            if kind == BY_SUBSET:
                left_codes |= ~present & ((1 << SUBSET_CODES) - 1)  # absent levels: heavier side
        record.threshold = left_codes >> 1 if kind == BY_SUBSET else split.code - 1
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
