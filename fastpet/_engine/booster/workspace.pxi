# The Python face of the booster: it checks its inputs and owns the scratch memory.

HISTOGRAM_BYTES = 1 << 28  # past this, a node's histogram is built again and not kept

FEATURE = np.dtype(
    [
        ("byte", "i4"), ("place_value", "i4"), ("n_bins", "i4"), ("first_cell", "i4"),
        ("column", "i4"), ("has_missing", "?"), ("zero_bin", "u1"), ("is_categorical", "?"),
        ("direction", "i1"),
    ],
    align=True,
)
RECORD = np.dtype(
    [
        ("value", "f8"), ("weight", "f8"), ("gain", "f8"), ("low", "f8"), ("high", "f8"),
        ("feature", "i4"), ("last_bin", "i4"), ("missing_right", "?"), ("is_left", "u1", CODE_BITS),
    ],
    align=True,
)
MAX_GROUP_BYTES, MAX_SAMPLED_LEAVES, LEAST_SAMPLED_ROWS = GROUP_BYTES, MAX_BYTE_LEAVES, BYTE_ROWS


def _check_layout(table):
    """Every cell, byte and row that a feature names must exist."""
    sizes, n_bytes = table.features["n_bins"].astype(np.int64), len(table.columns)
    features = table.features[:len(table.bins)]
    n_codes = sizes[:len(features)] * features["place_value"]
    starts_byte = np.diff(features["byte"], prepend=-1) != 0
    ends_byte = np.append(starts_byte[1:], True)[:len(features)]
    stored, n_sparse = table.stored, len(sizes) - len(features)
    is_valid = (
        features.dtype == FEATURE
        and np.array_equal(features["byte"][starts_byte], np.arange(n_bytes))
        and np.array_equal(table.features["first_cell"], np.cumsum(sizes) - sizes)
        and (sizes > table.features["has_missing"]).all() and (sizes <= MAX_CODES).all()
        and (sizes > table.features["zero_bin"]).all() and not features["zero_bin"].any()
        and (n_codes <= MAX_CODES).all()
        and np.array_equal(features["place_value"], np.where(ends_byte, 1, np.roll(n_codes, -1)))
        and (table.features["column"].view(np.uint32) < table.interaction_groups.shape[1]).all()
        and sum(rows.shape[1] for rows in table.groups) == n_bytes
        and all(0 < rows.shape[1] <= GROUP_BYTES for rows in table.groups)
        and (table.features["byte"][len(features):] == -1).all()
        and sum(size for size, _, _ in table.sparse_groups) == n_sparse == len(stored.starts) - 1
        and (np.diff(stored.starts, prepend=0) >= 0).all()
        and (stored.rows.view(np.uint32) < table.n_rows).all()
        and all(
            size
            and (np.diff(starts, prepend=0) >= 0).all()
            and (cells.view("u4") < sizes.sum()).all()
            for size, starts, cells in table.sparse_groups
        )
    )
    if not is_valid:
        raise ValueError("A kernel was given bins that are laid out wrongly.")


