# Each loss's gradient and curvature, for some rows. The loops are plain, so that they vectorise and
# give the same bits on every instruction set.

cdef enum:
    SQUARED_ERROR, QUANTILE, ABSOLUTE_ERROR, HUBER, TWEEDIE, LOGISTIC, SOFTMAX

FORMULAS = (
    "squared_error", "quantile", "absolute_error", "huber", "tweedie", "logistic", "softmax"
)

cdef float LEAST_CURVATURE = 1e-15  # keeps a step finite where the model is certain and wrong

cdef struct Slopes:
    int formula
    double parameter
    const double* y
    const double* scores  # [score][row], and likewise the next two
    void* gradients       # float32 for the log losses, and otherwise float64
    void* curvatures      # NULL where they are all 1
    Py_ssize_t n_rows
    Py_ssize_t n_scores


cdef inline float exp_of_single(float x) noexcept nogil:
    """As `exp_of`, for x <= 0."""
    cdef float lowest = -50, magic = 12582912  # adding 1.5 * 2^23 rounds to a whole number
    cdef float log2_e = 1.44269504, ln2_high = 0.693359375, ln2_low = -2.12194440e-4
    x = x if x > lowest else lowest
    cdef float shifted = x * log2_e + magic, k = shifted - magic
    cdef float r = x - k * ln2_high - k * ln2_low, total = 1, one = 1, power = 0
    cdef uint32_t bits = 0
    cdef int n
    for n in range(7, 0, -1):
        total = one + total * r * (one / n)
    memcpy(&bits, &shifted, sizeof(float))
    bits = (bits + 127) << 23
    memcpy(&power, &bits, sizeof(float))
    return total * power


cdef inline void of_errors(const Slopes* job, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef double* gradients = <double*> job.gradients
    cdef const double* scores = job.scores
    cdef const double* y = job.y
    cdef double level = job.parameter, delta = job.parameter
    cdef Py_ssize_t i
    if job.formula == SQUARED_ERROR:
        for i in range(start, stop):
            gradients[i] = scores[i] - y[i]
    elif job.formula == HUBER:
        for i in range(start, stop):
            gradients[i] = min(max(scores[i] - y[i], -delta), delta)
    else:  # zero at a tie, or rows that sit on the prediction would look like those above it
        for i in range(start, stop):
            gradients[i] = (y[i] < scores[i]) * (1 - level) - (y[i] > scores[i]) * level


cdef inline void of_tweedie(const Slopes* job, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """With the mean m = exp(score), the gradient is m^(2 - power) - y m^(1 - power)."""
    cdef double* gradients = <double*> job.gradients
    cdef double* curvatures = <double*> job.curvatures
    cdef const double* scores = job.scores
    cdef const double* y = job.y
    cdef double expected, observed, power = job.parameter
    cdef Py_ssize_t i
    for i in range(start, stop):
        expected = exp_of((2 - power) * scores[i]) if power < 2 else 1
        observed = y[i] * exp_of((1 - power) * scores[i]) if power > 1 else y[i]
        gradients[i] = expected - observed
        curvatures[i] = (2 - power) * expected + (power - 1) * observed


cdef inline void of_logistic(const Slopes* job, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """The gradient is the chance of the second class less y. The lesser of the two chances is
    worked out, as it keeps its digits however small it is."""
    cdef float* gradients = <float*> job.gradients
    cdef float* curvatures = <float*> job.curvatures
    cdef const double* scores = job.scores
    cdef const double* y = job.y
    cdef float odds, lesser, score, is_positive, one = 1, least = LEAST_CURVATURE
    cdef Py_ssize_t i
    for i in range(start, stop):
        score = <float> scores[i]
        odds, is_positive = exp_of_single(-abs(score)), score > 0
        lesser = odds / (one + odds)
        gradients[i] = (is_positive - <float> y[i]) + (one - is_positive - is_positive) * lesser
        curvatures[i] = lesser * (one - lesser) + least


cdef inline void of_softmax(const Slopes* job, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    """For at most 256 rows. A class's gradient is its chance, less 1 for the true one."""
    cdef float tops[256]
    cdef float totals[256]
    cdef float chance, one = 1, least = LEAST_CURVATURE
    cdef Py_ssize_t i, k, size = stop - start
    cdef const double* scores
    cdef float* gradients
    cdef float* curvatures
    for i in range(size):
        tops[i], totals[i] = -INFINITY, 0
    for k in range(job.n_scores):
        scores = job.scores + k * job.n_rows + start
        for i in range(size):
            tops[i] = max(tops[i], <float> scores[i])
    for k in range(job.n_scores):
        scores = job.scores + k * job.n_rows + start
        gradients = <float*> job.gradients + k * job.n_rows + start
        for i in range(size):
            gradients[i] = exp_of_single(<float> scores[i] - tops[i])
            totals[i] += gradients[i]
    for i in range(size):
        totals[i], tops[i] = one / totals[i], job.y[start + i]
    for k in range(job.n_scores):
        gradients = <float*> job.gradients + k * job.n_rows + start
        curvatures = <float*> job.curvatures + k * job.n_rows + start
        for i in range(size):
            chance = min(gradients[i] * totals[i], one)
            curvatures[i] = chance * (one - chance) + least
            gradients[i] = chance - <float> (tops[i] == <float> k)


cdef void fill_slopes(const Slopes* job, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    if job.formula == LOGISTIC:
        of_logistic(job, start, stop)
    elif job.formula == TWEEDIE:
        of_tweedie(job, start, stop)
    elif job.formula == SOFTMAX:
        while start < stop:
            of_softmax(job, start, min(start + 256, stop))
            start += 256
    else:
        of_errors(job, start, stop)


cdef int read_formula(Slopes* job, formula, parameter, y, scores) except -1:
    job.formula, job.parameter = FORMULAS.index(formula), parameter
    job.n_scores, job.n_rows = scores.shape
    if job.n_scores != 1 and job.formula != SOFTMAX:
        raise ValueError(f"The loss {formula!r} has one score.")
    job.y = <double*> data_of(y, cnp.NPY_FLOAT64, job.n_rows)
    job.scores = <double*> data_of(scores, cnp.NPY_FLOAT64, scores.size)
    return 0


cdef tuple prepare_slopes(Slopes* job, formula, parameter, y, scores):
    """Return new arrays for the gradients and the curvatures, which the job will fill."""
    read_formula(job, formula, parameter, y, scores)
    gradients = np.empty(scores.shape, np.float32 if job.formula >= LOGISTIC else np.float64)
    curvatures = np.empty_like(gradients) if job.formula >= TWEEDIE else None
    job.gradients = cnp.PyArray_DATA(gradients)
    job.curvatures = NULL if curvatures is None else cnp.PyArray_DATA(curvatures)
    return gradients, curvatures


def find_slopes(formula, double parameter, y, scores):
    """As `Kernel.find_slopes`, in this thread alone."""
    cdef Slopes job
    found = prepare_slopes(&job, formula, parameter, y, scores)
    with nogil:
        fill_slopes(&job, 0, job.n_rows)
    return found
