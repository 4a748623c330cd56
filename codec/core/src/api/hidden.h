/* The colours under alpha 0. A thumbnail of the photo coding is a blur of its colours, whatever their alpha,
 * so a black that nobody sees at full size would come out as a halo. */
#ifndef ISTHMUS_HIDDEN_H
#define ISTHMUS_HIDDEN_H

#include "base/picture.h"

typedef struct {
    uint64_t count;    /* of pixels with alpha 0 */
    int is_one_colour; /* and then: */
    int colour[3];
} Hidden;

/* These take pictures with alpha. */
Hidden isth_survey_hidden(const Picture *picture);
/* A copy in which the visible colours run on smoothly under the hidden pixels. */
int isth_fill_hidden(const Context *context, const Picture *picture, Picture *filled);
int isth_fill_in_place(const Context *context, const Picture *picture);

/* A copy with zeros there: the cheapest for an exact coding. */
int isth_clear_hidden(const Context *context, const Picture *picture, Picture *cleared);

#endif
