/* A level's samples, and the transforms that work on them (docs/picture-coding.md, section 2). */
#ifndef ISTHMUS_PLANES_H
#define ISTHMUS_PLANES_H

#include "kernels.h"

enum { LOW_SLOTS = 12, CELL_SLOTS = 48, MAX_STEP = 10 * 256 - 1 };

/* [channels][height][width]. After the wavelet, even rows are low-pass and so is each row's left half. */
typedef struct {
    int32_t *samples;
    int channels, height, width;
} Planes;

/* [height][width][channels], no larger than the planes that go with it. */
typedef struct {
    uint8_t *bytes;
    int height, width;
} Pixels;

/* [plane][red, green, blue] for one direction at one step (codec/engine/colour.py). */
typedef struct {
    int32_t factors[9];
} Colour;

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

/* Rows [first, last) of the pixels. */
void pixels_to_planes(const Kernels *kernels, const Pixels *pixels, const Planes *planes, Colour colour,
                      int first, int last);
/* `gain_bits` is the number of levels that lie under the planes. */
void planes_to_pixels(const Kernels *kernels, const Planes *planes, const Pixels *pixels, Colour colour,
                      int step, int gain_bits);

/* The CDF 9/7 wavelet in place, on sides that are even. Forwards it is columns then rows; backwards, rows
 * then columns. Threads may take separate ranges of each. wavelet_rows returns 0 when out of memory. */
void wavelet_columns(const Kernels *kernels, const Planes *planes, int inverse, int first, int last);
int wavelet_rows(const Kernels *kernels, const Planes *planes, int inverse, int first, int last);

#endif
