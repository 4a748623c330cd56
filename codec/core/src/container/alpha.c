#include "container/alpha.h"

#include <string.h>

#include "graphics/graphics.h"

#define NAME "alpha plane"

enum {
    BAND_PIXELS = 1 << 20,
    TRIAL_PIXELS = 1 << 15,
    FILTERS = 3, /* how many axes are differenced: none, down, down and across */
    LEVEL = 6,
    PREVIEW_SCALE = 8,
    PREVIEW_SEGMENTS = 3,     /* that it serves */
    PREVIEW_FROM_BYTES = 4096 /* a smaller plane delays a thumbnail too little to pay for a preview */
};

typedef struct {
    Picture rows; /* tight */
    int filter;
    Bytes stream;
    Pool *pool; /* the encoder's, for the stream */
} Band;

static Band *cut_bands(const Context *context, const Picture *plane, int *count) {
    const int rows = BAND_PIXELS / plane->width;
    Band *bands =
        isth_allocate_zeros(context, (uint64_t)(*count = divide_up(plane->height, rows)), sizeof *bands);
    for (int i = 0; bands && i < *count; i++) {
        bands[i].rows = picture_of(plane->width, smaller(rows, plane->height - i * rows), 1, 255);
        bands[i].rows.samples = picture_row(plane, i * rows);
    }
    return bands;
}

/* Returns how many bytes it wrote: runs of 8 rows, one run in `every`. */
static size_t filter_rows(uint8_t *to, const Picture *rows, int filter, int every) {
    const size_t width = (size_t)rows->width;
    size_t size = 0;
    for (int y = 0; y < rows->height; y++) {
        if (y / 8 % every) continue;
        const uint8_t *row = picture_row(rows, y);
        uint8_t *line = memcpy(to + size, row, width);
        for (size_t x = 0; filter > 0 && y > 0 && x < width; x++)
            line[x] = (uint8_t)(line[x] - (row - width)[x]);
        for (size_t x = width - 1; filter > 1 && x > 0; x--) line[x] = (uint8_t)(line[x] - line[x - 1]);
        size += width;
    }
    return size;
}

static int deflate_band(const Context *context, void *bands, int index) {
    Band *band = (Band *)bands + index;
    const int pixels = band->rows.width * band->rows.height;
    uint8_t *filtered = isth_allocate(context, (uint64_t)pixels, 1);
    if (!filtered) return 0;
    Writer trial = {.context = context};
    size_t least = SIZE_MAX;
    int best = 0;
    /* Runs suit cut-outs; matches suit text and patterns. The trial's rows are evenly spread. */
    for (int choice = 0; choice < 2 * FILTERS; choice++, trial.size = 0) {
        const size_t size = filter_rows(filtered, &band->rows, choice / 2, larger(1, pixels / TRIAL_PIXELS));
        if (!isth_write_deflated(&trial, (Bytes){filtered, size}, LEVEL, choice % 2)) return 0;
        if (trial.size < least) least = trial.size, best = choice;
    }
    band->filter = best / 2;
    if (!isth_write_deflated(&trial, (Bytes){filtered, filter_rows(filtered, &band->rows, band->filter, 1)},
                             LEVEL, best % 2))
        return 0;
    uint8_t *kept = isth_pool_allocate(band->pool, trial.size, 1);
    if (!kept) return isth_out_of_memory(context);
    band->stream = (Bytes){memcpy(kept, trial.data, trial.size), trial.size};
    return 1;
}

static int write_deflated(Writer *writer, const Context *scratch, const Picture *plane) {
    int count;
    Band *bands = cut_bands(scratch, plane, &count);
    if (!bands) return 0;
    for (int i = 0; i < count; i++)
        if ((bands[i].pool = isth_pool_branch(scratch->pool)) == NULL) return isth_out_of_memory(scratch);
    if (!isth_parallel(scratch, count, deflate_band, bands)) return 0;
    for (int i = 0; i < count; i++) {
        isth_write_integer(writer, (uint32_t)bands[i].filter, 1);
        isth_write_varint(writer, bands[i].stream.size);
        isth_write_bytes(writer, bands[i].stream);
    }
    return !has_failed(scratch);
}

static int inflate_band(const Context *context, void *bands, int index) {
    const Band *band = (Band *)bands + index;
    const size_t width = (size_t)band->rows.width, size = width * (size_t)band->rows.height;
    uint8_t *samples = band->rows.samples;
    if (!isth_inflate(context, band->stream, samples, size, NAME)) return 0;
    for (size_t i = width; band->filter > 0 && i < size; i++)
        samples[i] = (uint8_t)(samples[i] + samples[i - width]);
    for (uint8_t *row = samples; band->filter > 1 && row < samples + size; row += width)
        for (size_t x = 1; x < width; x++) row[x] = (uint8_t)(row[x] + row[x - 1]);
    return 1;
}

