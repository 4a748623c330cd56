#include "reversible/questions.h"

#include <string.h>

enum { FIRST_WEIGHT = 4096 }; /* a vote has two, so each starts with an eighth of the say */

_Static_assert((int)ASK_FIELD < (int)KINDS, "each topic takes the weights of one kind of decision");

Mixer *isth_open_questions(const Context *context, RangeEncoder *encoder, Bytes coded) {
    Mixer *mixer = isth_allocate_zeros(context, 1, sizeof *mixer);
    if (!mixer || !isth_start_mixer(context, mixer)) return NULL;
    memset(&mixer->weights, 0, sizeof mixer->weights);
    for (VoteWeights *votes = mixer->weights.votes; votes < mixer->weights.votes + KINDS; votes++)
        for (int set = 0; set < SETS; set++)
            for (int i = 0; i < VOTERS; i++) votes->first[set][i] = votes->second[set][i] = FIRST_WEIGHT;
    mixer->encoder = encoder;
    range_decoder_init(&mixer->decoder, coded.data, coded.size);
    return mixer;
}

/* `node` tells the decisions of one number apart, and `group` chooses their second set of weights. */
static int decide(Mixer *mixer, const Question *question, uint32_t node, int group, int yes) {
    const uint32_t salt = hash((uint32_t)question->question, node);
    uint32_t contexts[VOTERS];
    for (int i = 0; i < VOTERS; i++) contexts[i] = question->contexts[i] + salt;
    return isth_decide(mixer, (Kind)question->topic, contexts, question->set, group, yes != 0);
}

int isth_code_answer(Mixer *mixer, const Question *question, int yes) {
    return decide(mixer, question, 0, 0, yes);
}

int isth_code_number(Mixer *mixer, const Question *question, int value) {
    enum { LENGTH_GROUPS = 4 };
    const int given_bits = bit_length(value & ((1 << NUMBER_BITS) - 1));
    int bits = 0;
    while (bits < NUMBER_BITS &&
           decide(mixer, question, (uint32_t)bits, smaller(bits, LENGTH_GROUPS - 1), given_bits > bits))
        bits++;
    int number = bits > 0;
    for (int bit = bits - 2; bit >= 0; bit--) {
        const uint32_t node = 32 * (uint32_t)number + (uint32_t)bits;
        number = 2 * number + decide(mixer, question, node, LENGTH_GROUPS, value >> bit & 1);
    }
    return number;
}

int isth_code_field(Mixer *mixer, Field field, int context, int value) {
    Question question = {.topic = ASK_FIELD, .question = (int)field, .set = (int)field};
    for (int i = 0; i < VOTERS / 2; i++) question.contexts[i] = (uint32_t)context;
    return isth_code_number(mixer, &question, value);
}

int isth_code_odd_bytes(Mixer *mixer, Field field, Bytes given, uint8_t *decoded, size_t capacity) {
    if (given.size > capacity) return -1;
    const int count = isth_code_field(mixer, field, 0, (int)given.size);
    if ((size_t)count > capacity) return -1;
    for (int i = 0; i < count; i++) {
        const int byte = isth_code_field(mixer, FIELD_BYTE, 0, mixer->encoder ? given.data[i] : 0);
        if (byte > 255) return -1;
        if (!mixer->encoder) decoded[i] = (uint8_t)byte;
    }
    return count;
}
