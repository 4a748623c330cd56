/* Plain pictures, of either depth. */
#ifndef ISTHMUS_PICTURE_H
#define ISTHMUS_PICTURE_H

#include "base/context.h"

typedef IsthmusPicture Picture;

static inline int has_alpha(int channels) { return channels % 2 == 0; }

static inline int colours_of(int channels) { return channels < 3 ? 1 : 3; }

static inline int sample_size(const Picture *picture) { return picture->maximum > 255 ? 2 : 1; }

static inline void *picture_row(const Picture *picture, int y) {
    return (uint8_t *)picture->samples + y * picture->stride;
}

/* `index` counts samples along a row. */
static inline int sample_at(const Picture *picture, const void *row, ptrdiff_t index) {
    return picture->maximum > 255 ? ((const uint16_t *)row)[index] : ((const uint8_t *)row)[index];
}

static inline void set_sample(const Picture *picture, void *row, ptrdiff_t index, int value) {
    if (picture->maximum > 255)
        ((uint16_t *)row)[index] = (uint16_t)value;
    else
        ((uint8_t *)row)[index] = (uint8_t)value;
}

/* The first `count` samples of a pixel as one number, for comparing. */
static inline uint64_t pixel_at(const Picture *picture, const void *row, ptrdiff_t x, int count) {
    uint64_t pixel = 0;
    for (int i = 0; i < count; i++)
        pixel |= (uint64_t)sample_at(picture, row, x * picture->channels + i) << 16 * i;
    return pixel;
}

/* With tight rows, and no samples yet. */
static inline Picture picture_of(int width, int height, int channels, int maximum) {
    return (Picture){NULL,     width,   height,
                     channels, maximum, (ptrdiff_t)width * channels * (maximum > 255 ? 2 : 1)};
}

/* With tight rows. */
static inline uint64_t picture_bytes(const Picture *picture) {
    return (uint64_t)picture->width * (uint64_t)picture->height *
           (uint64_t)(picture->channels * sample_size(picture));
}

int isth_allocate_picture(const Context *context, Picture *picture);

/* These check what a caller of the library filled in: the first, all but the samples and the stride. */
int isth_check_shape(const Context *context, const Picture *picture);
int isth_check_picture(const Context *context, const Picture *picture);

/* Whether any sample is above `most`. */
int isth_exceeds(const Picture *picture, int most);

/* The `count` channels that `channels` lists, as a picture of their own; no copy if that is all of them. */
int isth_select_channels(const Context *context, const Picture *from, const int *channels, int count,
                         Picture *to);

#endif
