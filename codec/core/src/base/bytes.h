/* The one reader and the one writer of fields (docs/format.md, section 1). Failures are sticky in the
 * context, so a run of fields needs one check, at its end. */
#ifndef ISTHMUS_BYTES_H
#define ISTHMUS_BYTES_H

#include "base/context.h"

typedef IsthmusBytes Bytes;

enum { LONGEST_VARINT = 5 };

/* After a failure it gives zeros and empty bytes. */
typedef struct {
    const Context *context;
    Bytes rest;
    const char *name; /* of what is being read, for messages */
} Reader;

Bytes isth_read_bytes(Reader *reader, uint64_t count);
uint32_t isth_read_integer(Reader *reader, int size);
uint64_t isth_read_varint(Reader *reader);
/* Reports that what is being read makes no sense, and returns 0. */
int isth_malformed(const Reader *reader);

static inline int read_to_end(const Reader *reader) {
    return reader->rest.size ? isth_malformed(reader) : !has_failed(reader->context);
}

/* Starts as {context}, and grows in that context's pool. */
typedef struct {
    const Context *context;
    uint8_t *data;
    size_t size, capacity;
} Writer;

/* Makes room for `count` more bytes, and returns where they will go. */
uint8_t *isth_reserve(Writer *writer, uint64_t count);
void isth_write_bytes(Writer *writer, Bytes bytes);
void isth_write_integer(Writer *writer, uint32_t value, int size);
void isth_write_varint(Writer *writer, uint64_t value);

static inline Bytes written(const Writer *writer) { return (Bytes){writer->data, writer->size}; }

/* A varint, and then that many bytes. */
static inline void write_sized(Writer *writer, Bytes bytes) {
    isth_write_varint(writer, bytes.size);
    isth_write_bytes(writer, bytes);
}

static inline Bytes read_sized(Reader *reader) { return isth_read_bytes(reader, isth_read_varint(reader)); }

/* Through the host. `name` is for the message. */
int isth_inflate(const Context *context, Bytes stream, uint8_t *output, size_t size, const char *name);
int isth_write_deflated(Writer *writer, Bytes input, int level, int runs_only);

#endif
