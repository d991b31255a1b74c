# The Python face of the grower: it checks its inputs and owns the scratch memory.


cdef double unit_of(const double* weights, Py_ssize_t n_rows) noexcept nogil:
    """The weight to count as one: 1 if all are whole, else the least power of two that keeps
    their total within WEIGHT_BITS. Zero if the weights are unusable."""
    cdef double total = 0, weight
    cdef bint whole = True, valid = True
    cdef Py_ssize_t row
    cdef int bits = 0
    for row in range(n_rows):
        weight = weights[row]
        total += weight
        valid &= weight >= 0
        whole &= (weight + 4503599627370496.0) - 4503599627370496.0 == weight  # rounds at 2^52
    if not (valid and 0 < total < INFINITY):
        return 0
    frexp(total, &bits)
    return 1 if whole and bits <= WEIGHT_BITS else ldexp(1, max(bits - WEIGHT_BITS, -1000))


@cython.final
cdef class Grower:
    """Grows trees on one ranked table under one set of rules. Each thread needs its own."""

    cdef Search search
    cdef Growth growth
    cdef const int32_t* order   # the rows, by class; NULL in regression
    cdef const int32_t* labels
    cdef double* worth
    cdef object all_features
    cdef list owned

    def __init__(self, table, y, rules, stop=None):
        self.all_features = np.arange(table.X.shape[1], dtype=np.int32)
        self.owned = [table, y, stop]
        self.search.stop = <PyObject*> stop
        self.read_rules(rules)
        self.read_table(table)
        self.allocate(max(self.read_y(y), 2), table.n_levels)

    cdef read_rules(self, rules):
        self.search.rules = rules._asdict()
        self.search.forced_strategy = rules.strategy
        if min(rules.max_features, rules.n_best, rules.min_leaf_rows) < 1 or rules.n_terms < 0:
            raise ValueError(f"Invalid rules: {rules}.")
        self.search.rules.min_split_rows = max(rules.min_split_rows, 2 * rules.min_leaf_rows)

    cdef read_table(self, source):
        cdef Table* table = &self.search.table
        table.matrix = matrix_of(source.X)
        cdef Py_ssize_t n_rows = table.matrix.n_rows, n_features = table.matrix.n_features
        table.kinds = <uint8_t*> data_of(source.kinds, cnp.NPY_UINT8, n_features)
        if self.search.rules.n_terms:
            table.centres = <double*> data_of(source.centres, cnp.NPY_FLOAT64, n_features)
            table.scales = <double*> data_of(source.scales, cnp.NPY_FLOAT64, n_features)
        if self.search.rules.random_thresholds:
            table.value_starts = <int64_t*> data_of(source.value_starts, cnp.NPY_INT64, n_features)
            table.values = data_of(
                source.values, cnp.NPY_FLOAT32 if table.matrix.single else cnp.NPY_FLOAT64,
                source.values.size,
            )

        codes = source.codes
        if table.matrix.row_starts == NULL:
            table.row_bytes = codes.shape[1]
            if codes.nbytes < n_rows * table.row_bytes + 64:
                raise ValueError("The packed rows need a spare line at their end.")
            table.codes = <uint8_t*> data_of(codes, cnp.NPY_UINT8, codes.size)
            table.fields = <Field*> data_of(source.fields, cnp.NPY_INT32, 4 * n_features)
        else:
            table.codes = <uint8_t*> data_of(codes.data, cnp.NPY_INT32, source.X.nnz)
            table.column_rows = <int32_t*> data_of(codes.indices, cnp.NPY_INT32, source.X.nnz)
            table.column_starts = <int32_t*> data_of(codes.indptr, cnp.NPY_INT32, n_features + 1)
            table.zero_code = source.zero_code

    cdef int read_y(self, y) except -1:
        """Take targets or labels, and return the number of classes."""
        cdef Py_ssize_t n_rows = self.search.table.matrix.n_rows
        if self.search.rules.criterion == SQUARED_ERROR:
            self.search.table.targets = <double*> data_of(y, cnp.NPY_FLOAT64, n_rows)
            return 0
        self.labels = <int32_t*> data_of(y.of_row, cnp.NPY_INT32, n_rows)
        self.order = <int32_t*> data_of(y.order, cnp.NPY_INT32, n_rows)
        return y.n_classes

    cdef void* scratch(self, count, size_t item_bytes, fill=None) except NULL:
        """Memory on a cache line that lives as long as the grower. Untouched pages cost nothing."""
        # Not np.empty, which asks for huge pages: touching one of those costs 2 MB.
        memory = PyByteArray_FromStringAndSize(NULL, count * item_bytes + 128)
        cdef cnp.ndarray block = np.frombuffer(memory, np.uint8)
        if fill is not None:
            block.fill(fill)
        self.owned.append(block)
        return on_a_line(block)

    cdef allocate(self, n_slots, n_levels):
        cdef Search* search = &self.search
        rows, features = search.table.matrix.n_rows + 1, search.table.matrix.n_features + 1
        n_terms = search.rules.n_terms

        search.all_samples = <Sample*> self.scratch(rows + ROWS_AHEAD, sizeof(Sample))
        search.spare_samples = <Sample*> self.scratch(rows + SIFTED_SPARE, sizeof(Sample))
        search.entries = <Entry*> search.spare_samples  # searches and partitions take turns
        search.spare_entries = search.entries + <Py_ssize_t> rows
        search.codes = <int32_t*> self.scratch(
            (rows + SIFTED_SPARE) * BATCH, sizeof(int32_t), 0 if n_terms else None
        )
        search.projections = <double*> self.scratch(rows, sizeof(double))
        search.node.amounts = <int64_t*> self.scratch(rows, sizeof(int64_t))

        search.node.totals = <double*> self.scratch(n_slots, sizeof(double))
        search.left.sums = <double*> self.scratch(n_slots, sizeof(double))
        search.missing.sums = <double*> self.scratch(n_slots, sizeof(double))
        search.level_totals = <int64_t*> self.scratch(SUBSET_CODES * (n_slots + 2), sizeof(int64_t))
        search.level_sums = <double*> self.scratch(SUBSET_CODES * n_slots, sizeof(double))
        search.lane_sums = <Reals*> self.scratch(2 * n_slots + 1, sizeof(Reals))
        search.histogram = <int64_t*> self.scratch(MAX_CELLS * BATCH, sizeof(int64_t))
        search.promising = <uint8_t*> self.scratch(MAX_BINS + 1, 1)
        search.chains = <int32_t*> self.scratch(n_levels + 1, sizeof(int32_t), 0xFF)

        search.kept = <Split*> self.scratch(search.rules.n_best, sizeof(Split))
        search.terms = <Term*> self.scratch(n_terms * search.rules.max_features, sizeof(Term))
        search.pool = <int32_t*> self.scratch(features + SIFTED_SPARE, sizeof(int32_t))
        search.differences = <uint64_t*> self.scratch(search.table.row_bytes + 64, 1, 0)
        search.top_bits = <uint64_t*> self.scratch(search.table.row_bytes + 8, 1)
        search.lower_bits = <uint64_t*> self.scratch(search.table.row_bytes + 8, 1)
        search.packed = <int32_t*> self.scratch(features + SIFTED_SPARE, sizeof(int32_t))
        search.word_starts = <int32_t*> self.scratch(search.table.row_bytes + 2, sizeof(int32_t))
        if search.table.column_starts != NULL:
            search.positions = <int32_t*> self.scratch(rows, sizeof(int32_t))
            search.seen = <int32_t*> self.scratch(features, sizeof(int32_t))
            search.shuffled = <int32_t*> self.scratch(features, sizeof(int32_t))
            search.first_values = <double*> self.scratch(features, sizeof(double))

        self.growth.records = <Record*> self.scratch(2 * rows, sizeof(Record))
        self.growth.waiting = <int32_t*> self.scratch(2 * rows, sizeof(int32_t))
        self.growth.terms = <Term*> self.scratch(2 * rows * n_terms, sizeof(Term))
        self.worth = <double*> self.scratch(2 * rows, sizeof(double))

    cdef int fill_bag(self, const double* weights, double unit) noexcept nogil:
        """List the rows of positive weight, by class, and count them."""
        cdef Search* search = &self.search
        cdef Sample* samples = search.all_samples
        cdef const int32_t* order = self.order
        cdef const int32_t* labels = self.labels
        cdef double per_unit = 1 / unit
        cdef Py_ssize_t i, row, count = 0
        cdef int64_t weight, total = 0
        for i in range(search.table.matrix.n_rows):
            row = order[i] if order else i
            samples[count].row = row
            count += weights[row] > 0
        for i in range(count):
            row = samples[i].row
            weight = max(<int64_t> (weights[row] * per_unit + 0.5), 1)
            samples[i].slot, samples[i].weight = labels[row] if labels else 0, weight
            total += weight
        self.growth.weight = total
        search.min_leaf_weight = max(ceil(search.rules.min_leaf_share * total * (1 - 1e-12)), 1)
        return count

    cdef void reset_sparse(self, int n_samples) noexcept nogil:
        cdef Search* search = &self.search
        cdef int i
        memset(search.positions, 0xFF, search.table.matrix.n_rows * sizeof(int32_t))
        for i in range(n_samples):
            search.positions[search.all_samples[i].row] = i
        memset(search.seen, 0xFF, search.table.matrix.n_features * sizeof(int32_t))
        for i in range(search.n_allowed):
            search.seen[search.allowed[i]] = 0
            search.shuffled[i] = search.allowed[i]

    def grow(self, weights, uint64_t seed, features=None):
        cdef Search* search = &self.search
        cdef Py_ssize_t n_rows = search.table.matrix.n_rows
        cdef const double* row_weights = <double*> data_of(weights, cnp.NPY_FLOAT64, n_rows)
        if features is None:
            features = self.all_features
        elif not np.array_equal(features, np.intersect1d(features, self.all_features)):
            raise ValueError("A tree's features must be columns of the table, in order.")
        search.n_allowed = len(features)
        search.allowed = <int32_t*> data_of(features, cnp.NPY_INT32, search.n_allowed)

        cdef int n_samples, n_nodes = 0
        cdef double unit
        with nogil:
            unit = unit_of(row_weights, n_rows)
            if unit:
                n_samples = self.fill_bag(row_weights, unit)
                if search.positions != NULL:
                    self.reset_sparse(n_samples)
                else:
                    allow_fields(search)
                grow_records(search, &self.growth, n_samples, seed)
                if search.rules.ccp_alpha > 0:
                    prune(&self.growth, search.rules.ccp_alpha * self.growth.weight, self.worth)
                n_nodes = order_breadth_first(&self.growth)
        if not unit:
            raise ValueError("A tree's row weights must be finite, not negative and not all zero.")
        return self.export(n_nodes)

    cdef export(self, int n_nodes):
        cdef const Matrix* matrix = &self.search.table.matrix
        cdef int n_splits = n_nodes // 2, n_terms = self.search.rules.n_terms, n_combinations, i
        is_split, tests = np.empty(n_nodes, np.bool_), np.empty(n_splits, np.uint32)
        thresholds, terms = np.empty(n_splits), np.empty((n_splits, n_terms), TERM)
        decreases, leaves = np.zeros(matrix.n_features), np.empty(matrix.n_rows, np.int32)
        cdef Output out = Output(
            <uint8_t*> cnp.PyArray_DATA(is_split), <uint32_t*> cnp.PyArray_DATA(tests),
            <double*> cnp.PyArray_DATA(thresholds), <Term*> cnp.PyArray_DATA(terms),
            <double*> cnp.PyArray_DATA(decreases), <int32_t*> cnp.PyArray_DATA(leaves),
        )
        with nogil:
            memset(out.leaves, 0xFF, matrix.n_rows * sizeof(int32_t))
            n_combinations = write_tree(&self.search, &self.growth, n_nodes, &out)
            for i in range(matrix.n_features):
                out.decreases[i] /= self.growth.weight
        return is_split, tests, thresholds, terms[:n_combinations], decreases, leaves
