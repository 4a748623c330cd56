#include "jpeg/jpeg_model.h"

#include "jpeg/jpeg.h"

static int read_layer(const Loading *loading, const StoredTensor *stored, Convolution *layers) {
    const int16_t *values = isth_tensor_values(loading->scratch, stored);
    for (int i = 0; values && i < NETWORKS; i++) {
        const int inputs = stored->shape[1], outputs = stored->shape[2];
        if (!isth_pack_weights(loading->lasting, layers + i,
                               &(Taps){values + i * inputs * outputs, 1, inputs}, 1, outputs, 1) ||
            !isth_pack_biases(loading->lasting, layers + i, NULL, outputs))
            return 0;
    }
    return values != NULL;
}

int isth_load_jpeg_model(const Loading *loading, IsthmusModel *opened) {
    enum { TAPS = OWN_TAPS + NEAR_TAPS };
    const Context *context = loading->lasting;
    const ModelFile *file = loading->file;
    JpegModel *model = isth_allocate_zeros(context, 1, sizeof *model);
    const StoredTensor *first =
        isth_find_tensor(context, file, "first", "<i2", 3, (int[]){NETWORKS, BLOCK_INPUTS, ANY_LENGTH});
    if (has_failed(context)) return 0;
    if (loading->decoder->count != 1) return BAD_MODEL(context, "a description has the wrong fields");
    model->hidden = first->shape[2];
    if (model->hidden % TILE || model->hidden > WIDEST_HIDDEN)
        return BAD_MODEL(context, "a layer's width must be a multiple of %d, up to %d", TILE, WIDEST_HIDDEN);
    model->taps = isth_tensor_values(
        context, isth_find_tensor(context, file, "taps", "<i2", 2, (int[]){POSITIONS, TAPS}));
    if (!model->taps) return 0;
    if (!isth_read_logistic(loading, &model->logistic)) return 0;
    if (!read_layer(loading, first, model->first)) return 0;
    const StoredTensor *last =
        isth_find_tensor(context, file, "last", "<i2", 3, (int[]){NETWORKS, model->hidden, TILE});
    if (!read_layer(loading, last, model->last)) return 0;
    for (int i = 0; i < POSITIONS * TAPS; i++)
        if (model->taps[i] < 0 || model->taps[i] >= POSITIONS)
            return BAD_MODEL(context, "a tap lies outside the block");
    for (int tail = 0; tail < TAIL_CLASSES; tail++)
        for (int i = 0, place = -SIGMOID_REACH * 2; i < 256; i++) {
            while (place < 2 * SIGMOID_REACH &&
                   mass_below(model->logistic.sigmoid, place, (2 * tail + 1) * 128 / TAIL_CLASSES) <
                       256 * i + 128)
                place += 4;
            model->quantiles[tail][i] = (int16_t)place;
        }
    opened->weights = model;
    return 1;
}
