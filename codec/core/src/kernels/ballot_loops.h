/* The graphics coding's mixer (docs/graphics-coding.md, section 3), as plain loops: see sample_loops.h.
 * Look-ups have loops of their own, so that the rest vectorises and the cache misses overlap. */
#include "kernels/ballot.h"

#define EACH_VOTER ROLLED for (uint32_t i = 0; i < VOTERS; i++)

KERNEL int32_t poll_counters(Ballot *RESTRICT ballot, const uint32_t *RESTRICT contexts, uint32_t salt) {
    uint32_t *keys = ballot->keys, *counters = ballot->counters, sum = 0;
    EACH_VOTER keys[i] = hash(contexts[i], salt + i);
    for (int i = 0; i < VOTERS; i++) counters[i] = ballot->table[keys[i] >> (32 - COUNTER_BITS)];
    EACH_VOTER {
        const uint32_t check = keys[i] << 8 & 0xFF00;
        const int is_known = ((counters[i] & 0xFF00) == check) & (counters[i] != 0);
        counters[i] = is_known ? counters[i] : 0x80000000u | check | NEW_RATE;
    }
    for (int i = 0; i < VOTERS; i++) ballot->votes[i] = ballot->stretched[counters[i] >> (32 - STRETCH_BITS)];
    const int32_t *first = ballot->first, *second = ballot->second, *doubting = ballot->doubting;
    EACH_VOTER {
        const int32_t rate = (int32_t)(counters[i] & 255), vote = ballot->votes[i];
        /* That a context is new says something too. */
        const int32_t doubt = ballot->doubts[i] = (vote * rate >> 6) + (rate == NEW_RATE ? ONE_BIT : 0);
        sum += (uint32_t)vote * (uint32_t)(wrapping_add(first[i], second[i]) >> 4) +
               (uint32_t)doubt * (uint32_t)(doubting[i] >> 4);
    }
    return (int32_t)sum >> 12;
}

ALWAYS_INLINE void add_products(int32_t *RESTRICT weights, const int32_t *RESTRICT inputs, int32_t error) {
    EACH_VOTER weights[i] = wrapping_add(weights[i], round_shift(inputs[i] * error, 17));
}

KERNEL void revise_counters(Ballot *RESTRICT ballot, int32_t error, int yes) {
    uint32_t *counters = ballot->counters;
    add_products(ballot->first, ballot->votes, error);
    add_products(ballot->second, ballot->votes, error);
    add_products(ballot->doubting, ballot->doubts, error);
    EACH_VOTER {
        const int32_t rate = (int32_t)(counters[i] & 255);
        const int32_t change = (yes * 65535 - (int32_t)(counters[i] >> 16)) * rate >> 8;
        const int32_t slowing = (rate * rate * 5 >> 11) + (rate > SLOWEST_RATE);
        counters[i] += ((uint32_t)change << 16) - (uint32_t)slowing;
    }
    for (int i = 0; i < VOTERS; i++) ballot->table[ballot->keys[i] >> (32 - COUNTER_BITS)] = counters[i];
}

#define GRAPHICS_LOOPS .poll_counters = poll_counters, .revise_counters = revise_counters
