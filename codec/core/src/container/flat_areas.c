#include "container/flat_areas.h"

#include <string.h>

#include "graphics/graphics.h"

enum {
    BLOCK = 16,
    CANDIDATES = 16,
    LEAST_SHARE = 32,    /* a colour must fill one block in this many, */
    PIXELS_A_BYTE = 128, /* and the areas pay for their outlines */
};

typedef struct {
    uint64_t colour;
    int blocks;
} Candidate;

/* Hidden pixels are nobody's background. */
static int is_flat(const Picture *picture, int left, int top, int side, uint64_t pixel) {
    for (int y = top; y < top + side; y++)
        for (int x = left; x < left + side; x++)
            if (pixel_at(picture, picture_row(picture, y), x, picture->channels) != pixel) return 0;
    return !has_alpha(picture->channels) || pixel >> 16 * (picture->channels - 1);
}

/* Returns how many of the candidates, at their start, are common enough. */
static int find_colours(const Picture *picture, Candidate candidates[CANDIDATES]) {
    const int across = picture->width / BLOCK, down = picture->height / BLOCK;
    for (int top = 0; top < down * BLOCK; top += BLOCK)
        for (int left = 0; left < across * BLOCK; left += BLOCK) {
            const uint64_t pixel = pixel_at(picture, picture_row(picture, top), left, picture->channels);
            if (!is_flat(picture, left, top, BLOCK, pixel)) continue;
            Candidate *own = candidates, *rarest = candidates;
            for (; own < candidates + CANDIDATES && own->colour != pixel; own++)
                if (own->blocks < rarest->blocks) rarest = own;
            if (own == candidates + CANDIDATES) {
                own = rarest;
                *own = (Candidate){pixel, 0};
            }
            own->blocks++;
        }
    int count = 0;
    for (int i = 0; i < CANDIDATES; i++)
        if (candidates[i].blocks > across * down / LEAST_SHARE) candidates[count++] = candidates[i];
    return count;
}

/* Marks each 3x3 square of a listed colour with that colour's number, from 1, and returns the area. Specks
 * are left out: they cost most, and show least. */
static uint64_t mark_areas(const Picture picture, const Candidate *candidates, int count, const Picture *map,
                           uint8_t *rows) {
    const size_t width = (size_t)picture.width;
    memset(map->samples, 0, width * (size_t)picture.height);
    for (int y = 0; y < picture.height; y++) {
        uint8_t *own = rows + (size_t)(y % 3) * width, *marks = picture_row(map, y);
        for (int x = 0; x < picture.width; x++) {
            const uint64_t pixel = pixel_at(&picture, picture_row(&picture, y), x, picture.channels);
            for (own[x] = (uint8_t)count; own[x] && candidates[own[x] - 1].colour != pixel;) own[x]--;
        }
        for (size_t x = 0, run = 0; y >= 2 && x < width; x++) {
            const int is_solid = own[x] && rows[x] == rows[width + x] && rows[x] == rows[2 * width + x];
            run = !is_solid ? 0 : run && own[x] == own[x - 1] ? run + 1 : 1;
            for (size_t up = 0; run >= 3 && up < 3; up++) memset(marks - up * width + x - 2, own[x], 3);
        }
    }
    uint64_t area = 0;
    for (size_t i = 0; i < width * (size_t)picture.height; i++) area += ((uint8_t *)map->samples)[i] != 0;
    return area;
}

int isth_add_flat_areas(const Context *context, Container *container, const Picture *picture, int colours) {
    Candidate candidates[CANDIDATES] = {{0}};
    const int count = find_colours(picture, candidates);
    if (!count) return 1;
    Picture map = picture_of(picture->width, picture->height, 1, 255);
    uint8_t *rows = isth_allocate(context, 3, (size_t)picture->width);
    if (!rows || !isth_allocate_picture(context, &map)) return 0;
    const uint64_t area = mark_areas(*picture, candidates, count, &map, rows);
    Writer writer = {.context = context};
    isth_write_integer(&writer, (uint32_t)count, 1);
    for (int i = 0; i < count * colours; i++)
        isth_write_integer(&writer, candidates[i / colours].colour >> 16 * (i % colours) & 255, 1);
    if (!isth_encode_graphics(&writer, &map, 0)) return 0;
    if (writer.size <= area / PIXELS_A_BYTE + 32)
        add_chunk(container, CHUNK_FLAT_AREAS, SEGMENTS - 1, written(&writer));
    else
        release(context, writer.data);
    release(context, rows);
    release(context, map.samples);
    return !has_failed(context);
}

int isth_paint_flat_areas(const Context *context, const Container *container, const Picture *coded) {
    const Chunk *chunk = isth_find_chunk(container, CHUNK_FLAT_AREAS);
    if (!chunk) return 1;
    Reader reader = {context, chunk->payload, "flat areas"};
    const int count = (int)isth_read_integer(&reader, 1), channels = coded->channels;
    const Bytes colours = isth_read_bytes(&reader, (uint64_t)(count * channels));
    Picture map = picture_of(coded->width, coded->height, 1, 255);
    if (has_failed(context) || !isth_allocate_picture(context, &map)) return 0;
    if (!isth_decode_graphics(context, reader.rest, 0, &map)) return 0;
    if (isth_exceeds(&map, count)) return isth_malformed(&reader);
    for (int y = 0; y < map.height; y++) {
        const uint8_t *marks = picture_row(&map, y);
        uint8_t *row = picture_row(coded, y);
        for (int x = 0; x < map.width; x++)
            for (int i = 0; marks[x] && i < channels; i++)
                row[x * channels + i] = colours.data[(marks[x] - 1) * channels + i];
    }
    release(context, map.samples);
    return 1;
}

uint64_t isth_flat_areas_memory(const Context *context, int width, int height, int is_encoding) {
    const Picture map = picture_of(width, height, 1, 255);
    return picture_bytes(&map) + isth_graphics_memory(context, &map, is_encoding);
}
