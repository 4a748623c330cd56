/* Takes the scan data out of a file, one picture after another, and puts it back (docs/jpeg-coding.md,
 * section 1).
 *
 * Of each scan, only as much is taken as its coefficients are seen to give again. All else stays, so no
 * oddity of a file needs a rule of its own. */
#include "jpeg/jpeg.h"

#include <string.h>

#include "base/checksums.h"
#include "jpeg/coefficients.h"
#include "jpeg/scans.h"

#define NAME "JPEG"

enum {
    MAX_PICTURES = 16,
    MAX_TRIES = 256,        /* bytes of a video look like a JPEG's start now and then */
    BLOCKS_A_BYTE = 64,     /* 8 at most in a whole scan; more allows for one that is cut short */
    SPARE_BLOCKS = 1 << 16, /* beyond the limit on pixels, for padding and thumbnails */
    DEFLATE_RATIO = 1032    /* the most that it reaches */
};

/* What is taken out for one picture. */
typedef struct {
    size_t start; /* of its SOI marker */
    Bytes scans;  /* for each: the size taken, the size of its habits, and those */
    Bytes coefficients;
} Layer;

/* How many blocks a file's pictures may have between them: those of four components at the limit. */
static uint64_t block_budget(const Context *context) {
    return context->settings->max_pixels / 16 + SPARE_BLOCKS;
}

static uint64_t blocks_in(const Frame *frame) {
    uint64_t count = 0;
    for (const Component *each = frame->components; each < frame->components + frame->count; each++)
        count += (uint64_t)(each->width * each->height);
    return count;
}

static Walk walk_from(Bytes file, size_t start) { return (Walk){file, .at = start + 2}; }

static Walk walked(Bytes file, size_t start) {
    Walk walk = walk_from(file, start);
    while (isth_next_scan(&walk)) continue;
    return walk;
}

static int allocate_blocks(const Context *context, Frame *frame) {
    for (Component *each = frame->components; each < frame->components + frame->count; each++)
        each->blocks = isth_allocate_zeros(context, (uint64_t)(each->width * each->height), sizeof(DctBlock));
    return !has_failed(context);
}

static Bytes between(Bytes file, size_t from, size_t to) { return (Bytes){file.data + from, to - from}; }

static Bytes data_of(const Walk *walk) {
    return between(walk->file, walk->at, isth_next_marker(walk->file, walk->at));
}

static void write_sized(Writer *writer, Bytes bytes) {
    isth_write_varint(writer, bytes.size);
    isth_write_bytes(writer, bytes);
}

static Bytes read_sized(Reader *reader) { return isth_read_bytes(reader, isth_read_varint(reader)); }

void isth_measure_jpeg(Bytes file, Header *header) {
    Walk walk = walk_from(file, 0);
    isth_next_scan(&walk);
    header->width = larger(walk.frame.width, 1), header->height = larger(walk.frame.height, 1);
    header->channels = walk.frame.count > 1 ? 3 : 1;
}

/* ---- Taking out ---- */

typedef struct {
    const JpegModel *model;
    Bytes rest; /* the file, less what has been taken */
    Layer layers[MAX_PICTURES];
    int count;
    uint64_t budget;
} Taking;

static int read_scans(const Context *context, Walk walk, Frame *frame, Writer habits[MAX_SCANS]) {
    if (!allocate_blocks(context, frame)) return 0;
    for (int i = 0; isth_next_scan(&walk); i++) {
        habits[i] = (Writer){.context = context};
        if (!isth_read_scan(frame, &walk.scan, data_of(&walk), habits + i)) return 0;
    }
    return 1;
}

/* It never ends in 0xFF, or what is left could start with half a marker. */
static size_t common_start(Bytes made, Bytes data) {
    size_t size = made.size && !memcmp(made.data, data.data, made.size) ? made.size : 0;
    while (size < made.size && made.data[size] == data.data[size]) size++;
    while (size && data.data[size - 1] == 0xFF) size--;
    return size;
}

