/* The layers that turn samples into activations, and activations into changes of samples.
 *
 * Samples lie in planes and activations in cells. The arithmetic is done on lines, one for each slot, which
 * vectorises; a transposition lies between those and the cells. */
#include <string.h>

#include "stage.h"

enum { DETAIL_SLOTS = CELL_SLOTS - LOW_SLOTS };

static void clear_absent_colours(const Stage *stage, int16_t *values, int width) {
    if (stage->planes.channels < 3)
        memset(values, 0, (size_t)stage_cells(stage) * (size_t)width * sizeof *values);
}

/* Subtracting the local mean here, in 32 bits, lets int16 hold the low band at any brightness. */
void contrast_row(const Stage *stage, int shift, int y, int16_t *output, void *scratch) {
    const int cells = stage_cells(stage);
    const int neighbours[3] = {y > 0 ? y - 1 : y, y, y + 1 < stage_rows(stage) ? y + 1 : y};
    uint32_t *sums = scratch;
    int16_t *lines = (int16_t *)(sums + cells + 2);
    clear_absent_colours(stage, lines, LOW_SLOTS);
    for (int colour = 0; colour < stage->planes.channels; colour++) {
        const int32_t *rows[6];
        for (int i = 0; i < 6; i++)
            rows[i] = slot_row(&stage->planes, stage->side, i % 2 * 6 + colour, neighbours[i / 2]);
        stage->kernels->contrast(lines + colour * cells, 3 * cells, rows, sums, cells, shift);
    }
    stage->kernels->transpose(output, LOW_SLOTS, lines, cells, LOW_SLOTS, cells);
}

/* A cell's mean colour in units of 128 pixel values, and the step. */
void tone_row(const Stage *stage, int shift, int y, int16_t *output) {
    const ptrdiff_t cells = stage_cells(stage);
    const int mantissa = 256 + (stage->step & 255), bits = 19 + shift - (stage->step >> 8);
    clear_absent_colours(stage, output, 4);
    for (int colour = 0; colour < stage->planes.channels; colour++) {
        const int32_t *top = slot_row(&stage->planes, stage->side, colour, y);
        const int32_t *bottom = slot_row(&stage->planes, stage->side, 6 + colour, y);
        for (ptrdiff_t x = 0; x < cells; x++) {
            const int64_t sum = (int64_t)top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1];
            output[4 * x + colour] = saturate(round_shift((int32_t)(sum * mantissa >> (bits - 1)), 1));
        }
    }
    for (ptrdiff_t x = 0; x < cells; x++) output[4 * x + 3] = saturate(stage->step_feature);
}

/* A slot and the one 3 after it lie side by side in the planes, so these loops take them together. */
void details_row(const Stage *stage, int shift, int y, int16_t *output, void *scratch) {
    const int cells = stage_cells(stage);
    int16_t *lines = scratch;
    clear_absent_colours(stage, lines, DETAIL_SLOTS);
    for (int first = 0; first < DETAIL_SLOTS; first += 6)
        for (int slot = first; slot < first + stage->planes.channels; slot++)
            stage->kernels->split(lines + slot * cells, lines + (slot + 3) * cells,
                                  slot_row(&stage->planes, 4, LOW_SLOTS + slot, y), cells, shift);
    stage->kernels->transpose(output, DETAIL_SLOTS, lines, cells, DETAIL_SLOTS, cells);
}

void adjust_row(const Stage *stage, int y, const int16_t *change, int stride, void *scratch) {
    const int cells = stage_cells(stage);
    int16_t *lines = scratch;
    stage->kernels->transpose(lines, cells, change, stride, cells, CELL_SLOTS);
    for (int first = 0; first < CELL_SLOTS; first += 6)
        for (int slot = first; slot < first + stage->planes.channels; slot++)
            stage->kernels->add_change(slot_row(&stage->planes, 4, slot, y), lines + slot * cells,
                                       lines + (slot + 3) * cells, cells, stage->change_limit);
}

/* The planes stay as they are: other threads are still reading these rows. */
void emit_row(const Stage *stage, int y, const int16_t *change, int stride, void *scratch) {
    const Planes *planes = &stage->planes, copy = {scratch, planes->channels, 1, planes->width};
    const int cells = stage_cells(stage);
    int16_t *lines = (int16_t *)plane_row(&copy, planes->channels, 0);
    stage->kernels->transpose(lines, cells, change, stride, cells, LOW_SLOTS);
    for (int half = 0; half < 2 && 2 * y + half < stage->pixels.height; half++) {
        for (int colour = 0; colour < planes->channels; colour++) {
            int32_t *samples = plane_row(&copy, colour, 0);
            const int16_t *line = lines + (6 * half + colour) * cells;
            memcpy(samples, plane_row(planes, colour, 2 * y + half), (size_t)planes->width * sizeof *samples);
            stage->kernels->add_change(samples, line, line + 3 * cells, cells, stage->change_limit);
        }
        const ptrdiff_t width = stage->pixels.width;
        const Pixels pixels = {stage->pixels.bytes + (2 * y + half) * width * planes->channels, 1,
                               (int)width};
        planes_to_pixels(stage->kernels, &copy, &pixels, stage->colour, stage->step, 0);
    }
}
