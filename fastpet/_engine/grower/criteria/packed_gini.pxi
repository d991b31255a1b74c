# Gini in a light node, which most nodes are unless weights are fractions. A class's sums then fit
# 16 bits, so several classes share a cell, and one instruction squares and adds two of them.
#
# With P(side) = its weight^2 - the sum of its classes' squares, which is a whole number:
#
#   gain = (P(node) w v - W (P(left) v + P(right) w)) / (w v)
#
# In the wide build every step before the division is exact, so it equals gini.pxi's gain.

cdef enum:
    EACH_CLASS = 0x00010001  # as a factor, adds up the classes of a cell
    PACKED_RUN = 128         # rows of one class; longer runs are found quicker by bisection


cdef inline int classes_in_a_cell() noexcept nogil:
    return sizeof(Amount) // 2


cdef inline double heaviest_packed() noexcept nogil:
    """Past 2^13, the numerator would not be exact in a double."""
    return 1 << 13 if IS_WIDE else (1 << 15) - 1


cdef prepare_packing(Node* node, const Target* target, Scratch scratch):
    size = min(target.n_rows, <Py_ssize_t> heaviest_packed())
    node.room.amounts = <Amount*> scratch.take(size, sizeof(Amount))
    node.room.slots = <int32_t*> scratch.take(size, sizeof(int32_t))
    node.room.numbering = <int32_t*> scratch.take(target.n_labels, sizeof(int32_t))
    node.packed.addends = <Addends*> scratch.take(2, sizeof(Addends))


cdef inline void describe_two_packed(Node* node) noexcept nogil:
    """The commonest node, in which one sum gives both classes' totals."""
    cdef Samples samples = node.samples
    cdef Py_ssize_t i, part, size = node.size
    cdef Amount* amounts = node.room.amounts
    cdef Ints is_inside, labels, packed, totals = spread_int(0), n_second = spread_int(0)
    cdef Ints positions = counting_from(0)
    for i in range(parts(size, LANES)):
        is_inside = ints_above(spread_int(size), positions)
        labels = load_ints(samples.labels + i * LANES) & is_inside
        packed = shift_ints_up(load_low_words(samples.weights + i * LANES), labels << 4)
        for part in range(CELL_PARTS):
            store(amounts + i * LANES + part * REAL_LANES, part_of(packed, part))
        totals += packed & is_inside
        n_second += labels
        positions += spread_int(LANES)
    cdef int32_t both = sum_of_lanes(totals)
    node.totals[0], node.totals[1] = both & 0xFFFF, both >> 16
    node.weight = node.totals[0] + node.totals[1]
    node.class_ends[0], node.class_ends[1] = size - sum_of_lanes(n_second), size
    node.n_slots = 2


cdef inline void pack_eight(Node* node, Py_ssize_t first, Ints slots) noexcept nogil:
    cdef Ints shifts = (slots & (classes_in_a_cell() - 1)) << 4
    cdef int part
    store(node.room.slots + first, slots >> highest_bit(classes_in_a_cell()))
    for part in range(CELL_PARTS):
        store(
            node.room.amounts + first,
            shift_up(load_cells(node.samples.weights + first), part_of(shifts, part)),
        )
        first += REAL_LANES


cdef inline void list_packed(Node* node) noexcept nogil:
    cdef int n_cells = parts(node.n_slots, classes_in_a_cell())
    node.packed.addends[0] = Addends(node.room.amounts, node.zeros, 0)
    if n_cells > 1:
        node.packed.addends.slots = node.room.slots
    list_channels(node, &node.packed, node.packed.addends, 1, n_cells)


cdef inline void describe_many_packed(Node* shared) noexcept nogil:
    """`total_short_runs` of classes.pxi, eight rows at a time, and packing as it goes."""
    cdef Node node = shared[0]  # a copy that no store can alias
    cdef int32_t* labels = node.samples.labels
    cdef int32_t* weight_to = node.room.numbering  # the end of each class
    cdef Py_ssize_t i, n_slots = 0
    cdef Ints label, is_inside, is_last, counts, weights, positions = counting_from(1)
    cdef Ints slots_before = spread_int(0), weight_before = spread_int(0), last = spread_int(7)
    cdef int lanes
    for i in range(parts(node.size, LANES)):
        label = load_ints(labels + i * LANES)
        is_inside = ints_above(spread_int(node.size + 1), positions)
        is_last = unless(ints_equal(label, load_ints(labels + i * LANES + 1)), is_inside)
        is_last |= ints_equal(positions, spread_int(node.size))
        counts = slots_before - running_sums(is_last)
        weights = weight_before + running_sums(load_low_words(node.samples.weights + i * LANES))
        slots_before = shuffled(counts, last)
        weight_before = shuffled(weights, last)

        store(labels + i * LANES, label ^ ((label ^ (counts + is_last)) & is_inside))
        pack_eight(&node, i * LANES, counts + is_last)
        lanes = lanes_set(is_last)
        store(node.class_ends + n_slots, close_up(positions, lanes))
        store(weight_to + n_slots, close_up(weights, lanes))
        n_slots += count_lanes(lanes)
        positions += spread_int(LANES)

    node.totals[0] = weight_to[0]
    for i in range(1, n_slots):
        node.totals[i] = weight_to[i] - weight_to[i - 1]
    shared.n_slots, shared.weight = n_slots, weight_to[n_slots - 1]