/* Adds a layer, if that makes the file smaller. Returns NULL or an obstacle; a failure is in the context. */
static const char *take_out(const Context *context, const Context *scratch, Taking *taking, size_t start) {
    const Bytes file = taking->rest;
    Walk whole = walked(file, start), walk = walk_from(file, start);
    Frame *frame = &whole.frame;
    if (!whole.scans) return whole.obstacle;
    const uint64_t blocks = blocks_in(frame);
    if (blocks > taking->budget || blocks > BLOCKS_A_BYTE * (uint64_t)(file.size - start))
        return "has far too little data for its size";
    taking->budget -= blocks;

    Writer habits[MAX_SCANS], made = {.context = scratch};
    Writer rest = {.context = context}, scans = rest, coefficients = rest;
    if (!read_scans(scratch, walk, frame, habits)) return NULL;
    size_t copied = 0, taken = 0, left = 0;
    for (int i = 0; isth_next_scan(&walk); i++, made.size = 0) {
        const Bytes data = data_of(&walk);
        if (!isth_write_scan(&made, frame, &walk.scan, written(habits + i), data.size)) return NULL;
        const size_t size = common_start(written(&made), data);
        isth_write_varint(&scans, size);
        write_sized(&scans, written(habits + i));
        isth_write_bytes(&rest, between(file, copied, walk.at));
        copied = walk.at + size, taken += size, left += data.size - size;
    }
    isth_write_bytes(&rest, between(file, copied, file.size));
    Writer coded = {.context = scratch};
    const int is_smaller = isth_encode_coefficients(&coded, taking->model, frame) && coded.size + 8 < taken;
    if (is_smaller) {
        isth_write_bytes(&coefficients, written(&coded));
        if (taking->count) release(context, file.data);
        taking->layers[taking->count++] = (Layer){start, written(&scans), written(&coefficients)};
        taking->rest = written(&rest);
    } else {
        release(context, rest.data);
    }
    /* What follows a picture with no end marker is left too, so only a small gain is worth a word. */
    return whole.obstacle                          ? whole.obstacle
           : !is_smaller && left > 64 + taken / 16 ? "has damaged or unusual scan data"
                                                   : NULL;
}

static size_t next_picture(Bytes file, size_t from) {
    for (; (from = isth_next_marker(file, from)) + 2 < file.size; from++)
        if (file.data[from + 1] == 0xD8 && file.data[from + 2] == 0xFF) return from;
    return file.size;
}

int isth_encode_jpeg(Writer *writer, const IsthmusModel *model, Bytes file, const char **obstacle) {
    const Context *context = writer->context;
    Taking taking = {model ? model->weights : NULL, file, .budget = block_budget(context)};
    size_t start = 0;
    *obstacle = NULL;
    for (int i = 0; model && i < MAX_TRIES && taking.count < MAX_PICTURES && start < taking.rest.size; i++) {
        Pool pool;
        const Context scratch = scope_in(context, &pool);
        const char *found = take_out(context, &scratch, &taking, start);
        isth_pool_empty(&pool);
        if (has_failed(context)) return 0;
        if (!i) *obstacle = found;
        start = next_picture(taking.rest, start + 2);
    }
    Writer plain = {.context = context};
    isth_write_integer(&plain, (uint32_t)taking.count, 1);
    isth_write_integer(writer, isth_crc32(file), 4);
    for (const Layer *layer = taking.layers; layer < taking.layers + taking.count; layer++) {
        isth_write_varint(&plain, layer->start);
        write_sized(&plain, layer->scans);
        isth_write_varint(&plain, layer->coefficients.size);
    }
    isth_write_bytes(&plain, taking.rest);
    Writer deflated = {.context = context};
    if (has_failed(context) || !isth_write_deflated(&deflated, written(&plain), plain.size >> 20 ? 4 : 9, 0))
        return 0;
    isth_write_varint(writer, plain.size);
    write_sized(writer, written(&deflated));
    for (int i = 0; i < taking.count; i++) isth_write_bytes(writer, taking.layers[i].coefficients);
    return !has_failed(context);
}

