# Send all rows down a tree that grew on a sample, and fill its leaves from them. These steps know
# the tree by its records alone, so each may run in another process.

cdef enum:
    COPIES = 4  # of each leaf's sums, so that neighbouring rows do not wait for each other
    MAX_BYTE_NODES = 2 * MAX_BYTE_LEAVES


cdef void find_children(const Record* records, int n_nodes, int32_t* lefts) noexcept nogil:
    cdef int place, n_splits = 0
    for place in range(n_nodes):
        n_splits += records[place].feature >= 0
        lefts[place] = 2 * n_splits - 1 if records[place].feature >= 0 else 0


cdef void lay_hops(Booster* booster, const Record* records) noexcept nogil:
    cdef ByteHop* hop = booster.sample.hops
    cdef int32_t* first_leaves = booster.sample.first_leaves
    cdef int32_t lefts[MAX_BYTE_NODES]
    cdef const Feature* feature
    cdef const Record* record
    cdef int place, missing
    find_children(records, booster.n_nodes, lefts)
    number_leaves(lefts, booster.n_nodes, first_leaves)
    for place in range(booster.n_nodes):
        if lefts[place]:
            record = &records[place]
            feature = &booster.table.features[record.feature]
            hop.column = (
                <size_t> booster.table.bins[record.feature] - <size_t> booster.table.bins[0]
            )
            hop.source, hop.target = first_leaves[place], first_leaves[lefts[place] + 1]
            if feature.is_categorical:
                set_left(hop, record.is_left)
            else:
                missing = feature.n_bins - 1 if feature.has_missing else 0
                set_limit(hop, record.last_bin, 0 if record.missing_right else missing)
            hop += 1
    booster.sample.n_hops = booster.n_nodes // 2


cdef inline const uint8_t* route_tile(
    Booster* booster, Py_ssize_t start, Py_ssize_t size
) noexcept nogil:
    cdef Sample* sample = &booster.sample
    cdef uint8_t found[BYTE_ROWS]
    # The last tile overlaps the one before.
    cdef Py_ssize_t first = min(start, booster.all.n_rows - BYTE_ROWS)
    cross_bytes(sample.hops, sample.n_hops, booster.table.bins[0] + first, found)
    memcpy(sample.leaves + start, found + start - first, size)
    return sample.leaves + start


cdef void route_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    cdef Span span = shard_at(&booster.all, shard)
    cdef Py_ssize_t tile, start
    for tile in range(parts(span.stop - span.start, BYTE_ROWS)):
        start = span.start + tile * BYTE_ROWS
        route_tile(booster, start, min(span.stop - start, <Py_ssize_t> BYTE_ROWS))


cdef inline void sum_shard_of(Booster* booster, int shard, const value_t* gradients) noexcept nogil:
    """Find the rows' leaves, and sum their slopes while those are at hand."""
    cdef View view = booster.all
    cdef Sample* sample = &booster.sample
    cdef const value_t* curvatures = <const value_t*> view.curvatures
    cdef Span span = shard_at(&view, shard)
    cdef Sums sums[MAX_BYTE_LEAVES][COPIES]
    cdef Sums* own
    cdef const uint8_t* leaves
    cdef Py_ssize_t tile, start, size, i, copy
    cdef double weight
    memset(sums, 0, (sample.n_hops + 1) * COPIES * sizeof(Sums))
    for tile in range(parts(span.stop - span.start, BYTE_ROWS)):
        start = span.start + tile * BYTE_ROWS
        size = min(span.stop - start, <Py_ssize_t> BYTE_ROWS)
        leaves = route_tile(booster, start, size)
        for i in range(size):
            own, weight = &sums[leaves[i]][i & (COPIES - 1)], weight_at(&view, start + i)
            own.gradient += weight * gradients[start + i]
            if curvatures:
                own.curvature += weight * abs(curvatures[start + i])
            own.weight += weight
            if view.weights:
                own.n_rows += weight > 0
    for i in range(sample.n_hops + 1):
        own = &sample.sums[shard * MAX_BYTE_LEAVES + i]
        own[0] = sums[i][0]
        for copy in range(1, COPIES):
            add_sums(own, sums[i][copy])
        own.curvature = own.curvature if curvatures else own.weight
        own.n_rows = own.n_rows if view.weights else own.weight


cdef inline void add_sums(Sums* total, Sums more) noexcept nogil:
    total.gradient += more.gradient
    total.curvature += more.curvature
    total.weight += more.weight
    total.n_rows += more.n_rows


cdef void sum_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    if booster.all.is_single:
        sum_shard_of(booster, shard, <const float*> booster.all.gradients)
    else:
        sum_shard_of(booster, shard, <const double*> booster.all.gradients)


cdef void sum_leaves(Booster* booster, const Record* records, Sums* sums) noexcept nogil:
    """For each node; zeros for a split."""
    cdef const Sample* sample = &booster.sample
    cdef int place, shard
    lay_hops(booster, records)
    run(booster, sum_shard, booster.all.n_shards, booster.all.n_rows)
    for place in range(booster.n_nodes):
        sums[place] = Sums(0, 0, 0, 0)
        for shard in range(booster.all.n_shards if records[place].feature < 0 else 0):
            add_sums(
                &sums[place], sample.sums[shard * MAX_BYTE_LEAVES + sample.first_leaves[place]]
            )


