/* The decoding half of isthmus.h. */
#include "api/decoder.h"

#include "api/compose.h"
#include "container/alpha.h"
#include "container/flat_areas.h"
#include "container/metadata.h"
#include "container/overlay.h"
#include "graphics/graphics.h"
#include "lossless/lossless.h"
#include "photo/photo.h"

static void describe_header(const Container *container, IsthmusInfo *info) {
    const Header *header = &container->header;
    const int is_photo = header->coding == ISTHMUS_CODING_PHOTO;
    const int is_reversible = isth_lists_chunk(container, CHUNK_PIECES);
    *info = (IsthmusInfo){
        .coding = is_reversible ? ISTHMUS_CODING_REVERSIBLE : header->coding,
        .width = header->width,
        .height = header->height,
        .channels = header->channels,
        .maximum = header->is_deep ? 65535 : 255,
        .max_error = is_photo                                ? -1
                     : header->coding == ISTHMUS_CODING_JPEG ? 0
                                                             : header->parameter,
        .has_palette = isth_lists_chunk(container, CHUNK_PALETTE),
        .is_original = is_reversible || (header->coding == ISTHMUS_CODING_JPEG && !header->parameter),
        .has_picture = header->coding != ISTHMUS_CODING_REVERSIBLE,
        .size = container->size};
    if (has_model(header->coding)) isth_id_as_text(info->model_id, header->model_id);
    for (int i = 0; i < SEGMENTS; i++)
        info->prefix_sizes[i] = container->segment_ends[SEGMENTS - 1 - i * is_photo];
}

static int describe_parts(const Context *context, const Container *container, IsthmusInfo *info) {
    const Chunk *maximum = isth_find_chunk(container, CHUNK_MAXIMUM),
                *palette = isth_find_chunk(container, CHUNK_PALETTE);
    if (maximum) {
        Reader reader = {context, maximum->payload, "maximum"};
        info->maximum = (int)isth_read_integer(&reader, 2);
        if (!read_to_end(&reader) || info->maximum <= 255) return isth_malformed(&reader);
    }
    if (palette) {
        info->palette = palette->payload;
        const size_t size = info->palette.size;
        if (!size || size % 4 || size > 4 * 256)
            return isth_malformed(&(Reader){context, info->palette, "palette"});
    }
    const int segments = container->segment_count;
    if (!maximum && isth_lists_chunk(container, CHUNK_MAXIMUM))
        info->finest_scale = 0;
    else if (info->coding == ISTHMUS_CODING_PHOTO)
        info->finest_scale = segments ? 1 << (SEGMENTS - segments) : 0;
    else
        info->finest_scale = segments == SEGMENTS && (palette || !info->has_palette);
    if (has_alpha(info->channels))
        info->finest_alpha_scale = container->header.coding == ISTHMUS_CODING_GRAPHICS || info->has_palette
                                       ? info->finest_scale
                                       : isth_finest_alpha_scale(container);
    return isth_describe_metadata(context, container, info);
}

IsthmusStatus isthmus_read_header(IsthmusInfo *info, const void *data, size_t size, IsthmusError *error) {
    Handle handle = {.context.error = &handle.error}; /* a header needs nothing of the host */
    Container container;
    if (isth_read_header(&handle.context, (Bytes){data, size}, &container)) describe_header(&container, info);
    return isth_finish(&handle, error);
}

IsthmusStatus isthmus_decoder_open(IsthmusDecoder **result, const void *data, size_t size, int flags,
                                   const IsthmusSettings *settings, IsthmusError *error) {
    IsthmusError unread;
    if (!error) error = &unread;
    IsthmusDecoder *decoder = *result = isth_open_handle(sizeof *decoder, settings, error);
    if (!decoder) return error->status;
    const Context *context = &decoder->handle.context;
    if (isth_read_container(context, (Bytes){data, size}, flags & ISTHMUS_PARTIAL, &decoder->container)) {
        describe_header(&decoder->container, &decoder->info);
        describe_parts(context, &decoder->container, &decoder->info);
    }
    if (isth_finish(&decoder->handle, error) != ISTHMUS_OK) {
        isthmus_decoder_close(decoder);
        *result = NULL;
    }
    return error->status;
}

