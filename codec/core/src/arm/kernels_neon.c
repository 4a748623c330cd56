/* NEON kernels. Every 64-bit Arm processor has them. */
#include "kernels/sets.h"

#if defined(__aarch64__) || defined(_M_ARM64)

#include <arm_neon.h>
#include <string.h>

#define KERNEL static
#include "kernels/sample_loops.h"

enum { BLOCK = 4 }; /* cells: 16 sums leave half the registers for weights and inputs */

/* Eight channels of one cell. */
ALWAYS_INLINE void finish(const ConvolutionRow *row, ptrdiff_t at, int32x4_t low, int32x4_t high) {
    int16x8_t value = vcombine_s16(vqshrn_n_s32(low, WEIGHT_BITS), vqshrn_n_s32(high, WEIGHT_BITS));
    if (row->add) value = vqaddq_s16(value, vld1q_s16(row->add + at));
    if (row->relu) value = vmaxq_s16(value, vdupq_n_s16(0));
    vst1q_s16(row->output + at, value);
}

/* `count` is a constant at each call, so the loops over it unroll and the sums stay in registers. */
ALWAYS_INLINE void convolve_block(const ConvolutionRow *row, int tile, ptrdiff_t cell, const int count) {
    const int16_t *weights = row->weights + (ptrdiff_t)tile * row->pairs * TILE * 2;
    int32x4_t sums[BLOCK][4];
    for (int i = 0; i < count; i++)
        for (int part = 0; part < 4; part++) sums[i][part] = vld1q_s32(row->biases + tile * TILE + 4 * part);
    for (const Span *span = row->spans; span < row->spans + row->span_count; span++) {
        const int16_t *input = span->first + cell * span->stride;
        for (int pair = 0; pair < span->pairs; pair++, input += 2, weights += 2 * TILE) {
            const int16x8x2_t halves[2] = {vld2q_s16(weights), vld2q_s16(weights + TILE)};
            for (int i = 0; i < count; i++) {
                int32_t both;
                memcpy(&both, input + i * span->stride, sizeof both);
                const int16x4_t x = vreinterpret_s16_s32(vdup_n_s32(both));
                for (int half = 0; half < 2; half++) {
                    const int16x8_t first = halves[half].val[0], second = halves[half].val[1];
                    int32x4_t *sum = sums[i] + 2 * half;
                    sum[0] = vmlal_lane_s16(sum[0], vget_low_s16(first), x, 0);
                    sum[1] = vmlal_high_lane_s16(sum[1], first, x, 0);
                    sum[0] = vmlal_lane_s16(sum[0], vget_low_s16(second), x, 1);
                    sum[1] = vmlal_high_lane_s16(sum[1], second, x, 1);
                }
            }
        }
    }
    for (int i = 0; i < count; i++)
        for (int half = 0; half < 2; half++) {
            const int channel = tile * TILE + 8 * half;
            finish(row, (cell + i) * row->tiles * TILE + channel, sums[i][2 * half], sums[i][2 * half + 1]);
        }
}

static void convolve(const ConvolutionRow *given) {
    const ConvolutionRow row = *given; /* a local copy, which the stores cannot alias */
    for (int tile = 0; tile < row.tiles; tile++) {
        int cell = 0;
        for (; cell + BLOCK <= row.cells; cell += BLOCK) convolve_block(&row, tile, cell, BLOCK);
        for (; cell < row.cells; cell++) convolve_block(&row, tile, cell, 1);
    }
}

const Kernels *isth_kernels_neon(void) {
    static const Kernels kernels = {.name = "neon",
                                    .convolve = convolve,
                                    .transpose = isth_transpose_portably,
                                    .survive = isth_survive_portably,
                                    SAMPLE_LOOPS};
    return &kernels;
}

#else
const Kernels *isth_kernels_neon(void) { return NULL; }
#endif
