/* Loads and checks a lossy model (docs/photo-coding.md, section 9). */
#include "photo/photo_model.h"

#include <string.h>

#include "photo/photo.h"
#include "probes.h"

enum {
    HEAD_FLOOR = -(4 << ACTIVATION_BITS), /* the head's value at the start of a curve */
    SCALE_ENTRIES = 16384,
    GRID_ENTRIES = 1024,
    AREA =
        16 << 2 * LEVELS, /* work is counted over this many pixels, which hold whole cells of every layer */
    /* For each pixel, both ways. */
    MAX_MULTIPLY_ADDS = 1 << 17,
    MAX_ACTIVATIONS = 512
};

static void *values_of(const Loading *loading, const Context *context, const char *name, const char *type,
                       int rank, const int *shape) {
    return isth_tensor_values(context, isth_find_tensor(context, loading->file, name, type, rank, shape));
}

/* With its ends repeated out to every int16, and one more for the kernels that read in pairs. */
static const int16_t *read_curve(const Loading *loading, const char *name, int entries) {
    const int16_t *given = values_of(loading, loading->scratch, name, "<i2", 1, &entries);
    int16_t *curve = given ? isth_allocate(loading->lasting, (1 << 16) + 1, sizeof *curve) : NULL;
    if (!curve) return NULL;
    curve -= INT16_MIN;
    for (int i = INT16_MIN; i <= INT16_MAX + 1; i++) curve[i] = given[clamp(i - HEAD_FLOOR, 0, entries - 1)];
    return curve;
}

/* The steps of the CDFs pack far smaller than the CDFs do. A count of 0 starts a table. */
static int32_t *cdfs_from_counts(const Loading *loading, size_t *length) {
    const StoredTensor *stored =
        isth_find_tensor(loading->scratch, loading->file, "tables/counts", "<u2", 1, (int[]){ANY_LENGTH});
    const uint16_t *counts = isth_tensor_values(loading->scratch, stored);
    int32_t *cdfs = counts ? isth_allocate(loading->lasting, stored->count, sizeof *cdfs) : NULL;
    if (!cdfs) return NULL;
    for (size_t i = 0; i < stored->count; i++)
        cdfs[i] = i && counts[i] ? smaller(cdfs[i - 1] + counts[i], 2 << TABLE_PRECISION) : counts[i];
    *length = stored->count;
    return cdfs;
}

static int32_t *stored_cdfs(const Loading *loading, size_t *length) {
    if (isth_tensor_named(loading->file, "tables/counts")) return cdfs_from_counts(loading, length);
    const StoredTensor *stored =
        isth_find_tensor(loading->scratch, loading->file, "tables/cdfs", "<i4", 1, (int[]){ANY_LENGTH});
    *length = stored ? stored->count : 0;
    return isth_tensor_values(loading->lasting, stored);
}

static int read_cdfs(const Loading *loading, Tables *tables) {
    const Context *context = loading->lasting;
    size_t left = 0;
    const int32_t *cdf = stored_cdfs(loading, &left);
    const int32_t *layout =
        values_of(loading, loading->scratch, "tables/layout", "<i4", 2, (int[]){TABLES, 2});
    if (!cdf || !layout) return 0;
    for (int index = 0; index < TABLES; index++, layout += 2) {
        const int32_t count = layout[0], offset = layout[1];
        if (count < 2 || offset > 0 || offset <= 1 - count)
            return BAD_MODEL(context, "a table's range is wrong");
        if ((size_t)count >= left) return BAD_MODEL(context, "the tables have the wrong length");
        int rises = cdf[0] == 0 && cdf[count] == 1 << TABLE_PRECISION;
        for (int i = 0; i < count; i++) rises &= cdf[i] < cdf[i + 1];
        if (!rises) return BAD_MODEL(context, "a table is not a cumulative distribution");
        tables->ranges[index] = (RangeTable){cdf, count, offset, -offset, TABLE_PRECISION, 1};
        tables->zeros[index] = (Zero){(uint16_t)cdf[-offset], (uint16_t)cdf[1 - offset]};
        cdf += count + 1, left -= (size_t)count + 1;
    }
    return !left || BAD_MODEL(context, "the tables have the wrong length");
}

