# Searches that take one numeric column at a time, as a list of entries. A sparse column
# lists only its stored rows; the node's other rows all have the table's zero code.

cdef enum:
    COUNTING_SORT_SIZE = 48
    RADIX_BITS = 8


cdef Entry* sort_entries(Entry* entries, Entry* spare, int size) noexcept nogil:
    """Sort by code, into either buffer, and return that one."""
    cdef int32_t starts[1 << RADIX_BITS]
    cdef int32_t low = INT32_MAX, high = 0, place, digit
    cdef int i, j, shift = 0
    if size <= COUNTING_SORT_SIZE:
        # An entry's place is the number of smaller ones: quadratic, but vectorised and branchless.
        for i in range(size):
            place = 0
            for j in range(size):
                place += <int64_t> entries[j] < <int64_t> entries[i]
            spare[place] = entries[i]
        return spare

    for i in range(size):
        low, high = min(low, code_of(entries[i])), max(high, code_of(entries[i]))
    while shift < 32 and (high - low) >> shift:
        memset(starts, 0, sizeof(starts))
        for i in range(size):
            starts[<uint8_t> ((code_of(entries[i]) - low) >> shift)] += 1
        place = 0
        for digit in range(1 << RADIX_BITS):
            starts[digit], place = place, place + starts[digit]
        for i in range(size):
            digit = <uint8_t> ((code_of(entries[i]) - low) >> shift)
            spare[starts[digit]] = entries[i]
            starts[digit] += 1
        entries, spare = spare, entries
        shift += RADIX_BITS
    return entries


cdef inline void list_lane(Search* search, int lane) noexcept nogil:
    """Fill `search.column` from a lane of the batch."""
    cdef const int32_t* codes = search.batch.codes + lane
    cdef Entry* entries = search.column.entries
    cdef Py_ssize_t i
    for i in range(search.node.size):
        entries[i] = entry_of(codes[i * BATCH], i)


cdef void sweep_with_screen(
    Search* search, int feature, const Entry* entries, int size, bint missing_left
) noexcept nogil:
    """`sweep`, but it works out the gain only where the node's screen lets it through."""
    cdef const Node* node = &search.node
    cdef const Side* left = &search.best.left
    cdef Running running = Running(0, 0, 0), whole = running
    cdef double old
    cdef int i, slot
    for slot in range(node.n_slots):
        node.screen.update(&running, node.totals[slot], 0, left.sums[slot])
        node.screen.update(&whole, node.totals[slot], 0, node.totals[slot])
    running.whole = whole.left
    for i in range(size):
        slot = node.addends[position_of(entries[i])].slot
        old = left.sums[slot]
        move_row(search, position_of(entries[i]), 1)
        node.screen.update(&running, node.totals[slot], old, left.sums[slot])
        if i + 1 == size or code_of(entries[i + 1]) != code_of(entries[i]):
            if node.screen.bound(node, &running, left.weight) >= search.best.floor:
                consider(search, feature, code_of(entries[i]), missing_left, NAN)


cdef void sweep(
    Search* search, int feature, const Entry* entries, int size, bint missing_left
) noexcept nogil:
    """Move sorted entries to the left, and consider a split after each distinct code."""
    cdef int i
    if search.node.screen and size > 2:
        sweep_with_screen(search, feature, entries, size, missing_left)
        return
    for i in range(size):
        move_row(search, position_of(entries[i]), 1)
        if i + 1 == size or code_of(entries[i + 1]) != code_of(entries[i]):
            consider(search, feature, code_of(entries[i]), missing_left, NAN)


cdef void move_unlisted(Search* search, const Entry* entries, int size) noexcept nogil:
    """Move the rows that have no entry to the left: the whole node, less those that have one."""
    cdef const Node* node = &search.node
    cdef Group whole = Group(Side(node.totals, node.weight, node.size), NULL, 0)
    cdef int position
    if search.criterion.move_row:
        for position in range(node.size):
            move_row(search, position, 1)
    else:
        move_group(search, &whole, 1)
    move_entries(search, entries, size, -1)


cdef void search_by_sorting(Search* search, int feature, int size) noexcept nogil:
    """Try every threshold of the column."""
    cdef const Entry* entries = sort_entries(search.column.entries, search.column.spare, size)
    cdef int32_t zero_code = search.table.zero_code
    cdef int missing_left, n_first, first_present = 0, first_positive = size
    while first_present < size and code_of(entries[first_present]) == 0:
        first_present += 1
    if size < search.node.size:
        first_positive = first_present
        while first_positive < size and code_of(entries[first_positive]) < zero_code:
            first_positive += 1

    for missing_left in range(2 if first_present else 1):
        clear_left(search)
        move_entries(search, entries, first_present * missing_left, 1)
        n_first = first_positive - first_present
        sweep(search, feature, entries + first_present, n_first, missing_left)
        if size < search.node.size:
            move_unlisted(search, entries, size)
            consider(search, feature, zero_code, missing_left, NAN)
            sweep(search, feature, entries + first_positive, size - first_positive, missing_left)


cdef inline void search_column(Search* search, int feature, int size) noexcept nogil:
    if search.rules.random_thresholds:
        try_random_threshold(search, feature, size)
    else:
        search_by_sorting(search, feature, size)
