/* An open JPEG model (docs/jpeg-coding.md, section 7). */
#ifndef ISTHMUS_JPEG_MODEL_H
#define ISTHMUS_JPEG_MODEL_H

#include "kernels/convolution.h"
#include "kernels/diagonal.h"
#include "model/logistic.h"

enum { REACH_NETWORK = POSITIONS, NETWORKS, WIDEST_HIDDEN = 128, TAIL_CLASSES = 8 };

typedef struct {
    Convolution first[NETWORKS], last[NETWORKS];
    int hidden;
    const int16_t *taps; /* [POSITIONS][OWN_TAPS + NEAR_TAPS] */
    Logistic logistic;
    int16_t quantiles[TAIL_CLASSES][256]; /* they tell the decoder where to start looking */
} JpegModel;

/* How much, of 65535, lies below `place`: in 256ths of the scale, from the mean. A share `tail`, of 256, is
 * three times as wide as the rest. */
ALWAYS_INLINE int32_t mass_below(const uint16_t *sigmoid, int32_t place, int32_t tail) {
    return (sigmoid[clamp(place, -SIGMOID_REACH, SIGMOID_REACH)] * (256 - tail) +
            sigmoid[place * 85 >> 8] * tail) >>
           8;
}

#endif