int isth_jpeg_examples(Writer *examples, const IsthmusModel *model, Bytes file, int draw) {
    const Context *context = examples->context;
    Walk whole = walked(file, 0);
    Writer habits[MAX_SCANS];
    if (whole.obstacle) return isth_fail(context, ISTHMUS_UNSUPPORTED, "the JPEG %s", whole.obstacle);
    return isth_check_size(context, (uint64_t)whole.frame.width, (uint64_t)whole.frame.height,
                           context->settings->max_pixels) &&
           read_scans(context, walk_from(file, 0), &whole.frame, habits) &&
           isth_coefficient_examples(examples, model->weights, &whole.frame, draw);
}

/* ---- Putting back ---- */

static int put_back(Writer *file, const Context *scratch, const JpegModel *model, const Layer *layer,
                    Bytes rest, uint64_t *budget) {
    Reader scans = {scratch, layer->scans, NAME};
    Walk whole = walked(rest, layer->start), walk = walk_from(rest, layer->start);
    if (!whole.scans) return isth_malformed(&scans);
    if (blocks_in(&whole.frame) > *budget)
        return isth_fail(scratch, ISTHMUS_OVER_LIMIT, "the JPEG's pictures are over the limit of %llu pixels",
                         (unsigned long long)scratch->settings->max_pixels);
    *budget -= blocks_in(&whole.frame);
    if (!allocate_blocks(scratch, &whole.frame) ||
        !isth_decode_coefficients(scratch, model, layer->coefficients, &whole.frame))
        return 0;
    size_t copied = 0;
    for (; isth_next_scan(&walk); copied = walk.at) {
        const uint64_t size = isth_read_varint(&scans);
        const Bytes habits = read_sized(&scans);
        isth_write_bytes(file, between(rest, copied, walk.at));
        const uint64_t end = file->size + size;
        if (end > ISTHMUS_MAX_JPEG_BYTES) return isth_malformed(&scans);
        if (!isth_write_scan(file, &whole.frame, &walk.scan, habits, (size_t)size)) return 0;
        if (CHECKSUM_FAILS(file->size != end)) return isth_malformed(&scans);
    }
    isth_write_bytes(file, between(rest, copied, rest.size));
    return read_to_end(&scans);
}

int isth_decode_jpeg(Writer *file, const IsthmusModel *model, Bytes bytes) {
    const Context *context = file->context;
    Reader reader = {context, bytes, NAME};
    const uint32_t checksum = isth_read_integer(&reader, 4);
    const uint64_t size = isth_read_varint(&reader);
    const Bytes deflated = read_sized(&reader);
    if (size > DEFLATE_RATIO * (uint64_t)deflated.size || size > 2 * (uint64_t)ISTHMUS_MAX_JPEG_BYTES)
        return isth_malformed(&reader);
    uint8_t *inflated = has_failed(context) ? NULL : isth_allocate(context, size, 1);
    if (!inflated || !isth_inflate(context, deflated, inflated, (size_t)size, NAME)) return 0;

    Reader plain = {context, {inflated, (size_t)size}, NAME};
    Layer layers[MAX_PICTURES];
    const int count = (int)isth_read_integer(&plain, 1);
    if (count > MAX_PICTURES) return isth_malformed(&plain);
    for (Layer *layer = layers; layer < layers + count; layer++) {
        const uint64_t start = isth_read_varint(&plain);
        if (start > ISTHMUS_MAX_JPEG_BYTES) return isth_malformed(&plain);
        layer->start = (size_t)start, layer->scans = read_sized(&plain);
        layer->coefficients = isth_read_bytes(&reader, isth_read_varint(&plain));
    }
    isth_write_bytes(file, plain.rest);
    uint64_t budget = block_budget(context);
    for (int i = count - 1; i >= 0 && read_to_end(&reader); i--) {
        Pool pool;
        const Context scratch = scope_in(context, &pool);
        const Bytes rest = written(file);
        *file = (Writer){.context = context};
        put_back(file, &scratch, model->weights, layers + i, rest, &budget);
        isth_pool_empty(&pool);
        release(context, rest.data);
    }
    release(context, inflated);
    return read_to_end(&reader) &&
           (!CHECKSUM_FAILS(isth_crc32(written(file)) != checksum) ||
            isth_fail(context, ISTHMUS_DAMAGED, "the file is damaged: the JPEG's checksum does not match"));
}
