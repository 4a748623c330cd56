/* Entropy coding of the passes and the last low band (docs/photo-coding.md, sections 4 to 6).
 *
 * Encoding and decoding share each traversal, and differ only in where the symbols come from. */
#ifndef ISTHMUS_CODER_H
#define ISTHMUS_CODER_H

#include "photo/blocks.h"
#include "base/range_coder.h"
#include "photo/trellis.h"

enum {
    LOW_CLASSES = 24,
    TABLES = 2 * SCALE_CLASSES + LOW_CLASSES,
    TABLE_PRECISION = 16,
    GRID_BITS = 12,
    CLASS_BITS = 6,
    HEAD_SLOPES = 3,
    MAX_SHIFT = 8,
    MAX_STREAMS = 64,
    COUNTED_SYMBOLS = 1024
};

/* A table's interval for zero. The escape lies above it, so `to` is below 2^16. */
typedef struct {
    uint16_t from, to;
} Zero;

/* A model's. */
typedef struct {
    RangeTable ranges[TABLES];
    Zero zeros[TABLES];
    /* Curves that any int16 indexes, so that nothing is clamped. Every grid is above zero. */
    const int16_t *scale_classes, *grid_classes, *grids;
    int classes_per_shift, quiet, silent;
} Tables;

/* One level's streams. Stream i holds the rows from i * rows / count up, so threads take whole streams. */
typedef struct {
    const Tables *tables;
    const uint16_t *costs; /* see isth_trellis_search; NULL when decoding */
    int64_t *counts;       /* see Probes */
    int stream_count;
    RangeEncoder *encoders;
    uint64_t *errors; /* the encoder's squared error, in 256ths of a squared step */
    RangeDecoder *decoders;
} Coder;

typedef struct {
    uint8_t slots[DETAIL_SLOTS];
    uint8_t
        guides[DETAIL_SLOTS]; /* for each slot, how many of the colours before its own are already decoded */
    int has_guides;
    int slot_count, shift; /* shift: 0 to MAX_SHIFT */
} Pass;

static inline int stream_of(const Coder *coder, const Planes *planes, int y) {
    return ((y + 1) * coder->stream_count - 1) / (planes->height / 4);
}

static inline void count_symbol(const Coder *coder, int table, int32_t symbol) {
    const int half = COUNTED_SYMBOLS / 2;
    coder->counts[table * COUNTED_SYMBOLS + half + clamp(symbol, -half, half - 1)]++;
}

size_t isth_pass_scratch_size(const Pass *pass, int cells);

/* Codes one run of cells. The planes' samples become the decoded ones; `news` gets 2 values a slot. */
void isth_code_pass_row(const Kernels *kernels, const Coder *coder, const Pass *pass, const Planes *planes,
                        int y, Run run, const int16_t *head, int head_stride, int16_t *news, void *scratch);

/* Codes whole numbers, each within 2^24 of zero, without loss in the first stream. */
void isth_code_low_band(const Coder *coder, const Planes *values);

#endif
