#ifndef ISTHMUS_DECODER_H
#define ISTHMUS_DECODER_H

#include "container/container.h"

struct IsthmusDecoder {
    Handle handle;
    Container container;
    IsthmusInfo info;
    IsthmusModel *opened; /* the file's model, once it has been sought among the settings' */
};

int isth_fail_for_no_picture(const Context *context);
/* As isthmus_memory_to_decode, for an exact picture at scale 1, with no need of its model. */
uint64_t isth_memory_to_decode_exactly(const Context *context, const IsthmusDecoder *decoder,
                                       const Picture *picture);

#endif