cdef inline bint describe_packed(Node* node) noexcept nogil:
    """A short way for a node of several classes, which is False unless the node is surely light."""
    if node.class_ends == NULL or node.is_constrained:
        return False
    cdef int first = node.samples.labels[0], last = node.samples.labels[node.size - 1]
    if first == last or node.size * node.heaviest_row > heaviest_packed():
        return False
    if first == 0 and last == 1:
        describe_two_packed(node)
    elif node.size <= PACKED_RUN * (last - first):
        describe_many_packed(node)
    else:
        return False
    describe_runs(node, &GINI_SCREEN)
    list_packed(node)
    return True


cdef inline void pack_classes(Node* node) noexcept nogil:
    node.packed.n_addends = 0
    if node.weight > heaviest_packed() or node.is_constrained or node.class_ends == NULL:
        return
    cdef Py_ssize_t i
    for i in range(parts(node.size, LANES)):
        pack_eight(node, i * LANES, load_ints(node.samples.labels + i * LANES))
    list_packed(node)


cdef inline Amount packed_total(const Node* node, int cell) noexcept nogil:
    cdef Amount packed = 0
    cdef int i, slot
    for i in range(classes_in_a_cell()):
        slot = cell * classes_in_a_cell() + i
        packed |= (node.totals[slot] if slot < node.n_slots else 0) << 16 * i
    return packed


cdef inline void score_two_packed(const Node* node, Scan* scan, bint is_limited) noexcept nogil:
    """Here D is simply L0 T1 - L1 T0."""
    cdef const Amount* cells = scan.cells
    cdef Py_ssize_t _, stride = scan.n_channels * LANES
    cdef Leader leader = start_scoring(scan, scan.n_channels - 1)
    cdef Cells left = missing_in(scan, 0)
    cdef Cells factors = spread_cell((node.totals[1] - (node.totals[0] << 16)) & 0xFFFFFFFFLL)
    cdef Reals excess, weight, rest, gain, whole = spread(node.weight)
    for _ in range(scan.n_bins):
        cells += stride
        left += load_cells(cells)
        excess = low_word_to_reals(dot(left, factors))
        weight = to_reals(dot(left, spread_cell(EACH_CLASS)))
        rest = whole - weight
        gain = excess * excess / (weight * rest)
        if is_limited:
            gain = if_allowed(node, &leader, cells + LANES, weight, rest, gain)
        keep_if_best(&leader, gain)
    scan.best, scan.best_bin = leader.gain, leader.bin


cdef inline void score_packed(
    const Node* node, Scan* scan, Cells* left, Cells* right, int n_cells
) noexcept nogil:
    cdef const Amount* cells = scan.cells
    cdef Py_ssize_t _, i, stride = scan.n_channels * LANES
    cdef Leader leader = start_scoring(scan, scan.n_channels - 1)
    cdef bint is_limited = has_limits(node)
    cdef Cells each_class = spread_cell(<Amount> (<uint64_t> EACH_CLASS << 32 | EACH_CLASS))
    cdef Cells added, passed, left_squares, right_squares
    cdef Reals weight, rest, product, mixing, gain
    cdef Reals whole = spread(node.weight), most_gain = spread(node.most_gain)
    for i in range(n_cells):
        left[i] = missing_in(scan, i)
        right[i] = spread_cell(packed_total(node, i)) - left[i]

    for _ in range(scan.n_bins):
        cells += stride
        passed = left_squares = right_squares = spread_cell(0)
        for i in range(n_cells):
            added = channel_of(cells, i)
            left[i], right[i] = left[i] + added, right[i] - added
            passed += left[i]
            left_squares += dot(left[i], left[i])
            right_squares += dot(right[i], right[i])
        weight = dot_to_reals(dot(passed, each_class))
        rest = whole - weight
        product = weight * rest
        mixing = (
            (weight * weight - dot_to_reals(left_squares)) * rest
            + (rest * rest - dot_to_reals(right_squares)) * weight
        )
        gain = (most_gain * product - whole * mixing) / product
        if is_limited:
            gain = if_allowed(node, &leader, cells + n_cells * LANES, weight, rest, gain)
        keep_if_best(&leader, gain)
    scan.best, scan.best_bin = leader.gain, leader.bin


cdef inline void score_packed_bins(const Node* node, Scan* scan) noexcept nogil:
    """Each call is compiled for its constants."""
    cdef Cells left[3]
    cdef Cells right[3]
    cdef Cells* room = <Cells*> scan.sums
    cdef int n_cells = parts(node.n_slots, classes_in_a_cell())
    if node.n_slots == 2 and not has_limits(node):
        score_two_packed(node, scan, False)
    elif node.n_slots == 2:
        score_two_packed(node, scan, True)
    elif n_cells == 1:
        score_packed(node, scan, left, right, 1)
    elif n_cells == 2:
        score_packed(node, scan, left, right, 2)
    elif n_cells == 3:
        score_packed(node, scan, left, right, 3)
    else:
        score_packed(node, scan, room, room + n_cells, n_cells)
