/* What the WebAssembly kernels share. An engine without SIMD refuses the whole module, so nothing is asked of
 * the processor. */
#ifndef ISTHMUS_SIMD128_H
#define ISTHMUS_SIMD128_H

#include "kernels/kernels.h"

#if defined(__wasm_simd128__)

#include <wasm_simd128.h>

enum { SHORTS = 8 }; /* int16 lanes in a vector */

/* Every such loop has a constant count once inlined, and must vanish for its vectors to stay in registers. */
#define UNROLLED _Pragma("clang loop unroll(full)")

ALWAYS_INLINE v128_t load(const void *from) { return wasm_v128_load(from); }

ALWAYS_INLINE void store(void *to, v128_t values) { wasm_v128_store(to, values); }

void isth_convolve_wasm(const ConvolutionRow *row);

#endif
#endif
