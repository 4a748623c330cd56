#include "photo/stage.h"

#include <string.h>

#include "base/streams.h"
#include "photo/texture.h"
#include "probes.h"

typedef struct {
    const Program *program;
    const Level *level;
    Cover cover;
    int first, end; /* of its layers */
    Tensor whole[PARENT + 1];
} Stage;

/* One thread's. */
typedef struct {
    Tensor tensors[PARENT + 1]; /* the whole ones, with rings in place of those that this stage makes ahead */
    const int16_t *zeros;       /* stands for the rows above and below the picture */
    int16_t *widened;           /* a row to be added, given its reader's stride */
    void *scratch;
    SlopeMemory *slope_memory;
} Workspace;

static size_t row_values(const Tensor *tensor) {
    return ((size_t)tensor->cells + 2) * (size_t)tensor->stride;
}

static int16_t *first_cell(const Tensor *tensor, int y) {
    return tensor->values + (size_t)(y & tensor->mask) * row_values(tensor) + tensor->stride;
}

static Window window_on(const Level *level, const Workspace *workspace, const Input *input, int y, int x) {
    const Tensor *tensor = workspace->tensors + input->tensor;
    Window window = {{NULL}, input->size, tensor->stride, input->pairs};
    for (int i = 0, row = y - input->size / 2; i < input->size; i++, row++) {
        const int is_outside = row < 0 || row >= level_rows(level);
        const int16_t *cells = is_outside ? workspace->zeros + tensor->stride : first_cell(tensor, row);
        window.rows[i] = cells + (ptrdiff_t)x * tensor->stride;
    }
    return window;
}

static const int16_t *cells_to_add(const Layer *layer, int y, Run run, const Workspace *workspace) {
    if (layer->add == NONE) return NULL;
    const Tensor *tensor = workspace->tensors + layer->add;
    const int16_t *cells = first_cell(tensor, y) + (ptrdiff_t)run.first * tensor->stride;
    if (tensor->stride == layer->stride) return cells;
    memset(workspace->widened, 0, (size_t)run.count * (size_t)layer->stride * sizeof *cells);
    for (ptrdiff_t x = 0; x < run.count; x++)
        memcpy(workspace->widened + x * layer->stride, cells + x * tensor->stride,
               (size_t)layer->width * sizeof *cells);
    return workspace->widened;
}

static void work_on_run(const Stage *stage, int index, int y, Run run, int16_t *output,
                        const Workspace *workspace) {
    const Level *level = stage->level;
    const Layer *layer = stage->program->layers + index;
    const int coarser = layer->op == OP_UPSAMPLE;
    Window windows[MAX_INPUTS] = {{{NULL}, 0, 0, 0}};
    for (int i = 0; i < layer->input_count; i++)
        windows[i] = window_on(level, workspace, layer->inputs + i, y >> coarser, run.first >> coarser);
    const int16_t *input = windows[0].rows[0];
    const int stride = windows[0].stride;
    void *scratch = workspace->scratch;
    Convolution convolution = layer->convolution;
    switch (layer->op) {
    case OP_CONTRAST: isth_contrast_row(level, layer->shift, y, run, output, scratch); break;
    case OP_TONE: isth_tone_row(level, layer->shift, y, run, output); break;
    case OP_DETAILS: isth_details_row(level, layer->shift, y, run, output, scratch); break;
    case OP_CONV:
        isth_convolve(level->kernels, &convolution, windows, layer->input_count, run.count,
                      cells_to_add(layer, y, run, workspace), layer->relu, output, scratch);
        break;
    case OP_UPSAMPLE:
        /* Even and odd rows have half the weights each, and a parent cell gives two cells. An odd last one
         * lands on the border, which is cleared afterwards. */
        convolution.tiles /= 2;
        convolution.weights += (ptrdiff_t)(y & 1) * convolution.tiles * convolution.pairs * 2 * TILE;
        isth_convolve(level->kernels, &convolution, windows, 1, (run.count + 1) / 2, NULL, 0, output, NULL);
        break;
    case OP_CODE:
        isth_code_pass_row(level->kernels, level->coder, &layer->pass, &level->planes, y, run, input, stride,
                           output, scratch);
        break;
    case OP_ADJUST: isth_adjust_row(level, y, run, input, stride, scratch); break;
    case OP_LUMA: isth_luma_row(level, y, run, output, scratch); break;
    case OP_HINTS: isth_hints_row(level, y, run, output, scratch); break;
    case OP_NOISE: isth_noise_row(level, index, y, run, output); break;
    case OP_PRODUCT: level->kernels->product(output, input, windows[1].rows[0], run.count * stride); break;
    default: isth_draw_row(level, y, run, input, scratch);
    }
}

