/* A JPEG inside another file (docs/reversible-coding.md, section 2). A TIFF keeps the tables of all its JPEGs
 * in one place: they are put in after the start marker so that the JPEG can be read, and taken out again. */
#include <string.h>

#include "reversible/pieces.h"

enum { MARKER_BYTES = 2 };

/* Empty if the piece is no JPEG. */
static Bytes completed(const Context *context, const IsthmusPiece *piece) {
    const Bytes bytes = piece->bytes;
    if (bytes.size < MARKER_BYTES || bytes.data[0] != 0xFF || bytes.data[1] != 0xD8) return (Bytes){0};
    if (piece->tables.size > ISTHMUS_MAX_JPEG_BYTES - bytes.size) return (Bytes){0};
    if (!piece->tables.size) return bytes;
    Writer whole = {.context = context};
    isth_reserve(&whole, (uint64_t)bytes.size + piece->tables.size);
    isth_write_bytes(&whole, (Bytes){bytes.data, MARKER_BYTES});
    isth_write_bytes(&whole, piece->tables);
    isth_write_bytes(&whole, (Bytes){bytes.data + MARKER_BYTES, bytes.size - MARKER_BYTES});
    return written(&whole);
}

static int pack(Writer *body, Writer *shown, Shared *shared, const IsthmusPiece *piece) {
    const Bytes jpeg = completed(body->context, piece);
    return jpeg.size && isth_nest_jpeg(body, &shared->models, jpeg);
}

static uint64_t packing_memory(const Context *outer, Shared *shared, const IsthmusPiece *piece) {
    Pool pool;
    const Context context = scope_in(outer, &pool);
    const Bytes jpeg = completed(&context, piece);
    int width = 0, height = 0;
    if (jpeg.size) isthmus_jpeg_size(jpeg, &width, &height);
    const uint64_t needed =
        isth_is_within_limits(outer, width, height) ? isth_jpeg_nesting_memory(outer, jpeg) : 0;
    isth_pool_empty(&pool);
    return needed ? needed + jpeg.size + 4 * (uint64_t)piece->tables.size : 0;
}

static int restore(const Context *context, Shared *shared, Record *record, uint8_t *output) {
    IsthmusDecoder *decoder = isth_open_nested(context, record->body.rest, 1);
    Bytes jpeg = {0};
    if (decoder) isth_restore_nested(context, &shared->models, decoder, &jpeg);
    const int fits = record->size >= MARKER_BYTES && jpeg.size >= record->size;
    if (fits) {
        memcpy(output, jpeg.data + jpeg.size - record->size, record->size);
        memcpy(output, jpeg.data, MARKER_BYTES);
    }
    isthmus_decoder_close(decoder);
    return fits;
}

static uint64_t restoring_memory(const Context *context, const Shared *shared, Record *record) {
    IsthmusDecoder *decoder = isth_open_nested(context, record->body.rest, 1);
    const uint64_t needed = decoder ? isth_nested_jpeg_memory(context, decoder) : 0;
    isthmus_decoder_close(decoder);
    return needed;
}

const PieceCoding isth_embedded_jpeg = {pack, packing_memory, restore, restoring_memory};
