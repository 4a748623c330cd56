#include "base/bytes.h"

#include <string.h>

Bytes isth_read_bytes(Reader *reader, uint64_t count) {
    if (count > reader->rest.size)
        isth_fail(reader->context, ISTHMUS_DAMAGED, "the file is cut short or damaged: its %s is incomplete",
                  reader->name);
    if (has_failed(reader->context) || !count) return (Bytes){reader->rest.data, 0};
    const Bytes taken = {reader->rest.data, (size_t)count};
    reader->rest.data += taken.size;
    reader->rest.size -= taken.size;
    return taken;
}

uint32_t isth_read_integer(Reader *reader, int size) {
    const Bytes field = isth_read_bytes(reader, (uint64_t)size);
    uint32_t value = 0;
    for (size_t i = 0; i < field.size; i++) value = value << 8 | field.data[i];
    return value;
}

uint64_t isth_read_varint(Reader *reader) {
    uint64_t value = 0;
    for (int shift = 0; shift < 7 * LONGEST_VARINT; shift += 7) {
        const uint64_t byte = isth_read_integer(reader, 1);
        value |= (byte & 0x7F) << shift;
        if (byte >= 0x80) continue;
        if (byte || !shift) return value;
        break;
    }
    isth_fail(reader->context, ISTHMUS_DAMAGED, "the file is damaged: its %s holds a malformed number",
              reader->name);
    return 0;
}

int isth_malformed(const Reader *reader) {
    return isth_fail(reader->context, ISTHMUS_DAMAGED, "the file is damaged: its %s is malformed",
                     reader->name);
}

uint8_t *isth_reserve(Writer *writer, uint64_t count) {
    if (has_failed(writer->context)) return NULL;
    if (!writer->data || count > writer->capacity - writer->size) {
        const uint64_t capacity = (uint64_t)writer->size + writer->size / 2 + count + 64;
        uint8_t *data = isth_allocate(writer->context, capacity, 1);
        if (!data) return NULL;
        if (writer->size) memcpy(data, writer->data, writer->size);
        release(writer->context, writer->data);
        writer->data = data;
        writer->capacity = (size_t)capacity;
    }
    return writer->data + writer->size;
}

void isth_write_bytes(Writer *writer, Bytes bytes) {
    uint8_t *to = isth_reserve(writer, bytes.size);
    if (!to || !bytes.size) return;
    memcpy(to, bytes.data, bytes.size);
    writer->size += bytes.size;
}

void isth_write_integer(Writer *writer, uint32_t value, int size) {
    const uint8_t field[4] = {(uint8_t)(value >> 24), (uint8_t)(value >> 16), (uint8_t)(value >> 8),
                              (uint8_t)value};
    isth_write_bytes(writer, (Bytes){field + 4 - size, (size_t)size});
}

void isth_write_varint(Writer *writer, uint64_t value) {
    for (; value >= 0x80; value >>= 7) isth_write_integer(writer, (uint8_t)value | 0x80u, 1);
    isth_write_integer(writer, (uint8_t)value, 1);
}

int isth_inflate(const Context *context, Bytes stream, uint8_t *output, size_t size, const char *name) {
    if (context->settings->inflate(context->settings->user, stream, output, size)) return 1;
    return isth_fail(context, ISTHMUS_DAMAGED,
                     "the file is damaged: its %s does not unpack to the stated size", name);
}

int isth_write_deflated(Writer *writer, Bytes input, int level, int runs_only) {
    const IsthmusSettings *settings = writer->context->settings;
    const uint64_t capacity = (uint64_t)input.size + input.size / 4 + 64; /* above any deflater's worst */
    uint8_t *to = isth_reserve(writer, capacity);
    if (!to) return 0;
    const size_t size = settings->deflate(settings->user, input, level, runs_only, to, (size_t)capacity);
    if (!size) return isth_fail(writer->context, ISTHMUS_OUT_OF_MEMORY, "the host could not run DEFLATE");
    writer->size += size;
    return 1;
}
