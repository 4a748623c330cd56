/* Codes a coefficient, or a block's reach, under what the network said of it (docs/jpeg-coding.md, section
 * 6). */
#ifndef ISTHMUS_JPEG_SYMBOLS_H
#define ISTHMUS_JPEG_SYMBOLS_H

#include "base/two_ways.h"
#include "jpeg/jpeg_model.h"

enum { ESCAPE = 65535, FARTHEST = 3 * SIGMOID_REACH, VALUE_RANGE = 1 << 16 };

/* Of a value less its base. Positions are in 256ths of a step. */
typedef struct {
    const uint16_t *sigmoid;
    int32_t mean;       /* within 2^23 of zero */
    int32_t sharpness;  /* one over the scale, with 22 fraction bits */
    int32_t scale;      /* with 18 */
    int32_t tail, zero; /* zero's half width, which is 128 for the others */
} Spread;

ALWAYS_INLINE Spread spread_of(const JpegModel *model, const Diagonal *diagonal, int lane) {
    const int32_t exponent = diagonal->exponents[lane];
    return (Spread){
        model->logistic.sigmoid,           diagonal->means[lane], power(&model->logistic, 4096 - exponent),
        power(&model->logistic, exponent), diagonal->tails[lane], diagonal->zeros[lane]};
}

/* How much lies below `value`. */
ALWAYS_INLINE int32_t edge_of(const Spread *spread, int32_t value) {
    const int32_t position =
        256 * value - 128 + (value == 0 ? 128 - spread->zero : 0) + (value == 1 ? spread->zero - 128 : 0);
    const int64_t place = clamp_wide((int64_t)(position - spread->mean) * spread->sharpness >> 22, FARTHEST);
    return mass_below(spread->sigmoid, (int32_t)place, spread->tail);
}

ALWAYS_INLINE void set_edges(int32_t edges[2], const Spread *spread, int32_t value) {
    edges[0] = edge_of(spread, value);
    edges[1] = edge_of(spread, value + 1);
}

/* The value whose edges hold the point. Strides double away from a guess, and then halve. If there is no such
 * value, as only in a damaged stream, the edges do not hold it. */
ALWAYS_INLINE int32_t find_value(const JpegModel *model, const Spread *spread, int32_t point,
                                 int32_t edges[2]) {
    const int64_t offset =
        (int64_t)model->quantiles[spread->tail * TAIL_CLASSES >> 8][point >> 8] * spread->scale;
    int32_t below =
        clamp((int32_t)((spread->mean + (offset >> 18) + 128) >> 8), -VALUE_RANGE, VALUE_RANGE - 1);
    int32_t above = below + 1;
    set_edges(edges, spread, below);
    if (!RANGE_UNLIKELY((uint32_t)(point - edges[0]) >= (uint32_t)(edges[1] - edges[0]))) return below;
    for (int stride = 1; point < edges[0] && below > -VALUE_RANGE; stride *= 2) {
        above = below;
        below = larger(below - stride, -VALUE_RANGE);
        edges[1] = edges[0];
        edges[0] = edge_of(spread, below);
    }
    for (int stride = 1; point >= edges[1] && above < VALUE_RANGE; stride *= 2) {
        below = above;
        above = smaller(above + stride, VALUE_RANGE);
        edges[0] = edges[1];
        edges[1] = edge_of(spread, above);
    }
    while (above - below > 1) {
        const int32_t middle = (below + above) >> 1, edge = edge_of(spread, middle);
        if (point < edge) {
            above = middle;
            edges[1] = edge;
        } else {
            below = middle;
            edges[0] = edge;
        }
    }
    return below;
}

/* `edges` get those of the value. */
ALWAYS_INLINE int16_t code_coefficient(Stream stream, const JpegModel *model, const Spread *spread, int base,
                                       int value, int32_t edges[2]) {
    const int32_t point = stream.decoder ? code_point(stream.decoder) : 0;
    if (stream.decoder)
        value = base + find_value(model, spread, point, edges);
    else
        set_edges(edges, spread, value - base);
    if (!RANGE_UNLIKELY(stream.decoder ? point < edges[0] || point >= edges[1] : edges[0] == edges[1])) {
        narrow(stream, edges[0], edges[1]);
        return (int16_t)value;
    }
    if (stream.decoder && point != ESCAPE) stream.decoder->failed = 1;
    narrow(stream, stream.decoder ? point : ESCAPE, (stream.decoder ? point : ESCAPE) + 1);
    value = (int16_t)code_evenly(stream, value & 0xFFFF, VALUE_RANGE);
    set_edges(edges, spread, value - base);
    return (int16_t)value;
}

/* Each reach is as likely as 4 to the power of its output and bias. The biases learn from the answer. */
static inline int code_reach(Stream stream, const JpegModel *model, const int16_t *outputs, int32_t *biases,
                             int reach) {
    int32_t logits[REACHES], edges[REACHES + 1] = {0}, likeliest = INT32_MIN;
    for (int i = 0; i < REACHES; i++)
        likeliest = larger(likeliest, logits[i] = 2 * outputs[i] + (biases[i] >> 8));
    for (int i = 0; i < REACHES; i++)
        edges[i + 1] = edges[i] + (power(&model->logistic, larger(logits[i] - likeliest + 3840, 0)) >> 8);
    const uint64_t inverse = ((uint64_t)(65536 - REACHES) << 32) / (uint32_t)edges[REACHES];
    for (int i = 1; i < REACHES; i++) edges[i] = (int32_t)((uint32_t)edges[i] * inverse >> 32) + i;
    edges[REACHES] = 65536;
    if (stream.decoder) {
        const int32_t point = code_point(stream.decoder);
        reach = 0;
        for (int i = 1; i < REACHES; i++) reach += edges[i] <= point;
    }
    narrow(stream, edges[reach], edges[reach + 1]);
    for (int i = 0; i < REACHES; i++)
        biases[i] =
            clamp(biases[i] + ((65536 * (i == reach) - edges[i + 1] + edges[i]) >> 4), -(1 << 20), 1 << 20);
    return reach;
}

#endif
