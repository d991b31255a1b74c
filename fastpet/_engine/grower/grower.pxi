# The grower, compiled once for each instruction set. Its parts, from the bottom up:

cimport cython
cimport numpy as cnp
from cpython.ref cimport PyObject
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, ceil, fabs, floor, frexp, ldexp, log, nextafterf
from libc.stdint cimport (
    INT32_MAX, UINT64_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t,
)
from libc.string cimport memcpy, memset

import numpy as np

from .common cimport (
    BY_SUBSET, MAX_SUBSET_LEVELS, NUMERIC, Field, Matrix, Term, check_interrupt, data_of,
    find_sorted, matrix_of, on_a_line, parts, random_below, random_bits, random_unit, scramble,
    stored_value, term_value, value_at,
)
from .simd cimport (
    INT_LANES, REAL_LANES, Ints, Picker, Reals, aim_picker, bit_length, copy_16_bytes_twice,
    count_if_above, lane_of, lanes_at_least, load_ints, lowest_bit, max_ints, max_reals, min_ints,
    min_reals, pick, prefetch, split_binary, spread, spread_int, store_ints, times, to_reals,
    where_above,
)

from .nodes import TERM

include "state.pxi"
include "gain.pxi"
include "sweep.pxi"
include "histogram.pxi"
include "scan.pxi"
include "categories.pxi"
include "dense.pxi"
include "sparse.pxi"
include "oblique.pxi"
include "splitting.pxi"
include "tree.pxi"
include "workspace.pxi"

cnp.import_array()
tabulate_xlogx()
