#include "kernels/convolution.h"

/* What a packed weight is made of: the taps of one row, each times its factor, and halved. */
typedef struct {
    int factors[3];
} Term;

typedef struct {
    int16_t *to;
    int outputs, first, present; /* of the tile's TILE outputs, the first and how many are real */
    int is_inexact;
} Packer;

/* Appends [pairs][TILE][2]. `row` is [size][inputs][outputs]. */
static void pack_term(Packer *packer, const Taps *taps, const int16_t *row, Term term) {
    const ptrdiff_t column = (ptrdiff_t)taps->inputs * packer->outputs;
    for (ptrdiff_t input = 0; input < taps->inputs; input++) {
        const int16_t *from = row + input * packer->outputs + packer->first;
        int16_t *to = packer->to + input / 2 * 2 * TILE + input % 2;
        int32_t doubled[TILE] = {0};
        for (int x = 0; x < taps->size; x++)
            for (int i = 0; term.factors[x] && i < packer->present; i++)
                doubled[i] += term.factors[x] * from[x * column + i];
        for (int i = 0; i < TILE; i++) {
            to[2 * i] = (int16_t)(doubled[i] >> 1);
            packer->is_inexact |= 2 * to[2 * i] != doubled[i];
        }
    }
    packer->to += divide_up(taps->inputs, 2) * 2 * TILE;
}

static const int16_t *row_of(const Packer *packer, const Taps *taps, int y) {
    return taps->values + (ptrdiff_t)y * taps->size * taps->inputs * packer->outputs;
}

static const Term COLUMNS[3] = {{{2, 0, 0}}, {{0, 2, 0}}, {{0, 0, 2}}};

static void pack_direct_tile(Packer *packer, const Taps *taps, int count) {
    for (const Taps *end = taps + count; taps < end; taps++)
        for (int y = 0; y < taps->size; y++)
            for (int x = 0; x < taps->size; x++) pack_term(packer, taps, row_of(packer, taps, y), COLUMNS[x]);
}

/* The four terms of x86/winograd.h. */
static void pack_paired_tile(Packer *packer, const Taps *taps, int count) {
    const Term terms[4] = {{{1, 1, 1}}, {{1, -1, 1}}, COLUMNS[0], COLUMNS[2]};
    for (int term = 0; term < 4; term++) {
        for (const Taps *wide = taps; wide < taps + count; wide++)
            for (int y = 0; wide->size == 3 && y < 3; y++)
                pack_term(packer, wide, row_of(packer, wide, y), terms[term]);
        for (const Taps *point = taps; term >= 2 && point < taps + count; point++)
            if (point->size == 1) pack_term(packer, point, point->values, COLUMNS[0]);
    }
}

int isth_pack_weights(const Context *context, Convolution *convolution, const Taps *taps, int count,
                      int outputs, int groups) {
    const int width = outputs / groups, group_tiles = divide_up(width, TILE), tiles = groups * group_tiles;
    int wide = 0, pointwise = 0;
    for (int i = 0; i < count; i++) *(taps[i].size == 3 ? &wide : &pointwise) += divide_up(taps[i].inputs, 2);
    *convolution = (Convolution){.tiles = tiles, .pairs = 9 * wide + pointwise};
    for (int is_paired = 0; is_paired <= (wide > 0); is_paired++) {
        const int pairs = is_paired ? 12 * wide + 2 * pointwise : convolution->pairs;
        int16_t *packed =
            isth_allocate_zeros(context, (uint64_t)tiles * (uint64_t)pairs, 2 * TILE * sizeof *packed);
        if (!packed) return 0;
        Packer packer = {.to = packed, .outputs = outputs};
        for (int tile = 0; tile < tiles; tile++) {
            const int within = tile % group_tiles * TILE;
            packer.first = tile / group_tiles * width + within,
            packer.present = smaller(width - within, TILE);
            (is_paired ? pack_paired_tile : pack_direct_tile)(&packer, taps, count);
        }
        if (packer.is_inexact)
            release(context, packed);
        else
            *(is_paired ? &convolution->paired_weights : &convolution->weights) = packed;
    }
    return 1;
}

int isth_pack_biases(const Context *context, Convolution *convolution, const int32_t *biases, int outputs) {
    int32_t *packed = isth_allocate(context, (uint64_t)convolution->tiles, TILE * sizeof *packed);
    for (int i = 0; packed && i < convolution->tiles * TILE; i++)
        packed[i] = wrapping_add(biases && i < outputs ? biases[i] : 0, 1 << (WEIGHT_BITS - 1));
    return (convolution->biases = packed) != NULL;
}

void isth_convolve(const Kernels *kernels, const Convolution *convolution, const Window *windows, int count,
                   int cells, const int16_t *add, int relu, int16_t *output, void *scratch) {
    Span spans[9 * MAX_INPUTS];
    int span_count = 0;
    for (const Window *window = windows; window < windows + count; window++) {
        const int reach = window->size / 2, stride = window->stride;
        const int run = 2 * window->pairs == stride ? window->size : 1; /* with no padding, cells join up */
        for (int row = 0; row < window->size; row++)
            for (int x = -reach; x <= reach; x += run)
                spans[span_count++] = (Span){window->rows[row] + x * stride, stride, run * window->pairs};
    }
    kernels->convolve(&(ConvolutionRow){.spans = spans,
                                        .span_count = span_count,
                                        .pairs = convolution->pairs,
                                        .tiles = convolution->tiles,
                                        .cells = cells,
                                        .weights = convolution->weights,
                                        .windows = windows,
                                        .window_count = count,
                                        .paired_weights = convolution->paired_weights,
                                        .scratch = scratch,
                                        .biases = convolution->biases,
                                        .add = add,
                                        .relu = relu,
                                        .output = output});
}
