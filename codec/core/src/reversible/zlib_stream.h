/* A zlib stream, given the text that it holds (docs/reversible-coding.md, section 6). A bare DEFLATE stream
 * serves too, and so does one with a wrong checksum, none, or other bytes after it. */
#ifndef ISTHMUS_ZLIB_STREAM_H
#define ISTHMUS_ZLIB_STREAM_H

#include "reversible/questions.h"

enum { MAX_ODD_BYTES = 1 << 16 }; /* after a stream, or after the rows inside one */

/* A piece may be only so much larger than its text, which bounds the work of writing empty blocks. */
static inline int is_plausible_size(uint64_t piece_size, uint64_t text_size) {
    return piece_size <= 16 * text_size + 2 * MAX_ODD_BYTES;
}

/* Of either direction, with its mixer. */
uint64_t isth_zlib_memory(void);

/* Unpacks into `*size` bytes at most, and sets how many. 0, with nothing reported, if it cannot. */
int isth_unpack_zlib(Bytes stream, uint8_t *text, size_t *size);

/* Both give 0, perhaps with nothing reported, for what is not valid. `text` is shorter than 2^31 bytes. */
int isth_encode_zlib(const Context *context, Mixer *mixer, Bytes text, Bytes stream);
/* `*size` is the room in `stream`, and then its size. */
int isth_decode_zlib(const Context *context, Mixer *mixer, Bytes text, uint8_t *stream, size_t *size);

#endif
