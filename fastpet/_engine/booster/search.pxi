# A node with gradient G and curvature H takes the value -G / (H + l2), and so lowers the loss by
# half of its score, G^2 / (H + l2). A split's score is the sum of its children's. If constraints
# clip the value to v, or l1 shrinks it, the score is -2 G v - (H + l2) v^2 - 2 l1 |v|. All of this
# is in the rounded units.

cdef enum:
    RUN = 16         # cells that are ruled out together
    LEVEL_ROWS = 10  # that a level needs, to be placed by its own gradients

cdef double ROUNDING = 1e-13


cdef inline double ridge_of(const Booster* booster) noexcept nogil:
    return booster.rules.l2 * booster.curvature_scale + 1


cdef inline double value_for(
    const Booster* booster, const Node* node, double gradient, double curvature
) noexcept nogil:
    cdef double shrunk = max(fabs(gradient) - booster.rules.l1 * booster.gradient_scale, 0.0)
    cdef double free = -copysign(shrunk, gradient) / (curvature + ridge_of(booster))
    return min(max(free, node.low), node.high)


cdef inline double value_of(const Booster* booster, const Node* node, Pair sums) noexcept nogil:
    return value_for(booster, node, sums.gradient, curvature_in(booster, sums))


cdef inline double score_for(
    const Booster* booster, double gradient, double curvature, double value
) noexcept nogil:
    cdef double penalty = booster.rules.l1 * booster.gradient_scale * fabs(value)
    return -value * (2 * gradient + (curvature + ridge_of(booster)) * value) - 2 * penalty


cdef inline double score_at(const Booster* booster, Pair sums, double value) noexcept nogil:
    return score_for(booster, sums.gradient, curvature_in(booster, sums), value)


cdef double constrained_score(
    const Booster* booster, const Node* node, Pair left, int number
) noexcept nogil:
    cdef Pair right = difference(node.total, left)
    cdef double low = value_of(booster, node, left), high = value_of(booster, node, right)
    if booster.table.features[number].direction * (high - low) < 0:
        return -INFINITY
    return score_at(booster, left, low) + score_at(booster, right, high)


# With G and H the node's, g and h the left side's, and l2 counted into each side's curvature:
#     score = G^2 / H + H d^2 / (h (H - h)),  where  d = g - h G / H.
# So a split can win only if d^2 > bar * h (H - h), which takes no division.
cdef struct Screen:
    double ridge
    double whole  # H
    double slope  # G / H
    double base   # G^2 / H
    double bar


cdef inline void set_bar(Screen* screen, double score) noexcept nogil:
    """A little low, so that no rounding lets the order of the search matter."""
    screen.bar = (score - ROUNDING * fabs(score) - screen.base) / screen.whole


cdef inline bint skip_run(
    const Booster* booster, const Screen* screen, const Pair* cells, Pair* left
) noexcept nogil:
    """Move a run of cells to the left, if no split within it can win. On the way, g strays from the
    middle of its two ends by at most half the sum of its steps' sizes."""
    cdef Pair end = left[0]
    cdef int64_t sizes = 0
    cdef int cell
    for cell in range(RUN):
        end.gradient, end.rest = end.gradient + cells[cell].gradient, end.rest + cells[cell].rest
        sizes += llabs(cells[cell].gradient)
    cdef double low = curvature_in(booster, left[0]) + screen.ridge
    cdef double high = curvature_in(booster, end) + screen.ridge
    cdef double twice_d = (
        fabs(left.gradient + end.gradient - (low + high) * screen.slope)
        + sizes + (high - low) * fabs(screen.slope)
    )
    cdef double least = min(low * (screen.whole - low), high * (screen.whole - high))
    if twice_d * twice_d > 4 * screen.bar * least:
        return False
    left[0] = end
    return True


