/* Vectors as arrays, and each operation as a loop, which compilers vectorise as they can. This file
 * defines what the operations mean; the others give the same bits with intrinsics.
 *
 * Integers wrap round. A comparison gives a mask: all ones in the lanes where it holds.
 */

#define EACH_LANE(Result, formula) \
    Result result; \
    for (int i = 0; i < Result::LANES; i++) result.lane[i] = formula; \
    return result

template <class T, class Wrapping = T> struct Vector {
    enum { LANES = 32 / sizeof(T) };
    T lane[LANES];

    Vector() = default;
    Vector(T x) {
        for (int i = 0; i < LANES; i++) lane[i] = x;
    }

#define OPERATOR(op) \
    friend FORCE_INLINE Vector operator op(Vector a, Vector b) { \
        EACH_LANE(Vector, (T)((Wrapping)a.lane[i] op (Wrapping)b.lane[i])); \
    }
    OPERATOR(+) OPERATOR(-) OPERATOR(*) OPERATOR(/) OPERATOR(&) OPERATOR(|) OPERATOR(^)
#undef OPERATOR

    /* Where a is NaN, both give b. */
    friend FORCE_INLINE Vector lesser(Vector a, Vector b) {
        EACH_LANE(Vector, a.lane[i] < b.lane[i] ? a.lane[i] : b.lane[i]);
    }
    friend FORCE_INLINE Vector greater(Vector a, Vector b) {
        EACH_LANE(Vector, a.lane[i] > b.lane[i] ? a.lane[i] : b.lane[i]);
    }
};

typedef Vector<uint16_t, uint32_t> Codes;
typedef Vector<int32_t, uint32_t> Ints;
typedef Vector<int64_t, uint64_t> Longs;
typedef Vector<float> Floats;
typedef Vector<double> Doubles;

#define COMPARISONS(Type, Mask) \
    INLINE Mask above(Type a, Type b) { EACH_LANE(Mask, -(a.lane[i] > b.lane[i])); } \
    INLINE Mask at_most(Type a, Type b) { EACH_LANE(Mask, -(a.lane[i] <= b.lane[i])); } \
    INLINE Mask equal(Type a, Type b) { EACH_LANE(Mask, -(a.lane[i] == b.lane[i])); }
COMPARISONS(Codes, Codes)
COMPARISONS(Ints, Ints)
COMPARISONS(Floats, Ints)
COMPARISONS(Doubles, Longs)

/* Lane i is `lane(i)`. */
template <class F> INLINE Codes make_codes(F lane) { EACH_LANE(Codes, lane(i)); }
template <class F> INLINE Ints make_ints(F lane) { EACH_LANE(Ints, lane(i)); }
template <class F> INLINE Longs make_longs(F lane) { EACH_LANE(Longs, lane(i)); }

INLINE Ints unless(Ints mask, Ints x) { EACH_LANE(Ints, ~mask.lane[i] & x.lane[i]); }
INLINE Codes unless(Codes mask, Codes x) { EACH_LANE(Codes, ~mask.lane[i] & x.lane[i]); }

template <class Mask, class V> INLINE V choose(Mask mask, V yes, V no) {
    return bits_as<V>(bits_as<Mask>(no) ^ ((bits_as<Mask>(yes) ^ bits_as<Mask>(no)) & mask));
}

/* Shifts to the right bring in zeros. A count is less than the width of a lane. */
INLINE Ints operator>>(Ints x, int count) { EACH_LANE(Ints, (uint32_t)x.lane[i] >> count); }
INLINE Longs operator>>(Longs x, int count) { EACH_LANE(Longs, (uint64_t)x.lane[i] >> count); }
INLINE Ints operator<<(Ints x, int count) { EACH_LANE(Ints, (uint32_t)x.lane[i] << count); }
INLINE Ints shift_up(Ints x, Ints by) { EACH_LANE(Ints, (uint32_t)x.lane[i] << by.lane[i]); }
INLINE Longs shift_up(Longs x, Longs by) { EACH_LANE(Longs, (uint64_t)x.lane[i] << by.lane[i]); }

/* a * b / 2^16. */
INLINE Codes scaled(Codes a, Codes b) { EACH_LANE(Codes, (uint32_t)a.lane[i] * b.lane[i] >> 16); }

