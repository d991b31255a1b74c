# The grower. To follow one node from its rows to its split, start at `split_node` in splitting.pxi:
#
#   criteria/     describe the node's rows as sums, and give the gain of a split from its sums
#   candidates/   draw the features to try, and lay out the node's codes of them
#   search/       find each candidate's best split, and keep the best of all
#   splitting.pxi partitions the rows, and tree.pxi repeats all that for a whole tree

cimport cython
cimport numpy as cnp
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.ref cimport PyObject
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, ceil, fabs, floor, frexp, ldexp, log, nextafterf, sqrt
from libc.stdint cimport INT32_MAX, int8_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from ..arrays cimport (
    Field, Matrix, check_interrupt, data_of, find_sorted, matrix_of, on_a_line, parts, stored_value,
    value_at,
)
from ..nodes cimport BY_LEVEL, BY_SUBSET, MAX_SUBSET_LEVELS, NUMERIC, Term, term_value, test_of
from ..splitmix cimport random_below, random_bits, random_unit, scramble
from ..vectors.simd cimport (
    BATCH, CODE_ROWS, INT_LANES, MAX_BINS, PARTED_ROWS, REAL_LANES, SIFTED_SPARE, Codes, Extremes,
    Ints, Parting, Picker, Reals, Totals, add_unless_above, aim_picker, bit_length, count_if_above,
    draw_thresholds, fetch_keys, greatest_key, highest_bit, lane_of, lanes_at_least, least_key,
    load_codes, load_ints, load_totals, lowest_bit, max_codes, max_reals, min_codes, min_reals,
    minus, part_rows, pick, prefetch, repeat_row, sift_marked, sift_promising, split_binary, spread,
    spread_code, spread_int, start_extremes, start_parting, store_codes, store_first_row,
    store_ints, store_totals, swap_rows, times, to_reals, where_above, where_at_least,
    add_small_unless_above,
)

from ..nodes import TERM

include "state.pxi"

include "criteria/criterion.pxi"
include "criteria/monotonic.pxi"
include "criteria/scan.pxi"
include "criteria/logarithms.pxi"
include "criteria/classes.pxi"
include "criteria/gini.pxi"
include "criteria/entropy.pxi"
include "criteria/squared_error.pxi"
include "criteria/poisson.pxi"
include "criteria/absolute_error.pxi"
include "criteria/log_rank.pxi"

include "search/best.pxi"
include "search/sweep.pxi"
include "search/masked.pxi"
include "search/histogram.pxi"
include "search/random.pxi"
include "search/categories.pxi"

include "candidates/orders.pxi"
include "candidates/dense.pxi"
include "candidates/sparse.pxi"
include "candidates/oblique.pxi"

include "splitting.pxi"
include "tree.pxi"
include "workspace.pxi"

cnp.import_array()
tabulate_xlogx()
