/* The convolution in 128-bit SIMD. Engines keep about 13 vectors in registers on x86-64, so a block is half a
 * tile of four cells: 8 sums, 2 weights, an input and a product. */
#include "wasm/simd128.h"

#if defined(__wasm_simd128__)

#include <string.h>

enum { BLOCK = 4, PAIR_WEIGHTS = 2 * TILE };

typedef struct {
    v128_t low[BLOCK], high[BLOCK];
} Sums;

ALWAYS_INLINE void start(Sums *sums, v128_t low, v128_t high) {
    UNROLLED for (int i = 0; i < BLOCK; i++) sums->low[i] = low, sums->high[i] = high;
}

/* Adds the products of `pairs` pairs of each of `count` cells. Returns the next weights. */
ALWAYS_INLINE const int16_t *accumulate(Sums *sums, const int16_t *weights, const int16_t *input,
                                        ptrdiff_t stride, int pairs, const int count) {
    const int16_t *const end = input + 2 * pairs;
    do {
        const v128_t low = load(weights), high = load(weights + SHORTS);
        UNROLLED for (int i = 0; i < count; i++) {
            const v128_t pair = wasm_v128_load32_splat(input + i * stride);
            sums->low[i] = wasm_i32x4_add(sums->low[i], wasm_i32x4_dot_i16x8(pair, low));
            sums->high[i] = wasm_i32x4_add(sums->high[i], wasm_i32x4_dot_i16x8(pair, high));
        }
        weights += PAIR_WEIGHTS, input += 2;
    } while (input != end);
    return weights;
}

/* Writes `count` cells that lie `step` apart. */
ALWAYS_INLINE void finish(const ConvolutionRow *row, const Sums *sums, int channel, int cell, int step,
                          const int count) {
    const v128_t least = wasm_i16x8_splat(row->relu ? 0 : INT16_MIN);
    UNROLLED for (int i = 0; i < count; i++) {
        const ptrdiff_t at = (cell + i * step) * row->tiles * TILE + channel;
        v128_t value = wasm_i16x8_narrow_i32x4(wasm_i32x4_shr(sums->low[i], WEIGHT_BITS),
                                               wasm_i32x4_shr(sums->high[i], WEIGHT_BITS));
        if (row->add) value = wasm_i16x8_add_sat(value, load(row->add + at));
        store(row->output + at, wasm_i16x8_max(value, least));
    }
}

ALWAYS_INLINE const int16_t *weights_of(const int16_t *weights, int pairs, int channel) {
    return weights + channel / TILE * pairs * PAIR_WEIGHTS + channel % TILE * 2;
}

ALWAYS_INLINE void convolve_block(const ConvolutionRow *row, int channel, int cell, const int count) {
    const int16_t *weights = weights_of(row->weights, row->pairs, channel);
    Sums sums;
    start(&sums, load(row->biases + channel), load(row->biases + channel + 4));
    for (const Span *span = row->spans; span < row->spans + row->span_count; span++)
        weights =
            accumulate(&sums, weights, span->first + cell * span->stride, span->stride, span->pairs, count);
    finish(row, &sums, channel, cell, 1, count);
}

static void convolve_directly(const ConvolutionRow *given, int first, int last) {
    const ConvolutionRow row = *given; /* a local copy, which the stores cannot alias */
    for (int channel = 0; channel < row.tiles * TILE; channel += SHORTS) {
        int cell = first;
        for (; cell + BLOCK <= last; cell += BLOCK) convolve_block(&row, channel, cell, BLOCK);
        for (; cell < last; cell++) convolve_block(&row, channel, cell, 1);
    }
}

void isth_convolve_wasm(const ConvolutionRow *row) { convolve_directly(row, 0, row->cells); }

#endif
