# The grower. To follow one node from its rows to its split, start at `split_node` in splitting.pxi:
#
#   criteria/    describe the node's rows as sums, and give the gain of a split from its sums
#   candidates/  draw the features to try, and lay out the node's codes of them
#   search/      choose a method, find each candidate's best split, and keep the best of all
#   histogram/   the main method, for eight features at once
#
# partition.pxi then moves the rows, and tree.pxi repeats all that for a whole tree.

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, ceil, fabs, floor, log, sqrt
from libc.stdint cimport (
    INT32_MAX, INT32_MIN, int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy, memset
from libcpp.algorithm cimport lower_bound, sort
from libcpp.utility cimport pair

import mmap

import numpy as np

from ..arrays cimport (
    Field, Matrix, check_interrupt, copy_of, data_of, find_sorted, matrix_of, new_array, on_a_line,
    parts, stored_value, value_at,
)
from ..draws cimport count_in_bytes, count_into
from ..filling cimport Filler, Placer
from ..floats cimport exponent_of, power_of_two, round_down, round_up
from ..nodes cimport (
    BY_LEVEL, BY_SUBSET, MAX_SUBSET_LEVELS, NUMERIC, Nodes, Term, array_of, pack_into, term_value,
    test_of,
)
from ..splitmix cimport random_below, random_bits, random_unit, scramble
from ..vectors.precision cimport *
from ..vectors.scalars cimport highest_bit, lowest_bit, prefetch
from ..vectors.vectors cimport *

from ..nodes import TERM
from ..ranks import FIELD

include "../scratch.pxi"
include "state.pxi"

include "criteria/criterion.pxi"
include "criteria/monotonic.pxi"
include "criteria/scan.pxi"
include "criteria/logarithms.pxi"
include "criteria/classes.pxi"
include "criteria/gini.pxi"
include "criteria/packed_gini.pxi"
include "criteria/entropy.pxi"
include "criteria/squared_error.pxi"
include "criteria/poisson.pxi"
include "criteria/absolute_error.pxi"
include "criteria/log_rank.pxi"
include "criteria/effect.pxi"

include "histogram/bins.pxi"
include "histogram/filling.pxi"
include "histogram/masks.pxi"
include "histogram/scoring.pxi"
include "histogram/refining.pxi"

include "search/methods.pxi"
include "search/best.pxi"
include "search/sweep.pxi"
include "search/random.pxi"
include "search/categories.pxi"
include "search/sampling.pxi"

include "candidates/drawing.pxi"
include "candidates/gathering.pxi"
include "candidates/orders.pxi"
include "candidates/sparse.pxi"
include "candidates/oblique.pxi"

include "partition.pxi"
include "splitting.pxi"
include "bag.pxi"
include "tree.pxi"
include "writing.pxi"
include "workspace.pxi"

cnp.import_array()
tabulate_xlogx()
