/* SSIMULACRA 2.1, the metric of Jon Sneyers (Cloudinary), with the constants and the edge rules of libjxl's
 * program. It is the library's only floating point, and no decoder calls it.
 *
 * The program blurs with a recursive filter in single precision, whose rounding errors build up down each
 * column and cost a smooth picture up to four points. To agree with it, so does this. */
#include <math.h>
#include <string.h>

#include "base/picture.h"

enum { SCALES = 6, SMALLEST = 8, WAVES = 3, AHEAD = 4, BEHIND = 6, RING = AHEAD + BEHIND + 1 };
enum { FAULTS = 3, NORMS = 2 * FAULTS }; /* dissimilarity, gained and lost edges: means, then fourth powers */
enum { OLD, NEW, OLD_SQUARED, NEW_SQUARED, PRODUCT, MOMENTS }; /* what is blurred of the two pictures */

/* By channel (X, Y, B - Y) and then scale. A picture with fewer scales takes the first rows, all the same. */
static const double WEIGHTS[3 * SCALES][NORMS] = {
    {0, 0.0007376607, 0, 0, 0.0007793482, 0},
    {0, 0.0004371156, 0, 1.104173, 0.0006628483, 0.0001523163},
    {0, 0.001640644, 0, 1.842246, 11.44117, 0},
    {0.0007989109, 0.0001768164, 0, 1.878759, 10.94907, 0},
    {0.0007289347, 0.9677937, 0, 0.0001400342, 0.9981767, 0.0003194976},
    {0.0004550992, 0, 0, 0.001364877, 0, 0},
    {0, 0, 0, 7.46689, 0, 17.44583},
    {0.0006235602, 0, 0, 6.683678, 0.0003772441, 1.02789},
    {225.2052, 0, 0, 19.21324, 0.001140152, 0.001237756},
    {176.3932, 0, 0, 24.43301, 0.285208, 0.0004485437},
    {0, 0, 0, 34.77906, 44.83563, 0},
    {0, 0, 0, 0, 0, 0},
    {0, 0.0008680557, 0, 0, 0, 0},
    {0, 0.0005313192, 0, 0.0001653381, 0, 0},
    {0, 0, 0, 0.0004179172, 0.001729083, 0},
    {0.002082701, 0, 0, 8.826983, 23.19243, 0},
    {95.10805, 0.9863978, 0.9834383, 0.001228641, 171.2667, 0.9807859},
    {0, 0, 0, 0.0005130065, 0, 0.0001085406},
};
/* A row with no weight above this moves a score by thousandths, and two such are most of the work. */
static const double NEGLIGIBLE = 0.01;

/* A Gaussian of deviation 1.5 as the sum of three cosines, each an oscillator (Charalampidis, 2016). */
static const float GAINS[WAVES] = {0.0552952364f, -0.0588366874f, 0.0129558193f},
                   PULLS[WAVES] = {-0.097886920f, -0.824429512f, -2.000000000f};
static const float CONES[3][3] = {
    {0.30f, 0.622f, 0.078f}, {0.23f, 0.692f, 0.078f}, {0.24342269f, 0.20476744f, 0.55180987f}};
static const float CONE_BIAS = 0.0037930733f, CONE_BIAS_ROOT = 0.15595420f, STABILISER = 0.0009f;

typedef struct {
    int width, height;
    float *light; /* [height][picture][colour][width]; NULL at full size, where it is made a row at a time */
    double error; /* the weighted sum of its norms */
} Scale;

typedef struct {
    const Picture *pictures[2];
    float background;    /* what alpha is blended with, from 0 to 255 */
    float light_of[257]; /* for each 8-bit value, and one to interpolate towards */
    int count;
    Scale scales[SCALES];
} Pyramid;

/* One channel of one scale. Each member is rows of the scale's width. */
typedef struct {
    float *values; /* [RING][2] */
    float *across; /* [RING][MOMENTS], blurred along the row */
    float *waves;  /* [2][WAVES][MOMENTS]: the columns' oscillators, at the last two rows */
    float *sums;   /* [NORMS], by column, so that they vectorise */
} Channel;
enum { CHANNEL_ROWS = RING * (2 + MOMENTS) + 2 * WAVES * MOMENTS + NORMS };

