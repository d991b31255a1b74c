# From values to bins.

cdef enum:
    STRIP = 512  # rows that stay in the cache while each column takes its turn
    AT_ONCE = 8  # searches, so that each waits less for its loads


# A column's distinct values: where each starts among the sorted ones, and its weight.
cdef struct Runs:
    Py_ssize_t* starts
    double* masses
    Py_ssize_t count


cdef void find_runs(
    const value_t* values, const double* weights, Py_ssize_t size, Runs* runs
) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    while size and values[size - 1] != values[size - 1]:
        size -= 1
    for i in range(size):
        runs.starts[count] = i
        count += i == 0 or values[i] != values[i - 1]
    runs.starts[count], runs.count = size, count
    for count in range(runs.count):
        runs.masses[count] = 0 if weights else runs.starts[count + 1] - runs.starts[count]
        for i in range(runs.starts[count], runs.starts[count + 1] if weights else 0):
            runs.masses[count] += weights[i]


cdef double cap_masses(const Runs* runs, int max_bins) noexcept nogil:
    """So that a common value has one bin, and the rest share the others. Return their total."""
    cdef double total, greatest, cap = INFINITY
    cdef Py_ssize_t i
    while True:
        total = greatest = 0
        for i in range(runs.count):
            runs.masses[i] = min(runs.masses[i], cap)
            total, greatest = total + runs.masses[i], max(greatest, runs.masses[i])
        cap = total / max_bins
        if not cap < 0.99 * greatest:
            return total


cdef inline double edge_between(value_t low, value_t high) noexcept nogil:
    """Their middle, as float32 where that leaves it between them."""
    cdef double middle = <double> low / 2 + <double> high / 2
    if fabs(middle) <= FLT_MAX and low <= <float> middle < high:
        return <float> middle
    return <value_t> middle if low <= <value_t> middle < high else low


def find_edges(const value_t[::1] values, weights, int max_bins):
    """Of bins of about equal weight. The values ascend, with any missing ones last."""
    cdef Py_ssize_t i, size = values.shape[0]
    cdef const double* weight_of = NULL
    if weights is not None:
        weight_of = <double*> data_of(weights, cnp.NPY_FLOAT64, size)
    if not (size and 0 < max_bins <= MAX_CODES):
        raise ValueError(f"Cannot cut {size} values into {max_bins} bins.")
    starts, masses = np.empty(size + 1, np.intp), np.empty(size)
    cdef Runs runs = Runs(
        <Py_ssize_t*> cnp.PyArray_DATA(starts), <double*> cnp.PyArray_DATA(masses), 0
    )
    cdef double edges[MAX_CODES]
    cdef double of_bin = 0, passed = 0
    cdef int n_edges = 0, n_filled = 0, n_before
    with nogil:
        find_runs(&values[0], weight_of, size, &runs)
        if runs.count > max_bins:
            of_bin = cap_masses(&runs, max_bins) / max_bins
        for i in range(runs.count - 1):
            passed, n_before = passed + runs.masses[i], n_filled
            while of_bin and n_filled + 1 < max_bins and passed >= (n_filled + 1) * of_bin:
                n_filled += 1
            if n_filled > n_before or runs.count <= max_bins:
                edges[n_edges] = edge_between(values[runs.starts[i]], values[runs.starts[i + 1]])
                n_edges += 1
    return copy_of(edges, n_edges, np.dtype(np.float64))


cdef inline void bin_strip(
    const value_t* values, Py_ssize_t stride, Py_ssize_t size, const double* edges, int n_edges,
    uint8_t* bins,
) noexcept nogil:
    cdef double x[AT_ONCE]
    cdef Py_ssize_t below[AT_ONCE]
    cdef Py_ssize_t batch, lane, step, first
    for batch in range((size + AT_ONCE - 1) // AT_ONCE):
        first, step = batch * AT_ONCE, 1 << highest_bit(n_edges | 1)
        for lane in range(AT_ONCE):
            x[lane], below[lane] = values[min(first + lane, size - 1) * stride], 0
        while step:
            for lane in range(AT_ONCE):
                below[lane] += step * (edges[below[lane] + step - 1] < x[lane])
            step >>= 1
        for lane in range(min(<Py_ssize_t> AT_ONCE, size - first)):
            bins[first + lane] = below[lane] if x[lane] == x[lane] else n_edges + 1


def find_bins(X, const int32_t[::1] columns, const double[:, ::1] edges, bins, Py_ssize_t start):
    """For each of the columns, count the edges below each value of the dense rows X, and write that
    to `bins` from row `start`. A missing value gets the bin after the last.

    A column has up to 254 edges, ascending, and then infinities up to 256.
    """
    cdef Matrix matrix = matrix_of(X)
    cdef uint8_t[:, ::1] out = bins
    cdef const int64_t[::1] n_edges = np.isfinite(edges).sum(axis=1, dtype=np.int64)
    if (
        matrix.row_starts != NULL or not len(columns) == len(edges) == len(bins)
        or edges.shape[1] != MAX_CODES or not 0 <= start <= out.shape[1] - matrix.n_rows
        or np.asarray(columns).view(np.uint32).max(initial=0) >= matrix.n_features
        or np.max(n_edges, initial=0) > MAX_CODES - 2
    ):
        raise ValueError("A kernel was given edges that do not match its table.")
    cdef Py_ssize_t strip, i, row, size, cell, width = matrix.n_features
    with nogil:
        for strip in range((matrix.n_rows + STRIP - 1) // STRIP):
            row = strip * STRIP
            size = min(<Py_ssize_t> STRIP, matrix.n_rows - row)
            for i in range(columns.shape[0]):
                cell = row * width + columns[i]
                if matrix.single:
                    bin_strip(
                        <const float*> matrix.values + cell, width, size, &edges[i, 0], n_edges[i],
                        &out[i, start + row],
                    )
                else:
                    bin_strip(
                        <const double*> matrix.values + cell, width, size, &edges[i, 0], n_edges[i],
                        &out[i, start + row],
                    )


cdef void lay_side_by_side(
    const uint8_t** columns, Py_ssize_t width, Py_ssize_t size, uint8_t* out
) noexcept nogil:
    cdef const uint8_t* column
    cdef Py_ssize_t strip, i, j
    for strip in range(parts(size, STRIP)):
        for j in range(width):
            column = columns[j]
            for i in range(strip * STRIP, min(strip * STRIP + STRIP, size)):
                out[i * width + j] = column[i]


def interleave(columns, uint8_t[:, ::1] rows):
    """Write columns of bytes side by side."""
    cdef Py_ssize_t j, size = rows.shape[0], width = rows.shape[1]
    cdef const uint8_t* sources[GROUP_BYTES]
    if not 0 < width == len(columns) <= GROUP_BYTES:
        raise ValueError("A kernel was given bytes that do not match their rows.")
    for j in range(width):
        sources[j] = <uint8_t*> data_of(columns[j], cnp.NPY_UINT8, size)
    with nogil:
        lay_side_by_side(sources, width, size, &rows[0, 0])
