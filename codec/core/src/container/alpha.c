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
    *count = divide_up(plane->height, rows);
    Band *bands = isth_allocate_zeros(context, (uint64_t)*count, sizeof *bands);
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
    for (int choice = 0; choice < 2 * FILTERS; choice++) {
        const size_t size = filter_rows(filtered, &band->rows, choice / 2, larger(1, pixels / TRIAL_PIXELS));
        if (!isth_write_deflated(&trial, (Bytes){filtered, size}, LEVEL, choice % 2)) return 0;
        if (trial.size < least) {
            least = trial.size;
            best = choice;
        }
        trial.size = 0;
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
    for (int i = 0; i < count; i++) {
        bands[i].pool = isth_pool_branch(scratch->pool);
        if (!bands[i].pool) return isth_out_of_memory(scratch);
    }
    if (!isth_parallel(scratch, count, deflate_band, bands)) return 0;
    for (int i = 0; i < count; i++) {
        isth_write_integer(writer, (uint32_t)bands[i].filter, 1);
        isth_write_varint(writer, bands[i].stream.size);
        isth_write_bytes(writer, bands[i].stream);
        isth_pool_empty(bands[i].pool);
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
        bands[i].filter = (int)isth_read_integer(&reader, 1);
        if (bands[i].filter >= FILTERS) isth_malformed(&reader);
        bands[i].stream = isth_read_bytes(&reader, isth_read_varint(&reader));
    }
    if (!read_to_end(&reader)) return 0;
    return isth_parallel(context, count, inflate_band, bands);
}

/* The means of square blocks, rounded as section 6 says. */
static int reduce(const Context *context, const Picture *plane, int factor, Picture *small) {
    *small = picture_of(divide_up(plane->width, factor), divide_up(plane->height, factor), 1, plane->maximum);
    if (!isth_allocate_picture(context, small)) return 0;
    for (int y = 0; y < small->height; y++)
        for (int x = 0; x < small->width; x++) {
            const int rows = smaller(factor, plane->height - y * factor),
                      columns = smaller(factor, plane->width - x * factor);
            const uint32_t count = (uint32_t)(rows * columns);
            uint32_t sum = count / 2;
            for (int i = 0; i < rows; i++) {
                const void *row = picture_row(plane, y * factor + i);
                for (int j = 0; j < columns; j++) sum += (uint32_t)sample_at(plane, row, x * factor + j);
            }
            const uint32_t mean = plane->maximum > 255 ? sum / count : sum * ((1u << 24) / count) >> 24;
            set_sample(small, picture_row(small, y), x, (int)mean);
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

    if (wants_preview && plane->maximum == 255 && exact.size >= PREVIEW_FROM_BYTES) {
        Picture small;
        if (!reduce(scratch, plane, PREVIEW_SCALE, &small)) return 0;
        if (!write_deflated(&preview, scratch, &small)) return 0;
    }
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

/* Only the photo coding has a picture before it has all of it, and a preview has only 8 bits. */
static const Chunk *preview_of(const Container *container) {
    if (container->header.coding != ISTHMUS_CODING_PHOTO || container->header.is_deep) return NULL;
    return isth_find_chunk(container, CHUNK_ALPHA_PREVIEW);
}

int isth_finest_alpha_scale(const Container *container) {
    if (isth_find_chunk(container, CHUNK_ALPHA) || isth_find_chunk(container, CHUNK_GRAPHICS_ALPHA)) return 1;
    return preview_of(container) ? PREVIEW_SCALE : 0;
}

/* The chunk that serves a scale, and the shape of what it holds. */
typedef struct {
    const Chunk *chunk;
    int scale;
    Picture plane;
} Stored;

static Stored stored_for(const Container *container, int maximum, int scale) {
    Stored stored = {.chunk = scale >= PREVIEW_SCALE ? preview_of(container) : NULL};
    stored.scale = stored.chunk ? PREVIEW_SCALE : 1;
    if (!stored.chunk) stored.chunk = isth_find_chunk(container, CHUNK_ALPHA);
    if (!stored.chunk) stored.chunk = isth_find_chunk(container, CHUNK_GRAPHICS_ALPHA);
    stored.plane = picture_of(divide_up(container->header.width, stored.scale),
                              divide_up(container->header.height, stored.scale), 1, maximum);
    return stored;
}

int isth_read_alpha(const Context *context, const Container *container, int maximum, int scale,
                    Picture *plane) {
    Stored stored = stored_for(container, maximum, scale);
    if (!isth_allocate_picture(context, &stored.plane)) return 0;
    if (stored.chunk->kind == CHUNK_GRAPHICS_ALPHA)
        isth_decode_graphics(context, stored.chunk->payload, 0, &stored.plane);
    else
        read_deflated(context, stored.chunk->payload, &stored.plane);
    if (has_failed(context)) return 0;
    if (scale == stored.scale) {
        *plane = stored.plane;
        return 1;
    }
    const int is_reduced = reduce(context, &stored.plane, scale / stored.scale, plane);
    release(context, stored.plane.samples);
    return is_reduced;
}

uint64_t isth_alpha_writing_memory(const Context *context, const Picture *shape) {
    const Picture plane = picture_of(shape->width, shape->height, 1, shape->maximum);
    /* Deflating takes less than the graphics coding, which follows it. */
    return (1 + ALPHA_KEPT) * picture_bytes(&plane) + isth_graphics_memory(context, &plane, 1);
}

uint64_t isth_alpha_reading_memory(const Context *context, const Container *container, int maximum,
                                   int scale) {
    const Stored stored = stored_for(container, maximum, scale);
    const int is_graphics = stored.chunk->kind == CHUNK_GRAPHICS_ALPHA;
    return picture_bytes(&stored.plane) + (is_graphics ? isth_graphics_memory(context, &stored.plane, 0) : 0);
}
