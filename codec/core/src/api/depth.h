/* What a quality means for a lossy picture of more than 8 bits. */
#ifndef ISTHMUS_DEPTH_H
#define ISTHMUS_DEPTH_H

#include "base/picture.h"

/* Whether the photo coding takes the square roots of its samples. */
int isth_is_linear(const IsthmusSource *source);

/* The step code at which it looks as good as an ordinary picture of that quality. */
int isth_step_for(const IsthmusSource *source, const IsthmusModel *model, double quality);

/* The graphics coding's bound for this picture, from the one for 8 bits. */
int isth_bound_at_depth(int bound, const Picture *picture);

#endif
