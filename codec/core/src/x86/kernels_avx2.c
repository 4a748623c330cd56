/* The AVX2 kernel set. Its convolution is in convolve_avx2.c. */
#include "x86/avx2.h"

#if defined(HAS_AVX2_KERNELS)

#define KERNEL static AVX2
#include "kernels/sample_loops.h"

/* Eight rows of eight values in each half. */
ALWAYS_INLINE AVX2 void transpose_halves(__m256i rows[8]) {
    for (int round = 0; round < 3; round++) {
        __m256i mixed[8];
        for (int i = 0; i < 4; i++) {
            mixed[2 * i] = _mm256_unpacklo_epi16(rows[i], rows[i + 4]);
            mixed[2 * i + 1] = _mm256_unpackhi_epi16(rows[i], rows[i + 4]);
        }
        for (int i = 0; i < 8; i++) rows[i] = mixed[i];
    }
}

/* In blocks of 16x8, the last of which overlap the ones before. */
static AVX2 void transpose_tall(int16_t *to, ptrdiff_t to_stride, const int16_t *from, ptrdiff_t from_stride,
                                int height, int width) {
    for (int top = 0; top < height; top += 16)
        for (int left = 0; left < width; left += 8) {
            const ptrdiff_t y = smaller(top, height - 16), x = smaller(left, width - 8);
            const int16_t *row = from + y * from_stride + x;
            __m256i rows[8];
            for (int i = 0; i < 8; i++, row += from_stride)
                rows[i] =
                    _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128((const __m128i *)row)),
                                            _mm_loadu_si128((const __m128i *)(row + 8 * from_stride)), 1);
            transpose_halves(rows);
            for (int i = 0; i < 8; i++) store(to + (x + i) * to_stride + y, rows[i]);
        }
}

/* In blocks of 8x16. Where there are fewer than 8 rows, a store runs into the next cell, which a later one
 * then overwrites; so the cells must be tight, and the last is left to the portable loop. */
ALWAYS_INLINE AVX2 void transpose_wide(int16_t *to, ptrdiff_t to_stride, const int16_t *from,
                                       ptrdiff_t from_stride, int height, int width) {
    for (int left = 0; left < width; left += 16)
        for (int top = 0; top < height; top += 8) {
            const ptrdiff_t y = larger(smaller(top, height - 8), 0), x = smaller(left, width - 16);
            __m256i rows[8];
            for (int i = 0; i < 8; i++) rows[i] = load(from + (y + smaller(i, height - 1)) * from_stride + x);
            transpose_halves(rows);
            int16_t *cell = to + x * to_stride + y;
            for (int i = 0; i < 8; i++, cell += to_stride)
                _mm_storeu_si128((__m128i *)cell, _mm256_castsi256_si128(rows[i]));
            for (int i = 0; i < 8; i++, cell += to_stride)
                _mm_storeu_si128((__m128i *)cell, _mm256_extracti128_si256(rows[i], 1));
        }
}

AVX2 void isth_transpose_avx2(int16_t *to, ptrdiff_t to_stride, const int16_t *from, ptrdiff_t from_stride,
                              int height, int width) {
    if (height >= 16 && width >= 8 && height > width) {
        transpose_tall(to, to_stride, from, from_stride, height, width);
    } else if (height >= 8 && width >= 16) {
        transpose_wide(to, to_stride, from, from_stride, height, width);
    } else {
        const int done = height >= 4 && height < 8 && height == to_stride && width > 16 ? width - 1 : 0;
        transpose_wide(to, to_stride, from, from_stride, height, done);
        isth_transpose_portably(to + done * to_stride, to_stride, from + done, from_stride, height,
                                width - done);
    }
}

AVX2 int isth_survive_avx2(TrellisNode *nodes, int count) {
    enum { HALF = TRELLIS_STATES / 2 };
    int16_t values[TRELLIS_STATES], picks[2][HALF]; /* the two bytes of each branch's cost, for a shuffle */
    for (int i = 0; i < TRELLIS_STATES; i++)
        picks[i % 2][i / 2] = (int16_t)(0x0100 + 0x0202 * (2 * branch_quantiser(i) + branch_parity(i)));
    start_totals(values);
    __m256i totals[4] = {load(values), load(values + 16), load(values + 32), load(values + 48)};
    for (TrellisNode *node = nodes; node < nodes + count; node++) {
        int64_t four;
        memcpy(&four, node->costs, sizeof four);
        const __m256i costs = _mm256_set1_epi64x(four);
        const __m256i base = _mm256_broadcastw_epi16(_mm256_castsi256_si128(totals[0]));
        __m256i next[4], from_upper[2][2];
        for (int i = 0; i < 2; i++) {
            const __m256i zero = _mm256_shuffle_epi8(costs, load(picks[0] + 16 * i));
            const __m256i one = _mm256_shuffle_epi8(costs, load(picks[1] + 16 * i));
            const __m256i a = _mm256_add_epi16(totals[i], zero), b = _mm256_add_epi16(totals[i + 2], one);
            const __m256i c = _mm256_add_epi16(totals[i], one), d = _mm256_add_epi16(totals[i + 2], zero);
            const __m256i even = _mm256_min_epi16(a, b), odd = _mm256_min_epi16(c, d);
            const __m256i low = _mm256_unpacklo_epi16(even, odd), high = _mm256_unpackhi_epi16(even, odd);
            next[2 * i] = _mm256_permute2x128_si256(low, high, 0x20);
            next[2 * i + 1] = _mm256_permute2x128_si256(low, high, 0x31);
            from_upper[0][i] = _mm256_cmpgt_epi16(a, b), from_upper[1][i] = _mm256_cmpgt_epi16(c, d);
        }
        for (int i = 0; i < 4; i++) totals[i] = _mm256_sub_epi16(next[i], base);
        for (int i = 0; i < 2; i++) {
            const __m256i bytes = _mm256_abs_epi8(_mm256_packs_epi16(from_upper[i][0], from_upper[i][1]));
            store(node->from_upper[i], _mm256_permute4x64_epi64(bytes, 0xD8));
        }
    }
    for (int i = 0; i < 4; i++) store(values + 16 * i, totals[i]);
    return best_state(values);
}

const Kernels *isth_kernels_avx2(void) {
    static const Kernels kernels = {.name = "avx2",
                                    .convolve = isth_convolve_avx2,
                                    .transpose = isth_transpose_avx2,
                                    .survive = isth_survive_avx2,
                                    .peak = isth_peak_avx2,
                                    SAMPLE_LOOPS};
    return isth_has_avx2() ? &kernels : NULL;
}

#else
const Kernels *isth_kernels_avx2(void) { return NULL; }
#endif
