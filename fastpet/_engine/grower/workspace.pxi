# The Python face of the grower: it checks its inputs and owns the scratch memory.

cdef enum:
    MAX_ORDERS = 32  # of one column


@cython.final
cdef class Grower:
    """Grows trees on one ranked table under one set of rules. Each thread needs its own."""

    cdef Search search
    cdef Growth growth
    cdef Room room
    cdef Scratch scratch
    cdef object all_features
    cdef tuple inputs
    cdef Py_ssize_t max_orders

    def __init__(self, table, target, rules, cancel=None):
        self.all_features = np.arange(table.X.shape[1], dtype=np.int32)
        self.inputs, self.scratch = (table, target, cancel), Scratch()
        self.search.cancel, self.search.room = <PyObject*> cancel, &self.room
        self.max_orders = MAX_ORDERS * np.count_nonzero(table.kinds == BY_LEVEL)
        self.read_rules(rules)
        self.read_table(table)
        self.read_target(target)
        self.allocate()

    cdef read_rules(self, rules):
        self.search.rules = rules._asdict()
        self.search.criterion = <Criterion*> <size_t> CRITERIA[rules.criterion]
        if min(rules.max_features, rules.n_best, rules.min_leaf_rows) < 1 or rules.n_terms < 0:
            raise ValueError(f"Invalid rules: {rules}.")
        self.search.rules.min_split_rows = max(rules.min_split_rows, 2 * rules.min_leaf_rows)
        self.search.node.min_leaf_rows = rules.min_leaf_rows

    cdef read_table(self, source):
        cdef Table* table = &self.search.table
        table.matrix, table.has_missing = matrix_of(source.X), source.has_missing
        cdef Py_ssize_t n_rows = table.matrix.n_rows, n_features = table.matrix.n_features
        table.kinds = <uint8_t*> data_of(source.kinds, cnp.NPY_UINT8, n_features)
        if self.search.rules.n_terms:
            table.centres = <double*> data_of(source.centres, cnp.NPY_FLOAT64, n_features)
            table.scales = <double*> data_of(source.scales, cnp.NPY_FLOAT64, n_features)
        if source.directions is not None:
            table.directions = <int8_t*> data_of(source.directions, cnp.NPY_INT8, n_features)
            self.search.node.is_constrained = True

        codes = source.codes
        if table.matrix.row_starts == NULL:
            table.row_bytes = codes.shape[1]
            if codes.nbytes < n_rows * table.row_bytes + 64:
                raise ValueError("The packed rows need a spare line at their end.")
            table.codes = <uint8_t*> data_of(codes, cnp.NPY_UINT8, codes.size)
            table.fields = <Field*> data_of(source.fields, cnp.NPY_INT32, 4 * n_features)
            if self.search.rules.random_thresholds:
                table.singles = <float*> data_of(source.singles, cnp.NPY_FLOAT32, source.X.size)
        else:
            table.codes = <uint8_t*> data_of(codes.data, cnp.NPY_INT32, source.X.nnz)
            table.column_rows = <int32_t*> data_of(codes.indices, cnp.NPY_INT32, source.X.nnz)
            table.column_starts = <int32_t*> data_of(codes.indptr, cnp.NPY_INT32, n_features + 1)
            table.values = <double*> data_of(source.values, cnp.NPY_FLOAT64, source.values.size)
            table.zero_code = source.zero_code

    cdef read_target(self, source):
        cdef Target* target = &self.search.target
        target.n_rows = self.search.table.matrix.n_rows
        target.n_outputs = len(source.labels if source.values is None else source.values)
        cdef Py_ssize_t size = target.n_outputs * target.n_rows
        if source.values is not None:
            target.values = <double*> data_of(source.values, cnp.NPY_FLOAT64, size)
        if source.labels is not None:
            target.labels = <int32_t*> data_of(source.labels, cnp.NPY_INT32, size)
            target.n_labels = int(source.labels.view(np.uint32).max()) + 1  # a negative overflows
        if source.order is not None:
            target.order = <int32_t*> data_of(source.order, cnp.NPY_INT32, target.n_rows)
            if source.order.view(np.uint32).max() >= target.n_rows:
                raise ValueError("The target's order has a row that is out of range.")

    cdef allocate(self):
        cdef Search* search = &self.search
        cdef Scratch scratch = self.scratch
        rows, features = search.table.matrix.n_rows + 1, search.table.matrix.n_features + 1
        n_terms = search.rules.n_terms
        n_slots = search.criterion.prepare(&search.node, &self.room, &search.target, scratch)
        if search.node.is_constrained and n_slots > 2:
            raise ValueError("Monotonic constraints need one output, of numbers or two classes.")
        n_cells = max(MAX_CELLS, 2 * (n_slots + 2))

        search.bag.samples = <Sample*> scratch.take(rows + ROWS_AHEAD, sizeof(Sample))
        search.bag.spare = <Sample*> scratch.take(rows + SIFTED_SPARE, sizeof(Sample))
        search.node.totals = <double*> scratch.take(n_slots, sizeof(double))
        search.best.left.sums = <double*> scratch.take(n_slots, sizeof(double))
        search.best.kept = <Split*> scratch.take(search.rules.n_best, sizeof(Split))
        search.column.entries = <Entry*> scratch.take(rows, sizeof(Entry))
        search.column.spare = <Entry*> scratch.take(rows + SIFTED_SPARE, sizeof(Entry))
        search.histogram.cells = <int64_t*> scratch.take(n_cells * BATCH, sizeof(int64_t))
        search.histogram.promising = <uint8_t*> scratch.take(MAX_BINS + 1, 1)
        search.histogram.sums = <Reals*> scratch.take(2 * n_slots + 1, sizeof(Reals))
        search.drawn.missing.sums = <double*> scratch.take(n_slots, sizeof(double))
        search.levels.whole = <int64_t*> scratch.take(SUBSET_CODES * (n_slots + 2), sizeof(int64_t))
        search.levels.reals = <double*> scratch.take(SUBSET_CODES * n_slots, sizeof(double))
        search.batch.pool = <int32_t*> scratch.take(
            features + self.max_orders + SIFTED_SPARE, sizeof(int32_t)
        )
        search.batch.codes = <int32_t*> scratch.take(
            (rows + SIFTED_SPARE) * BATCH, sizeof(int32_t), 0 if n_terms else None
        )
        search.oblique.terms = <Term*> scratch.take(
            n_terms * search.rules.max_features, sizeof(Term)
        )
        search.oblique.values = <double*> scratch.take(rows * (n_terms > 0), sizeof(double))
        if is_sparse(&search.table):
            allocate_sparse(&search.sparse, &search.table.matrix, scratch)
        else:
            allocate_dense(&search.dense, &search.table, scratch)

        self.growth.records = <Record*> scratch.take(2 * rows, sizeof(Record))
        self.growth.waiting = <int32_t*> scratch.take(2 * rows, sizeof(int32_t))
        self.growth.terms = <Term*> scratch.take(2 * rows * n_terms, sizeof(Term))
        self.growth.worth = <double*> scratch.take(2 * rows, sizeof(double))
        self.growth.bounds = <Bounds*> scratch.take(
            2 * rows * search.node.is_constrained + 1, sizeof(Bounds)
        )

    cdef read_orders(self, columns, codes, greatest):
        cdef Orders* orders = &self.search.orders
        if len(columns) > self.max_orders or is_sparse(&self.search.table):
            raise ValueError("The table cannot have these orders of levels.")
        self.all_features[columns.view(np.uint32)]  # refuses one that is out of range
        orders.columns = <int32_t*> data_of(columns, cnp.NPY_INT32, len(columns))
        orders.greatest = <uint16_t*> data_of(greatest, cnp.NPY_UINT16, len(columns))
        orders.codes = <uint16_t*> data_of(
            codes, cnp.NPY_UINT16, len(columns) * self.search.table.matrix.n_rows
        )
        orders.count = len(columns)

    def grow(self, weights, uint64_t seed, features=None, orders=None):
        """`orders` has the column of each, their codes for each row, and their greatest codes."""
        cdef Search* search = &self.search
        cdef Py_ssize_t n_rows = search.table.matrix.n_rows
        cdef const double* row_weights = <double*> data_of(weights, cnp.NPY_FLOAT64, n_rows)
        if features is None:
            features = self.all_features
        elif not np.array_equal(features, np.intersect1d(features, self.all_features)):
            raise ValueError("A tree's features must be columns of the table, in order.")
        search.bag.n_features = len(features)
        search.bag.features = <int32_t*> data_of(features, cnp.NPY_INT32, len(features))

        search.bag.has_all_features = features is self.all_features
        search.orders.count = 0
        if orders is not None:
            self.read_orders(orders[0], orders[1], orders[2])

        cdef int n_nodes = 0
        cdef double unit
        with nogil:
            unit = unit_of(row_weights, n_rows)
            if unit:
                fill_bag(search, row_weights, unit)
                n_nodes = grow_tree(search, &self.growth, seed)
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
                out.decreases[i] /= self.search.bag.weight
        return is_split, tests, thresholds, terms[:n_combinations], decreases, leaves
