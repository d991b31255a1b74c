/* The operations of plain.h on 64-bit Arm, where a vector is two registers. */
#include <arm_neon.h>

#define VECTOR(Type, Lane, Native, t) \
    struct Type { \
        Native half[2]; \
        Type() = default; \
        FORCE_INLINE Type(Native low, Native high) : half{low, high} {} \
        FORCE_INLINE Type(Lane x) : half{vdupq_n_##t(x), vdupq_n_##t(x)} {} \
    };
VECTOR(Codes, uint16_t, uint16x8_t, u16)
VECTOR(Ints, int32_t, int32x4_t, s32)
VECTOR(Longs, int64_t, int64x2_t, s64)
VECTOR(Floats, float, float32x4_t, f32)
VECTOR(Doubles, double, float64x2_t, f64)

#define EACH_HALF(Result, formula) \
    auto of_half = [&](int h) { return formula; }; \
    return Result(of_half(0), of_half(1))
#define BINARY(Type, name, intrinsic) \
    INLINE Type name(Type a, Type b) { EACH_HALF(Type, intrinsic(a.half[h], b.half[h])); }

/* Signed lanes are worked on as unsigned ones, whose overflow is defined. */
#define UNSIGNED(bits, x) vreinterpretq_u##bits##_s##bits(x)
#define SIGNED(bits, x) vreinterpretq_s##bits##_u##bits(x)
#define WRAPPING(Type, bits, name, op) \
    INLINE Type name(Type a, Type b) { \
        EACH_HALF(Type, SIGNED(bits, op##_u##bits( \
            UNSIGNED(bits, a.half[h]), UNSIGNED(bits, b.half[h])))); \
    }
#define COMPARISON(Type, Mask, bits, name, intrinsic) \
    INLINE Mask name(Type a, Type b) { \
        EACH_HALF(Mask, SIGNED(bits, intrinsic(a.half[h], b.half[h]))); \
    }