/* Take each lane as two signed 16-bit numbers, and add their two products. */
INLINE Ints dot(Ints a, Ints b) {
    EACH_LANE(Ints, (int16_t)a.lane[i] * (int16_t)b.lane[i] +
                        (a.lane[i] >> 16) * (b.lane[i] >> 16));
}

INLINE Floats to_floats(Ints x) { EACH_LANE(Floats, (float)x.lane[i]); }
INLINE Ints truncated(Floats x) { EACH_LANE(Ints, level_of(x.lane[i])); }
INLINE Longs widened(Ints x, int half) { EACH_LANE(Longs, x.lane[4 * half + i]); }

INLINE Doubles widened(Floats x, int half) { EACH_LANE(Doubles, x.lane[4 * half + i]); }
INLINE Floats narrowed(Doubles a, Doubles b) {
    EACH_LANE(Floats, (float)(i < 4 ? a.lane[i] : b.lane[i - 4]));
}

/* Two masks as one, in some order of lanes. `unmingled` gives the first (0) or the second (1) eight
 * of sixteen numbers that lie in that order. */
INLINE Codes mingled(Ints a, Ints b) {
    EACH_LANE(Codes, (uint16_t)(i < 8 ? a.lane[i] : b.lane[i - 8]));
}
INLINE Ints unmingled(Codes x, int half) { EACH_LANE(Ints, x.lane[8 * half + i]); }

/* Lane i of `low` and `high` gets the two words of `lane(i)`. */
template <class F> INLINE void make_two_words(F lane, Ints *low, Ints *high) {
    for (int i = 0; i < 8; i++) low->lane[i] = (int32_t)lane(i), high->lane[i] = lane(i) >> 32;
}

/* The low (0) or the high (1) word of each lane of two vectors. */
INLINE Ints words_of(Longs a, Longs b, int word) {
    EACH_LANE(Ints, (int32_t)((i < 4 ? a.lane[i] : b.lane[i - 4]) >> 32 * word));
}

/* A vector of codes holds two rows of eight. */
INLINE Codes repeat_row(const uint16_t *row) { EACH_LANE(Codes, row[i % 8]); }
INLINE Codes repeat_row(Ints x) { EACH_LANE(Codes, (uint16_t)x.lane[i % 8]); }
INLINE Codes swap_rows(Codes x) { EACH_LANE(Codes, x.lane[(i + 8) % 16]); }
INLINE Ints load_row(const uint16_t *row) { EACH_LANE(Ints, row[i]); }

/* One lane of eight such rows. */
INLINE Ints load_lane(const uint16_t *rows, int lane) { EACH_LANE(Ints, rows[8 * i + lane]); }

/* A bit for each negative lane. */
template <class V> INLINE int lanes_set(V mask) {
    int bits = 0;
    for (int i = 0; i < V::LANES; i++) bits |= (mask.lane[i] < 0) << i;
    return bits;
}

/* A bit for each byte that is not zero. */
INLINE uint32_t bytes_set(Ints x) {
    uint32_t bits = 0;
    for (int i = 0; i < 32; i++) bits |= (uint32_t)(((const uint8_t *)&x)[i] != 0) << i;
    return bits;
}

/* Of all lanes, none of which is NaN. */
template <class T, class W> INLINE T greatest_lane(Vector<T, W> x) {
    T top = x.lane[0];
    for (int i = 1; i < x.LANES; i++) top = x.lane[i] > top ? x.lane[i] : top;
    return top;
}

/* Each lane plus those before it. */
INLINE Ints running_sums(Ints x) {
    for (int i = 1; i < Ints::LANES; i++) x.lane[i] = (uint32_t)x.lane[i] + x.lane[i - 1];
    return x;
}

/* Lane i is lane `from[i] % 8` of x. Here that is no quicker than a load for each lane. */
template <class V> INLINE V shuffled(V x, Ints from) { EACH_LANE(V, x.lane[from.lane[i] & 7]); }
#define SHUFFLES_QUICKLY 0

INLINE int32_t sum_of_lanes(Ints x) {
    uint32_t sum = 0;
    for (int i = 0; i < Ints::LANES; i++) sum += x.lane[i];
    return (int32_t)sum;
}

/* The lanes that have a bit in `lanes` come first, in order. The others hold anything. */
template <class V> INLINE V close_up(V x, int lanes) {
    EACH_LANE(V, x.lane[LANE_LISTS[lanes] >> 8 * i & 7]);
}
