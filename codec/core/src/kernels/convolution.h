/* A convolution's weights in the order that the kernels read them, and one row of it. With 1x1 taps it is a
 * dense layer over a batch of cells. */
#ifndef ISTHMUS_CONVOLUTION_H
#define ISTHMUS_CONVOLUTION_H

#include "base/context.h"

enum { MAX_INPUTS = 4 };

/* One input's weights, as a model file has them: [size][size][inputs][outputs]. */
typedef struct {
    const int16_t *values;
    int size, inputs; /* size: 1 or 3 */
} Taps;

/* See ConvolutionRow. */
typedef struct {
    const int16_t *weights, *paired_weights;
    const int32_t *biases;
    int tiles, pairs;
} Convolution;

static inline int whole_tiles(int channels) { return divide_up(channels, TILE) * TILE; }

/* Fills in all but the biases. The outputs fall into equal `groups`, each padded with zeros to whole tiles.
 */
int isth_pack_weights(const Context *context, Convolution *convolution, const Taps *taps, int count,
                      int outputs, int groups);
/* Adds the rounding term. `biases` is NULL for none. */
int isth_pack_biases(const Context *context, Convolution *convolution, const int32_t *biases, int outputs);

static inline size_t convolution_scratch_size(const Convolution *convolution) {
    return PAIRED_SCRATCH * ((size_t)convolution->pairs + TILE) * sizeof(int16_t);
}

/* One window for each of the taps. `add` may be NULL, and so may `scratch` if every window is 1x1. */
void isth_convolve(const Kernels *kernels, const Convolution *convolution, const Window *windows, int count,
                   int cells, const int16_t *add, int relu, int16_t *output, void *scratch);

#endif