static int read_deflated(const Context *context, Bytes payload, const Picture *plane) {
    Reader reader = {context, payload, NAME};
    int count;
    Band *bands = cut_bands(context, plane, &count);
    for (int i = 0; bands && i < count; i++) {
        if ((bands[i].filter = (int)isth_read_integer(&reader, 1)) >= FILTERS) isth_malformed(&reader);
        bands[i].stream = isth_read_bytes(&reader, isth_read_varint(&reader));
    }
    return read_to_end(&reader) && isth_parallel(context, count, inflate_band, bands);
}

/* The means of square blocks, rounded as section 6 says. */
static int reduce(const Context *context, const Picture *plane, int factor, Picture *small) {
    *small = picture_of(divide_up(plane->width, factor), divide_up(plane->height, factor), 1, 255);
    if (!isth_allocate_picture(context, small)) return 0;
    for (int y = 0; y < small->height; y++)
        for (int x = 0; x < small->width; x++) {
            const int rows = smaller(factor, plane->height - y * factor),
                      columns = smaller(factor, plane->width - x * factor);
            const uint32_t count = (uint32_t)(rows * columns);
            uint32_t sum = count / 2;
            for (int i = 0; i < rows; i++) {
                const uint8_t *from = (uint8_t *)picture_row(plane, y * factor + i) + x * factor;
                for (int j = 0; j < columns; j++) sum += from[j];
            }
            ((uint8_t *)picture_row(small, y))[x] = (uint8_t)(sum * ((1u << 24) / count) >> 24);
        }
    return 1;
}

static int add_plane(const Context *context, const Context *scratch, Container *container,
                     const Picture *plane, int wants_preview) {
    Writer deflated = {.context = context}, graphics = deflated, preview = deflated;
    if (plane->maximum == 255 && !write_deflated(&deflated, scratch, plane)) return 0;
    /* On noise the graphics coding is at its slowest, and gains nothing. */
    const int is_noise = deflated.size > (uint64_t)plane->width * (uint64_t)plane->height / 8 * 7 + 1024;
    if (!is_noise && !isth_encode_graphics(&graphics, plane, 0)) return 0;
    const int is_deflated = !graphics.size || (deflated.size && deflated.size <= graphics.size);
    const Bytes exact = written(is_deflated ? &deflated : &graphics);
    release(context, is_deflated ? graphics.data : deflated.data);

    Picture small;
    if (wants_preview && exact.size >= PREVIEW_FROM_BYTES &&
        !(reduce(scratch, plane, PREVIEW_SCALE, &small) && write_deflated(&preview, scratch, &small)))
        return 0;
    const int has_preview = preview.size && preview.size <= exact.size / 4;
    if (has_preview) add_chunk(container, CHUNK_ALPHA_PREVIEW, 0, written(&preview));
    add_chunk(container, is_deflated ? CHUNK_ALPHA : CHUNK_GRAPHICS_ALPHA, has_preview ? PREVIEW_SEGMENTS : 0,
              exact);
    return 1;
}

int isth_add_alpha(const Context *context, Container *container, const Picture *picture, int wants_preview) {
    Pool pool;
    const Context scratch = scope_in(context, &pool);
    Picture plane;
    if (isth_select_channels(&scratch, picture, (int[]){picture->channels - 1}, 1, &plane))
        add_plane(context, &scratch, container, &plane, wants_preview);
    isth_pool_empty(&pool);
    return !has_failed(context);
}

/* Only the photo coding has a picture before it has all of it. */
static const Chunk *preview_of(const Container *container) {
    return container->header.coding == ISTHMUS_CODING_PHOTO ? isth_find_chunk(container, CHUNK_ALPHA_PREVIEW)
                                                            : NULL;
}

int isth_finest_alpha_scale(const Container *container) {
    if (isth_find_chunk(container, CHUNK_ALPHA) || isth_find_chunk(container, CHUNK_GRAPHICS_ALPHA)) return 1;
    return preview_of(container) ? PREVIEW_SCALE : 0;
}

int isth_read_alpha(const Context *context, const Container *container, int maximum, int scale,
                    Picture *plane) {
    const Chunk *preview = scale >= PREVIEW_SCALE ? preview_of(container) : NULL;
    const Chunk *deflated = preview ? preview : isth_find_chunk(container, CHUNK_ALPHA);
    const int stored_scale = preview ? PREVIEW_SCALE : 1;
    Picture stored = picture_of(divide_up(container->header.width, stored_scale),
                                divide_up(container->header.height, stored_scale), 1, maximum);
    if (!isth_allocate_picture(context, &stored)) return 0;
    if (deflated ? !read_deflated(context, deflated->payload, &stored)
                 : !isth_decode_graphics(context, isth_find_chunk(container, CHUNK_GRAPHICS_ALPHA)->payload,
                                         0, &stored))
        return 0;
    if (scale == stored_scale) return *plane = stored, 1;
    const int is_reduced = reduce(context, &stored, scale / stored_scale, plane);
    release(context, stored.samples);
    return is_reduced;
}
