"""Random streams that stay the same in every release, so that a seed stands for a bootstrap."""

cimport numpy as cnp
from libc.stdint cimport uint8_t, uint64_t

import numpy as np

from .arrays cimport output_of
from .splitmix cimport random_below, random_unit

cnp.import_array()


def count_draws(uint64_t seed, Py_ssize_t n_items, Py_ssize_t n_draws):
    """How often each item comes up in even draws with replacement."""
    if not 0 < n_items < 1LL << 32:
        raise ValueError(f"Cannot draw from {n_items} items.")
    result = np.zeros(n_items)
    cdef double* counts = <double*> output_of(result, cnp.NPY_FLOAT64, n_items)
    cdef uint8_t[::1] low_bytes = np.zeros(n_items, np.uint8)  # small enough to stay in cache
    cdef Py_ssize_t _, item
    with nogil:
        for _ in range(n_draws):
            item = random_below(&seed, n_items)
            low_bytes[item] += 1
            if low_bytes[item] == 0:
                counts[item] += 256
        for item in range(n_items):
            counts[item] += low_bytes[item]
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
