#include "lossless/network.h"

#include <string.h>

#include "kernels/convolution.h"

enum { FIRST_GAIN = 1024, PART = WIDEST_LAYER * LINE }; /* any one matrix of the batch fits a part */

enum { TURNED, PAIRED, GRADIENTS, SECOND_ERRORS, FIRST_ERRORS, PARTS };

static int16_t *allocate(const Context *context, int count) {
    return isth_allocate_zeros(context, (uint64_t)count, sizeof(int16_t));
}

static int start_layer(const Context *context, Network *network, int index, int plane) {
    const LosslessModel *model = network->model;
    const int count = model->inputs[index] * model->outputs[index];
    LearningLayer *layer = network->layers + index;
    layer->weights = allocate(context, 3 * count);
    layer->precise = isth_allocate(context, (uint64_t)count, sizeof *layer->precise);
    if (has_failed(context)) return 0;
    layer->packed = layer->weights + count;
    layer->gains = layer->packed + count;
    memcpy(layer->weights, model->weights[index] + plane * count, (size_t)count * sizeof *layer->weights);
    for (int i = 0; i < count; i++) {
        layer->precise[i] = (2 * layer->weights[i] + 1) * (1 << (PRECISE_BITS - 1));
        layer->gains[i] = FIRST_GAIN;
    }
    network->kernels->pair_rows(layer->packed, layer->weights, model->inputs[index], model->outputs[index]);
    return 1;
}

int isth_start_networks(const Context *context, const LosslessModel *model, Network *networks, int count) {
    int16_t *scratch = isth_allocate(context, PARTS * PART, sizeof *scratch);
    for (int plane = 0; plane < count; plane++) {
        Network *network = networks + plane;
        *network = (Network){.kernels = context->kernels, .model = model, .scratch = scratch};
        network->lines = allocate(context, NETWORK_INPUTS * LINE);
        network->results = allocate(context, BATCH * TILE);
        for (int i = 0; i < LAST_LAYER; i++)
            network->hidden[i] = allocate(context, BATCH * model->outputs[i]);
        for (int i = 0; i < LAYERS; i++)
            if (!start_layer(context, network, i, plane)) return 0;
    }
    return 1;
}

uint64_t isth_networks_memory(int count) {
    enum {
        WEIGHTS = (NETWORK_INPUTS + WIDEST_LAYER) * (WIDEST_LAYER + TILE),
        BATCH_VALUES = NETWORK_INPUTS * LINE + BATCH * (TILE + LAST_LAYER * WIDEST_LAYER)
    };
    const uint64_t network =
        WEIGHTS * (3 * sizeof(int16_t) + sizeof(int32_t)) + BATCH_VALUES * sizeof(int16_t);
    return PARTS * PART * sizeof(int16_t) + (uint64_t)count * network;
}

static Window rows_of(const int16_t *matrix, int width, int stride) {
    return (Window){{matrix}, 1, stride, divide_up(width, 2)};
}

/* `rows` of the one or two windows, side by side, times a packed matrix of `width` columns. */
static void multiply(const Network *network, const Window *windows, int count, int rows,
                     const int16_t *packed, int width, int relu, int16_t *product) {
    const Convolution convolution = {.weights = packed,
                                     .biases = network->model->rounding,
                                     .tiles = width / TILE,
                                     .pairs = windows[0].pairs + (count > 1 ? windows[1].pairs : 0)};
    isth_convolve(network->kernels, &convolution, windows, count, rows, NULL, relu, product, NULL);
}

int16_t *isth_predict(Network *network, int count) {
    const int *widths = network->model->outputs, at = network->filled;
    int16_t *inputs = network->scratch, *results = network->results + at * TILE;
    int16_t *first = network->hidden[0] + at * widths[0], *second = network->hidden[1] + at * widths[1];
    const Window windows[] = {rows_of(first, widths[0], widths[0]),
                              rows_of(inputs, NETWORK_INPUTS, NETWORK_INPUTS),
                              rows_of(second, widths[1], widths[1])};
    const LearningLayer *layers = network->layers;
    network->kernels->transpose(inputs, NETWORK_INPUTS, network->lines + at, LINE, NETWORK_INPUTS, count);
    multiply(network, windows + 1, 1, count, layers[FIRST_LAYER].packed, widths[0], 1, first);
    multiply(network, windows, 1, count, layers[SECOND_LAYER].packed, widths[1], 1, second);
    multiply(network, windows + 1, 2, count, layers[LAST_LAYER].packed, TILE, 0, results);
    return results;
}

/* From the gradients at a layer's outputs to those at the outputs of the layer before, ahead of its ReLU. */
static void pass_back(const Network *network, int index, const int16_t *errors, int16_t *earlier) {
    const Kernels *kernels = network->kernels;
    const LosslessModel *model = network->model;
    const int width = model->outputs[index - 1], stride = model->outputs[index];
    const Window window = rows_of(errors, index == LAST_LAYER ? NETWORK_OUTPUTS : stride, stride);
    int16_t *turned = network->scratch + TURNED * PART, *paired = network->scratch + PAIRED * PART;
    kernels->transpose(turned, width,
                       network->layers[index].weights + (model->inputs[index] - width) * stride, stride,
                       width, stride);
    kernels->pair_rows(paired, turned, 2 * window.pairs, width);
    multiply(network, &window, 1, BATCH, paired, width, 0, earlier);
    kernels->gate(earlier, network->hidden[index - 1], BATCH * width);
}

/* A weight's gradient is a sum over the batch: a product in which the samples stand where inputs do. */
static void update(const Network *network, int index, const int16_t *errors) {
    const Kernels *kernels = network->kernels;
    const LosslessModel *model = network->model;
    const LearningLayer *layer = network->layers + index;
    const int inputs = model->inputs[index], width = model->outputs[index];
    const int direct = index == SECOND_LAYER ? 0 : NETWORK_INPUTS, hidden = inputs - direct;
    int16_t *turned = network->scratch + TURNED * PART, *paired = network->scratch + PAIRED * PART;
    int16_t *gradients = network->scratch + GRADIENTS * PART;
    const Window windows[] = {rows_of(network->lines, BATCH, LINE), rows_of(turned, BATCH, LINE)};
    kernels->pair_rows(paired, errors, BATCH, width);
    if (direct) multiply(network, windows, 1, direct, paired, width, 0, gradients);
    if (hidden) {
        kernels->transpose(turned, LINE, network->hidden[index - 1], hidden, BATCH, hidden);
        multiply(network, windows + 1, 1, hidden, paired, width, 0, gradients + direct * width);
    }
    const int64_t age = network->batches, settling = model->settling;
    const int64_t rate =
        model->rates[index] * (256 * settling + model->lasting * age) / (256 * (settling + age));
    kernels->descend(layer->weights, layer->precise, layer->gains, gradients, inputs * width, (int16_t)rate);
    kernels->pair_rows(layer->packed, layer->weights, inputs, width);
}

void isth_learn(Network *network, int count) {
    network->filled += count;
    if (network->filled < BATCH) return;
    if (network->batches % network->model->period == 0) {
        int16_t *second = network->scratch + SECOND_ERRORS * PART,
                *first = network->scratch + FIRST_ERRORS * PART;
        pass_back(network, LAST_LAYER, network->results, second);
        pass_back(network, SECOND_LAYER, second, first);
        update(network, FIRST_LAYER, first);
        update(network, SECOND_LAYER, second);
    }
    update(network, LAST_LAYER, network->results);
    network->filled = 0;
    network->batches++;
}
