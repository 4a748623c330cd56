/* Pixels to samples and back: an orthonormal opponent colour space, divided by the step. */
#include "planes.h"

enum { TO_SAMPLE_BITS = 12 };

Colour colour_for(int step) {
    static const int32_t squared_norms[3] = {3, 2, 6}, inverse_norms[3] = {37837, 46341, 26755}; /* Q16 */
    const int octave = step >> 8;
    Colour colour = {.shift = 20 - octave};
    for (int channel = 0; channel < 3; channel++) {
        colour.to_pixels[channel] = round_shift((256 + (step & 255)) * inverse_norms[channel], 11);
        /* The inverse of the rounded factor, so that its rounding error cancels. */
        const int64_t divisor = (int64_t)colour.to_pixels[channel] * squared_norms[channel];
        const int64_t one = (int64_t)1 << (colour.shift + 2 + TO_SAMPLE_BITS);
        colour.to_samples[channel] = (int32_t)((one + divisor / 2) / divisor);
    }
    return colour;
}

void pixels_to_planes(const Pixels *pixels, const Planes *planes, int step, int first, int last) {
    const Colour colour = colour_for(step);
    const int32_t *factors = colour.to_samples; /* below 2^21, and the sums below 2^9 */
    const ptrdiff_t plane = plane_size(planes), width = pixels->width;
    for (int y = first; y < last; y++) {
        const uint8_t *RESTRICT from = pixels->bytes + y * width * planes->channels;
        int32_t *RESTRICT to = plane_row(planes, 0, y);
        if (planes->channels == 1) {
            for (ptrdiff_t x = 0; x < width; x++)
                to[x] = round_shift((3 * from[x] - 384) * factors[0], TO_SAMPLE_BITS);
            continue;
        }
        for (ptrdiff_t x = 0; x < width; x++) {
            const int32_t red = from[3 * x], green = from[3 * x + 1], blue = from[3 * x + 2];
            to[x] = round_shift((red + green + blue - 384) * factors[0], TO_SAMPLE_BITS);
            to[plane + x] = round_shift((red - blue) * factors[1], TO_SAMPLE_BITS);
            to[2 * plane + x] = round_shift((red - 2 * green + blue) * factors[2], TO_SAMPLE_BITS);
        }
    }
}

void planes_to_pixels(const Kernels *kernels, const Planes *planes, const Pixels *pixels, int step,
                      int gain_bits, int first, int last) {
    const Colour colour = colour_for(step);
    for (int y = first; y < last; y++)
        kernels->to_pixels(pixels->bytes + (ptrdiff_t)y * pixels->width * planes->channels,
                           plane_row(planes, 0, y), plane_size(planes), pixels->width, planes->channels,
                           colour.to_pixels, gain_bits, colour.shift);
}
