/* The operations of plain.h on any x86-64 processor, where a vector is two registers. SSE2 has no
 * shuffle by a variable, so those operations load each lane. */
#include <emmintrin.h>

#define VECTOR(Type, Lane, Native, spread) \
    struct Type { \
        Native half[2]; \
        Type() = default; \
        FORCE_INLINE Type(Native low, Native high) : half{low, high} {} \
        FORCE_INLINE Type(Lane x) : half{_mm_set1_##spread(x), _mm_set1_##spread(x)} {} \
    };
VECTOR(Codes, uint16_t, __m128i, epi16)
VECTOR(Ints, int32_t, __m128i, epi32)
VECTOR(Longs, int64_t, __m128i, epi64x)
VECTOR(Floats, float, __m128, ps)
VECTOR(Doubles, double, __m128d, pd)

#define EACH_HALF(Result, formula) \
    auto of_half = [&](int h) { return formula; }; \
    return Result(of_half(0), of_half(1))
#define BINARY(Type, name, intrinsic) \
    INLINE Type name(Type a, Type b) { EACH_HALF(Type, _mm_##intrinsic(a.half[h], b.half[h])); }

#define INTEGERS(Type, suffix) \
    BINARY(Type, operator+, add_##suffix) BINARY(Type, operator-, sub_##suffix) \
    BINARY(Type, operator&, and_si128) BINARY(Type, operator|, or_si128) \
    BINARY(Type, operator^, xor_si128) BINARY(Type, unless, andnot_si128) \
    INLINE Type choose(Type mask, Type yes, Type no) { return (mask & yes) | unless(mask, no); }
INTEGERS(Codes, epi16)
INTEGERS(Ints, epi32)
INTEGERS(Longs, epi64)

#define COMPARISON(Type, Mask, p, name, intrinsic) \
    INLINE Mask name(Type a, Type b) { \
        EACH_HALF(Mask, _mm_cast##p##_si128(_mm_##intrinsic##_##p(a.half[h], b.half[h]))); \
    }
#define REALS(Type, Mask, p, n_lanes) \
    BINARY(Type, operator+, add_##p) BINARY(Type, operator-, sub_##p) \
    BINARY(Type, operator*, mul_##p) BINARY(Type, operator/, div_##p) \
    BINARY(Type, lesser, min_##p) BINARY(Type, greater, max_##p) \
    COMPARISON(Type, Mask, p, above, cmpgt) COMPARISON(Type, Mask, p, at_most, cmple) \
    COMPARISON(Type, Mask, p, equal, cmpeq) \
    INLINE Type choose(Mask mask, Type yes, Type no) { \
        return bits_as<Type>(choose(mask, bits_as<Mask>(yes), bits_as<Mask>(no))); \
    } \
    INLINE int lanes_set(Mask x) { \
        Type signs = bits_as<Type>(x); \
        return _mm_movemask_##p(signs.half[0]) | _mm_movemask_##p(signs.half[1]) << n_lanes; \
    }
REALS(Floats, Ints, ps, 4)
REALS(Doubles, Longs, pd, 2)

BINARY(Codes, operator*, mullo_epi16)
BINARY(Codes, scaled, mulhi_epu16)
BINARY(Codes, equal, cmpeq_epi16)
BINARY(Codes, excess_over, subs_epu16)
BINARY(Ints, equal, cmpeq_epi32)
BINARY(Ints, above, cmpgt_epi32)
BINARY(Ints, dot, madd_epi16)

INLINE Codes lesser(Codes a, Codes b) { return a - excess_over(a, b); }
INLINE Codes greater(Codes a, Codes b) { return b + excess_over(a, b); }
INLINE Codes above(Codes a, Codes b) {
    Codes signs(0x8000);
    EACH_HALF(Codes, _mm_cmpgt_epi16((a ^ signs).half[h], (b ^ signs).half[h]));
}
INLINE Ints lesser(Ints a, Ints b) { return choose(above(b, a), a, b); }
INLINE Ints greater(Ints a, Ints b) { return choose(above(a, b), a, b); }

INLINE Ints operator>>(Ints x, int count) { EACH_HALF(Ints, _mm_srli_epi32(x.half[h], count)); }
INLINE Longs operator>>(Longs x, int count) { EACH_HALF(Longs, _mm_srli_epi64(x.half[h], count)); }
INLINE Ints operator<<(Ints x, int count) { EACH_HALF(Ints, _mm_slli_epi32(x.half[h], count)); }

template <class F> INLINE __m128i eight_codes(F f, int i) {
    return _mm_setr_epi16(
        f(i), f(i + 1), f(i + 2), f(i + 3), f(i + 4), f(i + 5), f(i + 6), f(i + 7));
}
template <class F> INLINE Codes make_codes(F f) {
    return Codes(eight_codes(f, 0), eight_codes(f, 8));
}
template <class F> INLINE Ints make_ints(F f) {
    return Ints(_mm_setr_epi32(f(0), f(1), f(2), f(3)), _mm_setr_epi32(f(4), f(5), f(6), f(7)));
}
template <class F> INLINE Longs make_longs(F f) {
    return Longs(_mm_set_epi64x(f(1), f(0)), _mm_set_epi64x(f(3), f(2)));
}
template <class T, class V> INLINE T lane_at(const V &x, int i) { return load<T>((T *)&x + i); }

INLINE __m128i words_of_one(Longs x, int word) {
    __m128 low = _mm_castsi128_ps(x.half[0]), high = _mm_castsi128_ps(x.half[1]);
    __m128 words = word ? _mm_shuffle_ps(low, high, 0xDD) : _mm_shuffle_ps(low, high, 0x88);
    return _mm_castps_si128(words);
}
INLINE Ints words_of(Longs a, Longs b, int word) {
    return Ints(words_of_one(a, word), words_of_one(b, word));
}
template <class F> INLINE void make_two_words(F f, Ints *low, Ints *high) {
    Longs a = make_longs(f), b = make_longs([&](int i) { return f(4 + i); });
    *low = words_of(a, b, 0), *high = words_of(a, b, 1);
}

INLINE Floats to_floats(Ints x) { EACH_HALF(Floats, _mm_cvtepi32_ps(x.half[h])); }
INLINE Ints truncated(Floats x) { EACH_HALF(Ints, _mm_cvttps_epi32(x.half[h])); }
INLINE Longs widened(Ints x, int half) {
    __m128i four = x.half[half], signs = _mm_srai_epi32(four, 31);
    return Longs(_mm_unpacklo_epi32(four, signs), _mm_unpackhi_epi32(four, signs));
}
INLINE Doubles widened(Floats x, int half) {
    __m128 four = x.half[half];
    return Doubles(_mm_cvtps_pd(four), _mm_cvtps_pd(_mm_movehl_ps(four, four)));
}
INLINE Floats narrowed(Doubles a, Doubles b) {
    EACH_HALF(Floats, _mm_movelh_ps(
        _mm_cvtpd_ps((h ? b : a).half[0]), _mm_cvtpd_ps((h ? b : a).half[1])));
}

INLINE Longs products(Ints a, Ints b, int half) {
    EACH_HALF(Longs, _mm_mul_epu32(widened(a, half).half[h], widened(b, half).half[h]));
}
INLINE Ints operator*(Ints a, Ints b) { return words_of(products(a, b, 0), products(a, b, 1), 0); }

/* A float's exponent makes the power of two. */
INLINE Ints shift_up(Ints x, Ints by) { return x * truncated(bits_as<Floats>((by + 127) << 23)); }
INLINE Longs shift_up(Longs x, Longs by) {
    return make_longs([&](int i) { return lane_at<uint64_t>(x, i) << lane_at<int64_t>(by, i); });
}

INLINE Codes mingled(Ints a, Ints b) {
    return Codes(_mm_packs_epi32(a.half[0], a.half[1]), _mm_packs_epi32(b.half[0], b.half[1]));
}
INLINE Ints unmingled(Codes x, int half) {
    __m128i zero = _mm_setzero_si128();
    return Ints(_mm_unpacklo_epi16(x.half[half], zero), _mm_unpackhi_epi16(x.half[half], zero));
}

INLINE Codes repeat_row(const uint16_t *row) {
    return Codes(load<__m128i>(row), load<__m128i>(row));
}
INLINE Codes repeat_row(Ints x) { return mingled(x - 0x8000, x - 0x8000) ^ Codes(0x8000); }
INLINE Codes swap_rows(Codes x) { return Codes(x.half[1], x.half[0]); }
INLINE Ints load_row(const uint16_t *row) { return unmingled(repeat_row(row), 0); }
INLINE Ints load_lane(const uint16_t *rows, int lane) {
    __m128i row = eight_codes([&](int i) { return rows[8 * i + lane]; }, 0);
    return unmingled(Codes(row, row), 0);
}

INLINE uint32_t bytes_set(Ints x) {
    __m128i zero = _mm_setzero_si128();
    uint32_t low = _mm_movemask_epi8(_mm_cmpeq_epi8(x.half[0], zero));
    return ~(low | (uint32_t)_mm_movemask_epi8(_mm_cmpeq_epi8(x.half[1], zero)) << 16);
}

INLINE Ints running_sums(Ints x) {
    x = x + Ints(_mm_slli_si128(x.half[0], 4), _mm_slli_si128(x.half[1], 4));
    x = x + Ints(_mm_slli_si128(x.half[0], 8), _mm_slli_si128(x.half[1], 8));
    return x + Ints(_mm_setzero_si128(), _mm_shuffle_epi32(x.half[0], 0xFF));
}
INLINE int32_t sum_of_lanes(Ints x) { return lane_at<int32_t>(running_sums(x), 7); }

template <class T, class V> INLINE T greatest_as(V x) {
    x = greater(x, V(x.half[1], x.half[0]));
    T top = lane_at<T>(x, 0);
    for (int i = 1; i < (int)(16 / sizeof(T)); i++)
        top = lane_at<T>(x, i) > top ? lane_at<T>(x, i) : top;
    return top;
}
INLINE int32_t greatest_lane(Ints x) { return greatest_as<int32_t>(x); }
INLINE float greatest_lane(Floats x) { return greatest_as<float>(x); }
INLINE double greatest_lane(Doubles x) { return greatest_as<double>(x); }

template <class V> INLINE V shuffled(V x, Ints from) {
    return bits_as<V>(
        make_ints([&](int i) { return lane_at<int32_t>(x, lane_at<int32_t>(from, i) & 7); }));
}
#define SHUFFLES_QUICKLY 0

INLINE Ints close_up(Ints x, int lanes) {
    const uint8_t *list = (const uint8_t *)&LANE_LISTS[lanes];
    return make_ints([&](int i) { return lane_at<int32_t>(x, list[i]); });
}
INLINE Longs close_up(Longs x, int lanes) {
    const uint8_t *list = (const uint8_t *)&LANE_LISTS[lanes];
    return make_longs([&](int i) { return lane_at<int64_t>(x, list[i]); });
}
