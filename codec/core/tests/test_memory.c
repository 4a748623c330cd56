/* The estimates of memory against what is really allocated, and the limit. */
#include "meter.h"

/* An estimate must allow for noise and for the worst order of threads, but no more than this. */
enum { LOOSEST = 3, FIXED_SLACK = 3 << 20 };

typedef struct {
    int width, height, channels, maximum;
    IsthmusContent content;
    int max_error;
} Case;

/* Noise is the worst case for every coding. The top is left plain, or the exact codings would just store it.
 */
static IsthmusPicture noise_for(const Case *of) {
    const IsthmusPicture picture = test_picture(of->width, of->height, of->channels, of->maximum);
    uint8_t *bytes = picture.samples;
    uint64_t state = 1;
    for (ptrdiff_t i = picture.stride * (picture.height / 8 + 1); i < picture.stride * picture.height; i++)
        bytes[i] = (uint8_t)next_random(&state);
    return picture;
}

/* Faint grain, which only the photo coding is good at, beside a ground with specks of every colour. */
static IsthmusPicture mixed_for(const Case *of) {
    const IsthmusPicture picture = test_picture(of->width, of->height, of->channels, of->maximum);
    uint8_t *bytes = picture.samples;
    uint64_t state = 1;
    for (int y = 0; y < picture.height; y++)
        for (ptrdiff_t i = 0; i < picture.stride; i++) {
            const int x = (int)(i / picture.channels), random = (uint8_t)next_random(&state);
            const int graphics = x % 2 || y % 2 ? 240 : random;
            bytes[y * picture.stride + i] = (uint8_t)(x < 40 ? graphics : x < 70 ? 240 : 90 + random % 7);
        }
    return picture;
}

static uint64_t size_of(const IsthmusPicture *picture) {
    return (uint64_t)(picture->stride * picture->height);
}

static void check_estimate(const char *what, const Case *of, uint64_t estimate, uint64_t used) {
    printf("%s %dx%dx%d: estimate %llu, used %llu\n", what, of->width, of->height, of->channels,
           (unsigned long long)estimate, (unsigned long long)used);
    fflush(stdout);
    CHECK(used <= estimate && estimate <= LOOSEST * used + FIXED_SLACK);
}

static void decoding_stays_within_its_estimate(const Case *of, const IsthmusModel *model, IsthmusBytes file,
                                               int scale) {
    Meter meter = {0};
    IsthmusSettings settings = metered_settings(&meter, 1);
    IsthmusDecoder *decoder;
    IsthmusPicture picture;
    uint64_t estimate;
    CHECK(!isthmus_decoder_open(&decoder, file.data, file.size, 0, &settings, NULL));
    CHECK(!isthmus_memory_to_decode(decoder, model, scale, &estimate, NULL));
    CHECK(!isthmus_decoder_picture(decoder, scale, &picture, NULL));
    isthmus_decoder_close(decoder);
    picture.samples = malloc((size_t)size_of(&picture));

    settings.max_memory = estimate - 1;
    CHECK(!isthmus_decoder_open(&decoder, file.data, file.size, 0, &settings, NULL));
    const uint64_t before = meter.peak;
    CHECK(isthmus_decode(decoder, model, scale, &picture, NULL) == ISTHMUS_OVER_LIMIT &&
          meter.peak == before);
    isthmus_decoder_close(decoder);

    /* The threads that would not fit are left unused. */
    settings.max_memory = estimate;
    settings.threads = 4;
    CHECK(!isthmus_decoder_open(&decoder, file.data, file.size, 0, &settings, NULL));
    CHECK(!isthmus_decode(decoder, model, scale, &picture, NULL));
    isthmus_decoder_close(decoder);
    check_estimate(scale == 1 ? "decode" : "thumbnail", of, estimate, meter.peak + size_of(&picture));
    free(picture.samples);
}

