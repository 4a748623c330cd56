/* Uncompressed integers, in any of the layouts that files give them (docs/reversible-coding.md, section 3).
 *
 * Samples are coded as their height above the lowest, so that a sign needs no rule of its own. The codings
 * take 16 bits and 3 bands, so wider samples are cut into slices, and more bands into groups. */
#include <string.h>

#include "reversible/packed_samples.h"
#include "reversible/pieces.h"

enum { SLICE_BITS = 16, MOST_BANDS = 1 << 16, PADDING_LEVEL = 6 };
enum { LAYOUT_FLAGS = ISTHMUS_BIG_ENDIAN | ISTHMUS_BGR | ISTHMUS_PLANAR };

typedef struct {
    int width, height, bands, bits, flags, padding;
    uint64_t base; /* the lowest sample */
    int span_bits; /* of the highest sample, less that */
    /* What follows from those. A planar layout has `height` rows for each band. */
    size_t row_samples, row_size, rows;
} Layout;

/* One picture's part of the samples. */
typedef struct {
    int first_band, shift, bits;
} Slice;

/* Works out the rest of the layout. 0 unless it is valid, and covers exactly `size` bytes. */
static int complete(Layout *layout, size_t size) {
    if (layout->width < 1 || layout->width > ISTHMUS_MAX_SIDE) return 0;
    if (layout->height < 1 || layout->height > ISTHMUS_MAX_SIDE) return 0;
    if (layout->bands < 1 || layout->bands > MOST_BANDS || !is_sample_depth(layout->bits)) return 0;
    if (layout->padding < 0 || layout->padding > UINT8_MAX || layout->flags & ~LAYOUT_FLAGS) return 0;
    if (layout->flags & ISTHMUS_BGR && layout->bands < 3) return 0;
    const uint64_t planes = layout->flags & ISTHMUS_PLANAR ? (uint64_t)layout->bands : 1;
    const uint64_t row_samples = (uint64_t)layout->width * (uint64_t)layout->bands / planes;
    const uint64_t row_bits = row_samples * (uint64_t)layout->bits, rows = (uint64_t)layout->height * planes;
    if (row_bits % 8 || (row_bits / 8 + (uint64_t)layout->padding) * rows != size) return 0;
    layout->row_samples = (size_t)row_samples;
    layout->row_size = (size_t)(row_bits / 8);
    layout->rows = (size_t)rows;
    return 1;
}

static size_t row_start(const Layout *layout, size_t row) {
    return row * (layout->row_size + (size_t)layout->padding);
}

/* Where one band of one row lies: in which of the file's rows, from which sample, and how far apart. */
typedef struct {
    size_t start, first, step;
} Lane;

static Lane lane_of(const Layout *layout, int band, int y) {
    if (layout->flags & ISTHMUS_BGR && band < 3) band = 2 - band;
    if (layout->flags & ISTHMUS_PLANAR)
        return (Lane){row_start(layout, (size_t)band * (size_t)layout->height + (size_t)y), 0, 1};
    return (Lane){row_start(layout, (size_t)y), (size_t)band, (size_t)layout->bands};
}

/* The top slice is a whole one, since the low bits are the least predictable. */
static Slice first_slice(const Layout *layout) {
    const int bits = smaller(layout->span_bits, SLICE_BITS);
    return (Slice){0, layout->span_bits - bits, bits};
}

/* Its `bits` are 0 after the last. */
static Slice next_slice(const Layout *layout, Slice slice, int channels) {
    slice.first_band += channels;
    if (slice.first_band < layout->bands) return slice;
    const int bits = smaller(slice.shift, SLICE_BITS);
    return (Slice){0, slice.shift - bits, bits};
}

/* ---- Packing ---- */

static Layout layout_of(const IsthmusPiece *piece) {
    return (Layout){piece->width,
                    piece->height,
                    piece->bands,
                    piece->bits,
                    piece->flags & ~ISTHMUS_SIGNED,
                    .padding = piece->padding};
}

static void find_span(Layout *layout, const uint8_t *samples, int is_signed) {
    const uint64_t sign = is_signed ? (uint64_t)1 << (layout->bits - 1) : 0;
    uint64_t lowest = UINT64_MAX, highest = 0;
    for (size_t row = 0; row < layout->rows; row++)
        for (size_t i = 0; i < layout->row_samples; i++) {
            const uint64_t value = sign ^ load_packed(samples + row_start(layout, row), i, layout->bits,
                                                      layout->flags & ISTHMUS_BIG_ENDIAN);
            lowest = value < lowest ? value : lowest;
            highest = most_of(value, highest);
        }
    layout->base = lowest ^ sign;
    layout->span_bits = 1;
    while (layout->span_bits < 64 && (highest - lowest) >> layout->span_bits) layout->span_bits++;
}

