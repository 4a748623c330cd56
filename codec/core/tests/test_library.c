/* The promises of isthmus.h that Python cannot reach: the host's services, and the caller's buffers. */
#include "check.h"

typedef struct {
    int channels, maximum;
    IsthmusContent content;
    int max_error;
    int width, height; /* large enough to be cut into several tasks */
} Case;

/* One for each coding. That of JPEG files is ISTHMUS_AUTO here. */
static const Case CASES[] = {
    {4, 255, ISTHMUS_PHOTO, -1, 520, 400},
    {2, 4095, ISTHMUS_PHOTO, 0, 1100, 30},
    {3, 255, ISTHMUS_GRAPHICS, 2, 200, 16000},
    {1, 255, ISTHMUS_AUTO, 0, 16, 2400},
};

typedef struct {
    int left; /* calls that still succeed */
    int held;
} Budget;

static void *allocate(void *user, size_t size) {
    Budget *budget = user;
    if (budget->left-- <= 0) return NULL;
    budget->held++;
    return malloc(size);
}

static void release(void *user, void *memory) {
    ((Budget *)user)->held--;
    free(memory);
}

static int is_cancelled(void *user) { return ((Budget *)user)->left-- <= 0; }

static void backwards(void *user, int threads, int count, void (*task)(void *, int), void *argument) {
    ++*(int *)user;
    while (count--) task(argument, count);
}

static uint64_t digest_of(uint64_t digest, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) digest = (digest ^ ((const uint8_t *)bytes)[i]) * 1099511628211u;
    return digest;
}

/* A grey JPEG whose two tables have one code each, so that a byte holds four flat blocks. */
static IsthmusBytes flat_jpeg(int width, int height) {
    static const uint8_t START[] = {0xFF, 0xD8, 0xFF, 0xDB, 0, 67, 0}, TABLE[] = {0xFF, 0xC4, 0, 20, 0, 1};
    static const uint8_t SCAN[] = {0xFF, 0xDA, 0, 8, 1, 1, 0, 0, 63, 0};
    const uint8_t frame[] = {0xFF,           0xC0, 0, 11,   8, (uint8_t)(height >> 8), (uint8_t)height, 0,
                             (uint8_t)width, 1,    1, 0x11, 0};
    const size_t size =
        71 + sizeof frame + 44 + sizeof SCAN + (size_t)((width + 7) / 8 * ((height + 7) / 8) / 4) + 2;
    uint8_t *file = calloc(size, 1), *tables = file + 71 + sizeof frame;
    memcpy(memset(file, 1, 71), START, sizeof START);
    memcpy(file + 71, frame, sizeof frame);
    memcpy(tables, TABLE, sizeof TABLE);
    memcpy(tables + 22, TABLE, sizeof TABLE);
    tables[26] = 0x10;
    memcpy(tables + 44, SCAN, sizeof SCAN);
    file[size - 2] = 0xFF;
    file[size - 1] = 0xD9;
    return (IsthmusBytes){file, size};
}

static IsthmusStatus store_and_restore(int width, int height, const IsthmusModel *model,
                                       const IsthmusSettings *settings, uint64_t *digest) {
    const IsthmusJpeg jpeg = {.file = flat_jpeg(width, height)};
    IsthmusStoredJpeg *stored = NULL;
    IsthmusDecoder *decoder = NULL;
    IsthmusBytes back;
    IsthmusError error;
    if (!isthmus_store_jpeg(&stored, &jpeg, model, settings, &error) &&
        !isthmus_decoder_open(&decoder, stored->file.data, stored->file.size, 0, settings, &error) &&
        !isthmus_restore(decoder, model, &back, &error)) {
        CHECK(!stored->obstacle && back.size == jpeg.file.size &&
              !memcmp(back.data, jpeg.file.data, back.size));
        *digest = digest_of(0, stored->file.data, stored->file.size);
    }
    isthmus_decoder_close(decoder);
    isthmus_stored_jpeg_close(stored);
    free((void *)jpeg.file.data);
    return error.status;
}