const IsthmusInfo *isthmus_decoder_info(const IsthmusDecoder *decoder) { return &decoder->info; }

IsthmusStatus isthmus_decoder_metadata(IsthmusDecoder *decoder, IsthmusMetadata *metadata,
                                       IsthmusError *error) {
    isth_read_metadata(&decoder->handle.context, &decoder->container, metadata);
    return isth_finish(&decoder->handle, error);
}

static int level_of(int scale) {
    int level = 0;
    while (level < SEGMENTS && scale != 1 << level) level++;
    return level;
}

int isth_fail_for_no_picture(const Context *context) {
    return isth_fail(
        context, ISTHMUS_UNSUPPORTED,
        "the file holds another file byte for byte, with no picture to show: use restore to get that back");
}

static int set_out(const IsthmusDecoder *decoder, int scale, Picture *picture) {
    const Context *context = &decoder->handle.context;
    const IsthmusInfo *info = &decoder->info;
    if (!info->has_picture) return isth_fail_for_no_picture(context);
    if (level_of(scale) == SEGMENTS)
        return isth_fail(context, ISTHMUS_BAD_ARGUMENT, "scale must be 1, 2, 4, 8, 16 or 32, not %d", scale);
    if (!isth_check_size(context, (uint64_t)info->width, (uint64_t)info->height,
                         context->settings->max_pixels))
        return 0;
    if (!info->finest_scale)
        return isth_fail(context, ISTHMUS_DAMAGED,
                         "the file is cut short: even a thumbnail needs its first %llu bytes",
                         (unsigned long long)info->prefix_sizes[SEGMENTS - 1]);
    if (scale < info->finest_scale)
        return isth_fail(context, ISTHMUS_DAMAGED,
                         "the file is cut short: scale %d needs its first %llu bytes", scale,
                         (unsigned long long)info->prefix_sizes[level_of(scale)]);
    *picture = picture_of(divide_up(info->width, scale), divide_up(info->height, scale), info->channels,
                          info->maximum);
    /* With four channels, since the caller may ask for those. */
    if (picture_bytes(picture) / (uint64_t)picture->channels > PTRDIFF_MAX / 4)
        return isth_out_of_memory(context);
    return 1;
}

IsthmusStatus isthmus_decoder_picture(IsthmusDecoder *decoder, int scale, IsthmusPicture *picture,
                                      IsthmusError *error) {
    if (set_out(decoder, scale, picture)) isth_check_memory(&decoder->handle.context, picture_bytes(picture));
    return isth_finish(&decoder->handle, error);
}

static int check_request(const IsthmusDecoder *decoder, int scale, const Picture *picture) {
    const Context *context = &decoder->handle.context;
    Picture own = {0};
    if (!set_out(decoder, scale, &own) || !isth_check_picture(context, picture)) return 0;
    const int wants_indices = decoder->info.has_palette && picture->channels == 1 && scale == 1;
    if (picture->width != own.width || picture->height != own.height ||
        (picture->maximum != own.maximum && picture->maximum != 255) ||
        (colours_of(picture->channels) < colours_of(own.channels) && !wants_indices))
        return isth_fail(context, ISTHMUS_BAD_ARGUMENT,
                         "the picture does not fit the file: see isthmus_decoder_picture");
    return 1;
}

static int read_hidden_colour(const Context *context, const Container *container, Parts *parts) {
    const Chunk *chunk = isth_find_chunk(container, CHUNK_HIDDEN_COLOUR);
    if (!chunk || container->header.coding != ISTHMUS_CODING_PHOTO) return 1;
    Reader reader = {context, chunk->payload, "hidden colour"};
    parts->hides = 1;
    for (int i = 0; i < parts->coded.channels; i++) {
        parts->hidden[i] = (uint16_t)isth_read_integer(&reader, sample_size(&parts->coded));
        if (parts->hidden[i] > parts->coded.maximum) return isth_malformed(&reader);
    }
    return read_to_end(&reader);
}

