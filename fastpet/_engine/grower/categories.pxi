# Searches of one categorical lane of the batch. A level's code is its number plus one.

cdef enum:
    SUBSET_CODES = MAX_SUBSET_LEVELS + 1
    SUBSET_WORDS = 1 << (SUBSET_CODES - 5)  # 32-bit words that hold a bit for each subset

# The levels present in a node.
cdef struct Levels:
    int count
    int all_codes  # as bits
    int codes[SUBSET_CODES]
    Side sides[SUBSET_CODES]  # for each code


cdef inline void total_levels(Search* search, int lane, Levels* levels) noexcept nogil:
    """Rows are added as integers, which is quicker where one level comes up again and again."""
    cdef const Node* node = &search.node
    cdef const Sample* samples = node.samples
    cdef const int32_t* codes = search.codes + lane
    cdef int64_t* sums = search.level_totals
    cdef Py_ssize_t i, code, size = node.size, n_slots = node.n_slots, stride = n_slots + 2
    cdef Py_ssize_t n_codes = search.greatest[lane] + 1
    cdef bint is_regression = search.rules.criterion == SQUARED_ERROR
    cdef bint counts_rows = search.rules.min_leaf_rows > 1
    cdef Side* side
    memset(sums, 0, n_codes * stride * sizeof(int64_t))
    for i in range(0 if is_regression else size):
        sums[codes[i * BATCH] * stride + samples[i].slot] += samples[i].weight
    for i in range(size if is_regression else 0):
        sums[codes[i * BATCH] * stride + samples[i].slot] += node.amounts[i]
        sums[codes[i * BATCH] * stride + n_slots] += samples[i].weight
    for i in range(size if counts_rows else 0):
        sums[codes[i * BATCH] * stride + n_slots + 1] += 1

    levels.count = levels.all_codes = 0
    for code in range(n_codes):
        side = &levels.sides[code]
        side.sums, side.weight = search.level_sums + code * n_slots, sums[n_slots]
        for i in range(n_slots):
            side.sums[i] = sums[i]
            side.weight += 0 if is_regression else sums[i]
        side.rows = sums[n_slots + 1] if counts_rows else side.weight > 0
        levels.codes[levels.count] = code
        levels.count += (side.rows > 0) & (code > 0)
        levels.all_codes |= ((side.rows > 0) & (code > 0)) << code
        sums += stride
    clear_side(&search.missing, node)
    add_side(&search.missing, &levels.sides[0], 1, node)


cdef void order_by_share(
    const Search* search, const Levels* levels, int slot, int* order
) noexcept nogil:
    """List the codes by a class's share of their weight or, in regression, by their mean."""
    cdef double shares[SUBSET_CODES]
    cdef const Side* side
    cdef int i, j, place
    for i in range(levels.count):
        side = &levels.sides[levels.codes[i]]
        if search.rules.criterion == SQUARED_ERROR:
            shares[i] = (side.sums[0] + side.sums[1]) / side.weight
        else:
            shares[i] = side.sums[slot] / side.weight
    for i in range(levels.count):
        place = 0
        for j in range(levels.count):
            place += (shares[j] < shares[i]) | ((shares[j] == shares[i]) & (j < i))
        order[place] = levels.codes[i]


cdef void try_subset(Search* search, int feature, const Levels* levels, int subset) noexcept nogil:
    cdef int i
    clear_side(&search.left, &search.node)
    for i in range(levels.count):
        if (subset >> levels.codes[i]) & 1:
            add_side(&search.left, &levels.sides[levels.codes[i]], 1, &search.node)
    consider_both_ways(search, feature, subset, NAN)


cdef void search_subsets(Search* search, int lane) noexcept nogil:
    """Cut the levels, ordered by each class's share in turn. With two classes, or in regression,
    one order is enough to find the best of all subsets (Breiman and others, 1984)."""
    cdef const Node* node = &search.node
    cdef Levels levels
    cdef int order[SUBSET_CODES]
    cdef uint32_t tried[SUBSET_WORDS]
    cdef int i, slot, subset, key, feature = search.batch[lane]
    cdef uint64_t random = luck_of(node, feature)
    total_levels(search, lane, &levels)

    if search.rules.random_thresholds:
        subset = levels.all_codes
        while levels.count > 1 and (subset == 0 or subset == levels.all_codes):
            subset = random_bits(&random) & levels.all_codes
        try_subset(search, feature, &levels, subset)
        return
    if search.missing.rows:
        try_subset(search, feature, &levels, levels.all_codes)
    if levels.count <= 3:  # then one level alone is every cut that there is
        for i in range(3 if levels.count == 3 else levels.count - 1):
            clear_side(&search.left, node)
            add_side(&search.left, &levels.sides[levels.codes[i]], 1, node)
            consider_both_ways(search, feature, 1 << levels.codes[i], NAN)
        return

    memset(tried, 0, sizeof(tried))
    for slot in range(1 if node.n_slots == 2 else node.n_slots):
        order_by_share(search, &levels, slot, order)
        clear_side(&search.left, node)
        subset = 0
        for i in range(levels.count - 1):
            add_side(&search.left, &levels.sides[order[i]], 1, node)
            subset |= 1 << order[i]
            key = min(subset, subset ^ levels.all_codes)
            if not (tried[key >> 5] >> (key & 31)) & 1:
                tried[key >> 5] |= 1U << (key & 31)
                consider_both_ways(search, feature, subset, NAN)


cdef void total_chain(Side* side, const Search* search, int32_t code) noexcept nogil:
    cdef const int32_t* earlier = <const int32_t*> search.spare_entries
    cdef int32_t position = search.chains[code]
    clear_side(side, &search.node)
    while position >= 0:
        add_row(side, search, position, 1)
        position = earlier[position]


cdef void search_levels(Search* search, int lane) noexcept nogil:
    """Try each level against the rest. Chaining the rows of each level together keeps the cost
    to the levels present, however many the column has."""
    cdef int32_t* earlier = <int32_t*> search.spare_entries
    cdef int32_t* present = <int32_t*> search.entries
    cdef int32_t code
    cdef int i, first = 0, count = 0, feature = search.batch[lane]
    cdef uint64_t random = luck_of(&search.node, feature)
    for i in range(search.node.size):
        code = search.codes[<Py_ssize_t> i * BATCH + lane]
        present[count] = code
        count += (search.chains[code] < 0) & (code != 0)
        earlier[i], search.chains[code] = search.chains[code], i

    total_chain(&search.missing, search, 0)
    cdef int n_tried = count
    if search.rules.random_thresholds:
        first, n_tried = random_below(&random, count), 1
    elif search.missing.rows and count > 1:
        total_chain(&search.left, search, 0)
        consider(search, feature, 0, True, NAN)
    for i in range(first, first + n_tried):
        total_chain(&search.left, search, present[i])
        consider_both_ways(search, feature, present[i], NAN)

    search.chains[0] = -1
    for i in range(count):
        search.chains[present[i]] = -1
