/* The part of isthmus.h that gives a whole original back from an open file. */
#include "api/restoring.h"

#include "container/metadata.h"
#include "jpeg/jpeg.h"
#include "reversible/pieces.h"

int isth_check_has_original(const Context *context, const Container *container) {
    if (container->header.coding == ISTHMUS_CODING_JPEG || isth_lists_chunk(container, CHUNK_PIECES))
        return 1;
    return isth_fail(
        context, ISTHMUS_BAD_ARGUMENT,
        "the file does not hold a JPEG and is not reversible, and only those come back byte for byte");
}

static int check_restorable(const IsthmusDecoder *decoder) {
    const Context *context = &decoder->handle.context;
    const IsthmusInfo *info = &decoder->info;
    if (!isth_check_has_original(context, &decoder->container)) return 0;
    if (info->coding == ISTHMUS_CODING_JPEG && !info->finest_scale)
        return isth_fail(context, ISTHMUS_DAMAGED, "the file is cut short: a JPEG needs its first %llu bytes",
                         (unsigned long long)info->prefix_sizes[0]);
    if (info->coding == ISTHMUS_CODING_REVERSIBLE && !isth_find_chunk(&decoder->container, CHUNK_PIECES))
        return isth_fail(context, ISTHMUS_DAMAGED,
                         "the file is cut short: restoring needs all of its %llu bytes",
                         (unsigned long long)info->size);
    return isth_check_size(context, (uint64_t)info->width, (uint64_t)info->height,
                           context->settings->max_pixels);
}

static Bytes pieces_of(const IsthmusDecoder *decoder) {
    return isth_find_chunk(&decoder->container, CHUNK_PIECES)->payload;
}

static Bytes start_of(const IsthmusDecoder *decoder) {
    const size_t size = (size_t)decoder->container.last_part_start;
    return (Bytes){pieces_of(decoder).data - size, size};
}

static uint64_t restoring_memory(const Context *context, const void *argument) {
    const IsthmusDecoder *decoder = argument;
    const Container *container = &decoder->container;
    const uint64_t kept = SMALL_ALLOCATIONS + isth_metadata_reading_memory(context, container);
    if (decoder->info.coding == ISTHMUS_CODING_JPEG)
        return kept +
               isth_jpeg_restoring_memory(context, container->segments[SEGMENTS - 1], &container->header);
    return kept + isth_pieces_memory(context, &(Shared){.shown = start_of(decoder)}, pieces_of(decoder));
}

static int restore_jpeg(IsthmusDecoder *decoder, const IsthmusModel *model, Bytes *original) {
    const Container *container = &decoder->container;
    Writer file = {.context = &decoder->handle.context};
    model = isth_model_for_file(file.context, &container->header, model ? model : decoder->opened,
                                &decoder->opened);
    if (!model || !isth_decode_jpeg(&file, model, container->segments[SEGMENTS - 1], &container->header))
        return 0;
    *original = written(&file);
    return 1;
}

static int restore_pieces(IsthmusDecoder *decoder, const IsthmusModel *model, Bytes *original) {
    const Context *context = &decoder->handle.context;
    Shared shared = {.models.given = model, .shown = start_of(decoder)};
    if (isth_read_metadata(context, &decoder->container, &shared.metadata))
        isth_restore_pieces(context, &shared, pieces_of(decoder), original);
    isth_close_models(&shared.models);
    return !has_failed(context);
}

static int restore(IsthmusDecoder *decoder, const IsthmusModel *model, Bytes *original) {
    if (!check_restorable(decoder) || !isth_fit_memory(&decoder->handle, restoring_memory, decoder)) return 0;
    return decoder->info.coding == ISTHMUS_CODING_JPEG ? restore_jpeg(decoder, model, original)
                                                       : restore_pieces(decoder, model, original);
}

IsthmusStatus isthmus_restore(IsthmusDecoder *decoder, const IsthmusModel *model, IsthmusBytes *original,
                              IsthmusError *error) {
    if (!restore(decoder, model, original)) *original = (Bytes){NULL, 0};
    return isth_finish(&decoder->handle, error);
}

IsthmusStatus isthmus_memory_to_restore(IsthmusDecoder *decoder, uint64_t *bytes, IsthmusError *error) {
    *bytes = check_restorable(decoder) ? restoring_memory(&decoder->handle.context, decoder) : 0;
    return isth_finish(&decoder->handle, error);
}

static uint64_t restored_size(const IsthmusDecoder *decoder) {
    const Context *context = &decoder->handle.context;
    if (decoder->info.coding == ISTHMUS_CODING_JPEG)
        return isth_jpeg_restored_size(context, decoder->container.segments[SEGMENTS - 1]);
    return isth_read_varint(&(Reader){context, pieces_of(decoder), "list of pieces"});
}

IsthmusStatus isthmus_restored_size(IsthmusDecoder *decoder, uint64_t *size, IsthmusError *error) {
    *size = check_restorable(decoder) ? restored_size(decoder) : 0;
    return isth_finish(&decoder->handle, error);
}
