/* How a PNG cuts its zlib stream into IDAT or fdAT chunks (docs/reversible-coding.md, section 4). */
#ifndef ISTHMUS_PNG_CHUNKS_H
#define ISTHMUS_PNG_CHUNKS_H

#include "reversible/questions.h"

/* Appends the chunks' contents. 0, with nothing reported, if `chunks` is not a whole number of them. */
int isth_join_png_chunks(Writer *stream, Bytes chunks);

/* `chunks` could be joined. Whatever else is wrong with them shows when they are restored. */
void isth_encode_png_chunks(Mixer *mixer, Bytes chunks, size_t stream_size);
/* 0, with nothing reported, unless the chunks fill `size` bytes. */
int isth_decode_png_chunks(Mixer *mixer, Bytes stream, uint8_t *chunks, size_t size);

#endif
