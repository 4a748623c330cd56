/* Pixels to samples and back: the model's colour space, divided by the step. */
#include "planes.h"

enum { TO_SAMPLE_BITS = 12 };

static inline int32_t to_sample(const int32_t *factors, int32_t red, int32_t green, int32_t blue) {
    const uint32_t sum = (uint32_t)factors[0] * (uint32_t)red + (uint32_t)factors[1] * (uint32_t)green +
                         (uint32_t)factors[2] * (uint32_t)blue;
    return round_shift((int32_t)sum, TO_SAMPLE_BITS);
}

void pixels_to_planes(const Pixels *pixels, const Planes *planes, Colour colour, int first, int last) {
    const int32_t *factors = colour.factors;
    const ptrdiff_t plane = plane_size(planes), width = pixels->width;
    for (int y = first; y < last; y++) {
        const uint8_t *RESTRICT from = pixels->bytes + y * width * planes->channels;
        int32_t *RESTRICT to = plane_row(planes, 0, y);
        if (planes->channels == 1) {
            for (ptrdiff_t x = 0; x < width; x++)
                to[x] = to_sample(factors, from[x] - 128, from[x] - 128, from[x] - 128);
            continue;
        }
        for (ptrdiff_t x = 0; x < width; x++) {
            const int32_t red = from[3 * x] - 128, green = from[3 * x + 1] - 128,
                          blue = from[3 * x + 2] - 128;
            for (int i = 0; i < 3; i++) to[i * plane + x] = to_sample(factors + 3 * i, red, green, blue);
        }
    }
}

void planes_to_pixels(const Kernels *kernels, const Planes *planes, const Pixels *pixels, Colour colour,
                      int step, int gain_bits) {
    for (int y = 0; y < pixels->height; y++)
        kernels->to_pixels(pixels->bytes + (ptrdiff_t)y * pixels->width * planes->channels,
                           plane_row(planes, 0, y), plane_size(planes), pixels->width, planes->channels,
                           colour.factors, gain_bits, 20 - (step >> 8));
}
