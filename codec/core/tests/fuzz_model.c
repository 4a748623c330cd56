/* Model files, whose hashes pass in a fuzzing build. Any model that opens must code a picture both ways.
 *
 * Changing the length of a description would break the offsets around it. So an input that starts with a
 * brace is a "decoder" description, and is put in place of that of template.safetensors, which has room to
 * spare. */
#include "check.h"
#include "model/model.h"

static uint8_t template[1 << 20], jpeg[1 << 12];
static size_t template_size, jpeg_size;
static Bytes room;

static size_t read_file(const char *name, uint8_t *data, size_t capacity) {
    FILE *stream = fopen(name, "rb");
    CHECK(stream);
    const size_t size = fread(data, 1, capacity, stream);
    fclose(stream);
    return size;
}

int LLVMFuzzerInitialize(int *count, char ***words) {
    template_size = read_file("template.safetensors", template, sizeof template);
    jpeg_size = read_file("sample.jpg", jpeg, sizeof jpeg);
    Handle handle;
    ModelFile file;
    CHECK(isth_start(&handle, NULL) &&
          isth_read_tensors(&handle.context, (Bytes){template, template_size}, &file));
    room = isth_find_tensor(&handle.context, &file, "decoder", "|u1", 1, (int[]){ANY_LENGTH})->data;
    isth_pool_empty(&handle.pool);
    return 0;
}

static void use(const IsthmusModel *model, int choices) {
    const IsthmusSource source = {
        .picture = test_picture(1 + choices % 53, 1 + choices % 11, choices % 4 ? 3 : 1, 255)};
    IsthmusOptions options;
    isthmus_default_options(&options);
    options.content = ISTHMUS_PHOTO;
    options.model = model;
    options.step = choices % ISTHMUS_MAX_STEP;
    options.max_error = model->coding == ISTHMUS_CODING_PHOTO ? -1 : choices % 3;
    IsthmusEncoder *encoder;
    IsthmusDecoder *decoder;
    IsthmusBytes file;
    CHECK(!isthmus_encoder_open(&encoder, &source, NULL, NULL) &&
          !isthmus_encode(encoder, &options, &file, NULL));
    CHECK(!isthmus_decoder_open(&decoder, file.data, file.size, 0, NULL, NULL));
    CHECK(!isthmus_decode(decoder, model, 1, &source.picture, NULL));
    isthmus_decoder_close(decoder);
    isthmus_encoder_close(encoder);
    free(source.picture.samples);
}

static void store_jpeg(const IsthmusModel *model) {
    IsthmusStoredJpeg *stored;
    CHECK(!isthmus_store_jpeg(&stored, &(IsthmusJpeg){.file = {jpeg, jpeg_size}}, model, NULL, NULL));
    CHECK(!stored->obstacle);
    isthmus_stored_jpeg_close(stored);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    uint32_t choices = 0;
    for (size_t i = 0; i < size && i < 4096; i++) choices = 31 * choices + data[i];
    if (size && *data == '{' && size <= room.size) {
        memcpy(memset((uint8_t *)room.data, ' ', room.size), data, size);
        data = template;
        size = template_size;
    }
    IsthmusModel *model;
    char id[ISTHMUS_ID_SIZE];
    if (data != template) isthmus_model_read_id(id, data, size, NULL, NULL);
    if (isthmus_model_open(&model, data, size, NULL, NULL)) return 0;
    if (model->coding != ISTHMUS_CODING_JPEG)
        use(model, (int)(choices >> 1));
    else
        store_jpeg(model);
    isthmus_model_close(model);
    return 0;
}
