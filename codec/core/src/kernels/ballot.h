/* One decision of the graphics coding, as its kernels see it (docs/graphics-coding.md, section 3). */
#ifndef ISTHMUS_BALLOT_H
#define ISTHMUS_BALLOT_H

#include "base/fixed_point.h"

enum { VOTERS = 16, ONE_BIT = 256 /* of a logit */, STRETCH_BITS = 12 };

/* A counter has, from the top, 16 bits of probability, 8 of check and 8 of rate. It is 0 until it is used. */
enum { NEW_RATE = 170, SLOWEST_RATE = 4 };

/* 16 times as many counters would save 4% on a large picture, and take twice the time in cache misses. */
enum { COUNTER_BITS = 18 };

typedef struct Ballot {
    uint32_t *table; /* of counters */
    const int16_t *stretched;
    int32_t *first, *second; /* two weights for each vote, */
    int32_t *doubting;       /* and one for its doubt */
    uint32_t keys[VOTERS], counters[VOTERS];
    int32_t votes[VOTERS], doubts[VOTERS];
} Ballot;

ALWAYS_INLINE uint32_t hash(uint32_t a, uint32_t b) {
    const uint32_t product = (a * 0x2C1B3C6Du + b + 1) * 0x9E3779B1u;
    return product ^ product >> 15;
}

#endif
