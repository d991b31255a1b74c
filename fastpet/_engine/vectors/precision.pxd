# The types whose width depends on the build of the grower; see precision.h.

from libc.stdint cimport int64_t

from .vectors cimport Ints


cdef extern from "precision.h" nogil:
    ctypedef int64_t Amount  # a weight, or a row's part of a sum, as a whole number
    ctypedef double Real
    ctypedef int64_t Cells   # a vector of amounts
    ctypedef double Reals
    enum:
        AMOUNT_BITS  # that a node's amounts may total
        REAL_LANES
        IS_WIDE

    Cells spread_cell "Cells"(Amount x)
    Cells load_cells "load<Cells>"(const Amount* address)
    Cells part_of(Ints x, int part)
    Ints load_low_words(const Amount* address)
    Cells shift_up(Cells x, Cells by)
    Cells dot(Cells a, Cells b)

    Reals spread "Reals"(Real x)
    Reals load_reals "load<Reals>"(const Real* address)
    Reals to_reals(Cells x)
    Reals dot_to_reals(Cells x)
    Reals low_word_to_reals(Cells x)
    Reals rest_of(Amount total, Cells x)
    Reals min_reals "lesser"(Reals a, Reals b)
    Reals max_reals "greater"(Reals a, Reals b)
    Reals where_above(Reals a, Reals b, Reals yes, Reals no)
    Reals split_binary(Reals x, Reals* exponent)
    double lane_of(Reals x, int lane)
    double greatest_lane(Reals x)
    int lanes_at_least(Reals a, Reals b)
