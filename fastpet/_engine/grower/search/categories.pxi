# Searches of one categorical lane of the batch. A level's code is its number plus one.

cdef enum:
    SUBSET_CODES = MAX_SUBSET_LEVELS + 1

# The levels present in a node.
cdef struct Levels:
    int count
    int all_codes  # as bits
    int codes[SUBSET_CODES]
    Group groups[SUBSET_CODES]  # for each code


cdef inline void total_levels(Search* search, int lane, Levels* levels) noexcept nogil:
    """A level's sums are its slots, its weight and its rows."""
    cdef const Node* node = search.node
    cdef const uint16_t* codes = search.batch.codes + lane
    cdef const Addends* addends
    cdef Amount* sums = search.groups.sums
    cdef Py_ssize_t i, number, code, size = node.size, n_slots = node.n_slots, stride = n_slots + 2
    cdef Py_ssize_t n_codes = search.batch.greatest[lane] + 1
    cdef Side* side
    memset(sums, 0, n_codes * stride * sizeof(Amount))
    for number in range(node.channels.n_addends):
        addends = &node.channels.addends[number]
        for i in range(size):
            sums[codes[i * LANES] * stride + slot_at(addends, i)] += addends.amounts[i]

    levels.count = levels.all_codes = 0
    for code in range(n_codes):
        side = &levels.groups[code].totals
        side.sums = sums
        side.weight = total_of(sums, n_slots) if node.slots_add_to_weight else sums[n_slots]
        side.rows = sums[node.channels.count - 1] if node.min_leaf_rows > 1 else side.weight > 0
        levels.codes[levels.count] = code
        levels.count += (side.rows > 0) & (code > 0)
        levels.all_codes |= ((side.rows > 0) & (code > 0)) << code
        sums += stride


cdef inline const Entry* sort_lane(Search* search, int lane) noexcept nogil:
    list_column(search, search.batch.features[lane])
    return sort_entries(search.column.entries, search.column.spare, search.node.size)


cdef void list_levels(Search* search, int lane, Levels* levels) noexcept nogil:
    cdef const Entry* entries = sort_lane(search, lane)
    cdef const Entry* end = entries + search.node.size
    cdef int code
    for code in range(search.batch.greatest[lane] + 1):
        levels.groups[code].entries = entries
        levels.groups[code].size = count_run(entries, end, code)
        entries += levels.groups[code].size


cdef void try_subset(Search* search, int feature, const Levels* levels, int subset) noexcept nogil:
    cdef int i
    clear_left(search)
    for i in range(levels.count):
        if (subset >> levels.codes[i]) & 1:
            move_group(search, &levels.groups[levels.codes[i]], 1)
    consider_both_ways(search, feature, subset, NAN, &levels.groups[0])


cdef void order_by_mean(const Levels* levels, int* order) noexcept nogil:
    """List the codes by the first class's share of their weight, or by their mean target."""
    cdef double means[SUBSET_CODES]
    cdef const Side* side
    cdef int i, j, place
    for i in range(levels.count):
        side = &levels.groups[levels.codes[i]].totals
        means[i] = <double> side.sums[0] / side.weight
    for i in range(levels.count):
        place = 0
        for j in range(levels.count):
            place += (means[j] < means[i]) | ((means[j] == means[i]) & (j < i))
        order[place] = levels.codes[i]


cdef inline double offer_cut(
    Search* search, int feature, int subset, bint missing_left
) noexcept nogil:
    """As `consider`, but return the gain of a split that is not allowed, or else minus infinity."""
    cdef double gain = search.criterion.gain(search.node, &search.best.left)
    if gain != gain:
        return INFINITY
    if not is_allowed(search.node, &search.best.left):
        return gain
    if gain >= search.best.floor:
        offer_scored(search, gain, feature, subset, missing_left, NAN)
    return -INFINITY


