"""Exact path-dependent Shapley values of trees (Lundberg and others, 2020).

For each distinct feature j on the path to a leaf, let z_j be the share of the counted rows that
the splits on j let through, and o_j be 1 if they let the explained row through, else 0. Shapley's
weights are beta integrals, so the leaf adds to feature i its value times

    integral over t in [0, 1] of  (o_i - z_i) P(t) / f_i(t),
    where  f_j(t) = z_j (1 - t) + o_j t  and  P = product of all f_j.

With d features the integrand is a polynomial of degree d - 1, which Gauss's rule with d / 2
points integrates exactly. No factor is negative, so no digits cancel however deep the tree is.

The interaction of features i and j has the same integral, with a second factor (o_j - z_j) / f_j(t)
and a half for each of the pair's two orders.
"""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t

import numpy as np

from .arrays cimport Matrix, check_interrupt, data_of, matrix_of, output_of
from .nodes cimport (
    Nodes, Query, Splits, WideNode, column_of, feature_of, goes_right, node_at, query_value,
    splits_of,
)
from .tallies cimport Tallies, tallies_of

from .nodes import depths

cnp.import_array()

cdef enum:
    ROWS = 16  # go through a tree together: loops over them vectorise, and share the divisions
    WORK_BETWEEN_POLLS = 1 << 20

ROWS_AT_ONCE = ROWS

# One edge of the present path, with z and o of its feature up to and including that edge.
cdef struct Edge:
    double z
    double o[ROWS]
    int32_t feature
    int32_t earlier  # the depth of the feature's previous edge; depth 0 has z = o = 1

cdef struct Visit:
    int32_t node
    int32_t parent
    int32_t depth

cdef struct Path:
    Edge* edges
    double* products   # P: [depth][point][row]
    int32_t* features  # the distinct ones
    int n_features
    int32_t* last_depth  # for each feature of the table
    double* pairs        # where interactions are added, or NULL
    double* slopes       # for those: (o - z) / f, as [feature of the path][point][row]