static void clear_cells(int16_t *row, int stride, int first, int count) {
    memset(row + (ptrdiff_t)first * stride, 0, (size_t)count * (size_t)stride * sizeof *row);
}

static void work_on_row(const Stage *stage, int index, int y, const Workspace *workspace) {
    const Level *level = stage->level;
    const Layer *layer = stage->program->layers + index;
    const Run *busy = busy_runs(&stage->cover, y), *seen = seen_runs(&stage->cover, y);
    int16_t *output = first_cell(workspace->tensors + index, y);
    if (seen != busy) EACH_RUN(run, seen) clear_cells(output, layer->stride, run->first - 1, run->count + 2);
    if (layer->op == OP_SLOPES) {
        const Window input = window_on(level, workspace, layer->inputs, y, 0);
        isth_slopes_row(layer, y, &stage->cover, input.rows, level_cells(level), output,
                        workspace->slope_memory);
    } else if (layer->op == OP_EMIT) {
        const Window input = window_on(level, workspace, layer->inputs, y, 0);
        isth_emit_row(level, y, busy, input.rows[0], input.stride, workspace->scratch);
    } else {
        EACH_RUN(run, busy)
        work_on_run(stage, index, y, *run, output + (ptrdiff_t)run->first * layer->stride, workspace);
    }
    EACH_RUN(run, busy) {
        clear_cells(output, layer->stride, run->first - 1, 1);
        clear_cells(output, layer->stride, run->first + run->count, 1);
    }
}

static void copy_row(const Tensor *to, const Tensor *from, int y, const Run *runs) {
    EACH_RUN(run, runs) {
        const ptrdiff_t start = (ptrdiff_t)(run->first - 1) * from->stride;
        memcpy(first_cell(to, y) + start, first_cell(from, y) + start,
               ((size_t)run->count + 2) * (size_t)from->stride * sizeof(int16_t));
    }
}

static int prepare(const Context *context, const Stage *stage, Workspace *workspace) {
    const Level *level = stage->level;
    const int cells = level_cells(level);
    size_t scratch_size = 8 * (size_t)level->planes.width * sizeof(int32_t) + 64;
    int widest = 0, has_slopes = 0;
    memcpy(workspace->tensors, stage->whole, sizeof stage->whole);
    for (int index = 0; index < stage->end; index++) {
        const Layer *layer = stage->program->layers + index;
        widest = larger(widest, layer->stride);
        if (index < stage->first) continue;
        const size_t needed = layer->op == OP_CODE ? isth_pass_scratch_size(&layer->pass, cells)
                                                   : convolution_scratch_size(&layer->convolution);
        if (needed > scratch_size) scratch_size = needed;
        has_slopes |= layer->op == OP_SLOPES;
        Tensor *tensor = workspace->tensors + index;
        if (tensor->values && !layer->lead) continue; /* its rows are this thread's alone */
        int rows = 1;
        while (rows <= 2 * layer->lead) rows *= 2;
        *tensor = (Tensor){NULL, smaller(rows, level_rows(level)), rows - 1, cells, layer->stride};
        tensor->values = isth_allocate(context, (uint64_t)tensor->rows, row_values(tensor) * sizeof(int16_t));
    }
    const size_t row_size = ((size_t)cells + 2) * (size_t)widest * sizeof(int16_t);
    workspace->zeros = isth_allocate_zeros(context, 1, row_size);
    workspace->widened = isth_allocate(context, 1, row_size);
    workspace->scratch = isth_allocate(context, 1, scratch_size);
    workspace->slope_memory =
        has_slopes ? isth_allocate_zeros(context, 1, isth_slope_memory_size(cells)) : NULL;
    return !has_failed(context);
}

/* The stream of a row that this thread has decoded, or NULL. */
static const RangeDecoder *stream_read(const Level *level, int y, int first) {
    const Coder *coder = level->coder;
    return coder && coder->decoders && y >= first ? coder->decoders + stream_of(coder, &level->planes, y)
                                                  : NULL;
}