cdef int prune(const Rules* rules, Record* records, int n_nodes, Sums* sums) noexcept nogil:
    """Sum the splits too. Where a child has too few rows, its sibling takes their parent's place.
    Return the number of nodes that are left."""
    cdef int32_t lefts[MAX_BYTE_NODES]
    cdef int32_t stand_ins[MAX_BYTE_NODES]
    cdef int32_t order[MAX_BYTE_NODES]
    cdef Record kept[MAX_BYTE_NODES]
    cdef int place, left, side, n_kept = 1
    find_children(records, n_nodes, lefts)
    for place in reversed(range(n_nodes)):
        left, stand_ins[place] = lefts[place], place
        if left:
            sums[place] = sums[left]
            add_sums(&sums[place], sums[left + 1])
            side = sums[left + 1].n_rows < sums[left].n_rows
            if sums[left + side].n_rows < rules.min_leaf_rows:
                stand_ins[place] = stand_ins[left + 1 - side]
    place, order[0] = 0, stand_ins[0]
    while place < n_kept:
        kept[place], left = records[order[place]], lefts[order[place]]
        if left:
            order[n_kept], order[n_kept + 1] = stand_ins[left], stand_ins[left + 1]
            n_kept += 2
        place += 1
    memcpy(records, kept, n_kept * sizeof(Record))
    return n_kept


cdef inline double newton_step(
    const Rules* rules, Sums sums, double low, double high
) noexcept nogil:
    """As `value_for`, in the caller's units."""
    cdef double size = max(fabs(sums.gradient) - rules.l1, 0.0)
    size /= sums.curvature + rules.l2 + 1e-300
    return min(max(-copysign(size, sums.gradient), low), high)


cdef double set_values(
    const Rules* rules, Record* records, int n_nodes, const Sums* sums
) noexcept nogil:
    """Return what the tree gains on the summed rows, as a share of what it gained on its sample.
    That is not finite if some slope is not."""
    cdef double step, score, gained = 0, claimed = 0
    cdef Record* record
    cdef int place
    for place in range(n_nodes):
        record = &records[place]
        step = newton_step(rules, sums[place], record.low, record.high)
        record.value, record.weight = rules.rate * step, sums[place].weight
        score = -step * (2 * sums[place].gradient + (sums[place].curvature + rules.l2) * step)
        score -= 2 * rules.l1 * fabs(step)
        gained += score * ((record.feature < 0) - (place == 0))  # the leaves', less the root's
        claimed += record.gain if record.feature >= 0 else 0
    return gained / claimed if claimed else gained


cdef void add_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    """As `finish_shard`."""
    cdef Span span = shard_at(&booster.all, shard)
    cdef const Sample* sample = &booster.sample
    cdef const uint8_t* leaves = sample.leaves
    cdef double* scores = booster.scores
    cdef Py_ssize_t row = span.start
    while scores and row + 4 <= span.stop:
        store(scores + row, load_doubles(scores + row) + doubles_at(sample.values, leaves + row))
        row += 4
    for row in range(row, span.stop):
        if scores:
            scores[row] += sample.values[leaves[row]]
        else:
            booster.leaves[row] = sample.places[leaves[row]]


cdef void add_routed(Booster* booster, const Record* records) noexcept nogil:
    cdef Sample* sample = &booster.sample
    cdef int place
    for place in range(booster.n_nodes):  # of the nodes that share a first leaf, it comes last
        sample.values[sample.first_leaves[place]] = records[place].value
        sample.places[sample.first_leaves[place]] = place
    run(booster, add_shard, booster.all.n_shards, booster.all.n_rows)


cdef double fill_from_all(Booster* booster, Record* records) noexcept nogil:
    """Return what `set_values` does."""
    cdef Sums sums[MAX_BYTE_NODES]
    cdef int n_summed = 0
    while n_summed != booster.n_nodes:
        sum_leaves(booster, records, sums)
        n_summed = booster.n_nodes
        booster.n_nodes = prune(&booster.rules, records, n_summed, sums)
    cdef double trust = set_values(&booster.rules, records, n_summed, sums)
    add_routed(booster, records)
    return trust


cdef Record* checked_tree(records, int n_features) except NULL:
    is_split = records["feature"] >= 0
    n_nodes_before = 1 + 2 * (np.cumsum(is_split) - is_split)  # that earlier splits have named
    if not (
        records.dtype == RECORD and records.flags.carray and records.ndim == 1
        and 2 * is_split.sum() + 1 == len(records) < MAX_BYTE_NODES
        and (np.arange(len(records)) < n_nodes_before).all()
        and records["feature"].max() < n_features
    ):
        raise ValueError("A kernel was given records that are no small tree on its table.")
    return <Record*> cnp.PyArray_DATA(records)


def fill_tree(rules, records, sums):
    """From what `Kernel.sum_leaves` gave, added over all rows. Return the records and their trust;
    or, if some splits have had to go, those that are left and None."""
    cdef Rules own_rules = rules._asdict()
    records, sums = records.copy(), sums.copy()
    cdef Record* tree = checked_tree(records, 2**31 - 1)
    cdef Sums* of_nodes = <Sums*> data_of(sums, cnp.NPY_FLOAT64, 4 * len(records))
    n_kept = prune(&own_rules, tree, len(records), of_nodes)
    if n_kept < len(records):
        return records[:n_kept], None
    trust = set_values(&own_rules, tree, n_kept, of_nodes)
    if not isfinite(trust):
        raise FloatingPointError("The gradients are not finite.")
    return records, trust
