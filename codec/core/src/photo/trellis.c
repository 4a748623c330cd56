#include "photo/trellis.h"

#include <stdlib.h>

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
    const uint32_t zero = below == 1 ? cost_of(size, 0, quantiser, costs) : UINT32_MAX;
    magnitude[0] = zero < cost[0] ? 0 : magnitude[0];
    cost[0] = zero < cost[0] ? zero : cost[0];
}

static inline int32_t quiet_symbol(int32_t residual, int scale_class, const uint16_t *costs) {
    if (abs(residual) <= 1 << RESIDUAL_BITS) return 0;
    int32_t magnitude[2];
    uint32_t cost[2];
    candidates(abs(residual), 0, costs + scale_class * COST_SYMBOLS, magnitude, cost);
    const int32_t best = magnitude[cost[1] < cost[0]];
    return residual < 0 ? -best : best;
}

static inline void price(TrellisNode *node, int32_t size, const uint16_t *costs) {
    uint32_t cost[4];
    candidates(size, 0, costs, node->magnitudes, cost);
    candidates(size, 1, costs + SCALE_CLASSES * COST_SYMBOLS, node->magnitudes + 2, cost + 2);
    uint32_t least = cost[0];
    for (int i = 1; i < 4; i++) least = cost[i] < least ? cost[i] : least;
    for (int i = 0; i < 4; i++) {
        const uint32_t excess = (cost[i] - least + 2) >> 2; /* 8 fraction bits */
        node->costs[i] = (int16_t)(excess < DEAREST_BRANCH ? excess : DEAREST_BRANCH);
    }
}

void isth_trellis_search(const Kernels *kernels, int32_t *values, const uint8_t *classes, int count,
                         const uint16_t *costs, int quiet, TrellisNode *nodes) {
    TrellisNode *node = nodes;
    for (int i = 0; i < count; i++) {
        if (classes[i] < quiet) {
            values[i] = quiet_symbol(values[i], classes[i], costs);
        } else {
            price(node, abs(values[i]), costs + classes[i] * COST_SYMBOLS);
            node++->position = i;
        }
    }
    int state = kernels->survive(nodes, (int)(node - nodes));
    while (node != nodes) {
        node--;
        const int branch = state + TRELLIS_STATES * node->from_upper[state & 1][state >> 1];
        const int32_t magnitude = node->magnitudes[2 * branch_quantiser(branch) + branch_parity(branch)];
        values[node->position] = values[node->position] < 0 ? -magnitude : magnitude;
        state = branch >> 1;
    }
}
