#include "api/layers.h"

#include <string.h>

#include "api/hidden.h"
#include "api/regions.h"
#include "container/overlay.h"

int isth_survey_layers(Layers *layers, const Context *context, const Picture *picture, int colours,
                       const IsthmusModel *model) {
    if (layers->is_surveyed) return layers->marks.samples != NULL;
    Picture marks = picture_of(picture->width, picture->height, 1, 255);
    if (!isth_allocate_picture(layers->context, &marks)) return 0;
    if (isth_find_regions(context, picture, colours, model, &marks))
        layers->marks = marks;
    else
        release(layers->context, marks.samples);
    layers->is_surveyed = !has_failed(context);
    return layers->marks.samples != NULL;
}

/* How a layer shows the pixels of one mark. */
typedef struct {
    uint8_t keeps_colours; /* or else they are 0 */
    uint8_t last_channel;
} Treatment;

static int cut_layer(const Layers *layers, const Context *context, const Picture *picture, int colours,
                     const Treatment by_mark[MARK_HIDDEN + 1], Picture *layer) {
    *layer = picture_of(picture->width, picture->height, colours + 1, 255);
    if (!isth_allocate_picture(context, layer)) return 0;
    for (int y = 0; y < picture->height; y++) {
        const uint8_t *marks = picture_row(&layers->marks, y), *from = picture_row(picture, y);
        uint8_t *to = picture_row(layer, y);
        for (int x = 0; x < picture->width; x++, from += picture->channels, to += colours + 1) {
            const Treatment treatment = by_mark[marks[x]];
            for (int i = 0; i < colours; i++) to[i] = treatment.keeps_colours ? from[i] : 0;
            to[colours] = treatment.last_channel;
        }
    }
    return 1;
}

int isth_encode_overlay(Layers *layers, const Context *context, const IsthmusSource *source, int colours,
                        int bound) {
    if (layers->overlay.size && layers->bound == bound) return 1;
    release(layers->context, layers->overlay.data);
    layers->overlay = (Bytes){NULL, 0};
    layers->bound = bound;
    const Treatment by_mark[] = {[MARK_GRAPHICS] = {1, MARK_GRAPHICS},
                                 [MARK_PHOTOGRAPH] = {0, MARK_PHOTOGRAPH},
                                 [MARK_HIDDEN] = {!source->drop_hidden, MARK_HIDDEN}};
    Picture overlay;
    Writer stream = {.context = context}, chunk = {.context = layers->context};
    if (!cut_layer(layers, context, &source->picture, colours, by_mark, &overlay)) return 0;
    if (!isth_encode_best_graphics(&stream, &overlay, &bound)) return 0;
    isth_write_overlay(&chunk, bound, written(&stream));
    release(context, stream.data);
    release(context, overlay.samples);
    layers->overlay = written(&chunk);
    return !has_failed(context);
}

int isth_photo_layer(const Layers *layers, const Context *context, const Picture *picture, int colours,
                     Picture *layer) {
    static const Treatment AS_ALPHA[MARK_HIDDEN + 1] = {[MARK_PHOTOGRAPH] = {1, 255}};
    return cut_layer(layers, context, picture, colours, AS_ALPHA, layer) &&
           isth_fill_in_place(context, layer);
}

uint64_t isth_layers_memory(const Context *context, const Picture *shape, const IsthmusModel *model,
                            uint64_t photo) {
    const Picture marks = picture_of(shape->width, shape->height, 1, 255);
    const Picture layer = picture_of(shape->width, shape->height, colours_of(shape->channels) + 1, 255);
    const uint64_t chunk = picture_bytes(&layer); /* at worst, the samples as they are */
    const uint64_t coding =
        picture_bytes(&layer) + most_of(isth_best_graphics_memory(context, &layer), chunk + photo);
    return picture_bytes(&marks) + most_of(isth_regions_memory(context, shape, model), coding);
}
