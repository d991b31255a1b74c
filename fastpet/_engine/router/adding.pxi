# Add what one tree's leaves hold to some rows' sums. A loop over each leaf's few classes would be
# mispredicted at most leaves, so both ways avoid it. They give the same bits.

cdef enum:
    DENSE_WIDTH = 12       # up to so many sums a row, tallies are spread into a table
    DENSE_BYTES = 1 << 25  # for all trees' tables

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


cdef inline void add_terms(double* sums, const double* terms, int count) noexcept nogil:
    """For a constant count. Reading all before writing any lets it vectorise."""
    cdef double totals[DENSE_WIDTH]
    cdef int i
    for i in range(count):
        totals[i] = sums[i] + terms[i]
    for i in range(count):
        sums[i] = totals[i]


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
    """Each pass adds one entry for each row that has any left, and most have just one."""
    cdef int32_t entries[TILE]
    cdef int32_t stops[TILE]
    cdef int32_t offsets[TILE]  # of the rows in `sums`
    cdef const int32_t* starts = values.tallies.starts
    cdef Py_ssize_t i, tally, kept, count = 0
    for i in range(size):
        entries[i] = values.tallies.of_node[leaves[i]]
    for i in range(size):
        tally = entries[i]
        entries[count], stops[count], offsets[count] = starts[tally], starts[tally + 1], i * stride
        count += starts[tally] < starts[tally + 1]
    while count:
        kept = 0
        for i in range(count):
            add_entry(&values, entries[i], sums + offsets[i])
            entries[kept], stops[kept], offsets[kept], kept = (
                entries[i] + 1, stops[i], offsets[i], kept + (entries[i] + 1 < stops[i])
            )
        count = kept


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
    else:
        add_from_table(values, leaves, size, sums, DENSE_WIDTH)
