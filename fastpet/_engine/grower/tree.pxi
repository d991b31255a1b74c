# Grow a whole tree from its samples, prune it, and write it out. Nothing recurses.

cdef enum:
    NODES_AHEAD = 12

cdef struct Growth:
    Record* records
    int n_records
    int32_t* waiting  # records with a split and no children yet; later, the breadth-first order
    int n_waiting
    Term* terms       # n_terms for each record, with oblique splits
    double weight


cdef inline bint comes_first(const Growth* growth, int a, int b) noexcept nogil:
    return growth.records[a].decrease > growth.records[b].decrease


cdef void push(Growth* growth, int record, bint best_first) noexcept nogil:
    """The waiting records are a heap if the best go first, and otherwise a stack."""
    cdef int place = growth.n_waiting
    growth.n_waiting += 1
    while best_first and place and comes_first(growth, record, growth.waiting[(place - 1) // 2]):
        growth.waiting[place] = growth.waiting[(place - 1) // 2]
        place = (place - 1) // 2
    growth.waiting[place] = record


cdef int pop(Growth* growth, bint best_first) noexcept nogil:
    cdef int32_t* heap = growth.waiting
    growth.n_waiting -= 1
    cdef int last = heap[growth.n_waiting], best = heap[0], place = 0, child = 1
    if not best_first:
        return last
    while child < growth.n_waiting:
        if child + 1 < growth.n_waiting and comes_first(growth, heap[child + 1], heap[child]):
            child += 1
        if not comes_first(growth, heap[child], last):
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = last
    return best


cdef int add_node(
    Search* search, Growth* growth, int start, int stop, int depth, int n_varying, uint64_t seed
) except -1 nogil:
    cdef int index = growth.n_records, n_terms = search.rules.n_terms
    cdef Record* record = &growth.records[index]
    growth.n_records += 1
    record.start, record.stop, record.depth, record.child = start, stop, depth, 0
    record.n_varying, record.seed = n_varying, seed
    if split_node(search, record, search.rules.min_decrease * growth.weight * (1 - 1e-12)):
        push(growth, index, search.rules.max_leaves > 0)
        if record.feature >= search.table.matrix.n_features:
            memcpy(
                growth.terms + <Py_ssize_t> index * n_terms, terms_of(search, record.feature),
                n_terms * sizeof(Term),
            )
    return 0


cdef int grow_records(Search* search, Growth* growth, int n_samples, uint64_t seed) except -1 nogil:
    """A node's seed comes from its parent's, so the order of growth changes no split."""
    cdef Py_ssize_t max_leaves = search.rules.max_leaves
    cdef Record* parent
    growth.n_records = growth.n_waiting = 0
    add_node(search, growth, 0, n_samples, 0, search.n_allowed, scramble(~seed))
    while growth.n_waiting and (max_leaves == 0 or (growth.n_records + 1) // 2 < max_leaves):
        parent = &growth.records[pop(growth, max_leaves > 0)]
        parent.child = growth.n_records
        add_node(
            search, growth, parent.start, parent.middle, parent.depth + 1, parent.n_varying,
            scramble(parent.seed - 1),
        )
        add_node(
            search, growth, parent.middle, parent.stop, parent.depth + 1, parent.n_varying,
            scramble(parent.seed - 2),
        )
    return 0


cdef void prune(Growth* growth, double cost, double* worth) noexcept nogil:
    """Minimal cost-complexity pruning: keep a subtree if it gains more than `cost` a split."""
    cdef Record* record
    cdef int index
    for index in reversed(range(growth.n_records)):  # children come after their parent
        record = &growth.records[index]
        worth[index] = 0
        if record.child:
            worth[index] = record.decrease - cost + worth[record.child] + worth[record.child + 1]
        if worth[index] <= 0:
            worth[index] = record.child = 0


cdef int order_breadth_first(Growth* growth) noexcept nogil:
    cdef int32_t* order = growth.waiting
    cdef int child, done = 0, count = 1
    order[0] = 0
    while done < count:
        child = growth.records[order[done]].child
        order[count], order[count + 1] = child, child + 1
        prefetch(&growth.records[child].child)
        prefetch(&growth.records[child + 1].child)
        count += 2 * (child != 0)
        done += 1
    return count


cdef inline double threshold_of(const Table* table, const Record* record) noexcept nogil:
    """Halfway between the neighbouring values; infinite to part present from missing values."""
    if record.threshold == record.threshold:
        return record.threshold
    cdef double low = value_at(&table.matrix, record.low_row, record.feature)
    cdef double high = value_at(&table.matrix, record.high_row, record.feature)
    if high != high:
        return INFINITY
    if low != low:
        return -INFINITY
    return storable(low / 2 + high / 2, low, high, table)  # halved first: no overflow


cdef inline const char* cell_address(const Matrix* X, Py_ssize_t row, int feature) noexcept nogil:
    return <const char*> X.values + (row * X.n_features + feature) * (4 if X.single else 8)


cdef inline void prefetch_record(
    const Search* search, const Growth* growth, int node
) noexcept nogil:
    """Breadth-first order jumps about in the records, and they jump about in the values."""
    cdef const Record* record = &growth.records[growth.waiting[node]]
    cdef const Matrix* matrix = &search.table.matrix
    prefetch(&growth.records[growth.waiting[node + NODES_AHEAD]])
    if not record.child:
        prefetch(search.all_samples + record.start)
    elif record.threshold != record.threshold and matrix.row_starts == NULL:
        prefetch(cell_address(matrix, record.low_row, record.feature))
        prefetch(cell_address(matrix, record.high_row, record.feature))


# A tree as plain arrays, in breadth-first order; the arrays of splits skip the leaves.
cdef struct Output:
    uint8_t* is_split
    uint32_t* tests
    double* thresholds
    Term* terms
    double* decreases  # for each feature
    int32_t* leaves    # for each row of the table


cdef int write_tree(
    const Search* search, const Growth* growth, int n_nodes, Output* out
) noexcept nogil:
    """Return the number of combinations, which are numbered in order from n_features."""
    cdef const Record* record
    cdef const Term* terms
    cdef int n_features = search.table.matrix.n_features, n_terms = search.rules.n_terms
    cdef int node, i, feature, n_splits = 0, n_combinations = 0
    for node in range(n_nodes):
        if node + 2 * NODES_AHEAD < n_nodes:
            prefetch_record(search, growth, node + NODES_AHEAD)
        record = &growth.records[growth.waiting[node]]
        out.is_split[node] = record.child != 0
        if not record.child:
            for i in range(record.start, record.stop):
                out.leaves[search.all_samples[i].row] = node
            continue
        feature = record.feature
        terms = growth.terms + <Py_ssize_t> growth.waiting[node] * n_terms
        if feature < n_features:
            out.decreases[feature] += record.decrease
        else:
            for i in range(n_terms):
                out.decreases[terms[i].feature] += record.decrease / n_terms
            memcpy(out.terms + <Py_ssize_t> n_combinations * n_terms, terms, n_terms * sizeof(Term))
            feature = n_features + n_combinations
            n_combinations += 1
        out.tests[n_splits] = 2U * feature + record.missing_right
        out.thresholds[n_splits] = threshold_of(&search.table, record)
        n_splits += 1
    return n_combinations
