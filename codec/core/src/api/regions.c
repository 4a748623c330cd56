/* Graphics stand on grounds: areas of exactly one colour with crisp or straight outlines. A photograph has
 * flat areas too, but they fade out. What lies between the grounds is text if it is thin. If it is broad, a
 * part of it is coded both ways. */
#include "api/regions.h"

#include <stdlib.h>
#include <string.h>

#include "container/overlay.h"
#include "graphics/graphics.h"
#include "photo/photo.h"

enum {
    LEAST_GROUND = 64,   /* pixels in one, */
    LEAST_GROUNDS = 256, /* and in all */
    STRAIGHT = 8,        /* how far an outline must run on each way, to be straight */
    BROAD = 8,           /* the side of a square that fits in a photograph, and not in text */
    LEAST_NOVEL = 1024,  /* pixels unlike their neighbours, for a region to be tried */
    WINDOW = 96,         /* the side of a trial */
    TRIAL_QUALITY = 75   /* fixed, so that a search for a size or a score has one layout */
};

/* See Contest. A trial this small is hard on the graphics coding, and a ragged region, such as a heap of a
 * chart's points, also has its outline to pay for. */
enum { FRAMED_TENTHS = 26, RAGGED_TENTHS = 36 };

/* What is known of a pixel so far. Each step moves some on to a later state. */
enum { UNSEEN, OPEN, GROUND, IN_BROAD_AREA, IN_REGION, PHOTOGRAPH };

enum { HIDDEN_COLOUR = 1 << 24 };

typedef struct {
    int width, height;
    uint32_t size;
    uint32_t *colours;
    uint8_t *states;
    uint32_t *members; /* of the area that was gathered last */
} Map;

static void load_colours(const Map *map, const Picture *picture, int colours) {
    const int channels = picture->channels, is_clear = has_alpha(channels), step = colours > 1;
    uint32_t *colour = map->colours;
    for (int y = 0; y < map->height; y++) {
        const uint8_t *pixel = picture_row(picture, y);
        for (int x = 0; x < map->width; x++, pixel += channels)
            *colour++ = is_clear && !pixel[channels - 1]
                            ? HIDDEN_COLOUR
                            : (uint32_t)(pixel[0] | pixel[step] << 8 | pixel[2 * step] << 16);
    }
}

/* Moves the connected pixels that are in the state of `start` on to `state`, and returns how many they are.
 * With `is_one_colour`, they must have its colour too. */
static uint32_t gather(const Map *map, uint32_t start, uint8_t state, int is_one_colour) {
    const uint32_t width = (uint32_t)map->width, colour = map->colours[start];
    const uint8_t earlier = map->states[start];
    uint32_t count = 1;
    map->members[0] = start;
    map->states[start] = state;
    for (uint32_t i = 0; i < count; i++) {
        const uint32_t at = map->members[i], x = at % width;
        const uint32_t neighbours[4] = {at - (x > 0), at + (x + 1 < width), at >= width ? at - width : at,
                                        at + width < map->size ? at + width : at};
        for (int side = 0; side < 4; side++) {
            const uint32_t next = neighbours[side];
            if (map->states[next] != earlier || (is_one_colour && map->colours[next] != colour)) continue;
            map->states[next] = state;
            map->members[count++] = next;
        }
    }
    return count;
}

static void set_members(const Map *map, uint32_t count, uint8_t state) {
    for (uint32_t i = 0; i < count; i++) map->states[map->members[i]] = state;
}

static uint32_t colour_at(const Map *map, int x, int y) {
    return map->colours[(size_t)clamp(y, 0, map->height - 1) * (size_t)map->width +
                        (size_t)clamp(x, 0, map->width - 1)];
}

static int is_crisp(uint32_t a, uint32_t b) {
    for (int shift = 0; shift < 24; shift += 8)
        if (abs((int)(a >> shift & 255) - (int)(b >> shift & 255)) >= CRISP_STEP) return 1;
    return 0;
}

/* Of the outline between a pixel and its neighbour at (dx, dy). */
static int is_straight(const Map *map, int x, int y, int dx, int dy) {
    const uint32_t colour = colour_at(map, x, y);
    for (int along = -STRAIGHT; along <= STRAIGHT; along += STRAIGHT / 2) {
        const int own_x = x + along * dy, own_y = y + along * dx;
        if (colour_at(map, own_x, own_y) != colour || colour_at(map, own_x + dx, own_y + dy) == colour)
            return 0;
    }
    return 1;
}

