from libc.stdint cimport uint64_t


cdef extern from "scalars.h" nogil:
    int lowest_bit(uint64_t x)
    int highest_bit(uint64_t x)
    uint64_t high_product(uint64_t a, uint64_t b)  # floor(a * b / 2^64)
    void prefetch(const void* address)
    size_t add_if_above(size_t index, size_t offset, const float* x, float threshold)
    int level_of(...)
    bint cpu_has_avx2()
