/* The learned lossless coding (docs/lossless-coding.md), as the rest of the library sees it. Pictures have 1
 * or 3 channels of any depth. */
#ifndef ISTHMUS_LOSSLESS_H
#define ISTHMUS_LOSSLESS_H

#include "model/model.h"

int isth_load_lossless_model(const Loading *loading, IsthmusModel *model);

/* Appends the stream. No sample will be off by more than `bound`. */
int isth_encode_lossless(Writer *writer, const IsthmusModel *model, const Picture *picture, int bound);

int isth_decode_lossless(const Context *context, const IsthmusModel *model, Bytes bytes, int bound,
                         const Picture *picture);

/* The most that either takes for a picture of this shape, with any model, besides the picture. */
uint64_t isth_lossless_memory(const Context *context, const Picture *shape, int is_encoding);

#endif
