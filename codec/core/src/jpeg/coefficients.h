/* A frame's coefficients, in bands of rows that threads can take one each (docs/jpeg-coding.md, section 4).
 */
#ifndef ISTHMUS_COEFFICIENTS_H
#define ISTHMUS_COEFFICIENTS_H

#include "jpeg/jpeg_model.h"
#include "jpeg/markers.h"

int isth_encode_coefficients(Writer *writer, const JpegModel *model, const Frame *frame);
int isth_decode_coefficients(const Context *context, const JpegModel *model, Bytes bytes, const Frame *frame);

/* What either takes, besides the blocks and the streams. */
uint64_t isth_coefficients_memory(const Context *context, const Frame *frame);

/* What a network was shown, and the answer: a value less its base, or a reach. */
typedef struct {
    int16_t inputs[BLOCK_INPUTS], guesses[GUESSES];
    int16_t answer, network;
} JpegExample;

/* For training: appends the examples from some diagonals of one band, which `draw` picks. */
int isth_coefficient_examples(Writer *examples, const JpegModel *model, const Frame *frame, int draw);

#endif
