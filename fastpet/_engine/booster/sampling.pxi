# Choose a tree's splits on a sample, and fill its leaves from all rows.
#
# A row's chance follows the size of its gradient, and it then weighs the inverse of that chance, as
# in minimal variance sampling (Ibragimov and Gusev, 2019). So the sample's sums estimate all rows',
# and the few rows that the model gets badly wrong are all drawn. The limit on a leaf's rows is
# first held to a cautious estimate, and a split that then breaks it on all rows is taken out.

cdef enum:
    SURVEYED = 8  # one tile in so many shows the slopes' mean sizes
    COPIES = 4    # of each leaf's sums, so that neighbouring rows do not wait for each other

cdef double FLOOR = 0.25  # the part that curvatures have in the chances, beside gradients' 1
cdef double CAUTION = 0.7  # the share of the undrawn rows that a drawn one is counted for
cdef int LEAST_DRAWN = 4   # in a leaf, unless it may have fewer rows


cdef inline double weight_at(const View* view, Py_ssize_t row) noexcept nogil:
    return view.weights[row] if view.weights else view.is_trained[row] if view.is_trained else 1


cdef inline void survey(Booster* booster, int shard, const value_t* gradients) noexcept nogil:
    cdef View view = booster.all
    cdef const value_t* curvatures = <const value_t*> view.curvatures
    cdef Span span = shard_at(&view, shard)
    cdef double of_gradients = 0, of_curvatures = 0
    cdef Py_ssize_t tile, row, start
    for tile in range(parts(span.stop - span.start, SURVEYED * 32)):
        start = span.start + tile * SURVEYED * 32
        for row in range(start, min(start + 32, span.stop)):
            of_gradients += fabs(gradients[row]) * weight_at(&view, row)
            of_curvatures += (fabs(curvatures[row]) if curvatures else 1) * weight_at(&view, row)
    booster.sizes[shard][0], booster.sizes[shard][1] = of_gradients, of_curvatures


cdef inline float chance_at(
    const View* view, const value_t* gradients, Py_ssize_t row, value_t scale, value_t floor
) noexcept nogil:
    """It may pass 1."""
    cdef value_t size = abs(gradients[row]) * scale
    size += floor * abs((<const value_t*> view.curvatures)[row]) if view.curvatures else floor
    if view.weights:
        return <float> size * <float> view.weights[row]
    return <float> size * view.is_trained[row] if view.is_trained else <float> size


cdef inline Floats uniforms_at(uint32_t seed, int32_t row) noexcept nogil:
    """For eight rows, by the hash `lowbias32` of Wellons."""
    cdef Ints x = counting_from(row) * spread_int(<int32_t> 0x9E3779B1U) + spread_int(seed)
    x = (x ^ (x >> 16)) * spread_int(0x7FEB352D)
    x = (x ^ (x >> 15)) * spread_int(<int32_t> 0x846CA68BU)
    return to_floats(x >> 8) * spread_float(1.0 / (1 << 24))


cdef inline void draw(Booster* booster, int shard, const value_t* gradients) noexcept nogil:
    cdef View view = booster.all
    cdef Span span = shard_at(&view, shard)
    cdef int32_t* rows = booster.sample.rows + span.start + 8 * shard
    cdef value_t scale = booster.sample.scale, floor = booster.sample.floor * booster.sample.scale
    cdef float chances[BYTE_ROWS + 8]
    cdef uint32_t seed = <uint32_t> scramble(booster.seed)
    cdef Py_ssize_t tile, start, size, i, count = 0
    cdef int lanes
    for tile in range(parts(span.stop - span.start, BYTE_ROWS)):
        start = span.start + tile * BYTE_ROWS
        size = min(span.stop - start, <Py_ssize_t> BYTE_ROWS)
        for i in range(size):
            chances[i] = chance_at(&view, gradients, start + i, scale, floor)
        store(chances + size, spread_float(0))
        for i in range(parts(size, 8)):
            lanes = lanes_set(
                floats_above(load_floats(chances + 8 * i), uniforms_at(seed, start + 8 * i))
            )
            store(rows + count, close_up(counting_from(start + 8 * i), lanes))
            count += count_lanes(lanes)
    booster.sample.spans[shard].stop = count


