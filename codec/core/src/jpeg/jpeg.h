/* The reversible JPEG coding, as the rest of the library sees it. */
#ifndef ISTHMUS_JPEG_H
#define ISTHMUS_JPEG_H

#include "model/model.h"

int isth_load_jpeg_model(const Loading *loading, IsthmusModel *model);

#endif
