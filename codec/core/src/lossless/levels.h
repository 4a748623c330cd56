/* The sample values that a picture uses (docs/lossless-coding.md, section 2). All else in the coding deals in
 * their ranks, so 8 bits scaled to 16, or a stretched histogram, cost what the original did. */
#ifndef ISTHMUS_LEVELS_H
#define ISTHMUS_LEVELS_H

#include "lossless/symbols.h"

typedef struct {
    int bound;                /* in levels */
    int tops[PLANES];         /* each plane's highest level */
    uint16_t *values[PLANES]; /* by level */
    uint16_t *levels[PLANES]; /* by value; the encoder's only */
} Levels;

/* Green comes first: it has the most to tell of the other two. */
static inline int channel_of(const Picture *picture, int plane) {
    return picture->channels == 1 || plane == 2 ? plane : 1 - plane;
}

int isth_find_levels(const Context *context, const Picture *picture, int bound, Levels *levels);

/* Writes what isth_find_levels found, or reads it. Of the picture, only the channels and maximum matter. */
int isth_code_levels(const Context *context, Stream stream, const Picture *picture, int bound,
                     Levels *levels);

#endif