@cython.final
cdef class Explainer:
    """One tree, checked and ready to explain rows. Any number of threads may share one."""

    cdef Splits splits
    cdef Nodes nodes
    cdef Tallies tallies
    cdef const double* covers
    cdef const double* points
    cdef const double* weights
    cdef Py_ssize_t n_points, n_features, n_classes, depth
    cdef tuple owned

    def __init__(self, splits, tallies, amounts, covers, kinds, int n_classes, points, weights):
        """`amounts` are the values of the tallies' entries. The rule is Gauss's, on [0, 1]."""
        if len(splits.terms):
            raise ValueError("Oblique splits have no single feature.")
        self.owned = splits.feature_kinds(kinds), splits, tallies, amounts, covers, points, weights
        self.splits = splits_of(splits, self.owned[0])
        self.nodes = self.splits.nodes
        self.tallies = tallies_of(tallies, amounts, self.nodes.size)
        self.n_points, self.n_features, self.n_classes = len(points), len(kinds), n_classes
        self.depth = depths(splits.nodes).max()
        self.covers = <double*> data_of(covers, cnp.NPY_FLOAT64, self.nodes.size)
        self.points = <double*> data_of(points, cnp.NPY_FLOAT64, self.n_points)
        self.weights = <double*> data_of(weights, cnp.NPY_FLOAT64, self.n_points)

    cdef inline void extend(
        self, Path* path, Visit visit, const Matrix* X, Py_ssize_t start, int n_rows
    ) noexcept nogil:
        """Add the edge into a node: its feature's factor in P changes from f to f'."""
        cdef WideNode split = node_at(&self.nodes, visit.parent)
        cdef bint is_right = visit.node != visit.parent + <Py_ssize_t> split.offset
        cdef Edge* edge = &path.edges[visit.depth]
        edge.feature = column_of(&self.splits, feature_of(split), X)
        edge.earlier = path.last_depth[edge.feature]
        path.last_depth[edge.feature] = visit.depth
        path.features[path.n_features] = edge.feature
        path.n_features += edge.earlier == 0

        cdef const Edge* before = &path.edges[edge.earlier]
        cdef double cover = self.covers[visit.parent], t, f, z_part, t_part
        cdef double share = self.covers[visit.node] / cover if cover > 0 else 0.5
        cdef double o[ROWS]
        cdef double o_before[ROWS]
        cdef Py_ssize_t point, row
        cdef Query query = Query(X, 0, -1, 0)
        edge.z = before.z * share
        for row in range(n_rows):
            o_before[row] = before.o[row]
            query.row = min(start + row, X.n_rows - 1)
            edge.o[row] = o[row] = before.o[row] * (is_right == goes_right(
                split, self.splits.kinds[feature_of(split)],
                query_value(&self.splits, feature_of(split), &query),
            ))

        cdef double* product = path.products + visit.depth * self.n_points * n_rows
        for point in range(self.n_points):
            t = self.points[point]
            f = before.z * (1 - t) + t  # where o was 1; where it was 0, f' / f is just the share
            z_part, t_part = edge.z * (1 - t) / f, t / f
            for row in range(n_rows):
                product[row] = product[row - self.n_points * n_rows] * (
                    o_before[row] * z_part + o[row] * t_part + (1 - o_before[row]) * share
                )
            product += n_rows

    cdef inline void integrate(
        self, const double* product, double z, double* total, int n_rows
    ) noexcept nogil:
        """The integral of P / (z (1 - t) + t), or of P / (1 - t) if z is negative."""
        cdef double t, weight
        cdef Py_ssize_t point, row
        for row in range(n_rows):
            total[row] = 0
        for point in range(self.n_points):
            t = self.points[point]
            weight = self.weights[point] / (1 - t if z < 0 else z * (1 - t) + t)
            for row in range(n_rows):
                total[row] += weight * product[point * n_rows + row]

    cdef inline void credit(
        self, const Path* path, Visit leaf, double* values, int n_rows
    ) noexcept nogil:
        """Share a leaf's value among the path's features."""
        cdef const double* product = path.products + leaf.depth * self.n_points * n_rows
        cdef int32_t tally = self.tallies.of_node[leaf.node]
        cdef double stopped[ROWS]
        cdef double part[ROWS]
        cdef const int32_t* classes = self.tallies.classes
        cdef double amount
        cdef double* out
        cdef const Edge* edge
        cdef Py_ssize_t i, row, entry
        self.integrate(product, -1, stopped, n_rows)  # where o = 0, (o - z) / f = -1 / (1 - t)
        for i in range(path.n_features):
            edge = &path.edges[path.last_depth[path.features[i]]]
            if n_rows > 1 or edge.o[0]:
                self.integrate(product, edge.z, part, n_rows)
            else:
                part[0] = 0
            for row in range(n_rows):
                part[row] *= edge.o[row] * (1 - edge.z)
                part[row] -= (1 - edge.o[row]) * stopped[row]
            for entry in range(self.tallies.starts[tally], self.tallies.starts[tally + 1]):
                amount = self.tallies.amounts[entry]
                out = values + n_rows * (edge.feature * self.n_classes + classes[entry])
                for row in range(n_rows):
                    out[row] += amount * part[row]

    cdef void credit_pairs(self, const Path* path, Visit leaf, int n_rows) noexcept nogil:
        """Add to one order of each pair of the path's features."""
        cdef Py_ssize_t i, j, point, row, entry, cell, size = self.n_points * n_rows
        cdef const double* product = path.products + leaf.depth * size
        cdef int32_t tally = self.tallies.of_node[leaf.node]
        cdef double part[ROWS]
        cdef double t, passed, stopped
        cdef double* out
        cdef const Edge* edge
        for i in range(path.n_features):
            edge = &path.edges[path.last_depth[path.features[i]]]
            for point in range(self.n_points):
                t, out = self.points[point], path.slopes + i * size + point * n_rows
                passed, stopped = (1 - edge.z) / (edge.z * (1 - t) + t), -1 / (1 - t)
                for row in range(n_rows):
                    out[row] = passed if edge.o[row] else stopped
            for j in range(i):
                for row in range(n_rows):
                    part[row] = 0
                for point in range(self.n_points):
                    t, cell = self.weights[point] / 2, point * n_rows
                    for row in range(n_rows):
                        part[row] += t * product[cell + row] * (
                            path.slopes[i * size + cell + row] * path.slopes[j * size + cell + row]
                        )
                cell = (path.features[i] * self.n_features + path.features[j]) * self.n_classes
                for entry in range(self.tallies.starts[tally], self.tallies.starts[tally + 1]):
                    out = path.pairs + n_rows * (cell + self.tallies.classes[entry])
                    for row in range(n_rows):
                        out[row] += self.tallies.amounts[entry] * part[row]

    cdef inline int walk(
        self, Path* path, Visit* waiting, const Matrix* X, Py_ssize_t start, double* values,
        void* cancel, int n_rows,
    ) except -1 nogil:
        cdef Py_ssize_t child, work = 0, depth = 0, n_waiting = 1
        cdef Visit visit
        waiting[0] = Visit(0, 0, 0)
        while n_waiting:
            n_waiting -= 1
            visit = waiting[n_waiting]
            if visit.depth:
                while depth >= visit.depth:
                    path.last_depth[path.edges[depth].feature] = path.edges[depth].earlier
                    path.n_features -= path.edges[depth].earlier == 0
                    depth -= 1
                self.extend(path, visit, X, start, n_rows)
                depth = visit.depth
            child = visit.node + node_at(&self.nodes, visit.node).offset
            if child == visit.node:
                self.credit(path, visit, values, n_rows)
                if path.pairs != NULL:
                    self.credit_pairs(path, visit, n_rows)
            else:
                waiting[n_waiting] = Visit(child, visit.node, depth + 1)
                waiting[n_waiting + 1] = Visit(child + 1, visit.node, depth + 1)
                n_waiting += 2
            work += path.n_features * self.n_points
            if work > WORK_BETWEEN_POLLS:
                work = 0
                with gil:
                    check_interrupt(<object> cancel)
        return 0

    def add_values(self, X, Py_ssize_t start, values, cancel=None, pairs=None):
        """Add to `values`, features by classes by rows, for the rows from `start` on. It takes
        one row, or ROWS_AT_ONCE. `pairs` has a second axis of features, for interactions."""
        cdef int n_rows = 1 if values.shape[2] == 1 else ROWS
        cdef Matrix matrix = matrix_of(X)
        if matrix.n_features != self.n_features or not 0 <= start < matrix.n_rows:
            raise ValueError("The rows do not fit this tree.")
        cdef double* out = <double*> output_of(
            values, cnp.NPY_FLOAT64, self.n_features * self.n_classes * n_rows
        )
        cdef Py_ssize_t size = self.depth + 2
        cdef double[::1] edges = np.ones(size * sizeof(Edge) // sizeof(double))
        cdef double[::1] products = np.ones(size * self.n_points * ROWS)
        cdef int32_t[::1] features = np.empty(size, np.int32)
        cdef int32_t[::1] waiting = np.empty(3 * size, np.int32)
        cdef int32_t[::1] last_depth = np.zeros(self.n_features, np.int32)
        cdef double[::1] slopes = np.empty(1 if pairs is None else len(products))
        cdef Path path = Path(
            <Edge*> &edges[0], &products[0], &features[0], 0, &last_depth[0], NULL, &slopes[0]
        )
        if pairs is not None:
            path.pairs = <double*> output_of(pairs, cnp.NPY_FLOAT64, self.n_features * values.size)
        check_interrupt(cancel)
        with nogil:
            if n_rows == 1:  # each call is compiled for its constant
                self.walk(&path, <Visit*> &waiting[0], &matrix, start, out, <void*> cancel, 1)
            else:
                self.walk(&path, <Visit*> &waiting[0], &matrix, start, out, <void*> cancel, ROWS)
