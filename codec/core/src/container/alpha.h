/* The alpha plane's chunks (docs/format.md, section 6). */
#ifndef ISTHMUS_ALPHA_H
#define ISTHMUS_ALPHA_H

#include "container/container.h"

/* Adds the last channel of `picture`, placed so that any prefix that gives a picture also gives its alpha. */
int isth_add_alpha(const Context *context, Container *container, const Picture *picture, int wants_preview);

/* The finest scale that the chunks which are present give; 0 for none. */
int isth_finest_alpha_scale(const Container *container);

/* Allocates the plane at a scale that they give. */
int isth_read_alpha(const Context *context, const Container *container, int maximum, int scale,
                    Picture *plane);

/* The most that each of those takes; `shape` is the whole picture's. Of the first, ALPHA_KEPT planes stay. */
enum { ALPHA_KEPT = 2 };
uint64_t isth_alpha_writing_memory(const Context *context, const Picture *shape);
uint64_t isth_alpha_reading_memory(const Context *context, const Container *container, int maximum,
                                   int scale);

#endif
