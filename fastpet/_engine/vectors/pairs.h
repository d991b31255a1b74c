/* Two 64-bit sums that are added as one vector. Arrays of them lie on 16-byte boundaries. */
#ifndef FASTPET_PAIRS_H
#define FASTPET_PAIRS_H

#include "scalars.h"

struct alignas(16) Pair {
    int64_t gradient;
    int64_t rest;
};

#if !defined(FASTPET_PLAIN) && (defined(__x86_64__) || defined(_M_X64))
#include <emmintrin.h>
typedef __m128i Held;
INLINE Held hold(const Pair *pair) { return _mm_load_si128((const __m128i *)pair); }
INLINE void add_to(Pair *sum, Held x) { _mm_store_si128((__m128i *)sum, _mm_add_epi64(hold(sum), x)); }
INLINE void take_from(Pair *sum, Held x) {
    _mm_store_si128((__m128i *)sum, _mm_sub_epi64(hold(sum), x));
}
#elif !defined(FASTPET_PLAIN) && (defined(__aarch64__) || defined(_M_ARM64))
#include <arm_neon.h>
typedef int64x2_t Held;
INLINE Held hold(const Pair *pair) { return vld1q_s64((const int64_t *)pair); }
INLINE void add_to(Pair *sum, Held x) { vst1q_s64((int64_t *)sum, vaddq_s64(hold(sum), x)); }
INLINE void take_from(Pair *sum, Held x) { vst1q_s64((int64_t *)sum, vsubq_s64(hold(sum), x)); }
#else
typedef Pair Held;
INLINE Held hold(const Pair *pair) { return *pair; }
INLINE void add_to(Pair *sum, Held x) { sum->gradient += x.gradient, sum->rest += x.rest; }
INLINE void take_from(Pair *sum, Held x) { sum->gradient -= x.gradient, sum->rest -= x.rest; }
#endif

#endif
