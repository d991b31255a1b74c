# The Python face of the booster: it checks its inputs and owns the scratch memory.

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
    """Grows up to `n_trees` trees at a time on one binned table, from the rows that `is_trained`
    marks. One thread calls `grow`, and up to `n_threads - 1` others may `help` it."""

    cdef Team team
    cdef Booster* booster  # the first thread's
    cdef int n_trees
    cdef Scratch scratch
    cdef tuple inputs
    cdef int n_with_leaves  # of the last trees, that kept every row's leaf

    def __init__(self, table, rules, is_trained, weights, int n_threads, int n_trees=1):
        if min(rules.max_leaves, rules.min_leaf_rows, rules.max_features, n_threads, n_trees) < 1:
            raise ValueError(f"Invalid rules: {rules}.")
        self.inputs, self.scratch, self.n_trees = (table, is_trained, weights), Scratch(), n_trees
        self.team.size, self.team.n_boosters = n_threads, min(n_threads, n_trees)
        self.team.boosters = <Booster*> self.scratch.filled(self.team.n_boosters, sizeof(Booster))
        self.booster = self.team.boosters
        cdef Booster* booster = self.booster
        booster.rules, booster.team = rules._asdict(), &self.team
        self.read_table(table, table.n_rows)
        booster.all.is_trained = <uint8_t*> data_of(is_trained, cnp.NPY_BOOL, table.n_rows)
        if is_trained.all():
            booster.all.is_trained = NULL
        if weights is not None:
            booster.all.weights = <double*> data_of(weights, cnp.NPY_FLOAT64, table.n_rows)
        booster.can_sample = (
            rules.max_leaves <= MAX_BYTE_LEAVES and table.n_rows >= BYTE_ROWS
            and 0 < len(table.bins) == len(table.features)
        )
        allocate(&self.team, self.scratch, n_trees)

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
            if len(source.groups[0]):
                group.rows = <uint8_t*> data_of(rows, cnp.NPY_UINT8, size)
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
        cdef uint8_t* rows
        for index in range(self.booster.table.n_groups):
            group = &view.groups[index]
            group.rows = rows = <uint8_t*> self.scratch.take(view.n_rows, group.n_bytes)
            lay_side_by_side(view.columns + group.first_byte, group.n_bytes, view.n_rows, rows)

    def help(self, int thread):
        """Take tasks until dismissed. Each helper has its own number, from 1."""
        if not 0 < thread < self.team.size:
            raise ValueError(f"A team of {self.team.size} has no helper {thread}.")
        with nogil:
            help_out(&self.team, thread)

    def dismiss(self, bint is_dismissed):
        """While this is set, helpers return."""
        self.team.is_dismissed.store(is_dismissed)

    def find_slopes(self, formula, double parameter, y, scores):
        """The gradients, and the curvatures or None, of one of FORMULAS. Scores are by rows."""
        cdef Booster* booster = self.booster
        found = prepare_slopes(&booster.slopes, formula, parameter, y, scores)
        if booster.slopes.n_rows != booster.all.n_rows:
            raise ValueError("A kernel was given scores that do not match its table.")
        with nogil:
            run(booster, slope_shard, booster.all.n_shards, booster.all.n_rows)
        return found

    def total_loss(self, formula, double parameter, y, scores, rows, weights):
        """Likewise, the sum of these rows' losses, each times its weight."""
        cdef Booster* booster = self.booster
        cdef Py_ssize_t task, n_tasks = parts(len(rows), SCORED_ROWS)
        cdef double total = 0
        _totals = prepare_losses(
            &booster.slopes, &booster.scored, formula, parameter, y, scores, rows, n_tasks
        )
        booster.scored.weights = <double*> data_of(weights, cnp.NPY_FLOAT64, len(rows))
        with nogil:
            run(booster, loss_task, n_tasks, booster.scored.size)
            for task in range(n_tasks):
                total += booster.scored.losses[task]
        return total

    cdef read_slopes(self, Request* request, gradients, curvatures, Py_ssize_t size):
        request.is_single = gradients.dtype == np.float32
        cdef int dtype = cnp.NPY_FLOAT32 if request.is_single else cnp.NPY_FLOAT64
        request.gradients = data_of(gradients, dtype, size)
        request.curvatures = NULL if curvatures is None else data_of(curvatures, dtype, size)

    cdef take_slopes(self, gradients, curvatures, Py_ssize_t size):
        """For the tree in hand."""
        cdef Request request
        self.read_slopes(&request, gradients, curvatures, size)
        self.booster.all.gradients = request.gradients
        self.booster.all.curvatures = request.curvatures
        self.booster.all.is_single = request.is_single

    cdef take_counts(self, counts):
        cdef int32_t* of_rows = NULL
        n_counted = self.booster.all.n_rows
        if counts is not None:
            of_rows = <int32_t*> data_of(counts, cnp.NPY_INT32, self.booster.all.n_rows)
            n_counted = counts.sum(dtype=np.int64)
            if counts.min() < 1 or n_counted >= 2**36:
                raise ValueError("A kernel was given counts that are out of range.")
        for index in range(self.team.n_boosters):
            self.team.boosters[index].all.counts = of_rows
            # A sample may count twice the rows.
            self.team.boosters[index].count_bits = highest_bit(n_counted | 1) + 2

    cdef bint grow_all(self, int n_trees, cancel) except -1:
        """Return whether no tree is left to grow."""
        cdef const Request* requests = self.booster.requests
        cdef list errors = []
        cdef int tree, n_grown = 0
        self.team.cancel, self.team.errors = <PyObject*> cancel, <PyObject*> errors
        self.team.is_interrupted.store(False)
        with nogil:
            run_round(&self.team, grow_requested, n_trees)
        if errors:
            raise errors[0]
        for tree in range(n_trees):
            if not isfinite(requests[tree].trust):
                raise FloatingPointError("The gradients are not finite.")
            n_grown += requests[tree].n_nodes > 0
        return n_grown == n_trees

    def grow(self, list slopes, uint64_t seed, n_drawn, scores, cancel, counts=None):
        """Grow a tree on each pair of gradients and curvatures, with seeds that count on from
        `seed`. Return each tree's record for each node, and its trust, as `Request` defines that.

        Each tree adds to its own row of `scores`. With None for those, it keeps each row's leaf
        for the methods below. Its splits are chosen on about `n_drawn[tree]` rows, or with 0 on
        all. A table that is itself a sample has the `counts` of the rows that each stands for.
        """
        cdef Request* requests = self.booster.requests
        cdef Py_ssize_t tree, n_trees = len(slopes), n_rows = self.booster.all.n_rows
        cdef double* added_to = NULL
        if n_trees > self.n_trees:
            raise ValueError(f"This kernel has room for only {self.n_trees} trees.")
        if scores is not None:
            added_to = <double*> output_of(scores, cnp.NPY_FLOAT64, n_trees * n_rows)
        self.take_counts(counts)
        self.n_with_leaves = 0
        for tree, (gradients, curvatures) in enumerate(slopes):
            self.read_slopes(&requests[tree], gradients, curvatures, n_rows)
            requests[tree].seed, requests[tree].n_drawn = seed + tree, n_drawn[tree]
            requests[tree].scores = added_to + tree * n_rows if added_to else NULL
            requests[tree].n_nodes, requests[tree].trust = 0, 1
        if not self.grow_all(n_trees, cancel):
            self.lay_rows()
            self.grow_all(n_trees, cancel)
        self.n_with_leaves = n_trees if scores is None else 0
        return [
            (copy_of(requests[tree].records, requests[tree].n_nodes, RECORD), requests[tree].trust)
            for tree in range(n_trees)
        ]

    # The steps of a sampled `grow`, for a table that is one part of many.

    def draw(self, gradients, curvatures, uint64_t seed, double n_drawn):
        """The drawn rows, their weighted gradients and curvatures, and their counts; or None if the
        slopes are too uneven."""
        cdef Booster* booster = self.booster
        cdef const View* sample = &booster.sample.view
        cdef bint is_drawn
        self.take_slopes(gradients, curvatures, booster.all.n_rows)
        booster.seed = seed
        with nogil:
            is_drawn = booster.can_sample and draw_sample(booster, n_drawn)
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
        if not self.booster.can_sample or len(records) >= 2 * self.booster.rules.max_leaves:
            raise ValueError("This kernel cannot take a tree that grew elsewhere.")
        cdef const Record* tree = checked_tree(records, self.booster.table.n_features)
        self.booster.n_nodes, self.n_with_leaves = len(records), 0
        return tree

    def sum_leaves(self, records, gradients, curvatures):
        """Nodes by the fields of `Sums`."""
        cdef const Record* tree = self.take_tree(records)
        self.take_slopes(gradients, curvatures, self.booster.all.n_rows)
        sums = np.empty((len(records), 4))
        cdef Sums* of_nodes = <Sums*> cnp.PyArray_DATA(sums)
        with nogil:
            sum_leaves(self.booster, tree, of_nodes)
        return sums

    def add_tree(self, records, scores):
        """`scores` are as for `grow`."""
        cdef Booster* booster = self.booster
        cdef const Record* tree = self.take_tree(records)
        booster.scores, booster.leaves = <double*> NULL, booster.requests.leaves
        if scores is not None:
            booster.scores = <double*> output_of(scores, cnp.NPY_FLOAT64, booster.all.n_rows)
        with nogil:
            lay_hops(booster, tree)
            run(booster, route_shard, booster.all.n_shards, booster.all.n_rows)
            add_routed(booster, tree)
        booster.requests.n_nodes, self.n_with_leaves = booster.n_nodes, scores is None

    # Other ways to fill the leaves of one of the last trees.

    cdef Booster* take_up(self, int tree) except NULL:
        if not 0 <= tree < self.n_with_leaves:
            raise ValueError("That tree kept no leaves.")
        self.booster.leaves = self.booster.requests[tree].leaves
        self.booster.n_nodes = self.booster.requests[tree].n_nodes
        return self.booster

    cdef take_scores(self, scores, values, Py_ssize_t n_scores):
        cdef Booster* booster = self.booster
        booster.scores = <double*> output_of(scores, cnp.NPY_FLOAT64, n_scores * booster.all.n_rows)
        booster.refit.values = <double*> output_of(
            values, cnp.NPY_FLOAT64, n_scores * booster.n_nodes
        )

    def leaves(self, int tree):
        """Each row's node."""
        return copy_of(self.take_up(tree).leaves, self.booster.all.n_rows, np.dtype(np.int32))

    def quantiles(self, int tree, y, scores, double level):
        """For each node, that quantile of y - scores among its rows; 0 for a split."""
        values = np.empty(self.take_up(tree).n_nodes)
        self.take_scores(scores, values, 1)
        self.booster.refit.y = <double*> data_of(y, cnp.NPY_FLOAT64, self.booster.all.n_rows)
        self.booster.refit.level = level
        with nogil:
            find_quantiles(self.booster)
        return values

    def add_values(self, int tree, values, scores):
        self.take_up(tree)
        self.take_scores(scores, values, 1)
        with nogil:
            run(self.booster, add_values_shard, self.booster.all.n_shards, self.booster.all.n_rows)

    def fill_scores(self, gradients, curvatures, scores):
        """Add each score's own step in the first tree's leaves. Return those, scores by nodes."""
        cdef int n_scores = len(scores)
        values = np.empty((n_scores, self.take_up(0).n_nodes))
        self.take_scores(scores, values, n_scores)
        self.take_slopes(gradients, curvatures, scores.size)
        with nogil:
            run(self.booster, fill_score_task, n_scores, self.booster.all.n_rows)
        return values
