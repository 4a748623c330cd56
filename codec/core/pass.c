/* One row of one pass: from the head's predictions to symbols, samples and news. */
#include <string.h>

#include "coder.h"

enum { LARGEST_NEWS = 16 };

/* In stream order: cell by cell, and within a cell the slots whose colour the picture has. */
typedef struct {
    TrellisNode *nodes;
    int32_t *values; /* residuals, then symbols, then points */
    int16_t *grids;
    uint8_t *classes;
    int count;
} Row;

size_t pass_scratch_size(const Pass *pass, int cells) {
    return (size_t)cells * (size_t)pass->slot_count * (sizeof(TrellisNode) + sizeof(int32_t) + sizeof(int16_t) + 1);
}

static Row lay_out(void *scratch, int count) {
    Row row = {.nodes = scratch, .count = count};
    row.values = (int32_t *)(row.nodes + count);
    row.grids = (int16_t *)(row.values + count);
    row.classes = (uint8_t *)(row.grids + count);
    return row;
}

static void encode_row(Coder *coder, RangeEncoder *stream, const Row row) {
    const int quiet = coder->quiet;
    trellis_search(row.values, row.classes, row.count, coder->costs, quiet, row.nodes);
    RangeEncoder encoder = *stream; /* a copy: neighbouring streams share cache lines across threads */
    for (int i = 0, state = 0; i < row.count; i++) {
        const int scale_class = row.classes[i], quantiser = trellis_quantiser(state, scale_class, quiet);
        const int table = quantiser * SCALE_CLASSES + scale_class;
        const int32_t symbol = row.values[i];
        range_encode(&encoder, coder->tables + table, symbol);
        if (coder->counts) count_symbol(coder, table, symbol);
        row.values[i] = trellis_point(symbol, quantiser);
        state = trellis_advance(state, symbol, scale_class, quiet);
    }
    *stream = encoder;
}

static void decode_row(const Coder *coder, RangeDecoder *stream, const Row row) {
    const int quiet = coder->quiet;
    RangeDecoder decoder = *stream;
    for (int i = 0, state = 0; i < row.count; i++) {
        const int scale_class = row.classes[i], quantiser = trellis_quantiser(state, scale_class, quiet);
        int32_t symbol = range_decode(&decoder, coder->tables + quantiser * SCALE_CLASSES + scale_class);
        symbol = clamp(symbol, -MAX_SYMBOL, MAX_SYMBOL);
        row.values[i] = trellis_point(symbol, quantiser);
        state = trellis_advance(state, symbol, scale_class, quiet);
    }
    *stream = decoder;
}

void code_pass_row(Coder *coder, const Pass *pass, const Planes *planes, int y, const int16_t *head,
                   int head_stride, int16_t *news, void *scratch) {
    const int slots = pass->slot_count, shift = pass->shift, cells = planes->width / 4;
    const int32_t mean_unit = 1 << (shift + SAMPLE_BITS - ACTIVATION_BITS);
    const int32_t class_offset = shift * coder->classes_per_shift;
    const int16_t *scale_classes = coder->scale_classes, *grid_classes = coder->grid_classes, *grids = coder->grids;

    int32_t *samples[CELL_SLOTS];
    int columns[CELL_SLOTS], present = 0;
    for (int column = 0; column < slots; column++)
        if ((samples[present] = slot_row(planes, 4, pass->slots[column], y)) != NULL) columns[present++] = column;
    if (present < slots) memset(news, 0, (size_t)cells * 2 * (size_t)slots * sizeof *news);
    const Row row = lay_out(scratch, cells * present);

    for (int k = 0; k < present; k++) {
        const int16_t *predicted = head + columns[k];
        for (ptrdiff_t i = k; i < row.count; i += present, predicted += head_stride) {
            const int scale = clamp(predicted[slots] - HEAD_FLOOR, 0, SCALE_ENTRIES - 1);
            const int grid = clamp(predicted[2 * slots] - HEAD_FLOOR, 0, GRID_ENTRIES - 1);
            const int32_t scale_class = round_shift(scale_classes[scale] - grid_classes[grid] + class_offset, CLASS_BITS);
            row.classes[i] = (uint8_t)clamp(scale_class, 0, SCALE_CLASSES - 1);
            row.grids[i] = grids[grid];
        }
    }

    const int rows = planes->height / 4, stream = ((y + 1) * coder->stream_count - 1) / rows;
    if (coder->costs) {
        for (int k = 0; k < present; k++)
            for (ptrdiff_t x = 0, i = k; x < cells; x++, i += present) {
                const int32_t mean = head[x * head_stride + columns[k]] * mean_unit;
                const int64_t residual = ((int64_t)samples[k][2 * x] - mean) * (1 << GRID_BITS) / row.grids[i];
                row.values[i] = (int32_t)(residual > MAX_RESIDUAL ? MAX_RESIDUAL : residual < -MAX_RESIDUAL ? -MAX_RESIDUAL : residual);
            }
        encode_row(coder, coder->encoders + stream, row);
    } else {
        decode_row(coder, coder->decoders + stream, row);
    }

    for (int k = 0; k < present; k++) {
        const int16_t *mean = head + columns[k];
        int16_t *told = news + columns[k];
        int32_t *sample = samples[k];
        for (ptrdiff_t i = k; i < row.count; i += present, mean += head_stride, told += 2 * slots, sample += 2) {
            const int32_t point = row.values[i], size = abs(point);
            const int64_t offset = ((int64_t)point * row.grids[i] + 8) >> (GRID_BITS - SAMPLE_BITS);
            *sample = wrapping_add(*mean * mean_unit, (int32_t)offset);
            told[0] = saturate(round_shift(*sample, shift + 2));
            told[slots] = (int16_t)((size < LARGEST_NEWS ? size : LARGEST_NEWS) << (ACTIVATION_BITS - 2));
        }
    }
}
