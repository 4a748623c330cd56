/* Every kernel set against the portable one, on ordinary and extreme input. */
#include "check.h"
#include "kernels/convolution.h"
#include "photo/planes.h"

typedef enum { ORDINARY, UNDER_PAIRED_LIMIT, AT_PAIRED_LIMIT, ANY, ENDS, LOWEST, KINDS } Kind;

typedef struct {
    const Context *context;
    const Kernels *kernels;
    Kind kind;
    uint64_t random;
    uint64_t digest; /* of everything that the kernels wrote */
} Trial;

static int pick(Trial *trial, int count) { return (int)(next_random(&trial->random) % (uint32_t)count); }

static int32_t draw(Trial *trial, int bits) {
    const int32_t any = (int32_t)next_random(&trial->random) >> (32 - bits), most = INT32_MAX >> (32 - bits);
    switch (trial->kind) {
    case ORDINARY: return any % 2000;
    case UNDER_PAIRED_LIMIT: return clamp(any, -most / 2, most / 2);
    case AT_PAIRED_LIMIT: return pick(trial, 4000) ? any / 4 : any < 0 ? -most / 2 - 1 : most / 2 + 1;
    case ANY: return any;
    case ENDS: return (int32_t[]){~most, most, -1}[pick(trial, 3)];
    default: return ~most;
    }
}

/* Exactly as large as asked, so that a sanitiser sees any access beyond. */
static void *drawn(Trial *trial, int count, int bits) {
    void *values = isth_allocate(trial->context, (uint64_t)count, (size_t)bits / 8);
    CHECK(values);
    for (int i = 0; i < count; i++)
        if (bits == 8)
            ((int8_t *)values)[i] = (int8_t)draw(trial, bits);
        else if (bits == 16)
            ((int16_t *)values)[i] = (int16_t)draw(trial, bits);
        else
            ((int32_t *)values)[i] = draw(trial, bits);
    return values;
}

static void note(Trial *trial, const void *values, int count, int bits) {
    for (int i = 0; i < count * bits / 8; i++)
        trial->digest = (trial->digest ^ ((const uint8_t *)values)[i]) * 1099511628211u;
}

static void try_convolution(Trial *trial, int cells) {
    const int count = 1 + pick(trial, 3), outputs = 1 + pick(trial, 80), stride = whole_tiles(outputs);
    const int is_even = pick(trial, 4) > 0;
    Taps taps[MAX_INPUTS];
    Window windows[MAX_INPUTS];
    for (int i = 0; i < count; i++) {
        const int size = pick(trial, 2) ? 3 : 1, inputs = 1 + pick(trial, 40), pairs = divide_up(inputs, 2);
        int16_t *weights = drawn(trial, size * size * inputs * outputs, 16);
        for (int j = 0; is_even && j < size * size * inputs * outputs; j++)
            weights[j] = (int16_t)(weights[j] / 4 * 2);
        taps[i] = (Taps){weights, size, inputs};
        windows[i] = (Window){{NULL}, size, pick(trial, 2) ? 2 * pairs : whole_tiles(inputs), pairs};
        for (int y = 0; y < size; y++)
            windows[i].rows[y] = (int16_t *)drawn(trial, (cells + size - 1) * windows[i].stride, 16) +
                                 size / 2 * windows[i].stride;
    }
    Convolution convolution;
    CHECK(isth_pack_weights(trial->context, &convolution, taps, count, outputs, 1));
    CHECK(isth_pack_biases(trial->context, &convolution, drawn(trial, outputs, 32), outputs));
    CHECK(convolution.paired_weights || !is_even || taps[0].size == 1);
    const int16_t *add = pick(trial, 2) ? drawn(trial, cells * stride, 16) : NULL;
    int16_t *output = drawn(trial, cells * stride, 16);
    void *scratch = drawn(trial, (int)convolution_scratch_size(&convolution), 8);
    isth_convolve(trial->kernels, &convolution, windows, count, cells, add, pick(trial, 2), output, scratch);
    note(trial, output, cells * stride, 16);
}

static void try_transposition(Trial *trial, int cells) {
    const int other = 1 + pick(trial, pick(trial, 2) ? 50 : 8), is_tall = pick(trial, 2);
    const int height = is_tall ? cells : other, width = is_tall ? other : cells;
    const int from_stride = width + pick(trial, 9), to_stride = height + pick(trial, 2) * pick(trial, 9);
    const int16_t *from = drawn(trial, (height - 1) * from_stride + width, 16);
    int16_t *to = drawn(trial, (width - 1) * to_stride + height, 16);
    trial->kernels->transpose(to, to_stride, from, from_stride, height, width);
    note(trial, to, (width - 1) * to_stride + height, 16);
}

static void try_wavelet(Trial *trial, int cells) {
    Planes planes = {NULL, 1, 2 + 2 * pick(trial, 6), 2 * cells};
    planes.samples = drawn(trial, planes.height * planes.width, 32);
    for (int inverse = 0; inverse < 2; inverse++) {
        isth_wavelet_columns(trial->kernels, &planes, inverse, 0, planes.width);
        CHECK(isth_wavelet_rows(trial->context, &planes, inverse, 0, planes.height));
        note(trial, planes.samples, planes.height * planes.width, 32);
    }
}

static void try_cells(Trial *trial, int cells) {
    const int32_t *rows[6];
    for (int i = 0; i < 6; i++) rows[i] = drawn(trial, 2 * cells, 32);
    int16_t *lines = drawn(trial, 4 * cells, 16);
    int32_t *samples = drawn(trial, 2 * cells, 32);
    uint32_t *sums = drawn(trial, 3 * cells + 2, 32);
    trial->kernels->add_change(samples, lines, lines + cells, cells, pick(trial, 193));
    note(trial, samples, 2 * cells, 32);
    trial->kernels->contrast(lines, cells, rows, sums, cells, pick(trial, 9));
    note(trial, lines, 4 * cells, 16);
    trial->kernels->split(lines, lines + cells, samples, cells, pick(trial, 9));
    note(trial, lines, 4 * cells, 16);
}

