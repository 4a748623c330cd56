/* Decodes or restores any file, with the shipped models, and checks that it takes no more than its estimate.
 *
 * Checksums and the streams' end checks pass in a fuzzing build. So the file's last byte, which is part of a
 * checksum, is free to pick the scale and the rest. */
#ifndef ISTHMUS_FUZZED_DECODING_H
#define ISTHMUS_FUZZED_DECODING_H

#include <time.h>

#include "meter.h"

enum { MAX_MODELS = 16, MOST_MEMORY = 128 << 20, SURVEYED_BYTES = 16 << 20 };

/* The last byte. */
enum { SCALE_BITS = 7, CONVERTS = 8, WIDENS = 16, ON_THREADS = 32, PORTABLE = 0xF0 };

static IsthmusModel *models[MAX_MODELS];
static int kernel_sets;

int LLVMFuzzerInitialize(int *count, char ***words) {
    IsthmusSettings settings;
    isthmus_default_settings(&settings);
    CHECK(settings.model_count < MAX_MODELS);
    for (int i = 0; i < settings.model_count; i++)
        CHECK(!isthmus_model_find(models + i, settings.models[i].name, NULL, NULL));
    while (isthmus_kernel_set(kernel_sets)) kernel_sets++;
    return 0;
}

static const IsthmusModel *model_for(const IsthmusInfo *info) {
    IsthmusModel **model = models;
    while (*model && strcmp(isthmus_model_id(*model), info->model_id)) model++;
    return *model;
}

/* Garbage can make every pixel of a large picture slow. */
static int is_late(void *deadline) { return clock() > *(clock_t *)deadline; }

/* Each returns the estimate, or 0 if there is none to hold the library to. */
static uint64_t try_restoring(IsthmusDecoder *decoder) {
    uint64_t estimate = 0, size = 0;
    IsthmusBytes file;
    isthmus_memory_to_restore(decoder, &estimate, NULL);
    isthmus_restored_size(decoder, &size, NULL);
    isthmus_restore(decoder, model_for(isthmus_decoder_info(decoder)), &file, NULL);
    return size <= SURVEYED_BYTES ? estimate : 0;
}

static uint64_t try_decoding(IsthmusDecoder *decoder, int choices) {
    const IsthmusInfo *info = isthmus_decoder_info(decoder);
    const int level = choices & SCALE_BITS, asked = level < ISTHMUS_SCALES ? 1 << level : 1;
    const int scale = asked > info->finest_scale ? asked : info->finest_scale;
    IsthmusPicture picture;
    IsthmusMetadata metadata;
    uint64_t estimate;
    if (isthmus_memory_to_decode(decoder, model_for(info), scale, &estimate, NULL)) return 0;
    if (isthmus_decoder_picture(decoder, scale, &picture, NULL)) return 0;
    if (choices & CONVERTS) {
        picture.channels = choices & WIDENS ? 4 : 1;
        picture.maximum = 255;
        picture.stride = picture.channels * picture.width;
    }
    picture.samples = malloc((size_t)(picture.stride * picture.height));
    isthmus_decoder_metadata(decoder, &metadata, NULL);
    isthmus_decode(decoder, model_for(info), scale, &picture, NULL);
    free(picture.samples);
    return estimate;
}

static void try_file(const uint8_t *data, size_t size, uint64_t max_pixels, int threads) {
    const int choices = data[size - 1];
    Meter meter = {0};
    clock_t deadline = clock() + 4 * CLOCKS_PER_SEC;
    IsthmusSettings settings = metered_settings(&meter, choices & ON_THREADS ? 3 : threads);
    settings.model_count = 0;
    settings.max_pixels = max_pixels;
    settings.max_memory = MOST_MEMORY;
    settings.is_cancelled = is_late;
    settings.user = &deadline;
    /* The portable kernels are slow, and run seldom. */
    settings.kernels = isthmus_kernel_set((choices & PORTABLE) == PORTABLE ? 0 : kernel_sets - 1);
    IsthmusDecoder *decoder;
    if (isthmus_decoder_open(&decoder, data, size, ISTHMUS_PARTIAL, &settings, NULL)) return;
    const uint64_t handle = meter.held;
    const int is_jpeg = isthmus_decoder_info(decoder)->coding == ISTHMUS_CODING_JPEG;
    const uint64_t estimate = is_jpeg ? try_restoring(decoder) : try_decoding(decoder, choices);
    isthmus_decoder_close(decoder);
    CHECK(!meter.held && meter.peak <= handle + MOST_MEMORY);
    CHECK(!estimate || meter.peak <= estimate);
}

#endif
