#include "reversible/pieces.h"

#include <string.h>

#include "base/checksums.h"

#define NAME "list of pieces"

enum {
    PLAIN_RUN = 1 << 20,  /* plain bytes are cut so, to keep a reader's memory small */
    SMALL_PIECE = 1 << 16 /* a model's overheads matter below this */
};

/* In the order of IsthmusPieceKind, whose values are the format's. */
static const PieceCoding *const CODINGS[] = {&isth_plain_bytes, &isth_embedded_jpeg, &isth_raw_samples,
                                             &isth_png_piece, &isth_metadata_copy};

enum { KIND_COUNT = sizeof CODINGS / sizeof *CODINGS };

/* ---- Restoring ---- */

typedef struct {
    const PieceCoding *coding;
    uint32_t checksum; /* of the piece's bytes */
    Record record;
} Opened;

static int open_record(const Context *context, Bytes bytes, Opened *opened) {
    Reader whole = {context, bytes, NAME};
    if (bytes.size < RECORD_CHECK_BYTES) return isth_malformed(&whole);
    Reader reader = {context, isth_read_bytes(&whole, bytes.size - RECORD_CHECK_BYTES), NAME};
    if (CHECKSUM_FAILS(isth_read_integer(&whole, RECORD_CHECK_BYTES) != isth_crc16(reader.rest)))
        return isth_fail(context, ISTHMUS_DAMAGED, "the file is damaged: a piece's checksum does not match");
    const uint32_t kind = isth_read_integer(&reader, 1);
    if (kind >= KIND_COUNT)
        return isth_fail(context, ISTHMUS_UNSUPPORTED,
                         "the file has a newer kind of piece (%d); upgrade Isthmus to read it", (int)kind);
    const uint64_t size = isth_read_varint(&reader);
    opened->checksum = isth_read_integer(&reader, 4);
    if (has_failed(context) || !size || size > ISTHMUS_MAX_PIECE_BYTES) return isth_malformed(&reader);
    opened->coding = CODINGS[kind];
    opened->record = (Record){reader, (size_t)size};
    return 1;
}

size_t isth_piece_size(const Context *context, Bytes record) {
    Opened opened = {0};
    return open_record(context, record, &opened) ? opened.record.size : 0;
}

int isth_restore_piece(const Context *outer, Shared *shared, Bytes record, uint8_t *output) {
    Pool pool;
    const Context context = scope_in(outer, &pool);
    Opened opened = {0};
    if (!open_record(&context, record, &opened)) return 0;
    const int is_restored = opened.coding->restore(&context, shared, &opened.record, output);
    isth_pool_empty(&pool);
    if (!is_restored) return isth_malformed(&opened.record.body);
    if (CHECKSUM_FAILS(isth_crc32((Bytes){output, opened.record.size}) != opened.checksum))
        return isth_fail(outer, ISTHMUS_DAMAGED, "the file is damaged: a piece did not come back as it was");
    return !has_failed(outer);
}

uint64_t isth_piece_memory(const Context *context, const Shared *shared, Bytes record) {
    Opened opened = {0};
    if (!open_record(context, record, &opened)) return 0;
    const uint64_t needed = opened.coding->restoring_memory(context, shared, &opened.record);
    if (!needed) isth_malformed(&opened.record.body);
    return needed;
}

uint64_t isth_pieces_memory(const Context *context, const Shared *shared, Bytes chunk) {
    Reader reader = {context, chunk, NAME};
    const uint64_t size = isth_read_varint(&reader);
    uint64_t most = 0;
    while (reader.rest.size && !has_failed(context))
        most = most_of(most, isth_piece_memory(context, shared, read_sized(&reader)));
    return size + most;
}

/* So that nothing is allocated on the word of one number. */
static int sizes_add_up(Reader reader, uint64_t size) {
    uint64_t total = 0;
    while (reader.rest.size && !has_failed(reader.context))
        total += isth_piece_size(reader.context, read_sized(&reader));
    return total == size ? !has_failed(reader.context) : isth_malformed(&reader);
}

int isth_restore_pieces(const Context *context, Shared *shared, Bytes chunk, Bytes *original) {
    Reader reader = {context, chunk, NAME};
    const uint64_t size = isth_read_varint(&reader);
    uint8_t *output = sizes_add_up(reader, size) ? isth_allocate(context, size, 1) : NULL;
    if (!output) return 0;
    *original = (Bytes){output, (size_t)size};
    while (reader.rest.size) {
        const Bytes record = read_sized(&reader);
        if (!isth_may_go_on(context) || !isth_restore_piece(context, shared, record, output)) return 0;
        output += isth_piece_size(context, record);
    }
    return 1;
}

