/* From what a file codes to the picture that the caller asked for (docs/format.md, section 7). */
#ifndef ISTHMUS_COMPOSE_H
#define ISTHMUS_COMPOSE_H

#include "base/bytes.h"
#include "base/picture.h"

typedef struct {
    Picture coded;      /* 1 to 4 channels, or indices that the palette has */
    Picture alpha;      /* of the same size and depth; no samples if there is no separate plane */
    Bytes palette;      /* or empty */
    int hides;          /* whether pixels of alpha 0 take the next colour */
    uint16_t hidden[3]; /* in the coded channels */
    int factor;         /* by which they are still to be reduced */
} Parts;

int isth_compose(const Context *context, const Parts *parts, const Picture *picture);
uint64_t isth_compose_memory(const Context *context, const Picture *coded);

#endif
