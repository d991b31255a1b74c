"""Random streams that stay the same in every release, so that a seed stands for a bootstrap."""

cimport numpy as cnp
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset

import numpy as np

from .arrays cimport output_of
from .splitmix cimport random_below, random_bits, random_unit
from .vectors.scalars cimport highest_bit

cnp.import_array()


cdef bint count_in_bytes(
    uint64_t seed, Py_ssize_t n_items, Py_ssize_t n_draws, uint8_t* counts
) noexcept nogil:
    """As `count_draws`, in bytes, which stay in the cache. False if a byte overflowed."""
    cdef Py_ssize_t _, item
    cdef uint32_t total = 0
    memset(counts, 0, n_items)
    for _ in range(n_draws):
        counts[random_below(&seed, n_items)] += 1
    for item in range(n_items):
        total += counts[item]
    return total == n_draws


cdef void count_into(
    uint64_t seed, Py_ssize_t n_items, Py_ssize_t n_draws, uint8_t* scratch, double* counts
) noexcept nogil:
    cdef Py_ssize_t _, item
    if count_in_bytes(seed, n_items, n_draws, scratch):
        for item in range(n_items):
            counts[item] = scratch[item]
    else:
        memset(counts, 0, n_items * sizeof(double))
        for _ in range(n_draws):
            counts[random_below(&seed, n_items)] += 1


def count_draws(uint64_t seed, Py_ssize_t n_items, Py_ssize_t n_draws):
    """How often each item comes up in even draws with replacement."""
    if not 0 < n_items < 1LL << 32:
        raise ValueError(f"Cannot draw from {n_items} items.")
    result, narrow = np.empty(n_items), np.empty(n_items, np.uint8)
    cdef double* counts = <double*> output_of(result, cnp.NPY_FLOAT64, n_items)
    cdef uint8_t* low_bytes = <uint8_t*> output_of(narrow, cnp.NPY_UINT8, n_items)
    with nogil:
        count_into(seed, n_items, n_draws, low_bytes, counts)
    return result


def uniforms(uint64_t seed, Py_ssize_t size):
    """Numbers uniform in [0, 1)."""
    result = np.empty(size)
    cdef double* values = <double*> output_of(result, cnp.NPY_FLOAT64, size)
    cdef Py_ssize_t i
    with nogil:
        for i in range(size):
            values[i] = random_unit(&seed)
    return result


def permutation(uint64_t seed, Py_ssize_t size):
    """The order of `uniforms`, but for near ties: each one's place takes its last bits, as a plain
    sort is quicker than an indirect one."""
    keys = np.empty(size, np.uint64)
    cdef uint64_t* key_of = <uint64_t*> output_of(keys, cnp.NPY_UINT64, size)
    cdef uint64_t i, of_place = (2ULL << highest_bit(size | 1)) - 1
    with nogil:
        for i in range(<uint64_t> size):
            key_of[i] = (random_bits(&seed) & ~of_place) | i
    keys.sort()
    keys &= np.uint64(of_place)
    return keys.view(np.int64)
