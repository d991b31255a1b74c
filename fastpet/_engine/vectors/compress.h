/* Keep some lanes of a vector of 32-bit words, and close up the gaps. */
#ifndef FASTPET_COMPRESS_H
#define FASTPET_COMPRESS_H

#include "simd.h"

#if INT_LANES > 1 && (defined(__SSE2__) || defined(__aarch64__))
#define HAS_WORDS 1
#else
#define HAS_WORDS 0
#endif
#define WORD_LANES (2 * REAL_LANES)

#if HAS_WORDS

typedef uint32_t Words VECTOR(4 * WORD_LANES);

#define words_at(address) (*(Words *)(address))

/* A bit for each of the first `count` lanes; it may be more than there are. */
INLINE int first_lanes(int count) { return (1 << (count < WORD_LANES ? count : WORD_LANES)) - 1; }

/* For each set of lanes, their numbers in order, a byte each. */
#define LISTED_AT(set, lane) \
    ((uint64_t)((set) >> lane & 1) * lane << 8 * __builtin_popcount((set) & ((1 << lane) - 1)))
#define LIST_1(set) \
    LISTED_AT(set, 1) | LISTED_AT(set, 2) | LISTED_AT(set, 3) | LISTED_AT(set, 4) | \
        LISTED_AT(set, 5) | LISTED_AT(set, 6) | LISTED_AT(set, 7)
#define LIST_4(set) LIST_1(set), LIST_1(set + 1), LIST_1(set + 2), LIST_1(set + 3)
#define LIST_16(set) LIST_4(set), LIST_4(set + 4), LIST_4(set + 8), LIST_4(set + 12)
#define LIST_64(set) LIST_16(set), LIST_16(set + 16), LIST_16(set + 32), LIST_16(set + 48)
static const uint64_t LANE_LISTS[256] = {LIST_64(0), LIST_64(64), LIST_64(128), LIST_64(192)};

/* `lanes_set` gives a bit for each lane of a comparison. `close_up` moves those lanes to the front.
 * `every_other` takes the low (0) or high (1) word of each 64-bit item of two vectors. */

#if HAS_AVX512

static const Words COUNTING = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

#define lanes_set(x) ((int)_mm512_movepi32_mask((__m512i)(x)))
#define close_up(x, lanes) ((Words)_mm512_maskz_compress_epi32(lanes, (__m512i)(x)))
#define every_other(a, b, half) \
    ((Words)_mm512_permutex2var_epi32((__m512i)(a), (__m512i)(2 * COUNTING + half), (__m512i)(b)))

INLINE Singles fetch_singles(const float *values, const uint32_t *places) {
    return (Singles)_mm512_i32gather_ps((__m512i)words_at(places), values, 4);
}

#elif INT_LANES == 8

#define lanes_set(x) _mm256_movemask_ps((__m256)(x))
#define every_other(a, b, half) ((Words)_mm256_permute4x64_pd( \
    (__m256d)_mm256_shuffle_ps((__m256)(a), (__m256)(b), half ? 0xDD : 0x88), 0xD8))

INLINE Words close_up(Words x, int lanes) {
    __m256i list = _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)(LANE_LISTS + lanes)));
    return (Words)_mm256_permutevar8x32_epi32((__m256i)x, list);
}

#else /* NEON and SSE2 */

#define every_other(a, b, half) ((Words){ \
    ((Words)(a))[half], ((Words)(a))[2 + half], ((Words)(b))[half], ((Words)(b))[2 + half]})

#ifdef __aarch64__
#include <arm_neon.h>
#define lanes_set(x) vaddvq_u32((uint32x4_t)((Words)(x) & (Words){1, 2, 4, 8}))

/* NEON shuffles bytes, and lane l has the bytes 4 l to 4 l + 3. */
INLINE Words close_up(Words x, int lanes) {
    Words list = (Words)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(LANE_LISTS[lanes]))));
    return (Words)vqtbl1q_u8((uint8x16_t)x, (uint8x16_t)(list * 0x04040404 + 0x03020100));
}
#else
#define lanes_set(x) _mm_movemask_ps((__m128)(x))
#define LACKS_SHUFFLE
#endif

#endif

#if !HAS_AVX512
/* A load for each lane is faster than AVX2's gather. */
INLINE Singles fetch_singles(const float *values, const uint32_t *places) {
    Singles x = {0};
    for (int lane = 0; lane < WORD_LANES; lane++) x[lane] = values[places[lane]];
    return x;
}
#endif

/* Write these lanes of x one after another, and count them. It may write a whole vector. */
INLINE int store_lanes(void *address, Words x, int lanes) {
#ifdef LACKS_SHUFFLE
    size_t count = 0;
    for (int lane = 0; lane < WORD_LANES; lane++) {
        ((uint32_t *)address)[count] = x[lane];
        count += lanes >> lane & 1;
    }
    return count;
#else
    words_at(address) = close_up(x, lanes);
    return __builtin_popcount(lanes);
#endif
}

#endif

#endif
