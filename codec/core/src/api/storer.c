/* The part of isthmus.h that makes a reversible file. The records are handed out as they are made, so that
 * the storer holds only the metadata and the picture to show. */
#include "base/checksums.h"
#include "container/metadata.h"
#include "reversible/pieces.h"

struct IsthmusStorer {
    Handle handle;
    Container described; /* the metadata's chunks */
    Shared shared;
    uint64_t original_size, records_size;
    uint32_t records_checksum;
    const uint8_t *latest; /* records */
};

IsthmusStatus isthmus_storer_open(IsthmusStorer **result, const IsthmusMetadata *metadata,
                                  const IsthmusSettings *settings, IsthmusError *error) {
    IsthmusError unread;
    if (!error) error = &unread;
    IsthmusStorer *storer = *result = isth_open_handle(sizeof *storer, settings, error);
    if (!storer) return error->status;
    const Context *context = &storer->handle.context;
    /* Pieces are tried against the metadata as a reader will find it. */
    if (metadata && isth_add_metadata(context, &storer->described, metadata))
        isth_read_metadata(context, &storer->described, &storer->shared.metadata);
    if (isth_finish(&storer->handle, error) != ISTHMUS_OK) {
        isthmus_storer_close(storer);
        *result = NULL;
    }
    return error->status;
}

typedef struct {
    IsthmusStorer *storer;
    const IsthmusPiece *piece;
} Adding;

static uint64_t adding_memory(const Context *context, const void *argument) {
    const Adding *adding = argument;
    IsthmusStorer *storer = adding->storer;
    const uint64_t kept = storer->shared.shown.size + isth_metadata_writing_memory(&storer->shared.metadata);
    return kept + isth_packing_memory(context, &storer->shared, adding->piece);
}

IsthmusStatus isthmus_memory_to_add(IsthmusStorer *storer, const IsthmusPiece *piece,
                                    const IsthmusModel *model, uint64_t *bytes, IsthmusError *error) {
    storer->shared.models.given = model;
    *bytes = adding_memory(&storer->handle.context, &(Adding){storer, piece});
    return isth_finish(&storer->handle, error);
}

static int add(IsthmusStorer *storer, const IsthmusPiece *piece, Writer *records) {
    const Context *context = records->context;
    if (most_of(storer->original_size, storer->records_size) + piece->bytes.size > ISTHMUS_MAX_ORIGINAL_BYTES)
        return isth_fail(context, ISTHMUS_OVER_LIMIT, "the file is over the limit of %llu bytes",
                         (unsigned long long)ISTHMUS_MAX_ORIGINAL_BYTES);
    if (!isth_fit_memory(&storer->handle, adding_memory, &(Adding){storer, piece})) return 0;
    Writer shown = {.context = context};
    if (!isth_pack_piece(records, &shown, &storer->shared, piece)) return 0;
    if (shown.size) storer->shared.shown = written(&shown);
    storer->original_size += piece->bytes.size;
    storer->records_size += records->size;
    storer->records_checksum = isth_extend_crc32(storer->records_checksum, written(records));
    return 1;
}

IsthmusStatus isthmus_storer_add(IsthmusStorer *storer, const IsthmusPiece *piece, const IsthmusModel *model,
                                 IsthmusBytes *middle, IsthmusError *error) {
    Writer records = {.context = &storer->handle.context};
    release(records.context, storer->latest);
    storer->shared.models.given = model;
    *middle = add(storer, piece, &records) ? written(&records) : (Bytes){0};
    storer->latest = records.data;
    return isth_finish(&storer->handle, error);
}

/* With all of its chunks but the pieces. */
static int make_container(const IsthmusStorer *storer, Bytes digest, Container *container) {
    const Context *context = &storer->handle.context;
    const Container *described = &storer->described;
    *container = (Container){.header = {ISTHMUS_CODING_REVERSIBLE, .width = 1, .height = 1, .channels = 1}};
    if (storer->shared.shown.size && !isth_read_container(context, storer->shared.shown, 0, container))
        return 0;
    for (const Chunk *chunk = described->chunks; chunk < described->chunks + described->chunk_count; chunk++)
        add_chunk(container, (ChunkKind)chunk->kind, chunk->position, chunk->payload);
    return isth_add_metadata(context, container, &(IsthmusMetadata){.digest = digest});
}

static int finish(const IsthmusStorer *storer, Bytes digest, Writer *start, Writer *end) {
    Container container;
    Writer size = {.context = start->context};
    isth_write_varint(&size, storer->original_size);
    if (!make_container(storer, digest, &container)) return 0;
    add_chunk(&container, CHUNK_PIECES, SEGMENTS, written(&size));
    if (!isth_write_open_container(start, &container, storer->records_size)) return 0;
    const uint32_t checksum =
        isth_join_crc32(isth_crc32(written(start)), storer->records_checksum, storer->records_size);
    isth_write_integer(end, checksum, 4);
    return !has_failed(start->context);
}

IsthmusStatus isthmus_storer_finish(IsthmusStorer *storer, IsthmusBytes digest, IsthmusBytes *start,
                                    IsthmusBytes *end, IsthmusError *error) {
    Writer first = {.context = &storer->handle.context}, last = first;
    release(first.context, storer->latest);
    storer->latest = NULL;
    const int is_finished = finish(storer, digest, &first, &last);
    *start = is_finished ? written(&first) : (Bytes){0};
    *end = is_finished ? written(&last) : (Bytes){0};
    return isth_finish(&storer->handle, error);
}

void isthmus_storer_close(IsthmusStorer *storer) {
    if (storer) isth_close_models(&storer->shared.models);
    isth_close_handle((Handle *)storer);
}
