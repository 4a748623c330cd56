#include "api/hidden.h"

#include <string.h>

static int sample_in(const Picture *picture, int x, int y, int channel) {
    return sample_at(picture, picture_row(picture, y), (ptrdiff_t)x * picture->channels + channel);
}

static void set_sample_in(const Picture *picture, int x, int y, int channel, int value) {
    set_sample(picture, picture_row(picture, y), (ptrdiff_t)x * picture->channels + channel, value);
}

Hidden isth_survey_hidden(const Picture *picture) {
    const int colours = picture->channels - 1;
    Hidden hidden = {.is_one_colour = 1};
    for (int y = 0; y < picture->height; y++)
        for (int x = 0; x < picture->width; x++) {
            if (sample_in(picture, x, y, colours)) continue;
            for (int i = 0; i < colours; i++) {
                if (!hidden.count) hidden.colour[i] = sample_in(picture, x, y, i);
                hidden.is_one_colour &= sample_in(picture, x, y, i) == hidden.colour[i];
            }
            hidden.count++;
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
            int64_t sums[3] = {0};
            int weight = 0;
            for (int corner = 0; corner < 4; corner++) {
                const int column = smaller(2 * x + corner % 2, picture->width - 1);
                const int row = smaller(2 * y + corner / 2, picture->height - 1);
                const int alpha = sample_in(picture, column, row, colours);
                for (int i = 0; i < colours; i++)
                    sums[i] += (int64_t)sample_in(picture, column, row, i) * alpha;
                weight += alpha;
            }
            for (int i = 0; i < colours; i++)
                set_sample_in(half, x, y, i, weight ? (int)((sums[i] + weight / 2) / weight) : 0);
            set_sample_in(half, x, y, colours, divide_up(weight, 4));
        }
}

/* Fills a picture of half the size, and enlarges that into this one's hidden pixels. */
int isth_fill_in_place(const Context *context, const Picture *picture) {
    const int colours = picture->channels - 1;
    if (picture->width == 1 && picture->height == 1) return 1;
    Picture half = picture_of(divide_up(picture->width, 2), divide_up(picture->height, 2), picture->channels,
                              picture->maximum);
    if (!isth_allocate_picture(context, &half)) return 0;
    halve(picture, &half);
    if (!isth_fill_in_place(context, &half)) return 0;
    for (int y = 0; y < picture->height; y++)
        for (int x = 0; x < picture->width; x++) {
            if (sample_in(picture, x, y, colours)) continue;
            const int far_x = clamp(x / 2 + x % 2 * 2 - 1, 0, half.width - 1);
            const int far_y = clamp(y / 2 + y % 2 * 2 - 1, 0, half.height - 1);
            for (int i = 0; i < colours; i++) {
                const int own = sample_in(&half, x / 2, y / 2, i), beside = sample_in(&half, far_x, y / 2, i);
                const int over = sample_in(&half, x / 2, far_y, i),
                          corner = sample_in(&half, far_x, far_y, i);
                set_sample_in(picture, x, y, i, (9 * own + 3 * (beside + over) + corner + 8) >> 4);
            }
        }
    release(context, half.samples);
    return 1;
}

int isth_fill_hidden(const Context *context, const Picture *picture, Picture *filled) {
    return copy_picture(context, picture, filled) && isth_fill_in_place(context, filled);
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
