# The Python face of the booster: it checks its inputs and owns the scratch memory.

HISTOGRAM_BYTES = 1 << 28  # past this, a node's histogram is built again and not kept

FEATURE = np.dtype(
    [
        ("byte", "i4"), ("place_value", "i4"), ("n_bins", "i4"), ("first_cell", "i4"),
        ("column", "i4"), ("has_missing", "?"), ("is_categorical", "?"), ("direction", "i1"),
    ],
    align=True,
)
RECORD = np.dtype(
    [
        ("value", "f8"), ("weight", "f8"), ("gain", "f8"), ("feature", "i4"), ("last_bin", "i4"),
        ("missing_right", "?"), ("is_left", "u1", CODE_BITS),
    ],
    align=True,
)
MAX_GROUP_BYTES = GROUP_BYTES


def _check_layout(table):
    """Every cell and byte that a feature names must exist."""
    features, n_bytes = table.features, len(table.columns)
    sizes = features["n_bins"].astype(np.int64)
    n_codes = sizes * features["place_value"]
    starts_byte = np.diff(features["byte"], prepend=-1) != 0
    ends_byte = np.append(starts_byte[1:], True)[:len(features)]
    is_valid = (
        features.dtype == FEATURE
        and np.array_equal(features["byte"][starts_byte], np.arange(n_bytes))
        and np.array_equal(features["first_cell"], np.cumsum(sizes) - sizes)
        and (sizes > features["has_missing"]).all() and (n_codes <= MAX_CODES).all()
        and np.array_equal(features["place_value"], np.where(ends_byte, 1, np.roll(n_codes, -1)))
        and (features["column"].view(np.uint32) < table.interaction_groups.shape[1]).all()
        and sum(rows.shape[1] for rows in table.groups) == n_bytes
        and all(0 < rows.shape[1] <= GROUP_BYTES for rows in table.groups)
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

    def __init__(self, table, rules, is_trained, weights, int n_threads):
        cdef Booster* booster = &self.booster
        self.inputs, self.scratch = (table, is_trained, weights), Scratch()
        booster.rules = rules._asdict()
        if min(rules.max_leaves, rules.min_leaf_rows, rules.max_features, n_threads) < 1:
            raise ValueError(f"Invalid rules: {rules}.")
        booster.team, self.team.size = &self.team, n_threads
        self.read_table(table, len(is_trained))
        booster.is_trained = <uint8_t*> data_of(is_trained, cnp.NPY_BOOL, len(is_trained))
        if weights is not None:
            booster.weights = <double*> data_of(weights, cnp.NPY_FLOAT64, len(is_trained))
        self.allocate(n_threads)

    cdef read_table(self, source, n_rows):
        cdef Table* table = &self.booster.table
        _check_layout(source)
        table.n_rows, table.n_features = n_rows, len(source.features)
        table.features = <Feature*> cnp.PyArray_DATA(source.features)
        table.n_cells, table.n_bytes = source.features["n_bins"].sum(), len(source.columns)
        table.n_interaction_groups, table.n_columns = source.interaction_groups.shape
        table.interaction_groups = <uint8_t*> data_of(source.interaction_groups, cnp.NPY_BOOL, source.interaction_groups.size)
        table.columns = <const uint8_t**> self.scratch.take(len(source.columns), sizeof(void*))
        for byte, codes in enumerate(source.columns):
            table.columns[byte] = <uint8_t*> data_of(codes, cnp.NPY_UINT8, n_rows)
        table.n_groups, first = len(source.groups), 0
        table.groups = <Group*> self.scratch.take(table.n_groups, sizeof(Group))
        for index, rows in enumerate(source.groups):
            width = rows.shape[1]
            start, stop = np.searchsorted(source.features["byte"], [first, first + width])
            table.groups[index] = Group(
                <uint8_t*> data_of(rows, cnp.NPY_UINT8, n_rows * width), width, first, start, stop
            )
            first += width
        self.booster.is_constrained = (
            source.features["direction"].any() or self.booster.rules.max_step < INFINITY
        )

    cdef allocate(self, n_threads):
        cdef Booster* booster = &self.booster
        cdef Scratch scratch = self.scratch
        n_rows, n_features = booster.table.n_rows, booster.table.n_features
        n_leaves = min(booster.rules.max_leaves, n_rows // booster.rules.min_leaf_rows + 1)
        booster.n_shards = min(max(n_rows // SHARD_ROWS // 2 * 2, 1), MAX_SHARDS)
        booster.count_bits = highest_bit(n_rows | 1) + 1
        booster.rows = <int32_t*> scratch.filled(n_rows, sizeof(int32_t))
        booster.spare = <int32_t*> scratch.take(n_rows, sizeof(int32_t))
        booster.pairs = <Pair*> scratch.take(n_rows, sizeof(Pair))
        booster.nodes = <Node*> scratch.take(2 * n_leaves, sizeof(Node))
        self.records = <Record*> scratch.filled(2 * n_leaves, sizeof(Record))
        booster.spans = <Span*> scratch.take(4 * n_leaves * booster.n_shards, sizeof(Span))
        booster.heap = <pair[double, int]*> scratch.take(n_leaves, sizeof(pair[double, int]))
        booster.order = <int32_t*> scratch.take(2 * n_leaves, sizeof(int32_t))
        booster.shuffled = <int32_t*> scratch.take(n_features, sizeof(int32_t))
        booster.is_allowed = <uint8_t*> scratch.take(2 * n_features, 1)
        booster.on_path = <uint8_t*> scratch.take(booster.table.n_columns, 1)
        booster.found = <Split*> scratch.take(2 * booster.table.n_groups, sizeof(Split))
        booster.rivals = <double*> scratch.take(8 * n_threads, sizeof(double))
        booster.code_cells = <Pair*> scratch.filled(
            n_threads * GROUP_BYTES * CODE_CELLS, sizeof(Pair)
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

    def grow(self, gradients, curvatures, uint64_t seed, out, cancel):
        """Return a record for each node. If `out` is of floats, each row's value is added to it;
        otherwise it gets each row's leaf. `curvatures` is None if all are 1. A kernel that was
        interrupted must not be used again."""
        cdef Booster* booster = &self.booster
        cdef Py_ssize_t n_rows = booster.table.n_rows
        booster.is_single, booster.seed = gradients.dtype == np.float32, seed
        cdef int dtype = cnp.NPY_FLOAT32 if booster.is_single else cnp.NPY_FLOAT64
        booster.gradients = data_of(gradients, dtype, n_rows)
        booster.curvatures = NULL if curvatures is None else data_of(curvatures, dtype, n_rows)
        booster.cancel = <PyObject*> cancel
        booster.scores = NULL
        booster.leaves = NULL
        if out.dtype.kind == "f":
            booster.scores = <double*> output_of(out, cnp.NPY_FLOAT64, n_rows)
        else:
            booster.leaves = <int32_t*> output_of(out, cnp.NPY_INT32, n_rows)
        cdef bint is_finite
        with nogil:
            is_finite = choose_scales(booster)
            if is_finite:
                grow_tree(booster)
                write_tree(booster, self.records)
                run(booster, finish_shard, booster.n_shards, n_rows)
        if not is_finite:
            raise FloatingPointError("The gradients are not finite.")
        return copy_of(self.records, booster.n_nodes, RECORD)
