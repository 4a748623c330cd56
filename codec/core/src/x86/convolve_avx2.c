/* The convolution in AVX2, which is three quarters of the codec's time. */
#include "x86/avx2.h"

#if defined(HAS_AVX2_KERNELS)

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
#define ACCUMULATE(i)                                                                     \
    if (i < count) {                                                                      \
        __m256i pair = broadcast_pair((i < 3 ? near_cells : far_cells) + i % 3 * stride); \
        MULTIPLY_ADD(low##i, pair, low_weights);                                          \
        MULTIPLY_ADD(high##i, pair, high_weights);                                        \
    }
#define FINISH(i) \
    if (i < count) finish(row, ((cell + i) * row->tiles + tile) * TILE, low##i, high##i);

/* Adds the products of `length` pairs of each cell, and moves `weights` past them. */
#define ACCUMULATE_SPAN(first, length)                                                      \
    do {                                                                                    \
        const int16_t *near_cells = (first), *end = near_cells + 2 * (length);              \
        const int16_t *far_cells = count > 3 ? near_cells + 3 * stride : near_cells;        \
        do {                                                                                \
            const __m256i low_weights = load(weights), high_weights = load(weights + TILE); \
            EACH_CELL(ACCUMULATE)                                                           \
            weights += 2 * TILE, near_cells += 2, far_cells += 2;                           \
        } while (near_cells != end);                                                        \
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
        for (; cell + BLOCK <= last; cell += BLOCK) convolve_block(&row, tile, cell, BLOCK);
        for (; cell + 2 <= last; cell += 2) convolve_block(&row, tile, cell, 2);
        if (cell < last) convolve_block(&row, tile, cell, 1);
    }
}

/* ---- Two cells at once, by Winograd's F(2, 3): four products for a row of taps, in place of six. ----
 *
 * With taps g0 g1 g2, and inputs d0 to d3 under the two cells,
 *
 *     sum = (g0 + g1 + g2) / 2 * (d1 + d2)        left  = sum + difference + g0 * (d0 - d2)
 *     difference = (g0 - g1 + g2) / 2 * (d2 - d1) right = sum - difference + g2 * (d3 - d1)
 *
 * The halves are whole, or there are no paired weights. So this is exact, wrapping included, as long as the
 * inputs' sums fit int16; where they might not, the direct kernel takes over. A 1x1 input joins only the
 * left and right terms. Paired weights are [tiles][the four terms in that order][pairs][TILE][2]. */

enum { SUM_TERM, DIFFERENCE_TERM, LEFT_TERM, RIGHT_TERM, TERMS };

/* The four terms' inputs for BLOCK pairs of cells: [pair of cells][term][stride / TERMS]. */
typedef struct {
    int16_t *values;
    ptrdiff_t stride;
    int wide_pairs, all_pairs; /* in the first two terms, and in the last two */
} Terms;

/* The first `pairs` of a vector; nothing is read past them. */
ALWAYS_INLINE AVX2 __m256i load_pairs(const int16_t *from, int pairs) {
    if (pairs >= TILE / 2) return load(from);
    const __m256i mask =
        _mm256_cmpgt_epi32(_mm256_set1_epi32(pairs), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return _mm256_maskload_epi32((const int *)(const void *)from, mask);
}

/* Returns the inputs' magnitudes, or-ed together. */
ALWAYS_INLINE AVX2 __m256i spread_wide(const Terms *terms, int16_t *to, const int16_t *from, ptrdiff_t stride,
                                       int pairs) {
    const ptrdiff_t term = terms->stride / TERMS;
    __m256i d0 = load_pairs(from - stride, pairs), d1 = load_pairs(from, pairs);
    __m256i seen = _mm256_or_si256(_mm256_abs_epi16(d0), _mm256_abs_epi16(d1));
    for (int i = 0; i < BLOCK; i++, from += 2 * stride, to += terms->stride) {
        const __m256i d2 = load_pairs(from + stride, pairs), d3 = load_pairs(from + 2 * stride, pairs);
        seen = _mm256_or_si256(seen, _mm256_or_si256(_mm256_abs_epi16(d2), _mm256_abs_epi16(d3)));
        store(to + SUM_TERM * term, _mm256_add_epi16(d1, d2));
        store(to + DIFFERENCE_TERM * term, _mm256_sub_epi16(d2, d1));
        store(to + LEFT_TERM * term, _mm256_sub_epi16(d0, d2));
        store(to + RIGHT_TERM * term, _mm256_sub_epi16(d3, d1));
        d0 = d2, d1 = d3;
    }
    return seen;
}

/* 3x3 inputs come first. A short vector's store runs over, into room that the next one then takes.
 * Returns 0 if an input is too large. */
ALWAYS_INLINE AVX2 int spread(const ConvolutionRow *row, const Terms *terms, ptrdiff_t cell) {
    const Window *const end = row->windows + row->window_count;
    const ptrdiff_t term = terms->stride / TERMS;
    __m256i seen = _mm256_setzero_si256();
    int16_t *to = terms->values;
    for (const Window *window = row->windows; window < end; window++)
        for (int y = 0; window->size == 3 && y < 3; y++, to += 2 * window->pairs) {
            const int16_t *from = window->rows[y] + cell * window->stride;
            int at = 0;
            for (; at + TILE / 2 <= window->pairs; at += TILE / 2)
                seen = _mm256_or_si256(
                    seen, spread_wide(terms, to + 2 * at, from + 2 * at, window->stride, TILE / 2));
            if (at < window->pairs)
                seen = _mm256_or_si256(
                    seen, spread_wide(terms, to + 2 * at, from + 2 * at, window->stride, window->pairs - at));
        }
    for (const Window *window = row->windows; window < end; window++) {
        if (window->size == 3) continue;
        for (int at = 0; at < window->pairs; at += TILE / 2)
            for (int i = 0; i < 2 * BLOCK; i++)
                store(to + i / 2 * terms->stride + (LEFT_TERM + i % 2) * term + 2 * at,
                      load_pairs(window->rows[0] + (cell + i) * window->stride + 2 * at, window->pairs - at));
        to += 2 * window->pairs;
    }
    return _mm256_testz_si256(seen, _mm256_set1_epi16(-(1 << 14)));
}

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
#define FINISH_PAIRED(i) finish(row, ((cell + 2 * i + side) * row->tiles + tile) * TILE, low##i, high##i);
#define RESTORE(i) low##i = saved[i][0], high##i = saved[i][1];

ALWAYS_INLINE AVX2 void convolve_paired_block(const ConvolutionRow *row, const Terms *terms, int tile,
                                              ptrdiff_t cell) {
    const ptrdiff_t stride = terms->stride, term = stride / TERMS;
    const int16_t *weights =
        row->paired_weights + (ptrdiff_t)tile * (terms->wide_pairs + terms->all_pairs) * 4 * TILE;
    const int count = BLOCK;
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

static AVX2 int convolve_in_pairs(const ConvolutionRow *given) {
    const ConvolutionRow row = *given;
    Terms terms = {0};
    for (const Window *window = row.windows; window < row.windows + row.window_count; window++) {
        terms.wide_pairs += window->size == 3 ? 3 * window->pairs : 0;
        terms.all_pairs += window->size * window->pairs;
    }
    if (!terms.wide_pairs) return 0;
    terms.values = row.scratch + (0 - (uintptr_t)row.scratch / sizeof *row.scratch) % TILE;
    terms.stride = TERMS * ((2 * terms.all_pairs + 2 * TILE - 2) / TILE * TILE);
    int cell = 0;
    for (; cell + 2 * BLOCK <= row.cells; cell += 2 * BLOCK) {
        if (spread(&row, &terms, cell))
            for (int tile = 0; tile < row.tiles; tile++) convolve_paired_block(&row, &terms, tile, cell);
        else
            convolve_directly(given, cell, cell + 2 * BLOCK);
    }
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
