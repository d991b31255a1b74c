# Candidates from a sparse table, at a cost that follows the stored values.
#
# Sparse trees grow long chains, in which a split takes a few rows off a large node. So each
# feature's totals over a node's stored values are kept, and passed on to the larger child by taking
# away the smaller one's rows. They show which features vary, and rule most out with no look at the
# column.

cdef enum:
    LOOKUP_COST = 16  # finding a row in a column costs about as much as passing this many by
    MAX_CLASS_TOTALS = 1 << 22


cdef allocate_sparse(Search* search, Scratch scratch):
    cdef SparseIndex* index = &search.sparse
    cdef const Table* table = &search.table
    cdef Py_ssize_t feature, i, n_features = table.matrix.n_features
    index.positions = <int32_t*> scratch.take(table.matrix.n_rows, sizeof(int32_t))
    index.is_usable = <uint8_t*> scratch.take(n_features, 1)
    index.is_positive = <uint8_t*> scratch.filled(n_features, 1, True)
    index.n_stored = <int32_t*> scratch.filled(n_features, sizeof(int32_t))
    index.listed = <int32_t*> scratch.take(n_features, sizeof(int32_t))
    cdef Py_ssize_t n_totals = n_features * search.target.n_labels
    if search.whole.class_ends and n_totals <= MAX_CLASS_TOTALS:
        index.by_class = <Amount*> scratch.filled(n_totals, sizeof(Amount))
    for feature in range(n_features):
        for i in range(table.column_starts[feature], table.column_starts[feature + 1]):
            index.is_positive[feature] &= table.column_codes[i] > table.zero_code


cdef void note_positions(SparseIndex* index, const Bag* bag, int start, int stop) noexcept nogil:
    cdef int32_t* positions = index.positions
    cdef const int32_t* rows = bag.samples.rows
    cdef int i
    for i in range(start, stop):
        positions[rows[i]] = i


cdef void forget_totals(Search* search) noexcept nogil:
    cdef SparseIndex* index = &search.sparse
    cdef Py_ssize_t i, label, feature, n_labels = search.target.n_labels if index.by_class else 0
    for i in range(index.n_listed):
        feature = index.listed[i]
        index.n_stored[feature] = 0
        for label in range(n_labels):
            index.by_class[feature * n_labels + label] = 0
    index.start = index.stop = index.n_listed = 0
    index.blind_work = 0


cdef void start_sparse_tree(Search* search) noexcept nogil:
    cdef SparseIndex* index = &search.sparse
    cdef const Bag* bag = &search.bag
    cdef int i
    forget_totals(search)
    memset(index.positions, 0xFF, search.table.matrix.n_rows * sizeof(int32_t))
    note_positions(index, bag, 0, bag.size)
    memcpy(search.pool.shuffled, bag.features, bag.n_features * sizeof(int32_t))
    memset(index.is_usable, False, search.table.matrix.n_features)
    for i in range(bag.n_features):
        index.is_usable[bag.features[i]] = True


cdef inline void add_to_totals(Search* search, int start, int stop, int sign) noexcept nogil:
    """Add some of the bag's samples, or take them away."""
    cdef SparseIndex index = search.sparse
    cdef const Matrix* matrix = &search.table.matrix
    cdef const int32_t* features = matrix.features
    cdef Py_ssize_t i, j, row, first, last, n_labels = search.target.n_labels
    cdef Amount* of_class
    cdef Amount weight
    for i in range(start, stop):
        row = search.bag.samples.rows[i]
        first, last = matrix.row_starts[row], matrix.row_starts[row + 1]
        for j in range(first, last):
            if sign > 0:
                index.listed[index.n_listed] = features[j]
                index.n_listed += index.n_stored[features[j]] == 0
            index.n_stored[features[j]] += sign
        if index.by_class:
            of_class = index.by_class + search.target.labels[row]
            weight = sign * search.bag.samples.weights[i]
            for j in range(first, last):
                of_class[features[j] * n_labels] += weight
    search.sparse.n_listed = index.n_listed


cdef bint total_node(Search* search, bint must) noexcept nogil:
    """Bring the totals to the node, unless blind draws are cheaper.

    Totalling reads the node's v stored values. Blind draws find a varying feature about v / p of
    the time, and each reads a column of V / p: F V / v values for F features. Once they have read
    as much as totalling would, it pays for the chain that follows.
    """
    cdef SparseIndex* index = &search.sparse
    cdef const Matrix* matrix = &search.table.matrix
    cdef int size = search.node.size, start = search.node.samples.rows - search.bag.samples.rows
    cdef int stop = start + size
    cdef double stored = matrix.row_starts[matrix.n_rows], in_node = stored * size / matrix.n_rows
    if index.start <= start and stop <= index.stop and index.stop - index.start <= 2 * size:
        add_to_totals(search, index.start, start, -1)
        add_to_totals(search, stop, index.stop, -1)
    elif must or in_node <= max(index.blind_work, search.rules.max_features * stored / in_node):
        forget_totals(search)
        add_to_totals(search, start, stop, 1)
    else:
        return False
    index.start, index.stop = start, stop
    return True


cdef int load_column(Search* search, int feature) noexcept nogil:
    """List the node's stored values of a feature in `search.column`, and count them."""
    cdef const Table* table = &search.table
    cdef const int32_t* codes = table.column_codes
    cdef Py_ssize_t index, start = table.column_starts[feature]
    cdef Py_ssize_t stop = table.column_starts[feature + 1]
    cdef int32_t position, first = search.node.samples.rows - search.bag.samples.rows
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
            index = find_sorted(rows, start, stop, search.node.samples.rows[position])
            if index >= 0:
                entries[size] = entry_of(codes[index], position)
                size += 1
    return size


