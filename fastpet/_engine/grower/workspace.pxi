# The Python face of the grower: it checks its inputs and owns the scratch memory.

cdef enum:
    MAX_ORDERS = 32  # of one column
    SPARE_BYTES = 128  # after a dense table's codes, which vectors may read

cdef cnp.dtype BOOL = np.dtype("?"), INT32 = np.dtype("i4"), INTP = np.dtype(np.intp)
cdef cnp.dtype FLOAT64 = np.dtype("f8")


@cython.final
cdef class Grower:
    """Grows trees on one ranked table under one set of rules. Each thread needs its own."""

    cdef Search search
    cdef Growth growth
    cdef Written written
    cdef Scratch scratch
    cdef object all_features
    cdef tuple inputs
    cdef Py_ssize_t max_orders
    cdef Placer placer
    cdef Filler filler
    cdef bint fills_from_bag

    def __init__(self, table, target, rules):
        self.all_features = np.arange(table.X.shape[1], dtype=np.int32)
        self.inputs, self.scratch = (table, target), Scratch()
        self.max_orders = MAX_ORDERS * np.count_nonzero(table.kinds == BY_LEVEL)
        self.read_rules(rules)
        self.read_table(table)
        self.read_target(target)
        self.allocate()

    def place_with(self, Placer placer not None):
        """Have it find the leaves of the rows that each tree's bag lacks."""
        cdef const Matrix* X = &self.search.table.matrix
        if (placer.n_rows, placer.n_features) != (X.n_rows, X.n_features):
            raise ValueError("A kernel was given a placer that does not match its table.")
        if self.search.rules.n_terms:
            raise ValueError("A placer takes no oblique splits.")
        self.placer = placer

    def fill_with(self, Filler filler not None, bint from_bag):
        """Have it fill each tree's leaves: from the bag, or from all rows by their own weights."""
        if filler.n_rows != self.search.target.n_rows or filler.max_nodes < 2 * filler.n_rows:
            raise ValueError("A kernel was given a filler that does not match its table.")
        self.filler, self.fills_from_bag = filler, from_bag

    cdef read_rules(self, rules):
        self.search.rules = rules._asdict()
        self.search.criterion = <Criterion*> <size_t> CRITERIA[rules.criterion]
        if min(rules.max_features, rules.n_best, rules.min_leaf_rows) < 1 or rules.n_terms < 0:
            raise ValueError(f"Invalid rules: {rules}.")
        self.search.rules.min_split_rows = max(rules.min_split_rows, 2 * rules.min_leaf_rows)
        self.search.whole.min_leaf_rows = rules.min_leaf_rows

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
            self.search.whole.is_constrained = True

        table.has_categories = np.any(source.kinds != NUMERIC)
        table.values = matrix_of(source.values[np.newaxis])
        if table.matrix.row_starts == NULL:
            self.read_dense_codes(source.codes)
            if self.search.rules.random_thresholds:
                self.read_singles(source)
            return
        codes = source.codes
        table.column_codes = <int32_t*> data_of(codes.data, cnp.NPY_INT32, source.X.nnz)
        table.column_rows = <int32_t*> data_of(codes.indices, cnp.NPY_INT32, source.X.nnz)
        table.column_starts = <int32_t*> data_of(codes.indptr, cnp.NPY_INT32, n_features + 1)
        table.zero_code = source.zero_code

    cdef read_dense_codes(self, codes):
        cdef Table* table = &self.search.table
        cdef Py_ssize_t n_rows = table.matrix.n_rows, n_features = table.matrix.n_features
        if codes.fields.dtype != FIELD:
            raise ValueError("A kernel was given fields of the wrong type.")
        table.fields = <Field*> data_of(codes.fields, cnp.NPY_VOID, n_features)
        table.row_bytes, table.has_coarse = codes.row_bytes, codes.fields["is_coarse"].any()
        table.plain_bytes, table.shared_bytes = codes.plain_bytes, codes.shared_bytes
        table.rows = <uint8_t*> data_of(
            codes.rows, cnp.NPY_UINT8, n_rows * table.row_bytes + SPARE_BYTES
        )
        table.columns = <uint8_t*> data_of(
            codes.columns, cnp.NPY_UINT8, 2 * n_rows * n_features + SPARE_BYTES
        )

    cdef read_singles(self, source):
        cdef Table* table = &self.search.table
        if source.code_singles is None:
            table.singles = <float*> data_of(source.singles, cnp.NPY_FLOAT32, source.X.size)
        else:
            table.code_singles = <float*> data_of(
                source.code_singles, cnp.NPY_FLOAT32, len(source.values) + 1
            )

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
        if not source.is_unweighted:
            target.weights = <double*> data_of(source.weights, cnp.NPY_FLOAT64, target.n_rows)
        if source.order is not None:
            target.order = <int32_t*> data_of(source.order, cnp.NPY_INT32, target.n_rows)
            if source.order.view(np.uint32).max() >= target.n_rows:
                raise ValueError("The target's order has a row that is out of range.")

    cdef int allocate_node(self, Node* node) except -1:
        """Return the most slots that it can have."""
        cdef int n_slots = self.search.criterion.prepare(node, &self.search.target, self.scratch)
        node.totals = <Amount*> self.scratch.take(n_slots, sizeof(Amount))
        n_addends = max(n_slots, self.search.target.n_outputs)
        node.addends = <Addends*> self.scratch.take(n_addends, sizeof(Addends))
        return n_slots

    cdef allocate(self):
        cdef Search* search = &self.search
        cdef Scratch scratch = self.scratch
        cdef Amount* ones
        cdef Py_ssize_t row
        rows, features = search.table.matrix.n_rows, search.table.matrix.n_features
        n_terms = search.rules.n_terms

        search.bag.samples = new_samples(scratch, rows)
        search.bag.draws = <uint8_t*> scratch.take(rows, 1)
        search.bag.weights = <double*> scratch.take(rows, sizeof(double))
        search.parting.right = new_samples(scratch, rows)
        search.parting.keys = <int32_t*> scratch.take(rows, sizeof(int32_t))
        search.whole.zeros = <int32_t*> scratch.filled(rows, sizeof(int32_t))
        search.whole.ones = ones = <Amount*> scratch.take(rows, sizeof(Amount))
        for row in range(search.table.matrix.n_rows if search.rules.min_leaf_rows > 1 else 0):
            ones[row] = 1
        search.sampler.node = search.whole
        search.sampler.node.samples = search.sampler.samples = new_samples(scratch, rows)
        self.allocate_node(&search.sampler.node)
        n_slots = self.allocate_node(&search.whole)
        if search.whole.is_constrained and (n_slots > 2 or search.target.n_outputs > 1):
            raise ValueError("Monotonic constraints need one output, of numbers or two classes.")

        search.best.left.sums = <Amount*> scratch.take(n_slots, sizeof(Amount))
        search.best.kept = <Split*> scratch.take(search.rules.n_best, sizeof(Split))
        search.groups.sums = <Amount*> scratch.take(SUBSET_CODES * (n_slots + 2), sizeof(Amount))
        search.column.entries = <Entry*> scratch.take(rows, sizeof(Entry))
        search.column.spare = <Entry*> scratch.take(rows, sizeof(Entry))
        search.column.ties = <pair[double, Entry]*> scratch.take(rows, sizeof(pair[double, Entry]))
        n_cells = max(MAX_CELLS, 5 * (2 * n_slots + 2))
        search.histogram.cells = <Amount*> scratch.filled(n_cells * LANES, sizeof(Amount))
        search.histogram.places = <uint16_t*> scratch.take(CHUNK * LANES, sizeof(uint16_t))
        search.histogram.promising = <uint8_t*> scratch.take(MAX_BINS, 1)
        search.histogram.sums = scratch.take(2 * n_slots + 1, sizeof(Reals))

        search.pool.drawn = <int32_t*> scratch.take(features + self.max_orders, sizeof(int32_t))
        search.pool.shuffled = <int32_t*> scratch.take(features, sizeof(int32_t))
        search.batch.codes = <uint16_t*> scratch.take(rows, LANES * sizeof(uint16_t))
        search.batch.values = <float*> scratch.take(rows, LANES * sizeof(float))
        search.oblique.terms = <Term*> scratch.take(
            n_terms * search.rules.max_features, sizeof(Term)
        )
        search.oblique.values = <double*> scratch.take(rows if n_terms else 0, sizeof(double))
        if is_sparse(&search.table):
            allocate_sparse(search, scratch)
        else:
            allocate_dense(&search.pool, &search.table, scratch)

        self.growth.records = <Record*> scratch.take(rows, sizeof(Record))
        self.growth.waiting = <Place*> scratch.take(rows, sizeof(Place))
        self.growth.terms = <Term*> scratch.take(rows * n_terms, sizeof(Term))
        self.growth.worth = <double*> scratch.take(rows, sizeof(double))
        self.growth.order = <int32_t*> scratch.take(rows, sizeof(int32_t))
        self.written.is_split = <uint8_t*> scratch.take(rows, 2)
        self.written.decreases = <double*> scratch.take(features, sizeof(double))
        self.written.leaves = <int32_t*> scratch.filled(rows, sizeof(int32_t))
        self.written.tests = <uint32_t*> scratch.take(rows, sizeof(uint32_t))
        self.written.thresholds = <double*> scratch.take(rows, sizeof(double))
        self.written.terms = <Term*> scratch.take(rows * n_terms, sizeof(Term))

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

    cdef read_features(self, features, orders):
        cdef Bag* bag = &self.search.bag
        if features is None:
            features = self.all_features
        elif not np.array_equal(features, np.intersect1d(features, self.all_features)):
            raise ValueError("A tree's features must be columns of the table, in order.")
        bag.n_features, bag.has_all_features = len(features), features is self.all_features
        bag.features = <int32_t*> data_of(features, cnp.NPY_INT32, len(features))
        self.search.orders.count = 0
        if orders is not None:
            self.read_orders(orders[0], orders[1], orders[2])
        if self.placer is not None and self.placer.n_recodings != self.search.orders.count:
            raise ValueError("The placer does not have this tree's orders of levels.")

    def grow(self, bag, uint64_t seed, features=None, orders=None, cancel=None):
        """Make a tree, from its draw to its filled leaves, without the GIL. Return its nodes, their
        combinations, the columns that it splits, and the decrease in impurity due to each.

        `bag` is each row's weight, or else the size of a bootstrap to draw. `orders` has the
        column of each, their rows' codes, and their greatest.
        """
        cdef Search* search = &self.search
        cdef const double* weights = search.bag.weights
        cdef Py_ssize_t n_draws = bag if isinstance(bag, int) else 0
        if not 0 < n_draws <= 1LL << 31:
            weights = <double*> data_of(bag, cnp.NPY_FLOAT64, search.target.n_rows)
        self.read_features(features, orders)
        search.cancel = <PyObject*> cancel
        cdef Written out = self.written
        cdef int n_splits, n_combinations = 0, n_terms = search.rules.n_terms
        cdef bint is_usable, places = self.placer is not None, fills = self.filler is not None
        cdef Nodes nodes = Nodes(NULL, 0, False)
        with nogil:
            if n_draws:
                is_usable = draw_bag(search, seed, n_draws, self.fills_from_bag)
            else:
                is_usable = fill_bag(search, weights)
            if is_usable:
                n_splits = grow_tree(search, &self.growth, seed)
                n_combinations = write_tree(search, &self.growth, n_splits, out)
                # The records have been read, and are larger than the nodes.
                nodes = pack_into(
                    self.growth.records, n_splits, out.is_split, out.tests, out.thresholds
                )
            if places and nodes.data:
                self.placer.place(&nodes, out.leaves, search.cancel)
            if fills and nodes.data:
                weights = weights if self.fills_from_bag else search.target.weights
                self.filler.fill(&nodes, out.leaves, weights)
        if not nodes.data:
            raise ValueError("A tree's row weights must be finite, not negative and not all zero.")
        terms = copy_of(out.terms, <Py_ssize_t> n_combinations * n_terms, TERM)
        return (array_of(nodes), terms.reshape(n_combinations, n_terms), *self.decreases())

    cdef tuple decreases(self):
        cdef const double* of_all = self.written.decreases
        cdef Py_ssize_t column, count = 0, n_columns = self.search.table.matrix.n_features
        for column in range(n_columns):
            count += of_all[column] > 0
        columns, amounts = new_array(count, INTP), new_array(count, FLOAT64)
        for column in reversed(range(n_columns)):
            if of_all[column] > 0:
                count -= 1
                (<Py_ssize_t*> cnp.PyArray_DATA(columns))[count] = column
                (<double*> cnp.PyArray_DATA(amounts))[count] = of_all[column]
        return columns, amounts

    def leaves(self):
        """Each row's in the last tree, or -1."""
        return copy_of(self.written.leaves, self.search.target.n_rows, INT32)

    def left_out(self):
        """A mask of the rows that the last tree's bag lacks."""
        mask = new_array(self.search.target.n_rows, BOOL)
        cdef uint8_t* marks = <uint8_t*> cnp.PyArray_DATA(mask)
        cdef Py_ssize_t i
        with nogil:
            memset(marks, True, self.search.target.n_rows)
            for i in range(self.search.bag.size):
                marks[self.search.bag.samples.rows[i]] = False
        return mask
