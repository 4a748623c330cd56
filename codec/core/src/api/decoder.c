/* The decoding half of isthmus.h. */
#include "api/decoder.h"

#include "api/compose.h"
#include "container/alpha.h"
#include "container/flat_areas.h"
#include "container/metadata.h"
#include "graphics/graphics.h"
#include "lossless/lossless.h"
#include "photo/photo.h"

static void describe_header(const Container *container, IsthmusInfo *info) {
    const Header *header = &container->header;
    const int is_photo = header->coding == ISTHMUS_CODING_PHOTO;
    *info = (IsthmusInfo){.coding = header->coding,
                          .width = header->width,
                          .height = header->height,
                          .channels = header->channels,
                          .maximum = header->is_deep ? 65535 : 255,
                          .max_error = is_photo                                ? -1
                                       : header->coding == ISTHMUS_CODING_JPEG ? 0
                                                                               : header->parameter,
                          .has_palette = isth_lists_chunk(container, CHUNK_PALETTE),
                          .is_original = header->coding == ISTHMUS_CODING_JPEG && !header->parameter,
                          .size = container->size};
    if (header->coding != ISTHMUS_CODING_GRAPHICS) isth_id_as_text(info->model_id, header->model_id);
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
        const size_t size = (info->palette = palette->payload).size;
        if (!size || size % 4 || size > 4 * 256)
            return isth_malformed(&(Reader){context, info->palette, "palette"});
    }
    const int segments = container->segment_count;
    if (info->coding == ISTHMUS_CODING_PHOTO)
        info->finest_scale = segments ? 1 << (SEGMENTS - segments) : 0;
    else
        info->finest_scale = segments == SEGMENTS && (palette || !info->has_palette) &&
                             (maximum || !isth_lists_chunk(container, CHUNK_MAXIMUM));
    if (has_alpha(info->channels))
        info->finest_alpha_scale = info->coding == ISTHMUS_CODING_GRAPHICS || info->has_palette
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
    if (isth_finish(&decoder->handle, error) != ISTHMUS_OK) isthmus_decoder_close(decoder), *result = NULL;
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

static int set_out(const IsthmusDecoder *decoder, int scale, Picture *picture) {
    const Context *context = &decoder->handle.context;
    const IsthmusInfo *info = &decoder->info;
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
    return (uint64_t)picture->width * (uint64_t)picture->height <=
               PTRDIFF_MAX / 4 / (size_t)sample_size(picture) ||
           isth_out_of_memory(context);
}

IsthmusStatus isthmus_decoder_picture(IsthmusDecoder *decoder, int scale, IsthmusPicture *picture,
                                      IsthmusError *error) {
    set_out(decoder, scale, picture);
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
    return decoder->info.coding != ISTHMUS_CODING_JPEG ||
           isth_fail(context, ISTHMUS_UNSUPPORTED, "the file holds a JPEG: restore it, and decode that");
}

static int read_hidden_colour(const Context *context, const Container *container, Parts *parts) {
    const Chunk *chunk = isth_find_chunk(container, CHUNK_HIDDEN_COLOUR);
    if (!chunk || container->header.coding != ISTHMUS_CODING_PHOTO) return 1;
    Reader reader = {context, chunk->payload, "hidden colour"};
    parts->hidden = isth_read_bytes(&reader, (uint64_t)parts->coded.channels);
    return read_to_end(&reader);
}

static int decode_segments(const Context *context, const Container *container, const IsthmusModel *model,
                           int scale, const Picture *coded) {
    const Bytes last = container->segments[SEGMENTS - 1];
    const int bound = container->header.parameter;
    switch (container->header.coding) {
    case ISTHMUS_CODING_PHOTO:
        return isth_decode_photo(context, model, container, level_of(scale), coded) &&
               (scale > 1 || isth_paint_flat_areas(context, container, coded));
    case ISTHMUS_CODING_LOSSLESS: return isth_decode_lossless(context, model, last, bound, coded);
    default: return isth_decode_graphics(context, last, bound, coded);
    }
}

static int check_indices(const Context *context, const IsthmusInfo *info, const Picture *coded) {
    return !info->has_palette || !isth_exceeds(coded, (int)(info->palette.size / 4) - 1) ||
           isth_fail(context, ISTHMUS_DAMAGED, "the file is damaged: an index lies past its palette");
}

static int decode(IsthmusDecoder *decoder, const Context *context, const IsthmusModel *model, int scale,
                  const Picture *picture) {
    const IsthmusInfo *info = &decoder->info;
    const Container *container = &decoder->container;
    if (*info->model_id &&
        (model = isth_model_for_file(context, &container->header, model ? model : decoder->opened,
                                     &decoder->opened)) == NULL)
        return 0;
    const int coded_scale = info->coding == ISTHMUS_CODING_PHOTO ? scale : 1;
    const int holds_alpha = info->coding == ISTHMUS_CODING_GRAPHICS && has_alpha(info->channels);
    const int colours = container->header.is_neutral ? 1 : colours_of(info->channels);
    Parts parts = {
        .coded = picture_of(divide_up(info->width, coded_scale), divide_up(info->height, coded_scale),
                            info->has_palette ? 1 : colours + holds_alpha, info->maximum),
        .palette = info->palette,
        .factor = scale / coded_scale};
    /* Alpha can fail, and is the quicker part, so it comes first. */
    if (!holds_alpha && !info->has_palette && info->finest_alpha_scale &&
        coded_scale >= info->finest_alpha_scale &&
        !(isth_read_alpha(context, container, info->maximum, coded_scale, &parts.alpha) &&
          read_hidden_colour(context, container, &parts)))
        return 0;
    if (parts.factor == 1 && !parts.hidden.size && picture->channels == parts.coded.channels &&
        picture->maximum == info->maximum)
        return decode_segments(context, container, model, scale, picture) &&
               check_indices(context, info, picture);
    return isth_allocate_picture(context, &parts.coded) &&
           decode_segments(context, container, model, scale, &parts.coded) &&
           check_indices(context, info, &parts.coded) && isth_compose(context, &parts, picture);
}

IsthmusStatus isthmus_decode(IsthmusDecoder *decoder, const IsthmusModel *model, int scale,
                             const IsthmusPicture *picture, IsthmusError *error) {
    Pool pool;
    const Context context = scope_in(&decoder->handle.context, &pool);
    if (check_request(decoder, scale, picture)) decode(decoder, &context, model, scale, picture);
    isth_pool_empty(&pool);
    return isth_finish(&decoder->handle, error);
}

void isthmus_decoder_close(IsthmusDecoder *decoder) {
    if (decoder) isthmus_model_close(decoder->opened);
    isth_close_handle((Handle *)decoder);
}
