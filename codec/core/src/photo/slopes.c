/* Least-squares slopes of one colour on another (docs/photo-coding.md, section 3).
 *
 * Across an edge all three colours move in proportion, at every scale. So the low band's proportions
 * predict the details' chroma from their luma: a product, which layers of ReLUs hardly learn. */
#include "photo/stage.h"

enum {
    LARGEST_SLOPE = 4 << SLOPE_BITS,
    FLOOR = 1 << 14 /* of a sum of squares: it draws the slopes of flat areas to zero */
};

typedef struct {
    int64_t yy, yu, yv, uu, uv;
} Moments;

/* Each row's moments serve three rows of slopes, so the latest three are kept. */
struct SlopeMemory {
    const Layer *layer;
    int y;
    Moments rows[]; /* [3][1 + cells + 1] */
};

size_t isth_slope_memory_size(int cells) {
    return sizeof(SlopeMemory) + 3 * ((size_t)cells + 2) * sizeof(Moments);
}

/* 16 times those of the samples less half their mean: the finest differences predict best. */
static inline Moments cell_moments(const int16_t *cell) {
    Moments own = {0};
    int64_t y = 0, u = 0, v = 0;
    for (const int16_t *at = cell; at < cell + LOW_SLOTS; at += 3) {
        y += at[0], u += at[1], v += at[2];
        own.yy += at[0] * at[0], own.yu += at[0] * at[1], own.yv += at[0] * at[2];
        own.uu += at[1] * at[1], own.uv += at[1] * at[2];
    }
    return (Moments){16 * own.yy - 3 * y * y, 16 * own.yu - 3 * y * u, 16 * own.yv - 3 * y * v,
                     16 * own.uu - 3 * u * u, 16 * own.uv - 3 * u * v};
}

static inline Moments pooled(Moments a, Moments b, Moments c) {
    return (Moments){a.yy + 2 * b.yy + c.yy, a.yu + 2 * b.yu + c.yu, a.yv + 2 * b.yv + c.yv,
                     a.uu + 2 * b.uu + c.uu, a.uv + 2 * b.uv + c.uv};
}

static inline int64_t ratio(int64_t above, int64_t below) {
    const int64_t slope = above * (1 << SLOPE_BITS) / ((below > 0 ? below : 0) + FLOOR);
    return slope < -LARGEST_SLOPE ? -LARGEST_SLOPE : slope > LARGEST_SLOPE ? LARGEST_SLOPE : slope;
}

static void fit_run(Moments *const rows[3], Run run, int16_t *output) {
    Moments left = pooled(rows[0][run.first - 1], rows[1][run.first - 1], rows[2][run.first - 1]);
    Moments middle = pooled(rows[0][run.first], rows[1][run.first], rows[2][run.first]);
    for (int x = run.first + 1; x <= run.first + run.count; x++, output += FITTED_SLOPES) {
        const Moments right = pooled(rows[0][x], rows[1][x], rows[2][x]);
        const Moments sums = pooled(left, middle, right);
        const int64_t u_on_y = ratio(sums.yu, sums.yy), v_on_y = ratio(sums.yv, sums.yy);
        const int64_t v_on_u =
            ratio(sums.uv - (u_on_y * sums.yv >> SLOPE_BITS), sums.uu - (u_on_y * sums.yu >> SLOPE_BITS));
        output[0] = (int16_t)u_on_y;
        output[1] = (int16_t)v_on_y;
        output[2] = (int16_t)(v_on_y - (v_on_u * u_on_y >> SLOPE_BITS));
        output[3] = (int16_t)v_on_u;
        left = middle;
        middle = right;
    }
}

void isth_slopes_row(const Layer *layer, int y, const Cover *cover, const int16_t *const contrast[3],
                     int cells, int16_t *output, SlopeMemory *memory) {
    Moments *rows[3];
    for (int row = 0; row < 3; row++) rows[row] = memory->rows + (y + row) % 3 * (cells + 2) + 1;
    const int remembers = memory->layer == layer && memory->y == y - 1 && y % cover->side;
    memory->layer = layer;
    memory->y = y;
    EACH_RUN(run, busy_runs(cover, y)) {
        for (int row = remembers ? 2 : 0; row < 3; row++)
            for (ptrdiff_t x = run->first - 1; x <= run->first + run->count; x++)
                rows[row][x] = cell_moments(contrast[row] + x * LOW_SLOTS);
        fit_run(rows, *run, output + run->first * FITTED_SLOPES);
    }
}
