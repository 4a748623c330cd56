/* A program that knows only the first release's isthmus.h, and fills in its structs in each way that C
 * allows. It must go on compiling and working, so nothing here is ever changed to suit a later header. */
#include "check.h"

#if defined(__GNUC__)
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
#endif

enum { SIDE = 24 };

static void *allocate(void *user, size_t size) { return malloc(size); }

static void release(void *user, void *memory) { free(memory); }

static void round_trip(const IsthmusSettings *settings, const IsthmusSource *source,
                       const IsthmusOptions *options) {
    IsthmusEncoder *encoder;
    IsthmusDecoder *decoder;
    IsthmusBytes file;
    IsthmusInfo info;
    IsthmusMetadata metadata;
    IsthmusPicture picture;
    uint8_t samples[SIDE * SIDE * 3];
    CHECK(!isthmus_encoder_open(&encoder, source, settings, NULL));
    CHECK(!isthmus_encode(encoder, options, &file, NULL));
    CHECK(!isthmus_read_header(&info, file.data, file.size, NULL));
    CHECK(info.coding == ISTHMUS_CODING_GRAPHICS && info.width == SIDE && info.size == file.size);
    CHECK(!isthmus_decoder_open(&decoder, file.data, file.size, 0, settings, NULL));
    CHECK(!isthmus_decoder_metadata(decoder, &metadata, NULL) && metadata.gamma == source->metadata.gamma);
    CHECK(!isthmus_decoder_picture(decoder, 1, &picture, NULL));
    picture.samples = samples;
    CHECK(!isthmus_decode(decoder, NULL, 1, &picture, NULL));
    CHECK(!memcmp(samples, source->picture.samples, sizeof samples));
    isthmus_decoder_close(decoder);
    isthmus_encoder_close(encoder);
}

static void store(const IsthmusJpeg *jpeg) {
    IsthmusStoredJpeg *stored;
    IsthmusInfo info;
    CHECK(!isthmus_store_jpeg(&stored, jpeg, NULL, NULL, NULL));
    CHECK(!isthmus_read_header(&info, stored->file.data, stored->file.size, NULL));
    CHECK(info.is_original == !jpeg->is_stripped);
    isthmus_stored_jpeg_close(stored);
}

int main(void) {
    static const uint8_t EMPTY_JPEG[] = {0xFF, 0xD8, 0xFF, 0xD9};
    const IsthmusBytes none = {NULL, 0}, jpeg_file = {EMPTY_JPEG, sizeof EMPTY_JPEG};
    const IsthmusPicture picture = test_picture(SIDE, SIDE, 3, 255);
    IsthmusSettings defaults;
    isthmus_default_settings(&defaults);

    /* By name, with the rest zero. */
    round_trip(&(IsthmusSettings){.max_pixels = 1000,
                                  .threads = 1,
                                  .allocator = {allocate, release, NULL},
                                  .inflate = defaults.inflate,
                                  .deflate = defaults.deflate},
               &(IsthmusSource){.picture = picture, .metadata = {.gamma = 45455}},
               &(IsthmusOptions){.content = ISTHMUS_GRAPHICS, .step = -1});
    store(&(IsthmusJpeg){.file = jpeg_file});

    /* By position. */
    round_trip(
        &(IsthmusSettings){1000,
                           1,
                           NULL,
                           {allocate, release, NULL},
                           NULL,
                           NULL,
                           NULL,
                           defaults.inflate,
                           defaults.deflate,
                           NULL,
                           0,
                           NULL},
        &(IsthmusSource){picture, {none, none, none, NULL, 0, none, none, 45455, {0}, {0}, {0}}, none, 0, 0},
        &(IsthmusOptions){ISTHMUS_GRAPHICS, 75, -1, 0, NULL});
    store(&(IsthmusJpeg){jpeg_file, none, 0, 1});

    /* From zeros, and from the defaults. */
    IsthmusSource source;
    IsthmusOptions options;
    memset(&source, 0, sizeof source);
    source.picture = picture;
    isthmus_default_options(&options);
    options.content = ISTHMUS_GRAPHICS;
    options.max_error = 0;
    round_trip(&defaults, &source, &options);

    /* One field at a time, over whatever the stack held. */
    IsthmusJpeg jpeg;
    memset(&jpeg, 0xA5, sizeof jpeg);
    jpeg.file = jpeg_file;
    jpeg.digest = none;
    jpeg.is_sideways = 0;
    jpeg.is_stripped = 0;
    store(&jpeg);
    free(picture.samples);
    return 0;
}
