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
    cdef const Orders* orders = &search.orders
    cdef int order, place = -1, start = 0, size = count
    for order in range(orders.count):  # the pool starts in ascending order
        if order and orders.columns[order] == orders.columns[order - 1]:
            pool[size] = search.table.matrix.n_features + order
            size += place >= 0
        else:
            place = find_sorted(pool, start, count, orders.columns[order])
            start = max(start, place + 1)
            pool[place if place >= 0 else size] = search.table.matrix.n_features + order
    return size


cdef void gather_order(Search* search, int lane) noexcept nogil:
    cdef const Matrix* matrix = &search.table.matrix
    cdef Py_ssize_t i, order = search.batch.features[lane] - matrix.n_features
    cdef const uint16_t* of_row = search.orders.codes + order * matrix.n_rows
    cdef const Sample* samples = search.node.samples
    cdef int32_t* codes = search.batch.codes + lane
    cdef int32_t code, least = INT32_MAX, greatest = 0
    for i in range(search.node.size):
        codes[i * BATCH] = code = of_row[samples[i].row]
        least, greatest = min(least, code), max(greatest, code)
    search.batch.least[lane], search.batch.greatest[lane] = least, greatest


cdef inline int column_under(const Search* search, int feature) noexcept nogil:
    cdef int order = feature - search.table.matrix.n_features
    return feature if order < 0 else search.orders.columns[order]
