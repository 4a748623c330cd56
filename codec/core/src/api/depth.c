#include "api/depth.h"

enum { LINEAR = 8, PQ = 16, HLG = 18 }; /* transfer functions of ITU-T H.273 */

/* HDR's curves spend less of their range on what an ordinary picture shows. With steps finer by this many
 * codes, of which 256 halve a step, an ordinary photograph scores the same in either as in sRGB. */
enum { PQ_FINER = 272, HLG_FINER = 128 };

/* A bound draws contours in a gradient, which is what depth is kept to avoid. */
enum { BOUND_DIVISOR = 16 };

static uint32_t deep_transfer(const IsthmusSource *source) {
    return source->picture.maximum > 255 ? source->metadata.cicp[1] : 0;
}

int isth_is_linear(const IsthmusSource *source) {
    return source->picture.maximum > 255 && (source->is_linear || deep_transfer(source) == LINEAR);
}

int isth_step_for(const IsthmusSource *source, const IsthmusModel *model, double quality) {
    const uint32_t transfer = deep_transfer(source);
    const int finer = transfer == PQ ? PQ_FINER : transfer == HLG ? HLG_FINER : 0;
    return larger(isthmus_model_step(model, quality) - finer, 0);
}

int isth_bound_at_depth(int bound, const Picture *picture) {
    return picture->maximum > 255 ? bound * picture->maximum / (255 * BOUND_DIVISOR) : bound;
}
