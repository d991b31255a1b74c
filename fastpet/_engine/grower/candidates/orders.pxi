# A categorical column of many levels stands for the orders that this tree has of them, if it has
# any; see _training/level_orders.py.


cdef inline int orders_of(const Orders* orders, int column, int* first) noexcept nogil:
    """Count a column's orders, and find the first."""
    cdef int last = find_sorted(orders.columns, 0, orders.count, column)
    first[0] = last + 1
    while first[0] > 0 and orders.columns[first[0] - 1] == column:
        first[0] -= 1
    return last + 1 - first[0]


cdef int swap_in_orders(const Search* search, int32_t* pool, int count) noexcept nogil:
    """Replace columns by all of their orders, and return the new size of the pool."""
    cdef int i, order, n_orders, first = 0, size = count
    for i in range(count):
        if search.table.kinds[pool[i]] != BY_LEVEL:
            continue
        n_orders = orders_of(&search.orders, pool[i], &first)
        if n_orders:
            pool[i] = search.table.matrix.n_features + first
        for order in range(1, n_orders):
            pool[size], size = pool[i] + order, size + 1
    return size


cdef inline const uint16_t* codes_of_order(const Search* search, int feature) noexcept nogil:
    cdef const Matrix* matrix = &search.table.matrix
    return search.orders.codes + (feature - matrix.n_features) * matrix.n_rows


cdef void gather_order(Search* search, int lane) noexcept nogil:
    cdef const uint16_t* of_row = codes_of_order(search, search.batch.features[lane])
    cdef const int32_t* rows = search.node.samples.rows
    cdef uint16_t* codes = search.batch.codes + lane
    cdef uint16_t code = 0, least = 0xFFFF, greatest = 0
    cdef Py_ssize_t i, size = search.node.size
    for i in range(size):
        codes[i * LANES] = code = of_row[rows[i]]
        least, greatest = min(least, code), max(greatest, code)
    codes[size * LANES] = code
    search.batch.least[lane], search.batch.greatest[lane] = least, greatest


cdef inline int column_under(const Search* search, int feature) noexcept nogil:
    cdef int order = feature - search.table.matrix.n_features
    return feature if order < 0 else search.orders.columns[order]
