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
static int has_avx512(void) {
    return __builtin_cpu_supports("avx512vnni") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512dq");
}
#endif

#define KERNEL static AVX512
#include "kernels/sample_loops.h"

enum { BLOCK = 12, MOST_TILES = 2 }; /* 24 sums leave 8 registers for weights and inputs */

/* Every such loop has a constant count once inlined, and must vanish for the sums to stay in registers. */
#define UNROLLED _Pragma("GCC unroll 12")

ALWAYS_INLINE AVX512 Sums load_sums(const void *from) { return WIDE(loadu_si512)(from); }

ALWAYS_INLINE AVX512 Sums broadcast_pair(const int16_t *from) {
    int32_t pair;
    memcpy(&pair, from, sizeof pair);
    return WIDE(set1_epi32)(pair);
}

ALWAYS_INLINE AVX512 Sums multiply_add(Sums sums, Sums weights, Sums input) {
#if defined(ISTHMUS_EMULATE_AVX512) || defined(__clang__)
    return WIDE(dpwssd_epi32)(sums, weights, input);
#else /* Given the intrinsic, GCC copies every sum to another register and back. */
    __asm__("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(input));
    return sums;
#endif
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

ALWAYS_INLINE AVX512 void convolve_block(const ConvolutionRow *row, int tile, ptrdiff_t cell, const int tiles,
                                         const int count) {
    const ptrdiff_t tile_size = (ptrdiff_t)row->pairs * 2 * TILE;
    const int16_t *weights = row->weights + tile * tile_size;
    Sums sums[BLOCK][MOST_TILES], taps[MOST_TILES];
    UNROLLED for (int i = 0; i < count; i++) UNROLLED for (int t = 0; t < tiles; t++) sums[i][t] =
        load_sums(row->biases + (tile + t) * TILE);
    const Span *span = row->spans;
    do {
        const ptrdiff_t stride = span->stride;
        const int16_t *input = span->first + cell * stride, *const end = input + 2 * span->pairs;
        do {
            UNROLLED for (int t = 0; t < tiles; t++) taps[t] = load_sums(weights + t * tile_size);
            UNROLLED for (int i = 0; i < count; i++) {
                const Sums pair = broadcast_pair(input + i * stride);
                UNROLLED for (int t = 0; t < tiles; t++) sums[i][t] = multiply_add(sums[i][t], taps[t], pair);
            }
        } while (weights += 2 * TILE, (input += 2) != end);
    } while (++span != row->spans + row->span_count);
    UNROLLED for (int i = 0; i < count; i++) UNROLLED for (int t = 0; t < tiles; t++)
        finish(row, cell + i, tile + t, sums[i][t]);
}

ALWAYS_INLINE AVX512 void convolve_tiles(const ConvolutionRow *row, int tile, int cell, int last,
                                         const int tiles) {
    for (; cell + BLOCK <= last && cell + 16 != last; cell += BLOCK)
        convolve_block(row, tile, cell, tiles, BLOCK);
    for (; cell + 8 <= last; cell += 8) convolve_block(row, tile, cell, tiles, 8);
    for (; cell + 4 <= last; cell += 4) convolve_block(row, tile, cell, tiles, 4);
    for (; cell < last; cell++) convolve_block(row, tile, cell, tiles, 1);
}

static AVX512 void convolve_directly(const ConvolutionRow *given, int first, int last) {
    const ConvolutionRow row = *given; /* a local copy, which the stores cannot alias */
    int tile = 0;
    for (; tile + MOST_TILES <= row.tiles; tile += MOST_TILES)
        convolve_tiles(&row, tile, first, last, MOST_TILES);
    if (tile < row.tiles) convolve_tiles(&row, tile, first, last, 1);
}

/* ---- Two cells at once: see winograd.h. Two terms run side by side. ---- */

typedef Sums TermSums[2][MOST_PAIRED][MOST_TILES];

ALWAYS_INLINE AVX512 void add_two_terms(TermSums sums, const Terms *terms, int first_term, int pairs,
                                        const int16_t *weights, const int tiles, const int count) {
    const ptrdiff_t tile_size = (ptrdiff_t)(terms->wide_pairs + terms->all_pairs) * 4 * TILE;
    const ptrdiff_t term = terms->stride / TERMS;
    const int16_t *input = terms->values + first_term * term, *const end = input + 2 * pairs;
    Sums taps[MOST_TILES];
    do {
        UNROLLED for (int side = 0; side < 2; side++) {
            UNROLLED for (int t = 0; t < tiles; t++) taps[t] =
                load_sums(weights + t * tile_size + side * (ptrdiff_t)pairs * 2 * TILE);
            UNROLLED for (int i = 0; i < count; i++) {
                const Sums pair = broadcast_pair(input + (i * TERMS + side) * term);
                UNROLLED for (int t = 0; t < tiles; t++) sums[side][i][t] =
                    multiply_add(sums[side][i][t], taps[t], pair);
            }
        }
    } while (weights += 2 * TILE, (input += 2) != end);
}

ALWAYS_INLINE AVX512 void convolve_paired_block(const ConvolutionRow *row, const Terms *terms, int tile,
                                                ptrdiff_t cell, const int tiles, const int count) {
    const int16_t *weights =
        row->paired_weights + (ptrdiff_t)tile * (terms->wide_pairs + terms->all_pairs) * 4 * TILE;
    TermSums sums;
    UNROLLED for (int i = 0; i < count; i++) UNROLLED for (int t = 0; t < tiles; t++) {
        sums[0][i][t] = load_sums(row->biases + (tile + t) * TILE);
        sums[1][i][t] = WIDE(setzero_si512)();
    }
    add_two_terms(sums, terms, SUM_TERM, terms->wide_pairs, weights, tiles, count);
    UNROLLED for (int i = 0; i < count; i++) UNROLLED for (int t = 0; t < tiles; t++) {
        const Sums sum = sums[0][i][t], difference = sums[1][i][t];
        sums[0][i][t] = WIDE(add_epi32)(sum, difference), sums[1][i][t] = WIDE(sub_epi32)(sum, difference);
    }
    add_two_terms(sums, terms, LEFT_TERM, terms->all_pairs, weights + terms->wide_pairs * 4 * TILE, tiles,
                  count);
    UNROLLED for (int i = 0; i < 2 * count; i++) UNROLLED for (int t = 0; t < tiles; t++)
        finish(row, cell + i, tile + t, sums[i % 2][i / 2][t]);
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

static AVX512 int64_t peak(int64_t rounds) {
    volatile int32_t kept = 3;
    const Sums input = WIDE(set1_epi32)(kept);
    Sums sums[BLOCK];
    UNROLLED for (int i = 0; i < BLOCK; i++) sums[i] = WIDE(set1_epi32)(kept);
    for (int64_t round = 0; round < rounds; round++)
        UNROLLED for (int i = 0; i < BLOCK; i++) sums[i] = multiply_add(sums[i], input, input);
    UNROLLED for (int i = 0; i < BLOCK; i++) kept = _mm256_extract_epi32(WIDE(cvtsepi32_epi16)(sums[i]), 0);
    return rounds * BLOCK * TILE * 2;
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
