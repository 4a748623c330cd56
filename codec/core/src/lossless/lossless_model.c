#include "lossless/lossless_model.h"

#include <string.h>

enum { MAX_WEIGHTS = 16384 }; /* of one plane's network. A sample takes under three multiply-adds for each. */

static int read_layers(const Loading *loading, LosslessModel *model) {
    static const char *const NAMES[LAYERS] = {"first", "second", "last"};
    const Context *scratch = loading->scratch;
    int total = 0;
    for (int layer = 0; layer < LAYERS; layer++) {
        const int is_last = layer == LAST_LAYER;
        const int inputs =
            (layer == SECOND_LAYER ? 0 : NETWORK_INPUTS) + (layer ? model->outputs[layer - 1] : 0);
        const StoredTensor *stored =
            isth_find_tensor(scratch, loading->file, NAMES[layer], "<i2", 3,
                             (int[]){PLANES, inputs, is_last ? NETWORK_OUTPUTS : ANY_LENGTH});
        if (!stored) return 0;
        const int given = stored->shape[2], outputs = is_last ? TILE : given;
        if (outputs % TILE || outputs > WIDEST_LAYER)
            return BAD_MODEL(scratch, "a layer's width must be a multiple of %d, up to %d", TILE,
                             WIDEST_LAYER);
        const int16_t *values = isth_tensor_values(scratch, stored);
        int16_t *padded =
            isth_allocate_zeros(loading->lasting, (uint64_t)(PLANES * inputs * outputs), sizeof *padded);
        if (!values || !padded) return 0;
        for (int row = 0; row < PLANES * inputs; row++)
            memcpy(padded + row * outputs, values + row * given, (size_t)given * sizeof *padded);
        model->inputs[layer] = inputs;
        model->outputs[layer] = outputs;
        model->weights[layer] = padded;
        total += inputs * outputs;
    }
    if (total <= MAX_WEIGHTS) return 1;
    return isth_fail(scratch, ISTHMUS_BAD_MODEL,
                     "the model file has %llu weights a sample, over the limit of %llu",
                     (unsigned long long)total, (unsigned long long)MAX_WEIGHTS);
}

int isth_load_lossless_model(const Loading *loading, IsthmusModel *opened) {
    static const char *const RATES[LAYERS] = {"first_rate", "second_rate", "last_rate"};
    const Context *context = loading->lasting;
    LosslessModel *model = isth_allocate_zeros(context, 1, sizeof *model);
    if (!model) return 0;
    if (loading->decoder->count != 4 + LAYERS)
        return BAD_MODEL(context, "a description has the wrong fields");
    for (int layer = 0; layer < LAYERS; layer++)
        model->rates[layer] = isth_whole_number(context, loading->decoder, RATES[layer], 0, INT16_MAX);
    model->settling = isth_whole_number(context, loading->decoder, "settling", 1, 65535);
    model->lasting = isth_whole_number(context, loading->decoder, "lasting", 0, 256);
    model->period = isth_whole_number(context, loading->decoder, "period", 1, 256);
    if (!isth_read_logistic(loading, &model->logistic) || !read_layers(loading, model)) return 0;

    for (int i = 0, at = -SIGMOID_REACH; i < QUANTILES; i++) {
        while (at < SIGMOID_REACH && model->logistic.sigmoid[at] < (2 * i + 1) * (32768 / QUANTILES)) at++;
        model->quantiles[i] = (int16_t)at;
    }
    for (int i = 0; i < WIDEST_LAYER; i++) model->rounding[i] = 1 << (WEIGHT_BITS - 1);
    opened->weights = model;
    return 1;
}
