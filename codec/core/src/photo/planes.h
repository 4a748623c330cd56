/* A level's samples, and the transforms that work on them (docs/photo-coding.md, section 2). */
#ifndef ISTHMUS_PLANES_H
#define ISTHMUS_PLANES_H

#include "base/picture.h"

enum { LOW_SLOTS = 12, CELL_SLOTS = 48, DETAIL_SLOTS = CELL_SLOTS - LOW_SLOTS, STEP_BITS = 9 };

/* [channels][height][width]. After the wavelet, even rows are low-pass and so is each row's left half. */
typedef struct {
    int32_t *samples;
    int channels, height, width;
} Planes;

/* [plane][red, green, blue]. */
typedef struct {
    int32_t factors[9];
} Colour;

/* What follows from a header's step code (section 1) and depth. */
typedef struct {
    int mantissa, octave;
    int size;         /* in pixel values, with STEP_BITS fraction bits */
    int feature;      /* the activation that tells the networks the step */
    int change_limit; /* the most that a network may change a sample, as an activation */
    Colour to_pixels;
    int is_linear; /* the planes hold the square roots of the pixels */
} Step;

static inline ptrdiff_t plane_size(const Planes *planes) { return (ptrdiff_t)planes->height * planes->width; }

static inline int32_t *plane_row(const Planes *planes, int channel, int y) {
    return planes->samples + channel * plane_size(planes) + (ptrdiff_t)y * planes->width;
}

/* A slot's sample in the first cell of row `y`; the next cell's is 2 further on. NULL if the picture has
 * no such colour. A cell's `side` is 4 samples after the wavelet, and 2 in a plain picture. */
static inline int32_t *slot_row(const Planes *planes, int side, int slot, int y) {
    const int band = slot / LOW_SLOTS, phase = slot % LOW_SLOTS / 3, colour = slot % 3;
    if (colour >= planes->channels) return NULL;
    return plane_row(planes, colour, side * y + side / 2 * (phase >> 1) + (band >> 1)) +
           planes->width / 2 * (band & 1) + (phase & 1);
}

/* The first axis must be grey, and both directions' factors small enough for 32-bit products. */
int isth_axes_are_usable(Colour axes);
Step isth_step(Colour axes, int code);
/* The inverse of the rounded factors, so that their rounding error cancels. */
Colour isth_to_sample_factors(const Step *step);
/* One row of the planes to row `y` of the picture. `level` is the number of levels that lie under them. */
void isth_row_to_pixels(const Kernels *kernels, const Planes *planes, int row, const Step *step, int level,
                        const Picture *picture, int y);

/* The CDF 9/7 wavelet in place, on sides that are even. Forwards it is columns then rows; backwards, rows
 * then columns. Threads may take separate ranges of each. */
void isth_wavelet_columns(const Kernels *kernels, const Planes *planes, int inverse, int first, int last);
int isth_wavelet_rows(const Context *context, const Planes *planes, int inverse, int first, int last);

#endif
