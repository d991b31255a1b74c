# Candidates from a sparse table, at a cost that follows the stored values. The table is read
# by rows to list a small node's features, and by columns to search one.

cdef enum:
    LOOKUP_COST = 16  # finding a row in a column costs about as much as passing this many by


cdef allocate_sparse(SparseIndex* index, const Matrix* matrix, Scratch scratch):
    index.positions = <int32_t*> scratch.take(matrix.n_rows, sizeof(int32_t))
    index.seen = <int32_t*> scratch.take(matrix.n_features, sizeof(int32_t))
    index.shuffled = <int32_t*> scratch.take(matrix.n_features, sizeof(int32_t))
    index.first_values = <double*> scratch.take(matrix.n_features, sizeof(double))


cdef void note_positions(SparseIndex* index, const Bag* bag, int start, int stop) noexcept nogil:
    cdef int i
    for i in range(start, stop):
        index.positions[bag.samples[i].row] = i


cdef void start_sparse_tree(
    SparseIndex* index, const Matrix* matrix, const Bag* bag
) noexcept nogil:
    cdef int i
    memset(index.positions, 0xFF, matrix.n_rows * sizeof(int32_t))
    note_positions(index, bag, 0, bag.size)
    memset(index.seen, 0xFF, matrix.n_features * sizeof(int32_t))
    for i in range(bag.n_features):
        index.seen[bag.features[i]] = 0
        index.shuffled[i] = bag.features[i]


cdef int list_varying_sparse(Search* search) noexcept nogil:
    """Put the features that vary in the node into the pool, and count them.

    `seen` is -1 for a feature that this tree may not use, and 0 for the others between calls.
    """
    cdef const Matrix* matrix = &search.table.matrix
    cdef int32_t* seen = search.sparse.seen
    cdef int32_t row, index, feature
    cdef double value, first
    cdef int i, n_stored = 0, count = 0
    for i in range(search.node.size):
        row = search.node.samples[i].row
        for index in range(matrix.row_starts[row], matrix.row_starts[row + 1]):
            feature, value = matrix.features[index], stored_value(matrix, index)
            if seen[feature] == 0:
                search.batch.pool[n_stored] = feature
                search.sparse.first_values[feature] = value
                n_stored += 1
                seen[feature] = 1
            elif seen[feature] > 0:
                first = search.sparse.first_values[feature]
                seen[feature] += value == first or (value != value and first != first)
    for i in range(n_stored):
        feature = search.batch.pool[i]
        search.batch.pool[count] = feature
        count += seen[feature] < search.node.size  # else every row stores the same value
        seen[feature] = 0
    return count


cdef int load_column(Search* search, int feature) noexcept nogil:
    """List the node's stored values of a feature in `search.column`, and count them."""
    cdef const Table* table = &search.table
    cdef const int32_t* codes = <const int32_t*> table.codes
    cdef Py_ssize_t index, start = table.column_starts[feature]
    cdef Py_ssize_t stop = table.column_starts[feature + 1]
    cdef int32_t position, first = search.node.samples - search.bag.samples
    cdef const int32_t* positions = search.sparse.positions
    cdef const int32_t* rows = table.column_rows
    cdef Entry* entries = search.column.entries
    cdef Py_ssize_t size = 0, n_rows = search.node.size
    if stop - start <= LOOKUP_COST * n_rows:
        for index in range(start, stop):
            position = positions[rows[index]] - first
            entries[size] = entry_of(codes[index], position)
            size += <uint32_t> position < n_rows
    else:
        for position in range(search.node.size):
            index = find_sorted(rows, start, stop, search.node.samples[position].row)
            if index >= 0:
                entries[size] = entry_of(codes[index], position)
                size += 1
    return size


cdef bint column_varies(const Search* search, int size) noexcept nogil:
    cdef int i
    if size < search.node.size:
        return size > 0
    for i in range(1, size):
        if code_of(search.column.entries[i]) != code_of(search.column.entries[0]):
            return True
    return False


cdef bint is_cheaper_to_list(const Search* search) noexcept nogil:
    """Listing reads the node's v stored values. Blind draws find a varying feature about
    v / p of the time, and each reads a column of V / p: F V / v values for F features."""
    cdef const Matrix* matrix = &search.table.matrix
    cdef double stored = matrix.row_starts[matrix.n_rows]
    cdef double in_node = stored * search.node.size / matrix.n_rows
    return 4 * in_node * in_node <= search.rules.max_features * stored


