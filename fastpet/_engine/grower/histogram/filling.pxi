# Add each row's amounts to its bin in every lane.


cdef inline void clear_cells(Amount* cells, Py_ssize_t n_channels) noexcept nogil:
    memset(cells, 0, n_channels * LANES * sizeof(Amount))


cdef inline void add_to_lanes(
    Amount* cells, const uint16_t* places, const Amount* amounts, const int32_t* slots,
    Py_ssize_t size, int n_lanes,
) noexcept nogil:
    cdef Amount* of_slot = cells
    cdef Amount amount
    cdef Py_ssize_t i, lane
    for i in range(size):
        if slots:  # by way of an integer, or compilers add the slot again for each lane
            of_slot = <Amount*> (<size_t> cells + <size_t> slots[i] * LANES * sizeof(Amount))
        amount = amounts[i]
        for lane in range(n_lanes):
            of_slot[places[lane]] += amount
        places += <int> LANES


cdef inline void add_to_some_lanes(
    Amount* cells, const uint16_t* places, const Amount* amounts, const int32_t* slots,
    Py_ssize_t size, int n_lanes,
) noexcept nogil:
    if n_lanes == 1:  # a constant count lets the compiler unroll the lanes
        add_to_lanes(cells, places, amounts, slots, size, 1)
    elif n_lanes == 2:
        add_to_lanes(cells, places, amounts, slots, size, 2)
    elif n_lanes == 3:
        add_to_lanes(cells, places, amounts, slots, size, 3)
    elif n_lanes == 4:
        add_to_lanes(cells, places, amounts, slots, size, 4)
    elif n_lanes == 5:
        add_to_lanes(cells, places, amounts, slots, size, 5)
    elif n_lanes == 6:
        add_to_lanes(cells, places, amounts, slots, size, 6)
    elif n_lanes == 7:
        add_to_lanes(cells, places, amounts, slots, size, 7)
    else:
        add_to_lanes(cells, places, amounts, slots, size, 8)


cdef inline void add_to_bins(
    Amount* cells, const uint16_t* places, const Amount* amounts, const int32_t* slots,
    Py_ssize_t size, int n_lanes,
) noexcept nogil:
    """`slots` is NULL if all rows add to the first."""
    if slots:
        add_to_some_lanes(cells, places, amounts, slots, size, n_lanes)
    else:
        add_to_some_lanes(cells, places, amounts, NULL, size, n_lanes)


cdef void join_signs(const Node* node, const Bins* bins, Amount* cells) noexcept nogil:
    """Add each slot's negative amounts, which stay where they are, to its positive ones."""
    cdef Py_ssize_t _, i, negatives = bins.channels.count * LANES
    for _ in range(bins.count):
        for i in range(node.n_slots * LANES):
            cells[i] += cells[negatives + i]
        cells += bins.n_channels * LANES


cdef inline void fill_histogram(const Search* search, const Bins* bins) noexcept nogil:
    cdef const Node* node = search.node
    cdef const Addends* addends
    cdef const int32_t* slots
    cdef int32_t by_sign[CHUNK]
    cdef Amount* cells = search.histogram.cells
    cdef Py_ssize_t part, start, size, number, i
    cdef int negatives = bins.channels.count
    cdef bint parts_signs = bins.n_channels > negatives
    clear_cells(cells, bins.count * bins.n_channels)
    for part in range(parts(node.size, CHUNK)):
        start = part * CHUNK
        size = min(node.size - start, <Py_ssize_t> CHUNK)
        place_rows(search, bins, start, size)
        for number in range(bins.channels.n_addends):
            addends = &bins.channels.addends[number]
            slots = addends.slots + start
            if parts_signs and number < node.n_addends:
                for i in range(size):
                    by_sign[i] = slots[i] + (negatives if addends.amounts[start + i] < 0 else 0)
                slots = by_sign
            elif addends.slots == node.zeros:
                slots = NULL
            add_to_bins(
                cells + addends.first_slot * LANES, search.histogram.places,
                addends.amounts + start, slots, size, bins.n_lanes,
            )
    if parts_signs:
        join_signs(node, bins, cells)
