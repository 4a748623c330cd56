/* DEFLATE from the system's zlib. No block or band comes near the 4 GiB that its counts can hold. */
#define ZLIB_CONST
#include <limits.h>
#include <zlib.h>

#include "host/host.h"

enum { RAW = -MAX_WBITS, MEMORY_LEVEL = 9 };

static z_stream stream_for(IsthmusBytes input, uint8_t *output, size_t capacity) {
    return (z_stream){
        .next_in = input.data, .avail_in = (uInt)input.size, .next_out = output, .avail_out = (uInt)capacity};
}

int isth_zlib_inflate(void *user, IsthmusBytes input, uint8_t *output, size_t size) {
    z_stream stream = stream_for(input, output, size);
    if (input.size > UINT_MAX || inflateInit2(&stream, RAW) != Z_OK) return 0;
    const int is_exact = inflate(&stream, Z_FINISH) == Z_STREAM_END && !stream.avail_in && !stream.avail_out;
    inflateEnd(&stream);
    return is_exact;
}

size_t isth_zlib_deflate(void *user, IsthmusBytes input, int level, int runs_only, uint8_t *output,
                         size_t capacity) {
    z_stream stream = stream_for(input, output, capacity);
    if (deflateInit2(&stream, level, Z_DEFLATED, RAW, MEMORY_LEVEL, runs_only ? Z_RLE : Z_DEFAULT_STRATEGY) !=
        Z_OK)
        return 0;
    const size_t size = deflate(&stream, Z_FINISH) == Z_STREAM_END ? stream.total_out : 0;
    deflateEnd(&stream);
    return size;
}
