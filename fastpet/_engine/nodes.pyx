"""Pack a tree's nodes, and answer questions about its shape.

Children come after their parent, so a pass forwards goes down the tree and a pass backwards up.
"""

cimport numpy as cnp
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, fabs
from libc.stdint cimport UINT16_MAX, int32_t, uint8_t, uint32_t
from libc.string cimport memchr

import numpy as np

from .arrays cimport copy_of, data_of, output_of

cnp.import_array()

NARROW = np.dtype([("threshold", "f4"), ("test", "u2"), ("offset", "u2")], align=True)
WIDE = np.dtype([("threshold", "f8"), ("test", "u4"), ("offset", "u4")], align=True)
TERM = np.dtype(
    [("coefficient", "f8"), ("centre", "f8"), ("feature", "i4"), ("is_level", "i4")], align=True
)
RECODING = np.dtype([("column", "i4"), ("kind", "i4"), ("start", "i4"), ("size", "i4")])
NO_KINDS = np.empty(0, np.uint8)


cdef Nodes nodes_of(cnp.ndarray array) except *:
    cdef void* data = data_of(array, cnp.NPY_VOID, len(array))
    if <size_t> data & 7 or (array.dtype is not NARROW and array.dtype not in (NARROW, WIDE)):
        raise ValueError("Expected an aligned array of nodes.")
    return Nodes(data, len(array), cnp.PyArray_ITEMSIZE(array) == sizeof(NarrowNode))


cdef Splits splits_of(splits, kinds) except *:
    """View a tree's splits, as _model/splits.py holds them, with its `feature_kinds`. The caller
    keeps both alive."""
    return Splits(
        nodes_of(splits.nodes),
        <uint8_t*> data_of(kinds, cnp.NPY_UINT8, len(kinds)),
        <Recoding*> data_of(splits.recodings, cnp.NPY_VOID, len(splits.recodings)),
        <float*> data_of(splits.recoded, cnp.NPY_FLOAT32, len(splits.recoded)),
        len(splits.recodings),
        <Term*> data_of(splits.terms, cnp.NPY_VOID, splits.terms.size),
        splits.terms.shape[1],
    )


cdef void write_nodes(
    node_t* nodes, Py_ssize_t n_nodes,
    const uint8_t* is_split, const uint32_t* tests, const double* thresholds,
) noexcept nogil:
    cdef Py_ssize_t node, split = 0
    cdef node_t leaf
    cdef node_t* target
    cdef node_t unused
    leaf.threshold, leaf.test, leaf.offset = INFINITY, 0, 0
    for node in range(n_nodes):
        nodes[node] = leaf
        if 2 * split + 1 < n_nodes:  # unlike a branch on `is_split`, this is predictable
            target = &nodes[node] if is_split[node] else &unused
            target.threshold, target.test = thresholds[split], tests[split]
            target.offset = 2 * split + 1 - node
            split += is_split[node] != 0


cdef Nodes pack_into(
    void* room, Py_ssize_t n_splits, const uint8_t* is_split, const uint32_t* tests,
    const double* thresholds,
) noexcept nogil:
    """`pack`, into room for wide nodes. The result has no data if the arrays are not a tree's."""
    cdef Py_ssize_t node, split, n_nodes = 2 * n_splits + 1, found = 0
    cdef bint narrow = True, connected = True
    cdef double size
    for node in range(n_nodes):
        connected &= node <= 2 * found
        narrow &= 2 * found + 1 - node <= UINT16_MAX
        found += is_split[node] != 0
    if not connected or found != n_splits:
        return Nodes(NULL, 0, False)
    for split in range(n_splits):
        size = fabs(thresholds[split])
        narrow &= tests[split] <= UINT16_MAX and (
            size == INFINITY or (size <= FLT_MAX and <float> size == size)
        )
    if narrow:
        write_nodes(<NarrowNode*> room, n_nodes, is_split, tests, thresholds)
    else:
        write_nodes(<WideNode*> room, n_nodes, is_split, tests, thresholds)
    return Nodes(room, n_nodes, narrow)


cdef cnp.ndarray array_of(Nodes nodes):
    if nodes.data == NULL:
        raise ValueError("The nodes do not form a tree.")
    return copy_of(nodes.data, nodes.size, NARROW if nodes.narrow else WIDE)


def pack(is_split, tests, thresholds):
    """Nodes from plain arrays in breadth-first order: 8 bytes each if all fit, otherwise 16.

    The children of split number s are nodes 2s + 1 and 2s + 2, so the order implies the shape.
    """
    cdef Py_ssize_t n_splits = len(is_split) // 2
    room = np.empty(2 * n_splits + 1, WIDE)
    return array_of(pack_into(
        cnp.PyArray_DATA(room), n_splits,
        <uint8_t*> data_of(is_split, cnp.NPY_BOOL, 2 * n_splits + 1),
        <uint32_t*> data_of(tests, cnp.NPY_UINT32, n_splits),
        <double*> data_of(thresholds, cnp.NPY_FLOAT64, n_splits),
    ))


