# The rows of a tree. Each step here takes one shard. The shards of all rows do not depend on the
# threads, as real numbers are summed over them.


cdef inline Span shard_at(const View* view, int shard) noexcept nogil:
    return Span(view.n_rows * shard // view.n_shards, view.n_rows * (shard + 1) // view.n_shards)


cdef inline int shards_for(Py_ssize_t n_rows) noexcept nogil:
    return min(max(n_rows // SHARD_ROWS // 2 * 2, 1), <Py_ssize_t> MAX_SHARDS)


cdef void slope_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    cdef Span span = shard_at(&booster.all, shard)
    fill_slopes(&booster.slopes, span.start, span.stop)


cdef void loss_task(Booster* booster, int task, Worker worker) noexcept nogil:
    sum_losses(&booster.slopes, &booster.scored, task)


cdef inline void add_sizes(
    const value_t* values, const double* weights, Span span, double* total
) noexcept nogil:
    cdef double partial[8]  # so that no addition waits for the one before
    cdef Py_ssize_t row, lane, n_whole = (span.stop - span.start) // 8
    memset(partial, 0, sizeof(partial))
    for row in range(n_whole):
        for lane in range(8):
            partial[lane] += size_at(values, weights, span.start + 8 * row + lane)
    total[0] = 0
    for row in range(span.start + 8 * n_whole, span.stop):
        total[0] += size_at(values, weights, row)
    for lane in range(8):
        total[0] += partial[lane]


cdef inline double size_at(
    const value_t* values, const double* weights, Py_ssize_t row
) noexcept nogil:
    return (fabs(values[row]) if values else 1) * (weights[row] if weights else 1)


cdef void measure_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    measure(&booster.all, shard_at(&booster.all, shard), booster.sizes[shard])


cdef void measure(const View* view, Span span, double* sizes) noexcept nogil:
    if view.is_single:
        add_sizes(<const float*> view.gradients, view.weights, span, sizes)
        add_sizes(<const float*> view.curvatures, view.weights, span, sizes + 1)
    else:
        add_sizes(<const double*> view.gradients, view.weights, span, sizes)
        add_sizes(<const double*> view.curvatures, view.weights, span, sizes + 1)


cdef bint choose_scales(Booster* booster) noexcept nogil:
    """Powers of two, at which the measured sums just fit. False if they are not finite."""
    cdef double gradients = 0, curvatures = 0
    cdef int shard
    for shard in range(booster.all.n_shards):
        gradients += booster.sizes[shard][0]
        curvatures += booster.sizes[shard][1]
    if not (isfinite(gradients) and isfinite(curvatures)):
        return False
    booster.gradient_scale = power_of_two(60 - exponent_of(max(gradients, 1e-280)))
    booster.curvature_scale = power_of_two(
        60 - booster.count_bits - exponent_of(max(curvatures, 1e-280))
    )
    return True


cdef inline void list_rows(Booster* booster, int shard) noexcept nogil:
    cdef Span span = shard_at(booster.view, shard)
    cdef int32_t* rows = booster.rows
    cdef int32_t* spare = booster.spare
    cdef const uint8_t* is_trained = booster.view.is_trained
    cdef int32_t row, middle = span.start, n_passing = span.start
    if is_trained == NULL:
        middle = span.stop
        for row in range(span.start, span.stop):
            rows[row] = row
    for row in range(middle, span.stop):
        rows[middle] = spare[n_passing] = row
        middle, n_passing = middle + is_trained[row], n_passing + 1 - is_trained[row]
    memcpy(rows + middle, spare + span.start, (span.stop - middle) * sizeof(int32_t))
    booster.spans[2 * shard] = Span(span.start, middle)
    booster.spans[2 * shard + 1] = Span(middle, span.stop)


cdef inline void round_rows(
    Booster* booster, int shard, const value_t* gradients, const value_t* curvatures
) noexcept nogil:
    cdef Span span = booster.spans[2 * shard]
    cdef const int32_t* rows = booster.rows
    cdef const double* weights = booster.view.weights
    cdef double gradient_scale = booster.gradient_scale, curvature_scale = booster.curvature_scale
    cdef const int32_t* counts = booster.view.counts
    cdef double weight
    cdef Pair* pairs = booster.pairs
    cdef Pair own, total = Pair(0, 0)
    cdef int count_bits = booster.count_bits
    cdef int32_t i, row
    for i in range(span.start, span.stop):
        row = rows[i]
        weight = weights[row] if weights else 1
        own.gradient = <int64_t> (gradients[row] * weight * gradient_scale)
        weight *= fabs(curvatures[row]) if curvatures else 1
        own.rest = <int64_t> (weight * curvature_scale)
        own.rest = (own.rest << count_bits) + (counts[row] if counts else 1)
        pairs[row] = own
        total.gradient, total.rest = total.gradient + own.gradient, total.rest + own.rest
    booster.totals[shard] = total


cdef void start_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    list_rows(booster, shard)
    if booster.view.is_single:
        round_rows(
            booster,
            shard,
            <const float*> booster.view.gradients,
            <const float*> booster.view.curvatures
        )
    else:
        round_rows(
            booster,
            shard,
            <const double*> booster.view.gradients,
            <const double*> booster.view.curvatures
        )


cdef void part_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    """Both of its lists keep their order, so that a node's rows ascend."""
    cdef const Node* node = worker.splitter.parted
    cdef int byte = booster.table.features[node.split.feature].byte
    cdef const uint8_t* codes = worker.splitter.spread
    cdef Py_ssize_t stride = 1
    if byte >= 0:
        codes = booster.view.columns[byte]
        stride = booster.view.strides[byte]
    cdef const uint8_t* goes_right = worker.splitter.goes_right
    cdef Span* left = spans_of(booster, &booster.nodes[node.left])
    cdef Span* right = left + 2 * booster.view.n_shards
    cdef int32_t* rows = booster.rows
    cdef int32_t* spare = booster.spare
    cdef Py_ssize_t i, middle, n_right, side
    cdef int32_t row
    cdef Span span
    cdef int which
    for which in range(2 * shard, 2 * shard + 2):
        span = spans_of(booster, node)[which]
        middle = n_right = span.start
        for i in range(span.start, span.stop):
            row = rows[i]
            side = goes_right[codes[row * stride]]
            rows[middle] = spare[n_right] = row
            middle, n_right = middle + 1 - side, n_right + side
        memcpy(rows + middle, spare + span.start, (span.stop - middle) * sizeof(int32_t))
        left[which], right[which] = Span(span.start, middle), Span(middle, span.stop)


cdef inline bint is_bin_right(const Feature* feature, const Split* split, int bin) noexcept nogil:
    if feature.is_categorical:
        return not split.is_left[bin >> 3] >> (bin & 7) & 1
    if feature.has_missing and bin == feature.n_bins - 1:
        return split.missing_right
    return bin > split.last_bin


cdef void spread_feature(const Booster* booster, int number, uint8_t* spread) noexcept nogil:
    """Write a sparse feature's bins out for all rows. Doing so again takes them away."""
    cdef const Table* table = &booster.table
    cdef const int64_t* starts = table.stored_starts + number - table.n_dense
    cdef uint8_t zero_bin = table.features[number].zero_bin
    cdef int64_t i
    for i in range(starts[0], starts[1]):
        spread[table.stored_rows[i]] ^= table.stored_bins[i] ^ zero_bin


cdef void part(Booster* booster, Splitter* splitter, Node* node) noexcept nogil:
    cdef const Feature* feature = &booster.table.features[node.split.feature]
    cdef int bin, side, code = 0
    if feature.place_value == 1 and 2 * feature.n_bins > MAX_CODES or feature.byte < 0:
        for bin in range(feature.n_bins):
            splitter.goes_right[bin ^ feature.zero_bin] = is_bin_right(feature, &node.split, bin)
    else:  # a digit of a shared byte
        while code + feature.n_bins * feature.place_value <= MAX_CODES:
            for bin in range(feature.n_bins):
                side = is_bin_right(feature, &node.split, bin)
                memset(splitter.goes_right + code, side, feature.place_value)
                code += feature.place_value
    splitter.parted = node
    if feature.byte < 0:
        spread_feature(booster, node.split.feature, splitter.spread)
    run_for(splitter, booster, part_shard, booster.view.n_shards, rows_listed(booster, node))
    if feature.byte < 0:
        spread_feature(booster, node.split.feature, splitter.spread)


cdef void take_back(Booster* booster, Node* node) noexcept nogil:
    """Make a parted node a leaf again. Weights are summed in the order of its rows."""
    cdef int32_t* rows = booster.rows
    cdef Span span
    cdef int shard, middle
    for shard in range(booster.view.n_shards if booster.view.weights else 0):
        span = spans_of(booster, node)[2 * shard]
        middle = spans_of(booster, &booster.nodes[node.left])[2 * shard].stop
        merge(rows + span.start, rows + middle, rows + middle, rows + span.stop, booster.spare)
        memcpy(rows + span.start, booster.spare, (span.stop - span.start) * sizeof(int32_t))
    node.left = 0


cdef void finish_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    """Give each row its leaf's value, or else the leaf's place."""
    cdef const Node* node
    cdef const int32_t* rows = booster.rows
    cdef double* scores = booster.scores
    cdef double value
    cdef Span span
    cdef int index, which
    cdef int32_t i
    for index in range(booster.n_nodes):
        node = &booster.nodes[booster.joined[index]]
        for which in range(2 * shard, 2 * shard + (0 if node.left else 2)):
            span, value = spans_of(booster, node)[which], node.value
            if scores:
                for i in range(span.start, span.stop):
                    scores[rows[i]] += value
            else:
                for i in range(span.start, span.stop):
                    booster.leaves[rows[i]] = node.place


cdef void weigh_node(Booster* booster, int index, Worker worker) noexcept nogil:
    cdef Node* node = &booster.nodes[booster.joined[index]]
    cdef double weight = 0
    cdef Span span
    cdef int32_t shard, i
    for shard in range(0 if node.left else booster.view.n_shards):
        span = spans_of(booster, node)[2 * shard]
        for i in range(span.start, span.stop):
            weight += booster.view.weights[booster.rows[i]]
    node.weight = weight
