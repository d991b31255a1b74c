# Split one node: move its rows to its children, and find their best splits.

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
    )


cdef void limit_interactions(
    const Booster* booster, Splitter* splitter, const Node* node, uint8_t* is_allowed
) noexcept nogil:
    """Allow only the columns that may share a path with those of the node's ancestors."""
    cdef const Table* table = &booster.table
    cdef int32_t* path = splitter.path
    cdef const uint8_t* group
    cdef int i, number, column, n_on_path = 0
    memset(splitter.on_path, 0, table.n_columns)
    while node.depth:
        node = &booster.nodes[node.parent]
        column = table.features[node.split.feature].column
        path[n_on_path] = column
        n_on_path += not splitter.on_path[column]
        splitter.on_path[column] = True
    if n_on_path < booster.rules.max_columns and not table.n_interaction_groups:
        return
    for number in range(table.n_interaction_groups):  # `on_path` gains those that may join it
        group, i = table.interaction_groups + number * table.n_columns, 0
        while i < n_on_path and group[path[i]]:
            i += 1
        for column in range(table.n_columns if i == n_on_path else 0):
            splitter.on_path[column] |= group[column]
    for number in range(table.n_features):
        is_allowed[number] = splitter.on_path[table.features[number].column]


cdef void allow_features(
    const Booster* booster, Splitter* splitter, Node* node, uint8_t* is_allowed
) noexcept nogil:
    cdef int n_features = booster.table.n_features, number, place, n_kept, n_allowed = 0
    cdef uint64_t random = node.seed
    cdef int32_t* allowed = splitter.shuffled
    node.split.score = own_score(booster, node)
    node.split.score += LEAST_GAIN * fabs(node.split.score)
    if booster.rules.min_gain:
        node.split.score += booster.rules.min_gain / unit_of_gains(booster)
    memset(is_allowed, may_split(booster, node), n_features)
    if not may_split(booster, node):
        return
    if booster.table.n_interaction_groups or booster.rules.max_columns < booster.table.n_columns:
        limit_interactions(booster, splitter, node, is_allowed)
    if booster.rules.max_features < n_features:
        for number in range(n_features):
            allowed[n_allowed] = number
            n_allowed += is_allowed[number]
        n_kept = max(<int64_t> booster.rules.max_features * n_allowed // n_features, 1)
        for number in range(n_allowed - n_kept):
            place = random_below(&random, n_allowed - number)
            is_allowed[allowed[place]], allowed[place] = False, allowed[n_allowed - number - 1]


cdef inline void choose_split(
    const Booster* booster, Node* node, const Split* of_groups
) noexcept nogil:
    cdef int group
    for group in range(booster.table.n_groups):
        if of_groups[group].score > node.split.score:
            node.split = of_groups[group]


cdef inline bint is_worth_keeping(const Booster* booster, const Node* node) noexcept nogil:
    """A small node's children are built from their rows sooner than its histogram is stored."""
    cdef int64_t n_additions = rows_listed(booster, node) * booster.table.n_bytes
    if booster.table.n_dense < booster.table.n_features:  # sparse ones are added straight into it
        return True
    return may_split(booster, node) and n_additions > <int64_t> KEPT_WORK * booster.table.n_cells


cdef inline int64_t work_for(const Booster* booster, const Node* node) noexcept nogil:
    """The additions and cells of its histogram."""
    return rows_listed(booster, node) * booster.table.n_bytes + booster.table.n_cells


cdef void search_nodes(
    Booster* booster, Splitter* splitter, Node* built, Node* remainder
) noexcept nogil:
    """`remainder` has its parent's histogram, or is NULL."""
    cdef const Table* table = &booster.table
    cdef int64_t n_rows = rows_listed(booster, built), work = n_rows * table.n_groups
    cdef int thread
    for thread in range(booster.team.size):
        splitter.rivals[8 * thread] = splitter.rivals[8 * thread + 1] = -INFINITY
    splitter.built, splitter.remainder = built, remainder
    built.is_kept = is_worth_keeping(booster, built)
    allow_features(booster, splitter, built, splitter.is_allowed)
    if remainder:
        allow_features(booster, splitter, remainder, splitter.is_allowed + table.n_features)
    splitter.work += work_for(booster, built)
    splitter.n_slices = slices_for(table, n_rows, splitter.n_threads)
    if splitter.n_slices > 1:
        run_for(splitter, booster, add_slice, splitter.n_slices * table.n_groups, work)
    run_for(splitter, booster, search_group, table.n_groups, work + table.n_cells)
    choose_split(booster, built, splitter.found)
    if remainder:
        choose_split(booster, remainder, splitter.found + table.n_groups)


cdef void describe_children(const Booster* booster, const Node* node) noexcept nogil:
    cdef Node* left = &booster.nodes[node.left]
    cdef Node* right = left + 1
    cdef Node* child
    cdef int side, direction = booster.table.features[node.split.feature].direction
    for side in range(2):
        child = left + side
        child.parent, child.left, child.depth = node - booster.nodes, 0, node.depth + 1
        child.low, child.high, child.seed = node.low, node.high, scramble(node.seed - 1 - side)
        child.split.feature, child.is_kept, child.is_parted = -1, False, False
    left.total, right.total = node.split.left, difference(node.total, node.split.left)
    cdef double middle = (
        value_of(booster, node, left.total) + value_of(booster, node, right.total)
    ) / 2
    if direction > 0:
        left.high = right.low = middle
    elif direction < 0:
        left.low = right.high = middle


cdef void split_node(Booster* booster, Splitter* splitter, Node* node, bint is_last) noexcept nogil:
    cdef Node* larger = &booster.nodes[node.left]
    cdef Node* smaller = larger + 1
    describe_children(booster, node)
    part(booster, splitter, node)
    splitter.work = rows_listed(booster, node)
    if rows_listed(booster, smaller) > rows_listed(booster, larger):
        smaller, larger = larger, smaller
        smaller.cells, larger.cells = larger.cells, smaller.cells
    if is_last or not (may_split(booster, larger) or may_split(booster, smaller)):
        return
    if node.is_kept:
        larger.is_kept = True
        search_nodes(booster, splitter, smaller, larger)
        return
    if may_split(booster, smaller):
        search_nodes(booster, splitter, smaller, NULL)
    search_nodes(booster, splitter, larger, NULL)
