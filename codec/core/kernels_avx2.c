/* AVX2 kernels. Only these functions are compiled for AVX2, so the module loads on any x86-64. */
#include "kernels.h"

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))

#include <immintrin.h>
#include <string.h>

#if defined(__GNUC__) || defined(__clang__)
#define AVX2 __attribute__((target("avx2")))
/* As one statement: given intrinsics, GCC issues every product first and spills the sums. */
#define MULTIPLY_ADD(sum, input, weights)                  \
    do {                                                   \
        __m256i product;                                   \
        __asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" \
                : "+x"(sum), "=&x"(product)                \
                : "x"(input), "x"(weights));               \
    } while (0)
/* Even so it shuffles them through the stack, unless each is tied to a register. */
#define SUM(name, number) register __m256i name __asm__("ymm" #number)
#else
#define SUM(name, number) __m256i name
#define AVX2
#define MULTIPLY_ADD(sum, input, weights) (sum = _mm256_add_epi32(sum, _mm256_madd_epi16(input, weights)))
#endif

#define KERNEL static AVX2
#include "sample_loops.h"

enum { BLOCK = 6 }; /* cells: 12 sums, 2 weights, an input and a product fill the 16 registers */

ALWAYS_INLINE AVX2 __m256i load(const void *from) { return _mm256_loadu_si256((const __m256i *)from); }

ALWAYS_INLINE AVX2 __m256i broadcast_pair(const int16_t *from) {
    int32_t pair;
    memcpy(&pair, from, sizeof pair);
    return _mm256_set1_epi32(pair);
}

ALWAYS_INLINE AVX2 void finish(const ConvolutionRow *row, ptrdiff_t at, __m256i low, __m256i high) {
    low = _mm256_srai_epi32(low, WEIGHT_BITS);
    high = _mm256_srai_epi32(high, WEIGHT_BITS);
    __m256i value = _mm256_permute4x64_epi64(_mm256_packs_epi32(low, high), 0xD8);
    if (row->add) value = _mm256_adds_epi16(value, load(row->add + at));
    if (row->relu) value = _mm256_max_epi16(value, _mm256_setzero_si256());
    _mm256_storeu_si256((__m256i *)(row->output + at), value);
}

#define EACH_CELL(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5)
#define DECLARE_SUMS \
    SUM(low0, 4);    \
    SUM(low1, 5);    \
    SUM(low2, 6);    \
    SUM(low3, 7);    \
    SUM(low4, 8);    \
    SUM(low5, 9);    \
    SUM(high0, 10);  \
    SUM(high1, 11);  \
    SUM(high2, 12);  \
    SUM(high3, 13);  \
    SUM(high4, 14);  \
    SUM(high5, 15);
#define START(i) low##i = load(row->biases + tile * TILE), high##i = load(row->biases + tile * TILE + 8);
#define ACCUMULATE(i)                                                                     \
    if (i < count) {                                                                      \
        __m256i pair = broadcast_pair((i < 3 ? near_cells : far_cells) + i % 3 * stride); \
        MULTIPLY_ADD(low##i, pair, low_weights);                                          \
        MULTIPLY_ADD(high##i, pair, high_weights);                                        \
    }
#define FINISH(i) \
    if (i < count) finish(row, ((cell + i) * row->tiles + tile) * TILE, low##i, high##i);

/* `count` is a constant at each call, so the tests on it compile away. */
ALWAYS_INLINE AVX2 void convolve_block(const ConvolutionRow *row, int tile, ptrdiff_t cell, const int count) {
    const int16_t *weights = row->weights + (ptrdiff_t)tile * row->pairs * TILE * 2;
    DECLARE_SUMS
    EACH_CELL(START)
    const Span *span = row->spans;
    do {
        const ptrdiff_t stride = span->stride;
        const int16_t *near_cells = span->first + cell * stride, *end = near_cells + 2 * span->pairs;
        const int16_t *far_cells = count > 3 ? near_cells + 3 * stride : near_cells;
        do {
            const __m256i low_weights = load(weights), high_weights = load(weights + TILE);
            EACH_CELL(ACCUMULATE)
            weights += 2 * TILE, near_cells += 2, far_cells += 2;
        } while (near_cells != end);
    } while (++span != row->spans + row->span_count);
    EACH_CELL(FINISH)
}

static AVX2 void convolve(const ConvolutionRow *given) {
    const ConvolutionRow row = *given; /* a local copy, which the stores cannot alias */
    for (int tile = 0; tile < row.tiles; tile++) {
        int cell = 0;
        for (; cell + BLOCK <= row.cells; cell += BLOCK) convolve_block(&row, tile, cell, BLOCK);
        for (; cell + 2 <= row.cells; cell += 2) convolve_block(&row, tile, cell, 2);
        if (cell < row.cells) convolve_block(&row, tile, cell, 1);
    }
}

#define START_PEAK(i) low##i = _mm256_set1_epi32(i), high##i = _mm256_set1_epi32(~i);
#define RUN_PEAK(i)                       \
    MULTIPLY_ADD(low##i, input, weights); \
    MULTIPLY_ADD(high##i, weights, input);
#define KEEP_PEAK(i) kept = _mm256_extract_epi32(_mm256_xor_si256(low##i, high##i), 0);

static AVX2 int64_t peak(int64_t rounds) {
    volatile int32_t kept = 3;
    const __m256i input = _mm256_set1_epi32(kept), weights = _mm256_set1_epi32(kept);
    DECLARE_SUMS
    EACH_CELL(START_PEAK)
    for (int64_t round = 0; round < rounds; round++) {
        EACH_CELL(RUN_PEAK)
    }
    EACH_CELL(KEEP_PEAK)
    return rounds * BLOCK * TILE * 2;
}

#if defined(_MSC_VER)
#include <intrin.h>
static int has_avx2(void) {
    int features[4], extended[4];
    __cpuid(features, 0);
    if (features[0] < 7) return 0;
    __cpuid(features, 1);
    __cpuidex(extended, 7, 0);
    const int system_saves_registers = (features[2] >> 27 & 1) && (_xgetbv(0) & 6) == 6;
    return system_saves_registers && (extended[1] >> 5 & 1);
}
#else
static int has_avx2(void) { return __builtin_cpu_supports("avx2"); }
#endif

const Kernels *kernels_avx2(void) {
    static const Kernels kernels = {"avx2", convolve, lift, rescale, contrast, to_pixels, peak};
    return has_avx2() ? &kernels : NULL;
}

#else
const Kernels *kernels_avx2(void) { return NULL; }
#endif
