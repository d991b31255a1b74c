/* Vectors of a node's codes. A row has one code for each of BATCH features. A vector holds
 * INT_LANES of these from each of CODE_ROWS rows: part of a row, a whole one, or with AVX-512 two.
 */
#ifndef FASTPET_CODES_H
#define FASTPET_CODES_H

#include "simd.h"

#define BATCH 8 /* features searched together, one to a lane */

#if HAS_AVX512

#define CODE_ROWS 2
typedef int32_t Codes VECTOR(64);
typedef uint32_t UnsignedCodes VECTOR(64);

#define min_codes(a, b) ((Codes)_mm512_min_epi32((__m512i)(a), (__m512i)(b)))
#define max_codes(a, b) ((Codes)_mm512_max_epi32((__m512i)(a), (__m512i)(b)))
#define repeat_row(address) ((Codes)_mm512_broadcast_i32x8((__m256i)load_ints(address)))
#define swap_rows(x) ((Codes)_mm512_shuffle_i32x4((__m512i)(x), (__m512i)(x), 0x4E))

INLINE Codes count_if_above(Codes count, Codes a, Codes b) {
    __mmask16 above = _mm512_cmpgt_epi32_mask((__m512i)a, (__m512i)b);
    __m512i one = _mm512_set1_epi32(1);
    return (Codes)_mm512_mask_add_epi32((__m512i)count, above, (__m512i)count, one);
}

#else

#define CODE_ROWS 1
typedef Ints Codes;
typedef Unsigned UnsignedCodes;

#define repeat_row(address) load_ints(address)
#define swap_rows(x) (x)

/* A true comparison is 1, but in a vector it is -1. */
INLINE Codes count_if_above(Codes count, Codes a, Codes b) {
    return INT_LANES == 1 ? count + (Codes)(a > b) : count - (Codes)(a > b);
}

#if INT_LANES == 8
#define min_codes(a, b) ((Codes)_mm256_min_epi32((__m256i)(a), (__m256i)(b)))
#define max_codes(a, b) ((Codes)_mm256_max_epi32((__m256i)(a), (__m256i)(b)))
#else
INLINE Codes min_codes(Codes a, Codes b) {
    Codes none = {0};
    return a ^ ((a ^ b) & -count_if_above(none, a, b));
}
INLINE Codes max_codes(Codes a, Codes b) { return a ^ b ^ min_codes(a, b); }
#endif

#endif

INLINE Codes spread_code(int32_t x) {
    Codes zero = {0};
    return x + zero;
}

INLINE Codes load_codes(const int32_t *address) {
    Codes x;
    memcpy(&x, address, sizeof x);
    return x;
}
INLINE void store_codes(int32_t *address, Codes x) { memcpy(address, &x, sizeof x); }
INLINE void store_first_row(int32_t *address, Codes x) { memcpy(address, &x, sizeof(Ints)); }

/* These wrap round, as lanes and rows that are not in use may hold anything. */
INLINE Codes times(Codes x, int32_t factor) { return (Codes)((UnsignedCodes)x * (uint32_t)factor); }
INLINE Codes minus(Codes a, Codes b) { return (Codes)((UnsignedCodes)a - (UnsignedCodes)b); }

/* `pick` reads, for each lane, a packed row from that lane's byte and bit on. Rows of up to four
 * 16-byte pieces are loaded whole and shuffled. For longer ones, pass 0 pieces. */
typedef struct {
    int32_t bytes[INT_LANES];
    Codes shifts;
    Codes shuffles[4];
} Picker;

INLINE Ints pick_one_by_one(const Picker *picker, const uint8_t *row) {
    Ints words = {0};
    for (int lane = 0; lane < INT_LANES; lane++) {
        int32_t word;
        memcpy(&word, row + picker->bytes[lane], sizeof word);
        LANE(words, lane) = word;
    }
    return words;
}

INLINE void aim_picker(Picker *picker, const int32_t *bytes, const int32_t *shifts) {
    memcpy(picker->bytes, bytes, sizeof picker->bytes);
    picker->shifts = repeat_row(shifts);
#if HAS_AVX512
    /* A field lies in two neighbouring words: their numbers, and the shift of each. */
    const Codes of_row = {0, 0, 0, 0, 0, 0, 0, 0, 16, 16, 16, 16, 16, 16, 16, 16};
    picker->shuffles[0] = (repeat_row(bytes) >> 2) + of_row;
    picker->shuffles[1] = picker->shuffles[0] + 1;
    picker->shuffles[2] = (repeat_row(bytes) & 3) * 8 + picker->shifts;
    picker->shuffles[3] = 32 - picker->shuffles[2];
#elif INT_LANES == 8
    __m256i wanted = (__m256i)((Unsigned)load_ints(bytes) * 0x01010101u + 0x03020100u);
    for (int piece = 0; piece < 4; piece++) {
        /* A byte outside the piece gets its top bit set, and the shuffle gives zero for it. */
        __m256i within = _mm256_sub_epi8(wanted, _mm256_set1_epi8(16 * piece));
        picker->shuffles[piece] = (Codes)_mm256_adds_epu8(within, _mm256_set1_epi8(0x70));
    }
#endif
}

#if HAS_AVX512

INLINE __m512i load_pieces(const uint8_t *row, int n_pieces) {
    if (n_pieces == 1) return _mm512_castsi128_si512(_mm_loadu_si128((const __m128i *)row));
    if (n_pieces == 2) return _mm512_castsi256_si512(_mm256_loadu_si256((const __m256i *)row));
    return _mm512_loadu_si512(row);
}

INLINE Codes pick(const Picker *picker, const uint8_t *row, const uint8_t *next, int n_pieces) {
    if (!n_pieces) {
        __m512i first = _mm512_castsi256_si512((__m256i)pick_one_by_one(picker, row));
        __m256i second = (__m256i)pick_one_by_one(picker, next);
        return (Codes)_mm512_inserti32x8(first, second, 1) >> picker->shifts;
    }
    __m512i a = load_pieces(row, n_pieces), b = load_pieces(next, n_pieces);
    __m512i low = _mm512_permutex2var_epi32(a, (__m512i)picker->shuffles[0], b);
    __m512i high = _mm512_permutex2var_epi32(a, (__m512i)picker->shuffles[1], b);
    return (Codes)(_mm512_srlv_epi32(low, (__m512i)picker->shuffles[2]) |
                   _mm512_sllv_epi32(high, (__m512i)picker->shuffles[3]));
}

#else

INLINE Codes pick(const Picker *picker, const uint8_t *row, const uint8_t *next, int n_pieces) {
#if INT_LANES == 8
    Codes words = {0};
    for (int piece = 0; piece < n_pieces; piece++) {
        __m256i bytes = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)row + piece));
        words |= (Codes)_mm256_shuffle_epi8(bytes, (__m256i)picker->shuffles[piece]);
    }
    if (n_pieces) return words >> picker->shifts;
#endif
    return pick_one_by_one(picker, row) >> picker->shifts;
}

#endif

#endif