static void to_light(const Pyramid *pyramid, const Picture *picture, int y, float *light) {
    const int width = picture->width, channels = picture->channels;
    for (int colour = 0; colour < 3; colour++, light += width) {
        const uint8_t *row = picture_row(picture, y), *samples = row + (channels < 3 ? 0 : colour);
        for (int x = 0; x < width && !has_alpha(channels); x++)
            light[x] = pyramid->light_of[samples[x * channels]];
        for (int x = 0; x < width && has_alpha(channels); x++) {
            const float opacity = row[x * channels + channels - 1] / 255.f;
            const float value = pyramid->background + opacity * (samples[x * channels] - pyramid->background);
            const float *below = pyramid->light_of + (int)value;
            light[x] = below[0] + (value - (float)(int)value) * (below[1] - below[0]);
        }
    }
}

static const float *row_of(const Pyramid *pyramid, const Scale *scale, int y, float *room) {
    if (scale->light) return scale->light + (ptrdiff_t)y * 6 * scale->width;
    for (int i = 0; i < 2; i++) to_light(pyramid, pyramid->pictures[i], y, room + 3 * i * scale->width);
    return room;
}

/* Adds a row's share to the next scale. The last row and column stand in for those that are missing. */
static void halve(const Scale *scale, const float *light, int y) {
    const ptrdiff_t width = scale->width, half = (width + 1) / 2;
    const float share = y == scale->height - 1 && y % 2 == 0 ? 0.5f : 0.25f;
    float *to = scale[1].light + y / 2 * 6 * half;
    for (int plane = 0; plane < 6; plane++, light += width, to += half) {
        for (ptrdiff_t x = 0; x < width / 2; x++) to[x] += share * (light[2 * x] + light[2 * x + 1]);
        if (width % 2) to[half - 1] += 2 * share * light[width - 1];
    }
}

/* Newton's method on the inverse root, which needs no division and so vectorises. */
static inline float cube_root(float value) {
    int32_t bits;
    float inverse;
    memcpy(&bits, &value, sizeof bits);
    bits = 0x54a23280 - (int32_t)((float)bits * (1.f / 3));
    memcpy(&inverse, &bits, sizeof bits);
    for (int i = 0; i < 3; i++) inverse *= 4.f / 3 - value * (1.f / 3) * inverse * (inverse * inverse);
    return value * inverse * inverse;
}

static void to_cones(const float *restrict light, int width, int count, float *restrict cones) {
    for (int cone = 0; cone < count; cone++, cones += width) {
        const float *mix = CONES[cone], *green = light + width, *blue = green + width;
        for (int x = 0; x < width; x++)
            cones[x] = cube_root(mix[0] * light[x] + mix[1] * green[x] + mix[2] * blue[x] + CONE_BIAS);
    }
}

static void to_channel(const float *restrict cones, int width, int channel, float *restrict values) {
    const float *medium = cones + width, *blue = medium + width;
    for (int x = 0; x < width && channel == 0; x++) values[x] = 7 * (cones[x] - medium[x]) + 0.42f;
    for (int x = 0; x < width && channel == 1; x++)
        values[x] = 0.5f * (cones[x] + medium[x]) + (0.01f - CONE_BIAS_ROOT);
    for (int x = 0; x < width && channel == 2; x++)
        values[x] = blue[x] - 0.5f * (cones[x] + medium[x]) + 0.55f;
}

/* Grouped so that it rounds as the program's fused multiply-adds do, on a processor without them too. */
static inline float swing(int wave, float last, float before, float input) {
    return (last + ((last - before) + PULLS[wave] * last)) + GAINS[wave] * input;
}

/* `padded` is [BEHIND + AHEAD + width + AHEAD][8], with zeros beyond the picture. */
static void blur_across(const float *values, int width, float *restrict padded, float *restrict blurred) {
    enum { LANE_COUNT = 8 };
    float last[WAVES][LANE_COUNT] = {{0}}, before[WAVES][LANE_COUNT] = {{0}}, sums[LANE_COUNT];
    float *start = padded + (BEHIND + AHEAD) * LANE_COUNT;
    for (int x = 0; x < width; x++) {
        float *to = start + x * LANE_COUNT;
        const float was = values[x], now = values[width + x];
        to[OLD] = was;
        to[NEW] = now;
        to[OLD_SQUARED] = was * was;
        to[NEW_SQUARED] = now * now;
        to[PRODUCT] = was * now;
    }
    for (int x = -AHEAD; x < width; x++) {
        const float *entering = start + (x + AHEAD) * LANE_COUNT,
                    *leaving = start + (x - BEHIND) * LANE_COUNT;
        for (int i = 0; i < LANE_COUNT; i++) {
            sums[i] = 0;
            for (int wave = 0; wave < WAVES; wave++) {
                const float now = swing(wave, last[wave][i], before[wave][i], entering[i] + leaving[i]);
                before[wave][i] = last[wave][i];
                last[wave][i] = now;
                sums[i] += now;
            }
        }
        for (int i = 0; i < MOMENTS && x >= 0; i++) blurred[i * width + x] = sums[i];
    }
}