/* How a request is met, worked out once for both the estimate and the work. */
typedef struct {
    const IsthmusDecoder *decoder;
    const IsthmusModel *model;
    const Picture *picture; /* the caller's */
    int scale, coded_scale;
    Picture coded;   /* the shape of what the segments give */
    int reads_alpha; /* from a chunk of its own */
    int is_direct;   /* the segments give the caller's picture as it is */
} Plan;

static void plan_with(const IsthmusDecoder *decoder, const IsthmusModel *model, int scale,
                      const Picture *picture, Plan *plan) {
    const IsthmusInfo *info = &decoder->info;
    const Header *header = &decoder->container.header;
    const int coded_scale = info->coding == ISTHMUS_CODING_PHOTO ? scale : 1;
    const int holds_alpha = header->coding == ISTHMUS_CODING_GRAPHICS && has_alpha(info->channels);
    const int colours = header->is_neutral ? 1 : colours_of(info->channels);
    *plan =
        (Plan){decoder,
               model,
               picture,
               scale,
               coded_scale,
               .coded = picture_of(divide_up(info->width, coded_scale), divide_up(info->height, coded_scale),
                                   info->has_palette ? 1 : colours + holds_alpha, info->maximum)};
    plan->reads_alpha = !holds_alpha && !info->has_palette && info->finest_alpha_scale &&
                        coded_scale >= info->finest_alpha_scale;
    const int hides_colour = plan->reads_alpha && isth_find_chunk(&decoder->container, CHUNK_HIDDEN_COLOUR);
    plan->is_direct = scale == coded_scale && !hides_colour && picture->channels == plan->coded.channels &&
                      picture->maximum == info->maximum;
}

static int make_plan(IsthmusDecoder *decoder, const IsthmusModel *model, int scale, const Picture *picture,
                     Plan *plan) {
    const Context *context = &decoder->handle.context;
    const Header *header = &decoder->container.header;
    if (header->coding == ISTHMUS_CODING_JPEG)
        return isth_fail(context, ISTHMUS_UNSUPPORTED, "the file holds a JPEG: restore it, and decode that");
    if (has_model(header->coding)) {
        model = isth_model_for_file(context, header, model ? model : decoder->opened, &decoder->opened);
        if (!model) return 0;
    }
    plan_with(decoder, model, scale, picture, plan);
    return 1;
}

static int decode_segments(const Context *context, const Plan *plan, const Picture *coded) {
    const Container *container = &plan->decoder->container;
    const Bytes last = container->segments[SEGMENTS - 1];
    const int bound = container->header.parameter;
    switch (container->header.coding) {
    case ISTHMUS_CODING_PHOTO:
        if (!isth_decode_photo(context, plan->model, container, level_of(plan->scale), coded)) return 0;
        if (container->header.is_deep) return 1;
        if (plan->scale == 1 && !isth_paint_flat_areas(context, container, coded)) return 0;
        return isth_paint_overlay(context, container, plan->scale, coded);
    case ISTHMUS_CODING_LOSSLESS: return isth_decode_lossless(context, plan->model, last, bound, coded);
    default: return isth_decode_graphics(context, last, bound, coded);
    }
}

static uint64_t segments_memory(const Context *context, const Plan *plan) {
    const Container *container = &plan->decoder->container;
    const Header *header = &container->header;
    const Picture whole =
        picture_of(header->width, header->height, plan->coded.channels, plan->coded.maximum);
    const int paints = plan->scale == 1 && isth_find_chunk(container, CHUNK_FLAT_AREAS);
    switch (header->coding) {
    case ISTHMUS_CODING_PHOTO:
        return most_of(isth_photo_memory(context, plan->model, &whole, level_of(plan->scale), 0),
                       most_of(paints ? isth_flat_areas_memory(context, whole.width, whole.height, 0) : 0,
                               isth_overlay_painting_memory(context, container, whole.channels)));
    case ISTHMUS_CODING_LOSSLESS: return isth_lossless_memory(context, &whole, 0);
    default: return isth_graphics_memory(context, &whole, 0);
    }
}

