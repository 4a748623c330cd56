/* A diagonal of a JPEG's blocks, as the JPEG coding's kernels see it (docs/jpeg-coding.md, sections 4 to 6).
 *
 * A block needs only those above it and to its left, so those on a diagonal need none of each other. Each
 * quantity is a line with a lane for each block, and the blocks that reach furthest come first. */
#ifndef ISTHMUS_DIAGONAL_H
#define ISTHMUS_DIAGONAL_H

#include "base/fixed_point.h"

enum {
    POSITIONS = 64,
    REACHES = 15, /* a block's reach is the largest u + v of a coefficient that is not zero */
    MOST_BLOCKS = 128,
    BLOCK_LINE = MOST_BLOCKS + 16, /* no power of two, so that lines do not share cache sets */
    BLOCK_INPUTS = 40,
    OWN_TAPS = 8,
    NEAR_TAPS = 4,
    REACH_UNIT = 32
};

/* A summary: what a block leaves for the two after it. */
enum {
    VALUES = 0,
    SIZES = VALUES + POSITIONS,
    AMBIENT_SIZES = SIZES + POSITIONS,
    PROFILE = AMBIENT_SIZES + POSITIONS, /* its reach and one, in units; then a size for each further u + v */
    AMBIENT_REACH = PROFILE + REACHES,
    AGREEMENT,
    SUMMARY = PROFILE + 32
};

/* What the coefficient might be, in 16ths of its step. The network gives each a gate; then come the rest. */
enum { BY_TOP_SLOPE, BY_TOP_EDGE, BY_LEFT_SLOPE, BY_LEFT_EDGE, BY_ABOVE, BY_LEFT, BY_GUIDE, GUESSES };
enum { SCALE_OUTPUT = GUESSES, TAIL_OUTPUT, ZERO_OUTPUT, BLOCK_OUTPUTS };

typedef int16_t Lanes[BLOCK_LINE];

/* One of the 64 frequencies of a component. */
typedef struct {
    int u, v, step, inverse;              /* 2^14 / step */
    int guide;                            /* the like frequency of the component before */
    const int16_t *taps;                  /* OWN_TAPS of this block's, and NEAR_TAPS of its neighbours' */
    int16_t constants[4];                 /* the last inputs */
    int32_t scale_bias, boost, zero_bias; /* learned while coding, with 8 more fraction bits than an output */
} Frequency;

typedef struct Diagonal {
    Frequency frequencies[POSITIONS];
    Lanes own[SUMMARY], above[SUMMARY], left[SUMMARY], guide[POSITIONS];
    /* For each of the first four guesses and each frequency along that edge: how far this block, as far as it
     * is known, is from continuing its neighbour. In 256ths, and they wrap. */
    uint32_t gaps[4][8][BLOCK_LINE];
    Lanes surprises[3], is_empty;
    Lanes inputs[BLOCK_INPUTS], guesses[GUESSES], outputs[16], bases;
    /* Each distribution: see `Spread`. Its scale is 2^(exponent / 256 - 6) steps. */
    int32_t means[BLOCK_LINE];
    Lanes exponents, tails, zeros;
    uint16_t edges[2][BLOCK_LINE]; /* of the value that was coded */
} Diagonal;

/* About 48 * log2(x), for x in 16ths; but straight near zero, and with no look-up. */
ALWAYS_INLINE int16_t size_of(int16_t x) {
    const int16_t a = x < 0 ? (int16_t)-x : x;
#define UP_TO(most) (int16_t)(a < (most) ? a : (most))
    return (int16_t)(4 * UP_TO(24) + UP_TO(96) + (UP_TO(384) >> 2) + (UP_TO(1536) >> 4) + (UP_TO(6144) >> 6));
#undef UP_TO
}

ALWAYS_INLINE int16_t in_sixteenths(int32_t x) { return (int16_t)(16 * clamp(x, -2047, 2047)); }

#endif
