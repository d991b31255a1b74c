# Histograms, a group of bytes at a time. Where the groups are too few for the threads, each takes a
# slice of a node's rows too.

cdef enum:
    ROWS_AHEAD = 16


cdef inline void add_codes(char* cells, const uint8_t* codes, int count, Held own) noexcept nogil:
    """For a constant count, so that each byte's cells lie at a constant distance."""
    cdef Py_ssize_t byte
    for byte in range(count):
        add_to(<Pair*> (cells + sizeof(Pair) * codes[byte]) + byte * CODE_CELLS, own)


cdef inline void add_rows(
    const Booster* booster, const Group* group, Span span, Pair* code_cells, int n_bytes
) noexcept nogil:
    cdef const int32_t* rows = booster.rows
    cdef const Pair* pairs = booster.pairs
    cdef const uint8_t* table = group.rows
    cdef Py_ssize_t i, row, ahead
    for i in range(span.start, span.stop):
        row, ahead = rows[i], rows[i + ROWS_AHEAD]
        prefetch(table + ahead * n_bytes)
        prefetch(pairs + ahead)
        add_codes(<char*> code_cells, table + row * n_bytes, n_bytes, hold(pairs + row))


cdef inline void add_either(
    const Booster* booster, const Group* group, Span span, Pair* code_cells, int n_bytes
) noexcept nogil:
    if group.n_bytes == n_bytes:
        add_rows(booster, group, span, code_cells, n_bytes)
    elif group.n_bytes == n_bytes + 1:
        add_rows(booster, group, span, code_cells, n_bytes + 1)
    elif group.n_bytes == n_bytes + 2:
        add_rows(booster, group, span, code_cells, n_bytes + 2)
    elif group.n_bytes == n_bytes + 3:
        add_rows(booster, group, span, code_cells, n_bytes + 3)


cdef void add_group(
    const Booster* booster, const Splitter* splitter, const Group* group, int slice,
    Pair* code_cells,
) noexcept nogil:
    """Each width gets a copy of `add_rows`, in which the loop over the bytes is unrolled."""
    cdef Span span
    cdef int64_t shard, size
    for shard in range(booster.view.n_shards):
        span = spans_of(booster, splitter.built)[2 * shard]
        if splitter.n_slices > 1:
            size = span.stop - span.start
            span.stop = span.start + size * (slice + 1) // splitter.n_slices
            span.start += size * slice // splitter.n_slices
        add_either(booster, group, span, code_cells, 1)
        add_either(booster, group, span, code_cells, 5)
        add_either(booster, group, span, code_cells, 9)
        add_either(booster, group, span, code_cells, 13)


