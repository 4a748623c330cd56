/* The walk over a band, and the short path that most pixels take (sections 2 and 4). */
#include "graphics/band.h"

#include <string.h>

static const int8_t AROUND[NEIGHBOURS][2] = {{-1, 0},  {0, -1}, {-1, -1}, {1, -1}, {-2, 0},  {0, -2},
                                             {-2, -1}, {2, -1}, {-1, -2}, {1, -2}, {-3, 0},  {0, -3},
                                             {-2, -2}, {2, -2}, {-3, -1}, {3, -1}, {-1, -3}, {1, -3}};

/* Green comes first: it says most about the others. */
static int channel_at(const Picture *rows, int place) {
    return rows->channels > 2 && place < 2 ? 1 - place : place;
}

/* With its end pixels repeated once. */
static void load_row(Pixel *to, const Picture *rows, int y) {
    const void *row = picture_row(rows, y);
    const Picture shape = *rows;
    memset(to, 0, (size_t)shape.width * sizeof *to);
    for (int place = 0; place < shape.channels; place++)
        for (ptrdiff_t x = 0, at = channel_at(rows, place); x < shape.width; x++, at += shape.channels)
            to[x] |= (Pixel)sample_at(&shape, row, at) << 16 * place;
    to[-1] = to[0];
    to[shape.width] = to[shape.width - 1];
}

static void store_row(const Pixel *from, const Picture *rows, int y) {
    void *row = picture_row(rows, y);
    const Picture shape = *rows;
    for (int place = 0; place < shape.channels; place++)
        for (ptrdiff_t x = 0, at = channel_at(rows, place); x < shape.width; x++, at += shape.channels)
            set_sample(&shape, row, at, part(from[x], place));
}

Band *isth_open_band(const Context *context, const Picture *rows, int bound) {
    Band *band = isth_allocate_zeros(context, 1, sizeof *band);
    if (!band || !isth_start_mixer(context, &band->mixer)) return NULL;
    band->channels = rows->channels;
    band->colours = colours_of(rows->channels);
    band->maximum = rows->maximum;
    band->bound = bound;
    band->stride = rows->width + 2 * MARGIN;
    for (int i = 0; i < NEIGHBOURS; i++) band->around[i] = AROUND[i][0] + AROUND[i][1] * band->stride;
    const uint64_t area = (uint64_t)band->stride * (uint64_t)(rows->height + MARGIN);
    band->pixels = isth_allocate(context, area, sizeof *band->pixels);
    band->marks = isth_allocate(context, area, 1);
    band->slots = isth_allocate_zeros(context, 1 << SLOT_BITS, sizeof *band->slots);
    band->columns = isth_allocate_zeros(context, (uint64_t)band->stride, sizeof *band->columns);
    if (has_failed(context)) return NULL;
    memset(band->pixels, 0, (size_t)band->stride * MARGIN * sizeof *band->pixels);
    memset(band->marks, AS_WEST | AS_NORTH, (size_t)area);
    return band;
}

/* The encoder's view of the rows above, at and below the one being coded. */
typedef struct {
    Pixel *above, *row, *below;
} Originals;

/* Flat areas stay exact, since a wrong background is what the eye sees first. An edge hides more, the
 * stronger it is. The contours of a gentle gradient may move, since their raggedness is only rounding. */
static int slack_at(const Band *band, const Originals *originals, int x) {
    if (!band->bound) return 0;
    const Pixel pixel = originals->row[x], west = originals->row[x - 1], east = originals->row[x + 1],
                north = originals->above[x], south = originals->below[x];
    const int contrast = larger(larger(difference(pixel, west), difference(pixel, east)),
                                larger(difference(pixel, north), difference(pixel, south)));
    if ((pixel == west && pixel == east) || (pixel == north && pixel == south)) return contrast == 1;
    const int share = contrast * 255 / band->maximum;
    return clamp(band->bound * (8 + share) / 32, 1, band->bound);
}

ALWAYS_INLINE int objects(Match match, const Pixel *at, Pixel pixel) {
    return match.score && at[-match.distance] != pixel;
}

ALWAYS_INLINE int grade_of(Match match) { return (match.score > 0) + (match.score > 7) + (match.score > 63); }

enum { RUN_WEIGHT_BITS = 11 }; /* below a logit's */
enum { FAR_SHIFT = 2 };        /* in a trend, of what the farther marks have in common */

/* What the short path remembers from row to row. */
typedef struct {
    uint8_t *trends; /* for each column, what the marks above it have in common */
    int rows_since_break;
} Runs;

static void find_trends(uint8_t *RESTRICT trends, const uint8_t *above, const uint8_t *higher, int width) {
    for (int x = 0; x < width; x++) {
        const int near = above[x - 1] & above[x] & above[x + 1] & above[x + 2] & higher[x] & higher[x + 1];
        const int far = above[x - 2] & above[x + 3] & higher[x - 1] & higher[x + 2] & higher[x + 3];
        trends[x] = (uint8_t)((near & LIKENESS) | (far & LIKENESS) << FAR_SHIFT);
    }
}

