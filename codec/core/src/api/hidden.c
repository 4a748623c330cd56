#include "api/hidden.h"

#include <string.h>

static uint8_t *pixel_in(const Picture *picture, int x, int y) {
    return (uint8_t *)picture_row(picture, y) + (ptrdiff_t)x * picture->channels;
}

Hidden isth_survey_hidden(const Picture *picture) {
    const int colours = picture->channels - 1;
    Hidden hidden = {.is_one_colour = 1};
    for (int y = 0; y < picture->height; y++)
        for (int x = 0; x < picture->width; x++) {
            const uint8_t *pixel = pixel_in(picture, x, y);
            if (pixel[colours]) continue;
            if (!hidden.count++) memcpy(hidden.colour, pixel, (size_t)colours);
            for (int i = 0; i < colours; i++) hidden.is_one_colour &= pixel[i] == hidden.colour[i];
        }
    return hidden;
}

static int copy_picture(const Context *context, const Picture *from, Picture *to) {
    *to = picture_of(from->width, from->height, from->channels, from->maximum);
    if (!isth_allocate_picture(context, to)) return 0;
    for (int y = 0; y < to->height; y++) memcpy(picture_row(to, y), picture_row(from, y), (size_t)to->stride);
    return 1;
}

/* Each pixel of `half` is the mean of four, weighted by alpha; it is hidden only if they all are. */
static void halve(const Picture *picture, const Picture *half) {
    const int colours = picture->channels - 1;
    for (int y = 0; y < half->height; y++)
        for (int x = 0; x < half->width; x++) {
            int sums[3] = {0}, weight = 0;
            for (int corner = 0; corner < 4; corner++) {
                const uint8_t *pixel = pixel_in(picture, smaller(2 * x + corner % 2, picture->width - 1),
                                                smaller(2 * y + corner / 2, picture->height - 1));
                for (int i = 0; i < colours; i++) sums[i] += pixel[i] * pixel[colours];
                weight += pixel[colours];
            }
            uint8_t *mean = pixel_in(half, x, y);
            for (int i = 0; i < colours; i++)
                mean[i] = (uint8_t)(weight ? (sums[i] + weight / 2) / weight : 0);
            mean[colours] = (uint8_t)divide_up(weight, 4);
        }
}

/* Fills a picture of half the size, and enlarges that into this one's hidden pixels. */
static int fill(const Context *context, const Picture *picture) {
    const int colours = picture->channels - 1;
    if (picture->width == 1 && picture->height == 1) return 1;
    Picture half =
        picture_of(divide_up(picture->width, 2), divide_up(picture->height, 2), picture->channels, 255);
    if (!isth_allocate_picture(context, &half)) return 0;
    halve(picture, &half);
    if (!fill(context, &half)) return 0;
    for (int y = 0; y < picture->height; y++)
        for (int x = 0; x < picture->width; x++) {
            uint8_t *pixel = pixel_in(picture, x, y);
            if (pixel[colours]) continue;
            const int far_x = clamp(x / 2 + x % 2 * 2 - 1, 0, half.width - 1);
            const int far_y = clamp(y / 2 + y % 2 * 2 - 1, 0, half.height - 1);
            const uint8_t *own = pixel_in(&half, x / 2, y / 2), *beside = pixel_in(&half, far_x, y / 2);
            const uint8_t *over = pixel_in(&half, x / 2, far_y), *corner = pixel_in(&half, far_x, far_y);
            for (int i = 0; i < colours; i++)
                pixel[i] = (uint8_t)((9 * own[i] + 3 * (beside[i] + over[i]) + corner[i] + 8) >> 4);
        }
    release(context, half.samples);
    return 1;
}

int isth_fill_hidden(const Context *context, const Picture *picture, Picture *filled) {
    return copy_picture(context, picture, filled) && fill(context, filled);
}

int isth_clear_hidden(const Context *context, const Picture *picture, Picture *cleared) {
    if (!copy_picture(context, picture, cleared)) return 0;
    const int channels = cleared->channels;
    for (int y = 0; y < cleared->height; y++) {
        void *row = picture_row(cleared, y);
        for (ptrdiff_t at = 0; at < (ptrdiff_t)cleared->width * channels; at += channels)
            for (int i = 0; i < channels - 1 && !sample_at(cleared, row, at + channels - 1); i++)
                set_sample(cleared, row, at + i, 0);
    }
    return 1;
}
