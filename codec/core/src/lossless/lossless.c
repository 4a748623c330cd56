/* Cuts the picture into tiles, each with a stream of its own (docs/lossless-coding.md, section 1). */
#include "lossless/lossless.h"

#include "base/streams.h"
#include "lossless/tile.h"

/* Each tile learns anew, so they are as large as still gives the cores of a laptop some each. */
enum { TILE_SIDE = 1024 };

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
    return index == count ? length : index * length / count / 8 * 8;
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

static int code_tile(const Context *context, const Tile *tile, int is_stored) {
    return (code_evenly(tile->stream, is_stored, 2) ? isth_code_stored_tile : isth_code_tile)(context, tile);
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
    if (stored.size < predicted->size) *predicted = stored;
    return 1;
}

static int decode_tile(const Context *context, void *argument, int index) {
    const Tiling *tiling = argument;
    const Tile tile = tile_of(tiling, index, (Stream){NULL, tiling->decoders + 1 + index});
    return code_tile(context, &tile, 0) && isth_check_streams(context, tile.stream.decoder, 1);
}

int isth_encode_lossless(Writer *writer, const IsthmusModel *model, const Picture *picture, int bound) {
    const Context *context = writer->context;
    Tiling tiling = tiling_of(model, picture);
    const int tiles = tiling.across * tiling.down;
    return (tiling.encoders = isth_open_streams(context, 1 + tiles)) != NULL &&
           isth_find_levels(context, picture, bound, &tiling.levels) &&
           isth_code_levels(context, (Stream){tiling.encoders, NULL}, picture, bound, &tiling.levels) &&
           isth_parallel(context, tiles, encode_tile, &tiling) &&
           isth_join_streams(writer, tiling.encoders, 1 + tiles);
}

int isth_decode_lossless(const Context *context, const IsthmusModel *model, Bytes bytes, int bound,
                         const Picture *picture) {
    Tiling tiling = tiling_of(model, picture);
    const int tiles = tiling.across * tiling.down;
    return (tiling.decoders = isth_split_streams(context, bytes, 1 + tiles)) != NULL &&
           isth_code_levels(context, (Stream){NULL, tiling.decoders}, picture, bound, &tiling.levels) &&
           isth_check_streams(context, tiling.decoders, 1) &&
           isth_parallel(context, tiles, decode_tile, &tiling);
}

int isth_lossless_examples(const Context *context, const IsthmusModel *model, const Picture *picture,
                           int bound, Example *examples) {
    Levels levels;
    Tile tile = {model->weights, &levels, *picture, {isth_open_streams(context, 1), NULL}, {NULL}};
    for (int plane = 0; plane < picture->channels; plane++)
        tile.examples[plane] = examples + (ptrdiff_t)plane * picture->width * picture->height;
    return tile.stream.encoder && isth_find_levels(context, picture, bound, &levels) &&
           isth_code_tile(context, &tile);
}