def mark_columns(splits, is_read):
    """Set a mask for each of the table's columns that a tree reads."""
    cdef Splits tree = splits_of(splits, NO_KINDS)
    cdef size_t feature, n_columns = len(is_read)
    cdef uint8_t* marks = <uint8_t*> output_of(is_read, cnp.NPY_BOOL, n_columns)
    cdef Py_ssize_t i
    for i in range(tree.nodes.size):
        feature = feature_of(node_at(&tree.nodes, i))
        if feature < n_columns:
            marks[feature] |= left_child(&tree.nodes, i) != i
        if i % 1024 == 0 and not memchr(marks, 0, n_columns):  # a large tree soon has them all
            return
    for i in range(tree.n_recodings):
        if <size_t> tree.recodings[i].column < n_columns:
            marks[tree.recodings[i].column] = True
    for i in range(splits.terms.size):
        if <size_t> tree.terms[i].feature < n_columns:
            marks[tree.terms[i].feature] = True


def depths(nodes):
    cdef Nodes tree = nodes_of(nodes)
    result = np.zeros(tree.size, np.int32)
    cdef int32_t* depth = <int32_t*> output_of(result, cnp.NPY_INT32, tree.size)
    cdef Py_ssize_t node, child
    for node in range(tree.size):
        child = left_child(&tree, node)
        if child != node:
            depth[child] = depth[child + 1] = depth[node] + 1
    return result


def parents(nodes):
    """The root's is -1."""
    cdef Nodes tree = nodes_of(nodes)
    result = np.full(tree.size, -1, np.int32)
    cdef int32_t* parent = <int32_t*> output_of(result, cnp.NPY_INT32, tree.size)
    cdef Py_ssize_t node, child
    for node in range(tree.size):
        child = left_child(&tree, node)
        if child != node:
            parent[child] = parent[child + 1] = node
    return result


def sum_upwards(nodes, leaf_values, bint keeps_own=False):
    """Give each split the sum of its children's values, and if asked of its own too."""
    cdef Nodes tree = nodes_of(nodes)
    result = np.array(leaf_values, np.float64)
    cdef double* total = <double*> output_of(result, cnp.NPY_FLOAT64, tree.size)
    cdef Py_ssize_t node, child
    for node in reversed(range(tree.size)):
        child = left_child(&tree, node)
        if child != node:
            total[node] = total[child] + total[child + 1] + (total[node] if keeps_own else 0)
    return result


def nearest_marked(nodes, marked):
    """For each node, itself or its nearest ancestor that is marked; -1 if there is none."""
    cdef Nodes tree = nodes_of(nodes)
    cdef const uint8_t* is_marked = <uint8_t*> data_of(marked, cnp.NPY_BOOL, tree.size)
    result = np.full(tree.size, -1, np.int32)
    cdef int32_t* nearest = <int32_t*> output_of(result, cnp.NPY_INT32, tree.size)
    cdef Py_ssize_t node, child
    for node in range(tree.size):
        if is_marked[node]:
            nearest[node] = node
        child = left_child(&tree, node)
        if child != node:
            nearest[child] = nearest[child + 1] = nearest[node]
    return result


def leaf_spans(nodes):
    """Number the leaves from left to right. A node covers those from `first` to before `stop`."""
    cdef Nodes tree = nodes_of(nodes)
    firsts, stops = np.zeros(tree.size, np.int32), np.empty(tree.size, np.int32)
    cdef int32_t* first = <int32_t*> output_of(firsts, cnp.NPY_INT32, tree.size)
    cdef int32_t* stop = <int32_t*> output_of(stops, cnp.NPY_INT32, tree.size)
    cdef Py_ssize_t node, child
    with nogil:
        for node in reversed(range(tree.size)):  # at first, each node's number of leaves
            child = left_child(&tree, node)
            stop[node] = 1 if child == node else stop[child] + stop[child + 1]
        for node in range(tree.size):
            child = left_child(&tree, node)
            if child != node:
                first[child], first[child + 1] = first[node], first[node] + stop[child]
            stop[node] += first[node]
    return firsts, stops


def clip_in_order(nodes, directions, values):
    """The nodes' values, kept within bounds that pass down the tree. Where a split's direction is
    1, nothing on its left may exceed the mean of its children, and nothing on its right fall
    short of it; where it is -1, the reverse."""
    cdef Nodes tree = nodes_of(nodes)
    cdef const cnp.int8_t* direction = <cnp.int8_t*> data_of(directions, cnp.NPY_INT8, tree.size)
    result = np.array(values, np.float64)
    cdef double* value = <double*> output_of(result, cnp.NPY_FLOAT64, tree.size)
    cdef double[::1] low = np.full(tree.size, -np.inf), high = np.full(tree.size, np.inf)
    cdef Py_ssize_t node, child, side
    cdef double middle
    with nogil:
        for node in range(tree.size):
            value[node] = min(max(value[node], low[node]), high[node])
            child = left_child(&tree, node)
            if child == node:
                continue
            middle = 0
            for side in range(child, child + 2):
                low[side], high[side] = low[node], high[node]
                middle += min(max(value[side], low[node]), high[node])
            if direction[node]:
                high[child + (direction[node] < 0)] = middle / 2
                low[child + (direction[node] > 0)] = middle / 2
    return result