/* There and back. The digest is of the file, the pixels and their score. */
static IsthmusStatus round_trip(const Case *of, int width, int height, const IsthmusModel *model,
                                const IsthmusSettings *settings, uint64_t *digest) {
    if (of->content == ISTHMUS_AUTO) return store_and_restore(width, height, model, settings, digest);
    static const uint8_t TEXT[] = "some text, and some text, and some text";
    const IsthmusNote note = {{TEXT, 4}, {TEXT, sizeof TEXT}};
    const IsthmusSource source = {
        .picture = test_picture(width, height, of->channels, of->maximum),
        .metadata = {.xmp = note.value, .notes = &note, .note_count = 1, .gamma = 45455}};
    IsthmusOptions options;
    isthmus_default_options(&options);
    options.content = of->content;
    options.max_error = of->max_error;
    options.model = model;
    IsthmusEncoder *encoder = NULL;
    IsthmusDecoder *decoder = NULL;
    IsthmusBytes file;
    IsthmusMetadata metadata;
    const IsthmusPicture decoded = test_picture(width, height, of->channels, of->maximum);
    memset(decoded.samples, 0, (size_t)(decoded.stride * height));
    double score = 0;
    IsthmusError error;
    if (!isthmus_encoder_open(&encoder, &source, settings, &error) &&
        !isthmus_encode(encoder, &options, &file, &error) &&
        !isthmus_decoder_open(&decoder, file.data, file.size, 0, settings, &error) &&
        !isthmus_decoder_metadata(decoder, &metadata, &error) &&
        !isthmus_decode(decoder, model, 1, &decoded, &error) &&
        (of->max_error >= 0 || !isthmus_score(&score, &source.picture, &decoded, settings, &error))) {
        if (of->max_error < 0) CHECK(score > 50 && score < 99);
        if (of->max_error == 0)
            CHECK(!memcmp(decoded.samples, source.picture.samples, (size_t)(decoded.stride * height)));
        CHECK(metadata.gamma == 45455 && metadata.note_count == 1 && metadata.notes->name.size == 4);
        CHECK(metadata.xmp.size == sizeof TEXT && !memcmp(metadata.xmp.data, TEXT, sizeof TEXT));
        *digest =
            digest_of(digest_of(0, file.data, file.size), decoded.samples, (size_t)(decoded.stride * height));
        *digest = digest_of(*digest, &score, sizeof score);
    }
    CHECK(!error.status == !*error.message);
    isthmus_decoder_close(decoder);
    isthmus_encoder_close(encoder);
    free(source.picture.samples);
    free(decoded.samples);
    return error.status;
}

static IsthmusSettings defaults(void) {
    IsthmusSettings settings;
    isthmus_default_settings(&settings);
    settings.kernels = getenv("ISTHMUS_SIMD");
    return settings;
}

static IsthmusModel *model_for(const Case *of) {
    IsthmusModel *model = NULL;
    const char *tune = of->content == ISTHMUS_AUTO ? "jpeg" : of->max_error < 0 ? "perceptual" : "lossless";
    if (of->content != ISTHMUS_GRAPHICS) CHECK(!isthmus_model_find(&model, tune, NULL, NULL));
    return model;
}

static void any_refused_allocation_or_cancellation_ends_the_call_and_leaks_nothing(const Case *of) {
    IsthmusModel *model = model_for(of);
    uint64_t expected, found = 0;
    CHECK(!round_trip(of, 14, 9, model, NULL, &expected));
    for (int cancels = 0; cancels < 2; cancels++) {
        Budget budget = {0, 0};
        IsthmusSettings settings = defaults();
        settings.user = &budget;
        if (cancels)
            settings.is_cancelled = is_cancelled;
        else
            settings.allocator = (IsthmusAllocator){allocate, release, &budget};
        int allowed = 0;
        for (IsthmusStatus status; (status = round_trip(of, 14, 9, model, &settings, &found)) != ISTHMUS_OK;
             budget.left = allowed += 1 + allowed / 30)
            CHECK(status == (cancels ? ISTHMUS_CANCELLED : ISTHMUS_OUT_OF_MEMORY) && !budget.held);
        CHECK(allowed > 0 && !budget.held && found == expected);
    }
    isthmus_model_close(model);
}

static void a_model_that_runs_out_of_memory_leaks_nothing(void) {
    Budget budget = {0, 0};
    IsthmusSettings settings = defaults();
    settings.allocator = (IsthmusAllocator){allocate, release, &budget};
    IsthmusModel *model;
    int allowed = 0;
    for (IsthmusStatus status; (status = isthmus_model_find(&model, "psnr-1", &settings, NULL)) != ISTHMUS_OK;
         budget.left = allowed += 1 + allowed / 4)
        CHECK(status == ISTHMUS_OUT_OF_MEMORY && !model && !budget.held);
    isthmus_model_close(model);
    CHECK(allowed > 0 && !budget.held);
}

static void threads_and_their_order_change_nothing(const Case *of) {
    IsthmusSettings settings = defaults();
    uint64_t digests[2];
    int calls = 0;
    settings.threads = 3;
    CHECK(!round_trip(of, of->width, of->height, NULL, &settings, digests));
    settings.threads = 2;
    settings.parallel_for = backwards;
    settings.user = &calls;
    CHECK(!round_trip(of, of->width, of->height, NULL, &settings, digests + 1));
    CHECK(calls > 0 && digests[0] == digests[1]);
}

