/* A lossy model, ready to run. */
#ifndef ISTHMUS_PHOTO_MODEL_H
#define ISTHMUS_PHOTO_MODEL_H

#include "photo/program.h"

enum { LEVELS = 5, QUALITIES = 101 };

typedef struct {
    Program analysis[LEVELS], levels[LEVELS], post_filter; /* finest first */
    Program texture;                                       /* with no layers if the model has no such stage */
    int skips; /* whether the finest level and the post-filter leave blocks out */
    Tables tables;
    Colour axes;
    int low_step;
    const uint16_t *costs; /* see isth_trellis_search */
    const int16_t *steps;  /* for each quality; NULL, like the costs, in a decoder's model */
} PhotoModel;

/* The texture stage draws on 8 bits only. */
static inline int has_texture(const Context *context, const PhotoModel *model, const Picture *picture) {
    return model->texture.count && context->settings->texture && picture->maximum == 255;
}

#endif
