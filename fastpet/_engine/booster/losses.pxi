# Each loss's value, for a tile of gathered rows. The loops are plain, as in slopes.pxi.

cdef enum:
    TILE = 256
    SCORED_ROWS = 512  # in one task

# Some of the rows, and where their losses go.
cdef struct Scored:
    const Py_ssize_t* rows
    Py_ssize_t size
    double* losses          # of each row, or of each task,
    const double* weights   # if it sums them with these


cdef inline double log_of(double x) noexcept nogil:
    """For x > 0. With x = 2^k m and s = (m - 1) / (m + 1), it is k ln 2 + 2 (s + s^3 / 3 + ...)."""
    cdef uint64_t bits = 0, of_root_half = 0x3FE6A09E667F3BCDULL  # so that m lies around 1
    cdef double k = 0, m = 0, total = 0
    cdef int n
    memcpy(&bits, &x, sizeof(double))
    bits += 0x3FF0000000000000ULL - of_root_half
    cdef uint64_t of_k = bits >> 52 | 0x4330000000000000ULL  # 2^52 + 1023 + k
    bits = (bits & 0x000FFFFFFFFFFFFFULL) + of_root_half
    memcpy(&k, &of_k, sizeof(double))
    memcpy(&m, &bits, sizeof(double))
    cdef double s = (m - 1) / (m + 1), square = s * s
    for n in range(9, -1, -1):
        total = 1.0 / (2 * n + 1) + total * square
    return (k - 4503599627371519.0) * 0.6931471805599453 + 2 * s * total


cdef inline void error_losses(
    const Slopes* job, const double* y, double* x, Py_ssize_t size
) noexcept nogil:
    """Huber's rounds each have a delta of their own, and are compared by their absolute error."""
    cdef double level = job.parameter
    cdef Py_ssize_t i
    if job.formula == SQUARED_ERROR:
        for i in range(size):
            x[i] = (x[i] - y[i]) * (x[i] - y[i]) / 2
    elif job.formula == QUANTILE:
        for i in range(size):
            x[i] = max(level * (y[i] - x[i]), (1 - level) * (x[i] - y[i]))
    else:
        for i in range(size):
            x[i] = fabs(x[i] - y[i])


cdef inline void tweedie_losses(
    double power, const double* y, double* x, Py_ssize_t size
) noexcept nogil:
    """Half the deviance."""
    cdef double a = 2 - power, b = power - 1, tiny = 1e-300
    cdef Py_ssize_t i
    if power == 1:
        for i in range(size):
            x[i] = exp_of(x[i]) - y[i] + y[i] * (log_of(max(y[i], tiny)) - x[i])
    elif power == 2:
        for i in range(size):
            x[i] = y[i] * exp_of(-x[i]) - 1 + x[i] - log_of(max(y[i], tiny))
    else:
        for i in range(size):
            x[i] = exp_of(a * x[i]) / a + y[i] * exp_of(-b * x[i]) / b
            x[i] -= (y[i] > 0) * exp_of(a * log_of(max(y[i], tiny))) / (a * b)


cdef inline void logistic_losses(const double* y, double* x, Py_ssize_t size) noexcept nogil:
    cdef double margin
    cdef Py_ssize_t i
    for i in range(size):
        margin = x[i] * (1 - 2 * y[i])
        x[i] = max(margin, 0.0) + log_of(1.0 + exp_of_single(<float> -fabs(margin)))


cdef inline void softmax_losses(
    const Slopes* job, const Py_ssize_t* rows, const double* y, double* x, Py_ssize_t size
) noexcept nogil:
    """`x` comes with the first class's scores, and is raised to each row's greatest."""
    cdef float below[TILE]
    cdef double totals[TILE]
    cdef Py_ssize_t i, k
    for k in range(1, job.n_scores):
        for i in range(size):
            x[i] = max(x[i], job.scores[k * job.n_rows + rows[i]])
    memset(totals, 0, sizeof(totals))
    for k in range(job.n_scores):
        for i in range(size):
            below[i] = job.scores[k * job.n_rows + rows[i]] - x[i]
        for i in range(size):
            totals[i] += exp_of_single(below[i])
    for i in range(size):
        k = <Py_ssize_t> y[i] if 0 <= y[i] < job.n_scores else 0
        x[i] -= job.scores[k * job.n_rows + rows[i]]
    for i in range(size):
        x[i] += log_of(totals[i])


cdef void fill_losses(
    const Slopes* job, const Scored* scored, Py_ssize_t task, double* losses
) noexcept nogil:
    cdef double y[TILE]
    cdef double* x = losses  # first the scores, and then the losses
    cdef const Py_ssize_t* rows
    cdef Py_ssize_t i, size, start = task * SCORED_ROWS
    while start < min((task + 1) * SCORED_ROWS, scored.size):
        size, rows = min(scored.size - start, <Py_ssize_t> TILE), scored.rows + start
        for i in range(size):
            y[i], x[i] = job.y[rows[i]], job.scores[rows[i]]
        if job.formula == SOFTMAX:
            softmax_losses(job, rows, y, x, size)
        elif job.formula == LOGISTIC:
            logistic_losses(y, x, size)
        elif job.formula == TWEEDIE:
            tweedie_losses(job.parameter, y, x, size)
        else:
            error_losses(job, y, x, size)
        start, x = start + TILE, x + TILE


cdef void sum_losses(const Slopes* job, const Scored* scored, Py_ssize_t task) noexcept nogil:
    cdef double losses[SCORED_ROWS]
    cdef const double* weights = scored.weights + task * SCORED_ROWS
    cdef double total = 0
    cdef Py_ssize_t i
    fill_losses(job, scored, task, losses)
    for i in range(min(scored.size - task * SCORED_ROWS, <Py_ssize_t> SCORED_ROWS)):
        total += losses[i] * weights[i]
    scored.losses[task] = total


cdef object prepare_losses(
    Slopes* job, Scored* scored, formula, parameter, y, scores, rows, Py_ssize_t size
):
    """Return a new array for so many losses, which the job will fill."""
    read_formula(job, formula, parameter, y, scores)
    scored.size = len(rows)
    scored.rows = <Py_ssize_t*> data_of(rows, cnp.NPY_INTP, scored.size)
    cdef Py_ssize_t i, signs = 0, last = job.n_rows - 1
    for i in range(scored.size):  # unlike a maximum, this vectorises
        signs |= scored.rows[i] | <Py_ssize_t> (<size_t> last - <size_t> scored.rows[i])
    if signs < 0:
        raise ValueError("A kernel was given rows that its table lacks.")
    losses = np.empty(size)
    scored.losses = <double*> cnp.PyArray_DATA(losses)
    return losses


def find_losses(formula, double parameter, y, scores, rows):
    """The loss of each of these rows."""
    cdef Slopes job
    cdef Scored scored
    cdef Py_ssize_t task
    losses = prepare_losses(&job, &scored, formula, parameter, y, scores, rows, len(rows))
    with nogil:
        for task in range(parts(scored.size, SCORED_ROWS)):
            fill_losses(&job, &scored, task, scored.losses + task * SCORED_ROWS)
    return losses