static Picture picture_for(const Layout *layout, Slice slice) {
    const int channels = layout->bands - slice.first_band >= 3 ? 3 : 1;
    return picture_of(layout->width, layout->height, channels, larger((1 << slice.bits) - 1, 255));
}

static void cut_slice(const Layout *layout, Slice slice, const uint8_t *samples, const Picture *picture) {
    const int is_big_endian = layout->flags & ISTHMUS_BIG_ENDIAN;
    for (int y = 0; y < picture->height; y++)
        for (int channel = 0; channel < picture->channels; channel++) {
            const Lane lane = lane_of(layout, slice.first_band + channel, y);
            for (ptrdiff_t x = 0; x < picture->width; x++) {
                const uint64_t value = load_packed(samples + lane.start, lane.first + (size_t)x * lane.step,
                                                   layout->bits, is_big_endian);
                const uint64_t part = (value - layout->base) >> slice.shift & ((1u << slice.bits) - 1);
                set_sample(picture, picture_row(picture, y), x * picture->channels + channel, (int)part);
            }
        }
}

static int write_padding(Writer *body, const Layout *layout, const uint8_t *samples) {
    Writer padding = {.context = body->context}, deflated = {.context = body->context};
    for (size_t row = 0; row < layout->rows; row++)
        isth_write_bytes(
            &padding, (Bytes){samples + row_start(layout, row) + layout->row_size, (size_t)layout->padding});
    if (!isth_write_deflated(&deflated, written(&padding), PADDING_LEVEL, 0)) return 0;
    write_sized(body, written(&deflated));
    return 1;
}

static int pack(Writer *body, Writer *shown, Shared *shared, const IsthmusPiece *piece) {
    const Context *context = body->context;
    Layout layout = layout_of(piece);
    if (!complete(&layout, piece->bytes.size)) return 0;
    find_span(&layout, piece->bytes.data, piece->flags & ISTHMUS_SIGNED);
    const int fields[] = {layout.width, layout.height,  layout.bands,    layout.bits,
                          layout.flags, layout.padding, layout.span_bits};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) isth_write_varint(body, (uint64_t)fields[i]);
    for (int i = divide_up(layout.bits, 8) - 1; i >= 0; i--)
        isth_write_integer(body, (uint8_t)(layout.base >> 8 * i), 1);
    if (layout.padding && !write_padding(body, &layout, piece->bytes.data)) return 0;
    for (Slice slice = first_slice(&layout); slice.bits;) {
        Picture picture = picture_for(&layout, slice);
        if (!isth_allocate_picture(context, &picture)) return 0;
        cut_slice(&layout, slice, piece->bytes.data, &picture);
        Writer file = {.context = context};
        if (!isth_nest_picture(&file, &shared->models, &picture, (Bytes){0})) return 0;
        release(context, picture.samples);
        write_sized(body, written(&file));
        release(context, file.data);
        slice = next_slice(&layout, slice, picture.channels);
    }
    return !has_failed(context);
}

static uint64_t packing_memory(const Context *context, Shared *shared, const IsthmusPiece *piece) {
    enum { NESTED_FILE_BYTES = 512 }; /* with no samples, and with room to grow */
    Layout layout = layout_of(piece);
    if (!complete(&layout, piece->bytes.size) || !isth_is_within_limits(context, layout.width, layout.height))
        return 0;
    layout.span_bits = layout.bits;
    const Picture largest = picture_for(&layout, first_slice(&layout));
    const uint64_t files = (uint64_t)layout.bands * (uint64_t)divide_up(layout.bits, SLICE_BITS);
    return isth_picture_nesting_memory(context, &shared->models, &largest) + NESTED_FILE_BYTES * files +
           6 * layout.rows * (uint64_t)layout.padding;
}

/* ---- Restoring ---- */

