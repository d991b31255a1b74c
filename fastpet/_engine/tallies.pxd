cimport numpy as cnp
from libc.stdint cimport int32_t

from .arrays cimport data_of

# What a tree's leaves hold. Each points to a tally, a sparse vector with an amount for each of
# its classes; leaves with equal counts share one. A regression leaf has its mean in class 0.
cdef struct Tallies:
    const int32_t* of_node
    const int32_t* starts   # tally t has the entries from starts[t] to before starts[t + 1]
    const int32_t* classes  # ascending within a tally
    const double* amounts


cdef inline Tallies tallies_of(table, amounts, Py_ssize_t n_nodes) except *:
    """View a tree's tallies, with `amounts` for their entries. The caller keeps both alive."""
    cdef Py_ssize_t n_tallies = len(table.starts) - 1
    cdef const int32_t* starts = <int32_t*> data_of(table.starts, cnp.NPY_INT32, n_tallies + 1)
    return Tallies(
        <int32_t*> data_of(table.of_node, cnp.NPY_INT32, n_nodes),
        starts,
        <int32_t*> data_of(table.classes, cnp.NPY_INT32, starts[n_tallies]),
        <double*> data_of(amounts, cnp.NPY_FLOAT64, starts[n_tallies]),
    )
