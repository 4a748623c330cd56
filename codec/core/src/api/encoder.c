/* The encoding half of isthmus.h. */
#include <string.h>

#include "api/choice.h"
#include "api/depth.h"
#include "api/encoding_memory.h"
#include "api/hidden.h"
#include "api/trial.h"
#include "container/alpha.h"
#include "container/flat_areas.h"
#include "container/metadata.h"
#include "lossless/lossless.h"
#include "photo/photo.h"

enum { FEWEST_HIDDEN = 16 }; /* fewer pixels make no halo */

enum { LEARNED_CODINGS = ISTHMUS_CODING_LOSSLESS + 1 };

/* What a coding needs of the source, whatever the options. */
typedef struct {
    Container container; /* with no segments */
    Picture picture;     /* the photo coding takes its first `colours` channels, and the others all of them */
    int colours;
} Prepared;

struct IsthmusEncoder {
    Handle handle;
    IsthmusSource source;
    Container common;
    Prepared prepared[ISTHMUS_CODING_GRAPHICS + 1];
    Layers layers;
    Container with_flat_areas;               /* the photo coding's, once a file has had no overlay */
    IsthmusModel *defaults[LEARNED_CODINGS]; /* once they have been needed */
    uint8_t maximum[2];
    const uint8_t *file; /* the latest */
};

void isthmus_default_options(IsthmusOptions *options) {
    *options = (IsthmusOptions){.content = ISTHMUS_AUTO, .quality = 75, .step = -1, .max_error = -1};
}

int isthmus_is_neutral(const IsthmusPicture *given) {
    const Picture picture = *given;
    if (picture.channels < 3) return 0;
    for (int y = 0; y < picture.height; y++) {
        const void *row = picture_row(&picture, y);
        for (ptrdiff_t at = 0; at < (ptrdiff_t)picture.width * picture.channels; at += picture.channels)
            if (sample_at(&picture, row, at) != sample_at(&picture, row, at + 1) ||
                sample_at(&picture, row, at) != sample_at(&picture, row, at + 2))
                return 0;
    }
    return 1;
}

/* All but the samples. */
static int check_description(const Context *context, const IsthmusSource *source) {
    const Picture *picture = &source->picture;
    const size_t entries = source->palette.size / 4;
    if (!isth_check_shape(context, picture)) return 0;
    if (!isth_check_size(context, (uint64_t)picture->width, (uint64_t)picture->height,
                         context->settings->max_pixels))
        return 0;
    if (source->palette.size &&
        (source->palette.size % 4 || entries > 256 || picture->channels > 1 || picture->maximum > 255))
        return isth_fail(context, ISTHMUS_BAD_ARGUMENT,
                         "a palette is 1 to 256 RGBA entries, for one channel of 8 bits");
    return 1;
}

static int check_source(const Context *context, const IsthmusSource *source) {
    const Picture *picture = &source->picture;
    if (!isth_check_picture(context, picture) || !check_description(context, source)) return 0;
    const int most = source->palette.size ? (int)(source->palette.size / 4) - 1 : picture->maximum;
    if (isth_exceeds(picture, most))
        return isth_fail(context, ISTHMUS_BAD_ARGUMENT, "the picture has a sample above its maximum of %d",
                         most);
    return 1;
}

static int start_container(IsthmusEncoder *encoder) {
    const IsthmusSource *source = &encoder->source;
    const Picture *picture = &source->picture;
    Container *container = &encoder->common;
    Header *header = &container->header;
    *header = (Header){.width = picture->width,
                       .height = picture->height,
                       .channels = picture->channels,
                       .is_deep = picture->maximum > 255};
    if (source->palette.size) {
        header->channels = 3;
        for (size_t i = 3; i < source->palette.size; i += 4)
            if (source->palette.data[i] < 255) header->channels = 4;
        add_chunk(container, CHUNK_PALETTE, 0, source->palette);
    } else if (picture->channels < 3 ? source->as_rgb : isthmus_is_neutral(picture)) {
        header->is_neutral = 1;
        header->channels = 3 + has_alpha(picture->channels);
    }
    encoder->maximum[0] = (uint8_t)(picture->maximum >> 8);
    encoder->maximum[1] = (uint8_t)picture->maximum;
    if (header->is_deep && picture->maximum < 65535)
        add_chunk(container, CHUNK_MAXIMUM, 0, (Bytes){encoder->maximum, 2});
    return isth_add_metadata(&encoder->handle.context, container, &source->metadata);
}

