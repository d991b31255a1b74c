# Lay a forest of small trees out for bytes.pxi, once, before its first large batch.

cdef enum:
    BYTES_A_TREE = 8  # columns of codes, past which making them costs more than they save


@cython.final
cdef class ByteLayout:
    """Owns what a ByteForest points to."""

    cdef ByteForest small
    cdef const Forest* forest
    cdef Py_ssize_t n_features
    cdef list columns  # a ByteColumn for each, as bytes
    cdef dict of_levels  # the number of the column for each table of a recoding, or for none
    cdef list owned

    cdef void* keep(self, array) except NULL:
        self.owned.append(array)
        return cnp.PyArray_DATA(array)

    cdef void* room(self, size) except NULL:
        return self.keep(np.zeros(size + 1, np.uint8))

    cdef Py_ssize_t add_column(self, ByteColumn column) except -1:
        self.columns.append((<char*> &column)[:sizeof(ByteColumn)])
        return len(self.columns) - 1

    cdef lay(self, const Forest* forest, Py_ssize_t n_features):
        """It leaves `small.trees` NULL if bytes do not suit the forest."""
        self.forest, self.n_features = forest, n_features
        self.columns, self.of_levels, self.owned = [], {}, []
        cdef Py_ssize_t i, n_hops = 0
        if forest.largest >= 2 * MAX_BYTE_LEAVES:
            return
        for i in range(forest.n_trees):
            n_hops += forest.trees[i].splits.nodes.size // 2
        cdef SmallTree* trees = <SmallTree*> self.room(forest.n_trees * sizeof(SmallTree))
        cdef ByteHop* hops = <ByteHop*> self.room(n_hops * sizeof(ByteHop))
        cdef uint8_t* sets = <uint8_t*> self.room(n_hops * SET_BYTES)
        cdef int32_t* nodes = <int32_t*> self.room((n_hops + forest.n_trees) * sizeof(int32_t))
        cdef double* numbers = <double*> self.room((n_hops + forest.n_trees) * sizeof(double))
        cdef double[::1] thresholds = np.full(n_hops + 1, np.nan)  # of the hops on numbers
        n_hops = 0
        for i in range(forest.n_trees):
            if not self.lay_tree(
                &forest.trees[i].splits, hops + n_hops, sets + n_hops * SET_BYTES,
                &thresholds[n_hops], nodes + n_hops + i,
            ):
                return
            trees[i].hops, trees[i].n_hops = hops + n_hops, forest.trees[i].splits.nodes.size // 2
            trees[i].nodes = nodes + n_hops + i
            find_numbers(&forest.trees[i].values, &trees[i], numbers + n_hops + i)
            n_hops += trees[i].n_hops
        self.lay_edges(hops, np.asarray(thresholds))
        if len(self.columns) > BYTES_A_TREE * forest.n_trees:
            return
        packed = np.frombuffer(b"".join(self.columns) + b" ", "u1").copy()
        self.small.columns = <ByteColumn*> self.keep(packed)
        self.small.n_columns, self.small.trees = len(self.columns), trees
        sums = np.array([trees[i].sum for i in range(forest.n_trees)])
        if sums.min() >= 0:
            self.small.order = <int32_t*> self.keep(np.argsort(sums, kind="stable").astype("i4"))

    cdef bint lay_tree(
        self, const Splits* tree, ByteHop* hop, uint8_t* left, double* threshold, int32_t* leaves
    ) except -1:
        """A hop on numbers is left for `lay_edges`, with its column and its side for missing."""
        cdef int32_t lefts[2 * MAX_BYTE_LEAVES]
        cdef int32_t firsts[2 * MAX_BYTE_LEAVES]
        cdef Py_ssize_t index, feature
        cdef WideNode node
        for index in range(tree.nodes.size):
            node = node_at(&tree.nodes, index)
            lefts[index] = index + node.offset if node.offset else 0
        number_leaves(lefts, tree.nodes.size, firsts)
        for index in range(tree.nodes.size):
            node = node_at(&tree.nodes, index)
            feature = feature_of(node)
            if not node.offset:
                leaves[firsts[index]] = index
                continue
            hop.source, hop.target = firsts[index], firsts[lefts[index] + 1]
            if feature >= self.n_features + tree.n_recodings:  # a combination
                return False
            if feature < self.n_features and tree.kinds[feature] == NUMERIC:
                hop.column, hop.shift, threshold[0] = feature, node.test & 1, node.threshold
            elif not self.lay_levels(tree, node, hop, left):
                return False
            hop, left, threshold = hop + 1, left + SET_BYTES, threshold + 1
        return True

    cdef bint lay_levels(
        self, const Splits* tree, WideNode node, ByteHop* hop, uint8_t* left
    ) except -1:
        cdef Py_ssize_t code, level, feature = feature_of(node)
        cdef int kind = tree.kinds[feature]
        cdef ByteColumn column = ByteColumn(feature, 0, NULL, NULL, NULL, 0)
        cdef const Recoding* recoding = NULL
        cdef double x
        if feature >= self.n_features:
            recoding = &tree.recodings[feature - self.n_features]
            column.column = recoding.column
            if recoding.size > MISSING:
                column.recoded, column.n_levels = tree.recoded + recoding.start, recoding.size - 1
                recoding = NULL
        elif kind == BY_LEVEL and node.threshold >= MISSING - 1:
            return False
        key = column.column, <size_t> column.recoded
        if key not in self.of_levels:
            if column.recoded:
                for level in range(column.n_levels + 1):
                    if column.recoded[level] >= MISSING:
                        return False
            self.of_levels[key] = self.add_column(column)
        for code in range(MISSING + 1):
            x = NAN if code == MISSING else code
            x = recode(tree, recoding, x) if recoding else x
            if not (kind == BY_SUBSET and x >= MAX_SUBSET_LEVELS or goes_right(node, kind, x)):
                left[code >> 3] |= 1 << (code & 7)
        hop.column = TILE * self.of_levels[key]
        set_left(hop, left)
        return True

    cdef lay_edges(self, ByteHop* hops, thresholds):
        """Give each column of numbers its bytes, and its hops their limits."""
        cdef Py_ssize_t i, first, feature
        cdef const int64_t[::1] own, ranks
        cdef ByteHop* hop
        (places,) = np.nonzero(~np.isnan(thresholds))
        features = np.array([hops[i].column for i in places.tolist()], np.int64)
        order = np.argsort(features, kind="stable")
        used, starts = np.unique(features[order], return_index=True)
        for feature, some in zip(used.tolist(), np.split(places[order], starts[1:])):
            distinct, inverse = np.unique(thresholds[some], return_inverse=True)
            own, ranks, first = some.astype(np.int64), inverse.astype(np.int64), len(self.columns)
            for i in range(0, len(distinct), MAX_EDGES):
                self.add_edges(feature, distinct[i:i + MAX_EDGES])
            for i in range(own.shape[0]):
                hop = hops + own[i]
                hop.column = TILE * (first + ranks[i] // MAX_EDGES)
                set_limit(hop, ranks[i] % MAX_EDGES, 0 if hop.shift else MISSING)

    cdef add_edges(self, Py_ssize_t feature, const double[::1] given):
        cdef Py_ssize_t i, place, size = BUCKET * BUCKET + BUCKET
        cdef double* edges = <double*> self.room(size * sizeof(double))
        cdef float* singles = <float*> self.room(size * sizeof(float))
        for i in range(size):
            place = i if i < BUCKET * BUCKET else BUCKET * (i % BUCKET) + BUCKET - 1
            edges[i] = given[place] if place < given.shape[0] else INFINITY
            singles[i] = round_down(edges[i])
        self.add_column(ByteColumn(feature, given.shape[0], edges, singles, NULL, 0))


cdef void find_numbers(const LeafValues* values, SmallTree* tree, double* numbers) noexcept nogil:
    """Set the tree's sum to -1, unless every leaf adds one number to the same one."""
    cdef const Tallies* tallies = &values.tallies
    cdef int leaf, entry, tally
    tree.numbers, tree.sum = numbers, -1
    for leaf in range(tree.n_hops + 1):
        tally = tallies.of_node[tree.nodes[leaf]]
        entry = tallies.starts[tally]
        if values.pooled_at or tallies.starts[tally + 1] != entry + 1 or (
            leaf and tallies.classes[entry] != tree.sum
        ):
            tree.sum = -1
            return
        tree.sum, numbers[leaf] = tallies.classes[entry], values.shares[entry]