/* It frees the picture, and returns the size of its overlay. */
static size_t picture_stays_within_its_estimates(const Case *of, IsthmusPicture picture,
                                                 const IsthmusModel *model) {
    Meter meter = {0};
    IsthmusSettings settings = metered_settings(&meter, 1);
    const IsthmusSource source = {.picture = picture, .keep_depth = 1};
    const IsthmusOptions options = {of->content, 100, -1, of->max_error, .model = model};
    IsthmusEncoder *encoder;
    IsthmusBytes file;
    uint64_t estimate;
    CHECK(!isthmus_memory_to_encode(&estimate, &source, &options, &settings, NULL));

    settings.max_memory = estimate - 1;
    CHECK(!isthmus_encoder_open(&encoder, &source, &settings, NULL));
    const uint64_t before = meter.peak;
    CHECK(isthmus_encode(encoder, &options, &file, NULL) == ISTHMUS_OVER_LIMIT && meter.peak == before);
    isthmus_encoder_close(encoder);

    settings.max_memory = estimate;
    CHECK(!isthmus_encoder_open(&encoder, &source, &settings, NULL));
    CHECK(!isthmus_encode(encoder, &options, &file, NULL));
    check_estimate("encode", of, estimate, meter.peak + size_of(&source.picture));
    decoding_stays_within_its_estimate(of, model, file, 1);
    decoding_stays_within_its_estimate(of, model, file, 8);
    size_t overlay;
    CHECK(!isthmus_encoder_overlay_size(encoder, &options, &overlay, NULL));
    isthmus_encoder_close(encoder);
    free(source.picture.samples);
    return overlay;
}

static void both_ways_stay_within_their_estimates(const Case *of, const IsthmusModel *model) {
    picture_stays_within_its_estimates(of, noise_for(of), model);
}

static void each_model_stays_within_its_estimates(const char *name, int side) {
    IsthmusModel *model;
    CHECK(!isthmus_model_find(&model, name, NULL, NULL));
    const char *tune = isthmus_model_tune(model);
    printf("%s\n", name);
    if (!strcmp(tune, "lossless")) {
        both_ways_stay_within_their_estimates(&(Case){1100, side / 16, 3, 255, ISTHMUS_PHOTO, 0}, model);
        both_ways_stay_within_their_estimates(&(Case){side / 2, side / 2, 2, 65535, ISTHMUS_AUTO, 1}, model);
    } else if (strcmp(tune, "jpeg")) {
        both_ways_stay_within_their_estimates(&(Case){side, side, 3, 255, ISTHMUS_PHOTO, -1}, model);
        both_ways_stay_within_their_estimates(&(Case){8 * side, 9, 2, 255, ISTHMUS_AUTO, -1}, model);
        const Case mixed = {side + 1, side / 2, 4, 255, ISTHMUS_AUTO, -1};
        CHECK(picture_stays_within_its_estimates(&mixed, mixed_for(&mixed), model) > 0);
        both_ways_stay_within_their_estimates(&(Case){side / 2, side / 2, 4, 65535, ISTHMUS_PHOTO, -1},
                                              model);
    }
    isthmus_model_close(model);
}

/* Opening an encoder packs the metadata with no estimate, so here it is the allocation that is refused. */
static void the_limit_holds_where_memory_is_handed_out(void) {
    enum { LIMIT = 1 << 16 };
    static const uint8_t LONG_TEXT[2 * LIMIT];
    Meter meter = {0};
    IsthmusSettings settings = metered_settings(&meter, 1);
    settings.max_memory = LIMIT;
    const IsthmusSource source = {.picture = test_picture(1, 1, 1, 255),
                                  .metadata.xmp = {LONG_TEXT, sizeof LONG_TEXT}};
    IsthmusEncoder *encoder;
    CHECK(isthmus_encoder_open(&encoder, &source, &settings, NULL) == ISTHMUS_OVER_LIMIT);
    CHECK(meter.peak < LIMIT && !meter.held);
    free(source.picture.samples);
}

static void scoring_stays_within_its_estimate(void) {
    const Case of = {301, 203, 4, 255, ISTHMUS_AUTO, -1};
    Meter meter = {0};
    IsthmusSettings settings = metered_settings(&meter, 3);
    settings.max_memory = isthmus_memory_to_score(of.width, of.height);
    const IsthmusPicture picture = noise_for(&of);
    double score;
    CHECK(!isthmus_score(&score, &picture, &picture, &settings, NULL));
    check_estimate("score", &of, settings.max_memory, meter.peak);
    free(picture.samples);
}

/* An argument gives the pictures a larger side, for a closer look at the figures. */
int main(int count, char **words) {
    const int side = count > 1 ? atoi(words[1]) : 260;
    IsthmusSettings settings;
    isthmus_default_settings(&settings);
    for (int i = 0; i < settings.model_count; i++)
        each_model_stays_within_its_estimates(settings.models[i].name, side);
    printf("graphics\n");
    both_ways_stay_within_their_estimates(&(Case){side / 2, side / 2, 4, 255, ISTHMUS_GRAPHICS, 0}, NULL);
    the_limit_holds_where_memory_is_handed_out();
    scoring_stays_within_its_estimate();
    return 0;
}
