/* The inner loops, behind one table. The portable ones are the definition: every other set gives
 * exactly their output on any input, overflow included. */
#ifndef ISTHMUS_KERNELS_H
#define ISTHMUS_KERNELS_H

#include "fixed_point.h"

/* A sum has 20 fraction bits, so it wraps only when its result is 8 times past saturation. Overflow on the
 * way there is harmless: wrapping addition gives the same total in any order. */
enum { WEIGHT_BITS = 13 };

enum { TILE = 16 };

/* Consecutive inputs of the row's first cell, and the distance to the next cell's. */
typedef struct {
    const int16_t *first;
    ptrdiff_t stride;
    int pairs;
} Span;

/* One row of a convolution. `output` and `add` hold tiles * TILE values a cell. */
typedef struct {
    const Span *spans;
    int span_count, pairs; /* `pairs` is the sum over the spans */
    int tiles, cells;
    const int16_t *weights; /* [tiles][pairs][TILE][2] */
    const int32_t *biases;  /* the rounding term included */
    const int16_t *add;     /* or NULL */
    int relu;
    int16_t *output;
} ConvolutionRow;

typedef struct {
    const char *name;
    void (*convolve)(const ConvolutionRow *row);
    /* target += sign * times_factor(a + b, factor) */
    void (*lift)(int32_t *target, const int32_t *a, const int32_t *b, int count, int32_t factor, int sign);
    void (*rescale)(int32_t *samples, int count, int32_t factor);
    /* Each sample less a 36th of its sum, over 2^shift, as an activation. */
    void (*contrast)(int16_t *output, const int32_t *samples, const uint32_t *sums, int count, int shift);
    /* Planar samples to `channels` bytes a pixel; see Colour for the factors and shifts. */
    void (*to_pixels)(uint8_t *pixels, const int32_t *samples, ptrdiff_t plane, int count, int channels,
                      const int32_t factors[3], int gain_bits, int shift);
    /* Runs `rounds` of independent multiply-adds in registers and returns how many; NULL if there is none. */
    int64_t (*peak)(int64_t rounds);
} Kernels;

/* The sets that this processor can run, the portable one first and the best last. NULL past the end. */
const Kernels *kernels_available(int index);

const Kernels *kernels_avx2(void); /* NULL where it cannot run */
const Kernels *kernels_neon(void);

#endif