/* Row `y` of every moment, once row y + AHEAD is in the ring. */
static void blur_down(const Channel *channel, int y, int count, float *restrict blurred) {
    const float *entering = channel->across + (y + AHEAD) % RING * count;
    const float *leaving = channel->across + (y + RING - BEHIND) % RING * count;
    for (int wave = 0; wave < WAVES; wave++) {
        const float *restrict last = channel->waves + ((y + AHEAD) % 2 * WAVES + wave) * count;
        float *restrict oldest = channel->waves + ((y + AHEAD + 1) % 2 * WAVES + wave) * count;
        for (int x = 0; x < count; x++) {
            oldest[x] = swing(wave, last[x], oldest[x], entering[x] + leaving[x]);
            blurred[x] = wave ? blurred[x] + oldest[x] : oldest[x];
        }
    }
}

static void find_faults(const float *values, const float *blurred, int width, float *restrict unlike,
                        float *restrict gained) {
    for (int x = 0; x < width; x++) {
        const float old = blurred[OLD * width + x], new = blurred[NEW * width + x];
        const float covariance = blurred[PRODUCT * width + x] - old * new;
        const float variances =
            (blurred[OLD_SQUARED * width + x] - old * old) + (blurred[NEW_SQUARED * width + x] - new *new);
        const float old_edge = fabsf(values[x] - old);
        unlike[x] =
            1 - (1 - (old - new) * (old - new)) * (2 * covariance + STABILISER) / (variances + STABILISER);
        gained[x] = (fabsf(values[width + x] - new) - old_edge) / (1 + old_edge);
    }
}

static void add_fault(const float *values, float sign, int width, float *restrict sums,
                      float *restrict powers) {
    for (int x = 0; x < width; x++) {
        const float fault = 0.5f * (sign * values[x] + fabsf(values[x]));
        const float square = fault * fault + 1e-18f; /* keeps the power out of the slow subnormal range */
        sums[x] += fault;
        powers[x] += square * square;
    }
}

/* `work` has room for MOMENTS + 2 rows. */
static void score_row(const Channel *channel, int y, int width, float *work) {
    float *unlike = work + MOMENTS * width, *gained = unlike + width;
    blur_down(channel, y, MOMENTS * width, work);
    if (y < 0) return;
    find_faults(channel->values + y % RING * 2 * width, work, width, unlike, gained);
    for (int fault = 0; fault < FAULTS; fault++)
        add_fault(fault ? gained : unlike, fault == 2 ? -1.f : 1.f, width, channel->sums + fault * width,
                  channel->sums + (FAULTS + fault) * width);
}

/* Leaves it empty if its weights are negligible. */
static int start_channel(const Context *context, const double weights[NORMS], int width, Channel *channel) {
    int counts = 0;
    for (int i = 0; i < NORMS; i++) counts |= weights[i] > NEGLIGIBLE;
    if (!counts) return 1;
    if (!(channel->values = isth_allocate_zeros(context, (uint64_t)width, CHANNEL_ROWS * sizeof(float))))
        return 0;
    channel->across = channel->values + RING * 2 * width;
    channel->waves = channel->across + RING * MOMENTS * width;
    channel->sums = channel->waves + 2 * WAVES * MOMENTS * width;
    return 1;
}

static int score_scale(const Context *context, void *argument, int index) {
    Pyramid *pyramid = argument;
    Scale *scale = pyramid->scales + index;
    const int width = scale->width;
    Channel channels[3] = {{0}};
    float *room = isth_allocate_zeros(context, (uint64_t)width + RING + AHEAD,
                                      (6 + 6 + MOMENTS + 2 + 8) * sizeof(float));
    for (int i = 0; i < 3; i++)
        if (!room || !start_channel(context, WEIGHTS[i * pyramid->count + index], width, channels + i))
            return 0;
    float *cones = room + 6 * width, *work = cones + 6 * width, *padded = work + (MOMENTS + 2) * width;

    for (int y = 0; y < scale->height + AHEAD; y++) {
        if (!isth_may_go_on(context)) return 0;
        const float *light = y < scale->height ? row_of(pyramid, scale, y, room) : NULL;
        for (int i = 0; i < 2 && light; i++)
            to_cones(light + 3 * i * width, width, channels[2].values ? 3 : 2, cones + 3 * i * width);
        for (int c = 0; c < 3; c++) {
            if (!channels[c].values) continue;
            float *values = channels[c].values + y % RING * 2 * width;
            float *across = channels[c].across + y % RING * MOMENTS * width;
            for (int i = 0; i < 2 && light; i++)
                to_channel(cones + 3 * i * width, width, c, values + i * width);
            if (light)
                blur_across(values, width, padded, across);
            else
                memset(across, 0, MOMENTS * (size_t)width * sizeof *across);
            score_row(channels + c, y - AHEAD, width, work);
        }
    }
    for (int c = 0; c < 3; c++)
        for (int i = 0; i < NORMS && channels[c].values; i++) {
            double mean = 0;
            for (int x = 0; x < width; x++) mean += channels[c].sums[i * width + x];
            mean /= (double)width * scale->height;
            scale->error += WEIGHTS[c * pyramid->count + index][i] * (i < FAULTS ? mean : sqrt(sqrt(mean)));
        }
    return 1;
}

