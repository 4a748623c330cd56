#include "reversible/nested.h"

#include <string.h>

#include "model/model.h"

/* The public calls would overwrite a failure that the context holds already. */
static int pass_on(const Context *context, const IsthmusError *error) {
    if (!has_failed(context)) *context->error = *error;
    return !has_failed(context);
}

void isth_close_models(Models *models) {
    for (int i = 0; i < 2; i++) isthmus_model_close(models->opened[i]);
}

static const IsthmusModel *model_to_write(const Context *context, Models *models, IsthmusCoding coding) {
    IsthmusModel **kept = models->opened + (coding == ISTHMUS_CODING_JPEG);
    if (models->given && models->given->coding == coding) return models->given;
    return isth_model_for_coding(context, coding, *kept, kept);
}

static const IsthmusModel *model_to_read(const Context *context, Models *models, const Header *header) {
    IsthmusModel **kept = models->opened + (header->coding == ISTHMUS_CODING_JPEG);
    if (header->coding == ISTHMUS_CODING_GRAPHICS) return NULL;
    if (models->given && !memcmp(models->given->id, header->model_id, ID_BYTES)) return models->given;
    if (*kept && memcmp((*kept)->id, header->model_id, ID_BYTES)) {
        isthmus_model_close(*kept);
        *kept = NULL;
    }
    return isth_model_for_file(context, header, *kept, kept);
}

int isth_is_within_limits(const Context *context, int width, int height) {
    if (width < 1 || height < 1) return 0;
    return isthmus_check_size((uint64_t)width, (uint64_t)height, context->settings, NULL) == ISTHMUS_OK;
}

static IsthmusOptions exact_options(const Context *context, Models *models) {
    IsthmusOptions options;
    isthmus_default_options(&options);
    options.max_error = 0;
    options.model = model_to_write(context, models, ISTHMUS_CODING_LOSSLESS);
    return options;
}

int isth_nest_picture(Writer *writer, Models *models, const Picture *picture, Bytes palette) {
    const Context *context = writer->context;
    const IsthmusOptions options = exact_options(context, models);
    if (has_failed(context)) return 0;
    const IsthmusSettings settings = isth_nested_settings(context);
    const IsthmusSource source = {.picture = *picture, .palette = palette};
    IsthmusEncoder *encoder;
    IsthmusError error;
    Bytes file = {0};
    if (isthmus_encoder_open(&encoder, &source, &settings, &error) == ISTHMUS_OK)
        isthmus_encode(encoder, &options, &file, &error);
    if (pass_on(context, &error)) isth_write_bytes(writer, file);
    isthmus_encoder_close(encoder);
    return !has_failed(context);
}

int isth_nest_jpeg(Writer *writer, Models *models, Bytes jpeg) {
    const Context *context = writer->context;
    const IsthmusModel *model = model_to_write(context, models, ISTHMUS_CODING_JPEG);
    if (!model) return 0;
    const IsthmusSettings settings = isth_nested_settings(context);
    IsthmusStoredJpeg *stored;
    IsthmusError error;
    isthmus_store_jpeg(&stored, &(IsthmusJpeg){.file = jpeg}, model, &settings, &error);
    if (pass_on(context, &error)) isth_write_bytes(writer, stored->file);
    isthmus_stored_jpeg_close(stored);
    return !has_failed(context);
}

/* Decoding takes no more than encoding, but for the picture itself. The file is held twice meanwhile, and is
 * little larger than its samples at worst. */
uint64_t isth_picture_nesting_memory(const Context *context, Models *models, const Picture *shape) {
    const IsthmusOptions options = exact_options(context, models);
    uint64_t bytes = 0;
    IsthmusError error;
    if (has_failed(context)) return 0;
    isthmus_memory_to_encode(&bytes, &(IsthmusSource){.picture = *shape}, &options, context->settings,
                             &error);
    pass_on(context, &error);
    return bytes + 3 * picture_bytes(shape);
}

uint64_t isth_jpeg_nesting_memory(const Context *context, Bytes jpeg) {
    uint64_t bytes;
    IsthmusError error;
    isthmus_memory_to_store_jpeg(&bytes, jpeg, context->settings, &error);
    pass_on(context, &error);
    return bytes;
}

static IsthmusDecoder *open_file(const Context *context, Bytes file, int flags) {
    if (has_failed(context)) return NULL;
    IsthmusDecoder *decoder;
    IsthmusError error;
    isthmus_decoder_open(&decoder, file.data, file.size, flags, context->settings, &error);
    pass_on(context, &error);
    return decoder;
}

static IsthmusDecoder *refuse(const Context *context, IsthmusDecoder *decoder) {
    isthmus_decoder_close(decoder);
    isth_fail(context, ISTHMUS_DAMAGED, "the file is damaged: a piece lacks the picture that it needs");
    return NULL;
}

static IsthmusDecoder *within_limit(const Context *context, IsthmusDecoder *decoder) {
    const IsthmusInfo *info = &decoder->info;
    if (isth_check_size(context, (uint64_t)info->width, (uint64_t)info->height,
                        context->settings->max_pixels))
        return decoder;
    isthmus_decoder_close(decoder);
    return NULL;
}

IsthmusDecoder *isth_open_nested(const Context *context, Bytes file, int is_jpeg) {
    IsthmusDecoder *decoder = open_file(context, file, 0);
    if (!decoder) return NULL;
    const IsthmusCoding coding = decoder->info.coding;
    const int is_picture = coding == ISTHMUS_CODING_LOSSLESS || coding == ISTHMUS_CODING_GRAPHICS;
    const int fits = is_jpeg ? coding == ISTHMUS_CODING_JPEG : is_picture && !decoder->info.max_error;
    return fits ? within_limit(context, decoder) : refuse(context, decoder);
}

IsthmusDecoder *isth_open_shown(const Context *context, Bytes file) {
    IsthmusDecoder *decoder = file.size ? open_file(context, file, ISTHMUS_PARTIAL) : NULL;
    return decoder && decoder->info.has_picture ? within_limit(context, decoder) : refuse(context, decoder);
}

/* A decoder may use what the call has left when its work starts, and not what was left when it was opened. */
static void lend_memory(const Context *context, IsthmusDecoder *decoder) {
    decoder->handle.budget.limit = isth_nested_settings(context).max_memory;
}

int isth_decode_nested(const Context *context, Models *models, IsthmusDecoder *decoder, Picture *picture) {
    const IsthmusModel *model = model_to_read(context, models, &decoder->container.header);
    if (has_failed(context)) return 0;
    lend_memory(context, decoder); /* first, since the decoder counts the picture too */
    if (!isth_allocate_picture(context, picture)) return 0;
    IsthmusError error;
    isthmus_decode(decoder, model, 1, picture, &error);
    return pass_on(context, &error);
}

int isth_restore_nested(const Context *context, Models *models, IsthmusDecoder *decoder, Bytes *jpeg) {
    const IsthmusModel *model = model_to_read(context, models, &decoder->container.header);
    if (!model) return 0;
    lend_memory(context, decoder);
    IsthmusError error;
    isthmus_restore(decoder, model, jpeg, &error);
    return pass_on(context, &error);
}

uint64_t isth_nested_jpeg_memory(const Context *context, IsthmusDecoder *decoder) {
    uint64_t bytes;
    IsthmusError error;
    lend_memory(context, decoder);
    isthmus_memory_to_restore(decoder, &bytes, &error);
    pass_on(context, &error);
    return bytes;
}
