#include "api/encoding_memory.h"

#include "api/layers.h"
#include "api/trial.h"
#include "container/alpha.h"
#include "container/flat_areas.h"
#include "container/metadata.h"
#include "graphics/graphics.h"
#include "lossless/lossless.h"
#include "photo/photo.h"

static uint64_t as_graphics(const Context *context, const IsthmusSource *source, int is_exact) {
    const Picture *picture = &source->picture;
    const int copies = has_alpha(picture->channels) && source->drop_hidden;
    return (copies ? picture_bytes(picture) : 0) + (is_exact ? isth_graphics_memory(context, picture, 1)
                                                             : isth_best_graphics_memory(context, picture));
}

static uint64_t as_photograph(const Context *context, const IsthmusSource *source, const IsthmusModel *model,
                              int is_auto) {
    const Picture *picture = &source->picture;
    const Picture colours =
        picture_of(picture->width, picture->height, colours_of(picture->channels), picture->maximum);
    const int is_lossy = model->coding == ISTHMUS_CODING_PHOTO;
    uint64_t work = is_lossy ? most_of(isth_photo_memory(context, model, &colours, 0, 1),
                                       isth_flat_areas_memory(context, colours.width, colours.height, 1))
                             : isth_lossless_memory(context, &colours, 1);
    if (is_auto && is_lossy && picture->maximum == 255)
        work = isth_layers_memory(context, picture, model, work);
    if (!has_alpha(picture->channels)) return work;
    /* The encoder keeps the coded alpha, a copy with other hidden colours, and one without alpha. */
    const uint64_t alpha = ALPHA_KEPT * (picture_bytes(picture) - picture_bytes(&colours));
    const uint64_t copies = (is_lossy || source->drop_hidden ? picture_bytes(picture) : 0) +
                            (is_lossy ? 0 : picture_bytes(&colours));
    return most_of(isth_alpha_writing_memory(context, picture), alpha + copies + work);
}

uint64_t isth_encoding_memory(const Context *context, const void *argument) {
    const Request *request = argument;
    const IsthmusSource *source = request->source;
    const IsthmusContent content = request->options->content;
    uint64_t work =
        request->model ? as_photograph(context, source, request->model, content == ISTHMUS_AUTO) : 0;
    if (content != ISTHMUS_PHOTO)
        work = most_of(work, as_graphics(context, source, !request->options->max_error));
    if (content == ISTHMUS_AUTO) work += isth_trial_memory(&source->picture);
    return SMALL_ALLOCATIONS + picture_bytes(&source->picture) +
           isth_metadata_writing_memory(&source->metadata) + work;
}