cdef bint try_cuts_in_order(Search* search, int feature, const Levels* levels) noexcept nogil:
    """With two classes, or a mean, the best of all subsets is a cut of the levels in order
    (Breiman and others, 1984). Return whether that settles it: a cut that is not allowed may hide
    another subset that is."""
    cdef int order[SUBSET_CODES]
    cdef const Group* missing = &levels.groups[0]
    cdef double refused = -INFINITY
    cdef int i, subset = 0
    order_by_mean(levels, order)
    clear_left(search)
    for i in range(levels.count - (missing.totals.rows == 0)):
        move_group(search, &levels.groups[order[i]], 1)
        subset |= 1 << order[i]
        refused = max(refused, offer_cut(search, feature, subset, False))
        if missing.totals.rows and i + 1 < levels.count:
            move_group(search, missing, 1)
            refused = max(refused, offer_cut(search, feature, subset, True))
            move_group(search, missing, -1)
    return refused == -INFINITY or refused < search.best.floor


cdef void try_every_subset(Search* search, int feature, const Levels* levels) noexcept nogil:
    """In the order of Gray's code, so that each differs from the one before by a single level.
    The last level stays on the right, as a subset and its complement make the same split."""
    cdef int step, code, subset = 0
    if levels.groups[0].totals.rows:
        try_subset(search, feature, levels, levels.all_codes)
    clear_left(search)
    for step in range(1, 1 << (levels.count - 1)):
        code = levels.codes[lowest_bit(step)]
        subset ^= 1 << code
        move_group(search, &levels.groups[code], 1 if (subset >> code) & 1 else -1)
        consider_both_ways(search, feature, subset, NAN, &levels.groups[0])


cdef inline bint has_one_mean(const Node* node) noexcept nogil:
    return node.n_slots <= (2 if node.slots_add_to_weight else 1)


cdef void search_subsets(Search* search, int lane) noexcept nogil:
    cdef Levels levels
    cdef int subset, feature = search.batch.features[lane]
    cdef uint64_t random = stream_of(search.node, feature)
    cdef bint follows_rows = search.criterion.move_row != NULL
    cdef bint has_order = has_one_mean(search.node) and search.rules.n_best == 1
    total_levels(search, lane, &levels)
    if follows_rows:
        list_levels(search, lane, &levels)

    if search.rules.random_thresholds:
        subset = levels.all_codes
        while levels.count > 1 and (subset == 0 or subset == levels.all_codes):
            subset = random_bits(&random) & levels.all_codes
        try_subset(search, feature, &levels, subset)
    elif levels.count <= 3 or follows_rows or not has_order:
        try_every_subset(search, feature, &levels)
    elif not try_cuts_in_order(search, feature, &levels):
        try_every_subset(search, feature, &levels)


cdef void search_levels(Search* search, int lane) noexcept nogil:
    """Try each level against the rest, at a cost that follows the rows and not the levels."""
    cdef const Node* node = search.node
    cdef const Entry* entries = sort_lane(search, lane)
    cdef const Entry* end = entries + node.size
    cdef int i, size, feature = search.batch.features[lane]
    cdef uint64_t random = stream_of(node, feature)
    cdef Group missing = Group(Side(search.groups.sums, 0, 0), entries, count_run(entries, end, 0))
    clear_side(&missing.totals, node)
    for i in range(missing.size):
        add_row(&missing.totals, node, position_of(entries[i]), 1)
    entries += missing.size

    clear_left(search)
    if search.rules.random_thresholds:
        size = 1
        for i in range(1, end - entries):
            size += code_of(entries[i]) != code_of(entries[i - 1])
        for i in range(<int> random_below(&random, size)):
            entries += count_run(entries, end, code_of(entries[0]))
        end = entries + count_run(entries, end, code_of(entries[0]))
    elif missing.size and code_of(entries[0]) != code_of((end - 1)[0]):
        consider_both_ways(search, feature, 0, NAN, &missing)  # no level: missing against present
    while entries < end:
        size = count_run(entries, end, code_of(entries[0]))
        move_entries(search, entries, size, 1)
        consider_both_ways(search, feature, code_of(entries[0]), NAN, &missing)
        move_entries(search, entries, size, -1)
        entries += size
