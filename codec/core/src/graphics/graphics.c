/* The coding is not written yet: its values in the container are refused as reserved. */
#include "graphics/graphics.h"

int isth_encode_graphics(Writer *writer, const Picture *picture, int bound) {
    return isth_fail(writer->context, ISTHMUS_UNSUPPORTED, "this build has no graphics coding");
}

int isth_decode_graphics(const Context *context, Bytes bytes, int bound, const Picture *picture) {
    return isth_fail(context, ISTHMUS_UNSUPPORTED, "this build has no graphics coding");
}
