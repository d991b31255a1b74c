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


cdef void total_levels(Search* search, int lane, Levels* levels) noexcept nogil:
    cdef const Node* node = &search.node
    cdef int i, code
    memset(search.level_sums, 0, SUBSET_CODES * node.n_slots * sizeof(double))
    for code in range(SUBSET_CODES):
        levels.sides[code] = Side(search.level_sums + code * node.n_slots, 0, 0)
    for i in range(node.size):
        add_row(&levels.sides[search.codes[<Py_ssize_t> i * BATCH + lane]], search, i, 1)

    levels.count = levels.all_codes = 0
    for code in range(1, SUBSET_CODES):
        levels.codes[levels.count] = code
        levels.count += levels.sides[code].rows > 0
        levels.all_codes |= (levels.sides[code].rows > 0) << code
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
    if levels.count == 2:
        try_subset(search, feature, &levels, 1 << levels.codes[0])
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
