# Where each lane has only one or two thresholds to try, a bin is filled by a masked sum of all
# lanes at once, which is several times quicker than adding each row to its own bins.

cdef enum:
    RUN_ROWS = 8  # for each slot; with fewer, adding run by run is mostly mispredicted


cdef inline void add_run(
    int64_t* cells, const int32_t* codes, Ints limit, const Addend* addends, int step, int size
) noexcept nogil:
    cdef Totals totals
    cdef Py_ssize_t i
    load_totals(&totals, cells)
    for i in range(size):
        add_unless_above(&totals, codes + i * BATCH, limit, addends[i * step].amount)
    store_totals(cells, &totals)


cdef inline void add_weights(
    const Node* node, int64_t* cells, const int32_t* codes, Ints limit, const void* first, int step,
    int size,
) noexcept nogil:
    """`add_run`, for amounts that total no more than the node's weight."""
    cdef const Addend* addends = <const Addend*> first
    cdef Ints totals = spread_int(0)
    cdef int32_t of_lane[INT_LANES]
    cdef Py_ssize_t i
    if node.weight > INT32_MAX:
        add_run(cells, codes, limit, addends, step, size)
        return
    for i in range(size):
        totals = add_small_unless_above(totals, codes + i * BATCH, limit, addends[i * step].amount)
    store_ints(of_lane, totals)
    for i in range(INT_LANES):
        cells[i] = of_lane[i]


cdef inline int end_of_run(const Addend* addends, int start, int size) noexcept nogil:
    """Of the rows from `start` that have its slot, where rows lie in the order of their slots."""
    cdef int half, slot = addends[start].slot
    size -= start
    while size > 1:
        half = size >> 1
        start += half if addends[start + half].slot == slot else 0
        size -= half
    return start + 1


cdef void total_at_most(
    const Search* search, int n_lanes, const int32_t* limits, int64_t* bin
) noexcept nogil:
    """Fill a bin with the rows whose codes are at most their lane's limit. Of a pair of slots for
    positive and negative amounts, the first gets all: such a bin can be scored, but not bounded."""
    cdef Node node = search.node
    cdef const Addend* addends = node.addends
    cdef const int32_t* codes
    cdef int64_t* cells
    cdef Addend one = Addend(0, 0, 1)
    cdef Ints limit
    cdef Py_ssize_t part, i, start, stop, n_channels = count_channels(&node)
    memset(bin, 0, n_channels * BATCH * sizeof(int64_t))
    for part in range(parts(n_lanes, INT_LANES)):
        codes, cells = search.batch.codes + part * INT_LANES, bin + part * INT_LANES
        limit, start = load_ints(limits + part * INT_LANES), 0
        if node.slots_are_pairs:
            for i in range(node.n_addends):
                add_run(cells + 2 * i * BATCH, codes, limit, addends + i * node.size, 1, node.size)
        elif addends == <Addend*> node.samples and node.size > RUN_ROWS * node.n_slots:
            for i in range(node.n_slots):
                stop = end_of_run(addends, start, node.size)
                add_weights(
                    &node, cells + i * BATCH, codes + start * BATCH, limit, addends + start, 1,
                    stop - start,
                )
                start = stop
        else:
            for start in range(node.n_addends):
                for i in range(node.size):
                    stop = start * node.size + i
                    add_run(
                        cells + addends[stop].slot * BATCH, codes + i * BATCH, limit,
                        addends + stop, 1, 1,
                    )
        if not node.slots_add_to_weight:
            cells += node.n_slots * BATCH
            add_weights(&node, cells, codes, limit, node.samples, 1, node.size)
        if node.min_leaf_rows > 1:
            cells = bin + (n_channels - 1) * BATCH + part * INT_LANES
            add_weights(&node, cells, codes, limit, &one, 0, node.size)
