/* A glance at some rows settles nearly every picture. The rest, such as a window over a wallpaper, have a
 * part of them coded both ways. */
#include "api/choice.h"

#include <string.h>

#include "api/depth.h"
#include "api/trial.h"

enum { FEW_COLOURS = 16, MOST_EXACT_COLOURS = 256 };
enum { GLANCE_PIXELS = 1 << 15, PHRASE_BITS = 12 };

/* In 100ths of the pixels. */
typedef struct {
    int foreseen; /* flat, in a repeated row, or ending a run of pixels that came before */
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
    const size_t row_bytes = (size_t)picture.width * (size_t)(picture.channels * sample_size(&picture));
    uint32_t phrases[1 << PHRASE_BITS] = {0}, phrase = 0;
    int64_t count = 0, foreseen = 0, novel = 0;
    for (int top = 0; top + every <= picture.height; top += every, count += picture.width) {
        /* Rows at even distances could all be the first of an enlarged picture's blocks. */
        const int y = top + (int)((digest((uint64_t)(top / every + 1)) * (uint64_t)every) >> 32);
        const void *row = picture_row(&picture, y), *above = picture_row(&picture, larger(y - 1, 0));
        const int is_repeated = y && !memcmp(row, above, row_bytes);
        uint64_t west = 0;
        for (int x = 0; x < picture.width; x++) {
            const uint64_t pixel = pixel_at(&picture, row, x, colours);
            const int likes = (pixel == west) + (y && pixel == pixel_at(&picture, above, x, colours));
            phrase = (phrase << 5) + digest(pixel); /* of the last seven pixels */
            uint32_t *slot = phrases + (digest(phrase) >> (32 - PHRASE_BITS));
            foreseen += is_repeated || likes == 2 || *slot == phrase;
            novel += !likes && *slot != phrase;
            *slot = phrase;
            west = pixel;
        }
    }
    return (Shares){(int)(100 * foreseen / count), (int)(100 * novel / count)};
}

IsthmusCoding isth_learned_coding(const IsthmusSource *source, const IsthmusOptions *options) {
    return options->max_error >= 0 || source->palette.size ? ISTHMUS_CODING_LOSSLESS : ISTHMUS_CODING_PHOTO;
}

int isth_choose(const Context *context, const IsthmusSource *source, int colours,
                const IsthmusOptions *options, const IsthmusModel *model, Choice *choice) {
    const Picture *picture = &source->picture;
    const int bound = source->palette.size ? 0
                      : options->max_error >= 0
                          ? options->max_error
                          : isth_bound_at_depth(isth_bound_for(options->quality), picture);
    *choice = (Choice){isth_learned_coding(source, options), bound};
    if (options->content == ISTHMUS_PHOTO || (options->content == ISTHMUS_AUTO && options->step >= 0))
        return 1;
    int is_graphics = options->content == ISTHMUS_GRAPHICS || source->palette.size ||
                      count_colours(picture, FEW_COLOURS) <= FEW_COLOURS;
    const Shares shares = is_graphics ? (Shares){0} : glance_at(picture, colours);
    if (!is_graphics && shares.foreseen < 40) return 1;

    const int has_few = count_colours(picture, MOST_EXACT_COLOURS) <= MOST_EXACT_COLOURS;
    const Choice graphics = {ISTHMUS_CODING_GRAPHICS, has_few ? 0 : bound};
    const Contest contest = {model, options->quality, options->max_error >= 0 ? bound : graphics.bound};
    if (is_graphics || shares.novel < (has_few ? 8 : 3) ||
        isth_graphics_win(context, picture, colours, contest))
        *choice = graphics;
    return !has_failed(context);
}