cdef bint column_varies(const Search* search, int size) noexcept nogil:
    cdef const Entry* entries = search.column.entries
    if size < search.node.size:
        return size > 0
    return count_run(entries, entries + size, code_of(entries[0])) < size


cdef int list_varying_sparse(Search* search) noexcept nogil:
    """Put the features that vary in the node into the pool, and count them."""
    cdef const SparseIndex* index = &search.sparse
    cdef int i, feature, count = 0
    total_node(search, True)
    for i in range(index.n_listed):
        search.pool.drawn[count] = feature = index.listed[i]
        if index.n_stored[feature] and index.is_usable[feature]:
            count += (
                index.n_stored[feature] < search.node.size
                or column_varies(search, load_column(search, feature))
            )
    return count


cdef inline bint screens_columns(const Search* search) noexcept nogil:
    cdef const Node* node = search.node
    return (
        scores_in_lanes(search) and not search.rules.random_thresholds and not node.is_constrained
        and node.class_ends != NULL and node.min_leaf_rows == 1 and 3 * node.n_slots <= MAX_CELLS
    )


cdef inline void add_to_screen(Search* search, int feature, int size) noexcept nogil:
    """Give a column a lane, with its zeros in bin 1 and its stored rows in bin 2. Those are listed
    in `search.column`, or if `size` is -1, they are in the totals."""
    cdef const Node* node = search.node
    cdef Py_ssize_t i, slot, position, stride = node.n_slots * LANES
    cdef Amount* zeros = search.histogram.cells + stride + search.batch.size
    cdef Amount* stored = zeros + stride
    cdef Py_ssize_t label, first = <Py_ssize_t> feature * search.target.n_labels
    for slot in range(node.n_slots):
        label = search.target.labels[node.samples.rows[node.class_ends[slot] - 1]]
        stored[slot * LANES] = search.sparse.by_class[first + label] if size < 0 else 0
    for i in range(size):
        position = position_of(search.column.entries[i])
        stored[node.samples.labels[position] * LANES] += node.samples.weights[position]
    for slot in range(node.n_slots):
        zeros[slot * LANES] = node.totals[slot] - stored[slot * LANES]
    search.batch.features[search.batch.size] = feature
    search.batch.size += 1
    if search.batch.size == LANES:
        search_promising(search)


cdef void search_promising(Search* search) noexcept nogil:
    """Score each waiting column's zeros against its other values. Most have so few of those that
    no split among them could win, and need no sorting."""
    cdef Bins bins
    cdef Scan scan
    cdef int feature, lanes = first_lanes(search.batch.size)
    use_channels(search.node, &bins, True)
    bins.count, bins.missing_lanes, bins.shared_lanes = 3, 0, lanes
    aim_scan(&scan, search, &bins, 1, False)
    cdef Winner winner = find_winner(search, &scan, lanes)
    if winner.lane >= 0:
        feature = search.batch.features[winner.lane]
        offer_scored(search, winner.gain, feature, search.table.zero_code, False, NAN)
    lanes = bound_bins(search, &bins, False)
    while lanes:
        feature, lanes = search.batch.features[lowest_bit(lanes)], lanes & (lanes - 1)
        search_by_sorting(search, feature, load_column(search, feature))
    search.batch.size = 0


cdef inline int draw_listed(Search* search, int n_drawn) noexcept nogil:
    """The next feature that has stored values in the node, or -1. It drops the others."""
    cdef SparseIndex* index = &search.sparse
    cdef int feature
    while n_drawn < index.n_listed:
        feature = draw_into_place(index.listed, n_drawn, index.n_listed, &search.node.random)
        if index.n_stored[feature]:
            return feature
        index.n_listed -= 1
        index.listed[n_drawn] = index.listed[index.n_listed]
    return -1


cdef int search_sparse(Search* search) except -1 nogil:
    cdef SparseIndex* index = &search.sparse
    cdef const int32_t* starts = search.table.column_starts
    cdef int32_t* shuffled = search.pool.shuffled
    cdef bint has_totals = total_node(search, False), screens = screens_columns(search)
    cdef bint is_screened
    cdef int size, feature, n_drawn = 0, n_searched = 0, n_features = search.bag.n_features
    cdef int n_wanted = 1 if has_one_split(search) else search.rules.max_features
    search.batch.size = 0
    while n_searched < n_wanted and (has_totals or n_drawn < n_features):
        if has_totals:
            feature = draw_listed(search, n_drawn)
            if feature < 0:
                break
        else:
            feature = draw_into_place(shuffled, n_drawn, n_features, &search.node.random)
            index.blind_work += LOOKUP_COST + starts[feature + 1] - starts[feature]
        n_drawn += 1
        if not index.is_usable[feature]:
            continue

        is_screened, size = screens and index.is_positive[feature], -1
        if not (
            is_screened and has_totals and index.by_class
            and index.n_stored[feature] < search.node.size
        ):
            size = load_column(search, feature)
            poll(search, size + 1)
            if not column_varies(search, size):
                continue
        n_searched += 1
        if is_screened:
            add_to_screen(search, feature, size)
        else:
            search_column(search, feature, size)
    if search.batch.size:
        search_promising(search)
    return 0


cdef void spread_column(Search* search, int feature, int32_t* keys) noexcept nogil:
    cdef const Entry* entries = search.column.entries
    cdef int32_t i, zero_code = search.table.zero_code
    for i in range(search.node.size):
        keys[i] = zero_code
    for i in range(load_column(search, feature)):
        keys[position_of(entries[i])] = code_of(entries[i])
