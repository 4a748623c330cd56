/* Bytes that no model fits (docs/reversible-coding.md, section 2). */
#include <string.h>

#include "reversible/pieces.h"

enum { LEVEL = 6, LARGEST_RUN = 1 << 24 };

static int pack(Writer *body, Writer *shown, Shared *shared, const IsthmusPiece *piece) {
    const size_t start = body->size;
    if (!isth_write_deflated(body, piece->bytes, LEVEL, 0)) return 0;
    if (body->size - start < piece->bytes.size) return 1;
    body->size = start;
    isth_write_bytes(body, piece->bytes);
    return !has_failed(body->context);
}

static uint64_t packing_memory(const Context *context, Shared *shared, const IsthmusPiece *piece) {
    return SMALL_ALLOCATIONS;
}

static int restore(const Context *context, Shared *shared, Record *record, uint8_t *output) {
    const Bytes body = record->body.rest;
    if (record->size > LARGEST_RUN) return 0;
    if (body.size != record->size)
        return isth_inflate(context, body, output, record->size, record->body.name);
    memcpy(output, body.data, body.size);
    return 1;
}

static uint64_t restoring_memory(const Context *context, const Shared *shared, Record *record) {
    return record->size > LARGEST_RUN ? 0 : SMALL_ALLOCATIONS;
}

const PieceCoding isth_plain_bytes = {pack, packing_memory, restore, restoring_memory};
