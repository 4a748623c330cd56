/* The learned lossy coding (docs/photo-coding.md), as the rest of the library sees it. */
#ifndef ISTHMUS_PHOTO_H
#define ISTHMUS_PHOTO_H

#include "model/model.h"

int isth_load_photo_model(const Loading *loading, IsthmusModel *model);

/* Codes the first `colours` (1 or 3) channels of a picture at the step in the container's header. With
 * `has_floor`, it takes a finer step if that one would be worse than any quality allows. The segments and
 * the chunk that it adds are the context's. */
int isth_encode_photo(const Context *context, const IsthmusModel *model, const IsthmusPicture *picture,
                      int colours, int has_floor, Container *container);

/* Decodes as far as scale 1 << `level`, into a picture of the coded channels and depth. */
int isth_decode_photo(const Context *context, const IsthmusModel *model, const Container *container,
                      int level, const IsthmusPicture *picture);

/* The most that either takes, besides the picture. `shape` is the coded picture's at full size. */
uint64_t isth_photo_memory(const Context *context, const IsthmusModel *model, const Picture *shape, int level,
                           int is_encoding);

#endif