cdef int sweep(
    const Booster* booster, const Node* node, int number, const Pair* cells, int n_cells, Pair left,
    Split* best,
) noexcept nogil:
    """Move cells to the left one by one. Return the last of a split that beats the best, or -1."""
    cdef int64_t mask = (1LL << booster.count_bits) - 1, fewest = booster.rules.min_leaf_rows
    cdef int64_t most = rows_in(booster, node.total) - fewest
    cdef int count_bits = booster.count_bits, cell, start = 0, winner = -1
    cdef Screen screen
    screen.ridge = ridge_of(booster)
    screen.whole = curvature_in(booster, node.total) + 2 * screen.ridge
    screen.slope = node.total.gradient / screen.whole
    screen.base = node.total.gradient * screen.slope
    set_bar(&screen, max(best.score, best.rival))
    cdef double least = booster.rules.min_curvature * booster.curvature_scale + screen.ridge
    cdef double d, h, score
    if booster.rules.random_thresholds:
        start = draw_cell(booster, node, number, cells, n_cells)
        n_cells = min(start + 1, n_cells)
        for cell in range(start):
            add_to(&left, hold(cells + cell))
    while start < n_cells and left.rest & mask <= most:
        if start + RUN > n_cells or not skip_run(booster, &screen, cells + start, &left):
            for cell in range(start, min(start + RUN, n_cells)):
                left.gradient += cells[cell].gradient
                left.rest += cells[cell].rest
                h = (left.rest >> count_bits) + screen.ridge
                d = left.gradient - h * screen.slope
                if d * d <= screen.bar * h * (screen.whole - h):
                    continue
                if not fewest <= left.rest & mask <= most or min(h, screen.whole - h) < least:
                    continue
                if booster.is_constrained:  # which can only lower the score
                    score = constrained_score(booster, node, left, number)
                else:
                    score = screen.base + screen.whole * d * d / (h * (screen.whole - h))
                if score > best.score:
                    best.score, best.feature, best.left, winner = score, number, left, cell
                    set_bar(&screen, max(score, best.rival))
        start += RUN
    return winner


cdef int draw_cell(
    const Booster* booster, const Node* node, int number, const Pair* cells, int n_cells
) noexcept nogil:
    """Evenly from the first that has rows to before the last."""
    cdef uint64_t random = ~node.seed + number
    cdef int first = 0, last = n_cells - 1
    while first < last and not cells[first].rest:
        first += 1
    while first < last and not cells[last].rest:
        last -= 1
    random = scramble(random)
    return first + random_below(&random, max(last - first, 1))


cdef inline bint is_mostly_right(
    const Booster* booster, const Node* node, Pair left
) noexcept nogil:
    return 2 * rows_in(booster, left) <= rows_in(booster, node.total)


cdef void search_numbers(
    const Booster* booster, const Node* node, int number, const Pair* cells, Split* best
) noexcept nogil:
    cdef const Feature* feature = &booster.table.features[number]
    cdef int n_present = feature.n_bins - feature.has_missing
    cdef Pair missing = cells[n_present] if feature.has_missing else Pair(0, 0)
    cdef int last = sweep(booster, node, number, cells, n_present, Pair(0, 0), best)
    if last >= 0:
        best.last_bin = last
        best.missing_right = missing.rest or is_mostly_right(booster, node, best.left)
    if missing.rest:
        last = sweep(booster, node, number, cells, n_present, missing, best)
        if last >= 0:
            best.last_bin, best.missing_right = last, False


cdef void search_levels(
    const Booster* booster, const Node* node, int number, const Pair* cells, Split* best
) noexcept nogil:
    """Put the levels in the order of their values, and part that from either end (Fisher, 1958).
    Levels that are too rare to be placed stay on the right."""
    cdef const Feature* feature = &booster.table.features[number]
    cdef pair[double, int] order[MAX_CODES]
    cdef Pair in_order[MAX_CODES]
    cdef double smoothing = booster.rules.level_l2 * booster.curvature_scale
    cdef int i, bin, last, is_reversed, n_placed = 0
    for bin in range(feature.n_bins):
        if rows_in(booster, cells[bin]) >= min(booster.rules.min_leaf_rows, <int> LEVEL_ROWS):
            order[n_placed].first = (
                cells[bin].gradient / (curvature_in(booster, cells[bin]) + smoothing)
            )
            order[n_placed].second = bin
            n_placed += 1
    sort(&order[0], &order[0] + n_placed)
    for is_reversed in range(2):
        for i in range(n_placed):
            in_order[i] = cells[order[n_placed - 1 - i if is_reversed else i].second]
        last = sweep(booster, node, number, in_order, (n_placed + 1) // 2, Pair(0, 0), best)
        if last >= 0:
            best.last_bin = 0
            memset(best.is_left, 0, sizeof(best.is_left))
            for i in range(last + 1):
                bin = order[n_placed - 1 - i if is_reversed else i].second
                best.is_left[bin >> 3] |= 1 << (bin & 7)
            best.missing_right = is_mostly_right(booster, node, best.left)
            if feature.has_missing:
                best.missing_right = is_bin_right(feature, best, feature.n_bins - 1)


cdef inline void search_feature(
    const Booster* booster, const Node* node, int number, const Pair* cells, Split* best
) noexcept nogil:
    if booster.table.features[number].is_categorical:
        search_levels(booster, node, number, cells, best)
    else:
        search_numbers(booster, node, number, cells, best)
