# Route rows to leaves, and add up what the leaves hold. Compiled once for each instruction set.
#
# The trees go in groups that fit the second-level cache, and the rows stream past each group.
# A few rows go through many trees at once. Either way each row's trees are added in order.
# To follow a call, start at `run_block` in blocks.pxi.

cimport cython
cimport numpy as cnp
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN
from libc.stdint cimport INT32_MAX, UINT16_MAX, int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

import numpy as np

from ..arrays cimport (
    Matrix, check_interrupt, data_of, matrix_of, on_a_line, output_of, parts, stored_value, value_t,
)
from ..filling cimport Placer
from ..floats cimport round_down, round_up
from ..nodes cimport (
    BY_LEVEL, BY_SUBSET, MAX_SUBSET_LEVELS, NUMERIC, NarrowNode, Nodes, Query, Recoding, Splits,
    WideNode, feature_of, goes_right, left_child, next_node, node_at, node_t, nodes_of, recode,
    splits_of,
)
from ..tallies cimport Tallies, tallies_of
from ..vectors.scalars cimport add_if_above, level_of, prefetch
from ..vectors.vectors cimport *

from ..nodes import NARROW, WIDE

cnp.import_array()

cdef enum:
    LANES = 8                # rows in a vector
    TILE_BITS = 8
    TILE = 1 << TILE_BITS    # rows
    CURSORS = 128            # without tiles: they and their rows stay in the first-level cache
    GROUP_NODES = 1 << 15    # with their tallies, about half of a second-level cache
    BLOCK_BYTES = 1 << 23    # of sums or of tiles
    SPREAD_BYTES = 1 << 21   # of sparse rows, spread out without tiles
    BLOCK_ROWS = 1 << 16
    FEATURES_PER_TREE = 16   # past this, making tiles costs more than it saves
    RECODED_WORTH = 8        # times as many, where a tree with recodings would go row by row
    WIDEST_TILE = 1 << 15    # features
    STEPS_BETWEEN_POLLS = 1 << 26

include "descent.pxi"
include "lanes.pxi"
include "adding.pxi"
include "tiles.pxi"
include "trunk.pxi"
include "blocks.pxi"
include "../byte_hops.pxi"
include "bytes.pxi"
include "byte_layout.pxi"
include "workspace.pxi"
include "placing.pxi"
