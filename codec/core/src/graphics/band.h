/* What is learned while a band of rows is coded. Sections are those of docs/graphics-coding.md. */
#ifndef ISTHMUS_BAND_H
#define ISTHMUS_BAND_H

#include <stdlib.h>

#include "base/picture.h"
#include "graphics/mixer.h"

/* 16 bits a channel, the first to be coded lowest. */
typedef uint64_t Pixel;

/* The neighbours, nearest first (section 2). */
enum { W, N, NW, NE, WW, NN, NWW, NEE, NNW, NNE, WWW, NNN, NEIGHBOURS = 18 };

/* The sets of neighbours whose followers are remembered (section 5). */
enum {
    SHAPE_W,
    SHAPE_COLUMN,
    SHAPE_CORNER,
    SHAPE_ROW,
    SHAPE_NEAREST_4,
    SHAPE_NEAREST_6,
    SHAPE_NEAREST_10,
    SHAPE_ALL,
    SHAPES
};

enum { MARGIN = 3, MAX_PROPOSALS = SHAPES + 5, PREDICTORS = 6, PREFIX_BITS = 14 };
enum { SLOT_BITS = 17 };

/* A pixel's mark: whom it equals, and above those bits how it was coded. */
enum { AS_WEST = 1, AS_NORTH = 2, LIKENESS = AS_WEST | AS_NORTH, OUTCOME_SHIFT = 2 };
enum { BY_FIRST_PROPOSAL, BY_SECOND_PROPOSAL, BY_LATER_PROPOSAL, BY_SAMPLES };

/* A history has the outcomes of the four nearest neighbours, two bits each. */
enum { W_AND_N_OUTCOMES = 0x0F, ALL_BY_SAMPLES = 0xFF };

/* Where a shape was seen before. */
typedef struct {
    uint32_t position;
    uint16_t check, confidence; /* 0 while the slot is empty */
} Slot;

/* An earlier part of the band that this one may be a copy of. */
typedef struct {
    int32_t distance; /* 0 for none */
    int32_t score;    /* how many edges it has foretold since it was last wrong */
} Match;

typedef struct {
    Match match;
    int32_t run_bias;
} Column;

typedef struct {
    Mixer mixer;
    int channels, colours, maximum, bound;
    ptrdiff_t stride, around[NEIGHBOURS];
    Pixel *pixels;  /* as decoded, with a margin above and on both sides */
    uint8_t *marks; /* laid out alike */
    Slot *slots;
    Column *columns;
    Match match;        /* the latest pixel's */
    Pixel left_behind;  /* the colour before the latest change along a row */
    Pixel latest_novel; /* the latest that was coded by its samples */
    uint16_t after_prefix[1 << PREFIX_BITS];
    int32_t losses[4][8][PREDICTORS]; /* by channel and activity */
} Band;

/* A pixel that lies in no run. */
typedef struct {
    const Pixel *at;
    int x;
    Pixel wanted; /* the encoder's alone, as is `slack`: how far off its colours may be */
    int slack;
    Pixel near[NEIGHBOURS];
    uint32_t keys[SHAPES];
    int history, activity;
    const Pixel *copy; /* where the best match points */
    int unlike;        /* how badly that fits, from 0 to 7 */
    Pixel refused[MAX_PROPOSALS + 1];
    int refused_count;
} Site;

ALWAYS_INLINE int part(Pixel pixel, int channel) { return (int)(pixel >> 16 * channel & 0xFFFF); }

ALWAYS_INLINE uint32_t digest(Pixel pixel) { return (uint32_t)(pixel * 0x9E3779B97F4A7C15u >> 32); }

ALWAYS_INLINE int difference(Pixel a, Pixel b) {
    return larger(larger(abs(part(a, 0) - part(b, 0)), abs(part(a, 1) - part(b, 1))),
                  larger(abs(part(a, 2) - part(b, 2)), abs(part(a, 3) - part(b, 3))));
}

/* Whether `pixel` may stand for `wanted`. Alpha has no slack. */
ALWAYS_INLINE int serves(const Band *band, Pixel pixel, Pixel wanted, int slack) {
    return pixel == wanted ||
           (slack && !((pixel ^ wanted) >> 16 * band->colours) && difference(pixel, wanted) <= slack);
}

/* West plus north less north-west, held between the first two. */
ALWAYS_INLINE int median_guess(const Pixel *near, int channel) {
    const int west = part(near[W], channel), north = part(near[N], channel);
    return clamp(west + north - part(near[NW], channel), smaller(west, north), larger(west, north));
}

/* The caller then starts the mixer's range coder. */
Band *isth_open_band(const Context *context, const Picture *rows, int bound);
/* Reads or fills the rows. */
int isth_code_band(const Context *context, Band *band, const Picture *rows);
/* What those two take. */
uint64_t isth_band_memory(int width, int height);

/* Sections 5 and 6. The site is filled in as far as `slack`; `ends_run` says that `refused[0]` is too. */
Pixel isth_code_by_proposals(Band *band, Site *site, int ends_run, int *outcome);
/* Section 7. */
Pixel isth_code_by_samples(Band *band, const Site *site);

#endif
