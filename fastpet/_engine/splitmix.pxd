# SplitMix64 (Steele, Lea and Flood, 2014). Saved models regenerate their bootstraps from seeds,
# so these three functions may never change; NumPy's generators promise no such thing.

from libc.stdint cimport uint32_t, uint64_t

from .vectors.scalars cimport high_product


cdef inline uint64_t scramble(uint64_t x) noexcept nogil:
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9ULL
    x = (x ^ (x >> 27)) * 0x94D049BB133111EBULL
    return x ^ (x >> 31)


cdef inline uint64_t random_bits(uint64_t* state) noexcept nogil:
    state[0] += 0x9E3779B97F4A7C15ULL
    return scramble(state[0])


cdef inline uint32_t random_below(uint64_t* state, uint64_t bound) noexcept nogil:
    return high_product(random_bits(state), bound)


cdef inline double random_unit(uint64_t* state) noexcept nogil:
    """Uniform in [0, 1)."""
    return (random_bits(state) >> 11) / 9007199254740992.0
