/* Vectors of 32 bytes, which Cython cannot express. plain.h defines their operations, and this file
 * chooses a way to run them and builds a few more on top. Every way gives the same bits.
 */
#ifndef FASTPET_VECTORS_H
#define FASTPET_VECTORS_H

#include <string.h>

#include "scalars.h"

template <class V> FORCE_INLINE V load(const void *address) {
    V x;
    memcpy((void *)&x, address, sizeof x);
    return x;
}
template <class V> INLINE void store(void *address, V x) { memcpy(address, &x, sizeof x); }
template <class To, class From> INLINE To bits_as(From x) { return load<To>(&x); }

static const int32_t COUNTING[] = {0, 1, 2, 3, 4, 5, 6, 7};

/* For each set of eight lanes, their numbers in order, a byte each; and how many they are. */
constexpr uint64_t list_lanes(int set, int lane = 0) {
    return lane == 8 ? 0 : set >> lane & 1 ? list_lanes(set, lane + 1) << 8 | lane
                                           : list_lanes(set, lane + 1);
}
constexpr uint8_t count_set(int set) { return set ? (set & 1) + count_set(set >> 1) : 0; }
#define FOR_4(f, set) f(set), f(set + 1), f(set + 2), f(set + 3)
#define FOR_16(f, set) FOR_4(f, set), FOR_4(f, set + 4), FOR_4(f, set + 8), FOR_4(f, set + 12)
#define FOR_64(f, set) FOR_16(f, set), FOR_16(f, set + 16), FOR_16(f, set + 32), FOR_16(f, set + 48)
#define FOR_256(f) FOR_64(f, 0), FOR_64(f, 64), FOR_64(f, 128), FOR_64(f, 192)
static const uint64_t LANE_LISTS[] = {FOR_256(list_lanes)};
static const uint8_t LANE_COUNTS[] = {FOR_256(count_set)};

/* A set of four wide lanes, as the set of eight that covers them. */
constexpr uint8_t double_bits(int set) {
    return set ? 3 * (set & 1) + 4 * double_bits(set >> 1) : 0;
}
static const uint8_t DOUBLED_BITS[] = {FOR_16(double_bits, 0)};

#if defined(__AVX2__)
#include "avx2.h"
#elif defined(FASTPET_PLAIN)
#include "plain.h"
#elif defined(__x86_64__) || defined(_M_X64)
#include "sse2.h"
#elif defined(__aarch64__) || defined(_M_ARM64)
#include "neon.h"
#else
#include "plain.h"
#endif

#ifndef count_lanes
#define count_lanes(set) ((int)LANE_COUNTS[set])
#endif

#define ASSIGNING(Type, op) INLINE void operator op##=(Type &a, Type b) { a = a op b; }
#define ADDING(Type) ASSIGNING(Type, +) ASSIGNING(Type, -)
#define MASKING(Type) ASSIGNING(Type, &) ASSIGNING(Type, |)
ADDING(Codes) ADDING(Ints) ADDING(Longs) ADDING(Floats) ADDING(Doubles)
MASKING(Codes) MASKING(Ints)

INLINE void store_first_row(uint16_t *address, Codes x) { memcpy(address, &x, sizeof x / 2); }
INLINE Ints counting_from(int32_t first) { return load<Ints>(COUNTING) + first; }

/* Exact for |x| < 2^51: adding x to the bits of 1.5 * 2^52 adds it to the value. */
INLINE Doubles to_doubles(Longs x) {
    return bits_as<Doubles>(x + Longs(0x4338000000000000)) - 6755399441055744.0;
}

/* For each lane, the 32 bits at base + place * stride. */
INLINE Ints fetch_words(const uint8_t *base, const int32_t *places, size_t stride) {
    return make_ints([&](int i) { return load<int32_t>(base + places[i] * stride); });
}
INLINE Ints fetch_bytes(const uint8_t *base, const int32_t *places) {
    return make_ints([&](int i) { return (int32_t)base[places[i]]; });
}
INLINE Floats fetch_floats(const float *base, const int32_t *places, size_t stride) {
    return bits_as<Floats>(fetch_words((const uint8_t *)base, places, stride * sizeof(float)));
}

INLINE Doubles fetch_doubles(const double *base, const int32_t *places, size_t stride) {
    return bits_as<Doubles>(
        make_longs([&](int i) { return load<int64_t>(base + places[i] * stride); }));
}
INLINE void fetch_two_words(
    const int64_t *base, const int32_t *places, size_t stride, Ints *low, Ints *high
) {
    make_two_words([&](int i) { return load<int64_t>(base + places[i] * stride); }, low, high);
}

/* A mask of eight lanes, from two vectors of doubles on each side. */
INLINE Ints doubles_above(const Doubles *a, const Doubles *b) {
    return words_of(above(a[0], b[0]), above(a[1], b[1]), 0);
}

/* Each lane of two rows of codes gets the 16 bits at its offset from `row` or from `next`. */
INLINE Codes pick_apart(const int64_t *offsets, const uint8_t *row, const uint8_t *next) {
    return make_codes([&](int i) { return load<uint16_t>((i < 8 ? row : next) + offsets[i % 8]); });
}

/* `pick` does the same for rows of 16, 32 or 64 bytes, with shuffles where those are quick. The two
 * bytes of a lane of `sources` name the bytes of the row that make up its code; 0xFF gives zero. */
#if !SHUFFLES_QUICKLY
struct Picker {
    int64_t offsets[8];
    Codes masks;
};

INLINE void aim_picker(Picker *picker, Codes sources) {
    for (int i = 0; i < 8; i++)
        picker->offsets[i] = load<uint16_t>((uint16_t *)&sources + i) & 0xFF;
    picker->masks = above(Codes(0xFF00), sources) | Codes(0xFF);
}

INLINE Codes pick(const Picker *picker, const uint8_t *row, const uint8_t *next, int row_bytes) {
    return pick_apart(picker->offsets, row, next) & picker->masks;
}
#endif

template <class T> INLINE void copy_eight_items(T *copy, const T *items) {
    for (size_t i = 0; i < 8; i += sizeof(Ints) / sizeof(T)) store(copy + i, load<Ints>(items + i));
}

/* Write those of eight items that have a bit in `lanes` one after another. It may write 8. */
INLINE void keep_items(int32_t *kept, const int32_t *items, int lanes) {
    store(kept, close_up(load<Ints>(items), lanes));
}
INLINE void keep_items(int64_t *kept, const int64_t *items, int lanes) {
    Longs first = load<Longs>(items), second = load<Longs>(items + 4);
    store(kept, close_up(first, lanes & 15));
    store(kept + count_lanes(lanes & 15), close_up(second, lanes >> 4));
}

#endif