#define BITWISE(Type, t) \
    BINARY(Type, operator&, vandq_##t) BINARY(Type, operator|, vorrq_##t) \
    BINARY(Type, operator^, veorq_##t) \
    INLINE Type unless(Type mask, Type x) { EACH_HALF(Type, vbicq_##t(x.half[h], mask.half[h])); }
#define INTEGERS(Type, bits) \
    BITWISE(Type, s##bits) BINARY(Type, shift_up, vshlq_s##bits) \
    WRAPPING(Type, bits, operator+, vaddq) WRAPPING(Type, bits, operator-, vsubq) \
    INLINE Type operator>>(Type x, int count) { \
        EACH_HALF(Type, SIGNED(bits, vshlq_u##bits( \
            UNSIGNED(bits, x.half[h]), vdupq_n_s##bits(-count)))); \
    }
INTEGERS(Ints, 32)
INTEGERS(Longs, 64)

/* The processor's own minimum and maximum treat NaN and signed zeros otherwise. */
#define REALS(Type, Mask, bits) \
    BINARY(Type, operator+, vaddq_f##bits) BINARY(Type, operator-, vsubq_f##bits) \
    BINARY(Type, operator*, vmulq_f##bits) BINARY(Type, operator/, vdivq_f##bits) \
    COMPARISON(Type, Mask, bits, above, vcgtq_f##bits) \
    COMPARISON(Type, Mask, bits, at_most, vcleq_f##bits) \
    COMPARISON(Type, Mask, bits, equal, vceqq_f##bits) \
    INLINE Type choose(Mask mask, Type yes, Type no) { \
        EACH_HALF(Type, vbslq_f##bits(UNSIGNED(bits, mask.half[h]), yes.half[h], no.half[h])); \
    } \
    INLINE Type lesser(Type a, Type b) { return choose(above(b, a), a, b); } \
    INLINE Type greater(Type a, Type b) { return choose(above(a, b), a, b); }
REALS(Floats, Ints, 32)
REALS(Doubles, Longs, 64)

BITWISE(Codes, u16)
BINARY(Codes, operator+, vaddq_u16)
BINARY(Codes, operator-, vsubq_u16)
BINARY(Codes, operator*, vmulq_u16)
BINARY(Codes, lesser, vminq_u16)
BINARY(Codes, greater, vmaxq_u16)
BINARY(Codes, above, vcgtq_u16)
BINARY(Codes, equal, vceqq_u16)
BINARY(Ints, lesser, vminq_s32)
BINARY(Ints, greater, vmaxq_s32)
WRAPPING(Ints, 32, operator*, vmulq)
COMPARISON(Ints, Ints, 32, above, vcgtq_s32)
COMPARISON(Ints, Ints, 32, equal, vceqq_s32)

INLINE Ints operator<<(Ints x, int count) { return shift_up(x, Ints(count)); }

INLINE Codes choose(Codes mask, Codes yes, Codes no) {
    EACH_HALF(Codes, vbslq_u16(mask.half[h], yes.half[h], no.half[h]));
}

INLINE Codes scaled(Codes a, Codes b) {
    EACH_HALF(Codes, vuzp2q_u16(
        vreinterpretq_u16_u32(vmull_u16(vget_low_u16(a.half[h]), vget_low_u16(b.half[h]))),
        vreinterpretq_u16_u32(vmull_high_u16(a.half[h], b.half[h]))));
}

INLINE int32x4_t dot_half(int16x8_t a, int16x8_t b) {
    return vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
}
INLINE Ints dot(Ints a, Ints b) {
    EACH_HALF(Ints, dot_half(vreinterpretq_s16_s32(a.half[h]), vreinterpretq_s16_s32(b.half[h])));
}

template <class F> INLINE Codes make_codes(F f) {
    const uint16_t lanes[] = {f(0), f(1), f(2),  f(3),  f(4),  f(5),  f(6),  f(7),
                              f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)};
    return Codes(vld1q_u16(lanes), vld1q_u16(lanes + 8));
}
template <class F> INLINE Ints make_ints(F f) {
    const int32_t lanes[] = {f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)};
    return Ints(vld1q_s32(lanes), vld1q_s32(lanes + 4));
}
template <class F> INLINE Longs make_longs(F f) {
    const int64_t lanes[] = {f(0), f(1), f(2), f(3)};
    return Longs(vld1q_s64(lanes), vld1q_s64(lanes + 2));
}

INLINE Floats to_floats(Ints x) { EACH_HALF(Floats, vcvtq_f32_s32(x.half[h])); }
INLINE Ints truncated(Floats x) { EACH_HALF(Ints, vcvtq_s32_f32(x.half[h])); }
INLINE Longs widened(Ints x, int half) {
    return Longs(vmovl_s32(vget_low_s32(x.half[half])), vmovl_high_s32(x.half[half]));
}

INLINE int32x4_t words_of_one(Longs x, int word) {
    int32x4_t low = vreinterpretq_s32_s64(x.half[0]), high = vreinterpretq_s32_s64(x.half[1]);
    return word ? vuzp2q_s32(low, high) : vuzp1q_s32(low, high);
}
INLINE Ints words_of(Longs a, Longs b, int word) {
    return Ints(words_of_one(a, word), words_of_one(b, word));
}

template <class F> INLINE void make_two_words(F f, Ints *low, Ints *high) {
    Longs a = make_longs(f), b = make_longs([&](int i) { return f(4 + i); });
    *low = words_of(a, b, 0), *high = words_of(a, b, 1);
}

INLINE Doubles widened(Floats x, int half) {
    return Doubles(vcvt_f64_f32(vget_low_f32(x.half[half])), vcvt_high_f64_f32(x.half[half]));
}
INLINE Floats narrowed(Doubles a, Doubles b) {
    EACH_HALF(Floats, vcvt_high_f32_f64(vcvt_f32_f64((h ? b : a).half[0]), (h ? b : a).half[1]));
}

INLINE uint16x8_t low_halves(Ints x) {
    return vuzp1q_u16(vreinterpretq_u16_s32(x.half[0]), vreinterpretq_u16_s32(x.half[1]));
}
INLINE Codes mingled(Ints a, Ints b) { return Codes(low_halves(a), low_halves(b)); }
INLINE Ints unmingled(Codes x, int half) {
    return Ints(SIGNED(32, vmovl_u16(vget_low_u16(x.half[half]))),
                SIGNED(32, vmovl_high_u16(x.half[half])));
}

INLINE Codes repeat_row(const uint16_t *row) { return Codes(vld1q_u16(row), vld1q_u16(row)); }
INLINE Codes repeat_row(Ints x) { return mingled(x, x); }
INLINE Codes swap_rows(Codes x) { return Codes(x.half[1], x.half[0]); }
INLINE Ints load_row(const uint16_t *row) {
    EACH_HALF(Ints, SIGNED(32, vmovl_u16(vld1_u16(row + 4 * h))));
}

INLINE Ints load_lane(const uint16_t *rows, int lane) {
    uint32x4_t starts = vmulq_n_u32(UNSIGNED(32, vld1q_s32(COUNTING)), 0x1010);
    uint8x16_t sources = /* a byte that is out of range gives zero */
        vreinterpretq_u8_u32(vaddq_u32(starts, vdupq_n_u32(0xC0C00100 + 0x0202 * lane)));
    EACH_HALF(Ints, vreinterpretq_s32_u8(
        vqtbl4q_u8(vld1q_u8_x4((const uint8_t *)(rows + 32 * h)), sources)));
}

INLINE int lanes_set(Ints mask) {
    Ints bits = shift_up(mask >> 31, load<Ints>(COUNTING));
    return vaddvq_s32(vaddq_s32(bits.half[0], bits.half[1]));
}
INLINE int lanes_set(Longs mask) { return lanes_set(words_of(mask, Longs(0), 1)); }

INLINE uint32_t bytes_set(Ints x) {
    uint8x16_t places = vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201));
    uint8x16_t low = vreinterpretq_u8_s32(x.half[0]), high = vreinterpretq_u8_s32(x.half[1]);
    uint8x16_t bits =
        vpaddq_u8(vandq_u8(vtstq_u8(low, low), places), vandq_u8(vtstq_u8(high, high), places));
    bits = vpaddq_u8(bits, bits);
    return vgetq_lane_u32(vreinterpretq_u32_u8(vpaddq_u8(bits, bits)), 0);
}

INLINE int32_t sum_of_lanes(Ints x) { return vaddvq_s32((x + Ints(x.half[1], x.half[0])).half[0]); }
INLINE int32_t greatest_lane(Ints x) { return vmaxvq_s32(vmaxq_s32(x.half[0], x.half[1])); }
INLINE float greatest_lane(Floats x) { return vmaxvq_f32(vmaxq_f32(x.half[0], x.half[1])); }
INLINE double greatest_lane(Doubles x) { return vmaxvq_f64(vmaxq_f64(x.half[0], x.half[1])); }

INLINE Ints running_sums(Ints x) {
    int32x4_t zero = vdupq_n_s32(0);
    x = x + Ints(vextq_s32(zero, x.half[0], 3), vextq_s32(zero, x.half[1], 3));
    x = x + Ints(vextq_s32(zero, x.half[0], 2), vextq_s32(zero, x.half[1], 2));
    return x + Ints(zero, vdupq_laneq_s32(x.half[0], 3));
}

/* Shuffles move bytes, and lane l has the bytes 4 l to 4 l + 3. */
INLINE Ints shuffled(Ints x, Ints from) {
    Ints sources = (from & Ints(7)) * Ints(0x04040404) + Ints(0x03020100);
    uint8x16x2_t bytes = {{vreinterpretq_u8_s32(x.half[0]), vreinterpretq_u8_s32(x.half[1])}};
    EACH_HALF(Ints, vreinterpretq_s32_u8(vqtbl2q_u8(bytes, vreinterpretq_u8_s32(sources.half[h]))));
}
INLINE Floats shuffled(Floats x, Ints from) {
    return bits_as<Floats>(shuffled(bits_as<Ints>(x), from));
}
#define SHUFFLES_QUICKLY 1

INLINE Ints close_up(Ints x, int lanes) {
    uint16x8_t list = vmovl_u8(vcreate_u8(LANE_LISTS[lanes]));
    return shuffled(x, unmingled(Codes(list, list), 0));
}
INLINE Longs close_up(Longs x, int lanes) {
    return bits_as<Longs>(close_up(bits_as<Ints>(x), DOUBLED_BITS[lanes]));
}

struct Picker {
    uint8x16_t sources;
};

INLINE void aim_picker(Picker *picker, Codes sources) {
    picker->sources = vreinterpretq_u8_u16(sources.half[0]);
}

INLINE uint8x16_t pick_row(const Picker *picker, const uint8_t *row, int row_bytes) {
    if (row_bytes == 16) return vqtbl1q_u8(vld1q_u8(row), picker->sources);
    if (row_bytes == 32) return vqtbl2q_u8(vld1q_u8_x2(row), picker->sources);
    return vqtbl4q_u8(vld1q_u8_x4(row), picker->sources);
}

INLINE Codes pick(const Picker *picker, const uint8_t *row, const uint8_t *next, int row_bytes) {
    EACH_HALF(Codes, vreinterpretq_u16_u8(pick_row(picker, h ? next : row, row_bytes)));
}
