# How a node is searched. Every choice of a method is made in this file.
#
# The default search may choose a large node's feature on a sample, and may put several codes into a
# bin. An exact search reads every row, and looks inside each bin that could hide a better split.

cdef enum:
    AUTOMATIC = 0  # strategies; the tests force the others
    ALWAYS_SORT = 1
    FEW_BINS = 2

cdef enum:
    BY_SORTING = 0  # search/sweep.pxi; it serves any criterion and any rules
    BY_MASKS = 1    # features of two or three values
    BY_RANKS = 2    # a small node, which can afford to compare every pair of rows
    BY_RANGES = 3   # a bin for each code, or for each range of codes

cdef enum:
    FIRST_LOOK = 512    # rows in a sample; a node must have three times as many
    TAIL_ROWS = 50      # in a sample, for each unit of the targets' kurtosis
    PROOF = 15          # see sampling.pxi
    NOISE = 5           # about the evidence that a sample shows where there is none
    RANKED_ROWS = 32
    ROWS_PER_BIN = 4
    FEWEST_BINS = 32
    MOST_BINS = 128
    CELLS_PER_ROW = 8   # past this, sorting is cheaper than scoring a histogram
    FEWEST_RANGES = 8   # with room for fewer, likewise
    EXACT_RANKED_ROWS = 64
    BOUNDED_SLOTS = 32  # past this, bounds are too loose to rule out many bins

cdef double CLEAR_SHARE = 0.1  # of a node's impurity


cdef inline bint scores_in_lanes(const Search* search) noexcept nogil:
    """Vectors find only the best split, and only for a criterion that can score bins."""
    return (
        search.criterion.score_bins != NULL and search.rules.n_best == 1
        and search.rules.strategy != ALWAYS_SORT
    )


cdef inline bint draws_in_lanes(const Search* search) noexcept nogil:
    return search.rules.random_thresholds and scores_in_lanes(search)


cdef inline bint may_sample(const Search* search, Py_ssize_t look) noexcept nogil:
    """A sparse search costs by stored values, and the next two are about more than one feature."""
    return search.whole.size > 3 * look and not (
        search.rules.exact or is_sparse(&search.table) or search.rules.n_terms
        or search.rules.n_best > 1
    )


cdef inline Py_ssize_t first_look(const Node* node) noexcept nogil:
    """Where a few large targets hold the impurity, a sample must be sure to meet many of them."""
    cdef double wanted = min(<double> TAIL_ROWS * node.kurtosis, <double> node.size)
    return max(<Py_ssize_t> wanted, <Py_ssize_t> FIRST_LOOK)


cdef inline Py_ssize_t next_look(Py_ssize_t look, double evidence) noexcept nogil:
    """After too little evidence: enough rows for a proof, if what exceeds noise is real."""
    cdef double factor = 1.5 * <double> PROOF / max(evidence - <double> NOISE, 1e-9)
    return <Py_ssize_t> (look * min(max(factor, 2), 16))


cdef inline bint is_clear(const Node* node, const Split* split) noexcept nogil:
    """Whether a split gains so much that its exact threshold matters."""
    return split.gain > CLEAR_SHARE * node.most_gain


cdef inline bint needs_settling(const Search* search, const Split* split) noexcept nogil:
    """Of a split between bins that was found on all rows."""
    return split.reach and not search.rules.exact and is_clear(search.node, split)


cdef inline bint lists_features(const Search* search, float varying_share) noexcept nogil:
    """Blind draws are quicker where nearly all features vary, or very many do. They also give each
    look at a large node the same features, whichever vary in its sample. The two ways draw
    differently, so an exact search may not go by the rows: one of weight 2 must equal two of 1."""
    return (
        varying_share < 0.8
        and varying_share * search.bag.n_features < 32.0 * search.rules.max_features
        and not may_sample(search, FIRST_LOOK)
    )


