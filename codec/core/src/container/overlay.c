#include "container/overlay.h"

#include <string.h>

#include "graphics/graphics.h"

/* Of the pixels in a block. */
typedef struct {
    uint32_t colours[3]; /* summed over the graphics */
    uint32_t counts[MARK_HIDDEN];
} Block;

void isth_write_overlay(Writer *writer, int bound, Bytes stream) {
    isth_reserve(writer, 1 + (uint64_t)stream.size);
    isth_write_integer(writer, (uint32_t)bound, 1);
    isth_write_bytes(writer, stream);
}

static int has_known_marks(const Picture *overlay) {
    const uint8_t *samples = overlay->samples;
    const size_t size = (size_t)picture_bytes(overlay), channels = (size_t)overlay->channels;
    for (size_t at = channels - 1; at < size; at += channels)
        if (samples[at] > MARK_HIDDEN) return 0;
    return 1;
}

static void paint_whole(const Picture *overlay, const Picture *coded) {
    const int colours = coded->channels;
    for (int y = 0; y < coded->height; y++) {
        const uint8_t *from = picture_row(overlay, y);
        uint8_t *to = picture_row(coded, y);
        for (int x = 0; x < coded->width; x++, from += colours + 1, to += colours)
            for (int i = 0; from[colours] != MARK_PHOTOGRAPH && i < colours; i++) to[i] = from[i];
    }
}

static void add_row(Block *blocks, const Picture *overlay, int y, int level) {
    const int colours = overlay->channels - 1;
    const uint8_t *pixel = picture_row(overlay, y);
    for (int x = 0; x < overlay->width; x++, pixel += colours + 1) {
        Block *block = blocks + (x >> level);
        const int mark = pixel[colours];
        if (mark != MARK_HIDDEN) block->counts[mark]++;
        for (int i = 0; mark == MARK_GRAPHICS && i < colours; i++) block->colours[i] += pixel[i];
    }
}

/* Each pixel is the mean of its block, with the reduced photograph wherever that shows through. */
static int paint_reduced(const Context *context, const Picture *overlay, int scale, const Picture *coded) {
    const int colours = coded->channels, level = bit_length(scale) - 1;
    Block *blocks = isth_allocate(context, (uint64_t)coded->width, sizeof *blocks);
    if (!blocks) return 0;
    for (int y = 0; y < coded->height; y++) {
        memset(blocks, 0, (size_t)coded->width * sizeof *blocks);
        for (int row = y * scale; row < smaller((y + 1) * scale, overlay->height); row++)
            add_row(blocks, overlay, row, level);
        uint8_t *pixel = picture_row(coded, y);
        for (const Block *block = blocks; block < blocks + coded->width; block++, pixel += colours) {
            const uint32_t showing = block->counts[MARK_PHOTOGRAPH];
            const uint32_t count = block->counts[MARK_GRAPHICS] + showing;
            for (int i = 0; count && i < colours; i++)
                pixel[i] = (uint8_t)((block->colours[i] + showing * pixel[i] + count / 2) / count);
        }
    }
    release(context, blocks);
    return 1;
}

static Picture overlay_of(const Container *container, int colours) {
    return picture_of(container->header.width, container->header.height, colours + 1, 255);
}

int isth_paint_overlay(const Context *context, const Container *container, int scale, const Picture *coded) {
    const Chunk *chunk = isth_find_chunk(container, CHUNK_OVERLAY);
    if (!chunk) return 1;
    Reader reader = {context, chunk->payload, "overlay"};
    const int bound = (int)isth_read_integer(&reader, 1);
    Picture overlay = overlay_of(container, coded->channels);
    if (has_failed(context) || !isth_allocate_picture(context, &overlay)) return 0;
    if (!isth_decode_graphics(context, reader.rest, bound, &overlay)) return 0;
    if (!has_known_marks(&overlay)) return isth_malformed(&reader);
    if (scale == 1)
        paint_whole(&overlay, coded);
    else
        paint_reduced(context, &overlay, scale, coded);
    release(context, overlay.samples);
    return !has_failed(context);
}

uint64_t isth_overlay_painting_memory(const Context *context, const Container *container, int colours) {
    if (!isth_lists_chunk(container, CHUNK_OVERLAY)) return 0;
    const Picture overlay = overlay_of(container, colours);
    return picture_bytes(&overlay) + isth_graphics_memory(context, &overlay, 0) +
           (uint64_t)overlay.width * sizeof(Block);
}