static void code_row(Band *band, Runs *runs, const Originals *originals, ptrdiff_t start, int width) {
    Mixer *const mixer = &band->mixer;
    const ptrdiff_t stride = band->stride;
    Pixel *const row = band->pixels + start;
    uint8_t *const marks = band->marks + start;
    RunWeights *const weights = &mixer->weights.runs;
    int length = 0, breaks = 0;
    const int calm = smaller(bit_length(runs->rows_since_break++), CALMS - 1);
    find_trends(runs->trends, marks - stride, marks - 2 * stride, width);
    for (int i = 1; i <= MARGIN; i++) row[-i] = row[-stride];

    for (int x = 0; x < width; x++) {
        Pixel *const at = row + x;
        Column *const column = band->columns + x;
        const int trend = runs->trends[x] & marks[x - 1] & marks[x - 2] & LIKENESS;
        Pixel pixel = trend & AS_WEST ? at[-1] : at[-stride];
        const int is_in_run = trend && !objects(band->match, at, pixel) && !objects(column->match, at, pixel);
        int goes_on = 0, outcome = BY_FIRST_PROPOSAL;
        if (is_in_run) {
            const int age = smaller(bit_length(length++), AGES - 1);
            int32_t *const by_trend = &weights->by_trend[trend][runs->trends[x] >> FAR_SHIFT][age];
            int32_t *const by_matches =
                &weights->by_matches[trend][grade_of(band->match)][grade_of(column->match)][breaks > 0];
            int32_t *const by_calm = &weights->by_calm[calm][breaks][age / 2];
            const int32_t sum =
                wrapping_add(wrapping_add(*by_trend, *by_matches), wrapping_add(*by_calm, column->run_bias));
            const int probability = squash(mixer, sum >> RUN_WEIGHT_BITS);
            goes_on = code_answer(
                mixer, probability,
                originals && (pixel == originals->row[x] ||
                              serves(band, pixel, originals->row[x], slack_at(band, originals, x))));
            const int32_t error = (goes_on << 16) - probability;
            *by_trend = wrapping_add(*by_trend, error);
            *by_matches = wrapping_add(*by_matches, error);
            *by_calm = wrapping_add(*by_calm, error);
            column->run_bias = wrapping_add(column->run_bias, error * 8);
            if (!goes_on) {
                breaks = smaller(breaks + 1, MOST_BREAKS);
                runs->rows_since_break = 0;
            }
        }
        if (!goes_on) {
            Site site;
            site.at = at;
            site.x = x;
            site.refused[0] = pixel;
            site.wanted = originals ? originals->row[x] : 0;
            site.slack = originals ? slack_at(band, originals, x) : 0;
            pixel = isth_code_by_proposals(band, &site, is_in_run, &outcome);
            length = 0;
        }
        *at = pixel;
        marks[x] = (uint8_t)((pixel == at[-1]) * AS_WEST | (pixel == at[-stride]) * AS_NORTH |
                             outcome << OUTCOME_SHIFT);
    }
    for (int i = 0; i < MARGIN; i++) row[width + i] = row[width - 1];
}

int isth_code_band(const Context *context, Band *band, const Picture *rows) {
    const int width = rows->width, is_encoding = band->mixer.encoder != NULL;
    Runs runs = {isth_allocate(context, (uint64_t)width, 1), 0};
    Pixel *lines = isth_allocate(context, 3 * (uint64_t)(width + 2), sizeof *lines);
    if (has_failed(context)) return 0;
    Originals originals = {lines + 1, lines + width + 3, lines + 2 * width + 5};
    if (is_encoding) {
        load_row(originals.row, rows, 0);
        load_row(originals.below, rows, 0);
    }
    for (int y = 0; y < rows->height; y++) {
        const ptrdiff_t start = (y + MARGIN) * band->stride + MARGIN;
        if (!isth_may_go_on(context)) return 0;
        if (is_encoding) {
            originals = (Originals){originals.row, originals.below, originals.above};
            load_row(originals.below, rows, smaller(y + 1, rows->height - 1));
        }
        code_row(band, &runs, is_encoding ? &originals : NULL, start, width);
        if (!is_encoding) store_row(band->pixels + start, rows, y);
    }
    return 1;
}

uint64_t isth_band_memory(int width, int height) {
    const uint64_t stride = (uint64_t)width + 2 * MARGIN, area = stride * (uint64_t)(height + MARGIN);
    const uint64_t tables = sizeof(Band) + (sizeof(uint32_t) << COUNTER_BITS) + (sizeof(Slot) << SLOT_BITS);
    return tables + area * (sizeof(Pixel) + 1) + stride * (sizeof(Column) + 1 + 3 * sizeof(Pixel));
}
