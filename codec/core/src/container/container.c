#include "container/container.h"

#include <string.h>

#include "base/checksums.h"

#define UPGRADE "; upgrade Isthmus to read it"

static const uint8_t MAGIC[4] = {0x89, 'I', 'S', 'T'};

enum {
    MAX_PARTS = SEGMENTS + MAX_CHUNKS,
    FIRST_ENTRIES = 15, /* the most that the header's count can say */
    KIND_BITS = 5,      /* of an entry's first byte; the position lies above them */
    PARAMETER_BITS = 12
};

/* Section 2. DEPTH_DEEP is for the lossless and graphics codings. */
enum { DEPTH_EIGHT_BITS, DEPTH_DEEP, DEPTH_DEEP_PHOTO, DEPTH_LINEAR_PHOTO };

static int depth_of(const Header *header) {
    if (!header->is_deep) return DEPTH_EIGHT_BITS;
    if (header->coding != ISTHMUS_CODING_PHOTO) return DEPTH_DEEP;
    return header->is_linear ? DEPTH_LINEAR_PHOTO : DEPTH_DEEP_PHOTO;
}

/* Section 3. A part is a segment's number, or SEGMENTS plus a chunk's. Returns how many there are. */
static int file_order(const Container *container, int parts[MAX_PARTS]) {
    int count = 0;
    for (int position = 0; position <= SEGMENTS; position++) {
        for (int i = 0; i < container->chunk_count; i++)
            if (container->chunks[i].position == position) parts[count++] = SEGMENTS + i;
        if (position < SEGMENTS) parts[count++] = position;
    }
    return count;
}

static Bytes payload_of(const Container *container, int part) {
    return part < SEGMENTS ? container->segments[part] : container->chunks[part - SEGMENTS].payload;
}

static int check_size_for(uint64_t size, int is_last) { return is_last ? 4 : size ? 2 : 0; }

/* `file` ends where the part's check begins. */
static uint32_t check_of(Bytes file, Bytes payload, int is_last) {
    return is_last ? isth_crc32(file) : isth_crc16(payload);
}

int isth_lists_chunk(const Container *container, ChunkKind kind) {
    int count = 0;
    for (int i = 0; i < container->chunk_count; i++) count += container->chunks[i].kind == (int)kind;
    return count;
}

const Chunk *isth_find_chunk(const Container *container, ChunkKind kind) {
    for (const Chunk *chunk = container->chunks; chunk < container->chunks + container->chunk_count; chunk++)
        if (chunk->kind == (int)kind && !chunk->is_missing) return chunk;
    return NULL;
}

int isth_check_size(const Context *context, uint64_t width, uint64_t height, uint64_t max_pixels) {
    if (width > INT32_MAX || height > INT32_MAX)
        return isth_fail(
            context, ISTHMUS_OVER_LIMIT, "the picture is %llu by %llu, over the limit of %llu pixels a side",
            (unsigned long long)width, (unsigned long long)height, (unsigned long long)ISTHMUS_MAX_SIDE);
    if (width * height > max_pixels)
        return isth_fail(context, ISTHMUS_OVER_LIMIT,
                         "the picture is %dx%d (%llu pixels), over the limit of %llu pixels", (int)width,
                         (int)height, (unsigned long long)(width * height), (unsigned long long)max_pixels);
    if (width > ISTHMUS_MAX_SIDE || height > ISTHMUS_MAX_SIDE)
        return isth_fail(context, ISTHMUS_OVER_LIMIT,
                         "the picture is %dx%d, over the limit of %llu pixels a side", (int)width,
                         (int)height, (unsigned long long)ISTHMUS_MAX_SIDE);
    return 1;
}

IsthmusStatus isthmus_check_size(uint64_t width, uint64_t height, const IsthmusSettings *settings,
                                 IsthmusError *error) {
    Handle handle = {.context.error = &handle.error};
    isth_check_size(&handle.context, width, height,
                    settings ? settings->max_pixels : ISTHMUS_DEFAULT_MAX_PIXELS);
    return isth_finish(&handle, error);
}

void isth_id_as_text(char text[ISTHMUS_ID_SIZE], const uint8_t id[ID_BYTES]) {
    for (int i = 0; i < 2 * ID_BYTES; i++) text[i] = "0123456789abcdef"[id[i / 2] >> (i % 2 ? 0 : 4) & 15];
    text[2 * ID_BYTES] = '\0';
}

