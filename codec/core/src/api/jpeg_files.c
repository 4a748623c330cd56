/* The part of isthmus.h that keeps JPEG files whole. */
#include <string.h>

#include "container/metadata.h"
#include "jpeg/jpeg.h"

/* Someone may delete the original on the strength of this, so it is the decoder that is asked. */
static int comes_back(const Context *context, const IsthmusModel *model, Bytes stream, const Header *header,
                      Bytes original) {
    Pool pool;
    IsthmusError error = {ISTHMUS_OK, ""};
    Context trial = scope_in(context, &pool);
    trial.error = &error;
    Writer restored = {.context = &trial};
    isth_decode_jpeg(&restored, model, stream, header);
    const int is_same = !error.status && restored.size == original.size &&
                        !memcmp(restored.data, original.data, original.size);
    isth_pool_empty(&pool);
    if (error.status != ISTHMUS_OK && error.status != ISTHMUS_DAMAGED) *context->error = error;
    return is_same;
}

/* Checks that the file can be stored, and measures it. */
static int admit(const Context *context, Bytes file, Header *header) {
    if (file.size < 2 || file.data[0] != 0xFF || file.data[1] != 0xD8)
        return isth_fail(context, ISTHMUS_UNSUPPORTED, "the file is not a JPEG");
    if (file.size > ISTHMUS_MAX_JPEG_BYTES)
        return isth_fail(context, ISTHMUS_OVER_LIMIT, "the JPEG is over the limit of %llu bytes",
                         (unsigned long long)ISTHMUS_MAX_JPEG_BYTES);
    isth_measure_jpeg(file, header);
    return isth_check_size(context, (uint64_t)header->width, (uint64_t)header->height,
                           context->settings->max_pixels);
}

void isthmus_jpeg_size(IsthmusBytes jpeg, int *width, int *height) {
    Header header;
    isth_measure_jpeg(jpeg, &header);
    *width = header.width;
    *height = header.height;
}

static uint64_t storing_memory(const Context *context, const void *file) {
    return SMALL_ALLOCATIONS + isth_jpeg_storing_memory(context, *(const Bytes *)file);
}

IsthmusStatus isthmus_memory_to_store_jpeg(uint64_t *bytes, IsthmusBytes jpeg,
                                           const IsthmusSettings *settings, IsthmusError *error) {
    Handle handle;
    Header header;
    *bytes = 0;
    if (isth_start(&handle, settings) && admit(&handle.context, jpeg, &header))
        *bytes = storing_memory(&handle.context, &jpeg);
    return isth_finish(&handle, error);
}

typedef struct {
    Handle handle;
    IsthmusStoredJpeg stored;
    IsthmusModel *opened; /* the default model, if none was given */
} Storing;

static int write_stream(Writer *stream, const IsthmusModel *model, const Header *header, Bytes original,
                        const char **obstacle) {
    const Context *context = stream->context;
    if (!isth_encode_jpeg(stream, model, original, obstacle)) return 0;
    if (comes_back(context, model, written(stream), header, original)) return 1;
    stream->size = 0;
    if (has_failed(context) || !isth_encode_jpeg(stream, NULL, original, obstacle)) return 0;
    if (!comes_back(context, model, written(stream), header, original))
        return isth_fail(context, ISTHMUS_DAMAGED, "the JPEG did not come back as it was");
    *obstacle = "did not come back from its coefficients";
    return 1;
}

static int store(Storing *storing, const Context *context, const IsthmusJpeg *jpeg,
                 const IsthmusModel *model) {
    Container container = {.header = {.coding = ISTHMUS_CODING_JPEG, .parameter = jpeg->is_stripped != 0}};
    Header *header = &container.header;
    if (!admit(context, jpeg->file, header)) return 0;
    if (!isth_fit_memory(&storing->handle, storing_memory, &jpeg->file)) return 0;
    model = isth_model_for_coding(context, ISTHMUS_CODING_JPEG, model, &storing->opened);
    if (!model) return 0;
    memcpy(header->model_id, model->id, ID_BYTES);
    if (jpeg->is_sideways) {
        const int width = header->width;
        header->width = header->height;
        header->height = width;
    }
    Writer stream = {.context = context}, file = {.context = &storing->handle.context};
    if (!isth_add_metadata(context, &container, &(IsthmusMetadata){.digest = jpeg->digest})) return 0;
    if (!write_stream(&stream, model, header, jpeg->file, &storing->stored.obstacle)) return 0;
    container.segments[SEGMENTS - 1] = written(&stream);
    if (!isth_write_container(&file, &container)) return 0;
    storing->stored.file = written(&file);
    return 1;
}

IsthmusStatus isthmus_store_jpeg(IsthmusStoredJpeg **result, const IsthmusJpeg *jpeg,
                                 const IsthmusModel *model, const IsthmusSettings *settings,
                                 IsthmusError *error) {
    IsthmusError unread;
    if (!error) error = &unread;
    *result = NULL;
    Storing *storing = isth_open_handle(sizeof *storing, settings, error);
    if (!storing) return error->status;
    Pool pool;
    const Context context = scope_in(&storing->handle.context, &pool);
    store(storing, &context, jpeg, model);
    isthmus_model_close(storing->opened);
    isth_pool_empty(&pool);
    storing->stored.owner = storing;
    if (isth_finish(&storing->handle, error) == ISTHMUS_OK)
        *result = &storing->stored;
    else
        isth_close_handle(&storing->handle);
    return error->status;
}

void isthmus_stored_jpeg_close(IsthmusStoredJpeg *stored) {
    isth_close_handle(stored ? stored->owner : NULL);
}
