#include "api/trial.h"

#include "graphics/graphics.h"
#include "lossless/lossless.h"
#include "photo/photo.h"

enum { TRIAL_PIXELS = 1 << 17, TRIAL_STRIPS = 4, TRIAL_WIDTH = 2048 };

/* 0 at quality 100, 3 at 90, 8 at 75, 19 at 50 and 50 at 0. */
int isth_bound_for(double quality) {
    const int shortfall = 100 - (int)quality;
    return (shortfall * (100 + shortfall) + 200) / 400;
}

/* Evenly spread strips of the first `channels` channels, one under another. */
static int cut_trial(const Context *context, const Picture *picture, int channels, Picture *trial) {
    const int width = smaller(picture->width, TRIAL_WIDTH), left = (picture->width - width) / 2;
    const int rows = TRIAL_PIXELS / TRIAL_STRIPS / width, strips = TRIAL_STRIPS;
    *trial = picture_of(width, smaller(rows * strips, picture->height), channels, picture->maximum);
    if (!isth_allocate_picture(context, trial)) return 0;
    for (int y = 0; y < trial->height; y++) {
        const int skipped = (picture->height - trial->height) * (2 * (y / rows) + 1) / (2 * strips);
        const void *row = picture_row(picture, y + skipped);
        for (int i = 0; i < width * channels; i++)
            set_sample(trial, picture_row(trial, y), i,
                       sample_at(picture, row, (left + i / channels) * picture->channels + i % channels));
    }
    return 1;
}

static size_t graphics_size(const Context *context, const Picture *picture, int bound) {
    Writer writer = {.context = context};
    isth_encode_graphics(&writer, picture, bound);
    release(context, writer.data);
    return writer.size;
}

static int graphics_win(const Context *context, const Picture *picture, int colours, Contest contest) {
    Picture trial;
    if (!cut_trial(context, picture, colours, &trial)) return 0;
    const size_t graphics = graphics_size(context, &trial, contest.bound);
    if (has_failed(context)) return 0;
    if (contest.model->coding == ISTHMUS_CODING_LOSSLESS) {
        Writer lossless = {.context = context};
        if (!isth_encode_lossless(&lossless, contest.model, &trial, contest.bound)) return 0;
        /* Graphics learn more from the whole picture than from a part. */
        return graphics * 15 < lossless.size * 16;
    }
    Container photo = {.header.parameter = isthmus_model_step(contest.model, contest.quality)};
    if (!isth_encode_photo(context, contest.model, &trial, colours, 1, &photo)) return 0;
    size_t size = 0;
    for (int i = 0; i < SEGMENTS; i++) size += photo.segments[i].size;
    const size_t most = size * (size_t)contest.tenths / 10;
    if (graphics <= most) return 1;
    /* After a near miss, the exact stream may be the smaller. */
    return contest.bound && graphics <= most + most / 2 && graphics_size(context, &trial, 0) <= most;
}

int isth_graphics_win(const Context *context, const Picture *picture, int colours, Contest contest) {
    Pool pool;
    const Context scope = scope_in(context, &pool);
    const int wins = graphics_win(&scope, picture, colours, contest);
    isth_pool_empty(&pool);
    return wins;
}

/* A large picture is spared the second coding if a part of it leaves no doubt. */
static int exact_may_win(const Context *context, const Picture *picture, int bound) {
    Picture trial;
    if ((int64_t)picture->width * picture->height <= 2 * TRIAL_PIXELS) return 1;
    if (!cut_trial(context, picture, picture->channels, &trial)) return 0;
    const size_t exact = graphics_size(context, &trial, 0), lossy = graphics_size(context, &trial, bound);
    release(context, trial.samples);
    return exact * 4 <= lossy * 5;
}

int isth_encode_best_graphics(Writer *writer, const Picture *picture, int *bound) {
    const Context *context = writer->context;
    const int tries_exact = *bound && exact_may_win(context, picture, *bound);
    if (has_failed(context) || !isth_encode_graphics(writer, picture, *bound)) return 0;
    if (!tries_exact) return 1;
    Writer exact = {.context = context};
    if (!isth_encode_graphics(&exact, picture, 0)) return 0;
    if (exact.size > writer->size) {
        release(context, exact.data);
        return 1;
    }
    release(context, writer->data);
    *writer = exact;
    *bound = 0;
    return 1;
}

uint64_t isth_best_graphics_memory(const Context *context, const Picture *shape) {
    /* The first stream waits, and is at worst the samples as they are. */
    return picture_bytes(shape) + isth_graphics_memory(context, shape, 1);
}

uint64_t isth_trial_memory(const Picture *shape) {
    enum { COPIES = 4 }; /* the trial's samples, and its files */
    const uint64_t pixels = (uint64_t)shape->width * (uint64_t)shape->height;
    return COPIES * (pixels < TRIAL_PIXELS ? pixels : TRIAL_PIXELS) * (picture_bytes(shape) / pixels);
}