static int read_tables(const Loading *loading, Tables *tables) {
    const Context *context = loading->scratch;
    tables->classes_per_shift =
        isth_whole_number(context, loading->decoder, "classes_per_shift", 0, INT16_MAX);
    tables->quiet = isth_whole_number(context, loading->decoder, "quiet", 0, SCALE_CLASSES);
    tables->silent = isth_whole_number(context, loading->decoder, "silent", 0, tables->quiet);
    tables->scale_classes = read_curve(loading, "tables/scale_classes", SCALE_ENTRIES);
    tables->grid_classes = read_curve(loading, "tables/grid_classes", GRID_ENTRIES);
    tables->grids = read_curve(loading, "tables/grids", GRID_ENTRIES);
    if (has_failed(context)) return 0;
    for (int i = 0; i < GRID_ENTRIES; i++)
        if (tables->grids[HEAD_FLOOR + i] <= 0) return BAD_MODEL(context, "a grid size is not positive");
    return read_cdfs(loading, tables);
}

static int miscounts_levels(const Context *context, const Json *lists) {
    if (lists && lists->count == LEVELS) return 0;
    BAD_MODEL(context, "a model needs %d levels", LEVELS);
    return 1;
}

static int read_programs(Compiler *compiler, PhotoModel *photo) {
    const Loading *loading = compiler->loading;
    const Json *levels = isth_json_member(loading->decoder, "levels", JSON_ARRAY), *lists[LEVELS];
    const Json *filter = isth_json_member(loading->decoder, "post_filter", JSON_ARRAY);
    const Json *texture = isth_json_member(loading->decoder, "texture", JSON_ARRAY);
    const Json *skips = isth_json_member(loading->decoder, "skips", JSON_BOOLEAN);
    if (loading->decoder->count != 6 + (texture != NULL) + (skips != NULL))
        return BAD_MODEL(loading->scratch, "a description has the wrong fields");
    if (miscounts_levels(loading->scratch, levels)) return 0;
    photo->skips = skips && skips->number;
    int level = 0;
    EACH_MEMBER(list, levels) lists[level++] = list;
    const Program *parent = NULL;
    for (; level--; parent = photo->levels + level)
        if (!isth_compile(compiler, lists[level], LIST_LEVEL, parent, photo->levels + level)) return 0;
    if (!isth_compile(compiler, filter, LIST_FILTER, parent, &photo->post_filter)) return 0;
    return !texture || isth_compile(compiler, texture, LIST_TEXTURE, NULL, &photo->texture);
}

/* For AREA pixels. */
typedef struct {
    int64_t products[2]; /* in 1x1 and in 3x3 kernels */
    int64_t padded_products, activations;
} Work;

static void add_work(Work *work, const Program *program, int count, int cell_area) {
    for (int index = 0; index < count; index++) {
        const Layer *layer = program->layers + index;
        const int64_t cells = AREA / cell_area, runs = layer->op == OP_UPSAMPLE ? cells / 4 : cells;
        for (int i = 0; i < 2; i++) work->products[i] += runs * layer->weight_counts[i];
        work->padded_products += runs * layer->convolution.tiles * TILE * 2 * layer->convolution.pairs;
        work->activations += cells * layer->stride;
    }
}

static Work work_of(const PhotoModel *photo, int is_encoding) {
    Work work = {{0, 0}, 0, 0};
    for (int level = 0; level < LEVELS; level++) {
        const Program *program = photo->levels + level, *analysis = photo->analysis + level;
        add_work(&work, program, is_encoding && !level ? program->last_pass + 1 : program->count,
                 16 << 2 * level);
        if (is_encoding) add_work(&work, analysis, analysis->count, 16 << 2 * level);
    }
    if (is_encoding) return work;
    add_work(&work, &photo->post_filter, photo->post_filter.count, 4);
    add_work(&work, &photo->texture, photo->texture.count, CELL_PIXELS);
    return work;
}

