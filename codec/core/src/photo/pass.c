/* One row of one pass: from the head's predictions to symbols, samples and news.
 *
 * Most symbols are zero, and most of those are silent: so sure to be zero that one flag stands for them
 * all. So every sample first takes its prediction, and only the others are visited again. */
#include <stdlib.h>
#include <string.h>

#include "photo/coder.h"

enum {
    LARGEST_NEWS = 16,
    FEWEST_LINES = 8,          /* that a transposition is quick for */
    FLAG_TABLE = SCALE_CLASSES /* the odd quantiser's class 0, which a silent class never takes */
};

typedef struct {
    int32_t index, point;
} Nonzero;

typedef struct {
    const Pass *pass;
    int cells, present, count;
    int columns[CELL_SLOTS];      /* those of the slots whose colour the picture has */
    int32_t *samples[CELL_SLOTS]; /* for each column */
    ptrdiff_t plane;
    const int16_t *means, *scales, *grids; /* the head's parts */
    ptrdiff_t head_stride;
    int16_t *news;
    /* `count` of each, in stream order: cell by cell, and within a cell the present columns. */
    uint8_t *classes;
    int32_t *differences; /* the encoder's samples less their predictions */
    int32_t *symbols;     /* what it makes of them */
    /* Room for `count` of each. */
    int32_t *indices, *values;
    uint8_t *marks;
    Nonzero *nonzeros;
    TrellisNode *nodes;
    int16_t *lines; /* see predict */
} Row;

size_t isth_pass_scratch_size(const Pass *pass, int cells) {
    return (size_t)cells * (size_t)(pass->slot_count + FEWEST_LINES) *
           (sizeof(TrellisNode) + sizeof(Nonzero) + 4 * sizeof(int32_t) + 2 + 4 * sizeof(int16_t));
}

static void classify(const Tables *tables, const Row *row) {
    const int16_t *scale_classes = tables->scale_classes, *grid_classes = tables->grid_classes;
    const ptrdiff_t present = row->present, slots = row->pass->slot_count;
    int32_t *RESTRICT exact = row->values;
    const int16_t *scales = row->scales;
    for (int left = row->cells; left; left--, scales += row->head_stride, exact += present) {
        ptrdiff_t k = 0;
        for (; present == slots && k + 3 <= present; k += 3)
            for (ptrdiff_t i = k; i < k + 3; i++)
                exact[i] = scale_classes[scales[i]] - grid_classes[scales[slots + i]];
        for (; k < present; k++)
            exact[k] = scale_classes[scales[row->columns[k]]] - grid_classes[scales[slots + row->columns[k]]];
    }
    const int32_t *values = row->values, offset = row->pass->shift * tables->classes_per_shift;
    uint8_t *RESTRICT classes = row->classes;
    for (ptrdiff_t i = 0, count = row->count; i < count; i++) {
        int16_t nearest = (int16_t)round_shift(values[i] + offset, CLASS_BITS); /* below 2^13 */
        nearest = nearest < 0 ? 0 : nearest;
        classes[i] = (uint8_t)(nearest < SCALE_CLASSES ? nearest : SCALE_CLASSES - 1);
    }
}

/* Fills in the samples and news as they are for symbols of zero. The arithmetic is done on lines, one for
 * each slot, which vectorises. */
static void predict(const Kernels *kernels, const Row *row, int is_encoding) {
    const Pass *pass = row->pass;
    const ptrdiff_t cells = row->cells, present = row->present;
    const int slots = pass->slot_count, head_width = 3 * slots + HEAD_SLOPES;
    const int first_lines = smaller(larger(slots, FEWEST_LINES), head_width),
              last_lines = smaller(FEWEST_LINES, head_width);
    int16_t *means = row->lines, *last = means + first_lines * cells, *news = last + last_lines * cells;
    kernels->transpose(means, cells, row->means, row->head_stride, row->cells, first_lines);
    if (pass->has_guides)
        kernels->transpose(last, cells, row->means + head_width - last_lines, row->head_stride, row->cells,
                           last_lines);
    if (present < slots || slots < FEWEST_LINES) memset(news, 0, (size_t)(2 * slots * cells) * sizeof *news);
    for (int k = 0; k < present; k++) {
        const int column = row->columns[k], colour = pass->slots[column] % 3;
        int32_t *samples = row->samples[column], *differences = row->differences + k;
        SlotRow slot = {samples,
                        means + column * cells,
                        {NULL},
                        {NULL},
                        news + column * cells,
                        pass->guides[column],
                        pass->shift,
                        row->cells};
        for (int i = 0; i < slot.guide_count; i++) {
            slot.guides[i] = samples + (i - colour) * row->plane;
            slot.slopes[i] = news - (HEAD_SLOPES + 1 - colour - i) * cells;
        }
        for (ptrdiff_t x = 0; is_encoding && x < cells; x++) differences[x * present] = samples[2 * x];
        kernels->predict(&slot);
        for (ptrdiff_t x = 0; is_encoding && x < cells; x++)
            differences[x * present] =
                (int32_t)((uint32_t)differences[x * present] - (uint32_t)samples[2 * x]);
    }
    if (slots >= FEWEST_LINES) memset(row->news, 0, (size_t)(2 * slots * cells) * sizeof *news);
    kernels->transpose(row->news, 2 * slots, news, cells, slots < FEWEST_LINES ? 2 * slots : slots,
                       row->cells);
}

