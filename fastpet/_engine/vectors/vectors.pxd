# Cython takes the vector types for numbers and writes their arithmetic as it stands; the C++
# compiler then applies it to every lane. plain.h says what each operation means.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t


cdef extern from "vectors.h" nogil:
    ctypedef int Codes     # two rows of eight 16-bit codes
    ctypedef int Ints      # eight int32
    ctypedef float Floats  # eight float32
    ctypedef double Doubles  # four float64

    const bint SHUFFLES_QUICKLY

    void store(void* address, ...)
    int count_lanes(int lanes)
    void copy_eight_items(...)
    void keep_items(...)

    Codes spread_code "Codes"(uint16_t x)
    Codes load_codes "load<Codes>"(const uint16_t* address)
    Codes repeat_row(const uint16_t* row)
    Codes repeat_ints "repeat_row"(Ints x)
    Codes swap_rows(Codes x)
    void store_first_row(uint16_t* address, Codes x)
    Codes min_codes "lesser"(Codes a, Codes b)
    Codes max_codes "greater"(Codes a, Codes b)
    Codes codes_above "above"(Codes a, Codes b)
    Codes codes_equal "equal"(Codes a, Codes b)
    Codes codes_unless "unless"(Codes mask, Codes x)
    Codes mingled(Ints a, Ints b)
    Ints unmingled(Codes x, int half)
    Codes choose_codes "choose"(Codes mask, Codes yes, Codes no)
    Codes scaled(Codes a, Codes b)

    Ints spread_int "Ints"(int32_t x)
    Ints load_ints "load<Ints>"(const void* address)
    Ints load_row(const uint16_t* row)
    Ints load_lane(const uint16_t* rows, int lane)
    Ints counting_from(int32_t first)
    Ints min_ints "lesser"(Ints a, Ints b)
    Ints max_ints "greater"(Ints a, Ints b)
    Ints ints_above "above"(Ints a, Ints b)
    Ints ints_equal "equal"(Ints a, Ints b)
    Ints unless(Ints mask, Ints x)
    Ints shift_ints_up "shift_up"(Ints x, Ints by)
    Ints running_sums(Ints x)
    Ints shuffled(Ints x, Ints sources)
    Ints close_up(Ints x, int lanes)
    Ints truncated(Floats x)
    Ints fetch_words(const uint8_t* base, const int32_t* places, size_t stride)
    Ints fetch_bytes(const uint8_t* base, const int32_t* places)
    void fetch_two_words(
        const int64_t* base, const int32_t* places, size_t stride, Ints* low, Ints* high
    )
    int32_t greatest_int "greatest_lane"(Ints x)
    int32_t sum_of_lanes(Ints x)
    int lanes_set(Ints mask)
    uint32_t bytes_set(Ints x)

    Floats spread_float "Floats"(float x)
    Floats load_floats "load<Floats>"(const float* address)
    Floats fetch_floats(const float* base, const int32_t* places, size_t stride)
    Floats shuffled_floats "shuffled"(Floats x, Ints sources)
    Floats to_floats(Ints x)
    Floats min_floats "lesser"(Floats a, Floats b)
    Floats max_floats "greater"(Floats a, Floats b)
    Floats choose_floats "choose"(Ints mask, Floats yes, Floats no)
    Ints floats_above "above"(Floats a, Floats b)
    Ints floats_at_most "at_most"(Floats a, Floats b)
    Ints floats_equal "equal"(Floats a, Floats b)

    Doubles spread_double "Doubles"(double x)
    Doubles load_doubles "load<Doubles>"(const double* address)
    Doubles fetch_doubles(const double* base, const int32_t* places, size_t stride)
    Doubles min_doubles "lesser"(Doubles a, Doubles b)
    Doubles max_doubles "greater"(Doubles a, Doubles b)
    double greatest_double "greatest_lane"(Doubles x)
    Doubles widened(Floats x, int half)
    Floats narrowed(Doubles a, Doubles b)
    Ints doubles_above(const Doubles* a, const Doubles* b)

    ctypedef long Longs  # four int64, as a mask for doubles
    Longs spread_long "Longs"(int64_t x)
    Longs longs_above "above"(Doubles a, Doubles b)
    Longs longs_at_most "at_most"(Doubles a, Doubles b)
    Doubles choose_doubles "choose"(Longs mask, Doubles yes, Doubles no)

    ctypedef struct Picker:
        pass
    void aim_picker(Picker* picker, Codes sources)
    Codes pick(const Picker* picker, const uint8_t* row, const uint8_t* next, int row_bytes)
    Codes pick_apart(const int64_t* offsets, const uint8_t* row, const uint8_t* next)


cdef extern from "bytes.h" nogil:
    ctypedef int Bytes  # 32 int8
    Bytes load_bytes "load<Bytes>"(const uint8_t* address)
    Bytes spread_byte(uint8_t x)
    Bytes sum_of_bytes "add_bytes"(Bytes a, Bytes b)
    Bytes bytes_above(Bytes a, Bytes b)
    Bytes bytes_equal(Bytes a, Bytes b)
    Bytes bytes_outside(Bytes codes, const uint8_t* set)
    Bytes choose_bytes(Bytes mask, Bytes yes, Bytes no)
    Doubles doubles_at(const double* table, const uint8_t* places)
