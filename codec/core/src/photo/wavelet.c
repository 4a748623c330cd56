/* CDF 9/7 by lifting, mirrored about the first and last sample. */
#include <stdlib.h>
#include <string.h>

#include "photo/planes.h"

/* Lifts 0 and 2 change the odd samples, 1 and 3 the even ones. */
static const int32_t LIFTS[4] = {-25987, -868, 14466, 7266};

/* Near-orthonormal bands: both directions' gains at once, which cancel in the two mixed bands. */
enum { GAIN = 21653, INVERSE_GAIN = 12397 };

void isth_wavelet_columns(const Kernels *kernels, const Planes *planes, int inverse, int first, int last) {
    const int height = planes->height;
    for (int channel = 0; channel < planes->channels; channel++)
        /* Each lift runs one row behind the one before, so all four share one sweep through the cache. */
        for (int front = !inverse; front < height + 3; front += 2)
            for (int lag = 0; lag < 4; lag++) {
                const int y = front - lag;
                if (y < 0 || y >= height) continue;
                kernels->lift(plane_row(planes, channel, y) + first,
                              plane_row(planes, channel, abs(y - 1)) + first,
                              plane_row(planes, channel, y + 1 < height ? y + 1 : y - 1) + first,
                              last - first, LIFTS[inverse ? 3 - lag : lag], inverse ? -1 : 1);
            }
}

static void lift_halves(const Kernels *kernels, int32_t *even, int32_t *odd, int half, int index, int sign) {
    if (index % 2 == 0) {
        kernels->lift(odd, even, even + 1, half - 1, LIFTS[index], sign);
        kernels->lift(odd + half - 1, even + half - 1, even + half - 1, 1, LIFTS[index], sign);
    } else {
        kernels->lift(even, odd, odd, 1, LIFTS[index], sign);
        kernels->lift(even + 1, odd, odd + 1, half - 1, LIFTS[index], sign);
    }
}

static void transform_row(const Kernels *kernels, int32_t *RESTRICT row, int32_t *RESTRICT copy, int half,
                          int is_high, int inverse) {
    const size_t size = 2 * (size_t)half * sizeof *row;
    const int32_t gain = is_high == inverse ? GAIN : INVERSE_GAIN;
    if (inverse) {
        kernels->rescale(row + is_high * half, half, gain);
        for (int index = 3; index >= 0; index--) lift_halves(kernels, row, row + half, half, index, -1);
        memcpy(copy, row, size);
        for (ptrdiff_t x = 0; x < half; x++) row[2 * x] = copy[x], row[2 * x + 1] = copy[half + x];
    } else {
        memcpy(copy, row, size);
        for (ptrdiff_t x = 0; x < half; x++) row[x] = copy[2 * x], row[half + x] = copy[2 * x + 1];
        for (int index = 0; index < 4; index++) lift_halves(kernels, row, row + half, half, index, 1);
        kernels->rescale(row + is_high * half, half, gain);
    }
}

int isth_wavelet_rows(const Context *context, const Planes *planes, int inverse, int first, int last) {
    int32_t *copy = isth_allocate(context, (uint64_t)planes->width, sizeof *copy);
    if (!copy) return 0;
    for (int channel = 0; channel < planes->channels; channel++)
        for (int y = first; y < last; y++)
            transform_row(context->kernels, plane_row(planes, channel, y), copy, planes->width / 2, y & 1,
                          inverse != 0);
    return 1;
}