cdef inline void copy_out(Booster* booster, int shard, const value_t* gradients) noexcept nogil:
    """The drawn rows' bytes and their weighted slopes go side by side, to stay in the cache."""
    cdef View view = booster.all
    cdef const View* sample = &booster.sample.view
    cdef Span span = booster.sample.spans[shard]
    cdef const int32_t* rows = booster.sample.rows + shard_at(&view, shard).start + 8 * shard
    cdef const value_t* curvatures = <const value_t*> view.curvatures
    cdef value_t scale = booster.sample.scale, floor = booster.sample.floor * booster.sample.scale
    cdef double* new_gradients = <double*> sample.gradients + span.start
    cdef double* new_curvatures = <double*> sample.curvatures + span.start
    cdef Py_ssize_t i, row, group, n_bytes, size = span.stop - span.start
    cdef const uint8_t* source
    cdef uint8_t* target
    cdef double weight, stands_for, most_count = booster.sample.most_count
    for i in range(size):
        row = rows[i]
        stands_for = 1.0 / min(chance_at(&view, gradients, row, scale, floor), 1)
        weight = weight_at(&view, row) * stands_for
        sample.counts[span.start + i] = <int32_t> min(1 + CAUTION * (stands_for - 0.5), most_count)
        new_gradients[i] = gradients[row] * weight
        new_curvatures[i] = curvatures[row] * weight if curvatures else weight
    for group in range(booster.table.n_groups):
        source, n_bytes = view.groups[group].rows, view.groups[group].n_bytes
        target = <uint8_t*> sample.groups[group].rows + span.start * n_bytes
        for i in range(size):
            prefetch(source + <Py_ssize_t> rows[min(i + ROWS_AHEAD, size - 1)] * n_bytes)
            if i + GROUP_BYTES < size:  # one move of a vector, whose excess the next rows overwrite
                memcpy(target + i * n_bytes, source + rows[i] * n_bytes, GROUP_BYTES)
            else:
                memcpy(target + i * n_bytes, source + rows[i] * n_bytes, n_bytes)


cdef inline void route(Booster* booster, int shard, const value_t* gradients) noexcept nogil:
    """Find all rows' leaves, and sum their slopes."""
    cdef View view = booster.all
    cdef Sample* sample = &booster.sample
    cdef const value_t* curvatures = <const value_t*> view.curvatures
    cdef Span span = shard_at(&view, shard)
    cdef Sums sums[MAX_BYTE_LEAVES][COPIES]
    cdef Sums* own
    cdef uint8_t found[BYTE_ROWS]
    cdef const uint8_t* leaves
    cdef Py_ssize_t tile, start, first, size, i, copy
    cdef double weight
    memset(sums, 0, (sample.n_hops + 1) * COPIES * sizeof(Sums))
    for tile in range(parts(span.stop - span.start, BYTE_ROWS)):
        start = span.start + tile * BYTE_ROWS
        size = min(span.stop - start, <Py_ssize_t> BYTE_ROWS)
        first = min(start, view.n_rows - BYTE_ROWS)  # the last tile overlaps the one before
        cross_bytes(sample.hops, sample.n_hops, booster.table.bins[0] + first, found)
        leaves = found + start - first
        memcpy(sample.leaves + start, leaves, size)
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


cdef void survey_shard(Booster* booster, int shard, int thread) noexcept nogil:
    if booster.all.is_single:
        survey(booster, shard, <const float*> booster.all.gradients)
    else:
        survey(booster, shard, <const double*> booster.all.gradients)


cdef void draw_shard(Booster* booster, int shard, int thread) noexcept nogil:
    if booster.all.is_single:
        draw(booster, shard, <const float*> booster.all.gradients)
    else:
        draw(booster, shard, <const double*> booster.all.gradients)


cdef void copy_shard(Booster* booster, int shard, int thread) noexcept nogil:
    if booster.all.is_single:
        copy_out(booster, shard, <const float*> booster.all.gradients)
    else:
        copy_out(booster, shard, <const double*> booster.all.gradients)


cdef void route_shard(Booster* booster, int shard, int thread) noexcept nogil:
    if booster.all.is_single:
        route(booster, shard, <const float*> booster.all.gradients)
    else:
        route(booster, shard, <const double*> booster.all.gradients)


cdef int draw_all(Booster* booster) noexcept nogil:
    cdef Span* spans = booster.sample.spans
    cdef int shard, count = 0
    run(booster, draw_shard, booster.all.n_shards, booster.all.n_rows)
    for shard in range(booster.all.n_shards):
        spans[shard] = Span(count, count + spans[shard].stop)
        count = spans[shard].stop
    return count


