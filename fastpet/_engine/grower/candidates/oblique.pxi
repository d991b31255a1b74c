# Forest-RC's candidates: random linear combinations of standardised features. A combination's
# values become codes in a lane, and the ordinary searches take over. Candidate number c is
# known to them as feature `first_combination` + c.

cdef enum:
    PROJECTION_CODES = 1 << 15  # equal steps across the node's range; each may hold several values


cdef inline Term* terms_of(const Search* search, int feature) noexcept nogil:
    cdef Py_ssize_t number = feature - first_combination(search)
    return search.oblique.terms + number * search.rules.n_terms


cdef void draw_combination(Search* search, Term* terms, int n_varying) noexcept nogil:
    cdef Node* node = search.node
    cdef const Table* table = &search.table
    cdef int i, feature, row, n_orders, order = 0
    cdef double coefficient, greatest
    for i in range(search.rules.n_terms):
        if i >= n_varying:
            terms[i] = Term(0, 0, terms[0].feature, False)
            continue
        feature = draw_into_place(search.pool.drawn, i, n_varying, &node.random)
        coefficient = 2 * random_unit(&node.random) - 1
        if table.kinds[feature] == NUMERIC:
            coefficient /= table.scales[feature]
            terms[i] = Term(coefficient, table.centres[feature], feature, False)
        elif n_orders := orders_of(&search.orders, feature, &order):
            # Its codes are about uniform, with a deviation of their range over the root of 12.
            order += random_below(&node.random, n_orders)
            greatest, feature = search.orders.greatest[order], table.matrix.n_features + order
            terms[i] = Term(coefficient * sqrt(12) / greatest, greatest / 2, feature, False)
        else:
            # An indicator of the level of a random row. Its deviation is 1/2 at most.
            row = node.samples.rows[random_below(&node.random, node.size)]
            terms[i] = Term(2 * coefficient, value_at(&table.matrix, row, feature), feature, True)


cdef inline double project(const Search* search, const Term* terms, int row) noexcept nogil:
    cdef double total = 0
    cdef int i
    for i in range(search.rules.n_terms):
        total += term_value(&terms[i], cell_value(search, row, terms[i].feature))
    return total


cdef void code_combination(Search* search, int feature, int lane) noexcept nogil:
    cdef const Term* terms = terms_of(search, feature)
    cdef double* values = search.oblique.values
    cdef uint16_t* codes = search.batch.codes + lane
    cdef double low = INFINITY, high = -INFINITY
    cdef Py_ssize_t i, size = search.node.size
    for i in range(size):
        values[i] = project(search, terms, search.node.samples.rows[i])
        low, high = min(low, values[i]), max(high, values[i])
    cdef double span = high - low if high > low else 1
    for i in range(size):
        codes[i * LANES] = 1 + <uint16_t> ((values[i] - low) / span * <double> PROJECTION_CODES)
    codes[size * LANES] = codes[(size - 1) * LANES]
    search.batch.features[lane], search.batch.least[lane] = feature, 1
    search.batch.greatest[lane] = 1 + (PROJECTION_CODES if high > low else 0)


cdef int search_oblique(Search* search, int n_varying) except -1 nogil:
    cdef int part, first, lane, size
    for part in range(parts(search.rules.max_features, LANES)):
        first = first_combination(search) + part * LANES
        size = min(search.rules.max_features - part * LANES, LANES)
        for lane in range(size):
            draw_combination(search, terms_of(search, first + lane), n_varying)
            code_combination(search, first + lane, lane)
            poll(search, search.node.size)
        search.batch.size, search.batch.coarse_lanes = size, first_lanes(size)
        search_numeric_lanes(search, size)
    return 0