IsthmusStatus isthmus_encoder_open(IsthmusEncoder **result, const IsthmusSource *source,
                                   const IsthmusSettings *settings, IsthmusError *error) {
    IsthmusError unread;
    if (!error) error = &unread;
    IsthmusEncoder *encoder = *result = isth_open_handle(sizeof *encoder, settings, error);
    if (!encoder) return error->status;
    encoder->source = *source;
    encoder->layers.context = &encoder->handle.context;
    if (check_source(&encoder->handle.context, source)) start_container(encoder);
    if (isth_finish(&encoder->handle, error) != ISTHMUS_OK) {
        isthmus_encoder_close(encoder);
        *result = NULL;
    }
    return error->status;
}

/* Hidden colours are kept: one that is the same everywhere goes in a chunk, and any others are coded. */
static int fill_hidden(IsthmusEncoder *encoder, Prepared *prepared) {
    const Picture *picture = &encoder->source.picture;
    const Hidden hidden = isth_survey_hidden(picture);
    if (hidden.count < FEWEST_HIDDEN || (!hidden.is_one_colour && !encoder->source.drop_hidden)) return 1;
    if (!encoder->source.drop_hidden) {
        Writer colour = {.context = &encoder->handle.context};
        for (int i = 0; i < prepared->colours; i++)
            isth_write_integer(&colour, (uint32_t)hidden.colour[i], sample_size(picture));
        if (has_failed(colour.context)) return 0;
        add_chunk(&prepared->container, CHUNK_HIDDEN_COLOUR, 0, written(&colour));
    }
    return isth_fill_hidden(&encoder->handle.context, picture, &prepared->picture);
}

static int coded_colours(const IsthmusEncoder *encoder) {
    return encoder->common.header.is_neutral ? 1 : colours_of(encoder->source.picture.channels);
}

static Prepared *prepare(IsthmusEncoder *encoder, IsthmusCoding coding) {
    const Context *context = &encoder->handle.context;
    const Picture *picture = &encoder->source.picture;
    if (encoder->prepared[coding].colours) return encoder->prepared + coding;
    const int is_photo = coding == ISTHMUS_CODING_PHOTO, is_clear = has_alpha(picture->channels);
    const int holds_alpha = is_clear && coding == ISTHMUS_CODING_GRAPHICS;
    Prepared made = {encoder->common, *picture, coded_colours(encoder)};
    made.container.header.coding = coding;
    made.container.header.is_linear = is_photo && isth_is_linear(&encoder->source);
    if (is_clear && !holds_alpha && !isth_add_alpha(context, &made.container, picture, is_photo)) return NULL;
    if (is_clear && is_photo && !fill_hidden(encoder, &made)) return NULL;
    if (!is_photo) {
        Picture shown = *picture;
        int channels[4] = {0, 1, 2};
        channels[made.colours] = picture->channels - 1;
        if (is_clear && encoder->source.drop_hidden && !isth_clear_hidden(context, picture, &shown))
            return NULL;
        if (!isth_select_channels(context, &shown, channels, made.colours + holds_alpha, &made.picture))
            return NULL;
    }
    encoder->prepared[coding] = made;
    return encoder->prepared + coding;
}

