/* Pixels to samples and back: the model's colour space, divided by the step. */
#include "planes.h"

void pixels_to_planes(const Kernels *kernels, const Pixels *pixels, const Planes *planes, Colour colour,
                      int first, int last) {
    for (int y = first; y < last; y++)
        kernels->to_samples(plane_row(planes, 0, y), plane_size(planes),
                            pixels->bytes + (ptrdiff_t)y * pixels->width * planes->channels, pixels->width,
                            planes->channels, colour.factors);
}

void planes_to_pixels(const Kernels *kernels, const Planes *planes, const Pixels *pixels, Colour colour,
                      int step, int gain_bits) {
    for (int y = 0; y < pixels->height; y++)
        kernels->to_pixels(pixels->bytes + (ptrdiff_t)y * pixels->width * planes->channels,
                           plane_row(planes, 0, y), plane_size(planes), pixels->width, planes->channels,
                           colour.factors, gain_bits, 20 - (step >> 8));
}
