# Add what one tree's leaves hold to some rows' sums. A loop over each leaf's few classes would be
# mispredicted at most leaves, so both ways avoid it. They give the same bits.

cdef enum:
    DENSE_WIDTH = 16       # up to so many sums a row, tallies are spread into a table
    DENSE_BYTES = 1 << 25  # for all trees' tables

cdef struct LeafValues:
    Tallies tallies
    const double* divisors  # of each tally's amounts, or NULL
    int pooled_at           # where a row's sums of plain amounts start, or 0 for none
    const double* table     # [tally][sum], or NULL
    Py_ssize_t table_size


cdef inline void add_entry(
    const LeafValues* values, Py_ssize_t tally, Py_ssize_t entry, double* sums
) noexcept nogil:
    cdef double amount = values.tallies.amounts[entry]
    sums += values.tallies.classes[entry]
    sums[0] += amount / values.divisors[tally] if values.divisors else amount
    if values.pooled_at:
        sums[values.pooled_at] += amount


cdef void fill_table(
    LeafValues* values, Py_ssize_t n_tallies, int width, double* zeros
) noexcept nogil:
    cdef Py_ssize_t tally, entry
    for tally in range(n_tallies):
        for entry in range(values.tallies.starts[tally], values.tallies.starts[tally + 1]):
            add_entry(values, tally, entry, zeros + tally * width)
    values.table, values.table_size = zeros, n_tallies * width


cdef inline void add_from_table(
    const LeafValues* values, const size_t* leaves, int size, double* sums, Py_ssize_t width
) noexcept nogil:
    cdef const int32_t* tally_of = values.tallies.of_node
    cdef const double* table = values.table
    cdef const double* terms
    cdef Py_ssize_t i, pair
    for i in range(size):
        terms = table + tally_of[leaves[i]] * width
        for pair in range(DENSE_WIDTH // 2):  # a constant count unrolls
            if 2 * pair + 2 > width:
                break
            add_pair(sums + 2 * pair, terms + 2 * pair)
        if width & 1:
            sums[width - 1] += terms[width - 1]
        sums += width


cdef inline void add_in_rounds(
    LeafValues values, const size_t* leaves, int size, double* sums, Py_ssize_t width
) noexcept nogil:
    """Add every row's first class, then the second of those that have one, and so on."""
    cdef const int32_t* starts = values.tallies.starts
    cdef int32_t tallies[CURSORS]
    cdef int32_t sizes[CURSORS]
    cdef int32_t rows[CURSORS]
    cdef Py_ssize_t i, row, kept, turn = 0
    for i in range(size):
        rows[i], tallies[i] = i, values.tallies.of_node[leaves[i]]
        sizes[i] = starts[tallies[i] + 1] - starts[tallies[i]]
    while size:
        kept = 0
        for i in range(size):
            rows[kept], kept = rows[i], kept + (sizes[rows[i]] > turn)
        for i in range(kept):
            row = rows[i]
            add_entry(&values, tallies[row], starts[tallies[row]] + turn, sums + row * width)
        size, turn = kept, turn + 1


cdef inline void add_values(
    const LeafValues* values, const size_t* leaves, int size, double* sums, int width
) noexcept nogil:
    if values.table == NULL:
        add_in_rounds(values[0], leaves, size, sums, width)
    elif width == 2:
        add_from_table(values, leaves, size, sums, 2)
    else:
        add_from_table(values, leaves, size, sums, width)