/* A photograph's chunks, with either an overlay or any flat areas. */
static int start_photo(IsthmusEncoder *encoder, const Context *context, Choice choice, Container *container) {
    const Prepared *prepared = prepare(encoder, ISTHMUS_CODING_PHOTO);
    if (!prepared) return 0;
    *container = prepared->container;
    if (encoder->source.picture.maximum != 255) return 1;
    if (choice.has_overlay) {
        isth_encode_overlay(&encoder->layers, context, &encoder->source, prepared->colours, choice.bound);
        add_chunk(container, CHUNK_OVERLAY, 0, encoder->layers.overlay);
    } else if (encoder->with_flat_areas.header.width) {
        *container = encoder->with_flat_areas;
    } else if (isth_add_flat_areas(&encoder->handle.context, container, &encoder->source.picture,
                                   prepared->colours)) {
        encoder->with_flat_areas = *container;
    }
    return !has_failed(context);
}

static int check_options(const Context *context, const IsthmusSource *source, const IsthmusOptions *options) {
    const char *wrong = !(options->quality >= 0 && options->quality <= 100)                 ? "quality"
                        : options->step < -1 || options->step > ISTHMUS_MAX_STEP            ? "step"
                        : options->max_error < -1 || options->max_error > ISTHMUS_MAX_ERROR ? "max_error"
                        : (unsigned)options->content > ISTHMUS_GRAPHICS                     ? "content"
                                                                                            : NULL;
    if (wrong) return isth_fail(context, ISTHMUS_BAD_ARGUMENT, "the option %s is out of range", wrong);
    if (options->max_error < 0 && source->picture.maximum > 255 && !source->keep_depth)
        return isth_fail(context, ISTHMUS_BAD_ARGUMENT,
                         "more than 8 bits a sample need a max_error or keep_depth");
    return 1;
}

/* The learned coding's: the options', or else the default, which is `kept` for the next time. It is NULL only
 * if the options ask for graphics. */
static int find_model(const Context *context, Request *request, IsthmusModel **kept) {
    const IsthmusOptions *options = request->options;
    if (!check_options(context, request->source, options)) return 0;
    if (options->content == ISTHMUS_GRAPHICS) return 1;
    const IsthmusCoding coding = isth_learned_coding(request->source, options);
    request->model =
        isth_model_for_coding(context, coding, options->model ? options->model : kept[coding], kept + coding);
    return request->model != NULL;
}

static int choose(IsthmusEncoder *encoder, const Context *context, const IsthmusOptions *options,
                  const IsthmusModel **model, Choice *choice) {
    Request request = {&encoder->source, options, NULL};
    if (!find_model(context, &request, encoder->defaults)) return 0;
    if (!isth_fit_memory(&encoder->handle, isth_encoding_memory, &request)) return 0;
    *model = request.model;
    return isth_choose(context, &encoder->source, coded_colours(encoder), options, *model, &encoder->layers,
                       choice);
}

static int encode(IsthmusEncoder *encoder, const Context *context, const IsthmusOptions *options,
                  Writer *file) {
    Choice choice;
    const IsthmusModel *model;
    if (!choose(encoder, context, options, &model, &choice)) return 0;
    const Prepared *prepared = prepare(encoder, choice.coding);
    if (!prepared) return 0;
    Container container = prepared->container;
    if (choice.coding == ISTHMUS_CODING_PHOTO && !start_photo(encoder, context, choice, &container)) return 0;
    Header *header = &container.header;
    if (choice.coding != ISTHMUS_CODING_GRAPHICS) memcpy(header->model_id, model->id, ID_BYTES);
    if (choice.coding == ISTHMUS_CODING_PHOTO) {
        Picture layer = prepared->picture;
        if (choice.has_overlay &&
            !isth_photo_layer(&encoder->layers, context, &prepared->picture, prepared->colours, &layer))
            return 0;
        header->parameter =
            options->step < 0 ? isth_step_for(&encoder->source, model, options->quality) : options->step;
        isth_encode_photo(context, model, &layer, prepared->colours, options->step < 0, &container);
    } else {
        Writer stream = {.context = context};
        if (choice.coding == ISTHMUS_CODING_GRAPHICS)
            isth_encode_best_graphics(&stream, &prepared->picture, &choice.bound);
        else
            isth_encode_lossless(&stream, model, &prepared->picture, choice.bound);
        header->parameter = choice.bound;
        container.segments[SEGMENTS - 1] = written(&stream);
    }
    if (has_failed(context)) return 0;
    return isth_write_container(file, &container);
}

