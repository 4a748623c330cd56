#include "reversible/png_rows.h"

#include <stdlib.h>
#include <string.h>

#include "reversible/packed_samples.h"

enum { NO_FILTER, SUB, UP, AVERAGE, PAETH };
enum { MARGIN = 8 }; /* zeros before a row, for the pixel to the left of its first */

typedef struct {
    int left, top, across, down;
} Pass;

static const Pass WHOLE = {0, 0, 1, 1};
static const Pass ADAM7[7] = {{0, 0, 8, 8}, {4, 0, 8, 8}, {0, 4, 4, 8}, {2, 0, 4, 4},
                              {0, 2, 2, 4}, {1, 0, 2, 2}, {0, 1, 1, 2}};

static int pass_count(const PngLayout *layout) { return layout->is_interlaced ? 7 : 1; }

static Pass pass_of(const PngLayout *layout, int index) {
    return layout->is_interlaced ? ADAM7[index] : WHOLE;
}

static int columns_of(const PngLayout *layout, Pass pass) {
    return divide_up(layout->width - pass.left, pass.across);
}

static int row_size(const PngLayout *layout, int columns) {
    return divide_up(columns * layout->bands * layout->bits, 8);
}

uint64_t isth_png_rows_size(const PngLayout *layout) {
    uint64_t size = 0;
    for (int i = 0; i < pass_count(layout); i++) {
        const Pass pass = pass_of(layout, i);
        const int columns = columns_of(layout, pass), rows = divide_up(layout->height - pass.top, pass.down);
        if (columns) size += (uint64_t)rows * (uint64_t)(1 + row_size(layout, columns));
    }
    return size;
}

uint64_t isth_png_rows_memory(const PngLayout *layout) {
    return 2 * (uint64_t)(MARGIN + row_size(layout, layout->width));
}

/* ---- Filters ---- */

ALWAYS_INLINE int predict(int filter, int left, int above, int corner) {
    switch (filter) {
    case SUB: return left;
    case UP: return above;
    case AVERAGE: return (left + above) / 2;
    case PAETH: {
        const int from_left = abs(above - corner), from_above = abs(left - corner);
        const int from_corner = abs(left + above - 2 * corner);
        const int other = from_above <= from_corner ? above : corner;
        return from_left <= smaller(from_above, from_corner) ? left : other;
    }
    default: return 0;
    }
}

typedef struct {
    uint8_t *plain, *above; /* each after its margin */
    int size, pixel_size;
} Rows;

ALWAYS_INLINE void apply_one(int filter, const uint8_t *RESTRICT plain, const uint8_t *RESTRICT above,
                             int size, int back, uint8_t *RESTRICT filtered) {
    for (ptrdiff_t i = 0; i < size; i++)
        filtered[i] = (uint8_t)(plain[i] - predict(filter, plain[i - back], above[i], above[i - back]));
}

/* A loop for each filter, so that each vectorises. */
static void apply_filter(int filter, Rows rows, uint8_t *filtered) {
    switch (filter) {
    case SUB: apply_one(SUB, rows.plain, rows.above, rows.size, rows.pixel_size, filtered); break;
    case UP: apply_one(UP, rows.plain, rows.above, rows.size, rows.pixel_size, filtered); break;
    case AVERAGE: apply_one(AVERAGE, rows.plain, rows.above, rows.size, rows.pixel_size, filtered); break;
    case PAETH: apply_one(PAETH, rows.plain, rows.above, rows.size, rows.pixel_size, filtered); break;
    default: memcpy(filtered, rows.plain, (size_t)rows.size);
    }
}

static void undo_filter(int filter, Rows rows, const uint8_t *filtered) {
    const ptrdiff_t back = rows.pixel_size;
    for (ptrdiff_t i = 0; i < rows.size; i++)
        rows.plain[i] = (uint8_t)(filtered[i] +
                                  predict(filter, rows.plain[i - back], rows.above[i], rows.above[i - back]));
}

/* ---- Samples ---- */

/* Where the pixels of one of the PNG's rows lie in the upright picture. */
typedef struct {
    uint8_t *first;
    ptrdiff_t step;
    int count;
} Line;

static Line line_of(const PngLayout *layout, const Picture *picture, Pass pass, int y) {
    const int orientation = layout->orientation;
    const int reverses_x = orientation == 2 || orientation == 3 || orientation >= 7;
    const int reverses_y = orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7;
    const ptrdiff_t pixel_size = picture->channels * sample_size(picture);
    const ptrdiff_t x_step = is_sideways(orientation) ? picture->stride : pixel_size;
    const ptrdiff_t y_step = is_sideways(orientation) ? pixel_size : picture->stride;
    const ptrdiff_t first = (reverses_x ? layout->width - 1 - pass.left : pass.left) * x_step +
                            (reverses_y ? layout->height - 1 - y : y) * y_step;
    return (Line){(uint8_t *)picture->samples + first, (reverses_x ? -x_step : x_step) * pass.across,
                  columns_of(layout, pass)};
}

