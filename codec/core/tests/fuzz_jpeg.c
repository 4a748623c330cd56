/* Any JPEG is restored exactly, within the memory that was estimated, or refused. The library falls back to
 * storing a file that does not come back from its coefficients, which would hide a fault, so that counts as a
 * failure too. */
#include "check.h"

static IsthmusModel *model;
static IsthmusSettings settings;

int LLVMFuzzerInitialize(int *count, char ***words) {
    CHECK(!isthmus_model_find(&model, "jpeg", NULL, NULL));
    isthmus_default_settings(&settings);
    settings.max_pixels = 1 << 14;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    IsthmusStoredJpeg *stored;
    settings.max_memory = 0;
    if (isthmus_memory_to_store_jpeg(&settings.max_memory, (IsthmusBytes){data, size}, &settings, NULL))
        return 0;
    CHECK(!isthmus_store_jpeg(&stored, &(IsthmusJpeg){.file = {data, size}}, model, &settings, NULL));
    CHECK(!stored->obstacle || !strstr(stored->obstacle, "come back"));
    IsthmusDecoder *decoder;
    IsthmusBytes restored;
    CHECK(!isthmus_decoder_open(&decoder, stored->file.data, stored->file.size, 0, &settings, NULL) &&
          !isthmus_restore(decoder, model, &restored, NULL));
    CHECK(restored.size == size && !memcmp(restored.data, data, size));
    isthmus_decoder_close(decoder);
    isthmus_stored_jpeg_close(stored);
    return 0;
}
