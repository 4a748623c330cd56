/* The most that encoding a picture takes, whatever its samples are. */
#ifndef ISTHMUS_ENCODING_MEMORY_H
#define ISTHMUS_ENCODING_MEMORY_H

#include "base/context.h"

typedef struct {
    const IsthmusSource *source;
    const IsthmusOptions *options;
    const IsthmusModel *model; /* of the learned coding; NULL if the options rule that out */
} Request;

/* An Estimate, of a Request that has been checked. */
uint64_t isth_encoding_memory(const Context *context, const void *request);

#endif
