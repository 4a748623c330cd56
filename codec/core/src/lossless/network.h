/* One plane's network, which learns from each batch of samples once they are coded
 * (docs/lossless-coding.md, sections 5 and 7). */
#ifndef ISTHMUS_NETWORK_H
#define ISTHMUS_NETWORK_H

#include "lossless/lossless_model.h"

typedef struct {
    int16_t *weights, *packed, *gains; /* [inputs][outputs], but for `packed`, which the kernels read */
    int32_t *precise;
} LearningLayer;

typedef struct {
    const Kernels *kernels;
    const LosslessModel *model;
    LearningLayer layers[LAYERS];
    int filled, batches; /* samples in this batch, and batches before it */
    /* The batch so far. */
    int16_t *lines;              /* [NETWORK_INPUTS][LINE] */
    int16_t *hidden[LAST_LAYER]; /* [BATCH][outputs] */
    int16_t *results; /* [BATCH][TILE]: the outputs, which the coder replaces with their gradients */
    int16_t *scratch; /* shared by the planes */
} Network;

/* Starts `count` planes' networks from the model's weights. */
int isth_start_networks(const Context *context, const LosslessModel *model, Network *networks, int count);

/* The most that that takes, with any model. */
uint64_t isth_networks_memory(int count);

/* Runs on the next `count` samples of `lines`, which must fit the batch. Returns their `results`. */
int16_t *isth_predict(Network *network, int count);

/* Call once those results have become gradients. */
void isth_learn(Network *network, int count);

#endif
