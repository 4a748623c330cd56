/* Cuts the picture into tiles, each with a stream of its own (docs/lossless-coding.md, section 1). */
#include "lossless/lossless.h"

#include "base/streams.h"
#include "lossless/tile.h"

/* Each tile learns anew, so they are as large as still gives the cores of a laptop some each. */
enum { TILE_SIDE = 1024, TILE_ALIGNMENT = 8 };

typedef struct {
    const LosslessModel *model;
    const Picture *picture;
    int across, down;
    Levels levels;
    RangeEncoder *encoders; /* the levels' stream, and then the tiles' */
    RangeDecoder *decoders;
} Tiling;

static Tiling tiling_of(const IsthmusModel *model, const Picture *picture) {
    return (Tiling){.model = model->weights,
                    .picture = picture,
                    .across = divide_up(picture->width, TILE_SIDE),
                    .down = divide_up(picture->height, TILE_SIDE)};
}

/* On a multiple of 8, so that a pattern of blocks has the same phase in every tile. */
static int tile_start(int index, int count, int length) {
    return index == count ? length : index * length / count / TILE_ALIGNMENT * TILE_ALIGNMENT;
}

static Tile tile_of(const Tiling *tiling, int index, Stream stream) {
    const Picture *whole = tiling->picture;
    const int column = index % tiling->across, row = index / tiling->across;
    const int left = tile_start(column, tiling->across, whole->width),
              top = tile_start(row, tiling->down, whole->height);
    Tile tile = {tiling->model, &tiling->levels, *whole, stream, {NULL}};
    tile.picture.samples = (uint8_t *)picture_row(whole, top) + left * whole->channels * sample_size(whole);
    tile.picture.width = tile_start(column + 1, tiling->across, whole->width) - left;
    tile.picture.height = tile_start(row + 1, tiling->down, whole->height) - top;
    return tile;
}

/* A decoder reads `is_stored` from the stream. What the tile learns is freed, since it may be coded twice. */
static int code_tile(const Context *outer, const Tile *tile, int is_stored) {
    Pool pool;
    const Context context = scope_in(outer, &pool);
    if (code_evenly(tile->stream, is_stored, 2))
        isth_code_stored_tile(&context, tile);
    else
        isth_code_tile(&context, tile);
    isth_pool_empty(&pool);
    return !has_failed(outer);
}

/* A lower limit for the stored tile's bytes. */
static uint64_t least_stored(const Tile *tile) {
    uint64_t bits = 0;
    for (int plane = 0; plane < tile->picture.channels; plane++)
        for (int count = tile->levels->tops[plane] / (2 * tile->levels->bound + 1) + 1; count > 1; count /= 2)
            bits++;
    return bits * (uint64_t)(tile->picture.width * tile->picture.height) / 8;
}

static int encode_tile(const Context *context, void *argument, int index) {
    const Tiling *tiling = argument;
    RangeEncoder *predicted = tiling->encoders + 1 + index, stored = *predicted;
    Tile tile = tile_of(tiling, index, (Stream){predicted, NULL});
    if (!code_tile(context, &tile, 0)) return 0;
    if (predicted->size <= least_stored(&tile)) return 1;
    tile.stream.encoder = &stored;
    if (!code_tile(context, &tile, 1)) return 0;
    if (stored.failed || predicted->failed) return isth_out_of_memory(context);
    const int is_smaller = stored.size < predicted->size;
    isth_pool_release(stored.owner, is_smaller ? predicted->bytes : stored.bytes);
    if (is_smaller) *predicted = stored;
    return 1;
}

static int decode_tile(const Context *context, void *argument, int index) {
    const Tiling *tiling = argument;
    const Tile tile = tile_of(tiling, index, (Stream){NULL, tiling->decoders + 1 + index});
    if (!code_tile(context, &tile, 0)) return 0;
    return isth_check_streams(context, tile.stream.decoder, 1);
}

int isth_encode_lossless(Writer *writer, const IsthmusModel *model, const Picture *picture, int bound) {
    const Context *context = writer->context;
    Tiling tiling = tiling_of(model, picture);
    const int tiles = tiling.across * tiling.down;
    tiling.encoders = isth_open_streams(context, 1 + tiles);
    if (!tiling.encoders) return 0;
    if (!isth_find_levels(context, picture, bound, &tiling.levels)) return 0;
    if (!isth_code_levels(context, (Stream){tiling.encoders, NULL}, picture, bound, &tiling.levels)) return 0;
    if (!isth_parallel(context, tiles, encode_tile, &tiling)) return 0;
    return isth_join_streams(writer, tiling.encoders, 1 + tiles);
}

int isth_decode_lossless(const Context *context, const IsthmusModel *model, Bytes bytes, int bound,
                         const Picture *picture) {
    Tiling tiling = tiling_of(model, picture);
    const int tiles = tiling.across * tiling.down;
    tiling.decoders = isth_split_streams(context, bytes, 1 + tiles);
    if (!tiling.decoders) return 0;
    if (!isth_code_levels(context, (Stream){NULL, tiling.decoders}, picture, bound, &tiling.levels)) return 0;
    if (!isth_check_streams(context, tiling.decoders, 1)) return 0;
    return isth_parallel(context, tiles, decode_tile, &tiling);
}

uint64_t isth_lossless_memory(const Context *context, const Picture *shape, int is_encoding) {
    const int tiles = divide_up(shape->width, TILE_SIDE) * divide_up(shape->height, TILE_SIDE);
    const int side = TILE_SIDE + TILE_ALIGNMENT;
    const Picture tile = picture_of(smaller(shape->width, side), smaller(shape->height, side),
                                    shape->channels, shape->maximum);
    const uint64_t values = (uint64_t)shape->channels * (uint64_t)(shape->maximum + 1);
    const uint64_t lists = (uint64_t)tiles * (sizeof(RangeDecoder) + sizeof(IsthmusError));
    const uint64_t each = isth_tile_memory(tile.height, tile.channels),
                   threads = tasks_at_once(context, tiles);
    if (!is_encoding) return values * sizeof(uint16_t) + lists + threads * each;
    /* Each value is counted, and has a place in two tables. A tile of noise has a second stream for a while.
     */
    return values * (sizeof(uint64_t) + 2 * sizeof(uint16_t)) + lists +
           threads * (each + 2 * picture_bytes(&tile)) + streams_memory(picture_bytes(shape), 1 + tiles);
}

int isth_lossless_examples(const Context *context, const IsthmusModel *model, const Picture *picture,
                           int bound, Example *examples) {
    Levels levels;
    Tile tile = {model->weights, &levels, *picture, {isth_open_streams(context, 1), NULL}, {NULL}};
    for (int plane = 0; plane < picture->channels; plane++)
        tile.examples[plane] = examples + (ptrdiff_t)plane * picture->width * picture->height;
    if (!tile.stream.encoder || !isth_find_levels(context, picture, bound, &levels)) return 0;
    return isth_code_tile(context, &tile);
}
