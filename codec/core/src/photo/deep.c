#include "photo/deep.h"

enum { SHADE_BITS = 8, MIDDLE_SHADE = 128 << SHADE_BITS, WHITE_SHADE = 255 << SHADE_BITS };

static const uint64_t WHITE_SQUARED = (uint64_t)WHITE_SHADE * WHITE_SHADE;

const uint16_t *isth_new_shades(const Context *context, int maximum, int is_linear) {
    const uint64_t white = (uint64_t)maximum;
    uint16_t *shades = isth_allocate(context, white + 1, sizeof *shades);
    uint64_t root = 0; /* the nearest whole number to the square root, which only rises */
    for (uint64_t value = 0; shades && value <= white; value++) {
        while (is_linear && (2 * root + 1) * (2 * root + 1) * white <= 4 * value * WHITE_SQUARED) root++;
        shades[value] = (uint16_t)(is_linear ? root : (value * WHITE_SHADE + white / 2) / white);
    }
    return shades;
}

/* An 8-bit picture that was scaled to 16 bits gets exactly the samples that it had. */
void isth_deep_row_to_samples(const Picture *picture, int y, const uint16_t *shades, Colour factors,
                              const Planes *planes) {
    const uint16_t *pixels = picture_row(picture, y);
    const ptrdiff_t width = picture->width, channels = picture->channels;
    const ptrdiff_t next_colour = planes->channels > 1; /* grey stands for three equal colours */
    for (int plane = 0; plane < planes->channels; plane++) {
        int32_t *samples = plane_row(planes, plane, y);
        for (ptrdiff_t x = 0; x < width; x++) {
            int64_t sum = 1 << (TO_SAMPLE_BITS + SHADE_BITS - 1);
            for (int colour = 0; colour < 3; colour++) {
                const int shade = shades[pixels[x * channels + colour * next_colour]];
                sum += (int64_t)factors.factors[3 * plane + colour] * (shade - MIDDLE_SHADE);
            }
            samples[x] = (int32_t)(sum >> (TO_SAMPLE_BITS + SHADE_BITS));
        }
    }
}

static uint16_t value_of(uint32_t shade, uint32_t maximum, int is_linear) {
    if (is_linear) return (uint16_t)(((uint64_t)shade * shade * maximum + WHITE_SQUARED / 2) / WHITE_SQUARED);
    return (uint16_t)((shade * maximum + WHITE_SHADE / 2) / WHITE_SHADE);
}

/* `channels` is a constant wherever this is inlined, so that the loop vectorises. */
ALWAYS_INLINE void to_shades(uint16_t *RESTRICT shades, const int32_t *samples, ptrdiff_t plane_size,
                             ptrdiff_t width, const int channels, const Step *step, int level) {
    const Colour to_pixels = step->to_pixels;
    const int shift = 20 - SHADE_BITS - step->octave;
    for (ptrdiff_t x = 0; x < width; x++)
        for (int colour = 0; colour < channels; colour++) {
            int32_t sum = 0;
            for (int plane = 0; plane < channels; plane++) {
                /* As in the 8-bit kernel, 2^17 times a factor below 2^14 fits 31 bits. */
                const int32_t sample = clamp(samples[plane * plane_size + x] >> level, -(1 << 17), 1 << 17);
                sum += sample * to_pixels.factors[3 * plane + colour] >> 2;
            }
            shades[x * channels + colour] =
                (uint16_t)clamp(round_shift(sum, shift) + MIDDLE_SHADE, 0, WHITE_SHADE);
        }
}

void isth_row_to_deep_pixels(const Planes *planes, int row, const Step *step, int level,
                             const Picture *picture, int y) {
    uint16_t *pixels = picture_row(picture, y);
    const int32_t *samples = plane_row(planes, 0, row);
    if (planes->channels == 1)
        to_shades(pixels, samples, plane_size(planes), picture->width, 1, step, level);
    else
        to_shades(pixels, samples, plane_size(planes), picture->width, 3, step, level);
    const ptrdiff_t count = (ptrdiff_t)picture->width * planes->channels;
    const uint32_t maximum = (uint32_t)picture->maximum;
    const int is_linear = step->is_linear;
    for (ptrdiff_t i = 0; i < count; i++) pixels[i] = value_of(pixels[i], maximum, is_linear);
}