static void a_caller_may_widen_the_picture_and_is_refused_one_that_does_not_fit(void) {
    enum { WIDTH = 21, HEIGHT = 10, STRIDE = 4 * WIDTH + 5 };
    const IsthmusSource source = {.picture = test_picture(WIDTH, HEIGHT, 1, 255)};
    IsthmusEncoder *encoder;
    IsthmusDecoder *decoder;
    IsthmusBytes file;
    CHECK(!isthmus_encoder_open(&encoder, &source, NULL, NULL) &&
          !isthmus_encode(encoder, NULL, &file, NULL));
    CHECK(!isthmus_decoder_open(&decoder, file.data, file.size, 0, NULL, NULL));
    uint8_t grey[HEIGHT][STRIDE] = {{0}}, wide[HEIGHT][STRIDE] = {{0}};
    CHECK(!isthmus_decode(decoder, NULL, 1, &(IsthmusPicture){grey, WIDTH, HEIGHT, 1, 255, STRIDE}, NULL));
    CHECK(!isthmus_decode(decoder, NULL, 1, &(IsthmusPicture){wide, WIDTH, HEIGHT, 4, 255, STRIDE}, NULL));
    for (int y = 0; y < HEIGHT; y++)
        for (int i = 0; i < STRIDE; i++)
            CHECK(wide[y][i] == (i >= 4 * WIDTH ? 0
                                 : i % 4 == 3   ? 255
                                                : grey[y][i / 4]) &&
                  (i < WIDTH || !grey[y][i]));
    const IsthmusPicture misfits[] = {{NULL, WIDTH, HEIGHT, 1, 255, STRIDE},
                                      {wide, WIDTH, HEIGHT - 1, 1, 255, STRIDE},
                                      {wide, WIDTH, HEIGHT, 5, 255, STRIDE},
                                      {wide, WIDTH, HEIGHT, 1, 65535, STRIDE - 1},
                                      {wide, WIDTH, HEIGHT, 4, 255, WIDTH}};
    for (int i = 0; i < COUNT(misfits); i++)
        CHECK(isthmus_decode(decoder, NULL, 1, misfits + i, NULL) == ISTHMUS_BAD_ARGUMENT);
    isthmus_decoder_close(decoder);

    IsthmusSettings settings = defaults();
    IsthmusPicture picture;
    settings.max_pixels = WIDTH * HEIGHT - 1;
    CHECK(!isthmus_decoder_open(&decoder, file.data, file.size, 0, &settings, NULL));
    CHECK(isthmus_decoder_picture(decoder, 32, &picture, NULL) == ISTHMUS_OVER_LIMIT);
    isthmus_decoder_close(decoder);
    isthmus_encoder_close(encoder);
    free(source.picture.samples);
}

/* Such as perceptual-2, whose name starts that of perceptual-2-large. */
static void every_model_is_found_by_its_name(void) {
    const IsthmusSettings settings = defaults();
    for (int i = 0; i < settings.model_count; i++) {
        const IsthmusModelFile *known = settings.models + i;
        IsthmusModel *model;
        char id[ISTHMUS_ID_SIZE];
        CHECK(!isthmus_model_read_id(id, known->file.data, known->file.size, NULL, NULL));
        CHECK(!isthmus_model_find(&model, known->name, NULL, NULL));
        CHECK(!strcmp(isthmus_model_id(model), id));
        isthmus_model_close(model);
    }
}

static void a_deep_picture_is_lossy_only_on_request(void) {
    IsthmusSource source = {.picture = test_picture(40, 30, 3, 1023)};
    for (; source.keep_depth <= 1; source.keep_depth++) {
        IsthmusEncoder *encoder;
        IsthmusBytes file;
        IsthmusInfo info;
        CHECK(!isthmus_encoder_open(&encoder, &source, NULL, NULL));
        CHECK(isthmus_encode(encoder, NULL, &file, NULL) ==
              (source.keep_depth ? ISTHMUS_OK : ISTHMUS_BAD_ARGUMENT));
        if (source.keep_depth)
            CHECK(!isthmus_read_header(&info, file.data, file.size, NULL) && info.maximum > 255);
        isthmus_encoder_close(encoder);
    }
    free(source.picture.samples);
}

static void the_score_falls_as_the_error_grows(void) {
    const IsthmusPicture original = test_picture(64, 48, 3, 255), changed = test_picture(64, 48, 3, 255);
    uint8_t *samples = changed.samples;
    double score, before;
    CHECK(!isthmus_score(&before, &original, &changed, NULL, NULL) && before == 100);
    for (int round = 0; round < 4; round++) {
        for (ptrdiff_t i = 0; i < changed.stride * changed.height; i++)
            samples[i] = (uint8_t)(samples[i] + i / 12 % 2 * 5);
        CHECK(!isthmus_score(&score, &original, &changed, NULL, NULL) && score < before - 1);
        before = score;
    }
    free(original.samples);
    free(changed.samples);
}

/* With an argument, only what ThreadSanitizer has a use for. */
int main(int count, char **words) {
    for (int i = 0; i < COUNT(CASES); i++) threads_and_their_order_change_nothing(CASES + i);
    if (count > 1) return 0;
    for (int i = 0; i < COUNT(CASES); i++)
        any_refused_allocation_or_cancellation_ends_the_call_and_leaks_nothing(CASES + i);
    a_model_that_runs_out_of_memory_leaks_nothing();
    the_score_falls_as_the_error_grows();
    a_deep_picture_is_lossy_only_on_request();
    every_model_is_found_by_its_name();
    a_caller_may_widen_the_picture_and_is_refused_one_that_does_not_fit();
    return 0;
}
