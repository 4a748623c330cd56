/* The chunks that hold a PNG's picture (docs/reversible-coding.md, section 4): an exact picture, and one
 * stream of all that the writer chose on the way from it to their bytes. */
#include <string.h>

#include "base/streams.h"
#include "reversible/packed_samples.h"
#include "reversible/pieces.h"
#include "reversible/png_chunks.h"
#include "reversible/png_rows.h"
#include "reversible/zlib_stream.h"

enum { PALETTE_BYTES = 4 * 256, LAST_ORIENTATION = 8 };

static int is_valid(const PngLayout *layout) {
    if (layout->bands < 1 || layout->bands > 4 || layout->is_interlaced > 1) return 0;
    const int bits = layout->bits, is_shallow = bits == 1 || bits == 2 || bits == 4;
    if (is_shallow ? layout->bands > 1 : bits != 8 && bits != 16) return 0;
    if (layout->is_indexed && (layout->bands > 1 || layout->bits > 8)) return 0;
    if (layout->orientation < 1 || layout->orientation > LAST_ORIENTATION) return 0;
    return isth_png_rows_size(layout) + MAX_ODD_BYTES <= INT32_MAX;
}

static Picture picture_for(const PngLayout *layout, int channels) {
    const int maximum = layout->bits == 16 ? 65535 : 255;
    return is_sideways(layout->orientation) ? picture_of(layout->height, layout->width, channels, maximum)
                                            : picture_of(layout->width, layout->height, channels, maximum);
}

/* ---- Packing ---- */

static int is_shown(const Shared *shared, const IsthmusPiece *piece) {
    return piece->orientation && !shared->shown.size;
}

static PngLayout layout_of(const Shared *shared, const IsthmusPiece *piece) {
    return (PngLayout){piece->width,
                       piece->height,
                       piece->bands,
                       piece->bits,
                       .is_interlaced = (piece->flags & ISTHMUS_INTERLACED) != 0,
                       .is_indexed = piece->palette.size > 0,
                       .orientation = is_shown(shared, piece) ? piece->orientation : 1};
}

static int has_key(const PngLayout *layout, const IsthmusPiece *piece) {
    return !layout->is_indexed && !has_alpha(layout->bands) && piece->key.size >= 2 * (size_t)layout->bands;
}

static void apply_key(const PngLayout *layout, Bytes key, const Picture *picture) {
    const uint64_t top = ((uint64_t)1 << layout->bits) - 1;
    uint64_t clear = 0;
    for (int band = 0; band < layout->bands; band++)
        clear |= (load_packed(key.data, (size_t)band, 16, 1) & top) * ((uint64_t)picture->maximum / top)
                 << 16 * band;
    for (int y = 0; y < picture->height; y++) {
        void *row = picture_row(picture, y);
        for (ptrdiff_t x = 0; x < picture->width; x++)
            set_sample(picture, row, x * picture->channels + layout->bands,
                       pixel_at(picture, row, x, layout->bands) == clear ? 0 : picture->maximum);
    }
}

/* Viewers show an index that has no entry as black. */
static Bytes full_palette(Bytes given, const Picture *picture, uint8_t entries[PALETTE_BYTES]) {
    const size_t count = given.size / 4;
    if (!count || !isth_exceeds(picture, (int)count - 1)) return given;
    for (size_t i = 0; i < PALETTE_BYTES; i++)
        entries[i] = i < given.size ? given.data[i] : i % 4 == 3 ? 255 : 0;
    return (Bytes){entries, PALETTE_BYTES};
}

/* Fills the picture, and codes the rest. */
static int take_apart(const Context *context, RangeEncoder *encoder, const PngLayout *layout, Bytes chunks,
                      const Picture *picture) {
    const size_t rows_size = (size_t)isth_png_rows_size(layout);
    size_t size = rows_size + MAX_ODD_BYTES;
    uint8_t *text = isth_allocate(context, size, 1);
    Writer stream = {.context = context};
    if (!text || !isth_join_png_chunks(&stream, chunks)) return 0;
    if (!isth_unpack_zlib(written(&stream), text, &size) || size < rows_size) return 0;
    Mixer *mixer = isth_open_questions(context, encoder, (Bytes){0});
    if (!mixer || !isth_code_png_rows(context, mixer, layout, picture, text)) return 0;
    isth_code_odd_bytes(mixer, FIELD_SURPLUS, (Bytes){text + rows_size, size - rows_size}, NULL,
                        MAX_ODD_BYTES);
    if (!isth_encode_zlib(context, mixer, (Bytes){text, size}, written(&stream))) return 0;
    isth_encode_png_chunks(mixer, chunks, stream.size);
    return 1;
}

static int pack(Writer *body, Writer *shown, Shared *shared, const IsthmusPiece *piece) {
    const Context *context = body->context;
    const PngLayout layout = layout_of(shared, piece);
    Picture picture = picture_for(&layout, layout.bands + has_key(&layout, piece));
    RangeEncoder *encoder = isth_open_streams(context, 1);
    if (!encoder || !isth_allocate_picture(context, &picture)) return 0;
    Pool pool;
    const Context scratch = scope_in(context, &pool);
    const int is_apart = take_apart(&scratch, encoder, &layout, piece->bytes, &picture);
    isth_pool_empty(&pool);
    if (!is_apart) return 0;
    if (has_key(&layout, piece)) apply_key(&layout, piece->key, &picture);

    uint8_t entries[PALETTE_BYTES];
    Writer own = {.context = context};
    const int shows = is_shown(shared, piece);
    if (!isth_nest_picture(shows ? shown : &own, &shared->models, &picture,
                           full_palette(piece->palette, &picture, entries)))
        return 0;
    release(context, picture.samples);
    const int fields[] = {layout.bands, layout.bits, layout.is_interlaced, shows ? layout.orientation : 0};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        isth_write_integer(body, (uint32_t)fields[i], 1);
    if (!shows) write_sized(body, written(&own));
    release(context, own.data);
    return isth_join_streams(body, encoder, 1);
}