IsthmusStatus isthmus_encode(IsthmusEncoder *encoder, const IsthmusOptions *options, IsthmusBytes *file,
                             IsthmusError *error) {
    IsthmusOptions defaults;
    isthmus_default_options(&defaults);
    Pool pool;
    const Context context = scope_in(&encoder->handle.context, &pool);
    Writer writer = {.context = &encoder->handle.context};
    release(writer.context, encoder->file);
    encode(encoder, &context, options ? options : &defaults, &writer);
    isth_pool_empty(&pool);
    encoder->file = writer.data;
    *file = written(&writer);
    return isth_finish(&encoder->handle, error);
}

/* What isthmus_encode would choose. With `codes_overlay`, any overlay is made ready too. */
static Choice foresee(IsthmusEncoder *encoder, const IsthmusOptions *options, int codes_overlay) {
    IsthmusOptions defaults;
    isthmus_default_options(&defaults);
    Pool pool;
    const Context context = scope_in(&encoder->handle.context, &pool);
    Choice choice = {0};
    const IsthmusModel *model;
    const int has_chosen = choose(encoder, &context, options ? options : &defaults, &model, &choice);
    if (has_chosen && choice.has_overlay && codes_overlay)
        isth_encode_overlay(&encoder->layers, &context, &encoder->source, coded_colours(encoder),
                            choice.bound);
    isth_pool_empty(&pool);
    return choice;
}

IsthmusStatus isthmus_encoder_choose(IsthmusEncoder *encoder, const IsthmusOptions *options,
                                     IsthmusCoding *coding, IsthmusError *error) {
    *coding = foresee(encoder, options, 0).coding;
    return isth_finish(&encoder->handle, error);
}

IsthmusStatus isthmus_encoder_overlay_size(IsthmusEncoder *encoder, const IsthmusOptions *options,
                                           size_t *size, IsthmusError *error) {
    *size = foresee(encoder, options, 1).has_overlay ? encoder->layers.overlay.size : 0;
    return isth_finish(&encoder->handle, error);
}

IsthmusStatus isthmus_encoder_overhead(IsthmusEncoder *encoder, size_t *size, IsthmusError *error) {
    Writer writer = {.context = &encoder->handle.context};
    Container container;
    const IsthmusSource *source = &encoder->source;
    if ((source->picture.maximum > 255 && !source->keep_depth) || source->palette.size)
        isth_fail(writer.context, ISTHMUS_BAD_ARGUMENT,
                  "an indexed picture, or a deep one without keep_depth, has no lossy file");
    else if (start_photo(encoder, writer.context, (Choice){0}, &container))
        isth_write_container(&writer, &container);
    *size = writer.size;
    release(writer.context, writer.data);
    return isth_finish(&encoder->handle, error);
}

static uint64_t memory_to_encode(const Context *context, Request *request, IsthmusModel **opened) {
    if (!check_description(context, request->source)) return 0;
    if (!find_model(context, request, opened)) return 0;
    return isth_encoding_memory(context, request);
}

IsthmusStatus isthmus_memory_to_encode(uint64_t *bytes, const IsthmusSource *source,
                                       const IsthmusOptions *options, const IsthmusSettings *settings,
                                       IsthmusError *error) {
    IsthmusOptions defaults;
    isthmus_default_options(&defaults);
    Handle handle;
    Request request = {source, options ? options : &defaults, NULL};
    IsthmusModel *opened[LEARNED_CODINGS] = {NULL};
    *bytes = isth_start(&handle, settings) ? memory_to_encode(&handle.context, &request, opened) : 0;
    for (int coding = 0; coding < LEARNED_CODINGS; coding++) isthmus_model_close(opened[coding]);
    return isth_finish(&handle, error);
}

void isthmus_encoder_close(IsthmusEncoder *encoder) {
    for (int coding = 0; encoder && coding < LEARNED_CODINGS; coding++)
        isthmus_model_close(encoder->defaults[coding]);
    isth_close_handle((Handle *)encoder);
}
