"""Put the levels of a categorical column in the order of their mean response, for one tree.

A level l has weight W_l, squared weights Q_l and a sum S_l of weighted residuals. If levels made no
difference, and rows had variance v, the sum of squares between levels, B = sum of S_l^2 / W_l,
would average v d, where d = sum of Q_l / W_l - Q / W. The excess over that gives the variance t of
the levels' true means, and each mean is shrunk to S_l / (W_l + (v / t) Q_l / W_l).
"""

cimport numpy as cnp
from libc.math cimport sqrt
from libc.stdint cimport int32_t, uint8_t, uint16_t

import numpy as np

from .arrays cimport data_of

cnp.import_array()

cdef enum:
    FOLDS = 8
    FEW_ROWS = 20  # for each level; with fewer, a row's own response shows in its level's mean
    CLEAR_F = 4    # from here on, noise is under a quarter of the differences between levels

cdef double LEAST_EXCESS = 2.5  # standard errors by which F must exceed 1

N_FOLDS = FOLDS

cdef struct Sums:
    double weight
    double squared_weights
    double residuals

cdef struct Evidence:
    bint has_signal
    bint is_noisy
    double shrinkage  # v / t
    double ratio      # F
    Py_ssize_t n_present

cdef struct Sampled:
    Py_ssize_t size
    const int32_t* levels
    const double* residuals
    const double* weights


cdef inline void add_row(Sums* sums, const Sampled* rows, Py_ssize_t row) noexcept nogil:
    cdef double weight = rows.weights[row]
    sums.weight += weight
    sums.squared_weights += weight * weight
    sums.residuals += weight * rows.residuals[row]


cdef Evidence weigh_evidence(
    const Sampled* rows, Sums* of_level, Py_ssize_t n_levels
) noexcept nogil:
    """Total the levels, and test whether they differ: an analysis of variance."""
    cdef double total = 0, squares = 0, between = 0, own = 0, all_squared = 0, concentration = 0
    cdef Py_ssize_t row, level, n_present = 0, n_rows = rows.size
    for row in range(rows.size):
        add_row(&of_level[rows.levels[row]], rows, row)
        squares += rows.weights[row] * rows.residuals[row] * rows.residuals[row]
    for level in range(n_levels):
        if of_level[level].weight > 0:
            n_present += 1
            total += of_level[level].weight
            between += of_level[level].residuals ** 2 / of_level[level].weight
            own += of_level[level].squared_weights / of_level[level].weight
            all_squared += of_level[level].squared_weights
            concentration += of_level[level].weight ** 2
    if not 1 < n_present < n_rows:
        return Evidence(False, True, 0, 0, n_present)

    cdef double variance = max(squares - between, 0) / (total - own)
    cdef double expected = variance * (own - all_squared / total)
    cdef double error = sqrt(2.0 / (n_present - 1) + 2.0 / (n_rows - n_present))
    return Evidence(
        between > expected * (1 + LEAST_EXCESS * error) and total > own,
        between < CLEAR_F * expected or n_rows < FEW_ROWS * n_present,
        variance * (total - concentration / total) / (between - expected),
        between / max(expected, 1e-300), n_present,
    )


cdef inline double shrunk_mean(Sums sums, double shrinkage) noexcept nogil:
    if sums.weight <= 0:
        return 0
    return sums.residuals / (sums.weight + shrinkage * max(sums.squared_weights, 0) / sums.weight)


cdef inline uint16_t code_among(const double* edges, Py_ssize_t size, double x) noexcept nogil:
    """One more than the number of edges below x, by a bisection without branches."""
    cdef Py_ssize_t half, start = 0
    while size > 1:
        half = size >> 1
        start += half * (edges[start + half - 1] < x)
        size -= half
    return 1 + start + (edges[start] < x)


