/* A stored JPEG's header gives its size upright, by EXIF or else XMP. Hosts' decoders read only EXIF. */
#ifndef ISTHMUS_ORIENTATION_H
#define ISTHMUS_ORIENTATION_H

#include "isthmus.h"

/* If the JPEG has no EXIF and its XMP turns it, replaces it with a copy whose EXIF says the same. Returns
 * that copy's memory, for the caller to free, or NULL. */
void *orientation_to_exif(IsthmusBytes *jpeg);

#endif
