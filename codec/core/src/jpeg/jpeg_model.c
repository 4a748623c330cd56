/* The coding is not written yet: its models are refused. */
#include "jpeg/jpeg.h"

int isth_load_jpeg_model(const Loading *loading, IsthmusModel *model) {
    return isth_fail(loading->scratch, ISTHMUS_UNSUPPORTED, "this build has no JPEG coding");
}