/* ---- Packing ---- */

/* Someone may delete the original on the strength of this, so it is the decoder that is asked. */
static int comes_back(const Context *context, Shared *shared, Bytes record, Bytes original) {
    uint8_t *restored = isth_allocate(context, original.size, 1);
    if (!restored || !isth_restore_piece(context, shared, record, restored)) return 0;
    return !memcmp(restored, original.data, original.size);
}

static int pack_and_compare(const Context *context, Writer *record, Writer *shown, Shared *shared,
                            const IsthmusPiece *piece) {
    isth_write_integer(record, (uint32_t)piece->kind, 1);
    isth_write_varint(record, piece->bytes.size);
    isth_write_integer(record, isth_crc32(piece->bytes), 4);
    if (!CODINGS[piece->kind]->pack(record, shown, shared, piece)) return 0;
    isth_write_integer(record, isth_crc16(written(record)), RECORD_CHECK_BYTES);
    if (shown->size) shared->shown = written(shown);
    return !has_failed(context) && comes_back(context, shared, written(record), piece->bytes);
}

/* Appends one record, or nothing. Only a failure of the call itself, and not of the piece, is reported. */
static int try_packing(Writer *records, Writer *shown, Shared *shared, const IsthmusPiece *piece) {
    Pool pool;
    IsthmusError error = {ISTHMUS_OK, ""};
    Context trial = scope_in(records->context, &pool);
    trial.error = &error;
    Writer record = {.context = &trial}, picture = {.context = &trial};
    const Bytes shown_before = shared->shown;
    const int is_packed = pack_and_compare(&trial, &record, &picture, shared, piece);
    shared->shown = shown_before;
    if (is_packed) {
        isth_reserve(records, (uint64_t)record.size + 8);
        write_sized(records, written(&record));
        if (picture.size) isth_write_bytes(shown, written(&picture));
    }
    isth_pool_empty(&pool);
    if (error.status != ISTHMUS_OK && error.status != ISTHMUS_DAMAGED) *records->context->error = error;
    return is_packed && !has_failed(records->context);
}

static IsthmusPiece plain_run(Bytes bytes, size_t start) {
    const size_t left = bytes.size - start;
    return (IsthmusPiece){ISTHMUS_PIECE_BYTES,
                          .bytes = {bytes.data + start, left < PLAIN_RUN ? left : PLAIN_RUN}};
}

static int pack_plainly(Writer *records, Shared *shared, Bytes bytes) {
    for (size_t start = 0; start < bytes.size; start += PLAIN_RUN) {
        const IsthmusPiece run = plain_run(bytes, start);
        if (!isth_may_go_on(records->context)) return 0;
        if (!try_packing(records, NULL, shared, &run))
            return isth_fail(records->context, ISTHMUS_DAMAGED, "the file did not come back as it was");
    }
    return 1;
}

/* 0 if the piece's numbers make no sense, or its picture is over a limit. */
static uint64_t modelling_memory(const Context *context, Shared *shared, const IsthmusPiece *piece) {
    if (piece->kind == ISTHMUS_PIECE_BYTES || (unsigned)piece->kind >= KIND_COUNT) return 0;
    if (!piece->bytes.size || piece->bytes.size > ISTHMUS_MAX_PIECE_BYTES) return 0;
    return CODINGS[piece->kind]->packing_memory(context, shared, piece);
}

uint64_t isth_packing_memory(const Context *context, Shared *shared, const IsthmusPiece *piece) {
    /* A record as it grows, the piece restored, the records, and the plain ones that they are held against.
     */
    enum { COPIES = 7 };
    return SMALL_ALLOCATIONS + COPIES * (uint64_t)piece->bytes.size +
           modelling_memory(context, shared, piece);
}

int isth_pack_piece(Writer *records, Writer *shown, Shared *shared, const IsthmusPiece *piece) {
    const Context *context = records->context;
    const size_t size = piece->bytes.size;
    if (!modelling_memory(context, shared, piece) || !try_packing(records, shown, shared, piece))
        return !has_failed(context) && pack_plainly(records, shared, piece->bytes);
    if (shown->size || (size >= SMALL_PIECE && records->size < size / 2)) return 1;
    Writer plain = {.context = context};
    if (!pack_plainly(&plain, shared, piece->bytes)) return 0;
    const int is_smaller = plain.size < records->size;
    release(context, is_smaller ? records->data : plain.data);
    if (is_smaller) *records = plain;
    return 1;
}
