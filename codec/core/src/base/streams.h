/* Several range-coded streams in one run of bytes, so that threads can take one each: the lengths of all but
 * the last as varints, and then the streams. */
#ifndef ISTHMUS_STREAMS_H
#define ISTHMUS_STREAMS_H

#include "base/bytes.h"
#include "base/range_coder.h"

/* Each grows in a pool of its own, so separate tasks may write separate streams. */
RangeEncoder *isth_open_streams(const Context *context, int count);
/* Ends the streams, appends them and frees them. */
int isth_join_streams(Writer *writer, RangeEncoder *streams, int count);

/* The most that `count` streams take, written and joined, for samples of `size` bytes. Noise codes to a
 * little more than its size; a stream has up to twice the room that it uses, and joining copies it. */
static inline uint64_t streams_memory(uint64_t size, int count) {
    enum { FIRST_ROOM = 2048 };
    return 7 * size / 2 + (uint64_t)count * FIRST_ROOM;
}

RangeDecoder *isth_split_streams(const Context *context, Bytes bytes, int count);
/* For a decoder's loop over rows, in place of isth_may_go_on: it also fails once `stream` has given a code
 * that no encoder writes. `stream` is NULL when encoding. Nothing else shows before the end, since a stream
 * that is cut short is the valid stream of another picture. */
int isth_may_read_on(const Context *context, const RangeDecoder *stream);
/* Fails unless every stream ended where an encoder would have ended it. */
int isth_check_streams(const Context *context, const RangeDecoder *streams, int count);

#endif
