/* The operations of plain.h in AVX2, for GCC, Clang and Microsoft's compiler. */
#include <immintrin.h>

/* A plain copy would move a vector in halves, and a later load of the whole would have to wait. */
#define VECTOR(Type, Lane, Native, spread, Address, kind) \
    struct Type { \
        Native native; \
        Type() = default; \
        FORCE_INLINE Type(Native x) : native(x) {} \
        FORCE_INLINE Type(Lane x) : native(_mm256_set1_##spread(x)) {} \
    }; \
    template <> FORCE_INLINE Type load<Type>(const void *address) { \
        return _mm256_loadu_##kind((const Address *)address); \
    } \
    INLINE void store(void *address, Type x) { _mm256_storeu_##kind((Address *)address, x.native); }
VECTOR(Codes, uint16_t, __m256i, epi16, __m256i, si256)
VECTOR(Ints, int32_t, __m256i, epi32, __m256i, si256)
VECTOR(Longs, int64_t, __m256i, epi64x, __m256i, si256)
VECTOR(Floats, float, __m256, ps, float, ps)
VECTOR(Doubles, double, __m256d, pd, double, pd)

#define BINARY(Type, name, intrinsic) \
    INLINE Type name(Type a, Type b) { return _mm256_##intrinsic(a.native, b.native); }

#define INTEGERS(Type, suffix) \
    BINARY(Type, operator+, add_##suffix) BINARY(Type, operator-, sub_##suffix) \
    BINARY(Type, operator&, and_si256) BINARY(Type, operator|, or_si256) \
    BINARY(Type, operator^, xor_si256) BINARY(Type, unless, andnot_si256) \
    BINARY(Type, equal, cmpeq_##suffix)
INTEGERS(Codes, epi16)
INTEGERS(Ints, epi32)
INTEGERS(Longs, epi64)

#define REALS(Type, Mask, p) \
    BINARY(Type, operator+, add_##p) BINARY(Type, operator-, sub_##p) \
    BINARY(Type, operator*, mul_##p) BINARY(Type, operator/, div_##p) \
    BINARY(Type, lesser, min_##p) BINARY(Type, greater, max_##p) \
    COMPARISON(Type, Mask, p, above, _CMP_GT_OQ) COMPARISON(Type, Mask, p, at_most, _CMP_LE_OQ) \
    COMPARISON(Type, Mask, p, equal, _CMP_EQ_OQ) \
    INLINE Type choose(Mask mask, Type yes, Type no) { \
        return _mm256_blendv_##p(no.native, yes.native, _mm256_castsi256_##p(mask.native)); \
    } \
    INLINE int lanes_set(Mask x) { return _mm256_movemask_##p(_mm256_castsi256_##p(x.native)); }
#define COMPARISON(Type, Mask, p, name, relation) \
    INLINE Mask name(Type a, Type b) { \
        return _mm256_cast##p##_si256(_mm256_cmp_##p(a.native, b.native, relation)); \
    }
REALS(Floats, Ints, ps)
REALS(Doubles, Longs, pd)

BINARY(Codes, operator*, mullo_epi16)
BINARY(Codes, scaled, mulhi_epu16)
BINARY(Codes, lesser, min_epu16)
BINARY(Codes, greater, max_epu16)
BINARY(Ints, operator*, mullo_epi32)
BINARY(Ints, dot, madd_epi16)
BINARY(Ints, lesser, min_epi32)
BINARY(Ints, greater, max_epi32)
BINARY(Ints, above, cmpgt_epi32)
BINARY(Ints, shift_up, sllv_epi32)
BINARY(Longs, shift_up, sllv_epi64)

INLINE Codes choose(Codes mask, Codes yes, Codes no) {
    return _mm256_blendv_epi8(no.native, yes.native, mask.native);
}

/* The processor compares only signed integers. */
INLINE Codes above(Codes a, Codes b) {
    return _mm256_cmpgt_epi16((a ^ Codes(0x8000)).native, (b ^ Codes(0x8000)).native);
}

INLINE Ints operator>>(Ints x, int count) { return _mm256_srli_epi32(x.native, count); }
INLINE Longs operator>>(Longs x, int count) { return _mm256_srli_epi64(x.native, count); }
INLINE Ints operator<<(Ints x, int count) { return _mm256_slli_epi32(x.native, count); }

/* A load for each lane is faster than the processor's own gathers. */
template <class F> INLINE Codes make_codes(F f) {
    return _mm256_setr_m128i(
        _mm_setr_epi16(f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)),
        _mm_setr_epi16(f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)));
}
template <class F> INLINE Ints make_ints(F f) {
    return _mm256_setr_epi32(f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7));
}
template <class F> INLINE Longs make_longs(F f) {
    return _mm256_setr_epi64x(f(0), f(1), f(2), f(3));
}

INLINE __m128i half_of(__m256i x, int half) {
    return half ? _mm256_extracti128_si256(x, 1) : _mm256_castsi256_si128(x);
}

INLINE Floats to_floats(Ints x) { return _mm256_cvtepi32_ps(x.native); }
INLINE Ints truncated(Floats x) { return _mm256_cvttps_epi32(x.native); }
INLINE Longs widened(Ints x, int half) { return _mm256_cvtepi32_epi64(half_of(x.native, half)); }

INLINE Doubles widened(Floats x, int half) {
    return _mm256_cvtps_pd(_mm_castsi128_ps(half_of(_mm256_castps_si256(x.native), half)));
}
INLINE Floats narrowed(Doubles a, Doubles b) {
    return _mm256_setr_m128(_mm256_cvtpd_ps(a.native), _mm256_cvtpd_ps(b.native));
}

INLINE Codes mingled(Ints a, Ints b) { return _mm256_packs_epi32(a.native, b.native); }
INLINE Ints unmingled(Codes x, int half) {
    __m256i zero = _mm256_setzero_si256();
    return half ? _mm256_unpackhi_epi16(x.native, zero) : _mm256_unpacklo_epi16(x.native, zero);
}

template <class F> INLINE void make_two_words(F f, Ints *low, Ints *high) {
    __m256 a = _mm256_castsi256_ps(_mm256_setr_epi64x(f(0), f(1), f(4), f(5)));
    __m256 b = _mm256_castsi256_ps(_mm256_setr_epi64x(f(2), f(3), f(6), f(7)));
    *low = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88));
    *high = _mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xDD));
}

INLINE Ints words_of(Longs a, Longs b, int word) {
    __m256 low = _mm256_castsi256_ps(a.native), high = _mm256_castsi256_ps(b.native);
    __m256 words = word ? _mm256_shuffle_ps(low, high, 0xDD) : _mm256_shuffle_ps(low, high, 0x88);
    return _mm256_permute4x64_epi64(_mm256_castps_si256(words), 0xD8);
}

INLINE __m128i load_half(const void *address) { return _mm_loadu_si128((const __m128i *)address); }
INLINE Codes repeat_row(const uint16_t *row) { return _mm256_broadcastsi128_si256(load_half(row)); }
INLINE Codes repeat_row(Ints x) {
    return _mm256_permute4x64_epi64(_mm256_packus_epi32(x.native, x.native), 0x88);
}
INLINE Codes swap_rows(Codes x) { return _mm256_permute4x64_epi64(x.native, 0x4E); }
INLINE Ints load_row(const uint16_t *row) { return _mm256_cvtepu16_epi32(load_half(row)); }

/* Each vector gives a row to each half of the result, so the rows end up as 0 2 4 6 1 3 5 7. */
INLINE Ints load_lane(const uint16_t *rows, int lane) {
    __m256i sources = _mm256_set1_epi32((int)0x80800100 + 0x0202 * lane), codes[4];
    for (int i = 0; i < 4; i++)
        codes[i] = _mm256_shuffle_epi8(load<Ints>(rows + 16 * i).native, sources);
    __m256i mixed = _mm256_blend_epi32(_mm256_blend_epi32(codes[0], codes[1], 0x22),
                                       _mm256_blend_epi32(codes[2], codes[3], 0x88), 0xCC);
    return _mm256_permutevar8x32_epi32(mixed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

#define count_lanes(set) _mm_popcnt_u32(set)

INLINE uint32_t bytes_set(Ints x) {
    return ~(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(x.native, _mm256_setzero_si256()));
}

INLINE Ints running_sums(Ints x) {
    x = x + Ints(_mm256_slli_si256(x.native, 4));
    x = x + Ints(_mm256_slli_si256(x.native, 8));
    __m256i lasts = _mm256_shuffle_epi32(x.native, 0xFF);
    return x + Ints(_mm256_permute2x128_si256(lasts, lasts, 0x08));
}

INLINE Ints shuffled(Ints x, Ints from) {
    return _mm256_permutevar8x32_epi32(x.native, from.native);
}
INLINE Floats shuffled(Floats x, Ints from) {
    return _mm256_permutevar8x32_ps(x.native, from.native);
}
#define SHUFFLES_QUICKLY 1

INLINE int32_t sum_of_lanes(Ints x) {
    __m128i sum = _mm_add_epi32(half_of(x.native, 0), half_of(x.native, 1));
    sum = _mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0x4E));
    return _mm_cvtsi128_si32(_mm_add_epi32(sum, _mm_shuffle_epi32(sum, 0xB1)));
}
INLINE int32_t greatest_lane(Ints x) {
    __m128i top = _mm_max_epi32(half_of(x.native, 0), half_of(x.native, 1));
    top = _mm_max_epi32(top, _mm_shuffle_epi32(top, 0x4E));
    return _mm_cvtsi128_si32(_mm_max_epi32(top, _mm_shuffle_epi32(top, 0xB1)));
}
INLINE float greatest_lane(Floats x) {
    __m128 top = _mm_max_ps(_mm256_castps256_ps128(x.native), _mm256_extractf128_ps(x.native, 1));
    top = _mm_max_ps(top, _mm_movehl_ps(top, top));
    return _mm_cvtss_f32(_mm_max_ss(top, _mm_movehdup_ps(top)));
}
INLINE double greatest_lane(Doubles x) {
    __m128d top = _mm_max_pd(_mm256_castpd256_pd128(x.native), _mm256_extractf128_pd(x.native, 1));
    return _mm_cvtsd_f64(_mm_max_sd(top, _mm_unpackhi_pd(top, top)));
}

INLINE Ints close_up(Ints x, int lanes) {
    __m128i list = _mm_loadl_epi64((const __m128i *)(LANE_LISTS + lanes));
    return shuffled(x, _mm256_cvtepu8_epi32(list));
}
INLINE Longs close_up(Longs x, int lanes) {
    return close_up(Ints(x.native), DOUBLED_BITS[lanes]).native;
}

/* A shuffle reads within 16 bytes, so each such piece of a row has its own. A byte that lies in
 * another piece gets its top bit set, and the shuffle gives zero for it. */
struct Picker {
    __m256i of_one_piece, of_two_pieces[2];
};

INLINE __m256i within_pieces(Codes sources, char low, char high) {
    __m256i firsts = _mm256_setr_m128i(_mm_set1_epi8(low), _mm_set1_epi8(high));
    return _mm256_adds_epu8(_mm256_xor_si256(sources.native, firsts), _mm256_set1_epi8(0x70));
}

INLINE void aim_picker(Picker *picker, Codes sources) {
    picker->of_one_piece = sources.native;
    picker->of_two_pieces[0] = within_pieces(sources, 0, 16);
    picker->of_two_pieces[1] = within_pieces(sources, 32, 48);
}

/* Each code comes out in one half of the result, and is zero in the other. */
INLINE __m256i pick_halves(const Picker *picker, const uint8_t *row, int row_bytes) {
    __m256i codes = _mm256_shuffle_epi8(load<Ints>(row).native, picker->of_two_pieces[0]);
    if (row_bytes == 32) return codes;
    return _mm256_or_si256(
        codes, _mm256_shuffle_epi8(load<Ints>(row + 32).native, picker->of_two_pieces[1]));
}

INLINE Codes pick(const Picker *picker, const uint8_t *row, const uint8_t *next, int row_bytes) {
    if (row_bytes == 16) {
        __m256i both = _mm256_setr_m128i(load_half(row), load_half(next));
        return _mm256_shuffle_epi8(both, picker->of_one_piece);
    }
    __m256i a = pick_halves(picker, row, row_bytes), b = pick_halves(picker, next, row_bytes);
    return _mm256_or_si256(_mm256_blend_epi32(a, b, 0xF0), _mm256_permute2x128_si256(a, b, 0x21));
}