static int run_rows(const Context *context, const void *argument, int first, int last) {
    const Stage *stage = argument;
    const Layer *layers = stage->program->layers;
    Workspace workspace;
    if (!prepare(context, stage, &workspace)) return 0;
    int longest_lead = 0;
    for (int index = stage->first; index < stage->end; index++)
        longest_lead = larger(longest_lead, layers[index].lead);
    for (int row = first - 2 * longest_lead;
         row < last && isth_may_read_on(context, stream_read(stage->level, row - 1, first)); row++)
        for (int index = stage->first; index < stage->end; index++) {
            const Layer *layer = layers + index;
            const Tensor *tensor = workspace.tensors + index, *whole = stage->whole + index;
            const int y = row + layer->lead;
            if (y < first - layer->lead || y < 0 || y >= level_rows(stage->level)) continue;
            const int64_t start = start_timing(context);
            work_on_row(stage, index, y, &workspace);
            if (whole->values && layer->lead && y >= first && y < last)
                copy_row(whole, tensor, y, seen_runs(&stage->cover, y));
            end_timing(context, (int)layer->op, start);
        }
    return !has_failed(context);
}

/* Takes over a tensor that is no longer read, if one fits: fresh memory costs a fault for every page. */
static int make_whole(const Context *context, Stage *stage, int index) {
    const Layer *layers = stage->program->layers;
    Tensor *tensor = stage->whole + index;
    *tensor = (Tensor){NULL, level_rows(stage->level), -1, level_cells(stage->level), layers[index].stride};
    for (int old = 0; old < stage->first; old++)
        if (stage->whole[old].values && layers[old].last_stage < layers[index].stage &&
            layers[old].stride == tensor->stride) {
            tensor->values = stage->whole[old].values, stage->whole[old].values = NULL;
            return 1;
        }
    tensor->values = isth_allocate(context, (uint64_t)tensor->rows, row_values(tensor) * sizeof(int16_t));
    return tensor->values != NULL;
}

static void drop(const Context *context, Tensor *tensor) {
    release(context, tensor->values);
    tensor->values = NULL;
}

int isth_run_program(const Context *context, const Program *program, int count, const Level *level,
                     Tensor *state) {
    const Layer *layers = program->layers;
    Stage stage = {.program = program, .level = level};
    if (!isth_cover(context, &level->blocks, level_rows(level), level_cells(level), level->side,
                    &stage.cover))
        return 0;
    stage.whole[PARENT] = *state;
    int last_upsample = NONE;
    for (int index = 0; index < count; index++)
        if (layers[index].op == OP_UPSAMPLE) last_upsample = index;
    for (; stage.first < count; stage.first = stage.end) {
        const int number = layers[stage.first].stage;
        if (stage.first > last_upsample) drop(context, stage.whole + PARENT);
        for (; stage.end < count && layers[stage.end].stage == number; stage.end++)
            if (layers[stage.end].last_stage > number && !make_whole(context, &stage, stage.end)) return 0;
        for (int old = 0; old < stage.first; old++)
            if (layers[old].last_stage < number) drop(context, stage.whole + old);
        if (!isth_share(context, level_rows(level), level->pieces, run_rows, &stage)) return 0;
    }
    for (int index = 0; index <= PARENT; index++)
        if (index != program->state) drop(context, stage.whole + index);
    *state = program->state == NONE ? (Tensor){0} : stage.whole[program->state];
    return 1;
}

typedef struct {
    int length, pieces, count;
    SpanWork work;
    const void *argument;
} Sharing;

static int run_span(const Context *context, void *argument, int index) {
    const Sharing *sharing = argument;
    int ends[2];
    for (int i = 0; i < 2; i++)
        ends[i] = (index + i) * sharing->pieces / sharing->count * sharing->length / sharing->pieces;
    return sharing->work(context, sharing->argument, ends[0], ends[1]);
}

int isth_share(const Context *context, int length, int pieces, SpanWork work, const void *argument) {
    const int threads = smaller(context->settings->threads, pieces);
    /* Cores differ in speed, so threads take spans as they come free. A cut costs a few rows of overlap. */
    const int count = threads == 1 ? 1 : larger(threads, smaller(smaller(pieces, 8 * threads), length / 48));
    return isth_parallel(context, count, run_span, &(Sharing){length, pieces, count, work, argument});
}
