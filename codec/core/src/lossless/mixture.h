/* The distribution that the network's outputs stand for, and the gradient of what a symbol costs under it
 * (docs/lossless-coding.md, sections 6 and 7). Positions are in 256ths of a level. */
#ifndef ISTHMUS_MIXTURE_H
#define ISTHMUS_MIXTURE_H

#include "lossless/lossless_model.h"

enum { SHARE_BITS = 15, ESCAPE = 65535, GRADIENT_BITS = 11, STEEPEST = (8 << GRADIENT_BITS) - 1 };

typedef struct {
    const uint16_t *sigmoid;
    int32_t shares[COMPONENTS];    /* they add up to 2^15 */
    int32_t means[COMPONENTS];     /* within 2^25 of zero */
    int32_t sharpness[COMPONENTS]; /* the spread over the scale, with 16 fraction bits: under 2^22 */
    int64_t slopes[COMPONENTS];    /* one over the scale, with 26: from 16 to 2^34 */
    int64_t steepest;              /* of those with a quarter of the whole */
    int32_t expected;
} Mixture;

/* The mixture at a boundary between symbols. */
typedef struct {
    int32_t places[COMPONENTS], below[COMPONENTS]; /* the sigmoids' arguments and values */
    int32_t total;                                 /* from 0 to ESCAPE */
} Edge;

ALWAYS_INLINE void mix(Mixture *mixture, const LosslessModel *model, const int16_t *outputs,
                       const Frames *frames, int pixel, int top) {
    const int32_t likeliest = larger(outputs[0], larger(outputs[1], outputs[2]));
    int32_t *shares = mixture->shares, total = 0;
    for (int k = 0; k < COMPONENTS; k++)
        total += shares[k] = power(&model->logistic, larger(outputs[k] - likeliest + 3840, 0)) >> 12;
    const uint32_t inverse = (1u << 31) / (uint32_t)total;
    for (int k = 1; k < COMPONENTS; k++) shares[k] = (int32_t)((uint32_t)shares[k] * inverse >> 16);
    shares[0] = (1 << SHARE_BITS) - shares[1] - shares[2];
    int64_t expected = 0;
    mixture->sigmoid = model->logistic.sigmoid;
    mixture->steepest = 0;
    for (int k = 0; k < COMPONENTS; k++) {
        const int64_t offset = (int64_t)outputs[COMPONENTS + k] * frames->spreads[pixel] >> 4;
        mixture->means[k] = (int32_t)clamp_wide(16 * frames->bases[pixel] + offset, 1 << 25);
        mixture->sharpness[k] = power(&model->logistic, clamp(outputs[2 * COMPONENTS + k] + 1024, 0, 2559));
        mixture->slopes[k] = (int64_t)mixture->sharpness[k] * frames->inverses[pixel] >> 12;
        const int64_t counted = mixture->slopes[k] & -(int64_t)(shares[k] >= 1 << (SHARE_BITS - 2));
        mixture->steepest = counted > mixture->steepest ? counted : mixture->steepest;
        expected += (int64_t)shares[k] * clamp(mixture->means[k], 0, 256 * top);
    }
    mixture->expected = (int32_t)(expected >> SHARE_BITS);
}

ALWAYS_INLINE Edge edge_at(const Mixture *mixture, int32_t position) {
    Edge edge = {.total = 0};
    for (int k = 0; k < COMPONENTS; k++) {
        edge.places[k] =
            (int32_t)clamp_wide((position - mixture->means[k]) * mixture->slopes[k] >> 26, SIGMOID_REACH);
        edge.below[k] = mixture->sigmoid[edge.places[k]];
        edge.total += mixture->shares[k] * edge.below[k];
    }
    edge.total >>= SHARE_BITS;
    return edge;
}

/* The first symbol takes all that lies below it, and the last all above. */
ALWAYS_INLINE Edge outermost_edge(int32_t total) { return (Edge){{0, 0, 0}, {total, total, total}, total}; }

ALWAYS_INLINE int32_t density(int32_t below) { return below * (ESCAPE - below) >> 16; }

/* Puts in place of each output the gradient of the symbol's cost, in nats, as if powers were of e. */
ALWAYS_INLINE void set_gradients(int16_t *results, const Mixture *mixture, const Edge *low,
                                 const Edge *high) {
    const int64_t inverse = (1 << 30) / (high->total - low->total + 1);
    for (int k = 0; k < COMPONENTS; k++) {
        const int64_t part = mixture->shares[k] * inverse >> SHARE_BITS; /* share / probability, times 2^14 */
        const int32_t lower = density(low->below[k]), upper = density(high->below[k]);
        const int64_t credit = part * (high->below[k] - low->below[k]) >> (30 - GRADIENT_BITS);
        results[k] =
            (int16_t)clamp_wide((mixture->shares[k] >> (SHARE_BITS - GRADIENT_BITS)) - credit, STEEPEST);
        results[COMPONENTS + k] = (int16_t)clamp_wide(
            (part * (upper - lower) >> 15) * mixture->sharpness[k] >> (31 - GRADIENT_BITS), STEEPEST);
        results[2 * COMPONENTS + k] = (int16_t)clamp_wide(
            part * (low->places[k] * lower - high->places[k] * upper) >> (38 - GRADIENT_BITS), STEEPEST);
    }
}

#endif