cdef bint total_stored(Search* search, int lane, int size) noexcept nogil:
    """Put the column's unstored rows into bin 1 of a lane, and its stored ones into bin 2. False
    if the zeros are not below all the others."""
    cdef const Node* node = &search.node
    cdef const Entry* entries = search.column.entries
    cdef int i, slot, stride = node.n_slots * BATCH, least = INT32_MAX
    cdef int64_t* zeros = search.histogram.cells + stride + lane
    cdef int64_t* stored = zeros + stride
    cdef Addend addend
    for slot in range(node.n_slots):
        stored[slot * BATCH] = 0
    for i in range(size):
        addend = node.addends[position_of(entries[i])]
        stored[addend.slot * BATCH] += addend.amount
        least = min(least, code_of(entries[i]))
    for slot in range(node.n_slots):
        zeros[slot * BATCH] = <int64_t> node.totals[slot] - stored[slot * BATCH]
    return least > search.table.zero_code


cdef void search_promising(Search* search) noexcept nogil:
    """Score each waiting column's zeros against its other values. Most have so few of those that
    no split among them could win, and need no sorting."""
    cdef Bins bins
    cdef int lane, feature, lanes
    bins.count, bins.n_channels, bins.n_lanes = 3, search.node.n_slots, search.batch.size
    bins.ranked, bins.missing_lanes, bins.coarse_lanes = False, 0, (1 << bins.n_lanes) - 1
    for lane in range(BATCH):
        bins.low[lane], bins.shift[lane] = search.table.zero_code, 0
    score_bins(search, &bins, False)
    lanes = bound_bins(search, &bins, False)
    while lanes:
        feature = search.batch.features[lowest_bit(lanes)]
        lanes &= lanes - 1
        search_by_sorting(search, feature, load_column(search, feature))
    search.batch.size = 0


cdef inline bint screens_columns(const Search* search) noexcept nogil:
    cdef const Node* node = &search.node
    return (
        scores_in_lanes(search) and not search.rules.random_thresholds and not node.is_constrained
        and count_channels(node) == node.n_slots and 3 * node.n_slots <= MAX_CELLS
    )


cdef int search_sparse(Search* search) except -1 nogil:
    cdef int32_t* pool = search.sparse.shuffled
    cdef int size, feature, n_drawn = 0, n_searched = 0, count = search.bag.n_features
    cdef bint screens = screens_columns(search)
    search.batch.size = 0
    if is_cheaper_to_list(search):
        pool, count = search.batch.pool, list_varying_sparse(search)
    while n_drawn < count and n_searched < search.rules.max_features:
        feature = draw_into_place(pool, n_drawn, count, &search.node.random)
        n_drawn += 1
        size = load_column(search, feature)
        poll(search, size + 1)
        if not column_varies(search, size):
            continue
        n_searched += 1
        if screens and total_stored(search, search.batch.size, size):
            search.batch.features[search.batch.size] = feature
            search.batch.size += 1
            if search.batch.size == BATCH:
                search_promising(search)
        else:
            search_column(search, feature, size)
    if search.batch.size:
        search_promising(search)
    return 0


cdef void spread_column(Search* search, const Split* split) noexcept nogil:
    """Write a split's code for every row of the node into the batch, one after another. A drawn
    threshold has no code, so there they are 1 for left and 2 for right."""
    cdef const Entry* entries = search.column.entries
    cdef Batch* batch = &search.batch
    cdef bint is_drawn = split.threshold == split.threshold
    cdef int32_t i, size = load_column(search, split.feature)
    cdef int32_t code = 1 + (split.threshold < 0) if is_drawn else search.table.zero_code
    for i in range(search.node.size):
        batch.codes[i] = code
    batch.least[0] = code
    for i in range(size):
        code = code_of(entries[i])
        if is_drawn and code:
            code = 1 + (value_of(search, split.feature, entries[i]) > split.threshold)
        batch.codes[position_of(entries[i])], batch.least[0] = code, min(batch.least[0], code)
