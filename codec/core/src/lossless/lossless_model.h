/* An open lossless model (docs/lossless-coding.md, section 8). */
#ifndef ISTHMUS_LOSSLESS_MODEL_H
#define ISTHMUS_LOSSLESS_MODEL_H

#include "kernels/neighbourhood.h"
#include "lossless/lossless.h"

enum { FIRST_LAYER, SECOND_LAYER, LAST_LAYER, LAYERS };

enum {
    COMPONENTS = 3, /* logistic distributions in a mixture */
    NETWORK_OUTPUTS = 3 * COMPONENTS,
    WIDEST_LAYER = 128,
    SIGMOID_REACH = 12 << 8,
    POWERS = 256,
    QUANTILES = 256
};

typedef struct {
    int inputs[LAYERS], outputs[LAYERS]; /* the last layer's outputs are padded to a tile */
    const int16_t *weights[LAYERS];      /* [PLANES][inputs][outputs] */
    int rates[LAYERS], settling, lasting, period;
    const uint16_t *sigmoid;      /* from -SIGMOID_REACH to SIGMOID_REACH; it never falls */
    const uint16_t *powers;       /* 2^(12 + i / POWERS) */
    int16_t quantiles[QUANTILES]; /* the sigmoid's inverse, which tells the decoder where to start looking */
    int32_t rounding[WIDEST_LAYER]; /* the only bias that a layer has */
} LosslessModel;

#endif
