# Work on the bits of floating-point numbers, where the C library would cost a call or a branch.

from libc.stdint cimport int32_t, int64_t, uint64_t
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


cdef inline double exp_of(double x) noexcept nogil:
    """With x = k ln 2 + r, it is 2^k times the series of exp(r). Past 709 it is infinite."""
    cdef double magic = 6755399441055744.0
    x = -708.0 if x < -708.0 else 709.9 if x > 709.9 else x
    cdef double shifted = x * 1.4426950408889634 + magic, k = shifted - magic
    cdef double r = x - k * 0.6931471803691238 - k * 1.9082149292705877e-10, total = 1, power = 0
    cdef uint64_t bits = 0
    cdef int n
    for n in range(12, 0, -1):
        total = 1 + total * r * (1.0 / n)
    memcpy(&bits, &shifted, sizeof(double))
    bits = (bits + 1023) << 52
    memcpy(&power, &bits, sizeof(double))
    return total * power
