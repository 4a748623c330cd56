#ifndef ISTHMUS_RESTORING_H
#define ISTHMUS_RESTORING_H

#include "container/container.h"

/* Fails unless the header is that of a file which holds another. */
int isth_check_has_original(const Context *context, const Container *container);

#endif
