/* A model's colour space at one step (docs/photo-coding.md, sections 1 and 2). */
#include "photo/deep.h"

enum { AXIS_BITS = 16 };

static int64_t magnitude(int64_t x) { return x < 0 ? -x : x; }

/* Returns the determinant. Entries below 2^16 keep it inside 51 bits. */
static int64_t cofactors_of(Colour matrix, int64_t cofactors[9]) {
    for (int row = 0; row < 3; row++)
        for (int i = 0; i < 3; i++) {
            const int32_t *p = matrix.factors + (row + 1) % 3 * 3, *q = matrix.factors + (row + 2) % 3 * 3;
            cofactors[3 * row + i] =
                (int64_t)p[(i + 1) % 3] * q[(i + 2) % 3] - (int64_t)p[(i + 2) % 3] * q[(i + 1) % 3];
        }
    return matrix.factors[0] * cofactors[0] + matrix.factors[1] * cofactors[1] +
           matrix.factors[2] * cofactors[2];
}

int isth_axes_are_usable(Colour axes) {
    for (int i = 0; i < 9; i++)
        if (magnitude(axes.factors[i]) >> AXIS_BITS) return 0;
    int64_t cofactors[9];
    const int64_t determinant = cofactors_of(axes, cofactors);
    for (const int64_t *row = cofactors; row < cofactors + 9; row += 3) {
        const int64_t sum = magnitude(row[0]) + magnitude(row[1]) + magnitude(row[2]);
        if (!sum || sum << AXIS_BITS > 3 * magnitude(determinant)) return 0;
    }
    return axes.factors[0] == axes.factors[1] && axes.factors[0] == axes.factors[2];
}

Step isth_step(Colour axes, int code) {
    Step step = {.mantissa = 256 + (code & 255), .octave = code >> 8};
    step.size = step.mantissa << step.octave;
    step.feature = (int)floor_divide(clamp(code, 384, 2112) - 1344, 3);
    /* A step and a half, fading below a step of 8: near-lossless files then hardly depend on the networks'
     * manners, whatever the content. */
    step.change_limit = (3 << (ACTIVATION_BITS - 1)) * smaller(step.size, 8 << STEP_BITS) >> (STEP_BITS + 3);
    for (int i = 0; i < 9; i++) step.to_pixels.factors[i] = round_shift(step.mantissa * axes.factors[i], 11);
    return step;
}

Colour isth_to_sample_factors(const Step *step) {
    int64_t cofactors[9];
    const int64_t determinant = cofactors_of(step->to_pixels, cofactors);
    Colour inverse;
    for (int i = 0; i < 9; i++) {
        const int64_t above = cofactors[i] * (determinant < 0 ? -1 : 1) * (1 << 17);
        const int64_t doubled =
            scaled_quotient(above, 6 + TO_SAMPLE_BITS - step->octave, magnitude(determinant));
        inverse.factors[i] = (int32_t)((doubled + 1) >> 1);
    }
    return inverse;
}

void isth_row_to_pixels(const Kernels *kernels, const Planes *planes, int row, const Step *step, int level,
                        const IsthmusPicture *picture, int y) {
    if (picture->maximum > 255)
        isth_row_to_deep_pixels(planes, row, step, level, picture, y);
    else
        kernels->to_pixels(picture_row(picture, y), plane_row(planes, 0, row), plane_size(planes),
                           picture->width, planes->channels, step->to_pixels.factors, level,
                           20 - step->octave);
}
