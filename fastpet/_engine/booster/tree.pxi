# Grow a tree, making the split that gains most until it has all its leaves.

cdef double LEAST_GAIN = 1e-11  # as a share of the node's own score; less is rounding


cdef inline double own_score(const Booster* booster, const Node* node) noexcept nogil:
    return score_at(booster, node.total, value_of(booster, node, node.total))


cdef inline double unit_of_gains(const Booster* booster) noexcept nogil:
    return booster.curvature_scale / booster.gradient_scale / booster.gradient_scale


cdef inline double unit_of_values(const Booster* booster) noexcept nogil:
    return booster.rules.rate * booster.curvature_scale / booster.gradient_scale


cdef inline bint may_split(const Booster* booster, const Node* node) noexcept nogil:
    return (
        rows_in(booster, node.total) >= 2 * booster.rules.min_leaf_rows
        and node.depth < booster.rules.max_depth
        and booster.n_nodes // 2 + 1 < booster.rules.max_leaves
    )


cdef void limit_interactions(
    Booster* booster, const Node* node, uint8_t* is_allowed
) noexcept nogil:
    """Allow only the columns that may share a path with those of the node's ancestors."""
    cdef const Table* table = &booster.table
    cdef int32_t* path = booster.order
    cdef const uint8_t* group
    cdef int i, number, column, n_on_path = 0
    memset(booster.on_path, 0, table.n_columns)
    while node.depth:
        node = &booster.nodes[node.parent]
        column = table.features[node.split.feature].column
        path[n_on_path] = column
        n_on_path += not booster.on_path[column]
        booster.on_path[column] = True
    if n_on_path < booster.rules.max_columns and not table.n_interaction_groups:
        return
    for number in range(table.n_interaction_groups):  # `on_path` gains those that may join it
        group, i = table.interaction_groups + number * table.n_columns, 0
        while i < n_on_path and group[path[i]]:
            i += 1
        for column in range(table.n_columns if i == n_on_path else 0):
            booster.on_path[column] |= group[column]
    for number in range(table.n_features):
        is_allowed[number] = booster.on_path[table.features[number].column]


