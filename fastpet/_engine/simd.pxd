# Cython takes the vector types for numbers and writes their arithmetic as it stands;
# the C compiler then applies it to every lane.

from libc.stdint cimport int32_t, int64_t, uint32_t

cdef extern from "simd.h" nogil:
    ctypedef double Reals
    ctypedef int Ints
    enum:
        REAL_LANES
        INT_LANES

    double lane_of "LANE"(Reals vector, int lane)
    void set_lane(Reals* vector, int lane, double x)
    Reals spread(double x)
    Reals to_reals(const int64_t* address)
    Reals min_reals(Reals a, Reals b)
    Reals max_reals(Reals a, Reals b)
    Reals where_above(Reals a, Reals b, Reals yes, Reals no)
    int lanes_at_least(Reals a, Reals b)

    Ints spread_int(int32_t x)
    Ints load_ints(const int32_t* address)
    void store_ints(int32_t* address, Ints x)
    Ints times(Ints x, int32_t factor)
    Ints min_ints(Ints a, Ints b)
    Ints max_ints(Ints a, Ints b)
    Ints count_if_above(Ints count, Ints a, Ints b)

    int bit_length(uint32_t x)
    void prefetch(const void* address)
    bint cpu_has_avx2()
