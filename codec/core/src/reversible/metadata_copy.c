/* A block of metadata that the file holds anyway, to describe its picture (docs/reversible-coding.md,
 * section 2). The piece is the block itself, or a zlib stream of it as in a PNG's iCCP chunk. */
#include <string.h>

#include "base/streams.h"
#include "reversible/pieces.h"
#include "reversible/zlib_stream.h"

/* Empty for any other kind of chunk. */
static Bytes block_of(const IsthmusMetadata *metadata, uint32_t kind) {
    switch (kind) {
    case CHUNK_ICC: return metadata->icc_profile;
    case CHUNK_EXIF: return metadata->exif;
    case CHUNK_XMP: return metadata->xmp;
    default: return (Bytes){0};
    }
}

/* CHUNK_XMP + 1 if it is none of them. */
static uint32_t kind_of(const IsthmusMetadata *metadata, Bytes bytes) {
    uint32_t kind = CHUNK_ICC;
    for (; kind <= CHUNK_XMP; kind++) {
        const Bytes block = block_of(metadata, kind);
        if (block.size && block.size == bytes.size && !memcmp(block.data, bytes.data, bytes.size)) break;
    }
    return kind;
}

static size_t largest_block(const IsthmusMetadata *metadata) {
    return (size_t)most_of(metadata->icc_profile.size, most_of(metadata->exif.size, metadata->xmp.size));
}

static int pack(Writer *body, Writer *shown, Shared *shared, const IsthmusPiece *piece) {
    const Context *context = body->context;
    uint32_t kind = kind_of(&shared->metadata, piece->bytes);
    if (kind <= CHUNK_XMP) {
        isth_write_integer(body, kind << 8, 2);
        return !has_failed(context);
    }
    size_t size = largest_block(&shared->metadata);
    uint8_t *text = isth_allocate(context, size, 1);
    if (!text || !isth_unpack_zlib(piece->bytes, text, &size)) return 0;
    kind = kind_of(&shared->metadata, (Bytes){text, size});
    if (kind > CHUNK_XMP) return 0;
    isth_write_integer(body, kind << 8 | 1, 2);
    RangeEncoder *encoder = isth_open_streams(context, 1);
    Mixer *mixer = encoder ? isth_open_questions(context, encoder, (Bytes){0}) : NULL;
    if (!mixer || !isth_encode_zlib(context, mixer, (Bytes){text, size}, piece->bytes)) return 0;
    return isth_join_streams(body, encoder, 1);
}

static uint64_t packing_memory(const Context *context, Shared *shared, const IsthmusPiece *piece) {
    return largest_block(&shared->metadata) + 2 * isth_zlib_memory() + streams_memory(piece->bytes.size, 1);
}

static int restore(const Context *context, Shared *shared, Record *record, uint8_t *output) {
    const Bytes block = block_of(&shared->metadata, isth_read_integer(&record->body, 1));
    const uint32_t is_packed = isth_read_integer(&record->body, 1);
    if (!block.size || is_packed > 1 || has_failed(context)) return 0;
    if (!is_packed) {
        if (block.size != record->size) return 0;
        memcpy(output, block.data, block.size);
        return read_to_end(&record->body);
    }
    if (!is_plausible_size(record->size, block.size)) return 0;
    Mixer *mixer = isth_open_questions(context, NULL, record->body.rest);
    size_t size = record->size;
    if (!mixer || !isth_decode_zlib(context, mixer, block, output, &size)) return 0;
    return size == record->size && isth_check_streams(context, &mixer->decoder, 1);
}

static uint64_t restoring_memory(const Context *context, const Shared *shared, Record *record) {
    return SMALL_ALLOCATIONS + isth_zlib_memory();
}

const PieceCoding isth_metadata_copy = {pack, packing_memory, restore, restoring_memory};
