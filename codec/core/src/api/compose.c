#include "api/compose.h"

#include <string.h>

enum { TASK_PIXELS = 1 << 18, RED = 0, ALPHA = 3 };

typedef uint16_t Pixel[4];

typedef struct {
    Parts parts;
    Picture picture;
    int rows; /* of the picture, for each task */
} Job;

static void load_row(const Parts *parts, int y, Pixel *RESTRICT pixels) {
    const Picture coded = parts->coded, alpha = parts->alpha;
    const void *row = picture_row(&coded, y);
    const int colours = colours_of(coded.channels);
    for (ptrdiff_t x = 0; parts->palette.size && x < coded.width; x++) {
        const size_t entry = 4 * (size_t)sample_at(&coded, row, x);
        for (size_t i = 0; i < 4; i++) pixels[x][i] = parts->palette.data[entry + i];
    }
    if (parts->palette.size) return;
    for (int i = RED; i < ALPHA; i++)
        for (ptrdiff_t x = 0, channel = i % colours; x < coded.width; x++)
            pixels[x][i] = (uint16_t)sample_at(&coded, row, x * coded.channels + channel);
    const Picture *holder = alpha.samples ? &alpha : has_alpha(coded.channels) ? &coded : NULL;
    if (holder) row = picture_row(holder, y);
    for (ptrdiff_t x = 0; x < coded.width; x++)
        pixels[x][ALPHA] =
            (uint16_t)(holder ? sample_at(holder, row, (x + 1) * holder->channels - 1) : coded.maximum);
    for (ptrdiff_t x = 0; parts->hides && x < coded.width; x++)
        for (int i = RED; !pixels[x][ALPHA] && i < ALPHA; i++) pixels[x][i] = parts->hidden[i % colours];
}

/* Colours are weighted by alpha, so that hidden ones leave no halo. */
static void reduce_rows(const Parts *parts, int y, Pixel *pixels, uint64_t (*sums)[4]) {
    const int factor = parts->factor, width = parts->coded.width, blocks = divide_up(width, factor);
    const int rows = smaller(factor, parts->coded.height - y * factor);
    memset(sums, 0, (size_t)blocks * sizeof *sums);
    for (int row = 0; row < rows; row++) {
        load_row(parts, y * factor + row, pixels);
        for (int x = 0; x < width; x++) {
            uint64_t *sum = sums[x / factor];
            for (int i = RED; i < ALPHA; i++) sum[i] += (uint64_t)pixels[x][i] * pixels[x][ALPHA];
            sum[ALPHA] += pixels[x][ALPHA];
        }
    }
    for (int x = 0; x < blocks; x++) {
        const uint64_t count = (uint64_t)(rows * smaller(factor, width - x * factor)),
                       weight = sums[x][ALPHA];
        for (int i = RED; i < ALPHA; i++)
            pixels[x][i] = (uint16_t)(weight ? (sums[x][i] + weight / 2) / weight : 0);
        pixels[x][ALPHA] = (uint16_t)((weight + count / 2) / count);
    }
}

static void store_row(const Picture picture, int y, Pixel *RESTRICT pixels, uint32_t maximum) {
    void *row = picture_row(&picture, y);
    for (int channel = 0; channel < picture.channels; channel++) {
        const int i = channel < colours_of(picture.channels) ? channel : ALPHA;
        for (ptrdiff_t x = 0; (uint32_t)picture.maximum != maximum && x < picture.width; x++)
            pixels[x][i] = (uint16_t)((pixels[x][i] * 255u + maximum / 2) / maximum);
        for (ptrdiff_t x = 0; x < picture.width; x++)
            set_sample(&picture, row, x * picture.channels + channel, pixels[x][i]);
    }
}

static int compose_rows(const Context *context, void *argument, int index) {
    const Job *job = argument;
    const Parts *parts = &job->parts;
    Pixel *pixels = isth_allocate(context, (uint64_t)parts->coded.width, sizeof *pixels);
    uint64_t(*sums)[4] = isth_allocate(context, (uint64_t)job->picture.width, sizeof *sums);
    if (!pixels || !sums) return 0;
    for (int y = index * job->rows; y < smaller((index + 1) * job->rows, job->picture.height); y++) {
        if (parts->factor > 1)
            reduce_rows(parts, y, pixels, sums);
        else
            load_row(parts, y, pixels);
        store_row(job->picture, y, pixels, (uint32_t)parts->coded.maximum);
    }
    return 1;
}

int isth_compose(const Context *context, const Parts *parts, const Picture *picture) {
    Job job = {*parts, *picture, divide_up(TASK_PIXELS, parts->coded.width * parts->factor)};
    return isth_parallel(context, divide_up(picture->height, job.rows), compose_rows, &job);
}

uint64_t isth_compose_memory(const Context *context, const Picture *coded) {
    const int tasks = divide_up(coded->height, divide_up(TASK_PIXELS, coded->width));
    const uint64_t rows = (uint64_t)coded->width * (sizeof(Pixel) + sizeof(uint64_t[4]));
    return tasks_at_once(context, tasks) * rows + (uint64_t)tasks * sizeof(IsthmusError);
}
