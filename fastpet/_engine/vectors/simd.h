/* What Cython cannot say: vector types, a few operations on them, and CPU detection.
 *
 * A vector holds one value for each of several features. Lanes never mix, so every width gives
 * the same bits. Compilers without vector types get a width of one.
 */
#ifndef FASTPET_SIMD_H
#define FASTPET_SIMD_H

#include <stdint.h>
#include <string.h>

#define INLINE static CYTHON_INLINE

#if defined(__GNUC__) && !defined(FASTPET_SCALAR)

#if defined(__AVX2__) && defined(__BMI2__)
#include <immintrin.h>
#define INT_LANES 8
#else
#define INT_LANES 4
#endif
#if INT_LANES == 8 && defined(__AVX512DQ__) && defined(__AVX512BW__) && defined(__AVX512VL__)
#define HAS_AVX512 1
#define REAL_LANES 8
#else
#define HAS_AVX512 0
#define REAL_LANES (INT_LANES / 2)
#endif
#define VECTOR(bytes) __attribute__((vector_size(bytes), aligned(4), may_alias))
#define LANE(vector, lane) ((vector)[lane])

typedef double Reals VECTOR(8 * REAL_LANES);
typedef float Singles VECTOR(8 * REAL_LANES);
typedef int64_t Longs VECTOR(8 * REAL_LANES);
typedef uint64_t Bits VECTOR(8 * REAL_LANES);
typedef int32_t Ints VECTOR(4 * INT_LANES);
typedef uint32_t Unsigned VECTOR(4 * INT_LANES);

#if HAS_AVX512

#define where_above(a, b, yes, no) \
    ((Reals)_mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_GT_OQ), no, yes))
#define where_at_least(a, b, yes, no) \
    ((Reals)_mm512_mask_blend_pd(_mm512_cmp_pd_mask(a, b, _CMP_GE_OQ), no, yes))
#define to_reals(x) ((Reals)_mm512_cvtepi64_pd(_mm512_loadu_si512(x)))
#define MOVE_IF_ABOVE(p, at, from, x, threshold, to) \
    _mm512_mask_mov_##p(at, _mm512_mask_cmp_##p##_mask( \
        _mm512_cmp_##p##_mask(_mm512_set1_##p(threshold), x, _CMP_LT_OQ), \
        at, _mm512_set1_##p(from), _CMP_EQ_OQ), _mm512_set1_##p(to))

#else

INLINE Reals blend(Longs chosen, Reals yes, Reals no) {
    return (Reals)((chosen & (Longs)yes) | (~chosen & (Longs)no));
}
#define where_above(a, b, yes, no) blend((Longs)((a) > (b)), yes, no)
#define where_at_least(a, b, yes, no) blend((Longs)((a) >= (b)), yes, no)

#define MOVE_IF_ABOVE(p, at, from, x, threshold, to) \
    (__typeof__(at))((Bits)(at) ^ ((Bits)((at) == from) & (Bits)(x > threshold) & \
        ((Bits)(from - (__typeof__(at)){0}) ^ (Bits)(to - (__typeof__(at)){0}))))

/* Exact for |x| < 2^51: adding x to the bits of 1.5 * 2^52 adds it to the value. */
INLINE Reals to_reals(const int64_t *x) {
    return (Reals)(*(const Longs *)x + 0x4338000000000000LL) - 6755399441055744.0;
}

#endif

#else

#define HAS_AVX512 0
#define REAL_LANES 1
#define INT_LANES 1
#define LANE(vector, lane) (vector)

typedef double Reals;
typedef float Singles;
typedef uint64_t Bits;
typedef int32_t Ints;
typedef uint32_t Unsigned;

INLINE Reals where_above(Reals a, Reals b, Reals yes, Reals no) { return a > b ? yes : no; }
INLINE Reals where_at_least(Reals a, Reals b, Reals yes, Reals no) { return a >= b ? yes : no; }
INLINE Reals to_reals(const int64_t *x) { return (double)*x; }
#define MOVE_IF_ABOVE(p, at, from, x, threshold, to) (((at) == from) & (x > threshold) ? to : (at))

#endif

/* In the lanes where `at` is `from` and x is above the threshold, `at` becomes `to`. */
INLINE Singles move_singles(Singles at, float from, Singles x, float threshold, float to) {
    return MOVE_IF_ABOVE(ps, at, from, x, threshold, to);
}
INLINE Reals move_reals(Reals at, double from, Reals x, double threshold, double to) {
    return MOVE_IF_ABOVE(pd, at, from, x, threshold, to);
}

/* Where a is NaN, the least and the greatest are both b. */
#if INT_LANES == 8

#if HAS_AVX512
#define min_reals(a, b) ((Reals)_mm512_min_pd(a, b))
#define max_reals(a, b) ((Reals)_mm512_max_pd(a, b))
#define lanes_at_least(a, b) _mm512_cmp_pd_mask(a, b, _CMP_GE_OQ)
#else
#define min_reals(a, b) ((Reals)_mm256_min_pd(a, b))
#define max_reals(a, b) ((Reals)_mm256_max_pd(a, b))
#define lanes_at_least(a, b) _mm256_movemask_pd(_mm256_cmp_pd(a, b, _CMP_GE_OQ))
#endif

