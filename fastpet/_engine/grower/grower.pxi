# The grower, compiled once for each instruction set. Its parts, from the bottom up:

cimport cython
cimport numpy as cnp
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.ref cimport PyObject
from libc.float cimport DBL_MAX
from libc.math cimport INFINITY, NAN, ceil, fabs, floor, frexp, ldexp, log, nextafterf
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

import numpy as np

from .common cimport (
    BY_SUBSET, MAX_SUBSET_LEVELS, NUMERIC, Field, Matrix, Term, check_interrupt, data_of,
    find_sorted, matrix_of, on_a_line, parts, random_below, random_bits, random_unit, scramble,
    stored_value, term_value, value_at,
)
from .simd cimport (
    BATCH, CODE_ROWS, INT_LANES, MAX_BINS, PARTED_ROWS, REAL_LANES, SIFTED_SPARE, Codes, Ints,
    Parting, Picker, Reals, aim_picker, bit_length, count_if_above, greatest_key, lane_of,
    lanes_at_least, least_key, load_codes, load_ints, max_codes, max_reals, min_codes, min_reals,
    minus, part_rows, pick, prefetch, repeat_row, sift_marked, sift_promising, split_binary, spread,
    spread_code, spread_int, start_parting, store_codes, store_first_row, store_ints, swap_rows,
    times, to_reals, where_above,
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
