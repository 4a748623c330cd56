/* A damaged reversible file, whose checksums all pass, takes no more memory than its estimate. Restoring it
 * whole and piece by piece give the same bytes, or both refuse it. */
#include "meter.h"

enum { MOST_PIXELS = 1 << 14, MOST_MEMORY = 64 << 20 };

static IsthmusModel *lossless;

int LLVMFuzzerInitialize(int *count, char ***words) {
    CHECK(!isthmus_model_find(&lossless, "lossless", NULL, NULL));
    return 0;
}

/* In short reads, as from a pipe. */
static size_t read_more(void *user, void *buffer, size_t size) {
    IsthmusBytes *rest = user;
    if (size > rest->size) size = rest->size;
    size = (size + 1) / 2;
    memcpy(buffer, rest->data, size);
    *rest = (IsthmusBytes){rest->data + size, rest->size - size};
    return size;
}

/* `whole` has no data if restoring it whole failed. */
static IsthmusStatus restore_by_pieces(IsthmusBytes file, const IsthmusSettings *settings,
                                       IsthmusBytes whole) {
    IsthmusRestorer *restorer;
    IsthmusBytes piece = {0};
    size_t at = 0;
    IsthmusStatus status = isthmus_restorer_open(&restorer, read_more, &file, settings, NULL);
    while (!status) {
        status = isthmus_restorer_next(restorer, lossless, &piece, NULL);
        if (!piece.size) break;
        CHECK(!whole.data ||
              (piece.size <= whole.size - at && !memcmp(piece.data, whole.data + at, piece.size)));
        at += piece.size;
    }
    isthmus_restorer_close(restorer);
    CHECK(status || !whole.data || at == whole.size);
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Meter meter = {0};
    IsthmusSettings settings;
    isthmus_default_settings(&settings);
    settings.max_pixels = MOST_PIXELS;
    settings.max_memory = MOST_MEMORY;
    IsthmusSettings metered = settings;
    metered.allocator = metered_settings(&meter, 1).allocator;

    IsthmusDecoder *decoder;
    IsthmusBytes whole = {0};
    uint64_t estimate = 0;
    IsthmusStatus status = isthmus_decoder_open(&decoder, data, size, 0, &metered, NULL);
    if (!status) status = isthmus_memory_to_restore(decoder, &estimate, NULL);
    if (!status) status = isthmus_restore(decoder, lossless, &whole, NULL);
    const IsthmusStatus by_pieces = restore_by_pieces((IsthmusBytes){data, size}, &settings, whole);
    CHECK(!status == !by_pieces || status == ISTHMUS_OVER_LIMIT || by_pieces == ISTHMUS_OVER_LIMIT);
    isthmus_decoder_close(decoder);
    enum { MODEL_BYTES = 4 << 20 }; /* one that is opened for a JPEG comes from the same allocator */
    CHECK(!meter.held && (!estimate || meter.peak <= estimate + MODEL_BYTES));
    return 0;
}
