/* An upper bound on what pyramid.c and stage.c allocate. */
#include "base/streams.h"
#include "photo/deep.h"
#include "photo/photo.h"
#include "photo/photo_model.h"
#include "photo/stage.h"

/* A level's size in cells of 4 by 4 samples, or the post-filter's in cells of 2 by 2. */
typedef struct {
    int rows, cells;
} Grid;

static Grid grid_of(const Picture *shape, int level) {
    Grid grid = {divide_up(shape->height, 4), divide_up(shape->width, 4)};
    for (int i = 0; i < level; i++) grid = (Grid){divide_up(grid.rows, 2), divide_up(grid.cells, 2)};
    return grid;
}

static uint64_t planes_bytes(const Picture *shape, int level) {
    const Grid grid = grid_of(shape, level);
    return (uint64_t)grid.rows * (uint64_t)grid.cells * 16 * (uint64_t)shape->channels * sizeof(int32_t);
}

static uint64_t tensor_bytes(const Layer *layer, int rows, int cells) {
    return (uint64_t)rows * (uint64_t)(cells + 2) * (uint64_t)layer->stride * sizeof(int16_t);
}

static uint64_t state_bytes(const Program *program, Grid grid) {
    return program->state == NONE ? 0 : tensor_bytes(program->layers + program->state, grid.rows, grid.cells);
}

/* One thread's rings and scratch for a stage. */
static uint64_t workspace_bytes(const Program *program, int stage, Grid grid) {
    uint64_t rings = 0, widest = 0, scratch = 8 * 4 * (uint64_t)grid.cells * sizeof(int32_t);
    for (const Layer *layer = program->layers; layer < program->layers + program->count; layer++) {
        widest = most_of(widest, tensor_bytes(layer, 1, grid.cells));
        if (layer->stage != stage) continue;
        rings += tensor_bytes(layer, smaller(larger(4 * layer->lead, 1), grid.rows), grid.cells);
        if (layer->op == OP_SLOPES) rings += isth_slope_memory_size(grid.cells);
        scratch = most_of(scratch, layer->op == OP_CODE ? isth_pass_scratch_size(&layer->pass, grid.cells)
                                                        : convolution_scratch_size(&layer->convolution));
    }
    return rings + 2 * widest + scratch;
}

/* `parent` is the size of the coarser level's state. */
static uint64_t program_bytes(const Context *context, const Program *program, Grid grid, uint64_t parent) {
    const Layer *const end = program->layers + program->count;
    const uint64_t threads = tasks_at_once(context, clamp(grid.rows / 8, 1, MAX_STREAMS));
    uint64_t peak = parent;
    for (int stage = 0; program->count && stage <= end[-1].stage; stage++) {
        uint64_t whole = 0, lingering = 0; /* the stage before's are dropped only once this one's are made */
        int reads_parent = 0;
        for (const Layer *layer = program->layers; layer < end; layer++) {
            reads_parent |= layer->op == OP_UPSAMPLE && layer->stage >= stage;
            if (layer->stage > stage || layer->last_stage <= layer->stage) continue;
            if (layer->last_stage >= stage) whole += tensor_bytes(layer, grid.rows, grid.cells);
            if (layer->last_stage == stage - 1) lingering += tensor_bytes(layer, grid.rows, grid.cells);
        }
        const uint64_t workspaces = threads * workspace_bytes(program, stage, grid);
        peak = most_of(peak, (reads_parent ? parent : 0) + whole + most_of(lingering, workspaces));
    }
    return peak;
}

/* Four sets of marks, and the lists of runs for three lists of layers. */
static uint64_t blocks_bytes(Grid finest) {
    const uint64_t rows = (uint64_t)divide_up(finest.rows, BLOCK_SIDE / 4);
    const uint64_t columns = (uint64_t)divide_up(finest.cells, BLOCK_SIDE / 4);
    return rows * (4 * columns + 3 * ((columns + 4) * sizeof(Run) + 2 * sizeof(Run *)));
}

uint64_t isth_photo_memory(const Context *context, const IsthmusModel *model, const Picture *shape, int level,
                           int is_encoding) {
    const PhotoModel *photo = model->weights;
    uint64_t peak = planes_bytes(shape, LEVELS - 1), state = 0;
    for (int index = LEVELS - 1; index >= level; index--) {
        const Grid grid = grid_of(shape, index);
        const Program *program = photo->levels + index;
        /* The coarser planes go before the layers run. */
        uint64_t work =
            most_of(planes_bytes(shape, index + 1) + state, program_bytes(context, program, grid, state));
        if (is_encoding)
            work = most_of(work, planes_bytes(shape, index + 1) +
                                     program_bytes(context, photo->analysis + index, grid, 0));
        /* An encoder holds every finer level's planes from the start. */
        for (int held = is_encoding ? 0 : index; held <= index; held++) work += planes_bytes(shape, held);
        peak = most_of(peak, work);
        state = state_bytes(program, grid);
    }
    const Grid finest = grid_of(shape, 0), filtered = {2 * finest.rows, 2 * finest.cells};
    const int is_textured = has_texture(context, photo, shape);
    const uint64_t blocks = photo->skips || is_textured ? blocks_bytes(finest) : 0;
    if (is_encoding) {
        const uint64_t energies =
            is_textured ? (planes_bytes(shape, 0) + planes_bytes(shape, 1)) / 16 / (uint64_t)shape->channels
                        : 0;
        /* No step is finer for a deep picture, so its streams are no longer. */
        const uint64_t samples = picture_bytes(shape) / (uint64_t)sample_size(shape);
        return peak + blocks + energies + shades_memory(shape->maximum) +
               streams_memory(samples, SEGMENTS * MAX_STREAMS);
    }
    if (level) return peak + blocks;
    peak =
        most_of(peak, planes_bytes(shape, 0) + program_bytes(context, &photo->post_filter, filtered, state));
    const uint64_t luma = 16 * ((uint64_t)finest.rows + 1) * ((uint64_t)finest.cells + 1) * sizeof(uint16_t);
    if (is_textured) peak = most_of(peak, luma + program_bytes(context, &photo->texture, finest, 0));
    return peak + blocks;
}
