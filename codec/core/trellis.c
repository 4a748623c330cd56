#include "trellis.h"

#include <stdlib.h>

/* The inverse of TRELLIS_NEXT: the state from which an even or an odd symbol leads here. */
static const uint8_t PREVIOUS[TRELLIS_STATES][2] = {{0, 4}, {2, 6}, {4, 0}, {6, 2},
                                                    {7, 3}, {5, 1}, {3, 7}, {1, 5}};

/* Callers keep the point within 4 of the residual, so the square fits easily. */
static inline uint32_t cost_of(int32_t size, int32_t magnitude, int quantiser, const uint16_t *costs) {
    int32_t error = size - ((2 * magnitude - (quantiser & (magnitude > 0))) << RESIDUAL_BITS);
    return ((uint32_t)(error * error) >> (2 * RESIDUAL_BITS - COST_BITS)) +
           costs[magnitude < COST_SYMBOLS ? magnitude : COST_SYMBOLS - 1];
}

/* The best even and odd symbol of one quantiser: the two around the residual, or zero. */
static inline void candidates(int32_t size, int quantiser, const uint16_t *costs, int32_t magnitude[2],
                              uint32_t cost[2]) {
    int32_t below = (size + (quantiser << RESIDUAL_BITS)) >> (RESIDUAL_BITS + 1);
    magnitude[0] = (below + 1) & ~1;
    magnitude[1] = below | 1;
    cost[0] = cost_of(size, magnitude[0], quantiser, costs);
    cost[1] = cost_of(size, magnitude[1], quantiser, costs);
    if (below == 1) {
        uint32_t zero = cost_of(size, 0, quantiser, costs);
        magnitude[0] = zero < cost[0] ? 0 : 2;
        cost[0] = zero < cost[0] ? zero : cost[0];
    }
}

/* Totals wrap on long rows, but stay within 2^30 of each other. */
static inline int cheaper(uint32_t a, uint32_t b) { return (int)((a - b) >> 31); }

void trellis_search(int32_t *values, const uint8_t *classes, int count, const uint16_t *costs, int quiet,
                    TrellisNode *nodes) {
    uint32_t total[TRELLIS_STATES];
    for (int state = 0; state < TRELLIS_STATES; state++) total[state] = state ? 1u << 28 : 0;

    TrellisNode *node = nodes;
    for (int i = 0; i < count; i++) {
        const uint16_t *even = costs + classes[i] * COST_SYMBOLS;
        int32_t size = abs(values[i]), magnitude[2];
        uint32_t cost[4], next[TRELLIS_STATES];
        if (classes[i] < quiet) {
            int32_t best = 0;
            if (size > 1 << RESIDUAL_BITS) {
                candidates(size, 0, even, magnitude, cost);
                best = magnitude[cost[1] < cost[0]];
            }
            values[i] = values[i] < 0 ? -best : best;
            continue;
        }
        candidates(size, 0, even, node->magnitude, cost);
        candidates(size, 1, even + SCALE_CLASSES * COST_SYMBOLS, node->magnitude + 2, cost + 2);
        unsigned choices = 0;
#if defined(__GNUC__)
#pragma GCC unroll 8
#endif
        for (int state = 0; state < TRELLIS_STATES; state++) {
            int a = PREVIOUS[state][0], b = PREVIOUS[state][1];
            uint32_t by_even = total[a] + cost[2 * (a & 1)], by_odd = total[b] + cost[2 * (b & 1) + 1];
            uint32_t odd = (uint32_t)cheaper(by_odd, by_even);
            next[state] = by_even + ((by_odd - by_even) & (0u - odd));
            choices |= odd << state;
        }
        for (int state = 0; state < TRELLIS_STATES; state++) total[state] = next[state];
        node->choices = (uint8_t)choices;
        node++->position = i;
    }

    int state = 0;
    for (int other = 1; other < TRELLIS_STATES; other++)
        if (cheaper(total[other], total[state])) state = other;
    while (node != nodes) {
        node--;
        int parity = node->choices >> state & 1;
        state = PREVIOUS[state][parity];
        int32_t magnitude = node->magnitude[2 * (state & 1) + parity];
        values[node->position] = values[node->position] < 0 ? -magnitude : magnitude;
    }
}
