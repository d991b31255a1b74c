# Grow a whole tree from its bag, and prune it. Nothing recurses.
#
# A node's seed comes from its parent's, so on a dense table the order of growth changes no split.

cdef struct Growth:
    Record* records   # record 0 stands for a leaf, and its left child is the root
    int n_records
    Place* waiting    # a stack of nodes, or a heap of splits
    int n_waiting
    Term* terms       # n_terms for each record, with oblique splits
    double* worth     # of each record's subtree, for pruning
    int32_t* order    # the records, breadth first


cdef int add_record(Search* search, Growth* growth, Place* place) except -1 nogil:
    """Return whether the node has a split. That joins the tree only when it is linked."""
    cdef Record* record = &growth.records[growth.n_records]
    cdef Py_ssize_t n_terms = search.rules.n_terms
    if not split_node(search, place, record):
        return False
    if record.feature >= first_combination(search):
        memcpy(
            growth.terms + growth.n_records * n_terms, terms_of(search, record.feature),
            n_terms * sizeof(Term),
        )
    place.record = growth.n_records
    growth.n_records += 1
    return True


cdef void part_bounds(
    const Search* search, const Record* record, Place* left, Place* right
) noexcept nogil:
    """A constrained split parts its bounds midway between its children's means."""
    cdef Samples samples = search.bag.samples
    cdef int direction = direction_of(search, record.feature)
    if not direction:
        return
    cdef double middle = (
        mean_of(&search.target, samples_from(samples, left.start), left.stop - left.start)
        + mean_of(&search.target, samples_from(samples, right.start), right.stop - right.start)
    ) / 2
    if direction > 0:
        left.bounds.high = right.bounds.low = middle
    else:
        left.bounds.low = right.bounds.high = middle


cdef inline void link_split(
    const Search* search, Growth* growth, Place parent, Place* left, Place* right
) noexcept nogil:
    """Join a node's split to the tree, and set out its children."""
    cdef Record* record = &growth.records[parent.record]
    parent.link[0] = parent.record
    parent.depth += 1
    left[0] = right[0] = parent
    left.stop, left.link, left.seed = record.middle, &record.children[0], parent.seed - 1
    right.start, right.link = record.middle, &record.children[1]
    right.seed = parent.seed - 2
    if search.whole.is_constrained:
        part_bounds(search, record, left, right)


cdef int grow_depth_first(Search* search, Growth* growth, Place root) except -1 nogil:
    """The larger child goes first, to find its parent's rows and totals still at hand."""
    cdef Place* top = growth.waiting
    cdef const Record* record
    cdef bint left_is_larger
    top[0] = root
    while top >= growth.waiting:
        if not (may_split(search, top) and add_record(search, growth, top)):
            top -= 1
            continue
        record = &growth.records[top.record]
        left_is_larger = record.middle - record.start > record.stop - record.middle
        link_split(search, growth, top[0], top + left_is_larger, top + 1 - left_is_larger)
        top += 1
    return 0


cdef inline bint comes_first(const Growth* growth, const Place* a, const Place* b) noexcept nogil:
    return growth.records[a.record].decrease > growth.records[b.record].decrease


cdef int push_if_split(Search* search, Growth* growth, Place place) except -1 nogil:
    cdef Place* heap = growth.waiting
    cdef int gap = growth.n_waiting
    if not (may_split(search, &place) and add_record(search, growth, &place)):
        return 0
    while gap and comes_first(growth, &place, &heap[(gap - 1) // 2]):
        heap[gap] = heap[(gap - 1) // 2]
        gap = (gap - 1) // 2
    heap[gap] = place
    growth.n_waiting += 1
    return 0


cdef Place pop_best(Growth* growth) noexcept nogil:
    cdef Place* heap = growth.waiting
    growth.n_waiting -= 1
    cdef Place last = heap[growth.n_waiting], best = heap[0]
    cdef int gap = 0, child = 1
    while child < growth.n_waiting:
        if child + 1 < growth.n_waiting and comes_first(growth, &heap[child + 1], &heap[child]):
            child += 1
        if not comes_first(growth, &heap[child], &last):
            break
        heap[gap] = heap[child]
        gap, child = child, 2 * child + 1
    heap[gap] = last
    return best


cdef int grow_best_first(Search* search, Growth* growth, Place root) except -1 nogil:
    cdef Place left = root, right = root
    cdef Py_ssize_t n_leaves = 1
    growth.n_waiting = 0
    push_if_split(search, growth, root)
    while growth.n_waiting and n_leaves < search.rules.max_leaves:
        link_split(search, growth, pop_best(growth), &left, &right)
        n_leaves += 1
        if n_leaves < search.rules.max_leaves:
            push_if_split(search, growth, left)
            push_if_split(search, growth, right)
    return 0


cdef void prune(Growth* growth, double cost) noexcept nogil:
    """Minimal cost-complexity pruning: keep a subtree if it gains more than `cost` a split."""
    cdef double* worth = growth.worth
    cdef Record* record
    cdef int index, side
    worth[0] = 0
    for index in reversed(range(growth.n_records)):  # children come after their parent
        record = &growth.records[index]
        for side in range(2):
            if worth[record.children[side]] <= 0:
                record.children[side] = 0
        if index:
            worth[index] = (
                record.decrease - cost + worth[record.children[0]] + worth[record.children[1]]
            )


cdef int order_breadth_first(Growth* growth) noexcept nogil:
    """Count the tree's splits."""
    cdef int32_t* order = growth.order
    cdef int side, done = 0, count
    order[0] = growth.records[0].children[0]
    count = order[0] != 0
    while done < count:
        for side in range(2):
            order[count] = growth.records[order[done]].children[side]
            prefetch(growth.records[order[count]].children)
            count += order[count] != 0
        done += 1
    return count


cdef int grow_tree(Search* search, Growth* growth, uint64_t seed) except -1 nogil:
    """Grow and prune a tree on the bag, put its splits in order, and count them."""
    if is_sparse(&search.table):
        start_sparse_tree(search)
    else:
        start_dense_tree(&search.pool, &search.table, &search.bag)
    growth.n_records = 1
    growth.records[0].children[0] = growth.records[0].children[1] = 0
    cdef Place root = Place(
        start=0, stop=search.bag.size, depth=0, varying_share=search.pool.varying_share,
        seed=~seed, bounds=Bounds(-INFINITY, INFINITY), link=&growth.records.children[0], record=0,
    )
    if search.rules.max_leaves:
        grow_best_first(search, growth, root)
    else:
        grow_depth_first(search, growth, root)
    if search.rules.ccp_alpha > 0:
        prune(growth, search.rules.ccp_alpha * search.bag.weight)
    return order_breadth_first(growth)
