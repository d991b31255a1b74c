/* The grower is built twice. The narrow build adds 32-bit integers and scores them in float32,
 * eight lanes at a time. The wide build has 64 bits for both, and four lanes.
 */
#ifndef FASTPET_PRECISION_H
#define FASTPET_PRECISION_H

#include "vectors.h"

#ifdef FASTPET_WIDE

typedef int64_t Amount;
typedef double Real;
typedef Longs Cells;
typedef Doubles Reals;
#define AMOUNT_BITS 50

INLINE Reals to_reals(Cells x) { return to_doubles(x); }
INLINE Reals rest_of(Amount total, Cells x) { return (double)total - to_doubles(x); }
INLINE Cells part_of(Ints x, int part) { return widened(x, part); }
INLINE Ints load_low_words(const Amount *x) {
    return words_of(load<Longs>(x), load<Longs>(x + 4), 0);
}

/* Each half of a lane holds a sum of two products, and the halves are added when it is read. */
INLINE Cells dot(Cells a, Cells b) {
    return bits_as<Cells>(dot(bits_as<Ints>(a), bits_as<Ints>(b)));
}
INLINE Reals dot_to_reals(Cells x) { return to_doubles((x & Cells(0xFFFFFFFF)) + (x >> 32)); }
INLINE Reals low_word_to_reals(Cells x) { return to_doubles(x ^ Cells(0x80000000)) - 2147483648.0; }

#else

typedef int32_t Amount;
typedef float Real;
typedef Ints Cells;
typedef Floats Reals;
#define AMOUNT_BITS 30

INLINE Reals to_reals(Cells x) { return to_floats(x); }
INLINE Reals rest_of(Amount total, Cells x) { return to_floats(total - x); }
INLINE Cells part_of(Ints x, int part) { return x; }
INLINE Ints load_low_words(const Amount *x) { return load<Ints>(x); }
INLINE Reals dot_to_reals(Cells x) { return to_floats(x); }
INLINE Reals low_word_to_reals(Cells x) { return to_floats(x); }

#endif

enum { REAL_LANES = sizeof(Reals) / sizeof(Real), IS_WIDE = sizeof(Real) == 8 };

INLINE Real lane_of(Reals x, int lane) { return load<Real>((const Real *)&x + lane); }
INLINE Reals where_above(Reals a, Reals b, Reals yes, Reals no) {
    return choose(above(a, b), yes, no);
}
INLINE int lanes_at_least(Reals a, Reals b) { return lanes_set(at_most(b, a)); }

/* Write a positive x as fraction * 2^exponent, with the fraction between sqrt(1/2) and sqrt(2), and
 * return the fraction. Zero gives finite results. */
INLINE Reals split_binary(Reals x, Reals *exponent) {
    const int fraction_bits = IS_WIDE ? 52 : 23;
    const Amount one = bits_as<Amount>((Real)1);
    const Amount root_half = bits_as<Amount>((Real)0.7071067811865476);
    Cells bits = bits_as<Cells>(x) + Cells(one - root_half);
    *exponent = to_reals((bits >> fraction_bits) - Cells(one >> fraction_bits));
    return bits_as<Reals>((bits & Cells(((Amount)1 << fraction_bits) - 1)) + Cells(root_half));
}

#endif
