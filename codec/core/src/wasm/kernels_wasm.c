/* The WebAssembly kernel set. Its convolution is in convolve_wasm.c. */
#include "kernels/sets.h"
#include "wasm/simd128.h"

#if defined(__wasm_simd128__)

#define KERNEL static
#include "kernels/sample_loops.h"

/* Eight rows of eight values. Rows past the last are copies of it. */
ALWAYS_INLINE void transpose_block(int16_t *to, ptrdiff_t to_stride, const int16_t *from,
                                   ptrdiff_t from_stride, int height) {
    v128_t rows[SHORTS], mixed[SHORTS];
    UNROLLED for (int i = 0; i < SHORTS; i++) rows[i] = load(from + smaller(i, height - 1) * from_stride);
    UNROLLED for (int round = 0; round < 3; round++) {
        UNROLLED for (int i = 0; i < 4; i++) {
            mixed[2 * i] = wasm_i16x8_shuffle(rows[i], rows[i + 4], 0, 8, 1, 9, 2, 10, 3, 11);
            mixed[2 * i + 1] = wasm_i16x8_shuffle(rows[i], rows[i + 4], 4, 12, 5, 13, 6, 14, 7, 15);
        }
        UNROLLED for (int i = 0; i < SHORTS; i++) rows[i] = mixed[i];
    }
    UNROLLED for (int i = 0; i < SHORTS; i++) store(to + i * to_stride, rows[i]);
}

/* The last blocks overlap the ones before. With 4 to 7 rows, a store runs into the next cell, which a later
 * one overwrites; so the cells must be tight, and the last is left to the portable loop. */
static void transpose(int16_t *to, ptrdiff_t to_stride, const int16_t *from, ptrdiff_t from_stride,
                      int height, int width) {
    int done = 0;
    if (height >= SHORTS && width >= SHORTS) {
        for (int top = 0; top < height; top += SHORTS)
            for (int left = 0; left < width; left += SHORTS) {
                const int y = smaller(top, height - SHORTS), x = smaller(left, width - SHORTS);
                transpose_block(to + x * to_stride + y, to_stride, from + y * from_stride + x, from_stride,
                                SHORTS);
            }
        return;
    }
    for (; height >= 4 && height == to_stride && done + SHORTS < width; done += SHORTS)
        transpose_block(to + done * to_stride, to_stride, from + done, from_stride, height);
    isth_transpose_portably(to + done * to_stride, to_stride, from + done, from_stride, height, width - done);
}

const Kernels *isth_kernels_wasm(void) {
    static const Kernels kernels = {.name = "wasm",
                                    .convolve = isth_convolve_wasm,
                                    .transpose = transpose,
                                    .survive = isth_survive_portably,
                                    SAMPLE_LOOPS};
    return &kernels;
}

#else
const Kernels *isth_kernels_wasm(void) { return NULL; }
#endif
