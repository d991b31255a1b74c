# One tree and one tile of rows. A "curve" is a function of t: its values by point and by row.
# Each step takes `n`, the vectors of rows, as a constant, and is compiled for each value of it.

cdef enum:
    LANES = 4
    VECTORS = 8  # of rows, which share the divisions
    WORK_BETWEEN_POLLS = 1 << 22

cdef struct TreeView:
    Splits splits
    Tallies tallies
    const double* covers
    const double* points
    const double* weights
    int n_points

# A node of the present path, with the edge into it. Depth 0 has z = o = 1.
cdef struct Edge:
    Longs o[VECTORS]      # of the edge's feature, up to and including the edge
    Longs right[VECTORS]  # the rows that the node's split sends right
    double z
    int32_t node
    int32_t feature
    int32_t earlier       # the depth of the feature's previous edge
    int32_t n_visited     # of the node's children
    Py_ssize_t first_sum  # the node's H lies on the stack from here up
    bint is_latest        # of its feature's edges

cdef struct Walk:
    const TreeView* tree
    Py_ssize_t n_columns
    Py_ssize_t n_classes
    int skipped           # a class that follows from the others, or -1
    const double* tile    # [column][row]
    Doubles* values       # [column][class][vector]
    Doubles* pairs        # [column][column][class][vector], or NULL
    Edge* edges
    int32_t* last_depths  # of each column's edges
    Doubles* products     # the curve P for each depth
    Doubles* slopes       # s, likewise, for pairs
    Doubles* changes      # s' - s times Gauss's weights, likewise
    Doubles* integrand    # one curve

    # The stack of curves H. A subtree has one for each class that it holds.
    Doubles* sums
    int32_t* classes
    Py_ssize_t n_sums
    Py_ssize_t* places    # of each class on the stack, when two subtrees are merged

    Py_ssize_t work
    void* cancel


cdef inline Py_ssize_t column_at(
    const Splits* splits, WideNode node, Py_ssize_t n_columns
) noexcept nogil:
    cdef Py_ssize_t feature = feature_of(node)
    return feature if feature < n_columns else splits.recodings[feature - n_columns].column


cdef inline void split_rows(const Walk* walk, Edge* edge, int n) noexcept nogil:
    cdef const Splits* splits = &walk.tree.splits
    cdef WideNode node = node_at(&splits.nodes, edge.node)
    cdef Py_ssize_t i, feature = feature_of(node)
    cdef const double* cells = walk.tile + column_at(splits, node, walk.n_columns) * LANES * n
    cdef Doubles threshold = spread_double(node.threshold)
    cdef double x
    if feature >= walk.n_columns or splits.kinds[feature] != NUMERIC:
        for i in range(LANES * n):
            x = cells[i]
            if feature >= walk.n_columns:
                x = recode(splits, &splits.recodings[feature - walk.n_columns], x)
            (<int64_t*> edge.right)[i] = -<int64_t> goes_right(node, splits.kinds[feature], x)
    elif node.test & 1:  # NaN fails every comparison
        for i in range(n):
            edge.right[i] = (
                longs_at_most(load_doubles(cells + LANES * i), threshold) ^ spread_long(-1)
            )
    else:
        for i in range(n):
            edge.right[i] = longs_above(load_doubles(cells + LANES * i), threshold)


cdef inline void enter(Walk* walk, Py_ssize_t depth, int n) noexcept nogil:
    """Go from the node above into its next child. A row passes the edge, stops at it, or has
    stopped at an earlier edge of the feature, where f' / f is just the share and s stays."""
    cdef const TreeView* tree = walk.tree
    cdef Edge* edge = &walk.edges[depth]
    cdef Edge* parent = edge - 1
    cdef WideNode split = node_at(&tree.splits.nodes, parent.node)
    edge.node, edge.n_visited = parent.node + split.offset + parent.n_visited, 0
    edge.feature = column_at(&tree.splits, split, walk.n_columns)
    edge.earlier, edge.first_sum = walk.last_depths[edge.feature], walk.n_sums
    walk.last_depths[edge.feature] = depth
    cdef Edge* before = &walk.edges[edge.earlier]
    before.is_latest, edge.is_latest = False, True
    cdef double cover = tree.covers[parent.node], z = before.z
    cdef double share = tree.covers[edge.node] / cover if cover > 0 else 0.5
    cdef double new_z = z * share, t, inverse, f, slope, new_slope, stopped
    cdef Longs other_side = spread_long(parent.n_visited - 1)
    cdef Longs was_in[VECTORS]
    cdef Longs is_in[VECTORS]
    cdef Py_ssize_t point, i, size = tree.n_points * n
    edge.z, parent.n_visited = new_z, parent.n_visited + 1
    for i in range(n):
        was_in[i] = before.o[i]
        edge.o[i] = is_in[i] = was_in[i] & (parent.right[i] ^ other_side)

    cdef Doubles* product = walk.products + depth * size
    cdef Doubles* change = walk.changes + depth * size
    cdef Doubles passes, stops, gives, takes, rest = spread_double(share), zero = spread_double(0)
    for point in range(tree.n_points):
        t = tree.points[point]
        inverse, f = 1 / (z * (1 - t) + t), new_z * (1 - t) + t
        slope, new_slope, stopped = (1 - z) * inverse, (1 - new_z) / f, -1 / (1 - t)
        passes, stops = spread_double(f * inverse), spread_double(new_z * (1 - t) * inverse)
        gives = spread_double(tree.weights[point] * (new_slope - slope))
        takes = spread_double(tree.weights[point] * (stopped - slope))
        if edge.earlier:
            for i in range(n):
                product[point * n + i] = product[point * n + i - size] * choose_doubles(
                    is_in[i], passes, choose_doubles(was_in[i], stops, rest)
                )
                change[point * n + i] = choose_doubles(
                    is_in[i], gives, choose_doubles(was_in[i], takes, zero)
                )
        else:
            for i in range(n):
                product[point * n + i] = (
                    product[point * n + i - size] * choose_doubles(is_in[i], passes, stops)
                )
                change[point * n + i] = choose_doubles(is_in[i], gives, takes)
        if walk.pairs:
            for i in range(n):
                walk.slopes[depth * size + point * n + i] = choose_doubles(
                    is_in[i], spread_double(new_slope / 2), spread_double(stopped / 2)
                )