/* The weighted sum of every norm. Even a picture too small for the program gets two scales. */
static int measure(const Context *context, Pyramid *pyramid, double *total) {
    Scale *scale = pyramid->scales;
    *scale = (Scale){pyramid->pictures[0]->width, pyramid->pictures[0]->height, NULL, 0};
    float *room = isth_allocate(context, (uint64_t)scale->width, 6 * sizeof *room);
    for (pyramid->count = 1; pyramid->count < SCALES; pyramid->count++, scale++) {
        if (pyramid->count > 1 && smaller(scale->width, scale->height) < SMALLEST) break;
        Scale *next = scale + 1;
        *next = (Scale){(scale->width + 1) / 2, (scale->height + 1) / 2, NULL, 0};
        next->light =
            isth_allocate_zeros(context, (uint64_t)next->width * (uint64_t)next->height, 6 * sizeof *room);
        if (has_failed(context)) return 0;
        for (int y = 0; y < scale->height; y++) halve(scale, row_of(pyramid, scale, y, room), y);
    }
    if (!isth_parallel(context, pyramid->count, score_scale, pyramid)) return 0;
    *total = 0;
    for (int i = 0; i < pyramid->count; i++) {
        *total += pyramid->scales[i].error;
        release(context, pyramid->scales[i].light);
    }
    return 1;
}

uint64_t isthmus_memory_to_score(int width, int height) {
    enum { WORKING_ROWS = 3 * CHANNEL_ROWS + 48, SMALL_PARTS = 1 << 14 };
    uint64_t floats = 0;
    for (int i = 0; i < SCALES; i++) {
        floats += (uint64_t)width * WORKING_ROWS + (i ? 6 * (uint64_t)width * (uint64_t)height : 0);
        width = divide_up(width, 2);
        height = divide_up(height, 2);
    }
    return floats * sizeof(float) + SMALL_PARTS;
}

static void find_score(const Context *context, const Picture *original, const Picture *decoded,
                       double *score) {
    if (!isth_check_picture(context, original) || !isth_check_picture(context, decoded)) return;
    if (original->width != decoded->width || original->height != decoded->height ||
        original->maximum != 255 || decoded->maximum != 255) {
        isth_fail(context, ISTHMUS_BAD_ARGUMENT, "the pictures to score must have one size, and 8 bits");
        return;
    }
    if (!isth_check_memory(context, isthmus_memory_to_score(original->width, original->height))) return;
    Pyramid pyramid = {.pictures = {original, decoded}};
    for (int i = 0; i <= 256; i++)
        pyramid.light_of[i] = (float)(i <= 10 ? i / 255. / 12.92 : pow((i / 255. + 0.055) / 1.055, 2.4));
    /* A picture with alpha is scored on a dark and on a light ground, and the worse counts. */
    double worst = 0, total;
    for (int i = 0; i <= (has_alpha(original->channels) || has_alpha(decoded->channels)); i++) {
        pyramid.background = i ? 0.9f * 255 : 0.1f * 255;
        if (!measure(context, &pyramid, &total)) return;
        worst = fmax(worst, 0.9562382616834844 * total);
    }
    const double curved =
        worst * (2.326765642916932 + worst * (-0.020884521182843837 + worst * 6.248496625763138e-05));
    *score = curved > 1e-5 ? 100 - 10 * pow(curved, 0.6276336467831387) : 100;
}

IsthmusStatus isthmus_score(double *score, const IsthmusPicture *original, const IsthmusPicture *decoded,
                            const IsthmusSettings *settings, IsthmusError *error) {
    Handle handle;
    if (isth_start(&handle, settings)) find_score(&handle.context, original, decoded, score);
    isth_pool_empty(&handle.pool);
    return isth_finish(&handle, error);
}
