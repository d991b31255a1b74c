cimport numpy as cnp
from libc.stdint cimport uint8_t

from .common cimport Matrix, NarrowNode, Term, WideNode, goes_right, term_value, value_at

# A tree's nodes in either width, for code that is not hot enough to be compiled for both.
cdef struct Nodes:
    const void* data
    Py_ssize_t size
    bint narrow

cdef Nodes nodes_of(cnp.ndarray array) except *


cdef inline WideNode node_at(const Nodes* nodes, Py_ssize_t index) noexcept nogil:
    if not nodes.narrow:
        return (<const WideNode*> nodes.data)[index]
    cdef NarrowNode node = (<const NarrowNode*> nodes.data)[index]
    return WideNode(node.threshold, node.test, node.offset)


cdef inline Py_ssize_t left_child(const Nodes* nodes, Py_ssize_t index) noexcept nogil:
    """The right child comes next. A leaf returns itself."""
    return index + node_at(nodes, index).offset


# A row of a table, in which one feature may take its value from another row.
cdef struct Query:
    const Matrix* X
    const uint8_t* kinds
    Py_ssize_t row
    Py_ssize_t swapped  # that feature, or -1
    Py_ssize_t donor


cdef inline double query_value(const Query* query, Py_ssize_t feature) noexcept nogil:
    return value_at(query.X, query.donor if feature == query.swapped else query.row, feature)


cdef inline Py_ssize_t next_node(
    const Nodes* nodes, const Term* terms, int n_terms, Py_ssize_t index, const Query* query
) noexcept nogil:
    """One step down from a split. Features past the table's are linear combinations."""
    cdef WideNode node = node_at(nodes, index)
    cdef Py_ssize_t i, feature = node.test >> 1
    cdef double x = 0
    if feature < query.X.n_features:
        return index + node.offset + goes_right(
            query_value(query, feature), node.threshold, query.kinds[feature], node.test & 1
        )
    terms += (feature - query.X.n_features) * n_terms
    for i in range(n_terms):
        x += term_value(&terms[i], query_value(query, terms[i].feature))
    return index + node.offset + (x > node.threshold)


cdef inline Py_ssize_t leaf_below(
    const Nodes* nodes, const Term* terms, int n_terms, Py_ssize_t index, const Query* query
) noexcept nogil:
    while node_at(nodes, index).offset:
        index = next_node(nodes, terms, n_terms, index, query)
    return index