static int is_supported(const Context *context, uint32_t form, const Container *container) {
    const int coding = (int)(form >> 5), depth = (int)(form >> 3 & 3);
    const int may_be_deep = coding == ISTHMUS_CODING_LOSSLESS || coding == ISTHMUS_CODING_GRAPHICS;
    if (coding > ISTHMUS_CODING_REVERSIBLE)
        return isth_fail(context, ISTHMUS_UNSUPPORTED, "the file uses a newer way of coding (%d)" UPGRADE,
                         coding);
    if (coding == ISTHMUS_CODING_PHOTO ? depth == DEPTH_DEEP : depth > may_be_deep)
        return isth_fail(context, ISTHMUS_UNSUPPORTED, "the file has more than %d bits a sample" UPGRADE,
                         may_be_deep ? 16 : 8);
    for (int i = 0; i < container->chunk_count; i++)
        if (container->chunks[i].kind >= FIRST_UNKNOWN_CRITICAL)
            return isth_fail(context, ISTHMUS_UNSUPPORTED,
                             "the file needs a newer kind of chunk (%d)" UPGRADE, container->chunks[i].kind);
    return 1;
}

/* docs/reversible-coding.md, section 1. */
static int suits_pieces(const Container *container, const uint64_t sizes[MAX_PARTS]) {
    const Header *header = &container->header;
    if (!isth_lists_chunk(container, CHUNK_PIECES)) return header->coding != ISTHMUS_CODING_REVERSIBLE;
    const Chunk *last = container->chunks + container->chunk_count - 1;
    if (last->kind != CHUNK_PIECES || last->position != SEGMENTS || header->parameter) return 0;
    if (header->coding == ISTHMUS_CODING_REVERSIBLE)
        return header->width == 1 && header->height == 1 && header->channels == 1 && !sizes[SEGMENTS - 1];
    return header->coding == ISTHMUS_CODING_LOSSLESS || header->coding == ISTHMUS_CODING_GRAPHICS;
}

/* It comes before every segment, so that no prefix gives a picture without it. */
static int suits_overlay(const Container *container) {
    const Header *header = &container->header;
    for (const Chunk *chunk = container->chunks; chunk < container->chunks + container->chunk_count; chunk++)
        if (chunk->kind == CHUNK_OVERLAY)
            return header->coding == ISTHMUS_CODING_PHOTO && !header->is_deep && !chunk->position;
    return 1;
}

static int is_consistent(const Container *container, const uint64_t sizes[MAX_PARTS]) {
    static const uint8_t NO_MODEL[ID_BYTES] = {0};
    const Header *header = &container->header;
    const IsthmusCoding coding = header->coding;
    for (const Chunk *chunk = container->chunks; chunk < container->chunks + container->chunk_count; chunk++)
        if (chunk->position > SEGMENTS || isth_lists_chunk(container, (ChunkKind)chunk->kind) > 1) return 0;
    for (int i = 0; i < SEGMENTS - 1; i++)
        if (coding != ISTHMUS_CODING_PHOTO && sizes[i]) return 0;
    if (header->is_neutral && header->channels < 3) return 0;
    if (!has_model(coding) && memcmp(header->model_id, NO_MODEL, ID_BYTES)) return 0;
    if (!suits_pieces(container, sizes) || !suits_overlay(container)) return 0;
    if (coding == ISTHMUS_CODING_JPEG && (has_alpha(header->channels) || header->parameter > 1)) return 0;

    const int has_palette = isth_lists_chunk(container, CHUNK_PALETTE);
    const int deflated = isth_lists_chunk(container, CHUNK_ALPHA);
    if (has_palette && (coding == ISTHMUS_CODING_PHOTO || coding == ISTHMUS_CODING_JPEG ||
                        header->channels < 3 || header->is_neutral || header->is_deep || header->parameter))
        return 0;
    if (header->is_deep ? deflated : isth_lists_chunk(container, CHUNK_MAXIMUM)) return 0;
    return deflated + isth_lists_chunk(container, CHUNK_GRAPHICS_ALPHA) ==
           (has_alpha(header->channels) && !has_palette && coding != ISTHMUS_CODING_GRAPHICS);
}

static void read_entries(Reader *reader, int count, Container *container, uint64_t sizes[MAX_PARTS]) {
    for (int i = 0; i < count; i++) {
        const int placed = (int)isth_read_integer(reader, 1);
        const int index = container->chunk_count++;
        container->chunks[index] =
            (Chunk){.kind = placed % (1 << KIND_BITS), .position = placed >> KIND_BITS, .is_missing = 1};
        sizes[SEGMENTS + index] = isth_read_varint(reader);
    }
}

