/* What compilers spell differently: inlining, counting bits, prefetching and CPU detection. */
#ifndef FASTPET_SCALARS_H
#define FASTPET_SCALARS_H

#include <stddef.h>
#include <stdint.h>

#ifdef _MSC_VER

#include <intrin.h>

#define FORCE_INLINE __forceinline
#define INLINE static FORCE_INLINE

INLINE int lowest_bit(uint64_t x) {
    unsigned long bit;
    _BitScanForward64(&bit, x);
    return (int)bit;
}
INLINE int highest_bit(uint64_t x) {
    unsigned long bit;
    _BitScanReverse64(&bit, x);
    return (int)bit;
}

#define high_product(a, b) __umulh(a, b)

#ifdef _M_X64
#define prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)

/* The processor must have them, and the system must save the wide registers. */
INLINE int cpu_has_avx2(void) {
    int basic[4], extended[4];
    __cpuid(basic, 1);
    __cpuidex(extended, 7, 0);
    const int saves_state = 1 << 27, avx2_and_bmi2 = 1 << 5 | 1 << 8;
    return (basic[2] & saves_state) && (_xgetbv(0) & 6) == 6 &&
           (extended[1] & avx2_and_bmi2) == avx2_and_bmi2;
}
#else
#define prefetch(address) __prefetch(address)
#define cpu_has_avx2() 0
#endif

#else

#define FORCE_INLINE inline __attribute__((always_inline))
#define INLINE static FORCE_INLINE

#define lowest_bit(x) __builtin_ctzll(x)
#define highest_bit(x) (63 - __builtin_clzll(x))
#ifdef __SIZEOF_INT128__
#define high_product(a, b) ((uint64_t)((unsigned __int128)(a) * (b) >> 64))
#else /* for a b under 2^32 */
INLINE uint64_t high_product(uint64_t a, uint64_t b) {
    return ((a >> 32) * b + ((a & 0xFFFFFFFF) * b >> 32)) >> 32;
}
#endif
#define prefetch(address) __builtin_prefetch(address)

#ifdef __x86_64__
#define cpu_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
#else
#define cpu_has_avx2() 0
#endif

#endif

/* index + offset + (x > threshold), for an x that is not NaN. Compilers take three more
 * instructions to turn the comparison into a number, which is a third of a step down a tree. */
INLINE size_t add_if_above(size_t index, size_t offset, const float *x, float threshold) {
#if defined(__GNUC__) && defined(__x86_64__)
    __asm__("comiss %2, %1; adc %3, %0"
            : "+r"(index) : "x"(threshold), "m"(*x), "r"(offset) : "cc");
    return index;
#else
    return index + offset + (*x > threshold);
#endif
}

/* A level's number as an integer. Any other value may give anything, but does no harm. */
#if defined(__x86_64__) || defined(_M_X64)
#include <emmintrin.h>
INLINE int level_of(float x) { return _mm_cvttss_si32(_mm_set_ss(x)); }
INLINE int level_of(double x) { return _mm_cvttsd_si32(_mm_set_sd(x)); }
#else
INLINE int level_of(double x) { return x > -2e9 && x < 2e9 ? (int)x : 0; }
#endif

#endif
