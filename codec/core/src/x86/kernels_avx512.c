/* The kernel set for AVX-512 with VNNI. A vector holds a whole tile of sums, and one instruction adds a pair
 * of products to each, wrapping as the portable kernel does. */
#include "x86/avx2.h"

#if defined(HAS_AVX2_KERNELS) && (defined(__GNUC__) || defined(__clang__))

#include "x86/winograd.h"

#if defined(ISTHMUS_EMULATE_AVX512)
#include <simde/x86/avx512.h>
#define AVX512 AVX2
#define WIDE(name) simde_mm512_##name
typedef simde__m512i Sums;
static int has_avx512(void) { return 1; }
#else
#define AVX512 __attribute__((target("avx2,avx512f,avx512bw,avx512vl,avx512dq,avx512vnni")))
#define WIDE(name) _mm512_##name
typedef __m512i Sums;
static int has_avx512(void) { return isth_has_avx512(); }
#endif

#define KERNEL static AVX512
#include "kernels/sample_loops.h"

/* A block is two halves of up to six cells, by two tiles: 24 sums, and 8 registers for weights and inputs. */
enum { HALF = 6, MOST_TILES = 2 };

#if defined(ISTHMUS_EMULATE_AVX512) || defined(__clang__)
#define SUM(name, number) Sums name = WIDE(setzero_si512)()
#define MULTIPLY_ADD(sums, weights, input) (sums = WIDE(dpwssd_epi32)(sums, weights, input))
#else /* GCC keeps the sums on the stack, unless each is tied to a register. */
#define SUM(name, number) register Sums name __asm__("zmm" #number) = WIDE(setzero_si512)()
#define MULTIPLY_ADD(sums, weights, input) \
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(input))
#endif

ALWAYS_INLINE AVX512 Sums load_sums(const void *from) { return WIDE(loadu_si512)(from); }

ALWAYS_INLINE AVX512 Sums broadcast_pair(const int16_t *from) {
    int32_t pair;
    memcpy(&pair, from, sizeof pair);
    return WIDE(set1_epi32)(pair);
}

ALWAYS_INLINE AVX512 void finish(const ConvolutionRow *row, ptrdiff_t cell, int tile, Sums sums) {
    const ptrdiff_t at = (cell * row->tiles + tile) * TILE;
#if defined(ISTHMUS_EMULATE_AVX512) /* SIMDe has no such shift */
    sums = (Sums)((__v16si)sums >> WEIGHT_BITS);
#else
    sums = _mm512_srai_epi32(sums, WEIGHT_BITS);
#endif
    __m256i value = WIDE(cvtsepi32_epi16)(sums);
    if (row->add) value = _mm256_adds_epi16(value, load(row->add + at));
    if (row->relu) value = _mm256_max_epi16(value, _mm256_setzero_si256());
    store(row->output + at, value);
}

/* The sums of cell i of half h are a##h##i for the first tile, and b##h##i for the second. */
#define EACH_OF_HALF(DO, h) DO(h, 0) DO(h, 1) DO(h, 2) DO(h, 3) DO(h, 4) DO(h, 5)
#define EACH_CELL(DO) EACH_OF_HALF(DO, 0) EACH_OF_HALF(DO, 1)
#define DECLARE_SUMS \
    SUM(a00, 8);     \
    SUM(a01, 9);     \
    SUM(a02, 10);    \
    SUM(a03, 11);    \
    SUM(a04, 12);    \
    SUM(a05, 13);    \
    SUM(a10, 14);    \
    SUM(a11, 15);    \
    SUM(a12, 16);    \
    SUM(a13, 17);    \
    SUM(a14, 18);    \
    SUM(a15, 19);    \
    SUM(b00, 20);    \
    SUM(b01, 21);    \
    SUM(b02, 22);    \
    SUM(b03, 23);    \
    SUM(b04, 24);    \
    SUM(b05, 25);    \
    SUM(b10, 26);    \
    SUM(b11, 27);    \
    SUM(b12, 28);    \
    SUM(b13, 29);    \
    SUM(b14, 30);    \
    SUM(b15, 31);