cdef inline int slices_for(const Table* table, int64_t n_rows, int n_threads) noexcept nogil:
    if not 0 < table.n_groups < n_threads:
        return 1
    return max(min(<int64_t> parts(n_threads, table.n_groups), n_rows // SLICE_ROWS), 1)


cdef inline Pair* cells_of_slice(const Splitter* splitter, int task) noexcept nogil:
    return splitter.code_cells + (1 + task) * GROUP_BYTES * CODE_CELLS


cdef void add_slice(Booster* booster, int task, Worker worker) noexcept nogil:
    cdef const Splitter* splitter = worker.splitter
    cdef const Group* group = &booster.view.groups[task // splitter.n_slices]
    add_group(booster, splitter, group, task % splitter.n_slices, cells_of_slice(splitter, task))


cdef void join_slices(
    const Splitter* splitter, int index, int n_bytes, Pair* code_cells
) noexcept nogil:
    cdef int task, cell, n_cells = n_bytes * CODE_CELLS
    for task in range(index * splitter.n_slices, (index + 1) * splitter.n_slices):
        for cell in range(n_cells):
            add_to(code_cells + cell, hold(cells_of_slice(splitter, task) + cell))
        memset(cells_of_slice(splitter, task), 0, n_cells * sizeof(Pair))


cdef void add_stored(const Booster* booster, const Group* group, Node* node) noexcept nogil:
    """A sparse group's part of a histogram, but for the cells of its zeros."""
    cdef const Span* spans = spans_of(booster, node)
    cdef Pair* cells = node.cells
    cdef const Feature* last = &booster.table.features[group.stop_feature - 1]
    cdef int shard, first = booster.table.features[group.first_feature].first_cell
    cdef Py_ssize_t i, row, entry
    memset(cells + first, 0, (last.first_cell + last.n_bins - first) * sizeof(Pair))
    for shard in range(booster.view.n_shards):
        for i in range(spans[2 * shard].start, spans[2 * shard].stop):
            row = booster.rows[i]
            for entry in range(group.row_starts[row], group.row_starts[row + 1]):
                add_to(cells + group.cells[entry], hold(booster.pairs + row))


cdef inline void add_zeros(const Feature* feature, Pair total, Pair* cells) noexcept nogil:
    """They are whatever a sparse feature's other cells leave of the node."""
    cdef int bin
    for bin in range(feature.n_bins):
        total = difference(total, cells[bin])
    add_to(cells + feature.zero_bin, hold(&total))


cdef inline bint can_part(
    const Booster* booster, const Node* node, const Feature* feature, const Pair* cells
) noexcept nogil:
    """Most sparse features have too few rows outside their zero's bin, in most nodes."""
    return feature.byte >= 0 or booster.rules.min_leaf_rows <= (
        rows_in(booster, node.total) - rows_in(booster, cells[feature.zero_bin])
    )


cdef inline void peel_feature(const Feature* feature, Pair* codes, Pair* cells) noexcept nogil:
    """Sum a byte's cells by their highest digit, which is this feature's, and fold that digit away.
    The last feature of a byte leaves them all zero."""
    cdef int bin, low, place_value = feature.place_value
    cdef Pair* run
    if place_value == 1:
        memcpy(cells, codes, feature.n_bins * sizeof(Pair))
        memset(codes, 0, feature.n_bins * sizeof(Pair))
        return
    for bin in range(feature.n_bins):
        run, cells[bin] = codes + bin * place_value, Pair(0, 0)
        for low in range(place_value):
            add_to(cells + bin, hold(run + low))
        for low in range(place_value if bin else 0):
            add_to(codes + low, hold(run + low))
            run[low] = Pair(0, 0)


cdef void search_group(Booster* booster, int index, Worker worker) noexcept nogil:
    """Fill in the group's part of one or two histograms, and search it while it is at hand."""
    cdef const Group* group = &booster.view.groups[index]
    cdef Splitter* splitter = worker.splitter
    cdef Pair* code_cells = booster.team.splitters[worker.thread].code_cells
    cdef Node* built = splitter.built
    cdef Node* remainder = splitter.remainder
    cdef Split own = built.split, other = remainder.split if remainder else built.split
    cdef const Feature* feature
    cdef Pair unkept[MAX_CODES]
    cdef Pair* cells
    cdef Pair* others
    cdef const uint8_t* is_allowed = splitter.is_allowed + booster.table.n_features  # remainder's
    cdef int number, cell
    cdef double* rivals = splitter.rivals + 8 * worker.thread
    own.rival, other.rival = rivals[0], rivals[1]
    if not group.n_bytes:
        add_stored(booster, group, built)
    elif splitter.n_slices > 1:
        join_slices(splitter, index, group.n_bytes, code_cells)
    else:
        add_group(booster, splitter, group, 0, code_cells)
    for number in range(group.first_feature, group.stop_feature):
        feature = &booster.table.features[number]
        cells = built.cells + feature.first_cell if built.is_kept else &unkept[0]
        if group.n_bytes:
            peel_feature(
                feature, code_cells + (feature.byte - group.first_byte) * CODE_CELLS, cells
            )
        else:
            add_zeros(feature, built.total, cells)
        if remainder:  # while the other is searched
            for cell in range(feature.n_bins // 4):
                prefetch(remainder.cells + feature.first_cell + 4 * cell)
        if splitter.is_allowed[number] and can_part(booster, built, feature, cells):
            search_feature(booster, built, number, cells, &own)
        if remainder:
            others = remainder.cells + feature.first_cell
            for cell in range(feature.n_bins):
                take_from(others + cell, hold(cells + cell))
            if is_allowed[number] and can_part(booster, remainder, feature, others):
                search_feature(booster, remainder, number, others, &other)
    rivals[0], rivals[1] = max(own.score, own.rival), max(other.score, other.rival)
    splitter.found[index], splitter.found[booster.table.n_groups + index] = own, other