cdef bint draw_sample(Booster* booster, double n_wanted) noexcept nogil:
    """False if the slopes are too uneven for a survey to size a sample by."""
    cdef Sample* sample = &booster.sample
    cdef const View* view = &booster.all
    cdef double gradients = 0, curvatures = 0
    cdef int shard, count
    run(booster, survey_shard, view.n_shards, view.n_rows // SURVEYED)
    for shard in range(view.n_shards):
        gradients += SURVEYED * booster.sizes[shard][0]
        curvatures += SURVEYED * booster.sizes[shard][1]
    sample.floor, sample.scale = FLOOR * gradients / curvatures, n_wanted / (1 + FLOOR) / gradients
    if not (isfinite(sample.floor * sample.scale) and gradients > 0):
        return False
    count = draw_all(booster)
    if count < n_wanted / 2:  # a few huge gradients have taken the others' share, so draw again
        sample.scale *= min(n_wanted / max(count, 1), 1e3)
        count = draw_all(booster)
    if count < n_wanted / 8:
        return False
    sample.view.n_rows, sample.view.n_shards = count, shards_for(count)
    sample.most_count = max(
        min(booster.rules.min_leaf_rows // LEAST_DRAWN, 2 * view.n_rows // count), 1
    )
    run(booster, copy_shard, view.n_shards, count)
    return True


cdef inline Node* node_in(const Booster* booster, int place) noexcept nogil:
    return &booster.nodes[booster.order[place]]


cdef void lay_hops(Booster* booster, int32_t* lefts, int32_t* first_leaves) noexcept nogil:
    """From here on, nodes go by their places."""
    cdef ByteHop* hop = booster.sample.hops
    cdef const Feature* feature
    cdef const Node* node
    cdef int place, missing
    for place in range(booster.n_nodes):
        node = node_in(booster, place)
        lefts[place] = booster.nodes[node.left].place if node.left else 0
    number_leaves(lefts, booster.n_nodes, first_leaves)
    for place in range(booster.n_nodes):
        node = node_in(booster, place)
        if node.left:
            feature = &booster.table.features[node.split.feature]
            hop.column = (
                <size_t> booster.table.bins[node.split.feature] - <size_t> booster.table.bins[0]
            )
            hop.source, hop.target = first_leaves[place], first_leaves[lefts[place] + 1]
            if feature.is_categorical:
                set_left(hop, node.split.is_left)
            else:
                missing = feature.n_bins - 1 if feature.has_missing else 0
                set_limit(hop, node.split.last_bin, 0 if node.split.missing_right else missing)
            hop += 1
    booster.sample.n_hops = booster.n_nodes // 2


cdef bint sum_all_rows(
    Booster* booster, int32_t* lefts, int32_t* first_leaves, Sums* sums
) noexcept nogil:
    """False if a leaf has too few rows. Its sibling has then taken their parent's place."""
    cdef int place, shard, side, left
    cdef bint is_whole = True
    cdef Node* node
    lay_hops(booster, lefts, first_leaves)
    run(booster, route_shard, booster.all.n_shards, booster.all.n_rows)
    for place in reversed(range(booster.n_nodes)):
        node, left, sums[place] = node_in(booster, place), lefts[place], Sums(0, 0, 0, 0)
        if not left:
            for shard in range(booster.all.n_shards):
                add_sums(
                    &sums[place], booster.sample.sums[shard * MAX_BYTE_LEAVES + first_leaves[place]]
                )
            continue
        add_sums(&sums[place], sums[left])
        add_sums(&sums[place], sums[left + 1])
        side = sums[left + 1].n_rows < sums[left].n_rows
        if sums[left + side].n_rows < booster.rules.min_leaf_rows:
            node[0], is_whole = booster.nodes[node.left + 1 - side], False
    return is_whole


cdef double fill_from_all(Booster* booster, Record* records) noexcept nogil:
    """Give the leaves all rows' values. Return what the tree gains on those, as a share of what it
    gained on the sample. That is not finite if some slope is not."""
    cdef int32_t lefts[2 * MAX_BYTE_LEAVES]
    cdef int32_t first_leaves[2 * MAX_BYTE_LEAVES]
    cdef Sums sums[2 * MAX_BYTE_LEAVES]
    cdef double scores[2 * MAX_BYTE_LEAVES]
    cdef double gradient, curvature, value, gained = 0, claimed = 0
    cdef const Node* node
    cdef int place
    while not sum_all_rows(booster, lefts, first_leaves, sums):
        write_tree(booster, records)
    for place in reversed(range(booster.n_nodes)):
        node = node_in(booster, place)
        gradient = sums[place].gradient * booster.gradient_scale
        curvature = sums[place].curvature * booster.curvature_scale
        value = value_for(booster, node, gradient, curvature)
        scores[place] = score_for(booster, gradient, curvature, value)
        records[place].value = value * unit_of_values(booster)
        records[place].weight = sums[place].weight
        if node.left:
            gained += scores[lefts[place]] + scores[lefts[place] + 1] - scores[place]
            claimed += node.split.score - own_score(booster, node)
        else:
            booster.sample.values[first_leaves[place]] = records[place].value
            booster.sample.places[first_leaves[place]] = place
    run(booster, add_shard, booster.all.n_shards, booster.all.n_rows)
    return gained / claimed if claimed else 0 * scores[0]


cdef void add_shard(Booster* booster, int shard, int thread) noexcept nogil:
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
