#include "container/metadata.h"

#include <string.h>

enum { MAX_NOTES = 1 << 16, LEVEL = 9 };

typedef struct {
    ChunkKind kind;
    const char *name;
    size_t offset; /* in IsthmusMetadata */
    int numbers;   /* how many; 0 for a block */
    int position;  /* what affects the picture's look goes before it, and the rest out of a thumbnail's way */
} Field;

#define AT(member) offsetof(IsthmusMetadata, member)

static const Field FIELDS[] = {
    {CHUNK_ICC, "ICC profile", AT(icc_profile), 0, 0},
    {CHUNK_GAMMA, "gamma", AT(gamma), 1, 0},
    {CHUNK_CHROMATICITY, "chromaticity", AT(chromaticity), 8, 0},
    {CHUNK_CICP, "CICP", AT(cicp), 4, 0},
    {CHUNK_DENSITY, "pixel density", AT(density), 2, 0},
    {CHUNK_ORIGIN, "origin", AT(origin), 0, 0},
    {CHUNK_DIGEST, "digest", AT(digest), 0, 0},
    {CHUNK_EXIF, "EXIF", AT(exif), 0, SEGMENTS},
    {CHUNK_XMP, "XMP", AT(xmp), 0, SEGMENTS},
    {CHUNK_NOTES, "notes", AT(notes), 0, SEGMENTS},
    {CHUNK_GAIN_MAP, "gain map", AT(gain_map), 0, SEGMENTS},
};

#define EACH_FIELD(field) \
    for (const Field *field = FIELDS; field < FIELDS + sizeof FIELDS / sizeof *FIELDS; field++)

int isth_is_private(int kind) {
    return kind == CHUNK_EXIF || kind == CHUNK_XMP || kind == CHUNK_NOTES || kind == CHUNK_DIGEST ||
           kind == CHUNK_PIECES || (kind >= FIRST_UNKNOWN_SKIPPABLE && kind < CRITICAL);
}

void isthmus_strip_metadata(IsthmusMetadata *metadata) {
    EACH_FIELD(field) {
        if (!isth_is_private((int)field->kind)) continue;
        if (field->kind == CHUNK_NOTES) {
            metadata->notes = NULL;
            metadata->note_count = 0;
        } else {
            const size_t size = field->numbers ? (size_t)field->numbers * sizeof(uint32_t) : sizeof(Bytes);
            memset((char *)metadata + field->offset, 0, size);
        }
    }
}

static int check_block_size(const Context *context, const char *name, uint64_t size) {
    if (size <= ISTHMUS_MAX_METADATA_BYTES) return 1;
    return isth_fail(context, ISTHMUS_OVER_LIMIT, "the %s is %llu bytes, over the metadata limit of %llu",
                     name, (unsigned long long)size, (unsigned long long)ISTHMUS_MAX_METADATA_BYTES);
}

IsthmusStatus isthmus_check_metadata_size(const char *name, uint64_t size, IsthmusError *error) {
    Handle handle = {.context.error = &handle.error};
    check_block_size(&handle.context, name, size);
    return isth_finish(&handle, error);
}

static void write_block(Writer *writer, Bytes block, const char *name) {
    if (!block.size || !check_block_size(writer->context, name, block.size)) return;
    isth_write_varint(writer, block.size);
    const size_t start = writer->size;
    if (!isth_write_deflated(writer, block, LEVEL, 0) || writer->size - start < block.size) return;
    writer->size = start;
    isth_write_bytes(writer, block);
}

static Bytes read_block(Reader *reader) {
    const Context *context = reader->context;
    const uint64_t size = isth_read_varint(reader);
    const Bytes stored = reader->rest;
    if (has_failed(context) ||
        !check_block_size(context, reader->name, size > stored.size ? size : stored.size))
        return (Bytes){NULL, 0};
    if (stored.size == size) return stored;
    uint8_t *block = isth_allocate(context, size, 1);
    const int is_whole = block && isth_inflate(context, stored, block, (size_t)size, reader->name);
    return (Bytes){block, is_whole ? (size_t)size : 0};
}

static void write_numbers(Writer *writer, const uint32_t *numbers, const Field *field) {
    uint32_t any = 0;
    for (int i = 0; i < field->numbers; i++) any |= numbers[i];
    if (any > INT32_MAX)
        isth_fail(writer->context, ISTHMUS_BAD_ARGUMENT, "the %s is out of range", field->name);
    for (int i = 0; any && i < field->numbers; i++) isth_write_varint(writer, numbers[i]);
}

static void read_numbers(Reader *reader, uint32_t *numbers, int count) {
    for (int i = 0; i < count; i++) {
        const uint64_t number = isth_read_varint(reader);
        if (number > INT32_MAX) isth_malformed(reader);
        numbers[i] = (uint32_t)number;
    }
    read_to_end(reader);
}

