# Draw the sample on which a tree's splits are chosen.
#
# A row's chance follows the size of its gradient, and it then weighs the inverse of that chance, as
# in minimal variance sampling (Ibragimov and Gusev, 2019). So the sample's sums estimate all rows',
# and the few rows that the model gets badly wrong are all drawn. The limit on a leaf's rows is
# first held to a cautious estimate, and a split that then breaks it on all rows is taken out.

cdef enum:
    SURVEYED = 8  # one tile in so many shows the slopes' mean sizes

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


cdef inline const int32_t* drawn_from(const Booster* booster, int shard) noexcept nogil:
    return booster.sample.rows + shard_at(&booster.all, shard).start + 8 * shard


cdef inline void weigh_drawn(Booster* booster, int shard, const value_t* gradients) noexcept nogil:
    cdef View view = booster.all
    cdef const View* sample = &booster.sample.view
    cdef Span span = booster.sample.spans[shard]
    cdef const int32_t* rows = drawn_from(booster, shard)
    cdef const value_t* curvatures = <const value_t*> view.curvatures
    cdef value_t scale = booster.sample.scale, floor = booster.sample.floor * booster.sample.scale
    cdef double* new_gradients = <double*> sample.gradients + span.start
    cdef double* new_curvatures = <double*> sample.curvatures + span.start
    cdef int32_t* counts = sample.counts + span.start
    cdef Py_ssize_t i, row, tile, first, size
    cdef float chances[BYTE_ROWS]
    cdef double weights[BYTE_ROWS]
    cdef double stands_for, most_count = booster.sample.most_count
    for tile in range(parts(span.stop - span.start, BYTE_ROWS)):
        first = tile * BYTE_ROWS
        size = min(span.stop - span.start - first, <Py_ssize_t> BYTE_ROWS)
        for i in range(size):
            row = rows[first + i]
            chances[i] = chance_at(&view, gradients, row, scale, floor)
            weights[i] = weight_at(&view, row)
            new_gradients[first + i] = gradients[row]
            new_curvatures[first + i] = curvatures[row] if curvatures else 1
        for i in range(size):  # apart, so that it vectorises
            stands_for = 1.0 / min(<double> chances[i], 1.0)
            counts[first + i] = <int32_t> min(1 + CAUTION * (stands_for - 0.5), most_count)
            new_gradients[first + i] *= weights[i] * stands_for
            new_curvatures[first + i] *= weights[i] * stands_for


cdef inline void copy_rows(
    const Group* group, const int32_t* rows, Py_ssize_t size, uint8_t* target
) noexcept nogil:
    cdef const uint8_t* source = group.rows
    cdef Py_ssize_t i, n_bytes = group.n_bytes
    for i in range(size):
        prefetch(source + <Py_ssize_t> rows[min(i + ROWS_AHEAD, size - 1)] * n_bytes)
        if i + GROUP_BYTES < size:  # one move of a vector, whose excess the next rows overwrite
            memcpy(target + i * n_bytes, source + rows[i] * n_bytes, GROUP_BYTES)
        else:
            memcpy(target + i * n_bytes, source + rows[i] * n_bytes, n_bytes)


cdef inline void gather_rows(
    const uint8_t** columns, Py_ssize_t n_bytes, const int32_t* rows, Py_ssize_t size,
    uint8_t* target,
) noexcept nogil:
    cdef const uint8_t* column
    cdef Py_ssize_t i, byte
    for byte in range(n_bytes):
        column = columns[byte]
        for i in range(size):
            target[i * n_bytes + byte] = column[rows[i]]


cdef void copy_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    """The drawn rows' bytes go side by side, to stay in the cache."""
    cdef Span span = booster.sample.spans[shard]
    cdef const int32_t* rows = drawn_from(booster, shard)
    cdef const Group* group
    cdef uint8_t* target
    cdef Py_ssize_t index, size = span.stop - span.start
    for index in range(booster.table.n_groups):
        group = &booster.all.groups[index]
        target = <uint8_t*> booster.sample.view.groups[index].rows
        target += <Py_ssize_t> span.start * group.n_bytes
        if group.rows:
            copy_rows(group, rows, size, target)
        else:
            gather_rows(booster.all.columns + group.first_byte, group.n_bytes, rows, size, target)


cdef void survey_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    if booster.all.is_single:
        survey(booster, shard, <const float*> booster.all.gradients)
    else:
        survey(booster, shard, <const double*> booster.all.gradients)


cdef void draw_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    if booster.all.is_single:
        draw(booster, shard, <const float*> booster.all.gradients)
    else:
        draw(booster, shard, <const double*> booster.all.gradients)


cdef void weigh_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    if booster.all.is_single:
        weigh_drawn(booster, shard, <const float*> booster.all.gradients)
    else:
        weigh_drawn(booster, shard, <const double*> booster.all.gradients)
    measure(&booster.sample.view, booster.sample.spans[shard], booster.sizes[shard])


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
    cdef int n_threads = booster.team.size // booster.team.n_boosters
    sample.view.n_rows = count
    sample.view.n_shards = min(n_threads, view.n_shards, count // SLICE_ROWS + 1)
    sample.most_count = max(
        min(booster.rules.min_leaf_rows // LEAST_DRAWN, 2 * view.n_rows // count), 1
    )
    run(booster, weigh_shard, view.n_shards, count)
    return True