/* Grey of under 8 bits is spread over 0 to 255, as viewers show it. */
static int spread_of(const PngLayout *layout) {
    return layout->bits < 8 && !layout->is_indexed ? 255 / ((1 << layout->bits) - 1) : 1;
}

static int is_as_packed(const PngLayout *layout, const Picture *picture, Line line) {
    return layout->bits == 8 && picture->channels == layout->bands && line.step == layout->bands;
}

static void unpack_row(const PngLayout *layout, const uint8_t *row, const Picture *picture, Line line) {
    if (is_as_packed(layout, picture, line)) {
        memcpy(line.first, row, (size_t)(line.count * layout->bands));
        return;
    }
    const int spread = spread_of(layout);
    for (int x = 0; x < line.count; x++)
        for (int band = 0; band < layout->bands; band++) {
            const uint64_t value = load_packed(row, (size_t)(x * layout->bands + band), layout->bits, 1);
            set_sample(picture, line.first + x * line.step, band, (int)value * spread);
        }
}

static void pack_row(const PngLayout *layout, const Picture *picture, Line line, uint8_t *row) {
    if (is_as_packed(layout, picture, line)) {
        memcpy(row, line.first, (size_t)(line.count * layout->bands));
        return;
    }
    /* The low bits of a spread sample are the sample. */
    for (int x = 0; x < line.count; x++)
        for (int band = 0; band < layout->bands; band++) {
            const int value = sample_at(picture, line.first + x * line.step, band);
            store_packed(row, (size_t)(x * layout->bands + band), layout->bits, 1, (uint64_t)value);
        }
}

/* ---- The walk ---- */

typedef struct {
    int filters; /* of the last four rows, three bits each */
    int padding; /* of the last row */
} History;

static int code_padding(Mixer *mixer, History *history, Rows rows, int unused_bits) {
    uint8_t *last = rows.plain + rows.size - 1;
    const int mask = (1 << unused_bits) - 1;
    history->padding = isth_code_field(mixer, FIELD_ROW_PADDING, history->padding, *last & mask);
    *last = (uint8_t)((*last & ~mask) | history->padding);
    return history->padding <= mask;
}

static int code_filter(Mixer *mixer, History *history, Rows rows, int is_first, int filter) {
    const int kind = is_first ? 2 : !memcmp(rows.plain, rows.above, (size_t)rows.size);
    const int filters = history->filters;
    const Question question = {
        .topic = ASK_FILTER,
        .set = kind,
        .contexts = {0, (uint32_t)kind, (uint32_t)filters & 7, pair(kind, filters & 7),
                     pair(kind, filters & 63), pair(kind, filters & 511), pair(kind, filters)}};
    filter = isth_code_number(mixer, &question, filter);
    history->filters = (8 * filters + filter % 8) & 4095;
    return filter;
}

static int code_row(Mixer *mixer, History *history, const PngLayout *layout, const Picture *picture,
                    Line line, Rows rows, int is_first, uint8_t *text) {
    if (mixer->encoder) {
        undo_filter(text[0], rows, text + 1);
        unpack_row(layout, rows.plain, picture, line);
    } else {
        pack_row(layout, picture, line, rows.plain);
    }
    const int unused_bits = 8 * rows.size - line.count * layout->bands * layout->bits;
    if (unused_bits && !code_padding(mixer, history, rows, unused_bits)) return 0;
    const int filter = code_filter(mixer, history, rows, is_first, mixer->encoder ? text[0] : 0);
    if (filter > PAETH) return 0;
    if (mixer->encoder) return 1;
    text[0] = (uint8_t)filter;
    apply_filter(filter, rows, text + 1);
    return 1;
}

int isth_code_png_rows(const Context *context, Mixer *mixer, const PngLayout *layout, const Picture *picture,
                       uint8_t *text) {
    const size_t room = (size_t)isth_png_rows_memory(layout) / 2;
    uint8_t *buffer = isth_allocate(context, 2, room);
    if (!buffer) return 0;
    History history = {0};
    for (int i = 0; i < pass_count(layout); i++) {
        const Pass pass = pass_of(layout, i);
        memset(buffer, 0, 2 * room);
        Rows rows = {buffer + MARGIN, buffer + room + MARGIN, row_size(layout, columns_of(layout, pass)),
                     row_size(layout, 1)};
        for (int y = pass.top; rows.size && y < layout->height; y += pass.down) {
            const Line line = line_of(layout, picture, pass, y);
            if (!isth_may_go_on(context)) return 0;
            if (!code_row(mixer, &history, layout, picture, line, rows, y == pass.top, text)) return 0;
            text += 1 + rows.size;
            rows = (Rows){rows.above, rows.plain, rows.size, rows.pixel_size};
        }
    }
    release(context, buffer);
    return 1;
}
