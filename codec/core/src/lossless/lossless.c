/* The coding is not written yet: its values in the container are refused as reserved. */
#include "lossless/lossless.h"

int isth_encode_lossless(Writer *writer, const IsthmusModel *model, const Picture *picture, int bound) {
    return isth_fail(writer->context, ISTHMUS_UNSUPPORTED, "this build has no lossless coding");
}

int isth_decode_lossless(const Context *context, const IsthmusModel *model, Bytes bytes, int bound,
                         const Picture *picture) {
    return isth_fail(context, ISTHMUS_UNSUPPORTED, "this build has no lossless coding");
}

int isth_load_lossless_model(const Loading *loading, IsthmusModel *model) {
    return isth_fail(loading->scratch, ISTHMUS_UNSUPPORTED, "this build has no lossless coding");
}
