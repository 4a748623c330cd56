/* A glance at some rows settles nearly every picture. The rest, such as a window over a wallpaper, have
 * their regions sought, or a part of them coded both ways. */
#include "api/choice.h"

#include <stdlib.h>
#include <string.h>

#include "api/depth.h"
#include "api/regions.h"

enum { FEW_COLOURS = 16, MOST_EXACT_COLOURS = 256 };
enum { GROUND_RUN = 16, EDGE_ROWS = 3, FLAT_RUN = 4, BUSY_RUN = 32 };
enum { WHOLE_TENTHS = 20 }; /* see Contest */
enum { GLANCE_PIXELS = 1 << 15, PHRASE_BITS = 12 };

typedef struct {
    /* In 100ths of the pixels. */
    int foreseen; /* flat, in a repeated row, or ending a run of pixels that came before */
    int novel;    /* not that, and unlike both the pixel before and the one above */
    /* Signs of a mixed picture. */
    int has_grounds, has_busy_areas;
} Glance;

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

/* Whether the pixel at (x, y) is the last of a visible flat area, with a crisp upright edge towards `dx`. */
static int is_at_drawn_edge(const Picture *picture, int x, int y, int dx) {
    const int channels = picture->channels;
    if (x + dx < 0 || y < EDGE_ROWS || y + EDGE_ROWS >= picture->height) return 0;
    const uint64_t ground = pixel_at(picture, picture_row(picture, y), x, channels);
    if (has_alpha(channels) && !(ground >> 16 * (channels - 1))) return 0;
    for (int dy = -EDGE_ROWS; dy <= EDGE_ROWS; dy++) {
        const void *row = picture_row(picture, y + dy);
        int step = 0;
        for (int i = 0; i < colours_of(channels); i++)
            step = larger(step, abs(sample_at(picture, row, (x + dx) * channels + i) -
                                    sample_at(picture, row, x * channels + i)));
        if (step < CRISP_STEP || pixel_at(picture, row, x, channels) != ground) return 0;
    }
    return 1;
}

/* Within a few levels of white or black. */
static int is_clipped(uint64_t pixel, int colours) {
    const uint64_t high_bits = colours == 1 ? 0xF8 : 0xF800F800F8u;
    return !(pixel & high_bits) || !(~pixel & high_bits);
}

static Glance glance_at(const Picture *given, int colours) {
    const Picture picture = *given;
    const int sparse = (int)((int64_t)picture.width * picture.height / GLANCE_PIXELS);
    const int every = clamp(picture.height / 8, 1, larger(sparse, 16));
    const size_t row_bytes = (size_t)picture.width * (size_t)(picture.channels * sample_size(&picture));
    uint32_t phrases[1 << PHRASE_BITS] = {0}, phrase = 0;
    int64_t count = 0, foreseen = 0, novel = 0, busy = 0, clipped = 0;
    int edges[2] = {0}; /* by whether the ground is clipped */
    for (int top = 0; top + every <= picture.height; top += every, count += picture.width) {
        /* Rows at even distances could all be the first of an enlarged picture's blocks. */
        const int y = top + (int)((digest((uint64_t)(top / every + 1)) * (uint64_t)every) >> 32);
        const void *row = picture_row(&picture, y), *above = picture_row(&picture, larger(y - 1, 0));
        const int is_repeated = y && !memcmp(row, above, row_bytes);
        uint64_t west = 0;
        int run = 0, since_flat = 0;
        for (int x = 0; x < picture.width; x++) {
            const uint64_t pixel = pixel_at(&picture, row, x, colours);
            const int likes = (pixel == west) + (y && pixel == pixel_at(&picture, above, x, colours));
            phrase = (phrase << 5) + digest(pixel); /* of the last seven pixels */
            uint32_t *slot = phrases + (digest(phrase) >> (32 - PHRASE_BITS));
            foreseen += is_repeated || likes == 2 || *slot == phrase;
            novel += !likes && *slot != phrase;
            *slot = phrase;
            if (run >= GROUND_RUN && pixel != west)
                edges[is_clipped(west, colours)] += is_at_drawn_edge(&picture, x - 1, y, 1);
            run = pixel == west ? run + 1 : 1;
            if (run == GROUND_RUN)
                edges[is_clipped(pixel, colours)] += is_at_drawn_edge(&picture, x + 1 - run, y, -1);
            clipped += run >= GROUND_RUN && is_clipped(pixel, colours);
            since_flat = run >= FLAT_RUN ? 0 : since_flat + 1;
            busy += since_flat >= BUSY_RUN;
            west = pixel;
        }
    }
    /* A little white or black is as likely to be a photograph's window or shadow. */
    const int has_grounds = edges[0] || (edges[1] && clipped > count / 24);
    return (Glance){(int)(100 * foreseen / count), (int)(100 * novel / count), has_grounds,
                    busy > count / 256};
}

IsthmusCoding isth_learned_coding(const IsthmusSource *source, const IsthmusOptions *options) {
    return options->max_error >= 0 || source->palette.size ? ISTHMUS_CODING_LOSSLESS : ISTHMUS_CODING_PHOTO;
}

int isth_choose(const Context *context, const IsthmusSource *source, int colours,
                const IsthmusOptions *options, const IsthmusModel *model, Layers *layers, Choice *choice) {
    const Picture *picture = &source->picture;
    const int bound = source->palette.size ? 0
                      : options->max_error >= 0
                          ? options->max_error
                          : isth_bound_at_depth(isth_bound_for(options->quality), picture);
    *choice = (Choice){isth_learned_coding(source, options), bound, 0};
    if (options->content == ISTHMUS_PHOTO) return 1;
    int is_graphics = options->content == ISTHMUS_GRAPHICS || source->palette.size ||
                      count_colours(picture, FEW_COLOURS) <= FEW_COLOURS;
    const Glance glance = is_graphics ? (Glance){0} : glance_at(picture, colours);
    const int may_be_graphics = is_graphics || glance.foreseen >= 40;
    const int has_few = may_be_graphics && count_colours(picture, MOST_EXACT_COLOURS) <= MOST_EXACT_COLOURS;
    is_graphics |= has_few && glance.novel < 8;

    const int may_be_mixed = choice->coding == ISTHMUS_CODING_PHOTO && picture->maximum == 255 &&
                             glance.has_busy_areas && (glance.has_grounds || may_be_graphics);
    if (may_be_mixed && !is_graphics)
        choice->has_overlay = isth_survey_layers(layers, context, picture, colours, model);
    if (has_failed(context)) return 0;
    if (choice->has_overlay || !may_be_graphics || (options->content == ISTHMUS_AUTO && options->step >= 0))
        return 1;

    const Choice graphics = {ISTHMUS_CODING_GRAPHICS, has_few ? 0 : bound, 0};
    const Contest contest = {model, options->quality, options->max_error >= 0 ? bound : graphics.bound,
                             WHOLE_TENTHS};
    if (is_graphics || glance.novel < 3 || isth_graphics_win(context, picture, colours, contest))
        *choice = graphics;
    return !has_failed(context);
}
