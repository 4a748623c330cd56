#include "base/streams.h"

RangeEncoder *isth_open_streams(const Context *context, int count) {
    RangeEncoder *streams = isth_allocate(context, (uint64_t)count, sizeof *streams);
    for (int i = 0; streams && i < count; i++) {
        range_encoder_init(streams + i, isth_pool_grow, isth_pool_branch(context->pool));
        if (!streams[i].owner) {
            isth_out_of_memory(context);
            return NULL;
        }
    }
    return streams;
}

int isth_join_streams(Writer *writer, RangeEncoder *streams, int count) {
    const Context *context = writer->context;
    uint64_t total = 0;
    for (int i = 0; i < count; i++) {
        range_encoder_finish(streams + i);
        if (streams[i].failed) return isth_out_of_memory(context); /* every value has a code */
        if (i < count - 1) isth_write_varint(writer, streams[i].size);
        total += streams[i].size;
    }
    isth_reserve(writer, total);
    for (int i = 0; i < count; i++) {
        isth_write_bytes(writer, (Bytes){streams[i].bytes, streams[i].size});
        isth_pool_empty(streams[i].owner);
    }
    return !has_failed(context);
}

RangeDecoder *isth_split_streams(const Context *context, Bytes bytes, int count) {
    Reader reader = {context, bytes, "picture data"}, lengths = reader;
    for (int i = 1; i < count; i++) isth_read_varint(&reader);
    RangeDecoder *streams = isth_allocate(context, (uint64_t)count, sizeof *streams);
    for (int i = 0; streams && i < count; i++) {
        const Bytes stream =
            i < count - 1 ? isth_read_bytes(&reader, isth_read_varint(&lengths)) : reader.rest;
        range_decoder_init(streams + i, stream.data, stream.size);
    }
    return has_failed(context) ? NULL : streams;
}

static int report_damage(const Context *context) {
    return isth_fail(context, ISTHMUS_DAMAGED, "the picture data is damaged");
}

int isth_may_read_on(const Context *context, const RangeDecoder *stream) {
    if (stream && CHECKSUM_FAILS(stream->failed)) return report_damage(context);
    return isth_may_go_on(context);
}

int isth_check_streams(const Context *context, const RangeDecoder *streams, int count) {
    for (int i = 0; i < count; i++)
        if (CHECKSUM_FAILS(!range_decoder_finish(streams + i))) return report_damage(context);
    return 1;
}
