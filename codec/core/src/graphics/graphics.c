/* The stream: bands of rows that know nothing of one another, so that threads can take one each
 * (docs/graphics-coding.md, section 1). */
#include "graphics/graphics.h"

#include <string.h>

#include "base/streams.h"
#include "graphics/band.h"

enum { BAND_BITS = 21 };

typedef struct {
    Picture rows;
    int bound, is_stored;
    Bytes bytes;
    RangeEncoder *encoder;
} Job;

/* Each band learns from nothing, so they are large. */
static int band_count(const Picture *picture) {
    const int64_t pixels = (int64_t)picture->width * picture->height;
    return larger((int)((pixels + (1 << (BAND_BITS - 1))) >> BAND_BITS), 1);
}

static Job *cut_bands(const Context *context, const Picture *picture, int bound, int *count) {
    const int64_t height = picture->height;
    *count = band_count(picture);
    Job *jobs = isth_allocate(context, (uint64_t)*count, sizeof *jobs);
    for (int i = 0; jobs && i < *count; i++) {
        const int top = (int)(height * i / *count);
        jobs[i] = (Job){.rows = *picture, .bound = bound};
        jobs[i].rows.samples = picture_row(picture, top);
        jobs[i].rows.height = (int)(height * (i + 1) / *count) - top;
    }
    return jobs;
}

static size_t stored_size(const Picture *rows) {
    return (size_t)rows->width * (size_t)rows->height * (size_t)(rows->channels * sample_size(rows));
}

static void write_stored(Writer *writer, const Picture *rows) {
    uint8_t *to = isth_reserve(writer, stored_size(rows));
    if (!to) return;
    for (int y = 0; y < rows->height; y++)
        for (int i = 0; i < rows->width * rows->channels; i++) {
            const int value = sample_at(rows, picture_row(rows, y), i);
            if (sample_size(rows) == 2) *to++ = (uint8_t)(value >> 8);
            *to++ = (uint8_t)value;
        }
    writer->size += stored_size(rows);
}

static int read_stored(const Context *context, const uint8_t *from, const Picture *rows) {
    for (int y = 0; y < rows->height; y++)
        for (int i = 0; i < rows->width * rows->channels; i++, from += sample_size(rows))
            set_sample(rows, picture_row(rows, y), i,
                       sample_size(rows) == 2 ? from[0] << 8 | from[1] : *from);
    if (isth_exceeds(rows, rows->maximum))
        return isth_fail(context, ISTHMUS_DAMAGED, "the file is damaged: a sample lies above its maximum");
    return 1;
}

static int encode_band(const Context *context, void *jobs, int index) {
    Job *job = (Job *)jobs + index;
    Band *band = isth_open_band(context, &job->rows, job->bound);
    if (!band) return 0;
    band->mixer.encoder = job->encoder;
    if (!isth_code_band(context, band, &job->rows)) return 0;
    range_encoder_finish(job->encoder);
    job->bytes = (Bytes){job->encoder->bytes, job->encoder->size};
    job->is_stored = job->bytes.size >= stored_size(&job->rows);
    return job->encoder->failed ? isth_out_of_memory(context) : 1;
}

static int encode(const Context *context, Writer *writer, const Picture *picture, int bound) {
    int count;
    Job *jobs = cut_bands(context, picture, bound, &count);
    RangeEncoder *encoders = isth_open_streams(context, count);
    if (has_failed(context)) return 0;
    for (int i = 0; i < count; i++) jobs[i].encoder = encoders + i;
    if (!isth_parallel(context, count, encode_band, jobs)) return 0;
    uint64_t most = 0;
    for (const Job *job = jobs; job < jobs + count; job++)
        most += LONGEST_VARINT + (job->is_stored ? stored_size(&job->rows) : job->bytes.size);
    isth_reserve(writer, most);
    for (const Job *job = jobs; job < jobs + count; job++) {
        isth_write_varint(writer, job->is_stored ? 0 : (uint64_t)job->bytes.size + 1);
        if (job->is_stored)
            write_stored(writer, &job->rows);
        else
            isth_write_bytes(writer, job->bytes);
        isth_pool_empty(job->encoder->owner);
    }
    return !has_failed(context);
}

int isth_encode_graphics(Writer *writer, const Picture *picture, int bound) {
    Pool pool;
    const Context scratch = scope_in(writer->context, &pool);
    const int is_done = encode(&scratch, writer, picture, bound);
    isth_pool_empty(&pool);
    return is_done;
}

static int decode_band(const Context *context, void *jobs, int index) {
    Job *job = (Job *)jobs + index;
    if (job->is_stored) return read_stored(context, job->bytes.data, &job->rows);
    Band *band = isth_open_band(context, &job->rows, job->bound);
    if (!band) return 0;
    range_decoder_init(&band->mixer.decoder, job->bytes.data, job->bytes.size);
    if (!isth_code_band(context, band, &job->rows)) return 0;
    return isth_check_streams(context, &band->mixer.decoder, 1);
}

int isth_decode_graphics(const Context *context, Bytes bytes, int bound, const Picture *picture) {
    Reader reader = {context, bytes, "picture data"};
    int count;
    Job *jobs = cut_bands(context, picture, bound, &count);
    for (int i = 0; jobs && i < count; i++) {
        const uint64_t length = isth_read_varint(&reader);
        jobs[i].is_stored = !length;
        jobs[i].bytes = isth_read_bytes(&reader, length ? length - 1 : stored_size(&jobs[i].rows));
    }
    if (!read_to_end(&reader)) return 0;
    return isth_parallel(context, count, decode_band, jobs);
}

int isth_learn_graphics(const Context *context, const Picture *picture, int bound, int32_t *weights,
                        size_t *size) {
    Band *band = isth_open_band(context, picture, bound);
    if (!band) return 0;
    Mixer *mixer = &band->mixer;
    mixer->encoder = isth_open_streams(context, 1);
    memcpy(mixer->every_weight, weights, sizeof mixer->every_weight);
    if (!mixer->encoder || !isth_code_band(context, band, picture)) return 0;
    memcpy(weights, mixer->every_weight, sizeof mixer->every_weight);
    range_encoder_finish(mixer->encoder);
    *size = mixer->encoder->size;
    return mixer->encoder->failed ? isth_out_of_memory(context) : 1;
}

uint64_t isth_graphics_memory(const Context *context, const Picture *shape, int is_encoding) {
    const int count = band_count(shape);
    const uint64_t band = isth_band_memory(shape->width, divide_up(shape->height, count));
    const uint64_t bands =
        tasks_at_once(context, count) * band + (uint64_t)count * (sizeof(Job) + sizeof(IsthmusError));
    return bands + (is_encoding ? streams_memory(picture_bytes(shape), count) : 0);
}
