/* A glance at some rows settles nearly every picture. The rest, such as a window over a wallpaper, have a
 * part of them coded both ways. */
#include "api/choice.h"

#include <string.h>

#include "graphics/graphics.h"
#include "lossless/lossless.h"
#include "photo/photo.h"

enum { FEW_COLOURS = 16, MOST_EXACT_COLOURS = 256 };
enum { GLANCE_PIXELS = 1 << 15, PHRASE_BITS = 12 };
enum { TRIAL_PIXELS = 1 << 17, TRIAL_STRIPS = 4, TRIAL_WIDTH = 2048 };

/* In 100ths of the pixels. */
typedef struct {
    int foreseen; /* flat, or ending a run of pixels that came before */
    int novel;    /* not that, and unlike both the pixel before and the one above */
} Shares;

static uint32_t digest(uint64_t pixel) { return (uint32_t)(pixel * 0x9E3779B97F4A7C15u >> 32); }

/* Stops as soon as there are more than `most`. */
static int count_colours(const Picture *given, int most) {
    enum { BITS = 10 };
    const Picture picture = *given;
    uint64_t colours[1 << BITS], last = 0;
    uint8_t is_used[1 << BITS] = {0};
    int count = 0;
    for (int y = 0; y < picture.height; y++)
        for (int x = 0; x < picture.width; x++) {
            const uint64_t pixel = pixel_at(&picture, picture_row(&picture, y), x, picture.channels);
            if (count && pixel == last) continue;
            last = pixel;
            uint32_t slot = digest(pixel) >> (32 - BITS);
            while (is_used[slot] && colours[slot] != pixel) slot = (slot + 1) % (1 << BITS);
            if (!is_used[slot] && ++count > most) return count;
            is_used[slot] = 1;
            colours[slot] = pixel;
        }
    return count;
}

static Shares glance_at(const Picture *given, int colours) {
    const Picture picture = *given;
    const int sparse = (int)((int64_t)picture.width * picture.height / GLANCE_PIXELS);
    const int every = clamp(picture.height / 8, 1, larger(sparse, 16));
    uint32_t phrases[1 << PHRASE_BITS] = {0}, phrase = 0;
    int64_t count = 0, foreseen = 0, novel = 0;
    for (int y = every / 2; y < picture.height; y += every, count += picture.width) {
        const void *row = picture_row(&picture, y), *above = picture_row(&picture, larger(y - 1, 0));
        uint64_t west = 0;
        for (int x = 0; x < picture.width; x++) {
            const uint64_t pixel = pixel_at(&picture, row, x, colours);
            const int likes = (pixel == west) + (y && pixel == pixel_at(&picture, above, x, colours));
            phrase = (phrase << 5) + digest(pixel); /* of the last seven pixels */
            uint32_t *slot = phrases + (digest(phrase) >> (32 - PHRASE_BITS));
            foreseen += likes == 2 || *slot == phrase;
            novel += !likes && *slot != phrase;
            *slot = phrase;
            west = pixel;
        }
    }
    return (Shares){(int)(100 * foreseen / count), (int)(100 * novel / count)};
}

/* Evenly spread strips of the colours, one under another. */
static int cut_trial(const Context *context, const Picture *picture, int colours, Picture *trial) {
    const int width = smaller(picture->width, TRIAL_WIDTH), left = (picture->width - width) / 2;
    const int rows = TRIAL_PIXELS / TRIAL_STRIPS / width, strips = TRIAL_STRIPS;
    *trial = picture_of(width, smaller(rows * strips, picture->height), colours, picture->maximum);
    if (!isth_allocate_picture(context, trial)) return 0;
    for (int y = 0; y < trial->height; y++) {
        const int skipped = (picture->height - trial->height) * (2 * (y / rows) + 1) / (2 * strips);
        const void *row = picture_row(picture, y + skipped);
        for (int i = 0; i < width * colours; i++)
            set_sample(trial, picture_row(trial, y), i,
                       sample_at(picture, row, (left + i / colours) * picture->channels + i % colours));
    }
    return 1;
}

static int wins_trial(const Context *context, const Picture *picture, int colours,
                      const IsthmusOptions *options, const IsthmusModel *model, int bound) {
    Picture trial;
    Writer graphics = {.context = context}, learned = graphics;
    if (!cut_trial(context, picture, colours, &trial)) return 0;
    if (!isth_encode_graphics(&graphics, &trial, bound)) return 0;
    if (model->coding == ISTHMUS_CODING_LOSSLESS) {
        if (!isth_encode_lossless(&learned, model, &trial, bound)) return 0;
        /* Graphics learn more from the whole picture than from a part. */
        return graphics.size * 15 < learned.size * 16;
    }
    Container photo = {.header.parameter = isthmus_model_step(model, options->quality)};
    if (!isth_encode_photo(context, model, &trial, colours, 1, &photo)) return 0;
    size_t size = 0;
    for (int i = 0; i < SEGMENTS; i++) size += photo.segments[i].size;
    /* At one quality, the photo coding's error is the more visible: it needs this much more to match. */
    return graphics.size <= size * 2;
}

/* 0 at quality 100, 3 at 90, 8 at 75, 19 at 50 and 50 at 0. */
static int bound_for(double quality) {
    const int shortfall = 100 - (int)quality;
    return (shortfall * (100 + shortfall) + 200) / 400;
}

IsthmusCoding isth_learned_coding(const IsthmusSource *source, const IsthmusOptions *options) {
    return options->max_error >= 0 || source->palette.size ? ISTHMUS_CODING_LOSSLESS : ISTHMUS_CODING_PHOTO;
}

int isth_choose(const Context *context, const IsthmusSource *source, int colours,
                const IsthmusOptions *options, const IsthmusModel *model, Choice *choice) {
    const Picture *picture = &source->picture;
    const int bound = source->palette.size      ? 0
                      : options->max_error >= 0 ? options->max_error
                                                : bound_for(options->quality);
    *choice = (Choice){isth_learned_coding(source, options), bound};
    if (options->content == ISTHMUS_PHOTO || (options->content == ISTHMUS_AUTO && options->step >= 0))
        return 1;
    int is_graphics = options->content == ISTHMUS_GRAPHICS || source->palette.size ||
                      count_colours(picture, FEW_COLOURS) <= FEW_COLOURS;
    const Shares shares = is_graphics ? (Shares){0} : glance_at(picture, colours);
    if (!is_graphics && shares.foreseen < 40) return 1;

    const int has_few = count_colours(picture, MOST_EXACT_COLOURS) <= MOST_EXACT_COLOURS;
    const Choice graphics = {ISTHMUS_CODING_GRAPHICS, has_few ? 0 : bound};
    if (is_graphics || shares.novel < (has_few ? 8 : 3) ||
        wins_trial(context, picture, colours, options, model,
                   options->max_error >= 0 ? bound : graphics.bound))
        *choice = graphics;
    return !has_failed(context);
}

uint64_t isth_choice_memory(const Picture *shape) {
    enum { COPIES = 4 }; /* the trial's samples, and its files */
    const uint64_t pixels = (uint64_t)shape->width * (uint64_t)shape->height;
    return COPIES * (pixels < TRIAL_PIXELS ? pixels : TRIAL_PIXELS) * (picture_bytes(shape) / pixels);
}