/* Of the area that was gathered last. */
static int is_ground(const Map *map, uint32_t count) {
    static const int SIDES[4][2] = {{-1, 0}, {1, 0}, {0, -1}, {0, 1}};
    const uint32_t colour = map->colours[map->members[0]], width = (uint32_t)map->width;
    if (count < LEAST_GROUND || colour == HIDDEN_COLOUR) return 0;
    uint64_t outline = 0, drawn = 0;
    for (uint32_t i = 0; i < count; i++) {
        const int x = (int)(map->members[i] % width), y = (int)(map->members[i] / width);
        for (int side = 0; side < 4; side++) {
            const int dx = SIDES[side][0], dy = SIDES[side][1];
            const uint32_t other = colour_at(map, x + dx, y + dy);
            if (other == colour) continue;
            outline++;
            drawn += is_crisp(colour, other) || is_straight(map, x, y, dx, dy);
        }
    }
    return 2 * drawn >= outline;
}

/* Returns their area. */
static uint64_t find_grounds(const Map *map) {
    uint64_t area = 0;
    memset(map->states, UNSEEN, map->size);
    for (uint32_t at = 0; at < map->size; at++) {
        if (map->states[at] != UNSEEN) continue;
        const uint32_t count = gather(map, at, OPEN, 1);
        if (!is_ground(map, count)) continue;
        set_members(map, count, GROUND);
        area += count;
    }
    return area;
}

/* Marks every square with no ground in it. */
static void find_broad_areas(const Map *map) {
    const size_t width = (size_t)map->width;
    uint32_t *heights = map->members; /* for each column, of the rectangle whose bottom right is there */
    memset(heights, 0, width * sizeof *heights);
    for (size_t y = 0; y < (size_t)map->height; y++) {
        uint8_t *row = map->states + y * width;
        for (size_t x = 0, run = 0; x < width; x++) {
            run = row[x] == GROUND ? 0 : run + 1;
            heights[x] = run >= BROAD ? heights[x] + 1 : 0;
            const size_t new_rows = heights[x] == BROAD ? BROAD : heights[x] > BROAD;
            for (size_t up = 0; up < new_rows; up++)
                memset(row - up * width + x + 1 - BROAD, IN_BROAD_AREA, BROAD);
        }
    }
}

typedef struct {
    int left, top, right, bottom; /* the last two lie just outside */
} Box;

typedef struct {
    uint32_t count, novel;
    Box box;
} Region;

static Region gather_region(const Map *map, uint32_t start) {
    Region region = {gather(map, start, IN_REGION, 0), 0, {map->width, map->height, 0, 0}};
    for (uint32_t i = 0; i < region.count; i++) {
        const uint32_t at = map->members[i], colour = map->colours[at];
        const int x = (int)(at % (uint32_t)map->width), y = (int)(at / (uint32_t)map->width);
        const Box box = region.box;
        region.box = (Box){smaller(box.left, x), smaller(box.top, y), larger(box.right, x + 1),
                           larger(box.bottom, y + 1)};
        region.novel += colour != colour_at(map, x - 1, y) && colour != colour_at(map, x, y - 1);
    }
    return region;
}

/* Whether the region that was gathered last follows its box, or fills it as a disc would. */
static int is_framed(const Map *map, const Region *region) {
    const Box box = region->box;
    const uint64_t width = (uint64_t)(box.right - box.left), height = (uint64_t)(box.bottom - box.top);
    uint64_t on_box = 0;
    for (uint32_t i = 0; i < region->count; i++) {
        const int x = (int)(map->members[i] % (uint32_t)map->width),
                  y = (int)(map->members[i] / (uint32_t)map->width);
        on_box += x == box.left || x == box.right - 1 || y == box.top || y == box.bottom - 1;
    }
    return 2 * on_box >= width + height || 4 * (uint64_t)region->count >= 3 * width * height;
}

static Box window_around(const Map *map, uint32_t at, Box within) {
    const int width = smaller(WINDOW, within.right - within.left);
    const int height = smaller(WINDOW, within.bottom - within.top);
    const int left = clamp((int)(at % (uint32_t)map->width) - width / 2, within.left, within.right - width);
    const int top = clamp((int)(at / (uint32_t)map->width) - height / 2, within.top, within.bottom - height);
    return (Box){left, top, left + width, top + height};
}

