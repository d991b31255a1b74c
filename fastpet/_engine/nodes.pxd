cimport numpy as cnp

from .common cimport NarrowNode, WideNode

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
