/* A file's colour description as the one kind that hosts take, an ICC profile. */
#ifndef ISTHMUS_COLOUR_H
#define ISTHMUS_COLOUR_H

#include "isthmus.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    IsthmusBytes profile; /* empty for sRGB, and for a description that makes no sense */
    void *memory;         /* for the caller to free, if the profile had to be made */
    /* Hosts cannot be given it: it is for grey, or the picture would look wrong in one that ignores it. */
    int must_convert;
} Colour;

Colour colour_of(const IsthmusMetadata *metadata);
/* In place, on RGB or RGBA with a maximum of 255 or 65535. Returns 0, having changed nothing, if it cannot.
 */
int colour_to_srgb(const IsthmusPicture *picture, IsthmusBytes profile);

#ifdef __cplusplus
}
#endif

#endif
