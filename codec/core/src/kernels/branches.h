/* The trellis's shape: Ungerboeck's 64-state code for amplitude modulation, as a shift register.
 *
 * A branch is a state with one more bit shifted in. It leaves the state branch / 2 and reaches the state
 * branch % 64. The two branches from a state share a quantiser and differ in parity; so do the two into it.
 */
#ifndef ISTHMUS_BRANCHES_H
#define ISTHMUS_BRANCHES_H

#include <stdint.h>

enum {
    TRELLIS_STATES = 64,
    /* Any state is six branches from any other, so totals differ by at most six times this, plus what the
     * start adds. That fits int16. */
    DEAREST_BRANCH = 2047
};

static inline int branch_quantiser(int branch) { return (branch >> 2 ^ branch >> 4) & 1; }

static inline int branch_parity(int branch) { return (branch ^ branch >> 1 ^ branch >> 6) & 1; }

/* A row starts in state 0: no path from another can make up for this. */
static inline void start_totals(int16_t totals[TRELLIS_STATES]) {
    for (int state = 0; state < TRELLIS_STATES; state++) totals[state] = state ? 7 * DEAREST_BRANCH : 0;
}

static inline int best_state(const int16_t totals[TRELLIS_STATES]) {
    int best = 0;
    for (int state = 1; state < TRELLIS_STATES; state++) best = totals[state] < totals[best] ? state : best;
    return best;
}

/* One symbol of a row. The first two arrays are indexed by 2 * quantiser + parity. */
typedef struct {
    int32_t magnitudes[4];
    int16_t costs[4]; /* 0 to DEAREST_BRANCH */
    int32_t position;
    uint8_t from_upper[2][TRELLIS_STATES / 2]; /* [s % 2][s / 2]: the best branch into s is s + 64, not s */
} TrellisNode;

#endif
