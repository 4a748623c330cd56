/* One row of one pass: from the head's predictions to symbols, samples and news.
 *
 * Most symbols are zero. So every sample first takes its mean, and only the others are visited again. */
#include <string.h>

#include "coder.h"

enum { LARGEST_NEWS = 16 };

typedef struct {
    int32_t index, point;
} Nonzero;

/* Arrays in stream order: cell by cell, and within a cell the slots whose colour the picture has. */
typedef struct {
    int cells, present, count;
    int columns[CELL_SLOTS]; /* of the head and the news, for each present slot */
    int32_t *samples[CELL_SLOTS];
    const int16_t *means, *scales, *grids; /* the head's three parts */
    ptrdiff_t head_stride;
    int32_t mean_unit;
    TrellisNode *nodes;
    Nonzero *nonzeros;
    int32_t *values, *wanted;
    uint8_t *classes;
} Row;

size_t pass_scratch_size(const Pass *pass, int cells) {
    return (size_t)cells * (size_t)pass->slot_count *
           (sizeof(TrellisNode) + sizeof(Nonzero) + 2 * sizeof(int32_t) + 1);
}

static void classify(const Coder *coder, const Row *row, int shift) {
    const int16_t *scale_classes = coder->scale_classes, *grid_classes = coder->grid_classes;
    const ptrdiff_t stride = row->head_stride, present = row->present, count = row->count;
    int32_t *RESTRICT exact = row->values;
    for (int k = 0; k < present; k++) {
        const int16_t *scales = row->scales + row->columns[k], *grids = row->grids + row->columns[k];
        for (ptrdiff_t i = k, at = 0; i < count; i += present, at += stride)
            exact[i] = scale_classes[scales[at]] - grid_classes[grids[at]];
    }
    uint8_t *RESTRICT classes = row->classes;
    const int32_t offset = shift * coder->classes_per_shift;
    for (ptrdiff_t i = 0; i < count; i++) {
        int16_t nearest = (int16_t)round_shift(exact[i] + offset, CLASS_BITS); /* below 2^13 */
        nearest = nearest < 0 ? 0 : nearest;
        classes[i] = (uint8_t)(nearest < SCALE_CLASSES ? nearest : SCALE_CLASSES - 1);
    }
}

/* In grid units. One within a unit of zero in a quiet class always becomes zero, and skips the division. */
static void find_residuals(const Coder *coder, const Row *row) {
    const ptrdiff_t stride = row->head_stride, present = row->present, count = row->count;
    const int32_t mean_unit = row->mean_unit, quiet = coder->quiet;
    for (int k = 0; k < present; k++) {
        const int16_t *means = row->means + row->columns[k], *grids = row->grids + row->columns[k];
        const int32_t *sample = row->samples[k];
        for (ptrdiff_t i = k, at = 0; i < count; i += present, at += stride, sample += 2) {
            const int64_t difference = (int64_t)*sample - means[at] * mean_unit,
                          grid = coder->grids[grids[at]];
            int64_t residual = 0;
            row->wanted[i] = *sample;
            if (row->classes[i] >= quiet || llabs(difference) << (GRID_BITS - RESIDUAL_BITS) > grid)
                residual = difference * (1 << GRID_BITS) / grid;
            residual = residual < -MAX_RESIDUAL ? -MAX_RESIDUAL : residual;
            row->values[i] = (int32_t)(residual > MAX_RESIDUAL ? MAX_RESIDUAL : residual);
        }
    }
}

/* These two return the end of the row's nonzeros. They work on copies of the stream, which then stay in
 * registers, and off the cache lines that other threads' streams share. */
static Nonzero *encode_row(const Coder *coder, RangeEncoder *stream, const Row *row) {
    const int quiet = coder->quiet, count = row->count;
    find_residuals(coder, row);
    trellis_search(row->values, row->classes, count, coder->costs, quiet, row->nodes);
    RangeEncoder encoder = *stream;
    Nonzero *nonzero = row->nonzeros;
    for (int i = 0, state = 0; i < count; i++) {
        const int scale_class = row->classes[i], quantiser = trellis_quantiser(state, scale_class, quiet);
        const int table = quantiser * SCALE_CLASSES + scale_class;
        const int32_t symbol = row->values[i];
        range_encode(&encoder, coder->tables + table, symbol);
        if (coder->counts) count_symbol(coder, table, symbol);
        *nonzero = (Nonzero){i, trellis_point(symbol, quantiser)};
        nonzero += symbol != 0;
        state = trellis_advance(state, symbol, scale_class, quiet);
    }
    *stream = encoder;
    return nonzero;
}

