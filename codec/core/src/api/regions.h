/* Finds the photographs in a picture that is partly graphics, to the pixel. */
#ifndef ISTHMUS_REGIONS_H
#define ISTHMUS_REGIONS_H

#include "api/trial.h"

/* Neighbours that differ by this much in some channel meet at a drawn edge. */
enum { CRISP_STEP = 12 };

/* Gives each pixel of an 8-bit picture its overlay's mark. `marks` is the caller's, with one channel.
 * Returns whether there is enough of both kinds to be worth two layers; if not, the marks mean nothing. */
int isth_find_regions(const Context *context, const Picture *picture, int colours, const IsthmusModel *model,
                      const Picture *marks);

/* The most that it takes. */
uint64_t isth_regions_memory(const Context *context, const Picture *shape, const IsthmusModel *model);

#endif
