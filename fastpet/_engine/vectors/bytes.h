/* Vectors of 32 bytes that are a row each. The last way, in loops, says what the operations mean. */
#ifndef FASTPET_BYTES_H
#define FASTPET_BYTES_H

#include "vectors.h"

#if defined(__AVX2__)

typedef Ints Bytes;
INLINE Bytes spread_byte(uint8_t x) { return _mm256_set1_epi8((char)x); }
INLINE Bytes add_bytes(Bytes a, Bytes b) { return _mm256_add_epi8(a.native, b.native); }
INLINE Bytes bytes_above(Bytes a, Bytes b) { return _mm256_cmpgt_epi8(a.native, b.native); }
INLINE Bytes bytes_equal(Bytes a, Bytes b) { return _mm256_cmpeq_epi8(a.native, b.native); }
INLINE Bytes choose_bytes(Bytes mask, Bytes yes, Bytes no) {
    return _mm256_blendv_epi8(no.native, yes.native, mask.native);
}

/* A shuffle gives zero for a byte whose top bit is set, so each half of the set answers for its own
 * half of the codes. */
INLINE Bytes bytes_outside(Bytes codes, const uint8_t *set) {
    Bytes top = spread_byte(0x80), place = ((codes >> 3) & spread_byte(15)) | (codes & top);
    auto look_up = [](Bytes table, Bytes at) { return Bytes(_mm256_shuffle_epi8(table.native, at.native)); };
    auto half = [&](int start) { return Bytes(_mm256_broadcastsi128_si256(load_half(set + start))); };
    Bytes byte = look_up(half(0), place) | look_up(half(16), place ^ top);
    Bytes bit = look_up(_mm256_set1_epi64x((int64_t)0x8040201008040201), codes & spread_byte(7));
    return bytes_equal(byte & bit, Bytes(0));
}

#else

typedef Ints Bytes;
template <class F> INLINE Bytes make_bytes(F of_lane, Bytes a, Bytes b) {
    int8_t first[32], second[32];
    store(first, a), store(second, b);
    for (int i = 0; i < 32; i++) first[i] = (int8_t)of_lane(first[i], second[i]);
    return load<Bytes>(first);
}
INLINE Bytes spread_byte(uint8_t x) { return Bytes((int32_t)(0x01010101u * x)); }
INLINE Bytes choose_bytes(Bytes mask, Bytes yes, Bytes no) { return no ^ ((yes ^ no) & mask); }

/* All ones where a code has no bit in a set of 256 bits. */
INLINE Bytes bytes_outside(Bytes codes, const uint8_t *set) {
    return make_bytes([&](uint8_t x, int) { return (set[x >> 3] >> (x & 7) & 1) - 1; }, codes, codes);
}

#if !defined(FASTPET_PLAIN) && (defined(__x86_64__) || defined(_M_X64))
BINARY(Bytes, add_bytes, add_epi8)
BINARY(Bytes, bytes_above, cmpgt_epi8)
BINARY(Bytes, bytes_equal, cmpeq_epi8)
#else /* Bytes are signed, and wrap round. */
INLINE Bytes add_bytes(Bytes a, Bytes b) { return make_bytes([](int x, int y) { return x + y; }, a, b); }
INLINE Bytes bytes_above(Bytes a, Bytes b) { return make_bytes([](int x, int y) { return -(x > y); }, a, b); }
INLINE Bytes bytes_equal(Bytes a, Bytes b) { return make_bytes([](int x, int y) { return -(x == y); }, a, b); }
#endif

#endif

/* Four items of a table. Left to themselves, compilers unpack whole vectors of places, slowly. */
INLINE Doubles doubles_at(const double *table, const uint8_t *places) {
    uint32_t four = load<uint32_t>(places);
    return bits_as<Doubles>(make_longs([&](int i) { return load<int64_t>(table + (four >> 8 * i & 255)); }));
}

#endif
