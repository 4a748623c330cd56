/* Areas of exactly one colour, such as a product's white background, which the photo coding alone would leave
 * a level or two off (docs/format.md, section 7). */
#ifndef ISTHMUS_FLAT_AREAS_H
#define ISTHMUS_FLAT_AREAS_H

#include "container/container.h"

/* Adds the chunk, if the picture's first `colours` channels have large areas with simple outlines. */
int isth_add_flat_areas(const Context *context, Container *container, const Picture *picture, int colours);

/* Over the decoded colours, at full size. Does nothing if there is no such chunk. */
int isth_paint_flat_areas(const Context *context, const Container *container, const Picture *coded);

/* The most that finding or painting them takes. */
uint64_t isth_flat_areas_memory(const Context *context, int width, int height, int is_encoding);

#endif