/* For the text and the stream, which are needed in both directions. */
static uint64_t rows_memory(const PngLayout *layout, size_t piece_size) {
    return SMALL_ALLOCATIONS + isth_png_rows_size(layout) + MAX_ODD_BYTES + isth_png_rows_memory(layout) +
           isth_zlib_memory() + piece_size;
}

static uint64_t packing_memory(const Context *context, Shared *shared, const IsthmusPiece *piece) {
    const PngLayout layout = layout_of(shared, piece);
    if (!isth_is_within_limits(context, layout.width, layout.height) || !is_valid(&layout)) return 0;
    if (piece->palette.size % 4 || piece->palette.size > PALETTE_BYTES) return 0;
    if (!is_plausible_size(piece->bytes.size, isth_png_rows_size(&layout))) return 0;
    const Picture picture = picture_for(&layout, layout.bands + has_key(&layout, piece));
    return streams_memory(piece->bytes.size, 1) +
           most_of(isth_picture_nesting_memory(context, &shared->models, &picture),
                   3 * picture_bytes(&picture) + rows_memory(&layout, piece->bytes.size));
}

/* ---- Restoring ---- */

static int fits(const PngLayout *layout, const IsthmusInfo *info, size_t piece_size) {
    if (!is_valid(layout) || !is_plausible_size(piece_size, isth_png_rows_size(layout))) return 0;
    if (info->maximum != picture_for(layout, 1).maximum) return 0;
    return layout->is_indexed ||
           (colours_of(info->channels) == colours_of(layout->bands) && info->channels >= layout->bands);
}

/* Reads up to the stream of choices, and opens the picture. */
static IsthmusDecoder *open_picture(const Context *context, const Shared *shared, Record *record,
                                    PngLayout *layout) {
    *layout = (PngLayout){0};
    layout->bands = (int)isth_read_integer(&record->body, 1);
    layout->bits = (int)isth_read_integer(&record->body, 1);
    layout->is_interlaced = (int)isth_read_integer(&record->body, 1);
    const int orientation = (int)isth_read_integer(&record->body, 1);
    IsthmusDecoder *decoder = orientation ? isth_open_shown(context, shared->shown)
                                          : isth_open_nested(context, read_sized(&record->body), 0);
    if (!decoder) return NULL;
    const IsthmusInfo *info = &decoder->info;
    layout->orientation = larger(orientation, 1);
    layout->width = is_sideways(orientation) ? info->height : info->width;
    layout->height = is_sideways(orientation) ? info->width : info->height;
    layout->is_indexed = info->has_palette;
    if (fits(layout, info, record->size)) return decoder;
    isthmus_decoder_close(decoder);
    return NULL;
}

static int put_together(const Context *context, Record *record, const PngLayout *layout,
                        const Picture *picture, uint8_t *output) {
    const size_t rows_size = (size_t)isth_png_rows_size(layout);
    uint8_t *text = isth_allocate(context, rows_size + MAX_ODD_BYTES, 1);
    Mixer *mixer = text ? isth_open_questions(context, NULL, record->body.rest) : NULL;
    if (!mixer || !isth_code_png_rows(context, mixer, layout, picture, text)) return 0;
    release(context, picture->samples);
    const int surplus =
        isth_code_odd_bytes(mixer, FIELD_SURPLUS, (Bytes){0}, text + rows_size, MAX_ODD_BYTES);
    size_t size = record->size;
    uint8_t *stream = surplus < 0 ? NULL : isth_allocate(context, size, 1);
    if (!stream ||
        !isth_decode_zlib(context, mixer, (Bytes){text, rows_size + (size_t)surplus}, stream, &size))
        return 0;
    if (!isth_decode_png_chunks(mixer, (Bytes){stream, size}, output, record->size)) return 0;
    return isth_check_streams(context, &mixer->decoder, 1);
}

static int restore(const Context *context, Shared *shared, Record *record, uint8_t *output) {
    PngLayout layout;
    IsthmusDecoder *decoder = open_picture(context, shared, record, &layout);
    if (!decoder) return 0;
    Picture picture = picture_for(&layout, layout.bands);
    const int is_decoded = isth_decode_nested(context, &shared->models, decoder, &picture);
    isthmus_decoder_close(decoder);
    return is_decoded && put_together(context, record, &layout, &picture, output);
}

static uint64_t restoring_memory(const Context *context, const Shared *shared, Record *record) {
    PngLayout layout;
    IsthmusDecoder *decoder = open_picture(context, shared, record, &layout);
    if (!decoder) return 0;
    const Picture picture = picture_for(&layout, layout.bands);
    const uint64_t decoding = SMALL_ALLOCATIONS + isth_memory_to_decode_exactly(context, decoder, &picture);
    isthmus_decoder_close(decoder);
    return most_of(decoding, picture_bytes(&picture) + rows_memory(&layout, record->size));
}

const PieceCoding isth_png_piece = {pack, packing_memory, restore, restoring_memory};