cdef inline bint is_cheaper_to_compare(const Search* search, float varying_share) noexcept nogil:
    """Than to check blind draws one by one, which reads a constant feature to its end. These are
    rough counts of instructions."""
    cdef float size = search.node.size, comparing = size * (3 + search.table.row_bytes // 16)
    cdef float checking = (100 + 8 * size) * (1 - varying_share)
    return comparing * varying_share < checking * search.rules.max_features


cdef inline bint has_one_split(const Search* search) noexcept nogil:
    """Any feature that varies parts two rows, and all gain the same."""
    return search.node.size == 2 and search.rules.n_best == 1 and not search.node.is_constrained


cdef inline int count_ranges(const Search* search, const Bins* bins) noexcept nogil:
    cdef Py_ssize_t size = search.node.size, wanted = size // ROWS_PER_BIN
    if search.rules.strategy == FEW_BINS:
        return 3
    if not search.rules.exact:
        wanted = min(max(wanted, FEWEST_BINS), MOST_BINS)
    return min(wanted, count_affordable(search, bins))


cdef inline int count_affordable(const Search* search, const Bins* bins) noexcept nogil:
    cdef int n_cells = min(<Py_ssize_t> CELLS_PER_ROW * search.node.size, <Py_ssize_t> MAX_CELLS)
    return min(n_cells // bins.n_channels, MAX_BINS) - 2


cdef inline int choose_method(const Search* search, Bins* bins) noexcept nogil:
    """And lay out the bins for it."""
    if search.rules.random_thresholds or not scores_in_lanes(search):
        return BY_SORTING
    cdef const Node* node = search.node
    cdef bint exact = search.rules.exact, is_automatic = search.rules.strategy == AUTOMATIC
    cdef bint codes_suffice = not (exact and search.batch.coarse_lanes)
    cdef int n_ranges, widest = measure_lanes(search, bins)
    use_channels(node, bins, False)
    bins.count = widest + 2

    if is_automatic:
        if widest <= 2 and codes_suffice and not bins.missing_lanes:
            return BY_MASKS
        if node.size <= (EXACT_RANKED_ROWS if exact else RANKED_ROWS):
            if <Py_ssize_t> (node.size + 6) * bins.n_channels > MAX_CELLS:
                return BY_SORTING
            if widest < node.size + 4 and codes_suffice:
                return BY_RANGES
            bins.count = node.size + 1
            return BY_RANKS
        if exact and codes_suffice and widest < 3LL * node.size:  # cheaper than bounds would be
            if widest < count_affordable(search, bins):
                return BY_RANGES

    if exact and (search.criterion.bound_bins == NULL or node.n_slots > BOUNDED_SLOTS):
        return BY_SORTING
    use_channels(node, bins, exact)
    n_ranges = count_ranges(search, bins)
    if n_ranges < 1 or (n_ranges < min(widest, FEWEST_RANGES) and is_automatic):
        return BY_SORTING
    if widest >= n_ranges or not codes_suffice:
        share_bins(search, bins, n_ranges)
    return BY_RANGES


cdef inline int lanes_left_to_sort(const Search* search, const Bins* bins) noexcept nogil:
    """Those in which a histogram could not tell apart values that it had to."""
    cdef int coarse_lanes = search.batch.coarse_lanes & first_lanes(bins.n_lanes)
    if bins.method == BY_SORTING:
        return first_lanes(bins.n_lanes)
    if not coarse_lanes:
        return 0
    if not search.rules.exact:
        return coarse_lanes & lanes_set(spans_of(search, bins) - 1)
    return coarse_lanes & tied_lanes(search, bins) if bins.method == BY_RANKS else 0


cdef int search_numeric_lanes(Search* search, int n_lanes) except -1 nogil:
    """Search the first lanes of the batch."""
    cdef Bins bins
    cdef int feature, lanes
    bins.n_lanes = n_lanes
    bins.method = choose_method(search, &bins)
    if bins.method != BY_SORTING:
        search_histogram(search, &bins)
    lanes = lanes_left_to_sort(search, &bins)
    while lanes:
        feature, lanes = search.batch.features[lowest_bit(lanes)], lanes & (lanes - 1)
        list_column(search, feature)
        search_column(search, feature, search.node.size)
        poll(search, search.node.size)
    return poll(search, search.node.size)
