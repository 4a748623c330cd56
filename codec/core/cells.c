/* The layers that turn samples into activations, and activations into changes of samples. */
#include <string.h>

#include "stage.h"

enum { DETAIL_SLOTS = CELL_SLOTS - LOW_SLOTS, TO_ACTIVATION = SAMPLE_BITS - ACTIVATION_BITS };

static void clear_absent_colours(const Stage *stage, int16_t *output, int width) {
    if (stage->planes.channels < 3)
        memset(output, 0, (size_t)stage_cells(stage) * (size_t)width * sizeof *output);
}

/* Subtracting the local mean here, in 32 bits, lets int16 hold the low band at any brightness. */
void contrast_row(const Stage *stage, int shift, int y, int16_t *RESTRICT output, int32_t *scratch) {
    const ptrdiff_t cells = stage_cells(stage);
    const int neighbours[3] = {y > 0 ? y - 1 : y, y, y + 1 < stage_rows(stage) ? y + 1 : y};
    uint32_t *RESTRICT columns = (uint32_t *)scratch, *RESTRICT sums = columns + 2 * cells + 4;
    int16_t *RESTRICT line = (int16_t *)(sums + 2 * cells);
    clear_absent_colours(stage, output, LOW_SLOTS);
    for (int colour = 0; colour < stage->planes.channels; colour++) {
        const int32_t *rows[6];
        for (int i = 0; i < 6; i++)
            rows[i] = slot_row(&stage->planes, stage->side, i % 2 * 6 + colour, neighbours[i / 2]);
        for (ptrdiff_t x = 0; x < 2 * cells; x++)
            columns[2 + x] = (uint32_t)rows[0][x] + (uint32_t)rows[1][x] + (uint32_t)rows[2][x] +
                             (uint32_t)rows[3][x] + (uint32_t)rows[4][x] + (uint32_t)rows[5][x];
        for (int i = 0; i < 2; i++)
            columns[i] = columns[2 + i], columns[2 * cells + 2 + i] = columns[2 * cells + i];
        for (ptrdiff_t x = 0; x < 2 * cells; x += 2)
            sums[x] = sums[x + 1] = columns[x] + columns[x + 1] + columns[x + 2] + columns[x + 3] +
                                    columns[x + 4] + columns[x + 5];
        for (int half = 0; half < 2; half++) {
            stage->kernels->contrast(line, rows[2 + half], sums, (int)(2 * cells), shift);
            int16_t *to = output + 6 * half + colour;
            for (ptrdiff_t x = 0; x < cells; x++)
                to[x * LOW_SLOTS] = line[2 * x], to[x * LOW_SLOTS + 3] = line[2 * x + 1];
        }
    }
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

void details_row(const Stage *stage, int shift, int y, int16_t *output) {
    const ptrdiff_t cells = stage_cells(stage);
    clear_absent_colours(stage, output, DETAIL_SLOTS);
    for (int slot = 0; slot < DETAIL_SLOTS; slot++) {
        const int32_t *samples = slot_row(&stage->planes, 4, LOW_SLOTS + slot, y);
        for (ptrdiff_t x = 0; samples && x < cells; x++)
            output[x * DETAIL_SLOTS + slot] = saturate(round_shift(samples[2 * x], shift + TO_ACTIVATION));
    }
}

/* A slot and the one to its right together, as they lie side by side in the planes. */
static void add_change(int32_t *to, const int32_t *from, const int16_t *change, ptrdiff_t stride,
                       ptrdiff_t cells, int32_t limit) {
    for (ptrdiff_t x = 0; x < cells; x++, change += stride) {
        to[2 * x] = wrapping_add(from[2 * x], clamp(change[0], -limit, limit) * (1 << TO_ACTIVATION));
        to[2 * x + 1] = wrapping_add(from[2 * x + 1], clamp(change[3], -limit, limit) * (1 << TO_ACTIVATION));
    }
}

void adjust_row(const Stage *stage, int y, const int16_t *change, int stride) {
    for (int slot = 0; slot < CELL_SLOTS; slot += 6)
        for (int colour = 0; colour < stage->planes.channels; colour++) {
            int32_t *samples = slot_row(&stage->planes, 4, slot + colour, y);
            add_change(samples, samples, change + slot + colour, stride, stage_cells(stage),
                       stage->change_limit);
        }
}

/* The planes stay as they are: other threads are still reading these rows. */
void emit_row(const Stage *stage, int y, const int16_t *change, int stride, int32_t *scratch) {
    const Planes *planes = &stage->planes, line = {scratch, planes->channels, 1, planes->width};
    for (int half = 0; half < 2 && 2 * y + half < stage->pixels.height; half++) {
        for (int colour = 0; colour < planes->channels; colour++)
            add_change(plane_row(&line, colour, 0), plane_row(planes, colour, 2 * y + half),
                       change + 6 * half + colour, stride, stage_cells(stage), stage->change_limit);
        const ptrdiff_t width = stage->pixels.width;
        const Pixels pixels = {stage->pixels.bytes + (2 * y + half) * width * planes->channels, 1,
                               (int)width};
        planes_to_pixels(stage->kernels, &line, &pixels, stage->step, 0, 0, 1);
    }
}
