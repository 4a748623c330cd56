/* A range-coded stream that one traversal either writes or reads. The decoder ignores the values that it is
 * given, and both return the true ones. */
#ifndef ISTHMUS_TWO_WAYS_H
#define ISTHMUS_TWO_WAYS_H

#include "base/fixed_point.h"
#include "base/range_coder.h"

/* One of the two is NULL. */
typedef struct {
    RangeEncoder *encoder;
    RangeDecoder *decoder;
} Stream;

/* The part, of 65536, that the code value lies in. */
ALWAYS_INLINE int32_t code_point(const RangeDecoder *decoder) {
    return (int32_t)((((decoder->distance + 1) << 16) - 1) / decoder->range);
}

ALWAYS_INLINE void narrow(Stream stream, int32_t from, int32_t to) {
    RangeDecoder *decoder = stream.decoder;
    if (decoder)
        range_decoder_step(decoder, decoder->range * (uint32_t)from >> 16,
                           decoder->range * (uint32_t)to >> 16);
    else
        range_encoder_step(stream.encoder, (uint32_t)from, (uint32_t)to, 16);
}

/* One of 1 to 65536 values that are equally likely. */
static inline int code_evenly(Stream stream, int value, int count) {
    if (stream.decoder) value = (int)(((int64_t)(code_point(stream.decoder) + 1) * count - 1) >> 16);
    narrow(stream, (int32_t)(((int64_t)value << 16) / count),
           (int32_t)(((int64_t)(value + 1) << 16) / count));
    return value;
}

#endif
