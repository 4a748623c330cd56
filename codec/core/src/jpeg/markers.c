#include "jpeg/markers.h"

#include <string.h>

enum {
    BASELINE = 0xC0,
    PROGRESSIVE = 0xC2,
    HUFFMAN_TABLES = 0xC4,
    RESERVED = 0xC8,
    CONDITIONING = 0xCC,
    FIRST_RESTART = 0xD0,
    START_OF_IMAGE = 0xD8,
    END_OF_IMAGE = 0xD9,
    START_OF_SCAN = 0xDA,
    STEP_TABLES = 0xDB,
    RESTART_INTERVAL = 0xDD
};

static const char DAMAGED[] = "is damaged or cut short";

static int word_at(const uint8_t *bytes) { return bytes[0] << 8 | bytes[1]; }

static Bytes after(Bytes bytes, size_t count) { return (Bytes){bytes.data + count, bytes.size - count}; }

size_t isth_next_marker(Bytes file, size_t from) {
    const uint8_t *found;
    while (from + 1 < file.size && (found = memchr(file.data + from, 0xFF, file.size - 1 - from)) != NULL) {
        from = (size_t)(found - file.data) + 1;
        if (found[1] > 1 && found[1] < 0xFF && (found[1] & 0xF8) != FIRST_RESTART) return from - 1;
    }
    return file.size;
}

int isthmus_jpeg_segment(IsthmusBytes jpeg, size_t from, size_t *start, size_t *end) {
    *start = isth_next_marker(jpeg, from);
    *end = *start;
    const Bytes rest = after(jpeg, *start);
    if (!rest.size) return 0;
    const int marker = rest.data[1];
    *end += 2;
    if (marker != START_OF_IMAGE && marker != END_OF_IMAGE)
        *end += rest.size < 4 ? 2 : (size_t)word_at(rest.data + 2);
    return marker;
}

/* Each of these gives NULL, or an obstacle. */
static const char *read_frame(Frame *frame, int marker, Bytes body) {
    if (frame->count || body.size < 6 || body.size < 6 + 3 * (size_t)body.data[5]) return DAMAGED;
    *frame = (Frame){word_at(body.data + 3),
                     word_at(body.data + 1),
                     body.data[5],
                     marker == PROGRESSIVE,
                     .across = 1,
                     .down = 1};
    if (marker > PROGRESSIVE)
        return marker > RESERVED ? "is arithmetic-coded" : "is lossless or hierarchical";
    if (!frame->height) return "gives its height only at its end";
    if (!frame->width || !frame->count || frame->count > MAX_COMPONENTS) return DAMAGED;
    for (int i = 0; i < frame->count; i++) {
        const uint8_t *fields = body.data + 6 + 3 * i;
        const int across = fields[1] >> 4, down = fields[1] & 15;
        if (across < 1 || across > 4 || down < 1 || down > 4 || fields[2] > 3) return DAMAGED;
        frame->components[i] = (Component){fields[0], fields[2], .across = frame->count > 1 ? across : 1,
                                           .down = frame->count > 1 ? down : 1};
        frame->across = larger(frame->across, frame->components[i].across);
        frame->down = larger(frame->down, frame->components[i].down);
    }
    frame->columns = divide_up(frame->width, 8 * frame->across);
    frame->rows = divide_up(frame->height, 8 * frame->down);
    for (Component *each = frame->components; each < frame->components + frame->count; each++) {
        each->width = frame->columns * each->across;
        each->height = frame->rows * each->down;
    }
    return NULL;
}

static const char *read_huffman_tables(Walk *walk, Bytes body) {
    while (body.size > 16) {
        size_t size = 16;
        for (int i = 1; i <= 16; i++) size += body.data[i];
        if (body.data[0] & ~0x13 || size > 16 + 256 || size >= body.size) return DAMAGED;
        walk->huffman[body.data[0] >> 4][body.data[0] & 3] = (Bytes){body.data + 1, size};
        body = after(body, 1 + size);
    }
    return NULL;
}

static const char *read_step_tables(Walk *walk, Bytes body) {
    while (body.size > COEFFICIENTS) {
        const size_t size = body.data[0] >> 4 ? 2 * COEFFICIENTS : COEFFICIENTS;
        if (body.data[0] & ~0x13 || size >= body.size) return DAMAGED;
        walk->steps[body.data[0] & 3] = (Bytes){body.data + 1, size};
        body = after(body, 1 + size);
    }
    return NULL;
}

