/* Entropy coding of the passes and the last low band (docs/picture-coding.md, sections 4 to 6).
 *
 * Encoding and decoding share each traversal, and differ only in where the symbols come from. */
#ifndef ISTHMUS_CODER_H
#define ISTHMUS_CODER_H

#include "planes.h"
#include "range_coder.h"
#include "trellis.h"

enum {
    LOW_CLASSES = 24,
    TABLES = 2 * SCALE_CLASSES + LOW_CLASSES,
    TABLE_PRECISION = 16,
    HEAD_FLOOR = -(4 << ACTIVATION_BITS), /* the head value at index 0 of the curves */
    SCALE_ENTRIES = 16384,
    GRID_ENTRIES = 1024,
    GRID_BITS = 12,
    CLASS_BITS = 6,
    MAX_SHIFT = 8,
    MAX_STREAMS = 64,
    COUNTED_SYMBOLS = 1024
};

/* One level's streams. Stream i holds the rows from i * rows / count up, so threads take whole streams. */
typedef struct {
    RangeTable tables[TABLES];
    const int16_t *scale_classes; /* [SCALE_ENTRIES] */
    const int16_t *grid_classes;  /* [GRID_ENTRIES] */
    const int16_t *grids;         /* [GRID_ENTRIES], each above zero */
    int classes_per_shift, quiet;
    const uint16_t *costs; /* see trellis_search; NULL when decoding */
    int64_t *counts;       /* [TABLES][COUNTED_SYMBOLS], centred on zero, for training the tables; or NULL */
    int stream_count;
    RangeEncoder encoders[MAX_STREAMS];
    RangeDecoder decoders[MAX_STREAMS];
} Coder;

typedef struct {
    const uint8_t *slots;
    int slot_count, shift; /* shift: 0 to MAX_SHIFT */
} Pass;

static inline void count_symbol(const Coder *coder, int table, int32_t symbol) {
    const int half = COUNTED_SYMBOLS / 2;
    coder->counts[table * COUNTED_SYMBOLS + half + clamp(symbol, -half, half - 1)]++;
}

size_t pass_scratch_size(const Pass *pass, int cells);

/* Codes one row of cells. The planes' samples become the decoded ones; `news` gets 2 values a slot. */
void code_pass_row(Coder *coder, const Pass *pass, const Planes *planes, int y, const int16_t *head,
                   int head_stride, int16_t *news, void *scratch);

/* Codes whole numbers, each within 2^24 of zero, without loss in the first stream. */
void code_low_band(Coder *coder, const Planes *values);

#endif
