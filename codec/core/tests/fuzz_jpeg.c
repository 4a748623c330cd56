/* Any JPEG is restored exactly, within the memory that was estimated, or refused. The library falls back to
 * storing a file that does not come back from its coefficients, which would hide a fault, so that counts as a
 * failure too. */
#include "check.h"

static IsthmusModel *model;
static IsthmusSettings unlimited;

int LLVMFuzzerInitialize(int *count, char ***words) {
    CHECK(!isthmus_model_find(&model, "jpeg", NULL, NULL));
    isthmus_default_settings(&unlimited);
    unlimited.max_pixels = 1 << 14;
    return 0;
}

static void check_restoring(IsthmusBytes file, IsthmusBytes jpeg) {
    IsthmusSettings limited = unlimited;
    IsthmusDecoder *decoder;
    IsthmusBytes restored;
    uint64_t size;
    CHECK(!isthmus_decoder_open(&decoder, file.data, file.size, 0, &unlimited, NULL));
    CHECK(!isthmus_restored_size(decoder, &size, NULL) && size == jpeg.size);
    CHECK(!isthmus_memory_to_restore(decoder, &limited.max_memory, NULL));
    isthmus_decoder_close(decoder);
    CHECK(!isthmus_decoder_open(&decoder, file.data, file.size, 0, &limited, NULL));
    CHECK(!isthmus_restore(decoder, model, &restored, NULL));
    CHECK(restored.size == jpeg.size && !memcmp(restored.data, jpeg.data, jpeg.size));
    isthmus_decoder_close(decoder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const IsthmusJpeg jpeg = {.file = {data, size}};
    IsthmusSettings limited = unlimited;
    IsthmusStoredJpeg *stored;
    if (isthmus_memory_to_store_jpeg(&limited.max_memory, jpeg.file, &unlimited, NULL)) return 0;
    CHECK(!isthmus_store_jpeg(&stored, &jpeg, model, &limited, NULL));
    CHECK(!stored->obstacle || !strstr(stored->obstacle, "come back"));
    check_restoring(stored->file, jpeg.file);
    isthmus_stored_jpeg_close(stored);
    return 0;
}