static void take_steps(Component *component, Bytes table) {
    for (int i = 0; i < COEFFICIENTS; i++) {
        const int step = table.size > COEFFICIENTS ? word_at(table.data + 2 * i)
                         : table.size              ? table.data[i]
                                                   : 1;
        component->steps[i] = (uint16_t)clamp(step, 1, 2047);
    }
}

static const char *read_scan(Walk *walk, Bytes body) {
    Frame *frame = &walk->frame;
    Scan *scan = &walk->scan;
    scan->count = body.size ? body.data[0] : 0;
    if (!scan->count || scan->count > frame->count || body.size < 4 + 2 * (size_t)scan->count) return DAMAGED;
    if (walk->scans == MAX_SCANS) return "has more than 64 scans";
    for (int i = 0, taken = 0; i < scan->count; i++) {
        const int name = body.data[1 + 2 * i], tables = body.data[2 + 2 * i];
        int index = 0; /* Some programs give every component the same name. */
        while (index < frame->count && (frame->components[index].name != name || taken >> index & 1)) index++;
        if (index == frame->count || tables & ~0x33) return DAMAGED;
        scan->components[i] = index;
        taken |= 1 << index;
        scan->dc[i] = walk->huffman[0][tables >> 4];
        scan->ac[i] = walk->huffman[1][tables & 3];
        Component *component = frame->components + index;
        if (!component->steps[0]) take_steps(component, walk->steps[component->table]);
    }
    const uint8_t *range = frame->is_progressive ? body.data + 1 + 2 * scan->count : (uint8_t[]){0, 63, 0};
    scan->first = range[0];
    scan->last = range[1];
    scan->is_refinement = range[2] > 15;
    scan->shift = range[2] & 15;
    if (scan->first > scan->last || scan->last >= COEFFICIENTS || scan->shift > 13 ||
        (frame->is_progressive && (scan->first ? scan->count > 1 : scan->last > 0)))
        return DAMAGED;
    walk->scans++;
    return NULL;
}

int isth_next_scan(Walk *walk) {
    while (!walk->obstacle) {
        size_t start, end;
        const int marker = isthmus_jpeg_segment(walk->file, walk->at, &start, &end);
        if (end - start < 4 || end > walk->file.size) break; /* it has no length, or a wrong one */
        const Bytes body = {walk->file.data + start + 4, end - start - 4};
        walk->at = end;
        if (marker == START_OF_SCAN) {
            walk->obstacle = read_scan(walk, body);
            return !walk->obstacle;
        }
        if (marker == HUFFMAN_TABLES)
            walk->obstacle = read_huffman_tables(walk, body);
        else if (marker == STEP_TABLES)
            walk->obstacle = read_step_tables(walk, body);
        else if (marker == RESTART_INTERVAL && body.size >= 2)
            walk->scan.interval = word_at(body.data);
        else if ((marker & 0xF0) == BASELINE && marker != RESERVED && marker != CONDITIONING)
            walk->obstacle = read_frame(&walk->frame, marker, body);
    }
    if (!walk->scans && !walk->obstacle) walk->obstacle = DAMAGED;
    return 0;
}

void isth_set_order(Order *order, const Frame *frame, const Scan *scan) {
    const int is_alone = scan->count == 1; /* then an MCU is one block, and there is no padding */
    const Component *first = frame->components + scan->components[0];
    order->columns = is_alone ? divide_up(frame->width * first->across, 8 * frame->across) : frame->columns;
    order->count =
        order->columns * (is_alone ? divide_up(frame->height * first->down, 8 * frame->down) : frame->rows);
    order->size = 0;
    for (int member = 0; member < scan->count; member++) {
        const Component *component = frame->components + scan->components[member];
        const int across = is_alone ? 1 : component->across, down = is_alone ? 1 : component->down;
        for (int i = 0; i < across * down; i++, order->size++) {
            order->blocks[order->size].member = member;
            order->blocks[order->size].first = component->blocks + i / across * component->width + i % across;
            order->blocks[order->size].across = across;
            order->blocks[order->size].down = down * component->width;
        }
    }
}
