/* The promises of isthmus.h that Python cannot reach: the host's services, and the caller's buffers. */
#include "check.h"

typedef struct {
    int channels, maximum;
    IsthmusContent content;
    int max_error;
} Case;

/* One for each coding. */
static const Case CASES[] = {
    {4, 255, ISTHMUS_PHOTO, -1},
};

typedef struct {
    int left; /* calls that still succeed */
    int held;
} Budget;

static void *allocate(void *user, size_t size) {
    Budget *budget = user;
    return budget->left-- > 0 ? (budget->held++, malloc(size)) : NULL;
}

static void release(void *user, void *memory) { ((Budget *)user)->held--, free(memory); }

static int is_cancelled(void *user) { return ((Budget *)user)->left-- <= 0; }

static void backwards(void *user, int threads, int count, void (*task)(void *, int), void *argument) {
    ++*(int *)user;
    while (count--) task(argument, count);
}

static uint64_t digest_of(uint64_t digest, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) digest = (digest ^ ((const uint8_t *)bytes)[i]) * 1099511628211u;
    return digest;
}

/* There and back. The digest is of the file and the pixels. */
static IsthmusStatus round_trip(const Case *of, int width, int height, const IsthmusModel *model,
                                const IsthmusSettings *settings, uint64_t *digest) {
    static const uint8_t TEXT[] = "some text, and some text, and some text";
    const IsthmusNote note = {{TEXT, 4}, {TEXT, sizeof TEXT}};
    const IsthmusSource source = {
        .picture = test_picture(width, height, of->channels, of->maximum),
        .metadata = {.xmp = note.value, .notes = &note, .note_count = 1, .gamma = 45455}};
    IsthmusOptions options;
    isthmus_default_options(&options);
    options.content = of->content, options.max_error = of->max_error, options.model = model;
    IsthmusEncoder *encoder = NULL;
    IsthmusDecoder *decoder = NULL;
    IsthmusBytes file;
    IsthmusMetadata metadata;
    IsthmusError error;
    if (!isthmus_encoder_open(&encoder, &source, settings, &error) &&
        !isthmus_encode(encoder, &options, &file, &error) &&
        !isthmus_decoder_open(&decoder, file.data, file.size, 0, settings, &error) &&
        !isthmus_decoder_metadata(decoder, &metadata, &error) &&
        !isthmus_decode(decoder, model, 1, &source.picture, &error)) {
        CHECK(metadata.gamma == 45455 && metadata.note_count == 1 && metadata.notes->name.size == 4);
        CHECK(metadata.xmp.size == sizeof TEXT && !memcmp(metadata.xmp.data, TEXT, sizeof TEXT));
        *digest = digest_of(digest_of(0, file.data, file.size), source.picture.samples,
                            (size_t)(source.picture.stride * height));
    }
    CHECK(!error.status == !*error.message);
    isthmus_decoder_close(decoder);
    isthmus_encoder_close(encoder);
    free(source.picture.samples);
    return error.status;
}

static IsthmusSettings defaults(void) {
    IsthmusSettings settings;
    isthmus_default_settings(&settings);
    return settings;
}

static IsthmusModel *model_for(const Case *of) {
    IsthmusModel *model = NULL;
    if (of->content == ISTHMUS_PHOTO)
        CHECK(!isthmus_model_find(&model, of->max_error < 0 ? "perceptual" : "lossless", NULL, NULL));
    return model;
}

static void any_refused_allocation_or_cancellation_ends_the_call_and_leaks_nothing(const Case *of) {
    IsthmusModel *model = model_for(of);
    uint64_t expected, found = 0;
    CHECK(!round_trip(of, 14, 9, model, NULL, &expected));
    for (int cancels = 0; cancels < 2; cancels++) {
        Budget budget = {0, 0};
        IsthmusSettings settings = defaults();
        if (cancels)
            settings.is_cancelled = is_cancelled, settings.user = &budget;
        else
            settings.allocator = (IsthmusAllocator){allocate, release, &budget};
        int allowed = 0;
        for (IsthmusStatus status; (status = round_trip(of, 14, 9, model, &settings, &found)) != ISTHMUS_OK;
             budget.left = allowed += 1 + allowed / 100)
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

/* Large enough for every coding, and alpha, to be cut into several tasks. */
static void threads_and_their_order_change_nothing(const Case *of) {
    IsthmusSettings settings = defaults();
    uint64_t digests[2];
    int calls = 0;
    settings.threads = 3;
    CHECK(!round_trip(of, 1100, 1000, NULL, &settings, digests));
    settings.threads = 2, settings.parallel_for = backwards, settings.user = &calls;
    CHECK(!round_trip(of, 1100, 1000, NULL, &settings, digests + 1));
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

/* With an argument, only what ThreadSanitizer has a use for. */
int main(int count, char **words) {
    for (int i = 0; i < COUNT(CASES); i++) threads_and_their_order_change_nothing(CASES + i);
    if (count > 1) return 0;
    for (int i = 0; i < COUNT(CASES); i++)
        any_refused_allocation_or_cancellation_ends_the_call_and_leaks_nothing(CASES + i);
    a_model_that_runs_out_of_memory_leaks_nothing();
    a_caller_may_widen_the_picture_and_is_refused_one_that_does_not_fit();
    return 0;
}
