# Searches that take one numeric column at a time, as a list of entries. A sparse column
# lists only its stored rows; the node's other rows all have the table's zero code.

cdef enum:
    COUNTING_SORT_SIZE = 48
    RADIX_BITS = 8

# Some of a feature's entries, in order.
cdef struct Sorted:
    const Entry* entries
    int feature
    bint by_value  # within a code too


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


cdef inline int count_run(const Entry* entries, const Entry* end, int32_t code) noexcept nogil:
    cdef int size = 0
    while entries + size < end and code_of(entries[size]) == code:
        size += 1
    return size


cdef void sort_by_value(Search* search, int feature, Entry* entries, int size) noexcept nogil:
    cdef pair[double, Entry]* ties = search.column.ties
    cdef int i
    for i in range(size):
        ties[i].first = node_value(search, position_of(entries[i]), feature)
        ties[i].second = entries[i]
    sort(ties, ties + size)
    for i in range(size):
        entries[i] = ties[i].second


cdef Sorted sort_column(Search* search, int feature, int size, bint by_value) noexcept nogil:
    cdef Entry* entries = sort_entries(search.column.entries, search.column.spare, size)
    cdef int n_tied, start = 0
    while by_value and start < size:
        n_tied = count_run(entries + start, entries + size, code_of(entries[start]))
        if n_tied > 1 and code_of(entries[start]):
            sort_by_value(search, feature, entries + start, n_tied)
        start += n_tied
    return Sorted(entries, feature, by_value)


cdef inline void list_column(Search* search, int feature) noexcept nogil:
    """Fill `search.column` with all of the node's rows."""
    cdef const int32_t* keys = load_keys(search, feature)
    cdef Entry* entries = search.column.entries
    cdef Py_ssize_t i
    for i in range(search.node.size):
        entries[i] = entry_of(keys[i], i)


cdef int list_between(
    Search* search, const int32_t* keys, int32_t low, int32_t high
) noexcept nogil:
    """The same with those whose keys are above `low` and at most `high`. Return their number."""
    cdef int32_t* positions = <int32_t*> search.column.spare
    cdef Py_ssize_t i, count = 0
    cdef Ints key
    cdef int lanes
    for i in range(parts(search.node.size, LANES)):
        key = load_ints(keys + i * LANES)
        lanes = lanes_set(unless(high - key, low - key))
        store(positions + count, close_up(counting_from(i * LANES), lanes))
        count += count_lanes(lanes)
    for i in range(count):
        search.column.entries[i] = entry_of(keys[positions[i]], positions[i])
    return count


cdef inline void consider_after(
    Search* search, const Sorted* rows, int last, int stop, bint missing_left
) noexcept nogil:
    """Consider the split after an entry, unless the next one has the same value."""
    cdef const Entry* entry = rows.entries + last
    cdef double value = NAN
    if last + 1 < stop and code_of(entry[0]) == code_of(entry[1]):
        if not rows.by_value:
            return
        value = node_value(search, position_of(entry[0]), rows.feature)
        if value == node_value(search, position_of(entry[1]), rows.feature):
            return
    consider(search, rows.feature, code_of(entry[0]), missing_left, value)


cdef void sweep_with_screen(
    Search* search, const Sorted* rows, int start, int stop, bint missing_left
) noexcept nogil:
    """`sweep`, but it works out the gain only where the node's screen lets it through."""
    cdef const Node* node = search.node
    cdef const Side* left = &search.best.left
    cdef Running running = Running(0, 0, 0), whole = running
    cdef double old
    cdef int i, slot
    for slot in range(node.n_slots):
        node.screen.update(&running, node.totals[slot], 0, left.sums[slot])
        node.screen.update(&whole, node.totals[slot], 0, node.totals[slot])
    running.whole = whole.left
    for i in range(start, stop):
        slot = slot_at(node.addends, position_of(rows.entries[i]))
        old = left.sums[slot]
        move_row(search, position_of(rows.entries[i]), 1)
        node.screen.update(&running, node.totals[slot], old, left.sums[slot])
        if node.screen.bound(node, &running, left.weight) >= search.best.floor:
            consider_after(search, rows, i, stop, missing_left)


cdef void sweep(
    Search* search, const Sorted* rows, int start, int stop, bint missing_left
) noexcept nogil:
    """Move entries to the left, and consider a split after each distinct value."""
    cdef int i
    if search.node.screen and stop - start > 2:
        sweep_with_screen(search, rows, start, stop, missing_left)
        return
    for i in range(start, stop):
        move_row(search, position_of(rows.entries[i]), 1)
        consider_after(search, rows, i, stop, missing_left)


cdef void move_unlisted(Search* search, const Entry* entries, int size) noexcept nogil:
    """Move the rows that have no entry to the left: the whole node, less those that have one."""
    cdef const Node* node = search.node
    cdef Group whole = Group(Side(node.totals, <Amount> node.weight, node.size), NULL, 0)
    cdef int position
    if search.criterion.move_row:
        for position in range(node.size):
            move_row(search, position, 1)
    else:
        move_group(search, &whole, 1)
    move_entries(search, entries, size, -1)


cdef void search_by_sorting(Search* search, int feature, int size) noexcept nogil:
    """Try every threshold of the column."""
    cdef Sorted rows = sort_column(search, feature, size, is_coarse(search, feature))
    cdef int32_t zero_code = search.table.zero_code
    cdef int missing_left, first_positive = size
    cdef int first_present = count_run(rows.entries, rows.entries + size, 0)
    if size < search.node.size:
        first_positive = first_present
        while first_positive < size and code_of(rows.entries[first_positive]) < zero_code:
            first_positive += 1

    for missing_left in range(2 if first_present else 1):
        clear_left(search)
        move_entries(search, rows.entries, first_present if missing_left else 0, 1)
        sweep(search, &rows, first_present, first_positive, missing_left)
        if size < search.node.size:
            move_unlisted(search, rows.entries, size)
            consider(search, feature, zero_code, missing_left, NAN)
            sweep(search, &rows, first_positive, size, missing_left)


cdef inline void search_column(Search* search, int feature, int size) noexcept nogil:
    if search.rules.random_thresholds:
        try_random_threshold(search, feature, size)
    else:
        search_by_sorting(search, feature, size)


cdef inline bint split_two_rows(Search* search, int feature) noexcept nogil:
    """A short way for a dense table. False if the feature needs the long one."""
    if search.rules.random_thresholds or not is_column(search, feature):
        return False
    cdef const Field* field = &search.table.fields[feature]
    cdef const int32_t* rows = search.node.samples.rows
    cdef int32_t first = code_at(&search.table, field, rows[0])
    cdef int32_t second = code_at(&search.table, field, rows[1])
    if first == second or first == 0 or second == 0 or search.table.kinds[feature] != NUMERIC:
        return False
    clear_left(search)
    move_row(search, second < first, 1)
    consider(search, feature, min(first, second), False, NAN)
    return True
