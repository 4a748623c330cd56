/* A stage: the layers between two passes, run row by row so that their tensors stay in cache.
 *
 * A layer runs `lead` rows ahead of the stage, as far as later 3x3 kernels need it. A thread also runs it
 * that far beyond its own rows, so the result does not depend on how the rows are shared out. */
#ifndef ISTHMUS_STAGE_H
#define ISTHMUS_STAGE_H

#include "coder.h"

enum { MAX_INPUTS = 4, MAX_WIDTH = 1024, MAX_LEAD = 128, NO_TENSOR = -1 };

/* codec/engine/schedule.py lists these in the same order. */
typedef enum {
    OP_CONTRAST,
    OP_TONE,
    OP_DETAILS,
    OP_SLOPES,
    OP_CONV,
    OP_UPSAMPLE,
    OP_CODE,
    OP_ADJUST,
    OP_EMIT,
    OP_KEEP,
    OP_KINDS
} OpKind;

/* [rows][1 + cells + 1][stride], the outer cells zero. Row y is at y % rows, so a few rows make a ring. */
typedef struct {
    int16_t *values; /* NULL asks run_stage for a ring */
    int rows, cells, stride;
} Tensor;

typedef struct {
    int tensor, size, pairs; /* size: 1 or 3 */
} Input;

typedef struct {
    OpKind kind;
    int lead, output, add, relu, shift, input_count;
    Input inputs[MAX_INPUTS];
    /* As in ConvolutionRow. An upsample has two sets, for even and odd rows, each for two cells. */
    const int16_t *weights, *paired_weights;
    const int32_t *biases;
    size_t weight_count, paired_count, bias_count;
    Pass pass;
} Op;

typedef struct {
    const Kernels *kernels;
    const Op *ops;
    Tensor *tensors;
    int op_count, tensor_count;
    Planes planes;
    int side; /* of a cell; see slot_row */
    int step, step_feature, change_limit;
    Pixels pixels;        /* for OP_EMIT */
    Colour colour;        /* likewise */
    Coder *coder;         /* for OP_CODE */
    int64_t *nanoseconds; /* [OP_KINDS], added to; or NULL */
} Stage;

static inline int stage_rows(const Stage *stage) { return stage->planes.height / stage->side; }
static inline int stage_cells(const Stage *stage) { return stage->planes.width / stage->side; }

/* 1 if running the stage stays inside its buffers. */
int stage_is_sound(const Stage *stage);

/* Runs rows [first, last) of a sound stage. Returns 0 when out of memory. */
int run_stage(Stage *stage, int first, int last);

/* The layers that read and write samples (cells.c). Scratch holds 8 rows of the planes. */
void contrast_row(const Stage *stage, int shift, int y, int16_t *output, void *scratch);
void tone_row(const Stage *stage, int shift, int y, int16_t *output);
void details_row(const Stage *stage, int shift, int y, int16_t *output, void *scratch);
void adjust_row(const Stage *stage, int y, const int16_t *change, int stride, void *scratch);
void emit_row(const Stage *stage, int y, const int16_t *change, int stride, void *scratch);

/* From the contrast of the rows above, at and below (slopes.c). The memory starts as zeros. */
enum { FITTED_SLOPES = 4 };
typedef struct SlopeMemory SlopeMemory;
size_t slope_memory_size(int cells);
void slopes_row(const Op *op, int y, const int16_t *const contrast[3], int cells, int16_t *output,
                SlopeMemory *memory);

#endif
