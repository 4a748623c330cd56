/* The part of isthmus.h that restores an original as its file is read. It holds the file's start, which is
 * everything before the pieces, and one piece at a time. */
#include <string.h>

#include "api/restoring.h"
#include "base/checksums.h"
#include "container/metadata.h"
#include "reversible/pieces.h"

enum { CHECK_BYTES = 4 };

struct IsthmusRestorer {
    Handle handle;
    IsthmusRead read;
    void *user;
    uint8_t first_bytes[ISTHMUS_MAX_HEADER_BYTES];
    Bytes unused;      /* of those */
    uint64_t position; /* in the file */
    uint32_t checksum; /* of the file so far */

    Container container;
    Shared shared;
    IsthmusDecoder *jpeg; /* a file of the JPEG coding is one piece */
    uint64_t owed;        /* bytes of the original */
    const uint8_t *piece; /* the latest */
    int has_ended;
    IsthmusError failure; /* after one, the place in the file is lost */
};

static size_t read_fully(IsthmusRestorer *restorer, uint8_t *buffer, size_t size) {
    size_t filled = size < restorer->unused.size ? size : restorer->unused.size;
    memcpy(buffer, restorer->unused.data, filled);
    restorer->unused = (Bytes){restorer->unused.data + filled, restorer->unused.size - filled};
    while (filled < size) {
        const size_t count = restorer->read(restorer->user, buffer + filled, size - filled);
        if (!count) break;
        filled += count;
    }
    return filled;
}

static int take(IsthmusRestorer *restorer, uint8_t *buffer, size_t size) {
    const size_t count = read_fully(restorer, buffer, size);
    restorer->position += count;
    restorer->checksum = isth_extend_crc32(restorer->checksum, (Bytes){buffer, count});
    if (count == size) return 1;
    return isth_fail(&restorer->handle.context, ISTHMUS_DAMAGED,
                     "the file is cut short: it has %llu of its %llu bytes",
                     (unsigned long long)restorer->position, (unsigned long long)restorer->container.size);
}

/* Empty if it fails. */
static Bytes take_new(IsthmusRestorer *restorer, uint64_t size) {
    uint8_t *buffer = isth_allocate(&restorer->handle.context, size, 1);
    return buffer && take(restorer, buffer, (size_t)size) ? (Bytes){buffer, (size_t)size} : (Bytes){0};
}

static uint64_t pieces_left(const IsthmusRestorer *restorer) {
    return restorer->container.size - CHECK_BYTES - restorer->position;
}

static uint64_t take_varint(IsthmusRestorer *restorer) {
    uint8_t bytes[LONGEST_VARINT];
    size_t count = 0;
    while (count < LONGEST_VARINT && pieces_left(restorer) && take(restorer, bytes + count, 1))
        if (bytes[count++] < 0x80) break;
    return isth_read_varint(&(Reader){&restorer->handle.context, {bytes, count}, "list of pieces"});
}

static int check_nothing_follows(IsthmusRestorer *restorer) {
    uint8_t byte;
    if (!read_fully(restorer, &byte, 1)) return 1;
    return isth_fail(&restorer->handle.context, ISTHMUS_DAMAGED,
                     "the file is damaged: it has more than its %llu bytes",
                     (unsigned long long)restorer->container.size);
}

static int start(IsthmusRestorer *restorer) {
    const Context *context = &restorer->handle.context;
    Container *container = &restorer->container;
    restorer->unused.data = restorer->first_bytes;
    uint8_t header[ISTHMUS_MAX_HEADER_BYTES];
    const size_t count = read_fully(restorer, header, sizeof header);
    restorer->unused = (Bytes){memcpy(restorer->first_bytes, header, count), count};
    if (!isth_read_header(context, restorer->unused, container) ||
        !isth_check_has_original(context, container))
        return 0;
    if (container->header.coding == ISTHMUS_CODING_JPEG) {
        const Bytes file = take_new(restorer, container->size);
        if (file.size && check_nothing_follows(restorer)) restorer->jpeg = isth_open_nested(context, file, 1);
        return restorer->jpeg != NULL;
    }
    restorer->shared.shown = take_new(restorer, container->last_part_start);
    if (has_failed(context) || !isth_read_container(context, restorer->shared.shown, 1, container)) return 0;
    if (!isth_read_metadata(context, container, &restorer->shared.metadata)) return 0;
    restorer->owed = take_varint(restorer);
    return !has_failed(context);
}

