#include "graphics/mixer.h"

static void fill_tables(Mixer *mixer) {
    uint64_t odds = (uint64_t)1 << 32; /* against, falling by 2^(-1/256) a step */
    for (int logit = 0; logit <= MAX_LOGIT; logit++) {
        const int probability = (int)(((uint64_t)1 << 48) / (((uint64_t)1 << 32) + odds));
        mixer->squashed[MAX_LOGIT + logit] = (uint16_t)probability;
        mixer->squashed[MAX_LOGIT - logit] = (uint16_t)(65536 - probability);
        odds = odds * 4283353945u >> 32;
    }
    for (int i = 0, logit = -MAX_LOGIT; i < 1 << STRETCH_BITS; i++) {
        while (squash(mixer, logit) < 16 * i + 8) logit++;
        mixer->stretched[i] = (int16_t)logit;
    }
}

int isth_start_mixer(const Context *context, Mixer *mixer) {
    fill_tables(mixer);
    for (int i = 0; i < WEIGHTS; i++)
        mixer->every_weight[i] = isth_graphics_weights[i] * (1 << STORED_WEIGHT_SHIFT);
    mixer->kernels = context->kernels;
    mixer->ballot.stretched = mixer->stretched;
    mixer->ballot.table = isth_allocate_zeros(context, 1 << COUNTER_BITS, sizeof(uint32_t));
    return mixer->ballot.table != NULL;
}

int isth_decide(Mixer *mixer, Kind kind, const uint32_t contexts[VOTERS], int first_set, int second_set,
                int yes) {
    Ballot *ballot = &mixer->ballot;
    VoteWeights *const sets = mixer->weights.votes + kind;
    int32_t *const biases = mixer->weights.biases;
    ballot->doubting = sets->doubting;
    ballot->first = sets->first[first_set];
    ballot->second = sets->second[second_set];
    int32_t logit = mixer->kernels->poll_counters(ballot, contexts, (uint32_t)kind * VOTERS), bias = 0;
    for (int i = 0; i < BIASED_VOTERS; i++) bias += biases[ballot->keys[i] >> (32 - BIAS_BITS)] >> 8;
    const int probability = squash(mixer, logit + bias);
    yes = code_answer(mixer, probability, yes);

    const int32_t error = (yes << 16) - probability;
    for (int i = 0; i < BIASED_VOTERS; i++) {
        int32_t *weight = biases + (ballot->keys[i] >> (32 - BIAS_BITS));
        *weight = wrapping_add(*weight, round_shift(error, 5));
    }
    mixer->kernels->revise_counters(ballot, error, yes);
    return yes;
}