static int check_note_count(const Context *context, size_t count) {
    if (count <= MAX_NOTES) return 1;
    return isth_fail(context, ISTHMUS_OVER_LIMIT, "the picture has over %llu notes",
                     (unsigned long long)MAX_NOTES);
}

static Bytes joined_notes(const Context *context, const IsthmusMetadata *metadata) {
    Writer writer = {.context = context};
    if (!check_note_count(context, metadata->note_count)) return written(&writer);
    for (size_t i = 0; i < 2 * metadata->note_count; i++) {
        const Bytes part = i % 2 ? metadata->notes[i / 2].value : metadata->notes[i / 2].name;
        if (!check_block_size(context, "notes block", (uint64_t)writer.size + part.size)) break;
        isth_write_varint(&writer, part.size);
        isth_write_bytes(&writer, part);
    }
    return written(&writer);
}

static IsthmusNote read_note(Reader *reader) {
    const Bytes name = isth_read_bytes(reader, isth_read_varint(reader));
    return (IsthmusNote){name, isth_read_bytes(reader, isth_read_varint(reader))};
}

static void split_notes(const Context *context, Bytes block, IsthmusMetadata *metadata) {
    Reader reader = {context, block, "notes block"}, counter = reader;
    size_t count = 0;
    for (; counter.rest.size && !has_failed(context); count++) read_note(&counter);
    IsthmusNote *notes =
        check_note_count(context, count) ? isth_allocate(context, count, sizeof *notes) : NULL;
    for (size_t i = 0; notes && i < count; i++) notes[i] = read_note(&reader);
    metadata->notes = notes;
    metadata->note_count = count;
}

int isth_add_metadata(const Context *context, Container *container, const IsthmusMetadata *metadata) {
    EACH_FIELD(field) {
        const void *value = (const char *)metadata + field->offset;
        Writer writer = {.context = context};
        if (field->kind == CHUNK_NOTES)
            write_block(&writer, joined_notes(context, metadata), "notes block");
        else if (field->numbers)
            write_numbers(&writer, value, field);
        else
            write_block(&writer, *(const Bytes *)value, field->name);
        if (writer.size) add_chunk(container, field->kind, field->position, written(&writer));
    }
    return !has_failed(context);
}

int isth_read_metadata(const Context *context, const Container *container, IsthmusMetadata *metadata) {
    memset(metadata, 0, sizeof *metadata);
    EACH_FIELD(field) {
        const Chunk *chunk = isth_find_chunk(container, field->kind);
        if (!chunk) continue;
        void *value = (char *)metadata + field->offset;
        Reader reader = {context, chunk->payload, field->name};
        if (field->kind == CHUNK_NOTES)
            split_notes(context, read_block(&reader), metadata);
        else if (field->numbers)
            read_numbers(&reader, value, field->numbers);
        else
            *(Bytes *)value = read_block(&reader);
    }
    return !has_failed(context);
}

int isth_describe_metadata(const Context *context, const Container *container, IsthmusInfo *info) {
    uint64_t *const sizes[CRITICAL] = {[CHUNK_ICC] = &info->icc_size,
                                       [CHUNK_EXIF] = &info->exif_size,
                                       [CHUNK_XMP] = &info->xmp_size,
                                       [CHUNK_GAIN_MAP] = &info->gain_map_size};
    EACH_FIELD(field) {
        const Chunk *chunk = isth_find_chunk(container, field->kind);
        if (chunk && sizes[field->kind])
            *sizes[field->kind] = isth_read_varint(&(Reader){context, chunk->payload, field->name});
        if (!chunk && isth_lists_chunk(container, field->kind)) /* all the names together fit */
            strcat(strcat(info->missing, *info->missing ? " and " : ""), field->name);
    }
    return !has_failed(context);
}

uint64_t isth_metadata_reading_memory(const Context *context, const Container *container) {
    uint64_t total = 0;
    EACH_FIELD(field) {
        const Chunk *chunk = isth_find_chunk(container, field->kind);
        if (!chunk || field->numbers) continue;
        const uint64_t size = isth_read_varint(&(Reader){context, chunk->payload, field->name});
        if (!check_block_size(context, field->name, size)) return 0;
        total += size;
        /* A note takes two bytes or more. */
        if (field->kind == CHUNK_NOTES)
            total += (uint64_t)smaller((int)size / 2, MAX_NOTES) * sizeof(IsthmusNote);
    }
    return total;
}

uint64_t isth_metadata_writing_memory(const IsthmusMetadata *metadata) {
    enum { LENGTHS = 8, COPIES = 5 /* joined, deflated with room to spare, and in the file */ };
    uint64_t total = 0;
    EACH_FIELD(field)
        if (!field->numbers && field->kind != CHUNK_NOTES)
            total += ((const Bytes *)((const char *)metadata + field->offset))->size;
    for (size_t i = 0; i < metadata->note_count; i++)
        total += (uint64_t)metadata->notes[i].name.size + metadata->notes[i].value.size + LENGTHS;
    return COPIES * total;
}