static int check_work(const Context *context, Work work) {
    const int is_slow = work.padded_products > (int64_t)MAX_MULTIPLY_ADDS * AREA;
    return (!is_slow && work.activations <= (int64_t)MAX_ACTIVATIONS * AREA) ||
           isth_fail(context, ISTHMUS_BAD_MODEL,
                     "the model file takes %llu %s a pixel, over the limit of %llu",
                     (unsigned long long)((is_slow ? work.padded_products : work.activations) - 1) / AREA + 1,
                     is_slow ? "multiply-adds" : "activations",
                     (unsigned long long)(is_slow ? MAX_MULTIPLY_ADDS : MAX_ACTIVATIONS));
}

static int read_encoder(Compiler *compiler, IsthmusModel *model, PhotoModel *photo) {
    const Loading *loading = compiler->loading;
    const Context *context = loading->lasting;
    const Json *encoder = isth_read_description(loading->scratch, loading->file, "encoder/description");
    if (!encoder) return 0;
    if (encoder->count != 2) return BAD_MODEL(context, "a description has the wrong fields");
    const Json *tune = isth_json_member(encoder, "tune", JSON_STRING);
    if (tune && !strcmp(tune->text, "psnr")) model->tune = "psnr";
    if (!tune || strcmp(tune->text, model->tune)) return BAD_MODEL(context, "the tune is unknown");

    const Json *analysis = isth_json_member(encoder, "analysis", JSON_ARRAY);
    if (miscounts_levels(context, analysis)) return 0;
    int level = 0;
    EACH_MEMBER(list, analysis)
        if (!isth_compile(compiler, list, LIST_ANALYSIS, NULL, photo->analysis + level++)) return 0;
    if (!check_work(context, work_of(photo, 1))) return 0;

    photo->costs =
        values_of(loading, context, "encoder/costs", "<u2", 3, (int[]){2, SCALE_CLASSES, COST_SYMBOLS});
    photo->steps = values_of(loading, context, "encoder/steps", "<i2", 1, (int[]){QUALITIES});
    if (has_failed(context)) return 0;
    for (int i = 0; i < QUALITIES; i++)
        if (photo->steps[i] < 0 || photo->steps[i] > ISTHMUS_MAX_STEP)
            return BAD_MODEL(context, "a step is out of range");
    return 1;
}

static int has_encoder(const ModelFile *file) {
    for (int i = 0; i < file->count; i++)
        if (isth_is_encoder_only(file->tensors[i].name)) return 1;
    return 0;
}

int isth_load_photo_model(const Loading *loading, IsthmusModel *model) {
    const Context *context = loading->lasting;
    Compiler compiler = {.loading = loading};
    PhotoModel *photo = isth_allocate_zeros(context, 1, sizeof *photo);
    if (!photo) return 0;
    if (!read_programs(&compiler, photo)) return 0;
    if (!check_work(context, work_of(photo, 0))) return 0;
    if (!read_tables(loading, &photo->tables)) return 0;

    const int32_t *axes = values_of(loading, loading->scratch, "colour_axes", "<i4", 2, (int[]){3, 3});
    photo->low_step = isth_whole_number(context, loading->decoder, "low_step", 16, 4 << SAMPLE_BITS);
    if (has_failed(context)) return 0;
    memcpy(photo->axes.factors, axes, sizeof photo->axes.factors);
    if (!isth_axes_are_usable(photo->axes)) return BAD_MODEL(context, "the colour axes are out of range");
    model->weights = photo;
    if (has_encoder(loading->file)) return read_encoder(&compiler, model, photo);
    model->tune = "decoder";
    return 1;
}

int isthmus_model_step(const IsthmusModel *model, double quality) {
    if (model->coding != ISTHMUS_CODING_PHOTO || !(quality >= 0 && quality <= 100)) return -1;
    const int16_t *steps = ((const PhotoModel *)model->weights)->steps;
    if (!steps) return -1;
    const int whole = (int)(100 * quality + 0.5), below = whole / 100, hundredths = whole % 100;
    return (steps[below] * (100 - hundredths) + steps[smaller(below + 1, 100)] * hundredths) / 100;
}

double isth_multiply_adds(const IsthmusModel *model, int is_encoding, int is_paired) {
    const Work work = work_of(model->weights, is_encoding);
    return ((double)work.products[0] + (double)work.products[1] * (is_paired ? 2. / 3 : 1)) / (int)AREA;
}
