/* The decoder as a WebAssembly module, for codec/web. It stands in for src/host.
 *
 * Each call does a whole job and frees what it used. Results go to JavaScript by name, one at a time, so that
 * neither side knows the other's layouts.
 *
 * It is built twice. Most pages never restore a file, and are spared the code that WITH_RESTORE brings in. */
#include <stdlib.h>

#include "isthmus.h"

#define EXPORT(name) __attribute__((export_name(name)))
#define IMPORT(name) __attribute__((import_module("host"), import_name(name)))

IMPORT("number") void give_number(const char *name, double value);
IMPORT("text") void give_text(const char *name, const char *text);
IMPORT("bytes") void give_bytes(const char *name, const void *data, size_t size);
IMPORT("inflate") int host_inflate(const uint8_t *stream, size_t stream_size, uint8_t *output, size_t size);

/* The package's names for the library's. A photograph's two codings differ in their `maxError`. */
static const char *const CODINGS[] = {[ISTHMUS_CODING_PHOTO] = "photo",
                                      [ISTHMUS_CODING_LOSSLESS] = "photo",
                                      [ISTHMUS_CODING_GRAPHICS] = "graphics",
                                      [ISTHMUS_CODING_JPEG] = "jpeg",
                                      [ISTHMUS_CODING_REVERSIBLE] = "reversible"};
static const char *const CODES[] = {[ISTHMUS_OK] = "",
                                    [ISTHMUS_UNSUPPORTED] = "unsupported",
                                    [ISTHMUS_DAMAGED] = "damaged",
                                    [ISTHMUS_OVER_LIMIT] = "limit",
                                    [ISTHMUS_BAD_ARGUMENT] = "option",
                                    [ISTHMUS_BAD_MODEL] = "model",
                                    [ISTHMUS_OUT_OF_MEMORY] = "memory"};

EXPORT("allocate") void *web_allocate(size_t size) { return malloc(size); }

EXPORT("release") void web_release(void *memory) { free(memory); }

static void *allocate(void *user, size_t size) { return malloc(size); }

static void release(void *user, void *memory) { free(memory); }

static int inflate(void *user, IsthmusBytes stream, uint8_t *output, size_t size) {
    return host_inflate(stream.data, stream.size, output, size);
}

static size_t never_deflate(void *user, IsthmusBytes input, int level, int runs_only, uint8_t *output,
                            size_t capacity) {
    return 0;
}

void isthmus_default_settings(IsthmusSettings *settings) {
    *settings = (IsthmusSettings){.max_pixels = ISTHMUS_DEFAULT_MAX_PIXELS,
                                  .threads = 1,
                                  .texture = 1,
                                  .allocator = {allocate, release, NULL},
                                  .inflate = inflate,
                                  .deflate = never_deflate};
}

static void finish(IsthmusDecoder *decoder, const IsthmusError *error) {
    isthmus_decoder_close(decoder);
    give_text("code", CODES[error->status]);
    give_text("message", error->message);
}

enum { MOST_LENT = 32 };

static IsthmusSettings current;
static IsthmusModelFile lent[MOST_LENT];

/* For the files that follow. A limit of 0 stands for the default. */
EXPORT("configure") void web_configure(double max_pixels, double max_memory, int texture) {
    isthmus_default_settings(&current);
    if (max_pixels > 0) current.max_pixels = (uint64_t)max_pixels;
    current.max_memory = (uint64_t)max_memory;
    current.texture = texture;
    current.models = lent;
}

/* A model that a reversible file's pieces may need. Its bytes must last until the next `configure`. */
EXPORT("lendModel") void web_lend_model(const uint8_t *data, size_t size) {
    if (current.model_count < MOST_LENT) lent[current.model_count++] = (IsthmusModelFile){"", {data, size}};
}

