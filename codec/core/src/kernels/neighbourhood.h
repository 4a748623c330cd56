/* What the lossless coding keeps of the samples already coded, as its kernel reads it
 * (docs/lossless-coding.md, sections 3 and 4).
 *
 * The pixel (x, y) is coded at step x + SLOPE * y. So a step's pixels need none of each other, and the same
 * neighbour of each lies in one earlier step: a line of memory, indexed by row. */
#ifndef ISTHMUS_NEIGHBOURHOOD_H
#define ISTHMUS_NEIGHBOURHOOD_H

#include "base/fixed_point.h"

enum {
    PLANES = 3,
    SLOPE = 3,
    REACH = 3,  /* of the neighbours, up and to the left; to the right it is one less */
    STEPS = 16, /* kept: ten back, and two ahead for the right edge */
    LANES = 16, /* the kernel takes pixels in whole groups of this many */
    BATCH = 128,
    LINE = BATCH + LANES,
    NETWORK_INPUTS = 48,
    INPUT_BITS = 8 /* fraction bits of the network's inputs, activations and outputs */
};

/* Values and errors are in 16ths of a level and within 2^20 of zero; activities in 256ths, from 0 to 2^25. */
enum { PAST_VALUES, PAST_ERRORS, PAST_ACTIVITIES, RECORDS };

typedef struct Neighbourhood {
    int32_t *records; /* [PLANES][RECORDS][STEPS][stride], offset so that rows start at 0 */
    ptrdiff_t stride;
    int step, row; /* of the first pixel; each one after it is a row lower */
    int plane;
    int top;  /* the plane's highest level */
    int span; /* how many levels share a symbol: twice the bound, and one */
} Neighbourhood;

/* For each pixel, what turns the network's outputs back into levels. */
typedef struct Frames {
    int32_t bases[LINE], spreads[LINE]; /* in 16ths; a spread is from 4 to 2^22 */
    int32_t inverses[LINE];             /* 2^26 / spread */
    int32_t activities[LINE];
} Frames;

ALWAYS_INLINE int32_t *neighbours(const Neighbourhood *around, int plane, int record, int dx, int dy) {
    const int step = (around->step + dx + SLOPE * dy + STEPS) % STEPS;
    return around->records + ((plane * RECORDS + record) * STEPS + step) * around->stride + around->row + dy;
}

#endif
