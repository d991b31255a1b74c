# A tree's trunk is the splits that many rows pass. For these it is cheaper to compare all of a
# tile's rows, a vector at a time, than to look up each row's own node.
#
# Each row carries a node's number. A split becomes a hop: "rows at `source` whose value is above
# `threshold` move to `target`". The other rows need not be touched, because a node of the trunk
# borrows the number of the node, just outside the trunk, that a row reaches from it by no hop at
# all. If the root's left child is outside, for example, rows start with that child's number, and
# one hop moves those that belong on the right. A split of categories may take several hops.

cdef enum:
    MAX_HOPS = 256
    MAX_CUTS = MAX_SUBSET_LEVELS  # hops for one split
    HELD = 8                      # vectors of 16 rows whose places stay in registers

cdef struct Hop:
    double threshold
    int32_t feature
    uint16_t source
    uint16_t target

cdef struct Trunk:
    const Hop* hops  # a split's come before its children's
    int n_hops
    int32_t start


cdef int find_cuts(
    WideNode node, int kind, bint has_missing, double* cuts, bint* starts_right
) noexcept nogil:
    """List the values above which a split changes sides, and count them. NaN is above none."""
    cdef double candidates[MAX_CUTS]
    cdef double above
    cdef int i, n_candidates = 2, count = 0
    cdef bint side
    candidates[0], candidates[1] = -INFINITY, node.threshold
    if kind == BY_SUBSET:
        n_candidates = MAX_SUBSET_LEVELS
        for i in range(n_candidates):
            candidates[i] = i - 1
    elif kind == BY_LEVEL:
        n_candidates = 3
        candidates[1], candidates[2] = node.threshold - 1, node.threshold
    for i in range(n_candidates):
        if kind == NUMERIC:
            above = DBL_MAX if i else -DBL_MAX  # no value is infinite
        else:
            above = max(candidates[i] + 1, 0)
        if i == 0:
            side = goes_right(node, kind, NAN if has_missing else above)
            starts_right[0] = side
        if goes_right(node, kind, above) != side:
            cuts[count], side = candidates[i], not side
            count += 1
    return count


cdef void find_covers(const Nodes* tree, const LeafValues* values, double* covers) noexcept nogil:
    """The counted weight under each node. `covers` has one to spare, and starts finite."""
    cdef Py_ssize_t node, child
    cdef double own
    for node in reversed(range(tree.size)):
        child = left_child(tree, node)
        own = values.totals[values.tallies.of_node[node]] * (child == node)
        covers[node] = own + (covers[child] + covers[child + 1]) * (child != node)


cdef Trunk lay_trunk(
    const Nodes* tree, const double* covers, const uint8_t* kinds, bint has_missing, Hop* hops
) noexcept nogil:
    # The trunk's splits and their children, breadth first.
    cdef int32_t members[2 * MAX_HOPS + 1]
    cdef int32_t stays_in[2 * MAX_HOPS + 1]  # the member that rows reach by no hop, or 0
    cdef double cuts[MAX_CUTS]
    cdef int i, n_cuts, side, member = 0, n_members = 1, n_hops = 0
    cdef bint starts_right = False
    cdef WideNode node
    # A hop costs each of a tile's rows this share of what a step costs one row.
    cdef double hop_cost = covers[0] / (24 if tree.narrow else 12)
    members[0] = 0
    while member < n_members:
        node, stays_in[member], n_cuts = node_at(tree, members[member]), 0, 0
        if node.offset and members[member] + node.offset < UINT16_MAX:
            n_cuts = find_cuts(node, kinds[feature_of(node)], has_missing, cuts, &starts_right)
        if 0 < n_cuts <= MAX_HOPS - n_hops and covers[members[member]] > n_cuts * hop_cost:
            stays_in[member] = n_members + starts_right
            for i in range(n_cuts):
                side = (starts_right + i) & 1
                hops[n_hops] = Hop(
                    cuts[i], feature_of(node), n_members + side, n_members + 1 - side
                )
                n_hops += 1
            members[n_members] = members[member] + node.offset
            members[n_members + 1] = members[n_members] + 1
            n_members += 2
        member += 1

    for member in reversed(range(n_members)):
        if stays_in[member]:
            members[member] = members[stays_in[member]]
    for i in range(n_hops):
        hops[i].source = members[hops[i].source]
        hops[i].target = members[hops[i].target]
    return Trunk(hops, n_hops, members[0])


cdef inline Ints rows_above(const value_t* column, double threshold) noexcept nogil:
    cdef Doubles values[2]
    cdef Doubles limits[2]
    if value_t is float:
        return floats_above(load_floats(column), spread_float(threshold))
    else:
        values[0], values[1] = load_doubles(column), load_doubles(column + LANES // 2)
        limits[0] = limits[1] = spread_double(threshold)
        return doubles_above(values, limits)


cdef inline void cross_trunk(
    const Trunk* trunk, const value_t* tile, int size, int32_t* places
) noexcept nogil:
    """Find the node by which each row leaves the trunk. It may run past `size`, within the tile."""
    cdef Codes held[HELD]
    cdef Codes moves
    cdef const value_t* column
    cdef Hop hop
    cdef Py_ssize_t part, i, j, first
    for part in range(parts(size, HELD * 2 * LANES)):
        first = part * HELD * 2 * LANES
        for j in range(HELD):
            held[j] = spread_code(trunk.start)
        for i in range(trunk.n_hops):
            hop = trunk.hops[i]
            column = tile + hop.feature * TILE + first
            for j in range(HELD):
                moves = codes_equal(held[j], spread_code(hop.source)) & mingled(
                    rows_above(column + 2 * j * LANES, hop.threshold),
                    rows_above(column + (2 * j + 1) * LANES, hop.threshold),
                )
                held[j] = choose_codes(moves, spread_code(hop.target), held[j])
        for j in range(2 * HELD):
            store(places + first + j * LANES, unmingled(held[j >> 1], j & 1))


cdef void route_tile(
    const Splits* tree, const Trunk* trunk, void* tile, Py_ssize_t n_columns, int size, int mode,
    int32_t* leaves,
) noexcept nogil:
    if tree.nodes.narrow:
        recode_tile(tree, <float*> tile, n_columns, size)
        cross_trunk(trunk, <const float*> tile, size, leaves)
    else:
        recode_tile(tree, <double*> tile, n_columns, size)
        cross_trunk(trunk, <const double*> tile, size, leaves)
    descend_tile(tree, tile, size, mode, leaves)
