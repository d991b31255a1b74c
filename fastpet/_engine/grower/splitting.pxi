# Split one node: describe it, search its candidates, and partition its samples.

# A node that waits to be split.
cdef struct Place:
    int32_t start        # its samples are start:stop
    int32_t stop
    int32_t depth
    float varying_share  # roughly how many of the features vary in it
    uint64_t seed
    Bounds bounds
    int32_t* link        # where its parent names its record
    int32_t record       # once it has one

# Where missing values go. What a node never saw, those or levels of a subset, follows the weight.
cdef enum:
    TO_LEFT = 0
    TO_RIGHT = 1
    TO_HEAVIER = 2

# A split of the growing tree.
cdef struct Record:
    int32_t start        # its samples are start:stop, and the left child's are start:middle
    int32_t middle
    int32_t stop
    int32_t children[2]  # their records, or 0 for a leaf
    int32_t feature
    int32_t missing
    int32_t low          # the codes on either side of the threshold, or rows if those are coarse;
    int32_t high         # for a subset, the codes on the left and those that are absent, as bits
    double threshold     # NaN until it is worked out from those
    double decrease


cdef inline void turn_to(Search* search, Node* node) noexcept nogil:
    search.node, search.batch.size, search.parting.loaded = node, 0, -1
    node.random = node.seed
    forget_splits(&search.best)


cdef int search_candidates(Search* search, Place* place) except -1 nogil:
    cdef bint sparse = is_sparse(&search.table)
    cdef int n_varying
    if search.rules.n_terms:
        n_varying = list_varying_sparse(search) if sparse else list_varying_dense(search)
        if n_varying:
            search_oblique(search, n_varying)
        # Combinations cannot tell a missing value from the mean, which a single feature can.
        if search.best.n_kept or not n_varying:
            return 0
    if sparse:
        return search_sparse(search)
    search_dense(search, place, search.orders.count > 0)
    if search.best.n_kept or not search.orders.count:
        return 0
    # Levels that tie in every order can still be told apart one against the rest.
    return search_dense(search, place, False)


cdef inline int find_split(Search* search, Place* place) except -1 nogil:
    """Leave the best splits in `search.best`."""
    cdef Py_ssize_t look = first_look(&search.whole)
    cdef double evidence
    while may_sample(search, look):
        evidence = search_sample(search, place, look)
        if evidence > PROOF:
            return 0
        turn_to(search, &search.whole)
        look = next_look(look, evidence)
    search_candidates(search, place)
    cdef const Split* split = search.best.kept
    if search.best.n_kept and needs_settling(search, split):
        settle_split(search, split[0], window_around(search, split))
    return 0


cdef inline void note_threshold(
    const Search* search, Record* record, int32_t last_left
) noexcept nogil:
    """Note what it lies between. It is infinite to part present from missing values."""
    cdef Neighbours nearest = find_neighbours(search, search.parting.keys, last_left)
    cdef int low, high, feature = record.feature
    record.low, record.high, record.threshold = nearest.low, nearest.high, NAN
    if nearest.low == 0 or nearest.high == LAST_CODE:
        record.threshold = INFINITY if nearest.low else -INFINITY
    elif is_coarse(search, feature):
        nearest = find_nearest_rows(search, feature, nearest)
        low, high = nearest.low, nearest.high
        record.low, record.high = search.node.samples.rows[low], search.node.samples.rows[high]
        if feature >= first_combination(search):
            record.threshold = middle_of(
                node_value(search, low, feature), node_value(search, high, feature)
            )


cdef inline void apply_split(Search* search, Record* record, const Split* split) noexcept nogil:
    cdef int present, kind = kind_of(search, split.feature)
    cdef bint is_drawn = kind == NUMERIC and search.rules.random_thresholds
    cdef int32_t* keys = load_sides(search, split) if is_drawn else load_keys(search, split.feature)
    cdef int32_t last_left = 1
    record.feature, record.missing = split.feature, TO_HEAVIER
    if is_drawn:
        record.threshold = storable(split.value, &search.table)
    elif kind != NUMERIC:
        present = recode_levels(keys, search.node.size, kind, split.code)
        record.low, record.high = split.code, ~present & first_lanes(SUBSET_CODES)
        record.threshold = NAN if kind == BY_SUBSET else split.code - 1
    else:
        last_left = split.code
        if split.value == split.value:
            cut_code(search, split)

    if has_missing_keys(search, keys):
        record.missing = TO_LEFT if split.missing_left else TO_RIGHT
        if not split.missing_left:
            send_missing_right(keys, search.node.size)
    if kind == NUMERIC and not is_drawn:
        note_threshold(search, record, last_left)
    record.middle = record.start + partition(search, last_left)
    if is_sparse(&search.table):
        note_positions(&search.sparse, &search.bag, record.start, record.stop)


cdef inline bint may_split(const Search* search, const Place* place) noexcept nogil:
    """A quick first look, which most leaves fail."""
    cdef const int32_t* labels = search.bag.samples.labels
    if search.whole.class_ends and labels[place.start] == labels[place.stop - 1]:
        return False
    return (
        place.depth < search.rules.max_depth
        and place.stop - place.start >= search.rules.min_split_rows
    )


cdef inline int split_node(Search* search, Place* place, Record* record) except -1 nogil:
    """Find the node's split and partition its samples. Return 0 if it is to be a leaf."""
    cdef const Rules* rules = &search.rules
    cdef Node* node = &search.whole
    node.size = place.stop - place.start
    node.samples = samples_from(search.bag.samples, place.start)
    node.seed = place.seed = scramble(place.seed)
    node.bounds = place.bounds
    turn_to(search, node)
    if not describe(search):
        return 0

    find_split(search, place)
    if search.best.n_kept == 0:
        return 0
    cdef const Split* split = search.best.kept
    if search.best.n_kept > 1:
        split += random_below(&node.random, search.best.n_kept)
    record.decrease = max(split.gain * node.to_decrease, 0)
    if record.decrease < rules.min_decrease * search.bag.weight * (1 - 1e-12):
        return 0
    record.start, record.stop = place.start, place.stop
    record.children[0] = record.children[1] = 0
    apply_split(search, record, split)
    poll(search, node.size)
    return 1