static void try_prediction(Trial *trial, int cells) {
    SlotRow slot = {.guide_count = cells % 3, .cells = cells};
    slot.shift = pick(trial, 9);
    slot.samples = drawn(trial, 2 * cells - 1, 32), slot.means = drawn(trial, cells, 16),
    slot.news = drawn(trial, cells, 16);
    for (int i = 0; i < slot.guide_count; i++)
        slot.guides[i] = drawn(trial, 2 * cells - 1, 32), slot.slopes[i] = drawn(trial, cells, 16);
    trial->kernels->predict(&slot);
    note(trial, slot.samples, 2 * cells - 1, 32);
    note(trial, slot.news, cells, 16);
}

static void try_colour(Trial *trial, int count) {
    const int channels = pick(trial, 2) ? 3 : 1, shift = 11 + pick(trial, 10);
    int32_t *samples = drawn(trial, channels * count, 32);
    const int32_t *factors = drawn(trial, 9, 32);
    uint8_t *pixels = drawn(trial, channels * count, 8);
    trial->kernels->to_pixels(pixels, samples, count, count, channels, factors, pick(trial, 6), shift);
    note(trial, pixels, channels * count, 8);
    trial->kernels->to_samples(samples, count, pixels, count, channels, factors);
    note(trial, samples, channels * count, 32);
}

static void try_trellis(Trial *trial, int count) {
    TrellisNode *nodes = drawn(trial, count * (int)sizeof *nodes, 8);
    for (int i = 0; i < 4 * count; i++) nodes[i / 4].costs[i % 4] &= DEAREST_BRANCH;
    const int32_t best = trial->kernels->survive(nodes, count);
    note(trial, &best, 1, 32);
    note(trial, nodes, count * (int)sizeof *nodes, 8);
}

static void try_energies(Trial *trial, int cells) {
    const int32_t *samples = drawn(trial, 16 * cells, 32);
    uint32_t *sums = drawn(trial, cells, 32);
    trial->kernels->energies(sums, samples, cells);
    note(trial, sums, cells, 32);
    const int32_t excess =
        trial->kernels->excess(samples, 4 * cells, 4, smaller(cells, TILE), pick(trial, 65));
    note(trial, &excess, 1, 32);
}

static void try_texture(Trial *trial, int cells) {
    const int channels = pick(trial, 2) ? 3 : 1, width = 4 * cells + 4;
    uint8_t *pixels = drawn(trial, 8 * width * channels, 8);
    uint16_t *luma = drawn(trial, 8 * width, 16);
    int16_t *fine = drawn(trial, TILE * cells, 16), *other = drawn(trial, TILE * cells, 16);
    int16_t *result = drawn(trial, TILE * cells, 16), *factors = drawn(trial, cells, 16);
    trial->kernels->to_luma(luma, pixels, 8 * width, channels);
    trial->kernels->fine_luma(fine, luma + 2 * width + 2, width, factors, cells,
                              drawn(trial, 8 * cells + 4, 16));
    note(trial, fine, TILE * cells, 16);
    trial->kernels->product(result, fine, other, TILE * cells);
    note(trial, result, TILE * cells, 16);
    trial->kernels->amplify(result, other, factors, cells);
    trial->kernels->add_luma(pixels, result, TILE * cells, channels);
    note(trial, pixels, TILE * cells * channels, 8);
    trial->kernels->noise(result, TILE / 2 * cells, (uint32_t)draw(trial, 32));
    note(trial, result, TILE * cells, 16);
}

static const struct {
    const char *name;
    void (*run)(Trial *trial, int length);
} TRIALS[] = {
    {"convolution", try_convolution}, {"transposition", try_transposition},
    {"wavelet", try_wavelet},         {"cells", try_cells},
    {"colour", try_colour},           {"prediction", try_prediction},
    {"trellis", try_trellis},         {"energies", try_energies},
    {"texture", try_texture},
};

static uint64_t digest_of(int index, const char *kernels, Kind kind, int length) {
    IsthmusSettings settings;
    isthmus_default_settings(&settings);
    settings.kernels = kernels;
    Handle handle;
    CHECK(isth_start(&handle, &settings));
    Trial trial = {&handle.context, handle.context.kernels, kind, (uint64_t)length * KINDS + kind, 0};
    TRIALS[index].run(&trial, length);
    isth_pool_empty(&handle.pool);
    return trial.digest;
}

/* Arguments name kernel sets that must be there, so that a build cannot pass by lacking them. */
int main(int count, char **words) {
    static const int LENGTHS[] = {1, 2, 3, 5, 6, 7, 8, 11, 12, 13, 15, 16, 17, 24, 25, 31, 32, 33, 47, 70};
    for (int i = 1; i < count; i++) digest_of(0, words[i], ORDINARY, 1);
    int failures = 0;
    for (int index = 0; index < COUNT(TRIALS); index++)
        for (int trial = 0; trial < KINDS * COUNT(LENGTHS); trial++) {
            const int kind = trial % KINDS, length = LENGTHS[trial / KINDS];
            const uint64_t expected = digest_of(index, "scalar", (Kind)kind, length);
            const char *name;
            for (int set = 1; (name = isthmus_kernel_set(set)) != NULL; set++)
                if (digest_of(index, name, (Kind)kind, length) != expected)
                    failures++, printf("%s differs in %s: kind %d, length %d\n", name, TRIALS[index].name,
                                       kind, length);
        }
    return failures > 0;
}