/* Lists the indices of the keys that are at least `least`, and returns how many there are. */
static int list_indices(const Row *row, const uint8_t *keys, int least) {
    int32_t *const start = row->indices, *RESTRICT end = start;
    const int count = row->count;
    int i = 0;
    for (uint64_t eight, ones = UINT64_MAX / 255; i + 8 <= count; i += 8) {
        memcpy(&eight, keys + i, sizeof eight); /* keys are below 128, so these sums carry nothing over */
        if (!((eight + (uint64_t)(128 - least) * ones) & 128 * ones)) continue;
        for (int j = i; j < i + 8; j++) *end = j, end += keys[j] >= least;
    }
    for (; i < count; i++) *end = i, end += keys[i] >= least;
    return (int)(end - start);
}

/* Fills in `symbols`, and returns whether any silent one is not zero. */
static int quantise(const Kernels *kernels, const Coder *coder, const Row *row) {
    const ptrdiff_t stride = row->head_stride, present = row->present, count = row->count;
    const int quiet = coder->tables->quiet, silent = coder->tables->silent;
    const int32_t *differences = row->differences, *indices = row->indices;
    const uint8_t *classes = row->classes;
    int32_t *RESTRICT grids = row->symbols, *values = row->values;
    for (int k = 0; k < present; k++) {
        const int16_t *head = row->grids + row->columns[k], *curve = coder->tables->grids;
        for (ptrdiff_t i = k; i < count; i += present, head += stride) grids[i] = curve[*head];
    }
    uint8_t *RESTRICT marks = row->marks;
    for (ptrdiff_t i = 0; i < count; i++) { /* a quiet symbol within a grid unit of zero is always zero */
        const int32_t unit = grids[i] >> (GRID_BITS - SAMPLE_BITS);
        marks[i] = (uint8_t)((classes[i] >= quiet) | (differences[i] > unit) | (differences[i] < -unit));
    }
    const int searched = list_indices(row, marks, 1);
    for (int i = 0; i < searched; i++) {
        const int64_t residual = (int64_t)differences[indices[i]] * (1 << GRID_BITS) / grids[indices[i]];
        values[i] = (int32_t)(residual < -MAX_RESIDUAL  ? -MAX_RESIDUAL
                              : residual > MAX_RESIDUAL ? MAX_RESIDUAL
                                                        : residual);
        marks[i] = classes[indices[i]];
    }
    isth_trellis_search(kernels, values, marks, searched, coder->costs, quiet, row->nodes);
    int32_t *symbols = memset(grids, 0, (size_t)count * sizeof *symbols);
    int breaks_silence = 0;
    for (int i = 0; i < searched; i++) {
        symbols[indices[i]] = values[i];
        breaks_silence |= (marks[i] < silent) & (values[i] != 0);
    }
    return breaks_silence;
}

/* These two return the end of the row's nonzeros. They work on copies of the stream, which then stay in
 * registers, and off the cache lines that other threads' streams share. */
static Nonzero *encode_row(const Kernels *kernels, const Coder *coder, RangeEncoder *stream, const Row *row) {
    const int flag = quantise(kernels, coder, row), quiet = coder->tables->quiet;
    const uint8_t *classes = row->classes;
    const int32_t *indices = row->indices, *symbols = row->symbols;
    const int count = list_indices(row, classes, flag ? 0 : coder->tables->silent);
    if (flag || count < row->count) {
        range_encode(stream, coder->tables->ranges + FLAG_TABLE, flag);
        if (coder->counts) count_symbol(coder, FLAG_TABLE, flag);
    }
    RangeEncoder encoder = *stream;
    Nonzero *nonzero = row->nonzeros;
    int state = 0;
    for (const int32_t *index = indices; index < indices + count; index++) {
        const int scale_class = classes[*index], quantiser = trellis_quantiser(state, scale_class, quiet);
        const int table = quantiser * SCALE_CLASSES + scale_class;
        const int32_t symbol = symbols[*index];
        range_encode(&encoder, coder->tables->ranges + table, symbol);
        if (coder->counts) count_symbol(coder, table, symbol);
        *nonzero = (Nonzero){*index, trellis_point(symbol, quantiser)};
        nonzero += symbol != 0;
        state = trellis_advance(state, symbol, scale_class, quiet);
    }
    *stream = encoder;
    return nonzero;
}