cdef void cross_fit(
    const Sampled* rows, const uint8_t* folds, const Sums* of_level, Sums* of_fold,
    double shrinkage, const double* edges, Py_ssize_t n_edges, uint16_t* codes,
) noexcept nogil:
    """Code each row by its level's mean without the row's fold."""
    cdef Py_ssize_t row
    cdef Sums whole, own
    for row in range(rows.size):
        add_row(&of_fold[rows.levels[row] * FOLDS + folds[row] % FOLDS], rows, row)
    for row in range(rows.size):
        whole = of_level[rows.levels[row]]
        own = of_fold[rows.levels[row] * FOLDS + folds[row] % FOLDS]
        codes[row] = code_among(edges, n_edges, shrunk_mean(
            Sums(
                whole.weight - own.weight, whole.squared_weights - own.squared_weights,
                whole.residuals - own.residuals,
            ),
            shrinkage,
        ))


cdef Sampled checked(levels, Py_ssize_t n_levels, residuals, weights) except *:
    cdef Py_ssize_t size = len(levels)
    if levels.view(np.uint32).max() >= n_levels:
        raise ValueError("A level is out of range.")
    return Sampled(
        size, <int32_t*> data_of(levels, cnp.NPY_INT32, size),
        <double*> data_of(residuals, cnp.NPY_FLOAT64, size),
        <double*> data_of(weights, cnp.NPY_FLOAT64, size),
    )


def variance_ratio(levels, Py_ssize_t n_levels, residuals, weights):
    """F, and the number of levels that have rows. The arguments are those of `order`."""
    cdef Sampled rows = checked(levels, n_levels, residuals, weights)
    cdef double[:, ::1] sums = np.zeros((n_levels, 3))
    cdef Evidence evidence
    with nogil:
        evidence = weigh_evidence(&rows, <Sums*> &sums[0, 0], n_levels)
    return evidence.ratio, evidence.n_present


def order(
    levels, Py_ssize_t n_levels, residuals, weights, folds, bint must_cross_fit,
    Py_ssize_t max_codes, double shrinkage=0
):
    """Each level's code, and each row's; or None if the levels make no clear difference.

    Weights are positive and at most 1, and the residuals' weighted mean is zero. Codes start at 1.
    Given `folds`, a row's own fold has no part in its code where that matters. Given a
    `shrinkage`, which stands for v / t, the levels need make no clear difference.
    """
    cdef Py_ssize_t i, size = len(levels)
    cdef Sampled rows = checked(levels, n_levels, residuals, weights)
    if not 2 <= max_codes < 1 << 16:
        raise ValueError("The codes must fit 16 bits.")
    cdef double[:, ::1] level_sums = np.zeros((n_levels, 3)), fold_sums
    cdef Sums* of_level = <Sums*> &level_sums[0, 0]
    cdef Evidence evidence
    cdef double[::1] means = np.empty(n_levels)
    with nogil:
        evidence = weigh_evidence(&rows, of_level, n_levels)
        if shrinkage > 0:
            evidence.has_signal, evidence.shrinkage = True, shrinkage
        for i in range(n_levels * evidence.has_signal):
            means[i] = shrunk_mean(of_level[i], evidence.shrinkage)
    if not evidence.has_signal or len(distinct := np.unique(means)) < 2:
        return None

    gaps = (distinct[1:] + distinct[:len(distinct) - 1]) / 2
    cdef const double[::1] edges = gaps[::(len(gaps) + max_codes - 2) // (max_codes - 1)].copy()
    results = np.empty(n_levels, np.uint16), np.empty(size, np.uint16)
    cdef uint16_t[::1] level_codes = results[0], row_codes = results[1]
    cdef const uint8_t* fold_of = NULL
    if folds is not None and (must_cross_fit or evidence.is_noisy):
        fold_of = <uint8_t*> data_of(folds, cnp.NPY_UINT8, size)
        fold_sums = np.zeros((n_levels * FOLDS, 3))
    with nogil:
        for i in range(n_levels):
            level_codes[i] = code_among(&edges[0], edges.shape[0], means[i])
        if fold_of:
            cross_fit(
                &rows, fold_of, of_level, <Sums*> &fold_sums[0, 0], evidence.shrinkage, &edges[0],
                edges.shape[0], &row_codes[0],
            )
        else:
            for i in range(size):
                row_codes[i] = level_codes[rows.levels[i]]
    return results
