/* Which coding a picture gets. */
#ifndef ISTHMUS_CHOICE_H
#define ISTHMUS_CHOICE_H

#include "api/layers.h"

typedef struct {
    IsthmusCoding coding;
    int bound;       /* on the error, for any but the photo coding, and for an overlay */
    int has_overlay; /* over the photo coding */
} Choice;

/* The one that it gets if it is a photograph. */
IsthmusCoding isth_learned_coding(const IsthmusSource *source, const IsthmusOptions *options);

/* The options have been checked. `model` is of the learned coding, and `colours` is 1 or 3. */
int isth_choose(const Context *context, const IsthmusSource *source, int colours,
                const IsthmusOptions *options, const IsthmusModel *model, Layers *layers, Choice *choice);

#endif
