/* The portable kernels, and the choice among the sets. */
#include "kernels/kernels.h"

#include <string.h>

#include "kernels/sets.h"

#define KERNEL static
#include "kernels/sample_loops.h"

static void convolve_tile(const ConvolutionRow *row, int tile, ptrdiff_t cell) {
    const int16_t *weights = row->weights + (ptrdiff_t)tile * row->pairs * TILE * 2;
    uint32_t sums[2 * TILE] = {0}; /* a pair's two products stay apart, which vectorises better */
    for (const Span *span = row->spans; span < row->spans + row->span_count; span++) {
        const int16_t *input = span->first + cell * span->stride;
        for (int pair = 0; pair < span->pairs; pair++, input += 2, weights += 2 * TILE) {
            int16_t repeated[2 * TILE];
            for (int i = 0; i < TILE; i++) memcpy(repeated + 2 * i, input, 2 * sizeof *input);
            for (int i = 0; i < 2 * TILE; i++) sums[i] += (uint32_t)(repeated[i] * weights[i]);
        }
    }
    for (int i = 0; i < TILE; i++) {
        const int channel = tile * TILE + i;
        const ptrdiff_t at = cell * row->tiles * TILE + channel;
        int32_t sum = wrapping_add((int32_t)(sums[2 * i] + sums[2 * i + 1]), row->biases[channel]);
        int16_t value = saturate(sum >> WEIGHT_BITS);
        if (row->add) value = saturate(value + row->add[at]);
        row->output[at] = row->relu && value < 0 ? 0 : value;
    }
}

static void convolve(const ConvolutionRow *row) {
    for (int tile = 0; tile < row->tiles; tile++)
        for (int cell = 0; cell < row->cells; cell++) convolve_tile(row, tile, cell);
}

void isth_transpose_portably(int16_t *to, ptrdiff_t to_stride, const int16_t *from, ptrdiff_t from_stride,
                             int height, int width) {
    for (ptrdiff_t x = 0; x < width; x++)
        for (ptrdiff_t y = 0; y < height; y++) to[x * to_stride + y] = from[y * from_stride + x];
}

int isth_survive_portably(TrellisNode *nodes, int count) {
    enum { HALF = TRELLIS_STATES / 2 };
    int16_t totals[TRELLIS_STATES], is_odd[HALF], swaps[HALF];
    start_totals(totals);
    for (int i = 0; i < HALF; i++)
        is_odd[i] = (int16_t)-branch_quantiser(2 * i), swaps[i] = (int16_t)-branch_parity(2 * i);
    for (TrellisNode *node = nodes; node < nodes + count; node++) {
        const int16_t *costs = node->costs, base = totals[0];
        const int16_t even0 = costs[0], even1 = costs[1], odd0 = costs[2], odd1 = costs[3];
        int16_t next[TRELLIS_STATES];
        uint8_t from_upper[2][HALF];
        for (int i = 0; i < HALF; i++) { /* states i and i + HALF lead to 2i and 2i + 1 */
            const int16_t zero = even0 ^ ((even0 ^ odd0) & is_odd[i]);
            const int16_t one = even1 ^ ((even1 ^ odd1) & is_odd[i]), swap = (zero ^ one) & swaps[i];
            const int16_t lower = (int16_t)(totals[i] - base), upper = (int16_t)(totals[i + HALF] - base);
            const int16_t a = (int16_t)(lower + (zero ^ swap)), b = (int16_t)(upper + (one ^ swap));
            const int16_t c = (int16_t)(lower + (one ^ swap)), d = (int16_t)(upper + (zero ^ swap));
            next[2 * i] = b < a ? b : a, next[2 * i + 1] = d < c ? d : c;
            from_upper[0][i] = b < a, from_upper[1][i] = d < c;
        }
        for (int state = 0; state < TRELLIS_STATES; state++) totals[state] = next[state];
        memcpy(node->from_upper, from_upper, sizeof from_upper);
    }
    return best_state(totals);
}

const Kernels *isth_kernels_available(int index) {
    static const Kernels portable = {.name = "scalar",
                                     .convolve = convolve,
                                     .transpose = isth_transpose_portably,
                                     .survive = isth_survive_portably,
                                     SAMPLE_LOOPS};
    const Kernels *const sets[] = {&portable, isth_kernels_avx2(), isth_kernels_avx512(), isth_kernels_neon(),
                                   isth_kernels_wasm()};
    for (size_t i = 0; i < sizeof sets / sizeof *sets; i++)
        if (sets[i] && index-- == 0) return sets[i];
    return NULL;
}
