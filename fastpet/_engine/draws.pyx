"""Random streams that stay the same in every release, so that a seed stands for a bootstrap."""

cimport numpy as cnp
from libc.stdint cimport uint8_t, uint64_t
from libc.string cimport memset

import numpy as np

from .arrays cimport output_of
from .splitmix cimport random_below, random_unit

cnp.import_array()


def count_draws(uint64_t seed, Py_ssize_t n_items, Py_ssize_t n_draws):
    """How often each item comes up in even draws with replacement."""
    if not 0 < n_items < 1LL << 32:
        raise ValueError(f"Cannot draw from {n_items} items.")
    result, narrow = np.empty(n_items), np.empty(n_items, np.uint8)  # which stays in the cache
    cdef double* counts = <double*> output_of(result, cnp.NPY_FLOAT64, n_items)
    cdef uint8_t* low_bytes = <uint8_t*> output_of(narrow, cnp.NPY_UINT8, n_items)
    cdef uint64_t state = seed
    cdef Py_ssize_t _, item, total = 0
    with nogil:
        memset(low_bytes, 0, n_items)
        for _ in range(n_draws):
            low_bytes[random_below(&state, n_items)] += 1
        for item in range(n_items):
            counts[item] = low_bytes[item]
            total += low_bytes[item]
        if total < n_draws:  # a byte was too small, so count again
            memset(counts, 0, n_items * sizeof(double))
            for _ in range(n_draws):
                counts[random_below(&seed, n_items)] += 1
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
