#define _POSIX_C_SOURCE 200809L
#include "view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "colour.h"
#include "orientation.h"

enum { MAX_PIXELS = 1 << 27, MAX_MEMORY = 1 << 30, MAX_FILE_BYTES = 1 << 29, MAX_THREADS = 8 };

static int fail(IsthmusError *error, IsthmusStatus status, const char *message) {
    error->status = status;
    snprintf(error->message, sizeof error->message, "%s", message);
    return 0;
}

static IsthmusSettings limited_settings(void) {
    IsthmusSettings settings;
    isthmus_default_settings(&settings);
    settings.max_pixels = MAX_PIXELS;
    settings.max_memory = MAX_MEMORY;
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    if (cores > 1) settings.threads = cores < MAX_THREADS ? (int)cores : MAX_THREADS;
    return settings;
}

static int check_size(int width, int height, IsthmusError *error) {
    const IsthmusSettings settings = limited_settings();
    return isthmus_check_size((uint64_t)width, (uint64_t)height, &settings, error) == ISTHMUS_OK;
}

int view_measure(IsthmusInfo *info, IsthmusBytes start, IsthmusError *error) {
    if (isthmus_read_header(info, start.data, start.size, error)) return 0;
    if (info->size > MAX_FILE_BYTES)
        return fail(error, ISTHMUS_OVER_LIMIT, "the file is over the limit of 512 MiB for viewers");
    return check_size(info->width, info->height, error);
}

/* The host's decoder knows nothing of our limits, and might take other bytes for another format. */
static int restore_jpeg(View *view, IsthmusError *error) {
    if (isthmus_restore(view->decoder, NULL, &view->jpeg, error)) return 0;
    if (view->jpeg.size < 3 || memcmp(view->jpeg.data, "\xFF\xD8\xFF", 3) != 0)
        return fail(error, ISTHMUS_DAMAGED, "the stored JPEG holds no picture");
    view->memory = orientation_to_exif(&view->jpeg);
    int width, height;
    isthmus_jpeg_size(view->jpeg, &width, &height);
    return check_size(width, height, error);
}

static int is_enough(const IsthmusInfo *info, double reduction, ViewRequest request) {
    return info->width >= reduction * request.width && info->height >= reduction * request.height;
}

/* A level is aliased near its own size, so one that is half as large again is taken. That margin is not worth
 * the finest level, which is most of the work. */
static int coarsest_scale(const IsthmusInfo *info, ViewRequest request) {
    for (int scale = 1 << (ISTHMUS_SCALES - 1); scale > 2; scale /= 2)
        if (is_enough(info, 1.5 * scale, request)) return scale;
    return is_enough(info, 2, request) ? 2 : 1;
}

static size_t sample_count(const IsthmusPicture *picture) {
    return (size_t)picture->width * (size_t)picture->height * (size_t)picture->channels;
}

static void set_maximum(IsthmusPicture *picture, int maximum) {
    picture->maximum = maximum;
    picture->stride = (ptrdiff_t)picture->width * picture->channels * (maximum > 255 ? 2 : 1);
}

static void widen_to_16_bits(IsthmusPicture *picture) {
    uint16_t *samples = picture->samples;
    const uint32_t maximum = (uint32_t)picture->maximum;
    const size_t count = sample_count(picture);
    for (size_t i = 0; i < count; i++) samples[i] = (uint16_t)((samples[i] * 65535u + maximum / 2) / maximum);
    set_maximum(picture, 65535);
}

static void narrow_to_8_bits(IsthmusPicture *picture) {
    const uint16_t *wide = picture->samples;
    uint8_t *narrow = picture->samples;
    const size_t count = sample_count(picture);
    for (size_t i = 0; i < count; i++) narrow[i] = (uint8_t)((wide[i] + 128) / 257);
    set_maximum(picture, 255);
}

static int decode_samples(View *view, int scale, IsthmusError *error) {
    IsthmusPicture *picture = &view->picture;
    const size_t size = (size_t)picture->stride * (size_t)picture->height;
    picture->samples = malloc(size);
    if (!picture->samples) return fail(error, ISTHMUS_OUT_OF_MEMORY, "there is no memory for the picture");
    if (isthmus_decode(view->decoder, NULL, scale, picture, error)) return 0;
    if (picture->maximum > 255 && picture->maximum < 65535) widen_to_16_bits(picture);
    return 1;
}

static int decode(View *view, ViewRequest request, IsthmusError *error) {
    IsthmusPicture *picture = &view->picture;
    const int scale = coarsest_scale(isthmus_decoder_info(view->decoder), request);
    if (isthmus_decoder_picture(view->decoder, scale, picture, error)) return 0;
    if (isthmus_decoder_metadata(view->decoder, &view->metadata, error)) return 0;

    const Colour colour = colour_of(&view->metadata);
    view->memory = colour.memory;
    view->has_alpha = picture->channels % 2 == 0;
    picture->channels = view->has_alpha || request.needs_4_channels ? 4 : 3;
    /* HDR that lost its depth before the conversion would show steps. */
    set_maximum(picture, request.takes_16_bits || colour.must_convert ? picture->maximum : 255);
    if (!decode_samples(view, scale, error)) return 0;

    if (colour.must_convert)
        colour_to_srgb(picture, colour.profile);
    else
        view->profile = colour.profile;
    if (picture->maximum > 255 && !request.takes_16_bits) narrow_to_8_bits(picture);
    return 1;
}

int view_open(View *view, IsthmusBytes file, ViewRequest request, IsthmusError *error) {
    *view = (View){0};
    IsthmusInfo info;
    if (!view_measure(&info, file, error)) return 0;
    if (request.width < 1 || request.height < 1) {
        request.width = info.width;
        request.height = info.height;
    }
    IsthmusSettings settings = limited_settings();
    settings.texture = request.width >= info.width || request.height >= info.height;
    if (isthmus_decoder_open(&view->decoder, file.data, file.size, 0, &settings, error)) return 0;
    return info.coding == ISTHMUS_CODING_JPEG ? restore_jpeg(view, error) : decode(view, request, error);
}

void view_close(View *view) {
    free(view->picture.samples);
    free(view->memory);
    isthmus_decoder_close(view->decoder);
}
