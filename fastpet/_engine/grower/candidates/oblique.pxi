# Forest-RC's candidates: random linear combinations of standardised features. A combination's
# values become codes in a lane, and the ordinary searches take over. Candidate number c is
# known to them as feature `first_combination` + c.

cdef enum:
    PROJECTION_CODES = 1 << 29  # equal steps across the node's range of a combination


cdef inline Term* terms_of(const Search* search, int feature) noexcept nogil:
    cdef Py_ssize_t number = feature - first_combination(search)
    return search.oblique.terms + number * search.rules.n_terms


cdef void draw_combination(Search* search, Term* terms, int n_varying) noexcept nogil:
    cdef Node* node = &search.node
    cdef const Table* table = &search.table
    cdef int i, feature, row, n_orders, order = 0
    cdef double coefficient, greatest
    for i in range(search.rules.n_terms):
        if i >= n_varying:
            terms[i] = Term(0, 0, terms[0].feature, False)
            continue
        feature = draw_into_place(search.batch.pool, i, n_varying, &node.random)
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
            row = node.samples[random_below(&node.random, node.size)].row
            terms[i] = Term(2 * coefficient, value_at(&table.matrix, row, feature), feature, True)


cdef inline double project(const Search* search, const Term* terms, int row) noexcept nogil:
    cdef double total = 0
    cdef int i
    for i in range(search.rules.n_terms):
        total += term_value(&terms[i], cell_value(search, row, terms[i].feature))
    return total


cdef void code_combination(Search* search, const Term* terms, int lane) noexcept nogil:
    cdef double* values = search.oblique.values
    cdef double low = INFINITY, high = -INFINITY
    cdef Py_ssize_t i
    for i in range(search.node.size):
        values[i] = project(search, terms, search.node.samples[i].row)
        low, high = min(low, values[i]), max(high, values[i])
    cdef double span = high - low if high > low else 1
    search.batch.least[lane] = 1
    search.batch.greatest[lane] = 1 + PROJECTION_CODES * (high > low)
    for i in range(search.node.size):
        search.batch.codes[i * BATCH + lane] = 1 + <int32_t> (
            (values[i] - low) / span * <double> PROJECTION_CODES
        )


cdef double threshold_between(const Search* search, int32_t last_left) noexcept nogil:
    """Halfway across the split of the combination that was last coded, into lane 0."""
    cdef double low = -INFINITY, high = INFINITY
    cdef Py_ssize_t i
    for i in range(search.node.size):
        if search.batch.codes[i * BATCH] <= last_left:
            low = max(low, search.oblique.values[i])
        else:
            high = min(high, search.oblique.values[i])
    return (low + high) / 2 if (low + high) / 2 < high else low


cdef int search_oblique(Search* search, int n_varying) except -1 nogil:
    cdef int32_t* batch = search.batch.features
    cdef int part, start, lane, size
    for part in range(parts(search.rules.max_features, BATCH)):
        start = part * BATCH
        size = min(search.rules.max_features - start, BATCH)
        for lane in range(size):
            batch[lane] = first_combination(search) + start + lane
            draw_combination(search, terms_of(search, batch[lane]), n_varying)
            code_combination(search, terms_of(search, batch[lane]), lane)
            poll(search, search.node.size)
        search_numeric_lanes(search, size)
    return 0
