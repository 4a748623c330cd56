/* A mixed picture as two layers: its graphics in an overlay, and its photographs under that. */
#ifndef ISTHMUS_LAYERS_H
#define ISTHMUS_LAYERS_H

#include "base/bytes.h"
#include "base/picture.h"

/* What an encoder keeps from one file to the next. It starts with a context that lasts, and zeros. */
typedef struct {
    const Context *context;
    int is_surveyed;
    Picture marks; /* no samples, unless the picture is mixed */
    Bytes overlay; /* the latest chunk, */
    int bound;     /* and the bound that was asked of it */
} Layers;

/* Whether the picture is mixed. It is looked at only once. `colours` is 1 or 3. */
int isth_survey_layers(Layers *layers, const Context *context, const Picture *picture, int colours,
                       const IsthmusModel *model);

/* The rest need a mixed picture. This sets `layers->overlay`. */
int isth_encode_overlay(Layers *layers, const Context *context, const IsthmusSource *source, int colours,
                        int bound);

/* What the photo coding takes: the first `colours` channels, running on smoothly under the graphics. */
int isth_photo_layer(const Layers *layers, const Context *context, const Picture *picture, int colours,
                     Picture *layer);

/* The most that these and the photo coding take, given what that takes for the whole picture. */
uint64_t isth_layers_memory(const Context *context, const Picture *shape, const IsthmusModel *model,
                            uint64_t photo);

#endif
