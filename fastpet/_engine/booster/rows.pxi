# The rows of a tree. Each step here takes one shard, and shards do not depend on the threads.


cdef inline Span shard_at(const Booster* booster, int shard) noexcept nogil:
    cdef Py_ssize_t n_rows = booster.table.n_rows
    return Span(n_rows * shard // booster.n_shards, n_rows * (shard + 1) // booster.n_shards)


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


cdef void measure_shard(Booster* booster, int shard, int thread) noexcept nogil:
    cdef Span span = shard_at(booster, shard)
    cdef double* sizes = booster.sizes[shard]
    if booster.is_single:
        add_sizes(<const float*> booster.gradients, booster.weights, span, sizes)
        add_sizes(<const float*> booster.curvatures, booster.weights, span, sizes + 1)
    else:
        add_sizes(<const double*> booster.gradients, booster.weights, span, sizes)
        add_sizes(<const double*> booster.curvatures, booster.weights, span, sizes + 1)


cdef bint choose_scales(Booster* booster) noexcept nogil:
    """Powers of two, at which the sums of all rows just fit. False if they are not finite."""
    cdef double gradients = 0, curvatures = 0
    cdef int shard
    run(booster, measure_shard, booster.n_shards, booster.table.n_rows)
    for shard in range(booster.n_shards):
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
    cdef Span span = shard_at(booster, shard)
    cdef int32_t* rows = booster.rows
    cdef int32_t* spare = booster.spare
    cdef const uint8_t* is_trained = booster.is_trained
    cdef uint64_t seed = scramble(booster.seed)
    cdef uint64_t limit = <uint64_t> (booster.rules.row_share * power_of_two(53))
    cdef int32_t row, middle = span.start, n_passing = span.start
    cdef bint is_drawn, takes_all = booster.rules.row_share >= 1
    if takes_all and not memchr(is_trained + span.start, 0, span.stop - span.start):
        middle = span.stop
        for row in range(span.start, span.stop):
            rows[row] = row
    for row in range(middle, span.stop):
        is_drawn = is_trained[row] & (takes_all or scramble(seed + row) >> 11 < limit)
        rows[middle] = spare[n_passing] = row
        middle, n_passing = middle + is_drawn, n_passing + (not is_drawn)
    memcpy(rows + middle, spare + span.start, (span.stop - middle) * sizeof(int32_t))
    booster.spans[2 * shard] = Span(span.start, middle)
    booster.spans[2 * shard + 1] = Span(middle, span.stop)


cdef inline void round_rows(
    Booster* booster, int shard, const value_t* gradients, const value_t* curvatures
) noexcept nogil:
    cdef Span span = booster.spans[2 * shard]
    cdef const int32_t* rows = booster.rows
    cdef const double* weights = booster.weights
    cdef double gradient_scale = booster.gradient_scale, curvature_scale = booster.curvature_scale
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
        own.rest = (own.rest << count_bits) + 1
        pairs[row] = own
        total.gradient, total.rest = total.gradient + own.gradient, total.rest + own.rest
    booster.totals[shard] = total


cdef void start_shard(Booster* booster, int shard, int thread) noexcept nogil:
    list_rows(booster, shard)
    if booster.is_single:
        round_rows(
            booster, shard, <const float*> booster.gradients, <const float*> booster.curvatures
        )
    else:
        round_rows(
            booster, shard, <const double*> booster.gradients, <const double*> booster.curvatures
        )


cdef void part_shard(Booster* booster, int shard, int thread) noexcept nogil:
    """Both of its lists keep their order, so that a node's rows ascend."""
    cdef const Node* node = booster.parted
    cdef const uint8_t* codes = booster.table.columns[
        booster.table.features[node.split.feature].byte
    ]
    cdef const uint8_t* goes_right = booster.goes_right
    cdef Span* left = spans_of(booster, &booster.nodes[node.left])
    cdef Span* right = left + 2 * booster.n_shards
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
            side = goes_right[codes[row]]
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


cdef void part(Booster* booster, Node* node) noexcept nogil:
    cdef const Feature* feature = &booster.table.features[node.split.feature]
    cdef int code, bin = 0, n_alike = 0
    for code in range(MAX_CODES):
        booster.goes_right[code] = is_bin_right(feature, &node.split, bin)
        n_alike += 1
        if n_alike == feature.place_value:
            n_alike, bin = 0, bin + 1 if bin + 1 < feature.n_bins else 0
    booster.parted = node
    run(booster, part_shard, booster.n_shards, rows_in(booster, node.total))


cdef void finish_shard(Booster* booster, int shard, int thread) noexcept nogil:
    """Give each row its leaf's value, or else the leaf's place."""
    cdef const Node* node
    cdef const int32_t* rows = booster.rows
    cdef double* scores = booster.scores
    cdef double value
    cdef Span span
    cdef int index, which
    cdef int32_t i
    for index in range(booster.n_nodes):
        node = &booster.nodes[index]
        for which in range(2 * shard, 2 * shard + (0 if node.left else 2)):
            span, value = spans_of(booster, node)[which], node.value
            if scores:
                for i in range(span.start, span.stop):
                    scores[rows[i]] += value
            else:
                for i in range(span.start, span.stop):
                    booster.leaves[rows[i]] = node.place


cdef void weigh_node(Booster* booster, int index, int thread) noexcept nogil:
    cdef Node* node = &booster.nodes[index]
    cdef double weight = 0
    cdef Span span
    cdef int32_t shard, i
    for shard in range(0 if node.left else booster.n_shards):
        span = spans_of(booster, node)[2 * shard]
        for i in range(span.start, span.stop):
            weight += booster.weights[booster.rows[i]]
    node.weight = weight
