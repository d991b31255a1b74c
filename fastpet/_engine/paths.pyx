"""The nodes on rows' ways down the trees, for `decision_path`."""

cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

import numpy as np

from .nodes import depths, parents

cnp.import_array()

ctypedef fused index_t:
    int32_t
    int64_t

cdef enum:
    ROWS = 512  # go up a tree together, so that their loads overlap and their output stays in cache


def lengths(trees, const cnp.npy_intp[:, ::1] leaves):
    """For each row, the nodes on its ways down all trees, given as their arrays of nodes."""
    totals = np.zeros(leaves.shape[0], np.int64)
    cdef int64_t[::1] total = totals
    cdef const int32_t[::1] depth
    cdef Py_ssize_t tree, row
    for tree, nodes in zip(range(leaves.shape[1]), trees, strict=True):
        depth = depths(nodes)
        for row in range(leaves.shape[0]):
            if not 0 <= leaves[row, tree] < depth.shape[0]:
                raise ValueError("A leaf is out of range.")
            total[row] += depth[leaves[row, tree]] + 1
    return totals


def write(trees, const cnp.npy_intp[:, ::1] leaves, index_t[::1] visited):
    """List those nodes row by row, numbering all trees' nodes in one sequence."""
    ends = np.cumsum(lengths(trees, leaves))
    if visited.shape[0] != ends[len(ends) - 1:].sum():
        raise ValueError("The output does not fit the paths.")
    cdef int64_t[::1] place = ends
    cdef const int64_t[::1] firsts = np.cumsum([0, *map(len, trees)], dtype=np.int64)
    cdef const int32_t[::1] parent = np.concatenate([parents(nodes) for nodes in trees])
    cdef Py_ssize_t part, tree, row, node, at, first
    with nogil:
        for part in range((leaves.shape[0] + ROWS - 1) // ROWS):
            for tree in reversed(range(leaves.shape[1])):
                first = firsts[tree]
                for row in range(part * ROWS, min((part + 1) * ROWS, leaves.shape[0])):
                    node, at = leaves[row, tree], place[row]
                    while node >= 0:
                        at -= 1
                        visited[at], node = first + node, parent[first + node]
                    place[row] = at
