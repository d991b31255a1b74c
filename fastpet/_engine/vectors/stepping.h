/* A step down a tree for a vector of rows at once; see `descend_in_lanes` in router/lanes.pxi.
 *
 * It has two halves, each in a loop of its own, so that many loads are under way together: read the
 * cursors' nodes, and then compare the cells that those name.
 */
#ifndef FASTPET_STEPPING_H
#define FASTPET_STEPPING_H

#include "compress.h"

#define ROW_BITS 10     /* a cursor is node << ROW_BITS | row */
#define MAX_CURSORS 256

typedef struct {
    const void *nodes;
    const void *values; /* a cell is at row * row_stride + feature * feature_stride */
    uint32_t row_stride, feature_stride;
    const uint8_t *kinds; /* NULL if all features are numeric */
    int narrow, single, has_missing;
} Descent;

/* What the first half leaves for the second, for each cursor. */
typedef struct {
    float narrow_thresholds[MAX_CURSORS];
    double wide_thresholds[MAX_CURSORS];
    uint32_t tests[MAX_CURSORS], cells[MAX_CURSORS];
    uint32_t lefts[MAX_CURSORS];       /* the cursor at the left child, or still at its leaf */
    int at_leaves[MAX_CURSORS / WORD_LANES]; /* a bit for each */
} Steps;

#if HAS_WORDS

/* One 64-bit part of each of half a vector of cursors' nodes. */
INLINE Reals fetch_nodes(const Descent *descent, const uint32_t *cursors, int part) {
    Reals x = {0};
    for (int lane = 0; lane < REAL_LANES; lane++) {
        size_t node = cursors[lane] >> ROW_BITS;
        x[lane] = ((const double *)descent->nodes)[descent->narrow ? node : 2 * node + part];
    }
    return x;
}

INLINE void read_nodes(
    const Descent *descent, const uint32_t *cursors, size_t first, Steps *steps
) {
    const uint32_t *low_cursors = cursors + first, *high_cursors = low_cursors + REAL_LANES;
    Reals low = fetch_nodes(descent, low_cursors, 1), high = fetch_nodes(descent, high_cursors, 1);
    Words tests = every_other(low, high, 0), offsets = every_other(low, high, 1);
    if (descent->narrow) { /* its words are the threshold, and then a 16-bit test and offset */
        words_at(steps->narrow_thresholds + first) = tests;
        tests = offsets & 0xFFFF, offsets >>= 16;
    } else {
        Reals *thresholds = (Reals *)(steps->wide_thresholds + first);
        thresholds[0] = fetch_nodes(descent, low_cursors, 0);
        thresholds[1] = fetch_nodes(descent, high_cursors, 0);
    }
    Words at = words_at(low_cursors), rows = at & ((1 << ROW_BITS) - 1);
    words_at(steps->tests + first) = tests;
    words_at(steps->cells + first) =
        rows * descent->row_stride + (tests >> 1) * descent->feature_stride;
    words_at(steps->lefts + first) = at + (offsets << ROW_BITS);
    steps->at_leaves[first / WORD_LANES] = lanes_set(offsets == 0);
}

/* Each cell against its node's threshold. `level` and `subset` are the cell and the threshold as
 * integers, for categories. */
typedef struct {
    Words is_above, differs, is_missing, level, subset;
} Comparison;

/* Adding 1.5 * 2^23, or 1.5 * 2^52 to a double, leaves a whole number in the lowest bits. */
INLINE Comparison compare_singles(const Descent *descent, const Steps *steps, size_t first) {
    Singles x = fetch_singles((const float *)descent->values, steps->cells + first);
    Singles threshold = *(const Singles *)(steps->narrow_thresholds + first);
    return (Comparison){
        (Words)(x > threshold), (Words)(x != threshold), (Words)(x != x),
        (Words)(x + 0x1.8p23f), (Words)(threshold + 0x1.8p23f),
    };
}

INLINE Reals fetch_reals(const void *values, int single, const uint32_t *places) {
    Reals x = {0};
    for (int lane = 0; lane < REAL_LANES; lane++) {
        size_t place = places[lane];
        x[lane] = single ? ((const float *)values)[place] : ((const double *)values)[place];
    }
    return x;
}

INLINE Comparison compare_reals(const Descent *descent, const Steps *steps, size_t first) {
    typedef float Half VECTOR(4 * REAL_LANES);
    Reals x[2], threshold[2];
    for (int half = 0; half < 2; half++, first += REAL_LANES) {
        x[half] = fetch_reals(descent->values, descent->single, steps->cells + first);
        threshold[half] = descent->narrow
            ? __builtin_convertvector(*(const Half *)(steps->narrow_thresholds + first), Reals)
            : *(const Reals *)(steps->wide_thresholds + first);
    }
    return (Comparison){
        every_other(x[0] > threshold[0], x[1] > threshold[1], 0),
        every_other(x[0] != threshold[0], x[1] != threshold[1], 0),
        every_other(x[0] != x[0], x[1] != x[1], 0),
        every_other(x[0] + 0x1.8p52, x[1] + 0x1.8p52, 0),
        every_other(threshold[0] + 0x1.8p52, threshold[1] + 0x1.8p52, 0),
    };
}

/* `goes_right` of nodes.pxd, in the lowest bit of each lane. */
INLINE Words lanes_going_right(const Descent *descent, const Steps *steps, size_t first) {
    Comparison found = descent->narrow && descent->single ? compare_singles(descent, steps, first)
                                                          : compare_reals(descent, steps, first);
    Words right = found.is_above, tests = words_at(steps->tests + first);
    if (descent->kinds) {
        Words kinds = {0}, outside = ~found.subset >> (found.level & 15);
        for (int lane = 0; lane < WORD_LANES; lane++)
            kinds[lane] = descent->kinds[steps->tests[first + lane] >> 1];
        /* A bit each for NUMERIC, BY_SUBSET and BY_LEVEL. */
        Words by_kind = (right & 1) | (outside & 1) << 1 | (found.differs & 4);
        right = by_kind >> kinds & ~found.is_missing;
    }
    if (descent->has_missing) right |= found.is_missing & tests;
    return right;
}

/* Of the `count` cursors from `first`, add those at a leaf to `arrived`. The others take their step
 * and are added to `moving`; return their number. Both lists need a vector to spare. */
INLINE int take_steps(
    const Descent *descent, const Steps *steps, size_t first, int count, uint32_t *moving,
    uint32_t *arrived
) {
    Words lefts = words_at(steps->lefts + first);
    Words next = lefts + ((lanes_going_right(descent, steps, first) & 1) << ROW_BITS);
    int at_leaves = steps->at_leaves[first / WORD_LANES];
    store_lanes(arrived, lefts, at_leaves);
    return store_lanes(moving, next, first_lanes(count) & ~at_leaves);
}

#else

/* Never reached: these let the code that would call them compile. */
#define read_nodes(descent, cursors, first, steps) ((void)(steps))
#define take_steps(descent, steps, first, count, moving, arrived) (0 * (first))

#endif

#endif