IsthmusStatus isthmus_restorer_open(IsthmusRestorer **result, IsthmusRead read, void *user,
                                    const IsthmusSettings *settings, IsthmusError *error) {
    IsthmusError unread;
    if (!error) error = &unread;
    IsthmusRestorer *restorer = *result = isth_open_handle(sizeof *restorer, settings, error);
    if (!restorer) return error->status;
    restorer->read = read;
    restorer->user = user;
    start(restorer);
    if (isth_finish(&restorer->handle, error) != ISTHMUS_OK) {
        isthmus_restorer_close(restorer);
        *result = NULL;
    }
    return error->status;
}

static int check_end(IsthmusRestorer *restorer) {
    const Context *context = &restorer->handle.context;
    const uint32_t checksum = restorer->checksum;
    uint8_t check[CHECK_BYTES];
    if (!take(restorer, check, CHECK_BYTES)) return 0;
    Reader reader = {context, {check, CHECK_BYTES}, "list of pieces"};
    if (CHECKSUM_FAILS(isth_read_integer(&reader, CHECK_BYTES) != checksum))
        return isth_fail(context, ISTHMUS_DAMAGED, "the file is damaged: its checksum does not match");
    return restorer->owed ? isth_malformed(&reader) : check_nothing_follows(restorer);
}

typedef struct {
    const IsthmusRestorer *restorer;
    Bytes record;
    size_t size;
} Next;

static uint64_t next_memory(const Context *context, const void *argument) {
    const Next *next = argument;
    const IsthmusRestorer *restorer = next->restorer;
    const uint64_t kept =
        restorer->shared.shown.size + isth_metadata_reading_memory(context, &restorer->container);
    return SMALL_ALLOCATIONS + kept + next->record.size + next->size +
           isth_piece_memory(context, &restorer->shared, next->record);
}

static int restore_next(IsthmusRestorer *restorer, Bytes *piece) {
    const Context *context = &restorer->handle.context;
    const Reader list = {context, .name = "list of pieces"};
    const uint64_t length = take_varint(restorer);
    if (has_failed(context) || length > pieces_left(restorer)) return isth_malformed(&list);
    Next next = {restorer, .record = take_new(restorer, length)};
    next.size = has_failed(context) ? 0 : isth_piece_size(context, next.record);
    if (!next.size || next.size > restorer->owed) return isth_malformed(&list);
    if (!isth_fit_memory(&restorer->handle, next_memory, &next)) return 0;
    uint8_t *output = isth_allocate(context, next.size, 1);
    if (!output || !isth_restore_piece(context, &restorer->shared, next.record, output)) return 0;
    release(context, next.record.data);
    restorer->piece = output;
    restorer->owed -= next.size;
    *piece = (Bytes){output, next.size};
    return 1;
}

IsthmusStatus isthmus_restorer_next(IsthmusRestorer *restorer, const IsthmusModel *model, IsthmusBytes *piece,
                                    IsthmusError *error) {
    const Context *context = &restorer->handle.context;
    *piece = (Bytes){0};
    release(context, restorer->piece);
    restorer->piece = NULL;
    restorer->shared.models.given = model;
    if (restorer->has_ended) {
        restorer->handle.error = restorer->failure;
    } else if (restorer->jpeg) {
        isth_restore_nested(context, &restorer->shared.models, restorer->jpeg, piece);
    } else if (pieces_left(restorer)) {
        restore_next(restorer, piece);
    } else {
        check_end(restorer);
    }
    restorer->has_ended = restorer->jpeg || !piece->size;
    restorer->failure = restorer->handle.error;
    return isth_finish(&restorer->handle, error);
}

void isthmus_restorer_close(IsthmusRestorer *restorer) {
    if (restorer) {
        isthmus_decoder_close(restorer->jpeg);
        isth_close_models(&restorer->shared.models);
    }
    isth_close_handle((Handle *)restorer);
}
