/* Between the planes and pixels of more than 8 bits (docs/photo-coding.md, section 2).
 *
 * The planes count in 8-bit pixel values at any depth, so one model serves them all. A deep pixel passes
 * through a "shade": an 8-bit value with 8 bits of fraction. */
#ifndef ISTHMUS_DEEP_H
#define ISTHMUS_DEEP_H

#include "photo/planes.h"

/* The shade of each value up to `maximum`; NULL on failure. */
const uint16_t *isth_new_shades(const Context *context, int maximum, int is_linear);

static inline uint64_t shades_memory(int maximum) {
    return maximum > 255 ? ((uint64_t)maximum + 1) * sizeof(uint16_t) : 0;
}

/* Row `y` of the picture to that of the planes. */
void isth_deep_row_to_samples(const Picture *picture, int y, const uint16_t *shades, Colour factors,
                              const Planes *planes);
/* As isth_row_to_pixels. */
void isth_row_to_deep_pixels(const Planes *planes, int row, const Step *step, int level,
                             const Picture *picture, int y);

#endif
