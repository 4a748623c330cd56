/* Trellis-coded quantisation (docs/photo-coding.md, section 5).
 *
 * Two quantisers share one grid: the even one has the points 0, 2, 4, ..., the odd one 0, 1, 3, ...
 * The parities of a row's earlier symbols choose between them, so a symbol costs the bits of a coarse
 * quantiser while a good path through the row has nearly the error of a fine one. */
#ifndef ISTHMUS_TRELLIS_H
#define ISTHMUS_TRELLIS_H

#include "kernels/kernels.h"

enum {
    SCALE_CLASSES = 64,
    COST_SYMBOLS = 64,    /* larger magnitudes cost as much as the last one listed */
    RESIDUAL_BITS = 8,    /* fraction bits of a residual, in grid units */
    COST_BITS = 10,       /* fraction bits of a cost, in squared grid units */
    MAX_SYMBOL = 1 << 20, /* far above any real one; it keeps residuals and points inside 31 bits */
    MAX_RESIDUAL = MAX_SYMBOL << RESIDUAL_BITS
};

/* Classes below `quiet` are nearly always zero. They take the even quantiser and leave the state alone.
 * This is the code of branches.h in its parity-check form, whose states are numbered differently. */
static inline int trellis_quantiser(int state, int scale_class, int quiet) {
    return state & (scale_class >= quiet);
}

static inline int trellis_advance(int state, int32_t symbol, int scale_class, int quiet) {
    const int next = (state >> 1) ^ (-(state & 1) & 33) ^ (-(symbol & 1) & 10);
    return state ^ ((state ^ next) & -(scale_class >= quiet));
}

static inline int32_t trellis_point(int32_t symbol, int quantiser) {
    return 2 * symbol - quantiser * ((symbol > 0) - (symbol < 0));
}

/* Replaces a row's residuals by the symbols of least error plus cost.
 * costs: [2][SCALE_CLASSES][COST_SYMBOLS]; classes: each below SCALE_CLASSES; nodes: scratch for `count`. */
void isth_trellis_search(const Kernels *kernels, int32_t *values, const uint8_t *classes, int count,
                         const uint16_t *costs, int quiet, TrellisNode *nodes);

#endif
