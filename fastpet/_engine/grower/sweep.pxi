# Searches that take one numeric column at a time, as a list of entries. A sparse column
# lists only its stored rows; the node's other rows all have the table's zero code.

cdef enum:
    COUNTING_SORT_SIZE = 48
    RADIX_BITS = 8
    MANY_SLOTS = 12  # past this, a running estimate is cheaper than the exact gain

# Sums over slots of x^2, or of x log x for entropy, on each side.
cdef struct RunningSums:
    double left
    double right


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


cdef inline void update_running(
    RunningSums* running, const Search* search, int slot, int sign
) noexcept nogil:
    cdef double left = search.left.sums[slot], right = search.node.totals[slot] - left
    if search.rules.criterion == ENTROPY:
        running.left += sign * xlogx(left)
        running.right += sign * xlogx(right)
    else:
        running.left += sign * left * left
        running.right += sign * right * right


cdef inline bint may_win(
    const Search* search, const RunningSums* running, double squares
) noexcept nogil:
    """Estimate the gain in constant time, with room for the running sums' rounding."""
    cdef double total = search.node.weight, left = search.left.weight, right = total - left
    if search.rules.criterion == ENTROPY:
        return (
            running.left + running.right - xlogx(left) - xlogx(right) + search.node.entropy
            + 1e-7 * total >= search.floor
        )
    cdef double slack = 1e-9 * total * total
    return (
        total * ((running.left + slack) / left + (running.right + slack) / right) - squares
        >= search.floor
    )


cdef void sweep(
    Search* search, int feature, const Entry* entries, int size, bint missing_left
) noexcept nogil:
    """Move sorted entries to the left, and consider a split after each distinct code."""
    cdef const Node* node = &search.node
    cdef bint screened = node.n_slots > MANY_SLOTS and size > 2
    cdef RunningSums running = RunningSums(0, 0)
    cdef double squares = 0
    cdef int i, slot
    if screened:
        for slot in range(node.n_slots):
            update_running(&running, search, slot, 1)
            squares += node.totals[slot] * node.totals[slot]
    for i in range(size):
        slot = node.samples[position_of(entries[i])].slot
        if screened:
            update_running(&running, search, slot, -1)
        add_row(&search.left, search, position_of(entries[i]), 1)
        if screened:
            update_running(&running, search, slot, 1)
        if i + 1 < size and code_of(entries[i + 1]) == code_of(entries[i]):
            continue
        if not screened or may_win(search, &running, squares):
            consider(search, feature, code_of(entries[i]), missing_left, NAN)


cdef void add_unlisted(Search* search, const Entry* entries, int size) noexcept nogil:
    """Add the rows that have no entry to the left: the whole node, less those that have one."""
    cdef Side whole = Side(search.node.totals, search.node.weight, search.node.size)
    cdef int i
    add_side(&search.left, &whole, 1, &search.node)
    for i in range(size):
        add_row(&search.left, search, position_of(entries[i]), -1)


cdef void search_by_sorting(Search* search, int feature, int size) noexcept nogil:
    """Try every threshold of the column in `search.entries`."""
    cdef const Entry* entries = sort_entries(search.entries, search.spare_entries, size)
    cdef int32_t zero_code = search.table.zero_code
    cdef int i, missing_left, n_first, first_present = 0, first_positive = size
    while first_present < size and code_of(entries[first_present]) == 0:
        first_present += 1
    if size < search.node.size:
        first_positive = first_present
        while first_positive < size and code_of(entries[first_positive]) < zero_code:
            first_positive += 1

    for missing_left in range(2 if first_present else 1):
        clear_side(&search.left, &search.node)
        for i in range(first_present if missing_left else 0):
            add_row(&search.left, search, position_of(entries[i]), 1)
        n_first = first_positive - first_present
        sweep(search, feature, entries + first_present, n_first, missing_left)
        if size < search.node.size:
            add_unlisted(search, entries, size)
            consider(search, feature, zero_code, missing_left, NAN)
            sweep(search, feature, entries + first_positive, size - first_positive, missing_left)


cdef int32_t last_code_up_to(
    const Table* table, int feature, int32_t low, int32_t high, double threshold
) noexcept nogil:
    cdef int32_t half, size = high - low + 1
    while size > 1:
        half = size >> 1
        low += half if value_of(table, feature, low + half) <= threshold else 0
        size -= half
    return low


cdef void try_random_threshold(Search* search, int feature, int size) noexcept nogil:
    """Try one threshold, uniform between the least and greatest value in `search.entries`."""
    cdef Node* node = &search.node
    cdef const Table* table = &search.table
    cdef const Entry* entries = search.entries
    cdef bint has_zeros = size < node.size
    cdef int32_t i, code, least = INT32_MAX, greatest = 0
    if has_zeros:
        least = greatest = table.zero_code
    clear_side(&search.missing, node)
    for i in range(size):
        code = code_of(entries[i])
        if code == 0:
            add_row(&search.missing, search, position_of(entries[i]), 1)
        else:
            least, greatest = min(least, code), max(greatest, code)

    # Drawn from the feature's own stream, so that the order of candidates does not matter.
    cdef uint64_t random = luck_of(node, feature)
    cdef double share = random_unit(&random), threshold = INFINITY  # present against missing
    cdef double low = value_of(table, feature, least), high = value_of(table, feature, greatest)
    if low < high:
        threshold = storable(low * (1 - share) + high * share, low, high, table)
    cdef int32_t last_left = last_code_up_to(table, feature, least, greatest, threshold)

    cdef Entry* chosen = search.spare_entries
    cdef int n_chosen = 0
    for i in range(size):
        chosen[n_chosen] = entries[i]
        n_chosen += <uint32_t> (code_of(entries[i]) - 1) < <uint32_t> last_left
    clear_side(&search.left, node)
    for i in range(n_chosen):
        add_row(&search.left, search, position_of(chosen[i]), 1)
    if has_zeros and table.zero_code <= last_left:
        add_unlisted(search, entries, size)
    consider_both_ways(search, feature, last_left, threshold)


cdef inline double storable(
    double threshold, double low, double high, const Table* table
) noexcept nogil:
    """Bring a threshold into [low, high). For a float32 table, round it down to float32."""
    if not low <= threshold < high:
        return low
    if not table.matrix.single:
        return threshold
    cdef float rounded = <float> threshold
    return rounded if rounded <= threshold else nextafterf(rounded, -INFINITY)


cdef inline void search_entries(Search* search, int feature, int size) noexcept nogil:
    if search.rules.random_thresholds:
        try_random_threshold(search, feature, size)
    else:
        search_by_sorting(search, feature, size)