#else

INLINE Reals min_reals(Reals a, Reals b) { return where_above(b, a, a, b); }
INLINE Reals max_reals(Reals a, Reals b) { return where_above(a, b, a, b); }

/* One bit for each lane in which a >= b. */
INLINE int lanes_at_least(Reals a, Reals b) {
    int bits = 0;
    for (int lane = 0; lane < REAL_LANES; lane++) bits |= (LANE(a, lane) >= LANE(b, lane)) << lane;
    return bits;
}

#endif

/* Write a positive x as fraction * 2^exponent, with the fraction between sqrt(1/2) and
 * sqrt(2), and return the fraction. Zero gives finite results. */
INLINE Reals split_binary(Reals x, Reals *exponent) {
    const uint64_t root_half = 0x3FE6A09E667F3BCD, one = 0x3FF0000000000000;
    Bits bits, high;
    memcpy(&bits, &x, sizeof x);
    bits += one - root_half;
    high = (bits >> 52) | 0x4330000000000000; /* the bits of 2^52 plus the stored exponent */
    bits = (bits & 0xFFFFFFFFFFFFF) + root_half;
    memcpy(&x, &high, sizeof x);
    *exponent = x - (4503599627370496.0 + 1023);
    memcpy(&x, &bits, sizeof x);
    return x;
}

INLINE Reals spread(double x) {
    Reals zero = {0};
    return x - zero;
}

INLINE Singles spread_single(float x) {
    Singles zero = {0};
    return x - zero;
}

INLINE Ints spread_int(int32_t x) {
    Ints zero = {0};
    return x + zero;
}

INLINE Ints load_ints(const void *address) {
    Ints x;
    memcpy(&x, address, sizeof x);
    return x;
}
INLINE void store_ints(void *address, Ints x) { memcpy(address, &x, sizeof x); }

INLINE Ints counting_from(uint32_t first) {
    static const uint32_t steps[] = {0, 1, 2, 3, 4, 5, 6, 7};
    return (Ints)((Unsigned)load_ints(steps) + first);
}

/* index + offset + (x > threshold), for an x that is not NaN. Compilers take three more
 * instructions to turn the comparison into a number, which is a third of a step down a tree. */
INLINE size_t add_if_above(size_t index, size_t offset, const float *x, float threshold) {
#if defined(__GNUC__) && defined(__x86_64__) && !defined(FASTPET_SCALAR)
    __asm__("comiss %2, %1; adc %3, %0"
            : "+r"(index) : "x"(threshold), "m"(*x), "r"(offset) : "cc");
    return index;
#else
    return index + offset + (*x > threshold);
#endif
}

/* A level's number as an integer. Any other value may give anything, but does no harm. */
#if defined(__SSE2__) && !defined(FASTPET_SCALAR)
#include <emmintrin.h>
#define truncated(x) \
    (sizeof(x) == 4 ? _mm_cvttss_si32(_mm_set_ss(x)) : _mm_cvttsd_si32(_mm_set_sd(x)))
#else
INLINE int truncated(double x) { return x > -2e9 && x < 2e9 ? (int)x : 0; }
#endif

/* For a constant count of up to 16. Reading all before writing any lets it vectorise. */
INLINE void add_terms(double *sums, const double *terms, int count) {
    double totals[16];
    for (int i = 0; i < count; i++) totals[i] = sums[i] + terms[i];
    for (int i = 0; i < count; i++) sums[i] = totals[i];
}

#if defined(__GNUC__)
#define lowest_bit(x) __builtin_ctzll(x)
#define highest_bit(x) (63 - __builtin_clzll(x))
#define prefetch(address) __builtin_prefetch(address)
INLINE int bit_length(uint32_t x) { return 63 - __builtin_clzll(2ULL * x + 1); }
#else
#define prefetch(address) ((void)0)
INLINE int lowest_bit(uint64_t x) {
    int bit = 0;
    for (; !(x & 1); x >>= 1) bit++;
    return bit;
}
INLINE int bit_length(uint64_t x) {
    int bits = 0;
    for (; x; x >>= 1) bits++;
    return bits;
}
#define highest_bit(x) (bit_length(x) - 1)
#endif

#if defined(__GNUC__) && defined(__x86_64__)
#define cpu_has(feature) (__builtin_cpu_supports(feature) != 0)
#else
#define cpu_has(feature) 0
#endif
#define cpu_has_avx2() (cpu_has("avx2") && cpu_has("bmi2"))
/* Early processors lower their clock for it, but even a Skylake predicts batches faster with it. */
#define cpu_has_avx512() \
    (cpu_has_avx2() && cpu_has("avx512vl") && cpu_has("avx512dq") && cpu_has("avx512bw"))

#endif
