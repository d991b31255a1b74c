# Histograms, a group of bytes at a time.

cdef enum:
    ROWS_AHEAD = 16


cdef inline void add_bytes(char* cells, const uint8_t* codes, int count, Held own) noexcept nogil:
    """For a constant count, so that each byte's cells lie at a constant distance."""
    cdef Py_ssize_t byte
    for byte in range(count):
        add_to(<Pair*> (cells + sizeof(Pair) * codes[byte]) + byte * CODE_CELLS, own)


cdef inline void add_rows(
    const Booster* booster, const Group* group, Pair* code_cells, int n_bytes
) noexcept nogil:
    cdef const Span* spans = spans_of(booster, booster.built)
    cdef const int32_t* rows = booster.rows
    cdef const Pair* pairs = booster.pairs
    cdef const uint8_t* table = group.rows
    cdef Py_ssize_t i, row, ahead
    cdef int shard
    for shard in range(booster.n_shards):
        for i in range(spans[2 * shard].start, spans[2 * shard].stop):
            row, ahead = rows[i], rows[i + ROWS_AHEAD]
            prefetch(table + ahead * n_bytes)
            prefetch(pairs + ahead)
            add_bytes(<char*> code_cells, table + row * n_bytes, n_bytes, hold(pairs + row))


cdef inline void add_either(
    const Booster* booster, const Group* group, Pair* code_cells, int n_bytes
) noexcept nogil:
    if group.n_bytes == n_bytes:
        add_rows(booster, group, code_cells, n_bytes)
    elif group.n_bytes == n_bytes + 1:
        add_rows(booster, group, code_cells, n_bytes + 1)
    elif group.n_bytes == n_bytes + 2:
        add_rows(booster, group, code_cells, n_bytes + 2)
    elif group.n_bytes == n_bytes + 3:
        add_rows(booster, group, code_cells, n_bytes + 3)


cdef void add_group(const Booster* booster, const Group* group, Pair* code_cells) noexcept nogil:
    """Each width gets a copy of `add_rows`, in which the loop over the bytes is unrolled."""
    add_either(booster, group, code_cells, 1)
    add_either(booster, group, code_cells, 5)
    add_either(booster, group, code_cells, 9)
    add_either(booster, group, code_cells, 13)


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


cdef void search_group(Booster* booster, int index, int thread) noexcept nogil:
    """Fill in the group's part of one or two histograms, and search it while it is at hand."""
    cdef const Group* group = &booster.table.groups[index]
    cdef Pair* code_cells = booster.code_cells + thread * GROUP_BYTES * CODE_CELLS
    cdef Node* built = booster.built
    cdef Node* remainder = booster.remainder
    cdef Split own = built.split, other = remainder.split if remainder else built.split
    cdef const Feature* feature
    cdef Pair unkept[MAX_CODES]
    cdef Pair* cells
    cdef Pair* others
    cdef int number, cell
    cdef double* rivals = booster.rivals + 8 * thread
    own.rival, other.rival = rivals[0], rivals[1]
    add_group(booster, group, code_cells)
    for number in range(group.first_feature, group.stop_feature):
        feature = &booster.table.features[number]
        cells = built.cells + feature.first_cell if built.cells else &unkept[0]
        peel_feature(feature, code_cells + (feature.byte - group.first_byte) * CODE_CELLS, cells)
        if remainder:  # while the other is searched
            for cell in range(feature.n_bins // 4):
                prefetch(remainder.cells + feature.first_cell + 4 * cell)
        if booster.is_allowed[number]:
            search_feature(booster, built, number, cells, &own)
        if remainder:
            others = remainder.cells + feature.first_cell
            for cell in range(feature.n_bins):
                take_from(others + cell, hold(cells + cell))
            if booster.is_allowed[booster.table.n_features + number]:
                search_feature(booster, remainder, number, others, &other)
    rivals[0], rivals[1] = max(own.score, own.rival), max(other.score, other.rival)
    booster.found[index], booster.found[booster.table.n_groups + index] = own, other
