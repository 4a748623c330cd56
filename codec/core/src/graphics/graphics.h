/* The graphics coding (docs/graphics-coding.md), as the rest of the library sees it. Pictures have 1 to 4
 * channels of any depth. */
#ifndef ISTHMUS_GRAPHICS_H
#define ISTHMUS_GRAPHICS_H

#include "base/bytes.h"
#include "base/picture.h"

/* Appends the stream. No sample will be off by more than `bound`, and alpha is exact. */
int isth_encode_graphics(Writer *writer, const Picture *picture, int bound);

int isth_decode_graphics(const Context *context, Bytes bytes, int bound, const Picture *picture);

/* The most that either takes for a picture of this shape, besides the picture. */
uint64_t isth_graphics_memory(const Context *context, const Picture *shape, int is_encoding);

#endif
