# Other ways to fill the leaves of the tree in hand, from each row's leaf.

ctypedef pair[double, double] Residual  # and its weight

cdef double SLACK = 1e-9  # of a leaf's weight, within which a quantile falls between two values


cdef void count_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    cdef int64_t* counts = booster.refit.starts + shard * booster.n_nodes
    cdef Span span = shard_at(&booster.all, shard)
    cdef Py_ssize_t row
    memset(counts, 0, booster.n_nodes * sizeof(int64_t))
    for row in range(span.start, span.stop):
        counts[booster.leaves[row]] += weight_at(&booster.all, row) > 0


cdef void deal_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    """Put the residuals in the order of their leaves. Each start moves on to its end."""
    cdef int64_t* starts = booster.refit.starts + shard * booster.n_nodes
    cdef View view = booster.all
    cdef Span span = shard_at(&view, shard)
    cdef Residual* residual
    cdef Py_ssize_t row
    for row in range(span.start, span.stop):
        if weight_at(&view, row) > 0:
            residual = booster.refit.residuals + starts[booster.leaves[row]]
            residual.first = booster.refit.y[row] - booster.scores[row]
            residual.second = weight_at(&view, row)
            starts[booster.leaves[row]] += 1


cdef inline Py_ssize_t part_below(
    Residual* items, Py_ssize_t size, double pivot, bint or_equal
) noexcept nogil:
    """Move the lesser ones to the front without a branch, and count them."""
    cdef Py_ssize_t i, count = 0
    cdef Residual item
    for i in range(size):
        item = items[i]
        items[i], items[count] = items[count], item
        count += item.first <= pivot if or_equal else item.first < pivot
    return count


cdef inline double weight_of(const Residual* items, Py_ssize_t size) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(size):
        total += items[i].second
    return total


cdef double quantile_of(
    Residual* items, Py_ssize_t size, double level, bint is_even
) noexcept nogil:
    """By quickselect. Where the level falls between two values, it takes their middle."""
    cdef double total = size if is_even else weight_of(items, size)
    cdef double wanted = level * total, slack = SLACK * total, above = INFINITY, pivot, weight
    cdef uint64_t random = size
    cdef Py_ssize_t i, count
    while True:
        pivot = items[random_below(&random, size)].first
        count = part_below(items, size, pivot, False)
        weight = count if is_even else weight_of(items, count)
        if count and weight >= wanted - slack:
            size, above = count, pivot
            continue
        items, size, wanted = items + count, size - count, wanted - weight
        count = part_below(items, size, pivot, True)
        weight = count if is_even else weight_of(items, count)
        if weight >= wanted - slack or count == size or not count:
            break
        items, size, wanted = items + count, size - count, wanted - weight
    if weight >= wanted + slack:
        return pivot
    for i in range(count, size):
        above = min(above, items[i].first)
    return pivot if above == INFINITY else pivot / 2 + above / 2


cdef void select_leaf(Booster* booster, int place, Worker worker) noexcept nogil:
    cdef const Refit* refit = &booster.refit
    cdef const int64_t* ends = refit.starts + (booster.all.n_shards - 1) * booster.n_nodes
    cdef int64_t start = ends[place - 1] if place else 0
    refit.values[place] = 0 if ends[place] == start else quantile_of(
        refit.residuals + start, ends[place] - start, refit.level, booster.all.weights == NULL
    )


cdef void find_quantiles(Booster* booster) noexcept nogil:
    cdef int64_t* starts = booster.refit.starts
    cdef int64_t i, count = 0
    cdef int place, shard
    run(booster, count_shard, booster.all.n_shards, booster.all.n_rows)
    for place in range(booster.n_nodes):
        for shard in range(booster.all.n_shards):
            i = shard * booster.n_nodes + place
            starts[i], count = count, count + starts[i]
    run(booster, deal_shard, booster.all.n_shards, booster.all.n_rows)
    run(booster, select_leaf, booster.n_nodes, booster.all.n_rows)


cdef void add_values_shard(Booster* booster, int shard, Worker worker) noexcept nogil:
    cdef Span span = shard_at(&booster.all, shard)
    cdef const double* values = booster.refit.values
    cdef Py_ssize_t row
    for row in range(span.start, span.stop):
        booster.scores[row] += values[booster.leaves[row]]


cdef inline void fill_score(
    Booster* booster, int score, const value_t* gradients, Sums* sums
) noexcept nogil:
    """Newton's step in each leaf, for one of several scores that share the tree."""
    cdef View view = booster.all
    cdef Py_ssize_t row, place, first = score * view.n_rows
    cdef const value_t* curvatures = <const value_t*> view.curvatures
    cdef const int32_t* leaves = booster.leaves
    cdef double* values = booster.refit.values + score * booster.n_nodes
    cdef double* scores = booster.scores + first
    cdef const Rules* rules = &booster.rules
    cdef double weight
    cdef Sums* own
    memset(sums, 0, COPIES * booster.n_nodes * sizeof(Sums))
    for row in range(view.n_rows):
        own, weight = &sums[COPIES * leaves[row] + (row & (COPIES - 1))], weight_at(&view, row)
        own.gradient += weight * gradients[first + row]
        own.curvature += weight * abs(curvatures[first + row]) if curvatures else weight
    for place in range(booster.n_nodes):
        own = &sums[COPIES * place]
        for row in range(1, COPIES):
            add_sums(own, own[row])
        values[place] = rules.rate * newton_step(rules, own[0], -rules.max_step, rules.max_step)
    for row in range(view.n_rows):
        scores[row] += values[leaves[row]]


cdef void fill_score_task(Booster* booster, int score, Worker worker) noexcept nogil:
    cdef Sums* sums = booster.refit.sums + worker.thread * COPIES * booster.n_nodes
    if booster.all.is_single:
        fill_score(booster, score, <const float*> booster.all.gradients, sums)
    else:
        fill_score(booster, score, <const double*> booster.all.gradients, sums)
