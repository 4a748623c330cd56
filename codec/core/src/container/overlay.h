/* Graphics that lie over a photograph, at every scale (docs/format.md, section 7). */
#ifndef ISTHMUS_OVERLAY_H
#define ISTHMUS_OVERLAY_H

#include "container/container.h"

/* An overlay has the coded colours, and then one of these marks. */
enum {
    MARK_GRAPHICS,
    MARK_PHOTOGRAPH, /* which shows through */
    MARK_HIDDEN      /* graphics under alpha 0, which must not tint a smaller scale */
};

/* The chunk's payload. `stream` is the overlay in the graphics coding. */
void isth_write_overlay(Writer *writer, int bound, Bytes stream);

/* Over the decoded colours at `scale`. Does nothing if there is no such chunk. */
int isth_paint_overlay(const Context *context, const Container *container, int scale, const Picture *coded);
uint64_t isth_overlay_painting_memory(const Context *context, const Container *container, int colours);

#endif
