from libc.stdint cimport uint8_t, uint64_t


cdef bint count_in_bytes(
    uint64_t seed, Py_ssize_t n_items, Py_ssize_t n_draws, uint8_t* counts
) noexcept nogil
cdef void count_into(
    uint64_t seed, Py_ssize_t n_items, Py_ssize_t n_draws, uint8_t* scratch, double* counts
) noexcept nogil
