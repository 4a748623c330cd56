/* Choices that are made by coding a picture, or a part of it, both ways. */
#ifndef ISTHMUS_TRIAL_H
#define ISTHMUS_TRIAL_H

#include "base/bytes.h"
#include "base/picture.h"

/* The learned coding that the graphics coding is tried against. */
typedef struct {
    const IsthmusModel *model;
    double quality; /* for the photo coding */
    int bound;      /* for the others */
    /* At one quality, the photo coding's error is the more visible. So graphics win at up to this many tenths
     * of its size. */
    int tenths;
} Contest;

/* The graphics coding's bound on the error at a quality. */
int isth_bound_for(double quality);

/* Whether it suits the picture's first `colours` channels better. */
int isth_graphics_win(const Context *context, const Picture *picture, int colours, Contest contest);

/* As isth_encode_graphics, into an empty writer; but where the exact stream is no larger, it writes that and
 * sets `bound` to 0. Errors spoil the repeats that make pixel art and tiles cheap. */
int isth_encode_best_graphics(Writer *writer, const Picture *picture, int *bound);
uint64_t isth_best_graphics_memory(const Context *context, const Picture *shape);

/* What isth_graphics_win takes, besides what coding the whole picture does. */
uint64_t isth_trial_memory(const Picture *shape);

#endif
