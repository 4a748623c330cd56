/* The pictures and JPEGs inside pieces. Each is a whole .isth file, made and read as any other is. */
#ifndef ISTHMUS_NESTED_H
#define ISTHMUS_NESTED_H

#include "api/decoder.h"

/* Where the pieces of one file get their models. */
typedef struct {
    const IsthmusModel *given; /* used wherever it fits; or NULL */
    IsthmusModel *opened[2];   /* the last lossless and JPEG models that were sought among the settings' */
} Models;

void isth_close_models(Models *models);

/* Whether a piece may have a picture of this size. One that may not is kept as plain bytes. */
int isth_is_within_limits(const Context *context, int width, int height);

/* Both append a file. The picture is kept exactly. */
int isth_nest_picture(Writer *writer, Models *models, const Picture *picture, Bytes palette);
int isth_nest_jpeg(Writer *writer, Models *models, Bytes jpeg);
/* Enough to make either file, and then to read it back. */
uint64_t isth_picture_nesting_memory(const Context *context, Models *models, const Picture *shape);
uint64_t isth_jpeg_nesting_memory(const Context *context, Bytes jpeg);

/* Opens a file of the JPEG coding, or else one that is an exact picture. The caller closes it. */
IsthmusDecoder *isth_open_nested(const Context *context, Bytes file, int is_jpeg);
/* The same for the picture that a reversible file shows, from any part of that file that holds it. */
IsthmusDecoder *isth_open_shown(const Context *context, Bytes file);

/* Allocates and fills a picture, whose shape fits the decoder's. */
int isth_decode_nested(const Context *context, Models *models, IsthmusDecoder *decoder, Picture *picture);
/* The JPEG lasts until the decoder is closed. */
int isth_restore_nested(const Context *context, Models *models, IsthmusDecoder *decoder, Bytes *jpeg);
uint64_t isth_nested_jpeg_memory(const Context *context, IsthmusDecoder *decoder);

#endif
