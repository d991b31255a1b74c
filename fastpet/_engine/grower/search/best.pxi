# The split being tried, which is the rows on its left, and the choice among splits.

# Rows that change sides together. Their entries are needed only by a criterion that follows rows.
cdef struct Group:
    Side totals
    const Entry* entries
    int size


cdef inline void clear_side(Side* side, const Node* node) noexcept nogil:
    cdef int slot
    side.sums[0] = side.sums[1] = side.weight = side.rows = 0
    for slot in range(2, node.n_slots):
        side.sums[slot] = 0


cdef inline void add_row(Side* side, const Node* node, int position, int sign) noexcept nogil:
    cdef int number
    side.sums[slot_at(node.addends, position)] += sign * node.addends.amounts[position]
    for number in range(1, node.n_addends):
        side.sums[slot_at(node.addends + number, position)] += (
            sign * node.addends[number].amounts[position]
        )
    side.weight += sign * node.samples.weights[position]
    side.rows += sign


cdef inline void add_to_channel(
    Side* side, const Node* node, int channel, Amount total
) noexcept nogil:
    """Channels are those of a histogram's bin. Without one for rows, a side does not count them."""
    if channel < node.n_slots:
        side.sums[channel] += total
        side.weight += total if node.slots_add_to_weight else 0
    elif channel == node.n_slots and not node.slots_add_to_weight:
        side.weight += total
    else:
        side.rows += total


cdef inline void clear_left(Search* search) noexcept nogil:
    clear_side(&search.best.left, search.node)
    if search.criterion.clear_left:
        search.criterion.clear_left(search.node)


cdef inline void move_row(Search* search, int position, int sign) noexcept nogil:
    """A row joins the left side, or leaves it if `sign` is -1."""
    add_row(&search.best.left, search.node, position, sign)
    if search.criterion.move_row:
        search.criterion.move_row(search.node, position, sign)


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
    cdef double weight = left.weight
    return min(weight, node.weight - weight) >= node.min_leaf_weight and (
        node.min_leaf_rows == 1 or min(left.rows, node.size - left.rows) >= node.min_leaf_rows
    )


cdef inline bint keeps_order(const Search* search, int feature) noexcept nogil:
    cdef const Side* left = &search.best.left
    cdef int direction = direction_of(search, feature)
    if not direction:
        return True
    cdef Reals checked = if_in_order(
        search.node, spread_cell(left.sums[search.node.n_slots - 1]), spread(left.weight),
        spread(search.node.weight - left.weight), spread(direction), spread(0),
    )
    return lane_of(checked, 0) == 0


cdef inline uint32_t luck_of(const Node* node, int feature) noexcept nogil:
    """Settles ties between features. Each step is one to one, so no two have the same."""
    cdef uint32_t x = (<uint32_t> feature ^ <uint32_t> node.seed) * 0x9E3779B9U
    return ((x ^ (x >> 15)) + <uint32_t> (node.seed >> 32)) * 0x846CA68BU


cdef inline uint64_t stream_of(const Node* node, int feature) noexcept nogil:
    """A feature's own random state, so that the order of candidates does not matter."""
    return scramble(node.seed + feature)


cdef inline bint is_better(const Node* node, const Split* a, const Split* b) noexcept nogil:
    """A total order, so the winner does not depend on the order in which splits are found."""
    if a.gain != b.gain:
        return a.gain > b.gain
    if a.feature != b.feature:
        return luck_of(node, a.feature) > luck_of(node, b.feature)
    if a.missing_left != b.missing_left:
        return b.missing_left
    if a.code != b.code:
        return a.code < b.code
    return a.value == a.value and not a.value >= b.value


cdef inline void forget_splits(Best* best) noexcept nogil:
    best.n_kept = best.worst_kept = 0
    best.floor = -INFINITY


cdef inline void offer(Search* search, const Split* split) noexcept nogil:
    """Keep a split if it is among the best so far."""
    cdef Best* best = &search.best
    if best.n_kept < search.rules.n_best:
        best.kept[best.n_kept] = split[0]
        best.n_kept += 1
    elif is_better(search.node, split, &best.kept[best.worst_kept]):
        best.kept[best.worst_kept] = split[0]
    else:
        return
    if search.rules.n_best == 1:
        best.floor = split.gain
    elif best.n_kept == search.rules.n_best:
        find_worst_kept(search)


cdef void find_worst_kept(Search* search) noexcept nogil:
    cdef Best* best = &search.best
    cdef int i
    best.worst_kept = 0
    for i in range(1, best.n_kept):
        if is_better(search.node, &best.kept[best.worst_kept], &best.kept[i]):
            best.worst_kept = i
    best.floor = best.kept[best.worst_kept].gain


cdef void offer_scored(
    Search* search, double gain, int feature, int32_t code, bint missing_left, double value
) noexcept nogil:
    cdef Split split = Split(gain, value, feature, code, 0, missing_left)
    offer(search, &split)


cdef inline void consider(
    Search* search, int feature, int32_t code, bint missing_left, double value
) noexcept nogil:
    """Score and offer the split that is being tried."""
    cdef double gain
    if is_allowed(search.node, &search.best.left):
        gain = search.criterion.gain(search.node, &search.best.left)
        if gain >= search.best.floor and keeps_order(search, feature):
            offer_scored(search, gain, feature, code, missing_left, value)


cdef inline void consider_both_ways(
    Search* search, int feature, int32_t code, double value, const Group* missing
) noexcept nogil:
    """The same, with the missing values on the right and then on the left."""
    consider(search, feature, code, False, value)
    if missing.totals.rows:
        move_group(search, missing, 1)
        consider(search, feature, code, True, value)
        move_group(search, missing, -1)
