# A large node may choose its feature on a sample, and then settle the split on all of its rows.
#
# The split stands only if the share of the impurity that it removes, times the rows sampled, is
# above PROOF. That must hold for the share on the sample, and again for the share on all rows,
# where noise gives about 3 at most and a heavy row cannot mislead. Otherwise the node looks at more
# rows, with the same features, and in the end at all. So a signal that is rare or weak is sought on
# every row, unless a strong one is at hand.

# The codes in which a split's threshold is still open: above `low`, and at most `high`.
cdef struct Window:
    int32_t low
    int32_t high


cdef inline double take_evenly(
    Search* search, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t stride, Py_ssize_t factor,
    uint64_t* random,
) noexcept nogil:
    """Draw one row from every `stride`, with its weight times `factor`. Return their weight.
    Each is drawn afresh, or rows that lie in a cycle would all come from one phase of it."""
    cdef Samples source = samples_from(search.whole.samples, start)
    cdef Samples taken = samples_from(search.sampler.samples, search.sampler.node.size)
    cdef Py_ssize_t i, drawn, count = (stop - start) // stride
    cdef Amount weight, total = 0
    for i in range(count):
        drawn = i * stride + quick_below(random, stride)
        taken.rows[i], taken.labels[i] = source.rows[drawn], source.labels[drawn]
        weight = source.weights[drawn]
        taken.weights[i], total = <uint64_t> weight * factor, total + weight
    search.sampler.node.size += count
    return <double> total * factor


cdef inline Py_ssize_t stride_in_class(
    const Node* node, int slot, Py_ssize_t stride, Py_ssize_t look
) noexcept nogil:
    """A rare class gives a quarter of an equal share of the sample, or all of its rows."""
    cdef Py_ssize_t size = node.class_ends[slot] - (node.class_ends[slot - 1] if slot else 0)
    return max(min(stride, size // max(look // (4 * node.n_slots), 1)), 1)


cdef bint draw_sample(Search* search, Py_ssize_t look) noexcept nogil:
    """About `look` rows. False if they weigh too much to be added up."""
    cdef const Node* whole = &search.whole
    cdef Node* sample = &search.sampler.node
    cdef uint64_t random = scramble(whole.seed + look)
    cdef Py_ssize_t slot, own, start = 0, stride = whole.size // look, factor = 1
    cdef double weight = 0
    sample.size = 0
    if whole.class_ends:
        for slot in range(whole.n_slots):  # rows stand for their strides only where those differ
            factor = stride if stride_in_class(whole, slot, stride, look) < stride else factor
        for slot in range(whole.n_slots):
            own = stride_in_class(whole, slot, stride, look)
            weight += take_evenly(
                search, start, whole.class_ends[slot], own, min(own, factor), &random
            )
            start = whole.class_ends[slot]
    else:
        weight = take_evenly(search, 0, whole.size, stride, 1, &random)
    pad_rows(sample.samples.rows, sample.size)

    # The limits need only roughly hold here, as settling checks them.
    sample.min_leaf_rows = parts(whole.min_leaf_rows, stride)
    sample.min_leaf_weight = ceil(whole.min_leaf_weight * weight / whole.weight - 0.5)
    sample.min_leaf_weight = max(sample.min_leaf_weight, 1)
    sample.heaviest_row = whole.heaviest_row * factor
    sample.seed, sample.bounds = whole.seed, whole.bounds
    return weight < power_of_two(AMOUNT_BITS) * 1.5


cdef inline double share_removed(const Search* search) noexcept nogil:
    """Of the node's impurity, by the best split."""
    if search.best.n_kept == 0 or not search.node.most_gain > 0:
        return 0
    return search.best.kept.gain / search.node.most_gain


cdef void move_keys_between(
    Search* search, const int32_t* keys, int32_t low, int32_t high
) noexcept nogil:
    """Move the rows whose keys are above `low`, and at most `high`, to the left side."""
    cdef const Node* node = search.node
    cdef const Addends* addends
    cdef Py_ssize_t number, i, start, stop
    cdef uint32_t first = low + 1, count = high - low
    cdef Amount total
    for number in range(node.channels.n_addends):
        addends, start = &node.channels.addends[number], 0
        while start < node.size:
            stop, total = end_of_slot(node, addends, start), 0
            for i in range(start, stop):
                total += addends.amounts[i] & -<Amount> (keys[i] - first < count)
            add_to_channel(&search.best.left, node, slot_at(addends, start), total)
            start = stop


cdef Window window_around(Search* search, const Split* split) noexcept nogil:
    """From the rows nearest to the threshold on either side, and as far again as a bin reaches."""
    if not is_clear(search.node, split) or search.rules.random_thresholds:
        return Window(split.code, split.code)
    cdef Neighbours nearest = find_neighbours(search, load_keys(search, split.feature), split.code)
    cdef int32_t high = split.code if nearest.high == LAST_CODE else nearest.high - 1 + split.reach
    return Window(max(nearest.low - split.reach, 1), max(high, 1))


cdef int settle_split(Search* search, Split rough, Window window) except -1 nogil:
    """Replace the best split by one of the same feature, scored on all of the node's rows."""
    forget_splits(&search.best)
    if kind_of(search, rough.feature) != NUMERIC or search.criterion.move_row:
        search.pool.drawn[0] = rough.feature
        return search_features(search, search.pool.drawn, 1)

    cdef const int32_t* keys
    if search.rules.random_thresholds:
        keys, window = load_sides(search, &rough), Window(1, 1)
    else:
        keys = load_keys(search, rough.feature)
    cdef int size = 0
    if window.low < window.high:
        size = list_between(search, keys, window.low, window.high)
    cdef Sorted rows = sort_column(search, rough.feature, size, False)
    cdef int missing_left
    for missing_left in range(2 if has_missing_keys(search, keys) else 1):
        clear_left(search)
        move_keys_between(search, keys, -1 if missing_left else 0, window.low)
        consider(search, rough.feature, window.low, missing_left, rough.value)
        sweep(search, &rows, 0, size, missing_left)
    return 0


cdef double search_sample(Search* search, Place* place, Py_ssize_t look) except -1 nogil:
    """Return the evidence for the split that it found. Above PROOF, that is the node's best."""
    if not draw_sample(search, look):
        return 0
    cdef Window window = Window(0, 0)
    turn_to(search, &search.sampler.node)
    if describe(search):
        search_candidates(search, place)
    cdef double evidence = share_removed(search) * look
    cdef Split rough = search.best.kept[0]
    if evidence > PROOF and kind_of(search, rough.feature) == NUMERIC:
        window = window_around(search, &rough)
    turn_to(search, &search.whole)
    if evidence > PROOF:
        settle_split(search, rough, window)
        evidence = share_removed(search) * look
    return max(evidence, 0)