/* NULL after a failure. */
static IsthmusDecoder *open_file(const void *data, size_t size, int is_partial, IsthmusError *error) {
    IsthmusDecoder *decoder;
    isthmus_decoder_open(&decoder, data, size, is_partial ? ISTHMUS_PARTIAL : 0, &current, error);
    return decoder;
}

EXPORT("openModel") void web_open_model(const void *data, size_t size) {
    IsthmusError error;
    IsthmusModel *model;
    isthmus_model_open(&model, data, size, NULL, &error);
    give_number("model", (uintptr_t)model);
    finish(NULL, &error);
}

EXPORT("closeModel") void web_close_model(IsthmusModel *model) { isthmus_model_close(model); }

static void give_info(const IsthmusInfo *info) {
    give_text("coding", CODINGS[info->coding]);
    give_number("width", info->width);
    give_number("height", info->height);
    give_number("channels", info->channels);
    give_number("maximum", info->maximum);
    give_number("maxError", info->max_error);
    give_number("size", (double)info->size);
    give_number("hasPicture", info->has_picture);
    give_number("original", info->is_original);
    give_text("modelId", info->model_id);
    give_bytes("prefixSizes", info->prefix_sizes, sizeof info->prefix_sizes);
}

EXPORT("describe") void web_describe(const void *data, size_t size, int is_partial) {
    IsthmusError error;
    IsthmusDecoder *decoder = open_file(data, size, is_partial, &error);
    if (decoder) give_info(isthmus_decoder_info(decoder));
    finish(decoder, &error);
}

static int give_colour(IsthmusDecoder *decoder, IsthmusError *error) {
    IsthmusMetadata metadata;
    if (isthmus_decoder_metadata(decoder, &metadata, error)) return 0;
    give_bytes("iccProfile", metadata.icc_profile.data, metadata.icc_profile.size);
    give_number("gamma", metadata.gamma);
    give_bytes("chromaticity", metadata.chromaticity, sizeof metadata.chromaticity);
    give_bytes("cicp", metadata.cicp, sizeof metadata.cicp);
    return 1;
}

static void give_picture(IsthmusDecoder *decoder, const IsthmusModel *model, int scale, int as_rgba,
                         IsthmusError *error) {
    IsthmusPicture picture;
    if (isthmus_decoder_picture(decoder, scale, &picture, error)) return;
    if (as_rgba) {
        picture.channels = 4;
        picture.maximum = 255;
        picture.stride = 4 * picture.width;
    }
    const size_t size = (size_t)picture.stride * (size_t)picture.height;
    picture.samples = malloc(size);
    if (!picture.samples) {
        *error = (IsthmusError){ISTHMUS_OUT_OF_MEMORY, "there is not enough memory"};
    } else if (!isthmus_decode(decoder, model, scale, &picture, error)) {
        give_number("width", picture.width);
        give_number("height", picture.height);
        give_number("channels", picture.channels);
        give_number("maximum", picture.maximum);
        give_number("scale", scale);
        give_bytes("samples", picture.samples, size);
    }
    free(picture.samples);
}

/* At `scale`, or at the nearest coarser one that a partial file reaches. */
EXPORT("decode")
void web_decode(const void *data, size_t size, int is_partial, const IsthmusModel *model, int scale,
                int as_rgba) {
    IsthmusError error;
    IsthmusDecoder *decoder = open_file(data, size, is_partial, &error);
    if (decoder && give_colour(decoder, &error)) {
        const int finest = isthmus_decoder_info(decoder)->finest_scale;
        give_picture(decoder, model, finest > scale ? finest : scale, as_rgba, &error);
    }
    finish(decoder, &error);
}

#if defined(WITH_RESTORE)
EXPORT("restore")
void web_restore(const void *data, size_t size, const IsthmusModel *model) {
    IsthmusError error;
    IsthmusBytes original;
    IsthmusDecoder *decoder = open_file(data, size, 0, &error);
    if (decoder && !isthmus_restore(decoder, model, &original, &error))
        give_bytes("original", original.data, original.size);
    finish(decoder, &error);
}
#endif
