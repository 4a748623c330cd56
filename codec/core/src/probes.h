/* What training and benchmarks see of the library's insides. It is not installed, and makes no promises. */
#ifndef ISTHMUS_PROBES_H
#define ISTHMUS_PROBES_H

#include "photo/program.h"

enum { TIMED_WAVELET = OP_KINDS, TIMED_KINDS };

/* For one thread only. */
typedef struct Probes {
    int64_t (*clock)(void); /* NULL for no timing */
    int64_t *times;         /* [TIMED_KINDS], added to */
    int64_t *counts;        /* [TABLES][COUNTED_SYMBOLS] of the encoder's symbols, centred on zero; or NULL */
} Probes;

/* `handle` is an open encoder or decoder. */
static inline void attach_probes(void *handle, Probes *probes) {
    ((Handle *)handle)->context.probes = probes;
}

static inline int64_t start_timing(const Context *context) {
    const Probes *probes = context->probes;
    return probes && probes->clock ? probes->clock() : 0;
}

static inline void end_timing(const Context *context, int kind, int64_t start) {
    Probes *probes = context->probes;
    if (probes && probes->clock) probes->times[kind] += probes->clock() - start;
}

/* What a lossy model's convolutions take for each pixel of a large picture. */
double isth_multiply_adds(const IsthmusModel *model, int is_encoding, int is_paired);

#endif
