#ifndef ISTHMUS_DECODER_H
#define ISTHMUS_DECODER_H

#include "container/container.h"

struct IsthmusDecoder {
    Handle handle;
    Container container;
    IsthmusInfo info;
    IsthmusModel *opened; /* the file's model, once it has been sought among the settings' */
};

#endif
