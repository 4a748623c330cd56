/* What training sees of the lossless coding. */
#ifndef ISTHMUS_EXAMPLES_H
#define ISTHMUS_EXAMPLES_H

#include "kernels/neighbourhood.h"
#include "model/model.h"

/* What the network was shown of one sample, and the answer. */
typedef struct {
    int16_t inputs[NETWORK_INPUTS];
    int32_t edges[2]; /* of the sample's symbol, less the base, in 256ths of a level; FAR_EDGE at an end */
    int32_t spread;
} Example;

enum { FAR_EDGE = 1 << 30 };

/* Codes a picture, and fills in [channels][pixels] examples in place of a stream. */
int isth_lossless_examples(const Context *context, const IsthmusModel *model, const Picture *picture,
                           int bound, Example *examples);

#endif
