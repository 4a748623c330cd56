/* An open lossless model (docs/lossless-coding.md, section 8). */
#ifndef ISTHMUS_LOSSLESS_MODEL_H
#define ISTHMUS_LOSSLESS_MODEL_H

#include "kernels/neighbourhood.h"
#include "lossless/lossless.h"
#include "model/logistic.h"

enum { FIRST_LAYER, SECOND_LAYER, LAST_LAYER, LAYERS };

enum {
    COMPONENTS = 3, /* logistic distributions in a mixture */
    NETWORK_OUTPUTS = 3 * COMPONENTS,
    WIDEST_LAYER = 128,
    QUANTILES = 256
};

typedef struct {
    int inputs[LAYERS], outputs[LAYERS]; /* the last layer's outputs are padded to a tile */
    const int16_t *weights[LAYERS];      /* [PLANES][inputs][outputs] */
    int rates[LAYERS], settling, lasting, period;
    Logistic logistic;
    int16_t quantiles[QUANTILES]; /* the sigmoid's inverse, which tells the decoder where to start looking */
    int32_t rounding[WIDEST_LAYER]; /* the only bias that a layer has */
} LosslessModel;

#endif