static Nonzero *decode_row(const Coder *coder, RangeDecoder *stream, const Row *row) {
    const int quiet = coder->quiet, count = row->count;
    const uint8_t *classes = row->classes;
    RangeDecoder decoder = *stream;
    Nonzero *nonzero = row->nonzeros;
    for (int i = 0, state = 0; i < count; i++) {
        const ZeroStep *zero = &coder->zero_steps[state][classes[i]];
        const uint64_t start = decoder.range * zero->from >> TABLE_PRECISION;
        const uint64_t end = decoder.range * zero->to >> TABLE_PRECISION;
        if (RANGE_UNLIKELY(decoder.distance - start >= end - start)) {
            const int quantiser = trellis_quantiser(state, classes[i], quiet);
            int32_t symbol = range_decode(&decoder, coder->tables + quantiser * SCALE_CLASSES + classes[i]);
            symbol = clamp(symbol, -MAX_SYMBOL, MAX_SYMBOL);
            *nonzero++ = (Nonzero){i, trellis_point(symbol, quantiser)};
            state = trellis_advance(state, symbol, classes[i], quiet);
        } else {
            range_decoder_step(&decoder, start, end);
            state = zero->next_state;
        }
    }
    *stream = decoder;
    return nonzero;
}

void prepare_zero_steps(Coder *coder) {
    for (int state = 0; state < TRELLIS_STATES; state++)
        for (int scale_class = 0; scale_class < SCALE_CLASSES; scale_class++) {
            const int quantiser = trellis_quantiser(state, scale_class, coder->quiet);
            const RangeTable *table = coder->tables + quantiser * SCALE_CLASSES + scale_class;
            const int32_t *cdf = table->cdf - table->offset;
            const int next_state = trellis_advance(state, 0, scale_class, coder->quiet);
            coder->zero_steps[state][scale_class] =
                (ZeroStep){(uint16_t)cdf[0], (uint16_t)cdf[1], next_state};
        }
}

static void reconstruct(const Coder *coder, const Row *row, const Pass *pass, const Nonzero *end,
                        int16_t *news) {
    const ptrdiff_t stride = row->head_stride, slots = pass->slot_count, cells = row->cells;
    const int32_t mean_unit = row->mean_unit;
    memset(news, 0, (size_t)(cells * 2 * slots) * sizeof *news);
    for (int k = 0; k < row->present; k++) {
        const int16_t *mean = row->means + row->columns[k];
        int16_t *told = news + row->columns[k];
        for (int32_t *sample = row->samples[k], *stop = sample + 2 * cells - 1; sample < stop; sample += 2) {
            const int32_t value = *mean;
            *sample = value * mean_unit;
            *told = (int16_t)round_shift(value, 1); /* the formula below, for a point of zero */
            mean += stride, told += 2 * slots;
        }
    }
    for (const Nonzero *nonzero = row->nonzeros; nonzero < end; nonzero++) {
        const ptrdiff_t x = nonzero->index / row->present, k = nonzero->index % row->present;
        const int64_t grid = coder->grids[row->grids[x * stride + row->columns[k]]];
        const int32_t size = abs(nonzero->point);
        int32_t *sample = row->samples[k] + 2 * x;
        int16_t *told = news + 2 * slots * x + row->columns[k];
        *sample = wrapping_add(*sample, (int32_t)((nonzero->point * grid + 8) >> (GRID_BITS - SAMPLE_BITS)));
        told[0] = saturate(round_shift(*sample, pass->shift + 2));
        told[slots] = (int16_t)((size < LARGEST_NEWS ? size : LARGEST_NEWS) << (ACTIVATION_BITS - 2));
    }
}

static uint64_t squared_error(const Row *row) {
    uint64_t total = 0;
    for (int k = 0; k < row->present; k++)
        for (ptrdiff_t x = 0; x < row->cells; x++) {
            const int64_t error = (int64_t)row->wanted[x * row->present + k] - row->samples[k][2 * x];
            total += (uint64_t)error * (uint64_t)error;
        }
    return total >> SAMPLE_BITS;
}

void code_pass_row(Coder *coder, const Pass *pass, const Planes *planes, int y, const int16_t *head,
                   int head_stride, int16_t *news, void *scratch) {
    Row row;
    row.cells = planes->width / 4, row.present = 0;
    for (int column = 0; column < pass->slot_count; column++)
        if ((row.samples[row.present] = slot_row(planes, 4, pass->slots[column], y)) != NULL)
            row.columns[row.present++] = column;
    row.count = row.cells * row.present;
    row.means = head, row.scales = head + pass->slot_count, row.grids = head + 2 * pass->slot_count;
    row.head_stride = head_stride;
    row.mean_unit = 1 << (pass->shift + SAMPLE_BITS - ACTIVATION_BITS);
    row.nodes = scratch;
    row.nonzeros = (Nonzero *)(row.nodes + row.count);
    row.values = (int32_t *)(row.nonzeros + row.count);
    row.wanted = row.values + row.count;
    row.classes = (uint8_t *)(row.wanted + row.count);

    classify(coder, &row, pass->shift);
    const int stream = ((y + 1) * coder->stream_count - 1) / (planes->height / 4);
    const Nonzero *end = coder->costs ? encode_row(coder, coder->encoders + stream, &row)
                                      : decode_row(coder, coder->decoders + stream, &row);
    reconstruct(coder, &row, pass, end, news);
    if (coder->costs) coder->errors[stream] += squared_error(&row);
}
