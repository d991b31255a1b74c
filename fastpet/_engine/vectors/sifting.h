/* Three ways to keep some of a list's items, in order and without branches. Each is written twice:
 * plainly, and with vectors whose gaps are closed up. Outputs need room to spare.
 */
#ifndef FASTPET_SIFTING_H
#define FASTPET_SIFTING_H

#include "codes.h"
#include "compress.h"

#define SIFTED_SPARE 16 /* items past the end of a list that may be read or written */
#define MAX_BINS 1024   /* a bit for each fills two vectors */
#define SAMPLE_BYTES 16 /* the row comes first; see grower/state.pxi */

/* Each set bit of `places` stands for one of `items`. Keep those that `marks` has too. */
INLINE int sift_marked(const int32_t *items, uint64_t places, uint64_t marks, int32_t *kept) {
    int count = 0;
#if INT_LANES == 8
    uint64_t bits = _pext_u64(marks, places);
    for (int first = 0; first < __builtin_popcountll(places); first += WORD_LANES) {
        int lanes = (bits >> first) & first_lanes(WORD_LANES);
        count += store_lanes(kept + count, words_at(items + first), lanes);
    }
#else
    for (; places; places &= places - 1) {
        kept[count] = *items++;
        count += (marks >> lowest_bit(places)) & 1;
    }
#endif
    return count;
}

#if !HAS_AVX512

/* Keep the positions of the rows whose bin, (code - origin) >> shift, is promising in a lane. */
INLINE int sift_promising(
    const int32_t *codes, int size, int lane, int32_t origin, int shift, const uint8_t *promising,
    int n_bins, int32_t *kept
) {
    size_t count = 0;
    for (size_t i = 0; i < (size_t)size; i++) {
        int32_t bin = (codes[BATCH * i + lane] - origin) >> shift;
        kept[count] = (int32_t)i;
        count += (promising[bin > 0 ? bin : 0] >> lane) & 1;
    }
    return (int)count;
}

/* A partition under way. A row's key is (last_left - code) << 32 | row. Codes on the right wrap
 * round to the top, so the least and greatest keys are of the rows nearest to the threshold. */
typedef struct {
    size_t right_bytes, lane;
    uint64_t least_key, greatest_key;
} Parting;

#define PARTED_ROWS 1
#define least_key(parting) ((parting)->least_key)
#define greatest_key(parting) ((parting)->greatest_key)

INLINE void start_parting(Parting *parting, int lane, int stride) {
    parting->right_bytes = parting->greatest_key = 0;
    parting->lane = lane, parting->least_key = UINT64_MAX;
}

/* Take the next `count` samples, at most PARTED_ROWS. Those that go left close up where they are,
 * and the others are added to `right`. */
INLINE void part_rows(
    Parting *parting, char *samples, int count, const int32_t *codes, int32_t last_left, char *right
) {
    uint64_t key = (uint64_t)(last_left - codes[parting->lane]) << 32 | *(uint32_t *)samples;
    parting->least_key = key < parting->least_key ? key : parting->least_key;
    parting->greatest_key = key > parting->greatest_key ? key : parting->greatest_key;
    char sample[SAMPLE_BYTES];
    memcpy(sample, samples, SAMPLE_BYTES);
    memcpy(samples - parting->right_bytes, sample, SAMPLE_BYTES);
    memcpy(right + parting->right_bytes, sample, SAMPLE_BYTES);
    parting->right_bytes += (key >> 63) * SAMPLE_BYTES;
}

#else

INLINE int sift_promising(
    const int32_t *codes, int size, int lane, int32_t origin, int shift, const uint8_t *promising,
    int n_bins, int32_t *kept
) {
    uint64_t bits[MAX_BINS / 64] = {0};
    for (int word = 0; 64 * word < n_bins; word++) {
        __m512i flags = _mm512_loadu_si512(promising + 64 * word);
        bits[word] = _mm512_test_epi8_mask(flags, _mm512_set1_epi8(1 << lane));
    }
    __m512i low_bits = _mm512_loadu_si512(bits), high_bits = _mm512_loadu_si512(bits + 8);
    __m512i lanes = (__m512i)((COUNTING & 3) * BATCH + lane);
    int count = 0;
    for (int first = 0; first < size; first += 16) {
        __m512i code = lanes; /* each index gives way to the code that it picks */
        for (int four = 0; four < 4; four++) {
            const int32_t *rows = codes + BATCH * ((size_t)first + 4 * four);
            code = _mm512_mask2_permutex2var_epi32(
                _mm512_loadu_si512(rows), code, 15 << 4 * four, _mm512_loadu_si512(rows + 16));
        }
        Codes bins = max_codes(minus((Codes)code, spread_code(origin)) >> shift, spread_code(0));
        __m512i words = _mm512_permutex2var_epi32(low_bits, (__m512i)(bins >> 5), high_bits);
        __mmask16 chosen = _mm512_mask_test_epi32_mask(
            first_lanes(size - first), _mm512_rorv_epi32(words, (__m512i)bins),
            _mm512_set1_epi32(1));
        count += store_lanes(kept + count, COUNTING + first, chosen);
    }
    return count;
}

typedef struct {
    size_t right_bytes;
    __m512i lanes, least_keys, greatest_keys;
} Parting;

#define PARTED_ROWS 4
#define least_key(parting) _mm512_reduce_min_epu64((parting)->least_keys)
#define greatest_key(parting) _mm512_reduce_max_epu64((parting)->greatest_keys)

INLINE void start_parting(Parting *parting, int lane, int stride) {
    parting->right_bytes = 0, parting->lanes = (__m512i)((COUNTING >> 2) * stride + lane);
    parting->least_keys = _mm512_set1_epi32(-1), parting->greatest_keys = _mm512_setzero_si512();
}

/* A vector holds four samples of four words. Each word gets its sample's code, and goes by that. */
INLINE void part_rows(
    Parting *parting, char *samples, int count, const int32_t *codes, int32_t last_left, char *right
) {
    __m512i four = _mm512_loadu_si512(samples), last = _mm512_set1_epi32(last_left);
    __m512i code = _mm512_permutex2var_epi32(
        _mm512_loadu_si512(codes), parting->lanes, _mm512_loadu_si512(codes + 16));

    __m512i keys = _mm512_mask_sub_epi32(four, 0x2222, last, code); /* in place of the slots */
    __mmask8 keyed = _bzhi_u32(0x55, 2 * count);
    __m512i least = parting->least_keys, greatest = parting->greatest_keys;
    parting->least_keys = _mm512_mask_min_epu64(least, keyed, least, keys);
    parting->greatest_keys = _mm512_mask_max_epu64(greatest, keyed, greatest, keys);

    __mmask16 valid = first_lanes(4 * count);
    __mmask16 go_right = _mm512_mask_cmpgt_epi32_mask(valid, code, last);
    __m512i lefts = _mm512_maskz_compress_epi32(_knot_mask16(go_right), four);
    _mm512_mask_storeu_epi32(samples - parting->right_bytes, valid, lefts);
    parting->right_bytes += 4 * store_lanes(right + parting->right_bytes, (Words)four, go_right);
}

#endif

#endif
