#include "photo/texture.h"

#include <string.h>

#include "base/checksums.h"
#include "photo/texture_map.h"

enum { MARGIN = 2, BLOCK_CELLS = BLOCK_SIDE / 4 };

typedef enum { FINE_LOSS, COARSE_LOSS, AMPLITUDE, GAIN, QUANTITIES } Quantity;

struct Texture {
    uint16_t *luma; /* at the first pixel, with the edges repeated to whole cells and a margin */
    ptrdiff_t stride;
    uint32_t seed;
    int16_t by_mark[QUANTITIES][256];
};

static void tabulate(Texture *texture) {
    static const int THIRDS[3] = {8, 10, 13}; /* of an octave */
    for (int mark = 0; mark < 256; mark++) {
        const int fine = loss_in(mark, 0), coarse = loss_in(mark, 1), sum = fine + coarse;
        const int amplitude = sum ? THIRDS[sum % 3] << sum / 3 : 0;
        texture->by_mark[FINE_LOSS][mark] = (int16_t)(32 * fine - 128);
        texture->by_mark[COARSE_LOSS][mark] = (int16_t)(32 * coarse - 128);
        texture->by_mark[AMPLITUDE][mark] = (int16_t)amplitude;
        texture->by_mark[GAIN][mark] = (int16_t)((1 << 20) / (48 + 2 * amplitude));
    }
}

/* A quantity for each cell of a run, taken linearly between the centres of the blocks around. */
static void interpolate(const Level *level, Quantity quantity, int y, Run run, int16_t *RESTRICT values) {
    enum { SPAN = 2 * BLOCK_CELLS };
    const Blocks *map = &level->blocks;
    const int16_t *table = level->texture->by_mark[quantity];
    const int down = (2 * y + 1 + BLOCK_CELLS) % SPAN, below = (2 * y + 1 + BLOCK_CELLS) / SPAN;
    const uint8_t *upper = block_row(map, larger(below - 1, 0));
    const uint8_t *lower = block_row(map, smaller(below, map->rows - 1));
    for (int x = 0; x < run.count; x += BLOCK_CELLS) {
        int32_t near[3];
        for (int i = 0; i < 3; i++) {
            const int column = clamp((run.first + x) / BLOCK_CELLS + i - 1, 0, map->columns - 1);
            near[i] = table[upper[column]] * (SPAN - down) + table[lower[column]] * down;
        }
        for (int i = 0; i < BLOCK_CELLS; i++) { /* whole blocks: the scratch has room */
            const int away = 2 * i + 1 - BLOCK_CELLS;
            const int32_t lean = away < 0 ? (near[1] - near[0]) * away : (near[2] - near[1]) * away;
            values[x + i] = (int16_t)round_shift(near[1] * SPAN + lean, 8);
        }
    }
}

static const uint16_t *luma_at(const Texture *texture, int y, Run run) {
    return texture->luma + 4 * (y * texture->stride + run.first);
}

void isth_luma_row(const Level *level, int y, Run run, int16_t *output, void *scratch) {
    int16_t *gains = scratch;
    interpolate(level, GAIN, y, run, gains);
    level->kernels->fine_luma(output, luma_at(level->texture, y, run), level->texture->stride, gains,
                              run.count, (uint16_t *)gains + run.count + BLOCK_CELLS);
}

void isth_hints_row(const Level *level, int y, Run run, int16_t *output, void *scratch) {
    const Texture *texture = level->texture;
    const uint8_t *marks = block_row(&level->blocks, y / BLOCK_CELLS) + run.first / BLOCK_CELLS;
    const uint16_t *luma = luma_at(texture, y, run) + texture->stride + 1;
    int16_t *fine = scratch, *coarse = fine + run.count + BLOCK_CELLS;
    interpolate(level, FINE_LOSS, y, run, fine);
    interpolate(level, COARSE_LOSS, y, run, coarse);
    for (ptrdiff_t x = 0; x < run.count; x++, output += HINT_CHANNELS) {
        output[0] = fine[x];
        output[1] = coarse[x];
        output[2] = texture->by_mark[FINE_LOSS][marks[x / BLOCK_CELLS]];
        output[3] = texture->by_mark[COARSE_LOSS][marks[x / BLOCK_CELLS]];
        output[4] = (int16_t)((luma[4 * x] >> 2) - 128);
        output[5] = (int16_t)level->step.feature;
    }
}

void isth_noise_row(const Level *level, int index, int y, Run run, int16_t *output) {
    enum { PAIRS = NOISE_CHANNELS / 2 };
    const uint32_t row_seed = scrambled(level->texture->seed + (uint32_t)(y * MAX_LAYERS + index));
    level->kernels->noise(output, run.count * PAIRS, row_seed + (uint32_t)(run.first * PAIRS));
}

void isth_draw_row(const Level *level, int y, Run run, const int16_t *change, void *scratch) {
    const Picture *picture = level->pixels;
    const ptrdiff_t left = 4 * run.first, length = 4 * run.count;
    int16_t *lines = scratch, *amplitudes = lines + 4 * length;
    interpolate(level, AMPLITUDE, y, run, amplitudes);
    level->kernels->amplify(lines, change, amplitudes, run.count);
    for (int row = 0; row < 4 && 4 * y + row < picture->height; row++)
        level->kernels->add_luma((uint8_t *)picture_row(picture, 4 * y + row) + left * picture->channels,
                                 lines + row * length, smaller((int)length, picture->width - (int)left),
                                 picture->channels);
}

/* Counts rows from the top of the margin. */
static int take_luma(const Context *context, const void *argument, int first, int last) {
    const Level *level = argument;
    const Picture *picture = level->pixels;
    for (int y = first - MARGIN; y < last - MARGIN; y++) {
        uint16_t *row = level->texture->luma + y * level->texture->stride;
        context->kernels->to_luma(row, picture_row(picture, clamp(y, 0, picture->height - 1)), picture->width,
                                  picture->channels);
        for (int x = -MARGIN; x < 0; x++) row[x] = row[0];
        for (int x = picture->width; x < level->planes.width + MARGIN; x++) row[x] = row[picture->width - 1];
    }
    return 1;
}

int isth_draw_texture(const Context *context, const Program *program, const Container *container,
                      const Step *step, const Picture *picture) {
    const int height = 4 * divide_up(picture->height, 4), width = 4 * divide_up(picture->width, 4);
    /* Each file has noise of its own, or that of successive generations would add up in step. */
    Texture texture = {.stride = width + 2 * MARGIN, .seed = isth_crc32(container->segments[0])};
    Level level = {.kernels = context->kernels,
                   .planes = {NULL, 1, height, width},
                   .side = 4,
                   .pieces = smaller(divide_up(height, 4 * BLOCK_SIDE), MAX_STREAMS),
                   .step = *step,
                   .pixels = picture,
                   .texture = &texture};
    if (!isth_read_texture_map(context, container, &level.blocks)) return 0;
    if (!level.blocks.marks) return 1;
    const int rows = height + 2 * MARGIN;
    texture.luma = isth_allocate(context, (uint64_t)rows, (size_t)texture.stride * sizeof *texture.luma);
    if (!texture.luma) return 0;
    texture.luma += MARGIN * texture.stride + MARGIN;
    tabulate(&texture);
    if (!isth_share(context, rows, level.pieces, take_luma, &level)) return 0;
    return isth_run_program(context, program, program->count, &level, &(Tensor){0});
}
