/* The graphics coding (docs/graphics-coding.md), as the rest of the library sees it. Pictures have 1 to 4
 * channels of any depth. */
#ifndef ISTHMUS_GRAPHICS_H
#define ISTHMUS_GRAPHICS_H

#include "base/bytes.h"
#include "base/picture.h"

/* Appends the stream. No sample will be off by more than `bound`, and alpha is exact. */
int isth_encode_graphics(Writer *writer, const Picture *picture, int bound);

int isth_decode_graphics(const Context *context, Bytes bytes, int bound, const Picture *picture);

/* For training: codes a small picture as one band that starts from `weights`, and leaves there what it has
 * learned. There are WEIGHTS of them (mixer.h). */
int isth_learn_graphics(const Context *context, const Picture *picture, int bound, int32_t *weights,
                        size_t *size);

/* The most that encoding or decoding takes for a picture of this shape, besides the picture. */
uint64_t isth_graphics_memory(const Context *context, const Picture *shape, int is_encoding);

#endif
