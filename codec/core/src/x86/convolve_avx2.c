/* The convolution in AVX2, which is three quarters of the codec's time. */
#include "x86/avx2.h"

#if defined(HAS_AVX2_KERNELS)

#include "x86/winograd.h"

#if defined(__GNUC__) || defined(__clang__)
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
#define MULTIPLY_ADD(sum, input, weights) (sum = _mm256_add_epi32(sum, _mm256_madd_epi16(input, weights)))
#endif

enum { BLOCK = 6 }; /* cells: 12 sums, 2 weights, an input and a product fill the 16 registers */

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
#define ACCUMULATE(i)                                                                              \
    if (i < count) {                                                                               \
        __m256i pair = broadcast_pair((i < 3 ? near_cells : far_cells) + i % 3 * stride + offset); \
        MULTIPLY_ADD(low##i, pair, low_weights);                                                   \
        MULTIPLY_ADD(high##i, pair, high_weights);                                                 \
    }
#define FINISH(i) \
    if (i < count) finish(row, ((cell + i) * row->tiles + tile) * TILE, low##i, high##i);

#define ACCUMULATE_PAIR(at)                                                \
    do {                                                                   \
        const int offset = 2 * (at);                                       \
        const __m256i low_weights = load(weights + offset * TILE);         \
        const __m256i high_weights = load(weights + offset * TILE + TILE); \
        EACH_CELL(ACCUMULATE)                                              \
    } while (0)

/* Adds the products of `length` pairs of each cell, and moves `weights` past them. The loop fills every issue
 * slot, so it takes two pairs a turn to halve its own overhead. */
#define ACCUMULATE_SPAN(first, length)                                                    \
    do {                                                                                  \
        const int16_t *near_cells = (first), *end = near_cells + 2 * ((length) & ~1);     \
        const int16_t *far_cells = count > 3 ? near_cells + 3 * stride : near_cells;      \
        for (; near_cells != end; weights += 4 * TILE, near_cells += 4, far_cells += 4) { \
            ACCUMULATE_PAIR(0);                                                           \
            ACCUMULATE_PAIR(1);                                                           \
        }                                                                                 \
        if ((length)&1) {                                                                 \
            ACCUMULATE_PAIR(0);                                                           \
            weights += 2 * TILE;                                                          \
        }                                                                                 \
    } while (0)

/* `count` is a constant at each call, so the tests on it compile away. */
ALWAYS_INLINE AVX2 void convolve_block(const ConvolutionRow *row, int tile, ptrdiff_t cell, const int count) {
    const int16_t *weights = row->weights + (ptrdiff_t)tile * row->pairs * TILE * 2;
    DECLARE_SUMS
    EACH_CELL(START)
    const Span *span = row->spans;
    do {
        const ptrdiff_t stride = span->stride;
        ACCUMULATE_SPAN(span->first + cell * stride, span->pairs);
    } while (++span != row->spans + row->span_count);
    EACH_CELL(FINISH)
}

static AVX2 void convolve_directly(const ConvolutionRow *given, int first, int last) {
    const ConvolutionRow row = *given; /* a local copy, which the stores cannot alias */
    for (int tile = 0; tile < row.tiles; tile++) {
        int cell = first;
        /* Two blocks of four are quicker than one of six and one of two. */
        for (; cell + BLOCK <= last && cell + 8 != last; cell += BLOCK)
            convolve_block(&row, tile, cell, BLOCK);
        for (; cell + 4 <= last; cell += 4) convolve_block(&row, tile, cell, 4);
        for (; cell + 2 <= last; cell += 2) convolve_block(&row, tile, cell, 2);
        if (cell < last) convolve_block(&row, tile, cell, 1);
    }
}

/* ---- Two cells at once: see winograd.h ---- */

#define CLEAR(i) low##i = high##i = _mm256_setzero_si256();
#define SAVE(i) saved[i][0] = low##i, saved[i][1] = high##i;
#define COMBINE_HALF(sum, other)                     \
    do {                                             \
        const __m256i difference = sum;              \
        sum = _mm256_add_epi32(other, difference);   \
        other = _mm256_sub_epi32(other, difference); \
    } while (0)
#define COMBINE(i)                     \
    COMBINE_HALF(low##i, saved[i][0]); \
    COMBINE_HALF(high##i, saved[i][1]);
#define FINISH_PAIRED(i) \
    if (i < count) finish(row, ((cell + 2 * i + side) * row->tiles + tile) * TILE, low##i, high##i);
#define RESTORE(i) low##i = saved[i][0], high##i = saved[i][1];

ALWAYS_INLINE AVX2 void convolve_paired_block(const ConvolutionRow *row, const Terms *terms, int tile,
                                              ptrdiff_t cell, const int count) {
    const ptrdiff_t stride = terms->stride, term = stride / TERMS;
    const int16_t *weights =
        row->paired_weights + (ptrdiff_t)tile * (terms->wide_pairs + terms->all_pairs) * 4 * TILE;
    volatile __m256i saved[BLOCK][2]; /* in memory: the registers are all taken */
    DECLARE_SUMS
    EACH_CELL(START)
    ACCUMULATE_SPAN(terms->values + SUM_TERM * term, terms->wide_pairs);
    EACH_CELL(SAVE)
    EACH_CELL(CLEAR)
    ACCUMULATE_SPAN(terms->values + DIFFERENCE_TERM * term, terms->wide_pairs);
    EACH_CELL(COMBINE)
    for (int side = 0;; side++) {
        ACCUMULATE_SPAN(terms->values + (LEFT_TERM + side) * term, terms->all_pairs);
        EACH_CELL(FINISH_PAIRED)
        if (side) break;
        EACH_CELL(RESTORE)
    }
}

ALWAYS_INLINE AVX2 void convolve_pairs(const ConvolutionRow *row, const ConvolutionRow *given,
                                       const Terms *terms, int cell, const int count) {
    if (spread(row, terms, cell, count))
        for (int tile = 0; tile < row->tiles; tile++) convolve_paired_block(row, terms, tile, cell, count);
    else
        convolve_directly(given, cell, cell + 2 * count);
}

static AVX2 int convolve_in_pairs(const ConvolutionRow *given) {
    const ConvolutionRow row = *given;
    const Terms terms = terms_of(&row);
    int cell = 0;
    for (; takes_most_paired(row.cells - cell); cell += 2 * BLOCK)
        convolve_pairs(&row, given, &terms, cell, BLOCK);
    for (; cell + 8 <= row.cells; cell += 8) convolve_pairs(&row, given, &terms, cell, 4);
    return cell;
}

void isth_convolve_avx2(const ConvolutionRow *row) {
    convolve_directly(row, row->paired_weights ? convolve_in_pairs(row) : 0, row->cells);
}

#define START_PEAK(i) low##i = _mm256_set1_epi32(i), high##i = _mm256_set1_epi32(~i);
#define RUN_PEAK(i)                       \
    MULTIPLY_ADD(low##i, input, weights); \
    MULTIPLY_ADD(high##i, weights, input);
#define KEEP_PEAK(i) kept = _mm256_extract_epi32(_mm256_xor_si256(low##i, high##i), 0);

AVX2 int64_t isth_peak_avx2(int64_t rounds) {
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

#endif
