/* What the AVX2 kernels share. Only they are compiled for AVX2, so the module loads on any x86-64. */
#ifndef ISTHMUS_AVX2_H
#define ISTHMUS_AVX2_H

#include "kernels/sets.h"

int isth_has_avx2(void);
int isth_has_avx512(void); /* with the extensions that its kernels use */

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))
#define HAS_AVX2_KERNELS

#include <immintrin.h>
#include <string.h>

#if defined(__GNUC__) || defined(__clang__)
#define AVX2 __attribute__((target("avx2")))
#else
#define AVX2
#endif

ALWAYS_INLINE AVX2 __m256i load(const void *from) { return _mm256_loadu_si256((const __m256i *)from); }

ALWAYS_INLINE AVX2 void store(void *to, __m256i values) { _mm256_storeu_si256((__m256i *)to, values); }

void isth_convolve_avx2(const ConvolutionRow *row);
AVX2 void isth_transpose_avx2(int16_t *to, ptrdiff_t to_stride, const int16_t *from, ptrdiff_t from_stride,
                              int height, int width);
AVX2 int isth_survive_avx2(TrellisNode *nodes, int count);
AVX2 int64_t isth_peak_avx2(int64_t rounds);

#endif
#endif
