# Cython takes the vector types for numbers and writes their arithmetic as it stands;
# the C compiler then applies it to every lane.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

cdef extern from "simd.h" nogil:
    ctypedef double Reals
    ctypedef float Singles
    ctypedef int Ints
    enum:
        REAL_LANES
        INT_LANES

    double lane_of "LANE"(Reals vector, int lane)
    Reals split_binary(Reals x, Reals* exponent)
    Reals spread(double x)
    Reals to_reals(const int64_t* address)
    Reals min_reals(Reals a, Reals b)
    Reals max_reals(Reals a, Reals b)
    Reals where_above(Reals a, Reals b, Reals yes, Reals no)
    int lanes_at_least(Reals a, Reals b)
    Reals move_reals(Reals at, double source, Reals x, double threshold, double target)
    Singles move_singles(Singles at, float source, Singles x, float threshold, float target)
    Singles spread_single(float x)

    Ints spread_int(int32_t x)
    Ints counting_from(uint32_t first)
    Ints load_ints(const void* address)
    void store_ints(void* address, Ints x)
    Ints times(Ints x, int32_t factor)
    Ints min_ints(Ints a, Ints b)
    Ints max_ints(Ints a, Ints b)
    Ints count_if_above(Ints count, Ints a, Ints b)

    ctypedef struct Picker:
        pass
    void aim_picker(Picker* picker, const int32_t* offsets)
    Ints pick(const Picker* picker, const uint8_t* row, int n_pieces)

    size_t add_if_above(size_t index, size_t offset, const float* x, float threshold)
    int lowest_bit(uint64_t x)
    int bit_length(uint32_t x)
    void prefetch(const void* address)
    int truncated(...)
    void add_terms(double* sums, const double* terms, int count)
    void copy_whole(void* target, const void* source, size_t size)
    void copy_16_bytes_twice(void* first, void* second, const void* source)
    bint cpu_has_avx2()
    bint cpu_has_avx512()
