/* Blocks of 32 pixels that a list of layers may leave out (docs/photo-coding.md, section 7). */
#ifndef ISTHMUS_BLOCKS_H
#define ISTHMUS_BLOCKS_H

#include "base/two_ways.h"
#include "photo/planes.h"

enum { BLOCK_SIDE = 32 };

/* A byte for each block, which is 0 if it is skipped. With no `marks`, none is. */
typedef struct {
    uint8_t *marks;
    int rows, columns;
} Blocks;

/* All skipped. */
int isth_new_blocks(const Context *context, int width, int height, Blocks *blocks);

static inline uint8_t *block_row(const Blocks *blocks, int row) {
    return blocks->marks + (ptrdiff_t)row * blocks->columns;
}

/* The encoder's choice for one row of blocks, from the finest level's planes after the wavelet. */
void isth_choose_blocks(const Kernels *kernels, const Planes *planes, const Step *step, const Blocks *blocks,
                        int row);
void isth_code_blocks(Stream stream, const Blocks *blocks);
/* Sets the details of one row's skipped blocks to zero. */
void isth_clear_skipped(const Planes *planes, const Blocks *blocks, int row);

/* ---- The same blocks, as the stages walk them ---- */

/* Consecutive cells of a row. A list of runs ends with an empty one. */
typedef struct {
    int first, count;
} Run;

#define EACH_RUN(run, list) for (const Run *run = (list); run->count; run++)

typedef struct {
    int side;          /* of a block, in cells */
    const Run **lists; /* for each row of blocks: its runs, and then their union with the next row's */
    int rows;          /* of blocks */
} Cover;

/* `side` is a cell's, in pixels. */
int isth_cover(const Context *context, const Blocks *blocks, int rows, int cells, int side, Cover *cover);

/* The cells that are worked out in row `y`. */
static inline const Run *busy_runs(const Cover *cover, int y) { return cover->lists[2 * (y / cover->side)]; }

/* Those, and the ones that lie above or below a busy cell of the next row. */
static inline const Run *seen_runs(const Cover *cover, int y) {
    const int row = y / cover->side, within = y % cover->side;
    if (within == 0 && row > 0) return cover->lists[2 * row - 1];
    return cover->lists[2 * row + (within == cover->side - 1 && row + 1 < cover->rows)];
}

#endif
