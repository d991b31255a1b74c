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
    Reals where_at_least(Reals a, Reals b, Reals yes, Reals no)
    int lanes_at_least(Reals a, Reals b)
    Reals move_reals(Reals at, double source, Reals x, double threshold, double target)
    Singles move_singles(Singles at, float source, Singles x, float threshold, float target)
    Singles spread_single(float x)

    Ints spread_int(int32_t x)
    Ints counting_from(uint32_t first)
    Ints load_ints(const void* address)
    void store_ints(void* address, Ints x)

    size_t add_if_above(size_t index, size_t offset, const float* x, float threshold)
    int lowest_bit(uint64_t x)
    int highest_bit(uint64_t x)
    int bit_length(uint32_t x)
    void prefetch(const void* address)
    int truncated(...)
    void add_terms(double* sums, const double* terms, int count)
    bint cpu_has_avx2()
    bint cpu_has_avx512()

cdef extern from "codes.h" nogil:
    ctypedef int Codes
    enum:
        BATCH
        CODE_ROWS

    Codes spread_code(int32_t x)
    Codes repeat_row(const int32_t* address)
    Codes load_codes(const int32_t* address)
    void store_codes(int32_t* address, Codes x)
    void store_first_row(int32_t* address, Codes x)
    Codes swap_rows(Codes x)
    Codes times(Codes x, int32_t factor)
    Codes minus(Codes a, Codes b)
    Codes min_codes(Codes a, Codes b)
    Codes max_codes(Codes a, Codes b)
    Codes count_if_above(Codes count, Codes a, Codes b)

    ctypedef struct Picker:
        pass
    void aim_picker(Picker* picker, const int32_t* bytes, const int32_t* shifts)
    Codes pick(const Picker* picker, const uint8_t* row, const uint8_t* next, int n_pieces)

cdef extern from "masked.h" nogil:
    ctypedef struct Totals:
        pass
    ctypedef struct Extremes:
        pass
    void load_totals(Totals* totals, const int64_t* address)
    void store_totals(int64_t* address, const Totals* totals)
    void add_unless_above(Totals* totals, const int32_t* codes, Ints limit, int64_t amount)
    Ints add_small_unless_above(Ints totals, const int32_t* codes, Ints limit, int32_t amount)
    void start_extremes(Extremes* extremes)
    void fetch_keys(
        int32_t* keys, Extremes* extremes, const float* row, const int32_t* features, bint in_a_run,
        bint has_missing,
    )
    void draw_thresholds(
        const Extremes* extremes, uint64_t seed, const int32_t* features, float* thresholds,
        int32_t* keys,
    )

cdef extern from "sifting.h" nogil:
    enum:
        SIFTED_SPARE
        MAX_BINS
        PARTED_ROWS

    int sift_marked(const int32_t* items, uint64_t places, uint64_t marks, int32_t* kept)
    int sift_promising(
        const int32_t* codes, int size, int lane, int32_t origin, int shift,
        const uint8_t* promising, int n_bins, int32_t* kept,
    )

    ctypedef struct Parting:
        size_t right_bytes
    void start_parting(Parting* parting, int lane, int stride)
    void part_rows(
        Parting* parting, char* samples, int count, const int32_t* codes, int32_t last_left,
        char* right,
    )
    uint64_t least_key(const Parting* parting)
    uint64_t greatest_key(const Parting* parting)

cdef extern from "stepping.h" nogil:
    enum:
        HAS_WORDS
        WORD_LANES
        ROW_BITS
        MAX_CURSORS

    ctypedef struct Descent:
        const void* nodes
        const void* values
        uint32_t row_stride
        uint32_t feature_stride
        const uint8_t* kinds
        bint narrow
        bint single
        bint has_missing
    ctypedef struct Steps:
        pass
    void read_nodes(const Descent* descent, const uint32_t* cursors, size_t first, Steps* steps)
    int take_steps(
        const Descent* descent, const Steps* steps, size_t first, int count, uint32_t* moving,
        uint32_t* arrived,
    )
