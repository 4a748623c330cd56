/* A lossy model, ready to run. */
#ifndef ISTHMUS_PHOTO_MODEL_H
#define ISTHMUS_PHOTO_MODEL_H

#include "photo/program.h"

enum { LEVELS = 5, QUALITIES = 101 };

typedef struct {
    Program analysis[LEVELS], levels[LEVELS], post_filter; /* finest first */
    Tables tables;
    Colour axes;
    int low_step;
    const uint16_t *costs; /* see isth_trellis_search */
    const int16_t *steps;  /* for each quality */
} PhotoModel;

#endif
