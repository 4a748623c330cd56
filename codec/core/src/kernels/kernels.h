/* The inner loops, behind one table. The portable ones are the definition: every other set gives
 * exactly their output on any input, overflow included. */
#ifndef ISTHMUS_KERNELS_H
#define ISTHMUS_KERNELS_H

#include "kernels/branches.h"
#include "base/fixed_point.h"

/* A sum has 20 fraction bits, so it wraps only when its result is 8 times past saturation. Overflow on the
 * way there is harmless: wrapping addition gives the same total in any order. */
enum { WEIGHT_BITS = 13 };

enum { PRECISE_BITS = 11 }; /* that a weight has besides, while it learns */

enum { TILE = 16, PAIRED_SCRATCH = 48 };

enum { TO_SAMPLE_BITS = 12 }; /* of the factors that take pixels to samples */

enum { LARGEST_FACTOR = 383, LARGEST_DRAWN = 1023 }; /* activations: see `product` and `amplify` */

/* Every bit of the result depends on every bit of `x`. */
ALWAYS_INLINE uint32_t scrambled(uint32_t x) {
    x *= 0x9E3779B1u;
    x = (x ^ x >> 15) * 0x85EBCA6Bu;
    return (x ^ x >> 13) * 0xC2B2AE35u;
}

/* Consecutive inputs of the row's first cell, and the distance to the next cell's. */
typedef struct {
    const int16_t *first;
    ptrdiff_t stride;
    int pairs;
} Span;

/* One input of a convolution: the first cell of each row that its kernel covers. */
typedef struct {
    const int16_t *rows[3];
    int size, stride, pairs; /* size: 1 or 3 */
} Window;

/* One row of a convolution. `output` and `add` hold tiles * TILE values a cell. */
typedef struct {
    const Span *spans;
    int span_count, pairs; /* `pairs` is the sum over the spans */
    int tiles, cells;
    const int16_t *weights; /* [tiles][pairs][TILE][2] */
    /* The same convolution for kernels that work on two cells at once; see x86/winograd.h. */
    const Window *windows;
    int window_count;
    const int16_t *paired_weights; /* or NULL */
    int16_t *scratch;              /* PAIRED_SCRATCH * (pairs + TILE) values */
    const int32_t *biases;         /* the rounding term included */
    const int16_t *add;            /* or NULL */
    int relu;
    int16_t *output;
} ConvolutionRow;

/* One slot of a pass along a row. Samples are two apart, and the rest are lines. */
typedef struct {
    int32_t *samples;
    const int16_t *means;
    const int32_t *guides[2]; /* the samples of the colours that predict it, `guide_count` of them */
    const int16_t *slopes[2];
    int16_t *news;
    int guide_count, shift, cells;
} SlotRow;

struct Neighbourhood;
struct Frames;
struct Ballot;
struct Diagonal;

