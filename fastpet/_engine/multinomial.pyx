"""The log loss of softmax(sum of slope * input + offset), with its derivatives.

The gradient is the inputs expected less those observed, and the Hessian is their covariance. Rows
go in tiles, and the loops over a tile are plain, so that they vectorise.
"""

cimport numpy as cnp
from libc.math cimport INFINITY, log, sqrt
from libc.stdint cimport int32_t
from libc.string cimport memset

import numpy as np

from .arrays cimport data_of, parts
from .floats cimport exp_of

cnp.import_array()

cdef enum:
    TILE = 128
    MAX_SLOPES = 8

cdef struct Job:
    Py_ssize_t n_slopes
    Py_ssize_t n_classes
    Py_ssize_t n_rows
    const double* point     # the slopes, and then the offsets
    double loss
    double* gradient
    double* hessian

    # These start at the tile's first row.
    const double* inputs    # [slope][class][row]
    const int32_t* labels
    const double* weights
    double* chances         # [class][row]
    Py_ssize_t size
    double means[MAX_SLOPES][TILE]  # of the inputs, under those chances


cdef inline const double* inputs_of(const Job* job, Py_ssize_t slope, Py_ssize_t k) noexcept nogil:
    return job.inputs + (slope * job.n_classes + k) * job.n_rows


cdef inline double dot(const double* a, const double* b, Py_ssize_t size) noexcept nogil:
    cdef double partial[8]  # so that no addition waits for the one before
    cdef double total = 0
    cdef Py_ssize_t i, lane
    memset(partial, 0, sizeof(partial))
    for i in range(size // 8):
        for lane in range(8):
            partial[lane] += a[8 * i + lane] * b[8 * i + lane]
    for i in range(size // 8 * 8, size):
        total += a[i] * b[i]
    for lane in range(8):
        total += partial[lane]
    return total


cdef void find_chances(Job* job) noexcept nogil:
    """And add the loss, which is the logarithm of their total less the true class's score."""
    cdef double tops[TILE]
    cdef double totals[TILE]
    cdef double* x
    cdef const double* inputs
    cdef double factor
    cdef Py_ssize_t i, k, slope, size = job.size
    for i in range(size):
        tops[i], totals[i] = -INFINITY, 0
    for k in range(job.n_classes):
        x, factor = job.chances + k * job.n_rows, job.point[job.n_slopes + k]
        for i in range(size):
            x[i] = factor
        for slope in range(job.n_slopes):
            inputs, factor = inputs_of(job, slope, k), job.point[slope]
            for i in range(size):
                x[i] += factor * inputs[i]
        for i in range(size):
            tops[i] = max(tops[i], x[i])
    for i in range(size):
        job.loss += job.weights[i] * (tops[i] - job.chances[job.labels[i] * job.n_rows + i])
    for k in range(job.n_classes):
        x = job.chances + k * job.n_rows
        for i in range(size):
            x[i] = exp_of(x[i] - tops[i])
            totals[i] += x[i]
    for i in range(size):
        job.loss += job.weights[i] * log(totals[i])
        totals[i] = 1 / totals[i]
    for k in range(job.n_classes):
        x = job.chances + k * job.n_rows
        for i in range(size):
            x[i] *= totals[i]


cdef void add_gradient(Job* job) noexcept nogil:
    cdef double gaps[TILE]
    cdef const double* inputs
    cdef const double* chances
    cdef double* means
    cdef Py_ssize_t i, k, slope, size = job.size
    for slope in range(job.n_slopes):
        means = <double*> memset(job.means[slope], 0, sizeof(gaps))
        for k in range(job.n_classes):
            inputs, chances = inputs_of(job, slope, k), job.chances + k * job.n_rows
            for i in range(size):
                means[i] += chances[i] * inputs[i]
        for i in range(size):
            gaps[i] = means[i] - inputs_of(job, slope, job.labels[i])[i]
        job.gradient[slope] += dot(gaps, job.weights, size)
    for k in range(job.n_classes):
        chances = job.chances + k * job.n_rows
        for i in range(size):
            gaps[i] = chances[i] - (job.labels[i] == <int32_t> k)
        job.gradient[job.n_slopes + k] += dot(gaps, job.weights, size)


cdef void add_hessian(Job* job) noexcept nogil:
    """Its lower triangle. Each chance is then multiplied by the root of its row's weight."""
    cdef double centred[MAX_SLOPES][TILE]
    cdef double roots[TILE]
    cdef double weighted[TILE]
    cdef double spread[TILE]
    cdef const double* inputs
    cdef double* chances
    cdef double* of_offset
    cdef Py_ssize_t i, k, slope, other, size = job.size, width = job.n_slopes + job.n_classes
    for i in range(size):
        roots[i] = sqrt(job.weights[i])
    for k in range(job.n_classes):
        chances, of_offset = job.chances + k * job.n_rows, job.hessian + (job.n_slopes + k) * width
        of_offset[job.n_slopes + k] += dot(chances, job.weights, size)
        for i in range(size):
            weighted[i], chances[i] = chances[i] * job.weights[i], chances[i] * roots[i]
        for slope in range(job.n_slopes):
            inputs = inputs_of(job, slope, k)
            for i in range(size):
                centred[slope][i] = inputs[i] - job.means[slope][i]
                spread[i] = centred[slope][i] * weighted[i]
            of_offset[slope] += dot(centred[slope], weighted, size)
            for other in range(slope + 1):
                job.hessian[slope * width + other] += dot(spread, centred[other], size)


def log_loss(inputs, labels, weights, point, bint wants_hessian):
    """The summed loss, its gradient, the lower triangle of its Hessian, and an array R. The
    Hessian's part for the offsets still lacks -R R', which BLAS works out sooner."""
    cdef Job job
    job.n_slopes, job.n_classes, job.n_rows = inputs.shape
    cdef Py_ssize_t tile, i, width = job.n_slopes + job.n_classes
    job.inputs = <double*> data_of(inputs, cnp.NPY_FLOAT64, inputs.size)
    job.labels = <int32_t*> data_of(labels, cnp.NPY_INT32, job.n_rows)
    job.weights = <double*> data_of(weights, cnp.NPY_FLOAT64, job.n_rows)
    job.point = <double*> data_of(point, cnp.NPY_FLOAT64, width)
    gradient, chances = np.zeros(width), np.empty((job.n_classes, job.n_rows))
    hessian = np.zeros((width * wants_hessian, width * wants_hessian))
    job.loss, job.gradient = 0, <double*> cnp.PyArray_DATA(gradient)
    job.hessian = <double*> cnp.PyArray_DATA(hessian)
    job.chances = <double*> cnp.PyArray_DATA(chances)
    cdef bint is_valid = job.n_slopes <= MAX_SLOPES
    with nogil:
        for i in range(job.n_rows):
            is_valid &= 0 <= job.labels[i] < job.n_classes
        for tile in range(parts(job.n_rows, TILE) if is_valid else 0):
            job.size = min(job.n_rows - tile * TILE, <Py_ssize_t> TILE)
            find_chances(&job)
            add_gradient(&job)
            if wants_hessian:
                add_hessian(&job)
            job.inputs, job.chances = job.inputs + job.size, job.chances + job.size
            job.labels, job.weights = job.labels + job.size, job.weights + job.size
    if not is_valid:
        raise ValueError("A kernel was given too many slopes, or a label that is out of range.")
    return job.loss, gradient, hessian, chances