#define START(h, i)                                 \
    a##h##i = load_sums(row->biases + tile * TILE), \
    b##h##i = load_sums(row->biases + (tile + tiles - 1) * TILE);
#define ACCUMULATE(h, i)                                                               \
    if (h < halves && i < count) {                                                     \
        const Sums pair = broadcast_pair((i < 3 ? near##h : far##h) + i % 3 * stride); \
        MULTIPLY_ADD(a##h##i, first_taps, pair);                                       \
        if (tiles > 1) MULTIPLY_ADD(b##h##i, second_taps, pair);                       \
    }
#define ACCUMULATE_HALF(h, from)                                                                            \
    do {                                                                                                    \
        const Sums first_taps = load_sums(from), second_taps = load_sums((from) + (tiles - 1) * tile_size); \
        EACH_OF_HALF(ACCUMULATE, h)                                                                         \
        near##h += 2, far##h += 2;                                                                          \
        /* Or the compiler makes an offset for each cell, more than it has registers for. */                \
        __asm__("" : "+r"(near##h), "+r"(far##h));                                                          \
    } while (0)

/* Adds the products of `length` pairs of each cell, and moves `weights` past them. The second half's inputs
 * and weights lie `inputs_apart` and `weights_apart` beyond the first's. */
#define ACCUMULATE_SPAN(first, length, inputs_apart, weights_apart)                                       \
    do {                                                                                                  \
        const int16_t *near0 = (first), *near1 = near0 + (halves - 1) * (inputs_apart);                   \
        const int16_t *far0 = near0 + (count > 3) * 3 * stride, *far1 = near1 + (count > 3) * 3 * stride; \
        const int16_t *const end = weights + (length)*2 * TILE;                                           \
        do {                                                                                              \
            ACCUMULATE_HALF(0, weights);                                                                  \
            ACCUMULATE_HALF(1, weights + (weights_apart));                                                \
        } while ((weights += 2 * TILE) != end);                                                           \
    } while (0)
#define FINISH_AT(h, i, place)                                         \
    if (h < halves && i < count) {                                     \
        finish(row, cell + (place), tile, a##h##i);                    \
        if (tiles > 1) finish(row, cell + (place), tile + 1, b##h##i); \
    }
#define FINISH(h, i) FINISH_AT(h, i, h *count + i)

/* The last three are constants at each call, so the tests on them compile away. */
ALWAYS_INLINE AVX512 void convolve_block(const ConvolutionRow *row, int tile, ptrdiff_t cell, const int tiles,
                                         const int halves, const int count) {
    const ptrdiff_t tile_size = (ptrdiff_t)row->pairs * 2 * TILE;
    const int16_t *weights = row->weights + tile * tile_size;
    DECLARE_SUMS
    EACH_CELL(START)
    const Span *span = row->spans;
    do {
        const ptrdiff_t stride = span->stride;
        ACCUMULATE_SPAN(span->first + cell * stride, span->pairs, count * stride, 0);
    } while (++span != row->spans + row->span_count);
    EACH_CELL(FINISH)
}

ALWAYS_INLINE AVX512 void convolve_tiles(const ConvolutionRow *row, int tile, int cell, int last,
                                         const int tiles) {
    for (; cell + 2 * HALF <= last && cell + 16 != last; cell += 2 * HALF)
        convolve_block(row, tile, cell, tiles, 2, HALF);
    for (; cell + 8 <= last; cell += 8) convolve_block(row, tile, cell, tiles, 2, 4);
    for (; cell + 4 <= last; cell += 4) convolve_block(row, tile, cell, tiles, 2, 2);
    for (; cell < last; cell++) convolve_block(row, tile, cell, tiles, 1, 1);
}

static AVX512 void convolve_directly(const ConvolutionRow *given, int first, int last) {
    const ConvolutionRow row = *given; /* a local copy, which the stores cannot alias */
    int tile = 0;
    for (; tile + MOST_TILES <= row.tiles; tile += MOST_TILES)
        convolve_tiles(&row, tile, first, last, MOST_TILES);
    if (tile < row.tiles) convolve_tiles(&row, tile, first, last, 1);
}

/* ---- Two cells at once: see winograd.h. Each half takes a term. ---- */

#define COMBINE_TILE(sum, difference)                               \
    do {                                                            \
        const Sums right = WIDE(sub_epi32)(sum, difference);        \
        sum = WIDE(add_epi32)(sum, difference), difference = right; \
    } while (0);
#define COMBINE(h, i) COMBINE_TILE(a0##i, a1##i) COMBINE_TILE(b0##i, b1##i)
#define FINISH_PAIRED(h, i) FINISH_AT(h, i, 2 * i + h)

ALWAYS_INLINE AVX512 void convolve_paired_block(const ConvolutionRow *row, const Terms *terms, int tile,
                                                ptrdiff_t cell, const int tiles, const int count) {
    const int halves = 2;
    const ptrdiff_t stride = terms->stride, term = stride / TERMS, wide = terms->wide_pairs,
                    all = terms->all_pairs, tile_size = (wide + all) * 4 * TILE;
    const int16_t *weights = row->paired_weights + tile * tile_size;
    DECLARE_SUMS
    EACH_OF_HALF(START, 0)
    ACCUMULATE_SPAN(terms->values + SUM_TERM * term, wide, term, wide * 2 * TILE);
    weights += wide * 2 * TILE;
    EACH_OF_HALF(COMBINE, 0)
    ACCUMULATE_SPAN(terms->values + LEFT_TERM * term, all, term, all * 2 * TILE);
    EACH_CELL(FINISH_PAIRED)
}

ALWAYS_INLINE AVX512 void convolve_pairs(const ConvolutionRow *row, const ConvolutionRow *given,
                                         const Terms *terms, int cell, const int count) {
    if (!spread(row, terms, cell, count)) {
        convolve_directly(given, cell, cell + 2 * count);
        return;
    }
    int tile = 0;
    for (; tile + MOST_TILES <= row->tiles; tile += MOST_TILES)
        convolve_paired_block(row, terms, tile, cell, MOST_TILES, count);
    if (tile < row->tiles) convolve_paired_block(row, terms, tile, cell, 1, count);
}

static AVX512 void convolve(const ConvolutionRow *given) {
    int cell = 0;
    if (given->paired_weights) {
        const ConvolutionRow row = *given;
        const Terms terms = terms_of(&row);
        for (; takes_most_paired(row.cells - cell); cell += 2 * MOST_PAIRED)
            convolve_pairs(&row, given, &terms, cell, MOST_PAIRED);
        for (; cell + 8 <= row.cells; cell += 8) convolve_pairs(&row, given, &terms, cell, 4);
    }
    convolve_directly(given, cell, given->cells);
}

#define START_PEAK(h, i) a##h##i = WIDE(set1_epi32)(kept), b##h##i = WIDE(set1_epi32)(kept);
#define RUN_PEAK(h, i)                   \
    MULTIPLY_ADD(a##h##i, input, input); \
    MULTIPLY_ADD(b##h##i, input, input);
#define KEEP_PEAK(h, i) \
    kept = _mm256_extract_epi32(WIDE(cvtsepi32_epi16)(WIDE(add_epi32)(a##h##i, b##h##i)), 0);

static AVX512 int64_t peak(int64_t rounds) {
    volatile int32_t kept = 3;
    const Sums input = WIDE(set1_epi32)(kept);
    DECLARE_SUMS
    EACH_CELL(START_PEAK)
    for (int64_t round = 0; round < rounds; round++) {
        EACH_CELL(RUN_PEAK)
    }
    EACH_CELL(KEEP_PEAK)
    return rounds * 2 * HALF * MOST_TILES * TILE * 2;
}

const Kernels *isth_kernels_avx512(void) {
    static const Kernels kernels = {.name = "avx512",
                                    .convolve = convolve,
                                    .transpose = isth_transpose_avx2,
                                    .survive = isth_survive_avx2,
                                    .peak = peak,
                                    SAMPLE_LOOPS};
    return isth_kernels_avx2() && has_avx512() ? &kernels : NULL;
}

#else
const Kernels *isth_kernels_avx512(void) { return NULL; }
#endif
