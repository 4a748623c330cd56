/* Binary decisions, each predicted from many contexts at once. Sections are those of
 * docs/graphics-coding.md. */
#ifndef ISTHMUS_MIXER_H
#define ISTHMUS_MIXER_H

#include "base/context.h"
#include "base/range_coder.h"
#include "kernels/ballot.h"

typedef enum {
    FIRST_PROPOSAL,
    LATER_PROPOSAL,
    FIRST_GUESS,
    LATER_GUESS,
    FIRST_SPLIT,
    LATER_SPLIT,
    STEP
} Kind;

enum {
    KINDS = STEP + 1,
    BIASED_VOTERS = 7, /* the first contexts mean the same in every picture, so each has a trained bias */
    SETS = 32,         /* of weights, for each of a kind's two selectors */
    BIAS_BITS = 12,
    TAPS = 21,
    MAX_LOGIT = 4095 /* in 256ths of a bit */
};

/* A kind's weights for its votes. A decision adds one set of `first` to one of `second`. */
typedef struct {
    int32_t doubting[VOTERS], first[SETS][VOTERS], second[SETS][VOTERS];
} VoteWeights;

/* Whether a run goes on (section 4). */
enum { TRENDS = 4, AGES = 8, GRADES = 4, CALMS = 8, MOST_BREAKS = 3 };

typedef struct {
    int32_t by_trend[TRENDS][TRENDS][AGES];        /* near, far, and the run's age */
    int32_t by_matches[TRENDS][GRADES][GRADES][2]; /* the latest, the column's, and whether the row broke */
    int32_t by_calm[CALMS][MOST_BREAKS + 1][AGES / 2];
} RunWeights;

/* All that is trained, in the order of weights.c (section 8). */
typedef struct {
    VoteWeights votes[KINDS];
    int32_t biases[1 << BIAS_BITS];
    int32_t taps[4][2][TAPS]; /* by channel, and whether the site is busy */
    RunWeights runs;
} Weights;

enum { WEIGHTS = sizeof(Weights) / sizeof(int32_t), STORED_WEIGHT_SHIFT = 10 };

extern const int16_t isth_graphics_weights[WEIGHTS];

typedef struct {
    RangeEncoder *encoder; /* NULL when decoding */
    RangeDecoder decoder;
    const Kernels *kernels;
    Ballot ballot;
    union {
        Weights weights;
        int32_t every_weight[WEIGHTS];
    };
    uint16_t squashed[2 * MAX_LOGIT + 1];
    int16_t stretched[1 << STRETCH_BITS];
} Mixer;

/* The probability of a yes, out of 65536: never 0, and never all. */
ALWAYS_INLINE int squash(const Mixer *mixer, int32_t logit) {
    return mixer->squashed[clamp(logit, -MAX_LOGIT, MAX_LOGIT) + MAX_LOGIT];
}

/* Here and in all that is built on it, the decoder ignores the answer that it is given, and both return the
 * true one. So one traversal serves both. */
ALWAYS_INLINE int code_answer(Mixer *mixer, int probability, int yes) {
    if (mixer->encoder) {
        range_encoder_step(mixer->encoder, yes ? 0 : (uint32_t)probability,
                           yes ? (uint32_t)probability : 65536, 16);
        return yes;
    }
    const uint64_t range = mixer->decoder.range, split = range * (uint32_t)probability >> 16;
    yes = mixer->decoder.distance < split;
    range_decoder_step(&mixer->decoder, yes ? 0 : split, yes ? split : range);
    return yes;
}

/* Leaves the range coder to the caller. */
int isth_start_mixer(const Context *context, Mixer *mixer);

/* Section 3. Both sets are below SETS. */
int isth_decide(Mixer *mixer, Kind kind, const uint32_t contexts[VOTERS], int first_set, int second_set,
                int yes);

#endif
