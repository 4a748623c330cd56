/* One tile, which needs nothing of the others (docs/lossless-coding.md, section 3). */
#ifndef ISTHMUS_TILE_H
#define ISTHMUS_TILE_H

#include "lossless/examples.h"
#include "lossless/levels.h"

typedef struct {
    const LosslessModel *model;
    const Levels *levels;
    Picture picture; /* the tile's part of the whole; a decoder fills it */
    Stream stream;
    Example *examples[PLANES]; /* for an encoder to fill, or NULL */
} Tile;

int isth_code_tile(const Context *context, const Tile *tile);

/* The most that that takes. */
uint64_t isth_tile_memory(int height, int planes);

/* With no prediction, for noise. */
int isth_code_stored_tile(const Context *context, const Tile *tile);

#endif
