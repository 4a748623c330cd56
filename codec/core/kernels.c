/* The portable kernels, and the choice among the sets. */
#include "kernels.h"

#include <string.h>

#define KERNEL static
#include "sample_loops.h"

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

const Kernels *kernels_available(int index) {
    static const Kernels portable = {"scalar", convolve, lift, rescale, contrast, to_pixels, NULL};
    if (index != 1) return index == 0 ? &portable : NULL;
    return kernels_avx2() ? kernels_avx2() : kernels_neon();
}
