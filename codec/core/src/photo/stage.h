/* A stage: the layers between two passes, run row by row so that their tensors stay in cache.
 *
 * A layer runs `lead` rows ahead of the stage, as far as later 3x3 kernels need it. A thread also runs it
 * that far beyond its own rows, so the result does not depend on how the rows are shared out. Only the
 * tensors that a later stage reads are kept whole.
 *
 * A tensor is zero in skipped blocks. Only the cells that touch a busy one are ever read, or written. */
#ifndef ISTHMUS_STAGE_H
#define ISTHMUS_STAGE_H

#include "photo/blocks.h"
#include "photo/program.h"

/* [rows][1 + cells + 1][stride], the outer cells zero. Row y is at y & mask, so a few rows make a ring. */
typedef struct {
    int16_t *values;
    int rows, mask, cells, stride;
} Tensor;

typedef struct Texture Texture;

/* What a list of layers works on. */
typedef struct {
    const Kernels *kernels;
    Planes planes;
    int side;   /* of a cell; see slot_row */
    int pieces; /* threads cut its rows only where one of this many equal pieces ends */
    Step step;
    const IsthmusPicture *pixels; /* for OP_EMIT and OP_DRAW */
    const Coder *coder;           /* for OP_CODE */
    Blocks blocks;
    const Texture *texture; /* for the layers of texture.h */
} Level;

static inline int level_rows(const Level *level) { return level->planes.height / level->side; }
static inline int level_cells(const Level *level) { return level->planes.width / level->side; }

/* Runs a program's first `count` layers. `state` holds the coarser level's, which is freed; and then this
 * one's, if it has one. */
int isth_run_program(const Context *context, const Program *program, int count, const Level *level,
                     Tensor *state);

/* Calls work(context, argument, first, last) over 0 to `length` on the host's threads. */
typedef int (*SpanWork)(const Context *context, const void *argument, int first, int last);
int isth_share(const Context *context, int length, int pieces, SpanWork work, const void *argument);

/* The layers that read and write samples (cells.c). Tensors are given from the run's first cell, but from the
 * row's to the last. Scratch holds 8 rows of the planes. */
void isth_contrast_row(const Level *level, int shift, int y, Run run, int16_t *output, void *scratch);
void isth_tone_row(const Level *level, int shift, int y, Run run, int16_t *output);
void isth_details_row(const Level *level, int shift, int y, Run run, int16_t *output, void *scratch);
void isth_adjust_row(const Level *level, int y, Run run, const int16_t *change, int stride, void *scratch);
void isth_emit_row(const Level *level, int y, const Run *runs, const int16_t *change, int stride,
                   void *scratch);

/* From the contrast of the rows above, at and below (slopes.c). The memory starts as zeros. */
typedef struct SlopeMemory SlopeMemory;
size_t isth_slope_memory_size(int cells);
void isth_slopes_row(const Layer *layer, int y, const Cover *cover, const int16_t *const contrast[3],
                     int cells, int16_t *output, SlopeMemory *memory);

#endif
