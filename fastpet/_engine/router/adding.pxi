# Add what one tree's leaves hold to some rows' sums. A loop over each leaf's few classes would be
# mispredicted at most leaves, so both ways avoid it. They give the same bits.

cdef enum:
    DENSE_WIDTH = 16       # up to so many sums a row, tallies are spread into a table
    DENSE_BYTES = 1 << 25  # for all trees' tables
    LISTED = 1024          # entries added at a time

cdef struct LeafValues:
    Tallies tallies
    const double* totals
    const double* shares  # for each entry, its amount over its tally's divisor
    int pooled_at         # where a row's sums of plain amounts start, or 0 for none
    const double* table   # [tally][sum], or NULL
    Py_ssize_t table_size


cdef inline int padded(int width) noexcept nogil:
    """A row of sums is added to four at a time."""
    return width if width <= 2 else 4 * parts(width, 4)


cdef void divide_amounts(
    LeafValues* values, Py_ssize_t n_tallies, const double* divisors, double* shares
) noexcept nogil:
    cdef Py_ssize_t tally, entry
    for tally in range(n_tallies):
        for entry in range(values.tallies.starts[tally], values.tallies.starts[tally + 1]):
            shares[entry] = values.tallies.amounts[entry] / divisors[tally]
    values.shares = shares


cdef inline void add_entry(const LeafValues* values, Py_ssize_t entry, double* sums) noexcept nogil:
    sums += values.tallies.classes[entry]
    sums[0] += values.shares[entry]
    if values.pooled_at:
        sums[values.pooled_at] += values.tallies.amounts[entry]


cdef void fill_table(
    LeafValues* values, Py_ssize_t n_tallies, int stride, double* zeros
) noexcept nogil:
    cdef Py_ssize_t tally, entry
    for tally in range(n_tallies):
        for entry in range(values.tallies.starts[tally], values.tallies.starts[tally + 1]):
            add_entry(values, entry, zeros + tally * stride)
    values.table, values.table_size = zeros, n_tallies * stride


cdef inline void add_from_table(
    const LeafValues* values, const int32_t* leaves, int size, double* sums, Py_ssize_t stride
) noexcept nogil:
    cdef const double* table = values.table
    cdef int32_t tallies[TILE]
    cdef Py_ssize_t i
    for i in range(size):  # apart, so that more of these loads are under way at once
        tallies[i] = values.tallies.of_node[leaves[i]]
    for i in range(size):
        add_terms(sums + i * stride, table + tallies[i] * stride, stride)


cdef inline void add_from_list(
    LeafValues values, const int32_t* leaves, int size, double* sums, int stride
) noexcept nogil:
    """List the entries of all the rows' tallies, a vector at a time, and add them in one loop."""
    cdef int32_t tallies[TILE]
    cdef int32_t entries[LISTED + INT_LANES]
    cdef int32_t offsets[LISTED + INT_LANES]  # of each entry's row in `sums`
    cdef const int32_t* starts = values.tallies.starts
    cdef Py_ssize_t i, j, start, stop, taken, count = 0
    for i in range(size):
        tallies[i] = values.tallies.of_node[leaves[i]]
    for i in range(size):
        start, stop = starts[tallies[i]], starts[tallies[i] + 1]
        while True:
            store_ints(entries + count, counting_from(start))
            store_ints(offsets + count, spread_int(i * stride))
            taken = min(stop - start, <Py_ssize_t> INT_LANES)
            count, start = count + taken, start + taken
            if count >= LISTED:
                for j in range(count):
                    add_entry(&values, entries[j], sums + offsets[j])
                count = 0
            if start == stop:
                break
    for j in range(count):
        add_entry(&values, entries[j], sums + offsets[j])


cdef void add_values(
    const LeafValues* values, const int32_t* leaves, int size, double* sums, int stride
) noexcept nogil:
    if values.table == NULL:
        add_from_list(values[0], leaves, size, sums, stride)
    elif stride == 1:  # a constant stride unrolls
        add_from_table(values, leaves, size, sums, 1)
    elif stride == 2:
        add_from_table(values, leaves, size, sums, 2)
    elif stride == 4:
        add_from_table(values, leaves, size, sums, 4)
    elif stride == 8:
        add_from_table(values, leaves, size, sums, 8)
    elif stride == 12:
        add_from_table(values, leaves, size, sums, 12)
    else:
        add_from_table(values, leaves, size, sums, DENSE_WIDTH)