static int read_layout(Record *record, Layout *layout, Bytes *padding) {
    *layout = (Layout){0};
    int *const fields[] = {&layout->width, &layout->height,  &layout->bands,    &layout->bits,
                           &layout->flags, &layout->padding, &layout->span_bits};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        const uint64_t value = isth_read_varint(&record->body);
        if (value > INT32_MAX) return 0;
        *fields[i] = (int)value;
    }
    if (!complete(layout, record->size) || layout->span_bits < 1 || layout->span_bits > layout->bits)
        return 0;
    for (int i = 0; i < divide_up(layout->bits, 8); i++)
        layout->base = layout->base << 8 | isth_read_integer(&record->body, 1);
    *padding = layout->padding ? read_sized(&record->body) : (Bytes){0};
    return !has_failed(record->body.context);
}

/* Opens the next picture, and sets out its shape. */
static IsthmusDecoder *open_slice(Record *record, const Layout *layout, Slice slice, Picture *picture) {
    IsthmusDecoder *decoder = isth_open_nested(record->body.context, read_sized(&record->body), 0);
    if (!decoder) return NULL;
    const IsthmusInfo *info = &decoder->info;
    *picture = picture_of(info->width, info->height, info->channels, info->maximum);
    const int is_plain = !has_alpha(info->channels) && !info->has_palette;
    if (is_plain && info->width == layout->width && info->height == layout->height &&
        info->channels <= layout->bands - slice.first_band)
        return decoder;
    isthmus_decoder_close(decoder);
    return NULL;
}

static void add_slice(const Layout *layout, Slice slice, const Picture *picture, uint8_t *samples) {
    const int is_big_endian = layout->flags & ISTHMUS_BIG_ENDIAN;
    const int is_first = slice.shift + slice.bits == layout->span_bits;
    for (int y = 0; y < picture->height; y++)
        for (int channel = 0; channel < picture->channels; channel++) {
            const Lane lane = lane_of(layout, slice.first_band + channel, y);
            uint8_t *row = samples + lane.start;
            for (ptrdiff_t x = 0; x < picture->width; x++) {
                const size_t index = lane.first + (size_t)x * lane.step;
                const uint64_t sum =
                    is_first ? layout->base : load_packed(row, index, layout->bits, is_big_endian);
                const int part = sample_at(picture, picture_row(picture, y), x * picture->channels + channel);
                store_packed(row, index, layout->bits, is_big_endian, sum + ((uint64_t)part << slice.shift));
            }
        }
}

static int restore_padding(const Context *context, const Layout *layout, Bytes deflated, uint8_t *samples) {
    const size_t each = (size_t)layout->padding;
    uint8_t *padding = isth_allocate(context, layout->rows, each);
    if (!padding || !isth_inflate(context, deflated, padding, layout->rows * each, "padding")) return 0;
    for (size_t row = 0; row < layout->rows; row++)
        memcpy(samples + row_start(layout, row) + layout->row_size, padding + row * each, each);
    release(context, padding);
    return 1;
}

static int restore(const Context *context, Shared *shared, Record *record, uint8_t *output) {
    Layout layout;
    Bytes padding;
    if (!read_layout(record, &layout, &padding)) return 0;
    if (layout.bits % 8) memset(output, 0, record->size);
    if (layout.padding && !restore_padding(context, &layout, padding, output)) return 0;
    for (Slice slice = first_slice(&layout); slice.bits;) {
        Picture picture;
        IsthmusDecoder *decoder = open_slice(record, &layout, slice, &picture);
        const int is_decoded = decoder && isth_decode_nested(context, &shared->models, decoder, &picture);
        isthmus_decoder_close(decoder);
        if (!is_decoded) return 0;
        add_slice(&layout, slice, &picture, output);
        release(context, picture.samples);
        slice = next_slice(&layout, slice, picture.channels);
    }
    return read_to_end(&record->body);
}

static uint64_t restoring_memory(const Context *context, const Shared *shared, Record *record) {
    Layout layout;
    Bytes padding;
    if (!read_layout(record, &layout, &padding)) return 0;
    uint64_t most = layout.rows * (uint64_t)layout.padding;
    for (Slice slice = first_slice(&layout); slice.bits;) {
        Picture picture;
        IsthmusDecoder *decoder = open_slice(record, &layout, slice, &picture);
        if (!decoder) return 0;
        most = most_of(most, isth_memory_to_decode_exactly(context, decoder, &picture));
        isthmus_decoder_close(decoder);
        slice = next_slice(&layout, slice, picture.channels);
    }
    return SMALL_ALLOCATIONS + most;
}

const PieceCoding isth_raw_samples = {pack, packing_memory, restore, restoring_memory};
