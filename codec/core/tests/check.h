/* What the C tests share. */
#ifndef ISTHMUS_CHECK_H
#define ISTHMUS_CHECK_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "isthmus.h"

/* Unlike assert, it stays in a release build. */
#define CHECK(condition)   \
    ((condition) ? (void)0 \
                 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), abort()))

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

static inline uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 32);
}

/* Slopes, an edge and a little noise, with a corner of alpha 0. A tall one is mostly empty, which is quick.
 * The caller frees its samples. */
static inline IsthmusPicture test_picture(int width, int height, int channels, int maximum) {
    const int size = maximum > 255 ? 2 : 1;
    IsthmusPicture picture = {NULL, width, height, channels, maximum, (ptrdiff_t)width * channels * size};
    CHECK((picture.samples = malloc((size_t)picture.stride * (size_t)height)) != NULL);
    uint64_t state = 0;
    for (int i = 0; i < width * height * channels; i++) {
        const int channel = i % channels, x = i / channels % width, y = i / channels / width;
        const int is_hidden = (channels % 2 == 0 && x + y < 12) || y % 4000 > 60;
        const int shade = (x * (channel + 1) + y) % 120 + (x > y) * 100 + (int)(next_random(&state) % 8);
        const int value = is_hidden ? 0 : shade * maximum / 255;
        if (size == 2)
            ((uint16_t *)picture.samples)[i] = (uint16_t)value;
        else
            ((uint8_t *)picture.samples)[i] = (uint8_t)value;
    }
    return picture;
}

#endif
