/* The part of isthmus.h that keeps JPEG files whole. */
#include <string.h>

#include "api/decoder.h"
#include "container/metadata.h"
#include "jpeg/jpeg.h"

/* Someone may delete the original on the strength of this, so it is the decoder that is asked. */
static int comes_back(const Context *context, const IsthmusModel *model, Bytes stream, Bytes original) {
    Pool pool;
    IsthmusError error = {ISTHMUS_OK, ""};
    Context trial = scope_in(context, &pool);
    trial.error = &error;
    Writer restored = {.context = &trial};
    const int is_same = isth_decode_jpeg(&restored, model, stream) && restored.size == original.size &&
                        !memcmp(restored.data, original.data, original.size);
    isth_pool_empty(&pool);
    if (error.status == ISTHMUS_CANCELLED || error.status == ISTHMUS_OUT_OF_MEMORY) *context->error = error;
    return is_same;
}

static int encode(const Context *context, const IsthmusJpeg *jpeg, const IsthmusModel *model,
                  IsthmusStoredJpeg *stored, Writer *file) {
    const Bytes original = jpeg->file;
    Container container = {.header = {.coding = ISTHMUS_CODING_JPEG, .parameter = jpeg->is_stripped != 0}};
    Header *header = &container.header;
    isth_measure_jpeg(original, header);
    const int width = header->width;
    if (jpeg->is_sideways) header->width = header->height, header->height = width;
    memcpy(header->model_id, model->id, ID_BYTES);
    Writer stream = {.context = context};
    if (!isth_check_size(context, (uint64_t)header->width, (uint64_t)header->height,
                         context->settings->max_pixels) ||
        !isth_add_metadata(context, &container, &(IsthmusMetadata){.digest = jpeg->digest}) ||
        !isth_encode_jpeg(&stream, model, original, &stored->obstacle))
        return 0;
    if (!comes_back(context, model, written(&stream), original)) {
        stream.size = 0;
        if (!isth_encode_jpeg(&stream, NULL, original, &stored->obstacle) ||
            !comes_back(context, model, written(&stream), original))
            return isth_fail(context, ISTHMUS_DAMAGED, "the JPEG did not come back as it was");
        stored->obstacle = "did not come back from its coefficients";
    }
    container.segments[SEGMENTS - 1] = written(&stream);
    return isth_write_container(file, &container);
}

IsthmusStatus isthmus_store_jpeg(IsthmusStoredJpeg **result, const IsthmusJpeg *jpeg,
                                 const IsthmusModel *model, const IsthmusSettings *settings,
                                 IsthmusError *error) {
    IsthmusError unread;
    if (!error) error = &unread;
    *result = NULL;
    struct {
        Handle handle;
        IsthmusStoredJpeg stored;
    } *owner = isth_open_handle(sizeof *owner, settings, error);
    if (!owner) return error->status;
    Pool pool;
    const Context context = scope_in(&owner->handle.context, &pool);
    Writer file = {.context = &owner->handle.context};
    IsthmusModel *opened = NULL;
    if (jpeg->file.size < 2 || jpeg->file.data[0] != 0xFF || jpeg->file.data[1] != 0xD8)
        isth_fail(&context, ISTHMUS_UNSUPPORTED, "the file is not a JPEG");
    else if (jpeg->file.size > ISTHMUS_MAX_JPEG_BYTES)
        isth_fail(&context, ISTHMUS_OVER_LIMIT, "the JPEG is over the limit of %llu bytes",
                  (unsigned long long)ISTHMUS_MAX_JPEG_BYTES);
    else if ((model = isth_model_for_coding(&context, ISTHMUS_CODING_JPEG, model, &opened)) != NULL)
        encode(&context, jpeg, model, &owner->stored, &file);
    isthmus_model_close(opened);
    isth_pool_empty(&pool);
    owner->stored.file = written(&file), owner->stored.owner = owner;
    if (isth_finish(&owner->handle, error) == ISTHMUS_OK)
        *result = &owner->stored;
    else
        isth_close_handle(&owner->handle);
    return error->status;
}

void isthmus_stored_jpeg_close(IsthmusStoredJpeg *stored) {
    isth_close_handle(stored ? stored->owner : NULL);
}

static int restore(IsthmusDecoder *decoder, const IsthmusModel *model, Writer *file) {
    const Context *context = file->context;
    const IsthmusInfo *info = &decoder->info;
    if (info->coding != ISTHMUS_CODING_JPEG)
        return isth_fail(context, ISTHMUS_BAD_ARGUMENT,
                         "the file does not hold a JPEG, and only those come back byte for byte");
    if (!info->finest_scale)
        return isth_fail(context, ISTHMUS_DAMAGED, "the file is cut short: a JPEG needs its first %llu bytes",
                         (unsigned long long)info->prefix_sizes[0]);
    return isth_check_size(context, (uint64_t)info->width, (uint64_t)info->height,
                           context->settings->max_pixels) &&
           (model = isth_model_for_file(context, &decoder->container.header, model ? model : decoder->opened,
                                        &decoder->opened)) != NULL &&
           isth_decode_jpeg(file, model, decoder->container.segments[SEGMENTS - 1]);
}

IsthmusStatus isthmus_restore(IsthmusDecoder *decoder, const IsthmusModel *model, IsthmusBytes *jpeg,
                              IsthmusError *error) {
    Writer file = {.context = &decoder->handle.context};
    *jpeg = restore(decoder, model, &file) ? written(&file) : (Bytes){NULL, 0};
    return isth_finish(&decoder->handle, error);
}
