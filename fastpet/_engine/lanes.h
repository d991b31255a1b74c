/* A step down a tree for 16 rows of a tile at once. Only AVX-512 can then drop the rows that have
 * arrived in one instruction; without that, this is no faster than router/descent.pxi.
 *
 * A cursor is node << TILE_BITS | row. The tile has a column of 1 << TILE_BITS rows for each feature.
 */
#ifndef FASTPET_LANES_H
#define FASTPET_LANES_H

#include "simd.h"

#define TILE_BITS 8
#define CURSOR_LANES 16

#if HAS_AVX512

#define HAS_CURSOR_LANES 1

typedef uint32_t Words VECTOR(64);
static const Words EVENS = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
static const Longs LONG_EVENS = {0, 2, 4, 6, 8, 10, 12, 14};

/* Every second 32-bit or 64-bit item of two vectors, from item `first` on. */
#define words_of(a, b, first) \
    ((Words)_mm512_permutex2var_epi32((__m512i)(a), (__m512i)(EVENS + first), (__m512i)(b)))
#define longs_of(a, b, first) \
    ((Reals)_mm512_permutex2var_pd((__m512d)(a), (__m512i)(LONG_EVENS + first), (__m512d)(b)))

INLINE __mmask16 nonzero(Words x) { return _mm512_test_epi32_mask((__m512i)x, (__m512i)x); }

/* `nodes` are copies of the nodes of `cursors`. Those at a leaf go to `arrived`; the others take a
 * step and go to `moving`, and their number is returned. Both outputs are written to full width. */
INLINE int step_lanes(
    const void *nodes, const uint32_t *cursors, int count, const void *tile, int narrow,
    int has_missing, uint32_t *moving, uint32_t *arrived
) {
    const Words *in = (const Words *)nodes;
    Words at = *(const Words *)cursors, tests, offsets;
    if (narrow) {
        tests = words_of(in[0], in[1], 1) & 0xFFFF, offsets = words_of(in[0], in[1], 1) >> 16;
    } else {
        Reals low = longs_of(in[0], in[1], 1), high = longs_of(in[2], in[3], 1);
        tests = words_of(low, high, 0), offsets = words_of(low, high, 1);
    }
    __mmask16 valid = _bzhi_u32(0xFFFF, count), live = valid & nonzero(offsets), right, missing;
    __m512i cells = (__m512i)(tests >> 1 << TILE_BITS | (at & ((1 << TILE_BITS) - 1)));
    if (narrow) {
        __m512 x = _mm512_mask_i32gather_ps(_mm512_setzero_ps(), live, cells, tile, 4);
        right = _mm512_cmp_ps_mask(x, (__m512)words_of(in[0], in[1], 0), _CMP_GT_OQ);
        missing = _mm512_cmp_ps_mask(x, x, _CMP_UNORD_Q);
    } else {
        __m256i first = _mm512_castsi512_si256(cells), second = _mm512_extracti64x4_epi64(cells, 1);
        __m512d low = _mm512_mask_i32gather_pd(_mm512_setzero_pd(), live, first, tile, 8);
        __m512d high = _mm512_mask_i32gather_pd(_mm512_setzero_pd(), live >> 8, second, tile, 8);
        right = _mm512_kunpackb(_mm512_cmp_pd_mask(high, longs_of(in[2], in[3], 0), _CMP_GT_OQ),
                                _mm512_cmp_pd_mask(low, longs_of(in[0], in[1], 0), _CMP_GT_OQ));
        missing = _mm512_kunpackb(_mm512_cmp_pd_mask(high, high, _CMP_UNORD_Q),
                                  _mm512_cmp_pd_mask(low, low, _CMP_UNORD_Q));
    }
    if (has_missing) right |= missing & nonzero(tests & 1);
    __m512i left = (__m512i)(at + (offsets << TILE_BITS));
    __m512i next = _mm512_mask_add_epi32(left, right, left, _mm512_set1_epi32(1 << TILE_BITS));
    _mm512_storeu_si512(arrived, _mm512_maskz_compress_epi32(valid & ~live, (__m512i)at));
    _mm512_storeu_si512(moving, _mm512_maskz_compress_epi32(live, next));
    return __builtin_popcount(live);
}

#else

#define HAS_CURSOR_LANES 0

/* Never called: this lets the code that would call it compile. */
INLINE int step_lanes(
    const void *nodes, const uint32_t *cursors, int count, const void *tile, int narrow,
    int has_missing, uint32_t *moving, uint32_t *arrived
) {
    return 0;
}

#endif

#endif