/* Of some that are spread over the region, the window with most of its novel pixels. */
static Box choose_window(const Map *map, const Region *region) {
    enum { CANDIDATES = 16, SPARSE = 3 };
    Box best = {0};
    int most = -1;
    for (uint32_t i = 0; i < CANDIDATES; i++) {
        const uint32_t at = map->members[region->count / (2 * CANDIDATES) * (2 * i + 1)];
        const Box box = window_around(map, at, region->box);
        int novel = 0;
        for (int y = box.top; y < box.bottom; y += SPARSE)
            for (int x = box.left; x < box.right; x += SPARSE)
                novel += map->states[(size_t)y * (size_t)map->width + (size_t)x] == IN_REGION &&
                         colour_at(map, x, y) != colour_at(map, x - 1, y);
        if (novel > most) {
            most = novel;
            best = box;
        }
    }
    return best;
}

static Picture part_of(const Picture *picture, Box box) {
    Picture part = *picture;
    part.samples = (uint8_t *)picture_row(picture, box.top) + (ptrdiff_t)box.left * picture->channels;
    part.width = box.right - box.left;
    part.height = box.bottom - box.top;
    return part;
}

/* Returns how many novel pixels they have. */
static uint64_t find_photographs(const Context *context, const Map *map, const Picture *picture, int colours,
                                 const IsthmusModel *model) {
    uint64_t novel = 0;
    for (uint32_t at = 0; at < map->size && !has_failed(context); at++) {
        if (map->states[at] != IN_BROAD_AREA) continue;
        const Region region = gather_region(map, at);
        if (region.novel < LEAST_NOVEL) continue;
        const Picture window = part_of(picture, choose_window(map, &region));
        const Contest contest = {model, TRIAL_QUALITY, isth_bound_for(TRIAL_QUALITY),
                                 is_framed(map, &region) ? FRAMED_TENTHS : RAGGED_TENTHS};
        if (isth_graphics_win(context, &window, colours, contest)) continue;
        set_members(map, region.count, PHOTOGRAPH);
        novel += region.novel;
    }
    return novel;
}

static int find_regions(const Context *context, const Map *map, const Picture *picture, int colours,
                        const IsthmusModel *model) {
    load_colours(map, picture, colours);
    if (find_grounds(map) < LEAST_GROUNDS || !isth_may_go_on(context)) return 0;
    find_broad_areas(map);
    /* The photo coding pays a little for every pixel of the picture, whatever covers it. */
    if (find_photographs(context, map, picture, colours, model) < 2 * LEAST_NOVEL + map->size / 128) return 0;
    for (uint32_t at = 0; at < map->size; at++)
        map->states[at] = map->states[at] == PHOTOGRAPH       ? MARK_PHOTOGRAPH
                          : map->colours[at] == HIDDEN_COLOUR ? MARK_HIDDEN
                                                              : MARK_GRAPHICS;
    return !has_failed(context);
}

int isth_find_regions(const Context *context, const Picture *picture, int colours, const IsthmusModel *model,
                      const Picture *marks) {
    const uint64_t size = picture_bytes(marks);
    if (size > INT32_MAX) return 0; /* A pixel's place must fit 32 bits. */
    const Map map = {.width = picture->width,
                     .height = picture->height,
                     .size = (uint32_t)size,
                     .colours = isth_allocate(context, size, sizeof *map.colours),
                     .states = marks->samples,
                     .members = isth_allocate(context, size, sizeof *map.members)};
    if (has_failed(context)) return 0;
    const int is_mixed = find_regions(context, &map, picture, colours, model);
    release(context, map.colours);
    release(context, map.members);
    return is_mixed;
}

uint64_t isth_regions_memory(const Context *context, const Picture *shape, const IsthmusModel *model) {
    const Picture window = picture_of(smaller(shape->width, WINDOW), smaller(shape->height, WINDOW),
                                      colours_of(shape->channels), 255);
    const uint64_t trial =
        most_of(isth_photo_memory(context, model, &window, 0, 1), isth_graphics_memory(context, &window, 1));
    return 2 * sizeof(uint32_t) * (uint64_t)shape->width * (uint64_t)shape->height + trial;
}
