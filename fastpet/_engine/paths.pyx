"""The nodes on rows' ways down the trees, for `decision_path`."""

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t

import numpy as np

from .nodes import depths, parents

cnp.import_array()

ctypedef fused index_t:
    int32_t
    int64_t

cdef enum:
    ROWS = 256  # go up a tree together, so that their loads overlap


@cython.final
cdef class Paths:
    """Of some trees, whose nodes are numbered in one sequence."""

    cdef const int64_t[::1] firsts
    cdef const int32_t[::1] depths
    cdef const int32_t[::1] parents

    def __init__(self, trees):
        self.firsts = np.cumsum([0, *map(len, trees)], dtype=np.int64)
        self.depths = np.concatenate([depths(nodes) for nodes in trees])
        self.parents = np.concatenate([parents(nodes) for nodes in trees])

    def lengths(self, const cnp.npy_intp[:, ::1] leaves):
        """For each row, the nodes on its ways down all trees."""
        totals = np.zeros(leaves.shape[0], np.int64)
        cdef int64_t[::1] total = totals
        cdef Py_ssize_t tree, row, first, size
        if leaves.shape[1] != self.firsts.shape[0] - 1:
            raise ValueError("The leaves are not of these trees.")
        with nogil:
            for tree in range(leaves.shape[1]):  # one at a time, to find its depths in the cache
                first, size = self.firsts[tree], self.firsts[tree + 1] - self.firsts[tree]
                for row in range(leaves.shape[0]):
                    if not 0 <= leaves[row, tree] < size:
                        raise ValueError("A leaf is out of range.")
                    total[row] += self.depths[first + leaves[row, tree]] + 1
        return totals

    def write(self, const cnp.npy_intp[:, ::1] leaves, visited):
        """List those nodes row by row."""
        starts = np.append(0, np.cumsum(self.lengths(leaves)))
        if len(visited) != starts[len(leaves)]:
            raise ValueError("The output does not fit the paths.")
        if visited.dtype == np.int32:
            write_paths[int32_t](self, leaves, starts, visited)
        else:
            write_paths[int64_t](self, leaves, starts, visited)


cdef write_paths(
    Paths paths, const cnp.npy_intp[:, ::1] leaves, int64_t[::1] places, index_t[::1] visited
):
    cdef int32_t nodes[ROWS]
    cdef index_t* ends[ROWS]
    cdef const int32_t* parent
    cdef Py_ssize_t part, tree, row, first, count, kept, i
    with nogil:
        for part in range((leaves.shape[0] + ROWS - 1) // ROWS):
            for tree in range(leaves.shape[1]):
                first, count = paths.firsts[tree], min(leaves.shape[0] - part * ROWS, ROWS)
                parent = &paths.parents[first]
                for i in range(count):
                    row = part * ROWS + i
                    nodes[i] = leaves[row, tree]
                    places[row] += paths.depths[first + nodes[i]] + 1
                    ends[i] = &visited[places[row] - 1]
                while count:  # a step up for every row, with no branch on its depth
                    kept = 0
                    for i in range(count):
                        ends[i][0] = first + nodes[i]
                        nodes[kept], ends[kept], kept = (
                            parent[nodes[i]], ends[i] - 1, kept + (nodes[i] > 0)
                        )
                    count = kept
