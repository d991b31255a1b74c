# The split being tried, which is the rows on its left, and the choice among splits.

# Rows that change sides together. Their entries are needed only by a criterion that follows rows.
cdef struct Group:
    Side totals
    const Entry* entries
    int size


cdef inline void clear_side(Side* side, const Node* node) noexcept nogil:
    cdef int slot
    for slot in range(node.n_slots):
        side.sums[slot] = 0
    side.weight = side.rows = 0


cdef inline void add_row(Side* side, const Node* node, int position, int sign) noexcept nogil:
    cdef const Addend* addend = node.addends + position
    cdef int _
    side.sums[addend.slot] += sign * addend.amount
    for _ in range(1, node.n_addends):
        addend += node.size
        side.sums[addend.slot] += sign * addend.amount
    side.weight += sign * node.samples[position].weight
    side.rows += sign


cdef inline void clear_left(Search* search) noexcept nogil:
    clear_side(&search.best.left, &search.node)
    if search.criterion.clear_left:
        search.criterion.clear_left(&search.node)


cdef inline void move_row(Search* search, int position, int sign) noexcept nogil:
    """A row joins the left side, or leaves it if `sign` is -1."""
    add_row(&search.best.left, &search.node, position, sign)
    if search.criterion.move_row:
        search.criterion.move_row(&search.node, position, sign)


cdef inline void move_entries(
    Search* search, const Entry* entries, int size, int sign
) noexcept nogil:
    cdef int i
    for i in range(size):
        move_row(search, position_of(entries[i]), sign)


cdef inline void move_group(Search* search, const Group* group, int sign) noexcept nogil:
    cdef Side* left = &search.best.left
    cdef int slot
    if search.criterion.move_row:
        move_entries(search, group.entries, group.size, sign)
        return
    for slot in range(search.node.n_slots):
        left.sums[slot] += sign * group.totals.sums[slot]
    left.weight += sign * group.totals.weight
    left.rows += sign * group.totals.rows


cdef inline bint is_allowed(const Node* node, const Side* left) noexcept nogil:
    return min(left.weight, node.weight - left.weight) >= node.min_leaf_weight and (
        node.min_leaf_rows == 1 or min(left.rows, node.size - left.rows) >= node.min_leaf_rows
    )


cdef inline bint keeps_order(const Search* search, int feature) noexcept nogil:
    cdef const Side* left = &search.best.left
    cdef int direction = direction_of(search, feature)
    if not direction:
        return True
    cdef Reals checked = if_in_order(
        &search.node, spread(left.sums[0]), spread(left.sums[1]), spread(left.weight),
        spread(direction), spread(0),
    )
    return lane_of(checked, 0) == 0


cdef inline uint64_t luck_of(const Node* node, int feature) noexcept nogil:
    return scramble(node.seed + feature)


cdef inline bint is_better(const Split* a, const Split* b) noexcept nogil:
    """A total order, so the winner does not depend on the order in which splits are found."""
    if a.gain != b.gain:
        return a.gain > b.gain
    if a.feature != b.feature:
        return a.luck > b.luck
    if a.missing_left != b.missing_left:
        return b.missing_left
    return a.code < b.code


cdef inline void forget_splits(Best* best) noexcept nogil:
    best.n_kept = best.worst_kept = 0
    best.floor = -INFINITY


cdef void offer(
    Search* search, double gain, int feature, int32_t code, bint missing_left, double threshold
) noexcept nogil:
    """Keep a split if it is among the best so far."""
    cdef Best* best = &search.best
    cdef Split split = Split(
        gain, threshold, luck_of(&search.node, feature), feature, code, missing_left
    )
    cdef int i
    if best.n_kept < search.rules.n_best:
        best.kept[best.n_kept] = split
        best.n_kept += 1
    elif is_better(&split, &best.kept[best.worst_kept]):
        best.kept[best.worst_kept] = split
    else:
        return
    if best.n_kept == search.rules.n_best:
        best.worst_kept = 0
        for i in range(1, best.n_kept):
            if is_better(&best.kept[best.worst_kept], &best.kept[i]):
                best.worst_kept = i
        best.floor = best.kept[best.worst_kept].gain


cdef inline void consider(
    Search* search, int feature, int32_t code, bint missing_left, double threshold
) noexcept nogil:
    """Score and offer the split that is being tried."""
    cdef double gain
    if is_allowed(&search.node, &search.best.left):
        gain = search.criterion.gain(&search.node, &search.best.left)
        if gain >= search.best.floor and keeps_order(search, feature):
            offer(search, gain, feature, code, missing_left, threshold)


cdef inline void consider_both_ways(
    Search* search, int feature, int32_t code, double threshold, const Group* missing
) noexcept nogil:
    """The same, with the missing values on the right and then on the left."""
    consider(search, feature, code, False, threshold)
    if missing.totals.rows:
        move_group(search, missing, 1)
        consider(search, feature, code, True, threshold)
        move_group(search, missing, -1)


cdef inline int winning_lanes(const Search* search, const Scan* scan, int lanes) noexcept nogil:
    """Those of a scored vector's `lanes` that have its best gain, if that can be kept. Offering
    the others would only cost mispredicted branches."""
    cdef double top = -DBL_MAX
    cdef int lane
    for lane in range(REAL_LANES):
        top = max(top, lane_of(scan.best, lane) if (lanes >> lane) & 1 else top)
    return lanes & lanes_at_least(scan.best, spread(max(top, search.best.floor)))
