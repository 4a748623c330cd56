/* A walk over a JPEG's markers, from scan to scan (docs/jpeg-coding.md, section 2). It never reads a scan's
 * data, so it finds the same scans whether that is there or has been taken out. */
#ifndef ISTHMUS_MARKERS_H
#define ISTHMUS_MARKERS_H

#include "base/bytes.h"

enum { COEFFICIENTS = 64, MAX_COMPONENTS = 4, MAX_SCANS = 64 };

typedef int16_t DctBlock[COEFFICIENTS]; /* in zigzag order */

typedef struct {
    int name, table;
    int across, down;             /* blocks in an MCU */
    int width, height;            /* in blocks, padded to whole MCUs */
    uint16_t steps[COEFFICIENTS]; /* as at its first scan; 0 before that */
    DctBlock *blocks;
} Component;

typedef struct {
    int width, height, count, is_progressive; /* `count` is 0 until there is a frame */
    int across, down;                         /* the most that any component has */
    int columns, rows;                        /* of MCUs */
    Component components[MAX_COMPONENTS];
} Frame;

typedef struct {
    int count, components[MAX_COMPONENTS];
    Bytes dc[MAX_COMPONENTS], ac[MAX_COMPONENTS]; /* 16 counts and their symbols; empty if undefined */
    int first, last;                              /* coefficients */
    int is_refinement, shift;
    int interval; /* MCUs between restarts, or 0 */
} Scan;

/* Starts as {file, just past the SOI marker}. */
typedef struct {
    Bytes file;
    size_t at;
    Frame frame;
    Scan scan;
    int scans;
    const char *obstacle; /* why the walk ended before the picture did, as in "the JPEG ..."; or NULL */
    Bytes huffman[2][4], steps[4];
} Walk;

/* Leaves `at` where the scan's data starts. 0 if there is none more that can be modelled. */
int isth_next_scan(Walk *walk);

/* Where the next marker that is not a restart begins, or else the file's size. */
size_t isth_next_marker(Bytes file, size_t from);

/* The blocks of a scan, in its order. */
typedef struct {
    int columns, count; /* of its MCUs */
    int size;           /* blocks in each */
    struct {
        int member; /* of the scan */
        DctBlock *first;
        ptrdiff_t across, down; /* from one MCU's to the next's */
    } blocks[MAX_COMPONENTS * 16];
} Order;

void isth_set_order(Order *order, const Frame *frame, const Scan *scan);

static inline int16_t *block_in(const Order *order, int column, int row, int index) {
    return order->blocks[index].first[column * order->blocks[index].across + row * order->blocks[index].down];
}

#endif
