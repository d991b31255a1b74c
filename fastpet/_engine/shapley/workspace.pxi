# The Python face of the explainer: it checks its inputs and owns the memory.

cdef enum:
    FEW_ROWS = 8  # take less time by single vectors than by a whole tile

cdef struct Extent:
    Py_ssize_t depth
    Py_ssize_t n_features  # distinct ones on a path


cdef Extent measure(
    const Splits* splits, Py_ssize_t n_columns, int32_t* counts, int32_t* path
) noexcept:
    """The most of each. `counts` is zero for each column, and is left so."""
    cdef Extent most = Extent(0, 0)
    cdef Py_ssize_t column, node = 0, came_from = 0, depth = 0, n_features = 0
    cdef WideNode split
    while depth >= 0:
        split = node_at(&splits.nodes, node)
        column = column_at(splits, split, n_columns)
        if split.offset and came_from <= node:  # on the way down
            n_features += not counts[column]
            counts[column] += 1
            most = Extent(max(most.depth, depth + 1), max(most.n_features, n_features))
            path[depth], came_from, node, depth = node, node, node + split.offset, depth + 1
        elif split.offset and came_from == node + split.offset:  # from the left to the right
            came_from, node, depth = node, came_from + 1, depth + 1
        else:
            if split.offset:
                counts[column] -= 1
                n_features -= not counts[column]
            came_from, node, depth = node, path[max(depth - 1, 0)], depth - 1
    return most