static Nonzero *decode_row(const Coder *coder, RangeDecoder *stream, const Row *row) {
    const int quiet = coder->tables->quiet;
    const uint8_t *classes = row->classes;
    const int32_t *indices = row->indices;
    int count = list_indices(row, classes, coder->tables->silent);
    if (count < row->count && range_decode(stream, coder->tables->ranges + FLAG_TABLE))
        count = list_indices(row, classes, 0);
    RangeDecoder decoder = *stream;
    Nonzero *nonzero = row->nonzeros;
    int state = 0;
    for (const int32_t *index = indices; index < indices + count; index++) {
        const int scale_class = classes[*index], quantiser = trellis_quantiser(state, scale_class, quiet);
        const int table = quantiser * SCALE_CLASSES + scale_class;
        const uint64_t start = decoder.range * coder->tables->zeros[table].from >> TABLE_PRECISION;
        const uint64_t end = decoder.range * coder->tables->zeros[table].to >> TABLE_PRECISION;
        if (RANGE_UNLIKELY(decoder.distance - start >= end - start)) {
            const int32_t symbol =
                clamp(range_decode(&decoder, coder->tables->ranges + table), -MAX_SYMBOL, MAX_SYMBOL);
            *nonzero++ = (Nonzero){*index, trellis_point(symbol, quantiser)};
            state = trellis_advance(state, symbol, scale_class, quiet);
        } else {
            range_decoder_step(&decoder, start, end);
            state = trellis_advance(state, 0, scale_class, quiet);
        }
    }
    *stream = decoder;
    return nonzero;
}

static void add_nonzeros(const Coder *coder, const Row *row, const Nonzero *end) {
    const ptrdiff_t slots = row->pass->slot_count;
    for (const Nonzero *nonzero = row->nonzeros; nonzero < end; nonzero++) {
        const ptrdiff_t x = nonzero->index / row->present,
                        column = row->columns[nonzero->index % row->present];
        const int64_t grid = coder->tables->grids[row->grids[x * row->head_stride + column]];
        const int32_t change = (int32_t)((nonzero->point * grid + 8) >> (GRID_BITS - SAMPLE_BITS));
        const int32_t size = abs(nonzero->point);
        int32_t *sample = row->samples[column] + 2 * x;
        int16_t *told = row->news + 2 * slots * x + column;
        *sample = wrapping_add(*sample, change);
        told[0] = saturate(round_shift(*sample, row->pass->shift + 2));
        told[slots] = (int16_t)((size < LARGEST_NEWS ? size : LARGEST_NEWS) << (ACTIVATION_BITS - 2));
        if (coder->costs)
            row->differences[nonzero->index] =
                (int32_t)((uint32_t)row->differences[nonzero->index] - (uint32_t)change);
    }
}

static uint64_t squared_error(const Row *row) {
    uint64_t total = 0;
    for (int i = 0; i < row->count; i++) {
        const uint32_t size =
            row->differences[i] < 0 ? 0 - (uint32_t)row->differences[i] : (uint32_t)row->differences[i];
        total += (uint64_t)size * size;
    }
    return total >> SAMPLE_BITS;
}

void isth_code_pass_row(const Kernels *kernels, const Coder *coder, const Pass *pass, const Planes *planes,
                        int y, Run run, const int16_t *head, int head_stride, int16_t *news, void *scratch) {
    Row row;
    row.pass = pass;
    row.cells = run.count;
    row.plane = plane_size(planes);
    row.present = 0;
    for (int column = 0; column < pass->slot_count; column++) {
        int32_t *samples = slot_row(planes, 4, pass->slots[column], y);
        if (!samples) continue;
        row.samples[column] = samples + 2 * run.first;
        row.columns[row.present++] = column;
    }
    row.count = row.cells * row.present;
    row.means = head;
    row.scales = row.means + pass->slot_count;
    row.grids = row.scales + pass->slot_count;
    row.head_stride = head_stride;
    row.news = news;
    row.nodes = scratch;
    row.nonzeros = (Nonzero *)(row.nodes + row.count);
    row.differences = (int32_t *)(row.nonzeros + row.count);
    row.symbols = row.differences + row.count;
    row.indices = row.symbols + row.count;
    row.values = row.indices + row.count;
    row.classes = (uint8_t *)(row.values + row.count);
    row.marks = row.classes + row.count;
    row.lines = (int16_t *)(row.marks + row.count);

    const int stream = stream_of(coder, planes, y);
    classify(coder->tables, &row);
    predict(kernels, &row, coder->costs != NULL);
    if (coder->costs) {
        add_nonzeros(coder, &row, encode_row(kernels, coder, coder->encoders + stream, &row));
        coder->errors[stream] += squared_error(&row);
    } else {
        add_nonzeros(coder, &row, decode_row(coder, coder->decoders + stream, &row));
    }
}
