/* Answers and numbers, coded by the graphics coding's mixer (docs/reversible-coding.md, section 5). One
 * traversal both writes and reads: the decoder ignores the value that it is given, and both return the true
 * one. */
#ifndef ISTHMUS_QUESTIONS_H
#define ISTHMUS_QUESTIONS_H

#include "base/bytes.h"
#include "graphics/mixer.h"

/* The first six have mixing weights of their own, and the rest share the seventh's. */
typedef enum {
    ASK_IS_MATCH,
    ASK_IS_RECORD,
    ASK_SHORTFALL,
    ASK_STRAY,
    ASK_LENGTH_ENTRY,
    ASK_FILTER,
    ASK_FIELD
} Topic;

/* What is asked too seldom to deserve contexts. */
typedef enum {
    FIELD_ROW_PADDING,
    FIELD_SURPLUS,
    FIELD_BYTE,
    FIELD_HAS_HEADER,
    FIELD_IS_LAST,
    FIELD_BLOCK_TYPE,
    FIELD_PADDING,
    FIELD_STORED_SIZE,
    FIELD_LITERAL_COUNT,
    FIELD_DISTANCE_COUNT,
    FIELD_ORDERED_COUNT,
    FIELD_ORDERED_LENGTH,
    FIELD_RUN_EXTRA,
    FIELD_IS_TO_THE_END,
    FIELD_TOKEN_COUNT,
    FIELD_IS_PADDED,
    FIELD_HAS_ADLER,
    FIELD_TRAILER,
    FIELD_SEQUENCE,
    FIELD_IS_THE_REST,
    FIELD_CHUNK_SIZE
} Field;

enum { NUMBER_BITS = 30 };

typedef struct {
    Topic topic;
    int question;              /* which of the topic's it is */
    int set;                   /* of weights, below SETS */
    uint32_t contexts[VOTERS]; /* those that are left out are 0 */
} Question;

/* With `encoder` NULL, it reads `coded`. */
Mixer *isth_open_questions(const Context *context, RangeEncoder *encoder, Bytes coded);

int isth_code_answer(Mixer *mixer, const Question *question, int yes);
/* Of up to NUMBER_BITS bits. */
int isth_code_number(Mixer *mixer, const Question *question, int value);
/* A number, with one context. */
int isth_code_field(Mixer *mixer, Field field, int context, int value);
/* The count, as this field, and then each byte. Returns the count, or -1 if it is over `capacity`. */
int isth_code_odd_bytes(Mixer *mixer, Field field, Bytes given, uint8_t *decoded, size_t capacity);

static inline uint32_t pair(int first, int second) { return (uint32_t)first << 16 ^ (uint32_t)second; }

static inline uint32_t triple(int first, int second, int third) {
    return (uint32_t)first << 24 ^ pair(second, third);
}

#endif