static int decode(const Context *context, const Plan *plan) {
    const IsthmusInfo *info = &plan->decoder->info;
    const Container *container = &plan->decoder->container;
    Parts parts = {.coded = plan->is_direct ? *plan->picture : plan->coded,
                   .palette = info->palette,
                   .factor = plan->scale / plan->coded_scale};
    /* Alpha can fail, and is the quicker part, so it comes first. */
    if (plan->reads_alpha) {
        if (!isth_read_alpha(context, container, info->maximum, plan->coded_scale, &parts.alpha)) return 0;
        if (!read_hidden_colour(context, container, &parts)) return 0;
    }
    if (!plan->is_direct && !isth_allocate_picture(context, &parts.coded)) return 0;
    if (!decode_segments(context, plan, &parts.coded)) return 0;
    if (info->has_palette && isth_exceeds(&parts.coded, (int)(info->palette.size / 4) - 1))
        return isth_fail(context, ISTHMUS_DAMAGED, "the file is damaged: an index lies past its palette");
    return plan->is_direct ? 1 : isth_compose(context, &parts, plan->picture);
}

static uint64_t decoding_memory(const Context *context, const void *argument) {
    const Plan *plan = argument;
    const Container *container = &plan->decoder->container;
    const Picture *coded = &plan->coded;
    uint64_t kept =
        SMALL_ALLOCATIONS + isth_metadata_reading_memory(context, container) + picture_bytes(plan->picture);
    uint64_t work = segments_memory(context, plan);
    if (!plan->is_direct) work += picture_bytes(coded) + isth_compose_memory(context, coded);
    if (plan->reads_alpha) {
        kept += picture_bytes(coded) / (uint64_t)coded->channels;
        work =
            most_of(work, isth_alpha_reading_memory(context, container, coded->maximum, plan->coded_scale));
    }
    return kept + work;
}

static int decode_within_limits(IsthmusDecoder *decoder, const Context *context, const IsthmusModel *model,
                                int scale, const Picture *picture) {
    Plan plan;
    if (!check_request(decoder, scale, picture)) return 0;
    if (!make_plan(decoder, model, scale, picture, &plan)) return 0;
    if (!isth_fit_memory(&decoder->handle, decoding_memory, &plan)) return 0;
    return decode(context, &plan);
}

IsthmusStatus isthmus_decode(IsthmusDecoder *decoder, const IsthmusModel *model, int scale,
                             const IsthmusPicture *picture, IsthmusError *error) {
    Pool pool;
    const Context context = scope_in(&decoder->handle.context, &pool);
    decode_within_limits(decoder, &context, model, scale, picture);
    isth_pool_empty(&pool);
    return isth_finish(&decoder->handle, error);
}

static uint64_t memory_to_decode(IsthmusDecoder *decoder, const IsthmusModel *model, int scale) {
    Picture picture;
    Plan plan;
    if (!set_out(decoder, scale, &picture)) return 0;
    if (!make_plan(decoder, model, scale, &picture, &plan)) return 0;
    return decoding_memory(&decoder->handle.context, &plan);
}

uint64_t isth_memory_to_decode_exactly(const Context *context, const IsthmusDecoder *decoder,
                                       const Picture *picture) {
    Plan plan;
    plan_with(decoder, NULL, 1, picture, &plan);
    return decoding_memory(context, &plan);
}

IsthmusStatus isthmus_memory_to_decode(IsthmusDecoder *decoder, const IsthmusModel *model, int scale,
                                       uint64_t *bytes, IsthmusError *error) {
    *bytes = memory_to_decode(decoder, model, scale);
    return isth_finish(&decoder->handle, error);
}

void isthmus_decoder_close(IsthmusDecoder *decoder) {
    if (decoder) isthmus_model_close(decoder->opened);
    isth_close_handle((Handle *)decoder);
}
