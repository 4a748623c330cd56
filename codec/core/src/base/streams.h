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

RangeDecoder *isth_split_streams(const Context *context, Bytes bytes, int count);
/* Fails unless every stream ended where an encoder would have ended it. */
int isth_check_streams(const Context *context, const RangeDecoder *streams, int count);

#endif
