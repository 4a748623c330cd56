/* Which coding a picture gets. */
#ifndef ISTHMUS_CHOICE_H
#define ISTHMUS_CHOICE_H

#include "base/picture.h"

typedef struct {
    IsthmusCoding coding;
    int bound; /* on the error, for any but the photo coding */
} Choice;

/* The options have been checked. */
int isth_choose(const Context *context, const IsthmusSource *source, const IsthmusOptions *options,
                Choice *choice);

#endif