@cython.final
cdef class Kernel:
    """Grows trees on one binned table, from the rows that `is_trained` marks. One thread calls
    `grow`, and up to `n_threads - 1` others may `help` it."""

    cdef Booster booster
    cdef Team team
    cdef Record* records
    cdef Scratch scratch
    cdef tuple inputs
    cdef bint is_lean     # while it has its bytes only column by column
    cdef bint has_leaves  # of every row, for the last tree
    cdef readonly bint can_sample
    cdef readonly double trust  # the last sampled tree's gain on all rows, over that on its sample

    def __init__(self, table, rules, is_trained, weights, int n_threads):
        cdef Booster* booster = &self.booster
        self.inputs, self.scratch = (table, is_trained, weights), Scratch()
        booster.rules = rules._asdict()
        if min(rules.max_leaves, rules.min_leaf_rows, rules.max_features, n_threads) < 1:
            raise ValueError(f"Invalid rules: {rules}.")
        booster.team, self.team.size = &self.team, n_threads
        self.read_table(table, table.n_rows)
        booster.all.is_trained = <uint8_t*> data_of(is_trained, cnp.NPY_BOOL, table.n_rows)
        if is_trained.all():
            booster.all.is_trained = NULL
        if weights is not None:
            booster.all.weights = <double*> data_of(weights, cnp.NPY_FLOAT64, table.n_rows)
        self.allocate(n_threads)
        self.can_sample = (
            rules.max_leaves <= MAX_BYTE_LEAVES and table.n_rows >= BYTE_ROWS
            and 0 < len(table.bins) == len(table.features)
        )
        if self.can_sample:
            self.allocate_sample()

    cdef read_table(self, source, n_rows):
        cdef Table* table = &self.booster.table
        cdef View* view = &self.booster.all
        _check_layout(source)
        view.n_rows, view.n_shards = n_rows, shards_for(n_rows)
        table.n_features, table.n_dense = len(source.features), len(source.bins)
        table.features = <Feature*> cnp.PyArray_DATA(source.features)
        table.n_cells, table.n_bytes = source.features["n_bins"].sum(), len(source.columns)
        table.n_interaction_groups, table.n_columns = source.interaction_groups.shape
        table.interaction_groups = <uint8_t*> data_of(
            source.interaction_groups, cnp.NPY_BOOL, source.interaction_groups.size
        )
        table.bins = <const uint8_t**> self.scratch.take(table.n_dense, sizeof(void*))
        for number, bins in enumerate(source.bins):
            table.bins[number] = <uint8_t*> data_of(bins, cnp.NPY_UINT8, n_rows)
        view.columns = <const uint8_t**> self.scratch.take(table.n_bytes, sizeof(void*))
        view.strides = <Py_ssize_t*> self.scratch.take(table.n_bytes, sizeof(Py_ssize_t))
        for byte, codes in enumerate(source.columns):
            view.columns[byte] = <uint8_t*> data_of(codes, cnp.NPY_UINT8, n_rows)
            view.strides[byte] = 1
        starts, rows, bins = source.stored
        table.stored_starts = <int64_t*> data_of(starts, cnp.NPY_INT64, len(starts))
        table.stored_rows = <int32_t*> data_of(rows, cnp.NPY_INT32, starts[len(starts) - 1])
        table.stored_bins = <uint8_t*> data_of(bins, cnp.NPY_UINT8, len(rows))
        self.read_groups(source, n_rows)
        self.booster.is_constrained = (
            source.features["direction"].any() or self.booster.rules.max_step < INFINITY
            or self.booster.rules.l1 > 0
        )

    cdef read_groups(self, source, n_rows):
        """A dense group has GROUP_BYTES rows to spare, as a sample is copied by whole vectors. A
        lean table's groups have no rows."""
        self.booster.table.n_groups = len(source.groups) + len(source.sparse_groups)
        cdef Group* group = <Group*> self.scratch.filled(self.booster.table.n_groups, sizeof(Group))
        self.booster.all.groups = group
        first, bytes_of_dense = 0, source.features["byte"][:len(source.bins)]
        for rows in source.groups:
            group.first_byte, group.n_bytes = first, rows.shape[1]
            size = (n_rows + GROUP_BYTES) * group.n_bytes
            if len(rows):
                group.rows = <uint8_t*> data_of(rows, cnp.NPY_UINT8, size)
            self.is_lean |= not len(rows)
            group.first_feature = np.searchsorted(bytes_of_dense, first)
            first += group.n_bytes
            group.stop_feature = np.searchsorted(bytes_of_dense, first)
            group += 1
        first = len(source.bins)
        for size, starts, cells in source.sparse_groups:
            group.row_starts = <int64_t*> data_of(starts, cnp.NPY_INT64, n_rows + 1)
            group.cells = <int32_t*> data_of(cells, cnp.NPY_INT32, starts[n_rows])
            group.first_feature, group.stop_feature = first, first + size
            first += size
            group += 1

    cdef lay_rows(self):
        """Of a lean table, for a tree that must read them all."""
        cdef View* view = &self.booster.all
        cdef Group* group
        for index in range(self.booster.table.n_groups):
            group = &view.groups[index]
            if not group.rows:
                group.rows = <uint8_t*> self.scratch.take(view.n_rows, group.n_bytes)
                lay_side_by_side(
                    view.columns + group.first_byte, group.n_bytes, view.n_rows,
                    <uint8_t*> group.rows,
                )
        self.is_lean = False

    cdef allocate_sample(self):
        """With room for all rows, of which only the pages in use are ever touched."""
        cdef Booster* booster = &self.booster
        cdef Sample* sample = &booster.sample
        cdef View* view = &sample.view
        cdef Scratch scratch = self.scratch
        cdef Py_ssize_t byte, index, n_rows = booster.all.n_rows
        cdef Group* group
        sample.rows = <int32_t*> scratch.take(n_rows + 8 * MAX_SHARDS, sizeof(int32_t))
        sample.leaves = <uint8_t*> scratch.take(n_rows, 1)
        sample.sums = <Sums*> scratch.take(booster.all.n_shards * MAX_BYTE_LEAVES, sizeof(Sums))
        view.counts = <int32_t*> scratch.take(n_rows, sizeof(int32_t))
        view.gradients = scratch.take(n_rows, sizeof(double))
        view.curvatures = scratch.take(n_rows, sizeof(double))
        view.groups = <Group*> scratch.take(booster.table.n_groups, sizeof(Group))
        view.columns = <const uint8_t**> scratch.take(booster.table.n_bytes, sizeof(void*))
        view.strides = <Py_ssize_t*> scratch.take(booster.table.n_bytes, sizeof(Py_ssize_t))
        for index in range(booster.table.n_groups):
            group, view.groups[index] = &view.groups[index], booster.all.groups[index]
            group.rows = <uint8_t*> scratch.take(n_rows, group.n_bytes)
            for byte in range(group.n_bytes):
                view.columns[group.first_byte + byte] = group.rows + byte
                view.strides[group.first_byte + byte] = group.n_bytes

    cdef allocate(self, n_threads):
        cdef Booster* booster = &self.booster
        cdef Scratch scratch = self.scratch
        n_rows, n_features = booster.all.n_rows, booster.table.n_features
        # A small tree may be made of rows that stand for many, or may have grown elsewhere.
        n_leaves = max(2 * n_rows // booster.rules.min_leaf_rows + 1, MAX_BYTE_LEAVES)
        n_leaves = booster.rules.max_leaves = min(n_leaves, booster.rules.max_leaves)
        booster.rows = <int32_t*> scratch.filled(n_rows, sizeof(int32_t))
        booster.spare = <int32_t*> scratch.take(n_rows, sizeof(int32_t))
        booster.spread = <uint8_t*> scratch.filled(n_rows, 1)
        booster.leaves = <int32_t*> scratch.take(n_rows, sizeof(int32_t))
        booster.refit.residuals = <Residual*> scratch.take(n_rows, sizeof(Residual))
        booster.refit.starts = <int64_t*> scratch.take(2 * n_leaves * MAX_SHARDS, sizeof(int64_t))
        booster.refit.sums = <Sums*> scratch.take(2 * n_leaves * n_threads * COPIES, sizeof(Sums))
        booster.pairs = <Pair*> scratch.take(n_rows, sizeof(Pair))
        booster.nodes = <Node*> scratch.take(2 * n_leaves, sizeof(Node))
        self.records = <Record*> scratch.filled(2 * n_leaves, sizeof(Record))
        booster.spans = <Span*> scratch.take(4 * n_leaves * booster.all.n_shards, sizeof(Span))
        booster.heap = <pair[double, int]*> scratch.take(n_leaves, sizeof(pair[double, int]))
        booster.order = <int32_t*> scratch.take(2 * n_leaves, sizeof(int32_t))
        booster.shuffled = <int32_t*> scratch.take(n_features, sizeof(int32_t))
        booster.is_allowed = <uint8_t*> scratch.take(2 * n_features, 1)
        booster.on_path = <uint8_t*> scratch.take(booster.table.n_columns, 1)
        booster.found = <Split*> scratch.take(2 * booster.table.n_groups, sizeof(Split))
        booster.rivals = <double*> scratch.take(8 * n_threads, sizeof(double))
        booster.code_cells = <Pair*> scratch.filled(
            (3 * n_threads - 2) * GROUP_BYTES * CODE_CELLS, sizeof(Pair)  # under 2 slices a thread
        )
        n_cells = booster.table.n_cells + 4
        booster.n_free = min(n_leaves, HISTOGRAM_BYTES // (n_cells * sizeof(Pair))) + 2
        booster.free_cells = <Pair**> scratch.take(booster.n_free, sizeof(Pair*))
        cdef Pair* cells = <Pair*> scratch.take(booster.n_free * n_cells, sizeof(Pair))
        cdef Py_ssize_t index
        for index in range(booster.n_free):
            booster.free_cells[index] = cells + index * <Py_ssize_t> n_cells

    def help(self, int thread):
        """Take tasks until dismissed. Each helper has its own number, from 1."""
        if not 0 < thread < self.team.size:
            raise ValueError(f"A team of {self.team.size} has no helper {thread}.")
        with nogil:
            help_out(&self.booster, thread)

    def dismiss(self, bint is_dismissed):
        """While this is set, helpers return."""
        self.team.is_dismissed.store(is_dismissed)

    def find_slopes(self, formula, double parameter, y, scores):
        """The gradients, and the curvatures or None, of one of FORMULAS. Scores are by rows."""
        cdef Booster* booster = &self.booster
        found = prepare_slopes(&booster.slopes, formula, parameter, y, scores)
        if booster.slopes.n_rows != booster.all.n_rows:
            raise ValueError("A kernel was given scores that do not match its table.")
        with nogil:
            run(booster, slope_shard, booster.all.n_shards, booster.all.n_rows)
        return found

    def find_losses(self, formula, double parameter, y, scores, rows):
        """Likewise, the loss of each of these rows."""
        cdef Booster* booster = &self.booster
        found = prepare_losses(
            &booster.slopes, &booster.scored, formula, parameter, y, scores, rows
        )
        with nogil:
            run(booster, loss_task, parts(booster.scored.size, SCORED_ROWS), booster.scored.size)
        return found

    cdef take_slopes(self, gradients, curvatures, Py_ssize_t size):
        cdef View* view = &self.booster.all
        view.is_single = gradients.dtype == np.float32
        cdef int dtype = cnp.NPY_FLOAT32 if view.is_single else cnp.NPY_FLOAT64
        view.gradients = data_of(gradients, dtype, size)
        view.curvatures = NULL if curvatures is None else data_of(curvatures, dtype, size)

    cdef add_to(self, scores):
        self.booster.scores = NULL
        self.has_leaves = False
        if scores is not None:
            size = self.booster.all.n_rows
            self.booster.scores = <double*> output_of(scores, cnp.NPY_FLOAT64, size)

    def grow(
        self, gradients, curvatures, uint64_t seed, double n_drawn, scores, cancel, counts=None
    ):
        """Return a record for each node, and add each row's value to `scores`. With None for those,
        it keeps each row's leaf for the methods below. The splits are chosen on about `n_drawn`
        rows, or with 0 on all. A kernel that was interrupted must not be used again.

        A table that is itself a sample has the `counts` of the rows that each stands for.
        """
        cdef Booster* booster = &self.booster
        cdef Py_ssize_t n_rows = booster.all.n_rows
        cdef bint is_finite, is_sampled = self.can_sample and n_drawn > 0
        self.take_slopes(gradients, curvatures, n_rows)
        self.add_to(scores)
        booster.seed, booster.cancel = seed, <PyObject*> cancel
        booster.all.counts = NULL
        n_counted = n_rows
        if counts is not None:
            booster.all.counts = <int32_t*> data_of(counts, cnp.NPY_INT32, n_rows)
            n_counted = counts.sum(dtype=np.int64)
            if counts.min() < 1 or n_counted >= 2**36:
                raise ValueError("A kernel was given counts that are out of range.")
        booster.count_bits = highest_bit(n_counted | 1) + 2  # a sample may count twice the rows
        with nogil:
            is_sampled = is_sampled and draw_sample(booster, n_drawn)
            if is_sampled:
                run(booster, copy_shard, booster.all.n_shards, booster.sample.view.n_rows)
            elif self.is_lean:
                with gil:
                    self.lay_rows()
            booster.view = &booster.sample.view if is_sampled else &booster.all
            is_finite, self.trust = choose_scales(booster), 1
            if is_finite:
                grow_tree(booster)
                write_tree(booster, self.records)
                if is_sampled:
                    self.trust = fill_from_all(booster, self.records)
                else:
                    run(booster, finish_shard, booster.all.n_shards, n_rows)
        if not (is_finite and isfinite(self.trust)):
            raise FloatingPointError("The gradients are not finite.")
        self.has_leaves = scores is None
        return copy_of(self.records, booster.n_nodes, RECORD)

    # The steps of a sampled `grow`, for a table that is one part of many.

    def draw(self, gradients, curvatures, uint64_t seed, double n_drawn):
        """The drawn rows, their weighted gradients and curvatures, and their counts; or None if the
        slopes are too uneven."""
        cdef Booster* booster = &self.booster
        cdef const View* sample = &booster.sample.view
        cdef bint is_drawn
        self.take_slopes(gradients, curvatures, booster.all.n_rows)
        booster.seed = seed
        with nogil:
            is_drawn = self.can_sample and draw_sample(booster, n_drawn)
        if not is_drawn:
            return None
        rows, whole, real = [], np.dtype(np.int32), np.dtype(np.float64)
        for shard in range(booster.all.n_shards):
            size = booster.sample.spans[shard].stop - booster.sample.spans[shard].start
            rows.append(copy_of(drawn_from(booster, shard), size, whole))
        return (
            np.concatenate(rows), copy_of(sample.gradients, sample.n_rows, real),
            copy_of(sample.curvatures, sample.n_rows, real),
            copy_of(sample.counts, sample.n_rows, whole),
        )

    cdef const Record* take_tree(self, records) except NULL:
        if not self.can_sample or len(records) >= 2 * self.booster.rules.max_leaves:
            raise ValueError("This kernel cannot take a tree that grew elsewhere.")
        cdef const Record* tree = checked_tree(records, self.booster.table.n_features)
        self.booster.n_nodes, self.has_leaves = len(records), False
        return tree

    def sum_leaves(self, records, gradients, curvatures):
        """Nodes by the fields of `Sums`."""
        cdef const Record* tree = self.take_tree(records)
        self.take_slopes(gradients, curvatures, self.booster.all.n_rows)
        sums = np.empty((len(records), 4))
        cdef Sums* of_nodes = <Sums*> cnp.PyArray_DATA(sums)
        with nogil:
            sum_leaves(&self.booster, tree, of_nodes)
        return sums

    def add_tree(self, records, scores):
        """`scores` are as for `grow`."""
        cdef Booster* booster = &self.booster
        cdef const Record* tree = self.take_tree(records)
        self.add_to(scores)
        with nogil:
            lay_hops(booster, tree)
            run(booster, route_shard, booster.all.n_shards, booster.all.n_rows)
            add_routed(booster, tree)
        self.has_leaves = scores is None

    # Other ways to fill the last tree's leaves.

    cdef take_scores(self, scores, values, Py_ssize_t n_scores):
        cdef Booster* booster = &self.booster
        if not self.has_leaves:
            raise ValueError("The last tree kept no leaves.")
        booster.scores = <double*> output_of(scores, cnp.NPY_FLOAT64, n_scores * booster.all.n_rows)
        booster.refit.values = <double*> output_of(
            values, cnp.NPY_FLOAT64, n_scores * booster.n_nodes
        )

    def leaves(self):
        """Each row's node."""
        return copy_of(self.booster.leaves, self.booster.all.n_rows, np.dtype(np.int32))

    def quantiles(self, y, scores, double level):
        """For each node, that quantile of y - scores among its rows; 0 for a split."""
        values = np.empty(self.booster.n_nodes)
        self.take_scores(scores, values, 1)
        self.booster.refit.y = <double*> data_of(y, cnp.NPY_FLOAT64, self.booster.all.n_rows)
        self.booster.refit.level = level
        with nogil:
            find_quantiles(&self.booster)
        return values

    def add_values(self, values, scores):
        self.take_scores(scores, values, 1)
        with nogil:
            run(&self.booster, add_values_shard, self.booster.all.n_shards, self.booster.all.n_rows)

    def fill_scores(self, gradients, curvatures, scores):
        """Add each score's own step in each leaf. Return the steps, as scores by nodes."""
        cdef int n_scores = len(scores)
        values = np.empty((n_scores, self.booster.n_nodes))
        self.take_scores(scores, values, n_scores)
        self.take_slopes(gradients, curvatures, scores.size)
        with nogil:
            run(&self.booster, fill_score_task, n_scores, self.booster.all.n_rows)
        return values