typedef struct {
    const char *name;
    void (*convolve)(const ConvolutionRow *row);
    /* to[x * to_stride + y] = from[y * from_stride + x] */
    void (*transpose)(int16_t *to, ptrdiff_t to_stride, const int16_t *from, ptrdiff_t from_stride,
                      int height, int width);
    /* target += sign * times_factor(a + b, factor) */
    void (*lift)(int32_t *target, const int32_t *a, const int32_t *b, int count, int32_t factor, int sign);
    void (*rescale)(int32_t *samples, int count, int32_t factor);
    /* From six rows of one colour, each cell's four samples less the mean of the 36 around, over 2^shift, as
     * activations: a line of `cells` for each phase, `step` apart. `sums` is scratch for 3 * cells + 2. */
    void (*contrast)(int16_t *lines, ptrdiff_t step, const int32_t *const rows[6], uint32_t *sums, int cells,
                     int shift);
    /* Even samples as activations in one line, and odd ones in another. */
    void (*split)(int16_t *even, int16_t *odd, const int32_t *samples, int cells, int shift);
    /* The reverse: adds each line, held to the limit, to its samples. */
    void (*add_change)(int32_t *samples, const int16_t *even, const int16_t *odd, int cells, int limit);
    /* Sets the samples to their predictions, and the news to those as activations. */
    void (*predict)(const SlotRow *slot);
    /* Planar samples to `channels` bytes a pixel, and back; see Colour for the factors. */
    void (*to_pixels)(uint8_t *pixels, const int32_t *samples, ptrdiff_t plane, int count, int channels,
                      const int32_t factors[9], int gain_bits, int shift);
    void (*to_samples)(int32_t *samples, ptrdiff_t plane, const uint8_t *pixels, int count, int channels,
                       const int32_t factors[9]);
    /* The sum of the squares of what samples have beyond `allowed`, in up to 32 rows of up to TILE. */
    int32_t (*excess)(const int32_t *samples, ptrdiff_t stride, int rows, int count, int32_t allowed);
    /* From four rows of a plane after the wavelet, the sum of the squares of each cell's details. */
    void (*energies)(uint32_t *sums, const int32_t *samples, int cells);
    /* Red, twice green and blue; or four times grey. */
    void (*to_luma)(uint16_t *luma, const uint8_t *pixels, int count, int channels);
    /* Each cell's 16 values of luma less their surroundings, times its gain. It reads two pixels beyond on
     * every side. `scratch` is for 8 * cells + 4. */
    void (*fine_luma)(int16_t *output, const uint16_t *luma, ptrdiff_t stride, const int16_t *gains,
                      int cells, uint16_t *scratch);
    /* Pair i is made from seed + i alone, so a row may be made in any pieces. */
    void (*noise)(int16_t *output, int pairs, uint32_t seed);
    /* Of activations, each held to LARGEST_FACTOR. */
    void (*product)(int16_t *output, const int16_t *a, const int16_t *b, int count);
    /* Each cell's 16 activations, held to LARGEST_DRAWN, times its amplitude: four lines of pixel values. */
    void (*amplify)(int16_t *lines, const int16_t *change, const int16_t *amplitudes, int cells);
    void (*add_luma)(uint8_t *pixels, const int16_t *changes, int count, int channels);
    /* Viterbi's forward sweep: fills in each node's `from_upper`, and returns the best last state. */
    int (*survive)(TrellisNode *nodes, int count);
    /* The lossless network's inputs for 1 to BATCH pixels, in lines that are LINE apart. It reads and writes
     * whole groups of LANES. */
    void (*describe_pixels)(const struct Neighbourhood *around, int count, int16_t *lines,
                            struct Frames *frames);
    /* A matrix of an even number of rows and of whole tiles, in the order of ConvolutionRow's weights. */
    void (*pair_rows)(int16_t *to, const int16_t *from, int rows, int width);
    /* Clears each gradient whose activation is not positive. */
    void (*gate)(int16_t *gradients, const int16_t *activations, int count);
    /* One step for each weight. Its gain is positive, and `precise` within 2^26 of zero. */
    void (*descend)(int16_t *weights, int32_t *precise, int16_t *gains, const int16_t *gradients, int count,
                    int16_t rate);
    /* The logit that the counters of VOTERS contexts give a yes; and what they learn from the answer. */
    int32_t (*poll_counters)(struct Ballot *ballot, const uint32_t *contexts, uint32_t salt);
    void (*revise_counters)(struct Ballot *ballot, int32_t error, int yes);
    /* The JPEG coding's steps around its networks, for the first `count` blocks and position `k`. */
    void (*start_diagonal)(struct Diagonal *of, int count);
    void (*describe_coefficients)(struct Diagonal *of, int k, int count);
    void (*shape_spreads)(struct Diagonal *of, int k, int count);
    void (*note_coefficients)(struct Diagonal *of, int k, int count);
    void (*end_diagonal)(struct Diagonal *of, int count);
    /* Runs `rounds` of independent multiply-adds in registers and returns how many; NULL if there is none. */
    int64_t (*peak)(int64_t rounds);
} Kernels;

/* The sets that this processor can run, the portable one first and the best last. NULL past the end. */
const Kernels *isth_kernels_available(int index);

/* For the sets that have nothing better, or not for every size. */
void isth_transpose_portably(int16_t *to, ptrdiff_t to_stride, const int16_t *from, ptrdiff_t from_stride,
                             int height, int width);
int isth_survive_portably(TrellisNode *nodes, int count);

#endif