cdef inline void integrate(
    const Doubles* first, const Doubles* second, int n_points, Doubles* total, int n
) noexcept nogil:
    """The sum over the points of two curves' product."""
    cdef Py_ssize_t point, i
    for i in range(n):
        total[i] = first[i] * second[i]
    for point in range(1, n_points):
        for i in range(n):
            total[i] += first[point * n + i] * second[point * n + i]


cdef inline void push_leaf(Walk* walk, Py_ssize_t depth, int n) noexcept nogil:
    cdef const Tallies* tallies = &walk.tree.tallies
    cdef Py_ssize_t entry, i, size = walk.tree.n_points * n
    cdef int32_t tally = tallies.of_node[walk.edges[depth].node]
    cdef const Doubles* product = walk.products + depth * size
    cdef Doubles* curve
    cdef Doubles amount
    for entry in range(tallies.starts[tally], tallies.starts[tally + 1]):
        if tallies.classes[entry] != walk.skipped:
            curve, amount = walk.sums + walk.n_sums * size, spread_double(tallies.amounts[entry])
            for i in range(size):
                curve[i] = amount * product[i]
            walk.classes[walk.n_sums] = tallies.classes[entry]
            walk.n_sums += 1


cdef inline void credit(Walk* walk, Py_ssize_t depth, Py_ssize_t place, int n) noexcept nogil:
    """Give an edge's feature, and its pairs, their part of one class's H."""
    cdef const Edge* edge = &walk.edges[depth]
    cdef int n_points = walk.tree.n_points
    cdef Py_ssize_t i, above, cell, size = n_points * n
    cdef const Doubles* curve = walk.sums + place * size
    cdef const Doubles* change = walk.changes + depth * size
    cdef Doubles total[VECTORS]
    cdef Doubles* out = walk.values + (edge.feature * walk.n_classes + walk.classes[place]) * n
    integrate(curve, change, n_points, total, n)
    for i in range(n):
        out[i] += total[i]
    if not walk.pairs:
        return
    for i in range(size):
        walk.integrand[i] = curve[i] * change[i]
    for above in range(1, depth):
        if walk.edges[above].is_latest:
            cell = edge.feature * walk.n_columns + walk.edges[above].feature
            out = walk.pairs + (cell * walk.n_classes + walk.classes[place]) * n
            integrate(walk.integrand, walk.slopes + above * size, n_points, total, n)
            for i in range(n):
                out[i] += total[i]


cdef inline void leave(Walk* walk, Py_ssize_t depth, int n) noexcept nogil:
    """Credit the edge, and add its H to that of its sibling, which lies just below on the stack."""
    cdef const Edge* edge = &walk.edges[depth]
    cdef Py_ssize_t first = (edge - 1).first_sum, end = edge.first_sum
    cdef Py_ssize_t size = walk.tree.n_points * n, place, twin, i
    cdef Doubles* target
    cdef const Doubles* curve
    for place in range(first, end):
        walk.places[walk.classes[place]] = place
    for place in range(edge.first_sum, walk.n_sums):
        credit(walk, depth, place, n)
        twin, curve = walk.places[walk.classes[place]], walk.sums + place * size
        if first <= twin < edge.first_sum and walk.classes[twin] == walk.classes[place]:
            target = walk.sums + twin * size
            for i in range(size):
                target[i] += curve[i]
        else:
            if end != place:
                memcpy(walk.sums + end * size, curve, size * sizeof(Doubles))
                walk.classes[end] = walk.classes[place]
            end += 1
    walk.work += size * (1 + walk.n_sums - edge.first_sum) * (depth if walk.pairs else 1)
    walk.n_sums = end
    walk.last_depths[edge.feature] = edge.earlier
    walk.edges[edge.earlier].is_latest = True


cdef inline int walk_tree(Walk* walk, int n) except -1 nogil:
    cdef const Nodes* nodes = &walk.tree.splits.nodes
    cdef Edge* edge = walk.edges
    cdef Py_ssize_t i, depth = 0
    edge.node, edge.z, edge.n_visited, edge.first_sum, walk.n_sums = 0, 1, 0, 0, 0
    for i in range(n):
        edge.o[i] = spread_long(-1)
    for i in range(walk.tree.n_points * n):
        walk.products[i] = spread_double(1)
    while True:
        edge = &walk.edges[depth]
        if left_child(nodes, edge.node) == edge.node:
            push_leaf(walk, depth, n)
        elif edge.n_visited < 2:
            if not edge.n_visited:
                split_rows(walk, edge, n)
            depth += 1
            enter(walk, depth, n)
            continue
        if not depth:
            return 0
        leave(walk, depth, n)
        depth -= 1
        if walk.work > WORK_BETWEEN_POLLS:
            walk.work = 0
            with gil:
                check_interrupt(<object> walk.cancel)
