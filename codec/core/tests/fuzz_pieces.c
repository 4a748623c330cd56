/* Any bytes, claimed to be any piece, are restored exactly and within the memory that was estimated.
 *
 * The storer keeps a piece that does not come back as plain bytes, which would hide a fault in the model of
 * DEFLATE. So the input is also tried as a bare stream, and one that unpacks must come back through the
 * model.
 *
 * The input is a byte for each number of IsthmusPiece, a byte that says which of its three blocks is given,
 * that block after its size in two bytes, and then the piece's bytes. */
#include "base/streams.h"
#include "check.h"
#include "reversible/zlib_stream.h"

enum { FIELD_BYTES = 11, MOST_PIXELS = 1 << 14, MOST_TEXT = 1 << 16, MOST_FILE = 1 << 20 };

static IsthmusModel *lossless, *jpeg;
static IsthmusSettings unlimited;

int LLVMFuzzerInitialize(int *count, char ***words) {
    CHECK(!isthmus_model_find(&lossless, "lossless", NULL, NULL));
    CHECK(!isthmus_model_find(&jpeg, "jpeg", NULL, NULL));
    isthmus_default_settings(&unlimited);
    unlimited.max_pixels = MOST_PIXELS;
    return 0;
}

static int read_piece(const uint8_t *data, size_t size, IsthmusPiece *piece) {
    if (size < FIELD_BYTES) return 0;
    const Bytes block = {data + FIELD_BYTES, (size_t)(data[9] << 8 | data[10])};
    if (block.size > size - FIELD_BYTES) return 0;
    *piece = (IsthmusPiece){.kind = (IsthmusPieceKind)(data[0] % 8),
                            .bytes = {block.data + block.size, size - FIELD_BYTES - block.size},
                            .width = data[1],
                            .height = data[2],
                            .bands = data[3] % 16,
                            .bits = data[4],
                            .flags = data[5],
                            .padding = data[6],
                            .orientation = data[7]};
    Bytes *const blocks[] = {&piece->palette, &piece->key, &piece->tables};
    *blocks[data[8] % 3] = block;
    return 1;
}

static size_t append(uint8_t *file, size_t at, Bytes part) {
    CHECK(part.size <= MOST_FILE - at);
    if (part.size) memcpy(file + at, part.data, part.size);
    return at + part.size;
}

static Bytes store(const IsthmusPiece *piece, const IsthmusModel *model) {
    static uint8_t middle[MOST_FILE], file[MOST_FILE];
    const IsthmusMetadata metadata = {.icc_profile = piece->tables};
    IsthmusSettings limited = unlimited;
    IsthmusStorer *storer;
    Bytes start, part, end;
    CHECK(!isthmus_storer_open(&storer, &metadata, &unlimited, NULL));
    CHECK(!isthmus_memory_to_add(storer, piece, model, &limited.max_memory, NULL));
    isthmus_storer_close(storer);
    CHECK(!isthmus_storer_open(&storer, &metadata, &limited, NULL));
    CHECK(!isthmus_storer_add(storer, piece, model, &part, NULL));
    part = (Bytes){middle, append(middle, 0, part)};
    CHECK(!isthmus_storer_finish(storer, (Bytes){0}, &start, &end, NULL));
    const size_t size = append(file, append(file, append(file, 0, start), part), end);
    isthmus_storer_close(storer);
    return (Bytes){file, size};
}

static void check_restoring(Bytes file, const IsthmusModel *model, Bytes original) {
    IsthmusSettings limited = unlimited;
    IsthmusDecoder *decoder;
    Bytes restored;
    CHECK(!isthmus_decoder_open(&decoder, file.data, file.size, 0, &unlimited, NULL));
    CHECK(!isthmus_memory_to_restore(decoder, &limited.max_memory, NULL));
    isthmus_decoder_close(decoder);
    CHECK(!isthmus_decoder_open(&decoder, file.data, file.size, 0, &limited, NULL));
    CHECK(!isthmus_restore(decoder, model, &restored, NULL));
    CHECK(restored.size == original.size && !memcmp(restored.data, original.data, original.size));
    isthmus_decoder_close(decoder);
}

static void check_stream(Bytes stream) {
    static uint8_t text[MOST_TEXT], again[MOST_FILE];
    size_t size = sizeof text, again_size = sizeof again;
    if (stream.size > MAX_ODD_BYTES || !isth_unpack_zlib(stream, text, &size)) return;
    Handle handle;
    CHECK(isth_start(&handle, &unlimited));
    const Context *context = &handle.context;
    RangeEncoder *encoder = isth_open_streams(context, 1);
    Writer coded = {.context = context};
    CHECK(isth_encode_zlib(context, isth_open_questions(context, encoder, (Bytes){0}), (Bytes){text, size},
                           stream));
    CHECK(isth_join_streams(&coded, encoder, 1));
    Mixer *mixer = isth_open_questions(context, NULL, written(&coded));
    CHECK(isth_decode_zlib(context, mixer, (Bytes){text, size}, again, &again_size));
    CHECK(again_size == stream.size && !memcmp(again, stream.data, stream.size));
    isth_pool_empty(&handle.pool);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { BEFORE_STREAM = 8 }; /* a PNG chunk's length and name */
    IsthmusPiece piece;
    if (!read_piece(data, size, &piece)) return 0;
    const IsthmusModel *model = piece.kind == ISTHMUS_PIECE_JPEG ? jpeg : lossless;
    check_restoring(store(&piece, model), model, piece.bytes);
    if (piece.bytes.size > BEFORE_STREAM)
        check_stream((Bytes){piece.bytes.data + BEFORE_STREAM, piece.bytes.size - BEFORE_STREAM});
    return 0;
}
