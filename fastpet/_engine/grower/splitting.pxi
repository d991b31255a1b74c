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

# Where the codes of the chosen split's feature lie in the batch, and the last that goes left.
cdef struct Chosen:
    int lane
    int stride
    int32_t last_left


cdef int search_candidates(Search* search, Record* record) except -1 nogil:
    cdef bint sparse = is_sparse(&search.table)
    forget_splits(&search.best)
    search.batch.size = 0
    if sparse and not search.rules.n_terms:
        return search_sparse(search)
    if sparse:
        record.n_varying = list_varying_sparse(search)
    else:
        record.n_varying = list_varying_dense(search, record.n_varying)
    if record.n_varying == 0:
        return 0
    if search.rules.n_terms:
        search_oblique(search, record.n_varying)
        if search.best.n_kept:
            return 0
        if search.orders.count:
            list_varying_dense(search, record.n_varying)  # back into order
    # Combinations cannot tell a missing value from the mean, which a single feature can.
    if sparse:
        return search_sparse(search)
    search_dense(search, record.n_varying, search.orders.count > 0)
    if search.best.n_kept or not search.orders.count:
        return 0
    # Levels that tie in every order can still be told apart one against the rest.
    return search_dense(search, list_varying_dense(search, record.n_varying), False)


cdef Chosen load_chosen(Search* search, Split* split) noexcept nogil:
    cdef bint is_drawn = split.threshold == split.threshold
    cdef bint has_keys
    cdef int lane, found = -1
    if split.feature >= first_combination(search):
        code_combination(search, terms_of(search, split.feature), 0)
        split.threshold = threshold_between(search, split.code)
        return Chosen(0, BATCH, split.code)
    if is_sparse(&search.table):
        spread_column(search, split)
        return Chosen(0, 1, 1 if is_drawn else split.code)
    for lane in range(search.batch.size):
        found = lane if search.batch.features[lane] == split.feature else found
    if is_drawn:
        has_keys = scores_in_lanes(search) and split.feature < search.table.matrix.n_features
        code_by_threshold(search, split, found if has_keys else -1)
        return Chosen(0, 1, 1)
    if found < 0:
        gather(search, &split.feature, 1)
    return Chosen(max(found, 0), BATCH, split.code)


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


cdef inline void partition(Search* search, Record* record, Chosen chosen) noexcept nogil:
    """Move the left child's samples to the front, keeping their order. See vectors/sifting.h."""
    cdef Sample* samples = search.node.samples
    cdef Sample* end = samples + search.node.size
    cdef const int32_t* codes = search.batch.codes
    cdef char* right = <char*> search.bag.spare
    cdef Parting parting
    start_parting(&parting, chosen.lane, chosen.stride)
    while end - samples > PARTED_ROWS:
        part_rows(&parting, <char*> samples, PARTED_ROWS, codes, chosen.last_left, right)
        samples, codes = samples + <int> PARTED_ROWS, codes + PARTED_ROWS * chosen.stride
    part_rows(&parting, <char*> samples, end - samples, codes, chosen.last_left, right)
    memcpy(<char*> end - parting.right_bytes, right, parting.right_bytes)
    record.middle = record.stop - parting.right_bytes // sizeof(Sample)
    record.low_row = position_of(least_key(&parting))
    record.high_row = position_of(greatest_key(&parting))


cdef inline bint is_left_heavier(const Node* node, int n_left) noexcept nogil:
    if 2 * n_left < node.size:  # add up whichever side has fewer rows
        return 2 * weight_of(node.samples, n_left) > node.weight
    return 2 * weight_of(node.samples + n_left, node.size - n_left) < node.weight


cdef void apply_split(Search* search, Record* record, Split* split) noexcept nogil:
    cdef bint is_oblique = split.feature >= first_combination(search)
    cdef int kind = kind_of(search, split.feature)
    cdef Chosen chosen = load_chosen(search, split)
    cdef int32_t* codes = search.batch.codes + chosen.lane
    cdef bint has_missing = search.batch.least[chosen.lane] == 0
    cdef int absent, present = 0
    cdef Py_ssize_t i, stride = chosen.stride
    if kind != NUMERIC:
        present, chosen.last_left = code_sides(codes, search.node.size, kind, split.code), 1
    if has_missing and not split.missing_left:
        for i in range(search.node.size):
            codes[i * stride] = codes[i * stride] if codes[i * stride] else LAST_CODE
    partition(search, record, chosen)

    # What the node never saw, missing values or levels of a subset split, follows the weight.
    cdef bint left_is_heavier = is_left_heavier(&search.node, record.middle - record.start)
    record.feature, record.threshold = split.feature, split.threshold
    record.missing_right = not (split.missing_left if has_missing else left_is_heavier)
    if kind == BY_SUBSET:
        absent = ~present & ((1 << SUBSET_CODES) - 1)
        record.threshold = (split.code | absent * left_is_heavier) >> 1
    elif kind != NUMERIC:
        record.threshold = split.code - 1
    elif not is_oblique:
        record.threshold = storable(split.threshold, &search.table)
    if is_sparse(&search.table):
        note_positions(&search.sparse, &search.bag, record.start, record.stop)


cdef inline double storable(double threshold, const Table* table) noexcept nogil:
    """For a float32 table, round down to float32, which sends every value the same way."""
    cdef float rounded = <float> threshold
    if not table.matrix.single:
        return threshold
    return nextafterf(rounded, -INFINITY) if rounded > threshold else rounded


cdef int split_node(Search* search, Record* record) except -1 nogil:
    """Find the node's split and partition its samples. Return 0 if it is to be a leaf."""
    cdef const Rules* rules = &search.rules
    cdef Node* node = &search.node
    node.samples = search.bag.samples + record.start
    node.size = record.stop - record.start
    node.seed = node.random = record.seed
    if record.depth >= rules.max_depth or node.size < rules.min_split_rows:
        return 0
    if not search.criterion.describe(node, search.room, &search.target):
        return 0

    search_candidates(search, record)
    if search.best.n_kept == 0:
        return 0
    cdef Split* split = search.best.kept
    if search.best.n_kept > 1:
        split += random_below(&node.random, search.best.n_kept)
    record.decrease = max(split.gain * node.to_decrease, 0)
    if record.decrease < rules.min_decrease * search.bag.weight * (1 - 1e-12):
        return 0
    apply_split(search, record, split)
    poll(search, node.size)
    return 1
