/* The layers that turn samples into activations, and activations into changes of samples.
 *
 * Samples lie in planes and activations in cells. The arithmetic is done on lines, one for each slot, which
 * vectorises; a transposition lies between those and the cells. */
#include <string.h>

#include "photo/stage.h"

static void clear_absent_colours(const Level *level, int cells, int16_t *values, int width) {
    if (level->planes.channels < 3) memset(values, 0, (size_t)cells * (size_t)width * sizeof *values);
}

static int32_t *slot_run(const Level *level, int slot, int y, Run run) {
    return slot_row(&level->planes, level->side, slot, y) + 2 * run.first;
}

/* Subtracting the local mean here, in 32 bits, lets int16 hold the low band at any brightness. */
void isth_contrast_row(const Level *level, int shift, int y, Run run, int16_t *output, void *scratch) {
    /* The kernel repeats its ends, which is right only at the picture's edges. */
    const int before = run.first > 0, after = run.first + run.count < level_cells(level);
    const int cells = before + run.count + after;
    const int neighbours[3] = {y > 0 ? y - 1 : y, y, y + 1 < level_rows(level) ? y + 1 : y};
    uint32_t *sums = scratch;
    int16_t *lines = (int16_t *)(sums + 3 * cells + 2);
    clear_absent_colours(level, cells, lines, LOW_SLOTS);
    for (int colour = 0; colour < level->planes.channels; colour++) {
        const int32_t *rows[6];
        for (int i = 0; i < 6; i++)
            rows[i] = slot_run(level, i % 2 * 6 + colour, neighbours[i / 2], run) - 2 * before;
        level->kernels->contrast(lines + colour * cells, 3 * cells, rows, sums, cells, shift);
    }
    level->kernels->transpose(output, LOW_SLOTS, lines + before, cells, LOW_SLOTS, run.count);
}

/* A cell's mean colour in units of 128 pixel values, and the step. */
void isth_tone_row(const Level *level, int shift, int y, Run run, int16_t *output) {
    const ptrdiff_t cells = run.count;
    const int mantissa = level->step.mantissa, bits = 19 + shift - level->step.octave;
    clear_absent_colours(level, run.count, output, 4);
    for (int colour = 0; colour < level->planes.channels; colour++) {
        const int32_t *top = slot_run(level, colour, y, run), *bottom = slot_run(level, 6 + colour, y, run);
        for (ptrdiff_t x = 0; x < cells; x++) {
            const int64_t sum = (int64_t)top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1];
            output[4 * x + colour] = saturate(round_shift((int32_t)(sum * mantissa >> (bits - 1)), 1));
        }
    }
    for (ptrdiff_t x = 0; x < cells; x++) output[4 * x + 3] = saturate(level->step.feature);
}

/* A slot and the one 3 after it lie side by side in the planes, so these loops take them together. */
void isth_details_row(const Level *level, int shift, int y, Run run, int16_t *output, void *scratch) {
    const int cells = run.count;
    int16_t *lines = scratch;
    clear_absent_colours(level, cells, lines, DETAIL_SLOTS);
    for (int first = 0; first < DETAIL_SLOTS; first += 6)
        for (int slot = first; slot < first + level->planes.channels; slot++)
            level->kernels->split(lines + slot * cells, lines + (slot + 3) * cells,
                                  slot_run(level, LOW_SLOTS + slot, y, run), cells, shift);
    level->kernels->transpose(output, DETAIL_SLOTS, lines, cells, DETAIL_SLOTS, cells);
}

void isth_adjust_row(const Level *level, int y, Run run, const int16_t *change, int stride, void *scratch) {
    const int cells = run.count;
    int16_t *lines = scratch;
    level->kernels->transpose(lines, cells, change, stride, cells, CELL_SLOTS);
    for (int first = 0; first < CELL_SLOTS; first += 6)
        for (int slot = first; slot < first + level->planes.channels; slot++)
            level->kernels->add_change(slot_run(level, slot, y, run), lines + slot * cells,
                                       lines + (slot + 3) * cells, cells, level->step.change_limit);
}

/* The planes stay as they are: other threads are still reading these rows. */
void isth_emit_row(const Level *level, int y, const Run *runs, const int16_t *change, int stride,
                   void *scratch) {
    const Planes *planes = &level->planes, copy = {scratch, planes->channels, 1, planes->width};
    const int cells = level_cells(level);
    int16_t *lines = (int16_t *)plane_row(&copy, planes->channels, 0);
    EACH_RUN(run, runs)
    level->kernels->transpose(lines + run->first, cells, change + run->first * stride, stride, run->count,
                              LOW_SLOTS);
    for (int row = 2 * y; row < smaller(2 * y + 2, level->pixels->height); row++) {
        for (int colour = 0; runs->count && colour < planes->channels; colour++) {
            int32_t *samples = plane_row(&copy, colour, 0);
            const int16_t *even = lines + (6 * (row % 2) + colour) * cells, *odd = even + 3 * cells;
            memcpy(samples, plane_row(planes, colour, row), (size_t)planes->width * sizeof *samples);
            EACH_RUN(run, runs)
            level->kernels->add_change(samples + 2 * run->first, even + run->first, odd + run->first,
                                       run->count, level->step.change_limit);
        }
        isth_row_to_pixels(level->kernels, runs->count ? &copy : planes, runs->count ? 0 : row, &level->step,
                           0, level->pixels, row);
    }
}
