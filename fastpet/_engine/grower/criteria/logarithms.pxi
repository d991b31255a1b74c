# Logarithms by plain arithmetic, which vectorises and gives the same bits at any width.

cdef enum:
    XLOGX_SIZE = 1 << 16

cdef double xlogx_table[XLOGX_SIZE]


cdef inline Reals log_lanes(Reals x) noexcept nogil:
    """log m = 2 (s + s^3 / 3 + s^5 / 5 + ...), where s = (m - 1) / (m + 1) is under 0.18 in size.
    It is finite at zero."""
    cdef Reals exponent = x
    cdef Reals m = split_binary(x, &exponent)
    cdef Reals s = (m - 1.0) / (m + 1.0)
    cdef Reals s2 = s * s
    cdef Reals s4 = s2 * s2
    cdef Reals series = (2.0 + s2 * (2.0 / 3)) + s4 * (2.0 / 5 + s2 * (2.0 / 7))
    if IS_WIDE:  # float32 cannot see these terms
        series += s4 * s4 * ((2.0 / 9 + s2 * (2.0 / 11)) + s4 * (2.0 / 13 + s2 * (2.0 / 15)))
    return exponent * 0.6931471805599453 + s * series


cdef double compute_xlogx(double x) noexcept nogil:
    cdef Reals lanes = spread(x) * log_lanes(spread(x))
    return lane_of(lanes, 0)


cdef void tabulate_xlogx() noexcept nogil:
    cdef int x
    for x in range(1, XLOGX_SIZE):
        xlogx_table[x] = compute_xlogx(x)


cdef inline double xlogx(double x) noexcept nogil:
    """Of a whole number."""
    return xlogx_table[<int> x] if x < <double> XLOGX_SIZE else compute_xlogx(x)
