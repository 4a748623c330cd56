/* What every desktop host needs of a file from a stranger: limits, a scale, and RGB with one profile.
 * Each function returns 1, or else 0 with the cause in `error`. */
#ifndef ISTHMUS_VIEW_H
#define ISTHMUS_VIEW_H

#include "isthmus.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    int width, height; /* at which the host will show it; 0 for the picture's own */
    int takes_16_bits;
    int needs_4_channels;
} ViewRequest;

typedef struct {
    IsthmusDecoder *decoder;
    IsthmusBytes jpeg; /* a stored JPEG, for the host's own decoder; nothing below is then set */

    /* RGB or RGBA with tight rows and a maximum of 255 or 65535, no smaller than the request unless the whole
     * picture is. The samples come from malloc: to keep them, leave NULL in their place. */
    IsthmusPicture picture;
    int has_alpha;
    IsthmusBytes profile; /* an RGB ICC profile; empty for sRGB */
    IsthmusMetadata metadata;

    void *memory; /* of the JPEG or the profile, if that had to be made */
} View;

/* From a file's first ISTHMUS_MAX_HEADER_BYTES. It refuses a file that is too large to read. */
int view_measure(IsthmusInfo *info, IsthmusBytes start, IsthmusError *error);
/* `file` must outlive the view. Close the view whether or not this succeeds. */
int view_open(View *view, IsthmusBytes file, ViewRequest request, IsthmusError *error);
void view_close(View *view);

#ifdef __cplusplus
}
#endif

#endif
