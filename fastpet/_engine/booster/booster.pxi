# Grows the trees of gradient boosting, on bins that are fixed once.
#
# A node's histogram holds, for each bin of each feature, the sums of its rows' gradients and
# curvatures. The smaller child's is built from its rows, and the larger's is the parent's less
# that. The sums are whole numbers, and so the same in any order and on any number of threads.
#
#     slopes.pxi     the losses' gradients and curvatures
#     losses.pxi     their values
#     team.pxi       shares trees, nodes and tasks among threads
#     rows.pxi       rounds the gradients, and moves each node's rows to its children
#     histogram.pxi  builds and subtracts histograms
#     search.pxi     finds a node's best split
#     splitting.pxi  splits one node
#     growth.pxi     makes the best splits first
#     sampling.pxi   draws a sample to grow a tree on
#     filling.pxi    fills such a tree's leaves from all rows
#     leaves.pxi     other ways to fill the leaves: by quantiles, or for several scores

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY, NAN, copysign, fabs, isfinite
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.stdlib cimport llabs
from libc.string cimport memchr, memcpy, memset
from libcpp.algorithm cimport merge, pop_heap, push_heap, sort
from libcpp.atomic cimport atomic
from libcpp.utility cimport pair

import mmap

import numpy as np

from ..arrays cimport (
    Matrix, check_interrupt, copy_of, data_of, matrix_of, on_a_line, output_of, parts, value_t
)
from ..floats cimport exp_of, exponent_of, power_of_two
from ..splitmix cimport random_below, scramble
from ..vectors.scalars cimport highest_bit, prefetch
from ..vectors.vectors cimport *

include "../scratch.pxi"
include "../byte_hops.pxi"
include "slopes.pxi"
include "losses.pxi"
include "state.pxi"
include "team.pxi"
include "rows.pxi"
include "histogram.pxi"
include "search.pxi"
include "splitting.pxi"
include "growth.pxi"
include "sampling.pxi"
include "filling.pxi"
include "leaves.pxi"
include "memory.pxi"
include "workspace.pxi"
include "binning.pxi"

cnp.import_array()
