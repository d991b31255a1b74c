/* Totals of the rows on one side of one threshold in each lane, with no histogram. They serve
 * features of two or three values, and the thresholds that extra trees draw.
 */
#ifndef FASTPET_MASKED_H
#define FASTPET_MASKED_H

#include <math.h>

#include "simd.h"

#define TOTAL_PARTS (INT_LANES / REAL_LANES)

#if INT_LANES > 1
typedef float Floats VECTOR(4 * INT_LANES);
typedef int32_t PartOfInts VECTOR(4 * REAL_LANES);
#define where_true(comparison) ((Ints)(comparison))
#define widened(x) __builtin_convertvector(x, Longs)
#else
typedef float Floats;
typedef int32_t PartOfInts;
typedef int64_t Longs;
#define where_true(comparison) (-(Ints)(comparison))
#define widened(x) ((Longs)(x))
#endif

/* A 64-bit sum for each of INT_LANES lanes. */
typedef struct {
    Longs parts[TOTAL_PARTS];
} Totals;

INLINE void load_totals(Totals *totals, const int64_t *address) {
    for (int part = 0; part < TOTAL_PARTS; part++)
        totals->parts[part] = ((const Longs *)address)[part];
}

INLINE void store_totals(int64_t *address, const Totals *totals) {
    for (int part = 0; part < TOTAL_PARTS; part++) ((Longs *)address)[part] = totals->parts[part];
}

INLINE void add_unless_above(Totals *totals, const int32_t *codes, Ints limit, int64_t amount) {
    Ints above = where_true(load_ints(codes) > limit);
#if INT_LANES == 8 && !HAS_AVX512 /* compilers take a detour through memory to split a vector */
    __m128i low = _mm256_castsi256_si128((__m256i)above);
    __m128i high = _mm256_extracti128_si256((__m256i)above, 1);
    totals->parts[0] += ~(Longs)_mm256_cvtepi32_epi64(low) & amount;
    totals->parts[1] += ~(Longs)_mm256_cvtepi32_epi64(high) & amount;
#else
    PartOfInts parts[TOTAL_PARTS];
    memcpy(parts, &above, sizeof above);
    for (int part = 0; part < TOTAL_PARTS; part++)
        totals->parts[part] += ~widened(parts[part]) & amount;
#endif
}

/* The same in 32 bits, which takes a third of the instructions. */
INLINE Ints add_small_unless_above(Ints totals, const int32_t *codes, Ints limit, int32_t amount) {
    return totals + (~where_true(load_ints(codes) > limit) & amount);
}

INLINE Ints bits_of(Floats x) { return load_ints(&x); }

INLINE Floats choose(Ints mask, Floats yes, Floats no) {
    Ints bits = (mask & bits_of(yes)) | (~mask & bits_of(no));
    memcpy(&yes, &bits, sizeof bits);
    return yes;
}

/* Where a is NaN, both give b. */
#if INT_LANES == 8
#define min_floats(a, b) ((Floats)_mm256_min_ps(a, b))
#define max_floats(a, b) ((Floats)_mm256_max_ps(a, b))
#else
#define min_floats(a, b) choose(where_true((a) < (b)), a, b)
#define max_floats(a, b) choose(where_true((a) > (b)), a, b)
#endif

/* A key is an integer that sorts as its float does. */
INLINE Ints key_of(Floats x) { return bits_of(x) ^ ((bits_of(x) >> 31) & INT32_MAX); }

typedef struct {
    Floats low, high;
} Extremes;

INLINE void start_extremes(Extremes *extremes) {
    Floats zero = {0};
    extremes->low = zero + INFINITY, extremes->high = zero - INFINITY;
}

/* A row's keys of one feature for each lane; a missing value has the greatest. Features that are
 * `in_a_run` follow one another. */
INLINE void fetch_keys(
    int32_t *keys, Extremes *extremes, const float *row, const int32_t *features, int in_a_run,
    int has_missing
) {
    Floats x = {0};
    if (in_a_run) x = *(const Floats *)(row + features[0]);
    for (int lane = 0; lane < INT_LANES * !in_a_run; lane++) LANE(x, lane) = row[features[lane]];
    extremes->low = min_floats(x, extremes->low), extremes->high = max_floats(x, extremes->high);
    Ints missing = has_missing ? where_true(x != x) : spread_int(0);
    store_ints(keys, (key_of(x) & ~missing) | (missing & INT32_MAX));
}

/* Thresholds uniform in [low, high), and their keys. Each comes from a hash of the seed and its
 * feature (Wellons's lowbias32), so that the order of the features does not matter. A range too
 * narrow for float32 to draw from evenly gets NaN, and a key below all others. */
INLINE void draw_thresholds(
    const Extremes *extremes, uint64_t seed, const int32_t *features, float *thresholds,
    int32_t *keys
) {
    Unsigned bits = (Unsigned)load_ints(features) * 0x9E3779B9u + (uint32_t)seed;
    bits = (bits ^ (bits >> 16)) * 0x7FEB352Du + (uint32_t)(seed >> 32);
    bits = (bits ^ (bits >> 15)) * 0x846CA68Bu;
    bits = (bits ^ (bits >> 16)) >> 9 | 0x3F800000u; /* a float from 1 to 2 */
    Floats share, zero = {0}, low = extremes->low, high = extremes->high;
    memcpy(&share, &bits, sizeof bits);
    Floats x = max_floats(low * (2 - share) + high * (share - 1), low);
    x = choose(where_true(x < high), x, low) + 0.0f; /* which turns -0 into 0 */
    Floats size = max_floats(high, -low);
    Ints is_wide = where_true(high - low > size * 0x1p-16f + 0x1p-120f);
    store_ints(thresholds, bits_of(choose(is_wide, x, zero + NAN)));
    store_ints(keys, (key_of(x) & is_wide) | (~is_wide & INT32_MIN));
}

#endif
