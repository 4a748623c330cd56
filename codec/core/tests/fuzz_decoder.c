/* Files of every coding, with the shipped models. Checksums and the streams' end checks pass in a fuzzing
 * build. The last byte, which is part of a checksum, picks the scale and the rest. */
#include "check.h"

enum { MAX_MODELS = 16, MOST_PIXELS = 4200, LONGEST_SIDE = 400 };

static IsthmusModel *models[MAX_MODELS];
static IsthmusSettings settings;
static int kernel_sets;

int LLVMFuzzerInitialize(int *count, char ***words) {
    isthmus_default_settings(&settings);
    CHECK(settings.model_count < MAX_MODELS);
    for (int i = 0; i < settings.model_count; i++)
        CHECK(!isthmus_model_find(models + i, settings.models[i].name, NULL, NULL));
    settings.model_count = 0, settings.max_pixels = MOST_PIXELS;
    while (isthmus_kernel_set(kernel_sets)) kernel_sets++;
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    const int choices = size ? data[size - 1] : 0,
              scale = 1 << (choices % 8 < ISTHMUS_SCALES ? choices % 8 : 0);
    IsthmusDecoder *decoder;
    IsthmusPicture picture;
    if (isthmus_read_header(&(IsthmusInfo){0}, data, size, NULL)) return 0;
    /* The portable kernels are slow, and run seldom. */
    settings.kernels = isthmus_kernel_set(choices >> 4 == 15 ? 0 : kernel_sets - 1);
    if (isthmus_decoder_open(&decoder, data, size, ISTHMUS_PARTIAL, &settings, NULL)) return 0;
    const IsthmusInfo *info = isthmus_decoder_info(decoder);
    IsthmusModel **model = models;
    while (*model && strcmp(isthmus_model_id(*model), info->model_id)) model++;
    if (info->coding == ISTHMUS_CODING_JPEG)
        isthmus_restore(decoder, *model, &(IsthmusBytes){0}, NULL);
    else if (info->width <= LONGEST_SIDE && info->height <= LONGEST_SIDE &&
             !isthmus_decoder_picture(decoder, scale > info->finest_scale ? scale : info->finest_scale,
                                      &picture, NULL)) {
        if (choices & 8)
            picture.channels = choices & 16 ? 4 : 1, picture.maximum = 255,
            picture.stride = picture.channels * picture.width;
        CHECK((picture.samples = malloc((size_t)(picture.stride * picture.height))) != NULL);
        isthmus_decode(decoder, *model, scale > info->finest_scale ? scale : info->finest_scale, &picture,
                       NULL);
        free(picture.samples);
    }
    isthmus_decoder_close(decoder);
    return 0;
}
