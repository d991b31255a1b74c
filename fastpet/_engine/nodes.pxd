# What a node is, and how a row passes it. Kernels decode nodes through this file alone, except
# that router/descent.pxi and router/lanes.pxi restate `goes_right` without branches.

cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t

from .arrays cimport Matrix, value_at

# How a feature splits, and what a node's threshold then holds.
cdef enum:
    NUMERIC = 0    # x <= threshold goes left
    BY_SUBSET = 1  # bit `level` of the threshold is set where that level goes left
    BY_LEVEL = 2   # the level equal to the threshold goes left
    MAX_SUBSET_LEVELS = 10

# Nodes lie in breadth-first order, siblings side by side. A leaf has offset 0, test 0 and an
# infinite threshold, so that a step from it leads back to it.
cdef struct NarrowNode:
    float threshold
    uint16_t test    # 2 * feature, plus 1 if missing values go right
    uint16_t offset  # from this node to its left child

cdef struct WideNode:
    double threshold
    uint32_t test
    uint32_t offset

ctypedef fused node_t:
    NarrowNode
    WideNode

# One term of an oblique split's linear combination.
cdef struct Term:
    double coefficient
    double centre     # the feature's mean, or the level that a category is compared with
    int32_t feature
    int32_t is_level

# A tree's nodes in either width, for code that is not hot enough to be compiled for both.
cdef struct Nodes:
    const void* data
    Py_ssize_t size
    bint narrow

# A feature that looks a categorical column's level up in a table of the tree's own.
cdef struct Recoding:
    int32_t column
    int32_t kind
    int32_t start  # of its table, whose last value is for a missing level
    int32_t size

# All that decides a row's way down one tree. Its features are the table's columns, then its
# recodings, and then its linear combinations.
cdef struct Splits:
    Nodes nodes
    const uint8_t* kinds  # of the columns and the recodings
    const Recoding* recodings
    const float* recoded
    int n_recodings
    const Term* terms
    int n_terms           # in each combination

# A row of a table, in which one column may take its value from another row.
cdef struct Query:
    const Matrix* X
    Py_ssize_t row
    Py_ssize_t swapped  # that column, or -1
    Py_ssize_t donor

cdef Nodes nodes_of(cnp.ndarray array) except *
cdef Splits splits_of(splits, kinds) except *
cdef Nodes pack_into(
    void* room, Py_ssize_t n_splits, const uint8_t* is_split, const uint32_t* tests,
    const double* thresholds,
) noexcept nogil
cdef cnp.ndarray array_of(Nodes nodes)


cdef inline uint32_t test_of(int feature, bint missing_right) noexcept nogil:
    return 2U * feature + missing_right


cdef inline Py_ssize_t feature_of(WideNode node) noexcept nogil:
    return node.test >> 1


cdef inline WideNode node_at(const Nodes* nodes, Py_ssize_t index) noexcept nogil:
    if not nodes.narrow:
        return (<const WideNode*> nodes.data)[index]
    cdef NarrowNode node = (<const NarrowNode*> nodes.data)[index]
    return WideNode(node.threshold, node.test, node.offset)


cdef inline Py_ssize_t left_child(const Nodes* nodes, Py_ssize_t index) noexcept nogil:
    """The right child comes next. A leaf returns itself."""
    return index + node_at(nodes, index).offset


cdef inline bint goes_right(WideNode node, int kind, double x) noexcept nogil:
    """The meaning of a split."""
    if x != x:
        return node.test & 1
    if kind == BY_SUBSET:
        return not (<int> node.threshold >> <int> x) & 1
    if kind == BY_LEVEL:
        return x != node.threshold
    return x > node.threshold


cdef inline double term_value(const Term* term, double x) noexcept nogil:
    if x != x:
        return 0
    if term.is_level:
        return term.coefficient * (x == term.centre)
    return term.coefficient * (x - term.centre)


cdef inline float recode(const Splits* tree, const Recoding* recoding, double x) noexcept nogil:
    cdef int32_t last = recoding.size - 1
    return tree.recoded[recoding.start + (<int32_t> x if 0 <= x < last else last)]


cdef inline Py_ssize_t column_of(
    const Splits* tree, Py_ssize_t feature, const Matrix* X
) noexcept nogil:
    return feature if feature < X.n_features else tree.recodings[feature - X.n_features].column


cdef inline double query_value(
    const Splits* tree, Py_ssize_t feature, const Query* query
) noexcept nogil:
    """Of a column or a recoding."""
    cdef Py_ssize_t column = column_of(tree, feature, query.X)
    cdef double x = value_at(query.X, query.donor if column == query.swapped else query.row, column)
    if column == feature:
        return x
    return recode(tree, &tree.recodings[feature - query.X.n_features], x)


cdef inline const Term* terms_at(
    const Splits* tree, Py_ssize_t feature, const Query* query
) noexcept nogil:
    """The terms of a feature that is a combination, and otherwise NULL."""
    feature -= query.X.n_features + tree.n_recodings
    return tree.terms + feature * tree.n_terms if feature >= 0 else NULL


cdef inline Py_ssize_t next_node(
    const Splits* tree, Py_ssize_t index, const Query* query
) noexcept nogil:
    """One step down from a split."""
    cdef WideNode node = node_at(&tree.nodes, index)
    cdef Py_ssize_t i, feature = feature_of(node)
    cdef const Term* terms = terms_at(tree, feature, query)
    cdef double x = 0
    index += node.offset
    if terms == NULL:
        return index + goes_right(node, tree.kinds[feature], query_value(tree, feature, query))
    for i in range(tree.n_terms):
        x += term_value(&terms[i], query_value(tree, terms[i].feature, query))
    return index + (x > node.threshold)


cdef inline Py_ssize_t leaf_below(
    const Splits* tree, Py_ssize_t index, const Query* query
) noexcept nogil:
    while node_at(&tree.nodes, index).offset:
        index = next_node(tree, index, query)
    return index
