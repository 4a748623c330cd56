/* The kernel sets for particular processors. Each gives NULL where it cannot run. */
#ifndef ISTHMUS_SETS_H
#define ISTHMUS_SETS_H

#include "kernels/kernels.h"

const Kernels *isth_kernels_avx2(void);
const Kernels *isth_kernels_avx512(void);
const Kernels *isth_kernels_neon(void);
const Kernels *isth_kernels_wasm(void);

#endif
