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
    MAX_TRIES = 256,         /* bytes of a video look like a JPEG's start now and then */
    BLOCKS_A_BYTE = 64,      /* 8 at most in a whole scan; more allows for one that is cut short */
    SPARE_BLOCKS = 1 << 16,  /* beyond the limit on pixels, for padding and thumbnails */
    DEFLATE_RATIO = 1032,    /* the most that it reaches */
    SURVEY_BYTES = 16 << 20, /* an estimate may unpack this much, or SURVEY_RATIO times the stream */
    SURVEY_RATIO = 4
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

static uint64_t frame_memory(const Context *context, const Frame *frame) {
    return blocks_in(frame) * sizeof(DctBlock) + isth_coefficients_memory(context, frame);
}

/* `size` is that of the file from the picture's start on. */
static int has_data_enough(const Frame *frame, uint64_t size) {
    return blocks_in(frame) <= BLOCKS_A_BYTE * size;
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

void isth_measure_jpeg(Bytes file, Header *header) {
    Walk walk = walk_from(file, 0);
    isth_next_scan(&walk);
    header->width = larger(walk.frame.width, 1);
    header->height = larger(walk.frame.height, 1);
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
    if (blocks > taking->budget || !has_data_enough(frame, file.size - start))
        return "has far too little data for its size";
    taking->budget -= blocks;

    Writer habits[MAX_SCANS], made = {.context = scratch};
    Writer rest = {.context = context}, scans = rest, coefficients = rest;
    if (!read_scans(scratch, walk, frame, habits)) return NULL;
    size_t copied = 0, taken = 0, left = 0;
    isth_reserve(&rest, file.size);
    for (int i = 0; isth_next_scan(&walk); i++) {
        made.size = 0;
        const Bytes data = data_of(&walk);
        if (!isth_write_scan(&made, frame, &walk.scan, written(habits + i), data.size)) return NULL;
        const size_t size = common_start(written(&made), data);
        isth_write_varint(&scans, size);
        write_sized(&scans, written(habits + i));
        isth_write_bytes(&rest, between(file, copied, walk.at));
        copied = walk.at + size;
        taken += size;
        left += data.size - size;
    }
    isth_write_bytes(&rest, between(file, copied, file.size));
    Writer coded = {.context = scratch};
    if (!isth_encode_coefficients(&coded, taking->model, frame)) return NULL;
    const int is_smaller = coded.size + 8 < taken;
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
    if (taking.count) release(context, taking.rest.data);
    Writer deflated = {.context = context};
    if (has_failed(context) || !isth_write_deflated(&deflated, written(&plain), plain.size >> 20 ? 4 : 9, 0))
        return 0;
    isth_write_varint(writer, plain.size);
    write_sized(writer, written(&deflated));
    release(context, plain.data);
    release(context, deflated.data);
    for (const Layer *layer = taking.layers; layer < taking.layers + taking.count; layer++) {
        isth_write_bytes(writer, layer->coefficients);
        release(context, layer->coefficients.data);
    }
    return !has_failed(context);
}

/* Taking a picture out moves the ones after it, but leaves their frames as they are. */
uint64_t isth_jpeg_storing_memory(const Context *context, Bytes file) {
    enum { COPIES = 7 }; /* what is left, before and after; a scan written again; and the streams */
    uint64_t largest = 0;
    size_t start = 0;
    for (int i = 0; i < MAX_TRIES && start < file.size; i++) {
        Walk walk = walk_from(file, start);
        const Frame *frame = &walk.frame;
        if (isth_next_scan(&walk) && blocks_in(frame) <= block_budget(context) &&
            has_data_enough(frame, file.size - start))
            largest = most_of(largest, frame_memory(context, frame));
        start = next_picture(file, start + 2);
    }
    return largest + COPIES * (uint64_t)file.size;
}

int isth_jpeg_examples(Writer *examples, const IsthmusModel *model, Bytes file, int draw) {
    const Context *context = examples->context;
    Walk whole = walked(file, 0);
    Writer habits[MAX_SCANS];
    if (whole.obstacle) return isth_fail(context, ISTHMUS_UNSUPPORTED, "the JPEG %s", whole.obstacle);
    if (!isth_check_size(context, (uint64_t)whole.frame.width, (uint64_t)whole.frame.height,
                         context->settings->max_pixels))
        return 0;
    if (!read_scans(context, walk_from(file, 0), &whole.frame, habits)) return 0;
    return isth_coefficient_examples(examples, model->weights, &whole.frame, draw);
}

/* ---- Putting back ---- */

typedef struct {
    const JpegModel *model; /* NULL for a survey, which puts zeros in place of the scans' data */
    const Header *header;
    uint32_t checksum;
    uint64_t plain_size;
    Bytes deflated, coefficients;
    /* Known once the plain part is inflated. */
    uint8_t *plain;
    Layer layers[MAX_PICTURES];
    int count;
    Bytes rest;
    uint64_t size;    /* of the whole JPEG */
    uint64_t budget;  /* of blocks */
    uint64_t largest; /* the memory of any frame so far */
} Putting;

static int read_fields(const Context *context, Bytes bytes, Putting *putting) {
    Reader reader = {context, bytes, NAME};
    putting->checksum = isth_read_integer(&reader, 4);
    putting->plain_size = isth_read_varint(&reader);
    putting->deflated = read_sized(&reader);
    putting->coefficients = reader.rest;
    putting->budget = block_budget(context);
    if (putting->plain_size > DEFLATE_RATIO * (uint64_t)putting->deflated.size ||
        putting->plain_size > 2 * (uint64_t)ISTHMUS_MAX_JPEG_BYTES)
        return isth_malformed(&reader);
    return !has_failed(context);
}

/* How many bytes a layer puts back. */
static uint64_t size_taken(const Context *context, const Layer *layer) {
    Reader scans = {context, layer->scans, NAME};
    uint64_t size = 0;
    for (int i = 0; i < MAX_SCANS && scans.rest.size; i++) {
        size += isth_read_varint(&scans);
        read_sized(&scans);
    }
    return size;
}

static int read_layers(const Context *context, Putting *putting) {
    putting->plain = isth_allocate(context, putting->plain_size, 1);
    if (!putting->plain) return 0;
    if (!isth_inflate(context, putting->deflated, putting->plain, (size_t)putting->plain_size, NAME))
        return 0;
    Reader plain = {context, {putting->plain, (size_t)putting->plain_size}, NAME};
    Reader coefficients = {context, putting->coefficients, NAME};
    putting->count = (int)isth_read_integer(&plain, 1);
    if (putting->count > MAX_PICTURES) return isth_malformed(&plain);
    for (Layer *layer = putting->layers; layer < putting->layers + putting->count; layer++) {
        const uint64_t start = isth_read_varint(&plain);
        if (start > ISTHMUS_MAX_JPEG_BYTES) return isth_malformed(&plain);
        layer->start = (size_t)start;
        layer->scans = read_sized(&plain);
        layer->coefficients = isth_read_bytes(&coefficients, isth_read_varint(&plain));
        putting->size += size_taken(context, layer);
    }
    putting->rest = plain.rest;
    putting->size += plain.rest.size;
    if (putting->size > ISTHMUS_MAX_JPEG_BYTES) return isth_malformed(&plain);
    return read_to_end(&coefficients);
}

/* Whoever decodes the JPEG relies on the limits that the header was held to. */
static int check_first_frame(const Context *context, Bytes file, const Header *header) {
    if (!header) return 1;
    Header found;
    isth_measure_jpeg(file, &found);
    const int is_upright = found.width == header->width && found.height == header->height;
    const int is_sideways = found.width == header->height && found.height == header->width;
    if ((is_upright || is_sideways) && found.channels == header->channels) return 1;
    return isth_fail(context, ISTHMUS_DAMAGED,
                     "the file is damaged: its JPEG does not agree with its header");
}

/* An encoder takes out no frame that fails these checks. `size` is the file's, with the layer put back. */
static int admit_frame(const Context *context, Putting *putting, const Layer *layer, const Walk *whole,
                       uint64_t size) {
    if (!layer->start && !check_first_frame(context, whole->file, putting->header)) return 0;
    if (!whole->scans || !has_data_enough(&whole->frame, size - layer->start))
        return isth_malformed(&(Reader){context, layer->scans, NAME});
    if (blocks_in(&whole->frame) > putting->budget)
        return isth_fail(context, ISTHMUS_OVER_LIMIT, "the JPEG's pictures are over the limit of %llu pixels",
                         (unsigned long long)context->settings->max_pixels);
    putting->budget -= blocks_in(&whole->frame);
    putting->largest = most_of(putting->largest, frame_memory(context, &whole->frame));
    return 1;
}

static int write_zeros(Writer *file, size_t count) {
    uint8_t *to = isth_reserve(file, count);
    if (!to) return 0;
    memset(to, 0, count);
    file->size += count;
    return 1;
}

static int put_back(Writer *file, const Context *scratch, Putting *putting, const Layer *layer, Bytes rest) {
    Reader scans = {scratch, layer->scans, NAME};
    Walk whole = walked(rest, layer->start), walk = walk_from(rest, layer->start);
    const uint64_t total = rest.size + size_taken(scratch, layer);
    if (!admit_frame(scratch, putting, layer, &whole, total)) return 0;
    if (putting->model) {
        if (!allocate_blocks(scratch, &whole.frame)) return 0;
        if (!isth_decode_coefficients(scratch, putting->model, layer->coefficients, &whole.frame)) return 0;
    }
    if (!isth_reserve(file, total + SCAN_OVERRUN)) return 0;
    size_t copied = 0;
    for (; isth_next_scan(&walk); copied = walk.at) {
        const size_t size = (size_t)isth_read_varint(&scans);
        const Bytes habits = read_sized(&scans);
        isth_write_bytes(file, between(rest, copied, walk.at));
        const size_t end = file->size + size;
        if (putting->model)
            isth_write_scan(file, &whole.frame, &walk.scan, habits, size);
        else
            write_zeros(file, size);
        if (has_failed(scratch)) return 0;
        if (CHECKSUM_FAILS(file->size != end)) return isth_malformed(&scans);
    }
    isth_write_bytes(file, between(rest, copied, rest.size));
    return read_to_end(&scans);
}

static int put_all_back(Writer *file, Putting *putting) {
    const Context *context = file->context;
    Bytes rest = putting->rest;
    for (int i = putting->count - 1; i >= 0; i--) {
        Pool pool;
        const Context scratch = scope_in(context, &pool);
        Writer fuller = {.context = context};
        put_back(&fuller, &scratch, putting, putting->layers + i, rest);
        isth_pool_empty(&pool);
        release(context, file->data);
        *file = fuller;
        rest = written(file);
        if (has_failed(context)) return 0;
    }
    if (!putting->count) isth_write_bytes(file, rest);
    return !has_failed(context) && check_first_frame(context, rest, putting->header);
}

int isth_decode_jpeg(Writer *file, const IsthmusModel *model, Bytes bytes, const Header *header) {
    const Context *context = file->context;
    Putting putting = {.model = model->weights, .header = header};
    if (!read_fields(context, bytes, &putting)) return 0;
    if (read_layers(context, &putting)) put_all_back(file, &putting);
    release(context, putting.plain);
    if (has_failed(context)) return 0;
    if (CHECKSUM_FAILS(isth_crc32(written(file)) != putting.checksum))
        return isth_fail(context, ISTHMUS_DAMAGED, "the file is damaged: the JPEG's checksum does not match");
    return 1;
}

/* The plain part, the file before and after a layer is put back, and the largest frame. */
static uint64_t putting_memory(const Putting *putting) {
    return putting->plain_size + 2 * (putting->size + SCAN_OVERRUN) + putting->largest;
}

/* Whether an estimate may go through `size` bytes, in this much `memory`. Restoring would take more. */
static int may_survey(const Context *context, Bytes bytes, uint64_t size, uint64_t memory) {
    const uint64_t limit = context->pool->budget->limit;
    return size <= most_of(SURVEY_BYTES, SURVEY_RATIO * (uint64_t)bytes.size) &&
           (!limit || SMALL_ALLOCATIONS + memory <= limit);
}

/* Sets the JPEG's size. Returns whether the layers were read; if not, that is a guess. */
static int find_size(const Context *context, Bytes bytes, Putting *putting) {
    if (!read_fields(context, bytes, putting)) return 0;
    if (may_survey(context, bytes, putting->plain_size, putting->plain_size))
        return read_layers(context, putting);
    putting->size = putting->plain_size + 2 * (uint64_t)putting->coefficients.size;
    return 0;
}

uint64_t isth_jpeg_restored_size(const Context *context, Bytes bytes) {
    Putting putting = {0};
    find_size(context, bytes, &putting);
    release(context, putting.plain);
    return putting.size;
}

/* The largest that the header allows: every component at full size, in the largest MCUs. */
static Frame frame_for(const Header *header) {
    enum { MOST_SAMPLING = 4 };
    Frame frame = {.count = header->channels > 1 ? MAX_COMPONENTS : 1, .down = MOST_SAMPLING};
    frame.rows = divide_up(larger(header->width, header->height), 8 * MOST_SAMPLING);
    for (int i = 0; i < frame.count; i++)
        frame.components[i] = (Component){.width = header->width / 8 + MOST_SAMPLING,
                                          .height = header->height / 8 + MOST_SAMPLING};
    return frame;
}

uint64_t isth_jpeg_restoring_memory(const Context *outer, Bytes bytes, const Header *header) {
    Pool pool;
    const Context context = scope_in(outer, &pool);
    Putting putting = {.header = header};
    const int has_layers = find_size(&context, bytes, &putting);
    const int is_known = has_layers && may_survey(&context, bytes, putting.size, putting_memory(&putting));
    if (is_known) put_all_back(&(Writer){.context = &context}, &putting);
    isth_pool_empty(&pool);
    if (!is_known && header) {
        const Frame frame = frame_for(header);
        putting.largest = frame_memory(outer, &frame);
    }
    return putting_memory(&putting);
}