@cython.final
cdef class Explainer:
    """A forest, checked and ready to explain rows. Any number of threads may share one."""

    cdef TreeView* trees
    cdef Py_ssize_t n_trees, n_columns, n_classes, depth, n_points, n_sums
    cdef int skipped
    cdef list owned

    def __init__(self, trees, kinds, int n_classes, int skipped, gauss_rule):
        """A tree is its splits, tallies, their entries' values, and its nodes' covers. The class
        `skipped`, if not -1, gets no values. `gauss_rule(n)` gives points and weights on [0, 1]."""
        self.n_trees, self.n_columns = len(trees), len(kinds)
        self.n_classes, self.skipped = n_classes, skipped
        views, rules = np.zeros(self.n_trees * sizeof(TreeView), np.uint8), {}
        self.trees, self.owned = <TreeView*> cnp.PyArray_DATA(views), [views, rules, *trees]
        cdef int32_t[::1] counts = np.zeros(self.n_columns, np.int32)
        cdef int32_t[::1] path = np.zeros(max([len(x[0].nodes) for x in trees]), np.int32)
        cdef TreeView* tree = self.trees
        cdef Extent most
        for splits, tallies, amounts, covers in trees:
            if len(splits.terms):
                raise ValueError("Oblique splits have no single feature.")
            self.owned.append(splits.feature_kinds(kinds))
            tree.splits = splits_of(splits, self.owned[len(self.owned) - 1])
            tree.tallies = tallies_of(tallies, amounts, tree.splits.nodes.size)
            tree.covers = <double*> data_of(covers, cnp.NPY_FLOAT64, tree.splits.nodes.size)
            most = measure(&tree.splits, self.n_columns, &counts[0], &path[0])
            tree.n_points = max((most.n_features + 1) // 2, 1)
            if tree.n_points not in rules:
                rules[tree.n_points] = gauss_rule(tree.n_points)
            tree.points = <double*> data_of(rules[tree.n_points][0], cnp.NPY_FLOAT64, tree.n_points)
            tree.weights = <double*> data_of(
                rules[tree.n_points][1], cnp.NPY_FLOAT64, tree.n_points
            )
            self.depth = max(self.depth, most.depth)
            self.n_points = max(self.n_points, tree.n_points)
            n_held = min(n_classes, len(amounts))
            self.n_sums = max(self.n_sums, (most.depth + 2) * n_held)
            tree += 1

    cdef Walk prepare(self, Scratch scratch, bint in_pairs, int n) except *:
        cdef Walk walk
        curve, n_cells = self.n_points * n, self.n_columns * self.n_classes * n
        path = (self.depth + 1) * curve
        walk.n_columns, walk.n_classes, walk.skipped = self.n_columns, self.n_classes, self.skipped
        walk.tile = <double*> scratch.take(self.n_columns * n, sizeof(Doubles))
        walk.values = <Doubles*> scratch.take(n_cells, sizeof(Doubles))
        walk.pairs = walk.slopes = walk.integrand = NULL
        if in_pairs:
            walk.pairs = <Doubles*> scratch.take(self.n_columns * n_cells, sizeof(Doubles))
            walk.slopes = <Doubles*> scratch.take(path, sizeof(Doubles))
            walk.integrand = <Doubles*> scratch.take(curve, sizeof(Doubles))
        walk.edges = <Edge*> scratch.take(self.depth + 1, sizeof(Edge))
        walk.last_depths = <int32_t*> scratch.filled(self.n_columns, sizeof(int32_t))
        walk.products = <Doubles*> scratch.take(path, sizeof(Doubles))
        walk.changes = <Doubles*> scratch.take(path, sizeof(Doubles))
        walk.sums = <Doubles*> scratch.take(self.n_sums * curve, sizeof(Doubles))
        walk.classes = <int32_t*> scratch.take(self.n_sums, sizeof(int32_t))
        walk.places = <Py_ssize_t*> scratch.filled(self.n_classes, sizeof(Py_ssize_t))
        walk.work = 0
        return walk

    cdef inline int explain_tile(
        self, Walk* walk, const Matrix* X, Py_ssize_t start, double* out, int n
    ) except -1 nogil:
        cdef Py_ssize_t i, row, tree, n_cells = self.n_columns * self.n_classes
        cdef Py_ssize_t n_rows = LANES * n, size = min(n_rows, X.n_rows - start)
        for i in range(self.n_columns):
            for row in range(n_rows):
                (<double*> walk.tile)[i * n_rows + row] = value_at(X, start + min(row, size - 1), i)
        memset(<void*> walk.values, 0, n_cells * n * sizeof(Doubles))
        if walk.pairs:
            memset(<void*> walk.pairs, 0, self.n_columns * n_cells * n * sizeof(Doubles))
        for tree in range(self.n_trees):
            walk.tree = &self.trees[tree]
            walk_tree(walk, n)
        if walk.pairs:
            finish_pairs(walk, n)
            n_cells *= self.n_columns
        cdef const double* found = <double*> (walk.pairs if walk.pairs else walk.values)
        for row in range(size):
            for i in range(n_cells):
                out[(start + row) * n_cells + i] = found[i * n_rows + row]
        return 0

    def explain(self, X, bint in_pairs, cancel):
        """Rows by columns, once or twice, by classes."""
        cdef Matrix matrix = matrix_of(X)
        if matrix.n_features != self.n_columns:
            raise ValueError("The rows do not fit these trees.")
        values = np.empty((matrix.n_rows, *[self.n_columns] * (1 + in_pairs), self.n_classes))
        cdef double* out = <double*> cnp.PyArray_DATA(values)
        scratch = Scratch()
        cdef Walk walk = self.prepare(scratch, in_pairs, VECTORS if matrix.n_rows > FEW_ROWS else 1)
        cdef Py_ssize_t start = 0
        walk.cancel = <void*> cancel
        with nogil:
            while matrix.n_rows - start > FEW_ROWS:
                self.explain_tile(&walk, &matrix, start, out, VECTORS)
                start += LANES * VECTORS
            while start < matrix.n_rows:
                self.explain_tile(&walk, &matrix, start, out, 1)
                start += LANES
        return values


cdef void finish_pairs(Walk* walk, int n) noexcept nogil:
    """Each order of a pair gets both halves, and a column keeps what its pairs leave."""
    cdef Py_ssize_t first, second, i, n_columns = walk.n_columns, size = walk.n_classes * n
    cdef Doubles* one
    cdef Doubles* other
    for first in range(n_columns):
        for second in range(first):
            one = walk.pairs + (first * n_columns + second) * size
            other = walk.pairs + (second * n_columns + first) * size
            for i in range(size):
                one[i] += other[i]
                other[i] = one[i]
                walk.values[first * size + i] -= one[i]
                walk.values[second * size + i] -= one[i]
    for first in range(n_columns):
        one = walk.pairs + first * (n_columns + 1) * size
        memcpy(one, walk.values + first * size, size * sizeof(Doubles))