static int read_header_check(Reader *reader, Bytes file) {
    const Bytes checked = {file.data, file.size - reader->rest.size};
    if (CHECKSUM_FAILS(isth_read_integer(reader, 2) != isth_crc16(checked)))
        isth_fail(reader->context, ISTHMUS_DAMAGED,
                  "the file is damaged: its header's checksum does not match");
    return !has_failed(reader->context);
}

/* The chunks' entries and the checks after them. A continuation looks like a critical chunk, so a reader that
 * does not know it asks for an upgrade. */
static int read_chunk_list(Reader *reader, Bytes file, int count, Container *container,
                           uint64_t sizes[MAX_PARTS]) {
    read_entries(reader, count, container, sizes);
    if (!read_header_check(reader, file)) return 0;
    if (count < FIRST_ENTRIES || container->chunks[count - 1].kind != CONTINUATION) return 1;
    const Chunk *continuation = container->chunks + --container->chunk_count;
    const uint64_t more = sizes[SEGMENTS + container->chunk_count];
    if (continuation->position || more < 2 || more > (uint64_t)(MAX_CHUNKS - container->chunk_count))
        return isth_malformed(reader);
    read_entries(reader, (int)more, container, sizes);
    return read_header_check(reader, file);
}

/* Sizes stay in 64 bits until the bytes are known to be there. */
static int read_header(const Context *context, Bytes file, Container *container, uint64_t sizes[MAX_PARTS]) {
    if (!file.size) return isth_fail(context, ISTHMUS_UNSUPPORTED, "the file is empty");
    if (memcmp(file.data, MAGIC, file.size < sizeof MAGIC ? file.size : sizeof MAGIC))
        return isth_fail(context, ISTHMUS_UNSUPPORTED, "the file is not an Isthmus file");
    Reader reader = {context, file, "header"};
    isth_read_bytes(&reader, sizeof MAGIC);
    const int version = (int)isth_read_integer(&reader, 1);
    /* In a newer version nothing after this byte has a known meaning, not even the checks. */
    if (version > ISTHMUS_FORMAT_VERSION)
        return isth_fail(context, ISTHMUS_UNSUPPORTED,
                         "the file is in format version %d, newer than version %d" UPGRADE, version,
                         ISTHMUS_FORMAT_VERSION);
    const uint32_t form = isth_read_integer(&reader, 1);
    const uint32_t counted = isth_read_integer(&reader, 2);
    *container = (Container){0};
    Header *header = &container->header;
    for (int i = 0; i < ID_BYTES; i++) header->model_id[i] = (uint8_t)isth_read_integer(&reader, 1);
    const uint64_t width = isth_read_varint(&reader);
    const uint64_t height = isth_read_varint(&reader);
    for (int i = 0; i < SEGMENTS; i++) sizes[i] = isth_read_varint(&reader);
    if (!read_chunk_list(&reader, file, (int)(counted >> PARAMETER_BITS), container, sizes)) return 0;
    if (!is_supported(context, form, container)) return 0;

    header->coding = (IsthmusCoding)(form >> 5);
    header->parameter = (int)(counted % (1 << PARAMETER_BITS));
    header->channels = (int)(form & 3) + 1;
    header->is_neutral = form >> 2 & 1;
    header->is_deep = (form >> 3 & 3) != DEPTH_EIGHT_BITS;
    header->is_linear = (form >> 3 & 3) == DEPTH_LINEAR_PHOTO;
    header->width = width > INT32_MAX ? INT32_MAX : (int)width;
    header->height = height > INT32_MAX ? INT32_MAX : (int)height;
    if (!version || !width || !height || !is_consistent(container, sizes))
        return isth_fail(context, ISTHMUS_DAMAGED, "the file is damaged: its header contradicts itself");
    if (header->coding == ISTHMUS_CODING_PHOTO && header->parameter > ISTHMUS_MAX_STEP)
        return isth_fail(context, ISTHMUS_DAMAGED,
                         "the file is damaged: its step code is %d, and the largest is %d", header->parameter,
                         ISTHMUS_MAX_STEP);
    if (!isth_check_size(context, width, height, UINT64_MAX)) return 0;

    int parts[MAX_PARTS];
    container->size = container->header_size = file.size - reader.rest.size;
    for (int i = 0, count = file_order(container, parts); i < count; i++) {
        container->last_part_start = container->size;
        container->size += sizes[parts[i]] + (uint64_t)check_size_for(sizes[parts[i]], i == count - 1);
        if (parts[i] < SEGMENTS) container->segment_ends[parts[i]] = container->size;
    }
    return 1;
}

int isth_read_header(const Context *context, Bytes file, Container *container) {
    uint64_t sizes[MAX_PARTS];
    return read_header(context, file, container, sizes);
}

