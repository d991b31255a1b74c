# Work on the bits of floating-point numbers, where the C library would cost a call or a branch.

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy


cdef inline int exponent_of(double x) noexcept nogil:
    """The least e for which a positive x is under 2^e."""
    cdef int64_t bits = 0
    memcpy(&bits, &x, sizeof(double))
    return (bits >> 52) - 1022


cdef inline double power_of_two(int exponent) noexcept nogil:
    """It stops at the ends of the range of normal numbers."""
    cdef int64_t bits = <int64_t> (min(max(exponent, -1022), 1023) + 1023) << 52
    cdef double x = 0
    memcpy(&x, &bits, sizeof(double))
    return x


cdef inline float round_up(double x) noexcept nogil:
    """The result is above a float32 threshold just where x is. Of two floats of one sign, the one
    whose bits are greater is further from zero."""
    cdef float rounded = <float> x
    cdef int32_t bits = 0
    memcpy(&bits, &rounded, sizeof(float))
    bits += (rounded < x) * (1 - 2 * (bits < 0))
    memcpy(&rounded, &bits, sizeof(float))
    return rounded


cdef inline float round_down(double x) noexcept nogil:
    return -round_up(-x)
