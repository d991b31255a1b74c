# Exact path-dependent Shapley values of trees (Lundberg and others, 2020).
#
# For each distinct feature j on the path to a leaf, let z_j be the share of the counted rows that
# the splits on j let through, and o_j be 1 if they let the explained row through, else 0. Shapley's
# weights are beta integrals, so the leaf adds to feature i its value times
#
#     the integral over t in [0, 1] of  s_i(t) P(t),
#     where  f_j = z_j (1 - t) + o_j t,  s_j = (o_j - z_j) / f_j,  and  P = the product of all f_j.
#
# With d features the integrand is a polynomial of degree d - 1, which Gauss's rule with d / 2
# points integrates exactly.
#
# A leaf's s_i is the sum of the changes in it along the path. So let H(t) be the sum of value * P
# over the leaves below an edge. The edge then adds to its feature the integral of H (s' - s), where
# s is before the edge and s' after it. That is one integral for each edge, and not one for each
# leaf and feature.
#
# The interaction of i and j has s_i s_j / 2 in place of s_i. So an edge of i adds to it the
# integral of H (s' - s) s_j / 2, for each other feature j above the edge.

cimport cython
cimport numpy as cnp
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy, memset

import mmap

import numpy as np

from ..arrays cimport Matrix, check_interrupt, data_of, matrix_of, on_a_line, value_at
from ..nodes cimport (
    NUMERIC, Nodes, Splits, WideNode, feature_of, goes_right, left_child, node_at, recode, splits_of
)
from ..tallies cimport Tallies, tallies_of
from ..vectors.vectors cimport *

cnp.import_array()

include "../scratch.pxi"
include "edges.pxi"
include "workspace.pxi"