cdef void allow_features(Booster* booster, Node* node, uint8_t* is_allowed) noexcept nogil:
    cdef int n_features = booster.table.n_features, number, place, n_kept, n_allowed = 0
    cdef uint64_t random = scramble(~booster.seed + (node - booster.nodes))
    cdef int32_t* allowed = booster.shuffled
    node.split.feature = -1
    node.split.score = own_score(booster, node)
    node.split.score += LEAST_GAIN * fabs(node.split.score)
    if booster.rules.min_gain:
        node.split.score += booster.rules.min_gain / unit_of_gains(booster)
    memset(is_allowed, may_split(booster, node), n_features)
    if not may_split(booster, node):
        return
    if booster.table.n_interaction_groups or booster.rules.max_columns < booster.table.n_columns:
        limit_interactions(booster, node, is_allowed)
    if booster.rules.max_features < n_features:
        for number in range(n_features):
            allowed[n_allowed] = number
            n_allowed += is_allowed[number]
        n_kept = max(<int64_t> booster.rules.max_features * n_allowed // n_features, 1)
        for number in range(n_allowed - n_kept):
            place = random_below(&random, n_allowed - number)
            is_allowed[allowed[place]], allowed[place] = False, allowed[n_allowed - number - 1]


cdef void release(Booster* booster, Node* node) noexcept nogil:
    if node.cells:
        booster.free_cells[booster.n_free] = node.cells
        node.cells = NULL
        booster.n_free += 1


cdef void queue(Booster* booster, Node* node, const Split* of_groups) noexcept nogil:
    """A node keeps its histogram for its children, while there is one to spare for the next."""
    cdef int group
    for group in range(booster.table.n_groups):
        if of_groups[group].score > node.split.score:
            node.split = of_groups[group]
    if node.split.feature < 0 or not booster.n_free:
        release(booster, node)
    if node.split.feature >= 0:
        booster.heap[booster.n_waiting].first = node.split.score - own_score(booster, node)
        booster.heap[booster.n_waiting].second = -(node - booster.nodes)
        booster.n_waiting += 1
        push_heap(booster.heap, booster.heap + booster.n_waiting)


cdef inline bint is_worth_keeping(const Booster* booster, const Node* node) noexcept nogil:
    """A small node's children are built from their rows sooner than its histogram is stored."""
    cdef int64_t n_additions = rows_listed(booster, node) * booster.table.n_bytes
    if booster.table.n_dense < booster.table.n_features:  # sparse ones are added straight into it
        return True
    return may_split(booster, node) and n_additions > <int64_t> KEPT_WORK * booster.table.n_cells


cdef void search_nodes(Booster* booster, Node* built, Node* remainder) noexcept nogil:
    """`remainder` has its parent's histogram, or is NULL."""
    cdef int64_t work = rows_listed(booster, built) * booster.table.n_groups
    cdef int thread
    for thread in range(booster.team.size):
        booster.rivals[8 * thread] = booster.rivals[8 * thread + 1] = -INFINITY
    booster.built, booster.remainder = built, remainder
    if is_worth_keeping(booster, built):
        booster.n_free -= 1
        built.cells = booster.free_cells[booster.n_free]
    allow_features(booster, built, booster.is_allowed)
    if remainder:
        allow_features(booster, remainder, booster.is_allowed + booster.table.n_features)
    booster.work += rows_listed(booster, built) * booster.table.n_bytes + booster.table.n_cells
    booster.n_slices = slices_for(booster, built)
    if booster.n_slices > 1:
        run(booster, add_slice, booster.n_slices * booster.table.n_groups, work)
    run(booster, search_group, booster.table.n_groups, work + booster.table.n_cells)
    queue(booster, built, booster.found)
    if remainder:
        queue(booster, remainder, booster.found + booster.table.n_groups)


cdef void add_children(Booster* booster, Node* node) noexcept nogil:
    cdef Node* left = &booster.nodes[booster.n_nodes]
    cdef Node* right = left + 1
    cdef int direction = booster.table.features[node.split.feature].direction
    left.parent, left.left, left.depth = node - booster.nodes, 0, node.depth + 1
    left.cells = NULL
    left.low, left.high = node.low, node.high
    right[0] = left[0]
    left.total, right.total = node.split.left, difference(node.total, node.split.left)
    cdef double middle = (
        value_of(booster, node, left.total) + value_of(booster, node, right.total)
    ) / 2
    if direction > 0:
        left.high = right.low = middle
    elif direction < 0:
        left.low = right.high = middle
    node.left = booster.n_nodes
    booster.n_nodes += 2


cdef void split_best(Booster* booster) noexcept nogil:
    pop_heap(booster.heap, booster.heap + booster.n_waiting)
    booster.n_waiting -= 1
    cdef Node* node = &booster.nodes[-booster.heap[booster.n_waiting].second]
    add_children(booster, node)
    part(booster, node)
    cdef Node* smaller = &booster.nodes[node.left]
    cdef Node* larger = smaller + 1
    if rows_listed(booster, smaller) > rows_listed(booster, larger):
        smaller, larger = larger, smaller
    if not (may_split(booster, larger) or may_split(booster, smaller)):
        release(booster, node)
    elif node.cells:
        larger.cells = node.cells
        node.cells = NULL
        search_nodes(booster, smaller, larger)
    else:
        if may_split(booster, smaller):
            search_nodes(booster, smaller, NULL)
        search_nodes(booster, larger, NULL)


cdef int look_for_interrupt(Booster* booster) except -1 with gil:
    booster.work = 0
    return check_interrupt(<object> booster.cancel)


cdef int grow_tree(Booster* booster) except -1 nogil:
    cdef Node* root = booster.nodes
    cdef int index
    run(booster, start_shard, booster.view.n_shards, booster.view.n_rows)
    root.high = booster.rules.max_step * booster.gradient_scale / booster.curvature_scale
    root.total, root.low = Pair(0, 0), -root.high
    root.left, root.depth = 0, 0
    root.cells = NULL
    for index in range(booster.view.n_shards):
        add_to(&root.total, hold(&booster.totals[index]))
    booster.n_nodes, booster.n_waiting = 1, 0
    if may_split(booster, root):
        search_nodes(booster, root, NULL)
    while booster.n_waiting and booster.n_nodes // 2 + 1 < booster.rules.max_leaves:
        split_best(booster)
        if booster.work > WORK_BETWEEN_POLLS:
            look_for_interrupt(booster)
    for index in range(booster.n_nodes):
        release(booster, &booster.nodes[index])
        booster.nodes[index].weight = rows_in(booster, booster.nodes[index].total)
    if booster.view.weights:
        run(booster, weigh_node, booster.n_nodes, booster.view.n_rows)
    return 0


cdef void write_tree(Booster* booster, Record* records) noexcept nogil:
    """Breadth first, in the caller's units."""
    cdef double to_value = unit_of_values(booster), to_gain = unit_of_gains(booster)
    cdef double to_step = booster.curvature_scale / booster.gradient_scale
    cdef int32_t* order = booster.order
    cdef int place = 0, n_listed = 1
    cdef Record* record
    cdef Node* node
    order[0] = 0
    while place < n_listed:
        node, record = &booster.nodes[order[place]], &records[place]
        node.place, node.value = place, to_value * value_of(booster, node, node.total)
        record.value, record.weight, record.feature = node.value, node.weight, -1
        record.low, record.high = node.low * to_step, node.high * to_step
        if node.left:
            record.gain = to_gain * (node.split.score - own_score(booster, node))
            record.feature, record.last_bin = node.split.feature, node.split.last_bin
            record.missing_right = node.split.missing_right
            memcpy(record.is_left, node.split.is_left, sizeof(record.is_left))
            order[n_listed], order[n_listed + 1] = node.left, node.left + 1
            n_listed += 2
        place += 1
