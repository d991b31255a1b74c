# Lay out a team's scratch memory. Most of it is for the worst case, and is never touched.

HISTOGRAM_BYTES = 1 << 28  # past this, a node's histogram is built again and not kept


cdef allocate(Team* team, Scratch scratch, n_trees):
    """The first booster has its table and rules, and the others copy them."""
    cdef Booster* first = team.boosters
    cdef Py_ssize_t index
    n_rows = first.all.n_rows
    # A small tree may be made of rows that stand for many, or may have grown elsewhere.
    n_leaves = max(2 * n_rows // first.rules.min_leaf_rows + 1, MAX_BYTE_LEAVES)
    n_leaves = first.rules.max_leaves = min(n_leaves, first.rules.max_leaves)

    first.requests = <Request*> scratch.filled(n_trees, sizeof(Request))
    for index in range(n_trees):  # apart, as a system may refuse one huge mapping
        first.requests[index].records = <Record*> scratch.filled(2 * n_leaves, sizeof(Record))
        first.requests[index].leaves = <int32_t*> scratch.take(n_rows, sizeof(int32_t))
    first.refit.residuals = <Residual*> scratch.take(n_rows, sizeof(Residual))
    first.refit.starts = <int64_t*> scratch.take(2 * n_leaves * MAX_SHARDS, sizeof(int64_t))
    first.refit.sums = <Sums*> scratch.take(2 * n_leaves * team.size * COPIES, sizeof(Sums))

    team.jobs = <Job*> scratch.filled(team.size, sizeof(Job))
    team.splitters = <Splitter*> scratch.filled(team.size, sizeof(Splitter))
    for index in range(team.size):
        team.splitters[index].thread = index
        allocate_splitter(&team.splitters[index], first, scratch)
    for index in reversed(range(team.n_boosters)):
        team.boosters[index] = first[0]
        team.boosters[index].leader = &team.splitters[index]
        allocate_tree(&team.boosters[index], scratch)
        if first.can_sample:
            allocate_sample(&team.boosters[index], scratch)


cdef allocate_splitter(Splitter* splitter, const Booster* booster, Scratch scratch):
    cdef const Table* table = &booster.table
    is_sparse, n_threads = table.n_dense < table.n_features, booster.team.size
    splitter.spread = <uint8_t*> scratch.filled(booster.all.n_rows * is_sparse, 1)
    splitter.is_allowed = <uint8_t*> scratch.take(2 * table.n_features, 1)
    splitter.found = <Split*> scratch.take(2 * table.n_groups, sizeof(Split))
    splitter.rivals = <double*> scratch.take(8 * n_threads, sizeof(double))
    splitter.code_cells = <Pair*> scratch.filled(
        (2 * n_threads - 1) * GROUP_BYTES * CODE_CELLS, sizeof(Pair)  # under 2 slices a thread
    )
    splitter.shuffled = <int32_t*> scratch.take(table.n_features, sizeof(int32_t))
    splitter.path = <int32_t*> scratch.take(table.n_columns + 1, sizeof(int32_t))
    splitter.on_path = <uint8_t*> scratch.take(table.n_columns, 1)


cdef allocate_tree(Booster* booster, Scratch scratch):
    """Each leaf may have two children that never join the tree."""
    n_rows, n_leaves = booster.all.n_rows, booster.rules.max_leaves
    booster.rows = <int32_t*> scratch.filled(n_rows, sizeof(int32_t))
    booster.spare = <int32_t*> scratch.take(n_rows, sizeof(int32_t))
    booster.pairs = <Pair*> scratch.take(n_rows, sizeof(Pair))
    booster.gate = <Gate*> scratch.filled(1, sizeof(Gate))
    booster.nodes = <Node*> scratch.take(4 * n_leaves, sizeof(Node))
    booster.spans = <Span*> scratch.take(8 * n_leaves * booster.all.n_shards, sizeof(Span))
    booster.waiting.bids = <Bid*> scratch.take(n_leaves, sizeof(Bid))
    booster.claimed.bids = <Bid*> scratch.take(n_leaves, sizeof(Bid))
    booster.joined = <int32_t*> scratch.take(2 * n_leaves, sizeof(int32_t))
    booster.order = <int32_t*> scratch.take(2 * n_leaves, sizeof(int32_t))

    cdef Py_ssize_t index, n_cells = 4 * parts(booster.table.n_cells + 4, 4)  # whole cache lines
    n_kept = min(2 * n_leaves, HISTOGRAM_BYTES // (n_cells * sizeof(Pair)))
    booster.n_free = n_kept + 2 * booster.team.size
    booster.free_cells = <Pair**> scratch.take(booster.n_free, sizeof(Pair*))
    cdef Pair* cells = <Pair*> scratch.take(booster.n_free * n_cells, sizeof(Pair))
    for index in range(booster.n_free):
        booster.free_cells[index] = cells + index * n_cells


cdef allocate_sample(Booster* booster, Scratch scratch):
    """With room for all rows."""
    cdef Sample* sample = &booster.sample
    cdef View* view = &sample.view
    cdef Py_ssize_t byte, index, n_rows = booster.all.n_rows
    cdef Group* group
    sample.rows = <int32_t*> scratch.take(n_rows + 8 * MAX_SHARDS, sizeof(int32_t))
    sample.leaves = <uint8_t*> scratch.take(n_rows, 1)
    sample.sums = <Sums*> scratch.take(booster.all.n_shards * MAX_BYTE_LEAVES, sizeof(Sums))
    view.counts = <int32_t*> scratch.take(n_rows, sizeof(int32_t))
    view.gradients = scratch.take(n_rows, sizeof(double))
    view.curvatures = scratch.take(n_rows, sizeof(double))
    view.groups = <Group*> scratch.take(booster.table.n_groups, sizeof(Group))
    view.columns = <const uint8_t**> scratch.take(booster.table.n_bytes, sizeof(void*))
    view.strides = <Py_ssize_t*> scratch.take(booster.table.n_bytes, sizeof(Py_ssize_t))
    for index in range(booster.table.n_groups):
        group, view.groups[index] = &view.groups[index], booster.all.groups[index]
        group.rows = <uint8_t*> scratch.take(n_rows, group.n_bytes)
        for byte in range(group.n_bytes):
            view.columns[group.first_byte + byte] = group.rows + byte
            view.strides[group.first_byte + byte] = group.n_bytes
