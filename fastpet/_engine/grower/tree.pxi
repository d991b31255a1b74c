# Grow a whole tree from its samples, prune it, and write it out. Nothing recurses.

cdef enum:
    NODES_AHEAD = 12

cdef struct Growth:
    Record* records
    int n_records
    int32_t* waiting  # records with a split and no children yet; later, the breadth-first order
    int n_waiting
    Term* terms       # n_terms for each record, with oblique splits
    double* worth     # of each record's subtree, for pruning
    Bounds* bounds    # of each record, under monotonic constraints


cdef double unit_of(const double* weights, Py_ssize_t n_rows) noexcept nogil:
    """The weight to count as one: 1 if all are whole, else the least power of two that keeps
    their total within WEIGHT_BITS. Zero if the weights are unusable."""
    cdef double total = 0, weight
    cdef bint whole = True, valid = True
    cdef Py_ssize_t row
    cdef int bits = 0
    for row in range(n_rows):
        weight = weights[row]
        total += weight
        valid &= weight >= 0
        whole &= (weight + 4503599627370496.0) - 4503599627370496.0 == weight  # rounds at 2^52
    if not (valid and 0 < total < INFINITY):
        return 0
    frexp(total, &bits)
    return 1 if whole and bits <= WEIGHT_BITS else ldexp(1, max(bits - WEIGHT_BITS, -1000))


cdef void fill_bag(Search* search, const double* weights, double unit) noexcept nogil:
    """List the rows of positive weight, in the target's order."""
    cdef Sample* samples = search.bag.samples
    cdef const int32_t* order = search.target.order
    cdef const int32_t* labels = search.target.labels
    cdef double per_unit = 1 / unit
    cdef Py_ssize_t i, row, count = 0
    cdef int64_t weight, total = 0
    for i in range(search.table.matrix.n_rows):
        row = order[i] if order else i
        samples[count].row = row
        count += weights[row] > 0
    for i in range(count):
        row = samples[i].row
        weight = max(<int64_t> (weights[row] * per_unit + 0.5), 1)
        samples[i].slot, samples[i].weight = labels[row] if labels else 0, weight
        total += weight
    search.bag.size, search.bag.weight = count, total
    search.node.min_leaf_weight = max(ceil(search.rules.min_leaf_share * total * (1 - 1e-12)), 1)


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
    if search.node.is_constrained:
        search.node.bounds = growth.bounds[index]
    if split_node(search, record):
        push(growth, index, search.rules.max_leaves > 0)
        if record.feature >= first_combination(search):
            memcpy(
                growth.terms + <Py_ssize_t> index * n_terms, terms_of(search, record.feature),
                n_terms * sizeof(Term),
            )
    return 0


cdef void pass_bounds_down(const Search* search, Growth* growth, Record* parent) noexcept nogil:
    """A constrained split parts its bounds midway between its children's means."""
    cdef const Sample* samples = search.bag.samples
    cdef Bounds* children = growth.bounds + parent.child
    cdef int direction = direction_of(search, parent.feature)
    children[0] = children[1] = growth.bounds[parent - growth.records]
    if direction:
        children[direction < 0].high = children[direction > 0].low = (
            mean_of(&search.target, samples + parent.start, parent.middle - parent.start)
            + mean_of(&search.target, samples + parent.middle, parent.stop - parent.middle)
        ) / 2


cdef int grow_records(Search* search, Growth* growth, uint64_t seed) except -1 nogil:
    """A node's seed comes from its parent's, so the order of growth changes no split."""
    cdef Py_ssize_t max_leaves = search.rules.max_leaves
    cdef Record* parent
    growth.n_records = growth.n_waiting = 0
    growth.bounds[0] = Bounds(-INFINITY, INFINITY)
    add_node(search, growth, 0, search.bag.size, 0, search.bag.n_features, scramble(~seed))
    while growth.n_waiting and (max_leaves == 0 or (growth.n_records + 1) // 2 < max_leaves):
        parent = &growth.records[pop(growth, max_leaves > 0)]
        parent.child = growth.n_records
        if search.node.is_constrained:
            pass_bounds_down(search, growth, parent)
        add_node(
            search, growth, parent.start, parent.middle, parent.depth + 1, parent.n_varying,
            scramble(parent.seed - 1),
        )
        add_node(
            search, growth, parent.middle, parent.stop, parent.depth + 1, parent.n_varying,
            scramble(parent.seed - 2),
        )
    return 0


cdef void prune(Growth* growth, double cost) noexcept nogil:
    """Minimal cost-complexity pruning: keep a subtree if it gains more than `cost` a split."""
    cdef double* worth = growth.worth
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


cdef inline double threshold_of(const Search* search, const Record* record) noexcept nogil:
    """Halfway between the neighbouring values; infinite to part present from missing values."""
    if record.threshold == record.threshold:
        return record.threshold
    cdef double low = cell_value(search, record.low_row, record.feature)
    cdef double high = cell_value(search, record.high_row, record.feature)
    if high != high:
        return INFINITY
    if low != low:
        return -INFINITY
    cdef double middle = low / 2 + high / 2  # halved first: no overflow
    if not low <= middle < high:
        return low
    if search.table.matrix.single:
        return storable(middle, &search.table)
    # A float32 makes nodes of half the size, so take the next one up if it is near the middle.
    # Up, so that a value in the very middle goes left even for a tool that rounds it to float32.
    cdef float near = <float> middle
    near = nextafterf(near, INFINITY) if near < middle else near
    return near if near - middle <= (high - middle) / 2 and near < high else middle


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
        prefetch(search.bag.samples + record.start)
    elif record.threshold != record.threshold and matrix.row_starts == NULL:
        prefetch(cell_address(matrix, record.low_row, record.feature))
        prefetch(cell_address(matrix, record.high_row, record.feature))


cdef int grow_tree(Search* search, Growth* growth, uint64_t seed) except -1 nogil:
    """Grow and prune a tree on the bag, put its nodes in order, and count them."""
    if is_sparse(&search.table):
        start_sparse_tree(&search.sparse, &search.table.matrix, &search.bag)
    else:
        start_dense_tree(&search.dense, &search.table, &search.bag)
    grow_records(search, growth, seed)
    if search.rules.ccp_alpha > 0:
        prune(growth, search.rules.ccp_alpha * search.bag.weight)
    return order_breadth_first(growth)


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
    """Return the number of combinations, which are numbered in order from the first."""
    cdef const Record* record
    cdef const Term* terms
    cdef int n_features = first_combination(search), n_terms = search.rules.n_terms
    cdef int node, i, feature, n_splits = 0, n_combinations = 0
    for node in range(n_nodes):
        if node + 2 * NODES_AHEAD < n_nodes:
            prefetch_record(search, growth, node + NODES_AHEAD)
        record = &growth.records[growth.waiting[node]]
        out.is_split[node] = record.child != 0
        if not record.child:
            for i in range(record.start, record.stop):
                out.leaves[search.bag.samples[i].row] = node
            continue
        feature = record.feature
        terms = growth.terms + <Py_ssize_t> growth.waiting[node] * n_terms
        if feature < n_features:
            out.decreases[column_under(search, feature)] += record.decrease
        else:
            for i in range(n_terms):
                out.decreases[column_under(search, terms[i].feature)] += record.decrease / n_terms
            memcpy(out.terms + <Py_ssize_t> n_combinations * n_terms, terms, n_terms * sizeof(Term))
            feature = n_features + n_combinations
            n_combinations += 1
        out.tests[n_splits] = test_of(feature, record.missing_right)
        out.thresholds[n_splits] = threshold_of(search, record)
        n_splits += 1
    return n_combinations
