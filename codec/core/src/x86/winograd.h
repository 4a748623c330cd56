/* Two cells at once, by Winograd's F(2, 3): four products for a row of taps, in place of six.
 *
 * With taps g0 g1 g2, and inputs d0 to d3 under the two cells,
 *
 *     sum = (g0 + g1 + g2) / 2 * (d1 + d2)        left  = sum + difference + g0 * (d0 - d2)
 *     difference = (g0 - g1 + g2) / 2 * (d2 - d1) right = sum - difference + g2 * (d3 - d1)
 *
 * The halves are whole, or there are no paired weights. So this is exact, wrapping included, as long as the
 * inputs' sums fit int16; where they might not, the direct kernel takes over. A 1x1 input joins only the
 * left and right terms. Paired weights are [tiles][the four terms in that order][pairs][TILE][2]. */
#ifndef ISTHMUS_WINOGRAD_H
#define ISTHMUS_WINOGRAD_H

#include "x86/avx2.h"

enum { MOST_PAIRED = 6 }; /* which PAIRED_SCRATCH has room for */

enum { SUM_TERM, DIFFERENCE_TERM, LEFT_TERM, RIGHT_TERM, TERMS };

/* The four terms' inputs for up to MOST_PAIRED pairs of cells: [pair of cells][term][stride / TERMS]. */
typedef struct {
    int16_t *values;
    ptrdiff_t stride;
    int wide_pairs, all_pairs; /* in the first two terms, and in the last two */
} Terms;

/* Whether a full block comes next. The last 16 cells are quicker as two blocks of 8. */
ALWAYS_INLINE int takes_most_paired(int cells) { return cells >= 2 * MOST_PAIRED && cells / 4 != 4; }

/* The first `pairs` of a vector; nothing is read past them. */
ALWAYS_INLINE AVX2 __m256i load_pairs(const int16_t *from, int pairs) {
    if (pairs >= TILE / 2) return load(from);
    const __m256i mask =
        _mm256_cmpgt_epi32(_mm256_set1_epi32(pairs), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
    return _mm256_maskload_epi32((const int *)(const void *)from, mask);
}

/* Returns the inputs' magnitudes, or-ed together. */
ALWAYS_INLINE AVX2 __m256i spread_wide(const Terms *terms, int16_t *to, const int16_t *from, ptrdiff_t stride,
                                       int pairs, int count) {
    const ptrdiff_t term = terms->stride / TERMS;
    __m256i d0 = load_pairs(from - stride, pairs), d1 = load_pairs(from, pairs);
    __m256i seen = _mm256_or_si256(_mm256_abs_epi16(d0), _mm256_abs_epi16(d1));
    for (int i = 0; i < count; i++, from += 2 * stride, to += terms->stride) {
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
ALWAYS_INLINE AVX2 int spread(const ConvolutionRow *row, const Terms *terms, ptrdiff_t cell, int count) {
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
                    seen, spread_wide(terms, to + 2 * at, from + 2 * at, window->stride, TILE / 2, count));
            if (at < window->pairs)
                seen = _mm256_or_si256(seen, spread_wide(terms, to + 2 * at, from + 2 * at, window->stride,
                                                         window->pairs - at, count));
        }
    for (const Window *window = row->windows; window < end; window++) {
        if (window->size == 3) continue;
        for (int at = 0; at < window->pairs; at += TILE / 2)
            for (int i = 0; i < 2 * count; i++)
                store(to + i / 2 * terms->stride + (LEFT_TERM + i % 2) * term + 2 * at,
                      load_pairs(window->rows[0] + (cell + i) * window->stride + 2 * at, window->pairs - at));
        to += 2 * window->pairs;
    }
    return _mm256_testz_si256(seen, _mm256_set1_epi16(-(1 << 14)));
}

ALWAYS_INLINE Terms terms_of(const ConvolutionRow *row) {
    Terms terms = {.values = row->scratch + (0 - (uintptr_t)row->scratch / sizeof *row->scratch) % TILE};
    for (const Window *window = row->windows; window < row->windows + row->window_count; window++) {
        terms.wide_pairs += window->size == 3 ? 3 * window->pairs : 0;
        terms.all_pairs += window->size * window->pairs;
    }
    terms.stride = TERMS * ((2 * terms.all_pairs + 2 * TILE - 2) / TILE * TILE);
    return terms;
}

#endif