int isth_read_container(const Context *context, Bytes file, int is_partial, Container *container) {
    uint64_t sizes[MAX_PARTS];
    if (!read_header(context, file, container, sizes)) return 0;
    const unsigned long long found = file.size, stated = container->size;
    if (found > stated)
        return isth_fail(context, ISTHMUS_DAMAGED, "the file is damaged: it has %llu bytes, not %llu", found,
                         stated);
    if (found < stated && !is_partial)
        return isth_fail(context, ISTHMUS_DAMAGED, "the file is cut short: it has %llu of its %llu bytes",
                         found, stated);

    Reader reader = {context, file, "contents"};
    isth_read_bytes(&reader, container->header_size);
    int parts[MAX_PARTS];
    for (int i = 0, count = file_order(container, parts); i < count; i++) {
        const int part = parts[i], is_last = i == count - 1;
        const int check_size = check_size_for(sizes[part], is_last);
        if (sizes[part] + (uint64_t)check_size > reader.rest.size) break;
        const Bytes payload = isth_read_bytes(&reader, sizes[part]);
        const Bytes before = {file.data, file.size - reader.rest.size};
        if (check_size &&
            CHECKSUM_FAILS(isth_read_integer(&reader, check_size) != check_of(before, payload, is_last)))
            return isth_fail(context, ISTHMUS_DAMAGED,
                             "the file is damaged: the checksum at byte %llu does not match",
                             (unsigned long long)before.size);
        if (part < SEGMENTS) {
            container->segments[container->segment_count++] = payload;
        } else {
            container->chunks[part - SEGMENTS].payload = payload;
            container->chunks[part - SEGMENTS].is_missing = 0;
        }
    }
    return 1;
}

/* The last is `more` bytes longer than its payload. */
static void write_entries(Writer *writer, const Chunk *chunks, int count, uint64_t more) {
    for (const Chunk *chunk = chunks; chunk < chunks + count; chunk++) {
        isth_write_integer(writer, (uint32_t)(chunk->position << KIND_BITS | chunk->kind), 1);
        isth_write_varint(writer, chunk->payload.size + (chunk == chunks + count - 1 ? more : 0));
    }
}

static void write_chunk_list(Writer *writer, const Container *container, uint64_t more) {
    const int count = container->chunk_count;
    const int first = count > FIRST_ENTRIES ? FIRST_ENTRIES - 1 : count;
    write_entries(writer, container->chunks, first, first < count ? 0 : more);
    if (first < count) {
        isth_write_integer(writer, CONTINUATION, 1);
        isth_write_varint(writer, (uint64_t)(count - first));
        isth_write_integer(writer, isth_crc16(written(writer)), 2);
        write_entries(writer, container->chunks + first, count - first, more);
    }
    isth_write_integer(writer, isth_crc16(written(writer)), 2);
}

int isth_write_open_container(Writer *writer, const Container *container, uint64_t more) {
    const Header *header = &container->header;
    int parts[MAX_PARTS];
    const int count = file_order(container, parts);
    uint64_t most = ISTHMUS_MAX_HEADER_BYTES;
    for (int i = 0; i < count; i++) most += (uint64_t)payload_of(container, parts[i]).size + 4;
    if (!isth_reserve(writer, most)) return 0;

    const int form =
        (int)header->coding << 5 | depth_of(header) << 3 | header->is_neutral << 2 | (header->channels - 1);
    isth_write_bytes(writer, (Bytes){MAGIC, sizeof MAGIC});
    isth_write_integer(writer, (uint32_t)(ISTHMUS_FORMAT_VERSION << 8 | form), 2);
    const int entries = smaller(container->chunk_count, FIRST_ENTRIES);
    isth_write_integer(writer, (uint32_t)(entries << PARAMETER_BITS | header->parameter), 2);
    isth_write_bytes(writer, (Bytes){header->model_id, ID_BYTES});
    isth_write_varint(writer, (uint64_t)header->width);
    isth_write_varint(writer, (uint64_t)header->height);
    for (int i = 0; i < SEGMENTS; i++) isth_write_varint(writer, container->segments[i].size);
    write_chunk_list(writer, container, more);
    for (int i = 0; i < count; i++) {
        const Bytes payload = payload_of(container, parts[i]);
        isth_write_bytes(writer, payload);
        if (i < count - 1) isth_write_integer(writer, isth_crc16(payload), check_size_for(payload.size, 0));
    }
    return !has_failed(writer->context);
}

int isth_write_container(Writer *writer, const Container *container) {
    if (isth_write_open_container(writer, container, 0))
        isth_write_integer(writer, isth_crc32(written(writer)), 4);
    return !has_failed(writer->context);
}
